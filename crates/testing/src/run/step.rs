//! Running one step, and gathering what its verdict rests on.

use std::{collections::BTreeSet, time::Duration};

use boardhand_api::{Code, Error, Masked, Note, Reason, Status, Verdict};
use boardhand_lab::{Bench, ops::wait::Wait};
use boardhand_session::{Alert, EventKind, Executed};
use boardhand_triage::{Outcome, Severity, State, TestResults};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::{
    boots::is_since,
    fault::Fault,
    judge::{Circumstances, Judge},
    resets::AwaitedReset,
    text::{self, Measure},
};
use crate::{
    file::{Step, Test, WantedTests},
    tools::{Answer, Call, Kind},
    values::{Usage, Values},
};

/// Between tries of a link whose server is still starting.
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// How long a test report that a step has left unfinished may take to end.
const REPORT_TIME: Duration = Duration::from_secs(30);

/// What a run has learnt from its steps so far.
#[derive(Default)]
pub(super) struct History {
    /// The board has printed something, or has been flashed.
    is_accountable: bool,
    /// The places of the steps that have ever passed.
    passed: BTreeSet<String>,
    awaited_reset: AwaitedReset,
    is_switched_off: bool,
    /// The board is down, as a step has expected.
    is_down_as_expected: bool,
    /// What the board does now is the test's doing: a step has passed, and none has failed since.
    pub(super) is_continuous: bool,
    /// In this round.
    pub(super) has_restarted: bool,
}

/// What a round gathers from its steps.
#[derive(Default)]
pub(super) struct Gathered {
    pub(super) measures: Vec<Measure>,
    pub(super) notes: Vec<Note>,
    /// The sessions that its steps have opened, and that are not the board's.
    pub(super) opened: Vec<String>,
    /// Those of the last step.
    pub(super) tests: Option<TestResults>,
}

pub(super) struct Stepper<'a> {
    pub(super) test: &'a Test,
    pub(super) bench: &'a mut Bench,
    pub(super) history: &'a mut History,
    pub(super) values: Values,
    pub(super) gathered: Gathered,
}

/// What the board has done besides answering.
#[derive(Default)]
struct News {
    alerts: Vec<Alert>,
    resets: u64,
    /// Why the console was lost for a while.
    outage: Option<String>,
}

impl Stepper<'_> {
    pub(super) async fn run(&mut self, step: &Step) -> Result<(), Fault> {
        let wording = self.test.tools.wording;
        self.gathered.tests = None;
        if !step.kind().is_power_job() && !self.history.is_switched_off {
            self.bench.open_console().await.map_err(|error| Fault::of_error(&error, wording))?;
        }
        let console = self.bench.console().map(|(_, console)| console);
        let is_reboot = |text: &str| console.iter().flat_map(|it| &it.profile).any(|profile| profile.resets(text));
        let asked = AwaitedReset::by(step, is_reboot);
        self.history.awaited_reset.announce(asked);
        let (began, started_at, sessions) = (Timestamp::now(), Instant::now(), self.bench.marks());
        let mut answer =
            self.call(step).await.unwrap_or_else(|error| Answer { error: Some(error), ..Answer::default() });
        self.follow_up(step, &mut answer, |session| sessions.has(session)).await;
        let took = started_at.elapsed();

        let mut news = self.news(News::default()).await;
        let is_missing = |news: &News| {
            step.expect.alerts.iter().find(|wanted| !news.alerts.iter().any(|alert| wanted.matches(&alert.finding)))
        };
        if is_missing(&news).is_some() {
            self.bench.settle().await;
            news = self.news(news).await;
        }
        if step.kind().is_power_job() && !self.history.is_continuous && answer.status != Some(Status::Crashed) {
            self.drop_old_firmwares(&mut news, began).await;
        }
        let missing =
            is_missing(&news).map(|wanted| Fault::fail(format!("the alert `{}` has not been raised", wanted.written)));
        let has_run_command =
            step.kind() == Kind::Run && answer.status == Some(Status::Done) && answer.state != Some(State::Booting);
        let is_reset_explained = self.history.awaited_reset.account(asked, news.resets, has_run_command);
        self.history.has_restarted |= asked != AwaitedReset::No;
        let expects_crash = step.expect.statuses.contains(&Status::Crashed);
        let went_down_as_expected = expects_crash
            || asked == AwaitedReset::Surely
            || news.alerts.iter().any(|alert| alert.finding.severity == Severity::Fatal && !alert.printed);
        let is_down = answer.state == Some(State::Crashed);
        self.history.is_down_as_expected = is_down && (went_down_as_expected || self.history.is_down_as_expected);

        let around = Circumstances {
            took,
            is_accountable: self.history.is_accountable,
            has_lost_network: self.history.has_restarted
                && self.history.passed.contains(&step.place())
                && self.bench.console().is_some_and(|(_, it)| matches!(it.state, State::Login | State::Shell)),
            went_down_as_expected: went_down_as_expected || self.history.is_down_as_expected,
            wording,
        };
        let judge = Judge { step, answer: &answer, around };
        judge.host_program()?;
        if !expects_crash {
            self.unexpected(std::mem::take(&mut news.alerts), Some(step))?;
            self.check_boots(step, began, is_reset_explained).await?;
        }
        let text = answer.text();
        let shown = |fault: Fault| {
            fault.showing(if text.is_empty() { answer.facts.last_shown.as_deref().unwrap_or_default() } else { &text })
        };
        let unmet =
            judge.ending().and_then(|()| self.check_text(step, &answer, &text)).and(missing.map_or(Ok(()), Err));
        match (unmet, news.outage.filter(|_| !step.kind().is_power_job())) {
            (Err(fault), Some(why)) if fault.verdict == Verdict::Fail => {
                return Err(Fault::bench(format!(
                    "the console was lost meanwhile ({why}), so this may mean nothing: {}",
                    fault.reason
                )));
            }
            (unmet, _) => unmet.map_err(shown)?,
        }
        if step.kind().is_power_job() || step.expect.min_ms.or(step.expect.max_ms).is_some() {
            self.gathered.measures.push((format!("time of {} in ms", step.place()), took.as_millis() as f64));
        }
        self.history.is_continuous = true;
        self.history.passed.insert(step.place());
        Ok(())
    }

    /// Calls the step's tool, and waits on while its job does and its time lasts.
    async fn call(&mut self, step: &Step) -> Result<Answer, Error> {
        let (Bench { lab, board, .. }, caller, wording) = (&*self.bench, self.bench.caller(), self.test.tools.wording);
        let target = step.target(&self.values, self.test.board.as_deref(), board)?;
        let needs_quoting =
            step.kind() == Kind::Run && step.given("command").is_some_and(|it| self.values.needs_quoting(it));
        let is_posix = needs_quoting && self.bench.has_posix_shell(target.as_deref().unwrap_or(board)).await?;
        let prepare =
            || step.prepare(&self.values, target.clone(), if is_posix { Usage::PosixCommand } else { Usage::Code });
        let (call, timeout) = prepare()?;
        // A copy fails by itself when it gets no further.
        let limit = timeout.or((step.kind() != Kind::Transfer).then(|| step.usual_timeout()));
        let deadline = limit.map(|limit| Instant::now() + limit);
        let left =
            || deadline.map_or(step.usual_timeout(), |deadline| deadline.saturating_duration_since(Instant::now()));

        let mut answer = call.call(lab, caller, wording).await;
        while self.history.has_restarted && is_too_early(step, &answer) && left() > RETRY_PAUSE && deadline.is_some() {
            sleep(RETRY_PAUSE).await;
            answer = prepare()?.0.call(lab, caller, wording).await;
        }
        while goes_on(step, &answer) && !left().is_zero() {
            let (session, timeout_ms) = (answer.session.clone(), Some(left().as_millis() as u64));
            let wait = Box::new(Wait { session, timeout_ms, ..Wait::default() });
            answer = answer.followed_by(wait.call(lab, caller, wording).await);
        }
        Ok(answer)
    }

    /// Takes in what the call has changed, and waits for the tests that the step wants.
    async fn follow_up(&mut self, step: &Step, answer: &mut Answer, was_watched: impl Fn(&str) -> bool) {
        if step.kind().is_power_job() && answer.error.is_none() {
            self.history.is_switched_off = step.is_given_as("action", "off");
            self.history.is_accountable |= step.kind() == Kind::Flash;
            // If the port has not come with the boot, the reply has said so.
            _ = self.bench.open_console().await;
        }
        let Some(session) = answer.session.clone() else { return };
        self.bench.watch(&session);
        self.history.is_accountable |= self.bench.has_spoken(&session);
        if step.kind() == Kind::Open && answer.error.is_none() {
            self.values.set("session", &session);
            let is_own = !was_watched(&session) && !self.bench.is_boards(&session);
            self.gathered.opened.extend(is_own.then(|| session.clone()));
        }
        if answer.status == Some(Status::Running) && answer.notes.contains(&Note::TestsEnded) {
            self.bench.give_up_command(&session).await;
        }
        if step.kind() == Kind::Send
            && let Some(typed) = step.given("text").and_then(|text| self.values.fill(text, Usage::Input).ok())
            && let Some((echo, rest)) = answer.output.split_once('\n')
            && typed
                .lines()
                .next()
                .is_some_and(|line| !line.trim().is_empty() && echo.trim_end().ends_with(line.trim_end()))
        {
            answer.output = rest.into();
        }
        let has_ended_well = matches!(answer.status, Some(Status::Done | Status::Matched | Status::Quiet));
        if let (Some(WantedTests::AtLeast(least)), true) =
            (step.expect.tests, has_ended_well && answer.facts.exit_code.is_none_or(|code| code == 0))
            && !answer
                .facts
                .tests
                .as_ref()
                .is_some_and(|tests| tests.complete && (tests.passed >= least || tests.failed > 0))
            && (step.kind() != Kind::Run || answer.facts.tests.as_ref().is_some_and(|tests| !tests.complete))
        {
            let from = self.bench.new_start().filter(|_| step.kind().is_power_job());
            let limit = step
                .given("timeout_ms")
                .and_then(|ms| ms.parse().ok())
                .map_or(step.usual_timeout(), Duration::from_millis);
            answer.facts.tests = self
                .bench
                .tests(&session, from, Some(least), limit)
                .await
                .map(Masked::into_inner)
                .or(answer.facts.tests.take());
        }
        self.gathered.tests = answer.facts.tests.clone().filter(|_| step.expect.tests != Some(WantedTests::Ignored));
        if step.expect.tests == Some(WantedTests::Ignored) {
            self.bench.tests(&session, None, None, Duration::ZERO).await;
        }
    }

    /// `earlier`, and what has come since.
    async fn news(&mut self, mut news: News) -> News {
        let (alerts, events, notes) = self.bench.take_news().await;
        self.gathered.notes.extend(notes);
        news.alerts.extend(alerts.into_iter().map(Masked::into_inner));
        let console = self.bench.console().map(|(name, _)| name);
        for event in events.iter().filter(|event| event.session.as_deref() == console) {
            match event.kind {
                EventKind::Reset => news.resets += event.count,
                EventKind::Disconnected | EventKind::Closed => news.outage = Some(event.detail.clone()),
                _ => {}
            }
        }
        news
    }

    /// A board may be crashing over and over when the test first restarts it, as after the last step of a bisection.
    async fn drop_old_firmwares(&self, news: &mut News, began: Timestamp) {
        let Some(start) = self.bench.new_start().filter(|_| !news.alerts.is_empty()) else { return };
        let (boots, _) = self.bench.boots(false).await;
        let new_boots = boots.iter().filter(|log| is_since(log, began) && log.boot.cursor >= start);
        let new_faults = Vec::from_iter(new_boots.flat_map(|log| &log.boot.faults));
        // A repeat has the cursor of the first of its kind.
        news.alerts.retain(|Alert { finding, .. }| {
            finding.cursor >= start || new_faults.iter().any(|fault| fault.pattern == finding.pattern)
        });
    }

    /// Fails if any of `alerts` is trouble that neither the test nor `step` expects.
    fn unexpected(&mut self, mut alerts: Vec<Alert>, step: Option<&Step>) -> Result<(), Fault> {
        let own = step.iter().flat_map(|step| step.expect.alerts.iter().chain(&step.expect.ignored_alerts));
        let allowed = Vec::from_iter(own.chain(&self.test.ignored_alerts));
        alerts.retain(|alert| !alert.printed && !allowed.iter().any(|pattern| pattern.matches(&alert.finding)));
        for warning in alerts.extract_if(.., |alert| alert.finding.severity < Severity::Error) {
            let name = warning.finding.pattern;
            self.gathered.notes.push(format!("The board has raised the warning {name}, which fails no test.").into());
        }
        Fault::of_alerts(alerts).map_or(Ok(()), Err)
    }

    async fn check_boots(&self, step: &Step, began: Timestamp, is_reset_explained: bool) -> Result<(), Fault> {
        let hinted =
            |fault| Fault { hint: Some("If it should, give that step `expect: {reset: true}`.".into()), ..fault };
        if !is_reset_explained {
            return Err(hinted(Fault::crash("the board has reset, and no step has asked for that")));
        }
        let Some(start) = self.bench.new_start().filter(|_| step.kind().is_power_job() && !step.expect.resets) else {
            return Ok(());
        };
        let (boots, _) = self.bench.boots(false).await;
        match boots
            .iter()
            .any(|log| is_since(log, began) && log.boot.cursor >= start && log.boot.outcome == Outcome::Reset)
        {
            true => Err(hinted(Fault::crash("the board has reset again, before its boot had ended"))),
            false => Ok(()),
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

    /// Judges a test report on the console that no step has shown whole.
    pub(super) async fn check_unread_tests(&mut self) -> Result<(), Fault> {
        let Some((console, _)) = self.bench.console().filter(|_| self.history.is_continuous) else { return Ok(()) };
        let tests = self.bench.tests(console, None, None, REPORT_TIME).await;
        tests.and_then(|tests| Fault::of_tests(&tests)).map_or(Ok(()), Err)
    }

    /// Judges what the board has done since the last step. If it `waits`, that includes what is only now on its way.
    pub(super) async fn check_aftermath(&mut self, waits: bool) -> Result<(), Fault> {
        if waits {
            self.bench.settle().await;
        }
        let News { alerts, resets, .. } = self.news(News::default()).await;
        self.unexpected(alerts, None)?;
        if !self.history.awaited_reset.account(AwaitedReset::No, resets, false) {
            return Err(Fault::crash("the board has reset, and no step has asked for that"));
        }
        let is_off = self.history.is_switched_off || self.history.awaited_reset != AwaitedReset::No;
        match self.bench.console().as_ref().and_then(|(_, console)| console.link.why_down()).filter(|_| !is_off) {
            Some(why) => Err(Fault::bench(format!("the console is lost, so a crash would go unseen: {why}"))),
            None => Ok(()),
        }
    }
}

/// Whether a call after a restart has found the board not there yet, and has done nothing.
fn is_too_early(step: &Step, Answer { error, facts, .. }: &Answer) -> bool {
    let has_done_nothing = facts.executed == Some(Executed::No) || step.kind() == Kind::Open;
    let is_early = |code| {
        matches!(code, Code::Unreachable | Code::Disconnected | Code::BoardChanged)
            && !step.expect.errors.contains(&code)
    };
    has_done_nothing && error.as_ref().is_some_and(|error| is_early(error.code))
}

/// A wait ends early for what looks like a question, and that may be only a pause in the output.
fn goes_on(step: &Step, Answer { status, error, notes, facts, .. }: &Answer) -> bool {
    let is_unfinished =
        |status| matches!(status, Status::Running | Status::NeedsInput) && !step.expect.statuses.contains(&status);
    let is_at_rest = error.is_some() || notes.contains(&Note::TestsEnded) || facts.reason == Some(Reason::Halted);
    status.is_some_and(is_unfinished) && !is_at_rest && matches!(step.kind(), Kind::Run | Kind::Wait | Kind::Transfer)
}
