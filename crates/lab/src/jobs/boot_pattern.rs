//! Waiting for a power job's pattern, in what the board prints from its new start.

use std::time::Duration;

use boardhand_api::{JobReport, Note, Reply, Status};
use boardhand_console::Cursor;
use boardhand_session::Snapshot;
use regex::Regex;
use tokio::time::Instant;

use super::condition::{Condition, Summary, explain_timeout, watch_until};
use crate::{
    context::Context,
    power::{PowerJob, Step},
    registry::Entry,
};

const MAY_BE_OLD: &str = "The match came while the command was running. Only the silence before it shows that it is \
                          from the new start.";
const NO_BOOT: &str = "No boot was seen before the match, so the board may not have been reset.";
const NOT_COUNTED: &str = "The pattern came while the command was running, where it may be the old firmware's, so it \
                           does not count. A recipe's `reset: true`, or a cycle made of `power.off` and `power.on`, \
                           leaves no doubt.";
const MAY_BE_MISSED: &str = "What the board printed before the flasher gave the port back is missed. With `reset: \
                             true`, the recipe restarts the board afterwards.";

/// Sets the reply's status. Returns the end of the match, or `Cursor::MAX`.
pub(super) async fn await_pattern(
    cx: &Context<'_>,
    console: &Entry,
    job: &PowerJob,
    pattern: &Regex,
    deadline: Instant,
    reply: &mut Reply<JobReport>,
) -> Cursor {
    let (start, began) = (job.start(console), Instant::now());
    let search = async |from, timeout| {
        let mut condition = Condition {
            pattern: Some(pattern.clone()),
            summary: Some(Summary::Failing),
            is_after_reset: true,
            ..Condition::within(timeout)
        };
        let (status, upto, _) = watch_until(cx, console, from, &mut condition).await;
        (status, upto)
    };
    let (status, upto) = search(start.at, deadline.saturating_duration_since(began)).await;
    reply.status = Some(status);
    reply.notes.extend((status == Status::Done).then_some(Note::TestsEnded));
    explain_timeout(console, began.elapsed(), reply);
    let Snapshot { reset_signs, reset_at, .. } = console.session().snapshot();
    let has_booted = reset_signs > 0 && reset_at >= job.since;
    let doubt = match status {
        Status::Matched if job.was_system_up && !has_booted => Some(NO_BOOT),
        Status::Matched => (upto <= start.unsure.end).then_some(MAY_BE_OLD),
        Status::Timeout if start.unsure.start < start.at => {
            (search(start.unsure.start, Duration::ZERO).await.1 <= start.unsure.end).then_some(NOT_COUNTED)
        }
        Status::Timeout => matches!(job.plan.steps[..], [Step::Lend(_)]).then_some(MAY_BE_MISSED),
        _ => None,
    };
    reply.notes.extend(doubt.map(Into::into));
    upto
}
