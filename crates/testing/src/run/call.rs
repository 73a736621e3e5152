//! Making a step's call, and seeing its job through.

use std::{collections::BTreeSet, time::Duration};

use boardhand_api::{Code, Error, Masked, Note, Reason, Status};
use boardhand_lab::{Bench, Marks, ops::wait::Wait};
use boardhand_session::Executed;
use boardhand_triage::TestResults;
use tokio::time::{Instant, sleep};

use crate::{
    file::{Step, Test, WantedTests},
    tools::{Answer, Call, Kind},
    values::{Usage, Values},
};

/// Between tries of a link whose server is still starting.
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// Which links have been used since the board last started. The first call on any other may come too early.
#[derive(Default)]
pub(super) struct Links {
    used: BTreeSet<Option<String>>,
    has_restarted: bool,
}

impl Links {
    pub(super) fn restart(&mut self) {
        *self = Self { used: BTreeSet::new(), has_restarted: true };
    }

    /// Whether the call has done nothing, for a reason that only the board's new start accounts for.
    fn is_too_early(&self, step: &Step, target: &Option<String>, Answer { error, facts, .. }: &Answer) -> bool {
        let Some(Error { code, .. }) = error.as_ref().filter(|it| !step.expect.errors.contains(&it.code)) else {
            return false;
        };
        let is_early = match code {
            Code::Unreachable => self.has_restarted && facts.executed.is_none_or(|it| it == Executed::No),
            Code::Disconnected => self.has_restarted && facts.executed == Some(Executed::No),
            Code::BoardChanged => facts.executed == Some(Executed::No),
            _ => false,
        };
        is_early && !self.used.contains(target)
    }
}

/// Calls the step's tool, and waits on while its job does and its time lasts.
pub(super) async fn call(
    step: &Step,
    test: &Test,
    bench: &Bench,
    values: &Values,
    links: &mut Links,
) -> Result<Answer, Error> {
    let (Bench { lab, board, .. }, caller, wording) = (bench, bench.caller(), test.tools.wording);
    let target = step.target(values, test.board.as_deref(), board)?;
    let needs_quoting = step.kind() == Kind::Run && step.given("command").is_some_and(|it| values.needs_quoting(it));
    let attempt = async || {
        let usage = match needs_quoting {
            false => Usage::Code,
            true => match bench.has_posix_shell(target.as_deref().unwrap_or(board)).await {
                Ok(is_posix) => {
                    if is_posix {
                        Usage::PosixCommand
                    } else {
                        Usage::Code
                    }
                }
                Err(error) => return Ok(Answer::not_run(error)),
            },
        };
        Ok::<_, Error>(step.prepare(values, target.clone(), usage)?.call(lab, caller, wording).await)
    };
    let given = step.timeout(values)?;
    let (limit, started_at) = (given.unwrap_or(step.usual_timeout()), Instant::now());
    let left = || limit.saturating_sub(started_at.elapsed());

    let mut answer = attempt().await?;
    while links.is_too_early(step, &target, &answer) && left() > RETRY_PAUSE {
        sleep(RETRY_PAUSE).await;
        answer = attempt().await?;
    }
    if step.kind() == Kind::Run {
        links.used.insert(target);
    }
    // A copy fails by itself when it gets no further.
    let is_unlimited = step.kind() == Kind::Transfer && given.is_none();
    while goes_on(step, &answer) && (is_unlimited || !left().is_zero()) {
        let timeout_ms = Some(if is_unlimited { limit } else { left() }.as_millis() as u64);
        let grep = step.given("grep").map(|grep| values.fill(grep, Usage::Pattern)).transpose()?;
        let wait = Box::new(Wait { session: answer.session.clone(), grep, timeout_ms, ..Wait::default() });
        answer = answer.followed_by(wait.call(lab, caller, wording).await);
    }
    if let Some(typed) = step.given("text").and_then(|text| values.fill(text, Usage::Input).ok()) {
        drop_echo(&mut answer.output, &typed);
    }
    Ok(answer)
}

/// A wait ends early for what looks like a question, and that may be only a pause in the output.
fn goes_on(step: &Step, Answer { status, error, notes, facts, .. }: &Answer) -> bool {
    let is_unfinished =
        |status| matches!(status, Status::Running | Status::NeedsInput) && !step.expect.statuses.contains(&status);
    // A summary with no prompt after it may be followed by more tests, or by a hang.
    let has_verdict = |tests: &TestResults| tests.has_failed() || step.kind() != Kind::Run || has_enough(step, tests);
    let has_summary = notes.contains(&Note::TestsEnded) && facts.tests.as_ref().is_none_or(has_verdict);
    let is_at_rest = error.is_some() || has_summary || facts.reason == Some(Reason::Halted);
    status.is_some_and(is_unfinished) && !is_at_rest && matches!(step.kind(), Kind::Run | Kind::Wait | Kind::Transfer)
}

fn has_enough(step: &Step, tests: &TestResults) -> bool {
    matches!(step.expect.tests, Some(WantedTests::AtLeast(least)) if tests.complete && tests.passed >= least)
}

/// What was typed must not count as the board's answer.
fn drop_echo(output: &mut String, typed: &str) {
    let typed = typed.split(['\r', '\n']).next().unwrap_or_default().trim();
    let first_line = output.split_inclusive('\n').next().unwrap_or_default();
    if !typed.is_empty() && first_line.trim_end().ends_with(typed) {
        output.drain(..first_line.len());
    }
}

/// Waits for as many tests as the step wants, if more can still come.
pub(super) async fn await_tests(
    step: &Step,
    test: &Test,
    bench: &Bench,
    values: &Values,
    before: &Marks,
    answer: &mut Answer,
) {
    let Answer { session: Some(session), status, notes, facts, .. } = answer else { return };
    if *status == Some(Status::Running) && notes.contains(&Note::TestsEnded) {
        bench.give_up_command(session).await;
    }
    let may_survive = *status == Some(Status::Crashed) && !test.allowed_alerts(step).is_empty();
    let least = match step.expect.tests {
        None if may_survive && facts.tests.is_some() => 0,
        None => return,
        Some(WantedTests::Ignored) => return drop(bench.tests(session, None, None, Duration::ZERO, false).await),
        Some(WantedTests::AtLeast(least)) => least,
    };
    let has_ended_well =
        matches!(status, Some(Status::Done | Status::Matched | Status::Quiet)) && facts.exit_code.unwrap_or(0) == 0;
    // A shell's command that has ended prints no more, though the kernel may finish a report for it. A firmware's
    // may only have started its tests.
    let may_come = match &facts.tests {
        Some(tests) if !tests.complete => true,
        Some(tests) => step.kind() != Kind::Run && tests.problem().is_none() && tests.passed < least,
        None => step.kind() != Kind::Run || bench.is_firmware(session),
    };
    if (has_ended_well || may_survive) && may_come {
        let from = bench.new_start().filter(|_| step.kind().is_power_job());
        let from = from.or((step.kind() != Kind::Run).then(|| before.reports_of(session)));
        let limit = step.timeout(values).ok().flatten().unwrap_or(step.usual_timeout());
        let later = bench.tests(session, from, Some(least), limit, may_survive).await;
        facts.tests = later.map(Masked::into_inner).or(facts.tests.take());
    }
}
