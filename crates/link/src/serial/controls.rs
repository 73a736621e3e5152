//! The controls of an open port.

use std::{
    io,
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use tokio::sync::watch;

use super::{Device, SerialSettings, UsbIdentity};
use crate::{Controls, Ending, InputLines, LineErrors, LinkError, ModemLines, OrLog, Uart, blocking, wait_at_most};

/// A driver can hold up the last close for 30 s while flow control stops its output.
const CLOSE_LIMIT: Duration = Duration::from_millis(400);

/// FTDI's drivers, which get the line's status with every packet. Linux's for the CH340 and CP210x count none,
/// and a native USB device's are up to its firmware.
const WATCHFUL_DRIVERS: [&str; 2] = ["ftdi_sio", "FTSER2K"];

pub(super) struct SerialControls {
    /// Empty once closed, so that clones of the controls do not keep the port.
    device: watch::Sender<Option<Arc<Device>>>,
    /// The endpoint's, so that changes outlast this link.
    settings: watch::Sender<SerialSettings>,
    ending: OnceLock<Ending>,
    can_break: bool,
    sees_framing: bool,
}

impl SerialControls {
    pub fn new(device: Arc<Device>, settings: watch::Sender<SerialSettings>, adapter: Option<&UsbIdentity>) -> Self {
        let can_break = device.is_uart();
        // On Windows a port that is not USB may be a virtual one, with a real UART somewhere behind it.
        let is_watchful = adapter.map_or(cfg!(unix), |adapter| adapter.has_driver(&WATCHFUL_DRIVERS));
        let sees_framing = is_watchful && device.errors().is_some();
        Self { device: watch::Sender::new(Some(device)), settings, ending: OnceLock::new(), can_break, sees_framing }
    }

    fn device(&self) -> Result<Arc<Device>, LinkError> {
        self.device.borrow().clone().ok_or_else(LinkError::closed)
    }
}

#[async_trait]
impl Controls for SerialControls {
    fn uart(&self) -> Option<&dyn Uart> {
        Some(self)
    }

    async fn close(&self) -> Ending {
        if let Some(device) = self.device.send_replace(None) {
            // A device that has gone answers no request.
            self.ending.get_or_init(|| match device.port().get_configuration() {
                Ok(_) => Ending::on_request(),
                Err(_) => Ending::because("the port went away"),
            });
            let closing = tokio::task::spawn_blocking(move || device.finish());
            wait_at_most(CLOSE_LIMIT, closing).await;
        }
        self.ending.get().cloned().unwrap_or_else(Ending::on_request)
    }
}

#[async_trait]
impl Uart for SerialControls {
    fn baud(&self) -> u32 {
        self.settings.borrow().baud
    }

    async fn set_baud(&self, baud: u32) -> Result<(), LinkError> {
        let (device, settings) = (self.device()?, self.settings.clone());
        let old = settings.borrow().clone();
        let new = SerialSettings { baud, ..old.clone() };
        new.validate()?;
        blocking::run(move || match device.configure(&new) {
            Ok(()) => {
                settings.send_modify(|settings| settings.baud = baud);
                Ok(())
            }
            Err(error) => {
                // A driver that lacks a rate falls back to one of its own choice.
                device.configure(&old).or_log("restore the port's settings");
                Err(error)
            }
        })
        .await
    }

    async fn set_lines(&self, lines: ModemLines) -> Result<(), LinkError> {
        let (device, settings) = (self.device()?, self.settings.clone());
        blocking::run(move || {
            device.set_lines(lines)?;
            settings.send_modify(|settings| settings.lines = lines.or(settings.lines));
            Ok(())
        })
        .await
    }

    fn can_break(&self) -> bool {
        self.can_break
    }

    async fn send_break(&self, length: Duration) -> Result<(), LinkError> {
        let (device, mut open) = (self.device()?, self.device.subscribe());
        if !self.can_break {
            let port = &self.settings.borrow().port;
            return Err(LinkError::Unsupported(format!("{port} is no UART, and cannot send a break")));
        }
        // A task of its own, so that the break ends even if the caller stops waiting.
        let task = tokio::spawn(async move {
            set_break(device.clone(), true).await?;
            wait_at_most(length, open.changed()).await;
            set_break(device, false).await
        });
        task.await.map_err(|_| LinkError::closed())?
    }

    async fn input_lines(&self) -> Result<InputLines, LinkError> {
        let device = self.device()?;
        let read = move || {
            let port = device.port();
            Ok(InputLines { cts: port.read_cts()?, dsr: port.read_dsr()?, dcd: port.read_cd()?, ri: port.read_ri()? })
        };
        let untold = |error: io::Error| LinkError::Unsupported(format!("cannot read CTS, DSR, DCD and RI: {error}"));
        blocking::run(move || read().map_err(untold)).await
    }

    fn errors(&self) -> Option<LineErrors> {
        self.device.borrow().as_ref()?.errors()
    }

    fn sees_framing(&self) -> bool {
        self.sees_framing
    }
}

async fn set_break(device: Arc<Device>, on: bool) -> Result<(), LinkError> {
    blocking::run(move || device.port().set_break(on).map_err(|error| LinkError::os("cannot send a break", error)))
        .await
}
