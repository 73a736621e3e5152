//! Finds a port, the first time and after a replug, and opens it.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use tokio::sync::watch;

use super::{
    Device, Inspection, Port, SerialSettings, UsbIdentity,
    controls::SerialControls,
    identity::{self, LookupError, Remembered},
    is_pseudo_terminal,
    ports::{self, serial_ports},
};
use crate::{Endpoint, Link, LinkError, blocking};

/// Judges a device's canonical path before it is opened. An error says why it is forbidden.
pub type PortGuard = Arc<dyn Fn(&Path) -> Result<(), String> + Send + Sync>;

/// A board starts printing as soon as its adapter has power, so the search is frequent.
const REOPEN_INTERVAL: Duration = Duration::from_millis(50);

/// A serial port. Clones share the settings made through its links, and the adapter's identity.
#[derive(Clone)]
pub struct SerialEndpoint {
    settings: watch::Sender<SerialSettings>,
    adapter: Arc<OnceLock<Remembered>>,
    /// The adapter's path, while that is not the one it was first opened by.
    moved_to: watch::Sender<Option<PathBuf>>,
    guard: Option<PortGuard>,
}

impl SerialEndpoint {
    pub fn new(settings: SerialSettings) -> Result<Self, LinkError> {
        settings.validate()?;
        Ok(Self {
            settings: watch::Sender::new(settings),
            adapter: Arc::default(),
            moved_to: Default::default(),
            guard: None,
        })
    }

    /// Asks `guard` before every open, since a symlink may lead elsewhere each time.
    pub fn guarded(self, guard: PortGuard) -> Self {
        Self { guard: Some(guard), ..self }
    }

    fn permitted_path(&self) -> Result<PathBuf, LinkError> {
        let port = self.settings.borrow().port.clone();
        let path = Device::resolve(&self.locate(&port)?)?;
        if let Some(guard) = &self.guard {
            guard(&path).map_err(LinkError::Forbidden)?;
        }
        Ok(path)
    }

    fn open_device(&self) -> Result<(Device, Option<UsbIdentity>), LinkError> {
        let (settings, path) = (self.settings.borrow().clone(), self.permitted_path()?);
        let present = if is_pseudo_terminal(&path) { Vec::new() } else { serial_ports() };
        let name = path.to_string_lossy();
        let usb = present.iter().find(|port| port.path == name).and_then(|port| port.usb.clone());
        let device = Device::open(&path, &settings, usb.as_ref())?;
        if let Some(adapter) = Remembered::at(&name, &present) {
            self.adapter.get_or_init(|| adapter);
        }
        let has_moved = self.adapter.get().is_some_and(|adapter| Path::new(adapter.first_path()) != path);
        self.moved_to.send_replace(has_moved.then_some(path));
        Ok((device, usb))
    }

    /// Finds the port, and does not open it. Blocks.
    pub fn inspect(&self) -> Result<Inspection, LinkError> {
        let port = self.settings.borrow().port.clone();
        Device::inspect(Device::resolve(&self.locate(&port)?)?)
    }

    fn locate(&self, port: &Port) -> Result<PathBuf, LinkError> {
        let remembered = self.adapter.get();
        let found = match (remembered, port) {
            (Some(adapter), _) => adapter.find(&serial_ports()).map(PathBuf::from),
            (None, Port::Path(path)) => Ok(path.clone()),
            (None, Port::Remote(_) | Port::Place(_)) => {
                return Err(LinkError::Invalid(format!("{port} is no port of this machine")));
            }
            (None, Port::Usb { vendor, product, serial, interface }) => {
                identity::select((*vendor, *product), serial.as_deref(), *interface, &serial_ports()).map(PathBuf::from)
            }
        };
        found.map_err(|failure| match (failure, remembered) {
            (LookupError::Absent, None) => ports::missing(port),
            (LookupError::Absent, Some(_)) => LinkError::NotFound(format!("the adapter that was {port} is unplugged")),
            (LookupError::Ambiguous(paths), None) => {
                LinkError::Invalid(format!("{port} fits several ports: {}", ports::listed(|path| paths.contains(path))))
            }
            // Not final: plugging it into its old socket settles the matter.
            (LookupError::Ambiguous(paths), Some(_)) => LinkError::NotFound(format!(
                "the adapter that was {port} cannot be told from others of its kind: {}",
                paths.join(", ")
            )),
        })
    }
}

#[async_trait]
impl Endpoint for SerialEndpoint {
    fn kind(&self) -> &'static str {
        "serial"
    }

    fn describe(&self) -> String {
        match (&self.settings.borrow().port, &*self.moved_to.borrow()) {
            (port, Some(path)) => format!("{port} (now {})", path.display()),
            (port, None) => port.to_string(),
        }
    }

    async fn port(&self) -> Result<Option<String>, LinkError> {
        let endpoint = self.clone();
        Ok(Some(blocking::run(move || endpoint.permitted_path()).await?.display().to_string()))
    }

    fn fingerprint(&self) -> Option<String> {
        self.adapter.get().map(Remembered::fingerprint)
    }

    fn device(&self) -> Option<String> {
        match (&self.settings.borrow().port, &*self.moved_to.borrow()) {
            (_, Some(path)) | (Port::Path(path), None) => Some(path.display().to_string()),
            _ => self.adapter.get().map(|adapter| adapter.first_path().into()),
        }
    }

    fn may_lose_bytes(&self) -> bool {
        true
    }

    fn carries_kernel_lines(&self) -> bool {
        true
    }

    fn was_running(&self) -> bool {
        true
    }

    fn reopen_interval(&self) -> Option<Duration> {
        match &self.settings.borrow().port {
            // A PTY's number goes to whichever terminal is opened next.
            Port::Path(path) if is_pseudo_terminal(path) => None,
            _ => Some(REOPEN_INTERVAL),
        }
    }

    async fn open(&self) -> Result<Link, LinkError> {
        let endpoint = self.clone();
        let (device, adapter) = blocking::run(move || endpoint.open_device()).await?;
        let device = Arc::new(device);
        let (reader, writer) = device.streams()?;
        Ok(Link {
            reader: Box::new(reader),
            writer: Box::new(writer),
            controls: Arc::new(SerialControls::new(device, self.settings.clone(), adapter.as_ref())),
        })
    }
}
