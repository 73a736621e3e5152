//! Which USB adapter is meant, now that the OS may have named them anew.
//!
//! Typing at the wrong board is worse than waiting for the right one, so doubt is a refusal.

use super::{PortInfo, UsbIdentity};

const FTDI: u16 = 0x0403;

/// Why no single adapter was found.
#[derive(Debug, PartialEq)]
pub(super) enum LookupError {
    Absent,
    /// The paths of those that fit.
    Ambiguous(Vec<String>),
}

/// An adapter's port as it was when first opened.
#[derive(Debug)]
pub(super) struct Remembered {
    path: String,
    usb: UsbIdentity,
    /// Cheap adapters have no serial number, or all the same one. When ours is unplugged, its
    /// twin on the next board is the only match, and still the wrong one.
    had_twin: bool,
    /// Its place among the ports in its socket that share its interface, and how many those are.
    /// A driver names such ports in their order.
    rank: (usize, usize),
}

impl Remembered {
    /// Remembers the adapter at `path`, if one is there.
    pub fn at(path: &str, present: &[PortInfo]) -> Option<Self> {
        let usb = present.iter().find(|port| port.path == path)?.usb.clone()?;
        let here = paths(present, |other| is_in_socket_of(other, &usb));
        let rank = (here.iter().position(|other| *other == path).unwrap_or(0), here.len().max(1));
        let had_twin = paths(present, |other| may_be_alike(other, &usb)).len() > rank.1;
        Some(Self { path: path.into(), usb, had_twin, rank })
    }

    pub fn first_path(&self) -> &str {
        &self.path
    }

    /// The socket counts only for an adapter that its numbers do not tell from others.
    pub fn fingerprint(&self) -> String {
        let UsbIdentity { vendor, product, serial, interface, socket, .. } = &self.usb;
        let socket = socket.as_ref().filter(|_| self.had_twin || serial.is_none());
        format!("{vendor:04x}:{product:04x} {serial:?} {interface:?} {socket:?}")
    }

    /// The adapter's path now. Its old path is no evidence: another may have taken it.
    pub fn find<'a>(&self, present: &'a [PortInfo]) -> Result<&'a str, LookupError> {
        let (place, count) = self.rank;
        let candidates = paths(present, |other| may_be_alike(other, &self.usb));
        let here = paths(present, |other| is_in_socket_of(other, &self.usb));
        let alike = paths(present, |other| is_same_kind(other, &self.usb) && other.serial == self.usb.serial);
        // If our old socket holds one whose serial number may be hidden, either could be ours.
        let is_rivalled = here.iter().any(|path| !alike.contains(path));
        if alike.len() == count && !self.had_twin && !is_rivalled {
            Ok(alike[place])
        } else if here.len() == count && (self.had_twin || !is_rivalled) {
            Ok(here[place])
        } else if alike.is_empty() {
            Err(LookupError::Absent)
        } else {
            Err(ambiguous(candidates))
        }
    }
}

/// The path of the one adapter's port with these numbers.
pub(super) fn select<'a>(
    numbers: (u16, u16),
    serial: Option<&str>,
    interface: Option<u8>,
    present: &'a [PortInfo],
) -> Result<&'a str, LookupError> {
    let fits = paths(present, |usb| {
        (usb.vendor, usb.product) == numbers
            && serial.is_none_or(|serial| has_serial(usb, serial))
            && interface.is_none_or(|interface| usb.interface == Some(interface))
    });
    match fits[..] {
        [] => Err(LookupError::Absent),
        [path] => Ok(path),
        _ => Err(ambiguous(fits)),
    }
}

/// Windows has serial numbers in capitals. FTDI's own tools name a channel by a letter after the number.
fn has_serial(usb: &UsbIdentity, wanted: &str) -> bool {
    let letter = usb.interface.filter(|interface| usb.vendor == FTDI && *interface < 4).map(|it| char::from(b'A' + it));
    usb.serial.as_ref().is_some_and(|serial| {
        serial.eq_ignore_ascii_case(wanted)
            || letter.is_some_and(|letter| format!("{serial}{letter}").eq_ignore_ascii_case(wanted))
    })
}

fn is_same_kind(a: &UsbIdentity, b: &UsbIdentity) -> bool {
    (a.vendor, a.product, a.interface) == (b.vendor, b.product, b.interface)
}

fn may_be_alike(a: &UsbIdentity, b: &UsbIdentity) -> bool {
    is_same_kind(a, b) && (a.serial == b.serial || a.may_hide_serial || b.may_hide_serial)
}

fn is_in_socket_of(other: &UsbIdentity, ours: &UsbIdentity) -> bool {
    may_be_alike(other, ours) && ours.socket.is_some() && other.socket == ours.socket
}

fn paths(present: &[PortInfo], fits: impl Fn(&UsbIdentity) -> bool) -> Vec<&str> {
    present.iter().filter(|port| port.usb.as_ref().is_some_and(&fits)).map(|port| port.path.as_str()).collect()
}

fn ambiguous(paths: Vec<&str>) -> LookupError {
    LookupError::Ambiguous(paths.into_iter().map(Into::into).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn port(path: &str, usb: UsbIdentity) -> PortInfo {
        PortInfo { usb: Some(usb), ..PortInfo::serial(path) }
    }

    fn usb(serial: Option<&str>, socket: u8) -> UsbIdentity {
        let (serial, socket) = (serial.map(String::from), Some(socket.to_string()));
        UsbIdentity { vendor: 0x0403, product: 0x6001, serial, interface: Some(0), socket, ..UsbIdentity::default() }
    }

    fn adapter(path: &str, serial: Option<&str>, socket: u8) -> PortInfo {
        port(path, usb(serial, socket))
    }

    fn dual(paths: [&str; 2], serial: Option<&str>) -> [PortInfo; 2] {
        [adapter(paths[0], serial, 1), port(paths[1], UsbIdentity { interface: Some(1), ..usb(serial, 1) })]
    }

    fn ambiguous(paths: &[&str]) -> Result<&'static str, LookupError> {
        Err(LookupError::Ambiguous(paths.iter().map(|path| path.to_string()).collect()))
    }

    #[test]
    fn follows_an_adapter_to_a_new_name_and_socket() {
        let ours = Remembered::at("usb0", &[adapter("usb0", Some("A"), 1)]).unwrap();
        let now = [adapter("usb0", Some("B"), 1), adapter("usb1", Some("A"), 2)];
        assert_eq!(ours.find(&now), Ok("usb1"));
    }

    #[test]
    fn ignores_another_adapter_under_the_old_name() {
        let ours = Remembered::at("usb0", &[adapter("usb0", Some("A"), 1)]).unwrap();
        assert_eq!(ours.find(&[adapter("usb0", Some("B"), 1)]), Err(LookupError::Absent));
        assert_eq!(ours.find(&[adapter("usb0", None, 1)]), Err(LookupError::Absent));
    }

    #[test]
    fn keeps_to_its_port_of_an_adapter_with_two() {
        for serial in [Some("A"), None] {
            let ours = Remembered::at("usb1", &dual(["usb0", "usb1"], serial)).unwrap();
            assert_eq!(ours.find(&dual(["usb1", "usb2"], serial)), Ok("usb2"));
        }
    }

    #[test]
    fn keeps_to_its_port_among_those_of_one_interface() {
        let three = |paths: [&str; 3], socket| paths.map(|path| adapter(path, None, socket));
        let ours = Remembered::at("usb1", &three(["usb0", "usb1", "usb2"], 1)).unwrap();
        let now = three(["usb1", "usb3", "usb4"], 2);
        assert_eq!(ours.find(&now), Ok("usb3"));
        assert_eq!(ours.find(&now[..2]), ambiguous(&["usb1", "usb3"]));
    }

    #[test]
    fn keeps_to_its_socket_when_windows_moves_a_shared_serial_number() {
        let hidden = |path, socket| port(path, UsbIdentity { may_hide_serial: true, ..usb(None, socket) });
        let before = [adapter("COM3", Some("0001"), 1), hidden("COM4", 2)];
        let swapped = [adapter("COM3", Some("0001"), 2), hidden("COM5", 1)];
        assert_eq!(Remembered::at("COM3", &before).unwrap().find(&swapped), Ok("COM5"));
        assert_eq!(Remembered::at("COM3", &before[..1]).unwrap().find(&swapped), ambiguous(&["COM3", "COM5"]));
        assert_eq!(Remembered::at("COM4", &before).unwrap().find(&swapped), Ok("COM3"));
        assert_eq!(Remembered::at("COM3", &before).unwrap().find(&swapped[..1]), ambiguous(&["COM3"]));
        assert_eq!(Remembered::at("COM3", &before[..1]).unwrap().find(&swapped[1..]), Err(LookupError::Absent));
    }

    #[test]
    fn tells_twins_apart_by_socket() {
        let before = [adapter("usb0", None, 1), adapter("usb1", None, 2)];
        let ours = Remembered::at("usb0", &before).unwrap();
        assert_eq!(ours.find(&before), Ok("usb0"));
        assert_eq!(ours.find(&before[1..]), ambiguous(&["usb1"]));
        assert_eq!(ours.find(&[adapter("usb0", None, 2), adapter("usb1", None, 1)]), Ok("usb1"));
    }

    #[test]
    fn refuses_twins_that_nothing_tells_apart() {
        let twins = ["usb0", "usb1"].map(|path| port(path, UsbIdentity { socket: None, ..usb(None, 0) }));
        let ours = Remembered::at("usb0", &twins[..1]).unwrap();
        assert_eq!(ours.find(&twins), ambiguous(&["usb0", "usb1"]));
    }

    #[test]
    fn another_adapter_under_the_same_name_has_another_fingerprint() {
        let of = |serial, socket| Remembered::at("usb0", &[adapter("usb0", serial, socket)]).unwrap().fingerprint();
        assert_eq!(of(Some("A"), 1), of(Some("A"), 2));
        assert_ne!(of(Some("A"), 1), of(Some("B"), 1));
        assert_ne!(of(None, 1), of(None, 2));
    }

    #[test]
    fn selects_by_numbers() {
        let present = [adapter("usb0", Some("A"), 1), adapter("usb1", Some("B"), 2)];
        assert_eq!(select((0x0403, 0x6001), Some("b"), None, &present), Ok("usb1"));
        assert_eq!(select((0x0403, 0x6001), None, None, &present[..1]), Ok("usb0"));
        assert_eq!(select((0x0403, 0x6001), None, None, &present), ambiguous(&["usb0", "usb1"]));
        assert_eq!(select((0x0403, 0x6010), None, None, &present), Err(LookupError::Absent));
    }

    #[test]
    fn each_port_of_an_adapter_with_two_has_a_target_of_its_own() {
        let present = dual(["usb0", "usb1"], Some("FT1"));
        let target = |ports: &[PortInfo]| ports[0].usb.as_ref().unwrap().target(ports).to_string();
        assert_eq!([target(&present), target(&present[..1])], ["usb://0403:6001:0/FT1", "usb://0403:6001/FT1"]);
        let find = |serial, interface| select((0x0403, 0x6001), Some(serial), interface, &present);
        assert_eq!(
            [find("FT1", Some(1)), find("FT1B", None), find("FT1A", None)],
            [Ok("usb1"), Ok("usb1"), Ok("usb0")]
        );
        assert_eq!([find("FT1", None), find("FT1C", None)], [ambiguous(&["usb0", "usb1"]), Err(LookupError::Absent)]);
    }
}
