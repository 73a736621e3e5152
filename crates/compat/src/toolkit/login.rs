//! Opening a session and getting it to its shell, through a login and through PSH.

use std::sync::Arc;

use boardhand_api::{Code, JobReport, Masked, Reply, Status, text::word};
use boardhand_config::{Board, KeyProvider, LinkKind};
use boardhand_lab::{
    MarksRead,
    ops::{close::Close, enter::Enter, wait::Wait},
};
use boardhand_session::AccessStep;
use boardhand_triage::State;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    client::{JOB_END_ONLY, OUTPUT_ONLY, Toolkit},
    kind::Kind,
    locate::{Locate, LocateAction},
    open::{Opened, SerialOpen, connect, open_port},
    text::{Outcome, lines, output, output_with_gap},
    wording::{challenge, failure},
};

/// Enough for a boot, and less than a client waits.
const LOGIN_TIMEOUT_MS: u64 = 45_000;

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

pub async fn serial_login(toolkit: Arc<Toolkit>, login: Login) -> Outcome {
    let (opened, _) = open_port(&toolkit, SerialOpen { device: login.device.clone(), ..SerialOpen::default() }).await?;
    let (id, port) = (&opened.session.session, &opened.session.target);
    let locate = Locate { session: id.clone(), action: LocateAction::Detect };
    let (outcome, details) = match toolkit.call(MarksRead::NOTHING, locate).await.state {
        // Booting on would throw away whatever has been loaded.
        Some(State::Bootloader) => ("at the U-Boot prompt, which needs no login", String::new()),
        _ => log_in(&toolkit, Kind::Serial, &opened, login).await?,
    };
    let head = match opened.is_new {
        true => format!("Session {id} opened on {port} ({outcome})"),
        false => format!("Session {id} on {port} (existing, ({outcome}))"),
    };
    Ok(lines([head, details]))
}

pub async fn ssh_login(toolkit: Arc<Toolkit>, login: Login) -> Outcome {
    let devices = toolkit.devices();
    let device = devices.find(login.device.as_deref())?;
    // A key answers the challenge of one connection. A new connection would get another challenge.
    let mut waiting = toolkit.active_sessions(Kind::Ssh).await;
    waiting.retain(|it| it.board.as_ref() == Some(&device.name) && it.state == State::Locked && it.at_password);
    let opened = match waiting.pop().filter(|_| login.key.is_some()) {
        Some(session) => Opened { session, is_new: false },
        None => Opened { session: connect(&toolkit, &devices, device).await?, is_new: true },
    };
    let (outcome, details) = log_in(&toolkit, Kind::Ssh, &opened, login).await?;
    Ok(lines([format!("Session {} opened ({outcome}).", opened.session.session), details]))
}

async fn log_in(
    toolkit: &Toolkit,
    kind: Kind,
    opened: &Opened,
    Login { key, timeout, .. }: Login,
) -> Result<Success, String> {
    let (id, key) = (&opened.session.session, key.filter(|key| !key.is_empty()));
    let provider_ms = toolkit
        .devices()
        .of_session(&opened.session)
        .filter(|_| key.is_none())
        .and_then(|device| key_file_timeout_ms(kind, device));
    let (session, timeout_ms) = (Some(id.clone()), timeout.map(|ms| ms.max(LOGIN_TIMEOUT_MS)));
    let enter = Enter { session: session.clone(), key, timeout_ms, ..Enter::default() };
    let mut reply = toolkit.job(JOB_END_ONLY, enter).await;
    if let (Some(Status::NeedsKey), None, Some(provider_ms)) = (reply.status, &reply.error, provider_ms) {
        let wait =
            Wait { session: session.clone(), timeout_ms: Some(provider_ms + LOGIN_TIMEOUT_MS), ..Wait::default() };
        let mut end = toolkit.job(JOB_END_ONLY, wait).await;
        end.result.job.challenge = end.result.job.challenge.or(reply.result.job.challenge);
        reply = end;
    }

    if reply.error.is_none() && reply.status == Some(Status::Done) {
        let (outcome, details) = success(reply.result.job.passed.as_deref().unwrap_or_default());
        let banner =
            if opened.is_new { output_with_gap(&toolkit.unread(id, None, OUTPUT_ONLY).await) } else { String::new() };
        return Ok((outcome, if details.is_empty() { banner } else { details }));
    }
    // Closing would take away a challenge that can still be answered, or a boot that is still followed.
    let stays = !opened.is_new || matches!(reply.status, Some(Status::NeedsKey | Status::Running));
    if !stays {
        toolkit.call(MarksRead::NOTHING, Close { session, all: None }).await;
    }
    Err(lines([refusal(kind, &reply), if stays { format!("Session {id} is open.") } else { String::new() }]))
}

/// How long the key file of this link is watched, if it has one.
fn key_file_timeout_ms(kind: Kind, device: &Board) -> Option<u64> {
    let link = if kind == Kind::Ssh { LinkKind::Ssh } else { LinkKind::Serial };
    let KeyProvider::File { timeout, .. } = &device.console(link)?.key_provider else { return None };
    Some(timeout.as_millis() as u64)
}

fn success(passed: &[Masked<AccessStep>]) -> Success {
    let (mut outcome, mut details) = ("no PSH detected, shell is ready", Vec::new());
    for gate in passed {
        match &**gate {
            AccessStep::Login { user } => {
                outcome = "user login succeeded";
                details.push(format!("User: {user}"));
            }
            AccessStep::Lock { profile, challenge, resumed } => {
                outcome = if *resumed { "PSH unlock completed from UNLOCKING state" } else { "PSH unlock succeeded" };
                let known = |text: &String| if text.is_empty() { "(none)".into() } else { text.clone() };
                details.push(format!("Profile: {}\nChallenge: {}", known(profile), known(challenge)));
            }
            AccessStep::Become { user } => details.push(format!("Became: {user}")),
            AccessStep::OpenLock => outcome = "PSH already unlocked",
            AccessStep::Autoboot { .. } | AccessStep::Maintenance => {}
        }
    }
    (outcome, lines(details))
}

fn refusal(kind: Kind, reply: &Reply<JobReport>) -> String {
    let challenge = challenge(reply);
    let attempts_left = reply.result.job.attempts_left;
    let attempts = format!("Attempts left: {}", attempts_left.map_or("unknown".into(), |left| left.to_string()));
    let is_waiting = reply.status == Some(Status::NeedsKey);
    match reply.error.as_ref().map(|error| error.code) {
        None if is_waiting => {
            let next = format!("Get the key from the user, and call {} with it. Never guess.", kind.login_tool());
            lines(["PSH is in UNLOCKING state and waits for its key.".into(), challenge, attempts, next])
        }
        Some(Code::KeyRefused | Code::KeyUnavailable) => {
            let head = if attempts_left == Some(0) { "PSH is in ERROR state." } else { "PSH unlock failed." };
            let state = if is_waiting { "unlocking".into() } else { word(reply.state) };
            lines([format!("{head}\nState: {state}"), challenge, attempts, format!("Error: {}", failure(kind, reply))])
        }
        None => lines(["Login failed (PSH state unknown): no shell has come yet.".into(), output(reply)]),
        Some(_) => lines([format!("Login failed: {}", failure(kind, reply)), output(reply)]),
    }
}
