//! Programs on this machine, on a terminal or on pipes.

use std::{collections::BTreeMap, env};

use boardhand_api::Error;
use boardhand_config::Target;
use boardhand_link::{Endpoint, PipeEndpoint, PipeSettings, PtyEndpoint, PtySettings, Size};

use crate::{
    context::Context,
    registry::{Origin, is_posix_shell},
};

pub(super) fn endpoint(
    cx: &Context<'_>,
    Origin { target, request, .. }: &Origin,
    size: Size,
) -> Result<Box<dyn Endpoint>, Error> {
    let is_posix = |shell: &&String| is_posix_shell(shell);
    let own_shell = match cx.lab.environment.variables.get("SHELL").filter(is_posix) {
        // Git Bash sets the variable there too, to a path that only it understands.
        _ if cfg!(windows) => "cmd.exe",
        shell => shell.map_or("sh", String::as_str),
    };
    let (program, args) = match (target, request.command.as_deref().and_then(<[String]>::split_first)) {
        (_, Some((program, args))) => (program.as_str(), args.to_vec()),
        (Target::Shell, None) => (own_shell, Vec::new()),
        (Target::PowerShell, None) => {
            (powershell(), cx.caller.rules.powershell_arguments.iter().map(|word| word.to_string()).collect())
        }
        _ => return Err(Error::invalid("this target needs `command`: the program and its arguments")),
    };
    let mut env = request.env.clone().unwrap_or_default();
    let cwd = cx.caller.cwd.join(request.cwd.as_deref().unwrap_or_default());
    let authority = cx.authority();
    let is_plain_powershell = *target == Target::PowerShell && request.command.is_none() && env.is_empty();
    let program = if is_plain_powershell && authority.host().allows_plain_powershell() {
        program.into()
    } else {
        authority.host().program(program, &env, &cwd)?
    };
    if *target == Target::PowerShell {
        keep_offline(&mut env);
    }
    if *target == Target::Pipe {
        return Ok(Box::new(PipeEndpoint::new(PipeSettings { program, args, cwd: Some(cwd), env })));
    }
    let replaces_env = request.replaces_env == Some(true);
    Ok(Box::new(PtyEndpoint::new(PtySettings { program, args, cwd: Some(cwd), env, replaces_env, size })))
}

pub fn has_powershell() -> bool {
    cfg!(windows) || is_on_path("pwsh")
}

/// PowerShell 7, or else the 5.1 that every Windows has.
fn powershell() -> &'static str {
    if cfg!(windows) && !is_on_path("pwsh.exe") { "powershell" } else { "pwsh" }
}

fn is_on_path(file: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(file).is_file())
}

/// Opening a console is no reason to look for updates or send telemetry, unless a variable says so.
fn keep_offline(variables: &mut BTreeMap<String, String>) {
    for (name, value) in [("POWERSHELL_UPDATECHECK", "Off"), ("POWERSHELL_TELEMETRY_OPTOUT", "1")] {
        if env::var_os(name).is_none() {
            variables.entry(name.into()).or_insert(value.into());
        }
    }
}
