//! Stopping a boot. A countdown of zero looks for a key only once, so the key is sent over and
//! over from the reset on.

use std::sync::LazyLock;

use boardhand_console::key;
use boardhand_profile::{Profile, ProfileDialect};
use boardhand_session::{AccessStep, Cause, Failure};
use boardhand_triage::{Phase, Prompt, State};
use regex::Regex;

use super::{
    Waypoint,
    boot_prompt::{StandingLine, follows_countdown, lists_variables, resting_line},
    commit_to_boot,
    find::needs_input,
};
use crate::{
    console::Goal,
    conversation::Conversation,
    debug,
    dialects::DEFAULT_BOOTLOADER,
    line_editor::interrupt_line,
    timing::{AFTER_COUNTDOWN, STOP_KEY_INTERVAL},
};

/// Used for "any key". Unlike Ctrl-C, it aborts nothing that the firmware is doing.
const DEFAULT_KEY: &str = " ";

static NAMED_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let named = r#"(ctrl[-+ ]?[a-z])\b|\b(esc|escape|space|return|enter|any)(?:bar| bar| key|>|\]| to| for)"#;
    let spelt = r#"['"]([!-~]{1,20})['"]|(?:hit|press|type|enter) ([!-~]{1,20}) to"#;
    Regex::new(&format!("(?i-u){named}|{spelt}")).expect("valid")
});

/// The key that a countdown's text asks for.
fn named_key(countdown: &str) -> Option<String> {
    let names: Vec<_> =
        NAMED_KEY.captures_iter(countdown).filter_map(|found| found.iter().skip(1).flatten().next()).collect();
    // "Hit m for menu or ctrl-c to stop autoboot": the last is the one that stops it.
    let name = names.last()?.as_str().trim_matches(['<', '>', '[', ']', '\'', '"']);
    let name = name.split("><").next().unwrap_or(name);
    let control = name
        .to_ascii_lowercase()
        .strip_prefix("ctrl")
        .and_then(|rest| key(&format!("^{}", rest.trim_matches(['-', '+', ' ']))));
    Some(if name.eq_ignore_ascii_case("any") {
        DEFAULT_KEY.into()
    } else {
        control.or(key(name)).unwrap_or(name.into())
    })
}

/// The stop key that was last sent, for a boot whose countdown has not named one yet.
#[derive(Clone, Default)]
struct LastStopKey(Option<String>);

pub(super) fn stop_key(c: &Conversation) -> String {
    let named = c.snapshot().countdown.as_deref().and_then(named_key);
    c.settings().stop_key.clone().or(named).or(c.state::<LastStopKey>().0.clone()).unwrap_or(DEFAULT_KEY.into())
}

/// `None` if the board has booted on. It fails when the time is up.
pub(super) async fn stop_autoboot(c: &mut Conversation) -> Result<Option<Waypoint>, Failure> {
    debug!("the board is starting; sending the stop key {:?} until the bootloader prompts", stop_key(c));
    commit_to_boot(c);
    // Compiling it and its first search take milliseconds, which a countdown may not have.
    named_key("Hit any key or Ctrl+c to stop autoboot");
    let mut standing = StandingLine::new(c, &stop_key(c));
    while !c.time_left().is_zero() {
        let (key, countdown) = (stop_key(c), c.snapshot().countdown.clone());
        c.state_mut::<LastStopKey>().0 = Some(key.clone());
        if !standing.has_prompt_form(c, &key) {
            c.send(key.as_bytes()).await?;
        }
        let has_news = |c: &Conversation| {
            c.snapshot().countdown != countdown || standing.has_prompt_form(c, &key) || has_booted_on(c)
        };
        c.until(STOP_KEY_INTERVAL, |c| c.now(()).filter(|_| has_news(c))).await?;
        standing.update(c, &key);
        if !has_kernel(c)
            && standing.may_be_prompt(c, &key)
            && let Some(prompt) = resting_line(c, &key).await?
        {
            standing.update(c, &key);
            if c.snapshot().phase == Phase::Stopping {
                await_reset(c).await?;
            } else if is_other_firmware(c) {
                return Ok(None);
            } else if !has_kernel(c) && standing.may_be_prompt(c, &key) {
                let is_sure = is_surely_bootloader(c, &prompt);
                if empties_line(c, &prompt, standing.answers_keys(c)).await? {
                    return if is_sure { Ok(Some(note_stopped(c, key, false))) } else { verify_prompt(c, key).await };
                }
                standing.update(c, &key);
                standing.refute();
            }
        }
        if has_booted_on(c) && (has_kernel(c) || !standing.has_prompt_form(c, &key)) {
            debug!("the board has booted on, in spite of the stop key");
            return Ok(None);
        }
    }
    Err(Failure::new(Cause::NoPrompt, "the bootloader's prompt did not come"))
}

/// Fails if the bootloader's prompt stays, though it was told to reset. An Enter there would repeat the command.
async fn await_reset(c: &mut Conversation) -> Result<(), Failure> {
    let end = c.snapshot().end;
    let has_moved = c.until(AFTER_COUNTDOWN, |c| c.now(()).filter(|_| c.snapshot().end > end)).await?;
    has_moved.ok_or_else(|| Failure::new(Cause::NoRoute, "the bootloader's prompt came back, and no reset was seen"))
}

/// Whether Ctrl-C draws `prompt` anew. If it does not at a line that `answers_keys`, more keys would not help.
async fn empties_line(c: &mut Conversation, prompt: &str, answers_keys: bool) -> Result<bool, Failure> {
    let form = c.session().classify(prompt);
    if matches!(form, Some(Prompt::Password | Prompt::Locked | Prompt::Question | Prompt::Pager)) {
        return if answers_keys { Err(needs_input(c)) } else { Ok(false) };
    }
    let is_listening = answers_keys || form == Some(Prompt::Bootloader);
    match interrupt_line(c, prompt).await {
        Ok(()) => Ok(true),
        Err(failure) if matches!(failure.cause, Cause::Cancelled | Cause::LinkLost) => Err(failure),
        Err(_) if is_listening && c.snapshot().line.starts_with(prompt.trim_end()) => {
            let message = format!("the boot has stopped at `{}`, which Ctrl-C does not draw anew", prompt.trim());
            Err(Failure::new(Cause::NoPrompt, message))
        }
        Err(_) => Ok(false),
    }
}

/// A shell cannot have started since the countdown if nothing has been printed, but a vendor's menu can.
fn is_surely_bootloader(c: &Conversation, prompt: &str) -> bool {
    match c.session().classify_by_itself(prompt) {
        Some(Prompt::Shell | Prompt::Unsure) => follows_countdown(c, prompt),
        form => form == Some(Prompt::Bootloader),
    }
}

/// `None` if the prompt is not proven to be the bootloader's. It is then identified as any other is.
async fn verify_prompt(c: &mut Conversation, key: String) -> Result<Option<Waypoint>, Failure> {
    let prompt = c.snapshot().line.clone();
    if lists_variables(c).await? {
        return Ok(Some(note_stopped(c, key, true)));
    }
    debug!("`printenv` has listed none of U-Boot's variables at {prompt:?}");
    // Otherwise the stop keys would start again, and an Enter would repeat the question.
    if c.snapshot().line == prompt || c.snapshot().prompt.is_some() {
        c.session().confirm(State::Unknown, c.snapshot().end..c.snapshot().end);
    }
    Ok(None)
}

/// Whether the prompt of what was taken for a REPL is a U-Boot's, as `ath>` is. Only a caller who wants the
/// bootloader has it asked.
pub(super) async fn is_unfamiliar_bootloader(c: &mut Conversation, goal: Goal) -> Result<bool, Failure> {
    let is_name = |name: &str| name.starts_with(char::is_alphabetic) && !name.contains([' ', '(']);
    let may_be = c.snapshot().line.strip_suffix('>').is_some_and(is_name) && !c.is_nested();
    let is_proven = goal == Goal::Bootloader && may_be && lists_variables(c).await?;
    if is_proven {
        c.learn_prompt(DEFAULT_BOOTLOADER);
    }
    Ok(is_proven)
}

fn note_stopped(c: &mut Conversation, key: String, verified: bool) -> Waypoint {
    debug!("the boot was stopped with {key:?}");
    c.learn_prompt(DEFAULT_BOOTLOADER);
    c.note_passed(AccessStep::Autoboot { key, verified });
    Waypoint::Ready(DEFAULT_BOOTLOADER)
}

/// Whether the prompt is that of GRUB or the like, whose profile says how to talk to it.
fn is_other_firmware(c: &Conversation) -> bool {
    let is_other = |profile: &Profile| profile.is_before_system() && profile.dialect != ProfileDialect::Uboot;
    c.snapshot().prompt == Some(Prompt::Application) && c.snapshot().profile.as_deref().is_some_and(is_other)
}

fn has_kernel(c: &Conversation) -> bool {
    let is_past = |state| matches!(state, State::Login | State::Locked);
    match c.snapshot().phase {
        Phase::Kernel | Phase::Crashed => true,
        Phase::Settled(state) if is_past(state) => true,
        _ => is_past(c.snapshot().state),
    }
}

/// A vendor's prompt makes this true too, if it looks like a shell's or a router's.
fn has_booted_on(c: &Conversation) -> bool {
    has_kernel(c)
        || !matches!(c.snapshot().phase, Phase::Stopping | Phase::Firmware | Phase::Settled(State::Bootloader))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_countdown_names_its_key() {
        for (countdown, expected) in [
            ("Hit any key to stop autoboot:  2 ", Some(" ")),
            ("Hit Ctrl+u to stop autoboot:  2 ", Some("\x15")),
            ("Hit key to stop autoboot('CTRL+C'):  0 ", Some("\x03")),
            ("Press SPACE to abort autoboot in 2 seconds", Some(" ")),
            ("Hit ESC key to stop autoboot: 1", Some("\x1b")),
            ("Press \"<Esc><Esc>\" to stop autoboot", Some("\x1b")),
            ("Hit m for menu or ctrl-c to stop autoboot:    3", Some("\x03")),
            ("Type 'stop' to abort autoboot", Some("stop")),
            ("Enter tpl to stop autoboot", Some("tpl")),
            ("Autoboot in 3 seconds", None),
        ] {
            assert_eq!(named_key(countdown).as_deref(), expected, "{countdown}");
        }
    }
}
