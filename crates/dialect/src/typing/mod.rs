//! Typing a line so that it is entered exactly as written, or not at all.
//!
//! The line goes out in pieces, and Enter follows only when its whole echo has come back. Until
//! then nothing has run, so after a mismatch the line is cleared and typed again.

mod clear;
mod damage;
mod echo;
mod enter;
mod guard;
mod pace;

use boardhand_console::{Cursor, Encoding, Row};
use boardhand_session::{Cause, Failure, JobKind};
use boardhand_triage::{Prompt, State};
use tokio::time::Instant;

use self::guard::is_near_enter;
pub(crate) use self::pace::Pace;
use crate::{
    Dialect, ms,
    talk::{Talk, crashed},
};

/// Attempts that bring no echo at all, or stop at the same length, before that is taken as the rule.
const SAME_RESULTS: usize = 4;
/// No bootloader's line is shorter than this.
const SHORTEST_LIMIT: usize = 60;

/// A line, and what listens to it.
pub(crate) struct Typing<'a> {
    text: &'a str,
    listener: Dialect,
    /// Whether its Enter starts the caller's command.
    is_command: bool,
    /// How many characters came back in each failed attempt whose echo merely stopped.
    echoed: Vec<usize>,
}

impl<'a> Typing<'a> {
    /// A line of our own. [`Dialect::Prompt`] stands for any listener that is not known better.
    pub(crate) fn new(text: &'a str, listener: Dialect) -> Self {
        Self { text, listener, is_command: false, echoed: Vec::new() }
    }

    pub(crate) fn command(text: &'a str, listener: Dialect) -> Self {
        Self { is_command: true, ..Self::new(text, listener) }
    }
}

impl Talk {
    /// Whether a line's echo is checked before its Enter. A bootloader's always is, as it cuts long lines.
    pub(crate) fn checks_echo(&self, listener: Dialect) -> bool {
        self.settings.has_echo && (self.is_serial_like() || listener == Dialect::Bootloader)
    }

    /// Types and enters a line, and returns the cursor at which its answer starts.
    pub(crate) async fn enter_line(&mut self, mut line: Typing<'_>) -> Result<Cursor, Failure> {
        loop {
            if let Some(answer) = self.try_line(&mut line).await? {
                return Ok(answer);
            }
        }
    }

    /// One attempt. After `None` nothing has run, and the line is empty again.
    pub(crate) async fn try_line(&mut self, line: &mut Typing<'_>) -> Result<Option<Cursor>, Failure> {
        let encoding = self.session.options().encoding;
        if encoding.encode(line.text).2 {
            return Err(unwritable(encoding));
        }
        self.forget().await?;
        let prompt = self.row();
        if !matches!(line.listener, Dialect::Posix | Dialect::PowerShell) {
            self.session.expect_echo(line.text, "");
        }
        if !self.checks_echo(line.listener) {
            return self.type_unchecked(line, &prompt).await.map(Some);
        }

        let guard = self.guard(line);
        let text = [guard, line.text, self.padding(&prompt, line)].concat();
        self.memory.left_typed = Some(self.glance().epoch);
        if !self.type_checked(&text, line, &prompt).await? {
            self.check_early_enter(line, guard, &prompt)?;
        } else if (guard.is_empty() || self.unguard(line.text, &prompt).await?)
            && let Some(answer) = self.press_enter(line).await?
        {
            self.memory.pace.succeeded();
            return Ok(Some(answer));
        }
        self.recover(line, guard, &prompt).await.map(|()| None)
    }

    /// Blanks that take a shell's line past the end of a row. BusyBox ends a full row with a
    /// newline, which could be taken for the echo of Enter.
    fn padding(&self, prompt: &Row, line: &Typing) -> &'static str {
        let cols = usize::from(self.session.size().cols);
        let free = (cols - (prompt.left.chars().count() + line.text.len()) % cols) % cols;
        if line.listener == Dialect::Posix && free < 3 { &"   "[..=free] } else { "" }
    }

    /// Whether all of `text` came back.
    async fn type_checked(&mut self, text: &str, line: &Typing<'_>, prompt: &Row) -> Result<bool, Failure> {
        let mut typed = 0;
        while typed < text.len() {
            let is_wary = self.memory.pace.is_wary || line.listener == Dialect::Bootloader;
            let piece = next_piece(&text[typed..], self.memory.pace.piece, is_wary);
            typed += piece.len();
            let expected = prompt.left.clone() + &text[..typed];
            let (sent_at, patience) = (Instant::now(), self.memory.pace.patience() + self.wire_time(piece.len()));
            self.say(&self.session.options().encoding.encode(piece).0).await?;
            let is_echoed = self.until(4 * patience, |talk| match talk.shows(&expected, line) {
                true => talk.now(true),
                false => talk.after(patience, false),
            });
            if is_echoed.await? != Some(true) {
                self.note_any_damage(&expected);
                return Ok(false);
            }
            self.memory.pace.echoed_in(sent_at.elapsed());
        }
        Ok(true)
    }

    /// How long `bytes` take on the wire.
    pub(crate) fn wire_time(&self, bytes: usize) -> std::time::Duration {
        let baud = self.glance().link.uart().map_or(115_200, |uart| uart.baud());
        ms(1000) * (10 * bytes) as u32 / baud.max(1)
    }

    /// For a link that loses nothing, and for a console that has no echo.
    async fn type_unchecked(&mut self, line: &Typing<'_>, prompt: &Row) -> Result<Cursor, Failure> {
        let start = self.watch.transcript.end();
        if self.is_serial_like() {
            self.job().update(|progress| progress.is_unverified = progress.is_unverified || line.is_command);
            self.memory.left_typed = Some(self.glance().epoch);
            self.say_slowly(&self.session.options().encoding.encode(line.text).0).await?;
            return self.enter(line, "").await.map(|()| start);
        }
        let is_marked = line.listener == Dialect::Posix && (line.is_command || !self.has_terminal());
        if is_marked || line.listener == Dialect::PowerShell {
            return self.enter(line, line.text).await.map(|()| start);
        }
        // With no marker to tell where the answer starts, the echo has to be out of the way first.
        self.memory.left_typed = Some(self.glance().epoch);
        self.say(&self.session.options().encoding.encode(line.text).0).await?;
        let expected = prompt.left.clone() + line.text;
        // cmd.exe is sure to echo, however busy its machine.
        let rest = ms(if line.listener == Dialect::Cmd { 2000 } else { 200 });
        let is_echoed = |talk: &Self| if talk.shows(&expected, line) { talk.now(()) } else { talk.after(rest, ()) };
        self.until(5 * rest, is_echoed).await?;
        let (typed, has_echo) =
            (self.watch.transcript.end(), self.watch.transcript.end() > start || line.text.is_empty());
        self.enter(line, "").await?;
        // With no echo, the next line is already the answer.
        Ok(if has_echo { self.end_of_line(ms(2000)).await?.unwrap_or(typed) } else { typed })
    }

    /// Sends what cannot be checked, slowly enough for a small FIFO.
    pub(crate) async fn say_slowly(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        for piece in bytes.chunks(self.memory.pace.piece.min(4)) {
            self.say(piece).await?;
            self.pause(self.wire_time(piece.len()) + ms(5)).await?;
        }
        Ok(())
    }

    /// Types a secret at the prompt that has just asked for it.
    pub(crate) async fn enter_secret(&mut self, secret: &str) -> Result<(), Failure> {
        let (bytes, encoding, is_changed) = self.session.options().encoding.encode(secret);
        if is_changed {
            let message = format!("the password or key cannot be written in {}; it was not sent", encoding.name());
            return Err(Failure::new(Cause::InvalidCommand, message));
        }
        self.forget().await?;
        self.session.mask_echo(&bytes);
        self.say_slowly(&bytes).await?;
        self.say(self.settings.enter.as_bytes()).await
    }

    /// Clears the line after a failed attempt, unless there is no point in another.
    async fn recover(&mut self, line: &mut Typing<'_>, guard: &str, prompt: &Row) -> Result<(), Failure> {
        match (self.glance().state, self.glance().prompt) {
            (State::Crashed, _) => return Err(crashed()),
            (State::Booting, _) | (_, Some(Prompt::Countdown)) => {
                self.memory.left_typed = None;
                return Err(Failure::new(Cause::Changed, "the board went down while the command was being typed"));
            }
            _ => {}
        }
        let row = self.row();
        let is_silent = self.heard.is_empty() && row == *prompt;
        let echo = row.left.strip_prefix(&prompt.left).and_then(|echo| echo.strip_prefix(guard));
        line.echoed.extend(echo.filter(|echo| line.text.starts_with(echo)).map(str::len));
        self.memory.silent_attempts = if is_silent { self.memory.silent_attempts + 1 } else { 0 };
        self.clear_line(line.listener, prompt, is_silent).await?;

        let may_go_on = self.memory.pace.failed();
        let longest = line.echoed.iter().copied().max().unwrap_or(0);
        let stops_at_limit = line.echoed.iter().filter(|echoed| **echoed == longest).count() >= SAME_RESULTS - 1;
        let what = if self.job().kind == JobKind::Command { "the command" } else { "a line" };
        Err(if self.memory.silent_attempts > SAME_RESULTS {
            self.memory.silent_attempts = 0;
            Failure::new(Cause::NoEcho, format!("{what} was typed and not echoed, so Enter was never pressed"))
        } else if stops_at_limit
            && (SHORTEST_LIMIT..line.text.len()).contains(&longest)
            && line.listener != Dialect::Posix
        {
            self.memory.pace = Pace::default();
            let length = line.text.len();
            Failure::new(
                Cause::LineTooLong,
                format!("the command has {length} characters, and this console takes {longest}"),
            )
        } else if may_go_on {
            return Ok(());
        } else {
            Failure::new(Cause::NoisyLine, format!("{what} never came back as typed, so Enter was never pressed"))
        })
    }
}

pub(crate) fn unwritable(encoding: &'static Encoding) -> Failure {
    Failure::new(Cause::InvalidCommand, format!("the command cannot be written in {}", encoding.name()))
}

/// If `is_wary`, a byte that could become an Enter goes out alone, when all before it is proven.
fn next_piece(text: &str, most_bytes: usize, is_wary: bool) -> &str {
    let is_alone = is_wary && text.starts_with(is_near_enter);
    let ends = |(at, char): &(usize, char)| *at >= most_bytes || is_alone || (is_wary && is_near_enter(*char));
    &text[..text.char_indices().skip(1).find(ends).map_or(text.len(), |(at, _)| at)]
}
