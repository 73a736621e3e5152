//! Following a command from its Enter to its closing marker, or to whatever comes instead.

use boardhand_console::{Cursor, Line, MARKER, Stamp};
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;
use tokio::time::Instant;

use super::{
    FramedCommand,
    closing::{Closing, resembles_closing, resembles_opening},
    ending::{end_at_closing, end_by_asking},
    frame,
    intent::Intent,
};
use crate::{
    conversation::{Conversation, Decision, sooner},
    debug,
    dialects::markers::{Marker, is_outer, marker, note_outer},
    follow::{CrashWatch, Event, follow},
    line_editor::{abandon_line, still_shows},
    login::is_own_login_prompt,
    prompt_shape::{ends_with_shape, has_same_shape},
    route::{forget_shell, mark_shell_left},
    timing::{
        DOUBTFUL_PROMPT_QUIET, LOGOUT_QUIET, MARKER_SEARCH_LONG_QUIET, MARKER_SEARCH_QUIET, OPEN_QUOTE_QUIET,
        SHELL_ERROR_QUIET, START_MARKER, UNSURE_PROMPT_QUIET,
    },
};

const SHELLS: [&str; 8] = ["sh", "ash", "dash", "bash", "ksh", "mksh", "zsh", "(eval)"];
/// How far back a damaged closing marker is looked for, when the console has gone quiet.
const TAIL_BYTES: Cursor = 1024;

/// What came of entering a command once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Attempt {
    Ended(Option<i32>),
    /// The shell has shown that it did not start.
    Refused,
    LacksFunctions,
    /// Nothing shows that it started.
    Unseen,
}

/// What it means when a shell's output pauses with no closing marker.
enum ShellWait {
    /// The prompt is back, after an interrupt or an error that skipped the closing marker.
    Aborted,
    /// Another shell or a login has taken over.
    HandedOver,
    /// The line is still in the editor, or the shell wants more of it.
    NotEntered,
    /// The prompt is back, and no marker has come.
    Unanswered,
    /// Nothing yet. A damaged closing marker is looked for.
    Quiet,
}

/// What has been seen of a command so far.
#[derive(Default)]
pub(super) struct RunState {
    pub(super) is_kept: bool,
    has_started: bool,
    lacks_functions: bool,
    /// Whether the last line is a shell's own error. After some, such as mksh's syntax errors, it drops the command line.
    has_shell_error: bool,
    /// Whether `tee` has printed over a prompt.
    has_buried_prompt: bool,
    /// Whether one of its markers has been damaged.
    pub(super) is_damaged: bool,
    /// Where its output ended, if that was at a line of ours which is not an intact closing marker.
    pub(super) output_end: Option<Cursor>,
    /// When the text came that was last searched for a damaged marker.
    searched_at: Option<Instant>,
}

pub(super) async fn follow_framed(
    c: &mut Conversation,
    framed: &FramedCommand<'_>,
    is_kept: bool,
) -> Result<Attempt, Failure> {
    let mut crash_watch = CrashWatch::new(c, framed.intent == Intent::Reboots);
    crash_watch.reads_log = framed.reads_log();
    let (mut run, entered_at) = (RunState { is_kept, ..RunState::default() }, c.transcript().unfinished_extent().0);
    c.job().update(|progress| progress.span.start = framed.typed_at);
    let exit_code = loop {
        match follow(c, &mut crash_watch, |c| classify_idle(c, framed.intent, &run)).await {
            Ok(Event::Line(line)) => {
                if let Some(closing) = closing_in(c, &line, framed, &run) {
                    // A flood can push the opening marker out of the log before it has been read.
                    if !run.has_started && c.session().with_log(|log| log.start()) > entered_at {
                        start_at(c, entered_at, None, framed, &mut run, &mut crash_watch);
                    }
                    // One character before the marker is what is left of a damaged newline.
                    let has_stray = line.text.chars().skip(1).take(MARKER.len()).eq(MARKER.chars());
                    run.is_damaged |= has_stray && c.may_lose_bytes();
                    break Some(end_at_closing(c, framed, &run, closing, &line).await?);
                }
                if !run.has_started && matches!(marker(&line.text), Some((_, Marker::Refused))) {
                    return Ok(Attempt::Refused);
                }
                take_line(c, &line, framed, &mut run, &mut crash_watch);
            }
            Ok(Event::WentDown) => break None,
            Ok(Event::Idle(ShellWait::Quiet)) => {
                run.searched_at = Some(c.snapshot().text_at);
                if has_damaged_closing(c, framed, entered_at) {
                    run.is_damaged = true;
                    break Some(end_by_asking(c, framed, &run).await?);
                }
            }
            Ok(Event::Idle(ShellWait::Aborted)) => break Some(end_by_asking(c, framed, &run).await?),
            Ok(Event::Idle(ShellWait::HandedOver)) => {
                debug!("another shell or a login now prompts with {:?}", c.snapshot().line);
                c.end_output_at_prompt();
                let is_login = matches!(c.snapshot().prompt, Some(Prompt::Login | Prompt::Activate));
                if framed.intent != Intent::StartsShell || is_login {
                    forget_shell(c);
                    let message = "no exit code came: the shell has ended, or the board has reset without a word";
                    return Err(Failure::new(Cause::Changed, message));
                }
                note_outer(c, &framed.id);
                mark_shell_left(c);
                break None;
            }
            Ok(Event::Idle(ShellWait::NotEntered)) => return abandon_line(c).await.map(|()| Attempt::Unseen),
            Ok(Event::Idle(ShellWait::Unanswered)) if run.lacks_functions => return Ok(Attempt::LacksFunctions),
            Ok(Event::Idle(ShellWait::Unanswered)) => return Ok(Attempt::Unseen),
            // The command has ended the shell, whose exit code is then the command's.
            Err(failure) => {
                let exit_code = c.exit_code_of_link().filter(|_| run.has_started);
                return exit_code.map(|code| Attempt::Ended(Some(code))).ok_or(failure);
            }
        }
    };
    if exit_code.is_none() {
        c.forget_dialect();
    }
    if framed.intent == Intent::Reboots && exit_code.is_none_or(|code| code == 0) {
        c.session().expect_reset(framed.typed_at);
    }
    if framed.intent == Intent::Reboots && matches!(exit_code, Some(1..=127)) {
        c.job().update(|progress| progress.has_failed_reboot = true);
    }
    c.claim_output(false);
    Ok(Attempt::Ended(exit_code))
}

/// Our closing marker, or that of the command which started this shell, since the shell's end also ends
/// that command.
fn closing_in(c: &Conversation, line: &Line, framed: &FramedCommand, run: &RunState) -> Option<Closing> {
    let (id, Marker::End { exit_code }) = marker(&line.text)? else { return None };
    if id == framed.id {
        return Closing::of(&line.text);
    }
    let is_outer = matches!(framed.intent, Intent::Exits | Intent::StartsShell) || is_outer(c, id);
    // PowerShell gives its code once, and is never on a serial line.
    let plain = || Closing::plain(id, exit_code);
    Closing::of(&line.text).or((!c.may_lose_bytes()).then(plain)).filter(|_| is_outer && run.has_started)
}

fn take_line(
    c: &mut Conversation,
    line: &Line,
    framed: &FramedCommand,
    run: &mut RunState,
    crash_watch: &mut CrashWatch,
) {
    let text = line.text.as_str();
    if run.has_started {
        let prompt = c.known_prompt().filter(|prompt| run.is_kept && !prompt.is_empty());
        run.has_shell_error = is_shell_error(prompt.and_then(|prompt| text.strip_prefix(prompt)).unwrap_or(text));
        let may_have_ended = run.has_shell_error || c.job().is_interrupted();
        run.has_buried_prompt |= may_have_ended && prompt.is_some_and(|prompt| text.contains(prompt));
        if text.contains(&framed.id) && (text.starts_with(MARKER) || resembles_closing(text, &framed.id)) {
            run.output_end.get_or_insert(line.start);
        }
        return;
    }
    let uptime = match marker(text) {
        Some((id, Marker::Start { uptime })) if id == framed.id => {
            run.is_damaged |= uptime.is_none() && !text.trim_end().ends_with(id);
            uptime
        }
        _ if c.may_lose_bytes() && resembles_opening(text, &framed.id) => {
            run.is_damaged = true;
            None
        }
        _ => {
            // In any language, a shell names the command that it lacks after its own name.
            let names_ours = text.contains(": _b") && !text.contains(&framed.id);
            run.lacks_functions |= names_ours || (text.contains("_b") && text.contains("not found"));
            return;
        }
    };
    start_at(c, line.end, uptime, framed, run, crash_watch);
}

/// The command has started, and its output begins at `cursor`.
fn start_at(
    c: &mut Conversation,
    cursor: Cursor,
    uptime: Option<Stamp>,
    framed: &FramedCommand,
    run: &mut RunState,
    crash_watch: &mut CrashWatch,
) {
    debug!("the opening marker has come: the command is running");
    run.has_started = true;
    crash_watch.set_uptime(uptime.map(|uptime| c.session().kernel_time(uptime)));
    // With no checksum to go by, a log's lines cannot be told from the kernel's, and all stay in place.
    let keeps_all = crash_watch.reads_log && !run.is_kept;
    let floor = c.session().kernel_floor(uptime).map(|floor| if keeps_all { Stamp::MAX } else { floor });
    c.begin_command(framed.command, framed.typed_at..cursor, floor);
    let is_doubtful = framed.is_callers && c.session().is_damaging();
    c.job().update(|progress| {
        progress.is_output_unchecked = is_doubtful;
        progress.output.iter_mut().for_each(|output| output.is_held = run.is_kept);
    });
}

fn has_damaged_closing(c: &Conversation, framed: &FramedCommand, entered_at: Cursor) -> bool {
    let (end, prompt) = (c.snapshot().end, c.snapshot().prompt);
    let start = end.saturating_sub(TAIL_BYTES).max(entered_at);
    let tail = c.bytes_without_kernel(start..end, c.session().transcript(start));
    // If the shell has gone, nobody is left to be asked.
    !matches!(prompt, Some(Prompt::Login | Prompt::Activate | Prompt::Password))
        && resembles_closing(&String::from_utf8_lossy(&tail), &framed.id)
}

fn classify_idle(c: &Conversation, intent: Intent, run: &RunState) -> Decision<ShellWait> {
    let snapshot = c.snapshot();
    let is_unsearched = c.may_lose_bytes() && run.searched_at != Some(snapshot.text_at);
    let quiet = c
        .after(if snapshot.line.is_empty() { MARKER_SEARCH_LONG_QUIET } else { MARKER_SEARCH_QUIET }, ShellWait::Quiet);
    sooner(quiet.filter(|_| is_unsearched), classify_prompt(c, intent, run))
}

fn classify_prompt(c: &Conversation, intent: Intent, run: &RunState) -> Decision<ShellWait> {
    use Prompt::{Activate, Continuation, Locked, Login, Shell, VendorCli};
    let snapshot = c.snapshot();
    let is_back = c.known_prompt().is_some_and(|prompt| ends_with_shape(&snapshot.line, prompt));
    let is_alone = c.known_prompt().is_some_and(|prompt| has_same_shape(&snapshot.line, prompt));
    let has_output = snapshot.end > c.sent_cursor();
    match snapshot.prompt {
        Some(Continuation) if !run.has_started => c.after(OPEN_QUOTE_QUIET, ShellWait::NotEntered),
        // If nothing at all has come since Enter, the board may have hung while running the line.
        _ if !run.has_started && frame::CALL_ENDS.iter().any(|end| still_shows(c, end)) => {
            c.after(START_MARKER, ShellWait::NotEntered).filter(|_| has_output)
        }
        _ if !run.has_started && run.lacks_functions => c.after(UNSURE_PROMPT_QUIET, ShellWait::Unanswered),
        Some(Login | Activate) if !run.has_started => c.after(START_MARKER, ShellWait::HandedOver),
        prompt if !run.has_started => {
            c.after(START_MARKER, ShellWait::Unanswered).filter(|_| (is_back || prompt == Some(Shell)) && has_output)
        }
        prompt if c.job().is_interrupted() && (is_back || prompt == Some(Shell)) => {
            c.after(UNSURE_PROMPT_QUIET, ShellWait::Aborted)
        }
        _ if run.has_buried_prompt || (run.has_shell_error && is_alone) => {
            c.after(SHELL_ERROR_QUIET, ShellWait::Aborted)
        }
        Some(Shell | Login | Activate | Locked | VendorCli)
            if matches!(intent, Intent::Exits | Intent::StartsShell) =>
        {
            c.after(DOUBTFUL_PROMPT_QUIET, ShellWait::HandedOver)
        }
        // Any other login may be another host's, which must not be given this board's password.
        Some(Login) if intent != Intent::MayExit && !is_own_login_prompt(c) => None,
        Some(Login | Activate) => c.after(LOGOUT_QUIET, ShellWait::HandedOver),
        _ => None,
    }
}

fn is_shell_error(line: &str) -> bool {
    let text = line.trim_start_matches("E: ").trim_start_matches("W: ");
    let speaker = text.split_once([':', '[']).and_then(|(speaker, _)| speaker.rsplit(['/', '-']).next());
    speaker.is_some_and(|speaker| SHELLS.contains(&speaker))
}
