//! The lists, and their plain text.

use boardhand_api::{
    CommandStatus, Masked, OperationResult,
    text::{Parts, columns, section, word},
};
use boardhand_link::{NetworkAdapter, PlaceInfo, UsbDevice};
use boardhand_triage::State;
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::ops::bus::BusResult;

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct ListResult {
    /// The configured boards.
    pub boards: Option<Vec<BoardInfo>>,
    /// The open sessions.
    pub sessions: Option<Vec<SessionInfo>>,
    /// This machine's serial and parallel ports.
    pub ports: Option<Vec<PortInfo>>,
    /// Its USB devices.
    pub usb: Option<Vec<UsbDevice>>,
    /// The devices that `adb` knows.
    pub adb: Option<Vec<AdbInfo>>,
    /// A labgrid farm's places.
    pub places: Option<Vec<PlaceInfo>>,
    /// This machine's network adapters.
    pub network: Option<Vec<NetworkAdapter>>,
    #[serde(flatten)]
    pub buses: BusResult,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BoardInfo {
    pub name: String,
    pub default: bool,
    /// Where each link leads, the preferred one first.
    pub links: Vec<Masked>,
    /// The power actions that it has the means for.
    pub power: Vec<String>,
    pub recipes: Vec<String>,
    pub sessions: Vec<String>,
    /// What its debugger reaches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debug: Option<String>,
    /// The lines of its target's stop, while that is halted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Vec<Masked>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SessionInfo {
    pub session: String,
    pub board: Option<String>,
    pub target: Masked,
    pub state: State,
    /// The start of the command that is running.
    pub job: Option<Masked>,
    pub unread_bytes: u64,
    #[schemars(with = "String")]
    pub opened_at: jiff::Timestamp,
    /// Whether only its log is left.
    pub ended: bool,
    /// Whether a line would be taken for a password or a key.
    pub at_password: bool,
    /// The text file that it is being copied to, if the config asks for one.
    pub transcript: Option<String>,
    /// Whether it was opened only because another link of its board was used.
    #[serde(skip)]
    pub is_only_watched: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PortInfo {
    pub path: String,
    #[serde(rename = "type")]
    pub kind: PortKind,
    /// A target that finds this adapter under any name.
    pub usb: Option<String>,
    pub description: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PortKind {
    Serial,
    /// Listed, but no session can be opened on it.
    Parallel,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AdbInfo {
    pub target: Masked,
    pub serial: Masked,
    /// In `adb`'s own words. `device` is ready for use.
    pub state: String,
    pub model: Option<Masked>,
}

impl OperationResult for ListResult {
    fn describe(&self, parts: &mut Parts) {
        let boards =
            section("boards", &self.boards, |board| {
                let default = if board.default { " (default)" } else { "" };
                let lists = [("power:", &board.power), ("flash:", &board.recipes), ("open as", &board.sessions)];
                let lists = lists.iter().filter(|(_, list)| !list.is_empty());
                let parts =
                    board
                        .links
                        .iter()
                        .map(ToString::to_string)
                        .chain(lists.map(|(title, list)| format!("{title} {}", list.join(", "))))
                        .chain(board.debug.iter().map(|debug| {
                            format!("debug: {debug}{}", if board.stop.is_some() { ", halted" } else { "" })
                        }));
                format!("{}{default}: {}", board.name, Vec::from_iter(parts).join("; "))
            });
        let adb = section("adb", &self.adb, |device| {
            columns([Some(device.target.as_str()), Some(&device.state), device.model.as_deref().map(String::as_str)])
        });
        let sessions = section("sessions", &self.sessions, |info| {
            let job = info.job.as_ref().map(|job| format!(", running `{job}`")).unwrap_or_default();
            format!(
                "{}: {}, state {}{job}, {} bytes unread",
                info.session,
                info.target,
                word(info.state),
                info.unread_bytes
            )
        });
        let ports = section("ports", &self.ports, |port| {
            let parallel = (port.kind == PortKind::Parallel).then_some("parallel");
            columns([Some(port.path.as_str()), parallel, port.usb.as_deref(), port.description.as_deref()])
        });
        let usb = section("usb", &self.usb, ToString::to_string);
        let network = section("network", &self.network, |adapter| {
            let (state, addresses) = (if adapter.up { "up" } else { "down" }, adapter.addresses.join(" "));
            let details = [adapter.mac.as_deref(), adapter.description.as_deref()];
            columns([adapter.name.as_str(), state, &addresses].map(Some).into_iter().chain(details))
        });
        let places = section("places", &self.places, place);
        parts.listing = [boards, sessions, ports, usb, adb, places, network].concat();
        self.buses.describe(parts);
    }

    fn command(&self) -> Option<&CommandStatus> {
        self.buses.command()
    }
}

fn place(place: &PlaceInfo) -> String {
    let labelled = |label: &str, words: &[String]| (!words.is_empty()).then(|| format!("{label} {}", words.join(" ")));
    let standing = match (&place.holder, &place.reserved_for, place.usable) {
        (Some(holder), _, true) => format!("held by {holder}, usable"),
        (Some(holder), ..) => format!("held by {holder}"),
        (_, Some(owner), true) => format!("reserved for {owner}, usable"),
        (_, Some(owner), _) => format!("reserved for {owner}"),
        (.., true) => "free".into(),
        _ => "its resources are in use".into(),
    };
    let tags = Vec::from_iter(place.tags.iter().map(|(key, value)| format!("{key}={value}")));
    let details = [
        Some(standing),
        labelled("consoles", &place.consoles).or(Some("no console".into())),
        place.power.then(|| "power".into()),
        labelled("aliases", &place.aliases),
        labelled("tags", &tags),
        (!place.comment.is_empty()).then(|| format!("comment {:.200}", place.comment)),
    ];
    format!("{}: {}", place.target, Vec::from_iter(details.into_iter().flatten()).join("; "))
}
