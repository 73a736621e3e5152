//! Stopping a boot. A countdown of zero looks for a key only once, so the key is sent over and
//! over from the reset on.

use std::sync::LazyLock;

use boardhand_console::key;
use boardhand_session::{AccessStep, Cause, Failure};
use boardhand_triage::{Phase, Prompt, State};
use regex::Regex;
use tokio::time::Instant;

use super::{Waypoint, commit_to_boot};
use crate::{
    conversation::Conversation,
    debug,
    dialects::{DEFAULT_BOOTLOADER, ask},
    line_editor::interrupt_line,
    timing::{AFTER_COUNTDOWN, STOP_KEY_ECHO, STOP_KEY_INTERVAL},
};

/// Used for "any key". Unlike Ctrl-C, it aborts nothing that the firmware is doing.
const DEFAULT_KEY: &str = " ";
const USUAL_VARIABLES: [&str; 2] = ["baudrate", "bootdelay"];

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

enum BootProgress {
    /// The bootloader's prompt, without the keys that came too late.
    Prompt(String),
    Countdown,
    BootedOn,
}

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
    // The line that is showing, and since when, unless it has been tried for a prompt.
    let mut standing = (c.snapshot().line_start, Some(Instant::now()));
    while !c.time_left().is_zero() {
        let (key, countdown) = (stop_key(c), c.snapshot().countdown.clone());
        c.state_mut::<LastStopKey>().0 = Some(key.clone());
        if bare_prompt(c, &key).is_none() {
            c.send(key.as_bytes()).await?;
        }
        let progress = |c: &Conversation| match (bare_prompt(c, &key), c.snapshot()) {
            (Some(prompt), _) => c.after(STOP_KEY_ECHO, BootProgress::Prompt(prompt)),
            (_, snapshot) if snapshot.countdown != countdown => c.now(BootProgress::Countdown),
            (_, snapshot) => c
                .now(BootProgress::BootedOn)
                .filter(|_| !is_before_kernel(snapshot.phase) || snapshot.state == State::Login),
        };
        match c.until(STOP_KEY_INTERVAL, progress).await? {
            Some(BootProgress::Prompt(prompt)) => {
                interrupt_line(c, &prompt).await?;
                return Ok(Some(note_stopped(c, key, false)));
            }
            // `ath>` is a U-Boot's, though it looks like a router's.
            Some(BootProgress::BootedOn) if c.snapshot().state == State::Application && countdown.is_some() => {
                return Ok(lists_variables(c, &key).await?.then(|| note_stopped(c, key, true)));
            }
            Some(BootProgress::BootedOn) => {
                debug!("the board has booted on, in spite of the stop key");
                return Ok(None);
            }
            Some(BootProgress::Countdown) | None => {}
        }
        if standing.0 != c.snapshot().line_start || c.snapshot().countdown.is_none() {
            standing = (c.snapshot().line_start, Some(Instant::now()));
        } else if standing.1.take_if(|since| since.elapsed() >= AFTER_COUNTDOWN).is_some() {
            match lists_variables(c, &key).await {
                Ok(true) => return Ok(Some(note_stopped(c, key, true))),
                Err(failure) if matches!(failure.cause, Cause::Cancelled | Cause::LinkLost) => return Err(failure),
                _ => standing.0 = c.snapshot().line_start,
            }
        }
    }
    Err(Failure::new(Cause::NoPrompt, "the bootloader's prompt did not come"))
}

fn note_stopped(c: &mut Conversation, key: String, verified: bool) -> Waypoint {
    debug!("the boot was stopped with {key:?}");
    c.learn_prompt(DEFAULT_BOOTLOADER);
    c.note_passed(AccessStep::Autoboot { key, verified });
    Waypoint::Ready(DEFAULT_BOOTLOADER)
}

/// Whether the line that is showing is a prompt at which `printenv` answers as U-Boot's does.
async fn lists_variables(c: &mut Conversation, key: &str) -> Result<bool, Failure> {
    let prompt = bare_line(c, key).to_owned();
    let kind = c.session().classify(&prompt);
    if prompt.trim().is_empty() || !matches!(kind, None | Some(Prompt::Application | Prompt::Continuation)) {
        return Ok(false);
    }
    interrupt_line(c, &prompt).await?;
    let asked = ask(c, "printenv").await;
    // If that was no prompt, the boot goes on, and the session must track it again.
    c.claim_output(false);
    asked?;
    let names = USUAL_VARIABLES.into_iter().chain(c.settings().verify_env_keys.iter().map(String::as_str));
    let starts: Vec<_> = names.map(|name| format!("{}=", name.trim_end_matches('='))).collect();
    Ok(c.lines().iter().any(|line| starts.iter().any(|start| line.text.starts_with(start))))
}

/// The unfinished line without the keys that it has echoed.
fn bare_line<'a>(c: &'a Conversation, key: &str) -> &'a str {
    let line = &c.snapshot().line;
    let bare = line.trim_end_matches(|char| char == ' ' || key.contains(char));
    line.get(..bare.len() + 1).filter(|spaced| spaced.ends_with(' ')).unwrap_or(bare)
}

fn bare_prompt(c: &Conversation, key: &str) -> Option<String> {
    let (snapshot, prompt) = (c.snapshot(), bare_line(c, key));
    let is_prompt = c.session().classify(prompt) == Some(Prompt::Bootloader) && snapshot.phase != Phase::Stopping;
    is_prompt.then(|| prompt.to_owned())
}

fn is_before_kernel(phase: Phase) -> bool {
    matches!(phase, Phase::Stopping | Phase::Firmware | Phase::Settled(State::Bootloader))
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
