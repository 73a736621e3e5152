//! Runs one trial as `boardhand run` would, and judges it. The board's own text never gets into a check.

use std::time::Duration;

use boardhand_api::{Code, JobReport, Reply, Status};
use tokio::time::Instant;

use super::commands::{Expects, FRAGILE, Trial};
use crate::{
    caller::Caller,
    lab::Lab,
    ops::run::Run,
    person::selftest::{
        Check, Redactor,
        report::{count, spread},
    },
};

/// Enough for the long output at 4800 baud.
const COMMAND_MS: u64 = 60_000;
/// Less is a complaint about an unknown command.
const MIN_LONG_OUTPUT: usize = 200;

pub(super) struct Runner<'a> {
    pub(super) lab: &'a Lab,
    pub(super) caller: &'a Caller,
    pub(super) session: &'a str,
    pub(super) redactor: &'a Redactor,
}

struct Finished {
    output: String,
    exit_code: Option<i32>,
    took: Duration,
}

impl Runner<'_> {
    /// An error is the reply to a command that did not end well, after which nothing more may be typed.
    pub(super) async fn check(&self, trial: &Trial) -> Result<Check, Check> {
        match self.judge(trial).await {
            Ok(check) => Ok(check),
            Err(reply) if reply.error.as_ref().is_some_and(|error| error.code == Code::LineTooLong) => {
                Ok(Check::skipped(trial.name, format!("it was not run: {}", explain(&reply, self.redactor))))
            }
            Err(reply) => Err(Check::fail(trial.name, explain(&reply, self.redactor))),
        }
    }

    async fn judge(&self, Trial { name, command, expects }: &Trial) -> Result<Check, Box<Reply<JobReport>>> {
        let name = *name;
        Ok(match expects {
            Expects::Nothing(why) => Check::skipped(name, *why),
            Expects::Output(expected) => match difference(expected, &self.run(command).await?.output) {
                None => Check::matched(name, format!("{} came as expected", characters(expected))),
                Some(difference) => Check::fail(name, difference),
            },
            Expects::ExitCode(expected) => {
                let Finished { output, exit_code, .. } = self.run(command).await?;
                match exit_code {
                    _ if output == FRAGILE => Check::skipped(name, "the shell has `set -e`, so a failure would end it"),
                    None => Check::skipped(name, "this console gives no exit codes"),
                    Some(code) if code == *expected => Check::matched(name, "it came as expected"),
                    Some(code) => Check::fail(name, format!("the exit code was {code}")),
                }
            }
            Expects::Repeats => {
                let (first, second) = (self.run(command).await?.output, self.run(command).await?.output);
                match difference(&first, &second) {
                    Some(difference) => Check::fail(name, format!("two runs of `{command}` differ: {difference}")),
                    None if first.len() < MIN_LONG_OUTPUT => Check::skipped(name, format!("`{command}` prints little")),
                    None => Check::matched(name, format!("{} came alike twice", characters(&first))),
                }
            }
            Expects::Timed(expected, runs) => {
                let mut times = Vec::new();
                for _ in 0..*runs {
                    let Finished { output, took, .. } = self.run(command).await?;
                    if let Some(difference) = difference(expected, &output) {
                        return Ok(Check::fail(name, difference));
                    }
                    times.push(took);
                }
                Check::matched(name, format!("one command: {}", spread(times)))
            }
        })
    }

    async fn run(&self, command: &str) -> Result<Finished, Box<Reply<JobReport>>> {
        let run = Run {
            session: Some(self.session.into()),
            command: command.into(),
            timeout_ms: Some(COMMAND_MS),
            // A checksum needs a copy on the board, and would repair the damage that is looked for.
            exact: Some(false),
            ..Run::default()
        };
        let started_at = Instant::now();
        let reply = self.lab.call(self.caller, run).await.map(JobReport::from);
        if reply.status != Some(Status::Done) || reply.error.is_some() {
            return Err(reply.into());
        }
        Ok(Finished {
            output: reply.result.output.as_str().into(),
            exit_code: reply.result.command.exit_code,
            took: started_at.elapsed(),
        })
    }
}

/// Why a reply is not `done`, in the words that `docs/replies.md` explains.
pub(super) fn explain(reply: &Reply<JobReport>, redactor: &Redactor) -> String {
    let facts = serde_json::json!({
        "error": reply.error.as_ref().map(|error| error.code),
        "status": reply.status,
        "reason": reply.result.job.reason,
        "state": reply.state,
    });
    let facts = facts.as_object().into_iter().flatten();
    let facts = Vec::from_iter(facts.filter_map(|(key, word)| Some(format!("{key} {}", word.as_str()?)))).join(", ");
    match &reply.error {
        Some(error) => format!("{} ({facts})", redactor.message(&error.message)),
        None => format!("it did not finish ({facts})"),
    }
}

fn difference(expected: &str, came: &str) -> Option<String> {
    let same = expected.chars().zip(came.chars()).take_while(|(expected, came)| expected == came);
    let (line, column) = same.fold((1, 1), |(line, column), (char, _)| match char {
        '\n' => (line + 1, 1),
        _ => (line, column + 1),
    });
    (expected != came).then(|| {
        let (expected, came) = (characters(expected), came.chars().count());
        format!("expected {expected}, received {came}; the first difference is in line {line}, column {column}")
    })
}

fn characters(text: &str) -> String {
    count(text.chars().count(), "character")
}
