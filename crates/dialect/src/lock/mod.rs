//! Opening a locked shell. The key is only ever relayed: never made, guessed or sent twice, since
//! each line at the key's prompt uses up one of a few attempts.

mod profile;

use async_trait::async_trait;
use boardhand_session::{AccessStep, Cause, Challenge, Failure, JobKind};
use boardhand_triage::{Prompt, State};

use self::profile::attempts_left;
pub use self::profile::{Lock, Step};
use crate::{
    conversation::Conversation,
    debug,
    line_editor::{LineRules, TypedLine, enter_line, enter_secret},
    timing::{FOREVER, LOCK_ANSWER, LOCK_ERROR_QUIET, PASSWORD_PAUSE, UNKNOWN_PROMPT_QUIET, WRONG_ANSWER_QUIET},
};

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

#[derive(Clone, Default)]
struct LockState {
    challenge: Option<Pending>,
    was_key_refused: bool,
    /// What the lock last said about its attempts.
    attempts_left: Option<u32>,
    /// The epoch in which a lock was last opened.
    unlocked_in: Option<u64>,
}

#[derive(Clone, Default)]
struct HasAwaitedKey(bool);

/// Whether this job's caller has been told that the shell is locked, and that its command was not run.
pub(crate) fn has_awaited_key(c: &mut Conversation) -> bool {
    c.job_state::<HasAwaitedKey>().0
}

/// Whether we have opened a lock since the board's last reset.
pub(crate) fn has_unlocked(c: &Conversation) -> bool {
    c.state::<LockState>().unlocked_in == Some(c.snapshot().epoch)
}

/// The last challenge that was shown.
#[derive(Clone)]
struct Pending {
    challenge: Challenge,
    /// Where the prompt for its key starts.
    prompt_at: boardhand_console::Cursor,
}

/// Goes from the locked prompt to the shell.
pub(crate) async fn unlock(c: &mut Conversation) -> Result<(), Failure> {
    let recent = recent_text(c);
    let latest = |lock: &&Lock| lock.locked.find_iter(&recent).last().map(|found| found.end());
    let lock = c.settings().locks.iter().rev().max_by_key(latest).cloned();
    let lock = lock.ok_or_else(|| Failure::new(Cause::NoRoute, "the shell is locked, in no known way"))?;
    debug!("unlock: using the profile `{}`", lock.name);
    let mut text = String::new();
    for (number, step) in (1..).zip(&lock.steps) {
        debug!("unlock: typing step {number} of {}", lock.steps.len());
        let answer = enter_line(c, TypedLine::new(&step.send, LineRules::UNKNOWN)).await?;
        let is_last = number == lock.steps.len();
        let has_answered = |c: &Conversation| match c.snapshot() {
            snapshot if snapshot.end <= answer => None,
            _ if step.expect.is_match(&c.text()) && (!is_last || asks_for_key(c, &lock)) => {
                c.after(PASSWORD_PAUSE, true)
            }
            snapshot => c
                .after(WRONG_ANSWER_QUIET, false)
                .filter(|_| matches!(snapshot.prompt, Some(Prompt::Locked | Prompt::Shell))),
        };
        let is_expected = c.until(LOCK_ANSWER, has_answered).await?;
        text += &c.text();
        if is_expected != Some(true) {
            publish_challenge(c, challenge(&lock, &text));
            let message = format!("the locked shell did not ask for a key after `{}`; no key was sent", step.send);
            return Err(Failure::new(Cause::KeyRefused, message));
        }
    }
    let challenge = Challenge {
        attempts_left: attempts_left(&text).or(c.state::<LockState>().attempts_left),
        ..challenge(&lock, &text)
    };
    // A key made for an earlier challenge would only use up an attempt.
    let earlier = c.state_mut::<LockState>().challenge.take();
    if earlier.is_some_and(|earlier| earlier.challenge.code != challenge.code) && matches!(c.key_mut(), Key::Given(_)) {
        *c.key_mut() = Key::Absent;
        let message = "the challenge has changed since the last was shown, so the key was not sent";
        let asked = answer_challenge(c, &lock, challenge, false).await;
        return asked.map_err(|failure| Failure { message: message.into(), ..failure });
    }
    answer_challenge(c, &lock, challenge, false).await
}

/// Answers the password prompt that is showing, if it is a lock's. `false` if it is not.
pub(crate) async fn resume_unlock(c: &mut Conversation) -> Result<bool, Failure> {
    let recent = recent_text(c);
    let pending =
        c.state::<LockState>().challenge.clone().filter(|pending| pending.prompt_at == c.snapshot().line_start);
    // A challenge that belongs to this prompt is within the last few lines.
    let last_lines = recent.rmatch_indices('\n').nth(3).map_or(&*recent, |(at, _)| &recent[at..]);
    let is_locked = c.snapshot().state == State::Locked;
    let shows = |lock: &&Lock| lock.challenge.is_match(last_lines) || (is_locked && lock.locked.is_match(&recent));
    let Some(lock) = c.settings().locks.iter().filter(|lock| asks_for_key(c, lock)).find(shows).cloned() else {
        return Ok(false);
    };
    debug!("unlock: this password prompt belongs to the lock `{}`", lock.name);
    let challenge = pending.map_or_else(|| challenge(&lock, last_lines), |pending| pending.challenge);
    answer_challenge(c, &lock, challenge, true).await.map(|()| true)
}

fn asks_for_key(c: &Conversation, lock: &Lock) -> bool {
    let line = &c.snapshot().line;
    !line.is_empty() && lock.unlocking.is_match(line)
}

fn recent_text(c: &Conversation) -> String {
    let end = c.snapshot().end;
    let (start, bytes) = c.session().with_log(|log| log.read(end.saturating_sub(LOOK_BACK_BYTES)..end));
    let mut transcript = c.session().transcript(start);
    transcript.push(&bytes);
    let lines: String = transcript.filter(|line| !line.is_kernel()).map(|line| line.text + "\n").collect();
    lines + &c.snapshot().line
}

fn publish_challenge(c: &Conversation, challenge: Challenge) {
    c.job().update(|progress| progress.challenge = Some(challenge));
}

async fn answer_challenge(
    c: &mut Conversation,
    lock: &Lock,
    challenge: Challenge,
    resumed: bool,
) -> Result<(), Failure> {
    let prompt_at = c.snapshot().line_start;
    c.session().confirm(State::Locked, prompt_at..c.snapshot().end);
    c.state_mut::<LockState>().challenge = Some(Pending { challenge: challenge.clone(), prompt_at });
    // A provider that was wrong once is asked again only by a call that is meant to unlock.
    if c.state::<LockState>().was_key_refused && c.job().kind == JobKind::Command {
        debug!("unlock: the last key was refused, so a command does not try another");
        *c.key_mut() = Key::Absent;
    }
    let key = match std::mem::take(c.key_mut()) {
        Key::Given(key) => key,
        Key::Fetched(source) => fetch_key(c, &*source, &challenge, false).await?,
        Key::Awaited(source) => fetch_key(c, &*source, &challenge, true).await?,
        Key::Absent => {
            publish_challenge(c, challenge);
            return Err(Failure::new(Cause::NeedsKey, "the shell waits for the key to its challenge"));
        }
    };
    send_key(c, key.trim(), std::slice::from_ref(lock)).await?;
    c.note_passed(AccessStep::Lock { profile: lock.name.into(), challenge: challenge.code, resumed });
    Ok(())
}

async fn fetch_key(
    c: &mut Conversation,
    source: &dyn KeySource,
    challenge: &Challenge,
    is_awaited: bool,
) -> Result<String, Failure> {
    debug!("unlock: asking the key's source to answer the challenge");
    let unavailable = |why| Failure::new(Cause::KeyUnavailable, why);
    source.announce(challenge).await.map_err(unavailable)?;
    if is_awaited {
        publish_challenge(c, challenge.clone());
        c.commit();
        c.job_state::<HasAwaitedKey>().0 = true;
    }
    let prompt_at = c.snapshot().line_start;
    let is_withdrawn =
        |c: &Conversation| c.now(()).filter(|_| c.snapshot().line_start != prompt_at || c.snapshot().prompt.is_none());
    let key = tokio::select! {
        key = source.key(challenge) => key.map_err(unavailable),
        withdrawn = c.until(FOREVER, is_withdrawn) => withdrawn.and(Err(unavailable("the shell has stopped waiting for the key".into()))),
    };
    key.inspect_err(|_| {
        debug!("unlock: no key came, because its source failed or the shell stopped waiting");
        publish_challenge(c, challenge.clone());
    })
}

/// Sends the key to the prompt that is waiting for it, once.
pub(crate) async fn send_key(c: &mut Conversation, key: &str, locks: &[Lock]) -> Result<(), Failure> {
    if key.is_empty() || key.contains(char::is_control) {
        return Err(Failure::new(Cause::KeyUnavailable, "a key is one line of text, and this is not; it was not sent"));
    }
    c.job().update(|progress| progress.challenge = None);
    debug!("unlock: sending the key");
    enter_secret(c, key).await?;
    let sent = c.transcript().end();
    let is_open = |c: &Conversation| {
        let text = c.text();
        match c.snapshot().prompt {
            _ if locks.iter().any(|lock| lock.ready.is_match(&text)) => c.now(true),
            _ if locks.iter().any(|lock| lock.error.is_match(&text)) => c.after(LOCK_ERROR_QUIET, false),
            Some(prompt) if c.has_new_line(sent) => {
                c.after(UNKNOWN_PROMPT_QUIET, !matches!(prompt, Prompt::Password | Prompt::Login))
            }
            _ => None,
        }
    };
    let is_open = c.until(LOCK_ANSWER, is_open).await?;
    let text = c.text();
    let state = c.state_mut::<LockState>();
    (state.attempts_left, state.was_key_refused) = (attempts_left(&text), is_open != Some(true));
    if is_open == Some(true) {
        debug!("unlock: the key was accepted");
        c.session().confirm(State::Shell, sent..c.snapshot().end);
        c.state_mut::<LockState>().unlocked_in = Some(c.snapshot().epoch);
        return Ok(());
    }
    publish_challenge(c, Challenge { code: String::new(), text, attempts_left: c.state::<LockState>().attempts_left });
    let answer = if is_open.is_some() { "refused" } else { "did not answer" };
    debug!("unlock: the shell {answer} the key; attempts left: {:?}", c.state::<LockState>().attempts_left);
    Err(Failure::new(Cause::KeyRefused, format!("the locked shell {answer} the key")))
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
