//! A terminal device on Unix.

mod access;
mod ioctl;
mod lock;
mod scan;
mod stream;

use std::{
    fs, io,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use rustix::{
    fs::{Mode, OFlags},
    io::Errno,
};
use serial2::SerialPort;

pub(super) use self::scan::scan;
use self::stream::Stream;
use super::{FlowControl, Inspection, Parity, SerialSettings, UsbIdentity, is_pseudo_terminal, ports};
use crate::{LineErrors, LinkError, ModemLines, OrLog};

/// Time for a last command line to leave at 9600 baud.
const DRAIN_LIMIT: Duration = Duration::from_millis(200);

/// An open and locked port. Dropping it frees the port.
pub(super) struct Device {
    port: SerialPort,
    path: PathBuf,
    /// The driver's counts on opening, if it keeps any. It has counted since it was loaded.
    earlier_errors: Option<LineErrors>,
}

impl Device {
    pub fn resolve(path: &Path) -> Result<PathBuf, LinkError> {
        path.canonicalize().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ports::missing(path.display()),
            _ => unopenable(path, error),
        })
    }

    pub fn inspect(path: PathBuf) -> Result<Inspection, LinkError> {
        let access = access::to(&path, &terminal_file(&path)?);
        Ok(Inspection { holders: lock::readers(&path), path, access })
    }

    /// The kernel asserts DTR and RTS on opening.
    pub fn open(path: &Path, settings: &SerialSettings, _: Option<&UsbIdentity>) -> Result<Self, LinkError> {
        terminal_file(path)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let fd = match rustix::fs::open(path, flags | OFlags::NOFOLLOW, Mode::empty()) {
            Ok(fd) if rustix::termios::isatty(&fd) => fd,
            Ok(_) => return Err(no_terminal(path)),
            Err(Errno::BUSY) => return Err(lock::busy(path)),
            Err(error) => return Err(unopenable(path, error)),
        };
        let mut device = Self { port: lock::acquire(fd, path)?.into(), path: path.into(), earlier_errors: None };
        device.configure(settings)?;
        if settings.lines != Default::default() {
            match device.set_lines(settings.lines) {
                // One config should serve both a board and its stand-in on a PTY.
                Ok(()) | Err(LinkError::Unsupported(_)) => {}
                Err(error) => return Err(error),
            }
        }
        device.earlier_errors = ioctl::count_errors(&device.port);
        Ok(device)
    }

    pub fn port(&self) -> &SerialPort {
        &self.port
    }

    /// A PTY or a virtual console reports success for a break that it drops. Its lack of modem lines gives it away.
    pub fn is_uart(&self) -> bool {
        !is_pseudo_terminal(&self.path) && ioctl::has_lines(&self.port)
    }

    /// Waits for pending output to leave, and keeps pending input.
    pub fn configure(&self, settings: &SerialSettings) -> Result<(), LinkError> {
        // A PTY carries whole bytes, and takes no other framing.
        let framed = match is_pseudo_terminal(&self.path) {
            true => &SerialSettings { data_bits: 8, parity: Parity::None, ..settings.clone() },
            false => settings,
        };
        let line = self.port.get_configuration().and_then(|line| raw_line(line, framed));
        line.and_then(|line| self.port.set_configuration(&line)).map_err(|error| settings.refused(error))
    }

    pub fn set_lines(&self, lines: ModemLines) -> Result<(), LinkError> {
        let path = self.path.display();
        ioctl::set_lines(&self.port, lines).map_err(|error| match error.raw_os_error() {
            Some(libc::ENOTTY | libc::EINVAL) => LinkError::Unsupported(format!("{path} has no DTR or RTS line")),
            _ => LinkError::os(format_args!("cannot set DTR and RTS of {path}"), error),
        })
    }

    pub fn errors(&self) -> Option<LineErrors> {
        let earlier = self.earlier_errors?;
        Some(ioctl::count_errors(&self.port)? - earlier)
    }

    pub fn streams(self: &Arc<Self>) -> Result<(Stream, Stream), LinkError> {
        let stream = Stream::new(self.clone())
            .map_err(|error| LinkError::os(format_args!("cannot watch {}", self.path.display()), error))?;
        Ok((stream.clone(), stream))
    }

    /// Gives pending output a moment to leave, and discards the rest.
    pub fn finish(&self) {
        // `tcdrain` has no time limit, and flow control can stop the output for good.
        let deadline = Instant::now() + DRAIN_LIMIT;
        while ioctl::has_unsent(&self.port) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(2));
        }
        self.discard_unsent();
    }

    fn discard_unsent(&self) {
        // Only if need be: on a PTY, a flush also takes back what the far end has yet to read.
        if ioctl::has_unsent(&self.port) {
            self.port.discard_output_buffer().or_log("discard the port's unsent bytes");
        }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.discard_unsent();
        lock::release(&self.port);
    }
}

/// Turns the driver's present settings into a raw line with the framing of `settings`.
fn raw_line(mut line: serial2::Settings, settings: &SerialSettings) -> io::Result<serial2::Settings> {
    line.set_raw();
    line.set_char_size(settings.data_bits.try_into().map_err(|_| io::ErrorKind::InvalidInput)?);
    line.set_stop_bits(settings.stop_bits.try_into().map_err(|_| io::ErrorKind::InvalidInput)?);
    line.set_parity(match settings.parity {
        Parity::None => serial2::Parity::None,
        Parity::Even => serial2::Parity::Even,
        Parity::Odd => serial2::Parity::Odd,
    });
    line.set_flow_control(match settings.flow_control {
        FlowControl::None => serial2::FlowControl::None,
        FlowControl::Software => serial2::FlowControl::XonXoff,
        FlowControl::Hardware => serial2::FlowControl::RtsCts,
    });
    line.set_baud_rate(settings.baud)?;
    let termios = line.as_termios_mut();
    // A console cable has no carrier to wait for.
    termios.c_cflag |= libc::CLOCAL | libc::CREAD;
    // Dropping DTR on close would make the next open a reset for many boards.
    termios.c_cflag &= !libc::HUPCL;
    // A byte with an error is passed on as it came, and a break as a zero. Were they dropped, a
    // board at another rate would seem silent.
    termios.c_iflag &= !(libc::IGNPAR | libc::IGNBRK | libc::INPCK);
    Ok(line)
}

/// Merely opening some devices acts on them, as it arms a watchdog. So what can be ruled out
/// beforehand is, on Linux by the device's class.
fn terminal_file(path: &Path) -> Result<fs::Metadata, LinkError> {
    let file = fs::metadata(path).map_err(|error| unopenable(path, error))?;
    let (major, minor) = (rustix::fs::major(file.rdev() as _), rustix::fs::minor(file.rdev() as _));
    let class = fs::read_link(format!("/sys/dev/char/{major}:{minor}/subsystem")).ok();
    let may_be_terminal = file.file_type().is_char_device() && class.is_none_or(|class| class.ends_with("tty"));
    if may_be_terminal { Ok(file) } else { Err(no_terminal(path)) }
}

fn no_terminal(path: &Path) -> LinkError {
    LinkError::Invalid(format!("{} is not a serial port or terminal", path.display()))
}

fn unopenable(path: &Path, error: impl Into<io::Error>) -> LinkError {
    LinkError::os(format_args!("cannot open {}", path.display()), error)
}
