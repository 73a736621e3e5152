//! The reply about a job: how it stands, and its part of the log.

use std::{ops::Range, sync::Arc, time::Duration};

use boardhand_console::{Cursor, Excerpt, Line, LineKind};
use boardhand_session::{Cause, Executed, Failure, Job, JobKind, Outcome, Progress};
use boardhand_triage::Diagnostics;

use super::{Reading, diagnose, is_asking, transfer};
use crate::{Reply, Status, entry::Entry, lab::Visit};

/// Of the kernel's lines from before a command, this many ride on its reply. More are a boot, or a flood.
const EARLIER_KERNEL_LINES: usize = 60;
/// The kernel's lines take at most this part of a reply.
const KERNEL_SHARE: usize = 3;
/// And so do the errors and warnings of a build whose output is cut.
const DIAGNOSTICS_SHARE: usize = 3;
const LAST_SHOWN_CHARS: usize = 500;
/// Of a boot that went well, only the end is of interest.
const PASSAGE_CHARS: usize = 600;

/// What a command's reply takes from the log.
struct Sifting {
    kernel: Excerpt,
    output: Excerpt,
}

impl Visit<'_> {
    /// Reports `job`, with its output from `from` on and no further than `upto`.
    pub(crate) fn report_job(
        &self,
        entry: &Entry,
        job: &Arc<Job>,
        from: Cursor,
        upto: Cursor,
        waited: Duration,
    ) -> Reply {
        let mut progress = job.progress();
        if progress.output.as_ref().is_some_and(|output| upto < output.range.end) {
            (progress.span.end, progress.outcome) = (upto, None);
            progress.output.iter_mut().for_each(|output| output.trailer.clear());
        }
        let mut reply = self.job_status(entry, job, &progress, waited);
        if job.kind == JobKind::Command {
            if let (None, Some(output)) = (&progress.outcome, &progress.output)
                && !output.is_held
                && let Some(at) = self.reading(entry).unfinished_secret()
                && (output.range.start..progress.span.end).contains(&at)
            {
                progress.span.end = at;
                reply.notes.push(HELD_BACK.into());
            }
            self.show_command(entry, &progress, from, &mut reply);
        } else if let Some(tally) = &progress.transfer {
            self.show_transfer(entry, &progress, tally, &mut reply);
        } else {
            let is_smooth = reply.error.is_none() && reply.status != Some(Status::NeedsKey);
            let excerpt = Excerpt::tail(if is_smooth { PASSAGE_CHARS } else { 6 * PASSAGE_CHARS });
            self.show_history(entry, entry.unread(self.caller)..Cursor::MAX, excerpt, &mut reply);
        }
        reply
    }

    /// How `job` stands, which the caller is then held to know.
    pub(crate) fn job_status(&self, entry: &Entry, job: &Arc<Job>, progress: &Progress, waited: Duration) -> Reply {
        let mut reply = Reply::default();
        if job.kind == JobKind::Command {
            reply.executed = Some(progress.executed);
        }
        reply.passed = Some(progress.passed.clone()).filter(|passed| !passed.is_empty());
        if let Some(challenge) = &progress.challenge {
            reply.challenge = Some(challenge.code.clone()).filter(|code| !code.is_empty());
            reply.attempts_left = challenge.attempts_left;
        }
        if let Some(tally) = &progress.transfer {
            reply.transfer = Some(tally.into());
            reply.notes.extend_from_slice(&tally.notes);
        } else if progress.is_unverified {
            reply.notes.push("Unverified: this console has no echo to check the command against.".into());
        }
        if progress.is_end_unproven {
            reply
                .notes
                .push("Unproven: this REPL has no line editor, so its prompt alone shows the command's end.".into());
        }
        if progress.may_own_kernel_lines {
            reply.notes.push("If this script prints the kernel's log, its newest lines are among the kernel's. `exact` tells them apart.".into());
        }
        if progress.has_ended_shell && !entry.has_ended() {
            reply.notes.push("The command has ended its shell, whose folder and variables are gone.".into());
        }
        let explain = |reply: &mut Reply| {
            let reason = diagnose(entry.session(), waited);
            reply.reason = Some(reason);
            reason
        };
        let (status, note) = match &progress.outcome {
            None if progress.challenge.is_some() => (Status::NeedsKey, Some(AWAITS_KEY)),
            None if job.kind == JobKind::Transfer => (Status::Running, Some(transfer::RUNNING)),
            None => {
                // After a lost Enter the command is typed again, so it may yet run.
                reply.executed = reply.executed.map(|it| if it == Executed::No { Executed::Unknown } else { it });
                let is_asking = job.kind == JobKind::Command && is_asking(&entry.session().snapshot());
                (if is_asking { Status::NeedsInput } else { Status::Running }, Some(explain(&mut reply).advice()))
            }
            Some(Outcome::Done { exit_code }) => {
                reply.exit_code = *exit_code;
                let was_not_run = reply.executed == Some(Executed::No);
                (if entry.has_ended() { Status::Closed } else { Status::Done }, was_not_run.then_some(UNLOCKED))
            }
            Some(Outcome::Failed(failure)) => {
                entry.has_told_end(self.caller, job);
                let reason = (failure.cause == Cause::NoPrompt).then(|| explain(&mut reply));
                reply.exit_code = progress.exit_code;
                reply.fail(failure.clone());
                if let (Some(reason @ crate::Reason::WrongBaud), Some(error)) = (reason, &mut reply.error) {
                    error.hint = reason.advice().into();
                }
                return reply;
            }
        };
        if progress.outcome.is_some() {
            entry.has_told_end(self.caller, job)
        } else {
            job.outlive_wait()
        }
        reply.notes.extend(note.map(Into::into));
        Reply { status: Some(status), ..reply }
    }

    /// The errors and warnings in all that `job` has printed so far.
    pub(crate) fn diagnostics(&self, entry: &Entry, job: &Job) -> Diagnostics {
        let mut diagnostics = Diagnostics::default();
        if let Some(output) = job.progress().output {
            self.reading(entry).output(&output, output.range.clone(), |line| diagnostics.push(&line));
        }
        diagnostics
    }

    /// Says what came before a job that keeps no output, and adds the kernel's lines of that to `kernel`.
    pub(super) fn show_earlier(
        &self,
        entry: &Entry,
        range: Range<Cursor>,
        kernel: Excerpt,
        reply: &mut Reply,
    ) -> Excerpt {
        let mut sifting = Sifting { kernel, output: Excerpt::new(0) };
        sifting.earlier(&mut self.reading(entry), range, false, reply);
        sifting.kernel
    }

    fn show_command(&self, entry: &Entry, progress: &Progress, from: Cursor, reply: &mut Reply) {
        let Progress { span, output, outcome, .. } = progress;
        let (mut reading, unread, budget) = (self.reading(entry), entry.unread(self.caller), self.budget());
        let mut sifting = Sifting { kernel: Excerpt::new(budget / KERNEL_SHARE), output: Excerpt::new(budget) };
        let mut diagnostics = Diagnostics::default();
        let every = reading.every_kernel_line();
        let start = if output.is_some() { span.start } else { span.end };
        sifting.earlier(&mut self.reading(entry), unread..start, output.is_none(), reply);
        let is_withheld = output.as_ref().is_some_and(|output| output.is_held) && outcome.is_none();
        if let Some(output) = output {
            let (from, end) = (from.max(span.start), output.range.end.min(span.end));
            // The kernel's lines are told as they come, even while the output is not.
            let live = output.first_copy.clone().unwrap_or(output.range.start..end);
            reading.lines(from..live.start, every, |line| sifting.kernel_only(line));
            if output.is_held {
                reading.output(output, from.max(live.start)..live.end, |line| sifting.kernel_only(line));
            }
            (reading.lost_bytes, reading.folded) = (0, 0);
            let start = if output.is_held { output.range.start } else { from.max(output.range.start) };
            reading.output(output, start..if is_withheld { start } else { end }, |line| {
                diagnostics.push(&line);
                match line.is_kernel() {
                    true if output.is_held => {}
                    true => sifting.kernel.push(line),
                    false => sifting.output.push(line),
                }
            });
            reply.set_folded(reading.folded);
            if output.first_copy.is_some() {
                reading.lines(from.max(live.end)..output.range.start, every, |line| sifting.kernel_only(line));
                reply.notes.push(FETCHED.into());
            }
            reading.lines(from.max(end)..span.end, every, |line| sifting.kernel_only(line));
            reply.set_lost(reading.lost_bytes);
            if is_withheld {
                reply.notes.push(WITHHELD.into());
            } else if progress.is_output_unchecked {
                reply.output_unchecked = Some(true);
                reply.notes.push(UNCHECKED.into());
            }
        }
        let kernel = sifting.kernel.finish().text;
        reply.kernel = kernel.lines().map(Into::into).collect();
        match output.as_ref().filter(|_| !is_withheld) {
            Some(output) => {
                let mut room = budget - kernel.len().min(budget / 2);
                if sifting.output.exceeds(room) && !diagnostics.is_empty() {
                    room -= diagnostics.fit(room / DIAGNOSTICS_SHARE);
                    reply.diagnostics = Some(diagnostics);
                }
                reply.set_output(sifting.output.finish_within(room), &output.trailer)
            }
            None => reply.last_shown = Some(last_shown(&mut reading, span.end)).filter(|text| !text.is_empty()),
        }
        entry.has_read(self.caller, span.end);
    }
}

const NEEDS_KEY: &str = "Get the key for this challenge from the user, and give it to board_enter. Never guess.";
const AWAITS_KEY: &str = "The shell is locked, and its key file is being watched. Follow that with console_wait, or give board_enter the user's key. Never guess.";
const FETCHED: &str =
    "The output arrived damaged or mixed with other text, and was fetched again from the board's copy.";
const WITHHELD: &str =
    "The output comes whole when the command ends and it has been checked; console_read shows it meanwhile.";
const UNCHECKED: &str = "Unchecked: this output had no checksum, and may be damaged or mixed with other text.";
const HELD_BACK: &str =
    "The output ends in what may be the start of a secret; console_wait gives that once more has come.";
const UNLOCKED: &str = "The shell is unlocked now. The command was not run.";

impl Reply {
    /// A crash under a running command and a challenge are results. Any other failure is an error.
    fn fail(&mut self, failure: Failure) {
        self.status = match failure.cause {
            Cause::Crashed | Cause::Reset => Some(Status::Crashed),
            Cause::NeedsKey | Cause::KeyUnavailable if self.challenge.is_some() || failure.cause == Cause::NeedsKey => {
                Some(Status::NeedsKey)
            }
            Cause::NeedsInput => Some(Status::NeedsInput),
            Cause::NoPrompt => Some(Status::Timeout),
            Cause::LinkLost => Some(Status::Closed),
            _ => None,
        };
        match failure.cause {
            Cause::NeedsKey => self.notes.push(format!("Locked: {}. {NEEDS_KEY}", failure.message)),
            Cause::Crashed | Cause::Reset if self.executed.is_some_and(|executed| executed != Executed::No) => {
                self.notes.push(format!("The command did not end: {}.", failure.message));
            }
            _ => self.error = Some(failure.into()),
        }
    }
}

impl Sifting {
    fn kernel_only(&mut self, line: Line) {
        if line.is_kernel() {
            self.kernel.push(line);
        }
    }

    /// What came before a command is not its output, and must not go unmentioned either.
    fn earlier(
        &mut self,
        reading: &mut Reading,
        range: Range<Cursor>,
        takes_all_kernel_lines: bool,
        reply: &mut Reply,
    ) {
        let (mut kernel, mut kernel_lines, mut lines) = (Vec::new(), 0, 0);
        let asides = reading.asides(range.clone());
        reading.lines(range.clone(), reading.every_kernel_line(), |line| match line.is_kernel() {
            true if takes_all_kernel_lines => self.kernel.push(line),
            true => {
                kernel_lines += 1;
                kernel.extend((kernel_lines <= EARLIER_KERNEL_LINES).then_some(line));
            }
            false if asides.iter().any(|aside| aside.contains(&line.end.saturating_sub(1))) => {}
            false => lines += usize::from(line.kind == LineKind::Whole && !line.text.trim().is_empty()),
        });
        if kernel_lines <= EARLIER_KERNEL_LINES {
            kernel.into_iter().for_each(|line| self.kernel.push(line));
        } else {
            lines += kernel_lines;
        }
        if lines > 0 {
            reply.skipped_cursor = Some(range.start);
            reply.notes.push(format!(
                "Lines from before this command: {lines}. console_read has them from cursor {}.",
                range.start
            ));
        }
    }
}

pub(super) fn last_shown(reading: &mut Reading, end: Cursor) -> String {
    let mut lines = Vec::new();
    let start = end.saturating_sub(16 * LAST_SHOWN_CHARS as Cursor);
    reading
        .lines(start..end, reading.every_kernel_line(), |line| lines.extend((!line.is_kernel()).then_some(line.text)));
    let text = lines[lines.len().saturating_sub(6)..].join("\n");
    text.chars().skip(text.chars().count().saturating_sub(LAST_SHOWN_CHARS)).collect::<String>().trim_start().to_owned()
}
