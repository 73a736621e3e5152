//! Lines that are too long for a small shell, which runs a full buffer or starts it anew.
//!
//! Neither shows before the harm is done. So a long command is rehearsed with blanks, which do no
//! harm when they run, and where that cannot be done a prompt during the typing ends it.

use boardhand_console::Row;
use boardhand_session::{Cause, Executed, Failure};

use super::{CTRL_Q, Echoer, Typing, editor::count_blanks, pace::FIRST_PIECE};
use crate::{Dialect, RUBOUT, talk::Conversation};

/// A line of this length fits a buffer of 32 bytes, and is not worth a rehearsal.
const SHORT_LINE: usize = 30;
/// After this many pieces in a row with no echo, the editor is taken to be full.
const MAX_UNECHOED: usize = 2;

impl Conversation {
    /// Fails if a line of `length` blanks shows that the shell cannot hold one.
    pub(crate) async fn rehearse(&mut self, length: usize) -> Result<(), Failure> {
        let editor = &self.memory.editor;
        if length <= editor.room.max(SHORT_LINE) || editor.echoer == Echoer::Untestable {
            return Ok(());
        }
        self.forget().await?;
        self.memory.left_typed = Some(self.snapshot().epoch);
        let (bare, blanks) = (self.row(), " ".repeat(length));
        let (mut sent, mut echoed, mut unechoed, mut has_run) = (0, 0, 0, false);
        while echoed < length && unechoed < MAX_UNECHOED && !has_run {
            let size = (length - echoed).min(self.memory.pace.piece).min(FIRST_PIECE);
            let (from, answer_time) = (self.watch.transcript.end(), self.answer_time());
            self.say_paced(&blanks.as_bytes()[..size]).await?;
            let count = |talk: &Self| count_blanks(&talk.bytes_since(from)).min(size);
            let is_echoed = |talk: &Self| if count(talk) == size { talk.now(()) } else { talk.after(answer_time, ()) };
            self.until(2 * answer_time, is_echoed).await?;
            has_run = self.has_prompted_again(&bare, &blanks, echoed);
            unechoed = if count(self) == 0 { unechoed + 1 } else { 0 };
            (sent, echoed) = (sent + size, echoed + count(self));
        }
        self.rub_out(if has_run { FIRST_PIECE } else { sent }, &bare).await?;
        if self.row() != bare {
            // The echo of the last rubouts may be late.
            self.rub_out(0, &bare).await?;
        }
        self.memory.left_typed = None;
        // The last blank may have filled the buffer, and the prompt come after its echo.
        has_run |= self.has_prompted_again(&bare, &blanks, 0)
            && self.shown().starts_with(&(bare.left.clone() + &blanks[..SHORT_LINE]));
        // Blanks that could not be erased were no longer in the buffer.
        let dropped = self.row().left.len().saturating_sub(bare.left.len());
        let most_stray = if self.session.is_damaging() { SHORT_LINE } else { 0 };
        if has_run || (dropped > most_stray && self.heard.is_empty()) {
            self.draw_prompt().await?;
            let message = format!("the command has {length} bytes, and a line of as many blanks overflowed this shell");
            return Err(Failure::new(Cause::LineTooLong, message));
        }
        self.memory.editor.room = self.memory.editor.room.max(echoed);
        Ok(())
    }

    /// Enters an empty line at a shell whose row is full of what it no longer holds.
    async fn draw_prompt(&mut self) -> Result<(), Failure> {
        let prompt = self.memory.editor.prompt.clone();
        if self.snapshot().line != prompt {
            self.say_paced(self.settings.enter.as_bytes()).await?;
            self.until(self.answer_time(), |talk| talk.now(()).filter(|_| talk.snapshot().line == prompt)).await?;
        }
        Ok(())
    }

    /// Whether `line` may be more than its shell can hold. It then goes out in pieces so small that
    /// what follows a full buffer cannot fill another.
    pub(super) fn may_overflow(&self, line: &Typing) -> bool {
        line.is_at_prompt() && line.text.len() > self.memory.editor.room
    }

    /// Whether a prompt has come since `text` was begun at `bare`, other than to draw its first
    /// `proven` bytes again.
    pub(super) fn has_prompted_again(&self, bare: &Row, text: &str, proven: usize) -> bool {
        let (prompt, shown) = (self.memory.editor.prompt.as_str(), self.shown());
        let Some((_, rest)) = shown.rsplit_once(prompt).filter(|_| !prompt.is_empty()) else { return false };
        let is_drawn_again = proven > 0 && rest.starts_with(&text[..proven]);
        let echoed = text.matches(prompt).count() * usize::from(self.settings.has_echo);
        shown.matches(prompt).count() > bare.left.matches(prompt).count() + echoed && !is_drawn_again
    }

    /// Empties the line at a prompt that may know no other key for that than Backspace, and tells
    /// whether it has. Fails if the shell has run the part of `line` that was typed.
    pub(super) async fn rub_out_command(&mut self, line: &Typing<'_>, bare: &Row) -> Result<bool, Failure> {
        let (typed, echoer) = (&line.text[..line.sent.min(line.text.len())], self.memory.editor.echoer);
        let has_prompted = |talk: &Self| talk.has_prompted_again(bare, typed, line.proven.min(typed.len()));
        let (has_run, has_echo) = (has_prompted(self), self.shown() != bare.left);
        if has_run && echoer == Echoer::Untestable {
            self.say_slowly(&RUBOUT.repeat(typed.len())).await?;
            return Err(self.ran_early());
        }
        if !has_run && (!self.memory.editor.program.may_overflow() || echoer == Echoer::Untestable) {
            return Ok(false);
        }
        let mut has_erased = self.rub_out(typed.len(), bare).await?;
        if !has_erased && echoer != Echoer::Firmware {
            self.say_paced(CTRL_Q).await?;
            has_erased = self.rub_out(0, bare).await?;
        }
        // A shell that has stopped listening is busy with what it had.
        if has_run || has_prompted(self) || (has_echo && !has_erased && self.may_overflow(line)) {
            return Err(self.ran_early());
        }
        // The wire may have made a key that moves the cursor, and Backspace leaves what follows it.
        let is_empty = echoer == Echoer::Firmware || self.row().right.is_empty();
        self.memory.left_typed.take_if(|_| is_empty);
        Ok(is_empty)
    }

    fn ran_early(&mut self) -> Failure {
        self.memory.left_typed = None;
        self.job().update(|progress| progress.executed = Executed::Unknown);
        let message = "the shell took the start of the command for a whole line, as it may when its buffer is full; \
                       the rest was erased";
        Failure::new(Cause::DamagedLine, message)
    }
}

impl Typing<'_> {
    /// Whether this is a command for a REPL or a firmware's shell.
    pub(super) fn is_at_prompt(&self) -> bool {
        self.is_command && self.listener == Dialect::Prompt
    }
}

pub(super) fn too_long(length: usize, limit: usize) -> Failure {
    Failure::new(Cause::LineTooLong, format!("the command has {length} characters, and this console takes {limit}"))
}

pub(crate) fn only_ascii() -> Failure {
    Failure::new(
        Cause::InvalidCommand,
        "this console drops characters that are not ASCII, so the command was not entered",
    )
}
