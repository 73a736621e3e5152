//! Findings and boots, from a log's lines as they come.

use boardhand_console::Line;

use crate::{Finding, Report, Rules, alerts, boots::Boots, crash, scanner::Scanner, text::Said};

/// Its memory is bounded. Times are milliseconds on any clock, where the log has them.
pub struct Analysis {
    scanner: Scanner,
    pub boots: Boots,
}

impl Analysis {
    pub fn new(rules: Rules, boots: Boots) -> Self {
        let mut analysis = Self { scanner: Scanner::default(), boots };
        analysis.set_rules(rules);
        analysis
    }

    pub fn set_rules(&mut self, rules: Rules) {
        self.scanner.rules = rules;
    }

    /// The words in `text` that could raise an alert, whatever came before it.
    pub fn alarming<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let own = self.scanner.rules.patterns.iter().filter_map(|own| own.regex.find(text)).map(|found| found.as_str());
        let built_in = alerts::has_clue(text).then(|| {
            let headings = crash::headings(Said::of(text).text).map(|(_, parts)| parts.get_match().as_str());
            headings.chain(alerts::scan(text).map(|found| found.matched))
        });
        own.chain(built_in.into_iter().flatten())
    }

    /// What `line` has brought to light, or added to.
    pub fn line(&mut self, line: &Line, heard_ms: Option<i64>) -> Vec<Report> {
        self.take(line, heard_ms, true)
    }

    /// The same for text that a return went back over. It may be one state of a progress bar, so
    /// boots are not compared by it.
    pub fn overwritten(&mut self, line: &Line, heard_ms: Option<i64>) -> Vec<Report> {
        self.take(line, heard_ms, false)
    }

    /// A line that a command prints from an old log is no fault. It can still begin a boot, in case it is not old.
    pub fn replayed(&mut self, line: &Line, heard_ms: Option<i64>) {
        self.boots.line(line, Said::of(&line.text), heard_ms);
    }

    fn take(&mut self, line: &Line, heard_ms: Option<i64>, is_kept: bool) -> Vec<Report> {
        let said = Said::of(&line.text);
        let turn = self.boots.line(line, said, heard_ms);
        if turn.has_begun {
            self.scanner.close();
        }
        let is_in_report = self.scanner.line(line, said, heard_ms);
        if is_kept {
            self.boots.keep(said, is_in_report);
        }
        self.reports(heard_ms, turn.boot_loop)
    }

    /// The same for a line that has not ended. It is looked at again when it has.
    pub fn unfinished(&mut self, line: &Line, heard_ms: Option<i64>) -> Vec<Report> {
        let said = Said::of(&line.text);
        self.boots.unfinished(line, said, heard_ms);
        self.scanner.unfinished(line, said, heard_ms);
        self.reports(heard_ms, None)
    }

    /// The log has ended.
    pub(crate) fn close(&mut self) -> Vec<Report> {
        self.scanner.close();
        self.reports(None, None)
    }

    fn reports(&mut self, heard_ms: Option<i64>, mut boot_loop: Option<Finding>) -> Vec<Report> {
        let mut reports = std::mem::take(&mut self.scanner.reports);
        for report in &reports {
            boot_loop = self.boots.fault(report, heard_ms).or(boot_loop);
        }
        let boot_loop = boot_loop.filter(|finding| !self.scanner.rules.mutes(finding));
        reports.extend(boot_loop.map(|finding| Report { finding, is_update: false, is_open: false }));
        reports
    }
}
