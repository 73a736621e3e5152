//! The toolkit's log of what the server does: on stderr, and with `LOG_SAVE` in a file.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    sync::{
        Arc,
        mpsc::{SyncSender, sync_channel},
    },
    time::Duration,
};

use boardhand_compat::config::log_time;

use crate::Lab;

const LINE_CHARS: usize = 2000;
/// This many lines wait for a client that does not read stderr. Later ones are only in the file.
const BACKLOG: usize = 256;
const LAST_WORDS: Duration = Duration::from_millis(50);

pub struct Journal {
    lab: Arc<Lab>,
    file: Option<File>,
    /// Each line, with what is dropped once it has been written.
    mirror: SyncSender<(String, Option<SyncSender<()>>)>,
}

#[derive(Clone, Copy)]
pub enum Level {
    Info,
    Warn,
    Error,
}

impl Journal {
    /// Starts with `first_line`. A file that cannot be made costs only a warning.
    pub fn start(lab: Arc<Lab>, first_line: &str) -> Self {
        let (mirror, lines) = sync_channel::<(String, _)>(BACKLOG);
        std::thread::spawn(move || {
            lines.iter().try_for_each(|(line, _written)| io::stderr().write_all(line.as_bytes()))
        });
        let unwritable = |path: &Path, error| format!("cannot write the log {}: {error}", path.display());
        let opened = lab.compat.toolkit_log.as_deref().map(|path| open(path).map_err(|error| unwritable(path, error)));
        let fault = opened.as_ref().and_then(|opened| opened.as_ref().err().cloned());
        let journal = Self { file: opened.and_then(Result::ok), lab, mirror };
        journal.write(Level::Info, first_line);
        fault.inspect(|fault| journal.write(Level::Warn, fault));
        journal
    }

    pub fn write(&self, level: Level, message: &str) {
        let message = self.lab.masked(message);
        let level = ["INFO", "WARN", "ERROR"][level as usize];
        let line = format!("[{}] [{level}] {}\n", log_time().strftime("%Y-%m-%d %H:%M:%S"), one_line(&message));
        // A full disk must not stop the work on a board.
        self.file.iter().for_each(|mut file| drop(file.write_all(line.as_bytes())));
        self.mirror.try_send((line, None)).ok();
    }

    /// Gives stderr a moment to take the last lines.
    pub fn flush(&self) {
        let (written, waiting) = sync_channel(0);
        self.mirror.try_send((String::new(), Some(written))).ok();
        waiting.recv_timeout(LAST_WORDS).ok();
    }
}

pub(crate) fn open(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

/// Nothing in a message can start another line, or move a terminal's cursor.
pub(crate) fn one_line(message: &str) -> String {
    let escape = |char: char| match char.is_control() || matches!(char, '\u{2028}' | '\u{2029}') {
        true => char.escape_default().to_string(),
        false => char.into(),
    };
    let end = message.chars().nth(LINE_CHARS).map_or("", |_| "...");
    message.chars().take(LINE_CHARS).map(escape).collect::<String>() + end
}
