//! Raw input.

use boardhand_console::{KEY_NAMES, Modes, key_in};
use boardhand_session::Session;
use boardhand_triage::{Prompt, State};
use tokio::time::{Duration, Instant, sleep_until, timeout};

use super::{open::Need, wait::Condition};
use crate::{Code, Error, Reply, entry::Entry, lab::Visit, limits, request::Send, speech::Speech};

/// `login` prints its prompt before it turns the echo off.
const PASSWORD_PAUSE: Duration = Duration::from_millis(150);
/// A write gets this long however short the wait, besides its time on a serial wire.
const MIN_WRITE_TIME: Duration = Duration::from_secs(10);

impl Visit<'_> {
    pub(crate) async fn send(&mut self, send: Send) -> Result<Reply, Error> {
        let is_conditional = send.wait_for.is_some() || send.quiet_ms.is_some();
        let quiet_ms = send.quiet_ms.or(send.wait_for.is_none().then_some(300));
        let timeout_ms = send.timeout_ms.unwrap_or(if is_conditional { 30_000 } else { 5000 });
        let mut condition =
            Condition::new(send.wait_for.clone().map(|pattern| ("wait_for", pattern)), quiet_ms, timeout_ms)?;
        // Bad input is refused before any link is opened.
        raw_input(&send, Modes::default())?;
        let entry = self.session(send.session.as_deref(), Need::Link).await?;
        entry.session().record_call("send", serde_json::to_value(&send).unwrap_or_default());
        let (session, speech) = (entry.session(), Speech::new(&entry.origin, &self.config)?);

        let secret = send.secret.as_deref().map(|secret| self.secret(&entry, &speech, secret)).transpose()?;
        let text = secret.as_deref().or(send.text.as_deref()).unwrap_or_default();
        let encoding = session.options().encoding;
        let (encoded, _, is_lossy) = encoding.encode(text);
        if is_lossy {
            return Err(Error::invalid(format!("the text cannot be written in {}", encoding.name())));
        }
        let enter = if send.enter.unwrap_or(secret.is_some()) { speech.enter() } else { "" };
        let raw = raw_input(&send, session.snapshot().modes)?;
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
        self.deliver(session, &bytes, condition.timeout).await?;
        condition.timeout =
            condition.timeout.saturating_sub(sent_at.elapsed()).max(condition.timeout.min(Duration::from_secs(1)));
        Ok(self.await_condition(&entry, snapshot.end, condition).await)
    }

    /// Sends `bytes`, unless the link stalls for longer than `patience`.
    pub(crate) async fn deliver(&self, session: &Session, bytes: &[u8], patience: Duration) -> Result<(), Error> {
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
    fn secret(&self, entry: &Entry, speech: &Speech, name: &str) -> Result<String, Error> {
        let configured = match name {
            "loginPassword" | "serial.loginPassword" => {
                let serial = speech.board.and_then(|board| board.serial.as_ref()?.console.login_password.as_ref());
                speech.console.login_password.as_ref().or(serial)
            }
            "ssh.password" => speech.board.and_then(|board| board.ssh.as_ref()?.login.password.as_ref()),
            _ => {
                self.lab.keep_secret(name);
                return Ok(name.to_owned());
            }
        };
        let secret =
            configured.ok_or_else(|| Error::invalid(format!("this session's board has no `{name}` in the config")))?;
        let snapshot = entry.session().snapshot();
        if snapshot.prompt != Some(Prompt::Password) || !entry.is_fresh_prompt(self.caller, snapshot.line_start) {
            return Err(Error::new(
                Code::NotAllowed,
                "a configured secret is sent only at a fresh password prompt, and none is showing",
            )
            .with_hint("Wait for the prompt with console_wait."));
        }
        Ok(secret.reveal()?)
    }
}

/// The longest that `bytes` take on the session's serial wire, at 12 bits each. Zero for any other link.
pub(super) fn wire_time(session: &Session, bytes: &[u8]) -> Duration {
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
