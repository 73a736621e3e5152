//! Only PTYs made here are opened, never a port of the host.

use std::{
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use boardhand_link::{
    Ending, Endpoint, FlowControl, Link, ModemLines, Parity, Port, SerialEndpoint, SerialSettings, list_ports,
};
use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
    termios::{self, ControlModes, OptionalActions, Termios},
};
use tokio::process::Command;

use crate::{
    contract::Peer,
    steps::{assert_error, close, open, refusal, rest, send, until},
};

/// A PTY whose master plays the board.
struct Cable {
    board: File,
    path: PathBuf,
}

impl Cable {
    fn new() -> Self {
        let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC);
        let master = master.unwrap();
        pty::grantpt(&master).and_then(|()| pty::unlockpt(&master)).unwrap();
        let path = pty::ptsname(&master, Vec::new()).unwrap().into_string().unwrap().into();
        Self { board: master.into(), path }
    }

    fn settings(&self) -> SerialSettings {
        SerialSettings::new(Port::Path(self.path.clone()))
    }

    fn endpoint(&self) -> SerialEndpoint {
        at(&self.path)
    }

    /// A master reports the settings of its slave.
    fn line(&self) -> Termios {
        termios::tcgetattr(&self.board).unwrap()
    }

    fn open_port(&self) -> File {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        rustix::fs::open(&self.path, flags, Mode::empty()).unwrap().into()
    }
}

fn at(path: &Path) -> SerialEndpoint {
    SerialEndpoint::new(SerialSettings::new(Port::Path(path.into()))).unwrap()
}

struct Board {
    cable: Option<Cable>,
    echo: Option<JoinHandle<()>>,
}

impl Peer for Board {
    fn farewell() -> Ending {
        Ending { exit_code: None, detail: "the port went away".into() }
    }

    async fn echoing(count: usize) -> Option<(Self, Link)> {
        let cable = Cable::new();
        let link = open(&cable.endpoint()).await;
        let board = cable.board.try_clone().unwrap();
        let echo = thread::spawn(move || {
            std::io::copy(&mut (&board).take(count as u64), &mut &board).unwrap();
        });
        Some((Self { cable: Some(cable), echo: Some(echo) }, link))
    }

    async fn deaf() -> Option<(Self, Link)> {
        let cable = Cable::new();
        let link = open(&cable.endpoint()).await;
        Some((Self { cable: Some(cable), echo: None }, link))
    }

    async fn leave(&mut self) {
        self.echo.take().unwrap().join().unwrap();
        self.cable = None;
    }

    async fn assert_freed(self) {
        let mut cable = self.cable.unwrap();
        // A master's read fails once nothing has the slave open.
        assert!(cable.board.read_to_end(&mut Vec::new()).is_err());
        open(&cable.endpoint()).await;
    }
}

contract!(Board);

#[tokio::test]
async fn takes_any_baud_rate() {
    let cable = Cable::new();
    for baud in [50, 74_880, 250_000, 1_500_000, 3_999_999, 4_000_000] {
        let endpoint = SerialEndpoint::new(SerialSettings { baud, ..cable.settings() }).unwrap();
        let _link = open(&endpoint).await;
        assert_eq!(cable.line().output_speed(), baud);
    }
}

#[test]
fn refuses_impossible_settings() {
    let base = || SerialSettings::new(Port::Path("unused".into()));
    let error = |settings| SerialEndpoint::new(settings).err().unwrap();
    assert_error!(error(SerialSettings { baud: 49, ..base() }), Invalid, "50 to 4000000");
    assert_error!(error(SerialSettings { baud: 4_000_001, ..base() }), Invalid);
    assert_error!(error(SerialSettings { data_bits: 9, ..base() }), Invalid, "data bits");
    assert_error!(error(SerialSettings { stop_bits: 0, ..base() }), Invalid, "stop bits");
}

#[tokio::test]
async fn a_new_baud_rate_outlasts_the_link() {
    let cable = Cable::new();
    let endpoint = cable.endpoint();
    let link = open(&endpoint).await;
    let uart = link.controls.uart().unwrap();
    uart.set_baud(921_600).await.unwrap();
    assert_error!(uart.set_baud(0).await.unwrap_err(), Invalid);
    assert_eq!((uart.baud(), cable.line().output_speed()), (921_600, 921_600));
    let (_, controls) = close(link).await;
    assert_error!(controls.uart().unwrap().set_baud(9600).await.unwrap_err(), Io, "closed");

    close(open(&cable.endpoint()).await).await;
    let _link = open(&endpoint).await;
    assert_eq!(cable.line().output_speed(), 921_600);
}

#[tokio::test]
async fn what_a_pty_lacks_does_not_fail_its_opening() {
    let cable = Cable::new();
    let mut line = cable.line();
    line.control_modes |= ControlModes::HUPCL;
    termios::tcsetattr(&cable.board, OptionalActions::Now, &line).unwrap();
    let lines = ModemLines { dtr: Some(false), rts: Some(true) };
    let settings = SerialSettings {
        data_bits: 7,
        parity: Parity::Even,
        stop_bits: 2,
        flow_control: FlowControl::Hardware,
        lines,
        ..cable.settings()
    };
    let link = open(&SerialEndpoint::new(settings).unwrap()).await;
    let modes = cable.line().control_modes;
    assert!(modes.contains(ControlModes::CSTOPB | ControlModes::CRTSCTS | ControlModes::CLOCAL));
    assert!(!modes.contains(ControlModes::HUPCL));
    assert_error!(link.controls.uart().unwrap().set_lines(lines).await.unwrap_err(), Unsupported);
}

#[tokio::test]
async fn a_pty_sends_no_break_and_says_so() {
    let (_board, link) = Board::deaf().await.unwrap();
    let uart = link.controls.uart().unwrap();
    assert!(!uart.can_break());
    assert_error!(uart.send_break(Duration::ZERO).await.unwrap_err(), Unsupported, "break");
}

#[tokio::test]
async fn keeps_bytes_from_before_the_open_and_sends_those_before_the_close() {
    let mut cable = Cable::new();
    close(open(&cable.endpoint()).await).await;
    cable.board.write_all(b"U-Boot 2023").unwrap();
    let mut link = open(&cable.endpoint()).await;
    assert_eq!(until(&mut link.reader, "2023").await, "U-Boot ");

    send(&mut link, "reset\n").await;
    close(link).await;
    let mut heard = Vec::new();
    let _ = cable.board.read_to_end(&mut heard);
    assert_eq!(heard, b"reset\n");
}

#[tokio::test]
async fn a_second_open_is_refused_and_changes_nothing() {
    let cable = Cable::new();
    let _link = open(&cable.endpoint()).await;
    let second = SerialEndpoint::new(SerialSettings { baud: 9600, ..cable.settings() }).unwrap();
    for _ in 0..2 {
        let holder = format!("pid {}, this process", std::process::id());
        assert_error!(refusal(&second).await, Busy, &holder);
    }
    assert_eq!(cable.line().output_speed(), 115_200);
}

#[tokio::test]
async fn names_a_holder_of_either_lock() {
    let locks: [fn(&File) -> bool; 2] = [|port| port.lock().is_ok(), |port| termios::ioctl_tiocexcl(port).is_ok()];
    for lock in locks {
        let cable = Cable::new();
        let port = cable.open_port();
        assert!(lock(&port));
        let mut holder = Command::new("cat");
        holder.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(port).kill_on_drop(true);
        let mut cat = holder.spawn().unwrap();
        // Its name is sure to be its own only once it runs.
        tokio::io::AsyncWriteExt::write_all(cat.stdin.as_mut().unwrap(), b"up").await.unwrap();
        until(cat.stdout.as_mut().unwrap(), "up").await;
        let name = format!("cat (pid {})", cat.id().unwrap());
        assert_error!(refusal(&cable.endpoint()).await, Busy, &name);
    }
}

#[tokio::test]
async fn follows_a_symlink_anew_after_a_replug() {
    let folder = tempfile::tempdir().unwrap();
    let name = folder.path().join("board");
    let endpoint = at(&name);
    assert_eq!(endpoint.reopen_interval(), Some(Duration::from_millis(50)));
    for mut cable in [Cable::new(), Cable::new()] {
        assert!(refusal(&endpoint).await.is_transient());
        symlink(&cable.path, &name).unwrap();
        let mut link = open(&endpoint).await;
        cable.board.write_all(b"login: ").unwrap();
        until(&mut link.reader, "login: ").await;
        fs::remove_file(&name).unwrap();
        drop(cable);
        rest(&mut link).await;
        close(link).await;
    }
}

#[test]
fn a_pty_named_by_its_number_is_not_reopened() {
    assert_eq!(Cable::new().endpoint().reopen_interval(), None);
}

#[tokio::test]
async fn the_guard_sees_where_a_symlink_leads() {
    let (cable, folder) = (Cable::new(), tempfile::tempdir().unwrap());
    let name = folder.path().join("board");
    symlink(&cable.path, &name).unwrap();
    let endpoint = at(&name).guarded(Arc::new(|path| Err(format!("not {}", path.display()))));
    assert_error!(refusal(&endpoint).await, Forbidden, cable.path.to_str().unwrap());
    assert_ne!(cable.line().output_speed(), 115_200);
}

#[tokio::test]
async fn opens_nothing_but_a_terminal() {
    let folder = tempfile::tempdir().unwrap();
    let (file, fifo) = (folder.path().join("file"), folder.path().join("fifo"));
    fs::write(&file, "kept").unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, Mode::RWXU).unwrap();
    for path in [&file, &fifo, folder.path(), Path::new("/dev/null")] {
        assert_error!(refusal(&at(path)).await, Invalid, "not a serial port");
    }
    assert_eq!(fs::read_to_string(file).unwrap(), "kept");
}

#[tokio::test]
async fn a_missing_port_lists_those_that_exist() {
    let folder = tempfile::tempdir().unwrap();
    let usb = Port::Usb { vendor: 0, product: 0xab, serial: Some("NO-SUCH".into()), interface: None };
    assert_eq!(usb.to_string(), "usb://0000:00ab/NO-SUCH");
    for port in [Port::Path(folder.path().join("ttyUSB9")), usb] {
        let error = refusal(&SerialEndpoint::new(SerialSettings::new(port.clone())).unwrap()).await;
        assert!(list_ports().iter().all(|port| error.to_string().contains(&port.path)));
        assert_error!(error, NotFound, &port.to_string());
    }
}
