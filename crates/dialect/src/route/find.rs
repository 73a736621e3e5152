//! Waiting for a prompt: listening first, and probing only when that can do no harm.

use std::time::Duration;

use boardhand_profile::ProfileDialect;
use boardhand_session::{AccessStep, Cause, Failure, JobKind};
use boardhand_triage::{Phase, Prompt, State};
use tokio::time::Instant;

use super::{
    Waypoint,
    autoboot::stop_autoboot,
    buried_gate::buried_gate,
    failed_boot,
    identify::identify,
    pipe::{check_line_is_empty, find_promptless_shell, promptless_silence},
    port_memory::{left_running, may_be_commands_own, still_running, was_left_at_shell},
    probe::{Reader, known_firmware, probe, take_answering_modem, take_likely_modem},
    unknown::suggest_profile,
};
use crate::{
    CTRL_U,
    console::Goal,
    conversation::{Conversation, Decision, crashed, sooner},
    debug,
    dialects::{DEFAULT_BOOTLOADER, FALLBACK, greet_modem, recognise_profile},
    follow::is_kernel_alive,
    line_editor::{LineEditor, echo_timeout, empty_line, erase_unread_answer, interrupt_line, is_standalone},
    lock::send_key,
    prompt_shape::has_clock,
    timing::{
        BEFORE_PROBE, BETWEEN_PROBES, BUSY_CONSOLE_LIMIT, CLOCK_PROMPT_QUIET, COUNTDOWN_SILENCE, CRASH_QUIET,
        ERASE_LIMIT, FIRMWARE_SILENCE, FULL_SCREEN_GRACE, KERNEL_SILENCE, ODD_PROMPT_QUIET, PANIC_TRACE, PROMPT_QUIET,
        QUESTION_QUIET, SHELL_PROMPT_QUIET, SHUTDOWN_SILENCE, UNKNOWN_PROMPT_QUIET, UNSURE_PROMPT_QUIET,
    },
};

/// After this many echoed probes, more would show nothing new.
const MAX_ECHOES: u32 = 4;

enum Finding {
    Prompt(Prompt),
    Reset,
    Crash,
    FailedBoot,
    Silence,
    FullScreen,
}

/// How many raw sends there had been when the line was last emptied of their text.
#[derive(Clone, Default)]
struct ClearedInputs(u64);

/// One search for a prompt.
struct Search {
    goal: Option<Goal>,
    started_at: Instant,
    /// When the last probe went out, and how many signs of a reset there had been.
    probed: Option<(Instant, u64)>,
    /// Who was found to be reading then, and how many probes have been echoed.
    reader: Reader,
    echoes: u32,
    /// Where the log ended at a prompt that turned out to be none.
    rejected_at: Option<u64>,
    /// The lines that the last two probes have drawn.
    drawn: [Option<String>; 2],
}

/// Finds out where the console waits. A boot on the way is stopped only if `goal` is the bootloader.
pub(super) async fn locate(c: &mut Conversation, goal: Option<Goal>) -> Result<Waypoint, Failure> {
    let mut search = Search {
        goal,
        started_at: Instant::now(),
        probed: None,
        reader: Reader::Silent,
        echoes: 0,
        rejected_at: None,
        drawn: [None, None],
    };
    loop {
        c.rejoin().await?;
        match search_once(c, &mut search).await {
            Ok(Some(waypoint)) => return Ok(waypoint),
            Err(failure) if failure.cause != Cause::LinkLost => return Err(failure),
            Ok(None) | Err(_) => {}
        }
    }
}

/// Whether the console waits at a POSIX shell.
pub(crate) async fn find_shell(c: &mut Conversation) -> Result<bool, Failure> {
    Ok(matches!(locate(c, None).await?, Waypoint::Ready(dialect) if dialect.shell_id().is_some()))
}

async fn search_once(c: &mut Conversation, search: &mut Search) -> Result<Option<Waypoint>, Failure> {
    c.catch_up().await?;
    check_line_is_empty(c)?;
    erase_unread_answer(c).await?;
    if c.dialect().is_some_and(|dialect| dialect.is_shell()) && !c.snapshot().line.is_empty() {
        c.await_prompt().await?;
    }
    if let Some(dialect) = c.dialect()
        && (dialect.is_shell() || c.is_at_known_prompt() || (dialect == FALLBACK && is_only_buried(c)))
    {
        debug!("still at {}: nothing has happened since it was identified", dialect.title());
        return Ok(Some(Waypoint::Ready(dialect)));
    }
    if let Some(modem) = c.snapshot().profile.clone().filter(|profile| profile.is_promptless()) {
        let mute = || Failure::new(Cause::NoPrompt, format!("nothing here answers as `{}` does", modem.name));
        match greet_modem(c, &modem).await? {
            Some(dialect) => return Ok(Some(Waypoint::Ready(dialect))),
            None if c.time_left().is_zero() => return Err(mute()),
            None if c.snapshot().prompt.is_none() => return c.pause(BETWEEN_PROBES).await.map(|()| None),
            None => {}
        }
    }
    if let Some(modem) = take_answering_modem(c) {
        return Ok(greet_modem(c, &modem).await?.map(Waypoint::Ready));
    }
    let finding = c.until(c.time_left(), |c| next_finding(c, search)).await?;
    log_finding(c, finding.as_ref());
    match finding {
        None if c.snapshot().state == State::Crashed => Err(crashed()),
        None => Err(search.left_running(c).unwrap_or_else(|| Failure::new(Cause::NoPrompt, search.describe(c)))),
        Some(Finding::Reset) => stop_autoboot(c).await,
        // A line that only looked like a panic must not block the console for good.
        Some(Finding::Crash) if is_kernel_alive(c).await? => {
            c.session().confirm(State::Unknown, c.snapshot().end..c.snapshot().end);
            Ok(None)
        }
        Some(Finding::Crash) => Err(failed_boot::explain(c, crashed())),
        Some(Finding::FailedBoot) => {
            Err(failed_boot::explain(c, Failure::new(Cause::BootFailed, "the boot has failed")))
        }
        Some(Finding::FullScreen) => Err(full_screen()),
        Some(Finding::Silence) if !c.has_terminal() => find_promptless_shell(c).await.map(Some),
        Some(Finding::Silence) if let Some(gate) = buried_gate(c) => Ok(Some(gate)),
        Some(Finding::Silence) => {
            send_probe(c, search).await?;
            match take_likely_modem(c, search.reader) {
                Some(modem) => Ok(greet_modem(c, &modem).await?.map(Waypoint::Ready)),
                None => Ok(None),
            }
        }
        Some(Finding::Prompt(Prompt::Bootloader)) if search.has_stopped_boot(c) => {
            debug!("our own probe has stopped the countdown; resuming the boot");
            search.probed = None;
            interrupt_line(c, &c.snapshot().line.clone()).await?;
            if let Some(boot) = DEFAULT_BOOTLOADER.boot() {
                boot.resume(c).await?;
            }
            Ok(None)
        }
        // Text that was sent raw and not entered can end like a prompt, and must not run with ours.
        Some(Finding::Prompt(prompt)) if is_half_typed(c) && prompt != Prompt::Password => {
            debug!("raw input has left text in the line; sending Ctrl-U");
            c.state_mut::<ClearedInputs>().0 = c.snapshot().inputs;
            if c.snapshot().profile.as_ref().is_some_and(|profile| profile.basic_editor) {
                return empty_line(c).await.map(|_| None);
            }
            c.send(&CTRL_U.repeat(2)).await?;
            c.until(ERASE_LIMIT, |c| c.after(echo_timeout(c), ())).await.map(|_| None)
        }
        Some(Finding::Prompt(prompt)) if search.reader != Reader::Drawn && may_be_commands_own(c, prompt) => {
            debug!("a command that was left running may have printed that, so it is probed");
            send_probe(c, search).await?;
            search.rejected_at = Some(c.snapshot().end).filter(|_| search.reader != Reader::Drawn);
            Ok(None)
        }
        Some(Finding::Prompt(prompt)) => {
            let waypoint = identify(c, prompt).await?;
            search.rejected_at =
                waypoint.is_none().then(|| c.snapshot().end).filter(|_| prompt != Prompt::Continuation);
            if waypoint == Some(Waypoint::Ready(FALLBACK)) {
                recognise_profile(c).await?;
            }
            Ok(waypoint)
        }
    }
}

/// Whether a firmware has only printed more after the prompt at which its last command ended.
fn is_only_buried(c: &Conversation) -> bool {
    let editor = c.state::<LineEditor>();
    let is_same = editor.line_start.is_some() && editor.profile == c.snapshot().profile;
    is_same && is_standalone(c) && c.snapshot().prompt.is_none() && c.snapshot().line.is_empty()
}

fn log_finding(c: &Conversation, finding: Option<&Finding>) {
    let snapshot = c.snapshot();
    match finding {
        // Unfinished raw input may be a piece of a secret.
        Some(Finding::Prompt(kind)) if is_half_typed(c) => debug!("raw input ends in the form of a prompt ({kind:?})"),
        Some(Finding::Prompt(kind)) => {
            debug!("the output has stopped at {:?}, which has the form of a prompt ({kind:?})", snapshot.line);
        }
        Some(Finding::Reset) => debug!("the board is going down or running its firmware"),
        Some(Finding::Crash) => debug!("the last output looks like a crash"),
        Some(Finding::FailedBoot) => debug!("the boot has failed"),
        Some(Finding::Silence) => debug!("no prompt has come by itself"),
        Some(Finding::FullScreen) => debug!("a full-screen program has the console"),
        None => debug!("no prompt has come before the deadline; the board's state is {:?}", snapshot.state),
    }
}

pub(super) fn is_half_typed(c: &Conversation) -> bool {
    let is_text = c.snapshot().last_input.is_some_and(|last| !b"\r\n\x03\x04\x15".contains(&last));
    is_text && c.snapshot().inputs != c.state::<ClearedInputs>().0
}

async fn send_probe(c: &mut Conversation, search: &mut Search) -> Result<(), Failure> {
    let reset_signs = c.snapshot().reset_signs;
    search.reader = probe(c).await?;
    debug!("the probe shows {}", search.reader.meaning());
    let is_echoed = !matches!(search.reader, Reader::Silent | Reader::MayBeModem);
    search.drawn = [search.drawn[1].take(), (search.reader == Reader::Drawn).then(|| c.snapshot().line.clone())];
    search.echoes += u32::from(is_echoed);
    search.probed = Some((Instant::now(), reset_signs));
    match search.left_running(c) {
        // The command gets the time between two probes to end.
        Some(failure) if search.echoes > 1 => return Err(failure),
        None if search.reader == Reader::FullScreen => return Err(full_screen()),
        _ => {}
    }
    // A caller who gives a key has seen a challenge. Since nothing echoes, the key cannot land in a shell.
    let is_blind = c.snapshot().phase == Phase::Settled(State::Unknown) && c.snapshot().line.is_empty();
    if !is_echoed
        && is_blind
        && let Some(key) = c.key_mut().take_given()
    {
        send_key(c, key.trim(), &c.settings().locks.clone()).await?;
        c.note_passed(AccessStep::Lock { profile: String::new(), challenge: String::new(), resumed: true });
    }
    Ok(())
}

fn next_finding(c: &Conversation, search: &Search) -> Decision<Finding> {
    let snapshot = c.snapshot();
    // Only U-Boot and its like have a countdown to stop.
    let has_no_countdown =
        snapshot.profile.as_ref().is_some_and(|it| it.is_before_system() && it.dialect != ProfileDialect::Uboot);
    let wants_bootloader = search.goal == Some(Goal::Bootloader) && (!has_no_countdown || snapshot.countdown.is_some());
    let prompt = snapshot.prompt.filter(|_| search.rejected_at != Some(snapshot.end) && c.typed_in().is_none());
    match (prompt, snapshot.phase) {
        // A ROM that finds nothing to boot may say so without end.
        _ if snapshot.state != State::Crashed && failed_boot::ends_search(c, search.goal) => sooner(
            c.after_silence(CRASH_QUIET, Finding::FailedBoot),
            Some((Finding::FailedBoot, search.started_at + PANIC_TRACE)),
        ),
        (Some(Prompt::Bootloader), Phase::Firmware) => {
            c.after(UNSURE_PROMPT_QUIET, Finding::Prompt(Prompt::Bootloader))
        }
        (_, Phase::Stopping | Phase::Firmware) if wants_bootloader => c.now(Finding::Reset),
        // Someone may press the reset button.
        _ if snapshot.state == State::Crashed && wants_bootloader => None,
        _ if snapshot.state == State::Crashed => c.after_silence(CRASH_QUIET, Finding::Crash),
        (Some(Prompt::Countdown), _) => None,
        (None | Some(Prompt::Unsure | Prompt::Continuation), Phase::Settled(_)) if snapshot.modes.is_full_screen => {
            Some((Finding::FullScreen, search.started_at + FULL_SCREEN_GRACE))
        }
        // The last prompt of a shell that is going down, unless it stays.
        (Some(prompt @ (Prompt::Shell | Prompt::Bootloader)), Phase::Stopping) => {
            c.after_silence(SHUTDOWN_SILENCE, Finding::Prompt(prompt))
        }
        (Some(prompt @ (Prompt::Unsure | Prompt::Question | Prompt::Pager)), _) => {
            c.after(QUESTION_QUIET, Finding::Prompt(prompt))
        }
        // Our probe has drawn it, and on a console that keeps printing no silence may follow.
        (Some(prompt @ (Prompt::Shell | Prompt::Application)), _)
            if search.has_drawn(c) && (prompt == Prompt::Shell || snapshot.profile.is_some()) =>
        {
            let quiet = if snapshot.line.ends_with(' ') { Duration::ZERO } else { SHELL_PROMPT_QUIET };
            c.after(quiet, Finding::Prompt(prompt))
        }
        (Some(prompt), Phase::Kernel) => c.after(ODD_PROMPT_QUIET, Finding::Prompt(prompt)),
        (Some(prompt), _) => c.after(PROMPT_QUIET, Finding::Prompt(prompt)),
        (None, _) if !c.has_terminal() => {
            sooner(unfamiliar_prompt(c, search), c.after(promptless_silence(c), Finding::Silence))
        }
        (None, _) => sooner(unfamiliar_prompt(c, search), time_to_probe(c, search)),
    }
}

/// A line of no known form is a prompt if a new program's output stops at it, or if a probe has drawn it.
fn unfamiliar_prompt(c: &Conversation, search: &Search) -> Decision<Finding> {
    let snapshot = c.snapshot();
    let is_first = !c.session().endpoint().was_running() && snapshot.inputs == 0 && c.typed_in().is_none();
    let is_plausible = snapshot.line.ends_with([' ', '#', '$', '>']) && !snapshot.line.trim().is_empty();
    // An editor draws a question as readily as a prompt.
    let is_question =
        snapshot.line.ends_with(": ") && c.session().port_memory().prompt.as_ref() != Some(&snapshot.line);
    let is_drawn = search.has_drawn(c) && !is_question;
    let is_repeated = search.drawn.iter().all(|drawn| drawn.as_ref() == Some(&snapshot.line))
        && !snapshot.line.trim().is_empty()
        && !snapshot.line.trim_end().ends_with([':', '?']);
    let is_prompt = (is_first || is_drawn) && (is_plausible || is_repeated || c.settings().dialect.is_some());
    let quiet = if has_clock(&snapshot.line) { CLOCK_PROMPT_QUIET } else { UNKNOWN_PROMPT_QUIET };
    c.after(quiet, Finding::Prompt(Prompt::Unsure)).filter(|_| is_prompt && search.rejected_at != Some(snapshot.end))
}

fn time_to_probe(c: &Conversation, search: &Search) -> Decision<Finding> {
    let snapshot = c.snapshot();
    let is_new_program = !c.session().endpoint().was_running() && snapshot.phase == Phase::Settled(State::Unknown);
    // We have seen all output since that line was entered, so its program is still running.
    let is_running = snapshot.is_answering && c.job().kind == JobKind::Command;
    if is_new_program || is_running || search.echoes >= MAX_ECHOES {
        return None;
    }
    // A firmware's log may never pause, and a countdown has shown itself by then.
    let limit = if known_firmware(c).is_some() { COUNTDOWN_SILENCE } else { BUSY_CONSOLE_LIMIT };
    let latest = Some((Finding::Silence, search.started_at + limit));
    let (silence, due) = match snapshot.phase {
        Phase::Stopping | Phase::Firmware => c.after_silence(FIRMWARE_SILENCE, Finding::Silence),
        Phase::Kernel | Phase::Crashed => c.after_silence(KERNEL_SILENCE, Finding::Silence),
        Phase::Settled(State::Unknown) => sooner(c.after_silence(COUNTDOWN_SILENCE, Finding::Silence), latest),
        Phase::Settled(_) => sooner(c.after(BEFORE_PROBE, Finding::Silence), latest),
    }?;
    Some((silence, search.probed.map_or(due, |(at, _)| due.max(at + c.scale(BETWEEN_PROBES)))))
}

pub(super) fn needs_input(c: &Conversation) -> Failure {
    Failure::new(Cause::NeedsInput, format!("the console is waiting for an answer to `{}`", c.snapshot().line.trim()))
}

impl Search {
    /// Whether a line editor has answered the last probe. What a board prints as it starts is no answer.
    fn has_drawn(&self, c: &Conversation) -> bool {
        self.reader == Reader::Drawn && self.probed.is_some_and(|(_, signs)| signs == c.snapshot().reset_signs)
    }

    /// Whether a probe waited in the line while the board was off, and then stopped its countdown.
    fn has_stopped_boot(&self, c: &Conversation) -> bool {
        let has_booted_since = self.probed.is_some_and(|(_, reset_signs)| reset_signs != c.snapshot().reset_signs);
        self.goal != Some(Goal::Bootloader) && has_booted_since && c.snapshot().countdown.is_some()
    }

    /// A board that is booting echoes too, and whatever was left running there is gone.
    fn left_running(&self, c: &Conversation) -> Option<Failure> {
        let is_reading = matches!(self.reader, Reader::Program | Reader::FullScreen | Reader::Editor);
        let is_settled = matches!(c.snapshot().phase, Phase::Settled(_));
        left_running(c).filter(|_| is_reading && is_settled).map(|command| still_running(&command))
    }

    fn describe(&self, c: &Conversation) -> String {
        let message = match (c.snapshot().state, self.probed, self.reader) {
            (State::Booting, ..) => return "no prompt came in time: the board is still booting".into(),
            (_, None, _) => "no prompt came in time",
            (.., Reader::Silent | Reader::MayBeModem) if !c.settings().has_echo => {
                "no prompt came, and a console without echo is probed only with `probe`"
            }
            (.., Reader::Silent) if was_left_at_shell(c) => {
                "no prompt came, and a blank was not echoed: this is a shell after `stty -echo`, a password prompt \
                 or a dead line. If it is the shell that was last here, send `stty echo` and Enter"
            }
            (.., Reader::Silent | Reader::MayBeModem) => {
                "no prompt came, and a blank was not echoed: this is a password prompt, a busy bootloader or a dead line"
            }
            (.., Reader::Drawn) => "no prompt came, though input is echoed: a program is running",
            _ => {
                "no prompt came, though input is echoed: a program may be reading, so Enter was not pressed. \
                 If this is only a prompt, such as dash's, send Enter yourself, or set `probe: \"\\r\"` in the config"
            }
        };
        let left = left_running(c).map(|command| format!("; `{command}` was left running here"));
        let is_unknown = c.snapshot().state == State::Unknown && c.snapshot().profile.is_none();
        let has_spoken =
            !c.snapshot().line.trim().is_empty() || !matches!(self.reader, Reader::Silent | Reader::MayBeModem);
        let profile = (is_unknown && has_spoken).then(|| format!(". {}", suggest_profile(c)));
        message.to_owned() + &left.or(profile).unwrap_or_default()
    }
}

fn full_screen() -> Failure {
    Failure::new(Cause::NeedsInput, "a full-screen program is running, which would take a command for keys")
}
