//! The command line.

mod arguments;
mod attach;
mod choice;
mod context;
pub mod debug;
mod demo;
mod doctor;
pub mod farm;
mod git_bash;
pub mod power;
mod recordings;
mod reference;
mod run;
mod selftest;
mod setup;
mod site;
mod test;
mod transfer;
mod triage;
mod wait;
mod wording;

use std::{
    process::ExitCode,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use boardhand_api::{Code, Error, Reply};
use boardhand_compat::config::Compat;
use boardhand_config::Environment;
use boardhand_lab::{
    Backlog, Caller, Lab, Role,
    ops::{self, enter::Enter, list::List},
};

pub use self::arguments::Arguments;
use self::{
    arguments::Command,
    context::{Cli, FAILED, HAS_LOST_OUTPUT, ServerFlags},
};
use crate::{mcp, signals::Signals, stderr::tell};

pub async fn execute(arguments: Arguments) -> ExitCode {
    let Arguments { config, yaml, cwd, project_of, json, allow, tools, web, token_file, command, .. } = arguments;
    let must_exit_at_once = matches!(command, None | Some(Command::Mcp));
    if let Err(cause) = setup::enter_folder(cwd, project_of) {
        tell(format_args!("boardhand: {cause}"));
        return FAILED.into();
    }
    let flags = ServerFlags {
        config: config.clone(),
        yaml: yaml.clone(),
        tools: tools.clone(),
        allow: allow.clone(),
        web,
        token_file,
    };
    let mut environment = Environment::of_process();
    let compat = Arc::new(Compat::new(&environment, tools, yaml.as_deref()));
    environment.extension = compat.clone();
    let config = config.or(yaml);
    let backlog = match command {
        // JSON is printed only at the end, so nothing could wait for it to be taken.
        Some(Command::Run(_)) if json => Backlog::Kept,
        Some(Command::Run(_)) => Backlog::Paced,
        _ => Backlog::Evicted,
    };
    let caller = Caller { backlog, ..Caller::new("cli", Role::Person, environment.cwd.clone()) };
    let lab = Lab::new(config, environment).with_transcripts(boardhand_compat::start_transcript);
    boardhand_log::mask_with(lab.secrets.clone());
    let cli = Cli { lab: Arc::new(lab), caller, is_json: json, flags };
    let exit_code = dispatch(&cli, &compat, command.unwrap_or(Command::Mcp), allow).await;
    if !must_exit_at_once {
        power::await_cycles(&cli).await;
    }
    cli.lab.close_all().await;
    cli.lab.cycling_boards().iter().for_each(|board| {
        tell(format_args!("boardhand: exiting during a power cycle of {board}, which may be off for now"));
    });
    if !must_exit_at_once {
        farm::await_releases(&cli).await;
    }
    let exit_code = exit_code.unwrap_or_else(|error| cli.conclude(&Reply::<()>::from(error)));
    if HAS_LOST_OUTPUT.load(Relaxed) { FAILED } else { exit_code }.into()
}

async fn dispatch(cli: &Cli, compat: &Compat, command: Command, allow: Vec<String>) -> Result<u8, Error> {
    let site = site::site(cli, &command)?;
    let mut signals =
        Signals::listen().map_err(|error| Error::new(Code::Internal, format!("cannot listen for signals: {error}")))?;
    let agent = Caller { name: "mcp".into(), role: Role::agent(allow).map_err(Error::invalid)?, ..cli.caller.clone() };
    let work = match command {
        Command::Run(run) => return Ok(run::run(cli, run, &mut signals).await),
        Command::Push(push) => return Ok(transfer::run(cli, push.into(), &mut signals).await),
        Command::Pull(pull) => return Ok(transfer::run(cli, pull.into(), &mut signals).await),
        Command::Selftest(arguments) => return selftest::run(cli, arguments, &mut signals).await,
        Command::Test(arguments) => return test::test(cli, arguments, &mut signals).await,
        Command::Mcp | Command::Serve { .. } => {
            tokio::select! {
                served = mcp::serve(&cli.lab, compat, agent, cli.is_json, site) => served?,
                _ = signals.next() => {}
            }
            return Ok(0);
        }
        other => work(cli, other),
    };
    tokio::select! {
        exit_code = work => exit_code,
        exit_code = signals.next() => Ok(exit_code),
    }
}

/// The commands that a signal simply ends.
async fn work(cli: &Cli, command: Command) -> Result<u8, Error> {
    match command {
        Command::List { kind, target } => Ok(cli.conclude(&cli.call(List { kind, session: target }).await)),
        Command::Enter { target, state, reboot, recover, commands, bootargs, key, timeout } => {
            cli.warn();
            let (state, timeout_ms) = (Some(state), Some(timeout.as_millis() as u64));
            let (session, reboot, recover) = (Some(target), Some(reboot), Some(recover));
            let commands = Some(commands).filter(|commands| !commands.is_empty());
            Ok(cli.conclude(
                &cli.call(Enter { session, state, reboot, recover, commands, bootargs, key, timeout_ms }).await,
            ))
        }
        Command::Interrupt { target } => Ok(run::interrupt(cli, target).await),
        Command::Attach(attach) => attach::attach(cli, attach).await,
        Command::Init { place, device } => setup::init(cli, &place, device),
        Command::Uninstall(place) => setup::uninstall(cli, &place),
        Command::Config { board } => setup::show_config(cli, board.as_deref()),
        Command::Trust { host_key } => setup::trust(cli, host_key),
        Command::Triage(triage) => triage::triage(cli, triage).await,
        Command::Power(power) => Ok(power::run(cli, ops::power::Power::from(power)).await),
        Command::Flash(flash) => Ok(power::run(cli, ops::flash::Flash::from(flash)).await),
        Command::Debug(arguments) => Ok(debug::debug(cli, arguments).await),
        Command::Wait(arguments) => Ok(wait::wait(cli, arguments).await),
        Command::Boots(arguments) => Ok(wait::boots(cli, arguments).await),
        Command::Doctor => Ok(doctor::doctor(cli).await),
        Command::Completions { shell } => Ok(reference::completions(shell)),
        Command::Man { folder } => reference::man(&folder),
        Command::Recordings { board } => recordings::list(cli, board),
        Command::Export(export) => recordings::export(cli, export),
        Command::Demo => demo::play().await.map(|()| 0),
        Command::Mcp
        | Command::Serve { .. }
        | Command::Run(_)
        | Command::Push(_)
        | Command::Pull(_)
        | Command::Test(_)
        | Command::Selftest(_) => {
            unreachable!("`dispatch` runs these itself")
        }
    }
}
