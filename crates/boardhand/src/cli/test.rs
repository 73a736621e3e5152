//! `boardhand test`: each board's tests in turn, the boards side by side, and one exit code for all.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use boardhand_api::{Code, Error, Masked, Reader, Reply, TestRun, Verdict, text};
use boardhand_lab::{TestJob, limits};
use boardhand_session::lock;
use boardhand_testing::{Ending, Junit, Options, Runner, Test, Tools, schema};
use clap::Args;
use futures_util::future::join_all;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{
    context::{Cli, FAILED, show},
    wording::Person,
};
use crate::{mcp, signals::Signals, stderr::tell};

/// What `git bisect run` takes for a commit that cannot be judged.
const SKIPPED: u8 = 125;
const REDRAW: Duration = Duration::from_millis(200);
const BAR: &str = "{prefix} {bar:24} {wide_msg}";
const SPINNER: &str = "{prefix} {spinner} {wide_msg}";

#[derive(Args)]
pub struct Arguments {
    /// The tests, in YAML
    #[arg(required_unless_present = "schema", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Run them on this board or labgrid://PLACE; several run side by side [default: each file's board]
    #[arg(long, value_name = "NAME")]
    board: Vec<String>,
    /// Write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Keep each failed round's log under this folder [default: in the state folder]
    #[arg(long, value_name = "FOLDER")]
    evidence: Option<PathBuf>,
    /// Run each test this many times
    #[arg(long, value_name = "N")]
    repeat: Option<u64>,
    /// Repeat until a round fails, and then leave the board as it is, with no cleanup
    #[arg(long)]
    until_fail: bool,
    /// Exit with 125, which makes git bisect skip a commit, if no failure matches this
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true)]
    bad_only: Option<String>,
    /// Give ${{NAME}} a value; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    set: Vec<(String, String)>,
    /// Only check the files, and touch no board
    #[arg(long)]
    check: bool,
    /// Print the JSON Schema of a test's file
    #[arg(long, conflicts_with = "files")]
    schema: bool,
}

/// One board, and its tests in order.
struct Lane {
    board: String,
    /// Each with the name by which it knows the board.
    tests: Vec<(Arc<Test>, String)>,
}

/// How one test has gone on one board.
struct Outcome {
    reply: Reply<Option<Masked<TestRun>>>,
    is_bad: bool,
    junit: Junit,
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

pub(super) async fn test(cli: &Cli, arguments: Arguments, signals: &mut Signals) -> Result<u8, Error> {
    let tools = Arc::new(mcp::step_tools(&Person, Box::new(|_| None)));
    if arguments.schema {
        show(format_args!("{:#}\n", schema(&tools)));
        return Ok(0);
    }
    cli.warn();
    // First, so that a run which is killed leaves no older results to be taken for its own.
    write_junit(&arguments, [Junit::refused("boardhand test", &Error::invalid("the run has not ended"))])?;
    let (mut outcomes, signal) = match plan(cli, &arguments, &tools) {
        Err(refused) => (refused, None),
        Ok(_) if arguments.check => {
            tell("The tests are in order. Nothing has been run.");
            return Ok(0);
        }
        Ok((lanes, options)) => run(cli, &lanes, options, arguments.junit.is_some(), signals).await,
    };
    let verdicts = Vec::from_iter(outcomes.iter().map(Outcome::verdict));
    let verdict = verdicts.iter().copied().max().filter(|it| *it != Verdict::Pass || signal.is_none());
    let verdict = verdict.unwrap_or(Verdict::Error);
    if cli.is_json {
        let runs = Vec::from_iter(outcomes.iter().map(|outcome| outcome.reply.json(&Person)));
        show(format_args!("{}\n", json!({"verdict": verdict, "runs": runs})));
    } else if verdicts.len() > 1 {
        let passed = verdicts.iter().filter(|verdict| **verdict == Verdict::Pass).count();
        show(format_args!("{}: {passed} of {} runs have passed\n", text::word(verdict), verdicts.len()));
    }
    let is_bad = outcomes.iter().any(|outcome| outcome.is_bad);
    write_junit(&arguments, outcomes.drain(..).map(|outcome| outcome.junit))?;
    Ok(signal.unwrap_or(match verdict {
        Verdict::Pass => 0,
        Verdict::Error => FAILED,
        _ if is_bad => 1,
        _ => SKIPPED,
    }))
}

/// Checks every file for every board, before any is touched.
fn plan(cli: &Cli, arguments: &Arguments, tools: &Arc<Tools>) -> Result<(Vec<Lane>, Options), Vec<Outcome>> {
    let options = options(cli, arguments).map_err(|error| vec![Outcome::refused(cli, "boardhand test", error)])?;
    let (mut lanes, mut refused) = (Vec::<Lane>::new(), Vec::new());
    let named = if arguments.board.is_empty() { vec![None] } else { arguments.board.iter().map(Some).collect() };
    for file in &arguments.files {
        let added = Test::load(&cli.lab, &cli.caller, file, tools).map(Arc::new).and_then(|test| {
            named.iter().try_for_each(|named| {
                let board = test.board_to_use(&cli.lab, named.map(String::as_str))?;
                test.check_for(&cli.lab, &cli.caller, &board, &options)?;
                match lanes.iter_mut().find(|lane| cli.lab.is_same_board(&cli.caller, &lane.board, &board)) {
                    Some(lane) if lane.tests.last().is_some_and(|(last, _)| Arc::ptr_eq(last, &test)) => {
                        return Err(Error::invalid(format!("--board names {board} twice")).with_hint(""));
                    }
                    Some(lane) => lane.tests.push((test.clone(), board)),
                    None => lanes.push(Lane { board: board.clone(), tests: vec![(test.clone(), board)] }),
                }
                Ok(())
            })
        });
        refused.extend(added.err().map(|error| Outcome::refused(cli, &file.display().to_string(), error)));
    }
    let is_used = |name: &str| lanes.iter().flat_map(|lane| &lane.tests).any(|(test, _)| test.uses(name));
    if let Some((name, _)) = arguments.set.iter().find(|(name, _)| refused.is_empty() && !is_used(name)) {
        let error =
            Error::invalid(format!("--set gives `{name}`, which no step uses")).with_hint("Check its spelling.");
        refused.push(Outcome::refused(cli, "boardhand test", error));
    }
    if refused.is_empty() { Ok((lanes, options)) } else { Err(refused) }
}

fn options(cli: &Cli, arguments: &Arguments) -> Result<Options, Error> {
    let Arguments { files, evidence, repeat, until_fail, bad_only, set, .. } = arguments;
    if *until_fail && repeat.is_none() && files.len() > 1 {
        return Err(Error::invalid("with --until-fail the first file would never end").with_hint("Add --repeat."));
    }
    Ok(Options {
        repeat: *repeat,
        until_fail: *until_fail,
        bad_only: bad_only.as_deref().map(|pattern| limits::pattern("--bad-only", pattern)).transpose()?,
        values: set.clone(),
        evidence: evidence.as_ref().map(|folder| cli.caller.cwd.join(folder)),
    })
}

/// A signal ends the tests after their cleanup, and a second one at once.
async fn run(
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

/// Making one prints it, unless the output is JSON.
impl Outcome {
    fn ended(cli: &Cli, ending: Ending, mut junit: Junit) -> Self {
        junit.finish(&ending);
        let Ending { run, notes, is_bad, .. } = ending;
        if !cli.is_json {
            let notes = Person.notes(&notes).into_iter().map(|note| format!("note: {note}"));
            // A session and its cursor end with this process.
            let mut shown = TestRun::clone(&run);
            shown.failures.iter_mut().flatten().for_each(|failure| failure.session = None);
            show(String::from_iter(
                text::test_run(&shown).into_iter().chain(notes).map(|it| text::one_line(it) + "\n"),
            ));
        }
        Self { reply: Reply::done(Some(run)).with_notes(notes), is_bad, junit }
    }

    fn refused(cli: &Cli, name: &str, error: Error) -> Self {
        let error = Masked::new(error, &cli.lab.secrets()).into_inner();
        if !cli.is_json {
            Reply::<()>::from(error.clone()).text(&Person).remarks.iter().for_each(tell);
        }
        let run = TestRun { verdict: Some(Verdict::Error), test: Some(name.into()), ..TestRun::default() };
        let (result, junit) = (Some(Masked::new(run, &cli.lab.secrets())), Junit::refused(name, &error));
        Self { reply: Reply { result, ..error.into() }, is_bad: false, junit }
    }

    fn verdict(&self) -> Verdict {
        self.reply.result.as_ref().and_then(|run| run.verdict).unwrap_or(Verdict::Error)
    }
}

fn write_junit(arguments: &Arguments, suites: impl IntoIterator<Item = Junit>) -> Result<(), Error> {
    let Some(path) = arguments.junit.as_ref().filter(|_| !arguments.check) else { return Ok(()) };
    // As after `--junit *.yaml`.
    if path.extension().is_some_and(|ending| ["yaml", "yml"].iter().any(|it| ending.eq_ignore_ascii_case(it))) {
        return Err(Error::invalid(format!("--junit would write over {}", path.display()))
            .with_hint("Name a file such as results.xml."));
    }
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, Junit::xml(suites)));
    written.map_err(|error| {
        Error::new(Code::Io, format!("cannot write {}: {error}", path.display())).with_hint("Check the path.")
    })
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.into(), value.into()))
}
