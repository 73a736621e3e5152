//! Recognising the prompt at which a stop key has ended a boot.
//!
//! A vendor's prompt can have any form, and Enter or Ctrl-C draws it anew. So the keys must pause before it
//! can be seen to rest.

use boardhand_console::Cursor;
use boardhand_session::Failure;
use boardhand_triage::{Phase, Prompt};
use tokio::time::Instant;

use crate::{
    conversation::Conversation,
    dialects::ask,
    timing::{AFTER_COUNTDOWN, STOP_KEY_BACKLOG, STOP_KEY_ECHO},
};

const USUAL_VARIABLES: [&str; 2] = ["baudrate", "bootdelay"];
/// A line that has answered this many stop keys is reading them.
const ANSWERS: usize = 3;

/// The unfinished line, as it has been since the stop keys began.
pub(super) struct StandingLine {
    /// Where it starts, and its text without the keys.
    line: (Cursor, String),
    length: usize,
    since: Instant,
    echoes: usize,
    /// Whether it has turned out to be no prompt.
    is_refuted: bool,
}

impl StandingLine {
    pub(super) fn new(c: &Conversation, key: &str) -> Self {
        let (line, length) = ((c.snapshot().line_start, bare_line(c, key).to_owned()), c.snapshot().line.len());
        Self { line, length, since: Instant::now(), echoes: 0, is_refuted: false }
    }

    pub(super) fn update(&mut self, c: &Conversation, key: &str) {
        if !self.is_showing(c, key) {
            *self = Self::new(c, key);
        }
        self.echoes += usize::from(c.snapshot().line.len() > self.length);
        self.length = c.snapshot().line.len();
    }

    pub(super) fn refute(&mut self) {
        self.is_refuted = true;
    }

    fn is_showing(&self, c: &Conversation, key: &str) -> bool {
        (self.line.0, self.line.1.trim_end()) == (c.snapshot().line_start, bare_line(c, key).trim_end())
    }

    /// Whether the console shows a line of a prompt's form, at which no further key should be sent.
    pub(super) fn has_prompt_form(&self, c: &Conversation, key: &str) -> bool {
        use Prompt::{Application, Bootloader, Continuation, Shell, Unsure, VendorCli};
        match c.session().classify(bare_line(c, key)) {
            _ if self.is_refuted && self.is_showing(c, key) => false,
            // A shell that is going down still prompts, and a prompt from before the reset may still be showing.
            form if c.snapshot().phase == Phase::Stopping => {
                form == Some(Bootloader) && c.snapshot().prompt == Some(Bootloader)
            }
            form => matches!(form, Some(Application | Bootloader | Continuation | Shell | Unsure | VendorCli)),
        }
    }

    /// Whether a line of any form has echoed the keys, or has been drawn anew for them.
    pub(super) fn answers_keys(&self, c: &Conversation) -> bool {
        let last = c.lines().last().filter(|last| !last.text.trim().is_empty());
        let draws = last.map_or(0, |last| c.lines().iter().rev().take_while(|line| line.text == last.text).count());
        let is_redrawn = draws >= ANSWERS && last.is_some_and(|last| last.text.starts_with(&c.snapshot().line));
        is_redrawn || (self.echoes >= ANSWERS && !self.line.1.trim().is_empty())
    }

    pub(super) fn may_be_prompt(&self, c: &Conversation, key: &str) -> bool {
        let snapshot = c.snapshot();
        // Some keys, such as Esc, leave no trace at a prompt.
        let has_stood = snapshot.countdown.is_some() && self.since.elapsed() >= AFTER_COUNTDOWN;
        let is_excluded =
            self.is_refuted || snapshot.phase == Phase::Stopping || snapshot.prompt == Some(Prompt::Countdown);
        self.has_prompt_form(c, key) || (!is_excluded && (self.answers_keys(c) || has_stood))
    }
}

/// The line at which the console rests once the keys on their way have been answered. `None` as soon as other
/// text shows that the boot goes on.
pub(super) async fn resting_line(c: &mut Conversation, key: &str) -> Result<Option<String>, Failure> {
    let shown = Some(bare_line(c, key).trim_end()).filter(|line| !line.is_empty());
    let first = shown.or(c.lines().last().map(|line| line.text.trim_end())).unwrap_or_default().to_owned();
    let start = c.snapshot().line_start;
    let is_redraw = |text: &str| text.starts_with(&first) || first.starts_with(text);
    let rests = |c: &Conversation| {
        let last = c.lines().last().filter(|last| last.start >= start);
        let is_same = is_redraw(&c.snapshot().line) && last.is_none_or(|last| is_redraw(&last.text));
        if is_same && c.snapshot().prompt != Some(Prompt::Countdown) {
            c.after(STOP_KEY_ECHO, true)
        } else {
            c.now(false)
        }
    };
    let rests = c.until(STOP_KEY_BACKLOG, rests).await? == Some(true);
    Ok(Some(bare_line(c, key).to_owned()).filter(|line| rests && !line.trim().is_empty()))
}

/// Whether nothing but `prompt` has come since the countdown.
pub(super) fn follows_countdown(c: &Conversation, prompt: &str) -> bool {
    let before =
        c.lines().iter().rfind(|line| !line.text.trim().is_empty() && !line.text.starts_with(prompt.trim_end()));
    before.is_some_and(|line| c.session().classify_by_itself(&line.text) == Some(Prompt::Countdown))
}

/// Whether `printenv` answers as U-Boot's does, at a prompt whose line is empty.
pub(super) async fn lists_variables(c: &mut Conversation) -> Result<bool, Failure> {
    let asked = ask(c, "printenv").await;
    // If that was no prompt, the boot goes on, and the session must track it again.
    c.claim_output(false);
    asked?;
    let names = USUAL_VARIABLES.into_iter().chain(c.settings().verify_env_keys.iter().map(String::as_str));
    let starts: Vec<_> = names.map(|name| format!("{}=", name.trim_end_matches('='))).collect();
    Ok(c.lines().iter().any(|line| starts.iter().any(|start| line.text.starts_with(start))))
}

/// The unfinished line without the keys that it has echoed.
fn bare_line<'a>(c: &'a Conversation, key: &str) -> &'a str {
    let line = &c.snapshot().line;
    let bare = line.trim_end_matches(|char| char == ' ' || key.contains(char));
    line.get(..bare.len() + 1).filter(|spaced| spaced.ends_with(' ')).unwrap_or(bare)
}
