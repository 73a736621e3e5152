//! Serial ports whose far end is the benchmark's own, with no simulator's timers in between.

use std::{fs::File, io::Read};

use rustix::{
    fs::{Mode, OFlags},
    pty, termios,
};

pub struct Pty {
    pub far: File,
    pub port: File,
    pub path: String,
}

impl Pty {
    /// As a terminal comes: it echoes, and edits lines.
    pub fn cooked() -> Self {
        let open = |path: &str| rustix::fs::open(path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty());
        let far = open("/dev/ptmx").unwrap();
        pty::grantpt(&far).and_then(|()| pty::unlockpt(&far)).unwrap();
        let path = pty::ptsname(&far, Vec::new()).unwrap().into_string().unwrap();
        Self { far: far.into(), port: open(&path).unwrap().into(), path }
    }

    pub fn raw() -> Self {
        let pty = Self::cooked();
        pty.make_raw();
        pty
    }

    pub fn make_raw(&self) {
        let mut settings = termios::tcgetattr(&self.port).unwrap();
        settings.make_raw();
        termios::tcsetattr(&self.port, termios::OptionalActions::Now, &settings).unwrap();
    }
}

/// Boards `b0`, `b1` and so on, with every default.
pub fn config<'a>(ports: impl IntoIterator<Item = &'a Pty>) -> String {
    let device = |(at, pty): (usize, &Pty)| format!("  b{at}: {{serial: {{port: {}}}}}\n", pty.path);
    String::from("devices:\n") + &String::from_iter(ports.into_iter().enumerate().map(device))
}

pub fn read_until(mut file: &File, text: &str) -> String {
    let (mut heard, mut buffer) = (String::new(), [0; 1024]);
    while !heard.contains(text) {
        let length = file.read(&mut buffer).ok().filter(|length| *length > 0).expect("the other end is there");
        heard += &String::from_utf8_lossy(&buffer[..length]);
    }
    heard
}
