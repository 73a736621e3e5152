//! What the reports in an output add up to.

use std::fmt::{self, Display, Formatter};

use boardhand_console::Cursor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// How many failed tests a problem names.
const MAX_NAMED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TestFormat {
    Ktap,
    Tap,
    Unity,
    Ztest,
    GoogleTest,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestResults {
    /// The format of the first report.
    pub format: TestFormat,
    /// Tests that passed. Suites are not counted.
    pub passed: u64,
    /// Tests that failed. A suite or a run that failed without a failed test counts as one.
    pub failed: u64,
    /// Tests that were skipped or ignored, or that failed as expected.
    pub skipped: u64,
    /// How many tests were announced or summed up, if that is known.
    pub planned: Option<u64>,
    /// Tests that were planned and never reported. A whole suite counts as one.
    pub missing: u64,
    /// Whether every report that began has reached its summary or its plan.
    pub complete: bool,
    /// The test that began and did not end, if the format tells.
    pub running: Option<String>,
    /// The first 100 failures.
    pub failures: Vec<TestFailure>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestFailure {
    /// The test's name, as it was printed.
    pub name: String,
    /// What was printed about the failure. It is clipped, and may have several lines.
    pub message: Option<String>,
    /// The source file of the check that failed.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
    /// Where the result is in the log.
    pub cursor: Cursor,
}

impl TestResults {
    /// Whether it can be no pass any more, whatever is still to come.
    pub fn has_failed(&self) -> bool {
        self.failed > 0 || (self.complete && self.problem().is_some())
    }

    /// Why this is not a pass. `None` only if it is one.
    pub fn problem(&self) -> Option<String> {
        let Self { passed, failed, skipped, missing, .. } = *self;
        let ran = passed + failed + skipped;
        let tests = |count| if count == 1 { "test" } else { "tests" };
        Some(if failed > 0 {
            let names = Vec::from_iter(self.failures.iter().take(MAX_NAMED).map(|failure| &*failure.name));
            let named = match failed.saturating_sub(names.len() as u64) {
                _ if names.is_empty() => String::new(),
                0 => format!(": {}", names.join(", ")),
                more => format!(": {} and {more} more", names.join(", ")),
            };
            format!("{failed} of {ran} {} failed{named}", tests(ran))
        } else if let (false, Some(running)) = (self.complete, &self.running) {
            format!("the report has no end; {running} was running")
        } else if missing > 0 {
            match self.planned {
                Some(planned) => format!("only {ran} of {planned} planned {} ran", tests(planned)),
                None => format!("no result for at least {missing} planned {}", tests(missing)),
            }
        } else if !self.complete {
            "the report has no end".to_owned()
        } else if passed > 0 {
            return None;
        } else if skipped > 0 {
            format!("no test has run; {skipped} skipped")
        } else {
            "no test has run".to_owned()
        })
    }

    /// Lists only the failures that fit into `budget` characters. Returns how many that takes.
    pub fn fit(&mut self, budget: usize) -> usize {
        let length = |text: &Option<String>| text.as_ref().map_or(0, String::len);
        // In JSON the keys and the numbers take room too.
        let cost = |it: &TestFailure| it.name.len() + length(&it.message) + length(&it.file) + 60;
        let mut used = 0;
        let fits = |it: &&TestFailure| (used + cost(it) <= budget).then(|| used += cost(it)).is_some();
        let fitting = self.failures.iter().take_while(fits).count();
        self.failures.truncate(fitting);
        used
    }

    /// Every field that holds the board's own text.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let Self {
            running,
            failures,
            format: _,
            passed: _,
            failed: _,
            skipped: _,
            planned: _,
            missing: _,
            complete: _,
        } = self;
        running.iter_mut().chain(failures.iter_mut().flat_map(
            |TestFailure { name, message, file, line: _, cursor: _ }| [name].into_iter().chain(message).chain(file),
        ))
    }
}

impl Display for TestFormat {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Ktap => "ktap",
            Self::Tap => "tap",
            Self::Unity => "unity",
            Self::Ztest => "ztest",
            Self::GoogleTest => "googletest",
        })
    }
}

impl Display for TestResults {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}, {} passed, {} failed, {} skipped", self.format, self.passed, self.failed, self.skipped)?;
        if self.missing > 0 {
            write!(f, ", {} missing", self.missing)?;
        }
        f.write_str(if self.complete { "" } else { ", unfinished" })
    }
}

impl Display for TestFailure {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        if let Some(file) = &self.file {
            write!(f, " at {file}")?;
            self.line.iter().try_for_each(|line| write!(f, ":{line}"))?;
        }
        self.message.iter().try_for_each(|message| write!(f, ": {message}"))
    }
}
