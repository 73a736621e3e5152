//! What the board does besides answering: its alerts, its resets, and the loss of its console.

use std::time::Duration;

use boardhand_api::{Masked, Note, Status};
use boardhand_lab::Bench;
use boardhand_session::{Alert, EventKind};
use boardhand_triage::{Outcome, Severity, State};
use jiff::Timestamp;

use super::{boots::is_since, fault::Fault, resets::AwaitedReset};
use crate::{
    file::{AlertPattern, Step, Test},
    tools::{Answer, Kind},
};

/// How long a test report that a step has left unfinished may take to end.
const REPORT_TIME: Duration = Duration::from_secs(30);

/// It lasts for the whole run.
#[derive(Default)]
pub(super) struct BoardWatch {
    awaited_reset: AwaitedReset,
    pub(super) is_switched_off: bool,
    /// The board is down, as a step has expected.
    is_down_as_expected: bool,
    /// What the board does now is the test's doing: a step has passed, and none has failed since.
    pub(super) is_continuous: bool,
    /// For the run's reply.
    pub(super) notes: Vec<Note>,
}

/// A step that is about to run.
pub(super) struct Beginning {
    pub(super) asked: AwaitedReset,
    at: Timestamp,
}

/// What has come of a step, apart from its answer.
pub(super) struct Sighting {
    /// An alert or a reset that the step does not expect, or the loss of the console.
    pub(super) trouble: Option<Fault>,
    /// An alert that it expects, and that has not come.
    pub(super) missing: Option<Fault>,
    pub(super) went_down_as_expected: bool,
}

#[derive(Default)]
struct News {
    alerts: Vec<Alert>,
    resets: u64,
    /// Why the console was lost.
    outage: Option<String>,
}

impl BoardWatch {
    pub(super) fn begin(&mut self, step: &Step, bench: &Bench) -> Beginning {
        let profile = bench.console().and_then(|(_, console)| console.profile);
        let asked = AwaitedReset::by(step, |text| profile.as_ref().is_some_and(|profile| profile.resets(text)));
        self.awaited_reset.announce(asked);
        Beginning { asked, at: Timestamp::now() }
    }

    pub(super) async fn end(
        &mut self,
        began: Beginning,
        step: &Step,
        test: &Test,
        answer: &Answer,
        bench: &Bench,
    ) -> Sighting {
        let missing = |news: &News| {
            step.expect.alerts.iter().find(|wanted| !news.alerts.iter().any(|alert| wanted.matches(&alert.finding)))
        };
        if began.asked == AwaitedReset::No && answer.has_lost_link() {
            bench.await_reset().await;
        }
        let mut news = self.news(bench, News::default()).await;
        if missing(&news).is_some() || news.alerts.iter().any(is_kill_notice) {
            bench.settle().await;
            news = self.news(bench, news).await;
        }
        let mut has_reset_again = false;
        if let Some(start) = bench.new_start().filter(|_| step.kind().is_power_job()) {
            let (mut boots, _) = bench.boots(false).await;
            boots.retain(|log| is_since(log, began.at) && log.boot.cursor >= start);
            has_reset_again = boots.len() > 1;
            // The old firmware may be crashing over and over, as after the last commit of a bisection. An alert
            // that the new one repeats has the cursor of the first of its kind.
            if !self.is_continuous && answer.status != Some(Status::Crashed) {
                let is_new = |name: &str| boots.iter().flat_map(|log| &log.boot.faults).any(|it| it.pattern == name);
                news.alerts.retain(|Alert { finding, .. }| finding.cursor >= start || is_new(&finding.pattern));
            }
        } else if step.kind() == Kind::Enter && !step.is_given_as("recover", "true") {
            let (boots, _) = bench.boots(false).await;
            has_reset_again = boots.iter().any(|log| is_since(log, began.at) && log.boot.outcome == Outcome::Reset);
        }
        let missing = missing(&news).map(|it| Fault::fail(format!("the alert `{}` has not been raised", it.written)));

        let expects_crash = step.expect.statuses.contains(&Status::Crashed);
        let has_fatal = news.alerts.iter().any(|alert| alert.finding.severity == Severity::Fatal && !alert.printed);
        let went_down_as_expected =
            expects_crash || began.asked == AwaitedReset::Surely || has_fatal || self.is_down_as_expected;
        self.is_down_as_expected = went_down_as_expected && answer.state == Some(State::Crashed);

        let has_run_command =
            step.kind() == Kind::Run && answer.status == Some(Status::Done) && answer.state != Some(State::Booting);
        let trouble = self.trouble(news, &test.allowed_alerts(step), began.asked, has_run_command);
        let has_reset_again = has_reset_again && !step.expect.resets && !has_fatal;
        let trouble = trouble.or(has_reset_again.then(|| reset("the board has reset again after its new start")));
        Sighting { trouble: trouble.filter(|_| !expects_crash), missing, went_down_as_expected }
    }

    /// Judges what the board has done since the last step, and what is only now on its way.
    pub(super) async fn aftermath(&mut self, test: &Test, bench: &Bench) -> Result<(), Fault> {
        bench.settle().await;
        let mut news = self.news(bench, News::default()).await;
        let why_down = bench.console().and_then(|(_, console)| console.link.why_down().map(String::from));
        news.outage = news.outage.or(why_down);
        self.trouble(news, &Vec::from_iter(&test.ignored_alerts), AwaitedReset::No, false).map_or(Ok(()), Err)
    }

    /// Judges a test report on the console that no step has shown whole.
    pub(super) async fn unread_tests(&self, bench: &Bench) -> Result<(), Fault> {
        let Some((console, _)) = bench.console().filter(|_| self.is_continuous) else { return Ok(()) };
        let tests = bench.tests(console, None, None, REPORT_TIME, false).await;
        tests.and_then(|tests| Fault::of_tests(&tests)).map_or(Ok(()), Err)
    }

    /// `earlier`, and what has come since.
    async fn news(&mut self, bench: &Bench, mut earlier: News) -> News {
        let (alerts, events, notes) = bench.take_news().await;
        self.notes.extend(notes);
        earlier.alerts.extend(alerts.into_iter().map(Masked::into_inner));
        let console = bench.console().map(|(name, _)| name);
        for event in events.iter().filter(|event| event.session.as_deref() == console) {
            match event.kind {
                EventKind::Reset => earlier.resets += event.count,
                EventKind::Disconnected | EventKind::Closed => earlier.outage = Some(event.detail.clone()),
                _ => {}
            }
        }
        earlier
    }

    fn trouble(
        &mut self,
        news: News,
        allowed: &[&AlertPattern],
        asked: AwaitedReset,
        has_run_command: bool,
    ) -> Option<Fault> {
        let News { mut alerts, resets, outage } = news;
        // A board's own USB port goes with every reset.
        let outage = outage.filter(|_| self.awaited_reset == AwaitedReset::No && !self.is_switched_off);
        alerts.retain(|alert| !alert.printed);
        // An oops kills its task, of which a shell on another link tells as it would of any other.
        if let Some(oops) = alerts.iter().find(|alert| alert.finding.pattern == "kernel_oops").cloned() {
            alerts.retain(|alert| !is_kill_notice(alert) || alert.session == oops.session);
        }
        let has_crashed = alerts.iter().any(|alert| alert.finding.severity == Severity::Fatal);
        let is_explained = self.awaited_reset.account(asked, resets, has_run_command) || has_crashed;
        // A board that crashes may restart by itself, now or later.
        if has_crashed && resets == 0 {
            self.awaited_reset.announce(AwaitedReset::Perhaps);
        }
        alerts.retain(|alert| !allowed.iter().any(|pattern| pattern.matches(&alert.finding)));
        for Alert { finding, .. } in alerts.extract_if(.., |alert| alert.finding.severity < Severity::Error) {
            self.notes
                .push(format!("The board has raised the warning {}, which fails no test.", finding.pattern).into());
        }
        Fault::of_alerts(alerts)
            .or((!is_explained).then(|| reset("the board has reset, and no step has asked for that")))
            .or(outage.map(|why| Fault::bench(format!("the console was lost, so a crash could go unseen: {why}"))))
    }
}

fn is_kill_notice(Alert { finding, .. }: &Alert) -> bool {
    finding.crash.is_none() && finding.detail.ends_with("Segmentation fault")
}

fn reset(reason: &str) -> Fault {
    Fault { hint: Some("If it should, give the step `expect: {reset: true}`.".into()), ..Fault::crash(reason) }
}
