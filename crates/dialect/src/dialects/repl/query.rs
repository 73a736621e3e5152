//! A line of our own at a prompt whose editor has been tested.

use boardhand_console::Line;
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;

use super::prompt::stay_at_prompt;
use crate::{
    conversation::Conversation,
    debug,
    line_editor::{LineEditor, LineRules, TypedLine, enter_line, is_damaged_prompt, saw_damage},
    timing::{DOUBTFUL_PROMPT_QUIET, STEP},
};

/// Enters `text`, and returns the lines before the next prompt. History does not show the exchange,
/// unless other text has come between.
pub(super) async fn query(c: &mut Conversation, text: &str) -> Result<Vec<Line>, Failure> {
    debug!("asking {text:?}");
    enter_own_line(c, text).await
}

/// The same for a line that holds the caller's text, which stays out of the debug log.
pub(super) async fn enter_own_line(c: &mut Conversation, text: &str) -> Result<Vec<Line>, Failure> {
    c.catch_up().await?;
    // Output with no final newline shares the prompt's line.
    let (asked_at, was_at_prompt) = (c.snapshot().line_start, c.snapshot().line == c.state::<LineEditor>().prompt);
    let answer = enter_line(c, TypedLine::new(text, LineRules::TESTED)).await?;
    let LineEditor { prompt, profile, .. } = c.state::<LineEditor>().clone();
    let is_prompt = |text: &str| {
        text.starts_with(&prompt) || profile.as_ref().is_some_and(|it| it.prompt_length(text.as_bytes()).is_some())
    };
    let answered = |c: &Conversation| Vec::from_iter(c.lines().iter().filter(|line| line.end > answer).cloned());
    let is_back = |c: &Conversation| {
        let is_showing = c.has_new_line(answer) && is_prompt(&c.snapshot().line);
        let is_damaged = is_damaged_prompt(c, &prompt) || c.snapshot().line.ends_with(&prompt);
        match is_showing || answered(c).iter().any(|line| is_prompt(&line.text)) {
            true => c.now(false),
            false => c.after(DOUBTFUL_PROMPT_QUIET, true).filter(|_| is_damaged && c.snapshot().end > answer),
        }
    };
    let no_prompt = || Failure::new(Cause::NoPrompt, format!("no prompt came after `{text:.40}`"));
    let is_damaged = c.until(2 * STEP, is_back).await?.ok_or_else(no_prompt)?;
    if is_damaged {
        saw_damage(c);
    }
    if is_damaged || c.snapshot().line == prompt || profile.as_ref().is_some_and(|it| it.is_prompt(&c.snapshot().line))
    {
        let line = c.snapshot().line.clone();
        c.session().learn(&line, Prompt::Application);
        c.set_known_prompt(Some(line));
    }
    stay_at_prompt(c);
    let lines = answered(c);
    let count = lines.iter().take_while(|line| !is_prompt(&line.text)).count();
    if was_at_prompt && count == lines.len() && lines.iter().filter(|line| !line.text.is_empty()).count() <= 1 {
        c.session().annotate(asked_at..c.snapshot().line_start, None);
    }
    Ok(lines[..count].into())
}
