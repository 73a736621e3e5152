//! The `pty-server` set's record of its calls, in `logDir` or else on stderr.

use std::{
    io::{self, Write},
    sync::{LazyLock, mpsc},
};

use boardhand_compat::config::LogLevel;
use jiff::Timestamp;

use crate::{
    Lab,
    journal::{one_line, open},
};

/// A client that never reads our stderr must not hold a call up, so lines that back up are dropped.
static STDERR: LazyLock<mpsc::SyncSender<String>> = LazyLock::new(|| {
    let (sender, lines) = mpsc::sync_channel::<String>(1000);
    std::thread::spawn(move || lines.iter().try_for_each(|line| io::stderr().write_all(line.as_bytes())));
    sender
});

impl Lab {
    /// Adds a line to the file `TOPIC.log`.
    pub fn log_call(&self, topic: &str, level: LogLevel, text: &str) {
        let config = self.config();
        if level < boardhand_compat::config::Settings::of(&config).pty_server.log_level {
            return;
        }
        let (time, text) = (Timestamp::now().strftime("%Y/%m/%d %H:%M:%S +0000"), one_line(&self.masked(text)));
        let line = format!("{time} [{level:?}] {text}\n");
        match config.dirs().log.map(|folder| open(&folder.join(format!("{topic}.log")))?.write_all(line.as_bytes())) {
            Some(Ok(())) => {}
            Some(Err(error)) => drop(STDERR.try_send(format!("{} (`logDir`: {error})\n", line.trim_end()))),
            None => drop(STDERR.try_send(line)),
        }
    }
}
