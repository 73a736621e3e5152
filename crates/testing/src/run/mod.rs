//! Running a test on one board, round after round.

mod boots;
mod call;
mod evidence;
mod fault;
mod judge;
mod resets;
mod round;
mod step;
mod tally;
mod text;
mod watch;

use std::{path::PathBuf, sync::Arc};

use boardhand_api::{Error, Masked, Note, TestRun, Verdict, text::word};
use boardhand_lab::{
    Bench, Caller, Lab, TestJob, TestStanding, limits,
    ops::{enter::Enter, find_prompt::FindPrompt},
};
use boardhand_triage::State;
use regex::Regex;

pub use self::round::Round;
use self::{boots::GoodBoot, evidence::Evidence, round::Player, step::History, tally::Tally};
use crate::{file::Test, tools::Kind, values::Values};

const MAX_ROUNDS: u64 = 1_000_000;
/// One error may be a passing fault of the bench. So many in a row are not.
const MAX_ERRORS_IN_A_ROW: u64 = 3;
/// A board gets this long to come up where no step sets a limit.
const BOOT_MS: u64 = 180_000;

#[derive(Clone, Default)]
pub struct Options {
    /// How many rounds. Default one, or no limit with `until_fail`.
    pub repeat: Option<u64>,
    /// Stops at the first bad round, with the board as it is then.
    pub until_fail: bool,
    /// Only a failure that matches is bad.
    pub bad_only: Option<Regex>,
    pub values: Vec<(String, String)>,
    /// Where the folder with the evidence is made. Default: in the state folder.
    pub evidence: Option<PathBuf>,
}

pub struct Runner {
    test: Arc<Test>,
    bench: Bench,
    options: Options,
    values: Values,
    tally: Tally,
}

/// How a run has ended.
pub struct Ending {
    pub run: Masked<TestRun>,
    pub notes: Vec<Note>,
    /// A round has failed in a way that `bad_only` matches, or in any way if there is none.
    pub is_bad: bool,
    /// The board has crashed or hung in the last round.
    pub may_be_down: bool,
}

impl Test {
    /// `named`, or else the file's board, or else the default one.
    pub fn board_to_use(&self, lab: &Lab, named: Option<&str>) -> Result<String, Error> {
        lab.config_warnings()?;
        named.map(String::from).or(self.board.clone()).or(lab.config().default.clone()).ok_or_else(|| {
            Error::invalid(format!("the test {} names no board, and there is no default board", self.name))
                .with_hint("Give it `board`.")
        })
    }

    /// Fails for whatever a run on `board` would refuse.
    pub fn check_for(&self, lab: &Lab, caller: &Caller, board: &str, options: &Options) -> Result<(), Error> {
        self.values_for(lab, caller, board, options).map(drop)
    }

    fn values_for(&self, lab: &Lab, caller: &Caller, board: &str, options: &Options) -> Result<Values, Error> {
        if options.repeat == Some(0) {
            return Err(Error::invalid("`repeat` must be 1 or more, since a test that does not run cannot pass"));
        }
        limits::check("`repeat`", options.repeat.unwrap_or(1), MAX_ROUNDS)?;
        self.check(lab, caller, board, &options.values)
    }
}

impl Runner {
    /// Checks the whole test, and takes the board for it. Nothing is opened yet.
    pub fn new(lab: &Arc<Lab>, owner: &Caller, test: Arc<Test>, board: &str, options: Options) -> Result<Self, Error> {
        let values = test.values_for(lab, owner, board, &options)?;
        let bench = Bench::claim(lab, owner, board)?;
        let tally = Tally::new(&test.name, board, options.repeat.or((!options.until_fail).then_some(1)));
        let runner = Self { test, bench, options, values, tally };
        runner.tally.publish(&runner.bench, None);
        Ok(runner)
    }

    /// Tells how it stands, and cancels it.
    pub fn job(&self) -> Arc<TestJob> {
        self.bench.job.clone()
    }

    /// `may_be_down` is what an earlier test on this board has ended with. `on_round` gets each round as it ends.
    pub async fn run(mut self, mut may_be_down: bool, mut on_round: impl FnMut(&Round) + Send) -> Ending {
        let mut evidence = Evidence::new(&self.bench, self.options.evidence.clone(), &self.test.name);
        let (mut history, mut good_boot) = (History::default(), GoodBoot::default());
        let (mut is_bad, mut errors_in_a_row) = (false, 0);
        self.bench.pass_over_past();
        for number in 1..=self.tally.planned().unwrap_or(u64::MAX) {
            if may_be_down && let Err(error) = self.recover().await {
                self.tally.note(format!("The board could not be brought back for round {number}: {}.", error.message));
                break;
            }
            if may_be_down {
                history.links.restart();
            }
            let Self { test, bench, options, tally, values } = &mut self;
            let (values, history, good_boot) = (values.clone(), &mut history, &mut good_boot);
            let player = Player { test, bench, options, tally, history, good_boot, values };
            let Some(mut round) = player.play(number).await else { break };
            if let Err(error) = evidence.keep(&mut round) {
                self.tally.note(error);
            }
            self.tally.add(&round, evidence.folder());
            on_round(&round);
            (is_bad, may_be_down) = (is_bad || round.is_bad, round.may_be_down);
            errors_in_a_row = if round.verdict == Verdict::Error { errors_in_a_row + 1 } else { 0 };
            if round.is_bad && self.options.until_fail {
                self.tally.note("The board is left as it failed, and no cleanup has run since.");
                break;
            } else if errors_in_a_row == MAX_ERRORS_IN_A_ROW.min(number) || self.bench.job.cancelled.is_cancelled() {
                break;
            }
        }
        if self.bench.job.cancelled.is_cancelled() {
            self.tally.note("The test was interrupted.");
        }
        let TestStanding { run, notes } = self.tally.conclude(&self.bench);
        Ending { run: run.expect("a tally has one"), notes, is_bad, may_be_down }
    }

    /// Resets a board that has crashed or hangs, so that one failure is not counted again in each round after it.
    async fn recover(&self) -> Result<(), Error> {
        let first = &self.test.steps[0];
        if first.kind().is_power_job() || (first.kind() == Kind::Enter && first.is_given_as("recover", "true")) {
            return Ok(());
        }
        let (Bench { lab, board, .. }, caller) = (&self.bench, self.bench.caller());
        let session = Some(board.clone());
        let is_crashed = self.bench.console().is_some_and(|(_, console)| console.state == State::Crashed);
        if is_crashed || lab.call(caller, FindPrompt { session: session.clone() }).await.error.is_some() {
            let recover = Enter { session, recover: Some(true), timeout_ms: Some(BOOT_MS), ..Enter::default() };
            let reply = tokio::select! {
                reply = lab.call(caller, recover) => reply,
                () = self.bench.job.cancelled.cancelled() => return Ok(()),
            };
            self.bench.clear().await;
            reply.error.map_or(Ok(()), Err)?;
            if let Some(status) = reply.status.filter(|status| *status != boardhand_api::Status::Done) {
                return Err(Error::invalid(format!("its recovery has ended as {}", word(status))));
            }
        }
        self.bench.take_news().await;
        self.bench.pass_over_past();
        Ok(())
    }
}

/// After a bug too, nobody may be left waiting for the verdict, and the board must be free.
impl Drop for Runner {
    fn drop(&mut self) {
        if self.bench.job.is_running() {
            self.tally.note("The test has been cut off.");
            self.tally.cut_off(&self.bench);
        }
    }
}
