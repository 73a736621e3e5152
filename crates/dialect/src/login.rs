//! Logging in at a getty. A password goes only to the prompt that its user's name has just drawn.

use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;

use crate::{Dialect, ms, talk::Conversation, typing::Typing};

/// `login` prints its prompt before it turns the echo off, and may then flush what was typed.
pub(crate) const PASSWORD_PAUSE: std::time::Duration = ms(150);
/// How long `login` may take to ask for the password, and to judge it.
const ANSWER: std::time::Duration = ms(20_000);
const MAX_LOST_NAMES: u32 = 4;

impl Conversation {
    /// `false` if the name was lost: a getty may throw away one that was typed early. The more
    /// `lost_names` there have been, the longer the next one waits.
    pub(crate) async fn log_in(&mut self, lost_names: u32) -> Result<bool, Failure> {
        let needed = |message: String| Failure::new(Cause::LoginNeeded, message);
        let credentials = self.settings.credentials.clone();
        let credentials =
            credentials.ok_or_else(|| needed("the console asks for a login, and no user is configured".into()))?;
        let refused =
            || Failure::new(Cause::LoginRefused, format!("the board refused the login as `{}`", credentials.user));
        self.until(ms(5000), |talk| talk.after(ms(200) + ms(1000) * lost_names, ())).await?;
        self.memory.login_prompt = Some(self.snapshot().line.clone()).filter(|prompt| prompt.trim().contains(' '));
        let answer = self.enter_line(Typing::new(&credentials.user, Dialect::Prompt)).await?;
        match self.answer_of_login(answer).await? {
            Some(Prompt::Password) => {}
            Some(Prompt::Login) if self.is_login_refused() || lost_names == MAX_LOST_NAMES => return Err(refused()),
            Some(Prompt::Login) => return Ok(false),
            _ => return Ok(!self.heard_text().trim().is_empty() || lost_names == MAX_LOST_NAMES),
        }
        let password =
            credentials.password.as_ref().map_err(|why| needed(format!("the console asks for a password: {why}")))?;
        self.enter_secret(password).await?;
        match self.answer_of_login(self.watch.transcript.end()).await? {
            Some(Prompt::Login) => Err(refused()),
            _ if self.is_login_refused() => Err(refused()),
            _ => Ok(true),
        }
    }

    /// The next prompt. Of a shell whose prompt is unfamiliar, there is only the silence after it.
    async fn answer_of_login(&mut self, from: boardhand_console::Cursor) -> Result<Option<Prompt>, Failure> {
        let answer = |talk: &Self| match (talk.snapshot().prompt, talk.snapshot()) {
            (_, snapshot) if snapshot.end <= from || (talk.settings.has_echo && !talk.has_new_line(from)) => None,
            (Some(Prompt::Password), _) => talk.after(PASSWORD_PAUSE, Some(Prompt::Password)),
            (Some(prompt), _) => talk.after(ms(30), Some(prompt)),
            (None, snapshot) => talk.after(ms(1000), None).filter(|_| !snapshot.line.is_empty()),
        };
        Ok(self.until(ANSWER, answer).await?.flatten())
    }

    fn is_login_refused(&self) -> bool {
        let says = |words| self.heard.iter().any(|line| line.text.trim().eq_ignore_ascii_case(words));
        says("login incorrect") || says("login failed")
    }
}
