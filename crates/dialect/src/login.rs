//! Logging in at a getty. A password is sent only to the prompt that directly follows our user name.

use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;

use crate::{
    conversation::Conversation,
    debug,
    line_editor::{LineRules, TypedLine, enter_line, enter_secret},
    timing::{
        GETTY_BACKOFF, GETTY_LIMIT, GETTY_QUIET, LOGIN_ANSWER, PASSWORD_PAUSE, PROMPT_QUIET, UNKNOWN_PROMPT_QUIET,
    },
};

const MAX_LOST_NAMES: u32 = 4;

/// The board's own login prompt, if it holds a host name.
#[derive(Clone, Default)]
struct LoginPrompt(Option<String>);

/// Whether the unfinished line is the prompt at which we last logged in.
pub(crate) fn is_own_login_prompt(c: &Conversation) -> bool {
    c.state::<LoginPrompt>().0.as_ref() == Some(&c.snapshot().line)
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
    c.until(GETTY_LIMIT, |c| c.after(GETTY_QUIET + GETTY_BACKOFF * lost_names, ())).await?;
    c.state_mut::<LoginPrompt>().0 = Some(c.snapshot().line.clone()).filter(|prompt| prompt.trim().contains(' '));
    debug!("login: typing the user name {:?} at {:?}", credentials.user, c.snapshot().line);
    let answer = enter_line(c, TypedLine::new(&credentials.user, LineRules::UNKNOWN)).await?;
    match answer_of_login(c, answer).await? {
        Some(Prompt::Password) => debug!("login: the board asks for a password"),
        Some(Prompt::Login) if is_login_refused(c) => {
            debug!(
                "login: the board refused the user name without asking for a password; it may not allow this user here"
            );
            return Err(refused());
        }
        Some(Prompt::Login) => {
            debug!("login: the login prompt came back with no answer, so the getty has thrown the name away");
            return if lost_names == MAX_LOST_NAMES { Err(refused()) } else { Ok(false) };
        }
        _ => {
            let has_answered = !c.text().trim().is_empty();
            debug!("login: {}", if has_answered { "no password was asked for" } else { "the user name got no answer" });
            return Ok(has_answered || lost_names == MAX_LOST_NAMES);
        }
    }
    let password =
        credentials.password.as_ref().map_err(|why| needed(format!("the console asks for a password: {why}")))?;
    debug!("login: sending the configured password");
    enter_secret(c, password).await?;
    let next = answer_of_login(c, c.transcript().end()).await?;
    let sign = match next {
        _ if is_login_refused(c) => "said that the login is incorrect",
        Some(Prompt::Login) => "asked for a login again",
        _ => {
            debug!("login: the password was not refused");
            return Ok(true);
        }
    };
    debug!("login: after the password the board {sign}, so the user name or the password is wrong; not trying again");
    Err(refused())
}

/// The next prompt. `None` for an unfamiliar one, which is known only by the silence after it.
async fn answer_of_login(c: &mut Conversation, from: boardhand_console::Cursor) -> Result<Option<Prompt>, Failure> {
    let answer = |c: &Conversation| match (c.snapshot().prompt, c.snapshot()) {
        (_, snapshot) if snapshot.end <= from || (c.settings().has_echo && !c.has_new_line(from)) => None,
        (Some(Prompt::Password), _) => c.after(PASSWORD_PAUSE, Some(Prompt::Password)),
        (Some(prompt), _) => c.after(PROMPT_QUIET, Some(prompt)),
        (None, snapshot) => c.after(UNKNOWN_PROMPT_QUIET, None).filter(|_| !snapshot.line.is_empty()),
    };
    Ok(c.until(LOGIN_ANSWER, answer).await?.flatten())
}

fn is_login_refused(c: &Conversation) -> bool {
    let says = |words| c.lines().iter().any(|line| line.text.trim().eq_ignore_ascii_case(words));
    says("login incorrect") || says("login failed")
}
