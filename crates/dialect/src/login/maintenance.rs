//! sulogin, at which systemd's emergency and rescue modes and a failed file system check end.

use std::sync::LazyLock;

use boardhand_session::{AccessStep, Cause, Failure};
use boardhand_triage::{Prompt, State};
use regex::Regex;

use super::password::{give_password, is_unechoed};
use crate::{
    buried::{ShownPrompt, spend_prompts},
    conversation::Conversation,
    debug,
    timing::PASSWORD_PAUSE,
};

/// Its prompt is the same for both of these, which may stand on the line before.
static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i-u)(root password|(?<enter>press enter)) for (system )?maintenance").expect("valid")
});

/// Another program's lines may come between the request and the prompt.
const MAX_LINES_ABOVE: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Request {
    Password,
    Enter,
}

/// What sulogin asks for, if this is its prompt.
pub(super) fn request_of(prompt: &ShownPrompt) -> Option<Request> {
    let above = prompt.above.iter().rev().take(if prompt.text.starts_with("(or ") { MAX_LINES_ABOVE } else { 0 });
    let found = [&prompt.text].into_iter().chain(above).find_map(|line| REQUEST.captures(line))?;
    let request = if found.name("enter").is_some() { Request::Enter } else { Request::Password };
    (prompt.kind == Prompt::Password).then_some(request)
}

/// `false` if a buried prompt has turned out to be mere text.
pub(super) async fn enter_maintenance(
    c: &mut Conversation,
    prompt: &ShownPrompt,
    request: Request,
) -> Result<bool, Failure> {
    debug!("login: the board is in maintenance mode, and asks for: {request:?}");
    if !prompt.is_buried {
        c.session().confirm(State::Login, c.snapshot().end..c.snapshot().end);
    }
    let password = root_password(c, request).map_err(|why| {
        let message = format!(
            "the board has stopped in maintenance mode, which lets only root in, and {why}; Ctrl-D continues its boot"
        );
        Failure::new(Cause::LoginNeeded, message)
    })?;
    c.pause(PASSWORD_PAUSE).await?;
    // Where it asks for no password, it may leave the echo on.
    if prompt.is_buried && request == Request::Password && !is_unechoed(c, prompt).await? {
        spend_prompts(c);
        return Ok(false);
    }
    if !give_password(c, &password, prompt).await? {
        return Err(Failure::new(Cause::LoginRefused, "the board's maintenance prompt refused root's password"));
    }
    c.note_passed(AccessStep::Maintenance);
    Ok(true)
}

/// The line that answers `request`, or why there is none.
fn root_password(c: &Conversation, request: Request) -> Result<String, String> {
    match (&c.settings().credentials, request) {
        (Some(credentials), _) if credentials.user != "root" => {
            Err(format!("the configured user is `{}`", credentials.user))
        }
        (_, Request::Enter) => Ok(String::new()),
        (Some(credentials), Request::Password) => credentials.password.clone(),
        (None, Request::Password) => Err("no user is configured".into()),
    }
}
