//! `boardhand doctor`.

use std::path::PathBuf;

use boardhand_api::text::{one_line, word};
use boardhand_lab::person::doctor::{Check, Verdict, examine};
use clap::Parser;

use super::{
    Arguments,
    arguments::Command,
    context::{Cli, show},
};

/// Exits with 1 if there is a fault.
pub(super) async fn doctor(cli: &Cli) -> u8 {
    let checks = examine(&cli.lab, read_command_line).await;
    let count = |verdict| checks.iter().filter(|check| check.verdict == verdict).count();
    let (faults, warnings) = (count(Verdict::Fault), count(Verdict::Warning));
    if cli.is_json {
        show(format_args!("{}\n", serde_json::json!({"checks": checks})));
    } else {
        let lines = String::from_iter(checks.iter().map(lines));
        show(format_args!("{lines}\nFaults: {faults}. Warnings: {warnings}. No port was opened.\n"));
    }
    (faults > 0).into()
}

fn lines(Check { verdict, subject, detail, fix }: &Check) -> String {
    let lines = [
        Some(format!("{:8}{subject}: {detail}", word(verdict))),
        fix.as_ref().map(|fix| format!("{:8}fix: {fix}", "")),
    ];
    lines.into_iter().flatten().map(|line| one_line(line) + "\n").collect()
}

fn read_command_line(words: &[String]) -> Result<Option<PathBuf>, String> {
    let first_line = |error: clap::Error| error.to_string().lines().next().unwrap_or_default().replace("error: ", "");
    let Arguments { config, yaml, cwd, allow, command, .. } = Arguments::try_parse_from(words).map_err(first_line)?;
    boardhand_lab::Role::agent(allow)?;
    if !matches!(command, None | Some(Command::Mcp)) {
        return Err("that command serves no MCP on stdio".into());
    }
    Ok(config.or(yaml).map(|config| cwd.unwrap_or_default().join(config)))
}
