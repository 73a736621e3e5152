//! Finding out whose prompt this is. `hisilicon # ` is a bootloader's, and `# ` may be a lock's,
//! so a shell is believed only when it has answered a question that is harmless anywhere.

use boardhand_session::{Cause, Failure, JobKind};
use boardhand_triage::{Phase, Prompt, State};

use super::{Waypoint, find::needs_input};
use crate::{
    CTRL_C,
    conversation::Conversation,
    debug,
    dialects::{Clues, DEFAULT_BOOTLOADER, DIALECTS, FALLBACK, Identity, WhenConfigured, prompt_owner},
    timing::{ODD_PROMPT_QUIET, STEP},
};

/// `None` if this turns out to be no prompt.
pub(super) async fn identify(c: &mut Conversation, prompt: Prompt) -> Result<Option<Waypoint>, Failure> {
    use Prompt::{Application, Continuation, Shell, Unsure};
    use WhenConfigured::{Assume, AssumeBeforeBoot, ProbeUnlessNested};
    let may_be_bootloader =
        matches!(c.snapshot().phase, Phase::Firmware | Phase::Settled(State::Unknown | State::Bootloader));
    let configured = c.settings().dialect.map(|dialect| (dialect, dialect.when_configured()));
    let dialect = match (prompt, configured) {
        (Prompt::Activate, _) => return Ok(Some(Waypoint::Activate)),
        (Prompt::Login, _) => return Ok(Some(Waypoint::Login)),
        (Prompt::Password, _) => return Ok(Some(Waypoint::Password)),
        (Prompt::Countdown | Prompt::Pager | Prompt::Question, _) => {
            return Err(needs_input(c));
        }
        (Prompt::Bootloader, _) => DEFAULT_BOOTLOADER,
        (_, Some((dialect, Assume))) => dialect,
        (Prompt::VendorCli, _) => return Ok(Some(Waypoint::VendorCli)),
        (Prompt::Locked, _) if c.settings().locks.iter().any(|lock| lock.locked.is_match(&c.snapshot().line)) => {
            return Ok(Some(Waypoint::Locked));
        }
        (Shell | Unsure | Application, Some((dialect, AssumeBeforeBoot))) if may_be_bootloader => dialect,
        (Application, None | Some((_, AssumeBeforeBoot))) if !is_ambiguous(c) => FALLBACK,
        (Application, Some((_, ProbeUnlessNested))) if c.is_nested() => FALLBACK,
        (Unsure | Continuation, None) if !c.settings().expects_shell || c.is_nested() => FALLBACK,
        (Continuation, _) if leaves_continuation(c).await? => return Ok(None),
        _ => return probe_dialects(c, may_be_bootloader).await,
    };
    debug!("its form and the settings show {}, so no question is asked", dialect.title());
    c.learn_prompt(dialect);
    Ok(Some(Waypoint::Ready(dialect)))
}

/// Whether this looks like a router's prompt, as `cam#` and `ath>` do. It may also be a shell's or a
/// bootloader's that has no final blank, or has lost it.
fn is_ambiguous(c: &Conversation) -> bool {
    let line = &c.snapshot().line;
    // This is most often a router, so it is asked only when a command needs an exit code.
    let may_ask = c.may_lose_bytes() && c.job().kind == JobKind::Command;
    let is_name = |name: &str| may_ask && name.chars().all(|char| char.is_alphanumeric() || "_.-".contains(char));
    (line.ends_with('#') || line.strip_suffix('>').is_some_and(is_name))
        && c.settings().expects_shell
        && !(c.settings().has_own_prompt || c.is_nested())
}

/// Whether `> ` was a shell that waited for a closing quote, and has now given up on it.
async fn leaves_continuation(c: &mut Conversation) -> Result<bool, Failure> {
    c.session().leave_turn_to_person()?;
    let (prompt, sent) = (c.snapshot().line.clone(), c.snapshot().end);
    debug!("this may be a shell that waits for a closing quote; sending Ctrl-C");
    c.send(CTRL_C).await?;
    c.until(STEP, |c| c.after(ODD_PROMPT_QUIET, ()).filter(|_| c.has_new_line(sent))).await?;
    Ok(c.snapshot().line != prompt)
}

/// Lets each dialect probe the prompt in turn. `None` if it turns out to be no prompt.
pub(super) async fn probe_dialects(c: &mut Conversation, may_be_bootloader: bool) -> Result<Option<Waypoint>, Failure> {
    let mut clues = Clues { asked_at: c.snapshot().line_start, may_be_bootloader, shell_answer: Vec::new() };
    if let Some(likely) = prompt_owner(&c.snapshot().line).or(c.settings().dialect)
        && likely.confirm(c, &clues).await?
    {
        debug!("the prompt or the settings suggested {}, and that is confirmed", likely.title());
        return Ok(Some(Waypoint::Ready(likely)));
    }
    let looks_like_shell = c.snapshot().prompt == Some(Prompt::Shell);
    // One answer that was damaged beyond recognition must not turn a shell or a bootloader into a REPL.
    for _ in 0..=usize::from(c.may_lose_bytes()) {
        for &dialect in DIALECTS {
            match dialect.identify(c, &mut clues).await? {
                Identity::Yes => {
                    debug!("it has answered as {} does", dialect.title());
                    return Ok(Some(Waypoint::Ready(dialect)));
                }
                Identity::No => {}
                Identity::NoPrompt => return Ok(None),
                Identity::Locked => return Ok(Some(Waypoint::Locked)),
            }
        }
    }
    c.claim_output(false);
    if let Some(required) = c.settings().dialect
        && required.when_configured() == WhenConfigured::Require
        && looks_like_shell
    {
        let message = format!("`dialect` is {}, and this did not answer as such a shell does", required.name());
        return Err(Failure::new(Cause::NoRoute, message));
    }
    debug!("no dialect has recognised its answers, so it is taken for {}", FALLBACK.title());
    c.learn_prompt(FALLBACK);
    Ok(Some(Waypoint::Ready(FALLBACK)))
}
