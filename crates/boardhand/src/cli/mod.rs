//! The command line.

mod arguments;
mod attach;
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
mod transfer;
mod triage;

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use boardhand_lab::{
    Backlog, Caller, Code, Environment, Error, Executed, Lab, Reply, Request, Role, Status,
    request::{Destination, Enter, List},
};

pub use self::arguments::Arguments;
use self::{arguments::Command, setup::ServerFlags};
use crate::{mcp, signals::Signals, text};

/// The exit code when boardhand itself has failed, as with ssh; and when the time was up, as with timeout.
const FAILED: u8 = 255;
const TIMED_OUT: u8 = 124;

/// Output was evicted unread, or stdout has refused it as a full disk does, so no command may count as a success.
static HAS_LOST_OUTPUT: AtomicBool = AtomicBool::new(false);

/// The lab, as the person at the command line uses it.
struct Desk {
    lab: Arc<Lab>,
    caller: Caller,
    is_json: bool,
    flags: ServerFlags,
}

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
    let environment = Environment::of_process();
    let config = config.or(yaml.clone());
    let backlog = match command {
        // JSON is printed only at the end, so nothing could wait for it to be taken.
        Some(Command::Run(_)) if json => Backlog::Kept,
        Some(Command::Run(_)) => Backlog::Paced,
        _ => Backlog::Evicted,
    };
    let caller = Caller { backlog, ..Caller::new("cli", Role::Person, environment.cwd.clone()) };
    let desk =
        Desk { lab: Arc::new(Lab::serving(config, environment, tools, yaml.as_deref())), caller, is_json: json, flags };
    let exit_code = desk.execute(command.unwrap_or(Command::Mcp), allow).await;
    if !must_exit_at_once {
        desk.await_cycles().await;
    }
    desk.lab.close_all().await;
    desk.lab.cycling_boards().iter().for_each(|board| {
        tell(format_args!("boardhand: exiting during a power cycle of {board}, which may be off for now"));
    });
    if !must_exit_at_once {
        desk.await_releases().await;
    }
    let exit_code = exit_code.unwrap_or_else(|error| desk.conclude(&error.into()));
    if HAS_LOST_OUTPUT.load(Relaxed) { FAILED } else { exit_code }.into()
}

impl Desk {
    async fn execute(&self, command: Command, allow: Vec<String>) -> Result<u8, Error> {
        let site = self.site(&command)?;
        let mut signals = Signals::listen()
            .map_err(|error| Error::new(Code::Internal, format!("cannot listen for signals: {error}")))?;
        let agent =
            Caller { name: "mcp".into(), role: Role::agent(allow).map_err(Error::invalid)?, ..self.caller.clone() };
        let work = match command {
            Command::Run(run) => return Ok(self.run(run, &mut signals).await),
            Command::Push(push) => return Ok(self.transfer(push.into(), &mut signals).await),
            Command::Pull(pull) => return Ok(self.transfer(pull.into(), &mut signals).await),
            Command::Selftest(arguments) => return selftest::run(self, arguments, &mut signals).await,
            Command::Mcp | Command::Serve { .. } => {
                tokio::select! {
                    served = mcp::serve(&self.lab, agent, self.is_json, site) => served?,
                    _ = signals.next() => {}
                }
                return Ok(0);
            }
            other => self.work(other),
        };
        tokio::select! {
            exit_code = work => exit_code,
            exit_code = signals.next() => Ok(exit_code),
        }
    }

    /// The commands that a signal simply ends.
    async fn work(&self, command: Command) -> Result<u8, Error> {
        match command {
            Command::List { kind, target } => {
                Ok(self.conclude(&self.call(Request::List(List { kind: kind.map(Into::into), session: target })).await))
            }
            Command::Enter { target, state, reboot, recover, key, timeout } => {
                let timeout_ms = Some(timeout.as_millis() as u64);
                let state = Some(Destination::from(state));
                let (reboot, recover) = (Some(reboot), Some(recover));
                Ok(self.enter(Enter { session: Some(target), state, reboot, recover, key, timeout_ms }).await)
            }
            Command::Interrupt { target } => Ok(self.interrupt(target).await),
            Command::Attach(attach) => self.attach(attach).await,
            Command::Init { place, device } => self.init(&place, device),
            Command::Uninstall(place) => self.uninstall(&place),
            Command::Config { board } => self.show_config(board.as_deref()),
            Command::Triage(triage) => self.triage(triage).await,
            Command::Power(power) => Ok(self.errand(power.into()).await),
            Command::Flash(flash) => Ok(self.errand(flash.into()).await),
            Command::Trust { host_key: Some((host, port)) } => {
                let was_stored = self.lab.forget_host_key(&host, port)?;
                let news = if was_stored { "Forgot the key" } else { "There was no key" };
                show(format_args!("{news} of {host} port {port}. The next that it shows will be trusted.\n"));
                Ok(0)
            }
            Command::Trust { host_key: None } => {
                show(format_args!("Trusted {}\n", self.lab.trust_config()?.display()));
                Ok(0)
            }
            Command::Doctor => Ok(self.doctor().await),
            Command::Completions { shell } => Ok(reference::completions(shell)),
            Command::Man { folder } => reference::man(&folder),
            Command::Recordings { board } => self.recordings(board),
            Command::Export(export) => self.export(export),
            Command::Demo => demo::play().await.map(|()| 0),
            Command::Mcp
            | Command::Serve { .. }
            | Command::Run(_)
            | Command::Push(_)
            | Command::Pull(_)
            | Command::Selftest(_) => {
                unreachable!("`execute` runs these itself")
            }
        }
    }

    async fn call(&self, request: Request) -> Reply {
        self.lab.call(&self.caller, request).await
    }

    async fn enter(&self, enter: Enter) -> u8 {
        self.warn();
        self.conclude(&self.call(Request::Enter(enter)).await)
    }

    fn warn(&self) {
        self.lab.config_warnings().iter().flatten().for_each(|warning| tell(format_args!("warning: {warning}")));
    }

    /// Prints a reply that is a command's whole result, and returns the exit code for it.
    fn conclude(&self, reply: &Reply) -> u8 {
        let listing = text::listing(reply);
        if self.is_json {
            show(format_args!("{}\n", serde_json::json!(reply)));
        } else if listing.is_empty() {
            tell(text::reply(reply));
        } else {
            text::remarks(reply).iter().for_each(tell);
            show(listing.join("\n") + "\n");
        }
        exit_code(reply)
    }
}

fn exit_code(reply: &Reply) -> u8 {
    match (reply.status, reply.exit_code) {
        (Some(Status::Running | Status::NeedsInput), _) if reply.error.is_none() => TIMED_OUT,
        _ if reply.error.is_some() || reply.executed == Some(Executed::No) => FAILED,
        (_, Some(code)) => u8::try_from(code).unwrap_or(FAILED),
        (Some(Status::Done), None) => 0,
        _ => FAILED,
    }
}

/// Writes to stdout, and tells whether that has worked.
fn show(text: impl Display) -> bool {
    let mut stdout = io::stdout().lock();
    let Err(error) = write!(stdout, "{text}").and_then(|()| stdout.flush()) else { return true };
    // A reader that has left, as `head` does, has all that it wanted.
    if error.kind() != io::ErrorKind::BrokenPipe && !HAS_LOST_OUTPUT.swap(true, Relaxed) {
        tell(format_args!("boardhand: cannot write the output: {error}"));
    }
    false
}

/// Writes a line to stderr. Unlike `eprintln!`, it does not panic when that is closed.
pub fn tell(line: impl Display) {
    writeln!(io::stderr(), "{line}").ok();
}
