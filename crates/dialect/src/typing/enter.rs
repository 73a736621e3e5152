//! Pressing Enter once, and finding out whether it arrived.
//!
//! Its echo can be damaged too, so a missing newline proves nothing: whatever shows that the line
//! was taken counts for more.

use std::{sync::LazyLock, time::Duration};

use boardhand_console::{Cursor, MARKER, is_marker};
use boardhand_session::{Cause, Executed, Failure, JobKind, Watch};
use regex::bytes::Regex;

use super::Typing;
use crate::{Dialect, RUBOUT, ms, talk::Conversation};

/// How many blanks may go unechoed before Enter is left in doubt.
const MAX_BLANKS: usize = 4;
/// The longest that an editor shows one stray key as, such as `\215`.
const MAX_STRAY: usize = 4;

static FULL_MARKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("{MARKER}[0-9a-f]{{6}}")).expect("valid"));

enum Echo {
    /// With the cursor at which the answer starts.
    Enter(Cursor),
    /// The same, but its newline has not come back.
    Damaged(Cursor),
    Blank,
}

impl Conversation {
    /// Returns where the answer starts, or `None` if Enter is proven not to have arrived.
    pub(super) async fn press_enter(&mut self, line: &Typing<'_>, prompt: &str) -> Result<Option<Cursor>, Failure> {
        let patience = self.memory.pace.patience().max(ms(500));
        let (mut row, pressed_at) = (self.row().left, self.watch.transcript.end());
        self.enter(line, "").await?;
        for blanks in 0..=MAX_BLANKS {
            // A second Enter could repeat the command. Bytes arrive in order, so a blank that is
            // echoed on the same line shows that the first never came.
            if blanks > 0 {
                self.say(b" ").await?;
            }
            let pressed = Pressed { line, prompt, at: pressed_at, awaits_blank: blanks > 0 };
            let answer = match self.echo_of_enter(&pressed, &mut row, patience).await? {
                Some(Echo::Enter(answer)) => answer,
                Some(Echo::Damaged(answer)) => {
                    // An editor that has just ended a full row owes no newline.
                    if !row.is_empty() {
                        self.saw_damage();
                    }
                    self.watch = Watch::new(&self.session, answer);
                    answer
                }
                Some(Echo::Blank) => {
                    if line.is_command {
                        self.take_back_enter();
                    }
                    self.memory.left_typed = Some(self.snapshot().epoch);
                    return Ok(None);
                }
                None => continue,
            };
            if blanks > 0 {
                self.say(&RUBOUT.repeat(blanks)).await?;
            }
            return Ok(Some(answer));
        }
        Ok(Some(self.watch.transcript.end()))
    }

    /// Sends `text` and Enter.
    pub(super) async fn enter(&mut self, line: &Typing<'_>, text: &str) -> Result<(), Failure> {
        self.await_pace().await?;
        self.check_cancelled()?;
        let job = self.job();
        if job.kind == JobKind::Command && job.is_interrupted() && job.progress().executed == Executed::No {
            return Err(Failure::new(Cause::Cancelled, "Ctrl-C came before the command was entered"));
        }
        if line.is_command {
            self.commit();
            // From here on, only the job can tell the board's own lines from the command's.
            self.lease.judge(true);
            self.job().update(|progress| progress.executed = Executed::Unknown);
        }
        self.memory.left_typed = None;
        self.memory.pace.sent(self.settings.enter.len());
        self.say(&self.session.options().encoding.encode(&(text.to_owned() + self.settings.enter)).0).await
    }

    /// The command has turned out not to have started. The job stays committed, since its caller
    /// may have been told that it is running.
    pub(crate) fn take_back_enter(&self) {
        self.lease.judge(false);
        self.job().update(|progress| progress.executed = Executed::No);
    }

    /// Where the next line ends. Those after it are left for whoever follows the answer.
    pub(super) async fn end_of_line(&mut self, limit: Duration) -> Result<Option<Cursor>, Failure> {
        self.wait(limit, |talk| {
            let line = talk.watch.transcript.find(|line| !line.is_kernel())?;
            talk.now(line.end)
        })
        .await
    }

    /// What comes back after `row`, which is empty from the moment that chatter ends it.
    async fn echo_of_enter(
        &mut self,
        pressed: &Pressed<'_>,
        row: &mut String,
        limit: Duration,
    ) -> Result<Option<Echo>, Failure> {
        let (right, listener) = (self.row().right, pressed.line.listener);
        self.wait(limit, |talk| {
            while let Some(line) = talk.watch.transcript.find(|line| !line.is_kernel()) {
                if let Some(answer) = talk.answer_without_newline(pressed, line.end) {
                    return talk.now(Echo::Damaged(answer));
                }
                let is_marked = line.text.rfind('@').is_some_and(|at| at == 0 || is_marker(&line.text[at..]));
                // Zephyr adds no newline to the one with which it has ended a full row.
                if row.is_empty() && (is_marked || (pressed.line.is_at_prompt() && !line.text.is_empty())) {
                    talk.watch = Watch::new(&talk.session, line.start);
                    return talk.now(Echo::Enter(line.start));
                }
                let added = line.text.strip_prefix(row.as_str()).unwrap_or_default().trim();
                // Only a shell goes on to prove that it has started, should this be its echo after all.
                // A single character is no chatter, but what the wire has made of the return.
                if listener != Dialect::Posix || right.contains(added) || added.chars().count() == 1 {
                    return talk.now(Echo::Enter(line.end));
                }
                row.clear();
            }
            if let Some(answer) = talk.answer_without_newline(pressed, talk.watch.transcript.end()) {
                // The newline may only be late. This ends the wait before a blank is due.
                return talk.after(limit * 4 / 5, Echo::Damaged(answer));
            }
            // What the wire made of Enter may have changed the line. A stranger might be answering
            // on it, though, so there only a stray character such as `^]` is allowed for.
            let now = talk.row().left;
            let is_stray = now.strip_prefix(row.as_str()).is_some_and(|added| added.trim().len() <= MAX_STRAY);
            let is_blank = now != *row && now.ends_with(' ') && (is_stray || listener != Dialect::Prompt);
            talk.after(ms(20), Echo::Blank).filter(|_| pressed.awaits_blank && is_blank)
        })
        .await
    }

    /// Where the answer starts, if the bytes up to `end` show that Enter has arrived and its newline has not.
    fn answer_without_newline(&self, pressed: &Pressed, end: Cursor) -> Option<Cursor> {
        let (_, bytes) = self.session.with_log(|log| log.read(pressed.at..end));
        let row = bytes.split(|byte| *byte == b'\n').next()?;
        let mut transcript = self.session.options().transcript(pressed.at);
        transcript.push(&bytes);
        let text = match transcript.find(|line| !line.is_kernel()) {
            Some(line) => line.text,
            None => transcript.rest().line.text,
        };
        // The wire can turn Enter into a key that draws the line again.
        let (prompt, typed) = (pressed.prompt.trim(), pressed.line.text.trim());
        if !typed.is_empty() && text.contains(prompt) && text.contains(typed) {
            return None;
        }
        let returns = row.iter().take_while(|byte| **byte == b'\r').count();
        let damaged = row.get(returns).map_or(0, |byte| usize::from((byte ^ b'\n').is_power_of_two()));
        let is_open = row.len() == bytes.len();
        let has_prompt = is_open && !prompt.is_empty() && text.trim_end().ends_with(prompt);
        let offset = match pressed.line.listener {
            Dialect::Posix if pressed.line.is_command && FULL_MARKER.is_match(row) => FULL_MARKER.find(row)?.start(),
            Dialect::Prompt | Dialect::Bootloader if returns > 0 && (is_open || !text.trim().is_empty()) => {
                returns + damaged
            }
            _ => has_prompt.then_some(0)?,
        };
        Some(pressed.at + offset as Cursor)
    }
}

/// An Enter whose echo is awaited.
struct Pressed<'a> {
    line: &'a Typing<'a>,
    prompt: &'a str,
    /// Where the log ended then.
    at: Cursor,
    awaits_blank: bool,
}
