//! What a run's rounds add up to, in memory that does not grow with them.

use std::path::Path;

use boardhand_api::{Failure, Masked, Note, Rounds, Spread, StepOutcome, TestRun, Verdict};
use boardhand_lab::{Bench, TestStanding};
use jiff::Timestamp;

use super::round::Round;

/// How many kinds of failure are told apart, and how many of them are shown with more than their reason.
const MAX_KINDS: usize = 10;
const DETAILED_KINDS: usize = 3;
/// Of each kind, so many rounds are named.
const NAMED_ROUNDS: usize = 10;
const MAX_ALERTS: usize = 2;
const MAX_FRAMES: usize = 8;
const TESTS_CHARS: usize = 1000;
/// Of a comparison's new lines, and of its missing ones.
const COMPARED_LINES: usize = 4;
const MAX_MEASURES: usize = 20;
const MAX_NOTES: usize = 8;
/// Of a longer test, only the last steps are listed.
const LISTED_STEPS: usize = 30;

pub(super) struct Tally {
    pub(super) began: Timestamp,
    test: String,
    board: String,
    rounds: Rounds,
    steps: Vec<StepOutcome>,
    /// Each with its kind.
    failures: Vec<(String, Failure)>,
    /// Each with the sum of the squares of its deviations.
    measures: Vec<(Spread, f64)>,
    notes: Vec<Note>,
    evidence: Option<String>,
}

impl Tally {
    pub(super) fn new(test: &str, board: &str, planned: Option<u64>) -> Self {
        let (steps, failures, measures, notes, evidence) = Default::default();
        let (began, rounds) = (Timestamp::now(), Rounds { planned, ..Rounds::default() });
        Self { began, test: test.into(), board: board.into(), rounds, steps, failures, measures, notes, evidence }
    }

    pub(super) fn planned(&self) -> Option<u64> {
        self.rounds.planned
    }

    /// The latest are kept, since those say how the run has ended.
    pub(super) fn note(&mut self, note: impl Into<Note>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
            self.notes.drain(..self.notes.len().saturating_sub(MAX_NOTES));
        }
    }

    pub(super) fn add(&mut self, round: &Round, evidence: Option<&Path>) {
        self.rounds.count(round.verdict);
        self.steps = round.steps[round.steps.len().saturating_sub(LISTED_STEPS)..].to_vec();
        self.evidence = evidence.map(|folder| folder.display().to_string());
        round.measures.iter().for_each(|(name, value)| self.measure(name, *value, round.number));
        for (kind, failure) in &round.failures {
            // A crash is the same one, in whichever step it has come.
            let kind = if failure.alerts.is_empty() { format!("{} {kind}", failure.step) } else { kind.clone() };
            let is_full = self.failures.len() >= MAX_KINDS;
            match self.failures.iter_mut().find(|(own, first)| *own == kind && first.verdict == failure.verdict) {
                Some((_, first)) if first.rounds.last() == Some(&round.number) => {}
                Some((_, first)) => {
                    first.count += 1;
                    first.rounds.extend((first.rounds.len() < NAMED_ROUNDS).then_some(round.number));
                }
                None if is_full => self.note("There are more kinds of failure than are listed; the evidence has them."),
                None => {
                    self.failures.push((kind, abridged(Failure::clone(failure), self.failures.len() < DETAILED_KINDS)))
                }
            }
        }
    }

    /// Welford's method, which needs none of the earlier values.
    fn measure(&mut self, name: &str, value: f64, round: u64) {
        let has_room = self.measures.len() < MAX_MEASURES;
        let Some((spread, squares)) = self.measures.iter_mut().find(|(spread, _)| spread.name == name) else {
            let (name, min, mean, max, min_round, max_round) = (name.into(), value, value, value, round, round);
            let first = Spread { name, count: 1, min, mean, max, deviation: 0.0, min_round, max_round };
            return self.measures.extend(has_room.then_some((first, 0.0)));
        };
        let from_earlier_mean = value - spread.mean;
        spread.count += 1;
        spread.mean += from_earlier_mean / spread.count as f64;
        *squares += from_earlier_mean * (value - spread.mean);
        spread.deviation = (*squares / (spread.count - 1) as f64).sqrt();
        if value < spread.min {
            (spread.min, spread.min_round) = (value, round);
        } else if value > spread.max {
            (spread.max, spread.max_round) = (value, round);
        }
    }

    /// Tells those who wait how the run stands.
    pub(super) fn publish(&self, bench: &Bench, running: Option<String>) {
        bench.job.publish(self.standing(bench, running, None));
    }

    /// Gives the verdict, which ends the job.
    pub(super) fn conclude(&mut self, bench: &Bench) -> TestStanding {
        let Rounds { planned, run, .. } = self.rounds;
        let is_short = run < planned.unwrap_or(1);
        if is_short && self.rounds.passed == run {
            self.note("Fewer rounds than planned have run, which is never a pass.");
        }
        self.end(bench, if is_short { Verdict::Error } else { Verdict::Pass })
    }

    pub(super) fn cut_off(&self, bench: &Bench) {
        self.end(bench, Verdict::Error);
    }

    fn end(&self, bench: &Bench, at_best: Verdict) -> TestStanding {
        let Rounds { failed, crashed, errors, .. } = self.rounds;
        let counts = [(crashed, Verdict::Crash), (failed, Verdict::Fail), (errors, Verdict::Error)];
        let verdict = counts.into_iter().find(|(count, _)| *count > 0).map_or(at_best, |(_, verdict)| verdict);
        let standing = self.standing(bench, None, Some(verdict));
        bench.job.publish(standing.clone());
        standing
    }

    fn standing(&self, bench: &Bench, running: Option<String>, verdict: Option<Verdict>) -> TestStanding {
        let mut failures = Vec::from_iter(self.failures.iter().map(|(_, failure)| failure.clone()));
        // In a single round the first is the cause, and the others are the cleanup's.
        if self.rounds.run > 1 {
            failures.sort_by_key(|failure| std::cmp::Reverse((failure.verdict, failure.count)));
        }
        let run = TestRun {
            verdict,
            test: Some(self.test.clone()),
            board: Some(self.board.clone()),
            rounds: Some(self.rounds),
            failure_rate: self.rounds.failure_rate(),
            running,
            steps: Some(self.steps.clone()).filter(|steps| self.planned() == Some(1) && !steps.is_empty()),
            failures: Some(failures),
            measures: Some(Vec::from_iter(self.measures.iter().map(|(spread, _)| spread.clone()))),
            elapsed_ms: Some(bench.job.elapsed().as_millis() as u64),
            evidence: self.evidence.clone(),
        };
        TestStanding { run: Some(Masked::new(run, &bench.lab.secrets())), notes: self.notes.clone() }
    }
}

/// The evidence has all of it.
fn abridged(mut failure: Failure, is_detailed: bool) -> Failure {
    if !is_detailed {
        let (alerts, tests, output, comparison) = Default::default();
        return Failure { alerts, tests, output, comparison, ..failure };
    }
    failure.alerts.truncate(MAX_ALERTS);
    for (crash, most) in failure.alerts.iter_mut().filter_map(|alert| alert.finding.crash.as_mut()).zip([MAX_FRAMES, 1])
    {
        crash.frames.truncate(most);
    }
    failure.tests.iter_mut().for_each(|tests| _ = tests.fit(TESTS_CHARS));
    if let Some(comparison) = &mut failure.comparison {
        [&mut comparison.new_lines, &mut comparison.missing_lines]
            .into_iter()
            .for_each(|it| it.truncate(COMPARED_LINES));
    }
    failure
}
