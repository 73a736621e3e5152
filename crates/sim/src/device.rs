//! A device runs until an event interrupts it, and the event decides what runs next.

use std::future::pending;
use std::io;

use tokio::sync::mpsc::UnboundedReceiver;

use crate::board::{Board, Start, kernel, shell};
use crate::firmware::{Firmware, Logger, Logging};
use crate::host::Rootfs;
use crate::record::Stage;
use crate::terminal::Terminal;

/// What sits at the far end of the wire.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "made once per simulation; a box would be noise")]
pub enum Device {
    /// A real program on an 80x24 PTY of its own. When it exits, the line goes silent.
    Program(Vec<String>),
    Board(Board),
    Firmware(Firmware),
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    FirstStart,
    Reset,
    Logout,
    Reboot,
    Halt,
    Panic,
}

impl Device {
    pub(crate) fn check(&self) -> io::Result<()> {
        match self {
            Device::Program(argv) => Rootfs::check_installed(argv),
            Device::Board(board) if board.shell.iter().any(|word| word.contains("busybox")) => Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                "BusyBox cannot be a simulated board's shell: it may prefer its own `reboot`, \
                     which acts on the host",
            )),
            Device::Board(board) => Rootfs::check_installed(&board.shell),
            Device::Firmware(_) => Ok(()),
        }
    }

    pub(crate) fn logging(&self) -> Logging {
        match self {
            Device::Firmware(firmware) => firmware.logging,
            Device::Program(_) | Device::Board(_) => Logging::Off,
        }
    }

    pub(crate) async fn run(
        &self,
        mut terminal: Terminal<'_>,
        rootfs: &Rootfs,
        logger: &Logger,
        mut events: UnboundedReceiver<Event>,
    ) {
        let line = terminal.line;
        let mut event = Event::FirstStart;
        loop {
            rootfs.forget_events();
            let interruption = async {
                let event = tokio::select! {
                    Some(event) = events.recv() => event,
                    event = rootfs.next_event() => event,
                };
                line.finish_writing().await;
                event
            };
            // Dropping the losing branch is what kills the device's processes.
            event = tokio::select! {
                next = self.follow(event, &mut terminal, rootfs, logger) => next,
                next = interruption => next,
            };
        }
    }

    async fn follow(&self, event: Event, terminal: &mut Terminal<'_>, rootfs: &Rootfs, logger: &Logger) -> Event {
        let line = terminal.line;
        line.set_kernel_running(false);
        match event {
            Event::FirstStart | Event::Reset => {
                terminal.discard_input();
                line.recorder.note(|record| {
                    record.boots += 1;
                    record.stages.push(Stage::PowerOn);
                });
                let first = matches!(event, Event::FirstStart);
                match self {
                    Device::Board(board) => {
                        let start = if first { board.starts_at } else { Start::PowerOn };
                        return run_board(board, start, terminal, rootfs).await;
                    }
                    Device::Firmware(firmware) => {
                        firmware.run_until_reset(first, terminal, logger).await;
                        return Event::Reset;
                    }
                    Device::Program(argv) => {
                        line.set_kernel_running(true);
                        shell::run(terminal, rootfs.command(argv), None).await;
                        line.set_kernel_running(false);
                    }
                }
            }
            Event::Logout => {
                terminal.say("\ntimed out waiting for input: auto-logout\n").await;
                if let Device::Board(board) = self {
                    return run_board(board, Start::Login, terminal, rootfs).await;
                }
            }
            Event::Reboot => {
                kernel::shut_down(terminal, "reboot", "Restarting system").await;
                return Event::Reset;
            }
            Event::Halt => kernel::shut_down(terminal, "poweroff", "Power down").await,
            Event::Panic => kernel::panic(line).await,
        }
        terminal.enter(Stage::Dead);
        pending().await
    }
}

async fn run_board(board: &Board, start: Start, terminal: &mut Terminal<'_>, rootfs: &Rootfs) -> Event {
    let shell = async |terminal: &mut Terminal<'_>| {
        shell::run(terminal, rootfs.board_shell(&board.shell), board.line_after_first_prompt.as_deref()).await;
    };
    board.run_until_reset(start, terminal, &shell).await;
    Event::Reset
}
