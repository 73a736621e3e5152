//! What stands between a person and their boards, and what to do about it. No request leads here.
//!
//! It opens no port, dials no board, and runs no command that a config or a client's settings name.

mod adb;
mod clients;
mod config;
mod farm;
mod ports;

use std::{fmt::Display, path::PathBuf};

use serde::Serialize;

use crate::lab::Lab;

#[derive(Serialize)]
pub struct Check {
    pub verdict: Verdict,
    /// Such as `config`, `cam/serial`, a setting's key or a file.
    pub subject: String,
    pub detail: String,
    /// There is one unless the verdict is `ok`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// It may be meant so.
    Warning,
    /// Something that the user has set up will fail.
    Fault,
}

/// The front's reading of a command line: the config that it names, or why it is refused.
pub type ReadCommandLine = fn(&[String]) -> Result<Option<PathBuf>, String>;

pub async fn examine(lab: &Lab, read_command_line: ReadCommandLine) -> Vec<Check> {
    let (config, environment) = (lab.config(), &lab.environment);
    let (home, config_dir) = (environment.home.as_deref(), environment.config_dir.as_deref());
    let moved_to = |name: &str| environment.variable(name).filter(|path| !path.is_empty()).map(Into::into);
    let sightings = boardhand_setup::survey(&environment.cwd, home, config_dir, moved_to);

    let mut checks = config::check(lab, &sightings);
    checks.extend(ports::check(&config));
    checks.extend(farm::check(environment, &config));
    checks.extend(adb::check(lab, &config).await);
    checks.extend(clients::check(lab, &config, &sightings, read_command_line));

    lab.add_secrets_of(&config);
    let secrets = lab.secrets();
    checks.iter_mut().for_each(|check| secrets.mask(&mut check.detail));
    checks
}

impl Check {
    fn ok(subject: impl Display, detail: impl Display) -> Self {
        Self { verdict: Verdict::Ok, subject: subject.to_string(), detail: detail.to_string(), fix: None }
    }

    fn warning(subject: impl Display, detail: impl Display, fix: impl Display) -> Self {
        Self { verdict: Verdict::Warning, fix: Some(fix.to_string()), ..Self::ok(subject, detail) }
    }

    fn fault(subject: impl Display, detail: impl Display, fix: impl Display) -> Self {
        Self { verdict: Verdict::Fault, ..Self::warning(subject, detail, fix) }
    }
}
