//! How the run of a test on one board stands. Its size does not depend on the number of rounds.

use boardhand_console::{Cursor, Secrets};
use boardhand_session::Alert;
use boardhand_triage::{Comparison, TestResults};
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::{
    Mask,
    text::{self, Parts},
};

/// In the order in which they outweigh each other: what a board has done wrong counts, whatever else has happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Error,
    Fail,
    Crash,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct TestRun {
    /// Once the run has ended. `error` is a fault of the bench or of the file, and says nothing of the board.
    pub verdict: Option<Verdict>,
    /// The test's name.
    pub test: Option<String>,
    /// The board that it runs on.
    pub board: Option<String>,
    /// How many rounds have ended, and how.
    pub rounds: Option<Rounds>,
    /// The part of the rounds that have failed or crashed, from 0 to 1. Errors do not count as rounds here.
    pub failure_rate: Option<f64>,
    /// The step that is running.
    pub running: Option<String>,
    /// Each step that has run, if there is only one round.
    pub steps: Option<Vec<StepOutcome>>,
    /// One for each thing that has gone wrong, however often. The gravest first.
    pub failures: Option<Vec<Failure>>,
    /// The spread of boot times and captured numbers.
    pub measures: Option<Vec<Spread>>,
    /// How long it has run.
    pub elapsed_ms: Option<u64>,
    /// The folder with each failed round's log.
    pub evidence: Option<String>,
}

#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Rounds {
    pub planned: Option<u64>,
    pub run: u64,
    pub passed: u64,
    pub failed: u64,
    pub crashed: u64,
    pub errors: u64,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StepOutcome {
    /// Such as `step 2 (line 7)`, or `cleanup step 1`.
    pub step: String,
    pub name: String,
    pub verdict: Verdict,
    pub duration_ms: u64,
    /// The counts of the test report in its output.
    pub tests: Option<String>,
}

/// What has gone wrong, as it first did.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Failure {
    pub verdict: Verdict,
    pub step: String,
    pub name: String,
    pub reason: String,
    /// In how many rounds, and the first of them.
    pub count: u64,
    pub rounds: Vec<u64>,
    /// What to do about an error.
    pub hint: Option<String>,
    /// The alerts that nothing expected, with their crash records.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub alerts: Vec<Alert>,
    pub tests: Option<TestResults>,
    /// The end of the step's output.
    pub output: Option<String>,
    /// The round's boot against the last good one.
    pub comparison: Option<Comparison>,
    /// Where the round starts in the session's log.
    pub session: Option<String>,
    pub cursor: Option<Cursor>,
    /// The file with the round's log.
    pub log: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Spread {
    pub name: String,
    pub count: u64,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
    /// The standard deviation.
    pub deviation: f64,
    /// The rounds with the least and the greatest value.
    pub min_round: u64,
    pub max_round: u64,
}

impl Rounds {
    pub fn count(&mut self, verdict: Verdict) {
        self.run += 1;
        *match verdict {
            Verdict::Pass => &mut self.passed,
            Verdict::Error => &mut self.errors,
            Verdict::Fail => &mut self.failed,
            Verdict::Crash => &mut self.crashed,
        } += 1;
    }

    /// `None` while no round has said anything of the board.
    pub fn failure_rate(&self) -> Option<f64> {
        let judged = self.run - self.errors;
        (judged > 0).then(|| (self.failed + self.crashed) as f64 / judged as f64)
    }
}

impl TestRun {
    pub fn describe(&self, parts: &mut Parts) {
        parts.outcome.extend(self.verdict.map(|verdict| format!("verdict {}", text::word(verdict))));
        parts.listing.extend(text::test_run(self));
    }
}

impl Mask for TestRun {
    fn mask(&mut self, secrets: &Secrets) {
        let Self { test, board, running, steps, failures, measures, evidence, .. } = self;
        let names = steps.iter_mut().flatten().map(|step| &mut step.name);
        let names = names.chain(measures.iter_mut().flatten().map(|spread| &mut spread.name));
        [test, board, running, evidence].into_iter().flatten().chain(names).for_each(|text| secrets.mask_excerpt(text));
        failures.iter_mut().flatten().for_each(|failure| failure.mask(secrets));
    }
}

impl Mask for Failure {
    fn mask(&mut self, secrets: &Secrets) {
        let Self { name, reason, hint, alerts, tests, output, comparison, log, .. } = self;
        [hint, output, log].into_iter().flatten().chain([name, reason]).for_each(|text| secrets.mask_excerpt(text));
        alerts.iter_mut().for_each(|alert| alert.mask(secrets));
        tests.iter_mut().for_each(|tests| tests.mask(secrets));
        comparison.iter_mut().for_each(|comparison| comparison.mask(secrets));
    }
}
