//! Where the key to a locked shell comes from: a file, a command or the user's terminal.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Mutex, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use boardhand_config::{KeyProvider, configured_program};
use boardhand_console::UTF_8;
use boardhand_dialect::{Key, KeySource};
use boardhand_link::OrLog;
use boardhand_session::{Challenge, lock};
use tokio::{
    io::AsyncWriteExt,
    time::{sleep, timeout},
};

use crate::caller::Caller;

/// The key files that are being waited on. Boards often share one, and must not take each other's key.
static IN_USE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

pub(crate) fn key_from(provider: &KeyProvider, caller: &Caller) -> Key {
    match provider.clone() {
        // An agent's terminal, if it has one, belongs to its client.
        KeyProvider::Terminal if caller.is_person() => Key::Fetched(Box::new(Terminal)),
        KeyProvider::Terminal => Key::Absent,
        KeyProvider::Untrusted => Key::Fetched(Box::new(Untrusted)),
        KeyProvider::Command { argv, cwd, timeout } => Key::Fetched(Box::new(Command { argv, cwd, timeout })),
        KeyProvider::File { challenge, key, poll, timeout } => {
            let files = Box::new(Files { challenge, key, poll, timeout, is_in_use: OnceLock::new() });
            if caller.is_person() { Key::Fetched(files) } else { Key::Awaited(files) }
        }
    }
}

/// The code, or all that was printed if no pattern found one.
fn shown(challenge: &Challenge) -> &str {
    if challenge.code.is_empty() { &challenge.text } else { &challenge.code }
}

struct Terminal;

#[async_trait]
impl KeySource for Terminal {
    async fn key(&self, challenge: &Challenge) -> Result<String, String> {
        let prompt = format!("{} ", challenge.text.trim());
        let typed =
            tokio::task::spawn_blocking(|| rpassword::prompt_password(prompt)).await.map_err(std::io::Error::other);
        typed.flatten().map_err(|error| format!("there is no terminal to ask for the key on: {error}"))
    }
}

struct Untrusted;

#[async_trait]
impl KeySource for Untrusted {
    async fn key(&self, _: &Challenge) -> Result<String, String> {
        Err("the configured key provider is not used until the user runs `boardhand trust`".into())
    }
}

struct Command {
    argv: Vec<String>,
    cwd: PathBuf,
    timeout: Duration,
}

#[async_trait]
impl KeySource for Command {
    async fn key(&self, challenge: &Challenge) -> Result<String, String> {
        let Some((program, args)) = self.argv.split_first() else { return Err("the key command is empty".into()) };
        let failed = |why: String| format!("the key command `{program}` {why}");
        let mut command = tokio::process::Command::new(configured_program(program));
        command.args(args).current_dir(&self.cwd).kill_on_drop(true).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().map_err(|error| failed(format!("did not start: {error}")))?;
        if let Some(mut stdin) = child.stdin.take() {
            // A command that has no use for the challenge may be gone already.
            stdin
                .write_all(format!("{}\n", shown(challenge)).as_bytes())
                .await
                .or_log("give the key command its challenge");
        }
        let ended = timeout(self.timeout, child.wait_with_output()).await;
        match ended.map_err(|_| failed(format!("gave no key within {} ms", self.timeout.as_millis())))? {
            Ok(output) if output.status.success() => Ok(UTF_8.decode(&output.stdout).0.into_owned()),
            Ok(output) => Err(failed(format!("failed with {}", output.status))),
            Err(error) => Err(failed(format!("failed: {error}"))),
        }
    }
}

/// The challenge goes into one file, and someone puts the key into the other.
struct Files {
    challenge: PathBuf,
    key: PathBuf,
    poll: Duration,
    timeout: Duration,
    is_in_use: OnceLock<()>,
}

impl Files {
    /// A key counts once two reads agree, as its writer may be half-way through.
    async fn await_key(&self) -> String {
        let mut last = String::new();
        loop {
            let bytes = tokio::fs::read(&self.key).await.unwrap_or_default();
            let key = UTF_8.decode(&bytes).0.trim().to_owned();
            if !key.is_empty() && key == last {
                return key;
            }
            last = key;
            sleep(self.poll).await;
        }
    }
}

#[async_trait]
impl KeySource for Files {
    async fn announce(&self, challenge: &Challenge) -> Result<(), String> {
        if !lock(&IN_USE).insert(self.key.clone()) {
            return Err(format!("another session is waiting for its key in {}", self.key.display()));
        }
        self.is_in_use.get_or_init(|| ());
        let unwritable = |path: &Path, error| format!("cannot write {}: {error}", path.display());
        // The key file goes first: a quick helper answers the challenge as soon as it appears.
        empty(&self.key).map_err(|error| unwritable(&self.key, error))?;
        let folder = self.challenge.parent().map_or(Ok(()), std::fs::create_dir_all);
        folder
            .and_then(|()| std::fs::write(&self.challenge, &challenge.text))
            .map_err(|error| unwritable(&self.challenge, error))
    }

    async fn key(&self, _: &Challenge) -> Result<String, String> {
        let late = |_| format!("no key appeared in {} within {} ms", self.key.display(), self.timeout.as_millis());
        let key = timeout(self.timeout, self.await_key()).await.map_err(late)?;
        empty(&self.key).map_err(|error| format!("cannot empty {}: {error}", self.key.display()))?;
        Ok(key)
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        if self.is_in_use.get().is_some() {
            // A challenge that stays in its file misleads, but does no harm.
            empty(&self.challenge).or_log("empty the challenge file");
            lock(&IN_USE).remove(&self.key);
        }
    }
}

/// Empties a file, if there is one.
fn empty(path: &Path) -> std::io::Result<()> {
    if path.exists() { std::fs::write(path, "") } else { Ok(()) }
}
