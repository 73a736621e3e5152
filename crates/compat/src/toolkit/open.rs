//! Opening each kind of session.

use std::sync::Arc;

use boardhand_config::{Board, ConsoleSettings, LineEnding};
use boardhand_lab::{
    MarksRead,
    ops::{
        list::SessionInfo,
        open::{LineEndingName, Open},
        wait::Wait,
    },
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    client::{OUTPUT_ONLY, Toolkit},
    device_info::parity_name,
    devices::Devices,
    kind::Kind,
    log,
    sessions::adb_serial,
    text::{Outcome, lines, or, output_with_gap},
    wording::checked,
};

/// How long a new serial or SSH session's banner is awaited.
const BANNER_MS: u64 = 500;
/// The same for PowerShell and adb, which have to start first.
const PROGRAM_BANNER_MS: u64 = 800;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SerialOpen {
    /// A device in the config. Default: the default device.
    pub device: Option<String>,
    /// Such as COM3 or /dev/ttyUSB0. Default: the device's.
    pub port: Option<String>,
    /// Default: the device's, else 115200.
    pub baud_rate: Option<u32>,
    /// 5 to 8. Default: the device's, else 8.
    pub data_bits: Option<u32>,
    /// 1, 1.5 or 2. Default: the device's, else 1.
    pub stop_bits: Option<f64>,
    /// none, even or odd. Default: the device's, else none.
    pub parity: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct SshOpen {
    /// A device in the config. Default: the default device.
    device: Option<String>,
    /// Seconds. It has no effect.
    #[serde(rename = "timeout")]
    _timeout: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PowerOpen {
    /// Default: the server's.
    working_dir: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct AdbOpen {
    /// A device in the config, or a serial from adb_device_list. Default: the default device's, else the only one attached.
    device: Option<String>,
}

pub struct Opened {
    pub session: SessionInfo,
    pub is_new: bool,
}

pub async fn serial_open(toolkit: Arc<Toolkit>, given: SerialOpen) -> Outcome {
    let (Opened { session: SessionInfo { session, target, .. }, is_new }, baud) = open_port(&toolkit, given).await?;
    if !is_new {
        return Ok(format!("Serial port {target} is already open as session {session}."));
    }
    Ok(format!("Session {session} opened on {target} @ {baud}.\n{}", banner(&toolkit, &session, BANNER_MS).await))
}

/// The port's session, and the rate that was asked for.
pub async fn open_port(toolkit: &Toolkit, given: SerialOpen) -> Result<(Opened, u32), String> {
    let SerialOpen { device: name, port, baud_rate, data_bits, stop_bits, parity } = given;
    let port = port.filter(|port| !port.is_empty());
    let has_port = |device: &&Board| {
        device.serial.as_ref().is_some_and(|it| is_same_port(&it.settings.port.to_string(), port.as_deref()))
    };
    let devices = toolkit.devices();
    let device = match devices.find(name.as_deref()) {
        Ok(device) if name.is_some() || port.is_none() || has_port(&device) => Some(device),
        Err(why) if name.is_some() || port.is_none() => return Err(why),
        default => devices.config.boards.iter().find(has_port).or(default.ok()),
    };
    let link = device.and_then(|device| device.serial.as_ref());
    let (target, place) = match (device, link, &port) {
        (Some(device), Some(link), _) if port.is_none() || has_port(&device) => {
            (format!("{}/serial", device.name), link.settings.port.to_string())
        }
        // Another port gets the device's line settings, but never its password.
        (_, _, Some(port)) => (format!("serial://{}", port.replace('%', "%25").replace('?', "%3F")), port.clone()),
        _ => return Err(devices.missing_link(devices.find(name.as_deref())?, "serial (port is none)")),
    };
    let baud = baud_rate.or(link.map(|link| link.settings.baud)).unwrap_or(115_200);
    let mut before = toolkit.active_sessions(Kind::Serial).await;
    before.retain(|session| !session.is_only_watched);
    if let Some(session) = before.iter().find(|session| is_same_port(&session.target, Some(&place))) {
        return Ok((Opened { session: session.clone(), is_new: false }, baud));
    }
    let data_bits = data_bits.or(link.map(|link| link.settings.data_bits.into())).unwrap_or(8);
    let stop_bits = stop_bits.or(link.map(|link| link.settings.stop_bits.into())).unwrap_or(1.0);
    let parity =
        parity.as_deref().or(link.map(|link| parity_name(link.settings.parity))).unwrap_or("none").replace('&', "");
    let open = Open {
        serial: Some(format!("baud={baud}&data_bits={data_bits}&stop_bits={stop_bits}&parity={parity}")),
        ..open_request(target, link.map(|link| &link.console))
    };
    let session = open_session(toolkit, Kind::Serial, open, "Serial open failed").await?;
    let is_new = before.iter().all(|earlier| earlier.session != session.session);
    Ok((Opened { session, is_new }, baud))
}

pub async fn ssh_open(toolkit: Arc<Toolkit>, SshOpen { device, .. }: SshOpen) -> Outcome {
    let devices = toolkit.devices();
    let id = connect(&toolkit, &devices, devices.find(device.as_deref())?).await?.session;
    Ok(format!("Session {id} opened.\n{}", banner(&toolkit, &id, BANNER_MS).await))
}

pub async fn connect(toolkit: &Toolkit, devices: &Devices, device: &Board) -> Result<SessionInfo, String> {
    let link = device.ssh.as_ref().ok_or_else(|| devices.missing_link(device, "SSH (host is none)"))?;
    let open = open_request(format!("{}/ssh", device.name), Some(&link.console));
    open_session(toolkit, Kind::Ssh, open, "SSH connection failed").await
}

pub async fn power_open(toolkit: Arc<Toolkit>, PowerOpen { working_dir }: PowerOpen) -> Outcome {
    let folder = toolkit.client.caller.cwd.join(working_dir.as_deref().unwrap_or_default());
    let open = Open { target: Some("powershell".into()), cwd: working_dir, ..Open::default() };
    let id = open_session(&toolkit, Kind::Power, open, "PowerShell open failed").await?.session;
    let (folder, banner) = (folder.components().as_path().display(), banner(&toolkit, &id, PROGRAM_BANNER_MS).await);
    Ok(format!("Session {id} opened. Working dir: {folder}\n{banner}"))
}

pub async fn adb_open(toolkit: Arc<Toolkit>, AdbOpen { device }: AdbOpen) -> Outcome {
    let open = match toolkit.devices().find(device.as_deref()) {
        Ok(Board { name, adb: Some(link), .. }) => open_request(format!("{name}/adb"), Some(&link.console)),
        Ok(_) => open_request("adb://".into(), None),
        Err(_) => open_request(format!("adb://{}", device.unwrap_or_default().replace('%', "%25")), None),
    };
    let session = open_session(&toolkit, Kind::Adb, open, "ADB shell open failed").await?;
    let banner = banner(&toolkit, &session.session, PROGRAM_BANNER_MS).await;
    Ok(format!("Session {} opened. Device: {}\n{banner}", session.session, adb_serial(&session)))
}

async fn open_session(toolkit: &Toolkit, kind: Kind, open: Open, failed: &str) -> Result<SessionInfo, String> {
    let reply = toolkit.call(MarksRead::NOTHING, open).await;
    if let Some(error) = &reply.error {
        tracing::error!(target: log::TARGET, "{failed}: {}", error.message);
    }
    let reply = checked(kind, reply).map_err(|why| format!("{failed}: {why}"))?;
    toolkit.session(kind, reply.session.as_deref().unwrap_or_default()).await
}

async fn banner(toolkit: &Toolkit, id: &str, listen_ms: u64) -> String {
    let (session, time) = (Some(id.into()), Some(listen_ms));
    let listen = Wait { session, quiet_ms: time, timeout_ms: time, ..Default::default() };
    or(lines([output_with_gap(&toolkit.call(OUTPUT_ONLY, listen).await)]), "(no banner)")
}

/// The toolkit ends a line with LF, unless the config says otherwise.
fn open_request(target: String, console: Option<&ConsoleSettings>) -> Open {
    let line_ending = match console.and_then(|console| console.line_ending) {
        Some(LineEnding::Cr) => LineEndingName::Cr,
        Some(LineEnding::CrLf) => LineEndingName::Crlf,
        _ => LineEndingName::Lf,
    };
    Open { target: Some(target), line_ending: Some(line_ending), ..Open::default() }
}

/// Whether `other` is `port` as the lab spells it. `com3` and `\\.\COM3` are `COM3`.
fn is_same_port(port: &str, other: Option<&str>) -> bool {
    let is_com = |other: &str| port.starts_with("COM") && other.trim_start_matches(r"\\.\").eq_ignore_ascii_case(port);
    other.is_some_and(|other| other == port || is_com(other))
}
