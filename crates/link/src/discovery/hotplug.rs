//! USB devices coming and going.

use std::collections::HashMap;

use nusb::DeviceInfo;

#[cfg(not(target_os = "linux"))]
use self::notifications::{Key, Notices, key};
#[cfg(target_os = "linux")]
use super::uevents::{Key, Notices, key};
use super::{UsbDevice, usb};
use crate::LinkError;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UsbChange {
    Plugged(UsbDevice),
    Unplugged(UsbDevice),
}

/// What the OS says.
pub(super) enum Notice {
    Arrived(Box<DeviceInfo>),
    Left(Key),
}

pub struct UsbWatch {
    notices: Notices,
    /// Kept because the OS no longer describes a device once it is unplugged.
    present: HashMap<Key, UsbDevice>,
}

impl UsbWatch {
    /// Misses no change from its return on. Blocks, and needs a runtime.
    pub fn start() -> Result<Self, LinkError> {
        usb::check_host()?;
        let notices = Notices::subscribe().map_err(|error| LinkError::os("cannot watch for USB devices", error))?;
        Ok(Self { notices, present: usb::scan()?.iter().map(|device| (key(device), device.into())).collect() })
    }

    /// Gives `None` if the OS has stopped telling.
    pub async fn next(&mut self) -> Option<UsbChange> {
        loop {
            match self.notices.next().await? {
                Notice::Arrived(info) => {
                    let device = UsbDevice::from(&*info);
                    if self.present.insert(key(&info), device.clone()).as_ref() != Some(&device) {
                        return Some(UsbChange::Plugged(device));
                    }
                }
                Notice::Left(key) => {
                    if let Some(device) = self.present.remove(&key) {
                        return Some(UsbChange::Unplugged(device));
                    }
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod notifications {
    use std::{future::poll_fn, io, pin::Pin};

    use futures_core::Stream;
    pub use nusb::DeviceId as Key;
    use nusb::hotplug::{HotplugEvent, HotplugWatch};

    use super::{DeviceInfo, Notice};

    pub struct Notices(HotplugWatch);

    pub fn key(device: &DeviceInfo) -> Key {
        device.id()
    }

    impl Notices {
        pub fn subscribe() -> io::Result<Self> {
            Ok(Self(nusb::watch_devices()?))
        }

        pub(super) async fn next(&mut self) -> Option<Notice> {
            Some(match poll_fn(|context| Pin::new(&mut self.0).poll_next(context)).await? {
                HotplugEvent::Connected(device) => Notice::Arrived(device.into()),
                HotplugEvent::Disconnected(key) => Notice::Left(key),
            })
        }
    }
}
