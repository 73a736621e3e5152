//! Entering U-Boot, and telling whether a console is in it.

use std::sync::Arc;

use boardhand_api::{Masked, Status};
use boardhand_lab::{
    MarksRead,
    ops::enter::{Destination, Enter},
};
use boardhand_session::AccessStep;
use boardhand_triage::State;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    client::{JOB_END_ONLY, OUTPUT_ONLY, Toolkit},
    kind::Kind,
    locate::{Locate, LocateAction, Location},
    text::{Outcome, output_with_gap},
    wording::{checked, failure},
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
    action: Option<LocateAction>,
}

pub async fn enter_uboot(toolkit: Arc<Toolkit>, EnterUboot { session_id, timeout }: EnterUboot) -> Outcome {
    let info = toolkit.session(Kind::Serial, &session_id).await?;
    // A crashed board cannot run `reboot`, so it is reset. One that is only silent may be writing its flash.
    let recover = Some(
        info.state == State::Crashed && toolkit.devices().of_session(&info).is_some_and(|it| it.power.can_restart()),
    );
    let (session, seconds) = (Some(session_id.clone()), timeout.unwrap_or(60.0));
    let (state, timeout_ms) = (Some(Destination::Bootloader), Some((seconds * 1000.0) as u64));
    let enter = Enter { session, state, recover, timeout_ms, ..Enter::default() };
    let reply = toolkit.job(JOB_END_ONLY, enter).await;
    let is_under_way = reply.error.is_none() && reply.status != Some(Status::Done);
    // If the job were left running, it would stop a later boot unexpectedly.
    if is_under_way && toolkit.session(Kind::Serial, &session_id).await?.job.is_some() {
        toolkit.interrupt(&session_id, JOB_END_ONLY).await;
    }
    let printed = output_with_gap(&toolkit.unread(&session_id, None, OUTPUT_ONLY).await);
    let head = match reply.status {
        Some(Status::Done) => Ok(entered(reply.result.job.passed.as_deref().unwrap_or_default())),
        Some(Status::Running | Status::Timeout) => Err(format!("Timeout after {seconds}s waiting for U-Boot.")),
        Some(Status::NeedsKey) => Err("Failed to enter U-Boot: the shell is locked. Use serial_shell_login.".into()),
        _ => Err(format!("Failed to enter U-Boot: {}", failure(Kind::Serial, &reply))),
    };
    let whole = |head| format!("{head}\n\n{printed}");
    head.map(whole).map_err(whole)
}

pub async fn uboot_state(toolkit: Arc<Toolkit>, UbootState { session_id, action }: UbootState) -> Outcome {
    toolkit.session(Kind::Serial, &session_id).await?;
    let action = action.unwrap_or(LocateAction::Detect);
    let reply = toolkit.call(MarksRead::NOTHING, Locate { session: session_id, action }).await;
    let Location { state, countdown, probed, marked_as_bootloader } = checked(Kind::Serial, reply)?.result;
    let source = if marked_as_bootloader.is_some() { "by request" } else { "from the console's output" };
    let is_set = marked_as_bootloader.unwrap_or(state == State::Bootloader);
    let mark = format!("U-Boot mark: {} ({source})", if is_set { "set" } else { "clear" });
    let environment = match state {
        _ if action != LocateAction::Detect => return Ok(mark),
        _ if countdown => "autoboot",
        State::Bootloader => "uboot",
        State::Shell | State::Busy => "system",
        State::Login | State::Locked => "login",
        State::Booting => "booting",
        State::Unknown | State::Application | State::Crashed | State::Disconnected | State::Halted => "unknown",
    };
    Ok(format!("Environment: {environment} (via {})\n{mark}", if probed { "probe" } else { "buffer" }))
}

fn entered(passed: &[Masked<AccessStep>]) -> String {
    let (way, key) = match passed.last().map(|gate| &**gate) {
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
