//! When background log lines are due. Each system decides how they look, and where they may land.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

/// How often firmware logs by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Logging {
    #[default]
    Off,
    Every(Duration),
    /// After this many writes, where a write is an echoed key, a line of output or a prompt. Unlike
    /// a timer, this is sure to strike inside echoes and outputs.
    AfterWrites(usize),
    /// After this many bytes, and so inside words, as a log thread with a higher priority does.
    AfterBytes(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Info,
    Warning,
    Error,
}

pub enum Entry {
    /// The routine line of this number, counted from 1.
    Routine(usize),
    Text(Level, String),
}

pub struct Logger {
    logging: Cell<Logging>,
    queue: RefCell<VecDeque<Entry>>,
    changed: Notify,
    last_tick: Cell<Instant>,
    writes: Cell<usize>,
    routine_lines: Cell<usize>,
}

impl Logger {
    pub fn new(logging: Logging) -> Logger {
        Logger {
            logging: Cell::new(logging),
            queue: RefCell::default(),
            changed: Notify::new(),
            last_tick: Cell::new(Instant::now()),
            writes: Cell::new(0),
            routine_lines: Cell::new(0),
        }
    }

    pub fn set(&self, logging: Logging) {
        self.logging.set(logging);
        self.restart();
        self.changed.notify_one();
    }

    pub fn restart(&self) {
        self.last_tick.set(Instant::now());
        self.writes.set(0);
    }

    pub fn log(&self, level: Level, text: String) {
        self.queue.borrow_mut().push_back(Entry::Text(level, text));
        self.changed.notify_one();
    }

    /// The most that may be written before a line can be due.
    pub fn write_size(&self) -> usize {
        if matches!(self.logging.get(), Logging::AfterBytes(_)) { 1 } else { usize::MAX }
    }

    pub fn count_write(&self) {
        self.writes.update(|writes| writes + 1);
        if let Logging::AfterWrites(count) | Logging::AfterBytes(count) = self.logging.get()
            && count == self.writes.get()
        {
            self.writes.set(0);
            self.queue_routine_line();
        }
    }

    /// The oldest line that is due.
    pub fn take(&self) -> Option<Entry> {
        if let Some(tick) = self.next_tick().filter(|&tick| tick <= Instant::now()) {
            self.last_tick.set(tick);
            self.queue_routine_line();
        }
        self.queue.borrow_mut().pop_front()
    }

    /// Waits for a line. Cancelling the wait loses nothing.
    pub async fn next(&self) -> Entry {
        loop {
            if let Some(entry) = self.take() {
                return entry;
            }
            match self.next_tick() {
                Some(tick) => drop(timeout_at(tick, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    fn next_tick(&self) -> Option<Instant> {
        match self.logging.get() {
            Logging::Every(interval) => Some(self.last_tick.get() + interval),
            Logging::Off | Logging::AfterWrites(_) | Logging::AfterBytes(_) => None,
        }
    }

    fn queue_routine_line(&self) {
        self.routine_lines.update(|lines| lines + 1);
        self.queue.borrow_mut().push_back(Entry::Routine(self.routine_lines.get()));
    }
}
