//! What is known of the prompt: its text, its dialect, and whether we have left text at it.

use boardhand_console::Cursor;
use boardhand_session::Failure;
use boardhand_triage::{Phase, Prompt, State};

use super::{Conversation, memory::Identified};
use crate::{
    debug,
    dialects::Dialect,
    prompt_shape::has_same_shape,
    timing::{LIKELY_PROMPT_QUIET, NEXT_PROMPT, ODD_PROMPT_QUIET, SHELL_PROMPT_QUIET},
};

impl Conversation {
    /// The dialect that can be used without identifying it again.
    pub(crate) fn dialect(&self) -> Option<&'static dyn Dialect> {
        self.memory.dialect(self.snapshot())
    }

    /// The dialect that was last identified, whatever has happened since.
    pub(crate) fn last_dialect(&self) -> Option<&'static dyn Dialect> {
        self.memory.identified.map(|it| it.dialect)
    }

    pub(crate) fn set_dialect(&mut self, dialect: &'static dyn Dialect) {
        self.memory.identified = Some(Identified::new(dialect, self.snapshot()));
    }

    /// Makes the next job identify the prompt again.
    pub(crate) fn forget_dialect(&mut self) {
        self.memory.identified = None;
    }

    pub(crate) fn known_prompt(&self) -> Option<&str> {
        self.memory.prompt.as_deref()
    }

    pub(crate) fn set_known_prompt(&mut self, prompt: Option<String>) {
        self.memory.prompt = prompt;
    }

    /// A prompt that was taken before its last blank had come would be taken too early ever after.
    pub(crate) fn complete_known_prompt(&mut self) {
        let line = &self.watch.snapshot.line;
        if line.strip_suffix(' ').is_some_and(|start| !start.is_empty() && self.known_prompt() == Some(start)) {
            self.memory.prompt = Some(line.clone());
        }
    }

    pub(crate) fn is_at_known_prompt(&self) -> bool {
        self.known_prompt() == Some(&self.snapshot().line)
    }

    /// The prompt of the REPL that was last identified, if nobody has typed at it since.
    pub(crate) fn repl_prompt(&self) -> Option<String> {
        let dialect = self.memory.undisturbed(self.snapshot())?;
        self.memory.prompt.clone().filter(|_| dialect.state() == State::Application)
    }

    /// Whether a REPL here was started from a shell.
    pub(crate) fn is_nested(&self) -> bool {
        self.memory.is_nested
    }

    pub(crate) fn clear_nested(&mut self) {
        self.memory.is_nested = false;
    }

    /// The epoch in which we typed something that was neither entered nor seen to be cleared.
    pub(crate) fn typed_in(&self) -> Option<u64> {
        self.memory.typed_in
    }

    pub(crate) fn mark_line_typed(&mut self) {
        self.memory.typed_in = Some(self.snapshot().epoch);
    }

    pub(crate) fn mark_line_empty(&mut self) {
        self.memory.typed_in = None;
    }

    pub(crate) fn previous_job_end(&self) -> Cursor {
        self.memory.ended_at
    }

    /// Takes the unfinished line to be `dialect`'s prompt, until something happens to the console.
    pub(crate) fn learn_prompt(&mut self, dialect: &'static dyn Dialect) {
        let snapshot = &self.watch.snapshot;
        if !self.is_prompt_buried() {
            if !self.is_at_known_prompt() {
                debug!("{:?} is now known as the prompt of {}", snapshot.line, dialect.title());
            }
            self.session.learn(&snapshot.line, dialect.prompt());
            self.memory.prompt = Some(snapshot.line.clone());
        }
        if snapshot.state != dialect.state() || snapshot.phase != Phase::Settled(dialect.state()) {
            self.session.confirm(dialect.state(), snapshot.end..snapshot.end);
        }
        self.set_dialect(dialect);
    }

    /// Waits for the prompt of a shell that is known to be about to show one, whatever it looks like.
    pub(crate) async fn await_prompt(&mut self) -> Result<(), Failure> {
        let known = self.memory.prompt.clone();
        self.lines.clear();
        let has_come = |c: &Self| match (c.snapshot().line.as_str(), c.snapshot().prompt) {
            _ if c.is_prompt_buried() => c.now(()),
            ("", _) => c.after(LIKELY_PROMPT_QUIET, ()).filter(|_| known.as_deref() == Some("")),
            (line, _) if known.as_deref() == Some(line) => c.now(()),
            (line, _) if known.as_ref().is_some_and(|known| has_same_shape(line, known)) => {
                c.after(SHELL_PROMPT_QUIET, ())
            }
            (line, Some(Prompt::Shell)) if !known.as_ref().is_some_and(|known| known.starts_with(line)) => {
                c.after(SHELL_PROMPT_QUIET, ())
            }
            _ => c.after(ODD_PROMPT_QUIET, ()),
        };
        self.until(NEXT_PROMPT, has_come).await?;
        if !self.is_prompt_buried() {
            self.memory.prompt = Some(self.snapshot().line.clone());
        }
        Ok(())
    }

    /// Whether the known prompt has come, and another program has printed a line after it.
    pub(crate) fn is_prompt_buried(&self) -> bool {
        let prompt = self.memory.prompt.as_ref().filter(|prompt| !prompt.is_empty() && self.snapshot().line.is_empty());
        prompt.is_some_and(|prompt| self.lines.iter().any(|line| line.text.starts_with(prompt)))
    }
}
