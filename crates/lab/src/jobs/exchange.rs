//! Waiting for a binary answer, which is given in hex.

use std::{sync::Mutex, time::Duration};

use boardhand_api::{JobReport, Note, Reply, Status};
use boardhand_console::Cursor;
use boardhand_session::{LinkState, lock};
use tokio::time::Instant;

use super::{
    byte_search::ByteSearch,
    condition::{Condition, explain_timeout, watch_until},
};
use crate::{context::Context, registry::Entry};

/// An answer has ended after this much silence, unless the caller has said how it ends.
pub(crate) const QUIET_MS: u64 = 300;

/// A session's last exchange, which a later wait goes on with.
#[derive(Default)]
struct LastExchange(Mutex<Option<Exchange>>);

#[derive(Clone)]
struct Exchange {
    caller: String,
    /// The session's count of raw sends, which tells that no other has followed.
    inputs: u64,
    /// The end of the answer, until it has come.
    awaited: Option<ByteSearch>,
}

/// Waits for the answer that starts at `from`.
pub(crate) async fn await_answer(
    cx: &Context<'_>,
    entry: &Entry,
    from: Cursor,
    mut condition: Condition,
) -> Reply<JobReport> {
    let (session, started_at, last) = (entry.session(), Instant::now(), entry.extensions.get::<LastExchange>());
    let inputs = session.snapshot().inputs;
    let remember = |awaited| *lock(&last.0) = Some(Exchange { caller: cx.caller.name.clone(), inputs, awaited });
    // This call may be cancelled.
    remember(condition.bytes.clone());
    let (status, upto, watch) = watch_until(cx, entry, from, &mut condition).await;
    // What has come since the last look has not been searched.
    let (mut reply, end) = (Reply::<JobReport>::of(status), watch.transcript.end());

    let unread = entry.unread(cx.caller);
    if unread < from {
        reply.result.job.skipped_cursor = Some(unread);
        reply.notes.push(Note::EarlierBytes { count: from - unread, cursor: unread });
    }
    let answer = from..upto.min(end).max(from);
    let shown = cx.reporter(entry).show_hex(answer, cx.caller.output_chars(), &mut reply).start;
    entry.mark_read(cx.caller, shown);
    reply.notes.extend((shown < end).then(|| Note::LaterBytes { count: end - shown, cursor: shown }));

    match condition.bytes {
        Some(search) if status != Status::Matched => reply.notes.push(search.progress(end)),
        _ if session.snapshot().inputs == inputs => remember(None),
        _ => {}
    }
    explain_timeout(entry, started_at.elapsed(), &mut reply);
    if let (Status::Closed, LinkState::Ended { exit_code, .. }) = (status, &watch.snapshot.link) {
        reply.result.command.exit_code = *exit_code;
    }
    reply
}

/// The condition on which a wait goes on with the caller's binary exchange, if that is the last thing that was done.
pub(crate) fn rest_of_answer(cx: &Context<'_>, entry: &Entry, asked: &Condition) -> Option<Condition> {
    let Exchange { caller, inputs, awaited } = lock(&entry.extensions.get::<LastExchange>().0).clone()?;
    let snapshot = entry.session().snapshot();
    let is_last = caller == cx.caller.name && inputs == snapshot.inputs && snapshot.binary.is_expected();
    let is_for_job = awaited.is_none() && entry.unreported_job(cx.caller).is_some();
    // A program on pipes is waited for until it exits.
    let has_end = awaited.is_some() || entry.origin.request.command.is_some() && !entry.origin.has_terminal;
    let quiet = asked.quiet.or((!has_end).then_some(Duration::from_millis(QUIET_MS)));
    (is_last && asked.pattern.is_none() && !is_for_job).then(|| Condition {
        bytes: awaited,
        quiet,
        ..Condition::within(asked.timeout)
    })
}
