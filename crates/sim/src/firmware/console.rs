//! The terminal as firmware uses it: shared between its shell and its log.

use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};

use super::Firmware;
use super::logger::{Entry, Level, Logger};
use super::systems::{self, System};
use crate::record::Stage;
use crate::terminal::Terminal;

/// It lasts for one boot.
pub struct Console<'a, 'line> {
    pub settings: &'a Firmware,
    pub terminal: &'a mut Terminal<'line>,
    pub logger: &'a Logger,
    /// How often `count` has run.
    pub count: usize,
    system: System,
    booted: Instant,
}

pub enum Input {
    Key(u8),
    Log(Entry),
}

impl<'a, 'line> Console<'a, 'line> {
    pub fn new(settings: &'a Firmware, terminal: &'a mut Terminal<'line>, logger: &'a Logger) -> Self {
        let system = systems::describe(settings.kind);
        Console { settings, terminal, logger, count: 0, system, booted: Instant::now() }
    }

    pub fn uptime(&self) -> Duration {
        self.booted.elapsed()
    }

    /// Whether the line buffer can take one more character after these.
    pub fn has_room(&self, line: &[u8]) -> bool {
        line.len() + 1 < self.settings.line_buffer
    }

    pub async fn say(&self, text: &str) {
        self.write(text.replace('\n', "\r\n").as_bytes()).await;
    }

    pub async fn prompt(&self, text: &str) {
        self.say(text).await;
        self.terminal.enter(Stage::Cli);
    }

    pub async fn echo(&self, bytes: impl AsRef<[u8]>) {
        if self.settings.has_echo {
            self.write(bytes.as_ref()).await;
        }
    }

    /// Records that a line is about to run, and gives it as text.
    pub fn accept(&self, line: &[u8]) -> String {
        let line = String::from_utf8_lossy(line).into_owned();
        self.terminal.note(|record| record.commands.extend((!line.trim().is_empty()).then(|| line.clone())));
        line
    }

    pub async fn input(&mut self) -> Input {
        tokio::select! {
            biased;
            entry = self.logger.next() => Input::Log(entry),
            key = self.terminal.key() => Input::Key(key),
        }
    }

    /// The next key. Log lines meanwhile land wherever the cursor is.
    pub async fn key(&mut self) -> u8 {
        loop {
            match self.input().await {
                Input::Key(key) => return key,
                Input::Log(entry) => self.print_log(entry, "", "").await,
            }
        }
    }

    pub async fn sleep(&self, time: Duration) {
        let end = Instant::now() + time;
        if self.system.logs_only_when_idle {
            return sleep_until(end).await;
        }
        while let Ok(entry) = timeout_at(end, self.logger.next()).await {
            self.print_log(entry, "", "").await;
        }
    }

    /// `before` and `after` are how the shell makes room for the line, if it does.
    pub async fn print_log(&self, entry: Entry, before: &str, after: &str) {
        let (level, text) = match entry {
            Entry::Routine(number) => (Level::Info, (self.system.routine_text)(number)),
            Entry::Text(level, text) => (level, text),
        };
        let line = (self.system.log_line)(self.uptime(), level, &text);
        self.terminal.say(&format!("{before}{line}{after}")).await;
        self.terminal.note(|record| record.log_lines.push(text));
    }

    async fn write(&self, bytes: &[u8]) {
        for piece in bytes.chunks(self.logger.write_size()) {
            self.terminal.line.write(piece).await;
            self.logger.count_write();
            while !self.system.logs_only_when_idle
                && let Some(entry) = self.logger.take()
            {
                self.print_log(entry, "", "").await;
            }
        }
    }
}
