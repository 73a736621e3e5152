//! Building on the machine at the far end of an SSH session.

use std::sync::Arc;

use boardhand_lab::ops::run::Run;
use boardhand_triage::{Diagnostic, Diagnostics};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    client::{ALL_BUT_EVENTS, Toolkit},
    exec::{ending, run},
    kind::Kind,
    text::{Outcome, alerts, gap, lines, or, output},
};

/// How many lines are shown of an output that is not classified.
const PLAIN_LINES: usize = 200;
/// How many are shown of a build that has failed with no error that we recognise.
const LAST_LINES: usize = 30;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Build {
    /// An SSH session's id.
    #[serde(rename = "session_id")]
    session_id: String,
    /// Such as make -j8. It runs in a subshell.
    command: String,
    /// The remote folder to build in. Default: the session's.
    cwd: Option<String>,
    /// The longest wait in milliseconds. Default 600000. A longer build is left running.
    max_wait: Option<u64>,
    /// Milliseconds. It has no effect: the end is noticed at once.
    #[serde(rename = "pollInterval")]
    _poll_interval: Option<f64>,
    /// List the errors and warnings (default), or else give the output's end.
    classify: Option<bool>,
}

pub async fn build(
    toolkit: Arc<Toolkit>,
    Build { session_id, command, cwd, max_wait, classify, .. }: Build,
) -> Outcome {
    toolkit.session(Kind::Ssh, &session_id).await?;
    let enter = cwd.filter(|cwd| !cwd.is_empty()).map(|cwd| format!("cd -- {} || exit; ", quoted(&cwd)));
    let (command, wait_ms) = (format!("( {}{command}\n)", enter.unwrap_or_default()), max_wait.unwrap_or(600_000));
    let build = Run { diagnostics: Some(classify.unwrap_or(true)), ..run(&session_id, command, wait_ms) };
    let reply = toolkit.job(ALL_BUT_EVENTS, build).await;

    let end = ending(Kind::Ssh, &reply, wait_ms);
    let verdict = match (&end, reply.result.command.exit_code) {
        (Ok(_), Some(0)) => "BUILD SUCCESS (exit code: 0)".into(),
        (Ok(_), Some(code)) => format!("BUILD FAILED (exit code: {code})"),
        (Ok(why), None) => format!("BUILD UNFINISHED\n{why}"),
        (Err(why), _) => format!("BUILD FAILED\n{why}"),
    };
    let body = match reply.result.command.diagnostics.as_ref().filter(|_| classify != Some(false)) {
        Some(found) if found.error_count > 0 || reply.result.command.exit_code == Some(0) => report(found),
        Some(found) => lines([report(found), "=== LAST OUTPUT ===".into(), tail(&output(&reply), LAST_LINES)]),
        None => tail(&output(&reply), PLAIN_LINES),
    };
    let text = lines([format!("[session: {session_id}] {verdict}"), body, gap(&reply), alerts([&reply])]);
    if end.is_ok() { Ok(text) } else { Err(text) }
}

/// One word for the shell, in which only a leading `~` keeps its meaning.
fn quoted(path: &str) -> String {
    match path.strip_prefix("~/") {
        _ if path == "~" => path.into(),
        Some(rest) => format!("~/{}", quoted(&format!("./{rest}"))),
        None => format!("'{}'", path.replace('\'', r"'\''")),
    }
}

fn report(Diagnostics { error_count, warning_count, errors, warnings }: &Diagnostics) -> String {
    let summary = format!("Summary: {error_count} error(s), {warning_count} warning(s)");
    lines([summary, section("ERRORS", *error_count, errors), section("WARNINGS", *warning_count, warnings)])
}

fn section(title: &str, count: u64, listed: &[Diagnostic]) -> String {
    let entry = |(number, Diagnostic { text, count, .. }): (u32, &Diagnostic)| {
        format!("[{}{number}] {text}{}", &title[..1], if *count > 1 { format!(" ({count} times)") } else { "".into() })
    };
    let unlisted = count - listed.iter().map(|it| it.count).sum::<u64>();
    let more = if unlisted > 0 { format!("... and {unlisted} more") } else { String::new() };
    lines([format!("=== {title} ({count}) ==="), lines((1..).zip(listed).map(entry)), more])
}

fn tail(output: &str, max_lines: usize) -> String {
    let all: Vec<_> = output.lines().collect();
    let left_out = all.len().saturating_sub(max_lines);
    let gap = if left_out > 0 { format!("[{left_out} earlier lines are left out]") } else { String::new() };
    lines([gap, or(all[left_out..].join("\n"), "(no output)")])
}
