//! Lines that are too long for a small shell, which runs a full buffer or starts it anew.
//!
//! Neither can be seen in advance. So the length of a long command is first tried with blanks, which do no harm
//! if they run. Where that is impossible, typing stops as soon as a prompt appears.

use boardhand_console::Row;
use boardhand_session::{Cause, Executed, Failure};

use super::{
    CTRL_Q, TypedLine,
    damage::saw_damage,
    echo::shown_text,
    editor::{EchoSource, LineEditor, backspace, count_blanks, key_timeout},
    erase::{empty_line, erase_key},
    pace::{FIRST_PIECE, Pace},
    send::{send_paced, send_slowly},
};
use crate::{conversation::Conversation, debug};

/// A line of this length fits a buffer of 32 bytes, and needs no test.
const SHORT_LINE: usize = 30;
/// After this many pieces in a row with no echo, the editor is taken to be full.
const MAX_UNECHOED: usize = 2;

/// Fails if a line of `length` blanks shows that the shell cannot hold one.
pub(crate) async fn test_line_length(c: &mut Conversation, length: usize) -> Result<(), Failure> {
    let editor = c.state::<LineEditor>();
    if length <= editor.room.max(SHORT_LINE) || editor.echo_source == EchoSource::Untestable {
        return Ok(());
    }
    let mut rehearsal = rehearse(c, length).await?;
    // Damage to the echo of a Backspace also leaves a few blanks, but not twice the same.
    if matches!(rehearsal, Rehearsal::Dropped(_)) && c.may_lose_bytes() {
        let first = rehearsal;
        rehearsal = rehearse(c, length).await?;
        if rehearsal != first {
            saw_damage(c);
        }
    }
    match rehearsal {
        Rehearsal::Held(room) => c.state_mut::<LineEditor>().room = c.state::<LineEditor>().room.max(room),
        Rehearsal::Dropped(_) if c.session().is_damaging() => {}
        Rehearsal::Dropped(_) | Rehearsal::Overflowed => {
            let message = format!("the command has {length} bytes, and a line of as many blanks overflowed this shell");
            return Err(Failure::new(Cause::LineTooLong, message));
        }
    }
    Ok(())
}

/// What has become of a line of blanks.
#[derive(Clone, Copy, PartialEq)]
enum Rehearsal {
    /// This many were echoed, and erased again.
    Held(usize),
    /// A few were echoed, and could not be erased.
    Dropped(usize),
    Overflowed,
}

async fn rehearse(c: &mut Conversation, length: usize) -> Result<Rehearsal, Failure> {
    debug!("typing {length} blanks, to see whether the line can hold the command");
    c.catch_up().await?;
    c.mark_line_typed();
    let (bare, blanks) = (c.row(), " ".repeat(length));
    let (mut sent, mut echoed, mut unechoed, mut has_run) = (0, 0, 0, false);
    while echoed < length && unechoed < MAX_UNECHOED && !has_run {
        let size = (length - echoed).min(c.state::<Pace>().piece).min(FIRST_PIECE);
        let (from, answer_time) = (c.transcript().end(), key_timeout(c));
        send_paced(c, &blanks.as_bytes()[..size]).await?;
        let count = |c: &Conversation| count_blanks(&c.echo_since(from)).min(size);
        let is_echoed = |c: &Conversation| if count(c) == size { c.now(()) } else { c.after(answer_time, ()) };
        c.until(2 * answer_time, is_echoed).await?;
        has_run = has_prompted_again(c, &bare, &blanks, echoed);
        unechoed = if count(c) == 0 { unechoed + 1 } else { 0 };
        (sent, echoed) = (sent + size, echoed + count(c));
    }
    backspace(c, if has_run { FIRST_PIECE } else { sent }, &bare).await?;
    if c.row() != bare {
        // The echo of the last backspaces may be late.
        backspace(c, 0, &bare).await?;
    }
    c.mark_line_empty();
    // The last blank may have filled the buffer, and the prompt come after its echo.
    has_run |= has_prompted_again(c, &bare, &blanks, 0)
        && shown_text(c).starts_with(&(bare.left.clone() + &blanks[..SHORT_LINE]));
    // Blanks that could not be erased were no longer in the buffer.
    let dropped = if c.lines().is_empty() { c.row().left.len().saturating_sub(bare.left.len()) } else { 0 };
    let rehearsal = match dropped {
        _ if has_run || dropped > SHORT_LINE => Rehearsal::Overflowed,
        1.. if !c.session().is_damaging() => Rehearsal::Dropped(dropped),
        _ => return Ok(Rehearsal::Held(echoed)),
    };
    draw_prompt(c).await?;
    Ok(rehearsal)
}

/// Presses Enter for a fresh prompt, if the row shows something else though the line is empty.
async fn draw_prompt(c: &mut Conversation) -> Result<(), Failure> {
    let prompt = c.state::<LineEditor>().prompt.clone();
    if c.snapshot().line != prompt {
        send_paced(c, c.settings().enter.as_bytes()).await?;
        c.until(key_timeout(c), |c| c.now(()).filter(|_| c.snapshot().line == prompt)).await?;
    }
    Ok(())
}

/// Whether `line` may be more than its shell can hold. It then goes out in pieces so small that
/// what follows a full buffer cannot fill another.
pub(super) fn may_overflow(c: &Conversation, line: &TypedLine) -> bool {
    line.is_at_prompt() && line.text.len() > c.state::<LineEditor>().room
}

/// Whether a prompt has come since `text` was begun at `bare`, other than to draw its first
/// `proven` bytes again.
pub(super) fn has_prompted_again(c: &Conversation, bare: &Row, text: &str, proven: usize) -> bool {
    let (prompt, shown) = (c.state::<LineEditor>().prompt.as_str(), shown_text(c));
    let Some((_, rest)) = shown.rsplit_once(prompt).filter(|_| !prompt.is_empty()) else { return false };
    let is_drawn_again = proven > 0 && rest.starts_with(&text[..proven]);
    let echoed = text.matches(prompt).count() * usize::from(c.settings().has_echo);
    shown.matches(prompt).count() > bare.left.matches(prompt).count() + echoed && !is_drawn_again
}

/// Empties the line at a prompt that may know no other key for that than Backspace, and tells
/// whether it has. Fails if the shell has run the part of `line` that was typed.
pub(super) async fn backspace_command(c: &mut Conversation, line: &TypedLine<'_>, bare: &Row) -> Result<bool, Failure> {
    let (typed, echo_source) = (&line.text[..line.sent.min(line.text.len())], c.state::<LineEditor>().echo_source);
    let has_prompted = |c: &Conversation| has_prompted_again(c, bare, typed, line.proven.min(typed.len()));
    let (has_run, has_echo) = (has_prompted(c), shown_text(c) != bare.left);
    if has_run && echo_source == EchoSource::Untestable {
        send_slowly(c, &erase_key(c).repeat(typed.len())).await?;
        return Err(ran_early(c));
    }
    let knows_other_keys = !c.state::<LineEditor>().may_overflow() && echo_source != EchoSource::Firmware;
    if !has_run && (knows_other_keys || echo_source == EchoSource::Untestable) {
        return Ok(false);
    }
    let mut has_erased = backspace(c, typed.len(), bare).await?;
    // Other text has parted the line from its row, which then shows no erasing.
    if echo_source == EchoSource::Firmware && (!c.lines().is_empty() || c.transcript().rest().kernel.is_some()) {
        has_erased |= empty_line(c).await?;
    }
    if !has_erased && echo_source != EchoSource::Firmware {
        send_paced(c, CTRL_Q).await?;
        has_erased = backspace(c, 0, bare).await?;
    }
    // A shell that no longer answers Backspace is busy running the start of the line.
    if has_run || has_prompted(c) || (has_echo && !has_erased && may_overflow(c, line)) {
        return Err(ran_early(c));
    }
    // A damaged byte may have moved the cursor, and Backspace leaves the text after it.
    let is_empty = echo_source == EchoSource::Firmware || c.row().right.is_empty();
    if is_empty {
        c.mark_line_empty();
    }
    // Erasing across a wrap leaves a row that hides the prompt. An unknown firmware might repeat its last command.
    if has_erased && c.state::<LineEditor>().is_basic() && c.row() != *bare {
        draw_prompt(c).await?;
    }
    Ok(is_empty)
}

fn ran_early(c: &mut Conversation) -> Failure {
    c.mark_line_empty();
    c.job().update(|progress| progress.executed = Executed::Unknown);
    let message = "the shell took the start of the command for a whole line, as it may when its buffer is full; \
                   the rest was erased";
    Failure::new(Cause::DamagedLine, message)
}

/// Whether an editor that ignores what does not fit is full. One that has only missed some keys echoes the next.
pub(super) async fn is_line_full(c: &mut Conversation, line: &TypedLine<'_>) -> Result<bool, Failure> {
    let editor = c.state::<LineEditor>();
    if !line.is_at_prompt() || editor.may_overflow() || editor.echo_source != EchoSource::Firmware {
        return Ok(false);
    }
    let from = c.snapshot().end;
    send_paced(c, b"  ").await?;
    let is_echoed = |c: &Conversation| c.now(()).filter(|_| c.snapshot().end > from && c.row().left.ends_with(' '));
    Ok(c.until(key_timeout(c), is_echoed).await?.is_none())
}

impl TypedLine<'_> {
    /// Whether this is a line for a REPL or a firmware's shell.
    pub(super) fn is_at_prompt(&self) -> bool {
        self.rules.has_tested_editor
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
