//! Stopping a boot. A countdown of zero looks for a key only once, so the key is sent over and
//! over from the reset on.

use std::sync::LazyLock;

use boardhand_console::key;
use boardhand_session::{Cause, Failure, Gate};
use boardhand_triage::{Phase, Prompt, State};
use regex::Regex;
use tokio::time::Instant;

use super::Stop;
use crate::{Dialect, ms, talk::Conversation};

const KEY_INTERVAL: std::time::Duration = ms(20);
/// Serves for "any key", and unlike Ctrl-C aborts nothing that the firmware is doing.
const DEFAULT_KEY: &str = " ";
/// A line that stands this long after the countdown may be a prompt of no known form.
const UNFAMILIAR_REST: std::time::Duration = ms(4000);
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

enum Sight {
    /// The bootloader's prompt, without the keys that came too late.
    Prompt(String),
    Countdown,
    BootedOn,
}

impl Conversation {
    pub(super) fn stop_key(&self) -> String {
        let named = self.snapshot().countdown.as_deref().and_then(named_key);
        self.settings.stop_key.clone().or(named).or(self.memory.stop_key.clone()).unwrap_or(DEFAULT_KEY.into())
    }

    /// `None` if the board has booted on. It fails when the time is up.
    pub(super) async fn stop_autoboot(&mut self) -> Result<Option<Stop>, Failure> {
        self.set_out();
        // Compiling it and its first search take milliseconds, which a countdown may not have.
        named_key("Hit any key or Ctrl+c to stop autoboot");
        // The line that is showing, and since when, unless it has been tried for a prompt.
        let mut standing = (self.snapshot().line_start, Some(Instant::now()));
        while !self.time_left().is_zero() {
            let (key, countdown) = (self.stop_key(), self.snapshot().countdown.clone());
            self.memory.stop_key = Some(key.clone());
            if self.bare_prompt(&key).is_none() {
                self.say(key.as_bytes()).await?;
            }
            let sight = |talk: &Self| match (talk.bare_prompt(&key), talk.snapshot()) {
                (Some(prompt), _) => talk.after(ms(150), Sight::Prompt(prompt)),
                (_, snapshot) if snapshot.countdown != countdown => talk.now(Sight::Countdown),
                (_, snapshot) => talk
                    .now(Sight::BootedOn)
                    .filter(|_| !is_before_kernel(snapshot.phase) || snapshot.state == State::Login),
            };
            match self.until(KEY_INTERVAL, sight).await? {
                Some(Sight::Prompt(prompt)) => {
                    self.interrupt_line(&prompt).await?;
                    return Ok(Some(self.note_stopped(key, false)));
                }
                // `ath>` is a U-Boot's, though it looks like a router's.
                Some(Sight::BootedOn) if self.snapshot().state == State::Application && countdown.is_some() => {
                    return Ok(self.lists_variables(&key).await?.then(|| self.note_stopped(key, true)));
                }
                Some(Sight::BootedOn) => return Ok(None),
                Some(Sight::Countdown) | None => {}
            }
            if standing.0 != self.snapshot().line_start || self.snapshot().countdown.is_none() {
                standing = (self.snapshot().line_start, Some(Instant::now()));
            } else if standing.1.take_if(|since| since.elapsed() >= UNFAMILIAR_REST).is_some() {
                match self.lists_variables(&key).await {
                    Ok(true) => return Ok(Some(self.note_stopped(key, true))),
                    Err(failure) if matches!(failure.cause, Cause::Cancelled | Cause::LinkLost) => return Err(failure),
                    _ => standing.0 = self.snapshot().line_start,
                }
            }
        }
        Err(Failure::new(Cause::NoPrompt, "the bootloader's prompt did not come"))
    }

    fn note_stopped(&mut self, key: String, verified: bool) -> Stop {
        self.learn_prompt(Dialect::Bootloader);
        self.note_passed(Gate::Autoboot { key, verified });
        Stop::Ready(Dialect::Bootloader)
    }

    /// Whether the line that is showing is a prompt at which `printenv` answers as U-Boot's does.
    async fn lists_variables(&mut self, key: &str) -> Result<bool, Failure> {
        let prompt = self.bare_line(key).to_owned();
        let kind = self.session.classify(&prompt);
        if prompt.trim().is_empty() || !matches!(kind, None | Some(Prompt::Application | Prompt::Continuation)) {
            return Ok(false);
        }
        self.interrupt_line(&prompt).await?;
        let asked = self.ask("printenv").await;
        // If that was no prompt, the boot goes on, and so must the news of it.
        self.lease.judge(false);
        asked?;
        let names = USUAL_VARIABLES.into_iter().chain(self.settings.verify_env_keys.iter().map(String::as_str));
        let starts: Vec<_> = names.map(|name| format!("{}=", name.trim_end_matches('='))).collect();
        Ok(self.heard.iter().any(|line| starts.iter().any(|start| line.text.starts_with(start))))
    }

    /// The unfinished line without the keys that it has echoed.
    fn bare_line(&self, key: &str) -> &str {
        let line = &self.snapshot().line;
        let bare = line.trim_end_matches(|char| char == ' ' || key.contains(char));
        line.get(..bare.len() + 1).filter(|spaced| spaced.ends_with(' ')).unwrap_or(bare)
    }

    fn bare_prompt(&self, key: &str) -> Option<String> {
        let (snapshot, prompt) = (self.snapshot(), self.bare_line(key));
        let is_prompt = self.session.classify(prompt) == Some(Prompt::Bootloader) && snapshot.phase != Phase::Stopping;
        is_prompt.then(|| prompt.to_owned())
    }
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
