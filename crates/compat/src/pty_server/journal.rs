//! The record of the set's calls: a file for each group of tools in `logDir`, or else stderr.
//!
//! It holds nothing that was sent or received.

use std::{
    io::{self, Write},
    sync::{Arc, OnceLock, Weak},
};

use boardhand_lab::Lab;
use boardhand_link::OrLog;
use boardhand_log::{Layer, LineWriter};
use jiff::Timestamp;
use tracing::{Level, Metadata, level_filters::LevelFilter};

use crate::config::{LogLevel, Settings};

/// One of the files. Its name starts with `pms-`, and is the target of its events.
#[derive(Clone, Copy)]
pub struct Journal {
    pub name: &'static str,
    pub log: fn(LogLevel, &str),
}

/// Makes a [`Journal`]. It is a macro because an event's target and level must be constants.
macro_rules! journal {
    ($name:literal) => {
        $crate::pty_server::journal::Journal {
            name: $name,
            log: |level, text| match level {
                $crate::config::LogLevel::Debug => tracing::debug!(target: $name, "{text}"),
                $crate::config::LogLevel::Info => tracing::info!(target: $name, "{text}"),
                $crate::config::LogLevel::Warn => tracing::warn!(target: $name, "{text}"),
                $crate::config::LogLevel::Error => tracing::error!(target: $name, "{text}"),
            },
        }
    };
}
pub(super) use journal;

pub fn start(lab: &Arc<Lab>) {
    boardhand_log::add_layer(Journals { lab: Arc::downgrade(lab), stderr: OnceLock::new() });
}

struct Journals {
    /// For `logLevel`, to which an edit applies at once, and for `logDir`.
    lab: Weak<Lab>,
    stderr: OnceLock<Option<LineWriter>>,
}

impl Layer for Journals {
    fn max_level(&self) -> LevelFilter {
        LevelFilter::DEBUG
    }

    fn wants(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("pms-")
    }

    /// A file is written at once, so that it has a call's lines before the client has the result.
    /// That cannot hold up capture, since only the tools log here.
    fn write(&self, metadata: &Metadata, text: &str) {
        let Some(config) = self.lab.upgrade().map(|lab| lab.config()) else { return };
        let level = match *metadata.level() {
            Level::ERROR => LogLevel::Error,
            Level::WARN => LogLevel::Warn,
            Level::INFO => LogLevel::Info,
            _ => LogLevel::Debug,
        };
        if level < Settings::of(&config).pty_server.log_level {
            return;
        }
        let line = format!("{} [{level:?}] {text}", Timestamp::now().strftime("%Y/%m/%d %H:%M:%S +0000"));
        let path = config.dirs().log.map(|folder| folder.join(format!("{}.log", metadata.target())));
        #[expect(clippy::disallowed_methods, reason = "the user's logDir names the folder")]
        let written = path.map(|path| boardhand_log::open_private(&path)?.write_all(format!("{line}\n").as_bytes()));
        let line = match written {
            Some(Ok(())) => return,
            Some(Err(error)) => format!("{line} (`logDir`: {error})"),
            None => line,
        };
        if let Some(stderr) = self.stderr.get_or_init(|| LineWriter::new(io::stderr()).or_log("log to stderr")) {
            stderr.write(line);
        }
    }

    fn flush(&self) {
        self.stderr.get().into_iter().flatten().for_each(LineWriter::flush);
    }
}
