//! A password change that a login forces. Only the caller can choose the password, so it is left standing.

use std::sync::LazyLock;

use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;
use regex::Regex;

use crate::{buried::ShownPrompt, debug};

/// How the prompts of PAM, shadow, BusyBox and first-boot scripts begin.
static QUESTION: LazyLock<Regex> = LazyLock::new(|| {
    let words = "new|old|current|re-?type|re-?enter|repeat|confirm|verify|create|choose|change|set";
    Regex::new(&format!(r"(?i-u)\b({words})\b[ -~]*password")).expect("valid")
});

/// What they print before a prompt that could be any.
static ANNOUNCEMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i-u)required to change your password|password has expired|^changing password for").expect("valid")
});

pub(super) fn is_change(prompt: &ShownPrompt) -> bool {
    let last = prompt.above.iter().rfind(|line| !line.trim().is_empty());
    prompt.kind == Prompt::Password
        && (QUESTION.is_match(&prompt.text) || last.is_some_and(|line| ANNOUNCEMENT.is_match(line)))
}

pub(super) fn change_needed(prompt: &ShownPrompt) -> Failure {
    debug!("login: the board demands a password change; leaving its question standing");
    let message = format!(
        "the board demands a password change, and is waiting for an answer to `{}`. Send each answer as a secret, \
         and then put the new password in the config",
        prompt.text.trim()
    );
    Failure::new(Cause::NeedsInput, message)
}
