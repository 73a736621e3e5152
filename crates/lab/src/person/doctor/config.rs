//! The config, all that it refers to, and the state folder.

use std::{fs::File, io, path::Path};

use boardhand_config::{
    Board, Config, Environment, KeyProvider, Local, Power, PowerMethod, Setting, configured_program,
};
use boardhand_setup::FoundEntry;

use super::check::Check;
use crate::lab::Lab;

pub(super) fn check(lab: &Lab, sightings: &[FoundEntry]) -> Vec<Check> {
    let environment = &lab.environment;
    let config = match lab.source.current() {
        Ok(config) => config,
        Err(error) => return vec![Check::fault("config", &error, error.hint()), state_folder(environment)],
    };
    let mut checks = vec![file(lab, &config)];
    checks.extend(config.warnings.iter().map(|text| warning(text)));
    checks.extend(variables(&config).filter_map(|setting| variable(setting, environment, sightings)));
    checks.extend(config.settings.iter().filter(|setting| setting.in_force).filter_map(named_file));
    if let Local::Programs(programs) = &config.allow.local {
        checks.extend(programs.iter().filter_map(|name| program(environment, "allow.local", name, &environment.cwd)));
    }
    for board in &config.boards {
        let missing = |(argv, cwd): (&[String], _)| {
            program(environment, &board.name, configured_program(argv.first()?).to_str()?, cwd)
        };
        checks.extend(commands(board).filter_map(missing));
    }
    checks.push(state_folder(environment));
    checks
}

/// The settings that name a secret's variable.
pub(super) fn variables(config: &Config) -> impl Iterator<Item = &Setting> {
    config.settings.iter().filter(|setting| setting.in_force && setting.key.ends_with(".env"))
}

fn file(lab: &Lab, config: &Config) -> Check {
    let Some(path) = &config.path else {
        return Check::ok("config", "there is none, and none is needed; `boardhand init` writes one");
    };
    let others = lab.source.passed_over().into_iter().map(|other| format!("; {} is not read", other.display()));
    Check::ok("config", format!("{} is read{}", path.display(), String::from_iter(others)))
}

fn warning(text: &str) -> Check {
    if text.contains("`boardhand trust") {
        Check::fault("config", text, "Read the config, and run `boardhand trust` if you agree with it.")
    } else {
        Check::warning("config", text, "Correct or remove that. `boardhand config` shows what is in force.")
    }
}

fn variable(
    Setting { key, value: name, .. }: &Setting,
    environment: &Environment,
    all: &[FoundEntry],
) -> Option<Check> {
    if environment.variable(name).is_some() {
        return None;
    }
    let names_it = |sighting: &&FoundEntry| sighting.entry.as_ref().is_ok_and(|entry| entry.variables.contains(name));
    Some(match all.iter().find(names_it) {
        Some(FoundEntry { path, .. }) => Check::warning(
            key,
            format!("{name} is not set here, though {} names it", path.display()),
            "Set it in this shell too, to use the board from the command line.",
        ),
        None => Check::fault(
            key,
            format!("the variable {name} is not set"),
            "Set it where boardhand is started: in this shell, and in the `env` of your client's entry.",
        ),
    })
}

fn named_file(Setting { key, value: path, .. }: &Setting) -> Option<Check> {
    let name = key.rsplit('.').next()?.split('[').next()?;
    if !["file", "privateKey", "elf"].contains(&name) {
        return None;
    }
    let detail = format!("cannot read {path}: {}", try_to_read(Path::new(path)).err()?);
    Some(match name {
        "elf" => Check::warning(key, detail, "Build it, or correct its path. Until then it gives crashes no symbols."),
        _ => Check::fault(key, detail, "Correct its path, which starts at the config's folder, or its permissions."),
    })
}

/// A path in a config may lead to a port.
fn try_to_read(path: &Path) -> io::Result<File> {
    if path.metadata()?.is_file() { File::open(path) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Each of the board's commands that is in force, and its folder.
fn commands(board: &Board) -> impl Iterator<Item = (&[String], &Path)> {
    let Power { on, off, cycle, reset, .. } = &board.power;
    let power = [on, off, cycle, reset].into_iter().flatten().filter_map(|means| match means {
        PowerMethod::Command(command) => Some(command),
        PowerMethod::Lines(_) => None,
    });
    let commands = power
        .chain(board.recipes.iter().map(|recipe| &recipe.command))
        .chain(board.rtt().and_then(|rtt| rtt.decoder.as_ref()))
        .flatten();
    let key_providers = board.links().filter_map(|link| match &board.console(link)?.key_provider {
        KeyProvider::Command { argv, cwd, .. } => Some((argv.as_slice(), cwd.as_path())),
        _ => None,
    });
    commands.map(|command| (command.argv.as_slice(), command.cwd.as_path())).chain(key_providers)
}

fn program(environment: &Environment, subject: &str, name: &str, folder: &Path) -> Option<Check> {
    let fix = "Install it on boardhand's PATH, or give its path in the config; and make it executable.";
    let is_missing = environment.program(name, folder).is_none();
    is_missing.then(|| Check::fault(subject, format!("there is no program {name}"), fix))
}

fn state_folder(Environment { state_dir, .. }: &Environment) -> Check {
    // It is made when it is first needed.
    let existing = state_dir.ancestors().find(|folder| folder.exists()).unwrap_or(state_dir);
    match tempfile::tempfile_in(existing) {
        Ok(_) => Check::ok("state", format!("{} can be written", state_dir.display())),
        Err(error) => Check::fault(
            "state",
            format!("{} cannot be written: {}", state_dir.display(), error.kind()),
            "Make that folder yours, or name another in BOARDHAND_STATE_DIR. It keeps trust, host keys and recordings.",
        ),
    }
}
