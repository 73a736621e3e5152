//! The `psh` and `keyProvider` sections, and the variables that override them.

use std::path::PathBuf;
use std::time::Duration;

use super::field::{Field, Result, loose_pattern};
use super::section::Section;
use crate::values::choose;
use crate::{KeyProvider, Psh, PshProfile, UnlockStep, paths};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const KEY_TIMEOUT: Duration = Duration::from_secs(120);

const PROFILES: &[(&str, PshProfile)] = &[
    ("psh", PshProfile::Psh),
    ("psh_generic", PshProfile::Generic),
    ("psh_busybox", PshProfile::Generic),
    ("custom", PshProfile::Custom),
    ("heuristic", PshProfile::Detect),
];

#[derive(Clone, Copy)]
enum Mode {
    Terminal,
    File,
    Command,
}

const MODES: &[(&str, Mode)] = &[("terminal", Mode::Terminal), ("file", Mode::File), ("command", Mode::Command)];

pub fn psh(psh: &Section) -> Result<Psh> {
    let get = |key, variable| psh.get(key).overridden_by(variable);
    let steps = get("unlockSequence", "PSH_UNLOCK_SEQUENCE").parse(steps)?;
    let profile = get("profile", "PSH_PROFILE").parse(|text| choose(text, PROFILES))?;
    let implied = if steps.is_some() { PshProfile::Custom } else { PshProfile::Detect };
    Ok(Psh {
        profile: profile.unwrap_or(implied),
        locked: get("lockedPrompt", "PSH_LOCKED_PROMPT").parse(loose_pattern)?,
        unlocking: get("unlockingPrompt", "PSH_UNLOCKING_PROMPT").parse(loose_pattern)?,
        ready: get("readyPrompt", "PSH_READY_PROMPT").parse(loose_pattern)?,
        error: get("errorPrompt", "PSH_ERROR_PROMPT").parse(loose_pattern)?,
        challenge: get("challengePattern", "PSH_CHALLENGE_PATTERN").parse(loose_pattern)?,
        steps: steps.unwrap_or_default(),
    })
}

fn steps(text: &str) -> Result<Vec<UnlockStep>, String> {
    let step = |step: &str| {
        let (send, expect) = step
            .split_once("=>")
            .map(|(send, expect)| (send.trim(), expect.trim()))
            .filter(|(_, expect)| !expect.is_empty())
            .ok_or("must be `send=>expect` steps joined by ||")?;
        let send = (!send.is_empty()).then(|| send.into());
        Ok(UnlockStep { send, expect: loose_pattern(expect)? })
    };
    text.split("||").map(step).collect()
}

/// Files and command are claimed whatever the mode: `KEY_PROVIDER` may be set for the server but
/// not for `boardhand trust`, and both must find the same claims.
pub fn key_provider(provider: &Section) -> Result<KeyProvider> {
    // A widely copied sample config repeats the section's name inside it.
    provider.get("keyProvider");
    let (challenge_field, key_field) = (provider.get("challengeFilePath"), provider.get("keyFilePath"));
    let challenge = exchange_file(&challenge_field, "CHALLENGE_FILE", "challenge.txt")?;
    let key = exchange_file(&key_field, "KEY_FILE", "password_input.txt")?;
    let poll = provider.get("pollInterval").milliseconds()?.unwrap_or(POLL_INTERVAL);
    let timeout = provider.get("timeout").milliseconds()?.unwrap_or(KEY_TIMEOUT);
    let command = provider.get("command");
    let written = command.argv()?;
    let cwd = command.reader.command_folder.clone();
    let approved = written.as_ref().and_then(|argv| command.claim_command(argv));

    let (mode_field, mode) = (provider.get("mode"), |field: &Field| field.parse(|text| choose(text, MODES)));
    if let (Some(Mode::Command), None) = (mode(&mode_field)?, &written) {
        return Err(mode_field.error("needs a command beside it"));
    }
    let untrusted = |field: &Field| {
        field.withhold();
        KeyProvider::Untrusted
    };
    Ok(match (mode(&mode_field.overridden_by("KEY_PROVIDER"))?, written) {
        (Some(Mode::File), _) => match challenge.zip(key) {
            Some((challenge, key)) => {
                challenge_field.list_default(challenge.display());
                key_field.list_default(key.display());
                KeyProvider::File { challenge, key, poll, timeout }
            }
            None => untrusted(&provider.field),
        },
        (Some(Mode::Command) | None, Some(written)) => match approved {
            Some(argv) => {
                if argv != written {
                    command.warn("stays as first loaded until a restart");
                }
                KeyProvider::Command { argv: argv.to_vec(), cwd, timeout }
            }
            None => untrusted(&command),
        },
        _ => KeyProvider::Terminal,
    })
}

/// One of the two files, or `None` if it waits for trust. boardhand empties and overwrites these,
/// so without trust a config may name only plain files in its own folder.
fn exchange_file(field: &Field, variable: &str, default: &str) -> Result<Option<PathBuf>> {
    let reader = field.reader;
    let written = field.path()?.unwrap_or_else(|| reader.folder.join(default));
    let real = paths::resolve(&written);
    let inside = real.as_ref().and_then(|real| paths::visible_below(real, &reader.folder));
    let is_approved = inside.is_some() || {
        let real = real.as_ref().unwrap_or(&written);
        reader.claim(&["key file", &real.to_string_lossy()], &[]).is_some()
    };
    reader.protect(&written);
    let overridden = field.overridden_by(variable);
    if !overridden.is_variable() {
        return Ok(is_approved.then_some(written));
    }
    Ok(overridden.path()?.inspect(|path| reader.protect(path)))
}
