//! Testing the way back before output depends on it. One command's echo and markers are too few bytes for that.

use boardhand_session::Failure;

use crate::{Dialect::Posix, ms, talk::Conversation, typing::Typing};

/// `_bt` prints it twice on each of its lines.
const WORD: &str = "0123456789abcdefghijklmnopqrstuvwxyz";
const LINES: usize = 24;
/// A line with more faults than this has had other text printed into it.
const MAX_FAULTS: usize = 3;

impl Conversation {
    pub(super) async fn sample_line(&mut self) -> Result<(), Failure> {
        if !self.checks_echo(Posix) || !self.session.take_turn_to_sample() {
            return Ok(());
        }
        let (asked_at, whole) = (self.snapshot().line_start, WORD.repeat(2));
        self.enter_line(Typing::new(&format!("_bt {WORD}"), Posix)).await?;
        let has_ended = |talk: &Self| match talk.heard.iter().filter(|line| line.text == whole).count() {
            LINES.. => talk.now(()),
            _ => talk.after(ms(300), ()).filter(|_| !talk.heard.is_empty()),
        };
        self.until(ms(2000) + self.wire_time(LINES * whole.len()), has_ended).await?;
        if self.heard.iter().any(|line| (1..=MAX_FAULTS).contains(&strsim::levenshtein(&line.text, &whole))) {
            self.session.note_damage();
        }
        self.await_prompt().await?;
        self.session.annotate(asked_at..self.snapshot().line_start, None);
        Ok(())
    }
}
