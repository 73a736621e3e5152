//! Typing a line so that it is entered exactly as written, or not at all.
//!
//! The line goes out in pieces, and Enter follows only when its whole echo has come back. Until
//! then nothing has run, so after a mismatch the line is cleared and typed again.

mod clear;
mod damage;
mod echo;
mod editor;
mod enter;
mod guard;
mod listener;
mod pace;
mod program;
mod room;
mod unchecked;

use boardhand_console::{Cursor, Encoding, Row};
use boardhand_session::{Cause, Failure, JobKind};
use boardhand_triage::{Prompt, State};

use self::{echo::missing_bytes, guard::is_near_enter, pace::FIRST_PIECE, room::too_long};
pub(crate) use self::{
    echo::resembles,
    editor::{Echoer, LineEditor, MAX_TESTS},
    pace::Pace,
    program::Program,
    room::only_ascii,
};
use crate::{
    Dialect, ms,
    talk::{Conversation, crashed},
};

/// Undoes a byte that the wire turned into Ctrl-S.
const CTRL_Q: &[u8] = b"\x11";
/// Attempts that bring no echo at all, or stop at the same length, before that is taken as the rule.
const SAME_RESULTS: usize = 4;
/// No bootloader's line is shorter than this.
const MIN_LIMIT: usize = 60;

/// A line, and what listens to it.
pub(crate) struct Typing<'a> {
    text: &'a str,
    listener: Dialect,
    /// Whether its Enter starts the caller's command.
    is_command: bool,
    /// How many characters came back in each failed attempt whose echo merely stopped.
    echoed: Vec<usize>,
    /// Attempts in which only the ASCII came back.
    filtered: usize,
    /// How many bytes of this attempt have gone out, and how many of them are known to have arrived.
    sent: usize,
    proven: usize,
    /// The pace before the first attempt.
    first_pace: Option<Pace>,
}

impl<'a> Typing<'a> {
    /// A line of our own. [`Dialect::Prompt`] stands for any listener that is not known better.
    pub(crate) fn new(text: &'a str, listener: Dialect) -> Self {
        Self {
            text,
            listener,
            is_command: false,
            echoed: Vec::new(),
            filtered: 0,
            sent: 0,
            proven: 0,
            first_pace: None,
        }
    }

    pub(crate) fn command(text: &'a str, listener: Dialect) -> Self {
        Self { is_command: true, ..Self::new(text, listener) }
    }
}

/// How an attempt has failed.
#[derive(Clone, Copy)]
enum Miss {
    /// This many bytes did not come back, or not in time.
    Lost(usize),
    Garbled,
    /// Other lines came between.
    Unclear,
}

impl Conversation {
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
        self.check_listener(line, &prompt, "").await?;
        (line.sent, line.proven) = (0, 0);
        line.first_pace.get_or_insert_with(|| self.memory.pace.clone());
        if !matches!(line.listener, Dialect::Posix | Dialect::PowerShell) {
            self.session.expect_echo(line.text, "");
        }
        if !self.checks_echo(line.listener) {
            return self.type_unchecked(line, &prompt).await.map(Some);
        }

        let guard = self.guard(line);
        let text = [guard, line.text, self.padding(&prompt, line)].concat();
        self.memory.left_typed = Some(self.snapshot().epoch);
        let typed_at = self.snapshot().end;
        let miss = if self.type_checked(&text, line, &prompt).await? {
            let known = self.memory.prompt.clone().filter(|known| resembles(&prompt.left, known));
            if !guard.is_empty() && !self.unguard(line.text, &prompt).await? {
                Miss::Garbled
            } else if let Some(answer) = self.press_enter(line, known.as_ref().unwrap_or(&prompt.left)).await? {
                self.memory.pace.succeeded();
                return Ok(Some(answer));
            } else {
                Miss::Lost(1)
            }
        } else if self.is_echo_hidden(&prompt, typed_at) && !line.is_at_prompt() {
            self.saw_damage();
            self.abandon_line().await?;
            let noisy = || Failure::new(Cause::NoisyLine, "the line's echo stayed hidden, so Enter was never pressed");
            return self.memory.pace.garbled().then_some(None).ok_or_else(noisy);
        } else if let Err(failure) = self.check_early_enter(line, guard, &prompt) {
            self.saw_damage();
            // What followed that Enter is in the line. The first failure says more than one of clearing it.
            self.clear_attempt(line, &prompt, false).await.ok();
            return Err(failure);
        } else {
            self.miss(&(prompt.left.clone() + &text[..line.sent]))
        };
        self.recover(line, guard, &prompt, miss).await.map(|()| None)
    }

    /// Why the console does not show `expected`.
    fn miss(&self, expected: &str) -> Miss {
        let shown = self.shown();
        match missing_bytes(expected, &shown) {
            // A FIFO that is full loses the end of a piece, and noise any byte of it.
            Some(1) if !expected.starts_with(&shown) => Miss::Garbled,
            Some(bytes) => Miss::Lost(bytes),
            None if self.heard.is_empty() => Miss::Garbled,
            None => Miss::Unclear,
        }
    }

    /// Blanks that take a shell's line past the end of a row. BusyBox ends a full row with a
    /// newline, which could be taken for the echo of Enter.
    fn padding(&self, prompt: &Row, line: &Typing) -> &'static str {
        let cols = usize::from(self.session.size().cols);
        let free = (cols - (prompt.left.chars().count() + line.text.len()) % cols) % cols;
        if line.listener == Dialect::Posix && free < 3 { &"   "[..=free] } else { "" }
    }

    /// Whether all of `text` came back.
    async fn type_checked(&mut self, text: &str, line: &mut Typing<'_>, prompt: &Row) -> Result<bool, Failure> {
        let most_bytes = self.memory.pace.piece.min(if self.may_overflow(line) { FIRST_PIECE } else { usize::MAX });
        while line.sent < text.len() {
            let is_wary = self.memory.pace.is_wary || line.listener == Dialect::Bootloader;
            let piece = next_piece(&text[line.sent..], most_bytes, is_wary);
            line.sent += piece.len();
            let expected = prompt.left.clone() + &text[..line.sent];
            self.say_paced(&self.session.options().encoding.encode(piece).0).await?;
            let (sent_at, patience) = (self.spoke_at, self.memory.pace.patience() + self.wire_time(piece.len()));
            let is_echoed = self.until(4 * patience, |talk| match talk.shows(&expected, line) {
                true => talk.now(true),
                false => talk.after(patience, false),
            });
            if is_echoed.await? != Some(true) {
                self.note_any_damage(&expected);
                return Ok(false);
            }
            self.memory.pace.echoed_in(sent_at.elapsed());
            line.proven = line.sent;
        }
        Ok(true)
    }

    /// Sends `bytes` once the receiver has had its time for those before them.
    async fn say_paced(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.await_pace().await?;
        self.memory.pace.sent(bytes.len());
        self.say(bytes).await
    }

    async fn await_pace(&mut self) -> Result<(), Failure> {
        match self.memory.pace.wait() {
            Some(time) => self.pause(time).await,
            None => Ok(()),
        }
    }

    /// How long `bytes` take on the wire.
    pub(crate) fn wire_time(&self, bytes: usize) -> std::time::Duration {
        let baud = self.snapshot().link.uart().map_or(115_200, |uart| uart.baud());
        ms(1000) * (10 * bytes) as u32 / baud.max(1)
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
    async fn recover(&mut self, line: &mut Typing<'_>, guard: &str, prompt: &Row, miss: Miss) -> Result<(), Failure> {
        match (self.snapshot().state, self.snapshot().prompt) {
            (State::Crashed, _) => return Err(crashed()),
            (State::Booting, _) | (_, Some(Prompt::Countdown)) => {
                self.memory.left_typed = None;
                return Err(Failure::new(Cause::Changed, "the board went down while the command was being typed"));
            }
            _ => {}
        }
        let (shown, is_silent) = (self.shown(), self.heard.is_empty() && self.row() == *prompt);
        let echo = shown.strip_prefix(&prompt.left).and_then(|echo| echo.strip_prefix(guard));
        line.echoed.extend(echo.filter(|echo| line.text.starts_with(echo)).map(str::len));
        line.filtered +=
            usize::from(line.is_at_prompt() && self.has_dropped_non_ascii(&line.text[..line.sent], prompt));
        self.memory.silent_attempts = if is_silent { self.memory.silent_attempts + 1 } else { 0 };
        if let Miss::Lost(bytes) = miss {
            self.memory.pace.overran(bytes);
        }
        self.clear_attempt(line, prompt, is_silent).await?;

        let may_go_on =
            if matches!(miss, Miss::Garbled) { self.memory.pace.garbled() } else { self.memory.pace.failed() };
        let longest = line.echoed.iter().copied().max().unwrap_or(0);
        let stops_at_limit = line.echoed.iter().filter(|echoed| **echoed == longest).count() >= SAME_RESULTS - 1;
        let what = if self.job().kind == JobKind::Command { "the command" } else { "a line" };
        Err(if self.memory.silent_attempts > SAME_RESULTS {
            self.memory.silent_attempts = 0;
            Failure::new(Cause::NoEcho, format!("{what} was typed and not echoed, so Enter was never pressed"))
        } else if line.filtered >= SAME_RESULTS - 1 {
            self.excuse_failures(line);
            only_ascii()
        } else if stops_at_limit && (MIN_LIMIT..line.text.len()).contains(&longest) && line.listener != Dialect::Posix {
            self.excuse_failures(line);
            too_long(line.text.len(), longest)
        } else if may_go_on {
            return Ok(());
        } else {
            Failure::new(Cause::NoisyLine, format!("{what} never came back as typed, so Enter was never pressed"))
        })
    }

    /// The failures of `line` were the console's refusal of it, and no fault of the wire.
    fn excuse_failures(&mut self, line: &mut Typing) {
        if let Some(pace) = line.first_pace.take() {
            self.memory.pace = pace;
        }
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
