//! A program on pipes, as the leader of a session.

use std::{io, sync::Arc, time::Duration};

use tokio::{
    process::{ChildStdin, Command},
    signal::unix::{SignalKind, signal},
};

use crate::{Ending, LinkError, OrLog, Signal, blocking, pty::program::Program};

pub type Handle = std::os::fd::OwnedFd;

/// Time for a program to clean up.
const GRACE: Duration = Duration::from_millis(200);

pub struct Process(Program);

impl Process {
    pub fn start(command: Command) -> io::Result<(Self, ChildStdin)> {
        let (program, stdin) = Program::start_without_terminal(command)?;
        Ok((Self(program), stdin))
    }

    pub async fn exited(&self) -> Ending {
        let Ok(mut child_signals) = signal(SignalKind::child()) else { return std::future::pending().await };
        loop {
            if let Some(ending) = self.0.exit() {
                return ending;
            }
            child_signals.recv().await;
        }
    }

    pub fn signal(&self, signal: Signal) -> Result<(), LinkError> {
        self.0.signal_group(signal)
    }

    pub async fn end(self: Arc<Self>) {
        blocking::run(move || Ok(self.0.end(GRACE))).await.or_log("end the program");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.end(Duration::ZERO);
    }
}
