//! Which USB adapter is meant, now that the OS may have named them anew.
//!
//! Typing at the wrong board is worse than waiting for the right one, so doubt is a refusal.

use std::fmt::Debug;

use super::ports::{Adapter, UsbIdentity};

/// Why no single adapter was found.
#[derive(Debug, PartialEq)]
pub(super) enum Miss {
    Absent,
    /// The paths of those that fit.
    Ambiguous(Vec<String>),
}

/// An adapter as it was when first opened.
#[derive(Debug)]
pub(super) struct Remembered<Socket = serialport::Location> {
    adapter: Adapter<Socket>,
    /// Cheap adapters have no serial number, or all the same one. When ours is unplugged, its
    /// twin on the next board is the only match, and still the wrong one.
    had_twin: bool,
}

impl<Socket: Clone + PartialEq> Remembered<Socket> {
    /// Remembers the adapter at `path`, if one is there.
    pub fn at(path: &str, present: &[Adapter<Socket>]) -> Option<Self> {
        let adapter = present.iter().find(|adapter| adapter.path == path)?.clone();
        let had_twin = present.iter().filter(|other| alike(&other.usb, &adapter.usb)).count() > 1;
        Some(Self { adapter, had_twin })
    }

    pub fn first_path(&self) -> &str {
        &self.adapter.path
    }

    /// The socket counts only for an adapter that its numbers do not tell from others.
    pub fn fingerprint(&self) -> String
    where
        Socket: Debug,
    {
        let Adapter { usb: UsbIdentity { vendor, product, serial, interface, .. }, socket, .. } = &self.adapter;
        let socket = socket.as_ref().filter(|_| self.had_twin || serial.is_none());
        format!("{vendor:04x}:{product:04x} {serial:?} {interface:?} {socket:?}")
    }

    /// The adapter's path now. Its old path is no evidence: another may have taken it.
    pub fn find<'a>(&self, present: &'a [Adapter<Socket>]) -> Result<&'a str, Miss> {
        let Adapter { usb, socket, .. } = &self.adapter;
        let alike = || present.iter().filter(|other| alike(&other.usb, usb));
        match only(alike()) {
            Ok(path) if !self.had_twin => Ok(path),
            Err(Miss::Absent) => Err(Miss::Absent),
            _ => only(alike().filter(|other| socket.is_some() && other.socket == *socket))
                .map_err(|_| Miss::Ambiguous(paths(alike()))),
        }
    }
}

/// The path of the one adapter with these numbers.
pub(super) fn select<'a, Socket>(
    vendor: u16,
    product: u16,
    serial: Option<&str>,
    present: &'a [Adapter<Socket>],
) -> Result<&'a str, Miss> {
    only(present.iter().filter(|Adapter { usb, .. }| {
        (usb.vendor, usb.product) == (vendor, product) && (serial.is_none() || usb.serial.as_deref() == serial)
    }))
}

fn alike(a: &UsbIdentity, b: &UsbIdentity) -> bool {
    (a.vendor, a.product, &a.serial, a.interface) == (b.vendor, b.product, &b.serial, b.interface)
}

fn only<'a, Socket: 'a>(fits: impl Iterator<Item = &'a Adapter<Socket>>) -> Result<&'a str, Miss> {
    match fits.collect::<Vec<_>>()[..] {
        [] => Err(Miss::Absent),
        [adapter] => Ok(&adapter.path),
        ref several => Err(Miss::Ambiguous(paths(several.iter().copied()))),
    }
}

fn paths<'a, Socket: 'a>(adapters: impl Iterator<Item = &'a Adapter<Socket>>) -> Vec<String> {
    adapters.map(|adapter| adapter.path.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adapter(path: &str, serial: Option<&str>, socket: u8) -> Adapter<u8> {
        let usb = UsbIdentity {
            vendor: 0x0403,
            product: 0x6001,
            serial: serial.map(String::from),
            interface: Some(0),
            manufacturer: None,
            name: None,
        };
        Adapter { path: path.into(), usb, socket: Some(socket) }
    }

    fn ambiguous(paths: &[&str]) -> Result<&'static str, Miss> {
        Err(Miss::Ambiguous(paths.iter().map(|path| path.to_string()).collect()))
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
        assert_eq!(ours.find(&[adapter("usb0", Some("B"), 1)]), Err(Miss::Absent));
        assert_eq!(ours.find(&[adapter("usb0", None, 1)]), Err(Miss::Absent));
    }

    #[test]
    fn keeps_to_its_port_of_an_adapter_with_two() {
        let dual = |first, second| {
            let mut ports = [adapter(first, Some("A"), 1), adapter(second, Some("A"), 1)];
            ports[1].usb.interface = Some(1);
            ports
        };
        let ours = Remembered::at("usb1", &dual("usb0", "usb1")).unwrap();
        assert_eq!(ours.find(&dual("usb1", "usb2")), Ok("usb2"));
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
        let twins = ["usb0", "usb1"].map(|path| Adapter { socket: None, ..adapter(path, None, 0) });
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
        assert_eq!(select(0x0403, 0x6001, Some("B"), &present), Ok("usb1"));
        assert_eq!(select(0x0403, 0x6001, None, &present[..1]), Ok("usb0"));
        assert_eq!(select(0x0403, 0x6001, None, &present), ambiguous(&["usb0", "usb1"]));
        assert_eq!(select(0x0403, 0x6010, None, &present), Err(Miss::Absent));
    }
}
