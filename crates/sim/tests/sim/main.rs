//! The behaviour that other crates' tests rely on, seen through the port.
#![cfg(unix)]

mod boot;
mod captures;
mod firmware;
mod gates;
mod host;
mod wire;

use std::fs::File;
use std::io::{self, Read, Write};

use boardhand_sim::{Board, Device, Firmware, FirmwareKind, Sim, Start, Wire};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};

const PROMPT: &str = "sim:~# ";

struct Console {
    port: File,
    unread: Vec<u8>,
}

impl Console {
    fn open(sim: &Sim) -> Console {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let port = rustix::fs::open(sim.port(), flags, Mode::empty()).unwrap().into();
        Console { port, unread: Vec::new() }
    }

    fn send(&mut self, text: impl AsRef<[u8]>) {
        self.port.write_all(text.as_ref()).unwrap();
    }

    fn read(&mut self) -> io::Result<usize> {
        let patience = Timespec { tv_sec: 60, tv_nsec: 0 };
        let mut fds = [PollFd::new(&self.port, PollFlags::IN)];
        let ready = rustix::io::retry_on_intr(|| poll(&mut fds, Some(&patience)))?;
        assert!(ready > 0, "silence after {:?}", String::from_utf8_lossy(&self.unread));
        let mut buffer = [0; 4096];
        let count = self.port.read(&mut buffer)?;
        self.unread.extend(&buffer[..count]);
        Ok(count)
    }

    /// What comes before `end`.
    fn until(&mut self, end: &str) -> String {
        let mut at = 0;
        while !self.unread[at..].starts_with(end.as_bytes()) {
            if at + end.len() < self.unread.len() {
                at += 1;
            } else {
                assert!(self.read().unwrap() > 0);
            }
        }
        let text = String::from_utf8_lossy(&self.unread[..at]).into_owned();
        self.unread.drain(..at + end.len());
        text
    }

    fn ask(&mut self, text: &str, end: &str) -> String {
        self.send(text);
        self.until(end)
    }
}

fn start(board: Board, prompt: &str) -> (Sim, Console) {
    let sim = Sim::start(Device::Board(board), Wire::default()).unwrap();
    let mut console = Console::open(&sim);
    console.until(prompt);
    (sim, console)
}

fn start_firmware(firmware: Firmware) -> (Sim, Console) {
    let sim = Sim::start(Device::Firmware(firmware), Wire::default()).unwrap();
    let console = Console::open(&sim);
    (sim, console)
}

fn at(starts_at: Start) -> Board {
    Board { starts_at, ..Board::default() }
}

fn argv(command: &str) -> Vec<String> {
    command.split(' ').map(String::from).collect()
}
