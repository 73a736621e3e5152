//! Entering U-Boot, and telling whether a console is in it.

use boardhand_lab::{
    AccessStep, Locate, Locating, Location, Request, State, Status, Takes,
    request::{Action, Control, Destination, Enter},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Kind, Outcome, Toolkit,
    words::{checked, failure, output_with_gap},
};

#[derive(Deserialize, JsonSchema)]
pub struct EnterUboot {
    /// A serial session's id.
    session_id: String,
    /// Seconds. Default 60.
    timeout: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct UbootState {
    /// A serial session's id.
    session_id: String,
    /// detect (default) may probe the console. status only tells the mark. set and clear change it.
    action: Option<StateAction>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum StateAction {
    Detect,
    Set,
    Clear,
    Status,
}

impl Toolkit {
    pub(super) async fn enter_uboot(&self, EnterUboot { session_id, timeout }: EnterUboot) -> Outcome {
        let info = self.session(Kind::Serial, &session_id).await?;
        // A crashed board takes no `reboot`. One that is merely silent may be writing its flash.
        let recover = Some(info.state == State::Crashed && self.device_of(&info).is_some_and(|it| it.can_restart));
        let (session, seconds) = (Some(session_id.clone()), timeout.unwrap_or(60.0));
        let (state, timeout_ms) = (Some(Destination::Bootloader), Some((seconds * 1000.0) as u64));
        let enter = Enter { session: session.clone(), state, recover, timeout_ms, ..Enter::default() };
        let reply = self.ask(Takes { job_end: true, ..Takes::NOTHING }, Request::Enter(enter)).await;
        let is_under_way = reply.error.is_none() && reply.status != Some(Status::Done);
        // Left alone, it would stop some later boot that nobody expects it to.
        if is_under_way && self.session(Kind::Serial, &session_id).await?.job.is_some() {
            let give_up = Control { session, action: Action::Interrupt, value: None, timeout_ms: None };
            self.ask(Takes { job_end: true, ..Takes::NOTHING }, Request::Control(give_up)).await;
        }
        let printed = output_with_gap(&self.unread(&session_id, None, Takes { output: true, ..Takes::NOTHING }).await);
        let head = match reply.status {
            Some(Status::Done) => Ok(entered(reply.passed.as_deref().unwrap_or_default())),
            Some(Status::Running | Status::Timeout) => Err(format!("Timeout after {seconds}s waiting for U-Boot.")),
            Some(Status::NeedsKey) => {
                Err("Failed to enter U-Boot: the shell is locked. Use serial_shell_login.".into())
            }
            _ => Err(format!("Failed to enter U-Boot: {}", failure(Kind::Serial, &reply))),
        };
        let whole = |head| format!("{head}\n\n{printed}");
        head.map(whole).map_err(whole)
    }

    pub(super) async fn uboot_state(&self, UbootState { session_id, action }: UbootState) -> Outcome {
        self.session(Kind::Serial, &session_id).await?;
        let how = match action.unwrap_or(StateAction::Detect) {
            StateAction::Detect => Locating::Probe,
            StateAction::Set => Locating::Mark(true),
            StateAction::Clear => Locating::Mark(false),
            StateAction::Status => Locating::Recall,
        };
        let reply = self.ask(Takes::NOTHING, Request::Locate(Locate { session: Some(session_id), how })).await;
        let location = checked(Kind::Serial, reply)?.location.ok_or("The console's state is not known.")?;
        let Location { state, countdown, probed, marked_as_bootloader } = location;
        let source = if marked_as_bootloader.is_some() { "by request" } else { "from the console's output" };
        let is_set = marked_as_bootloader.unwrap_or(state == State::Bootloader);
        let mark = format!("U-Boot mark: {} ({source})", if is_set { "set" } else { "clear" });
        let environment = match state {
            _ if how != Locating::Probe => return Ok(mark),
            _ if countdown => "autoboot",
            State::Bootloader => "uboot",
            State::Shell | State::Busy => "system",
            State::Login | State::Locked => "login",
            State::Booting => "booting",
            State::Unknown | State::Application | State::Crashed | State::Disconnected => "unknown",
        };
        Ok(format!("Environment: {environment} (via {})\n{mark}", if probed { "probe" } else { "buffer" }))
    }
}

fn entered(passed: &[AccessStep]) -> String {
    let (way, key) = match passed.last() {
        Some(AccessStep::Autoboot { key, verified }) => (if *verified { "verify" } else { "prompt" }, key.as_str()),
        _ => ("prompt", "none"),
    };
    let key = match key.as_bytes() {
        b" " => "Space".into(),
        b"\r" | b"\n" => "Enter".into(),
        b"\x1b" => "Esc".into(),
        &[control @ 1..=26] => format!("Ctrl+{}", char::from(b'`' + control)),
        _ => key.escape_default().to_string(),
    };
    format!("Entered U-Boot successfully (via {way}, interrupt: {key}).")
}
