//! The device's view of its console: keys in, text out, and a line editor.

use std::collections::VecDeque;
use std::future::pending;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until, timeout};

use crate::record::{Record, Stage};
use crate::wire::{Key, Line};

pub const CTRL_C: u8 = 0x03;
pub const CTRL_D: u8 = 0x04;
pub const CTRL_U: u8 = 0x15;
pub const BACKSPACE: u8 = 0x08;
pub const DELETE: u8 = 0x7f;

/// How a prompt edits its line.
#[derive(Clone, Copy)]
pub struct Editor {
    /// Characters beyond this many ring the bell and are lost.
    pub limit: usize,
    /// When the echo is switched off, if ever.
    pub hide_from: Option<Instant>,
    /// Whether Ctrl-D cancels as Ctrl-C does, or is ignored.
    pub ctrl_d_cancels: bool,
}

impl Editor {
    /// The limit is that of a canonical tty.
    pub const PLAIN: Editor = Editor { limit: 4095, hide_from: None, ctrl_d_cancels: false };

    pub fn hidden_after(self, delay: Duration) -> Editor {
        Editor { hide_from: Some(Instant::now() + delay), ..self }
    }
}

pub struct Terminal<'a> {
    pub line: &'a Line,
    typed: UnboundedReceiver<Vec<Key>>,
    on_the_way: VecDeque<Key>,
}

impl<'a> Terminal<'a> {
    pub fn new(line: &'a Line, typed: UnboundedReceiver<Vec<Key>>) -> Self {
        Terminal { line, typed, on_the_way: VecDeque::new() }
    }

    pub fn enter(&self, stage: Stage) {
        self.line.recorder.enter(stage);
    }

    pub fn note(&self, change: impl FnOnce(&mut Record)) {
        self.line.recorder.note(change);
    }

    /// Prints text, with CRLF for each newline.
    pub async fn say(&self, text: &str) {
        self.line.write(text.replace('\n', "\r\n").as_bytes()).await;
    }

    pub async fn prompt(&self, text: &str, stage: Stage) {
        self.say(text).await;
        self.enter(stage);
    }

    /// The next key, if it has already arrived.
    pub fn waiting_key(&mut self) -> Option<u8> {
        while let Ok(keys) = self.typed.try_recv() {
            self.on_the_way.extend(keys);
        }
        self.on_the_way.pop_front_if(|key| key.arrives <= Instant::now()).map(|key| key.byte)
    }

    /// The next key. Cancelling the wait loses nothing.
    pub async fn key(&mut self) -> u8 {
        loop {
            if let Some(key) = self.waiting_key() {
                return key;
            }
            match self.on_the_way.front() {
                Some(key) => sleep_until(key.arrives).await,
                None => match self.typed.recv().await {
                    Some(keys) => self.on_the_way.extend(keys),
                    None => pending().await,
                },
            }
        }
    }

    /// Every key that has arrived, once there is one.
    #[cfg(unix)]
    pub async fn keys(&mut self) -> Vec<u8> {
        let mut keys = vec![self.key().await];
        keys.extend(std::iter::from_fn(|| self.waiting_key()));
        keys
    }

    pub fn discard_input(&mut self) {
        while self.waiting_key().is_some() {}
    }

    /// A tty that nobody reads, and that is then flushed: it echoes what it is about to lose.
    pub async fn echo_and_discard(&mut self, duration: Duration) {
        let end = Instant::now() + duration;
        while Instant::now() < end
            && let Ok(key) = timeout(end - Instant::now(), self.key()).await
        {
            match key {
                b'\r' | b'\n' => self.say("\n").await,
                ..b' ' => {}
                _ => self.line.write(&[key]).await,
            }
        }
    }

    /// Reads a line, which CR or LF ends. `None` means that it was cancelled.
    pub async fn read_line(&mut self, editor: Editor) -> Option<String> {
        let mut text = Vec::new();
        loop {
            let key = self.key().await;
            let erase = |count| b"\x08 \x08".repeat(count);
            let echo = match key {
                b'\r' | b'\n' => b"\r\n".to_vec(),
                CTRL_C => return None,
                CTRL_D if editor.ctrl_d_cancels => return None,
                CTRL_U => erase(std::mem::take(&mut text).len()),
                BACKSPACE | DELETE => erase(usize::from(text.pop().is_some())),
                ..b' ' => continue,
                _ if text.len() >= editor.limit => vec![0x07],
                _ => {
                    text.push(key);
                    vec![key]
                }
            };
            if editor.hide_from.is_none_or(|moment| Instant::now() < moment) {
                self.line.write(&echo).await;
            }
            if matches!(key, b'\r' | b'\n') {
                return Some(String::from_utf8_lossy(&text).into_owned());
            }
        }
    }

    /// Prompts until a command is entered, and records it.
    pub async fn read_command(&mut self, prompt: &str, stage: Stage) -> String {
        loop {
            self.prompt(prompt, stage).await;
            match self.read_line(Editor::PLAIN).await {
                None => self.say("^C\n").await,
                Some(line) if line.trim().is_empty() => {}
                Some(line) => {
                    self.note(|record| record.commands.push(line.clone()));
                    return line.trim().to_owned();
                }
            }
        }
    }
}
