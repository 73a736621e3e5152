//! Whether a step has ended as it should, and whose fault it is if not.

use std::time::Duration;

use boardhand_api::{Code, Error, Hint, Note, Reason, Status, text::word};
use boardhand_session::Executed;
use boardhand_triage::{State, TestResults};

use super::fault::Fault;
use crate::{
    file::{ExitCodes, Step, WantedTests},
    tools::{Answer, Kind, Wording},
};

/// What else is known when a step has ended.
pub(super) struct Circumstances {
    pub(super) took: Duration,
    /// The board has printed something, or has been flashed, so silence is its own and not a cable's.
    pub(super) is_accountable: bool,
    /// No step has done anything to the board yet.
    pub(super) is_untouched: bool,
    /// This step has passed before, and the board's console has shown a new boot since.
    pub(super) has_lost_network: bool,
    /// A crash or a reset has come that the step expects.
    pub(super) went_down_as_expected: bool,
    pub(super) wording: Wording,
}

pub(super) struct Judge<'a> {
    pub(super) step: &'a Step,
    pub(super) answer: &'a Answer,
    pub(super) around: Circumstances,
}

type Judgement = Result<(), Fault>;

impl Judge<'_> {
    /// A flasher that has failed may leave the board in any state, which is then not the board's fault.
    pub(super) fn host_program(&self) -> Judgement {
        let Answer { facts, error, .. } = self.answer;
        if !self.step.kind().is_power_job()
            || self.step.expect.exit_codes.is_some()
            || !self.step.expect.errors.is_empty()
        {
            return Ok(());
        }
        let fault = match (error, facts.exit_code) {
            (Some(error), _) => Fault::of_error(error, self.around.wording),
            (None, Some(code)) => Fault::bench(format!("its command on this machine has ended with exit code {code}")),
            (None, None) => return Ok(()),
        };
        Err(fault.showing(facts.program_output.as_deref().unwrap_or_default()))
    }

    /// All but the alerts and the text.
    pub(super) fn ending(&self) -> Judgement {
        let expect = &self.step.expect;
        match &self.answer.error {
            Some(error) if expect.errors.contains(&error.code) => {}
            Some(_) if self.has_expected_status() => {}
            Some(error) => return Err(self.error(error)),
            None if !expect.errors.is_empty() => {
                return Err(Fault::fail(format!("it has not ended with the error {}", words(&expect.errors))));
            }
            None => self.status()?,
        }
        self.tests()?;
        self.exit_code()?;
        match self.answer.state {
            state if expect.states.is_empty() || state.is_some_and(|state| expect.states.contains(&state)) => {}
            state => {
                let state = word(state.unwrap_or_default());
                return Err(Fault::fail(format!("the state is {state}, and not {}", words(&expect.states))));
            }
        }
        self.duration()
    }

    fn has_expected_status(&self) -> bool {
        self.answer.status.is_some_and(|status| self.step.expect.statuses.contains(&status))
    }

    fn error(&self, error: &Error) -> Fault {
        let of_bench = Fault::of_error(error, self.around.wording);
        let has_done_nothing = self.around.is_untouched && self.answer.facts.executed == Some(Executed::No);
        match error.code {
            Code::NoPrompt | Code::NoEcho if has_done_nothing && self.around.is_accountable => Fault {
                reason: format!("the console was stuck before this test: {}", error.message),
                may_be_down: true,
                ..of_bench
            },
            Code::NoPrompt | Code::NoEcho | Code::Stalled | Code::NotRecovered => self.silence(&error.message),
            Code::BoardCrashed | Code::BootFailed if self.around.went_down_as_expected => Fault::hang(&error.message),
            // Its alert would have been told before this, had it been raised since the test began.
            Code::BoardCrashed | Code::BootFailed => Fault {
                reason: format!("the board was down before this step: {}", error.message),
                may_be_down: true,
                ..of_bench
            },
            Code::Unreachable | Code::Disconnected if self.around.has_lost_network => Fault::fail(format!(
                "the board has booted, and cannot be reached as it could before: {}",
                error.message
            )),
            Code::BoardChanged | Code::NeedsInput | Code::NoAcknowledge => Fault::fail(&error.message),
            _ if error.hint == Hint::CheckBoardPath => Fault::fail(&error.message),
            _ => of_bench,
        }
    }

    /// The board has not done what was waited for.
    fn silence(&self, what: &str) -> Fault {
        match self.answer.facts.reason {
            Some(reason @ (Reason::WrongBaud | Reason::Disconnected | Reason::Halted)) => {
                Fault::bench(format!("{what}. {}", reason.sentence()))
            }
            _ if !self.around.is_accountable => Fault::bench(format!(
                "{what}. Nothing at all has come from the board, so the fault may be in its power or its cable."
            )),
            reason => {
                let tests = self.answer.facts.tests.as_ref().and_then(TestResults::problem);
                let what = tests.map_or(what.into(), |problem| format!("{what}: {problem}"));
                let fault = Fault::hang(format!("{what}. {}", reason.map_or("", Reason::sentence)).trim_end());
                fault.with_kind("hang")
            }
        }
    }

    fn status(&self) -> Judgement {
        let (step, Answer { status, notes, facts, .. }) = (self.step, self.answer);
        let status = status.unwrap_or(Status::Done);
        if self.has_expected_status() {
            return Ok(());
        }
        let seconds = self.around.took.as_secs_f64();
        let awaited = ["wait_for", "pattern", "wait_hex"].iter().find_map(|name| step.given(name));
        let has_goal = ["until", "watch", "program"].iter().any(|name| step.given(name).is_some());
        match (status, awaited) {
            (Status::Crashed, _) if self.around.went_down_as_expected => {}
            (Status::Crashed, _) => {
                let why = notes.iter().find(|note| matches!(note, Note::DidNotEnd { .. }));
                return Err(Fault::crash(why.map_or("the board has crashed".into(), Note::to_string)));
            }
            (Status::Matched, _) => {}
            (Status::Closed, None) if step.kind() == Kind::Close || facts.exit_code.is_some() => {}
            (Status::Closed, Some(awaited)) if facts.exit_code.is_some() => {
                return Err(Fault::fail(format!("the program has ended, and `{awaited}` has not come")));
            }
            (Status::Closed, _) => return Err(Fault::bench("the link has been lost")),
            (Status::NeedsKey, _) => return Err(Fault::bench("the shell is locked, and there is no key")),
            (Status::Halted, _) => return Err(Fault::fail("the target has stopped in the debugger")),
            (Status::Running, _) if notes.contains(&Note::TestsEnded) => {}
            (Status::Running, _)
                if step.kind() == Kind::DebugRun
                    && !has_goal
                    && matches!(step.given("action"), None | Some("continue")) => {}
            (Status::Timeout, None)
                if step.kind() == Kind::Send && step.given("quiet_ms").or(step.given("wait_length")).is_none() => {}
            (_, Some(awaited)) => {
                if notes.contains(&Note::TestsEnded) {
                    self.tests()?;
                }
                return Err(self.silence(&format!("`{awaited}` has not come in {seconds:.1} s")));
            }
            (Status::Running | Status::NeedsInput | Status::Timeout, None) => {
                let hang = self.silence(&format!("it has not ended in {seconds:.1} s"));
                let has_summary = facts.tests.as_ref().is_some_and(|tests| tests.complete);
                let hint = "If no prompt is to follow its tests, give the step `expect: {tests: N}`.";
                return Err(Fault { hint: has_summary.then(|| hint.into()), ..hang });
            }
            (Status::Done | Status::Quiet, None) if step.expect.statuses.is_empty() => self.boot()?,
            (Status::Done | Status::Quiet, None) => {}
        }
        if !step.expect.statuses.is_empty() {
            return Err(Fault::fail(format!(
                "the status is {}, and not {}",
                word(status),
                words(&step.expect.statuses)
            )));
        }
        match &self.answer.fault {
            Some(fault) if !step.expect.reads_text() => Err(Fault::crash(fault)),
            _ => Ok(()),
        }
    }

    /// A reset that has led to nothing has not ended well.
    fn boot(&self) -> Judgement {
        let Answer { notes, state, facts, .. } = self.answer;
        let has_ended_boot = facts.tests.is_some() || self.step.expect.tests.is_some();
        // A board that was on already prints nothing for `on`.
        let may_be_silent = self.step.is_given_as("action", "on");
        let is_stuck = |note: &&Note| {
            matches!(note, Note::StillBooting | Note::BootUnseen | Note::BootSilent)
                || (**note == Note::ConsoleSilent && !may_be_silent)
        };
        match notes.iter().find(is_stuck).filter(|_| !has_ended_boot) {
            Some(note) => {
                Err(self.silence(&format!("the boot has not ended. {}", note.to_string().trim_end_matches('.'))))
            }
            None if facts.reason == Some(Reason::WrongBaud) => Err(self.silence("its boot cannot be read")),
            None if *state == Some(State::Disconnected)
                && self.step.kind().is_power_job()
                && !self.step.is_given_as("action", "off") =>
            {
                Err(Fault::bench("the console's port has not come back"))
            }
            None => Ok(()),
        }
    }

    fn tests(&self) -> Judgement {
        let (wanted, Answer { facts, notes, status, .. }) = (self.step.expect.tests, self.answer);
        if wanted == Some(WantedTests::Ignored) {
            return Ok(());
        }
        // A later step, or the round's end, sees the rest of a report that this one was not to wait out.
        let is_midway = wanted.is_none()
            && !notes.contains(&Note::TestsEnded)
            && (self.has_expected_status() && *status != Some(Status::Done) || self.step.kind() != Kind::Run);
        let tests = facts.tests.as_ref().filter(|tests| tests.complete || !is_midway);
        let doubt = notes.iter().find(|note| matches!(note, Note::TestsInDoubt | Note::TestsPartlyLost));
        match (tests.and_then(Fault::of_tests), doubt) {
            (Some(fault), _) if tests.is_some_and(|tests| tests.failed > 0) => return Err(fault),
            (_, Some(doubt)) => return Err(Fault::bench(doubt.to_string())),
            (Some(fault), None) => return Err(fault),
            (None, None) => {}
        }
        match (wanted, tests) {
            (Some(WantedTests::AtLeast(_)), None) => Err(self.silence("no test report has come")),
            (Some(WantedTests::AtLeast(least)), Some(tests)) if tests.passed < least => Err(Fault {
                tests: Some(Box::new(tests.clone())),
                ..Fault::fail(format!("{} tests have passed, and at least {least} should", tests.passed))
            }),
            _ => Ok(()),
        }
    }

    fn exit_code(&self) -> Judgement {
        let Answer { facts, status, .. } = self.answer;
        let has_failed = facts.failed == Some(true) || facts.exit_code.is_some_and(|code| code != 0);
        let found = match facts.exit_code {
            Some(code) if code != 0 || !has_failed => format!("the exit code is {code}"),
            _ if has_failed => "the console has printed an error".into(),
            _ => "there is no exit code".into(),
        };
        let wanted = match &self.step.expect.exit_codes {
            None if !has_failed || *status == Some(Status::Crashed) => return Ok(()),
            None => return Err(Fault::fail(&found).with_kind(found)),
            Some(ExitCodes::Any) => return Ok(()),
            Some(ExitCodes::NonZero) if has_failed => return Ok(()),
            Some(ExitCodes::NonZero) => "it should fail".into(),
            Some(ExitCodes::OneOf(codes)) => match facts.exit_code {
                Some(code) if codes.contains(&code) && (code != 0 || !has_failed) => return Ok(()),
                // A console with no exit codes says only whether a command has failed.
                None if codes.contains(&0) && !has_failed && *status != Some(Status::Running) => return Ok(()),
                None if has_failed && codes != &[0] => {
                    return Err(Fault::bench(
                        "this console gives no exit codes; `exit_code: nonzero` expects its error",
                    ));
                }
                _ => format!("it should be {}", Vec::from_iter(codes.iter().map(i32::to_string)).join(" or ")),
            },
        };
        Err(Fault::fail(format!("{found}, and {wanted}")).with_kind(found))
    }

    fn duration(&self) -> Judgement {
        let (expect, took) = (&self.step.expect, self.around.took.as_millis() as u64);
        match (expect.min_ms.filter(|min| took < *min), expect.max_ms.filter(|max| took > *max)) {
            (Some(min), _) => Err(Fault::fail(format!("it has taken {took} ms, and should take at least {min}"))),
            (_, Some(max)) => Err(Fault::fail(format!("it has taken {took} ms, and may take at most {max}"))),
            _ => Ok(()),
        }
    }
}

fn words<T: serde::Serialize>(variants: &[T]) -> String {
    Vec::from_iter(variants.iter().map(word)).join(" or ")
}
