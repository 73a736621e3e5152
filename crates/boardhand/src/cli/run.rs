//! `boardhand run`: the output on stdout as it comes, and all else on stderr.

use std::{
    io::{self, IsTerminal},
    sync::atomic::Ordering::Relaxed,
    time::Duration,
};

use boardhand_api::{JobReport, Reply, Status};
use boardhand_console::with_pictures;
use boardhand_lab::{
    limits::WAIT_MS,
    ops::{
        self,
        await_reboot::AwaitReboot,
        control::{Action, Control},
        find_prompt::FindPrompt,
        list::{List, ListKind},
        wait::Wait,
    },
};
use boardhand_triage::State;
use futures_util::FutureExt;
use tokio::time::Instant;

use super::{
    arguments::Run,
    context::{Cli, HAS_LOST_OUTPUT, exit_code, has_alert, show},
    git_bash,
    wording::Person,
};
use crate::{
    signals::{INTERRUPTED, Signals},
    stderr::tell,
};

/// How long an interrupted command may take to end, and its output to be checked.
const STOP_MS: u64 = 3000;
const LATE_ALERT_MS: u64 = 250;
const PROMPT_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn run(cli: &Cli, Run { target, command, timeout, exact, fail_on }: Run, signals: &mut Signals) -> u8 {
    cli.warn();
    let is_local = matches!(target.as_str(), "shell" | "powershell");
    if let Some(refusal) = git_bash::refusal(&command).filter(|_| !is_local) {
        return cli.conclude(&refusal);
    }
    let deadline = Instant::now() + timeout.unwrap_or(Duration::from_millis(WAIT_MS));
    let time_left_ms = || deadline.saturating_duration_since(Instant::now()).as_millis() as u64;
    let run = ops::run::Run {
        session: Some(target),
        command: command.join(" "),
        timeout_ms: Some(time_left_ms()),
        exact: exact.then_some(true),
        prompt_timeout_ms: Some(timeout.unwrap_or(PROMPT_TIMEOUT).as_millis() as u64),
        ..Default::default()
    };
    let mut call = cli.stream(run).boxed_local();
    let (mut last_notes, mut is_alerted) = (Vec::new(), false);
    loop {
        let mut reply = tokio::select! {
            reply = call => reply,
            signal = signals.next() => return stop(cli, signal).await,
        };
        HAS_LOST_OUTPUT.fetch_or(reply.result.output.lost_bytes.is_some(), Relaxed);
        let is_running = matches!(reply.status, Some(Status::Running | Status::NeedsInput)) && reply.error.is_none();
        let goes_on = is_running && time_left_ms() > 0;
        if fail_on.is_some() && !is_running {
            add_late_alerts(cli, &mut reply).await;
        }
        if let Some(session) = reply.session.clone().filter(|_| !is_running && reply.state == Some(State::Booting)) {
            tokio::select! {
                _ = cli.call(AwaitReboot { session, timeout_ms: time_left_ms() }) => {}
                signal = signals.next() => return signal,
            }
        }
        is_alerted |= has_alert(&reply, fail_on);
        let or_alerted = |exit_code| if exit_code == 0 { is_alerted.into() } else { exit_code };
        if cli.is_json && !(goes_on && reply.status == Some(Status::Running)) {
            return or_alerted(cli.conclude(&reply));
        }
        // What holds for the whole command is in every reply.
        let told = std::mem::replace(&mut last_notes, reply.notes.clone());
        reply.notes.retain(|note| !told.contains(note) || reply.result.output.lost_bytes.is_some());
        if !(pass_on(reply.clone(), goes_on) && goes_on) {
            return or_alerted(exit_code(&reply));
        }
        call = cli
            .stream(Wait { session: reply.session, timeout_ms: Some(time_left_ms()), ..Wait::default() })
            .boxed_local();
    }
}

/// A fault may follow the command that causes it, or be on its way over the serial console when SSH has answered.
async fn add_late_alerts(cli: &Cli, reply: &mut Reply<JobReport>) {
    let Some(session) = reply.session.clone() else { return };
    let (quiet_ms, timeout_ms) = (Some(LATE_ALERT_MS), Some(4 * LATE_ALERT_MS));
    let late = cli.call(Wait { session: Some(session), quiet_ms, timeout_ms, ..Default::default() }).await;
    reply.alerts.extend(late.alerts);
    reply.events.extend(late.events);
}

/// Succeeds once the console is at a prompt again, which the next process then knows.
pub(super) async fn interrupt(cli: &Cli, target: String) -> u8 {
    cli.warn();
    let control = Control::new(Some(target), Action::Interrupt);
    let mut reply = cli.call(control).await;
    if reply.error.is_none() {
        let located = cli.call(FindPrompt { session: reply.session.clone() }).await;
        (reply.state, reply.error) = (located.state, located.error);
        reply.alerts.extend(located.alerts);
        reply.events.extend(located.events);
    }
    cli.conclude(&reply)
}

/// Ctrl-C is meant for the command. Any other signal is meant for us, and leaves it running.
async fn stop(cli: &Cli, signal: u8) -> u8 {
    if signal != INTERRUPTED {
        return signal;
    }
    // No reply may have named the session yet. Only this process's own jobs are listed.
    let listed = cli.look(List { kind: Some(ListKind::Sessions), session: None }).await;
    let session = listed.result.sessions.into_iter().flatten().find(|it| it.job.is_some()).map(|it| it.session);
    if session.is_some() {
        let control = Control { timeout_ms: Some(STOP_MS), ..Control::new(session, Action::Interrupt) };
        let reply = cli.call(control).await;
        if cli.is_json { _ = cli.conclude(&reply) } else { _ = pass_on(reply.map(|result| result.report), false) }
    }
    signal
}

/// Whether stdout has taken the output.
fn pass_on(mut reply: Reply<JobReport>, goes_on: bool) -> bool {
    // A terminal would hide a NUL, and a program such as `xargs -0` needs it as it is.
    let output = reply.result.output.printed();
    let is_shown = show(if io::stdout().is_terminal() { with_pictures(&output) } else { output });
    let is_plain = goes_on || matches!(reply.status, Some(Status::Done | Status::Closed)) && reply.error.is_none();
    if is_plain {
        // The others say how to follow the command, as this process does, or lead to a log that ends with it.
        reply.notes.retain(|note| note.hint().is_none());
    }
    if goes_on && reply.status == Some(Status::Running) {
        // The output is yet to start, so this is only the echo of what was typed.
        reply.result.job.last_shown = None;
    }
    let text = reply.text(&Person);
    (!is_plain).then_some(&text.status).into_iter().chain(&text.remarks).for_each(tell);
    is_shown
}
