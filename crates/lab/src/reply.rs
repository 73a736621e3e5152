//! What every request is answered with.

use boardhand_console::{Cursor, Secrets};
use boardhand_link::{NetworkAdapter, UsbDevice};
use boardhand_session::{Alert, Direction, Event, Executed, Method};
use boardhand_triage::{Boot, Comparison, Diagnostics, State};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{AccessStep, Error, slots::ListenerEvent};

/// A field that does not apply is absent. `docs/replies.md` describes each.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    pub session: Option<String>,
    pub status: Option<Status>,
    pub state: Option<State>,
    pub reason: Option<Reason>,
    pub exit_code: Option<i32>,
    pub executed: Option<Executed>,
    pub error: Option<Error>,
    pub challenge: Option<String>,
    pub attempts_left: Option<u32>,
    pub passed: Option<Vec<AccessStep>>,
    pub location: Option<crate::Location>,
    pub baud: Option<u32>,
    pub notes: Vec<String>,
    pub alerts: Vec<Alert>,
    pub events: Vec<Event>,
    pub kernel: Vec<String>,
    pub diagnostics: Option<Diagnostics>,
    pub boots: Option<Vec<Boot>>,
    pub pinned: Option<u64>,
    pub comparison: Option<Comparison>,
    pub last_shown: Option<String>,
    pub program_output: Option<String>,
    pub screen: Option<ScreenInfo>,
    pub terminal: Option<crate::terminal::Info>,
    pub output: Option<String>,
    pub final_newline: Option<bool>,
    pub output_unchecked: Option<bool>,
    pub cursor: Option<Cursor>,
    pub omitted: Option<u64>,
    pub omitted_cursor: Option<Cursor>,
    pub skipped_cursor: Option<Cursor>,
    pub lost_bytes: Option<u64>,
    pub folded: Option<u64>,
    pub saved_to: Option<String>,
    pub transfer: Option<TransferInfo>,
    pub bus: Option<boardhand_bus::Answer>,
    pub adb: Option<Vec<AdbInfo>>,
    pub places: Option<Vec<crate::PlaceInfo>>,
    pub boards: Option<Vec<BoardInfo>>,
    pub sessions: Option<Vec<SessionInfo>>,
    pub ports: Option<Vec<PortInfo>>,
    pub usb: Option<Vec<UsbDevice>>,
    pub network: Option<Vec<NetworkAdapter>>,
    pub listener: Option<crate::slots::ListenerInfo>,
    pub sandbox: Option<crate::sandbox::FileInfo>,
    pub streams: Option<crate::folders::Streams>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    Running,
    Matched,
    Quiet,
    Timeout,
    Crashed,
    NeedsInput,
    NeedsKey,
    Closed,
}

/// Why a wait ended without what it was waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    StillPrinting,
    Silent,
    WaitingForInput,
    InPager,
    FullScreen,
    AtLogin,
    Crashed,
    LockedUp,
    WrongBaud,
    Disconnected,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdbInfo {
    pub target: String,
    pub serial: String,
    /// In `adb`'s own words. `device` is ready for use.
    pub state: String,
    pub model: Option<String>,
}

impl From<boardhand_link::AdbDevice> for AdbInfo {
    fn from(boardhand_link::AdbDevice { serial, state, model }: boardhand_link::AdbDevice) -> Self {
        Self { target: format!("adb://{}", serial.replace('%', "%25")), serial, state, model }
    }
}

/// Goes with an output that is the rendered screen. Rows and columns count from 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScreenInfo {
    pub cols: u16,
    pub rows: u16,
    pub cursor_row: u16,
    pub cursor_col: u16,
    pub cursor_visible: bool,
    /// Whether this is the screen that full-screen programs switch to.
    pub alternate: bool,
    pub highlights: Vec<Highlight>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TransferInfo {
    pub direction: Direction,
    /// Once one has been chosen.
    pub method: Option<Method>,
    pub local: String,
    pub remote: String,
    /// These and the rate count the file's own bytes, however few cross the wire.
    pub bytes: u64,
    pub total_bytes: Option<u64>,
    pub elapsed_ms: u64,
    pub bytes_per_second: u64,
    pub remaining_ms: Option<u64>,
    pub compressed: bool,
    pub retries: u32,
    /// What both sides have agreed on.
    pub checksum: Option<String>,
}

/// Cells in reverse video.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Highlight {
    pub row: u16,
    pub col: u16,
    pub width: u16,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BoardInfo {
    pub name: String,
    pub default: bool,
    /// Where each link leads, the preferred one first.
    pub links: Vec<String>,
    /// The actions of `board_power` that it has the means for.
    pub power: Vec<String>,
    pub recipes: Vec<String>,
    pub sessions: Vec<String>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionInfo {
    pub session: String,
    pub board: Option<String>,
    pub target: String,
    pub state: State,
    /// The start of the command that is running.
    pub job: Option<String>,
    pub unread_bytes: u64,
    pub opened_at: jiff::Timestamp,
    /// Whether only its log is left.
    pub ended: bool,
    /// Whether a line would be taken for a password or a key.
    pub at_password: bool,
    /// The file that `SAVE2FILE_PATH` asks for.
    pub transcript: Option<String>,
    /// Whether it was opened only because another link of its board was used.
    #[serde(skip)]
    pub is_unasked: bool,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PortInfo {
    pub path: String,
    #[serde(rename = "type")]
    pub kind: PortKind,
    /// A target that finds this adapter under any name.
    pub usb: Option<String>,
    pub description: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PortKind {
    Serial,
    /// Listed, but no session can be opened on it.
    Parallel,
}

impl Reply {
    pub(crate) fn of(status: Status) -> Self {
        Self { status: Some(status), ..Self::default() }
    }

    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Masks every field that may hold a board's or a caller's text.
    pub(crate) fn mask(&mut self, secrets: &Secrets) {
        self.whole_texts().for_each(|text| secrets.mask(text));
        self.excerpts().for_each(|text| secrets.mask_excerpt(text));
    }

    fn whole_texts(&mut self) -> impl Iterator<Item = &mut String> {
        let error = self.error.iter_mut().flat_map(|error| [&mut error.message, &mut error.hint]);
        let gates = self.passed.iter_mut().flatten().flat_map(|gate| match gate {
            AccessStep::Login { user: text } | AccessStep::Autoboot { key: text, .. } => vec![text],
            AccessStep::Lock { profile, challenge, .. } => vec![profile, challenge],
            AccessStep::OpenLock => Vec::new(),
        });
        let listener = self.listener.iter_mut().flat_map(|info| &mut info.events).filter_map(|event| match event {
            ListenerEvent::Fault { message } => Some(message),
            _ => None,
        });
        let adb = self.adb.iter_mut().flatten();
        let plain = self.notes.iter_mut().chain(&mut self.kernel).chain(&mut self.output).chain(&mut self.challenge);
        plain
            .chain(&mut self.saved_to)
            .chain(error)
            .chain(gates)
            .chain(listener)
            .chain(adb.flat_map(|info| info.model.iter_mut().chain([&mut info.serial, &mut info.target])))
            .chain(self.bus.iter_mut().flat_map(|answer| answer.texts()))
            .chain(self.boards.iter_mut().flatten().flat_map(|info| &mut info.links))
            .chain(self.sessions.iter_mut().flatten().map(|info| &mut info.target))
            .chain(self.diagnostics.iter_mut().flat_map(Diagnostics::texts))
            .chain(self.transfer.iter_mut().flat_map(|info| [&mut info.local, &mut info.remote]))
    }

    /// Single lines, and text that may have been cut before it was masked.
    fn excerpts(&mut self) -> impl Iterator<Item = &mut String> {
        let plain = self.last_shown.iter_mut().chain(&mut self.program_output);
        plain
            .chain(self.alerts.iter_mut().flat_map(Alert::texts))
            .chain(self.events.iter_mut().map(|event| &mut event.detail))
            .chain(self.error.iter_mut().map(|error| &mut error.message))
            .chain(self.sessions.iter_mut().flatten().flat_map(|info| &mut info.job))
            .chain(self.terminal.iter_mut().flat_map(crate::terminal::Info::texts))
            .chain(self.boots.iter_mut().flatten().flat_map(Boot::texts))
            .chain(self.comparison.iter_mut().flat_map(Comparison::texts))
    }
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}
