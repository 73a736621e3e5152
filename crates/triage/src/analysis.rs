//! Findings and boots, from a log's lines as they come.

use std::sync::Arc;

use boardhand_console::Line;
use boardhand_profile::{Profile, Recognizer};

use crate::{Finding, Report, Rules, alerts, boots::Boots, crash, scanner::Scanner, text::Message};

/// Its memory is bounded. Times are milliseconds on any clock, where the log has them.
pub struct Analysis {
    scanner: Scanner,
    pub boots: Boots,
    pub recognizer: Recognizer,
    /// The profile whose banner has begun a boot, until someone takes it.
    pub banner: Option<Arc<Profile>>,
}

impl Analysis {
    pub fn new(rules: Rules, boots: Boots) -> Self {
        let mut analysis = Self { scanner: Scanner::default(), boots, recognizer: Recognizer::default(), banner: None };
        analysis.set_rules(rules);
        analysis
    }

    pub fn set_rules(&mut self, rules: Rules) {
        self.scanner.rules = rules;
    }

    /// The words in `text` that could raise an alert, whatever came before it.
    pub fn alarming<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let own = self.scanner.rules.patterns.iter().filter_map(|own| own.regex.find(text)).map(|found| found.as_str());
        let built_in = alerts::has_keyword(text).then(|| {
            let headings = crash::headings(Message::of(text).text).map(|(_, parts)| parts.get_match().as_str());
            headings.chain(alerts::scan(text).map(|found| found.matched))
        });
        own.chain(built_in.into_iter().flatten())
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
        self.boots.line(line, Message::of(&line.text), None, received_ms);
    }

    fn take(&mut self, line: &Line, received_ms: Option<i64>, is_kept: bool) -> Vec<Report> {
        if self.recognizer.is_cancel_answer(&line.text) {
            return Vec::new();
        }
        let message = Message::of(&line.text);
        let banner = self.recognizer.line(&line.text);
        let effect = self.boots.line(line, message, banner.as_deref(), received_ms);
        self.banner = banner.or(self.banner.take());
        if effect.has_begun {
            self.scanner.close();
        }
        let is_in_report = self.scanner.line(line, message, received_ms);
        if is_kept {
            self.boots.keep(message, is_in_report);
        }
        self.reports(received_ms, effect.boot_loop)
    }

    /// The same for a line that has not ended. It is looked at again when it has.
    pub fn unfinished(&mut self, line: &Line, received_ms: Option<i64>) -> Vec<Report> {
        if self.recognizer.is_cancel_answer(&line.text) {
            return Vec::new();
        }
        let message = Message::of(&line.text);
        self.boots.unfinished(line, message, received_ms);
        self.scanner.unfinished(line, message, received_ms);
        self.reports(received_ms, None)
    }

    /// The log has ended.
    pub(crate) fn close(&mut self) -> Vec<Report> {
        self.scanner.close();
        self.reports(None, None)
    }

    fn reports(&mut self, received_ms: Option<i64>, mut boot_loop: Option<Finding>) -> Vec<Report> {
        let mut reports = std::mem::take(&mut self.scanner.reports);
        for report in &reports {
            boot_loop = self.boots.fault(report, received_ms).or(boot_loop);
        }
        let boot_loop = boot_loop.filter(|finding| !self.scanner.rules.mutes(finding));
        reports.extend(boot_loop.map(|finding| Report { finding, is_update: false, is_open: false }));
        reports
    }
}
