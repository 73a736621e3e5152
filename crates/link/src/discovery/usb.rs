//! The USB devices that are plugged in, as the OS has them on record.

use std::{fmt, path::Path};

use nusb::{DeviceInfo, MaybeFuture};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::LinkError;

/// Device classes which say that each interface has its own.
const PER_INTERFACE: [u8; 2] = [0x00, 0xef];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct UsbDevice {
    /// Four hex digits, as in a `usb://` target.
    pub vendor_id: String,
    /// Four hex digits.
    pub product_id: String,
    /// The serial number that it reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serial_number: Option<String>,
    /// The maker that it reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manufacturer: Option<String>,
    /// The name that it reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub product: Option<String>,
    /// The device's class, and those of its interfaces.
    pub classes: Vec<String>,
    /// The bus, and the port of each hub on the way: `1-2.4`.
    pub location: String,
}

/// The devices in order of location. Blocks.
pub fn list_usb() -> Result<Vec<UsbDevice>, LinkError> {
    let mut devices: Vec<_> = scan()?.iter().map(UsbDevice::from).collect();
    devices.sort_by(|a, b| a.location.cmp(&b.location));
    Ok(devices)
}

pub(super) fn check_host() -> Result<(), LinkError> {
    // Wine's stubs for these calls end the process.
    #[cfg(windows)]
    if crate::windows::is_wine() {
        return Err(LinkError::Unsupported("Wine does not show USB devices".into()));
    }
    if cfg!(target_os = "linux") && !Path::new("/sys/bus").exists() {
        return Err(LinkError::Unsupported("USB devices cannot be seen here, since /sys is not mounted".into()));
    }
    Ok(())
}

pub(super) fn scan() -> Result<Vec<DeviceInfo>, LinkError> {
    check_host()?;
    // The kernel's USB core is loaded only along with a controller.
    if cfg!(target_os = "linux") && !Path::new("/sys/bus/usb").exists() {
        return Ok(Vec::new());
    }
    let devices = nusb::list_devices().wait().map_err(|error| LinkError::os("cannot list USB devices", error))?;
    Ok(devices.collect())
}

impl From<&DeviceInfo> for UsbDevice {
    fn from(device: &DeviceInfo) -> Self {
        let text = |text: Option<&str>| text.map(str::trim).filter(|text| !text.is_empty()).map(String::from);
        let ports: Vec<_> = device.port_chain().iter().map(u8::to_string).collect();
        // Linux pads the number here, but not in sysfs or its log.
        let bus = device.bus_id().parse().map_or(device.bus_id().to_owned(), |number: u8| number.to_string());
        Self {
            vendor_id: format!("{:04x}", device.vendor_id()),
            product_id: format!("{:04x}", device.product_id()),
            serial_number: text(device.serial_number()),
            manufacturer: text(device.manufacturer_string()),
            product: text(device.product_string()),
            classes: classes(device.class(), device.interfaces().map(|interface| interface.class())),
            location: format!("{bus}-{}", ports.join(".")),
        }
    }
}

impl fmt::Display for UsbDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.vendor_id, self.product_id)?;
        self.manufacturer.iter().chain(&self.product).try_for_each(|name| write!(f, " {name}"))?;
        self.serial_number.iter().try_for_each(|number| write!(f, ", serial number {number}"))?;
        if !self.classes.is_empty() {
            write!(f, ", class {}", self.classes.join("+"))?;
        }
        write!(f, ", at {}", self.location)
    }
}

fn classes(device: u8, interfaces: impl Iterator<Item = u8>) -> Vec<String> {
    let mut codes: Vec<_> = interfaces.chain((!PER_INTERFACE.contains(&device)).then_some(device)).collect();
    codes.sort_unstable();
    codes.dedup();
    codes.into_iter().map(|code| class_name(code).map_or_else(|| format!("0x{code:02x}"), String::from)).collect()
}

/// The base classes that the USB-IF has defined.
fn class_name(code: u8) -> Option<&'static str> {
    Some(match code {
        0x01 => "audio",
        0x02 => "communications",
        0x03 => "hid",
        0x05 => "physical",
        0x06 => "image",
        0x07 => "printer",
        0x08 => "mass_storage",
        0x09 => "hub",
        0x0a => "cdc_data",
        0x0b => "smart_card",
        0x0d => "content_security",
        0x0e => "video",
        0x0f => "healthcare",
        0x10 => "audio_video",
        0x11 => "billboard",
        0x12 => "type_c_bridge",
        0xdc => "diagnostic",
        0xe0 => "wireless",
        0xef => "miscellaneous",
        0xfe => "application_specific",
        0xff => "vendor_specific",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_composite_device_has_the_classes_of_its_interfaces() {
        assert_eq!(classes(0xef, [0x08, 0x02, 0x0a, 0x02].into_iter()), ["communications", "mass_storage", "cdc_data"]);
        assert_eq!(classes(0x09, [0x09].into_iter()), ["hub"]);
        assert_eq!(classes(0x00, [0x42].into_iter()), ["0x42"]);
    }
}
