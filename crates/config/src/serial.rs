//! A serial port's name and settings, which are spelled alike in a config and in a target.

use boardhand_link::{BAUD_RATES, FlowControl, Parity, Port, SerialSettings};

use crate::values::{choose, flag, number};

pub struct LineSetting {
    /// Its name in a config.
    pub key: &'static str,
    /// Its name in a target's query.
    pub parameter: &'static str,
    pub apply: fn(&mut SerialSettings, &str) -> Result<(), String>,
    /// Its value for the listing, if the config leaves it unset.
    pub show: fn(&SerialSettings) -> Option<String>,
}

pub const SETTINGS: [LineSetting; 7] = [
    LineSetting {
        key: "baudRate",
        parameter: "baud",
        apply: |serial, text| number(text, BAUD_RATES).map(|baud| serial.set_baud(baud)),
        show: |serial| Some(serial.known_baud()?.to_string()),
    },
    LineSetting {
        key: "dataBits",
        parameter: "data_bits",
        apply: |serial, text| number(text, 5..=8).map(|bits| serial.data_bits = bits),
        show: |serial| Some(serial.data_bits.to_string()),
    },
    LineSetting {
        key: "stopBits",
        parameter: "stop_bits",
        // Few UARTs can send one and a half, and every receiver accepts two in its place.
        apply: |serial, text| choose(text, &[("1", 1), ("1.5", 2), ("2", 2)]).map(|bits| serial.stop_bits = bits),
        show: |serial| Some(serial.stop_bits.to_string()),
    },
    LineSetting {
        key: "parity",
        parameter: "parity",
        apply: |serial, text| choose(text, &PARITIES).map(|parity| serial.parity = parity),
        show: |serial| Some(format!("{:?}", serial.parity).to_lowercase()),
    },
    LineSetting {
        key: "flowControl",
        parameter: "flow_control",
        apply: |serial, text| choose(text, &FLOW_CONTROLS).map(|flow| serial.flow_control = flow),
        show: |serial| Some(format!("{:?}", serial.flow_control).to_lowercase()),
    },
    LineSetting {
        key: "dtr",
        parameter: "dtr",
        apply: |serial, text| flag(text).map(|level| serial.lines.dtr = Some(level)),
        show: |_| None,
    },
    LineSetting {
        key: "rts",
        parameter: "rts",
        apply: |serial, text| flag(text).map(|level| serial.lines.rts = Some(level)),
        show: |_| None,
    },
];

const PARITIES: [(&str, Parity); 3] = [("none", Parity::None), ("even", Parity::Even), ("odd", Parity::Odd)];

const FLOW_CONTROLS: [(&str, FlowControl); 3] =
    [("none", FlowControl::None), ("software", FlowControl::Software), ("hardware", FlowControl::Hardware)];

/// `COM3` or `\\.\COM10`, in any case, under the one name that Windows lists it by.
pub fn com_port(text: &str) -> Option<Port> {
    let name = text.strip_prefix(r"\\.\").unwrap_or(text).to_ascii_uppercase();
    let digits = name.strip_prefix("COM")?;
    let numbered = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    numbered.then(|| Port::Path(name.into()))
}

/// What follows `usb://`.
pub fn usb_port(text: &str) -> Result<Port, String> {
    let (ids, serial) = text.split_once('/').unwrap_or((text, ""));
    let id = |digits| u16::from_str_radix(digits, 16).ok();
    let numbers = match Vec::from_iter(ids.split(':'))[..] {
        [vendor, product] => id(vendor).zip(id(product)).zip(Some(None)),
        [vendor, product, interface] => id(vendor).zip(id(product)).zip(interface.parse().ok().map(Some)),
        _ => None,
    };
    let ((vendor, product), interface) = numbers.ok_or(
        "must have the form usb://0403:6001 or usb://0403:6001/SERIAL, or usb://0403:6010:1 with an interface",
    )?;
    Ok(Port::Usb { vendor, product, serial: (!serial.is_empty()).then(|| serial.into()), interface })
}
