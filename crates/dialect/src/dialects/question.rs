//! Asking a prompt that has not been identified yet.

use std::time::Duration;

use boardhand_session::Failure;

use super::posix::{QUESTION, is_answer, resembles_answer};
use crate::{
    conversation::Conversation,
    debug,
    line_editor::{LineRules, TypedLine, enter_line},
    prompt_shape::has_same_shape,
    timing::{DOUBTFUL_PROMPT_QUIET, STEP, UNSURE_PROMPT_QUIET},
};

/// Whether the prompt came back after `question`.
pub(crate) async fn ask(c: &mut Conversation, question: &str) -> Result<bool, Failure> {
    let prompt = c.snapshot().line.clone();
    debug!("asking {question:?}");
    c.claim_output(question != QUESTION);
    let answer_at = enter_line(c, TypedLine::new(question, LineRules::UNKNOWN)).await?;
    let is_back = |c: &Conversation| {
        let (snapshot, has_answered) = (c.snapshot(), c.lines().iter().any(|line| is_answer(&line.text)));
        match snapshot.prompt {
            _ if snapshot.end <= answer_at || snapshot.line_start < answer_at => None,
            _ if has_same_shape(&snapshot.line, &prompt) && !prompt.is_empty() => {
                c.after(if has_answered { Duration::ZERO } else { UNSURE_PROMPT_QUIET }, ())
            }
            // Another program has printed a line after the prompt.
            _ if has_answered
                && !prompt.is_empty()
                && c.lines().last().is_some_and(|line| line.text.starts_with(&prompt)) =>
            {
                c.now(())
            }
            prompt => {
                let is_damaged = c.lines().iter().any(|line| resembles_answer(&line.text));
                c.after(DOUBTFUL_PROMPT_QUIET, ()).filter(|_| is_damaged || prompt.is_some())
            }
        }
    };
    let is_back = c.until(2 * STEP, is_back).await?.is_some();
    if is_back {
        c.allow(STEP);
    } else {
        debug!("no prompt came back after the question");
    }
    Ok(is_back)
}
