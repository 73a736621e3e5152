//! The reply about a job: how it stands, and its part of the log.

use std::{sync::Arc, time::Duration};

use boardhand_api::{Code, Error, Hint, JobReport, Masked, Note, Output, Reason, Reply, Status, text::word};
use boardhand_console::{Cursor, Excerpt};
use boardhand_session::{Cause, Executed, Failure, Job, JobKind, Outcome, Progress};
use boardhand_triage::State;

use super::{
    boot_command,
    reason::{diagnose, is_asking, last_words},
    reporter::Reporter,
};

/// Of a boot that went well, only the end is of interest.
const STATE_CHANGE_CHARS: usize = 600;

impl Reporter<'_> {
    /// Reports `job`, with its output from `from` on and no further than `upto`.
    pub(crate) fn job(&self, job: &Arc<Job>, from: Cursor, upto: Cursor, waited: Duration) -> Reply<JobReport> {
        let mut progress = progress_up_to(job, upto);
        let mut reply = self.job_status(job, &progress, waited);
        if job.kind == JobKind::Command {
            reply.notes.extend(self.stop_before_secret(&mut progress));
            self.show_command(&progress, from, &mut reply);
        } else if let Some(transfer) = &progress.transfer {
            self.show_transfer(&progress, transfer, &mut reply);
        } else {
            let is_smooth = reply.error.as_ref().is_none_or(|error| error.code == Code::CommandFailed)
                && reply.status != Some(Status::NeedsKey);
            // The log's end would only repeat what the reply has of the bootloader.
            let has_told = !progress.boot.commands.is_empty() || progress.boot.command_line.is_some();
            let excerpt = match is_smooth {
                _ if self.caller.is_test || !self.selection.takes_all() => Excerpt::new(self.caller.output_chars()),
                true if has_told && progress.outcome.is_some() => Excerpt::tail(0),
                true => Excerpt::tail(STATE_CHANGE_CHARS),
                false => Excerpt::tail(6 * STATE_CHANGE_CHARS),
            };
            self.show_tests(self.entry.reports_from(self.caller)..Cursor::MAX, &mut reply);
            self.show_history(self.entry.unread(self.caller)..Cursor::MAX, excerpt, &mut reply);
        }
        reply
    }

    /// A command's output alone, from `from` on and no further than `upto`, and whether that is its end.
    pub(crate) fn command_output(&self, job: &Job, from: Cursor, upto: Cursor) -> (Output, bool) {
        let (mut progress, mut reply) = (progress_up_to(job, upto), Reply::default());
        self.stop_before_secret(&mut progress);
        self.show_command(&progress, from, &mut reply);
        (reply.result.output, progress.outcome.is_some())
    }

    fn stop_before_secret(&self, progress: &mut Progress) -> Option<Note> {
        let output = progress.output.as_ref().filter(|output| progress.outcome.is_none() && !output.is_held)?;
        let at = self.reader().unfinished_secret().filter(|at| (output.range.start..progress.span.end).contains(at))?;
        progress.span.end = at;
        Some(Note::MayEndInSecret)
    }

    /// How `job` stands, without its output. If it has ended, the caller is not told that again.
    pub(crate) fn job_status(&self, job: &Arc<Job>, progress: &Progress, waited: Duration) -> Reply<JobReport> {
        let mut reply = self.facts(job, progress);
        let (session, JobReport { job: standing, command, .. }) = (self.entry.session(), &mut reply.result);
        let (status, note) = match &progress.outcome {
            None if progress.challenge.is_some() => (Status::NeedsKey, Some(Note::AwaitsKeyFile)),
            None if job.kind == JobKind::Transfer => (Status::Running, Some(Note::TransferRunning)),
            None => {
                // After a lost Enter the command is typed again, so it may yet run.
                command.executed = command.executed.map(|it| if it == Executed::No { Executed::Unknown } else { it });
                let is_asking = job.kind == JobKind::Command && is_asking(&session.snapshot());
                let reason = *standing.reason.insert(diagnose(session, waited));
                reply.notes.extend(last_words(session).filter(|_| reason != Reason::StillPrinting));
                (if is_asking { Status::NeedsInput } else { Status::Running }, Some(Note::Waiting(reason)))
            }
            Some(Outcome::Done { exit_code }) => {
                (command.exit_code, command.failed) = (*exit_code, progress.has_failed.then_some(true));
                let was_not_run = command.executed == Some(Executed::No);
                (
                    if self.entry.has_ended() { Status::Closed } else { Status::Done },
                    was_not_run.then_some(Note::Unlocked),
                )
            }
            Some(Outcome::Failed(failure)) => {
                self.entry.mark_end_reported(self.caller, job);
                standing.reason = (failure.cause == Cause::NoPrompt).then(|| diagnose(session, waited));
                if let Some(reason) = standing.reason {
                    let (fact, reason) = (Note::Waiting(reason), word(reason));
                    tracing::debug!(session = session.name(), reason, "no prompt came. {fact}");
                }
                command.exit_code = progress.exit_code;
                reply.notes.extend((failure.cause == Cause::NoPrompt).then(|| last_words(session)).flatten());
                let is_booting = failure.cause == Cause::NoPrompt && session.snapshot().state == State::Booting;
                let mut reply = failed(reply, failure.clone());
                let is_only_slow = is_booting && reply.result.job.reason == Some(Reason::StillPrinting);
                reply.error.iter_mut().filter(|_| is_only_slow).for_each(|error| error.hint = Hint::AwaitShell);
                return reply;
            }
        };
        if progress.outcome.is_some() {
            self.entry.mark_end_reported(self.caller, job)
        } else {
            job.outlive_wait()
        }
        Reply { status: Some(status), ..reply.with_notes(note) }
    }

    /// What holds however the job has ended, or has not.
    fn facts(&self, job: &Job, progress: &Progress) -> Reply<JobReport> {
        let mut result = JobReport::default();
        result.command.executed = (job.kind == JobKind::Command).then_some(progress.executed);
        result.job.passed =
            Some(Masked::each(progress.passed.clone(), &self.secrets)).filter(|passed| !passed.is_empty());
        if let Some(challenge) = &progress.challenge {
            result.job.challenge =
                Some(Masked::new(challenge.code.clone(), &self.secrets)).filter(|code| !code.is_empty());
            result.job.attempts_left = challenge.attempts_left;
        }
        result.transfer = progress.transfer.as_ref().map(|transfer| self.transfer_info(transfer));
        let ran = &progress.boot.commands;
        let budget = self.caller.output_chars() / ran.iter().filter(|ran| ran.output.is_some()).count().max(1);
        let results = ran.iter().map(|ran| boot_command::result(ran, self.reader(), &self.secrets, budget));
        result.job.commands = (!ran.is_empty()).then(|| results.collect());
        result.job.cmdline = progress.boot.command_line.clone().map(|line| Masked::new(line, &self.secrets));
        let doubts = [
            (progress.is_unverified && progress.transfer.is_none(), Note::NoEcho),
            (progress.has_restored_echo, Note::EchoRestored),
            (progress.is_end_unproven, Note::EndUnproven),
            (progress.may_own_kernel_lines, Note::MayOwnKernelLines),
            (progress.has_ended_shell && !self.entry.has_ended(), Note::ShellEnded),
        ];
        Reply { result, ..Reply::default() }
            .with_notes(progress.transfer.iter().flat_map(|transfer| transfer.notes.clone()))
            .with_notes(progress.boot.notes.clone())
            .with_notes(doubts.into_iter().filter_map(|(holds, note)| holds.then_some(note)))
    }
}

fn progress_up_to(job: &Job, upto: Cursor) -> Progress {
    let mut progress = job.progress();
    if progress.output.as_ref().is_some_and(|output| upto < output.range.end) {
        (progress.span.end, progress.outcome) = (upto, None);
        progress.output.iter_mut().for_each(|output| output.trailer.clear());
    }
    progress
}

/// A crash under a running command and a challenge are results. Any other failure is an error.
fn failed(mut reply: Reply<JobReport>, failure: Failure) -> Reply<JobReport> {
    let JobReport { job, command, .. } = &reply.result;
    reply.status = match failure.cause {
        Cause::Crashed | Cause::Reset => Some(Status::Crashed),
        Cause::NeedsKey => Some(Status::NeedsKey),
        Cause::KeyUnavailable if job.challenge.is_some() => Some(Status::NeedsKey),
        Cause::NeedsInput => Some(Status::NeedsInput),
        Cause::NoPrompt => Some(Status::Timeout),
        Cause::LinkLost => Some(Status::Closed),
        _ => None,
    };
    let was_entered = command.executed.is_some_and(|executed| executed != Executed::No);
    match failure.cause {
        Cause::NeedsKey => reply.note(Note::Locked { why: failure.message }),
        Cause::Crashed | Cause::Reset if was_entered => reply.note(Note::DidNotEnd { why: failure.message }),
        Cause::Cancelled if was_entered => {
            let hint = "The command had been entered, so check what it has done before you repeat it.";
            Reply { error: Some(Error::from(failure).with_hint(hint)), ..reply }
        }
        _ if job.reason == Some(Reason::WrongBaud) => {
            Reply { error: Some(Error::from(failure).with_hint(Hint::SuspectBaud)), ..reply }
        }
        _ => Reply { error: Some(failure.into()), ..reply },
    }
}
