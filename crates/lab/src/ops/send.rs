//! Raw input.

use async_trait::async_trait;
use boardhand_api::{Code, Error, Hint, JobReport, Reply};
use boardhand_console::{KEY_NAMES, Modes, key_in};
use boardhand_session::Session;
use boardhand_triage::{Prompt, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Duration, Instant, sleep_until, timeout};

use crate::{
    context::Context,
    jobs::{self, Condition},
    limits,
    operation::Operation,
    registry::Entry,
    sessions::{self, Need, ResolvedSettings},
};

/// `login` prints its prompt before it turns the echo off.
const PASSWORD_PAUSE: Duration = Duration::from_millis(150);
/// A write gets this long however short the wait, besides its time on a serial wire.
const MIN_WRITE_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Send {
    /// A session or a board. Default: the default board.
    pub session: Option<String>,
    /// Text, sent as it is.
    pub text: Option<String>,
    /// Keys, sent after any text: enter, tab, esc, up, pagedown, f1, ctrl-c, shift-tab, ...
    pub keys: Option<Vec<String>>,
    /// Bytes as hex digits.
    pub hex: Option<String>,
    /// Text to keep out of the log; or loginPassword or ssh.password, to send that configured secret at a password prompt.
    pub secret: Option<String>,
    /// Press Enter afterwards. Default false, but true for a secret.
    pub enter: Option<bool>,
    /// Regex to wait for in the answer.
    pub wait_for: Option<String>,
    /// Return after this much silence. Default 300, without wait_for.
    pub quiet_ms: Option<u64>,
    /// Default 30000 with wait_for or quiet_ms, else 5000.
    pub timeout_ms: Option<u64>,
}

#[async_trait]
impl Operation for Send {
    const NAME: &'static str = "send";
    type Output = JobReport;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<JobReport>, Error> {
        let is_conditional = self.wait_for.is_some() || self.quiet_ms.is_some();
        let quiet_ms = self.quiet_ms.or(self.wait_for.is_none().then_some(300));
        let timeout_ms = self.timeout_ms.unwrap_or(if is_conditional { 30_000 } else { 5000 });
        let mut condition =
            Condition::new(self.wait_for.clone().map(|pattern| ("wait_for", pattern)), quiet_ms, timeout_ms)?;
        // Bad input is refused before any link is opened.
        raw_input(&self, Modes::default())?;
        let entry = sessions::find(cx, self.session.as_deref(), Need::Link).await?;
        let (session, settings) = (entry.session(), ResolvedSettings::new(&entry.origin, &cx.config)?);

        let secret = self.secret.as_deref().map(|secret| resolve_secret(cx, &entry, &settings, secret)).transpose()?;
        let text = secret.as_deref().or(self.text.as_deref()).unwrap_or_default();
        let encoding = session.options().encoding;
        let (encoded, _, is_lossy) = encoding.encode(text);
        if is_lossy {
            return Err(Error::invalid(format!("the text cannot be written in {}", encoding.name())));
        }
        let enter = if self.enter.unwrap_or(secret.is_some()) { settings.enter() } else { "" };
        let raw = raw_input(&self, session.snapshot().modes)?;
        let bytes = [&encoded[..], &raw, enter.as_bytes()].concat();
        limits::check("the input's length in bytes", (bytes.len() - enter.len()) as u64, limits::SEND_BYTES as u64)?;

        let line = text.lines().next().unwrap_or_default().trim_end_matches('\r');
        if secret.is_some() {
            sleep_until(session.snapshot().text_at + PASSWORD_PAUSE).await;
            session.mask_echo(&encoded);
        } else if matches!(session.snapshot().state, State::Shell | State::Bootloader | State::Application) {
            session.expect_echo(line, "");
            condition.echo = Some(line.to_owned()).filter(|_| bytes.iter().any(|byte| b"\r\n".contains(byte)));
        }
        let (snapshot, sent_at) = (session.snapshot(), Instant::now());
        deliver(session, &bytes, condition.timeout).await?;
        condition.timeout =
            condition.timeout.saturating_sub(sent_at.elapsed()).max(condition.timeout.min(Duration::from_secs(1)));
        Ok(jobs::await_condition(cx, &entry, snapshot.end, condition).await)
    }
}

/// Sends `bytes`, unless the link stalls for longer than `patience`.
pub async fn deliver(session: &Session, bytes: &[u8], patience: Duration) -> Result<(), Error> {
    let limit = patience.max(MIN_WRITE_TIME) + wire_time(session, bytes);
    let stalled = |_| {
        let ms = limit.as_millis();
        Error::new(
            Code::Stalled,
            format!("the link did not take all of the input within {ms} ms; some may have arrived"),
        )
    };
    Ok(timeout(limit, session.send(bytes)).await.map_err(stalled)??)
}

/// The secret that `name` stands for. Any text but a configured secret's name stands for itself.
fn resolve_secret(cx: &Context<'_>, entry: &Entry, settings: &ResolvedSettings, name: &str) -> Result<String, Error> {
    let configured = match name {
        "loginPassword" | "serial.loginPassword" => {
            let serial = settings.board.and_then(|board| board.serial.as_ref()?.console.login_password.as_ref());
            settings.console.login_password.as_ref().or(serial)
        }
        "ssh.password" => settings.board.and_then(|board| board.ssh.as_ref()?.login.password.as_ref()),
        _ => {
            cx.lab.add_secret(name);
            return Ok(name.to_owned());
        }
    };
    let secret =
        configured.ok_or_else(|| Error::invalid(format!("this session's board has no `{name}` in the config")))?;
    let snapshot = entry.session().snapshot();
    if snapshot.prompt != Some(Prompt::Password) || !entry.is_fresh_prompt(cx.caller, snapshot.line_start) {
        return Err(Error::new(
            Code::NotAllowed,
            "a configured secret is sent only at a fresh password prompt, and none is showing",
        )
        .with_hint(Hint::AwaitPasswordPrompt));
    }
    Ok(secret.reveal()?)
}

/// The longest that `bytes` take on the session's serial wire, at 12 bits each. Zero for any other link.
pub fn wire_time(session: &Session, bytes: &[u8]) -> Duration {
    let baud = session.snapshot().link.uart().map(|uart| u64::from(uart.baud().max(1)));
    Duration::from_millis(baud.map_or(0, |baud| 12_000 * bytes.len() as u64 / baud))
}

/// The bytes of `hex` and `keys`.
fn raw_input(Send { text, keys, hex, secret, enter, .. }: &Send, modes: Modes) -> Result<Vec<u8>, Error> {
    match [text, hex, secret].iter().filter(|given| given.is_some()).count() {
        0 if keys.is_none() && *enter != Some(true) => {
            return Err(Error::invalid("there is nothing to send: give `text`, `keys`, `hex`, `secret` or `enter`"));
        }
        0 | 1 => {}
        _ => return Err(Error::invalid("give only one of `text`, `hex` and `secret`")),
    }
    let words = hex
        .iter()
        .flat_map(|hex| hex.split([' ', ',', ':', '\n']))
        .map(|word| word.trim_start_matches("0x").trim_start_matches("0X"));
    let (mut bytes, malformed) = (Vec::new(), |error| format!("`hex` takes two hex digits a byte: {error}"));
    for word in words {
        bytes.extend(hex::decode(word).map_err(|error| Error::invalid(malformed(error)))?);
    }
    for name in keys.iter().flatten() {
        let unknown =
            || Error::invalid(format!("there is no key `{name}`")).with_hint(format!("The keys are {KEY_NAMES}."));
        bytes.extend(key_in(name, modes).ok_or_else(unknown)?.bytes());
    }
    Ok(bytes)
}
