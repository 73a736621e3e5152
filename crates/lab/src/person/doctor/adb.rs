//! The user's `adb`, and what it sees of the boards.

use boardhand_config::{Config, adb_address};
use boardhand_link::AdbDevice;

use super::check::Check;
use crate::lab::Lab;

pub(super) async fn check(lab: &Lab, config: &Config) -> Vec<Check> {
    let links = Vec::from_iter(config.boards.iter().filter_map(|board| Some((&board.name, board.adb.as_ref()?))));
    let program = lab.environment.adb().map_or("there is none".into(), |path| path.display().to_string());
    // Asking starts its server, which takes hold of every Android device.
    if links.is_empty() {
        return vec![Check::ok("adb", format!("{program}; no board needs it"))];
    }
    let adb = match crate::links::adb(&lab.environment) {
        Ok(adb) => adb,
        Err(error) => {
            let fix = "Install Android's platform-tools, and put their folder on the PATH or set ANDROID_HOME.";
            return vec![Check::fault("adb", error.message, fix)];
        }
    };
    let devices = match adb.devices().await {
        Ok(devices) => devices,
        Err(error) => return vec![Check::fault("adb", error, "Run `adb kill-server`, and then `adb devices`.")],
    };
    let boards = links.iter().map(|(name, link)| board(format!("{name}/adb"), link.serial.as_deref(), &devices));
    [Check::ok("adb", format!("{program} answers"))].into_iter().chain(boards).collect()
}

fn board(subject: String, wanted: Option<&str>, devices: &[AdbDevice]) -> Check {
    let fitting = Vec::from_iter(devices.iter().filter(|device| wanted.is_none_or(|serial| device.serial == serial)));
    let AdbDevice { serial, state, .. } = match (fitting.as_slice(), wanted) {
        ([device], _) => device,
        ([], Some(address)) if adb_address(address).is_some() => {
            return Check::ok(subject, format!("{address} was not dialed"));
        }
        ([], _) => {
            let fix = "Plug it in with USB debugging on, or correct `adb.serialNo`. `boardhand list adb` shows them.";
            return Check::fault(
                subject,
                format!("adb sees no device{}", wanted.map_or(String::new(), |it| format!(" {it}"))),
                fix,
            );
        }
        _ => {
            let fix = "Set `adb.serialNo` to a serial of its own. `boardhand list adb` shows them.";
            return Check::fault(subject, format!("adb sees {} devices that fit", fitting.len()), fix);
        }
    };
    let fix = match state.as_str() {
        "device" | "recovery" => return Check::ok(subject, format!("{serial} is attached")),
        "unauthorized" | "authorizing" => "Accept this computer's key on the device's screen.",
        state if state.starts_with("no permissions") => {
            "Add a udev rule for the device, join the group that it names, and run `adb kill-server`."
        }
        _ => "Let it boot, or replug it, or run `adb reconnect offline`.",
    };
    Check::fault(subject, format!("adb lists {serial} as {state}"), fix)
}
