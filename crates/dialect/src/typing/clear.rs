//! Emptying a line editor, and being sure of it: text left behind would run with the next line.

use boardhand_console::Row;
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;

use super::{CTRL_Q, Echoer, Typing, resembles};
use crate::{CTRL_C, CTRL_U, Dialect, RUBOUT, ms, talk::Conversation};

const ATTEMPTS: u32 = 6;
/// Each erased attempt makes the unfinished line longer, and a long one is not looked at as a prompt.
const MAX_ERASED_BYTES: usize = 1024;

/// As many as NSH and msh can hold.
const FIRMWARE_LINE: usize = 80;

impl Conversation {
    /// Whether the last prompt was that of a shell which may keep Ctrl-U and Ctrl-C in its line.
    pub(crate) fn is_at_firmware(&self) -> bool {
        let editor = &self.memory.editor;
        editor.echoer == Echoer::Firmware && self.memory.prompt.as_ref() == Some(&editor.prompt)
    }

    /// What empties a half-typed line when there is no time to see that it has.
    pub(crate) fn clearing_keys(&self) -> Vec<u8> {
        let longest = self.memory.editor.room.clamp(FIRMWARE_LINE, MAX_ERASED_BYTES);
        if self.is_at_firmware() { RUBOUT.repeat(longest) } else { CTRL_U.to_vec() }
    }

    /// Clears what was typed of `line`. `is_silent` says that nothing at all was echoed.
    pub(super) async fn clear_attempt(
        &mut self,
        line: &Typing<'_>,
        prompt: &Row,
        is_silent: bool,
    ) -> Result<(), Failure> {
        if line.is_at_prompt() && self.rub_out_command(line, prompt).await? {
            return Ok(());
        }
        self.clear_line(line.listener, prompt, is_silent).await
    }

    async fn clear_line(&mut self, listener: Dialect, prompt: &Row, is_silent: bool) -> Result<(), Failure> {
        if is_silent {
            // Something may be running after all, and Ctrl-C could ruin its work.
            self.say(&[CTRL_Q, CTRL_U].concat()).await?;
            let patience = self.memory.pace.patience();
            self.until(4 * patience, |talk| talk.after(patience, ())).await?;
            if self.heard.is_empty() && self.row() == *prompt {
                self.memory.left_typed = None;
                return Ok(());
            }
        }
        // Ctrl-C is a blunt tool: it ends a getty, a router's configuration mode, and a BusyBox
        // shell that was started with the signal ignored.
        let is_short = self.watch.transcript.unfinished_extent().1 < MAX_ERASED_BYTES;
        if listener != Dialect::Bootloader && is_short && !prompt.left.is_empty() && self.erase_line(prompt).await? {
            return Ok(());
        }
        let buried = self.memory.prompt.clone().filter(|_| prompt.left.is_empty());
        self.interrupt_line(&buried.unwrap_or(prompt.left.clone())).await
    }

    /// Counts a command that has to be typed again though its Enter seemed to arrive, in `retypes`.
    pub(crate) fn count_retype(&mut self, retypes: &mut u32) -> Result<(), Failure> {
        self.saw_damage();
        *retypes += 1;
        if *retypes < ATTEMPTS {
            Ok(())
        } else {
            Err(Failure::new(Cause::NoisyLine, "the command's Enter never arrived"))
        }
    }

    /// Clears a `command` that a prompt has drawn again instead of taking it.
    pub(crate) async fn clear_redrawn(&mut self, command: &str) -> Result<(), Failure> {
        self.forget().await?;
        let bare = Row { left: self.memory.editor.prompt.clone(), right: String::new() };
        self.rub_out(command.len(), &bare).await?;
        if self.row() != bare {
            self.abandon_line().await?;
        }
        Ok(())
    }

    /// Clears a line that seemed to have been entered.
    pub(crate) async fn abandon_line(&mut self) -> Result<(), Failure> {
        self.interrupt_line(&self.memory.prompt.clone().unwrap_or_default()).await
    }

    /// An answer to a terminal query that nobody read is in the shell's line, and would run before ours.
    pub(crate) async fn erase_unread_answer(&mut self) -> Result<(), Failure> {
        if self.memory.answers != self.snapshot().answers && self.memory.proven(self.snapshot()) == Some(Dialect::Posix)
        {
            self.memory.answers = self.snapshot().answers;
            self.say(CTRL_U).await?;
            self.until(ms(1000), |talk| talk.after(ms(50), ())).await?;
        }
        Ok(())
    }

    /// Whether Ctrl-U brought back the bare prompt.
    pub(super) async fn erase_line(&mut self, prompt: &Row) -> Result<bool, Failure> {
        for _ in 0..2 {
            self.say(CTRL_U).await?;
            let patience = self.memory.pace.patience();
            let is_bare = |talk: &Self| match talk.row() == *prompt {
                true => talk.after(ms(20), true),
                false => talk.after(patience, false),
            };
            if self.until(2 * patience, is_bare).await? == Some(true) {
                self.memory.left_typed = None;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the tty has dropped the line for Ctrl-C, unknown to a shell that gets no signal, as
    /// on a console that is not its controlling terminal. Ctrl-U then finds nothing to erase.
    async fn has_flushed(&mut self) -> Result<bool, Failure> {
        let row = self.row();
        if !row.left.ends_with("^C") {
            return Ok(false);
        }
        self.say(&CTRL_U.repeat(3)).await?;
        self.pause(self.memory.pace.patience()).await?;
        Ok(self.heard.is_empty() && self.row() == row)
    }

    /// Whether a line has ended in `^C`, or the `typed` one with nothing after it.
    fn has_heard_interrupt(&self, typed: &Row) -> bool {
        self.heard.iter().any(|line| line.text.ends_with("^C") || line.text.trim_end() == typed.left.trim_end())
    }

    /// Clears the line with Ctrl-C, whose proof is a new prompt on a new line.
    pub(crate) async fn interrupt_line(&mut self, prompt: &str) -> Result<(), Failure> {
        let (kind, known) = (self.session.classify(prompt), self.memory.prompt.clone().unwrap_or_default());
        for attempt in 1..=ATTEMPTS {
            self.forget().await?;
            let (sent, typed) = (self.watch.transcript.end(), self.row());
            if attempt > 1 && kind != Some(Prompt::Bootloader) && self.has_flushed().await? {
                self.say(self.settings.enter.as_bytes()).await?;
            } else {
                self.say(&[if attempt > 1 { CTRL_Q } else { b"" }, CTRL_C].concat()).await?;
            }
            let patience = self.memory.pace.patience() * attempt;
            let is_fresh = |talk: &Self| match talk.snapshot() {
                _ if !talk.has_new_line(sent + 1) => None,
                // With no prompt to go by, a new line may be chatter and prove nothing.
                _ if prompt.is_empty() => talk.after(ms(30), ()).filter(|_| talk.has_heard_interrupt(&typed)),
                snapshot if snapshot.line == prompt => talk.after(ms(2), ()),
                // The prompt that the line was typed at had come back damaged.
                snapshot if !known.is_empty() && snapshot.line == known => talk.after(ms(30), ()),
                snapshot if snapshot.prompt.is_some() && resembles(prompt, &snapshot.line) => talk.after(ms(50), ()),
                _ if talk.heard.iter().skip(1).any(|line| line.text.starts_with(prompt)) => talk.now(()),
                // A stray byte, or the blank that tested a bootloader, had passed for the prompt's end.
                snapshot if snapshot.prompt.is_some() && prompt.starts_with(&snapshot.line) => talk.after(ms(30), ()),
                snapshot if snapshot.line == prompt.trim_end() => talk.after(ms(100), ()),
                // Another program's unfinished line had passed for it.
                snapshot if kind.is_none() && snapshot.prompt == Some(Prompt::Shell) => talk.after(ms(50), ()),
                // A shell's prompt may show the time, or the last exit code.
                snapshot if snapshot.prompt == kind && matches!(kind, Some(Prompt::Shell | Prompt::Bootloader)) => {
                    talk.after(ms(50), ())
                }
                _ => None,
            };
            if self.until(patience + ms(100), is_fresh).await?.is_some() {
                self.memory.left_typed = None;
                return Ok(());
            }
            // Not by `kind`: a shell's prompt that the wire has damaged may look like a REPL's.
            let (shown, proven) = (self.snapshot().line.clone(), self.memory.last_proven().map(Dialect::prompt));
            if self.is_foreign(&shown, prompt, proven) {
                self.memory.left_typed = None;
                return Err(self.taken_over(&shown));
            }
        }
        Err(Failure::new(
            Cause::NoisyLine,
            "a line did not come back as typed, and its prompt did not return; Enter was never pressed",
        ))
    }
}
