//! What stands between a person and their boards, and what to do about it.
//!
//! It opens no port, dials no board, and runs no command that a config or a client's settings name, but for a
//! trusted gdb.

mod adb;
mod check;
mod clients;
mod config;
mod debug;
mod farm;
mod ports;

pub use self::{
    check::{Check, Verdict},
    clients::ReadCommandLine,
};
use crate::lab::Lab;

pub async fn examine(lab: &Lab, read_command_line: ReadCommandLine) -> Vec<Check> {
    let (config, environment) = (lab.config(), &lab.environment);
    let (home, config_dir) = (environment.home.as_deref(), environment.config_dir.as_deref());
    let moved_to = |name: &str| environment.variable(name).filter(|path| !path.is_empty()).map(Into::into);
    let sightings = boardhand_setup::survey(&environment.cwd, home, config_dir, moved_to);

    let mut checks = config::check(lab, &sightings);
    checks.extend(ports::check(&config));
    checks.extend(farm::check(environment, &config));
    checks.extend(adb::check(lab, &config).await);
    checks.extend(debug::check(environment, &config).await);
    checks.extend(clients::check(lab, &config, &sightings, read_command_line));

    lab.add_secrets_of(&config);
    let secrets = lab.secrets();
    checks.iter_mut().for_each(|check| secrets.mask(&mut check.detail));
    checks
}
