//! Testing whether the link damages output. One command's echo and markers are too few bytes to show that.

use boardhand_session::Failure;

use super::LINE_RULES;
use crate::{
    conversation::Conversation,
    debug,
    line_editor::{TypedLine, checks_every_echo, enter_line},
    timing::{ANSWER_END, LINE_SAMPLE},
};

/// `_bt` prints it twice on each of its lines.
const WORD: &str = "0123456789abcdefghijklmnopqrstuvwxyz";
const LINES: usize = 24;
/// A line with more faults than this has had other text printed into it.
const MAX_FAULTS: usize = 3;

pub(super) async fn sample_line(c: &mut Conversation) -> Result<(), Failure> {
    if !checks_every_echo(c) || !c.session().take_turn_to_sample() {
        return Ok(());
    }
    let (asked_at, whole) = (c.snapshot().line_start, WORD.repeat(2));
    debug!("asking for a test pattern, to see whether the link damages output");
    enter_line(c, TypedLine::new(&format!("_bt {WORD}"), LINE_RULES)).await?;
    let has_ended = |c: &Conversation| match c.lines().iter().filter(|line| line.text == whole).count() {
        LINES.. => c.now(()),
        _ => c.after(ANSWER_END, ()).filter(|_| !c.lines().is_empty()),
    };
    c.until(c.scale(LINE_SAMPLE) + c.wire_time(LINES * whole.len()), has_ended).await?;
    if c.lines().iter().any(|line| (1..=MAX_FAULTS).contains(&strsim::levenshtein(&line.text, &whole))) {
        c.session().note_damage();
    }
    c.await_prompt().await?;
    c.session().annotate(asked_at..c.snapshot().line_start, None);
    Ok(())
}
