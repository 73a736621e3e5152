//! Raw input.

use async_trait::async_trait;
use boardhand_api::{Code, Error, Hint, JobReport, Reply};
use boardhand_console::{KEY_NAMES, Modes, key_in};
use boardhand_session::Session;
use boardhand_triage::{Prompt, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Duration, Instant, sleep_until, timeout};

use crate::{
    context::Context,
    jobs::{self, AnswerEnd, ByteSearch, Condition},
    limits,
    operation::Operation,
    registry::Entry,
    sessions::{self, Need, ResolvedSettings},
};

/// `login` prints its prompt before it turns the echo off.
const PASSWORD_PAUSE: Duration = Duration::from_millis(150);
/// A write gets this long however short the wait, besides its time on a serial wire.
const MIN_WRITE_TIME: Duration = Duration::from_secs(10);

const SECRET_NAMES: [&str; 3] = ["loginPassword", "serial.loginPassword", "ssh.password"];

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Send {
    /// Or a board.
    pub session: Option<String>,
    /// Text, sent as it is.
    pub text: Option<String>,
    /// Keys, sent after any text: enter, tab, esc, up, pagedown, f1, ctrl-c, shift-tab, ...
    pub keys: Option<Vec<String>>,
    /// Bytes as hex digits. Without wait_for, the answer is in hex too.
    pub hex: Option<String>,
    /// Text to keep out of the log; or loginPassword or ssh.password, for that configured secret.
    pub secret: Option<String>,
    /// Press Enter afterwards. Default: only for a secret.
    pub enter: Option<bool>,
    /// Regex to wait for in the answer.
    pub wait_for: Option<String>,
    /// Or bytes, in hex, that end a binary answer.
    pub wait_hex: Option<String>,
    /// Or that answer's length in bytes.
    pub wait_length: Option<u64>,
    /// Return after this much silence. Default 300, if nothing is waited for.
    pub quiet_ms: Option<u64>,
    /// Default 30000 with wait_for or quiet_ms, else 5000.
    pub timeout_ms: Option<u64>,
}

#[async_trait]
impl Operation for Send {
    const NAME: &'static str = "send";
    type Output = JobReport;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        answer_end(self)?;
        raw_input(self, Modes::default())?;
        self.wait_for.iter().try_for_each(|pattern| limits::pattern("wait_for", pattern).map(drop))?;
        sessions::check_name(cx, self.session.as_deref())
    }

    /// A configured secret's name is no secret.
    fn recorded(&self) -> Value {
        let mut arguments = json!(self);
        arguments["secret_name"] = json!(self.secret.as_deref().filter(|name| SECRET_NAMES.contains(name)));
        arguments
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<JobReport>, Error> {
        let is_conditional = self.wait_for.is_some() || self.quiet_ms.is_some();
        let answer_end = answer_end(&self)?;
        let quiet_ms = self.quiet_ms.or((self.wait_for.is_none() && answer_end.is_none()).then_some(jobs::QUIET_MS));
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
        let is_binary = answer_end.is_some() || self.hex.is_some() && !self.is_typing(&bytes, snapshot.state);
        deliver_as(session, &bytes, is_binary, condition.timeout).await?;
        condition.timeout =
            condition.timeout.saturating_sub(sent_at.elapsed()).max(condition.timeout.min(Duration::from_secs(1)));
        condition.bytes = answer_end.map(|awaited| ByteSearch::new(awaited, snapshot.end));
        Ok(if condition.bytes.is_some() || self.hex.is_some() && self.wait_for.is_none() {
            jobs::await_answer(cx, &entry, snapshot.end, condition).await
        } else {
            jobs::await_condition(cx, &entry, snapshot.end, condition).await
        })
    }
}

impl Send {
    /// Hex also serves to press keys, after which a console's prompts and queries are real.
    fn is_typing(&self, bytes: &[u8], state: State) -> bool {
        let is_console = state != State::Unknown || self.wait_for.is_some();
        is_console && str::from_utf8(bytes).is_ok_and(|text| !text.contains('\0'))
    }
}

fn answer_end(Send { wait_for, wait_hex, wait_length, .. }: &Send) -> Result<Option<AnswerEnd>, Error> {
    match (wait_for, wait_hex, wait_length) {
        (_, None, None) => Ok(None),
        (None, Some(digits), None) => AnswerEnd::sequence("wait_hex", from_hex("wait_hex", digits)?).map(Some),
        (None, None, Some(length)) => AnswerEnd::length("wait_length", *length).map(Some),
        _ => Err(Error::invalid("give only one of `wait_for`, `wait_hex` and `wait_length`")),
    }
}

/// Sends `bytes`, unless the link stalls for longer than `patience`.
pub async fn deliver(session: &Session, bytes: &[u8], patience: Duration) -> Result<(), Error> {
    deliver_as(session, bytes, false, patience).await
}

async fn deliver_as(session: &Session, bytes: &[u8], is_binary: bool, patience: Duration) -> Result<(), Error> {
    let limit = patience.max(MIN_WRITE_TIME) + wire_time(session, bytes);
    let stalled = |_| {
        let ms = limit.as_millis();
        Error::new(
            Code::Stalled,
            format!("the link did not take all of the input within {ms} ms; some may have arrived"),
        )
    };
    Ok(timeout(limit, session.send_as(bytes, is_binary)).await.map_err(stalled)??)
}

/// The secret that `name` stands for. Any text but a configured secret's name stands for itself.
fn resolve_secret(cx: &Context<'_>, entry: &Entry, settings: &ResolvedSettings, name: &str) -> Result<String, Error> {
    let configured = match name {
        _ if !SECRET_NAMES.contains(&name) => {
            cx.lab.add_secret(name);
            return Ok(name.to_owned());
        }
        "ssh.password" => settings.board.and_then(|board| board.ssh.as_ref()?.login.password.as_ref()),
        _ => {
            let serial = settings.board.and_then(|board| board.serial.as_ref()?.console.login_password.as_ref());
            settings.console.login_password.as_ref().or(serial)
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
    let mut bytes = from_hex("hex", hex.as_deref().unwrap_or_default())?;
    for name in keys.iter().flatten() {
        let unknown =
            || Error::invalid(format!("there is no key `{name}`")).with_hint(format!("The keys are {KEY_NAMES}."));
        bytes.extend(key_in(name, modes).ok_or_else(unknown)?.bytes());
    }
    Ok(bytes)
}

/// The bytes that the argument `name` gives as `digits`.
fn from_hex(name: &str, digits: &str) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    for word in digits.split(|char: char| char.is_whitespace() || ",:".contains(char)) {
        let word = word.trim_start_matches("0x").trim_start_matches("0X");
        let malformed = |_| {
            let fault = match word.chars().find(|char| !char.is_ascii_hexdigit()) {
                Some(char) => format!("{char:?} is not a hex digit"),
                None => format!("the group at byte {} has an odd number of digits", bytes.len() + 1),
            };
            Error::invalid(format!("`{name}` takes two hex digits a byte: {fault}"))
                .with_hint("Write it as 0103c4, 01 03 c4 or 0x01 0x03 0xc4.")
        };
        let group = hex::decode(word).map_err(malformed)?;
        bytes.extend(group);
    }
    Ok(bytes)
}
