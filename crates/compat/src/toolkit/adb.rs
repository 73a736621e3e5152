//! Single `adb` commands.

use boardhand_lab::{AdbCommand, Request, Takes};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Kind, Outcome, Toolkit,
    words::{checked, exit_code, lines, notes, or, output},
};

const LIMIT_MS: u64 = 15_000;

#[derive(Deserialize, JsonSchema)]
pub struct AdbExec {
    /// What follows adb, such as: shell getprop; push app /data/local/tmp; install app.apk.
    command: String,
    /// A device in the config, or a serial from adb_device_list. Default: the default device's, else the only one attached.
    device: Option<String>,
}

impl Toolkit {
    pub(super) async fn adb_exec(&self, AdbExec { command, device }: AdbExec) -> Outcome {
        let serial = match self.device(device.as_deref()) {
            Ok(device) => device.adb.and_then(|link| link.serial),
            Err(_) => device.filter(|serial| !serial.is_empty()),
        };
        let request = Request::Adb(AdbCommand { serial, command, timeout_ms: LIMIT_MS });
        let reply = checked(Kind::Adb, self.ask(Takes::NOTHING, request).await)?;
        let cut = reply.omitted.map(|bytes| format!("[{bytes} more bytes are left out]")).unwrap_or_default();
        let printed = lines([or(output(&reply), "(no output)"), cut, notes(&reply)]);
        // A command on the device may fail as a result. `adb` itself says so in these words.
        let has_failed = printed.lines().any(|line| line.starts_with("adb: ") || line.starts_with("error: "));
        match reply.exit_code {
            Some(0) => Ok(printed),
            Some(_) if has_failed => Err(lines([printed, exit_code(&reply)])),
            Some(_) => Ok(lines([printed, exit_code(&reply)])),
            None => Err(lines([printed, format!("[timeout after {LIMIT_MS} ms, so adb was ended]")])),
        }
    }
}
