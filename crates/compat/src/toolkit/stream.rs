//! Writing to a session, and reading what it has printed.

use std::sync::Arc;

use boardhand_api::Status;
use boardhand_lab::{
    MarksRead,
    ops::{list::SessionInfo, send::Send, wait::Wait},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    client::{ALL_BUT_EVENTS, Toolkit},
    kind::Kind,
    text::{Outcome, alerts, exit_code, kernel_and_gap, lines, or, output},
    wording::checked_job,
};

/// How long an interrupted command gets to end, so that the next does not find it in the way.
const STOP_TIMEOUT_MS: u64 = 3000;

#[derive(Deserialize, JsonSchema)]
pub struct Write {
    /// The id that opening the session gave.
    session_id: String,
    /// The line to send, without its ending.
    command: String,
    /// 1 (default) first discards unread output; 0 keeps it.
    clear: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ReadUnread {
    /// The id that opening the session gave.
    session_id: String,
    /// 1 (default) takes the output; 0 leaves it unread.
    clear: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Ctrl {
    /// The id that opening the session gave.
    session_id: String,
    /// c interrupts, u clears the line, d ends the input, z suspends.
    key: Letter,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Letter {
    C = 0x03,
    U = 0x15,
    D = 0x04,
    Z = 0x1a,
}

pub fn clears(clear: Option<f64>) -> bool {
    clear != Some(0.0)
}

pub async fn write(toolkit: Arc<Toolkit>, kind: Kind, Write { session_id, command, clear }: Write) -> Outcome {
    let session = toolkit.session(kind, &session_id).await?;
    if clears(clear) {
        toolkit.discard_unread(&session_id).await;
    }
    checked_job(kind, toolkit.call(MarksRead::NOTHING, line(&session, &command, 0)).await)?;
    Ok(format!("Command sent: {command}"))
}

pub async fn read(toolkit: Arc<Toolkit>, kind: Kind, ReadUnread { session_id, clear }: ReadUnread) -> Outcome {
    toolkit.session(kind, &session_id).await?;
    // The job is looked at first, so that if it has ended, the read gets all of its output.
    let snapshot =
        Wait { session: Some(session_id.clone()), quiet_ms: Some(0), timeout_ms: Some(0), ..Default::default() };
    let job = toolkit.job(MarksRead { job_end: clears(clear), ..MarksRead::NOTHING }, snapshot).await;
    let unread = checked_job(
        kind,
        toolkit.unread(&session_id, job.cursor, MarksRead { output: clears(clear), ..ALL_BUT_EVENTS }).await,
    )?;
    let rest = unread
        .result
        .output
        .omitted
        .map(|bytes| format!("[{bytes} more bytes follow; read again]"))
        .unwrap_or_default();
    let end = match job.status {
        _ if !rest.is_empty() => rest,
        Some(Status::Closed) => lines([exit_code(&job), "[the link is closed]".into()]),
        _ => exit_code(&job),
    };
    Ok(lines([or(output(&unread), "(no output)"), kernel_and_gap(&unread), end, alerts([&unread])]))
}

pub async fn send_ctrl(toolkit: Arc<Toolkit>, kind: Kind, Ctrl { session_id, key }: Ctrl) -> Outcome {
    let is_busy = toolkit.session(kind, &session_id).await?.job.is_some();
    let (session, byte) = (Some(session_id), key as u8);
    let send = Send {
        session: session.clone(),
        keys: Some(vec![format!("ctrl-{}", char::from(b'`' + byte))]),
        quiet_ms: Some(0),
        timeout_ms: Some(0),
        ..Send::default()
    };
    checked_job(kind, toolkit.job(MarksRead::NOTHING, send).await)?;
    if is_busy && matches!(key, Letter::C | Letter::Z) {
        let stop = Wait { session, timeout_ms: Some(STOP_TIMEOUT_MS), ..Wait::default() };
        toolkit.job(MarksRead::NOTHING, stop).await;
    }
    Ok(format!("Ctrl+{} sent (\\x{byte:02x})", char::from(b'@' + byte)))
}

/// `text` and Enter, and a wait of `wait_ms`. At a password prompt it is kept out of the log.
pub fn line(session: &SessionInfo, text: &str, wait_ms: u64) -> Send {
    let (secret, text) = if session.at_password { (Some(text.into()), None) } else { (None, Some(text.into())) };
    let (session, wait) = (Some(session.session.clone()), Some(wait_ms));
    Send { session, text, secret, enter: Some(true), quiet_ms: wait, timeout_ms: wait, ..Send::default() }
}
