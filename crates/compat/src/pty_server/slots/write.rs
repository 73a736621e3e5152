//! Writing to a slot, as far as the set's lists allow.

use boardhand_api::{Error, Reply, Status};
use boardhand_config::Target;
use boardhand_lab::{Context, limits, ops::send::deliver};
use boardhand_session::lock;
use boardhand_triage::State;

use super::{
    listener::ACCEPT_WAIT,
    prompt::await_prompt,
    request::{Input, Mode, SlotResult},
    slot::Slot,
};
use crate::config::{Lists, Settings};

/// How much of an unfinished line is checked again with its next piece.
const REMEMBERED_BYTES: usize = 4096;

pub async fn write(
    cx: &Context<'_>,
    slot: &Slot,
    input: Input,
    awaits_prompt: bool,
) -> Result<Reply<SlotResult>, Error> {
    let session = slot.session();
    let (bytes, text) = match input {
        // A Windows console takes nothing else for Enter.
        Input::Text { text, ending } if cfg!(windows) && slot.entry.origin.target == Target::Pty => {
            ((text.clone() + if ending.is_empty() { "" } else { "\r" }).into_bytes(), Some(text))
        }
        Input::Text { text, ending } => ((text.clone() + &ending).into_bytes(), Some(text)),
        Input::Bytes(bytes) => (bytes, None),
    };
    let length = text.as_ref().map_or(bytes.len(), String::len);
    limits::check("the input's length in bytes", length as u64, limits::SEND_BYTES as u64)?;
    if slot.is_listener() {
        slot.wait_until(ACCEPT_WAIT, |snapshot| snapshot.link.why_down().is_none()).await;
    }
    session.writer()?;
    check_lists(cx, slot, &bytes, text.is_some())?;

    let (snapshot, text) = (session.snapshot(), text.unwrap_or_default());
    if matches!(snapshot.state, State::Shell | State::Bootloader | State::Application) {
        session.expect_echo(text.lines().next().unwrap_or_default(), "");
    }
    deliver(session, &bytes, Settings::of(&cx.config).pty_server.timeout).await?;
    Ok(if awaits_prompt { await_prompt(cx, slot, snapshot.end, &text).await } else { Reply::of(Status::Done) })
}

/// Checks `bytes` against the caller's lists: alone, and as the rest of the line that was begun.
fn check_lists(cx: &Context<'_>, slot: &Slot, bytes: &[u8], is_text: bool) -> Result<(), Error> {
    let authority = cx.authority();
    let Some(lists) = Lists::binding(&authority) else { return Ok(()) };
    let mut unfinished = lock(&slot.unfinished_line);
    let joined = [&unfinished[..], bytes].concat();
    for bytes in [bytes, &joined].into_iter().take(if unfinished.is_empty() { 1 } else { 2 }) {
        lists.check_patterns(bytes)?;
        if is_text && matches!(slot.mode, Mode::Prompted { .. }) {
            let text = String::from_utf8_lossy(bytes);
            lists.check_texts(&text).and_then(|()| lists.check_commands(&text))?;
        }
    }
    let line_start = joined.iter().rposition(|byte| b"\r\n".contains(byte)).map_or(0, |at| at + 1);
    *unfinished = joined[line_start.max(joined.len().saturating_sub(REMEMBERED_BYTES))..].to_vec();
    Ok(())
}
