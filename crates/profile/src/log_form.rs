//! Finding a profile's log lines among a console's other text.

use boardhand_console::{LogForm, LogStart};

use crate::Profile;

/// How much of a log line its pattern sees. Without a limit, one such as `.*` would take quadratic time.
const MAX_START: usize = 256;

impl LogForm for Profile {
    /// `^` matches at the line's start, and anywhere behind the prompt, where only typing can come before.
    fn log_start(&self, text: &[u8], has_ended: bool) -> Option<LogStart> {
        let prompt = Profile::prompt_length(self, text);
        (prompt.unwrap_or(0)..text.len()).find_map(|at| {
            let before = at.checked_sub(1).filter(|_| prompt.is_none()).map(|last| text[last]);
            let rest = &text[at..];
            let prefix = self.log_line.prefix(before, &rest[..rest.len().min(MAX_START)]);
            let is_sure = prefix.is_sure || (has_ended && prefix.longest == Some(rest.len()));
            (is_sure || (prefix.is_open && !has_ended && rest.len() <= MAX_START)).then_some(LogStart { at, is_sure })
        })
    }

    fn is_redrawn(&self, text: &[u8]) -> bool {
        self.redraws_prompt && self.prompt_length(text).is_some()
    }
}
