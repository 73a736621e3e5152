//! Runs as JUnit XML, which CI servers show. A suite is one test on one board.

use std::time::Duration;

use boardhand_api::{Error, Failure, Verdict, text};
use jiff::Timestamp;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::{Ending, Round, Test};

/// A failure has the end of its round's console. After so many, it has less of that.
const CONSOLE_BYTES: usize = 64 << 10;
const WHOLE_FAILURES: usize = 50;
const LATER_CONSOLE_BYTES: usize = 2 << 10;
/// Later rounds that pass are one case, and so are later ones that fail, so that memory does not grow with them.
const MAX_CASES: usize = 1000;

pub struct Junit {
    suite: TestSuite,
    /// Those of the test's steps, for the ones that a failure has kept from running.
    steps: Vec<(String, String)>,
    is_repeated: bool,
    unlisted_passes: u64,
    unlisted_failures: u64,
}

impl Junit {
    /// Its cases are the steps, or the rounds if it `is_repeated`.
    pub fn new(test: &Test, board: &str, is_repeated: bool) -> Self {
        let steps = test.steps.iter().map(|step| (step.place(), step.name.clone())).collect();
        Self { steps, is_repeated, ..Self::named(&format!("{} on {board}", test.name)) }
    }

    fn named(name: &str) -> Self {
        let mut suite = TestSuite::new(name);
        suite.extra.insert("timestamp".into(), Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into());
        Self { suite, steps: Vec::new(), is_repeated: false, unlisted_passes: 0, unlisted_failures: 0 }
    }

    /// For a test that could not be started.
    pub fn refused(name: &str, error: &Error) -> Self {
        let mut junit = Self::named(name);
        junit.add_case("start", problem(Verdict::Error, &error.message, &error.message), Duration::ZERO, None);
        junit
    }

    pub fn add(&mut self, round: &Round) {
        let is_whole = self.suite.failures + self.suite.errors < WHOLE_FAILURES;
        let console = console(round, if is_whole { CONSOLE_BYTES } else { LATER_CONSOLE_BYTES });
        let failures = Vec::from_iter(round.failures.iter().map(|(_, failure)| &**failure));
        if self.is_repeated {
            let has_room = self.suite.tests < MAX_CASES
                || (!failures.is_empty() && self.suite.failures + self.suite.errors < MAX_CASES);
            match (has_room, &failures[..]) {
                (true, _) => self.add_case(&format!("round {}", round.number), status(&failures), round.took, console),
                (false, []) => self.unlisted_passes += 1,
                (false, _) => self.unlisted_failures += 1,
            }
            return;
        }
        for step in &round.steps {
            let own = Vec::from_iter(failures.iter().copied().filter(|failure| failure.step == step.step));
            let (name, took) = (case_name(&step.step, &step.name), Duration::from_millis(step.duration_ms));
            self.add_case(&name, status(&own), took, console.clone().filter(|_| !own.is_empty()));
        }
        for (place, name) in std::mem::take(&mut self.steps) {
            if round.steps.iter().all(|step| step.step != place) {
                let mut skipped = TestCaseStatus::skipped();
                skipped.set_message("an earlier step has not passed");
                self.add_case(&case_name(&place, &name), skipped, Duration::ZERO, None);
            }
        }
    }

    /// Adds the summary, and whatever part of the verdict no round accounts for.
    pub fn finish(&mut self, Ending { run, notes, .. }: &Ending) {
        let summary =
            Vec::from_iter(text::test_run(run).into_iter().chain(notes.iter().map(ToString::to_string))).join("\n");
        let verdict = run.verdict.unwrap_or(Verdict::Error);
        if self.unlisted_passes > 0 {
            self.add_case(
                &format!("{} more rounds", self.unlisted_passes),
                TestCaseStatus::success(),
                Duration::ZERO,
                None,
            );
        }
        if self.unlisted_failures > 0 {
            let name = format!("{} more rounds that have not passed", self.unlisted_failures);
            self.add_case(&name, problem(verdict, &name, &summary), Duration::ZERO, None);
        }
        if verdict != Verdict::Pass && self.suite.failures + self.suite.errors == 0 {
            self.add_case(
                "the whole run",
                problem(verdict, "it has not run as planned", &summary),
                Duration::ZERO,
                None,
            );
        }
        self.suite.set_time(Duration::from_millis(run.elapsed_ms.unwrap_or(0))).set_system_out(summary);
    }

    fn add_case(&mut self, name: &str, status: TestCaseStatus, took: Duration, console: Option<String>) {
        let mut case = TestCase::new(name, status);
        case.set_classname(self.suite.name.as_str()).set_time(took);
        case.system_out = console.map(|console| valid(&console).into());
        self.suite.add_test_case(case);
    }

    pub fn xml(suites: impl IntoIterator<Item = Self>) -> String {
        let mut report = Report::new("boardhand");
        report.add_test_suites(suites.into_iter().map(|junit| junit.suite));
        report.to_string().expect("text can be written to memory")
    }
}

/// Without its line, so that a server follows the case when the file is edited above it.
fn case_name(place: &str, name: &str) -> String {
    valid(&format!("{}: {name}", place.split(" (").next().unwrap_or(place)))
}

fn status(failures: &[&Failure]) -> TestCaseStatus {
    let Some(first) = failures.first() else { return TestCaseStatus::success() };
    let lines = failures.iter().flat_map(|failure| text::test_failure(failure, false)).map(text::one_line);
    problem(first.verdict, &first.reason, &Vec::from_iter(lines).join("\n"))
}

fn problem(verdict: Verdict, message: &str, description: &str) -> TestCaseStatus {
    let kind = if verdict == Verdict::Error { NonSuccessKind::Error } else { NonSuccessKind::Failure };
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(text::word(verdict)).set_message(valid(message)).set_description(valid(description));
    status
}

/// The end of each session's log. `None` for a round that has passed.
fn console(round: &Round, bytes: usize) -> Option<String> {
    let part = |log: &boardhand_lab::LogPart| {
        let start = log.text.ceil_char_boundary(log.text.len().saturating_sub(bytes));
        let cut = if start > 0 { format!(", without its first {start} bytes") } else { String::new() };
        format!("--- {}{cut} ---\n{}\n", log.session, &log.text[start..])
    };
    (!round.logs.is_empty()).then(|| round.logs.iter().map(part).collect())
}

/// The library drops the control characters that XML forbids, but not these two.
fn valid(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
