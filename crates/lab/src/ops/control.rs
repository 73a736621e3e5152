//! What can be done to a link besides sending bytes.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use boardhand_api::{Code, CommandStatus, Error, Hint, JobReport, OperationResult, Reply, Status, text::Parts};
use boardhand_config::LineSequence;
use boardhand_console::Cursor;
use boardhand_dialect::find_baud;
use boardhand_link::Signal;
use boardhand_session::{Job, JobKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tokio::time::Instant;

use crate::{
    context::Context,
    jobs::{self, Condition, Saving},
    limits::{self, BREAK_MS},
    operation::Operation,
    power::play,
    registry::Entry,
    report::Selection,
    sessions::{self, Need, terminal_size},
};

/// The longest break, and the longest sequence of modem lines.
const MAX_HOLD_MS: u64 = 30_000;
/// How long an interrupted test is waited for.
const CLEANUP_MS: u64 = 30_000;
/// The kernel names SysRq in the first line of its answer.
const SYSRQ_ANSWER_BYTES: Cursor = 256;
const RUBOUT: &[u8] = b"\x7f";

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Control {
    /// Or a board.
    pub session: Option<String>,
    /// interrupt sends Ctrl-C. release frees the port for another program until reclaim.
    pub action: Action,
    /// break: milliseconds. sysrq: its key. lines: "dtr=0 rts=1, 100ms, rts=0" (1 asserts). baud: a rate, or auto to find it while the board prints. resize: 120x40. signal: TERM, KILL, ...
    pub value: Option<String>,
    /// As for {run}.
    pub grep: Option<String>,
    /// As for {run}.
    pub tail: Option<u32>,
    /// Default 3000; 30000 for baud auto.
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Interrupt,
    Break,
    Sysrq,
    Lines,
    Baud,
    Resize,
    Signal,
    Release,
    Reclaim,
}

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct ControlResult {
    /// The port's rate, after `baud`.
    pub baud: Option<u32>,
    #[serde(flatten)]
    pub report: JobReport,
}

impl Control {
    pub fn new(session: Option<String>, action: Action) -> Self {
        Self { session, action, value: None, grep: None, tail: None, timeout_ms: None }
    }
}

#[async_trait]
impl Operation for Control {
    const NAME: &'static str = "control";
    type Output = ControlResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        Selection::new(self.grep.as_deref(), self.tail)?;
        sessions::check_name(cx, self.session.as_deref())
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<ControlResult>, Error> {
        let Self { session, action, value, grep, tail, timeout_ms } = self;
        cx.selection = Selection::new(grep.as_deref(), tail)?;
        let test = jobs::unreported_test(cx, session.as_deref());
        if let Some(test) = test.filter(|test| action == Action::Interrupt && test.is_running()) {
            let timeout = limits::wait("timeout_ms", timeout_ms.unwrap_or(CLEANUP_MS))?;
            test.cancelled.cancel();
            return Ok(jobs::follow_test(cx, &test, timeout).await.map(Into::into));
        }
        if let Some(job) = jobs::unreported_power_job(cx, session.as_deref()).filter(|job| job.ending().is_none()) {
            match action {
                Action::Interrupt => {
                    let deadline = Instant::now() + limits::wait("timeout_ms", timeout_ms.unwrap_or(3000))?;
                    job.cancelled.cancel();
                    let note =
                        job.is_cycling().then_some("A power cycle is finished, so that the board is not left off.");
                    return Ok(jobs::follow_power_job(cx, &job, deadline).await.with_notes(note).map(Into::into));
                }
                Action::Reclaim => cx.lab.power_jobs.check_idle(&job.plan.board)?,
                _ => {}
            }
        }
        let session = if action == Action::Interrupt { jobs::session_of_transfer(cx, session) } else { session };
        let entry = sessions::find_even_halted(cx, session.as_deref(), Need::Link).await?;
        if matches!(action, Action::Interrupt | Action::Sysrq | Action::Break) {
            sessions::check_answers(cx, &entry)?;
        }
        let (session, link) = (entry.session(), entry.session().snapshot().link);
        let lacks = |what: &str| match link.why_down() {
            Some(why) => Error::new(Code::Disconnected, why),
            None => Error::new(Code::Unsupported, format!("this needs {what}, and {} is none", session.name())),
        };
        let uart = || link.uart().ok_or_else(|| lacks("a serial port"));
        let terminal =
            || link.terminal().ok_or_else(|| lacks("a terminal that can be controlled, as over SSH or locally"));
        let value = value.as_deref().map(str::trim).unwrap_or_default();
        let expected = |form: &str| Error::invalid(format!("for this action `value` is {form}, not `{value}`"));

        match action {
            Action::Interrupt | Action::Reclaim => {}
            // Its key would be refused, and the person's next one would take its place.
            Action::Sysrq => session.leave_to_person()?,
            _ => jobs::leave_to_person(cx, &entry)?,
        }
        match action {
            Action::Interrupt => return Ok(interrupt(cx, &entry, timeout_ms.unwrap_or(3000)).await?.map(Into::into)),
            Action::Break => {
                let length = if value.is_empty() { Some(BREAK_MS) } else { milliseconds(value) };
                let length = length.ok_or_else(|| expected("a length in milliseconds"))?;
                limits::check("a break's length in milliseconds", length, MAX_HOLD_MS)?;
                uart()?.send_break(Duration::from_millis(length)).await?;
            }
            Action::Sysrq => {
                let [key @ (b'0'..=b'9' | b'a'..=b'z')] = value.to_ascii_lowercase().into_bytes()[..] else {
                    return Err(expected("one letter or digit, such as h for help"));
                };
                uart()?.send_break(Duration::from_millis(BREAK_MS)).await?;
                return Ok(press_sysrq_key(cx, &entry, key).await?.map(Into::into));
            }
            Action::Lines => {
                let sequence: LineSequence = value.parse().map_err(|_| expected(LineSequence::FORM))?;
                let length = sequence.length().as_millis().try_into().unwrap_or(u64::MAX);
                limits::check("the sequence's length in milliseconds", length, MAX_HOLD_MS)?;
                play(uart()?, &sequence, &cx.lab.power_jobs.leaving).await?;
            }
            Action::Baud if value.eq_ignore_ascii_case("auto") => {
                let deadline = Instant::now() + limits::wait("timeout_ms", timeout_ms.unwrap_or(30_000))?;
                let found = find_baud(session, uart()?, deadline).await?;
                let reply = match found {
                Some(baud) => Reply::of(Status::Done).note(format!("The board prints text at {baud} baud, and the port is set to that.")),
                None => Reply::of(Status::Timeout).note("No rate gave text, so the port is as it was. The board has to be printing: reset it meanwhile."),
            };
                return Ok(Reply { result: ControlResult::at(uart()?.baud()), ..reply });
            }
            Action::Baud => {
                uart()?.set_baud(value.parse().map_err(|_| expected("a baud rate, or auto"))?).await?;
                return Ok(Reply::done(ControlResult::at(uart()?.baud())));
            }
            Action::Resize => {
                let sides = value
                    .split_once(['x', 'X', ',', ' '])
                    .and_then(|(cols, rows)| cols.trim().parse().ok().zip(rows.trim().parse().ok()));
                let (cols, rows) = sides.ok_or_else(|| expected("COLSxROWS, such as 120x40"))?;
                let size = terminal_size(cols, rows)?;
                // A serial line cannot tell the other side, so there only our own screen changes.
                if !session.endpoint().was_running() {
                    terminal()?.resize(size).await?;
                }
                session.set_size(size);
            }
            Action::Signal => {
                terminal()?
                    .signal(signal(value).ok_or_else(|| expected("HUP, INT, QUIT, KILL, USR1, USR2 or TERM"))?)
                    .await?;
                entry.running_job().inspect(|job| job.interrupt());
                return Ok(await_quiet(cx, &entry).await?.map(Into::into));
            }
            Action::Release => session.release().await,
            Action::Reclaim => session.reclaim().await?,
        }
        Ok(Reply::of(Status::Done))
    }
}

impl ControlResult {
    fn at(baud: u32) -> Self {
        Self { baud: Some(baud), ..Self::default() }
    }
}

impl OperationResult for ControlResult {
    fn describe(&self, parts: &mut Parts) {
        parts.settings.extend(self.baud.map(|baud| format!("baud {baud}")));
        self.report.describe(parts);
    }

    fn command(&self) -> Option<&CommandStatus> {
        self.report.command()
    }
}

impl From<JobReport> for ControlResult {
    fn from(report: JobReport) -> Self {
        Self { baud: None, report }
    }
}

async fn interrupt(cx: &mut Context<'_>, entry: &Entry, timeout_ms: u64) -> Result<Reply<JobReport>, Error> {
    let timeout = limits::wait("timeout_ms", timeout_ms)?;
    match entry.running_job() {
        Some(job) if job.progress().output.is_some() && job.kind == JobKind::Command => {
            press_ctrl_c(entry).await?;
            let saving = Saving::of_unreported(cx, entry);
            cx.selection.is_saved = saving.is_some();
            let mut reply = jobs::follow(cx, entry, &job, entry.unread(cx.caller), Instant::now(), timeout).await;
            if let Some(saving) = saving {
                saving.tell(cx, &mut reply).await;
            }
            Ok(reply)
        }
        Some(job) if job.kind == JobKind::Transfer && job.progress().committed_at.is_some() => {
            Ok(cancel_transfer(cx, entry, &job, timeout).await)
        }
        // The job is ours, not the board's: a boot, a login or the wait for a key.
        Some(job) => {
            job.abandoned.cancel();
            job.ended().await;
            entry.mark_end_reported(cx.caller, &job);
            let reply = jobs::report_since(cx, entry, Status::Done, Cursor::MAX, Duration::ZERO).await;
            Ok(reply.note(format!("Gave up `{}`; nothing was sent to the board.", job.label)))
        }
        None => {
            press_ctrl_c(entry).await?;
            await_quiet(cx, entry).await
        }
    }
}

/// A server may drop a break and not say so, and a board may not heed one. Then the key is echoed.
async fn press_sysrq_key(cx: &Context<'_>, entry: &Entry, key: u8) -> Result<Reply<JobReport>, Error> {
    let (session, before) = (entry.session(), entry.session().snapshot().end);
    session.send(&[key]).await?;
    let reply = await_quiet(cx, entry).await?;
    let (_, answer) = session.with_log(|log| log.read(before..before + SYSRQ_ANSWER_BYTES));
    if answer.first() != Some(&key) || String::from_utf8_lossy(&answer).to_lowercase().contains("sysrq") {
        return Ok(reply);
    }
    session.send(RUBOUT).await?;
    let error = Error::new(Code::Unsupported, "the board took the key for plain input, so it has been erased")
        .with_hint("Check that the link passes a break on, and that the kernel has SysRq on its serial console.");
    Ok(Reply { status: None, error: Some(error), ..reply })
}

/// What the board says in answer to a control.
async fn await_quiet(cx: &Context<'_>, entry: &Entry) -> Result<Reply<JobReport>, Error> {
    let mut reply =
        jobs::await_condition(cx, entry, entry.unread(cx.caller), Condition::new(None, Some(300), 2000)?).await;
    if matches!(reply.status, Some(Status::Quiet | Status::Timeout)) {
        reply.status = Some(Status::Done);
    }
    Ok(reply)
}

/// To be cancelled is what was asked for, so it is no error here.
async fn cancel_transfer(cx: &Context<'_>, entry: &Entry, job: &Arc<Job>, wait: Duration) -> Reply<JobReport> {
    job.interrupt();
    let mut reply = jobs::follow(cx, entry, job, 0, Instant::now(), wait).await;
    match reply.error.take_if(|error| error.code == Code::Cancelled) {
        Some(error) => Reply { status: Some(Status::Done), ..reply }.note(format!("Not copied: {}.", error.message)),
        None => reply,
    }
}

/// With no terminal to make a signal of that byte, it would only be input.
async fn press_ctrl_c(entry: &Entry) -> Result<(), Error> {
    let (session, link) = (entry.session(), entry.session().snapshot().link);
    if session.endpoint().has_terminal() || link.why_down().is_some() {
        return Ok(session.send(b"\x03").await?);
    }
    let lack = || {
        Error::new(Code::Unsupported, format!("{} has no terminal, so nothing there heeds Ctrl-C", session.name()))
            .with_hint(Hint::WaitOrClose)
    };
    link.terminal().ok_or_else(lack)?.signal(Signal::Int).await?;
    entry.running_job().inspect(|job| job.interrupt());
    Ok(())
}

fn milliseconds(text: &str) -> Option<u64> {
    text.trim_end_matches("ms").trim().parse().ok()
}

fn signal(name: &str) -> Option<Signal> {
    Some(match name.to_ascii_uppercase().trim_start_matches("SIG") {
        "HUP" | "1" => Signal::Hup,
        "INT" | "2" => Signal::Int,
        "QUIT" | "3" => Signal::Quit,
        "KILL" | "9" => Signal::Kill,
        "USR1" => Signal::Usr1,
        "USR2" => Signal::Usr2,
        "TERM" | "15" => Signal::Term,
        _ => return None,
    })
}
