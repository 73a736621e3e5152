//! Pressing Enter once, and finding out whether it arrived.
//!
//! Its echo can be damaged too, so a missing newline proves nothing. Any sign that the line was accepted
//! outweighs it.

use std::{sync::LazyLock, time::Duration};

use boardhand_console::{Cursor, MARKER, SHORT_ID_LENGTH, is_marker};
use boardhand_session::{Cause, Executed, Failure, JobKind};
use boardhand_triage::Prompt;
use regex::bytes::Regex;

use super::{TypedLine, damage::saw_damage, echo_timeout, erase::erase_key, pace::Pace, send::await_pace};
use crate::{
    conversation::Conversation,
    debug,
    timing::{ECHO_SETTLE, ENTER_ECHO},
};

/// How many blanks may go unechoed before Enter is left in doubt.
const MAX_BLANKS: usize = 4;
/// The most characters that an editor shows for one stray key, as in `\215`.
const MAX_STRAY: usize = 4;

static FULL_MARKER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("{MARKER}[0-9A-Za-z]{{{SHORT_ID_LENGTH}}}")).expect("valid"));

enum Echo {
    /// With the cursor at which the answer starts.
    Enter(Cursor),
    /// The same, but its newline has not come back.
    Damaged(Cursor),
    Blank,
}

/// Returns where the answer starts, or `None` if Enter is proven not to have arrived.
pub(super) async fn press_enter(
    c: &mut Conversation,
    line: &TypedLine<'_>,
    prompt: &str,
) -> Result<Option<Cursor>, Failure> {
    let timeout = echo_timeout(c).max(c.scale(ENTER_ECHO));
    let (mut row, pressed_at) = (c.row().left, c.transcript().end());
    send_with_enter(c, line, "").await?;
    for blanks in 0..=MAX_BLANKS {
        // A second Enter could repeat the command. Bytes arrive in order, so a blank that is
        // echoed on the same line shows that the first never came.
        if blanks > 0 {
            debug!("Enter was not echoed; sending a blank to see whether it arrived");
            c.send(b" ").await?;
        }
        let pressed = Pressed { line, prompt, at: pressed_at, awaits_blank: blanks > 0 };
        let answer = match echo_of_enter(c, &pressed, &mut row, timeout).await? {
            Some(Echo::Enter(answer)) => answer,
            Some(Echo::Damaged(answer)) => {
                // An editor that has just ended a full row sends no further newline, so that is no damage.
                if !row.is_empty() {
                    saw_damage(c);
                }
                c.read_from(answer);
                answer
            }
            Some(Echo::Blank) => {
                debug!("the blank was echoed on the same line, so Enter was lost");
                if line.is_command {
                    mark_not_executed(c);
                }
                c.mark_line_typed();
                return Ok(None);
            }
            None => continue,
        };
        if blanks > 0 {
            c.send(&erase_key(c).repeat(blanks)).await?;
        }
        return Ok(Some(answer));
    }
    Ok(Some(c.transcript().end()))
}

/// Sends `text` and Enter.
pub(crate) async fn send_with_enter(c: &mut Conversation, line: &TypedLine<'_>, text: &str) -> Result<(), Failure> {
    await_pace(c).await?;
    c.check_cancelled()?;
    let job = c.job();
    if job.kind == JobKind::Command && job.is_interrupted() && job.progress().executed == Executed::No {
        return Err(Failure::new(Cause::Cancelled, "Ctrl-C came before the command was entered"));
    }
    if line.is_command {
        c.commit();
        // From here on, only this job can tell the board's own lines from the command's output.
        c.claim_output(true);
        c.job().update(|progress| progress.executed = Executed::Unknown);
    }
    debug!("pressing Enter{}", if line.is_command { ", which starts the command" } else { "" });
    c.mark_line_empty();
    let length = c.settings().enter.len();
    c.state_mut::<Pace>().sent(length);
    c.send(&c.session().options().encoding.encode(&(text.to_owned() + c.settings().enter)).0).await
}

/// The command has turned out not to have started. The job stays committed, since its caller
/// may have been told that it is running.
pub(crate) fn mark_not_executed(c: &Conversation) {
    c.claim_output(false);
    c.job().update(|progress| progress.executed = Executed::No);
}

/// Where the next line ends. Those after it are left for whoever follows the answer.
pub(super) async fn end_of_line(c: &mut Conversation, limit: Duration) -> Result<Option<Cursor>, Failure> {
    c.wait(limit, |c| {
        let line = c.next_line()?;
        c.now(line.end)
    })
    .await
}

/// What comes back after `row`. If another program's output ends that row, `row` is emptied.
async fn echo_of_enter(
    c: &mut Conversation,
    pressed: &Pressed<'_>,
    row: &mut String,
    limit: Duration,
) -> Result<Option<Echo>, Failure> {
    let (right, rules) = (c.row().right, pressed.line.rules);
    c.wait(limit, |c| {
        while let Some(line) = c.next_line() {
            if let Some(answer) = answer_without_newline(c, pressed, line.end) {
                return c.now(Echo::Damaged(answer));
            }
            let is_marked = line.text.rfind('@').is_some_and(|at| at == 0 || is_marker(&line.text[at..]));
            // Zephyr draws a full row again after a log line.
            if row.is_empty() && !line.text.is_empty() && line.text == [pressed.prompt, pressed.line.text].concat() {
                continue;
            }
            // It adds no newline to the one with which it has ended a full row.
            if row.is_empty() && (is_marked || (pressed.line.is_at_prompt() && !line.text.is_empty())) {
                c.read_from(line.start);
                return c.now(Echo::Enter(line.start));
            }
            let added = line.text.strip_prefix(row.as_str()).unwrap_or_default().trim();
            // Added text may be another program's output. Waiting on is safe only where a marker will prove
            // the start anyway. A single added character is a damaged carriage return.
            if !rules.verifies_command || right.contains(added) || added.chars().count() == 1 {
                return c.now(Echo::Enter(line.end));
            }
            row.clear();
        }
        if let Some(answer) = answer_without_newline(c, pressed, c.transcript().end()) {
            // The newline may only be late. This ends the wait before a blank is due.
            return c.after(limit * 4 / 5, Echo::Damaged(answer));
        }
        // A damaged Enter may have changed the line. An unknown program might be printing its answer on
        // that line, though, so there only a stray character such as `^]` is accepted.
        let now = c.row().left;
        let is_stray = now.strip_prefix(row.as_str()).is_some_and(|added| added.trim().len() <= MAX_STRAY);
        let is_blank = now != *row && now.ends_with(' ') && (is_stray || !rules.is_unknown_program);
        c.after(ECHO_SETTLE, Echo::Blank).filter(|_| pressed.awaits_blank && is_blank)
    })
    .await
}

/// Where the answer starts, if the bytes up to `end` show that Enter has arrived and its newline has not.
fn answer_without_newline(c: &Conversation, pressed: &Pressed, end: Cursor) -> Option<Cursor> {
    let (_, bytes) = c.session().with_log(|log| log.read(pressed.at..end));
    let row = bytes.split(|byte| *byte == b'\n').next()?;
    let mut transcript = c.session().transcript(pressed.at);
    transcript.push(&bytes);
    let text = match transcript.find(|line| !line.is_kernel()) {
        Some(line) => line.text,
        None => transcript.rest().line.text,
    };
    // The wire can turn Enter into a key that draws the line again.
    let (prompt, typed) = (pressed.prompt.trim(), pressed.line.text.trim());
    if !typed.is_empty() && text.contains(prompt) && text.contains(typed) {
        return None;
    }
    let returns = row.iter().take_while(|byte| **byte == b'\r').count();
    let damaged = row.get(returns).map_or(0, |byte| usize::from((byte ^ b'\n').is_power_of_two()));
    let is_open = row.len() == bytes.len();
    let has_prompt = is_open && !prompt.is_empty() && text.trim_end().ends_with(prompt);
    let rules = pressed.line.rules;
    let offset = if rules.verifies_command && pressed.line.is_command && FULL_MARKER.is_match(row) {
        FULL_MARKER.find(row)?.start()
    } else if rules.prompt != Prompt::Shell && returns > 0 && (is_open || !text.trim().is_empty()) {
        returns + damaged
    } else {
        has_prompt.then_some(0)?
    };
    Some(pressed.at + offset as Cursor)
}

/// An Enter whose echo is awaited.
struct Pressed<'a> {
    line: &'a TypedLine<'a>,
    prompt: &'a str,
    /// Where the log ended then.
    at: Cursor,
    awaits_blank: bool,
}
