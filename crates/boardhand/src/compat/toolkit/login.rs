//! Opening a session and getting it to its shell, through a login and through PSH.

use boardhand_lab::{
    AccessStep, Code, Locate, Locating, Reply, Request, State, Status, Takes,
    request::{Close, Enter, Wait},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Kind, Outcome, Toolkit,
    open::{Opened, SerialOpen},
    words::{failure, lines, login_tool, output, output_with_gap, word},
};

/// Enough for a boot, and less than a client waits.
const TO_SHELL_MS: u64 = 45_000;
const KEEPS_OUTPUT: Takes = Takes { job_end: true, ..Takes::NOTHING };

#[derive(Deserialize, JsonSchema)]
pub struct Login {
    /// A device in the config. Default: the default device.
    device: Option<String>,
    /// The user's answer to PSH's challenge. Never guess: attempts are limited. Default: ask the key provider.
    key: Option<String>,
    /// Milliseconds. Rarely needed: each step waits for its own prompt, and the whole for 45 s or this.
    timeout: Option<u64>,
}

/// How a login went, in a few words; and the lines that go below them.
type Success = (&'static str, String);

impl Toolkit {
    pub(super) async fn serial_login(&self, login: Login) -> Outcome {
        let (opened, _) = self.open_port(SerialOpen { device: login.device.clone(), ..SerialOpen::default() }).await?;
        let (id, port) = (&opened.session.session, &opened.session.target);
        let locate = Request::Locate(Locate { session: Some(id.clone()), how: Locating::Probe });
        let (outcome, details) = match self.ask(Takes::NOTHING, locate).await.state {
            // Booting on would throw away whatever has been loaded.
            Some(State::Bootloader) => ("at the U-Boot prompt, which needs no login", String::new()),
            _ => self.log_in(Kind::Serial, &opened, login).await?,
        };
        let head = match opened.is_new {
            true => format!("Session {id} opened on {port} ({outcome})"),
            false => format!("Session {id} on {port} (existing, ({outcome}))"),
        };
        Ok(lines([head, details]))
    }

    pub(super) async fn ssh_login(&self, login: Login) -> Outcome {
        let device = self.device(login.device.as_deref())?;
        // A key is the answer to one connection's challenge, and a new one would draw another.
        let mut waiting = self.active(Kind::Ssh).await;
        waiting.retain(|it| it.board.as_ref() == Some(&device.name) && it.state == State::Locked && it.at_password);
        let opened = match waiting.pop().filter(|_| login.key.is_some()) {
            Some(session) => Opened { session, is_new: false },
            None => Opened { session: self.connect(&device).await?, is_new: true },
        };
        let (outcome, details) = self.log_in(Kind::Ssh, &opened, login).await?;
        Ok(lines([format!("Session {} opened ({outcome}).", opened.session.session), details]))
    }

    async fn log_in(&self, kind: Kind, opened: &Opened, Login { key, timeout, .. }: Login) -> Result<Success, String> {
        let (id, key) = (&opened.session.session, key.filter(|key| !key.is_empty()));
        let provider_ms = self.device_of(&opened.session).filter(|_| key.is_none()).and_then(|device| match kind {
            Kind::Ssh => device.ssh?.console.key_provider.timeout,
            _ => device.serial?.console.key_provider.timeout,
        });
        let (session, timeout_ms) = (Some(id.clone()), timeout.map(|ms| ms.max(TO_SHELL_MS)));
        let enter = Enter { session: session.clone(), key, timeout_ms, ..Enter::default() };
        let mut reply = self.ask(KEEPS_OUTPUT, Request::Enter(enter)).await;
        if let (Some(Status::NeedsKey), None, Some(provider_ms)) = (reply.status, &reply.error, provider_ms) {
            let wait =
                Wait { session: session.clone(), timeout_ms: Some(provider_ms + TO_SHELL_MS), ..Wait::default() };
            let end = self.ask(KEEPS_OUTPUT, Request::Wait(wait)).await;
            reply = Reply { challenge: end.challenge.clone().or(reply.challenge), ..end };
        }

        if reply.error.is_none() && reply.status == Some(Status::Done) {
            let (outcome, details) = success(reply.passed.as_deref().unwrap_or_default());
            let takes = Takes { output: true, ..Takes::NOTHING };
            let banner =
                if opened.is_new { output_with_gap(&self.unread(id, None, takes).await) } else { String::new() };
            return Ok((outcome, if details.is_empty() { banner } else { details }));
        }
        // Closing would take away a challenge that can still be answered, or a boot that is still followed.
        let stays = !opened.is_new || matches!(reply.status, Some(Status::NeedsKey | Status::Running));
        if !stays {
            self.ask(Takes::NOTHING, Request::Close(Close { session, all: None })).await;
        }
        Err(lines([refusal(kind, &reply), if stays { format!("Session {id} is open.") } else { String::new() }]))
    }
}

fn success(passed: &[AccessStep]) -> Success {
    let (mut outcome, mut details) = ("no PSH detected, shell is ready", Vec::new());
    for gate in passed {
        match gate {
            AccessStep::Login { user } => {
                outcome = "user login succeeded";
                details.push(format!("User: {user}"));
            }
            AccessStep::Lock { profile, challenge, resumed } => {
                outcome = if *resumed { "PSH unlock completed from UNLOCKING state" } else { "PSH unlock succeeded" };
                let known = |text: &String| if text.is_empty() { "(none)".into() } else { text.clone() };
                details.push(format!("Profile: {}\nChallenge: {}", known(profile), known(challenge)));
            }
            AccessStep::OpenLock => outcome = "PSH already unlocked",
            AccessStep::Autoboot { .. } => {}
        }
    }
    (outcome, lines(details))
}

fn refusal(kind: Kind, reply: &Reply) -> String {
    let challenge = format!("Challenge: {}", reply.challenge.as_deref().unwrap_or("(none)"));
    let attempts = format!("Attempts left: {}", reply.attempts_left.map_or("unknown".into(), |left| left.to_string()));
    let is_waiting = reply.status == Some(Status::NeedsKey);
    match reply.error.as_ref().map(|error| error.code) {
        None if is_waiting => {
            let next = format!("Get the key from the user, and call {} with it. Never guess.", login_tool(kind));
            lines(["PSH is in UNLOCKING state and waits for its key.".into(), challenge, attempts, next])
        }
        Some(Code::KeyRefused | Code::KeyUnavailable) => {
            let head = if reply.attempts_left == Some(0) { "PSH is in ERROR state." } else { "PSH unlock failed." };
            let state = if is_waiting { "unlocking".into() } else { word(reply.state) };
            lines([format!("{head}\nState: {state}"), challenge, attempts, format!("Error: {}", failure(kind, reply))])
        }
        None => lines(["Login failed (PSH state unknown): no shell has come yet.".into(), output(reply)]),
        Some(_) => lines([format!("Login failed: {}", failure(kind, reply)), output(reply)]),
    }
}
