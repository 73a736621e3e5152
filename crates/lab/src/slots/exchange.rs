//! Writing to a slot, and taking its bytes.

use std::time::Duration;

use boardhand_config::Target;
use boardhand_console::{Cursor, text_chunk, without_escapes};
use boardhand_session::{LinkState, Snapshot, lock};
use boardhand_triage::State;

use super::{Form, Held, Input, Manner, listener::ARRIVAL};
use crate::{Code, Error, Reply, Status, lab::Visit, limits};

/// How much of an unfinished line is judged again with its next piece.
const REMEMBERED_BYTES: usize = 4096;
const MAX_READ_BYTES: usize = 64 * 1024;
/// Enough to find the end of a character or an escape sequence.
const LOOK_AHEAD: usize = 256;
const READ_WAIT: Duration = Duration::from_millis(100);

impl Visit<'_> {
    pub(super) async fn write_slot(&self, held: &Held, input: Input, awaits_prompt: bool) -> Result<Reply, Error> {
        let session = held.session();
        let (bytes, text) = match input {
            // A Windows console takes nothing else for Enter.
            Input::Text { text, ending } if cfg!(windows) && held.entry.origin.target == Target::Pty => {
                ((text.clone() + if ending.is_empty() { "" } else { "\r" }).into_bytes(), Some(text))
            }
            Input::Text { text, ending } => ((text.clone() + &ending).into_bytes(), Some(text)),
            Input::Bytes(bytes) => (bytes, None),
        };
        let length = text.as_ref().map_or(bytes.len(), String::len);
        limits::check("the input's length in bytes", length as u64, limits::SEND_BYTES as u64)?;
        if held.is_listener() {
            held.until(ARRIVAL, |snapshot| snapshot.link.why_down().is_none()).await;
        }
        session.writer()?;
        self.check_lists(held, &bytes, text.is_some())?;

        let (snapshot, text) = (session.snapshot(), text.unwrap_or_default());
        if matches!(snapshot.state, State::Shell | State::Bootloader | State::Application) {
            session.expect_echo(text.lines().next().unwrap_or_default(), "");
        }
        self.deliver(session, &bytes, boardhand_compat::config::Settings::of(&self.config).pty_server.timeout).await?;
        Ok(if awaits_prompt { self.expect(held, snapshot.end, &text).await } else { Reply::of(Status::Done) })
    }

    /// Holds `bytes` against the caller's lists: alone, and as the rest of the line that was begun.
    fn check_lists(&self, held: &Held, bytes: &[u8], is_text: bool) -> Result<(), Error> {
        let authority = self.caller.authority(&self.config);
        let Some(lists) = boardhand_compat::config::Lists::binding(&authority) else { return Ok(()) };
        let mut unfinished = lock(&held.unfinished);
        let joined = [&unfinished[..], bytes].concat();
        for bytes in [bytes, &joined].into_iter().take(if unfinished.is_empty() { 1 } else { 2 }) {
            lists.check_patterns(bytes)?;
            if is_text && matches!(held.manner, Manner::Prompted { .. }) {
                let text = String::from_utf8_lossy(bytes);
                lists.check_texts(&text).and_then(|()| lists.check_commands(&text))?;
            }
        }
        let line_start = joined.iter().rposition(|byte| b"\r\n".contains(byte)).map_or(0, |at| at + 1);
        *unfinished = joined[line_start.max(joined.len().saturating_sub(REMEMBERED_BYTES))..].to_vec();
        Ok(())
    }

    pub(super) async fn read_slot(&self, held: &Held, most: usize, form: Form, blocks: bool) -> Result<Reply, Error> {
        if most == 0 {
            return Err(Error::invalid("the number of bytes to read is at least 1"));
        }
        let wait = match held.manner {
            _ if blocks => boardhand_compat::config::Settings::of(&self.config).pty_server.timeout,
            Manner::Raw { read_wait_ms } => limits::wait("the read timeout in ms", read_wait_ms)?,
            Manner::Prompted { .. } => READ_WAIT,
        };
        let unread = held.entry.unread(self.caller);
        held.until(wait, |snapshot| snapshot.end > unread || matches!(snapshot.link, LinkState::Ended { .. })).await;

        let (mut reply, snapshot) = self.take(held, most.min(MAX_READ_BYTES), form);
        if snapshot.end > unread {
            return Ok(reply);
        }
        match &snapshot.link {
            LinkState::Up { .. } if blocks => reply.status = Some(Status::Timeout),
            LinkState::Up { .. } => {}
            LinkState::Ended { why, exit_code: exit_code @ Some(_) } => {
                reply = Reply { exit_code: *exit_code, ..reply }.note(why);
            }
            down => return Err(Error::new(Code::Disconnected, down.why_down().unwrap_or_default())),
        }
        Ok(reply)
    }

    /// The next unread bytes, which never come from two of a listener's clients.
    fn take(&self, held: &Held, most: usize, form: Form) -> (Reply, Snapshot) {
        // Two reads at once must not get the same bytes.
        let _alone = lock(&held.told);
        let ((clients, snapshot), unread) = (held.session().clients(), held.entry.unread(self.caller));
        let start = unread.max(held.session().with_log(|log| log.start()));
        let next_client = clients.iter().map(|client| client.start).find(|at| *at > start);
        let end = next_client.unwrap_or(snapshot.end);
        let (start, bytes) = self.slot_bytes(held, start..end.min(start + (most + LOOK_AHEAD) as Cursor));

        let is_complete = next_client.is_some() || snapshot.link.why_down().is_some();
        let length = match if form == Form::Hex { 0 } else { text_chunk(&bytes, most, form == Form::Plain) } {
            0 if form == Form::Hex || is_complete => most.min(bytes.len()),
            length => length,
        };
        held.entry.has_read(self.caller, start + length as Cursor);
        let output = match form {
            Form::Hex => hex::encode(&bytes[..length]),
            Form::Text => String::from_utf8_lossy(&bytes[..length]).into_owned(),
            Form::Plain => without_escapes(&String::from_utf8_lossy(&bytes[..length])),
        };
        let mut reply = Reply { output: Some(output), ..Reply::of(Status::Done) };
        reply.set_lost(start - unread);
        (reply, snapshot)
    }

    /// What is left of `range`, with secrets masked, and where that starts.
    pub(super) fn slot_bytes(&self, held: &Held, range: std::ops::Range<Cursor>) -> (Cursor, Vec<u8>) {
        let (mut start, mut bytes) = (None, Vec::new());
        self.reading(&held.entry).bytes(range.clone(), |at, piece| {
            start.get_or_insert(at);
            bytes.extend_from_slice(piece);
        });
        (start.unwrap_or(range.start), bytes)
    }
}
