//! Findings and boots, from a log's lines as they come.

use std::sync::Arc;

use boardhand_console::{Cursor, Line};
use boardhand_profile::{Profile, Recognizer};

use crate::{
    Cause, CauseKind, Finding, Report, Rules, StageName,
    boots::{Boots, Diagnosis, Logger, SlowBoots, doubtful},
    forms::Forms,
    repeats::{Repeat, Repeats},
    scanner::Scanner,
    stall::{Stall, Stalled},
    text::Message,
};

/// A ROM prints a few lines before the one that is known to begin a boot.
const LINES_TO_GO_ON: u32 = 5;

/// Its memory is bounded. Times are milliseconds on any clock, where the log has them.
pub struct Analysis {
    scanner: Scanner,
    diagnosis: Diagnosis,
    pub boots: Boots,
    pub recognizer: Recognizer,
    /// The profile whose banner has begun a boot, until someone takes it.
    pub banner: Option<Arc<Profile>>,
    /// A shell is answering a command, so the words of a failed boot are from some log.
    pub is_shell_answering: bool,
    logger: Logger,
    repeats: Repeats,
    slow_boots: SlowBoots,
    /// How many lines have come since a silence was taken for a crash.
    lines_after_stop: Option<u32>,
    /// The board has gone on after that, until someone takes this.
    pub has_gone_on: bool,
    reports: Vec<Report>,
}

impl Analysis {
    pub fn new(rules: Rules, boots: Boots) -> Self {
        Self {
            scanner: Scanner::new(rules),
            diagnosis: Diagnosis::default(),
            boots,
            recognizer: Recognizer::default(),
            banner: None,
            is_shell_answering: false,
            logger: Logger::default(),
            repeats: Repeats::default(),
            slow_boots: SlowBoots::default(),
            lines_after_stop: None,
            has_gone_on: false,
            reports: Vec::new(),
        }
    }

    pub fn set_rules(&mut self, rules: Rules) {
        self.scanner.rules = rules;
    }

    /// The words in `text` that could raise an alert, whatever came before it.
    pub fn alarming<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let own = self.scanner.rules.patterns.iter().filter_map(|own| own.regex.find(text)).map(|found| found.as_str());
        let (forms, message) = (Forms::of(text), Message::of(text).text);
        let headings = forms.headings(message).into_iter().map(|found| found.parts.get_match().as_str());
        let failure = forms.failure(message).map(|(.., matched)| matched);
        own.chain(headings).chain(failure).chain(forms.alert(text).map(|(_, matched)| matched))
    }

    /// The findings that `line` begins or updates.
    pub fn line(&mut self, line: &Line, received_ms: Option<i64>) -> Vec<Report> {
        self.take(line, received_ms, true)
    }

    /// The same for text that was overwritten after a CR. It may be one state of a progress bar, so
    /// boots are not compared by it.
    pub fn overwritten(&mut self, line: &Line, received_ms: Option<i64>) -> Vec<Report> {
        self.take(line, received_ms, false)
    }

    /// A line that a command prints from an old log is no fault. It can still begin a boot, in case it is not old.
    pub fn replayed(&mut self, line: &Line, received_ms: Option<i64>) {
        let step = self.boots.read(line, Message::of(&line.text), None, received_ms);
        self.boots.take(step);
    }

    fn take(&mut self, line: &Line, received_ms: Option<i64>, is_kept: bool) -> Vec<Report> {
        if self.recognizer.is_cancel_answer(&line.text) {
            return Vec::new();
        }
        let (forms, mut message) = (Forms::of(&line.text), Message::of(&line.text));
        let progress = forms.progress(message.text);
        let text = self.logger.strip(message, forms, &self.scanner.tail);
        message.text = progress.unwrap_or(text);
        let banner = self.recognizer.line(&line.text);
        let step = self.boots.read(line, message, banner.as_deref(), received_ms);
        self.banner = banner.or(self.banner.take());
        // That is a loader's success, even if no line has shown its boot to have begun.
        if step.starts_kernel() && !self.boots.has_kernel() {
            self.dismiss();
        }
        if step.is_shutdown() {
            self.give_up(received_ms);
        }
        let is_past_report = self.follow_restart((line, message), forms, step.begins_boot, received_ms);
        let stage = self.boots.stage();
        self.boots.take(step).into_iter().for_each(|boot_loop| self.scanner.report(Report::of(boot_loop)));
        if self.recognizer.has_command() {
            self.boots.use_firmware();
        }
        if progress.is_some() || self.boots.stage() != stage {
            self.diagnosis.clear();
        }
        if progress.is_some() {
            self.boots.progress();
        }

        self.scanner.is_hosted = matches!(self.boots.stage(), Some(StageName::Init | StageName::Login));
        if self.scanner.withdraw_if_on_purpose(message) {
            self.boots.survive();
            self.has_gone_on = true;
        }
        let is_in_report = self.scanner.line(line, message, forms, received_ms);
        if is_past_report {
            self.scanner.tail.claim();
        }
        if is_kept {
            self.boots.keep(message, is_in_report);
        }
        if self.may_fail() {
            let is_report = self.scanner.is_in_firmware_report();
            let cause = self.diagnosis.line((line, message), forms, is_report, &self.scanner.tail);
            self.fail(cause, received_ms);
        }
        self.finish(received_ms)
    }

    /// Concludes what the lines before this one come to, if it shows a restart or a loop. Returns whether it does.
    fn follow_restart(
        &mut self,
        (line, message): (&Line, Message),
        forms: Forms,
        begins_boot: bool,
        received_ms: Option<i64>,
    ) -> bool {
        if begins_boot {
            self.end_boot(line, message, forms, received_ms);
        }
        if begins_boot || message.text.is_empty() {
            return false;
        }
        let is_same = self.scanner.tail.lines().next().is_some_and(|last| last.text.ends_with(message.text));
        let repeat = self.repeats.take(message.text, is_same);
        self.lines_after_stop = self.lines_after_stop.map(|lines| lines + u32::from(!is_same));
        if self.lines_after_stop == Some(LINES_TO_GO_ON) {
            self.go_on();
        }
        let is_firmware = !self.boots.has_kernel() && !self.scanner.is_in_systems_report();
        if !(is_firmware && (repeat.is_some() || forms.is_restart(message.text))) {
            return false;
        }
        if repeat != Some(Repeat::Loop) {
            let has_restarted = repeat != Some(Repeat::LoopBegins);
            self.scanner.stop(None, false);
            if has_restarted {
                self.scanner.close();
            }
            self.collect(received_ms, has_restarted);
        }
        true
    }

    /// What was taken for a crash has been none, or else has been survived.
    fn go_on(&mut self) {
        if self.lines_after_stop.take().is_some() {
            self.boots.survive();
            self.has_gone_on = true;
        }
    }

    /// The same for a line that has not ended. It is looked at again when it has.
    pub fn unfinished(&mut self, line: &Line, received_ms: Option<i64>) -> Vec<Report> {
        if self.recognizer.is_cancel_answer(&line.text) {
            return Vec::new();
        }
        let (forms, message) = (Forms::of(&line.text), Message::of(&line.text));
        self.scanner.unfinished(line, message, forms, received_ms);
        let cause = self.may_fail().then(|| self.diagnosis.unfinished(line, forms, &self.scanner.tail));
        self.fail(cause.flatten(), received_ms);
        self.boots.unfinished(line, message, received_ms);
        self.finish(received_ms)
    }

    /// The console rests at a prompt, so nothing has stopped it. Only at a bootloader's has its boot failed.
    pub fn answers(&mut self, is_bootloader: bool, received_ms: Option<i64>) -> Vec<Report> {
        self.slow_boots.doubted.take_if(|_| is_bootloader);
        if matches!(self.logger, Logger::Unknown) {
            self.logger = Logger::Absent;
        }
        let cause = is_bootloader.then(|| self.diagnosis.at_bootloader_prompt(Cursor::MAX, &self.scanner.tail));
        self.fail(cause.flatten(), received_ms);
        self.dismiss();
        self.go_on();
        self.finish(received_ms)
    }

    /// Whatever the last lines have looked like, nothing is to be concluded from a silence or a reset after them.
    pub fn dismiss(&mut self) {
        self.diagnosis.clear();
        self.scanner.tail.claim();
        self.boots.suspect(None);
    }

    /// What it means if nothing follows `unfinished`, a line that has not ended and is no prompt.
    pub fn stall(&mut self, unfinished: &Line) -> Option<Stall> {
        let mut stall = Stall::of(&self.scanner, &self.diagnosis, &self.boots, unfinished);
        if let Some(Stall { of: Stalled::Boot(cause), patience }) = &mut stall {
            *patience = self.slow_boots.patience(cause.kind, *patience);
        }
        self.boots.suspect(stall.as_ref().map(|stall| &stall.of));
        stall
    }

    /// Nothing has followed for as long as that [`Stall`] allows.
    pub fn stop(&mut self, unfinished: &Line, received_ms: Option<i64>) -> Vec<Report> {
        match self.stall(unfinished) {
            Some(Stall { of: Stalled::Crash { .. }, .. }) => {
                self.scanner.stop(Stall::last_line(unfinished), false);
                self.lines_after_stop = Some(0);
            }
            Some(Stall { of: Stalled::Boot(cause), patience }) => {
                self.diagnosis.clear();
                self.fail(Some(doubtful(cause.clone(), patience)), received_ms);
                self.slow_boots.doubted = Some((cause, received_ms));
            }
            None => {}
        }
        self.boots.suspect(None);
        self.finish(received_ms)
    }

    /// The log has ended.
    pub(crate) fn close(&mut self) -> Vec<Report> {
        // A system that is up may be at any program, as it may when it is silent.
        if !self.boots.may_fail() {
            self.dismiss();
        }
        self.conclude(None);
        self.finish(None)
    }

    /// The last lines are all that the boot has printed.
    fn conclude(&mut self, received_ms: Option<i64>) {
        if self.boots.is_running() {
            self.scanner.stop(None, self.boots.has_kernel());
            let cause = self.diagnosis.stop();
            self.fail(cause, received_ms);
        }
        self.scanner.close();
        self.dismiss();
    }

    /// The kernel restarts or halts, as a watchdog or a person has told it to. Its boot has got no further.
    fn give_up(&mut self, received_ms: Option<i64>) {
        self.slow_boots.doubted.take_if(|(cause, _)| cause.kind != CauseKind::NoLogin);
        let cause = self.diagnosis.stop().filter(|cause| cause.kind != CauseKind::NoLogin && self.boots.is_running());
        self.fail(cause, received_ms);
    }

    /// `line` begins the next boot.
    fn end_boot(&mut self, line: &Line, message: Message, forms: Forms, received_ms: Option<i64>) {
        let is_false_start = self.boots.is_false_start();
        if is_false_start {
            self.dismiss();
        }
        let is_explained = self.scanner.is_in_firmware_report();
        self.conclude(received_ms);
        self.collect(received_ms, true);
        (self.lines_after_stop, self.slow_boots.doubted) = (None, None);
        if self.boots.is_running() && !is_false_start && !is_explained {
            self.scanner.reset_reason(line, message, forms, self.boots.stage().is_some());
            self.collect(received_ms, true);
        }
    }

    fn may_fail(&self) -> bool {
        self.boots.may_fail() && !self.is_shell_answering
    }

    fn fail(&mut self, cause: Option<Cause>, received_ms: Option<i64>) {
        let Some(cause) = cause else { return };
        // A boot has gone on from a silence if it fails of something later, and has not if it fails of the same.
        self.slow_boots
            .doubted
            .take_if(|(doubted, _)| doubted.kind != CauseKind::NoLogin && cause.kind <= doubted.kind);
        self.resume(received_ms);
        if self.boots.fail(&cause, received_ms) {
            self.scanner.report(Report::of(Finding::of_failure(cause)));
        }
    }

    /// Takes back any failure that was concluded from a silence.
    fn resume(&mut self, received_ms: Option<i64>) {
        let Some((cause, slow_boot)) = self.slow_boots.go_on(received_ms) else { return };
        let boot_loop = self.boots.resume(cause.cursor);
        for wrong in boot_loop.into_iter().chain([Finding::of_failure(cause)]) {
            self.scanner.report(Report::withdrawing(wrong));
        }
        self.scanner.report(Report::of(slow_boot));
    }

    /// Enters the scanner's reports in their boots, along with what follows from them.
    fn collect(&mut self, received_ms: Option<i64>, is_past: bool) {
        while !self.scanner.reports.is_empty() {
            for report in std::mem::take(&mut self.scanner.reports) {
                if report.finding.is_deadly() && report.finding.crash.is_some() {
                    if self.slow_boots.doubted.as_ref().is_some_and(|(cause, _)| cause.kind == CauseKind::NoLogin) {
                        self.resume(received_ms);
                    }
                    let cause = self.diagnosis.crashed(&report.finding);
                    self.fail(cause, received_ms);
                }
                let boot_loop = self.boots.fault(&report, received_ms);
                boot_loop.into_iter().for_each(|boot_loop| self.scanner.report(Report::of(boot_loop)));
                self.reports.push(Report { is_past, ..report });
            }
        }
    }

    fn finish(&mut self, received_ms: Option<i64>) -> Vec<Report> {
        if self.slow_boots.doubted.is_some() && self.boots.failure().is_none() {
            self.resume(received_ms);
        }
        self.collect(received_ms, false);
        std::mem::take(&mut self.reports)
    }
}
