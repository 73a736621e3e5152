//! One round: the steps until one fails, the evidence, and the cleanup.

use std::time::Duration;

use boardhand_api::{Failure, Masked, StepOutcome, Verdict, text};
use boardhand_lab::{Bench, LogPart, Marks, ops::close::Close};
use boardhand_triage::Comparison;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Options,
    boots::{self, GoodBoot},
    fault::Fault,
    step::{Gathered, History, Stepper},
    tally::Tally,
    text::Measure,
};
use crate::{
    file::{Step, Test},
    tools::Kind,
    values::Values,
};

pub struct Round {
    pub number: u64,
    pub verdict: Verdict,
    pub(crate) took: Duration,
    pub(crate) steps: Vec<StepOutcome>,
    /// The one that has ended the round, and then any of the cleanup's. Each has its kind.
    pub(crate) failures: Vec<(String, Masked<Failure>)>,
    /// What each session has shown up to the first failure.
    pub(crate) logs: Vec<LogPart>,
    pub(super) measures: Vec<Measure>,
    /// It has failed in the way that is looked for.
    pub(super) is_bad: bool,
    pub(super) may_be_down: bool,
}

impl Round {
    /// What has ended it.
    pub fn failure(&self) -> Option<&Masked<Failure>> {
        self.failures.first().map(|(_, failure)| failure)
    }
}

pub(super) struct Player<'a> {
    pub(super) test: &'a Test,
    pub(super) bench: &'a mut Bench,
    pub(super) options: &'a Options,
    pub(super) tally: &'a mut Tally,
    pub(super) history: &'a mut History,
    pub(super) good_boot: &'a mut GoodBoot,
    pub(super) values: Values,
}

/// A round under way.
struct Play<'a> {
    stepper: Stepper<'a>,
    options: &'a Options,
    tally: &'a mut Tally,
    good_boot: &'a mut GoodBoot,
    began: Timestamp,
    marks: Marks,
    round: Round,
}

impl Player<'_> {
    /// `None` if it was interrupted before it had a verdict.
    pub(super) async fn play(self, number: u64) -> Option<Round> {
        let Self { test, bench, options, tally, history, good_boot, mut values } = self;
        let (cancelled, began, started_at, marks) =
            (bench.job.cancelled.clone(), Timestamp::now(), Instant::now(), bench.marks());
        values.set("round", number.to_string());
        let (took, steps, failures, logs, measures, is_bad, may_be_down) = Default::default();
        let round =
            Round { number, verdict: Verdict::Pass, took, steps, failures, logs, measures, is_bad, may_be_down };
        let stepper = Stepper { test, bench, history, values, gathered: Gathered::default() };
        let mut play = Play { stepper, options, tally, good_boot, began, marks, round };

        let is_whole = tokio::select! {
            biased;
            () = cancelled.cancelled() => false,
            () = play.steps() => true,
        };
        if !(play.round.is_bad && options.until_fail) {
            play.clean_up().await;
        }
        let Play { stepper: Stepper { bench, history, gathered, .. }, tally, good_boot, mut round, .. } = play;
        let (boots, _) = bench.boots(false).await;
        round.measures = [boots::times(&boots, began), gathered.measures].concat();
        history.watch.notes.drain(..).for_each(|note| tally.note(note));
        if round.verdict == Verdict::Pass {
            good_boot.take_from(boots, began);
        }
        (is_whole || round.verdict != Verdict::Pass).then(|| Round { took: started_at.elapsed(), ..round })
    }
}

impl Play<'_> {
    async fn steps(&mut self) {
        let steps = &self.stepper.test.steps;
        for (step, next) in steps.iter().zip(steps.iter().skip(1).map(Some).chain([None])) {
            if !self.step(step, next).await {
                return;
            }
        }
    }

    /// Returns whether it has passed. After the last step, what the board goes on to do counts too.
    async fn step(&mut self, step: &Step, next: Option<&Step>) -> bool {
        self.tally.publish(self.stepper.bench, Some(format!("{}: {}", step.place(), step.name)));
        let started_at = Instant::now();
        let mut result = self.stepper.run(step).await;
        let duration_ms = started_at.elapsed().as_millis() as u64;
        if result.is_ok() && next.is_none() {
            result = self.stepper.finish(step).await;
        }
        // These would pass over whatever the console has printed before them.
        let skips =
            |next: &Step| matches!(next.kind(), Kind::Run | Kind::Transfer | Kind::Enter | Kind::Power | Kind::Flash);
        if result.is_ok() && next.is_none_or(skips) {
            result = self.stepper.history.watch.unread_tests(self.stepper.bench).await;
        }
        // A hang or a lost link may be the first sign of a crash that is still being printed.
        if let Err(fault) = &mut result
            && (fault.verdict == Verdict::Fail
                || (fault.verdict == Verdict::Error
                    && !step.kind().is_power_job()
                    && self.stepper.history.watch.is_continuous))
            && let Err(crash @ Fault { verdict: Verdict::Crash, .. }) = self.stepper.aftermath().await
        {
            *fault = crash;
        }
        let verdict = result.as_ref().map_or_else(|fault| fault.verdict, |()| Verdict::Pass);
        let tests = self.stepper.gathered.tests.take();
        let name = Masked::new(step.name.clone(), &self.stepper.bench.lab.secrets()).into_inner();
        self.round.steps.push(StepOutcome { step: step.place(), name, verdict, duration_ms, tests });
        let Err(fault) = result else { return true };
        self.fail(step, fault).await;
        false
    }

    async fn fail(&mut self, step: &Step, fault: Fault) {
        let Fault { verdict, reason, kind, hint, mut alerts, tests, output, may_be_down } = fault;
        let is_first = self.round.failures.is_empty();
        // The cleanup of half a round may find nothing to undo.
        let is_interrupted = self.stepper.bench.job.cancelled.is_cancelled();
        let verdict = if verdict == Verdict::Fail && is_interrupted { Verdict::Error } else { verdict };
        let mut comparison: Option<Comparison> = None;
        if is_first {
            if verdict == Verdict::Crash {
                // An oops may be followed by its panic, and either by more lines.
                if let Err(later) = self.stepper.aftermath().await {
                    alerts.extend(later.alerts);
                }
            }
            comparison = self.good_boot.compare(self.stepper.bench, self.began, self.tally.began).await;
            self.round.logs = self.stepper.bench.logs(&self.marks);
        }
        let (session, cursor) =
            self.round.logs.first().map(|log| (log.session.clone(), log.cursor)).filter(|_| is_first).unzip();
        let (step, name, count, rounds, log) = (step.place(), step.name.clone(), 1, vec![self.round.number], None);
        let failure = Failure {
            verdict,
            step,
            name,
            reason,
            count,
            rounds,
            hint: hint.map(Into::into),
            alerts,
            tests: tests.map(|tests| *tests),
            output,
            comparison,
            session,
            cursor,
            log,
        };
        let failure = Masked::new(failure, &self.stepper.bench.lab.secrets());
        // After a failure the cleanup may well fail too, which changes nothing of what has happened.
        if is_first {
            let is_meant =
                self.options.bad_only.as_ref().is_none_or(|pattern| pattern.is_match(&what_happened(&failure)));
            (self.round.verdict, self.round.is_bad) = (verdict, verdict != Verdict::Error && is_meant);
        }
        self.round.may_be_down |= may_be_down;
        self.round.failures.push((kind.into(), failure));
        self.stepper.history.watch.is_continuous = false;
    }

    /// Every step of it runs, whatever has become of the one before.
    async fn clean_up(&mut self) {
        let cleanup = &self.stepper.test.cleanup;
        self.stepper.bench.clear().await;
        for (step, next) in cleanup.iter().zip(cleanup.iter().skip(1).map(Some).chain([None])) {
            if !self.step(step, next).await {
                if self.round.is_bad && self.options.until_fail {
                    return;
                }
                self.stepper.bench.clear().await;
            }
        }
        let bench = &*self.stepper.bench;
        if !cleanup.is_empty() {
            bench.clear().await;
        }
        for session in self.stepper.gathered.opened.drain(..).filter(|session| bench.is_open(session)) {
            bench.lab.call(bench.caller(), Close { session: Some(session), all: None }).await;
        }
        if !self.round.failures.is_empty() {
            self.stepper.history.watch.is_continuous = false;
            bench.take_news().await;
            bench.pass_over_past();
        }
    }
}

/// What `bad_only` is held against: not the step's own words, nor a boot's other lines.
fn what_happened(failure: &Failure) -> String {
    let (step, name, hint, comparison, session, log) = Default::default();
    // A report's lines name the tests that have passed too.
    let output = failure.output.clone().filter(|_| failure.tests.is_none());
    text::test_failure(&Failure { step, name, hint, output, comparison, session, log, ..failure.clone() }, false)[1..]
        .join("\n")
}
