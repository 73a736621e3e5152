//! Which recorded calls become steps. A dead end is a call that has failed, or a job that was given up.

use std::{sync::Arc, time::Duration};

use boardhand_session::{
    Executed, abridge,
    record::{CallOutcome, RecordedCall},
};
use serde_json::{Value, json};

use crate::tools::{Arguments, Kind, StepTool, Tools};

/// A wait with no condition that ends sooner has waited for nothing.
const IDLE_WAIT: Duration = Duration::from_millis(200);

pub(super) struct DraftStep<'a> {
    pub(super) tool: Arc<StepTool>,
    pub(super) call: &'a RecordedCall,
    pub(super) arguments: &'a Arguments,
    pub(super) expect: Arguments,
    pub(super) comment: Option<&'static str>,
    /// From the call until its job ended, over any number of waits. `None` if it is to leave its job running.
    pub(super) took: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Choice<'a> {
    steps: Vec<DraftStep<'a>>,
    /// The step whose job is still running.
    running: Option<usize>,
    /// A step that has crashed the board. It stays if nothing follows, since it is then what the work has found.
    crashing: Option<DraftStep<'a>>,
    dead_ends: Vec<String>,
}

#[derive(PartialEq)]
enum End {
    Well,
    Running,
    Crashed,
    Badly(String),
}

impl<'a> Choice<'a> {
    pub(super) fn take(&mut self, call: &'a RecordedCall, tools: &Tools) {
        let Some((tool, arguments)) = tool_of(call, tools) else { return };
        let (kind, end) = (tool.kind, end_of(call));
        let is = |name: &str, word: &str| arguments.get(name).is_some_and(|given| given == word);
        let has = |names: &[&str]| names.iter().any(|name| arguments.contains_key(*name));
        let step =
            DraftStep { tool, call, arguments, expect: Arguments::new(), comment: None, took: time_until(call, call) };
        match kind {
            Kind::Look | Kind::List | Kind::Close => {}
            Kind::Inspect if !has(&["expression"]) => {}
            Kind::Open if arguments.keys().all(|name| name == "target") => {}
            // What was done with the port meanwhile is not known.
            Kind::Control if is("action", "release") || is("action", "reclaim") => {}
            Kind::Control if is("action", "interrupt") => self.interrupt(step),
            Kind::Wait if !has(&["pattern", "quiet_ms"]) => self.follow(step, end),
            // Waiting in vain changes nothing, and may be tried again.
            Kind::Wait if end != End::Well && call.outcome.as_ref().is_none_or(|(_, it)| it.exit_code.is_none()) => {}
            Kind::Wait | Kind::Send => self.join(step, end),
            _ => self.start(step, end),
        }
    }

    pub(super) fn finish(mut self) -> (Vec<DraftStep<'a>>, Vec<String>) {
        if self.is_last_running() {
            self.drop_job("it had not ended");
        }
        let comment = Some("This step has crashed the board, so the test fails until that is mended.");
        self.steps.extend(self.crashing.map(|step| DraftStep { comment, ..step }));
        (self.steps, self.dead_ends)
    }

    fn is_last_running(&self) -> bool {
        self.running.is_some_and(|at| at + 1 == self.steps.len() && self.steps[at].tool.kind != Kind::DebugRun)
    }

    fn keep(&mut self, mut step: DraftStep<'a>, outcome: Option<&CallOutcome>) {
        if let Some(crashed) = self.crashing.take() {
            self.leave_out(&crashed, "the board crashed");
        }
        step.expect
            .extend(outcome.and_then(|outcome| outcome.tests_passed).map(|count| ("tests".into(), count.into())));
        self.steps.push(step);
    }

    fn leave_out(&mut self, step: &DraftStep, why: &str) {
        let telling = ["command", "action", "remote"].iter().find_map(|name| step.arguments.get(*name)?.as_str());
        let telling = telling.map(|text| format!(" `{}`", abridge(text, 60))).unwrap_or_default();
        self.dead_ends.push(format!("{}{telling} ({why})", step.tool.name));
    }

    /// The running job, with all that was done for it.
    fn drop_job(&mut self, why: &str) {
        let Some(at) = self.running.take() else { return };
        let dropped = self.steps.split_off(at);
        self.leave_out(&dropped[0], why);
    }

    fn start(&mut self, mut step: DraftStep<'a>, end: End) {
        let outcome = outcome_of(step.call);
        match end {
            End::Badly(why) => self.leave_out(&step, &why),
            End::Crashed if step.tool.kind == Kind::Run && self.crashing.is_none() => self.crashing = Some(step),
            End::Crashed => self.leave_out(&step, "the board crashed"),
            End::Well => {
                // A look at the debugger or a bus leaves a command running.
                self.running.take_if(|_| !matches!(step.tool.kind, Kind::Inspect | Kind::Bus));
                self.keep(step, outcome);
            }
            End::Running => {
                step.expect_running(outcome);
                self.keep(step, None);
                self.running = Some(self.steps.len() - 1);
            }
        }
    }

    /// Input for the running job, or a wait for what it prints.
    fn join(&mut self, step: DraftStep<'a>, end: End) {
        let outcome = outcome_of(step.call);
        match end {
            End::Well => {
                self.running.take_if(|_| outcome.is_some_and(|outcome| outcome.exit_code.is_some()));
                self.keep(step, outcome);
            }
            End::Badly(why) if outcome.is_some_and(|outcome| outcome.exit_code.is_some()) => self.drop_job(&why),
            end => self.start(step, end),
        }
    }

    /// A wait for the running job is part of that job's step, unless something has come between them.
    fn follow(&mut self, wait: DraftStep<'a>, end: End) {
        let (outcome, is_next) = (outcome_of(wait.call), self.is_last_running());
        match end {
            End::Running => {
                self.steps.last_mut().filter(|_| is_next).into_iter().for_each(|step| step.expect_running(outcome))
            }
            End::Well | End::Crashed if is_next => {
                let step = self.steps.pop().expect("it is running");
                self.running = None;
                let step = DraftStep { expect: Arguments::new(), took: time_until(step.call, wait.call), ..step };
                if end == End::Well { self.keep(step, outcome) } else { self.start(step, end) }
            }
            End::Well if self.running.take().is_some() || wait.took > Some(IDLE_WAIT) => self.keep(wait, outcome),
            End::Well => {}
            End::Crashed => self.drop_job("the board crashed"),
            End::Badly(why)
                if outcome.is_some_and(|it| {
                    it.executed.or(it.error.as_ref().map(|_| Executed::No)).is_some() || it.exit_code.is_some()
                }) =>
            {
                self.drop_job(&why)
            }
            End::Badly(_) => {}
        }
    }

    /// A job is kept only if it has served for something before it was stopped.
    fn interrupt(&mut self, mut step: DraftStep<'a>) {
        if self.is_last_running() {
            self.drop_job("it was interrupted");
        } else if self.running.take().is_some() {
            step.expect.insert("exit_code".into(), "any".into());
            self.keep(step, None);
        }
    }
}

impl DraftStep<'_> {
    /// Another time the job may be quicker, unless it waits for an answer.
    fn expect_running(&mut self, outcome: Option<&CallOutcome>) {
        let is_asking = outcome.is_some_and(|outcome| outcome.status.as_deref() == Some("needs_input"));
        self.expect.insert("status".into(), if is_asking { json!("needs_input") } else { json!(["running", "done"]) });
        self.took = None;
    }
}

/// Whether it has done more than look, or wait.
pub(super) fn is_work(call: &RecordedCall, tools: &Tools) -> bool {
    let is_idle = |kind| matches!(kind, Kind::Look | Kind::List | Kind::Open | Kind::Close | Kind::Wait);
    tool_of(call, tools).is_some_and(|(tool, _)| !is_idle(tool.kind)) && (call.outcome.is_some() || !call.is_numbered)
}

/// A bus's arguments are recorded under its kind, which is the end of its tool's name.
fn tool_of<'a>(call: &'a RecordedCall, tools: &Tools) -> Option<(Arc<StepTool>, &'a Arguments)> {
    tools.all.iter().filter(|tool| tool.operation == call.operation).find_map(|tool| {
        let arguments =
            if tool.kind == Kind::Bus { call.arguments.get(tool.name.rsplit('_').next()?)? } else { &call.arguments };
        Some((tool.clone(), Value::as_object(arguments)?))
    })
}

fn outcome_of(call: &RecordedCall) -> Option<&CallOutcome> {
    call.outcome.as_ref().map(|(_, outcome)| outcome)
}

/// From the start of one call to the reply to another.
fn time_until(first: &RecordedCall, last: &RecordedCall) -> Option<Duration> {
    Some(last.outcome.as_ref().map_or(Duration::ZERO, |(at, _)| at.duration_since(first.at).unsigned_abs()))
}

fn end_of(call: &RecordedCall) -> End {
    let Some(CallOutcome { status, error, exit_code, failed, executed, faulted, .. }) = outcome_of(call) else {
        return if call.is_numbered { End::Badly("it was cancelled".into()) } else { End::Well };
    };
    let awaits = ["wait_for", "pattern", "wait_hex"].iter().any(|name| call.arguments.get(name).is_some());
    match (status.as_deref(), error, exit_code) {
        (_, Some(error), _) => End::Badly(format!("error {error}")),
        (Some("crashed"), ..) => End::Crashed,
        (Some("done"), ..) if call.operation == "run" && *faulted == Some(true) => End::Crashed,
        (_, _, Some(code)) if *code != 0 => End::Badly(format!("exit code {code}")),
        _ if *failed == Some(true) => End::Badly("it failed".into()),
        (Some("running" | "needs_input"), ..) => End::Running,
        _ if *executed == Some(Executed::No) => End::Badly("it did not run".into()),
        (Some("matched"), ..) => End::Well,
        (Some("done" | "quiet"), ..) if !awaits => End::Well,
        (Some("timeout"), ..) if call.operation == "send" && !awaits => End::Well,
        (status, ..) => End::Badly(format!("status {}", status.unwrap_or("unknown"))),
    }
}
