//! A command's output, with the kernel's lines taken out of it.

use std::ops::Range;

use boardhand_api::{JobReport, Masked, Note, Reply};
use boardhand_console::{Cursor, Excerpt, Line, LineKind};
use boardhand_session::{Cause, Job, Outcome, Progress};
use boardhand_triage::{Diagnostics, StageName, State};

use super::{
    log_reader::{Lifting, LogReader},
    reporter::Reporter,
    shown::Shown,
    test_results::FoundTests,
};

/// Of the kernel's lines from before a command, this many ride on its reply. More are a boot, or a flood.
const EARLIER_KERNEL_LINES: usize = 60;

/// The kernel's lines take at most this part of a reply.
const KERNEL_SHARE: usize = 3;

/// And so do the errors and warnings of a build whose output is cut.
const DIAGNOSTICS_SHARE: usize = 3;

/// Of a boot that has kept a command from running, only the last kernel lines are of interest.
const BOOT_CHARS: usize = 600;

/// A saved command that has failed shows so many of its last lines, which tend to say why.
const LINES_OF_FAILURE: usize = 5;

/// What a command's reply takes from the log.
struct Excerpts<'a> {
    kernel: Shown<'a>,
    output: Shown<'a>,
}

impl<'a> Reporter<'a> {
    /// The errors and warnings in all that `job` has printed so far.
    pub(crate) fn diagnostics(&self, job: &Job) -> Masked<Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        if let Some(output) = job.progress().output {
            self.reader().output(&output, output.range.clone(), |line| diagnostics.push(&line));
        }
        Masked::new(diagnostics, &self.secrets)
    }

    /// Says what came before a job that keeps no output, and adds the kernel's lines of that to `kernel`.
    pub(super) fn show_earlier(&self, range: Range<Cursor>, kernel: Excerpt, reply: &mut Reply<JobReport>) -> Excerpt {
        let mut excerpts = self.excerpts(kernel, Excerpt::new(0), &Progress::default());
        let start = self.pass_over_boot(range.clone(), reply);
        excerpts.earlier(&mut self.reader(), start..range.end, &self.reader().every_log_line(), false, reply);
        let (kernel, hidden) = excerpts.kernel.finish();
        hidden.tell(reply);
        kernel
    }

    fn excerpts(&self, kernel: Excerpt, output: Excerpt, progress: &Progress) -> Excerpts<'a> {
        let (reports, outcome) = (self.long_reports(|_| true), &progress.outcome);
        let trailer = progress.output.as_ref().map_or("", |output| &output.trailer);
        // A command that has ended may have printed a report, which is then its output.
        let has_crashed =
            matches!(outcome, Some(Outcome::Failed(it)) if matches!(it.cause, Cause::Crashed | Cause::Reset));
        let has_failed =
            progress.has_failed || !matches!(outcome, None | Some(Outcome::Done { exit_code: None | Some(0) }));
        let in_output = if has_crashed { reports.clone() } else { Vec::new() };
        let output = self.output_lines(in_output, if has_failed { LINES_OF_FAILURE } else { 0 }, output);
        Excerpts { kernel: Shown::new(reports, self.selection.sieve(), kernel), output: output.without(trailer) }
    }

    /// If a boot has come up within `range`, says so in place of its lines. Returns where the lines after it start.
    fn pass_over_boot(&self, range: Range<Cursor>, reply: &mut Reply<JobReport>) -> Cursor {
        let history = self.entry.history.get().filter(|_| self.caller.takes_abridged());
        let Some(boot) = history.and_then(|history| history.last_boot()) else { return range.start };
        let is_within = |cursor| range.start < cursor && cursor < range.end;
        let Some(login) = boot.stages.last().filter(|it| it.stage == StageName::Login && is_within(it.cursor)) else {
            return range.start;
        };
        reply.result.job.skipped_cursor = Some(range.start);
        reply.notes.push(Note::Booted { boot: boot.boot, milliseconds: login.start_ms, cursor: range.start });
        login.cursor
    }

    pub(super) fn show_command(&self, progress: &Progress, from: Cursor, reply: &mut Reply<JobReport>) {
        let Progress { span, output, outcome, .. } = progress;
        let (mut reader, unread, budget) = (self.reader(), self.entry.unread(self.caller), self.caller.output_chars());
        let is_booting = output.is_none() && self.caller.takes_abridged() && self.entry.state() == State::Booting;
        let kernel = if is_booting { Excerpt::tail(BOOT_CHARS) } else { Excerpt::new(budget / KERNEL_SHARE) };
        let mut excerpts = self.excerpts(kernel, Excerpt::new(budget), progress);
        let after_boot = self.pass_over_boot(unread..output.as_ref().map_or(span.end, |it| it.range.start), reply);
        let (unread, from) = (after_boot, if after_boot > unread { from.max(after_boot) } else { from });
        let mut diagnostics = Diagnostics::default();
        let mut tests_chars = 0;
        let before = &reader.every_log_line().behind_prompt_of(output.as_ref());
        let start = if output.is_some() { span.start } else { span.end };
        excerpts.earlier(&mut self.reader(), unread.min(start)..start, before, output.is_none(), reply);
        let is_withheld = output.as_ref().is_some_and(|output| output.is_held) && outcome.is_none();
        if let Some(output) = output {
            let (from, end) = (from.max(span.start), output.range.end.min(span.end));
            let every = &reader.every_log_line().around(output);
            let typed = &every.clone().behind_prompt_of(Some(output));
            // The kernel's lines are told as they come, even while the output is not.
            let live = output.first_copy.clone().unwrap_or(output.range.start..end);
            reader.lines(from..live.start, typed, |line| excerpts.kernel_only(line));
            if output.is_held {
                reader.output(output, from.max(live.start)..live.end, |line| excerpts.kernel_only(line));
            }
            (reader.lost_bytes, reader.folded) = (0, 0);
            let start = if output.is_held { output.range.start } else { from.max(output.range.start) };
            // Test results are of the whole output. One who streams it gets them once, at its end.
            let tells_tests = !is_withheld && (outcome.is_some() || !self.caller.streams);
            let is_whole = start <= output.range.start && output.first_copy.is_none();
            let mut tests = FoundTests::default();
            reader.output(output, start..if is_withheld { start } else { end }, |line| {
                if tells_tests && is_whole {
                    tests.reader.push(&line);
                }
                diagnostics.push(&line);
                match line.is_kernel() {
                    true if output.is_held => {}
                    true => excerpts.kernel.push(line),
                    false => excerpts.output.push(line),
                }
            });
            reply.set_folded(reader.folded);
            tests.has_gap = reader.lost_bytes > 0;
            if tells_tests {
                if !is_whole {
                    tests = FoundTests::in_output(self.reader(), output, end);
                }
                if matches!(outcome, Some(Outcome::Done { .. })) {
                    tests.reader.end_command();
                }
                tests_chars = tests.tell(self.entry, self.caller, &self.secrets, reply);
            }
            if output.first_copy.is_some() {
                reader.lines(from.max(live.end)..output.range.start, every, |line| excerpts.kernel_only(line));
                reply.notes.push(Note::OutputFetchedAgain);
            }
            reader.lines(from.max(end)..span.end, every, |line| excerpts.kernel_only(line));
            reply.set_lost(reader.lost_bytes);
            if is_withheld {
                reply.notes.push(Note::OutputWithheld);
            } else if progress.is_output_unchecked {
                reply.result.command.output_unchecked = Some(true);
                reply.notes.push(Note::OutputUnchecked);
            }
        }
        let ((kernel, in_kernel), (shown, in_output)) = (excerpts.kernel.finish(), excerpts.output.finish());
        let kernel = kernel.finish().text;
        reply.kernel = Masked::lines(&kernel, &self.secrets);
        match output.as_ref().filter(|_| !is_withheld) {
            Some(_) => {
                let mut room = budget - (kernel.len() + tests_chars).min(budget / 2);
                if (shown.exceeds(room) || (self.selection.is_saved && !in_output.is_empty()))
                    && !diagnostics.is_empty()
                {
                    room -= diagnostics.fit(room / DIAGNOSTICS_SHARE);
                    reply.result.command.diagnostics = Some(Masked::new(diagnostics, &self.secrets));
                }
                reply.result.output.set(shown.finish_within(room), "", &self.secrets)
            }
            None => reply.result.job.last_shown = self.last_shown(span.end),
        }
        self.tell_hidden(in_output, in_kernel, reply);
        self.entry.mark_read(self.caller, span.end);
    }
}

impl Excerpts<'_> {
    fn kernel_only(&mut self, line: Line) {
        if line.is_kernel() {
            self.kernel.push(line);
        }
    }

    /// What came before a command is not its output, and must not go unmentioned either.
    fn earlier(
        &mut self,
        reader: &mut LogReader,
        range: Range<Cursor>,
        lifting: &Lifting,
        takes_all_kernel_lines: bool,
        reply: &mut Reply<JobReport>,
    ) {
        let (mut kernel, mut kernel_lines, mut lines) = (Vec::new(), 0, 0);
        let own_exchanges = reader.own_exchanges(range.clone());
        reader.lines(range.clone(), lifting, |line| match line.is_kernel() {
            true if takes_all_kernel_lines => self.kernel.push(line),
            true => {
                kernel_lines += 1;
                kernel.extend((kernel_lines <= EARLIER_KERNEL_LINES).then_some(line));
            }
            false if own_exchanges.iter().any(|own| own.contains(&line.end.saturating_sub(1))) => {}
            false => lines += usize::from(line.kind == LineKind::Whole && !line.text.trim().is_empty()),
        });
        if kernel_lines <= EARLIER_KERNEL_LINES {
            kernel.into_iter().for_each(|line| self.kernel.push(line));
        } else {
            lines += kernel_lines;
        }
        // The note on a boot has the cursor of what has followed it too.
        if lines > 0 && reply.result.job.skipped_cursor.is_none() {
            reply.result.job.skipped_cursor = Some(range.start);
            reply.notes.push(Note::EarlierLines { count: lines, cursor: range.start });
        }
    }
}
