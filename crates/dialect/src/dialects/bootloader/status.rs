//! A bootloader's exit code.
//!
//! It can be asked for only once, since the question is a command too and sets `$?` anew. So the
//! answer holds the code several times over, and is read even where it is damaged.

use std::sync::LazyLock;

use boardhand_console::{Cursor, MARKER};
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;
use regex::Regex;

use super::{Bootloader, LINE_RULES};
use crate::{
    conversation::Conversation,
    debug,
    line_editor::{TypedLine, abandon_line, enter_line, saw_damage},
    timing::{DAMAGED_PROMPT_QUIET, LIKELY_PROMPT_QUIET, STEP},
};

const COPY: &str = "=$?.";
/// With four, two intact copies remain after any two damaged bytes.
const COPIES: usize = 4;
/// How often the question is typed, if a damaged Enter only redraws it.
const ATTEMPTS: usize = 3;

static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"=(-?[0-9]+|\$\?)\.").expect("valid"));

#[derive(Debug, PartialEq, Eq)]
struct Status {
    /// `None` if this bootloader has no `$?`.
    exit_code: Option<i32>,
    is_damaged: bool,
}

/// The last command's `$?`, if this bootloader has one. Enter then repeats only this `echo`.
pub(super) async fn ask_status(c: &mut Conversation) -> Result<Option<i32>, Failure> {
    let asked_at = c.snapshot().line_start;
    c.claim_output(false);
    c.forget_dialect();
    let (answer, status) = query_status(c).await.map_err(|failure| unread(failure.cause, &failure.message))?;
    if status.as_ref().is_none_or(|status| status.is_damaged) {
        saw_damage(c);
    }
    debug!("the answer to `echo $?` is {status:?}");
    // The command has its result, whatever happens to the link now.
    if shows_bare_prompt(c) || redraw_prompt(c).await {
        c.learn_prompt(&Bootloader);
        let end = c.snapshot().line_start;
        let output_end =
            c.job().progress().output.filter(|output| output.range.end > asked_at + output.trailer.len() as Cursor);
        c.session().annotate(output_end.map_or(asked_at, |_| answer).min(end)..end, None);
        c.job().update(|progress| progress.span.end = progress.span.end.max(end));
    }
    status.map(|status| status.exit_code).ok_or_else(|| unread(Cause::NoisyLine, "the answer to `echo $?` was damaged"))
}

/// Returns where the answer starts, and what it says.
async fn query_status(c: &mut Conversation) -> Result<(Cursor, Option<Status>), Failure> {
    let question = format!("echo {MARKER}{}{}", c.new_id(), COPY.repeat(COPIES));
    for _ in 0..ATTEMPTS {
        let answer = enter_line(c, TypedLine::new(&question, LINE_RULES)).await?;
        // Read from the raw log, because after a damaged newline the prompt overwrites it.
        let status = |c: &Conversation| read(&String::from_utf8_lossy(&c.bytes_since(answer)).replace(&question, ""));
        let is_redrawn = |c: &Conversation| c.has_new_line(answer) && c.snapshot().line.trim_end().ends_with(&question);
        let is_back = |c: &Conversation| match c.snapshot() {
            snapshot if snapshot.end <= answer => None,
            _ if c.is_at_known_prompt() && status(c).is_some() => c.now(()),
            snapshot if snapshot.prompt == Some(Prompt::Bootloader) => c.after(LIKELY_PROMPT_QUIET, ()),
            _ => c.after(DAMAGED_PROMPT_QUIET, ()).filter(|_| status(c).is_some() || is_redrawn(c)),
        };
        c.until(STEP, is_back).await?;
        if status(c).is_some() || !is_redrawn(c) {
            return Ok((answer, status(c)));
        }
        abandon_line(c).await?;
    }
    Err(Failure::new(Cause::NoisyLine, "the Enter after `echo $?` never arrived"))
}

fn shows_bare_prompt(c: &Conversation) -> bool {
    let snapshot = c.snapshot();
    let is_prompt = c.is_at_known_prompt() || snapshot.prompt == Some(Prompt::Bootloader);
    is_prompt && c.row().right.is_empty()
}

/// Whether a prompt that came back damaged has been replaced by a good one.
async fn redraw_prompt(c: &mut Conversation) -> bool {
    saw_damage(c);
    abandon_line(c).await.is_ok()
}

/// What most copies in `answer` say, if at least two do.
fn read(answer: &str) -> Option<Status> {
    if answer.contains("Unknown command 'echo'") {
        return Some(Status { exit_code: None, is_damaged: false });
    }
    let copies = Vec::from_iter(CODE.captures_iter(answer).map(|copy| copy.extract::<1>().1[0]));
    let count = |code: &str| copies.iter().filter(|copy| **copy == code).count();
    let code = *copies.iter().find(|code| count(code) >= 2 && 2 * count(code) > copies.len())?;
    let exit_code = if code == "$?" { None } else { Some(code.parse().ok()?) };
    Some(Status { exit_code, is_damaged: count(code) != COPIES })
}

fn unread(cause: Cause, why: &str) -> Failure {
    Failure::new(cause, format!("the command has run, but its exit code could not be read: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_single_damage_changes_or_hides_a_code() {
        for (code, exit_code) in [("0", Some(0)), ("1", Some(1)), ("127", Some(127)), ("-2", Some(-2)), ("$?", None)] {
            let answer = format!("@bh00ff00{}\r\n=> ", format!("={code}.").repeat(COPIES)).into_bytes();
            for (at, bit) in (0..answer.len()).flat_map(|at| (0..=8).map(move |bit| (at, bit))) {
                let mut damaged = answer.clone();
                if bit == 8 {
                    _ = damaged.remove(at)
                } else {
                    damaged[at] ^= 1 << bit
                }
                assert_eq!(read(&String::from_utf8_lossy(&damaged)).map(|it| it.exit_code), Some(exit_code));
            }
        }
    }

    #[test]
    fn a_code_needs_a_majority() {
        assert_eq!(["=0.", "=0.=1.", "=0.=0.=1.=1.", ""].map(read), [None, None, None, None]);
    }
}
