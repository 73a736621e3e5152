//! Waiting for a prompt: listening first, and probing only when that can do no harm.

use std::time::Duration;

use boardhand_session::{Cause, Failure, Gate, JobKind};
use boardhand_triage::{Phase, Prompt, State};
use tokio::time::Instant;

use super::{Stop, left::still_running, probe::Reader};
use crate::{
    CTRL_U, Dialect, Goal, ms,
    talk::{Conversation, Verdict, crashed, sooner},
};

/// A countdown ticks once a second, so a longer silence is no countdown.
const LISTEN: Duration = ms(1300);
/// Silences after which a boot is taken to have ended at a prompt that we missed or do not know.
const FIRMWARE_SILENCE: Duration = ms(12_000);
const KERNEL_SILENCE: Duration = ms(5000);
/// A console that never stops printing is probed after this long all the same.
const CHATTER: Duration = ms(5000);
const BETWEEN_PROBES: Duration = ms(2500);
/// Probes that something has echoed. More would show nothing new.
const MAX_ECHOES: u32 = 4;

enum Finding {
    Prompt(Prompt),
    Reset,
    Crash,
    Silence,
    FullScreen,
}

/// One search for a prompt.
struct Search {
    goal: Option<Goal>,
    started_at: Instant,
    /// When the last probe went out, and how many signs of a reset there had been.
    probed: Option<(Instant, u64)>,
    /// Who was found to be reading then, and how many probes have been echoed.
    reader: Reader,
    echoes: u32,
    /// A prompt that led nowhere, by where the log ended.
    rejected_at: Option<u64>,
}

impl Conversation {
    /// Finds out where the console waits. A boot on the way is stopped only if `goal` is the bootloader.
    pub(crate) async fn locate(&mut self, goal: Option<Goal>) -> Result<Stop, Failure> {
        let mut search = Search {
            goal,
            started_at: Instant::now(),
            probed: None,
            reader: Reader::Silent,
            echoes: 0,
            rejected_at: None,
        };
        loop {
            self.rejoin().await?;
            match self.search(&mut search).await {
                Ok(Some(stop)) => return Ok(stop),
                Err(failure) if failure.cause != Cause::LinkLost => return Err(failure),
                Ok(None) | Err(_) => {}
            }
        }
    }

    async fn search(&mut self, search: &mut Search) -> Result<Option<Stop>, Failure> {
        self.forget().await?;
        self.check_line_is_empty()?;
        self.erase_unread_answer().await?;
        if self.memory.proven(self.snapshot()).is_some_and(Dialect::is_shell) && !self.snapshot().line.is_empty() {
            self.await_prompt().await?;
        }
        if let Some(dialect) = self.memory.proven(self.snapshot())
            && (dialect.is_shell() || self.memory.prompt.as_ref() == Some(&self.snapshot().line))
        {
            return Ok(Some(Stop::Ready(dialect)));
        }
        match self.until(self.time_left(), |talk| talk.finding(search)).await? {
            None if self.snapshot().state == State::Crashed => Err(crashed()),
            None => {
                Err(search.left_running(self).unwrap_or_else(|| Failure::new(Cause::NoPrompt, search.account(self))))
            }
            Some(Finding::Reset) => self.stop_autoboot().await,
            // A line that only looked like a panic must not block the console for good.
            Some(Finding::Crash) if self.has_pulse().await? => {
                self.session.confirm(State::Unknown, self.snapshot().end..self.snapshot().end);
                Ok(None)
            }
            Some(Finding::Crash) => Err(crashed()),
            Some(Finding::FullScreen) => Err(full_screen()),
            Some(Finding::Silence) if !self.has_terminal() => self.find_promptless_shell().await.map(Some),
            Some(Finding::Silence) => self.stir(search).await.map(|()| None),
            Some(Finding::Prompt(Prompt::Bootloader)) if search.has_stopped_boot(self) => {
                search.probed = None;
                self.interrupt_line(&self.snapshot().line.clone()).await?;
                self.boot_on().await.map(|()| None)
            }
            // Text that was sent raw and not entered can end like a prompt, and must not run with ours.
            Some(Finding::Prompt(prompt)) if self.is_half_typed() && prompt != Prompt::Password => {
                self.memory.cleared_inputs = self.snapshot().inputs;
                self.say(&CTRL_U.repeat(2)).await?;
                self.until(ms(1000), |talk| talk.after(talk.memory.pace.patience(), ())).await.map(|_| None)
            }
            Some(Finding::Prompt(prompt)) if search.reader != Reader::Drawn && self.may_be_commands_own(prompt) => {
                self.stir(search).await?;
                search.rejected_at = Some(self.snapshot().end).filter(|_| search.reader != Reader::Drawn);
                Ok(None)
            }
            Some(Finding::Prompt(prompt)) => {
                let stop = self.identify(prompt).await?;
                search.rejected_at =
                    stop.is_none().then(|| self.snapshot().end).filter(|_| prompt != Prompt::Continuation);
                Ok(stop)
            }
        }
    }

    fn is_half_typed(&self) -> bool {
        let is_text = self.snapshot().last_input.is_some_and(|last| !b"\r\n\x03\x04\x15".contains(&last));
        is_text && self.snapshot().inputs != self.memory.cleared_inputs
    }

    async fn stir(&mut self, search: &mut Search) -> Result<(), Failure> {
        let reset_signs = self.snapshot().reset_signs;
        search.reader = self.probe().await?;
        let is_echoed = search.reader != Reader::Silent;
        search.echoes += u32::from(is_echoed);
        search.probed = Some((Instant::now(), reset_signs));
        match search.left_running(self) {
            // It gets the time between two probes to end.
            Some(failure) if search.echoes > 1 => return Err(failure),
            None if search.reader == Reader::FullScreen => return Err(full_screen()),
            _ => {}
        }
        // Whoever gives a key has seen a challenge, and where nothing is echoed it cannot land in a shell.
        let is_blind = self.snapshot().phase == Phase::Settled(State::Unknown) && self.snapshot().line.is_empty();
        if !is_echoed
            && is_blind
            && let Some(key) = self.key.take_given()
        {
            self.send_key(key.trim(), &self.settings.locks.clone()).await?;
            self.note_passed(Gate::Lock { profile: String::new(), challenge: String::new(), resumed: true });
        }
        Ok(())
    }

    fn finding(&self, search: &Search) -> Verdict<Finding> {
        let snapshot = self.snapshot();
        let wants_bootloader = search.goal == Some(Goal::Bootloader);
        let prompt =
            snapshot.prompt.filter(|_| search.rejected_at != Some(snapshot.end) && self.memory.left_typed.is_none());
        match (prompt, snapshot.phase) {
            (Some(Prompt::Bootloader), Phase::Firmware) => self.after(ms(100), Finding::Prompt(Prompt::Bootloader)),
            (_, Phase::Stopping | Phase::Firmware) if wants_bootloader => self.now(Finding::Reset),
            // Someone may press the reset button.
            _ if snapshot.state == State::Crashed && wants_bootloader => None,
            _ if snapshot.state == State::Crashed => self.after_silence(ms(200), Finding::Crash),
            (Some(Prompt::Countdown), _) => None,
            (None | Some(Prompt::Unsure | Prompt::Continuation), Phase::Settled(_))
                if snapshot.modes.is_full_screen =>
            {
                Some((Finding::FullScreen, search.started_at + ms(1000)))
            }
            // The last prompt of a shell that is going down, unless it stays.
            (Some(prompt @ (Prompt::Shell | Prompt::Bootloader)), Phase::Stopping) => {
                self.after_silence(ms(30_000), Finding::Prompt(prompt))
            }
            (Some(prompt @ (Prompt::Unsure | Prompt::Question | Prompt::Pager)), _) => {
                self.after(ms(500), Finding::Prompt(prompt))
            }
            // Our probe has drawn it, and a console that keeps printing may give it no rest.
            (Some(Prompt::Shell), _) if search.reader == Reader::Drawn => self.now(Finding::Prompt(Prompt::Shell)),
            (Some(prompt), Phase::Kernel) => self.after(ms(200), Finding::Prompt(prompt)),
            (Some(prompt), _) => self.after(ms(30), Finding::Prompt(prompt)),
            (None, _) if !self.has_terminal() => {
                sooner(self.unfamiliar_prompt(search), self.after(self.promptless_silence(), Finding::Silence))
            }
            (None, _) => sooner(self.unfamiliar_prompt(search), self.time_to_probe(search)),
        }
    }

    /// A line of no known form is a prompt if a new program rests at it, or if a probe has drawn it.
    fn unfamiliar_prompt(&self, search: &Search) -> Verdict<Finding> {
        let snapshot = self.snapshot();
        let is_first = !self.is_serial_like() && snapshot.inputs == 0 && self.memory.left_typed.is_none();
        let is_plausible = snapshot.line.ends_with([' ', '#', '$', '>']) && !snapshot.line.trim().is_empty();
        // An editor draws a question as readily as a prompt.
        let is_question =
            snapshot.line.ends_with(": ") && self.session.port_memory().prompt.as_ref() != Some(&snapshot.line);
        let is_drawn = search.reader == Reader::Drawn && !is_question;
        let is_prompt = (is_first || is_drawn) && (is_plausible || self.settings.dialect.is_some());
        self.after(ms(1000), Finding::Prompt(Prompt::Unsure))
            .filter(|_| is_prompt && search.rejected_at != Some(snapshot.end))
    }

    fn time_to_probe(&self, search: &Search) -> Verdict<Finding> {
        let snapshot = self.snapshot();
        let is_new_program = !self.is_serial_like() && snapshot.phase == Phase::Settled(State::Unknown);
        // We have heard all since that line was entered, so its program is still running.
        let is_running = snapshot.is_answering && self.job().kind == JobKind::Command;
        if is_new_program || is_running || search.echoes >= MAX_ECHOES {
            return None;
        }
        let impatient = Some((Finding::Silence, search.started_at + CHATTER));
        let (silence, due) = match snapshot.phase {
            Phase::Stopping | Phase::Firmware => self.after_silence(FIRMWARE_SILENCE, Finding::Silence),
            Phase::Kernel | Phase::Crashed => self.after_silence(KERNEL_SILENCE, Finding::Silence),
            Phase::Settled(State::Unknown) => sooner(self.after_silence(LISTEN, Finding::Silence), impatient),
            Phase::Settled(_) => sooner(self.after(ms(500), Finding::Silence), impatient),
        }?;
        Some((silence, search.probed.map_or(due, |(at, _)| due.max(at + BETWEEN_PROBES))))
    }

    pub(super) fn needs_input(&self) -> Failure {
        Failure::new(
            Cause::NeedsInput,
            format!("the console is waiting for an answer to `{}`", self.snapshot().line.trim()),
        )
    }
}

impl Search {
    /// Whether a probe waited in the line while the board was off, and then stopped its countdown.
    fn has_stopped_boot(&self, talk: &Conversation) -> bool {
        let has_booted_since = self.probed.is_some_and(|(_, reset_signs)| reset_signs != talk.snapshot().reset_signs);
        self.goal != Some(Goal::Bootloader) && has_booted_since && talk.snapshot().countdown.is_some()
    }

    /// A board that is booting echoes too, and whatever was left running there is gone.
    fn left_running(&self, talk: &Conversation) -> Option<Failure> {
        let is_reading = matches!(self.reader, Reader::Program | Reader::FullScreen | Reader::Editor);
        let is_settled = matches!(talk.snapshot().phase, Phase::Settled(_));
        talk.left_running().filter(|_| is_reading && is_settled).map(|command| still_running(&command))
    }

    fn account(&self, talk: &Conversation) -> String {
        let account = match (talk.snapshot().state, self.probed, self.reader) {
            (State::Booting, ..) => return "no prompt came in time: the board is still booting".into(),
            (_, None, _) => "no prompt came in time",
            (.., Reader::Silent) if !talk.settings.has_echo => {
                "no prompt came, and a console without echo is probed only with `probe`"
            }
            (.., Reader::Silent) => {
                "no prompt came, and a blank was not echoed: this is a password prompt, a busy bootloader or a dead line"
            }
            (.., Reader::Drawn) => "no prompt came, though input is echoed: a program is running",
            _ => {
                "no prompt came, though input is echoed: a program may be reading, so Enter was not pressed. \
                 If this is only a prompt, such as dash's, send Enter yourself, or set `probe: \"\\r\"` in the config"
            }
        };
        let left = talk.left_running().map(|command| format!("; `{command}` was left running here"));
        account.to_owned() + &left.unwrap_or_default()
    }
}

fn full_screen() -> Failure {
    Failure::new(Cause::NeedsInput, "a full-screen program is running, which would take a command for keys")
}
