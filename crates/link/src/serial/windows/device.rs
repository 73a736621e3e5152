//! A COM port on Windows, with a blocking thread for each direction.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use serial2::{SerialPort, os::windows::CommTimeouts};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    runtime::Handle,
};

use super::{
    com_port::{ComPort, explain},
    devnode::identify,
};
use crate::{
    Inspection, LineErrors, LinkError, ModemLines, OrLog, PortAccess, PortInfo, SerialSettings, UsbIdentity,
    serial::ports,
    windows::{self, cancel_transfers, comm},
};

const CHUNK: usize = 4096;

/// Drivers start with 4 KiB, which a fast line fills while our thread waits for a processor.
const INPUT_BUFFER: u32 = 256 * 1024;

/// Time for a last command line to leave at 9600 baud, and for the threads to let go after that.
const DRAIN_LIMIT: Duration = Duration::from_millis(200);
const CANCEL_LIMIT: Duration = Duration::from_millis(150);

const SHARING_VIOLATION: i32 = 32;

/// A read returns 1 ms after its last byte, or empty after 200 ms, when its thread looks whether
/// anyone still listens. Wine honours these values too. A write that timed out would not tell how
/// much it sent, so it has no limit. Closing cancels both.
const TIMEOUTS: CommTimeouts = CommTimeouts {
    read_interval_timeout: 1,
    read_total_timeout_multiplier: 0,
    read_total_timeout_constant: 200,
    write_total_timeout_multiplier: 0,
    write_total_timeout_constant: 0,
};

/// The ports of the drivers that are running, with what Device Manager knows of each.
pub(in crate::serial) fn scan() -> Vec<PortInfo> {
    let installed = windows::ports::installed().into_iter().filter(|port| !port.name.starts_with("LPT"));
    let mut ports = Vec::from_iter(installed.map(|port| PortInfo {
        usb: identify(&port.lineage, port.service),
        description: port.description,
        ..PortInfo::serial(&port.name)
    }));
    // A virtual port may be in no class of Device Manager's.
    for name in SerialPort::available_ports().unwrap_or_default() {
        if !ports.iter().any(|port| name.as_os_str().eq_ignore_ascii_case(&port.path)) {
            ports.push(PortInfo::serial(&name.to_string_lossy()));
        }
    }
    ports
}

/// An open port, which Windows gives to one handle at a time.
pub(in crate::serial) struct Device {
    com: ComPort<SerialPort>,
    closing: AtomicBool,
    transmitting: AtomicBool,
}

impl Device {
    /// Only a listed port passes, since the device namespace also holds disks.
    pub fn resolve(path: &Path) -> Result<PathBuf, LinkError> {
        let name = path.to_string_lossy();
        let name = name.trim_start_matches(r"\\.\");
        let listed = scan().into_iter().find(|port| port.path.eq_ignore_ascii_case(name));
        listed.map(|port| port.path.into()).ok_or_else(|| ports::missing(name))
    }

    pub fn inspect(path: PathBuf) -> Result<Inspection, LinkError> {
        Ok(Inspection { path, access: PortAccess::Unknown, holders: Vec::new() })
    }

    pub fn open(path: &Path, settings: &SerialSettings, adapter: Option<&UsbIdentity>) -> Result<Self, LinkError> {
        let name = path.display();
        let failed = |error: io::Error| match (error.kind(), error.raw_os_error()) {
            (io::ErrorKind::PermissionDenied, _) | (_, Some(SHARING_VIOLATION)) => {
                LinkError::Busy(format!("{name} is in use by another program"))
            }
            _ => explain(adapter, error, |error| LinkError::os(format_args!("cannot open {name}"), error)),
        };
        let port = comm::open(path).map_err(failed)?;
        port.set_windows_timeouts(&TIMEOUTS).map_err(failed)?;
        comm::suggest_buffers(&port, INPUT_BUFFER, CHUNK as u32);
        let com = ComPort::open(port, settings, adapter.cloned())?;
        Ok(Self { com, closing: AtomicBool::new(false), transmitting: AtomicBool::new(true) })
    }

    /// A driver that cannot send a break says so when it is asked for one.
    pub fn is_uart(&self) -> bool {
        true
    }

    pub fn port(&self) -> &SerialPort {
        &self.com.driver
    }

    pub fn configure(&self, settings: &SerialSettings) -> Result<(), LinkError> {
        self.com.configure(settings)
    }

    pub fn set_lines(&self, lines: ModemLines) -> Result<(), LinkError> {
        self.com.set_lines(lines)
    }

    pub fn errors(&self) -> Option<LineErrors> {
        self.com.errors()
    }

    pub fn streams(self: &Arc<Self>) -> Result<(DuplexStream, DuplexStream), LinkError> {
        Ok((self.spawn(Self::receive)?, self.spawn(Self::transmit)?))
    }

    /// Gives pending output a moment to leave, and has both threads let go, so that the port is
    /// free on return.
    pub fn finish(self: Arc<Self>) {
        self.closing.store(true, Ordering::Relaxed);
        let is_drained = wait_until(DRAIN_LIMIT, || !self.transmitting.load(Ordering::Relaxed));
        // Again and again, since a thread may be just about to start a transfer.
        wait_until(CANCEL_LIMIT, || {
            cancel_transfers(self.port());
            Arc::strong_count(&self) == 1
        });
        if !is_drained {
            self.port().discard_output_buffer().or_log("discard the port's unsent bytes");
        }
        self.com.lower_lines();
    }

    fn spawn(
        self: &Arc<Self>,
        work: fn(&Self, DuplexStream, &Handle) -> io::Result<()>,
    ) -> Result<DuplexStream, LinkError> {
        let (near, far) = tokio::io::duplex(CHUNK);
        let (device, runtime) = (self.clone(), Handle::current());
        thread::Builder::new()
            .spawn(move || work(&device, far, &runtime))
            .map_err(|error| LinkError::os("cannot start a thread", error))?;
        Ok(near)
    }

    fn receive(&self, mut reader: DuplexStream, runtime: &Handle) -> io::Result<()> {
        let mut buffer = [0; CHUNK];
        while !self.closing.load(Ordering::Relaxed) {
            let count = self.com.read(&mut buffer)?;
            // `write` is called even with nothing, as it fails once the reader is dropped.
            let written = runtime.block_on(reader.write(&buffer[..count]))?;
            runtime.block_on(reader.write_all(&buffer[written..count]))?;
        }
        Ok(())
    }

    fn transmit(&self, mut writer: DuplexStream, runtime: &Handle) -> io::Result<()> {
        let mut buffer = [0; CHUNK];
        let mut copy = || {
            while let count @ 1.. = runtime.block_on(writer.read(&mut buffer))? {
                self.port().write_all(&buffer[..count])?;
            }
            Ok(())
        };
        let result = copy();
        self.transmitting.store(false, Ordering::Relaxed);
        result
    }
}

fn wait_until(limit: Duration, done: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !done() {
        if Instant::now() >= deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(2));
    }
    true
}
