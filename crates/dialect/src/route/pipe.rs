//! Finding a shell on a link with no terminal, where it shows no prompt and no key can probe it.

use boardhand_session::{Cause, Failure};

use super::{Waypoint, identify::probe_dialects};
use crate::{
    conversation::Conversation,
    timing::{PIPED_PROGRAM_SILENCE, PIPED_SHELL_SILENCE},
};

fn may_be_shell(c: &Conversation) -> bool {
    c.settings().dialect.map_or(c.settings().expects_shell, |dialect| dialect.works_without_terminal())
}

pub(super) fn promptless_silence(c: &Conversation) -> std::time::Duration {
    if may_be_shell(c) { PIPED_SHELL_SILENCE } else { PIPED_PROGRAM_SILENCE }
}

/// With no line editor, the rest of an unfinished line would run together with ours.
pub(super) fn check_line_is_empty(c: &Conversation) -> Result<(), Failure> {
    if c.has_terminal() || c.snapshot().last_input.is_none_or(|last| c.settings().enter.as_bytes().ends_with(&[last])) {
        return Ok(());
    }
    let message = "raw input has left a line unfinished, and with no terminal it cannot be erased: send Enter";
    Err(Failure::new(Cause::NeedsInput, message))
}

pub(super) async fn find_promptless_shell(c: &mut Conversation) -> Result<Waypoint, Failure> {
    let why = if !may_be_shell(c) {
        "it shows no prompt, and is not known to be a shell"
    } else if let Some(waypoint @ Waypoint::Ready(dialect)) = probe_dialects(c, false).await?
        && dialect.works_without_terminal()
    {
        return Ok(waypoint);
    } else {
        "it did not answer as a POSIX shell does"
    };
    Err(Failure::new(Cause::NoTerminal, format!("what is there has no terminal, and {why}")))
}
