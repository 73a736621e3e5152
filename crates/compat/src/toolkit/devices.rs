//! The configured devices.

use boardhand_lab::{Device, Devices, SessionInfo};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    Outcome, Toolkit,
    words::{lines, or},
};

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    /// A device in the config, or all. Default: the default device.
    device: Option<String>,
}

impl Toolkit {
    pub(super) fn devices(&self) -> Devices {
        self.door.lab.devices(&self.door.caller)
    }

    /// The device to connect to: that of this name, or else the default one.
    pub(super) fn device(&self, name: Option<&str>) -> Result<Device, String> {
        match self.devices() {
            Devices { is_stale: true, faults, .. } => Err(lines(faults)),
            _ => self.last_known_device(name),
        }
    }

    fn last_known_device(&self, name: Option<&str>) -> Result<Device, String> {
        let Devices { all, default, faults, .. } = self.devices();
        let names = or(all.iter().map(|device| device.name.as_str()).collect::<Vec<_>>().join(", "), "(none)");
        let name = name.filter(|name| !name.is_empty()).or(default.as_deref());
        let found = all.into_iter().find(|device| Some(device.name.as_str()) == name);
        found.ok_or_else(|| {
            let what = name.map_or("There is no default device.".into(), |it| format!("Device '{it:.80}' not found."));
            lines([format!("{what} Available devices: {names}"), lines(faults)])
        })
    }

    pub(super) fn device_of(&self, session: &SessionInfo) -> Option<Device> {
        self.last_known_device(Some(session.board.as_ref()?)).ok()
    }

    /// Says that `device` has no such link, and what in the config may be to blame.
    pub(super) fn lacks(&self, device: &Device, link: &str) -> String {
        lines([format!("Device '{}' does not support {link}.", device.name), lines(self.devices().faults)])
    }

    pub(super) fn device_info(&self, Which { device }: Which) -> Outcome {
        let Devices { all, faults, .. } = self.devices();
        let blocks = match device.as_deref() {
            Some("all") => all.iter().map(|it| format!("--- Device: {} ---\n{}", it.name, links(it))).collect(),
            name => vec![self.last_known_device(name).map(|it| format!("Device: {}\n{}", it.name, links(&it)))?],
        };
        let warnings = faults.iter().map(|fault| format!("Warning: {fault}"));
        Ok(lines([or(blocks.join("\n\n"), "No devices are configured."), lines(warnings)]))
    }
}

fn links(Device { ssh, serial, adb, .. }: &Device) -> String {
    let ssh = ssh.as_ref().map_or(json!({"host": "none"}), |ssh| json!(ssh));
    let serial = serial.as_ref().map_or(json!({"port": "none"}), |serial| json!(serial));
    let adb = json!({"serialNo": format!("sn_{}", adb.as_ref().and_then(|it| it.serial.as_deref()).unwrap_or("none"))});
    format!("[SSH]\n{ssh:#}\n[Serial]\n{serial:#}\n[ADB]\n{adb:#}")
}
