//! Typing on a link that loses nothing, and at a console that has no echo.

use std::time::Duration;

use boardhand_console::{Cursor, Row};
use boardhand_session::{Cause, Failure};

use super::{Typing, echo::missing_bytes, next_piece, only_ascii, pace::FIRST_PIECE, room::too_long};
use crate::{Dialect, ms, talk::Conversation};

/// An echo that is not as typed may be an editor's own way of drawing, so it is awaited only this long.
const ECHO_REST: Duration = ms(200);
/// One that is right so far, and that of cmd.exe, is sure to go on, however busy its machine.
const SURE_ECHO_REST: Duration = ms(2000);
/// With no echo to wait for, a shell gets this long after each piece to show that it has run its line.
const PROMPT_TIME: Duration = ms(50);

impl Conversation {
    pub(super) async fn type_unchecked(&mut self, line: &mut Typing<'_>, prompt: &Row) -> Result<Cursor, Failure> {
        let start = self.watch.transcript.end();
        let is_marked = line.listener == Dialect::Posix && (line.is_command || !self.has_terminal());
        if self.is_serial_like() {
            self.job().update(|progress| progress.is_unverified = progress.is_unverified || line.is_command);
        } else if is_marked || line.listener == Dialect::PowerShell {
            return self.enter(line, line.text).await.map(|()| start);
        }
        // With no marker to tell where the answer starts, the echo has to be out of the way first.
        self.memory.left_typed = Some(self.snapshot().epoch);
        let most_bytes = if self.may_overflow(line) { FIRST_PIECE } else { usize::MAX };
        while line.sent < line.text.len() {
            let piece = next_piece(&line.text[line.sent..], most_bytes, false);
            line.sent += piece.len();
            if !self.type_piece(piece, line, prompt).await? && line.is_at_prompt() {
                self.check_unmatched(line, prompt).await?;
            }
            line.proven = line.sent;
        }
        if self.is_serial_like() {
            return self.enter(line, "").await.map(|()| start);
        }
        let (typed, has_echo) =
            (self.watch.transcript.end(), self.watch.transcript.end() > start || line.text.is_empty());
        let is_wrapped = line.is_at_prompt() && self.row().left.is_empty();
        self.enter(line, "").await?;
        // With no echo, the next line is already the answer. So it may be after a full row.
        if !has_echo || is_wrapped {
            return Ok(typed);
        }
        Ok(self.end_of_line(SURE_ECHO_REST).await?.unwrap_or(typed))
    }

    /// Whether the console shows the line so far.
    async fn type_piece(&mut self, piece: &str, line: &Typing<'_>, prompt: &Row) -> Result<bool, Failure> {
        let bytes = self.session.options().encoding.encode(piece).0;
        if self.is_serial_like() {
            self.say_slowly(&bytes).await?;
            if self.may_overflow(line) {
                self.pause(PROMPT_TIME).await?;
            }
            return Ok(false);
        }
        self.say(&bytes).await?;
        let expected = prompt.left.clone() + &line.text[..line.sent];
        let is_echoed = |talk: &Self| match line.listener {
            _ if talk.shows(&expected, line) => talk.now(true),
            Dialect::Cmd => talk.after(SURE_ECHO_REST, false),
            Dialect::Prompt if talk.echo_stops_at(line, prompt).is_some() => talk.after(SURE_ECHO_REST, false),
            _ => talk.after(ECHO_REST, false),
        };
        let limit = if line.listener == Dialect::Cmd || line.is_at_prompt() { SURE_ECHO_REST } else { ECHO_REST };
        Ok(self.until(5 * limit, is_echoed).await? == Some(true))
    }

    /// How much of a command has come back, if that is some of it and nothing else.
    fn echo_stops_at(&self, line: &Typing, prompt: &Row) -> Option<usize> {
        let shown = self.shown();
        let echo = shown.strip_prefix(&prompt.left).filter(|echo| line.is_command && line.text.starts_with(echo))?;
        (1..line.sent).contains(&echo.len()).then_some(echo.len())
    }

    /// Fails, with the line empty again, if what came back shows that the prompt does not hold it.
    async fn check_unmatched(&mut self, line: &Typing<'_>, prompt: &Row) -> Result<(), Failure> {
        let typed = &line.text[..line.sent];
        let is_echoed = missing_bytes(&self.shown(), typed).is_some();
        if !is_echoed && self.may_have_ended() {
            self.await_successor().await?;
        }
        self.check_listener(line, prompt, typed).await?;
        let failure = match self.echo_stops_at(line, prompt).filter(|_| !self.is_serial_like()) {
            _ if self.has_dropped_non_ascii(typed, prompt) => only_ascii(),
            Some(limit) => too_long(line.text.len(), limit),
            None if self.may_overflow(line) && self.has_prompted_again(prompt, typed, line.proven) => {
                Failure::new(Cause::DamagedLine, "a prompt came while the command was being typed")
            }
            None => return Ok(()),
        };
        self.clear_attempt(line, prompt, false).await.and(Err(failure))
    }
}
