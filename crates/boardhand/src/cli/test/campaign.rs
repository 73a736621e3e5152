//! Running each board's tests in turn, and the boards side by side, each with its progress bar.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use boardhand_api::{Code, Error, text};
use boardhand_lab::TestJob;
use boardhand_session::lock;
use boardhand_testing::{Ending, Junit, Options, Runner, Test};
use futures_util::future::join_all;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tokio_util::sync::CancellationToken;

use super::outcome::Outcome;
use crate::{cli::context::Cli, signals::Signals, stderr::tell};

const REDRAW: Duration = Duration::from_millis(200);
const BAR: &str = "{prefix} {bar:24} {wide_msg}";
const SPINNER: &str = "{prefix} {spinner} {wide_msg}";

/// One board, and its tests in order.
pub(super) struct Lane {
    pub(super) board: String,
    /// Each with the name by which it knows the board.
    pub(super) tests: Vec<(Arc<Test>, String)>,
}

/// What the lanes share.
struct Campaign<'a> {
    cli: &'a Cli,
    options: Options,
    bars: MultiProgress,
    interrupted: CancellationToken,
    wants_junit: bool,
    outcomes: Mutex<Vec<(usize, Outcome)>>,
}

/// A signal ends the tests after their cleanup, and a second one at once.
pub(super) async fn run(
    cli: &Cli,
    lanes: &[Lane],
    options: Options,
    wants_junit: bool,
    signals: &mut Signals,
) -> (Vec<Outcome>, Option<u8>) {
    let (bars, interrupted, outcomes) = Default::default();
    let campaign = Campaign { cli, options, bars, interrupted, wants_junit, outcomes };
    let mut signal = None;
    let stop = async {
        signal = Some(signals.next().await);
        campaign.bars.suspend(|| tell("boardhand: cleaning up; another Ctrl-C leaves at once"));
        campaign.interrupted.cancel();
        signals.next().await;
    };
    tokio::select! {
        _ = join_all(lanes.iter().enumerate().map(|(at, lane)| campaign.lane(at, lane))) => {}
        () = stop => {}
    }
    let mut outcomes = std::mem::take(&mut *lock(&campaign.outcomes));
    outcomes.sort_by_key(|(lane, _)| *lane);
    (outcomes.into_iter().map(|(_, outcome)| outcome).collect(), signal)
}

impl Campaign<'_> {
    async fn lane(&self, at: usize, lane: &Lane) {
        let (mut may_be_down, mut is_left) = (false, false);
        for (test, board) in &lane.tests {
            let name = format!("{} on {board}", test.name);
            let runner = match () {
                _ if self.interrupted.is_cancelled() => {
                    Err(Error::new(Code::Cancelled, "the run was interrupted before it"))
                }
                _ if is_left => {
                    Err(Error::new(Code::Cancelled, "an earlier test has failed, and the board is left so"))
                }
                _ => Runner::new(&self.cli.lab, &self.cli.caller, test.clone(), board, self.options.clone()),
            };
            let outcome = match runner {
                Ok(runner) => {
                    let (ending, junit) = self.follow(runner, test, board, may_be_down).await;
                    (may_be_down, is_left) = (ending.may_be_down, ending.is_bad && self.options.until_fail);
                    self.bars.suspend(|| Outcome::ended(self.cli, ending, junit))
                }
                Err(error) => {
                    let hint = if error.code == Code::Cancelled { "".into() } else { error.hint };
                    let error = Error { message: format!("{name} has not run: {}", error.message), hint, ..error };
                    self.bars.suspend(|| Outcome::refused(self.cli, &name, error))
                }
            };
            lock(&self.outcomes).push((at, outcome));
        }
    }

    async fn follow(&self, runner: Runner, test: &Test, board: &str, may_be_down: bool) -> (Ending, Junit) {
        let Options { repeat, until_fail, .. } = self.options;
        let is_repeated = repeat.map_or(until_fail, |rounds| rounds > 1);
        let (job, mut junit) = (runner.job(), Junit::new(test, board, is_repeated));
        // It draws nothing unless stderr is a terminal.
        let bar = self.bars.add(ProgressBar::new(repeat.unwrap_or(1)).with_prefix(board.to_owned()));
        bar.set_style(ProgressStyle::with_template(if repeat > Some(1) { BAR } else { SPINNER }).expect("valid"));
        let running = runner.run(may_be_down, |round| {
            if self.wants_junit {
                junit.add(round);
            }
            // Someone who reads a CI's log should not have to wait for the end.
            if let Some(failure) = round.failure().filter(|_| is_repeated && !self.cli.is_json) {
                let (verdict, reason) = (text::word(failure.verdict), text::one_line(failure.reason.clone()));
                self.bars.suspend(|| tell(format_args!("{board}, round {}: {verdict}: {reason}", round.number)));
            }
        });
        let ending = tokio::select! {
            ending = running => ending,
            never = self.draw(&job, &bar) => never,
        };
        bar.finish_and_clear();
        (ending, junit)
    }

    /// Also passes an interruption on.
    async fn draw<T>(&self, job: &TestJob, bar: &ProgressBar) -> T {
        loop {
            if let Some(run) = job.standing().run {
                bar.set_position(run.rounds.map_or(0, |rounds| rounds.run));
                bar.set_message(text::test_progress(&run));
                bar.tick();
            }
            tokio::select! {
                () = tokio::time::sleep(REDRAW) => {}
                () = self.interrupted.cancelled(), if !job.cancelled.is_cancelled() => job.cancelled.cancel(),
            }
        }
    }
}
