//! Lines to findings: one for each line of trouble, and one for each crash, however many lines it has.

use boardhand_console::{Cursor, Line};

use crate::{
    Finding, Report, Rules,
    crash::{CrashRecord, LineRole, Suspicion, Tail, TailLine},
    forms::Forms,
    text::{Message, detail},
};

#[derive(Default)]
pub(crate) struct Scanner {
    pub(crate) rules: Rules,
    /// The last report. It is kept for a few lines after its end, for what follows from it.
    record: Option<CrashRecord>,
    /// Where its last line ends that cannot be anyone else's.
    record_end: Cursor,
    /// Whether that has been reported as open.
    is_open: bool,
    /// The cursor of the last finding that was reported while its line was unfinished.
    early: Option<Cursor>,
    /// An operating system runs its programs here.
    pub(crate) is_hosted: bool,
    /// The lines before the one that is being scanned.
    pub(crate) tail: Tail,
    pub(crate) reports: Vec<Report>,
}

impl Scanner {
    pub(crate) fn new(rules: Rules) -> Self {
        Self { rules, ..Self::default() }
    }

    /// Returns whether the line is in the body of a report.
    pub(crate) fn line(&mut self, line: &Line, message: Message, forms: Forms, received_ms: Option<i64>) -> bool {
        if self.record.as_ref().is_some_and(|record| record.is_over(message, received_ms)) {
            self.close();
        }
        let mut headings = forms.headings(message.text);
        headings.retain(|found| !found.heading.after_reset);
        let (mut is_taken, mut is_body, mut is_heading) = (false, false, false);
        if let Some(record) = &mut self.record {
            if let Some(at) = headings.iter().position(|found| record.continues_with(found)) {
                record.continue_with(headings.remove(at), (line, message));
                headings.clear();
                is_heading = true;
            }
            headings.retain(|found| !record.outweighs(found, message));
        }
        if let Some(found) = headings.into_iter().find(|found| !found.heading.only_follows) {
            let record = CrashRecord::begin(found, (line, message), received_ms, self.record.as_ref(), &self.tail);
            self.close();
            (is_taken, is_heading) = (record.is_sure(), true);
            (self.record, self.record_end) = (Some(record), line.end);
            self.report_record(false);
        } else if let Some(record) = &mut self.record {
            let role = record.take(message, received_ms, is_heading);
            is_taken = role == LineRole::Own;
            if role != LineRole::Unrelated && (self.is_open || !record.has_ended || (is_taken && is_heading)) {
                is_body = self.is_open;
                self.record_end = if is_taken { line.end } else { self.record_end };
                self.report_record(false);
            }
        }
        if !is_taken && let Some(finding) = self.one_line(line, message, forms) {
            self.report(Report::of(finding));
        }
        if !message.text.is_empty() {
            self.tail.push(line.start, &line.text);
        }
        if self.record.as_ref().is_some_and(|record| record.is_sure() && (is_heading || record.has_ended)) {
            self.tail.claim();
        }
        is_body
    }

    /// Takes back the last report if `message` says that a test has meant to cause it. Returns whether it does.
    pub(crate) fn withdraw_if_on_purpose(&mut self, message: Message) -> bool {
        let Some(record) = self.record.take_if(|record| record.was_on_purpose(message)) else { return false };
        self.reports.extend(record.finding(self.is_hosted).map(Report::withdrawing));
        self.is_open = false;
        self.tail.claim();
        true
    }

    /// The same as [`line`](Self::line) for one that has not ended, which may be the last that the board prints.
    pub(crate) fn unfinished(&mut self, line: &Line, message: Message, forms: Forms, received_ms: Option<i64>) {
        let found = forms
            .headings(message.text)
            .into_iter()
            .find(|found| !found.heading.after_reset && !found.heading.only_follows);
        let record = self.record.as_ref().filter(|record| !record.is_over(message, received_ms));
        let finding = match found {
            Some(found) if record.is_some_and(|it| it.may_continue_with(&found) || it.outweighs(&found, message)) => {
                None
            }
            Some(found) => CrashRecord::begin(found, (line, message), None, None, &self.tail).finding(self.is_hosted),
            None if record.is_some_and(|record| record.may_claim(message)) => None,
            None => self.one_line(line, message, forms),
        };
        if let Some(finding) = finding.filter(|finding| self.early != Some(finding.cursor)) {
            let (is_open, cursor) = (finding.crash.is_some(), finding.cursor);
            self.report(Report { is_open, ..Report::of(finding) });
            self.early = Some(cursor);
        }
    }

    /// Takes a line that begins a boot, and may tell how the last one has ended. An unsure one needs that to be known.
    pub(crate) fn reset_reason(&mut self, line: &Line, message: Message, forms: Forms, has_last_boot: bool) {
        let found = forms.headings(message.text).into_iter().find(|found| found.heading.after_reset);
        let mut record = found.map(|found| CrashRecord::begin(found, (line, message), None, None, &Tail::default()));
        record.iter_mut().filter(|_| has_last_boot).for_each(CrashRecord::confirm);
        record
            .and_then(|record| record.finding(false))
            .into_iter()
            .for_each(|finding| self.report(Report::of(finding)));
    }

    /// Whether the last line may be part of a report that has stopped a firmware.
    pub(crate) fn is_in_firmware_report(&self) -> bool {
        self.record.as_ref().is_some_and(CrashRecord::is_firmwares)
    }

    /// The same for one from a kernel or a program, which goes on after it.
    pub(crate) fn is_in_systems_report(&self) -> bool {
        self.record.as_ref().is_some_and(|record| !record.is_firmwares())
    }

    /// What the last lines look like, with `unfinished` after them, unless they are known to be a report.
    pub(crate) fn suspicion<'a>(&'a self, unfinished: Option<TailLine<'a>>) -> Option<Suspicion<'a>> {
        let heading = self.record.as_ref().and_then(CrashRecord::unsure_heading);
        let is_known = self.record.as_ref().is_some_and(CrashRecord::is_sure);
        (!is_known).then(|| Suspicion::of(unfinished.into_iter().chain(self.tail.unclaimed()), heading))?
    }

    /// Whether a form has the words of `suspicion`, and only lacks an address.
    pub(crate) fn has_form(&self, suspicion: &Suspicion) -> bool {
        self.record.as_ref().and_then(CrashRecord::unsure_heading).is_some_and(|at| suspicion.holds(at))
    }

    /// The console has stopped or reset, so what looked like a report was one.
    pub(crate) fn stop(&mut self, unfinished: Option<TailLine>, has_kernel: bool) {
        let Some(suspicion) = self.suspicion(unfinished).filter(|it| it.counts(has_kernel)) else {
            return;
        };
        if self.has_form(&suspicion) {
            self.record.iter_mut().for_each(CrashRecord::confirm);
            self.report_record(true);
        } else {
            self.report(Report::of(suspicion.finding()));
        }
        self.tail.claim();
    }

    /// No more lines of the last report will come.
    pub(crate) fn close(&mut self) {
        if self.is_open {
            self.report_record(true);
        }
        if self.record.take().is_some_and(|record| record.is_sure()) {
            self.tail.claim();
        }
    }

    fn one_line(&self, line: &Line, message: Message, forms: Forms) -> Option<Finding> {
        let own = self.rules.patterns.iter().find_map(|own| Some((&own.name, own.severity, message.find(&own.regex)?)));
        let built_in = || forms.alert(&line.text).map(|(form, matched)| (&form.pattern, form.severity, matched));
        let (name, severity, matched) = own.or_else(built_in)?;
        Some(Finding::new(name, severity, detail(line, matched), line.start))
    }

    fn report_record(&mut self, is_last: bool) {
        let Some((finding, has_ended)) =
            self.record.as_ref().and_then(|it| Some((it.finding(self.is_hosted)?, it.has_ended)))
        else {
            return;
        };
        let was_open = std::mem::replace(&mut self.is_open, !has_ended && !is_last);
        self.report(Report { end: self.record_end, is_update: was_open, is_open: self.is_open, ..Report::of(finding) });
    }

    pub(crate) fn report(&mut self, mut report: Report) {
        if !self.rules.mutes(&report.finding) {
            report.is_update |=
                self.early == Some(report.finding.cursor) && !Finding::is_verdict(&report.finding.pattern);
            self.reports.push(report);
        }
    }
}
