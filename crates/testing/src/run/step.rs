//! One step: its call, what the board does meanwhile, and the verdict on both.

use std::collections::BTreeSet;

use boardhand_api::{Note, Status, Verdict};
use boardhand_lab::{Bench, limits, ops::wait::Wait};
use boardhand_triage::State;
use tokio::time::Instant;

use super::{
    BOOT_MS,
    call::{Links, await_tests, call},
    fault::Fault,
    judge::{Circumstances, Judge},
    resets::{AwaitedReset, may_switch_off},
    text::{self, Measure},
    watch::{BoardWatch, Sighting},
};
use crate::{
    file::{Step, Test, WantedTests},
    tools::{Answer, Kind},
    values::{Usage, Values},
};

/// What a run has learnt from its steps so far.
#[derive(Default)]
pub(super) struct History {
    pub(super) watch: BoardWatch,
    pub(super) links: Links,
    /// The board has printed something, or has been flashed.
    is_accountable: bool,
    /// The places of the steps that have ever passed.
    passed: BTreeSet<String>,
}

/// What a round gathers from its steps.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) measures: Vec<Measure>,
    /// The sessions that its steps have opened, and that are not the board's.
    pub(super) opened: Vec<String>,
    /// The counts of the last step's tests.
    pub(super) tests: Option<String>,
    has_restarted: bool,
    /// The last step has asked for a reset.
    is_restarting: bool,
    /// The last step's answer, if that has sent something and waited for nothing.
    unawaited: Option<Answer>,
}

pub(super) struct Stepper<'a> {
    pub(super) test: &'a Test,
    pub(super) bench: &'a mut Bench,
    pub(super) history: &'a mut History,
    pub(super) values: Values,
    pub(super) gathered: Gathered,
}

impl Stepper<'_> {
    pub(super) async fn run(&mut self, step: &Step) -> Result<(), Fault> {
        let (test, wording) = (self.test, self.test.tools.wording);
        self.gathered.tests = None;
        if !step.kind().is_power_job() && !self.history.watch.is_switched_off {
            self.bench.open_console().await.map_err(|error| Fault::of_error(&error, wording))?;
        }
        let (began, started_at, before) =
            (self.history.watch.begin(step, self.bench), Instant::now(), self.bench.marks());
        let mut answer = match self.earlier_match(step).await {
            Some(answer) => answer,
            None => {
                let called = call(step, test, self.bench, &self.values, &mut self.history.links).await;
                called.unwrap_or_else(Answer::not_run)
            }
        };
        self.take_in(step, &answer, |session| before.has(session)).await;
        await_tests(step, test, self.bench, &self.values, &before, &mut answer).await;
        let took = started_at.elapsed();
        let counted = answer.facts.tests.as_ref().filter(|_| step.expect.tests != Some(WantedTests::Ignored));
        self.gathered.tests = counted.map(ToString::to_string);
        self.gathered.is_restarting = began.asked == AwaitedReset::Surely;
        if began.asked != AwaitedReset::No {
            self.history.links.restart();
            self.gathered.has_restarted = true;
        }

        let Sighting { trouble, missing, went_down_as_expected } =
            self.history.watch.end(began, step, test, &answer, self.bench).await;
        let is_up = self.bench.console().is_some_and(|(_, it)| matches!(it.state, State::Login | State::Shell));
        let has_lost_network = self.gathered.has_restarted && is_up && self.history.passed.contains(&step.place());
        let is_accountable = self.history.is_accountable;
        let is_untouched = self.history.passed.is_empty() && step.kind() != Kind::Enter;
        let around =
            Circumstances { took, is_accountable, is_untouched, has_lost_network, went_down_as_expected, wording };
        let (judge, text) = (Judge { step, answer: &answer, around }, answer.text());
        judge.host_program()?;
        let with_tests = |fault: Fault| Fault { tests: fault.tests.or(counted.cloned().map(Box::new)), ..fault };
        trouble.map(with_tests).map_or(Ok(()), Err)?;
        let unmet =
            judge.ending().and_then(|()| self.check_text(step, &answer, &text)).and(missing.map_or(Ok(()), Err));
        unmet.map_err(|fault| {
            with_tests(fault.showing(answer.facts.last_shown.as_deref().filter(|_| text.is_empty()).unwrap_or(&text)))
        })?;

        if step.kind().is_power_job() || step.expect.min_ms.or(step.expect.max_ms).is_some() {
            self.gathered.measures.push((format!("time of {} in ms", step.place()), took.as_millis() as f64));
        }
        self.history.watch.is_continuous = true;
        self.history.passed.insert(step.place());
        let has_waited = ["wait_for", "wait_hex", "wait_length"].iter().any(|name| step.given(name).is_some());
        self.gathered.unawaited = (step.kind() == Kind::Send && !has_waited).then_some(answer);
        Ok(())
    }

    /// What a wait is for may have come so soon that the step before it has shown it.
    async fn earlier_match(&mut self, step: &Step) -> Option<Answer> {
        let sent = self.gathered.unawaited.take().filter(|_| step.kind() == Kind::Wait)?;
        let target = step.target(&self.values, self.test.board.as_deref(), &self.bench.board).ok()??;
        let pattern =
            limits::pattern("pattern", &self.values.fill(step.given("pattern")?, Usage::Pattern).ok()?).ok()?;
        let has_come = pattern.is_match(&sent.text()) && self.bench.session_of(&target).await == sent.session;
        has_come.then_some(Answer { status: Some(Status::Matched), ..sent })
    }

    /// After the last step. A boot that its command has begun is seen to its end, as a further step would.
    pub(super) async fn finish(&mut self, last: &Step) -> Result<(), Fault> {
        self.aftermath().await?;
        let is_to_come_up = last.given("command").is_some_and(|command| !may_switch_off(command))
            && self.gathered.is_restarting
            && last.expect.states.is_empty();
        if let Some((console, _)) = self.bench.console().filter(|(_, it)| is_to_come_up && it.state == State::Booting) {
            let limit = last.timeout(&self.values).ok().flatten().map_or(BOOT_MS, |it| it.as_millis() as u64);
            let wait = Wait { session: Some(console.into()), timeout_ms: Some(limit), ..Wait::default() };
            let status = self.bench.lab.call(self.bench.caller(), wait).await.status;
            self.aftermath().await?;
            if status == Some(Status::Timeout) {
                return Err(Fault::hang(format!("its boot has not ended in {} s", limit / 1000)));
            }
        }
        let only_listens = self.test.steps.iter().all(|step| matches!(step.kind(), Kind::Wait | Kind::Look));
        if only_listens && !self.history.is_accountable {
            return Err(Fault::bench("nothing at all has come from the board, so its cable may be out"));
        }
        Ok(())
    }

    /// Takes in what the call has changed.
    async fn take_in(&mut self, step: &Step, answer: &Answer, was_watched: impl Fn(&str) -> bool) {
        if step.kind().is_power_job() && answer.error.is_none() {
            self.history.watch.is_switched_off = step.is_given_as("action", "off");
            self.history.is_accountable |= step.kind() == Kind::Flash;
            // If the port has not come with the boot, the reply has said so.
            _ = self.bench.open_console().await;
        }
        let Some(session) = &answer.session else { return };
        self.bench.watch(session);
        self.history.is_accountable |= self.bench.has_spoken(session);
        if step.kind() == Kind::Open && answer.error.is_none() {
            self.values.set("session", session);
            self.gathered
                .opened
                .extend((!was_watched(session) && !self.bench.is_boards(session)).then(|| session.clone()));
        }
    }

    fn check_text(&mut self, step: &Step, answer: &Answer, text: &str) -> Result<(), Fault> {
        if !step.expect.reads_text() {
            return Ok(());
        } else if let Some(bytes) = answer.facts.lost_bytes {
            return Err(Fault::bench(format!("the output cannot be checked. {}", Note::Gap { bytes })));
        }
        let unmet = text::check(step, text, &mut self.values, &mut self.gathered.measures);
        match unmet.map_err(|error| Fault::of_error(&error, self.test.tools.wording))? {
            None => Ok(()),
            Some(fault) if answer.facts.output_unchecked == Some(true) => {
                Err(Fault::bench(format!("{}. {}", fault.reason, Note::OutputUnchecked)))
            }
            Some(fault) if step.expect.checks_bench => Err(Fault { verdict: Verdict::Error, ..fault }),
            Some(fault) => Err(fault),
        }
    }

    /// See [`BoardWatch::aftermath`].
    pub(super) async fn aftermath(&mut self) -> Result<(), Fault> {
        self.history.watch.aftermath(self.test, self.bench).await
    }
}
