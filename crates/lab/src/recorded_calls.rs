//! The calls that a board's latest sessions have recorded, from which a test is drafted.

use std::time::Duration;

use boardhand_api::{Code, Error};
use boardhand_session::record::{self, CallSource, Recorded, RecordedCall};
use jiff::Timestamp;

use crate::{boards, caller::Caller, context::Context, lab::Lab, sessions::recordings_folder};

pub struct RecordedCalls {
    /// `None` for a session that was no configured board's.
    pub board: Option<String>,
    /// Of all its links, in order of time.
    pub calls: Vec<RecordedCall>,
    /// About the lines that had to be skipped.
    pub remarks: Vec<String>,
}

/// The calls of a board's latest session in which one `is_work`, and of its other links meanwhile; or with `within`,
/// all of that last time. A test's own steps are left out. A person may also name a recording or its file, while an agent gets
/// only what agents have called.
pub fn recorded_calls(
    lab: &Lab,
    caller: &Caller,
    which: Option<&str>,
    within: Option<Duration>,
    is_work: impl Fn(&RecordedCall) -> bool,
) -> Result<RecordedCalls, Error> {
    let cx = Context::new(lab, caller);
    let unreadable = |error| Error::new(Code::Io, format!("cannot read the recordings: {error}"));
    let mut all = record::recorded(&recordings_folder(&lab.environment)).map_err(unreadable)?;
    let board = boards::find(&cx, which).map(|board| board.name);
    let name = board.as_deref().ok().or(which.filter(|_| caller.is_person()));
    let Some(name) = name else { return Err(board.err().unwrap_or(Error::invalid("no board is named"))) };
    all.retain(|it| it.board.as_deref() == Some(name) || (caller.is_person() && it.name == name));
    let file = caller.cwd.join(name);
    if all.is_empty() && caller.is_person() && file.is_file() {
        let (name, last_written) = (name.into(), Timestamp::now());
        all.push(Recorded { name, board: None, last_written, size_bytes: 0, parts: vec![file] });
    }

    let is_wanted = |call: &RecordedCall| match call.outcome.as_ref().map(|(_, outcome)| outcome.by) {
        Some(CallSource::Test) => false,
        by => caller.is_person() || by == Some(CallSource::Agent),
    };
    let mut since = within.map(|within| Timestamp::now().checked_sub(within).unwrap_or(Timestamp::MIN));
    let mut found = RecordedCalls { board: all.last().and_then(|it| it.board.clone()), calls: vec![], remarks: vec![] };
    for recording in all.iter().rev() {
        if since.is_some_and(|since| recording.last_written < since) {
            break;
        }
        let (mut calls, remarks) = record::calls(&recording.parts, cx.secrets()).map_err(unreadable)?;
        calls.retain(|call| is_wanted(call) && (within.is_none() || Some(call.at) >= since));
        if within.is_none() && calls.iter().any(&is_work) {
            since = [since, record::started(&recording.parts)].into_iter().flatten().min();
        }
        found.calls.extend(calls.into_iter().filter(|_| since.is_some()));
        found.remarks.extend(remarks);
    }
    found.calls.sort_by_key(|call| call.at);
    if found.calls.is_empty() {
        return Err(Error::new(Code::NotFound, format!("no call has been recorded for {name:.80}"))
            .with_hint("A configured board's calls are recorded, unless the config has `record: false`."));
    }
    Ok(found)
}
