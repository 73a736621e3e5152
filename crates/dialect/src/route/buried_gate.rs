//! What can be made of a buried prompt that no probe draws again.

use boardhand_triage::Prompt;

use super::{Waypoint, port_memory::left_running};
use crate::{
    buried::{spend_prompts, unanswered_prompt},
    conversation::Conversation,
    login::{explains_itself, has_just_logged_in},
};

/// The gate at which a silent console waits, if the words of its prompt leave no doubt.
pub(super) fn buried_gate(c: &mut Conversation) -> Option<Waypoint> {
    let prompt = unanswered_prompt(c).filter(|_| left_running(c).is_none())?;
    if prompt.kind == Prompt::Activate {
        spend_prompts(c);
        return Some(Waypoint::Activate);
    }
    explains_itself(&prompt).then_some(Waypoint::Password)
}

/// Whether a shell has prompted, and cannot have been given a command since: we have seen all that followed
/// its boot or its login. It is true once only.
pub(super) fn take_buried_shell(c: &mut Conversation) -> bool {
    let has_seen_all = has_just_logged_in(c) || c.snapshot().reset_signs > 0;
    let is_unused = c.known_prompt().is_none();
    let is_shell = unanswered_prompt(c)
        .is_some_and(|prompt| prompt.kind == Prompt::Shell && (is_unused || prompt.start >= c.previous_job_end()));
    // An unfinished line may be a program's question.
    let is_found = has_seen_all && is_shell && c.snapshot().line.is_empty() && left_running(c).is_none();
    if is_found {
        spend_prompts(c);
    }
    is_found
}
