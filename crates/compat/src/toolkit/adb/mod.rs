//! Single `adb` commands.

mod command;
mod files;
mod line;

use std::sync::Arc;

use boardhand_lab::MarksRead;
use schemars::JsonSchema;
use serde::Deserialize;

use self::command::{AdbCommand, AdbResult, TIME_LIMIT};
use super::{
    client::Toolkit,
    kind::Kind,
    text::{Outcome, lines, or},
    wording::{checked, notes},
};

#[derive(Deserialize, JsonSchema)]
pub struct AdbExec {
    /// What follows adb, such as: shell getprop; push app /data/local/tmp; install app.apk.
    command: String,
    /// A device in the config, or a serial from adb_device_list. Default: the default device's, else the only one attached.
    device: Option<String>,
}

pub async fn adb_exec(toolkit: Arc<Toolkit>, AdbExec { command, device }: AdbExec) -> Outcome {
    let serial = match toolkit.devices().find(device.as_deref()) {
        Ok(device) => device.adb.as_ref().and_then(|link| link.serial.clone()),
        Err(_) => device.filter(|serial| !serial.is_empty()),
    };
    let reply = checked(Kind::Adb, toolkit.call(MarksRead::NOTHING, AdbCommand { serial, command }).await)?;
    let AdbResult { output, exit_code } = &reply.result;
    let cut = output.omitted.map(|bytes| format!("[{bytes} more bytes are left out]")).unwrap_or_default();
    let printed = lines([or(output.printed(), "(no output)"), cut, notes(Kind::Adb, &reply)]);
    // A command that fails on the device is a result. These words mean that `adb` itself has failed.
    let has_failed = printed.lines().any(|line| line.starts_with("adb: ") || line.starts_with("error: "));
    match exit_code {
        Some(0) => Ok(printed),
        Some(code) => {
            let text = lines([printed, format!("[exit code: {code}]")]);
            if has_failed { Err(text) } else { Ok(text) }
        }
        None => Err(lines([printed, format!("[timeout after {} ms, so adb was ended]", TIME_LIMIT.as_millis())])),
    }
}
