//! What to tell the user of a console that boardhand cannot make out.

use crate::conversation::Conversation;

/// A longer line is no prompt.
const MAX_PROMPT_CHARS: usize = 60;

/// A profile to start from, with the last line as its prompt if that may be one.
pub(super) fn suggest_profile(c: &Conversation) -> String {
    let line = &c.snapshot().line;
    let is_text = |char: char| !char.is_control() && char != char::REPLACEMENT_CHARACTER;
    let may_be_prompt = (1..=MAX_PROMPT_CHARS).contains(&line.trim().chars().count()) && line.chars().all(is_text);
    let prompt = regex::escape(if may_be_prompt { line } else { "PROMPT> " }).replace('\'', "''");
    format!(
        "If this console is of a kind that boardhand does not know, describe it in the config: \
         `profiles: {{mine: {{prompt: '^{prompt}$', errors: ['^ERROR']}}}}`, and `profile: mine` under its link"
    )
}
