//! A device's settings under the toolkit's keys, without its secrets.

use boardhand_config::{Board, ConsoleSettings, KeyProvider, LineEnding, Secret, SerialLink, SshLink};
use boardhand_link::Parity;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    devices::Devices,
    text::{Outcome, lines, or},
};

#[derive(Deserialize, JsonSchema)]
pub struct DeviceInfo {
    /// A device in the config, or all. Default: the default device.
    device: Option<String>,
}

pub fn device_info(devices: &Devices, DeviceInfo { device }: DeviceInfo) -> Outcome {
    let blocks = match device.as_deref() {
        Some("all") => {
            devices.config.boards.iter().map(|it| format!("--- Device: {} ---\n{}", it.name, links(it))).collect()
        }
        name => vec![devices.last_known(name).map(|it| format!("Device: {}\n{}", it.name, links(it)))?],
    };
    let warnings = devices.faults().map(|fault| format!("Warning: {fault}"));
    Ok(lines([or(blocks.join("\n\n"), "No devices are configured."), lines(warnings)]))
}

pub fn parity_name(parity: Parity) -> &'static str {
    match parity {
        Parity::None => "none",
        Parity::Even => "even",
        Parity::Odd => "odd",
    }
}

fn links(board: &Board) -> String {
    let ssh = board.ssh.as_ref().map_or(json!({"host": "none"}), ssh);
    let serial = board.serial.as_ref().map_or(json!({"port": "none"}), serial);
    let adb_serial = board.adb.as_ref().and_then(|link| link.serial.as_deref()).unwrap_or("none");
    format!("[SSH]\n{ssh:#}\n[Serial]\n{serial:#}\n[ADB]\n{:#}", json!({"serialNo": format!("sn_{adb_serial}")}))
}

fn ssh(SshLink { login, console, .. }: &SshLink) -> Value {
    let private_key = login.private_key.as_ref().map(|path| path.display().to_string());
    let link = json!({
        "host": login.host, "port": login.port, "username": login.username, "password": hidden(&login.password),
        "privateKey": private_key, "passphrase": hidden(&login.passphrase),
    });
    with_console(link, console)
}

fn serial(SerialLink { settings, console }: &SerialLink) -> Value {
    let link = json!({
        "port": settings.port.to_string(), "baudRate": settings.baud, "dataBits": settings.data_bits,
        "stopBits": settings.stop_bits, "parity": parity_name(settings.parity),
    });
    with_console(link, console)
}

/// Adds the keys that every link has, and leaves out all that are unset.
fn with_console(mut link: Value, console: &ConsoleSettings) -> Value {
    link["lineEnding"] = json!(console.line_ending.map(|ending| match ending {
        LineEnding::Cr => "\r",
        LineEnding::Lf => "\n",
        LineEnding::CrLf => "\r\n",
    }));
    link["loginUsername"] = json!(console.login_username);
    link["loginPassword"] = json!(hidden(&console.login_password));
    link["keyProvider"] = match &console.key_provider {
        KeyProvider::Terminal => json!({"mode": "terminal"}),
        KeyProvider::Untrusted => json!({"mode": "untrusted"}),
        // Its arguments may hold a token.
        KeyProvider::Command { .. } => json!({"mode": "command"}),
        KeyProvider::File { challenge, key, poll, timeout } => json!({
            "mode": "file", "challengeFilePath": challenge.display().to_string(),
            "keyFilePath": key.display().to_string(), "pollInterval": poll.as_millis() as u64,
            "timeout": timeout.as_millis() as u64,
        }),
    };
    link.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
    link
}

fn hidden(secret: &Option<Secret>) -> Option<&'static str> {
    secret.as_ref().map(|_| "***")
}
