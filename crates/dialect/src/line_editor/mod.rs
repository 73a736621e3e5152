//! Typing a line so that it is entered exactly as written, or not at all.
//!
//! The line goes out in pieces, and Enter follows only when its whole echo has come back. Until
//! then nothing has run, so after a mismatch the line is cleared and typed again.

mod clear;
mod damage;
mod echo;
mod editor;
mod enter;
mod erase;
mod guard;
mod listener;
mod pace;
mod retry;
mod room;
mod rules;
mod send;
mod unchecked;

use std::time::Duration;

use boardhand_console::{Cursor, Encoding, Row};
use boardhand_session::{Cause, Failure};

pub use self::clear::abandon_line;
use self::{
    clear::{clear_attempt, leave_log_row, redraw_after_log},
    damage::{is_echo_hidden, note_any_damage},
    echo::{shown_text, shows},
    enter::press_enter,
    guard::{check_early_enter, guard_for, is_near_enter, unguard},
    listener::check_listener,
    pace::{FIRST_PIECE, Pace},
    retry::{Miss, diagnose_miss, prepare_retry},
    room::{has_prompted_again, may_overflow},
    send::send_paced,
    unchecked::type_unchecked,
};
pub(crate) use self::{
    clear::{clear_redrawn, clearing_keys, count_retype, erase_unread_answer, interrupt_line, is_at_firmware},
    damage::saw_damage,
    echo::{is_damaged_prompt, resembles, still_shows},
    editor::{
        EchoSource, LineEditor, MAX_TESTS, answers_keys, backspace, is_only_damage, select_editor, test_line_editor,
    },
    enter::{mark_not_executed, send_with_enter},
    erase::{ExpectedProfile, empty_line},
    listener::{check_repl_listens, is_foreign, is_standalone, prompt_changed},
    pace::{limit_bursts, row_margin},
    room::{only_ascii, test_line_length},
    rules::LineRules,
    send::{enter_secret, send_slowly},
};
use crate::{conversation::Conversation, debug, log::loggable, prompt_shape::as_redrawn, timing::ECHO_SETTLE};

/// Undoes a byte that the wire turned into Ctrl-S.
const CTRL_Q: &[u8] = b"\x11";

/// A line to type, and how its attempts have gone so far.
pub(crate) struct TypedLine<'a> {
    text: &'a str,
    rules: LineRules,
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

impl<'a> TypedLine<'a> {
    /// A line of our own.
    pub(crate) fn new(text: &'a str, rules: LineRules) -> Self {
        Self { text, rules, is_command: false, echoed: Vec::new(), filtered: 0, sent: 0, proven: 0, first_pace: None }
    }

    pub(crate) fn command(text: &'a str, rules: LineRules) -> Self {
        Self { is_command: true, ..Self::new(text, rules) }
    }
}

/// Whether each line's echo is checked before its Enter, whatever the dialect.
pub(crate) fn checks_every_echo(c: &Conversation) -> bool {
    c.settings().has_echo && c.may_lose_bytes()
}

/// How long a silence means that an echo is not coming.
pub(crate) fn echo_timeout(c: &Conversation) -> Duration {
    c.state::<Pace>().echo_timeout()
}

/// Types and enters a line, and returns the cursor at which its answer starts.
pub(crate) async fn enter_line(c: &mut Conversation, mut line: TypedLine<'_>) -> Result<Cursor, Failure> {
    loop {
        if let Some(answer) = try_line(c, &mut line).await? {
            return Ok(answer);
        }
    }
}

/// One attempt. After `None` nothing has run, and the line is empty again.
pub(crate) async fn try_line(c: &mut Conversation, line: &mut TypedLine<'_>) -> Result<Option<Cursor>, Failure> {
    let encoding = c.session().options().encoding;
    if encoding.encode(line.text).2 {
        return Err(unwritable(encoding));
    }
    c.catch_up().await?;
    if line.is_at_prompt() {
        leave_log_row(c).await?;
    }
    c.complete_known_prompt();
    let prompt = c.row();
    check_listener(c, line, &prompt, "").await?;
    (line.sent, line.proven) = (0, 0);
    line.first_pace.get_or_insert_with(|| c.state::<Pace>().clone());
    if !line.rules.has_markers {
        c.session().expect_echo(line.text, "");
    }
    if !(checks_every_echo(c) || (c.settings().has_echo && line.rules.cuts_long_lines)) {
        debug!("typing a line of {} bytes without checking its echo", line.text.len());
        return type_unchecked(c, line, &prompt).await.map(Some);
    }

    let guard = guard_for(c, line);
    let text = [guard, line.text, padding(c, &prompt, line)].concat();
    debug!("typing a line of {} bytes in pieces of up to {}, checking each echo", text.len(), c.state::<Pace>().piece);
    c.mark_line_typed();
    let typed_at = c.snapshot().end;
    let miss = if type_checked(c, &text, line, &prompt).await? {
        // An editor may end a full row a moment after its last character, which is not the echo of Enter.
        if line.is_at_prompt() && prompt.left.len() + text.len() + 2 >= usize::from(c.session().size().cols) {
            c.until(2 * ECHO_SETTLE, |c| c.after(ECHO_SETTLE, ())).await?;
        }
        let known = c.known_prompt().map(str::to_owned).filter(|known| resembles(&prompt.left, known));
        if !guard.is_empty() && !unguard(c, line.text, &prompt).await? {
            Miss::Garbled
        } else if let Some(answer) = press_enter(c, line, known.as_ref().unwrap_or(&prompt.left)).await? {
            c.state_mut::<Pace>().succeeded();
            return Ok(Some(answer));
        } else {
            Miss::Lost(1)
        }
    } else if is_echo_hidden(c, &prompt, typed_at) && !line.is_at_prompt() {
        debug!("a damaged escape sequence has hidden the echo");
        saw_damage(c);
        abandon_line(c).await?;
        let noisy = || Failure::new(Cause::NoisyLine, "the line's echo stayed hidden, so Enter was never pressed");
        return c.state_mut::<Pace>().garbled().then_some(None).ok_or_else(noisy);
    } else if let Err(failure) = check_early_enter(c, line, guard, &prompt) {
        saw_damage(c);
        // What followed that Enter is still in the line. If clearing it fails too, the first failure is the
        // more useful.
        if let Err(second) = clear_attempt(c, line, &prompt, false).await {
            debug!("could not clear the line: {:?}", loggable(&second));
        }
        return Err(failure);
    } else {
        diagnose_miss(c, &(prompt.left.clone() + &text[..line.sent]))
    };
    prepare_retry(c, line, guard, &prompt, miss).await.map(|()| None)
}

/// Blanks that take a shell's line past the end of a row. BusyBox ends a full row with a
/// newline, which could be taken for the echo of Enter.
fn padding(c: &Conversation, prompt: &Row, line: &TypedLine) -> &'static str {
    let cols = usize::from(c.session().size().cols);
    let free = (cols - (prompt.left.chars().count() + line.text.len()) % cols) % cols;
    if line.rules.pads_full_row && free < 3 { &"   "[..=free] } else { "" }
}

/// Whether all of `text` came back.
async fn type_checked(
    c: &mut Conversation,
    text: &str,
    line: &mut TypedLine<'_>,
    prompt: &Row,
) -> Result<bool, Failure> {
    let most_bytes = c.state::<Pace>().piece.min(if may_overflow(c, line) { FIRST_PIECE } else { usize::MAX });
    while line.sent < text.len() {
        let is_careful = c.state::<Pace>().is_careful || line.rules.guards_with_comment;
        let piece = next_piece(&text[line.sent..], most_bytes, is_careful);
        line.sent += piece.len();
        let expected = |c: &Conversation| as_redrawn(&prompt.left, &shown_text(c)).to_owned() + &text[..line.sent];
        send_paced(c, &c.session().options().encoding.encode(piece).0).await?;
        let (sent_at, timeout) = (c.sent_at(), echo_timeout(c) + c.wire_time(piece.len()));
        let is_echoed = c.until(4 * timeout, |c| match shows(c, &expected(c), line) {
            true => c.now(true),
            false => c.after(timeout, false),
        });
        if is_echoed.await? != Some(true) {
            let may_redraw = line.is_at_prompt() && !has_prompted_again(c, prompt, text, line.proven);
            if may_redraw && redraw_after_log(c, |c| shows(c, &expected(c), line)).await? {
                line.proven = line.sent;
                continue;
            }
            note_any_damage(c, &expected(c));
            return Ok(false);
        }
        c.state_mut::<Pace>().echoed_in(sent_at.elapsed());
        line.proven = line.sent;
    }
    Ok(true)
}

pub(crate) fn unwritable(encoding: &'static Encoding) -> Failure {
    Failure::new(Cause::InvalidCommand, format!("the command cannot be written in {}", encoding.name()))
}

/// With `is_careful`, a byte that could become Enter goes out alone, once all before it has been echoed.
fn next_piece(text: &str, most_bytes: usize, is_careful: bool) -> &str {
    let is_alone = is_careful && text.starts_with(is_near_enter);
    let ends = |(at, char): &(usize, char)| *at >= most_bytes || is_alone || (is_careful && is_near_enter(*char));
    &text[..text.char_indices().skip(1).find(ends).map_or(text.len(), |(at, _)| at)]
}
