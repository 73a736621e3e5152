//! Writing to a session, and reading what it has printed.

use boardhand_lab::{
    Reply, Request, SessionInfo, Status, Takes,
    limits::MAX_REPLY_CHARS,
    request::{Read, Send, Wait},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Kind, Outcome, SHOWN, Toolkit,
    words::{alerts, beside_output, checked, exit_code, lines, or, output},
};

/// How long an interrupted command gets to end, so that the next does not find it in the way.
const TO_STOP_MS: u64 = 3000;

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

impl Toolkit {
    pub(super) async fn write(&self, kind: Kind, Write { session_id, command, clear }: Write) -> Outcome {
        let session = self.session(kind, &session_id).await?;
        if clears(clear) {
            self.discard(&session_id).await;
        }
        checked(kind, self.ask(Takes::NOTHING, Request::Send(line(&session, &command, 0))).await)?;
        Ok(format!("Command sent: {command}"))
    }

    pub(super) async fn discard(&self, id: &str) {
        let skip = Read { session: Some(id.into()), max_chars: Some(4), ..Read::default() };
        self.ask(Takes { output: true, ..Takes::NOTHING }, Request::Read(skip)).await;
    }

    pub(super) async fn read(&self, kind: Kind, ReadUnread { session_id, clear }: ReadUnread) -> Outcome {
        self.session(kind, &session_id).await?;
        // The job is asked first: the output of one that has ended by now is all there.
        let snapshot =
            Wait { session: Some(session_id.clone()), quiet_ms: Some(0), timeout_ms: Some(0), pattern: None };
        let job = self.ask(Takes { job_end: clears(clear), ..Takes::NOTHING }, Request::Wait(snapshot)).await;
        let unread =
            checked(kind, self.unread(&session_id, job.cursor, Takes { output: clears(clear), ..SHOWN }).await)?;
        let rest = unread.omitted.map(|bytes| format!("[{bytes} more bytes follow; read again]")).unwrap_or_default();
        let end = match job.status {
            _ if !rest.is_empty() => rest,
            Some(Status::Closed) => lines([exit_code(&job), "[the link is closed]".into()]),
            _ => exit_code(&job),
        };
        Ok(lines([or(output(&unread), "(no output)"), beside_output(&unread), end, alerts([&unread])]))
    }

    /// What has not been read. From a `cursor`, too much of it is cut at its end and not in its middle.
    pub(super) async fn unread(&self, id: &str, cursor: Option<u64>, takes: Takes) -> Reply {
        let max_chars = Some(MAX_REPLY_CHARS as u32);
        self.ask(takes, Request::Read(Read { session: Some(id.into()), cursor, max_chars, ..Read::default() })).await
    }

    pub(super) async fn send_ctrl(&self, kind: Kind, Ctrl { session_id, key }: Ctrl) -> Outcome {
        let is_busy = self.session(kind, &session_id).await?.job.is_some();
        let (session, byte) = (Some(session_id), key as u8);
        let send = Send { session: session.clone(), hex: Some(format!("{byte:02x}")), ..at_once() };
        checked(kind, self.ask(Takes::NOTHING, Request::Send(send)).await)?;
        if is_busy && matches!(key, Letter::C | Letter::Z) {
            let stop = Wait { session, timeout_ms: Some(TO_STOP_MS), ..Wait::default() };
            self.ask(Takes::NOTHING, Request::Wait(stop)).await;
        }
        Ok(format!("Ctrl+{} sent (\\x{byte:02x})", char::from(b'@' + byte)))
    }
}

/// `text` and Enter, and a wait of `wait_ms`. At a password prompt it is kept out of the log.
pub fn line(session: &SessionInfo, text: &str, wait_ms: u64) -> Send {
    let (secret, text) = if session.at_password { (Some(text.into()), None) } else { (None, Some(text.into())) };
    let (session, wait) = (Some(session.session.clone()), Some(wait_ms));
    Send { session, text, secret, enter: Some(true), quiet_ms: wait, timeout_ms: wait, ..Send::default() }
}

fn at_once() -> Send {
    Send { quiet_ms: Some(0), timeout_ms: Some(0), ..Send::default() }
}
