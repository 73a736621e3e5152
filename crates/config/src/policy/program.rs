//! Which programs a caller may start, and where they are found.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use super::{HostPolicy, Local, Refusal};
use crate::Environment;

/// Nearly every program has some variable that makes it load or run something else, so these
/// few are let through rather than the known bad ones kept out.
const HARMLESS: [&str; 8] = ["TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "LINES", "LANG", "LC_ALL", "LC_CTYPE"];

impl HostPolicy<'_> {
    /// See [`Allow::plain_powershell`](super::Allow::plain_powershell).
    pub fn allows_plain_powershell(&self) -> bool {
        self.allow.is_some_and(|allow| allow.plain_powershell)
    }

    /// May the caller do `what`, by which any program of this machine could be run?
    pub fn everything(&self, what: &str) -> Result<(), Refusal> {
        let is_allowed = self.allow.is_none_or(|allow| allow.local == Local::Everything);
        is_allowed
            .then_some(())
            .ok_or_else(|| Refusal::needs_local(format!("{what} can run any program on this machine")))
    }

    /// May the caller start `program` in `cwd`, with these extra variables? Returns what to start.
    pub fn program(&self, program: &str, env: &BTreeMap<String, String>, cwd: &Path) -> Result<PathBuf, Refusal> {
        let Some(allow) = self.allow else { return Ok(program.into()) };
        if let Some(allowlist) = allow.binding_allowlist() {
            return allowlist.program(program, env, cwd, &allow.local);
        }
        let listed = match &allow.local {
            Local::Everything => return Ok(program.into()),
            Local::Nothing => {
                return Err(Refusal::needs_local(format!("running {program} on this machine is not allowed")));
            }
            Local::Programs(listed) => listed,
        };
        // What starts is always the listed program, whichever way the caller spelled it.
        let asked = cwd.join(program);
        let entry = listed
            .iter()
            .find(|&entry| entry == program)
            .or_else(|| listed.iter().find(|entry| find_program(entry).is_some_and(|path| path == asked)));
        let entry = entry.ok_or_else(|| {
            Refusal::new(
                format!("{program} is not among the allowed programs: {}", listed.join(", ")),
                "The user can add it to `allow.local` in the config and restart boardhand.",
            )
        })?;
        if let Some((name, _)) = env.iter().find(|(name, value)| !is_harmless(name, value)) {
            return Err(Refusal::new(
                format!("setting {name} could make {program} run something else"),
                format!("Set only {}, to plain words. `allow.local: true` lifts this.", HARMLESS.join(", ")),
            ));
        }
        find_program(entry).ok_or_else(|| {
            Refusal::new(
                format!("{entry} is allowed, but boardhand finds no such program"),
                "The user can install it on boardhand's PATH, or give its path in `allow.local`.",
            )
        })
    }
}

impl Environment {
    /// The file that a command names, if it runs in `folder`.
    pub fn program(&self, command: &str, folder: &Path) -> Option<PathBuf> {
        let path = if command.contains(std::path::is_separator) { folder.join(command) } else { command.into() };
        // The user may name a batch file, though no agent may.
        find_program(path.to_str()?).or_else(|| (cfg!(windows) && path.is_absolute() && path.is_file()).then_some(path))
    }

    /// The user's `adb`, which no caller chooses.
    pub fn adb(&self) -> Option<PathBuf> {
        let in_sdk =
            || find_program(Path::new(self.variable("ANDROID_HOME")?).join("platform-tools").join("adb").to_str()?);
        find_program("adb").or_else(in_sdk)
    }
}

/// What to start for a power, flash or key command.
///
/// Windows adds `.exe` only to a name without a dot, so it misses `esptool.py.exe`, and it adds no other ending.
pub fn configured_program(name: &str) -> PathBuf {
    let batch_file = || search(&[name.into(), format!("{name}.bat"), format!("{name}.cmd")], is_batch_file);
    cfg!(windows).then(|| find_program(name).or_else(batch_file)).flatten().unwrap_or_else(|| name.into())
}

fn is_batch_file(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    (ending.eq_ignore_ascii_case("bat") || ending.eq_ignore_ascii_case("cmd")) && path.is_file()
}

/// A locale or terminal with a slash in its name is loaded from that path.
fn is_harmless(name: &str, value: &str) -> bool {
    HARMLESS.contains(&name) && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@+".contains(c))
}

/// The executable file for an absolute path, or for a name on `PATH`.
pub fn find_program(entry: &str) -> Option<PathBuf> {
    search(&[entry.into(), format!("{entry}{}", env::consts::EXE_SUFFIX)], is_program)
}

/// Skips the relative folders in `PATH`, which would start at a directory that the caller chose.
fn search(files: &[String], fits: fn(&Path) -> bool) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    std::iter::once(PathBuf::new())
        .chain(env::split_paths(&folders))
        .flat_map(|folder| files.iter().map(move |file| folder.join(file)))
        .find(|path| path.is_absolute() && fits(path))
}

#[cfg(unix)]
fn is_program(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// Not a batch file, since `cmd` would run its arguments as commands.
#[cfg(not(unix))]
fn is_program(path: &Path) -> bool {
    path.is_file() && path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("exe"))
}
