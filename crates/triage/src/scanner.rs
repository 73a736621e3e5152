//! Lines to findings: one for each line of trouble, and one for each crash, however many lines it has.

use boardhand_console::{Cursor, Line};

use crate::{
    Finding, Report, Rules, alerts,
    crash::{self, CrashRecord, LineRole},
    text::{Message, detail},
};

#[derive(Default)]
pub(crate) struct Scanner {
    pub(crate) rules: Rules,
    /// The last report. It is kept for a few lines after its end, for what follows from it.
    record: Option<CrashRecord>,
    /// Whether that has been reported as open.
    is_open: bool,
    /// The start of the last line that was reported while unfinished.
    early: Option<Cursor>,
    pub(crate) reports: Vec<Report>,
}

impl Scanner {
    /// Returns whether the line is in the body of a report.
    pub(crate) fn line(&mut self, line: &Line, message: Message, received_ms: Option<i64>) -> bool {
        if self.record.as_ref().is_some_and(|record| record.is_over(message, received_ms)) {
            self.close();
        }
        let has_keyword = alerts::has_keyword(&line.text);
        let mut headings = if has_keyword { Vec::from_iter(crash::headings(message.text)) } else { Vec::new() };
        let (mut is_taken, mut is_body) = (false, false);
        if let Some(record) = &mut self.record {
            if let Some(at) = headings.iter().position(|(heading, _)| record.continues_with(heading)) {
                record.continue_with(headings.remove(at), (line, message));
                headings.clear();
                is_taken = true;
            }
            headings.retain(|(heading, _)| !record.outweighs(heading));
        }
        if let Some(heading) = headings.into_iter().next() {
            let record = CrashRecord::begin(heading, (line, message), received_ms, self.record.as_ref());
            self.close();
            is_taken = record.finding().is_some();
            self.record = Some(record);
            self.report_record(false);
        } else if let Some(record) = &mut self.record {
            let role = record.take(message, received_ms);
            is_taken |= role == LineRole::Own;
            if role != LineRole::Unrelated && (self.is_open || !record.has_ended) {
                is_body = self.is_open;
                self.report_record(false);
            }
        }
        if !is_taken && let Some(finding) = self.one_line(line, message, has_keyword) {
            self.report(finding, false, false);
            return false;
        }
        is_body
    }

    /// Looks at a line that has not ended, and may be the last that the board prints.
    pub(crate) fn unfinished(&mut self, line: &Line, message: Message, received_ms: Option<i64>) {
        let has_keyword = alerts::has_keyword(&line.text);
        let heading = has_keyword.then(|| crash::headings(message.text).next()).flatten();
        let record = self.record.as_ref().filter(|record| !record.is_over(message, received_ms));
        let finding = match heading {
            _ if self.early == Some(line.start) => None,
            Some((heading, _)) if record.is_some_and(|record| record.continues_with(heading)) => None,
            Some(heading) => CrashRecord::begin(heading, (line, message), None, None).finding(),
            None if record.is_some_and(|record| record.may_claim(message)) => None,
            None => self.one_line(line, message, has_keyword),
        };
        if let Some(finding) = finding {
            let is_open = finding.crash.is_some();
            self.report(finding, false, is_open);
            self.early = Some(line.start);
        }
    }

    /// No more lines of the last report will come.
    pub(crate) fn close(&mut self) {
        if self.is_open {
            self.report_record(true);
        }
        self.record = None;
    }

    fn one_line(&self, line: &Line, message: Message, has_keyword: bool) -> Option<Finding> {
        let own = self
            .rules
            .patterns
            .iter()
            .find_map(|own| Some((own.name.as_str(), own.severity, own.regex.find(message.text)?.as_str())));
        let built_in = || has_keyword.then(|| alerts::scan(&line.text)).flatten();
        let (name, severity, matched) =
            own.or_else(|| built_in().map(|found| (found.pattern.name, found.pattern.severity, found.matched)))?;
        Some(Finding::new(name, severity, detail(line, matched), line.start))
    }

    fn report_record(&mut self, is_last: bool) {
        let Some((finding, has_ended)) = self.record.as_ref().and_then(|it| Some((it.finding()?, it.has_ended))) else {
            return;
        };
        let was_open = std::mem::replace(&mut self.is_open, !has_ended && !is_last);
        self.report(finding, was_open, self.is_open);
    }

    fn report(&mut self, finding: Finding, is_update: bool, is_open: bool) {
        if !self.rules.mutes(&finding) {
            let is_update = is_update || self.early == Some(finding.cursor);
            self.reports.push(Report { finding, is_update, is_open });
        }
    }
}
