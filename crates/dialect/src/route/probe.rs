//! Drawing a prompt from a silent console, without answering a question, repeating a bootloader's
//! last command, using up a password attempt or writing into a program's input.
//!
//! What comes back for Ctrl-L tells who is reading. Enter is pressed only where this port is known
//! to have been left at a prompt that nothing else can draw.

use std::{sync::LazyLock, time::Duration};

use boardhand_console::without_escapes;
use boardhand_session::{Activity, Failure, Owner};
use regex::Regex;

use crate::{
    CTRL_C, CTRL_D, CTRL_U, Dialect, Probe, RUBOUT, ms,
    talk::{Conversation, STEP},
    typing::Typing,
};

const CTRL_L: &[u8] = b"\x0c";
/// Ctrl-E goes to the line's end. Ctrl-U goes twice, since what a lost one leaves would run with our line.
const EMPTY_LINE: &[u8] = b"\x05\x15\x15";
/// How long a key may take to be echoed, and the pause that ends its echo.
const ECHO: Duration = ms(400);
const ECHO_END: Duration = ms(80);
/// init may wait a second before it starts another getty.
const RESPAWN: Duration = ms(1500);

/// A jump to a row below the first, which no line editor makes.
static SCREEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[([2-9]|[1-9][0-9]+);[0-9]+H").expect("valid"));

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reader {
    /// Nothing echoes: a password prompt, a busy bootloader or a dead line.
    Silent,
    /// It has been made to draw its line.
    Drawn,
    /// The tty echoes, so an ordinary program is in the foreground, or a shell with no line editor.
    Program,
    FullScreen,
    /// It edits a line, and shows its prompt for no key but Enter.
    Editor,
}

impl Conversation {
    pub(super) async fn probe(&mut self) -> Result<Reader, Failure> {
        if self.memory.left_typed.take() == Some(self.snapshot().epoch) {
            // Half a line of ours is waiting, which must not be entered.
            if self.is_at_firmware() {
                return self.rub_out(self.row().left.len(), &self.row()).await.map(|_| Reader::Drawn);
            }
            return self.say(CTRL_C).await.map(|()| Reader::Drawn);
        }
        let reader = match self.settings.probe.clone() {
            _ if self.has_left_key_reader() => Reader::Program,
            Probe::Text(text) if self.left_running().is_none() => {
                return self.say(text.as_bytes()).await.map(|()| Reader::Drawn);
            }
            Probe::Text(_) | Probe::BuiltIn if self.settings.has_echo => self.probe_by_echo().await?,
            // With no echo, nothing tells a shell from a password prompt.
            _ => Reader::Silent,
        };
        if reader == Reader::Drawn {
            self.allow(STEP);
        }
        Ok(reader)
    }

    async fn probe_by_echo(&mut self) -> Result<Reader, Failure> {
        let echo = self.press(CTRL_L).await?;
        if without_escapes(&echo).contains("^L") {
            self.press(RUBOUT).await?;
            let is_bare_shell = |owner: &Owner| matches!(owner, Owner::Shell { has_editor: false, .. });
            return if SCREEN.is_match(&echo) {
                Ok(Reader::FullScreen)
            } else {
                self.enter_if_left_at(is_bare_shell, Reader::Program).await
            };
        }
        if SCREEN.is_match(&echo) {
            return Ok(Reader::FullScreen);
        }
        if echo.contains('\x0c') {
            // A tty that echoes control keys as they are does not erase them again.
            let is_erased = self.press(RUBOUT).await?.contains('\x08');
            return if is_erased { self.coax_editor().await } else { Ok(Reader::Program) };
        }
        if echo.contains(['\r', '\x1b']) && !self.snapshot().line.is_empty() {
            let is_question = self.has_drawn_question(&without_escapes(&echo));
            return if is_question { Ok(Reader::Program) } else { self.redraw_empty().await };
        }
        let is_buried = self.heard.iter().any(|line| ["# ", "$ "].iter().any(|end| line.text.contains(end)));
        let erased = self.press_briefly(RUBOUT).await?;
        // The wire may have spoilt the `^L`. The tty erases its two columns all the same.
        if erased.contains("\x08 \x08\x08 \x08") {
            return Ok(Reader::Program);
        }
        // Other output may have buried the prompt at once.
        if echo.contains("\x1b[H") || is_buried {
            return self.redraw_empty().await;
        }
        if self.echoes_blank().await? || self.echoes_blank().await? {
            self.coax_editor().await
        } else {
            Ok(Reader::Silent)
        }
    }

    /// What comes back for `keys`.
    async fn press(&mut self, keys: &[u8]) -> Result<String, Failure> {
        self.press_within(keys, ECHO).await
    }

    async fn press_briefly(&mut self, keys: &[u8]) -> Result<String, Failure> {
        self.press_within(keys, ECHO_END).await
    }

    async fn press_within(&mut self, keys: &[u8], limit: Duration) -> Result<String, Failure> {
        self.forget().await?;
        let sent = self.snapshot().end;
        self.say(keys).await?;
        if self.until(limit, |talk| talk.now(()).filter(|_| talk.snapshot().text_at > talk.spoke_at)).await?.is_some() {
            self.until(ECHO, |talk| talk.after(ECHO_END, ())).await?;
        }
        let echo = self.own_bytes(sent..self.snapshot().end, self.session.options().transcript(sent));
        Ok(String::from_utf8_lossy(&echo).into_owned())
    }

    /// A line editor has drawn its line, whose end may be half-typed text that looks like a prompt.
    async fn redraw_empty(&mut self) -> Result<Reader, Failure> {
        self.press_briefly(EMPTY_LINE).await?;
        let sent = self.snapshot().end;
        self.say(CTRL_L).await?;
        let is_drawn = |talk: &Self| match talk.snapshot() {
            snapshot if snapshot.end == sent => None,
            snapshot if snapshot.prompt.is_some() => talk.now(()),
            _ => talk.after(ECHO_END, ()),
        };
        self.until(ECHO, is_drawn).await.map(|_| Reader::Drawn)
    }

    /// Something that is no tty edits a line: a getty, a bootloader or firmware.
    async fn coax_editor(&mut self) -> Result<Reader, Failure> {
        // A command that was left running there may be asking for a line, and Ctrl-C would end it.
        let may_be_asking = self.left_running().is_some() && self.session.port_memory().owner == Owner::Other;
        // util-linux's getty starts over only at Ctrl-D. Where the line is not empty, nothing else minds that key.
        let start_over = [b" ", CTRL_D].concat();
        let keys: &[&[u8]] = if may_be_asking { &[&start_over] } else { &[CTRL_C, &start_over, b"\t"] };
        for key in keys {
            let sent = self.snapshot().end;
            self.say(key).await?;
            let is_drawn = |talk: &Self| {
                talk.after(ms(20), ())
                    .filter(|_| talk.has_new_line(sent + 1) && !talk.snapshot().line.trim().is_empty())
            };
            if self.until(RESPAWN, is_drawn).await?.is_some() {
                return Ok(Reader::Drawn);
            }
            // Some editors keep control keys in their line, and echo those.
            let echo = self.own_bytes(sent..self.snapshot().end, self.session.options().transcript(sent));
            self.press_briefly(&RUBOUT.repeat(key.iter().filter(|byte| echo.contains(byte)).count())).await?;
        }
        self.enter_if_left_at(|owner| *owner == Owner::Other, Reader::Editor).await
    }

    /// Enters a comment, if the port was left at the prompt of such an owner. That is no default answer.
    async fn enter_if_left_at(&mut self, is_such: impl Fn(&Owner) -> bool, reader: Reader) -> Result<Reader, Failure> {
        let port = self.session.port_memory();
        if port.activity != Activity::AtPrompt || !is_such(&port.owner) {
            return Ok(reader);
        }
        if reader == Reader::Program {
            self.press_briefly(&CTRL_U.repeat(2)).await?;
        }
        // Once only: if no prompt follows, somebody else has started a program meanwhile.
        self.session.remember(|port| port.activity = Activity::Unknown);
        let answer = self.enter_line(Typing::new("#", Dialect::Prompt)).await?;
        self.until(RESPAWN, |talk| talk.now(()).filter(|_| talk.snapshot().end > answer)).await.map(|_| Reader::Drawn)
    }

    async fn echoes_blank(&mut self) -> Result<bool, Failure> {
        self.forget().await?;
        let expected = self.row().left + " ";
        self.say(b" ").await?;
        // Other output may have ended the line meanwhile.
        let is_echoed = |talk: &Self| {
            let row = talk.row().left;
            talk.now(()).filter(|_| row == expected || (!talk.heard.is_empty() && row == " "))
        };
        let is_echoed = self.until(ECHO, is_echoed).await?.is_some();
        self.say(RUBOUT).await?;
        Ok(is_echoed)
    }
}
