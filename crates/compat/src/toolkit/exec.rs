//! Running a command and waiting for it: `serial_exec`, and the same tool for the other kinds of session.

use std::sync::Arc;

use boardhand_api::{JobReport, Reply, Status};
use boardhand_lab::{
    MarksRead,
    ops::{list::SessionInfo, run::Run},
};
use boardhand_triage::State;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    client::{ALL_BUT_EVENTS, OUTPUT_ONLY, Toolkit},
    kind::Kind,
    resident::is_resident,
    sessions::SessionId,
    stream::{clears, line},
    text::{Outcome, alerts, exit_code, kernel_and_gap, lines, or, output, output_with_gap},
    wording::{challenge, checked_job, failure, notes},
};
use crate::config::ExecTimeouts;

const DELAY_MS: u64 = 1000;
/// How long a prompt is looked for at most: enough for a boot, and less than a client waits.
const PROMPT_TIMEOUT_MS: u64 = 45_000;
const CONNECTIONS: &str = "netstat -tn 2>/dev/null | grep :22 || ss -tn 2>/dev/null | grep :22 || cat /proc/net/tcp";

#[derive(Deserialize, JsonSchema)]
pub struct Exec {
    /// The id that opening the session gave.
    session_id: String,
    /// Any shell text; one line in U-Boot.
    command: String,
    /// Milliseconds. Rarely needed: if given, the wait ends after this or 10 s, whichever is longer.
    delay: Option<u64>,
    /// 1 (default) discards earlier unread output; 0 returns it too.
    clear: Option<f64>,
    /// The longest wait in milliseconds. Default 300000, or 10000 for a command that never ends.
    #[serde(rename = "maxDuration")]
    max_duration: Option<u64>,
}

pub async fn exec(toolkit: Arc<Toolkit>, kind: Kind, exec: Exec) -> Outcome {
    let Exec { session_id, command, delay, clear, max_duration } = exec;
    let session = toolkit.session(kind, &session_id).await?;
    let devices = toolkit.devices();
    let device = devices.of_session(&session);
    let user = device.and_then(|device| device.serial.as_ref()?.console.login_username.as_deref());
    let earlier = match clears(clear) {
        true => Reply::default(),
        false => toolkit.unread(&session_id, None, OUTPUT_ONLY).await,
    };
    if is_typed_raw(&session, &command, user) {
        if clears(clear) {
            toolkit.discard_unread(&session_id).await;
        }
        let typed = line(&session, &command, delay.unwrap_or(DELAY_MS));
        let reply = checked_job(kind, toolkit.call(ALL_BUT_EVENTS, typed).await)?;
        let remark = "[typed at a login or a locked shell, so there is no exit code]".into();
        return Ok(lines([
            or(output_with_gap(&earlier) + &output_with_gap(&reply), "(no output)"),
            remark,
            alerts([&reply]),
        ]));
    }

    let ExecTimeouts { resident_commands, sampling, fallback } = ExecTimeouts::of(&devices.config, device);
    let is_sampled = kind != Kind::Power && is_resident(&command, &resident_commands);
    let [sampling, fallback] = [sampling, fallback].map(|time| time.as_millis() as u64);
    let usual = if is_sampled { sampling } else { fallback };
    let wait_ms = max_duration.or(delay.map(|delay| delay.max(sampling))).unwrap_or(usual);
    let mut replies = vec![earlier, toolkit.job(ALL_BUT_EVENTS, run(&session_id, command, wait_ms)).await];
    let mut remark = String::new();
    if is_sampled && replies.last().is_some_and(is_running) {
        replies.push(toolkit.interrupt(&session_id, ALL_BUT_EVENTS).await);
        remark = format!("[sampled for {wait_ms} ms, then Ctrl+C was sent]");
    }
    let printed = replies.iter().map(output).collect();
    let head = lines([or(printed, "(no output)"), lines(replies.iter().map(kernel_and_gap)), remark]);
    let whole = |end| lines([head.clone(), end, alerts(&replies)]);
    ending(kind, &replies[replies.len() - 1], wait_ms).map(whole).map_err(whole)
}

pub async fn connection(toolkit: Arc<Toolkit>, SessionId { session_id }: SessionId) -> Outcome {
    toolkit.session(Kind::Ssh, &session_id).await?;
    let marks_read = MarksRead { alerts: false, ..ALL_BUT_EVENTS };
    let reply = toolkit.job(marks_read, run(&session_id, CONNECTIONS.into(), PROMPT_TIMEOUT_MS)).await;
    let end = ending(Kind::Ssh, &reply, PROMPT_TIMEOUT_MS)?;
    Ok(lines([
        or(output(&reply), "(no output)"),
        if reply.result.command.exit_code == Some(0) { String::new() } else { end },
    ]))
}

pub fn run(id: &str, command: String, wait_ms: u64) -> Run {
    let prompt_timeout_ms = Some(wait_ms.min(PROMPT_TIMEOUT_MS));
    Run { session: Some(id.into()), command, timeout_ms: Some(wait_ms), prompt_timeout_ms, ..Run::default() }
}

/// Whether `command` is to be typed as it is. The toolkit's users log in by hand with exec, and use it for
/// the few commands of a locked shell. It is never typed at the prompt for a key, which would cost an attempt.
fn is_typed_raw(session: &SessionInfo, command: &str, configured_user: Option<&str>) -> bool {
    match session.state {
        _ if session.job.is_some() => false,
        State::Login => configured_user.is_none_or(|user| user == command || session.at_password),
        State::Locked => !session.at_password,
        _ => false,
    }
}

fn is_running(reply: &Reply<JobReport>) -> bool {
    reply.error.is_none() && matches!(reply.status, Some(Status::Running | Status::NeedsInput))
}

/// What has become of a command.
pub fn ending(kind: Kind, reply: &Reply<JobReport>, wait_ms: u64) -> Outcome {
    let (read, write, stop) = (kind.tool("read"), kind.tool("write"), kind.interrupt_tool());
    let end = match reply.status {
        _ if reply.error.is_some() => return Err(failure(kind, reply)),
        Some(Status::Crashed) => return Err(notes(kind, reply)),
        Some(Status::NeedsKey) => {
            let (challenge, login) = (challenge(reply), kind.login_tool());
            return Err(format!("The shell is locked, so the command was not run. Use {login}.\n{challenge}"));
        }
        Some(Status::NeedsInput) => format!("[waiting for input: answer with {write}, or stop it with {stop}]"),
        Some(Status::Running) => {
            format!("[timeout after {wait_ms} ms, still running: follow it with {read}, or stop it with {stop}]")
        }
        Some(Status::Closed) => lines([exit_code(reply), "[the link is closed]".into()]),
        _ => exit_code(reply),
    };
    Ok(lines([notes(kind, reply), end]))
}
