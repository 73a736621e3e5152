//! Logging in. A password is sent only to the prompt that directly follows our user name, to sulogin's, or to
//! that of our own sudo or su.

mod change;
mod elevation;
mod maintenance;
mod password;

use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;

pub(crate) use self::elevation::elevate;
use self::{
    change::{change_needed, is_change},
    maintenance::{enter_maintenance, request_of},
    password::{answer_of_login, give_password, is_further_question, is_login_refused, is_unechoed},
};
use crate::{
    buried::{ShownPrompt, last_prompt, spend_prompts},
    conversation::Conversation,
    debug,
    line_editor::{LineRules, TypedLine, enter_line},
    timing::{GETTY_BACKOFF, GETTY_LIMIT, GETTY_QUIET, PASSWORD_PAUSE},
};

const MAX_LOST_NAMES: u32 = 4;

/// The board's own login prompt, if it holds a host name.
#[derive(Clone, Default)]
struct LoginPrompt(Option<String>);

/// Whether this job has typed a user name.
#[derive(Clone, Default)]
struct HasLoggedIn(bool);

/// Whether the unfinished line is the prompt at which we last logged in.
pub(crate) fn is_own_login_prompt(c: &Conversation) -> bool {
    c.state::<LoginPrompt>().0.as_ref() == Some(&c.snapshot().line)
}

pub(crate) fn has_just_logged_in(c: &mut Conversation) -> bool {
    c.job_state::<HasLoggedIn>().0
}

/// `false` if the name was lost: a getty may throw away one that was typed early. The more
/// `lost_names` there have been, the longer the next one waits.
pub(crate) async fn log_in(c: &mut Conversation, lost_names: u32) -> Result<bool, Failure> {
    let needed = |message: String| Failure::new(Cause::LoginNeeded, message);
    let credentials = c.settings().credentials.clone();
    let credentials =
        credentials.ok_or_else(|| needed("the console asks for a login, and no user is configured".into()))?;
    let refused =
        || Failure::new(Cause::LoginRefused, format!("the board refused the login as `{}`", credentials.user));
    let prompt = last_prompt(c, 0).map(|prompt| prompt.text).unwrap_or_default();
    c.until(GETTY_LIMIT, |c| c.after(GETTY_QUIET + GETTY_BACKOFF * lost_names, ())).await?;
    debug!("login: typing the user name {:?} at {prompt:?}", credentials.user);
    c.state_mut::<LoginPrompt>().0 = Some(prompt).filter(|prompt| prompt.trim().contains(' '));
    c.job_state::<HasLoggedIn>().0 = true;
    spend_prompts(c);
    let answer = enter_line(c, TypedLine::new(&credentials.user, LineRules::UNKNOWN)).await?;
    let asked = match answer_of_name(c, answer).await? {
        Some(next) if is_change(&next) => return Err(change_needed(&next)),
        Some(next) if next.kind == Prompt::Password => next,
        Some(next) if next.kind == Prompt::Login && is_login_refused(c) => {
            debug!(
                "login: the board refused the user name without asking for a password; it may not allow this user here"
            );
            return Err(refused());
        }
        Some(next) if next.kind == Prompt::Login => {
            debug!("login: the login prompt came back with no answer, so the getty has thrown the name away");
            return if lost_names == MAX_LOST_NAMES { Err(refused()) } else { Ok(false) };
        }
        _ => {
            let has_answered = !c.text().trim().is_empty();
            debug!("login: {}", if has_answered { "no password was asked for" } else { "the user name got no answer" });
            return Ok(has_answered || lost_names == MAX_LOST_NAMES);
        }
    };
    debug!("login: the board asks for a password");
    let password =
        credentials.password.as_ref().map_err(|why| needed(format!("the console asks for a password: {why}")))?;
    if give_password(c, password, &asked).await? { Ok(true) } else { Err(refused()) }
}

/// What follows the user name, or sudo or su. A greeting may hold a line like `Password: none`, which is passed over.
async fn answer_of_name(c: &mut Conversation, from: boardhand_console::Cursor) -> Result<Option<ShownPrompt>, Failure> {
    let next = answer_of_login(c, from, true).await?;
    let Some(buried) = next.as_ref().filter(|next| next.kind == Prompt::Password && next.is_buried) else {
        return Ok(next);
    };
    c.pause(PASSWORD_PAUSE).await?;
    if is_unechoed(c, buried).await? {
        return Ok(next);
    }
    let next = answer_of_login(c, buried.start + 1, false).await?;
    Ok(next.filter(|next| next.kind != Prompt::Password || !next.is_buried))
}

/// Whether a password `prompt` says by itself what it is for.
pub(crate) fn explains_itself(prompt: &ShownPrompt) -> bool {
    is_change(prompt) || request_of(prompt).is_some()
}

/// Answers a password prompt that has not followed our user name, or fails if it must be left standing.
/// `false` if nothing is known of it.
pub(crate) async fn pass_password_prompt(c: &mut Conversation) -> Result<bool, Failure> {
    let Some(prompt) = last_prompt(c, 0) else { return Ok(false) };
    if let Some(request) = request_of(&prompt) {
        c.job_state::<HasLoggedIn>().0 |= enter_maintenance(c, &prompt, request).await?;
        return Ok(true);
    }
    if is_change(&prompt) {
        return Err(change_needed(&prompt));
    }
    if is_further_question(c, &prompt) || prompt.text.starts_with("(or ") {
        let message = format!("the login is waiting for an answer to `{}`", prompt.text.trim());
        return Err(Failure::new(Cause::NeedsInput, message));
    }
    Ok(false)
}
