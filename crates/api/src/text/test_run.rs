//! The run of a test, as lines of text.

use boardhand_triage::TestResults;

use super::{
    findings::{alert, comparison, indent, seconds},
    list, one_line, word,
};
use crate::{Failure, Rounds, Spread, StepOutcome, TestRun};

pub fn test_results(results: &TestResults) -> Vec<String> {
    let unlisted = results.failed.saturating_sub(results.failures.len() as u64);
    let unlisted = (unlisted > 0).then(|| format!("failures not listed {unlisted}"));
    let running = results.running.as_ref().map(|name| format!("in {name}"));
    let head = format!("tests: {}", list([Some(results.to_string()), running, unlisted]));
    let failures = results.failures.iter().map(|it| format!("test failed (cursor {}): {it}", it.cursor));
    [head].into_iter().chain(failures).collect()
}

pub fn test_run(run: &TestRun) -> Vec<String> {
    let TestRun { test: Some(test), board, verdict, running, steps, failures, measures, evidence, .. } = run else {
        return Vec::new();
    };
    let standing = list([verdict.map(word), run.rounds.and_then(rounds), run.elapsed_ms.map(seconds)]);
    let board = board.as_ref().map(|board| format!(" on {board}")).unwrap_or_default();
    let mut lines = vec![format!("test {test}{board}: {standing}")];
    lines.extend(indent(steps.iter().flatten().map(step).collect()));
    lines.extend(running.iter().map(|step| format!("  running {step}")));
    let is_repeated = run.rounds.is_some_and(|rounds| rounds.planned != Some(1));
    lines.extend(failures.iter().flatten().flat_map(|it| test_failure(it, is_repeated)));
    lines.extend(measures.iter().flatten().map(spread));
    lines.extend(evidence.iter().map(|folder| format!("evidence: {folder}")));
    lines
}

/// One line about a run that goes on.
pub fn test_progress(run: &TestRun) -> String {
    one_line(list([run.rounds.and_then(rounds), run.running.clone()]))
}

/// Such as `12 of 100 rounds, 10 passed, 2 crashed`. `None` for a single round.
fn rounds(rounds: Rounds) -> Option<String> {
    let Rounds { planned, run, passed, failed, crashed, errors } = rounds;
    let of = planned.filter(|planned| *planned != run).map(|planned| format!(" of {planned}")).unwrap_or_default();
    let counts = [(passed, "passed"), (failed, "failed"), (crashed, "crashed"), (errors, "with an error")];
    let counts = counts.map(|(count, how)| (count > 0).then(|| format!("{count} {how}")));
    let rate = rounds.failure_rate().map(|rate| format!("failure rate {}%", number(100.0 * rate)));
    let run = format!("{run}{of} round{}", if run == 1 && of.is_empty() { "" } else { "s" });
    (planned != Some(1)).then(|| list([Some(run)].into_iter().chain(counts).chain([rate])))
}

pub fn test_failure(failure: &Failure, is_repeated: bool) -> Vec<String> {
    let Failure { verdict, step, name, reason, count, rounds, hint, alerts, tests, output, session, cursor, .. } =
        failure;
    let numbers = list(rounds.iter().map(|round| Some(round.to_string())));
    let when = match *count {
        _ if !is_repeated => String::new(),
        1 => format!(" in round {numbers}"),
        count if count == rounds.len() as u64 => format!(" in rounds {numbers}"),
        count => format!(" in {count} rounds ({numbers}, ...)"),
    };
    let mut details = vec![reason.clone()];
    details.extend(hint.iter().map(|hint| format!("next: {hint}")));
    details.extend(alerts.iter().flat_map(alert));
    details.extend(tests.iter().flat_map(test_results));
    details.extend(output.iter().flat_map(|output| output.lines()).map(|line| format!("| {line}")));
    details.extend(failure.comparison.iter().flat_map(comparison));
    let place = session.as_ref().zip(*cursor).map(|(session, cursor)| format!("{session} from cursor {cursor}"));
    let places = list([failure.log.clone(), place]);
    details.extend((!places.is_empty()).then(|| format!("log: {places}")));
    [format!("{}{when} at {step}: {name}", word(verdict))].into_iter().chain(indent(details)).collect()
}

fn step(StepOutcome { step, name, verdict, duration_ms, tests }: &StepOutcome) -> String {
    format!("{:5} {step}: {name} ({})", word(verdict), list([Some(seconds(*duration_ms)), tests.clone()]))
}

fn spread(Spread { name, count, min, mean, max, deviation, min_round, max_round }: &Spread) -> String {
    let [least, mean, most, deviation] = [min, mean, max, deviation].map(|it| number(*it));
    match count {
        1 => format!("{name}: {least}"),
        _ if min == max => format!("{name}: {least}, all {count} times"),
        _ => format!(
            "{name}: from {least} (round {min_round}) to {most} (round {max_round}), mean {mean}, \
             deviation {deviation}, of {count}"
        ),
    }
}

/// Whole from 1,000 on, and else with four digits that count.
fn number(value: f64) -> String {
    let decimals = (3.0 - value.abs().log10().floor()).clamp(0.0, 12.0) as usize;
    let text = format!("{value:.decimals$}");
    if decimals > 0 { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

#[test]
fn a_number_keeps_the_digits_that_count() {
    let shown = [0.0, 20.0, 100.0, 33.333_333, -0.000_123_456, 12_345.678].map(number);
    assert_eq!(shown, ["0", "20", "100", "33.33", "-0.0001235", "12346"]);
}
