//! The calls in a recording, each with what came of it.

use std::{collections::HashMap, io, path::PathBuf};

use boardhand_console::Secrets;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use super::{Piece, export::read_masked, format::Reader};
use crate::Executed;

/// What a call's reply said, without any of the board's text.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallOutcome {
    /// The `id` of its call.
    pub call: u64,
    pub by: CallSource,
    /// The session's link, if it is a configured board's and not its first.
    pub link: Option<String>,
    pub status: Option<String>,
    pub error: Option<String>,
    pub exit_code: Option<i32>,
    pub failed: Option<bool>,
    pub executed: Option<Executed>,
    /// The board has printed a crash's report meanwhile, whether or not it has gone on.
    pub faulted: Option<bool>,
    /// How many tests have passed, if a test report has ended well.
    pub tests_passed: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallSource {
    #[default]
    Agent,
    Person,
    Test,
}

pub struct RecordedCall {
    pub at: Timestamp,
    pub operation: String,
    pub arguments: Value,
    /// The first write after it, which for raw input is what its arguments lack.
    pub input: Vec<Piece>,
    /// Something that was typed for it is not recorded.
    pub has_secret: bool,
    /// With its time. `None` if the call was cancelled, or was recorded by a version that kept no outcomes.
    pub outcome: Option<(Timestamp, CallOutcome)>,
    /// Whether its version kept outcomes.
    pub is_numbered: bool,
}

/// The calls of one session, masked again. Returns them with a remark about each line that had to be skipped.
pub fn calls(parts: &[PathBuf], secrets: Secrets) -> io::Result<(Vec<RecordedCall>, Vec<String>)> {
    let Some(first) = parts.first() else { return Ok(Default::default()) };
    let header = Reader::open(first)?.header;
    let (mut calls, mut unanswered, mut takes_input) = (Vec::<RecordedCall>::new(), HashMap::new(), false);
    let remarks = read_masked(parts, &secrets.also_in(header.encoding()), &mut |ms, piece| {
        let at = header.started.checked_add(SignedDuration::from_millis(ms as i64)).unwrap_or(Timestamp::MAX);
        calls.last_mut().into_iter().for_each(|last| last.has_secret |= piece == Piece::Secret);
        match (piece, calls.last_mut()) {
            (Piece::Call { operation, arguments, id }, _) => {
                unanswered.extend(id.map(|id| (id, calls.len())));
                let (input, outcome, is_numbered) = (Vec::new(), None, id.is_some());
                calls.push(RecordedCall { at, operation, arguments, input, has_secret: false, outcome, is_numbered });
                takes_input = true;
            }
            (Piece::Reply(outcome), _) => {
                if let Some(index) = unanswered.remove(&outcome.call) {
                    calls[index].outcome = Some((at, outcome));
                }
            }
            (piece @ (Piece::Sent(_) | Piece::Secret | Piece::SentCount(_)), Some(last)) if takes_input => {
                last.input.push(piece)
            }
            (_, last) => takes_input &= last.is_some_and(|last| last.input.is_empty() && last.outcome.is_none()),
        }
        Ok(())
    })?;
    Ok((calls, remarks))
}

/// When the session began.
pub fn started(parts: &[PathBuf]) -> Option<Timestamp> {
    Some(Reader::open(parts.first()?).ok()?.header.started)
}
