//! U-Boot and barebox: a command is typed as it is, and its exit code asked for afterwards.
//!
//! Nothing is added to the command's own line: it is short, and the simple parser has no `$?`.
//! No empty line is ever entered, because that repeats the last command.

mod boot;
mod status;

use std::sync::LazyLock;

use async_trait::async_trait;
use boardhand_console::{Cursor, Row};
use boardhand_profile::{CommandSet, Profile};
use boardhand_session::{Cause, Executed, Failure};
use boardhand_triage::{Phase, Prompt, State, is_banner};
use regex::Regex;

use self::status::ask_status;
use super::{
    Boot, Clues, Dialect, Identity, Reboot, WhenConfigured,
    continuation::{cancel_entry, is_open_in_hush, may_continue_in_hush},
    question::ask,
};
use crate::{
    CTRL_C,
    console::Command,
    conversation::{Conversation, Decision, reset},
    debug,
    follow::{CrashWatch, Event, follow},
    line_editor::{
        EchoSource, LineRules, TypedLine, abandon_line, answers_keys, backspace, count_retype, echo_timeout,
        enter_line, is_damaged_prompt, mark_not_executed, resembles, saw_damage,
    },
    timing::{
        BOOTED_QUIET, BOOTLOADER_RETEST, DAMAGED_PROMPT_QUIET, DOUBTFUL_PROMPT_QUIET, KERNEL_LEAD, LIKELY_PROMPT_QUIET,
        REDRAW_QUIET,
    },
    verdict::check_fits,
};

/// No build takes a longer line. Shorter limits show in the echo.
const MAX_LINE: usize = 4096;
/// With no echo to show the limit, the smallest common one has to be assumed.
const MAX_UNCHECKED_LINE: usize = 250;

/// How often a blank is sent to one line that looks like a prompt.
const MAX_TESTS: u32 = 4;
/// Hush's prompt for the rest of a command.
const CONTINUATION: &str = "> ";

static RESETS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(^|[;&]) *(reset|poweroff)( +-[a-z]+)*[ ;]*$").expect("valid"));

/// What a bootloader seems to be doing when its output pauses.
#[derive(Clone, Copy, Debug)]
enum BootloaderWait {
    Prompt,
    Continuation,
    /// A kernel is printing.
    Booting,
    /// What looks like a login or a shell.
    Booted,
    /// Damage has turned Enter into Tab, and the line has been drawn again after its completions.
    NotEntered,
}

/// A line that looked like a prompt, and has not echoed a blank yet.
struct PromptCandidate {
    idle: BootloaderWait,
    line: String,
    /// Where the log ended before the first test, and after the last.
    end: Cursor,
    tested_at: Cursor,
    tests: u32,
}

const LINE_RULES: LineRules = LineRules {
    cuts_long_lines: true,
    guards_with_comment: true,
    clears_with_ctrl_c: true,
    ..LineRules::plain(Prompt::Bootloader)
};

pub(super) struct Bootloader;

#[async_trait]
impl Dialect for Bootloader {
    fn name(&self) -> &'static str {
        "uboot"
    }

    fn title(&self) -> &'static str {
        "a bootloader"
    }

    fn line_rules(&self) -> LineRules {
        LINE_RULES
    }

    async fn run(&self, c: &mut Conversation, command: &Command) -> Result<Option<i32>, Failure> {
        run_in_bootloader(c, &command.text).await
    }

    async fn identify(&self, c: &mut Conversation, clues: &mut Clues) -> Result<Identity, Failure> {
        if c.snapshot().state == State::Locked {
            return Ok(Identity::Locked);
        }
        // A vendor's prompt that has rested was taken for a shell's or a router's, so the board seems to have booted.
        let may_be_bootloader =
            clues.may_be_bootloader || clues.shell_answer.iter().any(|line| is_bootloaders_answer(&line.text));
        // A router's errors start with `%`. It would take `version` for a host to connect to.
        if !may_be_bootloader || clues.shell_answer.iter().any(|line| line.text.starts_with('%')) {
            return Ok(Identity::No);
        }
        if !(ask(c, "version").await? && c.lines().iter().any(|line| is_banner(&line.text))) {
            debug!("`version` printed no bootloader's banner");
            return Ok(Identity::No);
        }
        // The banner was an answer, not a reset.
        c.session().confirm(State::Bootloader, clues.asked_at..c.snapshot().end);
        c.claim_output(false);
        c.learn_prompt(&Self);
        Ok(Identity::Yes)
    }

    fn when_configured(&self) -> WhenConfigured {
        WhenConfigured::AssumeBeforeBoot
    }

    fn commands(&self, profile: Option<&Profile>) -> Option<CommandSet> {
        profile.and_then(|profile| profile.commands).or(Some(CommandSet::Uboot))
    }

    fn reboot(&self) -> Option<&dyn Reboot> {
        Some(self)
    }

    fn boot(&self) -> Option<&dyn Boot> {
        Some(self)
    }
}

/// Whether `line` is what a bootloader makes of the question for a shell: an `echo` with no arithmetic, or none at all.
fn is_bootloaders_answer(line: &str) -> bool {
    line.trim_end().ends_with(")@") || line.ends_with("- try 'help'")
}

async fn run_in_bootloader(c: &mut Conversation, command: &str) -> Result<Option<i32>, Failure> {
    let command = command.trim_end_matches(['\r', '\n']);
    check_for_bootloader(c, command)?;
    let typed_at = c.snapshot().line_start;
    let mut crash_watch = CrashWatch::new(c, RESETS.is_match(command));
    c.job().update(|progress| progress.span.start = typed_at);
    let mut answer = start_in_bootloader(c, command).await?;

    let (mut tested, mut retypes) = (None::<PromptCandidate>, 0);
    loop {
        let idle = match follow(c, &mut crash_watch, |c| classify_idle(c, command, answer, &tested)).await? {
            Event::Line(_) => continue,
            Event::WentDown => break,
            Event::Idle(idle) => idle,
        };
        let (line, end) = (c.snapshot().line.clone(), c.transcript().end());
        let earlier = tested.take().filter(|tested| tested.tested_at == end);
        let mut seen = earlier.unwrap_or(PromptCandidate { idle, line, end, tested_at: end, tests: 0 });
        debug!("the bootloader's output has paused, and looks like: {idle:?}");
        match idle {
            BootloaderWait::Booting | BootloaderWait::Booted if crash_watch.is_unexpected_boot(c) => {
                return Err(reset());
            }
            BootloaderWait::Booting => break,
            BootloaderWait::Booted if !c.settings().has_echo || answers_keys(c, EchoSource::Firmware).await? => break,
            BootloaderWait::NotEntered => {
                mark_not_executed(c);
                abandon_line(c).await?;
                count_retype(c, &mut retypes)?;
                answer = start_in_bootloader(c, command).await?;
                continue;
            }
            BootloaderWait::Continuation if is_listening(c).await? => {
                c.end_output(answer, "", seen.end);
                return Err(cancel_entry(c, CTRL_C, is_open_in_hush(command)).await);
            }
            BootloaderWait::Prompt if is_listening(c).await? => {
                if is_in_other_folder(&seen.line, c.known_prompt().unwrap_or_default()) {
                    c.session().learn(&seen.line, Prompt::Bootloader);
                    c.set_known_prompt(Some(seen.line.clone()));
                }
                let prompt = c.known_prompt().unwrap_or_default().to_owned();
                let at = seen.line.rfind(prompt.trim_end());
                if at.is_none() && c.session().classify(&seen.line) != Some(Prompt::Bootloader) {
                    saw_damage(c);
                }
                c.end_output(seen.end, &seen.line[at.unwrap_or(0)..], seen.end);
                c.job().update(|progress| progress.executed = Executed::Yes);
                c.session().confirm(State::Bootloader, typed_at..seen.end);
                return ask_status(c).await;
            }
            BootloaderWait::Booted | BootloaderWait::Continuation | BootloaderWait::Prompt => {}
        }
        debug!("that line did not echo a blank, so the command is taken to be still running");
        // A line that has changed counts as a new candidate.
        if c.snapshot().line == seen.line && !c.has_new_line(end + 1) {
            seen.tested_at = c.snapshot().end;
        }
        tested = Some(PromptCandidate { tests: seen.tests + 1, ..seen });
    }
    c.forget_dialect();
    c.claim_output(false);
    Ok(None)
}

/// Returns where the answer starts.
async fn start_in_bootloader(c: &mut Conversation, command: &str) -> Result<Cursor, Failure> {
    let answer = enter_line(c, TypedLine::command(command, LINE_RULES)).await?;
    c.begin_answer(answer);
    Ok(answer)
}

fn check_for_bootloader(c: &Conversation, command: &str) -> Result<(), Failure> {
    c.snapshot().profile.iter().try_for_each(|profile| check_fits(c, profile, command))?;
    let limit = if c.settings().has_echo { MAX_LINE } else { MAX_UNCHECKED_LINE };
    Err(match command {
        _ if command.trim().is_empty() => {
            Failure::new(Cause::InvalidCommand, "an empty line would repeat the bootloader's last command")
        }
        _ if !command.bytes().all(|byte| (b' '..=b'~').contains(&byte)) => Failure::new(
            Cause::InvalidCommand,
            "a bootloader takes one line of printable ASCII, with no tab; join commands with `;`",
        ),
        _ if command.len() > limit => Failure::new(
            Cause::LineTooLong,
            format!("the command has {} characters, and a bootloader takes at most {limit}", command.len()),
        ),
        _ => return Ok(()),
    })
}

fn classify_idle(
    c: &Conversation,
    command: &str,
    answer: Cursor,
    tested: &Option<PromptCandidate>,
) -> Decision<BootloaderWait> {
    let (snapshot, known) = (c.snapshot(), c.known_prompt().unwrap_or_default());
    let (line, prompt) = (snapshot.line.trim_end(), known.trim_end());
    // The wire may have dropped the blank.
    if let Some(tested) = tested.as_ref().filter(|tested| tested.tested_at == snapshot.end) {
        return c.after(BOOTLOADER_RETEST * tested.tests, tested.idle).filter(|_| tested.tests < MAX_TESTS);
    }
    let is_first_line = snapshot.line_start <= answer;
    match snapshot.phase {
        _ if snapshot.end <= answer => None,
        _ if c.has_new_line(answer) && line.strip_prefix(prompt).map(str::trim) == Some(command.trim()) => {
            c.after(REDRAW_QUIET, BootloaderWait::NotEntered).filter(|_| !prompt.is_empty())
        }
        _ if c.is_at_known_prompt() => c.now(BootloaderWait::Prompt),
        _ if line == prompt || snapshot.prompt == Some(Prompt::Bootloader) => {
            c.after(LIKELY_PROMPT_QUIET, BootloaderWait::Prompt)
        }
        _ if is_in_other_folder(&snapshot.line, known) => c.after(DOUBTFUL_PROMPT_QUIET, BootloaderWait::Prompt),
        _ if is_first_line && resembles(&snapshot.line, CONTINUATION) && may_continue_in_hush(command) => {
            c.after(DOUBTFUL_PROMPT_QUIET, BootloaderWait::Continuation)
        }
        // `echo -n` leaves the prompt on its line; `crc32` pauses after `==> `.
        _ if !prompt.is_empty() && line.ends_with(prompt) && !line.ends_with("==>") => {
            c.after(DOUBTFUL_PROMPT_QUIET, BootloaderWait::Prompt)
        }
        _ if is_damaged_prompt(c, known) => c.after(DAMAGED_PROMPT_QUIET, BootloaderWait::Prompt),
        // Any command can print `Starting kernel ...`, so only stamped kernel lines prove a boot.
        Phase::Kernel | Phase::Stopping if snapshot.heard_at > snapshot.text_at + KERNEL_LEAD => {
            c.now(BootloaderWait::Booting)
        }
        Phase::Kernel | Phase::Stopping if snapshot.heard_at > snapshot.text_at => {
            c.after(BOOTED_QUIET, BootloaderWait::Booting)
        }
        Phase::Settled(State::Login | State::Shell | State::Locked) if snapshot.prompt.is_some() => {
            c.after(BOOTED_QUIET, BootloaderWait::Booted)
        }
        _ => None,
    }
}

/// Whether `line` is barebox's `known` prompt after a `cd`. No pattern can allow a blank in the folder's name,
/// since it would then match a half-typed command too.
fn is_in_other_folder(line: &str, known: &str) -> bool {
    let stem = |prompt: &str| prompt.strip_suffix(' ')?.split_once(":/").map(|(stem, _)| stem.to_owned());
    line != known && stem(line).is_some() && stem(line) == stem(known)
}

/// Whether a blank is echoed. A running command discards it, even if its output looks like a prompt.
async fn is_listening(c: &mut Conversation) -> Result<bool, Failure> {
    if !c.settings().has_echo {
        return Ok(true);
    }
    let (before, start) = (c.snapshot().line.clone(), c.snapshot().line_start);
    c.send(b" ").await?;
    let echoed = |c: &Conversation| {
        let is_echoed = c.snapshot().line.strip_prefix(&before) == Some(" ");
        c.now(is_echoed).filter(|_| is_echoed || c.has_new_line(start + 1))
    };
    if let Some(is_echoed) = c.until(echo_timeout(c), echoed).await? {
        return Ok(is_echoed);
    }
    // Damage may have turned the blank into another character, which must not stay in the line.
    let is_stray = c.snapshot().line.strip_prefix(&before).is_some_and(|added| added.chars().count() == 1);
    if !is_stray || !answers_keys(c, EchoSource::Firmware).await? {
        return Ok(false);
    }
    saw_damage(c);
    c.catch_up().await?;
    backspace(c, 1, &Row { left: before, right: String::new() }).await.map(|_| true)
}
