//! From a command's end to its result: an exit code, and output that is whole or is said not to be.

use std::time::Duration;

use boardhand_console::{Cursor, Line};
use boardhand_session::{Cause, Executed, Failure};
use boardhand_triage::State;

use super::{
    Framed,
    closing::{Closing, Kind},
    intent::{Intent, runs_script},
    marker,
    running::Signs,
};
use crate::{Dialect::Posix, ms, talk::Conversation, typing::Typing};

/// How often a closing marker is asked for, and how long the shell may take over it.
const QUESTIONS: usize = 6;
const ANSWER: Duration = ms(5000);
/// How long what follows a shell may take to show its prompt.
const SUCCESSOR: Duration = ms(5000);
/// What bash adds to the output as it goes, and the marker's own newline.
const FAREWELLS: [&str; 2] = ["exit\n\n", "logout\n\n"];

impl Conversation {
    pub(super) async fn end_at_closing(
        &mut self,
        framed: &Framed<'_>,
        signs: &Signs,
        closing: Closing,
        line: &Line,
    ) -> Result<i32, Failure> {
        self.note_exit_code(framed, closing.exit_code);
        let is_ours = closing.id == framed.id;
        let line = Line { start: signs.output_end.unwrap_or(line.start), ..line.clone() };
        match closing.kind {
            Kind::Exit { is_bash } => self.see_shell_off(&line, is_bash && framed.intent != Intent::Ordinary).await,
            _ => self.close_frame(&line, framed.typed_at, is_ours.then_some(Posix)).await,
        }
        if !is_ours || matches!(closing.kind, Kind::Exit { .. }) {
            self.job().update(|progress| progress.has_ended_shell = true);
            if framed.intent != Intent::Ordinary {
                self.leave_home();
            }
        }
        let kind = if is_ours { closing.kind } else { Kind::Plain };
        self.vouch_for_output(framed, signs, kind, line.end).await.map(|()| closing.exit_code)
    }

    /// The prompt is back with no whole closing marker, so that is asked for.
    pub(super) async fn end_by_asking(&mut self, framed: &Framed<'_>, signs: &Signs) -> Result<i32, Failure> {
        let asked_at = self.snapshot().line_start;
        match signs.output_end {
            Some(end) => self.end_output(end, "\n", asked_at),
            None => self.end_output_at_prompt(),
        }
        self.session.confirm(State::Shell, framed.typed_at..asked_at);
        self.lease.judge(false);
        if signs.is_spoilt {
            self.session.note_damage();
        }
        for _ in 0..QUESTIONS {
            self.enter_line(Typing::new("_be", Posix)).await?;
            let answer = |talk: &Self| {
                let mut closings = talk.heard.iter().filter_map(|line| Closing::of(&line.text));
                match closings.find(|closing| closing.id == framed.id) {
                    Some(closing) => talk.now(Some(closing)),
                    None => talk.after(ms(300), None).filter(|_| !talk.heard.is_empty()),
                }
            };
            let closing = self.until(ANSWER, answer).await?.flatten();
            let is_unknown = self.heard_text().contains("not found");
            self.await_prompt().await?;
            if is_unknown {
                self.confirm_shell().await?;
            }
            if let Some(Closing { exit_code, kind, .. }) = closing {
                self.note_exit_code(framed, exit_code);
                self.learn_prompt(Posix);
                let since = signs.output_end.unwrap_or(asked_at);
                self.hide_since(since);
                let end = self.snapshot().line_start;
                return self.vouch_for_output(framed, signs, kind, end).await.map(|()| exit_code);
            }
        }
        Err(Failure::new(Cause::NoisyLine, "the command has ended, but its exit code never arrived whole"))
    }

    fn note_exit_code(&self, framed: &Framed, exit_code: i32) {
        let exit_code = framed.is_callers.then_some(exit_code);
        self.job().update(|progress| (progress.executed, progress.exit_code) = (Executed::Yes, exit_code));
    }

    /// The shell is exiting, and what takes its place is no part of the command's output.
    async fn see_shell_off(&mut self, line: &Line, has_farewell: bool) {
        let last = self.session.with_log(|log| log.read(line.start.saturating_sub(16)..line.start)).1;
        let last = String::from_utf8_lossy(&last).replace('\r', "");
        let farewell = FAREWELLS.into_iter().find(|farewell| has_farewell && last.ends_with(farewell));
        self.end_output(line.start, farewell.unwrap_or("\n"), line.end);
        self.session.annotate(line.start..line.end, None);
        self.lease.judge(false);
        self.memory.doubt();
        self.heard.clear();
        // The command has its result, whatever happens to the link now.
        let rest = |talk: &Self| if talk.snapshot().prompt.is_some() { ms(100) } else { SUCCESSOR / 2 };
        self.until(SUCCESSOR, |talk| talk.after(rest(talk), ())).await.ok();
        // An outer shell has told of this one's end too.
        if let Some(outer) = self.heard.iter().find(|line| marker(&line.text).is_some()) {
            self.session.annotate(outer.start..outer.end, None);
        }
    }

    /// Fails if the output is known not to be whole. `since` is where the command's markers end.
    async fn vouch_for_output(
        &mut self,
        framed: &Framed<'_>,
        signs: &Signs,
        kind: Kind,
        since: Cursor,
    ) -> Result<(), Failure> {
        let output = self.job().progress().output;
        if signs.is_spoilt || output.is_none() {
            self.session.note_damage();
        }
        if !framed.is_callers {
            return Ok(());
        }
        let is_doubtful = self.session.is_damaging();
        // A kernel line raises the ceiling.
        let has_lifted = output.as_ref().is_some_and(|output| output.kernel_ceiling > boardhand_console::Stamp::ZERO);
        let may_own = has_lifted && !signs.is_kept && runs_script(framed.command);
        self.job()
            .update(|progress| (progress.is_output_unchecked, progress.may_own_kernel_lines) = (is_doubtful, may_own));
        let why = match kind {
            Kind::Kept(sum) => return self.check_output(framed, &sum, since).await,
            _ if signs.is_spoilt || output.is_none() => "the line has damaged a marker around its output",
            Kind::Exit { .. } if framed.is_exact == Some(true) => "the shell ended before its output was checked",
            _ if framed.is_exact == Some(true) => "the board's copy of its output was removed, or found no room",
            _ => return Ok(()),
        };
        self.job().update(|progress| progress.is_output_unchecked = true);
        Err(Failure::new(Cause::DamagedOutput, format!("the command has ended, but {why}")))
    }

    /// Keeps our own lines from `cursor` up to the prompt out of history.
    pub(super) fn hide_since(&self, cursor: Cursor) {
        let end = self.snapshot().line_start.max(cursor);
        self.session.annotate(cursor..end, None);
        self.job().update(|progress| progress.span.end = end);
    }
}
