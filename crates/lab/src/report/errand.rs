//! The reply about an errand: what its program printed, and the boot that followed.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use boardhand_console::{Cursor, Excerpt};
use boardhand_session::{Snapshot, Watch};
use boardhand_triage::{Phase, Prompt, State};
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    Reply, Status,
    entry::Entry,
    errand::{Effect, Errand, Step},
    lab::Visit,
};

const PROMPT_REST: Duration = Duration::from_millis(300);
/// A bootloader or a kernel that is this quiet has stopped, or has moved to another console.
const BOOT_SILENCE: Duration = Duration::from_secs(15);
/// Firmware that is not recognised is listened to for this long, or until it pauses.
const LISTEN: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(2);
/// Long enough to see a program start, even when the caller will not wait at all.
const TO_START: Duration = Duration::from_millis(250);

impl Visit<'_> {
    /// The errand of the board that `name` stands for, unless its end is known.
    pub(crate) fn untold_errand(&self, name: Option<&str>) -> Option<Arc<Errand>> {
        let errand = self.lab.errands.last(&self.board(name).ok()?.name)?;
        let is_latest = |console: &Arc<Entry>| console.running_job().is_none() || errand.ending().is_none();
        (errand.is_untold.load(Relaxed) && errand.plan.console.as_ref().is_none_or(is_latest)).then_some(errand)
    }

    pub(crate) async fn await_errand(&mut self, errand: &Errand, deadline: Instant) -> Reply {
        errand.is_untold.store(true, Relaxed);
        self.entry.clone_from(&errand.plan.console);
        let ending = timeout_at(deadline.max(Instant::now() + TO_START), errand.ended()).await.ok().flatten();
        let has_program =
            errand.plan.steps.iter().any(|step| matches!(step, Step::Run(_) | Step::Lend(_) | Step::Farm(_)));
        let program_output = has_program.then(|| errand.output());
        let Some(ending) = ending else {
            let note = format!("`{}` is still running. Follow it with console_wait.", errand.plan.label);
            return Reply { program_output, ..Reply::of(Status::Running) }.note(note);
        };
        let status = ending.error.is_none().then_some(Status::Done);
        let mut reply = Reply {
            status,
            exit_code: ending.exit_code,
            error: ending.error.clone(),
            program_output,
            ..Reply::default()
        };
        let boots = ending.failure().is_none() && errand.plan.effect != Effect::SwitchesOff;
        if let Some(console) = self.console_after(errand, boots, deadline).await {
            if boots {
                reply.notes.extend(await_boot(&console, errand, ending.at, deadline).await.map(Into::into));
            }
            let has_crashed = boots && console.state() == State::Crashed;
            reply.status = reply.status.map(|status| if has_crashed { Status::Crashed } else { status });
            let excerpt = if has_crashed { Excerpt::tail(self.budget() / 2) } else { Excerpt::new(self.budget() / 3) };
            self.show_history(&console, console.unread(self.caller)..Cursor::MAX, excerpt, &mut reply);
        }
        errand.is_untold.store(false, Relaxed);
        reply
    }

    /// A port that is powered by its board comes only with the boot.
    async fn console_after(&mut self, errand: &Errand, boots: bool, deadline: Instant) -> Option<Arc<Entry>> {
        if errand.plan.console.is_some() || !boots {
            return errand.plan.console.clone();
        }
        let (board, deadline) = (self.board(Some(&errand.plan.board)).ok()?, deadline.min(Instant::now() + LISTEN));
        loop {
            match self.console_of(&board).await {
                Err(error) if error.code == crate::Code::NotFound && Instant::now() < deadline => {
                    sleep(PROMPT_REST / 6).await
                }
                console => return console.ok().flatten(),
            }
        }
    }
}

/// Waits until the boot has come to something. Returns a remark if it has not.
async fn await_boot(console: &Entry, errand: &Errand, from: Instant, deadline: Instant) -> Option<&'static str> {
    let (session, since) = (console.session(), errand.since);
    let mut watch = Watch::new(session, since);
    let remark = loop {
        watch.skip();
        let (due, remark) = outlook(&watch.snapshot, since, from);
        if due.min(deadline) <= Instant::now() {
            break if due <= deadline {
                remark
            } else {
                Some("The board is still booting. board_enter waits for its shell.")
            };
        }
        timeout_at(due.min(deadline), watch.changed()).await.ok();
    };
    // Nothing that is known has come, so whatever is there now is not on its way down any more.
    if Instant::now() < deadline && watch.snapshot.phase == Phase::Stopping && watch.snapshot.end > since {
        session.confirm(State::Unknown, watch.snapshot.end..watch.snapshot.end);
    }
    remark
}

/// When to stop waiting unless more arrives, and what to say then.
fn outlook(snapshot: &Snapshot, since: Cursor, from: Instant) -> (Instant, Option<&'static str>) {
    let (has_spoken, heard_at) = (snapshot.end > since, snapshot.heard_at.max(from));
    let is_at_prompt = snapshot.prompt.is_some_and(|prompt| !matches!(prompt, Prompt::Countdown | Prompt::Unsure));
    match snapshot.phase {
        _ if snapshot.link.why_down().is_some() => (from + BOOT_SILENCE, Some("The console's port has not come back.")),
        _ if !has_spoken => (heard_at + LISTEN, Some("The console has printed nothing since.")),
        _ if is_at_prompt && snapshot.line_start >= since => (snapshot.text_at + PROMPT_REST, None),
        Phase::Crashed => (heard_at + PROMPT_REST, None),
        Phase::Firmware | Phase::Kernel => {
            (heard_at + BOOT_SILENCE, Some("The boot has gone silent before any prompt."))
        }
        Phase::Stopping | Phase::Settled(_) => ((heard_at + PAUSE).min(from + LISTEN), None),
    }
}
