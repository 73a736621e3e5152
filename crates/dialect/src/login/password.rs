//! Sending a password to its prompt, and reading what a login answers.

use std::sync::LazyLock;

use boardhand_console::Cursor;
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;
use regex::Regex;

use super::change::{change_needed, is_change};
use crate::{
    BACKSPACE,
    buried::{ShownPrompt, last_prompt, spend_prompts},
    conversation::Conversation,
    debug,
    line_editor::enter_secret,
    timing::{BURIED_PROMPT_QUIET, KEY_ECHO, LOGIN_ANSWER, PASSWORD_PAUSE, PROMPT_QUIET, UNKNOWN_PROMPT_QUIET},
};

/// What `login` prints when it stops waiting for a password.
static GIVEN_UP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i-u)login[ -~]*(timed out|timeout|incorrect|failed)").expect("valid"));

/// Where the last prompt starts that followed a password of ours, and so is not ours to cancel.
#[derive(Clone, Default)]
struct FurtherQuestion(Option<Cursor>);

/// Whether `prompt` is what a login went on to ask after it had taken our password.
pub(super) fn is_further_question(c: &Conversation, prompt: &ShownPrompt) -> bool {
    c.state::<FurtherQuestion>().0 == Some(prompt.start)
}

/// `false` if the board has refused it.
pub(super) async fn give_password(c: &mut Conversation, password: &str, asked: &ShownPrompt) -> Result<bool, Failure> {
    debug!("login: sending the configured password");
    spend_prompts(c);
    enter_secret(c, password).await?;
    let sign = match answer_of_login(c, c.transcript().end(), false).await? {
        _ if is_login_refused(c) => "said that the login is incorrect",
        Some(next) if is_change(&next) => return Err(change_needed(&next)),
        Some(next) if !next.is_buried && (next.kind == Prompt::Login || next.text == asked.text) => "asked again",
        next => {
            debug!("login: the password was not refused");
            c.state_mut::<FurtherQuestion>().0 = next.map(|next| next.start);
            return Ok(true);
        }
    };
    debug!("login: after the password the board {sign}, so the user name or the password is wrong; not trying again");
    Ok(false)
}

/// The next prompt. `None` for an unfamiliar one, which is known only by the silence after it.
pub(super) async fn answer_of_login(
    c: &mut Conversation,
    from: Cursor,
    expects_password: bool,
) -> Result<Option<ShownPrompt>, Failure> {
    let answer = |c: &Conversation| match last_prompt(c, from) {
        _ if c.snapshot().end <= from || (c.settings().has_echo && !c.has_new_line(from)) => None,
        Some(prompt) => match (prompt.kind, prompt.is_buried) {
            (Prompt::Password, false) => c.after(PASSWORD_PAUSE, Some(prompt)),
            (_, false) => c.after(PROMPT_QUIET, Some(prompt)),
            // It is tested before it is believed, and no silence may ever come.
            (Prompt::Password, true) if expects_password => c.now(Some(prompt)),
            (_, true) => c.after(BURIED_PROMPT_QUIET, Some(prompt)),
        },
        None => c.after(UNKNOWN_PROMPT_QUIET, None).filter(|_| !c.snapshot().line.is_empty()),
    };
    Ok(c.until(LOGIN_ANSWER, answer).await?.flatten())
}

/// Whether a buried password `prompt` is still being read. Whatever else could be reading would echo.
pub(super) async fn is_unechoed(c: &mut Conversation, prompt: &ShownPrompt) -> Result<bool, Failure> {
    if !c.settings().has_echo {
        let message = "other output has followed the password prompt, and with `echo: false` nothing can show that \
                       it is still waiting; the password was not sent";
        return Err(Failure::new(Cause::NeedsInput, message));
    }
    debug!("login: other output has followed the password prompt; sending a blank and Backspace to test it");
    let (sent, line) = (c.snapshot().end, c.snapshot().line.clone());
    c.send(&[b" ", BACKSPACE].concat()).await?;
    let is_echoed = |c: &Conversation| {
        let is_erased = c.bytes_since(sent).iter().any(|byte| b"\x08\x7f".contains(byte));
        is_erased || c.snapshot().line.strip_prefix(&line).is_some_and(|added| matches!(added, " " | " ^?"))
    };
    let is_echoed = c.until(KEY_ECHO, |c| c.now(()).filter(|_| is_echoed(c))).await?.is_some();
    let is_last = last_prompt(c, prompt.start).is_some_and(|last| last.start == prompt.start);
    Ok(!is_echoed && is_last && !GIVEN_UP.is_match(&String::from_utf8_lossy(&c.bytes_since(prompt.start))))
}

pub(super) fn is_login_refused(c: &Conversation) -> bool {
    let says = |words| c.lines().iter().any(|line| line.text.trim().eq_ignore_ascii_case(words));
    says("login incorrect") || says("login failed")
}
