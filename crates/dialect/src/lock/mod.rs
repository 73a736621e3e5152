//! Opening a locked shell. The key is only ever relayed: never made, guessed or sent twice, since
//! each line at the key's prompt uses up one of a few attempts.

mod profile;

use async_trait::async_trait;
use boardhand_session::{Cause, Challenge, Failure, Gate, JobKind};
use boardhand_triage::{Prompt, State};

use self::profile::attempts_left;
pub use self::profile::{Lock, Step};
use crate::{
    Dialect,
    login::PASSWORD_PAUSE,
    ms,
    talk::{Conversation, FOREVER},
    typing::Typing,
};

/// How long a locked shell may take over a step, and over a key.
const ANSWER: std::time::Duration = ms(15_000);
/// How far back a lock's banner or challenge is looked for.
const LOOK_BACK_BYTES: u64 = 16 * 1024;

/// Where the key comes from, should a shell ask for one.
#[derive(Default)]
pub enum Key {
    #[default]
    Absent,
    Given(String),
    /// The caller waits for it.
    Fetched(Box<dyn KeySource>),
    /// The caller is given the challenge at once, and the job goes on waiting.
    Awaited(Box<dyn KeySource>),
}

impl Key {
    /// Takes out a key that the caller has given. A source stays, for a challenge that may yet come.
    pub(crate) fn take_given(&mut self) -> Option<String> {
        let Self::Given(key) = self else { return None };
        let key = std::mem::take(key);
        *self = Self::Absent;
        Some(key)
    }
}

#[async_trait]
pub trait KeySource: Send + Sync {
    /// Makes the challenge known, before anyone is told to answer it.
    async fn announce(&self, _challenge: &Challenge) -> Result<(), String> {
        Ok(())
    }

    async fn key(&self, challenge: &Challenge) -> Result<String, String>;
}

/// The last challenge that was shown.
#[derive(Clone)]
pub(crate) struct Pending {
    challenge: Challenge,
    /// Where the prompt for its key starts.
    prompt_at: boardhand_console::Cursor,
}

impl Conversation {
    /// From the locked prompt to the shell.
    pub(crate) async fn unlock(&mut self) -> Result<(), Failure> {
        let recent = self.recent_text();
        let latest = |lock: &&Lock| lock.locked.find_iter(&recent).last().map(|found| found.end());
        let lock = self.settings.locks.iter().rev().max_by_key(latest).cloned();
        let lock = lock.ok_or_else(|| Failure::new(Cause::NoRoute, "the shell is locked, in no known way"))?;
        let mut text = String::new();
        for (number, step) in (1..).zip(&lock.steps) {
            let answer = self.enter_line(Typing::new(&step.send, Dialect::Prompt)).await?;
            let is_last = number == lock.steps.len();
            let has_answered = |talk: &Self| match talk.snapshot() {
                snapshot if snapshot.end <= answer => None,
                _ if step.expect.is_match(&talk.heard_text()) && (!is_last || talk.asks_for_key(&lock)) => {
                    talk.after(PASSWORD_PAUSE, true)
                }
                snapshot => talk
                    .after(ms(500), false)
                    .filter(|_| matches!(snapshot.prompt, Some(Prompt::Locked | Prompt::Shell))),
            };
            let is_expected = self.until(ANSWER, has_answered).await?;
            text += &self.heard_text();
            if is_expected != Some(true) {
                self.show(challenge(&lock, &text));
                let message = format!("the locked shell did not ask for a key after `{}`; no key was sent", step.send);
                return Err(Failure::new(Cause::KeyRefused, message));
            }
        }
        let challenge =
            Challenge { attempts_left: attempts_left(&text).or(self.memory.attempts_left), ..challenge(&lock, &text) };
        // A key made for an earlier challenge would only use up an attempt.
        let earlier = self.memory.challenge.take();
        if earlier.is_some_and(|earlier| earlier.challenge.code != challenge.code) && matches!(self.key, Key::Given(_))
        {
            self.key = Key::Absent;
            let message = "the challenge has changed since the last was shown, so the key was not sent";
            let asked = self.answer_challenge(&lock, challenge, false).await;
            return asked.map_err(|failure| Failure { message: message.into(), ..failure });
        }
        self.answer_challenge(&lock, challenge, false).await
    }

    /// Answers the password prompt that is showing, if it is a lock's. `false` if it is not.
    pub(crate) async fn resume_unlock(&mut self) -> Result<bool, Failure> {
        let recent = self.recent_text();
        let pending = self.memory.challenge.clone().filter(|pending| pending.prompt_at == self.snapshot().line_start);
        // Whoever asked for this challenge did so a few lines back.
        let last_lines = recent.rmatch_indices('\n').nth(3).map_or(&*recent, |(at, _)| &recent[at..]);
        let is_locked = self.snapshot().state == State::Locked;
        let shows = |lock: &&Lock| lock.challenge.is_match(last_lines) || (is_locked && lock.locked.is_match(&recent));
        let Some(lock) = self.settings.locks.iter().filter(|lock| self.asks_for_key(lock)).find(shows).cloned() else {
            return Ok(false);
        };
        let challenge = pending.map_or_else(|| challenge(&lock, last_lines), |pending| pending.challenge);
        self.answer_challenge(&lock, challenge, true).await.map(|()| true)
    }

    fn asks_for_key(&self, lock: &Lock) -> bool {
        let line = &self.snapshot().line;
        !line.is_empty() && lock.unlocking.is_match(line)
    }

    fn recent_text(&self) -> String {
        let end = self.snapshot().end;
        let (start, bytes) = self.session.with_log(|log| log.read(end.saturating_sub(LOOK_BACK_BYTES)..end));
        let mut transcript = self.session.options().transcript(start);
        transcript.push(&bytes);
        let lines: String = transcript.filter(|line| !line.is_kernel()).map(|line| line.text + "\n").collect();
        lines + &self.snapshot().line
    }

    fn show(&self, challenge: Challenge) {
        self.job().update(|progress| progress.challenge = Some(challenge));
    }

    async fn answer_challenge(&mut self, lock: &Lock, challenge: Challenge, resumed: bool) -> Result<(), Failure> {
        let prompt_at = self.snapshot().line_start;
        self.session.confirm(State::Locked, prompt_at..self.snapshot().end);
        self.memory.challenge = Some(Pending { challenge: challenge.clone(), prompt_at });
        // A provider that was wrong once is asked again only by a call that is meant to unlock.
        if self.memory.was_key_refused && self.job().kind == JobKind::Command {
            self.key = Key::Absent;
        }
        let key = match std::mem::take(&mut self.key) {
            Key::Given(key) => key,
            Key::Fetched(source) => self.fetch_key(&*source, &challenge, false).await?,
            Key::Awaited(source) => self.fetch_key(&*source, &challenge, true).await?,
            Key::Absent => {
                self.show(challenge);
                return Err(Failure::new(Cause::NeedsKey, "the shell waits for the key to its challenge"));
            }
        };
        self.send_key(key.trim(), std::slice::from_ref(lock)).await?;
        self.note_passed(Gate::Lock { profile: lock.name.into(), challenge: challenge.code, resumed });
        Ok(())
    }

    async fn fetch_key(
        &mut self,
        source: &dyn KeySource,
        challenge: &Challenge,
        is_awaited: bool,
    ) -> Result<String, Failure> {
        let unavailable = |why| Failure::new(Cause::KeyUnavailable, why);
        source.announce(challenge).await.map_err(unavailable)?;
        if is_awaited {
            self.show(challenge.clone());
            self.commit();
            self.has_awaited_key = true;
        }
        let prompt_at = self.snapshot().line_start;
        let is_withdrawn = |talk: &Self| {
            talk.now(()).filter(|_| talk.snapshot().line_start != prompt_at || talk.snapshot().prompt.is_none())
        };
        let key = tokio::select! {
            key = source.key(challenge) => key.map_err(unavailable),
            withdrawn = self.until(FOREVER, is_withdrawn) => withdrawn.and(Err(unavailable("the shell has stopped waiting for the key".into()))),
        };
        key.inspect_err(|_| self.show(challenge.clone()))
    }

    /// Sends the key to the prompt that is waiting for it, once.
    pub(crate) async fn send_key(&mut self, key: &str, locks: &[Lock]) -> Result<(), Failure> {
        if key.is_empty() || key.contains(char::is_control) {
            return Err(Failure::new(
                Cause::KeyUnavailable,
                "a key is one line of text, and this is not; it was not sent",
            ));
        }
        self.job().update(|progress| progress.challenge = None);
        self.enter_secret(key).await?;
        let sent = self.watch.transcript.end();
        let is_open = |talk: &Self| {
            let text = talk.heard_text();
            match talk.snapshot().prompt {
                _ if locks.iter().any(|lock| lock.ready.is_match(&text)) => talk.now(true),
                _ if locks.iter().any(|lock| lock.error.is_match(&text)) => talk.after(ms(200), false),
                Some(prompt) if talk.has_new_line(sent) => {
                    talk.after(ms(1000), !matches!(prompt, Prompt::Password | Prompt::Login))
                }
                _ => None,
            }
        };
        let is_open = self.until(ANSWER, is_open).await?;
        let text = self.heard_text();
        (self.memory.attempts_left, self.memory.was_key_refused) = (attempts_left(&text), is_open != Some(true));
        if is_open == Some(true) {
            self.session.confirm(State::Shell, sent..self.snapshot().end);
            self.memory.unlocked_in = Some(self.snapshot().epoch);
            return Ok(());
        }
        self.show(Challenge { code: String::new(), text, attempts_left: self.memory.attempts_left });
        let answer = if is_open.is_some() { "refused" } else { "did not answer" };
        Err(Failure::new(Cause::KeyRefused, format!("the locked shell {answer} the key")))
    }
}

fn challenge(lock: &Lock, text: &str) -> Challenge {
    let found = lock.challenge.captures(text).and_then(|found| found.name("challenge").or(found.get(0)));
    let code = found.map(|found| found.as_str().to_owned()).unwrap_or_default();
    Challenge { code, text: text.to_owned(), attempts_left: attempts_left(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Provider;

    #[async_trait]
    impl KeySource for Provider {
        async fn key(&self, _: &Challenge) -> Result<String, String> {
            Ok("fetched".into())
        }
    }

    #[test]
    fn a_given_key_is_taken_once_and_a_source_is_kept() {
        let (mut given, mut fetched) = (Key::Given("key".into()), Key::Fetched(Box::new(Provider)));
        assert_eq!([given.take_given(), given.take_given(), fetched.take_given()], [Some("key".into()), None, None]);
        assert!(matches!(fetched, Key::Fetched(_)));
    }
}
