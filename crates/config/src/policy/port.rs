//! Which devices a caller may open as a serial port.

use std::path::Path;

use super::{HostPolicy, Refusal};

enum Terminal {
    /// The console, a virtual terminal, or the one that boardhand runs in.
    HostConsole,
    Pseudo,
}

impl HostPolicy<'_> {
    /// May the caller open this device, given by its canonical path, as a serial port?
    pub fn port(&self, device: &Path, configured: bool) -> Result<(), Refusal> {
        let Some(allow) = self.allow else { return Ok(()) };
        // The number goes first, since a device node can have any name.
        match by_number(device).or_else(|| by_name(&device.to_string_lossy())) {
            Some(Terminal::HostConsole) => Err(Refusal::new(
                format!("{} is this machine's own console or terminal", device.display()),
                "No setting allows it. Choose the port that the board is wired to.",
            )),
            Some(Terminal::Pseudo) if !configured && !allow.opens_local_endpoints() => Err(Refusal::new(
                format!("{} is a pseudo-terminal of this machine, and no configured board's port", device.display()),
                "If it is a board's console, as QEMU's is, the user can make it that board's `serial.port` in the config. \
                 `allow.local` or `--allow local` also opens it, and lets any program run on this machine.",
            )),
            _ => Ok(()),
        }
    }
}

fn by_name(path: &str) -> Option<Terminal> {
    let Some(name) = path.strip_prefix("/dev/") else {
        let name = path.rsplit(['/', '\\']).next()?.to_ascii_uppercase();
        let console = cfg!(windows) && ["CON", "CONIN$", "CONOUT$"].contains(&name.as_str());
        return console.then_some(Terminal::HostConsole);
    };
    let numbered =
        |prefix| name.strip_prefix(prefix).is_some_and(|rest: &str| rest.bytes().all(|b| b.is_ascii_digit()));
    if ["console", "ptmx", "pts/ptmx"].contains(&name) || numbered("tty") || name.starts_with("vcs") {
        Some(Terminal::HostConsole)
    } else {
        // The second is macOS's name for them.
        (numbered("pts/") || numbered("ttys")).then_some(Terminal::Pseudo)
    }
}

#[cfg(unix)]
fn device_number(path: impl AsRef<Path>) -> Option<u64> {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    let metadata = path.as_ref().metadata().ok()?;
    metadata.file_type().is_char_device().then(|| metadata.rdev())
}

/// The numbers are those in the kernel's `admin-guide/devices.txt`.
#[cfg(target_os = "linux")]
fn by_number(device: &Path) -> Option<Terminal> {
    use std::fs::read_to_string;

    let number = device_number(device)?;
    let consoles = read_to_string("/sys/class/tty/console/active").unwrap_or_default();
    let is_console = |name| device_number(Path::new("/dev").join(name)) == Some(number);
    // The fifth field after the program's name, which may itself hold spaces and brackets.
    let controlling = read_to_string("/proc/self/stat")
        .ok()
        .and_then(|stat| stat.rsplit_once(')')?.1.split_whitespace().nth(4)?.parse().ok());
    if controlling == Some(number) || consoles.split_whitespace().any(is_console) {
        return Some(Terminal::HostConsole);
    }
    match (rustix::fs::major(number), rustix::fs::minor(number)) {
        (4, 0..64) | (5, 0..4) | (7, _) => Some(Terminal::HostConsole),
        (2 | 3 | 128..144, _) => Some(Terminal::Pseudo),
        _ => None,
    }
}

/// Without `/proc`, the standard streams are what shows this process's terminal.
#[cfg(all(unix, not(target_os = "linux")))]
fn by_number(device: &Path) -> Option<Terminal> {
    let number = device_number(device)?;
    let own = ["/dev/console", "/dev/tty", "/dev/ptmx", "/dev/fd/0", "/dev/fd/1", "/dev/fd/2"];
    own.iter().any(|path| device_number(path) == Some(number)).then_some(Terminal::HostConsole)
}

#[cfg(not(unix))]
fn by_number(_: &Path) -> Option<Terminal> {
    None
}
