//! A device's shell, or one command on it, through the user's `adb`.

mod channels;
mod once;
mod program;
mod script;
mod server;
mod shell;
mod text_mode;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use async_trait::async_trait;
use tokio::sync::OnceCell;

use self::channels::AdbChannels;
pub use self::{
    once::AdbRun,
    program::{Adb, AdbDevice},
};
use crate::{
    Address, AddressGuard, Ending, Endpoint, Link, LinkError, PipeSettings, SharedElevation, pipe, shell_word,
    socket::dial,
};

const TERM: &str = "xterm-256color";

#[derive(Clone)]
pub struct AdbSettings {
    pub adb: Adb,
    /// `None` means the only device.
    pub serial: Option<String>,
    /// Where to connect `adb` to, if it has no device of that serial.
    pub address: Option<Address>,
    pub address_guard: Option<AddressGuard>,
    /// A program on the device and its arguments, to run once in place of a shell.
    pub command: Option<Vec<String>>,
}

pub struct AdbEndpoint {
    settings: AdbSettings,
    /// The device that was opened first. A reconnect must not lead to another.
    serial: OnceCell<String>,
    /// Whether the latest link passes through the streams of adb.exe.
    is_in_text_mode: AtomicBool,
    elevation: SharedElevation,
}

impl AdbEndpoint {
    pub fn new(settings: AdbSettings) -> Self {
        Self {
            settings,
            serial: OnceCell::new(),
            is_in_text_mode: AtomicBool::new(false),
            elevation: SharedElevation::default(),
        }
    }

    /// The same, with channels that follow `elevation`.
    pub fn elevated(self, elevation: SharedElevation) -> Self {
        Self { elevation, ..self }
    }

    /// The device's serial, and what it can do.
    async fn find(&self) -> Result<(String, String), LinkError> {
        let AdbSettings { adb, serial, address, address_guard, .. } = &self.settings;
        let serial = match self.serial.get().or(serial.as_ref()) {
            Some(serial) => serial.clone(),
            None => adb.ask(&["get-serialno"]).await?,
        };
        let (mut failure, address) = match (adb.ask(&["-s", &serial, "features"]).await, address) {
            (Err(failure @ LinkError::Unreachable(_)), Some(address)) => (failure, address),
            (features, _) => return Ok((serial, features?)),
        };
        // By address, so that a name cannot lead elsewhere after its check.
        for address in dial::resolve(address, address_guard.as_ref()).await? {
            let serial = address.to_string();
            // It exits with 0 either way.
            let said = adb.ask(&["connect", &serial]).await?;
            match adb.ask(&["-s", &serial, "features"]).await {
                Ok(features) => return Ok((serial, features)),
                Err(error) if said.contains("connected to") => failure = error,
                Err(_) => failure = LinkError::Unreachable(format!("adb: {said}")),
            }
        }
        Err(failure)
    }
}

#[async_trait]
impl Endpoint for AdbEndpoint {
    fn kind(&self) -> &'static str {
        "adb"
    }

    fn describe(&self) -> String {
        format!("adb://{}", self.serial.get().or(self.settings.serial.as_ref()).map_or("", String::as_str))
    }

    fn may_lose_bytes(&self) -> bool {
        false
    }

    fn carries_kernel_lines(&self) -> bool {
        false
    }

    fn was_running(&self) -> bool {
        false
    }

    fn has_terminal(&self) -> bool {
        self.settings.command.is_none()
    }

    fn limitation(&self) -> Option<&'static str> {
        self.is_in_text_mode.load(Relaxed).then_some(text_mode::LIMITATION)
    }

    /// A command is never run again.
    fn reopen_interval(&self) -> Option<Duration> {
        self.settings.command.is_none().then_some(Duration::from_secs(1))
    }

    fn reopens_after(&self, ending: &Ending) -> bool {
        *ending != left_without_code()
    }

    async fn open(&self) -> Result<Link, LinkError> {
        let (serial, features) = self.find().await?;
        let _ = self.serial.set(serial.clone());
        let has_shell_v2 = shell::has_packets(&features);

        let (adb, command) = (&self.settings.adb, self.settings.command.as_deref().map(command_line));
        let channels = AdbChannels { adb: adb.clone(), serial: serial.clone() };
        if command.is_some() {
            self.elevation.check_needless(&channels).await?;
        }
        let device = channels.clone();
        let judge = move |ending| async move {
            // When the device goes, `adb` exits with a code of its own, which may even be 0.
            match device.adb.ask(&["-s", &device.serial, "get-state"]).await {
                Ok(_) if has_shell_v2 => ending,
                Ok(_) => left_without_code(),
                Err(_) => Ending::because("the device went away"),
            }
        };
        let server = adb.own_server().await;
        self.is_in_text_mode.store(adb.has_text_streams && server.is_none(), Relaxed);
        if let Some(server) = server {
            let stream = server::open(server, &serial, &shell::service(command.as_deref(), has_shell_v2)?).await?;
            return Ok(self.elevation.apply(shell::link(stream, has_shell_v2, channels, judge)).await);
        }
        let adds_returns = adb.has_text_streams && adb.adds_returns(&serial).await?;
        let link = pipe::open(&adb_shell(adb, &serial, command), Some(Box::new(channels)), judge)?;
        let link = if adb.has_text_streams { text_mode::adapt(link, self.has_terminal(), adds_returns) } else { link };
        Ok(self.elevation.apply(link).await)
    }
}

fn adb_shell(adb: &Adb, serial: &str, command: Option<String>) -> PipeSettings {
    // With no escape character, `~.` is data. A second `-t` gets a terminal though we use pipes.
    let mut args = ["-s", serial, "shell", "-e", "none"].map(String::from).to_vec();
    args.extend(command.map_or_else(|| vec!["-t".into(), "-t".into()], |command| vec![command]));
    PipeSettings { program: adb.program().into(), args, cwd: None, env: BTreeMap::from([("TERM".into(), TERM.into())]) }
}

fn left_without_code() -> Ending {
    Ending::because("the program ended; this device's adbd tells no exit codes")
}

/// `adb` hands its words to the device's shell as one line, so each is quoted for that.
fn command_line(words: &[String]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}
