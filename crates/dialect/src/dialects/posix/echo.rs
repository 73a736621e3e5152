//! Switching a shell's echo on again, after `stty -echo` or a program that has left it off.

use boardhand_session::{Cause, Failure, Owner};

use crate::{
    CTRL_C,
    conversation::Conversation,
    debug,
    line_editor::{LineRules, TypedLine, send_slowly, send_with_enter},
    prompt_shape::ends_with_shape,
    timing::{LIKELY_PROMPT_QUIET, NEXT_PROMPT},
};

/// Whether this job has tried.
#[derive(Clone, Default)]
struct HasTried(bool);

/// Returns if a line that has met with `failure` is worth typing again.
pub(super) async fn restore_echo(c: &mut Conversation, failure: Failure) -> Result<(), Failure> {
    if failure.cause != Cause::NoEcho {
        return Err(failure);
    }
    let port = c.session().port_memory();
    let is_shown = |prompt: &String| ends_with_shape(&c.snapshot().line, prompt);
    let known = c.known_prompt().map(str::to_owned).or(port.prompt).filter(is_shown);
    let Some(prompt) = known.filter(|_| matches!(port.owner, Owner::Shell { .. })) else { return Err(failure) };
    if std::mem::replace(&mut c.job_state::<HasTried>().0, true) {
        let message = "the shell answers, but its echo is off and `stty echo` did not switch it on; nothing was run";
        return Err(Failure::new(Cause::NoEcho, message));
    }
    // A new prompt proves that the link works, that the shell is reading, and that its line is empty.
    debug!("nothing is echoed at the shell's prompt; sending Ctrl-C, to see whether it answers");
    c.send(CTRL_C).await?;
    if !prompts_again(c, &prompt).await? {
        return Err(failure);
    }
    debug!("the shell answers, so its echo is off; switching it on");
    // It cannot be checked, and does no harm if the wire damages it.
    let line = "stty echo";
    send_slowly(c, line.as_bytes()).await?;
    send_with_enter(c, &TypedLine::new(line, LineRules::UNKNOWN), "").await?;
    if !prompts_again(c, &prompt).await? {
        return Err(failure);
    }
    // Without an echo the line has not ended, so it holds the prompt more than once.
    c.send(CTRL_C).await?;
    prompts_again(c, &prompt).await?;
    c.job().update(|progress| progress.has_restored_echo = true);
    Ok(())
}

async fn prompts_again(c: &mut Conversation, prompt: &str) -> Result<bool, Failure> {
    let has_come = |c: &Conversation| c.snapshot().end > c.sent_cursor() && ends_with_shape(&c.snapshot().line, prompt);
    Ok(c.until(NEXT_PROMPT, |c| c.after(LIKELY_PROMPT_QUIET, ()).filter(|_| has_come(c))).await?.is_some())
}
