//! What can be done to a link besides sending bytes.

use std::time::Duration;

use boardhand_config::LineSequence;
use boardhand_console::Cursor;
use boardhand_dialect::find_baud;
use boardhand_link::Signal;
use boardhand_session::JobKind;
use tokio::time::Instant;

use super::{
    open::{Need, terminal_size},
    wait::Condition,
};
use crate::{
    Code, Error, Reply, Status,
    entry::Entry,
    errand::play,
    lab::Visit,
    limits::{self, BREAK_MS},
    request::{Action, Control},
};

/// The longest break, and the longest sequence of modem lines.
const MAX_HOLD_MS: u64 = 30_000;
/// The kernel names SysRq in the first line of its answer.
const SYSRQ_ANSWER_BYTES: Cursor = 256;
const RUBOUT: &[u8] = b"\x7f";

impl Visit<'_> {
    pub(crate) async fn control(
        &mut self,
        Control { session, action, value, timeout_ms }: Control,
    ) -> Result<Reply, Error> {
        if let Some(errand) = self.untold_errand(session.as_deref()).filter(|errand| errand.ending().is_none()) {
            match action {
                Action::Interrupt => {
                    let deadline = Instant::now() + limits::wait("timeout_ms", timeout_ms.unwrap_or(3000))?;
                    errand.cancelled.cancel();
                    let note =
                        errand.is_cycling().then_some("A power cycle is finished, so that the board is not left off.");
                    return Ok(note.into_iter().fold(self.await_errand(&errand, deadline).await, Reply::note));
                }
                Action::Reclaim => self.lab.errands.check_idle(&errand.plan.board)?,
                _ => {}
            }
        }
        let session = if action == Action::Interrupt { self.session_of_transfer(session) } else { session };
        let entry = self.session(session.as_deref(), Need::Link).await?;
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
            _ => self.leave_to_person(&entry)?,
        }
        match action {
            Action::Interrupt => return self.interrupt(&entry, timeout_ms.unwrap_or(3000)).await,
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
                return self.press_sysrq_key(&entry, key).await;
            }
            Action::Lines => {
                let sequence: LineSequence = value.parse().map_err(|_| expected(LineSequence::FORM))?;
                let length = sequence.length().as_millis().try_into().unwrap_or(u64::MAX);
                limits::check("the sequence's length in milliseconds", length, MAX_HOLD_MS)?;
                play(uart()?, &sequence, &self.lab.errands.leaving).await?;
            }
            Action::Baud if value.eq_ignore_ascii_case("auto") => {
                let deadline = Instant::now() + limits::wait("timeout_ms", timeout_ms.unwrap_or(30_000))?;
                let found = find_baud(session, uart()?, deadline).await?;
                let reply = match found {
                    Some(baud) => Reply::of(Status::Done).note(format!("The board prints text at {baud} baud, and the port is set to that.")),
                    None => Reply::of(Status::Timeout).note("No rate gave text, so the port is as it was. The board has to be printing: reset it meanwhile."),
                };
                return Ok(Reply { baud: Some(uart()?.baud()), ..reply });
            }
            Action::Baud => {
                uart()?.set_baud(value.parse().map_err(|_| expected("a baud rate, or auto"))?).await?;
                return Ok(Reply { baud: Some(uart()?.baud()), ..Reply::of(Status::Done) });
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
                return self.await_quiet(&entry).await;
            }
            Action::Release => session.release().await,
            Action::Reclaim => session.reclaim().await?,
        }
        Ok(Reply::of(Status::Done))
    }

    /// An agent may not change a port or its board under a person's hands.
    pub(super) fn leave_to_person(&self, entry: &Entry) -> Result<(), Error> {
        if self.caller.is_person() { Ok(()) } else { Ok(entry.session().leave_to_person()?) }
    }

    async fn interrupt(&self, entry: &Entry, timeout_ms: u64) -> Result<Reply, Error> {
        let timeout = limits::wait("timeout_ms", timeout_ms)?;
        match entry.running_job() {
            Some(job) if job.progress().output.is_some() && job.kind == JobKind::Command => {
                press_ctrl_c(entry).await?;
                Ok(self.await_job(entry, &job, entry.unread(self.caller), Instant::now(), timeout).await)
            }
            Some(job) if job.kind == JobKind::Transfer && job.progress().committed_at.is_some() => {
                Ok(self.cancel_transfer(entry, &job, timeout).await)
            }
            // The job is ours, not the board's: a boot, a login or the wait for a key.
            Some(job) => {
                job.abandoned.cancel();
                job.ended().await;
                entry.has_told_end(self.caller, &job);
                let reply = self.report_since(entry, Status::Done, Cursor::MAX, Duration::ZERO).await;
                Ok(reply.note(format!("Gave up `{}`; nothing was sent to the board.", job.label)))
            }
            None => {
                press_ctrl_c(entry).await?;
                self.await_quiet(entry).await
            }
        }
    }

    /// A server may drop a break and not say so, and a board may not heed one. Then the key is echoed.
    async fn press_sysrq_key(&self, entry: &Entry, key: u8) -> Result<Reply, Error> {
        let (session, before) = (entry.session(), entry.session().snapshot().end);
        session.send(&[key]).await?;
        let reply = self.await_quiet(entry).await?;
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
    async fn await_quiet(&self, entry: &Entry) -> Result<Reply, Error> {
        let mut reply =
            self.await_condition(entry, entry.unread(self.caller), Condition::new(None, Some(300), 2000)?).await;
        if matches!(reply.status, Some(Status::Quiet | Status::Timeout)) {
            reply.status = Some(Status::Done);
        }
        Ok(reply)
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
            .with_hint("Wait with console_wait, or end the link with console_close.")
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
