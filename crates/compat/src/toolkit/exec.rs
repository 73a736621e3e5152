//! Running a command and waiting for it.

use boardhand_lab::{
    ExecTimeouts, Reply, Request, SessionInfo, State, Status, Takes,
    request::{Action, Control, Run},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Kind, Outcome, SHOWN, Toolkit,
    resident::is_resident,
    sessions::Session,
    stream::{clears, line},
    words::{
        alerts, beside_output, checked, exit_code, failure, interrupter, lines, login_tool, notes, or, output,
        output_with_gap,
    },
};

const DELAY_MS: u64 = 1000;
/// How long a prompt is looked for at most: enough for a boot, and less than a client waits.
const TO_PROMPT_MS: u64 = 45_000;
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

impl Toolkit {
    pub(super) async fn exec(&self, kind: Kind, exec: Exec) -> Outcome {
        let Exec { session_id, command, delay, clear, max_duration } = exec;
        let session = self.session(kind, &session_id).await?;
        let device = self.device_of(&session);
        let user = device.as_ref().and_then(|device| device.serial.as_ref()?.console.login_username.clone());
        let earlier = match clears(clear) {
            true => Reply::default(),
            false => self.unread(&session_id, None, Takes { output: true, ..Takes::NOTHING }).await,
        };
        if is_answer(&session, &command, user.as_deref()) {
            if clears(clear) {
                self.discard(&session_id).await;
            }
            let typed = Request::Send(line(&session, &command, delay.unwrap_or(DELAY_MS)));
            let reply = checked(kind, self.ask(SHOWN, typed).await)?;
            let remark = "[typed at a login or a locked shell, so there is no exit code]".into();
            return Ok(lines([
                or(output_with_gap(&earlier) + &output_with_gap(&reply), "(no output)"),
                remark,
                alerts([&reply]),
            ]));
        }

        let ExecTimeouts { resident_commands, sampling, fallback } = device.map_or(self.devices().exec, |it| it.exec);
        let is_sampled = kind != Kind::Power && is_resident(&command, &resident_commands);
        let [sampling, fallback] = [sampling, fallback].map(|time| time.as_millis() as u64);
        let usual = if is_sampled { sampling } else { fallback };
        let wait_ms = max_duration.or(delay.map(|delay| delay.max(sampling))).unwrap_or(usual);
        let mut replies = vec![earlier, self.ask(SHOWN, Request::Run(run(&session_id, command, wait_ms))).await];
        let mut remark = String::new();
        if is_sampled && replies.last().is_some_and(is_running) {
            let stop = Control { session: Some(session_id), action: Action::Interrupt, value: None, timeout_ms: None };
            replies.push(self.ask(SHOWN, Request::Control(stop)).await);
            remark = format!("[sampled for {wait_ms} ms, then Ctrl+C was sent]");
        }
        let printed = replies.iter().map(output).collect();
        let head = lines([or(printed, "(no output)"), lines(replies.iter().map(beside_output)), remark]);
        let whole = |end| lines([head.clone(), end, alerts(&replies)]);
        ending(kind, &replies[replies.len() - 1], wait_ms).map(whole).map_err(whole)
    }

    pub(super) async fn connection(&self, Session { session_id }: Session) -> Outcome {
        self.session(Kind::Ssh, &session_id).await?;
        let takes = Takes { alerts: false, ..SHOWN };
        let reply = self.ask(takes, Request::Run(run(&session_id, CONNECTIONS.into(), TO_PROMPT_MS))).await;
        let end = ending(Kind::Ssh, &reply, TO_PROMPT_MS)?;
        Ok(lines([or(output(&reply), "(no output)"), if reply.exit_code == Some(0) { String::new() } else { end }]))
    }
}

pub fn run(id: &str, command: String, wait_ms: u64) -> Run {
    let prompt_timeout_ms = Some(wait_ms.min(TO_PROMPT_MS));
    Run { session: Some(id.into()), command, timeout_ms: Some(wait_ms), prompt_timeout_ms, ..Run::default() }
}

/// The toolkit's users log in by hand with exec, and use it for the few commands of a locked shell.
/// Where a line would cost one of a lock's attempts, it is never one of these.
fn is_answer(session: &SessionInfo, command: &str, configured_user: Option<&str>) -> bool {
    match session.state {
        _ if session.job.is_some() => false,
        State::Login => configured_user.is_none_or(|user| user == command || session.at_password),
        State::Locked => !session.at_password,
        _ => false,
    }
}

fn is_running(reply: &Reply) -> bool {
    reply.error.is_none() && matches!(reply.status, Some(Status::Running | Status::NeedsInput))
}

/// What has become of a command.
pub fn ending(kind: Kind, reply: &Reply, wait_ms: u64) -> Outcome {
    let (read, write, stop) = (kind.tool("read"), kind.tool("write"), interrupter(kind));
    let end = match reply.status {
        _ if reply.error.is_some() => return Err(failure(kind, reply)),
        Some(Status::Crashed) => return Err(notes(reply)),
        Some(Status::NeedsKey) => {
            let (challenge, login) = (reply.challenge.as_deref().unwrap_or("(none)"), login_tool(kind));
            return Err(format!(
                "The shell is locked, so the command was not run. Use {login}.\nChallenge: {challenge}"
            ));
        }
        Some(Status::NeedsInput) => format!("[waiting for input: answer with {write}, or stop it with {stop}]"),
        Some(Status::Running) => {
            format!("[timeout after {wait_ms} ms, still running: follow it with {read}, or stop it with {stop}]")
        }
        Some(Status::Closed) => lines([exit_code(reply), "[the link is closed]".into()]),
        _ => exit_code(reply),
    };
    Ok(lines([notes(reply), end]))
}
