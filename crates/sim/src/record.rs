//! What the device has seen and done, shared with the threads that watch it.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// Only a failing test waits this long, so it can allow for a badly overloaded machine.
#[cfg(unix)]
const MAX_WAIT: std::time::Duration = std::time::Duration::from_secs(60);

/// Where the device is. A stage with a prompt begins once that prompt has reached the port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    PowerOn,
    Countdown,
    /// At the bootloader's prompt, or in one of its commands.
    Bootloader,
    Kernel,
    /// At "Please press Enter to activate this console.", or a router's words for that.
    Activate,
    Login,
    Password,
    /// At systemd's "Give root password for maintenance".
    Maintenance,
    /// At one of the prompts of a forced password change.
    PasswordChange,
    /// At a vendor's or firmware's prompt, or in one of its commands.
    Cli,
    /// In PSH, before the challenge.
    Locked,
    /// In PSH, at the key prompt.
    Key,
    /// The board's shell, or the program, has printed something.
    Shell,
    Shutdown,
    /// Panicked, halted, or the program has exited. A reset revives it.
    Dead,
}

/// Everything so far, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// The lines run by the bootloader, the vendor CLI, a locked PSH and firmware, blank ones excepted.
    pub commands: Vec<String>,
    /// Every line entered at one of the login's password prompts.
    pub passwords: Vec<String>,
    /// What a forced change has made the password. It outlasts a reset.
    pub new_password: Option<String>,
    /// Every challenge that PSH has shown.
    pub challenges: Vec<String>,
    /// Every line entered at PSH's key prompt.
    pub keys: Vec<String>,
    /// How often the device has started, the first time included.
    pub boots: usize,
    /// Every byte from the host, as it was before the wire damaged it.
    pub received: Vec<u8>,
    /// How many input bytes the wire has lost or changed.
    pub damaged: usize,
    /// How many output bytes it has lost or changed.
    pub damaged_output: usize,
    /// How many `sim_noise: tick N` lines the wire has injected. N counts from 1.
    pub noise_lines: usize,
    /// The text of each background log line that firmware has printed.
    pub log_lines: Vec<String>,
    pub stages: Vec<Stage>,
}

impl Record {
    pub fn stage(&self) -> Stage {
        self.stages.last().copied().unwrap_or(Stage::PowerOn)
    }
}

#[derive(Default)]
pub(crate) struct Recorder {
    record: Mutex<Record>,
    changed: Condvar,
}

impl Recorder {
    pub fn read(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note<T>(&self, change: impl FnOnce(&mut Record) -> T) -> T {
        let result = change(&mut self.read());
        self.changed.notify_all();
        result
    }

    pub fn enter(&self, stage: Stage) {
        self.note(|record| record.stages.push(stage));
    }

    #[cfg(unix)]
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut done: impl FnMut(&Record) -> bool) {
        let (record, wait) = self
            .changed
            .wait_timeout_while(self.read(), MAX_WAIT, |record| !done(record))
            .unwrap_or_else(PoisonError::into_inner);
        assert!(!wait.timed_out(), "the simulator never reached {what}: {:?}", record.stages);
    }
}
