//! `boardhand test`: every file is checked first, and one exit code stands for all the runs.

mod campaign;
mod outcome;

use std::{fs, path::PathBuf, sync::Arc};

use boardhand_api::{Code, Error, Verdict, text};
use boardhand_lab::limits;
use boardhand_testing::{Junit, Options, Test, Tools, schema};
use clap::Args;
use serde_json::json;

use self::{
    campaign::{Lane, run},
    outcome::Outcome,
};
use super::{
    context::{Cli, FAILED, show},
    wording::Person,
};
use crate::{mcp, signals::Signals, stderr::tell};

/// What `git bisect run` takes for a commit that cannot be judged.
const SKIPPED: u8 = 125;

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
