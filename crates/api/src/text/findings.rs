//! What triage has found, as lines of text.

use boardhand_session::Alert;
use boardhand_triage::{BOOT_FAILED, Boot, Cause, Comparison, Crash, Diagnostic, Diagnostics, Finding};

use super::{list, one_line, times, word};
use crate::Masked;

pub fn diagnostics(Diagnostics { error_count, warning_count, errors, warnings }: &Diagnostics) -> Vec<String> {
    let line =
        |kind: &str, it: &Diagnostic| format!("build {kind} (cursor {}{}): {}", it.cursor, times(it.count), it.text);
    let unlisted = error_count + warning_count - errors.iter().chain(warnings).map(|it| it.count).sum::<u64>();
    let unlisted = if unlisted > 0 { format!(", not listed {unlisted}") } else { String::new() };
    let mut lines = vec![format!("build: errors {error_count}, warnings {warning_count}{unlisted}")];
    lines.extend(errors.iter().map(|it| line("error", it)));
    lines.extend(warnings.iter().map(|it| line("warning", it)));
    lines
}

/// A panic that an oops has caused has the same record, which is given once.
pub fn alerts(alerts: &[Masked<Alert>]) -> Vec<String> {
    let describe = |(at, it): (usize, &Masked<Alert>)| {
        let [own, next] = [Some(it), alerts.get(at + 1)].map(|it| it?.finding.crash.as_ref());
        let is_same = |(own, next): (&Crash, &Crash)| {
            !own.frames.is_empty() && Crash { kind: next.kind.clone(), ..own.clone() } == *next
        };
        let mut lines = alert(it);
        if own.zip(next).is_some_and(is_same) && it.finding.cause.is_none() {
            lines.splice(1.., ["  its task and frames are the next alert's".to_owned()]);
        }
        lines
    };
    alerts.iter().enumerate().flat_map(describe).collect()
}

pub(super) fn alert(alert: &Alert) -> Vec<String> {
    let Alert { finding, timestamp, session, printed } = alert;
    let Finding { pattern, detail, severity, count, cursor, crash, cause } = finding;
    let severity = word(severity) + if *printed { " but only printed by a command" } else { "" };
    let head =
        format!("alert {pattern} ({severity}, {session}, cursor {cursor}, {timestamp:.3}{}): {detail}", times(*count));
    [head].into_iter().chain(indent(record(crash, cause))).collect()
}

pub fn boots(boots: &[Masked<Boot>], pinned: Option<u64>, comparison: Option<&Comparison>) -> Vec<String> {
    let boots = boots.iter().flat_map(|it| {
        let suspected = it.suspected_cause.iter().flat_map(|it| cause("suspected cause", it));
        let causes = it.cause.iter().flat_map(|it| cause("cause", it)).chain(suspected);
        // The cause says all that its alert does.
        let is_cause = |fault: &Finding| it.cause.as_ref().is_some_and(|cause| cause.cursor == fault.cursor);
        let faults = it.faults.iter().filter(|fault| !(fault.pattern == BOOT_FAILED && is_cause(fault)));
        let faults = faults.flat_map(|fault| finding("fault", fault));
        [boot(it, pinned)].into_iter().chain(indent(causes.chain(faults).collect()))
    });
    comparison.into_iter().flat_map(self::comparison).chain(boots).collect()
}

/// Each alert once, under its boot if it has one.
pub fn saved_log(alerts: &[Masked<Finding>], boots: &[Masked<Boot>]) -> Vec<String> {
    let mut alerts = alerts.iter().peekable();
    let mut lines = vec![format!("alerts {}, boots {}", alerts.len(), boots.len())];
    for (end, it) in boots.iter().map(|it| (it.cursor, Some(it))).chain([(u64::MAX, None)]) {
        while let Some(alert) = alerts.next_if(|alert| alert.cursor < end) {
            lines.extend(indent(finding("alert", alert)));
        }
        lines.extend(it.map(|it| boot(it, None)));
    }
    lines.into_iter().map(one_line).collect()
}

fn finding(title: &str, Finding { pattern, detail, severity, count, cursor, crash, cause }: &Finding) -> Vec<String> {
    let head = format!("{title} {pattern} ({}, cursor {cursor}{}): {detail}", word(severity), times(*count));
    [head].into_iter().chain(indent(record(crash, cause))).collect()
}

fn record(crash: &Option<Crash>, cause: &Option<Cause>) -> Vec<String> {
    let cause = cause.iter().map(|cause| format!("cause {}: {}", word(cause.kind), cause.reasons));
    crash.iter().flat_map(self::crash).chain(cause).collect()
}

fn cause(title: &str, Cause { kind, detail, cursor, reasons, .. }: &Cause) -> Vec<String> {
    vec![format!("{title} {} (cursor {cursor}): {detail}", word(kind)), format!("  {reasons}")]
}

fn crash(Crash { kind, task, pid, symbol, message, fault, frames, lines }: &Crash) -> Vec<String> {
    let facts = [
        Some(format!("kind {kind}")),
        task.as_ref().map(|task| format!("task {task}")),
        pid.map(|pid| format!("pid {pid}")),
        symbol.as_ref().map(|symbol| format!("in {symbol}")),
    ];
    let message = message.iter().map(|message| format!("message: {message}"));
    let fault = fault.iter().map(ToString::to_string);
    let frames = frames.iter().zip(0..).map(|(frame, depth)| format!("#{depth} {frame}"));
    let lines = lines.iter().map(|line| format!("| {line}"));
    [list(facts)].into_iter().chain(message).chain(fault).chain(frames).chain(lines).collect()
}

fn boot(boot: &Boot, pinned: Option<u64>) -> String {
    let place = [
        Some(word(boot.outcome)),
        (pinned == Some(boot.boot)).then(|| "pinned".into()),
        boot.attended.then(|| "bootloader prompt used".into()),
        boot.session.clone(),
        Some(format!("cursor {}", boot.cursor)),
        boot.timestamp.map(|timestamp| format!("{timestamp:.0}")),
    ];
    let stages = boot.stages.iter().map(|stage| {
        let time = stage
            .duration_ms
            .map(seconds)
            .or(stage.start_ms.filter(|ms| *ms > 0).map(|ms| format!("at {}", seconds(ms))));
        Some(word(stage.stage) + &time.map(|time| format!(" {time}")).unwrap_or_default())
    });
    let version = boot.version.as_ref().map(|version| format!("; {version}")).unwrap_or_default();
    format!("boot {} ({}): {}{version}", boot.boot, list(place), list(stages))
}

pub fn comparison(comparison: &Comparison) -> Vec<String> {
    let Comparison { boot, against, new_count, missing_count, new_lines, missing_lines, slower_stages, .. } =
        comparison;
    let counts = format!("new lines {new_count}, missing lines {missing_count}, slower stages {}", slower_stages.len());
    let mut lines = vec![format!("boot {boot} against boot {against}: {counts}")];
    lines.extend(
        slower_stages.iter().map(|it| {
            format!("  slower: {} {}, was {}", word(it.stage), seconds(it.duration_ms), seconds(it.against_ms))
        }),
    );
    for (kind, listed, count) in [("new", new_lines, new_count), ("missing", missing_lines, missing_count)] {
        lines.extend(listed.iter().map(|line| format!("  {kind}: {line}")));
        let unlisted = count.saturating_sub(listed.len() as u64);
        lines.extend((unlisted > 0).then(|| format!("  and {unlisted} more {kind} lines")));
    }
    lines
}

pub(super) fn seconds(milliseconds: u64) -> String {
    format!("{:.2} s", milliseconds as f64 / 1000.0)
}

pub(super) fn indent(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("  {line}"))
}
