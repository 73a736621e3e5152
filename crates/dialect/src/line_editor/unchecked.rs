//! Typing on a link that loses nothing, and at a console that has no echo.

use boardhand_console::{Cursor, Row};
use boardhand_session::{Cause, Failure};

use super::{
    TypedLine,
    clear::clear_attempt,
    echo::{has_dropped_non_ascii, missing_bytes, shown_text, shows},
    enter::{end_of_line, send_with_enter},
    listener::{await_other_prompt, check_listener, may_have_ended},
    next_piece,
    pace::FIRST_PIECE,
    room::{has_prompted_again, may_overflow, only_ascii, too_long},
    send::send_slowly,
};
use crate::{
    conversation::Conversation,
    timing::{OVERFLOW_PROMPT, SURE_ECHO, UNCHECKED_ECHO},
};

pub(super) async fn type_unchecked(
    c: &mut Conversation,
    line: &mut TypedLine<'_>,
    prompt: &Row,
) -> Result<Cursor, Failure> {
    let start = c.transcript().end();
    let is_marked = line.rules.verifies_command && (line.is_command || !c.has_terminal());
    if c.may_lose_bytes() {
        c.job().update(|progress| progress.is_unverified = progress.is_unverified || line.is_command);
    } else if is_marked || line.rules.redraws_line {
        return send_with_enter(c, line, line.text).await.map(|()| start);
    }
    // With no marker to tell where the answer starts, the echo has to be out of the way first.
    c.mark_line_typed();
    let most_bytes = if may_overflow(c, line) { FIRST_PIECE } else { usize::MAX };
    while line.sent < line.text.len() {
        let piece = next_piece(&line.text[line.sent..], most_bytes, false);
        line.sent += piece.len();
        if !type_piece(c, piece, line, prompt).await? && line.is_at_prompt() {
            check_unmatched(c, line, prompt).await?;
        }
        line.proven = line.sent;
    }
    if c.may_lose_bytes() {
        return send_with_enter(c, line, "").await.map(|()| start);
    }
    let (typed, has_echo) = (c.transcript().end(), c.transcript().end() > start || line.text.is_empty());
    let is_wrapped = line.is_at_prompt() && c.row().left.is_empty();
    send_with_enter(c, line, "").await?;
    // With no echo, the next line is already the answer. So it may be after a full row.
    if !has_echo || is_wrapped {
        return Ok(typed);
    }
    Ok(end_of_line(c, c.scale(SURE_ECHO)).await?.unwrap_or(typed))
}

/// Whether the console shows the line so far.
async fn type_piece(c: &mut Conversation, piece: &str, line: &TypedLine<'_>, prompt: &Row) -> Result<bool, Failure> {
    let bytes = c.session().options().encoding.encode(piece).0;
    if c.may_lose_bytes() {
        send_slowly(c, &bytes).await?;
        if may_overflow(c, line) {
            c.pause(OVERFLOW_PROMPT).await?;
        }
        return Ok(false);
    }
    c.send(&bytes).await?;
    let expected = prompt.left.clone() + &line.text[..line.sent];
    let is_echoed = |c: &Conversation| {
        if shows(c, &expected, line) {
            return c.now(true);
        }
        let is_sure =
            line.rules.echoes_exactly || (line.rules.is_unknown_program && echo_stops_at(c, line, prompt).is_some());
        c.after(if is_sure { SURE_ECHO } else { UNCHECKED_ECHO }, false)
    };
    let limit = if line.rules.echoes_exactly || line.is_at_prompt() { SURE_ECHO } else { UNCHECKED_ECHO };
    Ok(c.until(5 * limit, is_echoed).await? == Some(true))
}

/// How much of a command has come back, if that is some of it and nothing else.
fn echo_stops_at(c: &Conversation, line: &TypedLine, prompt: &Row) -> Option<usize> {
    let shown = shown_text(c);
    let echo = shown.strip_prefix(&prompt.left).filter(|echo| line.is_command && line.text.starts_with(echo))?;
    (1..line.sent).contains(&echo.len()).then_some(echo.len())
}

/// Fails, with the line empty again, if what came back shows that the prompt does not hold it.
async fn check_unmatched(c: &mut Conversation, line: &TypedLine<'_>, prompt: &Row) -> Result<(), Failure> {
    let typed = &line.text[..line.sent];
    let is_echoed = missing_bytes(&shown_text(c), typed).is_some();
    if !is_echoed && may_have_ended(c) {
        await_other_prompt(c).await?;
    }
    check_listener(c, line, prompt, typed).await?;
    let failure = match echo_stops_at(c, line, prompt).filter(|_| !c.may_lose_bytes()) {
        _ if has_dropped_non_ascii(c, typed, prompt) => only_ascii(),
        Some(limit) => too_long(line.text.len(), limit),
        None if may_overflow(c, line) && has_prompted_again(c, prompt, typed, line.proven) => {
            Failure::new(Cause::DamagedLine, "a prompt came while the command was being typed")
        }
        None => return Ok(()),
    };
    clear_attempt(c, line, prompt, false).await.and(Err(failure))
}
