//! Whether each client's entry would start the server, and with this config.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use boardhand_config::Config;
use boardhand_setup::{FoundEntry, ServerEntry, WORKSPACE_FOLDER};

use super::{Check, ReadCommandLine, config::variables};
use crate::Lab;

const RENEW: &str = "Correct it. In a project's settings, `boardhand init --force` writes a new one.";

pub(super) fn check(
    lab: &Lab,
    config: &Config,
    sightings: &[FoundEntry],
    read_command_line: ReadCommandLine,
) -> Vec<Check> {
    if sightings.is_empty() {
        let detail = "no client's settings have an entry named boardhand, in this folder or among your own";
        return vec![Check::warning("clients", detail, "Run `boardhand init` in your project's folder.")];
    }
    let check = |FoundEntry { path, entry }: &FoundEntry| {
        let subject = path.strip_prefix(&lab.environment.cwd).unwrap_or(path).display().to_string();
        match entry {
            Ok(entry) => Judge { subject, lab, config, read_command_line }.entry(entry),
            Err(cause) => Check::fault(subject, cause, "Correct the file. Its client starts no server from it."),
        }
    };
    sightings.iter().map(check).collect()
}

struct Judge<'a> {
    subject: String,
    lab: &'a Lab,
    config: &'a Config,
    read_command_line: ReadCommandLine,
}

impl Judge<'_> {
    fn entry(&self, entry: &ServerEntry) -> Check {
        let (subject, environment) = (&self.subject, &self.lab.environment);
        if !entry.is_enabled {
            return Check::warning(
                subject,
                "its entry is switched off",
                "Switch it on, in that file or in the client.",
            );
        }
        let command = Vec::from_iter(entry.command.iter().map(|word| self.expanded(word)));
        let name = match command.first() {
            None if entry.has_url => return Check::ok(subject, "its entry has a URL, which was not dialed"),
            None => return Check::fault(subject, "its entry has no command", RENEW),
            Some(name) if has_variable(name) => {
                return Check::ok(subject, format!("starts {name}, as its client expands that"));
            }
            Some(name) => name,
        };
        let Some(program) = environment.program(name, &environment.cwd) else {
            let own = std::env::current_exe().map_or("boardhand's full path".into(), |own| own.display().to_string());
            let fix = format!("Make that {own}. In a project's settings, `boardhand init --force` does.");
            if let Some(script) = self.batch_file(name) {
                let detail = format!("its entry starts {}, which not every client can do", script.display());
                return Check::warning(subject, detail, fix);
            }
            return Check::fault(subject, format!("its entry starts {name}, and there is no such program"), fix);
        };
        // What follows ssh or docker is not for this machine.
        let is_ours = program.file_stem().is_some_and(|stem| stem == "boardhand");
        let problem = is_ours.then(|| self.arguments(entry, &command).or_else(|| self.withheld_variable(entry)));
        problem.flatten().unwrap_or_else(|| Check::ok(subject, format!("starts {}", program.display())))
    }

    /// What npm installs on Windows, for `boardhand` and for `npx`.
    fn batch_file(&self, name: &str) -> Option<PathBuf> {
        let search = self.lab.environment.variable("PATH").filter(|_| cfg!(windows))?;
        let files = [name.to_owned(), format!("{name}.cmd"), format!("{name}.bat")];
        let is_batch = |ending: &OsStr| ending.eq_ignore_ascii_case("cmd") || ending.eq_ignore_ascii_case("bat");
        std::env::split_paths(search)
            .flat_map(|folder| files.each_ref().map(|file| folder.join(file)))
            .find(|path| path.extension().is_some_and(is_batch) && path.is_file())
    }

    fn expanded(&self, word: &str) -> String {
        word.replace(WORKSPACE_FOLDER, &self.lab.environment.cwd.to_string_lossy())
    }

    fn arguments(&self, entry: &ServerEntry, command: &[String]) -> Option<Check> {
        let named = match (self.read_command_line)(command) {
            Ok(named) => named.or(entry.config.as_deref().map(|path| PathBuf::from(self.expanded(path))))?,
            Err(_) if command.iter().any(|word| has_variable(word)) => return None,
            Err(cause) => return Some(Check::fault(&self.subject, format!("its entry is refused: {cause}"), RENEW)),
        };
        let (path, named) = (self.lab.environment.cwd.join(&named), named.display().to_string());
        let real = |path: &Path| path.is_file().then(|| path.canonicalize().ok()).flatten();
        match real(&path) {
            _ if has_variable(&named) => None,
            None => Some(Check::fault(
                &self.subject,
                format!("its entry names the config {named}, which is not there"),
                RENEW,
            )),
            theirs if theirs == self.lab.source.path().as_deref().and_then(real) => None,
            Some(_) => Some(Check::warning(
                &self.subject,
                format!("its entry names another config than was checked: {named}"),
                format!("Make your edits in that one, and check it with `boardhand doctor --config {named}`."),
            )),
        }
    }

    fn withheld_variable(&self, entry: &ServerEntry) -> Option<Check> {
        let mut names = variables(self.config).map(|setting| &setting.value);
        let name = names.find(|name| !entry.inherits_variables && !entry.variables.contains(*name))?;
        let detail = format!("its client does not pass {name} on, which holds a secret of the config's");
        Some(Check::fault(&self.subject, detail, format!("Add \"{name}\" to the entry's `env_vars`.")))
    }
}

/// One that the client fills in.
fn has_variable(word: &str) -> bool {
    word.contains("${") || word.contains("{env:")
}
