//! Getting our functions and a command into the shell, over lines that any editor takes.

use boardhand_console::MARKER;
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;

use super::{
    Framed,
    frame::{self, Envelope, Payload},
    functions::{CHECKSUMS, Checksums, Frame},
    intent::sets_state,
};
use crate::{Dialect::Posix, ms, route::Answer, talk::Conversation, typing::Typing};

/// BusyBox cuts a line at 1022 characters, and at 510 as OpenWrt builds it.
const RELIABLE_LINE: usize = 480;
/// A line that fails is typed again whole, so on a wire that may fail it is shorter.
const SERIAL_LINE: usize = 240;
/// The line that calls a stored command needs this much.
const NARROWEST_LINE: usize = 46;
/// How often functions are sent that the shell turns out not to have taken.
const DEFINITIONS: usize = 4;

impl Conversation {
    /// Types and enters the command. Returns whether the shell keeps its output.
    pub(super) async fn deliver(&mut self, payload: &Payload, framed: &Framed<'_>) -> Result<bool, Failure> {
        if self.memory.frame.is_none() {
            self.define_base().await?;
        }
        if framed.is_exact.is_none() {
            self.sample_line().await?;
        }
        let mut is_stored = false;
        // The line may first show damage while this very command is typed.
        loop {
            let (wants_checksum, before) = (framed.wants_checksum(&self.session), self.checksums());
            if wants_checksum && before == Checksums::Undefined {
                self.define(CHECKSUMS, |frame| frame.checksums != Checksums::Undefined).await?;
                is_stored = false;
            }
            let is_kept = wants_checksum && self.checksums() == Checksums::Ready;
            if framed.is_exact == Some(true) && !is_kept {
                let message =
                    "exact output needs mkfifo, tee, grep, dd, wc, md5sum and a writable /tmp or /run on the board";
                return Err(Failure::new(Cause::Unsupported, message));
            }
            if framed.is_callers {
                self.settle_in(Posix, sets_state(framed.command));
            }
            // After the definitions, whose question has an echo of its own.
            self.session.expect_echo(framed.command, &format!("{MARKER}{}", framed.id));
            let shell = self.memory.frame.as_ref().map(|frame| frame.shell.clone()).unwrap_or_default();
            let envelope = Envelope { shell: &shell, id: &framed.id, is_counted: self.is_serial_like(), is_kept };
            let mut call = payload.call(&envelope);
            if is_stored || call.len() > self.line_room() {
                if !std::mem::replace(&mut is_stored, true) {
                    self.store(&payload.text).await?;
                    continue;
                }
                call = payload.call_stored(&envelope);
            }
            if self.try_line(&mut Typing::command(&call, Posix)).await?.is_some() {
                return Ok(is_kept);
            }
        }
    }

    fn checksums(&self) -> Checksums {
        self.memory.frame.as_ref().map_or(Checksums::Undefined, |frame| frame.checksums)
    }

    /// A shell that has only lost a function keeps its id.
    pub(super) async fn define_base(&mut self) -> Result<(), Failure> {
        let wanted = Frame::new(self.memory.frame.take().map(|frame| frame.shell), &self.session);
        self.memory.frame = Some(wanted.clone());
        let defined = self.define(&wanted.definition(), |frame| *frame == wanted).await;
        defined.inspect_err(|_| self.memory.frame = None)?;
        self.remember_shell().await
    }

    async fn define(&mut self, definition: &str, has_taken: impl Fn(&Frame) -> bool) -> Result<(), Failure> {
        for _ in 0..DEFINITIONS {
            self.store(definition).await?;
            while !self.try_silent(&format!(r#"[ ${{#_bc}} = {} ]&&eval "$_bc""#, definition.len())).await? {}
            self.confirm_shell().await?;
            if self.memory.frame.as_ref().is_some_and(&has_taken) {
                return Ok(());
            }
        }
        Err(Failure::new(Cause::NoisyLine, "the shell did not take boardhand's functions"))
    }

    /// Asks the shell who it is, and fails if it is not the one that the caller knows.
    pub(super) async fn confirm_shell(&mut self) -> Result<(), Failure> {
        // Another try is for an answer that the wire has spoilt beyond recognition.
        if self.ask_shell().await? != Answer::Shell && self.ask_shell().await? != Answer::Shell {
            self.forget_home();
            return Err(Failure::new(Cause::Changed, "what is on the console no longer answers as a shell"));
        }
        self.check_same_shell()
    }

    /// Whether a line that prints nothing has been entered.
    pub(super) async fn try_silent(&mut self, line: &str) -> Result<bool, Failure> {
        let prompt = self.memory.prompt.clone();
        if self.try_line(&mut Typing::new(line, Posix)).await?.is_none() {
            return Ok(false);
        }
        self.await_prompt().await?;
        if self.memory.prompt == prompt || !self.still_shows(line) {
            return Ok(true);
        }
        self.memory.prompt = prompt;
        self.abandon_line().await.map(|()| false)
    }

    /// Builds `text` up in a shell variable, over lines that any editor takes.
    async fn store(&mut self, text: &str) -> Result<(), Failure> {
        let mut stored = None;
        while stored != Some(text.len()) {
            let (line, length) = frame::store(&text[stored.unwrap_or(0)..], stored.is_none(), self.line_room());
            if self.try_silent(&line).await? {
                stored = Some(stored.unwrap_or(0) + length);
            }
        }
        Ok(())
    }

    pub(super) fn line_room(&self) -> usize {
        let row = usize::from(self.session.size().cols).saturating_sub(self.snapshot().line.chars().count());
        match self.memory.pace.margin {
            Some(margin) => row.saturating_sub(margin).clamp(NARROWEST_LINE, SERIAL_LINE),
            None if self.is_serial_like() => SERIAL_LINE,
            None => RELIABLE_LINE,
        }
    }

    /// Waits for the prompt of a shell that is known to be about to show one, whatever it looks like.
    pub(crate) async fn await_prompt(&mut self) -> Result<(), Failure> {
        let known = self.memory.prompt.clone();
        self.heard.clear();
        let has_come = |talk: &Self| match (talk.snapshot().line.as_str(), talk.snapshot().prompt) {
            _ if talk.is_prompt_buried() => talk.now(()),
            ("", _) => talk.after(ms(50), ()).filter(|_| known.as_deref() == Some("")),
            (line, _) if known.as_deref() == Some(line) => talk.now(()),
            (_, Some(Prompt::Shell)) => talk.after(ms(20), ()),
            _ => talk.after(ms(200), ()),
        };
        self.until(ms(1000), has_come).await?;
        if !self.is_prompt_buried() {
            self.memory.prompt = Some(self.snapshot().line.clone());
        }
        Ok(())
    }

    /// Whether the known prompt has come, and another program has printed a line after it.
    pub(crate) fn is_prompt_buried(&self) -> bool {
        let prompt = self.memory.prompt.as_ref().filter(|prompt| !prompt.is_empty() && self.snapshot().line.is_empty());
        prompt.is_some_and(|prompt| self.heard.iter().any(|line| line.text.starts_with(prompt)))
    }
}
