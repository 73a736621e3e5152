//! Drafting a test from recorded calls.

mod arguments;
mod choice;
mod yaml;

use std::time::Duration;

use boardhand_api::{Code, Error};
use boardhand_lab::{Caller, Lab, RecordedCalls, recorded_calls};
use boardhand_session::record::RecordedCall;
use serde_json::json;

use self::{arguments::Secrets, choice::Choice};
use crate::tools::Tools;

/// How many of the calls that were left out are named.
const NAMED_DEAD_ENDS: usize = 8;

pub struct Draft {
    pub yaml: String,
    /// About what was left out.
    pub remarks: Vec<String>,
}

/// `which` is a board, or for a person a recording. `within` takes all sessions of that last time, and not the latest.
pub fn draft(
    lab: &Lab,
    caller: &Caller,
    which: Option<&str>,
    within: Option<Duration>,
    tools: &Tools,
) -> Result<Draft, Error> {
    let is_work = |call: &RecordedCall| choice::is_work(call, tools);
    let RecordedCalls { board, calls, mut remarks } = recorded_calls(lab, caller, which, within, is_work)?;
    let mut choice = Choice::default();
    calls.iter().for_each(|call| choice.take(call, tools));
    let (steps, mut dead_ends) = choice.finish();
    let (mut secrets, mut lines) = (Secrets::default(), Vec::new());
    for step in steps {
        let Some(arguments) = arguments::of(&step, board.as_deref(), &mut secrets) else {
            dead_ends.push(format!("{} (it was not recorded whole)", step.tool.name));
            continue;
        };
        lines.extend(step.comment.map(|comment| format!("  # {comment}")));
        lines.push(format!("  - {}: {}", step.tool.name, yaml::flow(&arguments.into())));
        lines.extend((!step.expect.is_empty()).then(|| format!("    expect: {}", yaml::flow(&step.expect.into()))));
    }
    let unnamed = dead_ends.split_off(dead_ends.len().min(NAMED_DEAD_ENDS)).len();
    remarks.extend(dead_ends.iter().map(|call| format!("Left out: {call}.")));
    remarks.extend((unnamed > 0).then(|| format!("Left out: {unnamed} more calls.")));
    if lines.is_empty() {
        return Err(Error::new(
            Code::NotFound,
            "none of the recorded calls has done anything that a test could repeat",
        )
        .with_hint("Run the commands that the test should have, and draft it then."));
    }

    let mut head =
        vec!["# A draft. Each step must end well; give it `expect` for what its output should say.".to_owned()];
    if calls.iter().any(|call| !call.is_numbered) {
        head.push("# The recording does not say how its calls ended, so dead ends may be among the steps.".into());
    }
    head.extend(secrets.names().map(|name| format!("# Set BOARDHAND_SECRET_{} before it runs.", name.to_uppercase())));
    head.push("version: 1".into());
    head.extend(board.map(|board| format!("board: {}", yaml::flow(&json!(board)))));
    head.push("steps:".into());
    Ok(Draft { yaml: [head, lines].concat().join("\n") + "\n", remarks })
}
