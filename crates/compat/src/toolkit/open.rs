//! Opening each kind of session.

use boardhand_lab::{
    ConsoleFacts, Device, Level, Request, SessionInfo, Takes,
    request::{LineEndingName, Open, Wait},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Kind, Outcome, Toolkit, sessions,
    words::{failure, lines, or, output_with_gap},
};

/// How long a new session is listened to: on a link of our own, and through a program.
const BANNER_MS: u64 = 500;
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

impl Toolkit {
    pub(super) async fn serial_open(&self, given: SerialOpen) -> Outcome {
        let (Opened { session: SessionInfo { session, target, .. }, is_new }, baud) = self.open_port(given).await?;
        if !is_new {
            return Ok(format!("Serial port {target} is already open as session {session}."));
        }
        Ok(format!("Session {session} opened on {target} @ {baud}.\n{}", self.banner(&session, BANNER_MS).await))
    }

    /// The port's session, and the rate that was asked for.
    pub(super) async fn open_port(&self, given: SerialOpen) -> Result<(Opened, u32), String> {
        let SerialOpen { device: name, port, baud_rate, data_bits, stop_bits, parity } = given;
        let port = port.filter(|port| !port.is_empty());
        let has_port = |device: &Device| device.serial.as_ref().is_some_and(|it| is_same(&it.port, port.as_deref()));
        let device = match self.device(name.as_deref()) {
            Ok(device) if name.is_some() || port.is_none() || has_port(&device) => Some(device),
            Err(why) if name.is_some() || port.is_none() => return Err(why),
            default => self.devices().all.into_iter().find(has_port).or(default.ok()),
        };
        let link = device.as_ref().and_then(|device| device.serial.as_ref());
        let (target, place) = match (&device, link, &port) {
            (Some(device), Some(link), _) if port.is_none() || has_port(device) => {
                (format!("{}/serial", device.name), &link.port)
            }
            // Another port gets the device's line settings, but never its password.
            (_, _, Some(port)) => (format!("serial://{}", port.replace('%', "%25").replace('?', "%3F")), port),
            _ => return Err(self.lacks(&self.device(name.as_deref())?, "serial (port is none)")),
        };
        let baud = baud_rate.or(link.map(|link| link.baud_rate)).unwrap_or(115_200);
        let mut before = self.active(Kind::Serial).await;
        before.retain(|session| !session.is_unasked);
        if let Some(session) = before.iter().find(|session| is_same(&session.target, Some(place))) {
            return Ok((Opened { session: session.clone(), is_new: false }, baud));
        }
        let data_bits = data_bits.or(link.map(|link| link.data_bits.into())).unwrap_or(8);
        let stop_bits = stop_bits.or(link.map(|link| link.stop_bits.into())).unwrap_or(1.0);
        let parity = parity.as_deref().or(link.map(|link| link.parity)).unwrap_or("none").replace('&', "");
        let open = Open {
            serial: Some(format!("baud={baud}&data_bits={data_bits}&stop_bits={stop_bits}&parity={parity}")),
            ..opening(target, link.map(|link| &link.console))
        };
        let session = self.open(Kind::Serial, open, "Serial open failed").await?;
        let is_new = before.iter().all(|earlier| earlier.session != session.session);
        Ok((Opened { session, is_new }, baud))
    }

    pub(super) async fn ssh_open(&self, SshOpen { device, .. }: SshOpen) -> Outcome {
        let id = self.connect(&self.device(device.as_deref())?).await?.session;
        Ok(format!("Session {id} opened.\n{}", self.banner(&id, BANNER_MS).await))
    }

    pub(super) async fn connect(&self, device: &Device) -> Result<SessionInfo, String> {
        let link = device.ssh.as_ref().ok_or_else(|| self.lacks(device, "SSH (host is none)"))?;
        let open = opening(format!("{}/ssh", device.name), Some(&link.console));
        self.open(Kind::Ssh, open, "SSH connection failed").await
    }

    pub(super) async fn power_open(&self, PowerOpen { working_dir }: PowerOpen) -> Outcome {
        let folder = self.door.caller.cwd.join(working_dir.as_deref().unwrap_or_default());
        let open = Open { target: Some("powershell".into()), cwd: working_dir, ..Open::default() };
        let id = self.open(Kind::Power, open, "PowerShell open failed").await?.session;
        let (folder, banner) = (folder.components().as_path().display(), self.banner(&id, PROGRAM_BANNER_MS).await);
        Ok(format!("Session {id} opened. Working dir: {folder}\n{banner}"))
    }

    pub(super) async fn adb_open(&self, AdbOpen { device }: AdbOpen) -> Outcome {
        let open = match self.device(device.as_deref()) {
            Ok(Device { name, adb: Some(link), .. }) => opening(format!("{name}/adb"), Some(&link.console)),
            Ok(_) => opening("adb://".into(), None),
            Err(_) => opening(format!("adb://{}", device.unwrap_or_default().replace('%', "%25")), None),
        };
        let session = self.open(Kind::Adb, open, "ADB shell open failed").await?;
        let banner = self.banner(&session.session, PROGRAM_BANNER_MS).await;
        Ok(format!("Session {} opened. Device: {}\n{banner}", session.session, sessions::serial(&session)))
    }

    async fn open(&self, kind: Kind, open: Open, failed: &str) -> Result<SessionInfo, String> {
        let reply = self.ask(Takes::NOTHING, Request::Open(open)).await;
        if let Some(error) = &reply.error {
            self.journal.write(Level::Error, &format!("{failed}: {}", error.message));
            return Err(format!("{failed}: {}", failure(kind, &reply)));
        }
        self.session(kind, reply.session.as_deref().unwrap_or_default()).await
    }

    async fn banner(&self, id: &str, listen_ms: u64) -> String {
        let (session, time) = (Some(id.into()), Some(listen_ms));
        let listen = Request::Wait(Wait { session, pattern: None, quiet_ms: time, timeout_ms: time });
        or(lines([output_with_gap(&self.ask(Takes { output: true, ..Takes::NOTHING }, listen).await)]), "(no banner)")
    }
}

/// The toolkit ends a line with LF, unless the config says otherwise.
fn opening(target: String, console: Option<&ConsoleFacts>) -> Open {
    let line_ending = match console.and_then(|console| console.line_ending) {
        Some("\r") => LineEndingName::Cr,
        Some("\r\n") => LineEndingName::Crlf,
        _ => LineEndingName::Lf,
    };
    Open { target: Some(target), line_ending: Some(line_ending), ..Open::default() }
}

/// Whether `other` is `port` as the lab spells it. `com3` and `\\.\COM3` are `COM3`.
fn is_same(port: &str, other: Option<&str>) -> bool {
    let is_com = |other: &str| port.starts_with("COM") && other.trim_start_matches(r"\\.\").eq_ignore_ascii_case(port);
    other.is_some_and(|other| other == port || is_com(other))
}
