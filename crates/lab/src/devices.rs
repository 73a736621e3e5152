//! The boards' settings as the toolkit's tools need them, without secrets.

use boardhand_compat::config::ExecTimeouts;
use boardhand_config::{Board, ConsoleSettings, KeyProvider, LineEnding};
use boardhand_link::Parity;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::{Caller, Lab};

/// Stands for a secret that is set.
const HIDDEN: &str = "***";

pub struct Devices {
    pub all: Vec<Device>,
    pub default: Option<String>,
    /// For sessions that are no board's.
    pub exec: ExecTimeouts,
    /// What is wrong with the config, which may be why a device is missing.
    pub faults: Vec<String>,
    /// Whether an edit has broken the config, so that all this is from before it.
    pub is_stale: bool,
}

pub struct Device {
    pub name: String,
    pub serial: Option<SerialFacts>,
    pub ssh: Option<SshFacts>,
    pub adb: Option<AdbFacts>,
    /// Its `power` has a means to start it anew.
    pub can_restart: bool,
    pub exec: ExecTimeouts,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SerialFacts {
    pub port: String,
    pub baud_rate: u32,
    pub data_bits: u8,
    pub stop_bits: u8,
    pub parity: &'static str,
    #[serde(flatten)]
    pub console: ConsoleFacts,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SshFacts {
    host: String,
    port: Option<u16>,
    username: Option<String>,
    password: Option<&'static str>,
    private_key: Option<String>,
    passphrase: Option<&'static str>,
    #[serde(flatten)]
    pub console: ConsoleFacts,
}

pub struct AdbFacts {
    /// `None` means the only device.
    pub serial: Option<String>,
    pub console: ConsoleFacts,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsoleFacts {
    pub line_ending: Option<&'static str>,
    pub login_username: Option<String>,
    login_password: Option<&'static str>,
    pub key_provider: ProviderFacts,
}

#[skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderFacts {
    mode: &'static str,
    challenge_file_path: Option<String>,
    key_file_path: Option<String>,
    poll_interval: Option<u64>,
    pub timeout: Option<u64>,
}

impl Lab {
    pub fn devices(&self, caller: &Caller) -> Devices {
        let visit = self.visit(caller);
        let config = &visit.config;
        let error = visit.config_error.iter().map(|error| error.message.clone());
        Devices {
            all: config.boards.iter().map(|board| device(config, board)).collect(),
            default: config.default.clone(),
            exec: ExecTimeouts::of(config, None),
            faults: error.chain(config.warnings.iter().cloned()).collect(),
            is_stale: visit.config_error.is_some(),
        }
    }
}

fn device(config: &boardhand_config::Config, board: &Board) -> Device {
    let serial = board.serial.as_ref().map(|link| SerialFacts {
        port: link.settings.port.to_string(),
        baud_rate: link.settings.baud,
        data_bits: link.settings.data_bits,
        stop_bits: link.settings.stop_bits,
        parity: match link.settings.parity {
            Parity::None => "none",
            Parity::Even => "even",
            Parity::Odd => "odd",
        },
        console: console(&link.console),
    });
    let ssh = board.ssh.as_ref().map(|link| SshFacts {
        host: link.login.host.clone(),
        port: link.login.port,
        username: link.login.username.clone(),
        password: link.login.password.as_ref().map(|_| HIDDEN),
        private_key: link.login.private_key.as_ref().map(|path| path.display().to_string()),
        passphrase: link.login.passphrase.as_ref().map(|_| HIDDEN),
        console: console(&link.console),
    });
    let adb = board.adb.as_ref().map(|link| AdbFacts { serial: link.serial.clone(), console: console(&link.console) });
    Device {
        name: board.name.clone(),
        serial,
        ssh,
        adb,
        can_restart: board.power.can_restart(),
        exec: ExecTimeouts::of(config, Some(board)),
    }
}

fn console(settings: &ConsoleSettings) -> ConsoleFacts {
    let plain = |mode| ProviderFacts { mode, ..ProviderFacts::default() };
    ConsoleFacts {
        line_ending: settings.line_ending.map(|ending| match ending {
            LineEnding::Cr => "\r",
            LineEnding::Lf => "\n",
            LineEnding::CrLf => "\r\n",
        }),
        login_username: settings.login_username.clone(),
        login_password: settings.login_password.as_ref().map(|_| HIDDEN),
        key_provider: match &settings.key_provider {
            KeyProvider::Terminal => plain("terminal"),
            KeyProvider::Untrusted => plain("untrusted"),
            // Its arguments may hold a token.
            KeyProvider::Command { .. } => plain("command"),
            KeyProvider::File { challenge, key, poll, timeout } => ProviderFacts {
                mode: "file",
                challenge_file_path: Some(challenge.display().to_string()),
                key_file_path: Some(key.display().to_string()),
                poll_interval: Some(poll.as_millis() as u64),
                timeout: Some(timeout.as_millis() as u64),
            },
        },
    }
}
