//! TAP and KTAP. Subtests are indented, or behind `# ` as kselftest prints them, and come before their suite's result.
//!
//! ```text
//! KTAP version 1
//! 1..1
//!     # Subtest: ring
//!     1..1
//!     ok 1 wraps
//! ok 1 ring
//! ```

use std::mem::take;

use super::{
    Row, TestFormat, number, number_after, place,
    report::{Counts, Details, Outcome, Reports},
    whole_number,
};
use crate::text::clip;

/// Subtests that are nested deeper count only through their suites.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Tap {
    pub(super) reports: Reports,
    run: Run,
    /// The last suite's number. An old KUnit goes on counting from one module to the next.
    last_module: u64,
}

#[derive(Clone, Default)]
struct Run {
    /// The outermost first. Empty before the first report.
    levels: Vec<Level>,
    is_ktap: bool,
    has_header: bool,
    has_subtests: bool,
    has_bailed_out: bool,
    /// What is missing from the levels that have ended.
    missing: u64,
    /// The suites and tests that were announced and have no result, the outermost first.
    running: Vec<String>,
    details: Details,
    after: Option<AfterResult>,
}

/// The results at one indentation.
#[derive(Clone, Default)]
struct Level {
    indent: usize,
    plan: Option<u64>,
    seen: u64,
    last_number: Option<u64>,
    /// A summary, or a plan after the results, has come.
    has_ended: bool,
    /// The report's counts when the level began.
    counts_at_start: Counts,
    /// Its counts and what was missing after the last result here. Any more are from the next one's subtests.
    mark: (Counts, u64),
    has_empty_suite: bool,
}

/// What may follow a result: a YAML block or comments.
#[derive(Clone)]
struct AfterResult {
    /// Which listed failure they belong to.
    failure: Option<usize>,
    takes_comments: bool,
    yaml_indent: Option<usize>,
}

impl Tap {
    pub(super) fn push(&mut self, row: Row) {
        let text = row.text.trim_start_matches([' ', '\t', '#']);
        let lead = &row.text[..row.text.len() - text.len()];
        let (indent, is_comment) = (lead.len(), lead.contains('#'));
        if self.yaml(text, lead) {
            return;
        }
        // Outside a report, TAP that is indented or behind `# ` is a quotation. Only KUnit begins with a subtest.
        let is_kunit = !is_comment && (row.is_kernel || text.starts_with("KTAP "));
        let may_be_tap = indent == 0 || is_kunit || self.is_under_way();
        if may_be_tap && self.structure(text, indent, row) {
            self.update();
        } else if is_comment {
            self.comment(text, indent, row);
        } else if self.run.is_ktap && self.run.details.file.is_some() && indent > 0 {
            // Only the first line of a KUnit message has a `#`.
            self.run.details.add(text);
        }
    }

    /// Returns whether the line is a header, a plan, a result or a bail-out.
    fn structure(&mut self, text: &str, indent: usize, row: Row) -> bool {
        let version = text.strip_prefix('K').unwrap_or(text).strip_prefix("TAP version ");
        if version.and_then(whole_number).is_some() {
            if indent == 0 || !self.is_under_way() {
                self.begin(row);
                self.run.has_header = indent == 0;
                self.run.is_ktap |= text.starts_with('K');
            }
            if indent > 0 {
                self.close_from(indent);
                self.enter(indent, row);
            }
            self.recognise();
        } else if let Some(plan) = plan(text) {
            self.plan(plan, indent, text, row);
        } else if let Some(point) = TestPoint::parse(text) {
            return self.result(&point, indent, row);
        } else if let Some(reason) = text.strip_prefix("Bail out!").filter(|_| indent == 0 || self.reports.is_open()) {
            if !self.reports.is_recognised() && self.run.levels.is_empty() {
                self.begin(row);
            }
            self.recognise();
            self.run.has_bailed_out |= indent == 0;
            let failed_before = self.level(indent).map_or(0, |level| level.counts_at_start.failed);
            if self.reports.current.counts.failed == failed_before {
                let mut details = Details::default();
                details.add(reason);
                self.reports.current.record("Bail out!", Outcome::Failed, details, row.cursor);
            }
        } else {
            return false;
        }
        true
    }

    fn plan(&mut self, plan: u64, indent: usize, text: &str, row: Row) {
        let may_be_ordinary = !self.reports.is_recognised() && self.reports.current.counts.failed == 0;
        let is_new = |level: &Level| {
            let is_unrelated = |last| last > plan || last < plan && level.seen == 1;
            level.plan.is_some() || may_be_ordinary && level.last_number.is_some_and(is_unrelated)
        };
        if self.level(indent).is_some_and(is_new) {
            self.restart(indent, row);
        }
        let Some(level) = self.enter(indent, row) else { return };
        (level.plan, level.has_ended) = (Some(plan), level.has_ended || level.seen > 0);
        let skips_all = plan == 0 && text.to_ascii_lowercase().contains("# skip");
        if level.seen > 0 || skips_all || !self.run.running.is_empty() || self.follows_report() {
            self.recognise();
        }
        if let [.., suite, _] = &mut self.run.levels[..] {
            suite.has_empty_suite = plan == 0;
        }
        self.check_excess(row);
    }

    /// Returns whether the line counts. A test or a shell loop may also print `ok` or `ok 200`.
    fn result(&mut self, point: &TestPoint, indent: usize, row: Row) -> bool {
        let is_suite = self.run.levels.last().is_some_and(|level| level.indent > indent);
        let (is_open, is_recognised) = (self.reports.is_open(), self.reports.is_recognised());
        let level = self.level(indent);
        let (last, plan, seen) = level.map_or((None, None, 0), |level| (level.last_number, level.plan, level.seen));
        let is_next = point.number.is_some_and(|number| number == last.unwrap_or(seen) + 1 || number + seen == 0);
        let is_bare = point.name.is_empty() && point.directive.is_empty();
        match point.number {
            // Only a first result begins a level of subtests. Any other line is a comment or a test's own.
            _ if is_open && level.is_none() && !is_suite && !is_next && (point.is_ok || point.number.is_none()) => {
                return false;
            }
            None if is_open && (!point.is_ok || last.is_none() && (is_bare || point.has_dash)) => {}
            None if point.has_dash && last.is_none() && (!is_recognised || !point.is_ok) => {}
            None => return false,
            // In order.
            Some(_) if is_next && (is_open || !is_recognised || !is_bare || !point.is_ok) => {}
            // The numbers start again, or the start was missed.
            Some(0 | 1) if !(is_open && is_bare && point.is_ok) => self.restart(indent, row),
            Some(_) if !is_recognised && !is_bare && plan.is_none() && !is_suite => self.restart(indent, row),
            // Out of order, which never hides a failure.
            Some(_) if !point.is_ok && (is_recognised || plan.is_some()) => {}
            Some(number) if Some(number) > last && is_suite => {}
            Some(number) if Some(number) > last && !is_bare && plan.map_or(is_open, |plan| number <= plan) => {}
            Some(_) => return false,
        }
        let (is_module, last_module) = (indent == 0 && is_suite && self.is_module(), self.last_module);
        let Some(level) = self.enter(indent, row) else { return false };
        let follows_another =
            is_next && level.seen > 0 && !is_bare && (point.has_dash || !point.is_ok || row.is_kernel);
        let is_certain = level.plan.is_some() || follows_another || is_next && point.has_dash && !point.is_ok;
        level.seen += 1;
        level.last_number = level.last_number.max(point.number);
        if is_module && point.number == Some(last_module + 1) {
            level.seen = last_module + 1;
        }
        let (mark, has_empty_suite) = (level.mark, take(&mut level.has_empty_suite));
        if is_certain || !is_bare && is_next && self.follows_report() {
            self.recognise();
        }
        if is_module {
            self.last_module = point.number.unwrap_or(0);
        }
        self.record(point, mark, has_empty_suite, row);
        let announced = self.run.running.iter().rposition(|name| name == point.name);
        self.run.running.truncate(if indent == 0 { 0 } else { announced.unwrap_or(MAX_DEPTH) });
        self.check_excess(row);
        self.mark();
        true
    }

    fn record(&mut self, point: &TestPoint, mark: (Counts, u64), has_empty_suite: bool, row: Row) {
        let report = &mut self.reports.current;
        let (subtests, listed) = (report.counts - mark.0, report.failures.len());
        let mut details = take(&mut self.run.details);
        let outcome = match point.outcome() {
            Outcome::Passed if has_empty_suite => Outcome::Skipped,
            outcome => outcome,
        };
        if outcome == Outcome::Skipped {
            self.run.missing = mark.1;
        }
        if subtests.total() == 0 || outcome == Outcome::Failed && subtests.failed == 0 {
            details.add(point.directive);
            let number = point.number.unwrap_or(report.counts.total() + 1);
            let name = if point.name.is_empty() { &format!("test {number}") } else { point.name };
            report.record(name, outcome, details, row.cursor);
        }
        // The kernel's tests explain a failure before its result, and most others after it.
        let is_kernels = self.run.is_ktap || row.text.starts_with('#') || point.name.starts_with("selftests: ");
        let failure = (report.failures.len() > listed).then_some(listed);
        let takes_comments = !is_kernels && failure.is_some_and(|index| report.failures[index].message.is_none());
        self.run.after = Some(AfterResult { failure, takes_comments, yaml_indent: None });
    }

    fn check_excess(&mut self, row: Row) {
        let Some(Level { plan: Some(plan), seen, has_ended, .. }) = self.run.levels.last() else { return };
        if *seen == plan + 1 || seen > plan && *has_ended {
            let mut details = Details::default();
            details.add("more tests ran than were planned");
            self.reports.current.record(&format!("1..{plan}"), Outcome::Failed, details, row.cursor);
            self.mark();
        }
    }

    /// Returns whether the line is part of a YAML block. No such line is TAP, whatever it quotes.
    fn yaml(&mut self, text: &str, lead: &str) -> bool {
        let indent = lead.len();
        let Some(after) = &mut self.run.after else { return false };
        match after.yaml_indent {
            None if text == "---" && lead.ends_with("  ") => {
                after.yaml_indent = Some(indent);
                self.explain(None);
            }
            None => return false,
            Some(block) if indent < block && !text.is_empty() || indent == block && text == "..." => {
                self.run.after = None;
                return text == "...";
            }
            Some(_) if text.starts_with("duration_ms:") => {}
            Some(_) => self.explain(Some(text)),
        }
        true
    }

    fn comment(&mut self, text: &str, indent: usize, row: Row) {
        let is_open = self.is_under_way();
        let harness_test = || text.strip_prefix("RUN ")?.strip_suffix(" ...").map(str::trim);
        let selftest = || text.starts_with("selftests: ").then_some(text).or_else(harness_test).filter(|_| is_open);
        if let Some(name) = text.strip_prefix("Subtest: ").or_else(selftest) {
            if self.run.levels.is_empty() || self.reports.current.complete {
                self.begin(row);
            }
            if self.follows_report() {
                self.recognise();
            }
            if self.run.running.len() < MAX_DEPTH {
                self.run.running.push(clip(name));
            }
            (self.run.after, self.run.details) = (None, Details::default());
            self.update();
        } else if let Some(summary) = totals(text).filter(|_| is_open || indent == "# ".len()) {
            // KUnit sums up the suite that is about to end, and kselftest the program that prints the line.
            let suite = self.run.levels.get(1).map_or(4, |level| level.indent);
            let own = indent.saturating_sub("# ".len());
            self.sum_up(summary, if text.contains(" xfail:") { own } else { suite }, row);
        } else if let Some(after) = &mut self.run.after {
            let is_about_failure =
                ["Failed test", "(in test file ", "(from function "].iter().any(|it| text.starts_with(it));
            if is_about_failure && !after.takes_comments {
                after.takes_comments = true;
                self.explain(None);
            } else if text.starts_with("Looks like ") || !after.takes_comments {
                self.run.after = None;
                return self.comment(text, indent, row);
            }
            self.explain(Some(text));
        } else if is_open && !text.contains(": pass:") {
            add_diagnostic(&mut self.run.details, text);
        }
    }

    fn sum_up(&mut self, summary: Counts, indent: usize, row: Row) {
        if self.level(indent).is_some_and(|level| level.has_ended && level.plan.is_none()) {
            self.restart(indent, row);
        }
        let Some(level) = self.enter(indent, row) else { return };
        level.seen = level.seen.max(summary.total().min(level.plan.unwrap_or(u64::MAX)));
        level.has_ended = true;
        let (before, counts) = (level.counts_at_start, &mut self.reports.current.counts);
        *counts = before + (*counts - before).with_summary(summary);
        self.run.after = None;
        self.mark();
        self.recognise();
        self.update();
    }

    /// Adds a line to the message of the result before it. `None` drops what was said before the result.
    fn explain(&mut self, text: Option<&str>) {
        let index = self.run.after.as_ref().and_then(|after| after.failure);
        let Some(failure) = index.and_then(|index| self.reports.current.failures.get_mut(index)) else { return };
        let mut details = Details::default();
        if let Some(text) = text {
            let message = failure.message.take().unwrap_or_default();
            details = Details { message, file: failure.file.take(), line: failure.line };
            add_diagnostic(&mut details, text);
        }
        *failure = details.into_failure(&failure.name, failure.cursor);
    }

    fn begin(&mut self, row: Row) {
        self.reports.begin(row.cursor);
        self.run = Run { levels: vec![Level::default()], is_ktap: row.is_kernel, ..Run::default() };
    }

    fn recognise(&mut self) {
        self.reports.recognise(if self.run.is_ktap { TestFormat::Ktap } else { TestFormat::Tap });
    }

    /// Whether a report is open, or its first lines have come and it is not yet recognised.
    fn is_under_way(&self) -> bool {
        let has_begun = || self.level(0).is_some_and(|top| top.plan.is_some()) || !self.run.running.is_empty();
        !self.reports.current.complete && (self.reports.is_recognised() || has_begun())
    }

    /// After one report, a line that only looks like TAP is the next one's. That may be all it prints.
    fn follows_report(&self) -> bool {
        self.reports.start().is_some()
    }

    fn restart(&mut self, indent: usize, row: Row) {
        if indent == 0 || !self.reports.is_open() { self.begin(row) } else { self.close_from(indent) }
    }

    fn level(&self, indent: usize) -> Option<&Level> {
        self.run.levels.iter().find(|level| level.indent == indent)
    }

    /// Ends the levels inside the one at `indent`, or begins it.
    fn enter(&mut self, indent: usize, row: Row) -> Option<&mut Level> {
        if self.run.levels.is_empty() || indent > 0 && self.reports.current.complete {
            self.begin(row);
        }
        let is_suite = self.run.levels.last().is_some_and(|level| level.indent > indent);
        self.close_from(indent + 1);
        self.run.after = None;
        if self.level(indent).is_none() {
            if self.run.levels.len() == MAX_DEPTH {
                return None;
            }
            // A level's first line may come after its first subtests.
            let outer = self.run.levels.last().filter(|_| is_suite);
            let mark = outer.map_or((self.reports.current.counts, self.run.missing), |outer| outer.mark);
            self.run.levels.push(Level { indent, counts_at_start: mark.0, mark, ..Level::default() });
            self.run.has_subtests = true;
        }
        self.run.levels.last_mut()
    }

    fn close_from(&mut self, indent: usize) {
        let kept = self.run.levels.iter().take_while(|level| level.indent < indent).count();
        let closed = self.run.levels.split_off(kept);
        self.run.missing += missing(&closed);
    }

    fn mark(&mut self) {
        if let Some(level) = self.run.levels.last_mut() {
            level.mark = (self.reports.current.counts, self.run.missing);
        }
    }

    /// An old KUnit prints a module's suite with no header or plan around it.
    fn is_module(&self) -> bool {
        self.run.is_ktap
            && self.run.has_subtests
            && !self.run.has_header
            && self.level(0).is_some_and(|it| it.plan.is_none())
    }

    fn update(&mut self) {
        let (is_module, run) = (self.is_module(), &self.run);
        let report = &mut self.reports.current;
        report.complete = matches!(&run.levels[..], [top] if top.has_ended || is_module && top.seen > 0
            || top.plan.is_some_and(|plan| top.seen >= plan || !run.is_ktap && top.last_number == Some(plan)));
        report.complete |= run.has_bailed_out;
        report.missing = run.missing + missing(&run.levels);
        let top = run.levels.first().filter(|_| !run.has_subtests);
        report.planned = top.and_then(|top| top.plan.or(top.has_ended.then_some(top.seen)));
        report.running = run.running.last().filter(|_| !report.complete).cloned();
    }
}

/// How many results these nested levels still lack. A suite that has begun is counted by its own tests.
fn missing(levels: &[Level]) -> u64 {
    let lacking = |(index, level): (usize, &Level)| {
        let begun = u64::from(index + 1 < levels.len());
        level.plan.or(level.last_number).unwrap_or(0).saturating_sub(level.seen + begun)
    };
    levels.iter().enumerate().map(lacking).sum()
}

/// `not ok 2 - wraps # TODO`
struct TestPoint<'a> {
    is_ok: bool,
    number: Option<u64>,
    has_dash: bool,
    name: &'a str,
    directive: &'a str,
}

impl<'a> TestPoint<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let is_word_end = |rest: &str| rest.is_empty() || rest.starts_with(' ');
        let rest = text.strip_prefix("not ").unwrap_or(text).strip_prefix("ok").filter(|rest| is_word_end(rest))?;
        let numbered = number(rest.trim_start()).filter(|(_, rest)| is_word_end(rest));
        let rest = numbered.map_or(rest, |(_, rest)| rest);
        let (name, directive) =
            rest.split_once(" # ").or_else(|| rest.split_once(" #SKIP").map(|it| (it.0, "SKIP"))).unwrap_or((rest, ""));
        let after_dash = name.trim_start().strip_prefix('-').filter(|name| is_word_end(name));
        Some(Self {
            is_ok: text.starts_with("ok"),
            number: numbered.map(|(number, _)| number),
            has_dash: after_dash.is_some(),
            name: after_dash.unwrap_or(name).trim(),
            directive: directive.trim(),
        })
    }

    fn outcome(&self) -> Outcome {
        let word = self.directive.split([' ', ':']).next().unwrap_or("");
        let is = |other| word.eq_ignore_ascii_case(other);
        match self.is_ok {
            _ if is("skip") || is("skipped") || is("xfail") => Outcome::Skipped,
            true if is("timeout") || is("error") => Outcome::Failed,
            true => Outcome::Passed,
            false if is("todo") => Outcome::Skipped,
            false => Outcome::Failed,
        }
    }
}

/// `1..5`, with perhaps a comment.
fn plan(text: &str) -> Option<u64> {
    let (plan, rest) = number(text.strip_prefix("1..")?)?;
    (rest.is_empty() || rest.trim_start().starts_with('#')).then_some(plan)
}

/// `Totals: pass:3 fail:1 skip:0 total:4`. kselftest has more kinds.
fn totals(text: &str) -> Option<Counts> {
    let text = text.strip_prefix("Totals:")?;
    let (count, extra) = (|label| number_after(text, label), |label| number_after(text, label).unwrap_or(0));
    Some(Counts {
        passed: count(" pass:")? + extra(" xpass:"),
        failed: count(" fail:")? + extra(" error:"),
        skipped: count(" skip:")? + extra(" xfail:"),
    })
}

fn add_diagnostic(details: &mut Details, text: &str) {
    let in_words = |prefix, separator| {
        let (file, rest) = text.split_once(prefix)?.1.rsplit_once(separator)?;
        Some((file, number(rest)?.0))
    };
    let yaml = || Some(text.strip_prefix("location: ")?.trim_start_matches(['\'', '"']));
    let is_file = |file: &str| file.contains('.') && !file.contains(' ');
    let found = (text.split_once(" FAILED at ").map(|(_, rest)| rest).or_else(yaml).and_then(place))
        .or_else(|| place(text).filter(|(file, _, rest)| is_file(file) && rest.starts_with(':')))
        .map(|(file, line, _)| (file, line))
        .or_else(|| in_words("in test file ", ", line "))
        .or_else(|| {
            in_words("at ", " line ").filter(|_| text.starts_with("at ") || text.starts_with("Failed test at "))
        });
    if let Some((file, line)) = found {
        details.locate(file, line);
    }
    details.add(text);
}
