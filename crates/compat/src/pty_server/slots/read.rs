//! Taking a slot's unread bytes.

use boardhand_api::{Code, Error, Output, Reply, Status};
use boardhand_console::{Cursor, text_chunk, without_escapes};
use boardhand_lab::{Context, limits};
use boardhand_session::{LinkState, Snapshot, lock};

use super::{
    request::{Mode, READ_WAIT, ReadFormat, SlotResult},
    slot::Slot,
};
use crate::config::Settings;

const MAX_READ_BYTES: usize = 64 * 1024;
/// Enough to find the end of a character or an escape sequence.
const LOOK_AHEAD: usize = 256;

pub async fn read(
    cx: &Context<'_>,
    slot: &Slot,
    max_bytes: usize,
    format: ReadFormat,
    waits: bool,
) -> Result<Reply<SlotResult>, Error> {
    if max_bytes == 0 {
        return Err(Error::invalid("the number of bytes to read is at least 1"));
    }
    let wait = match slot.mode {
        _ if waits => Settings::of(&cx.config).pty_server.timeout,
        Mode::Raw { read_wait } => limits::wait("the read timeout in ms", read_wait.as_millis() as u64)?,
        Mode::Prompted { .. } => READ_WAIT,
    };
    let unread = slot.entry.unread(cx.caller);
    slot.wait_until(wait, |snapshot| snapshot.end > unread || matches!(snapshot.link, LinkState::Ended { .. })).await;

    let (mut reply, snapshot) = take(cx, slot, max_bytes.min(MAX_READ_BYTES), format);
    if snapshot.end > unread {
        return Ok(reply);
    }
    match &snapshot.link {
        LinkState::Up { .. } if waits => reply.status = Some(Status::Timeout),
        LinkState::Up { .. } => {}
        LinkState::Ended { why, exit_code: exit_code @ Some(_) } => {
            reply.result.exit_code = *exit_code;
            reply.notes.push(why.as_str().into());
        }
        down => return Err(Error::new(Code::Disconnected, down.why_down().unwrap_or_default())),
    }
    Ok(reply)
}

/// The next unread bytes, which never come from two of a listener's clients.
fn take(cx: &Context<'_>, slot: &Slot, max_bytes: usize, format: ReadFormat) -> (Reply<SlotResult>, Snapshot) {
    let _alone = lock(&slot.reading);
    let ((clients, snapshot), unread) = (slot.session().clients(), slot.entry.unread(cx.caller));
    let start = unread.max(slot.session().with_log(|log| log.start()));
    let next_client = clients.iter().map(|client| client.start).find(|at| *at > start);
    let end = next_client.unwrap_or(snapshot.end);
    let (start, bytes) = slot.bytes(cx, start..end.min(start + (max_bytes + LOOK_AHEAD) as Cursor));

    let is_complete = next_client.is_some() || snapshot.link.why_down().is_some();
    let length =
        match if format == ReadFormat::Hex { 0 } else { text_chunk(&bytes, max_bytes, format == ReadFormat::Plain) } {
            0 if format == ReadFormat::Hex || is_complete => max_bytes.min(bytes.len()),
            length => length,
        };
    slot.entry.mark_read(cx.caller, start + length as Cursor);
    let output = match format {
        ReadFormat::Hex => hex::encode(&bytes[..length]),
        ReadFormat::Text => String::from_utf8_lossy(&bytes[..length]).into_owned(),
        ReadFormat::Plain => without_escapes(&String::from_utf8_lossy(&bytes[..length])),
    };
    let mut reply = Reply::done(SlotResult::from(Output::of(output, &cx.secrets())));
    reply.set_lost(start - unread);
    (reply, snapshot)
}
