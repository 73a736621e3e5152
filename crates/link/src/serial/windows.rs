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

use serial2::{KeepSettings, SerialPort, os::windows::CommTimeouts};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    runtime::Handle,
};

use super::{FlowControl, Inspection, PortAccess, SerialSettings, ports};
use crate::{
    LinkError, ModemLines,
    windows::{cancel_transfers, ports::suggest_buffers},
};

const CHUNK: usize = 4096;

/// Drivers start with 4 KiB, which a fast line fills while our thread waits for a processor.
const INPUT_BUFFER: u32 = 256 * 1024;

/// Time for a last command line to leave at 9600 baud, and for the threads to let go after that.
const DRAIN_LIMIT: Duration = Duration::from_millis(200);
const CANCEL_LIMIT: Duration = Duration::from_millis(150);

const SHARING_VIOLATION: i32 = 32;

/// Where a `DCB` keeps each line's mode, in two bits: off, on or handshake.
const DTR_FIELD: u32 = 4;
const RTS_FIELD: u32 = 12;
const RTS_HANDSHAKE: u32 = 2;
/// With this flag, which an earlier program may have left set, one garbled byte fails every transfer.
const ABORT_ON_ERROR: u32 = 1 << 14;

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

/// A read that comes back empty before this has not waited for its timeout.
const TOO_SOON: Duration = Duration::from_millis(10);

/// An open port, which Windows gives to one handle at a time.
pub(super) struct Device {
    port: SerialPort,
    closing: AtomicBool,
    transmitting: AtomicBool,
}

impl Device {
    /// Only a listed port passes, since the device namespace also holds disks.
    pub fn resolve(path: &Path) -> Result<PathBuf, LinkError> {
        let name = path.to_string_lossy();
        let name = name.trim_start_matches(r"\\.\");
        let listed = SerialPort::available_ports().unwrap_or_default().into_iter();
        listed
            .chain(ports::scan().into_iter().map(|port| port.port_name.into()))
            .find(|port| port.as_os_str().eq_ignore_ascii_case(name))
            .ok_or_else(|| ports::missing(name))
    }

    pub fn inspect(path: PathBuf) -> Result<Inspection, LinkError> {
        Ok(Inspection { path, access: PortAccess::Unknown, holders: Vec::new() })
    }

    pub fn open(path: &Path) -> Result<Self, LinkError> {
        let name = path.display();
        let failed = |error: io::Error| match (error.kind(), error.raw_os_error()) {
            (io::ErrorKind::PermissionDenied, _) | (_, Some(SHARING_VIOLATION)) => {
                LinkError::Busy(format!("{name} is in use by another program"))
            }
            _ => LinkError::os(format_args!("cannot open {name}"), error),
        };
        let port = SerialPort::open(path, KeepSettings).map_err(failed)?;
        port.set_windows_timeouts(&TIMEOUTS).map_err(failed)?;
        suggest_buffers(&port, INPUT_BUFFER, CHUNK as u32);
        Ok(Self { port, closing: AtomicBool::new(false), transmitting: AtomicBool::new(true) })
    }

    /// A driver that cannot send a break says so when it is asked for one.
    pub fn is_uart(&self) -> bool {
        true
    }

    pub fn port(&self) -> &SerialPort {
        &self.port
    }

    pub fn configure(&self, settings: &SerialSettings) -> io::Result<()> {
        let mut line = self.port.get_configuration()?;
        let before = line.as_raw_dbc()._bitfield;
        settings.apply(&mut line)?;
        // The lines are among the settings here, and serial2 has just switched both off.
        let mode = |field: u32, level: Option<bool>| {
            level.map_or(u32::from((before >> field) & 0b11 != 0), u32::from) << field
        };
        let rts = match settings.flow_control {
            FlowControl::Hardware => RTS_HANDSHAKE << RTS_FIELD,
            _ => mode(RTS_FIELD, settings.lines.rts),
        };
        let flags = &mut line.as_raw_dbc_mut()._bitfield;
        *flags &= !(0b11 << DTR_FIELD | 0b11 << RTS_FIELD | ABORT_ON_ERROR);
        *flags |= mode(DTR_FIELD, settings.lines.dtr) | rts;
        self.port.set_configuration(&line)
    }

    /// Windows has no request for both lines, so one follows the other at once.
    pub fn set_lines(&self, lines: ModemLines) -> Result<(), LinkError> {
        let dtr = lines.dtr.map_or(Ok(()), |level| self.port.set_dtr(level));
        let rts = lines.rts.map_or(Ok(()), |level| self.port.set_rts(level));
        dtr.and(rts).map_err(|error| LinkError::Unsupported(format!("cannot set DTR and RTS: {error}")))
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
            cancel_transfers(&self.port);
            Arc::strong_count(&self) == 1
        });
        if !is_drained {
            let _ = self.port.discard_output_buffer();
        }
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
            let began = Instant::now();
            let count = match self.port.read(&mut buffer) {
                // Some drivers answer at once with nothing, for ever, when their adapter is gone.
                Err(error) if error.kind() == io::ErrorKind::TimedOut && began.elapsed() < TOO_SOON => {
                    thread::sleep(TOO_SOON);
                    self.port.get_configuration().map(|_| 0)?
                }
                Err(error) if error.kind() == io::ErrorKind::TimedOut => 0,
                Ok(0) => break,
                count => count?,
            };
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
                self.port.write_all(&buffer[..count])?;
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
