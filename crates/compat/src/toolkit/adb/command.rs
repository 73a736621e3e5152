//! Any `adb` command, as far as the policy allows what it does to this machine.

use std::{collections::BTreeMap, ffi::OsString, net::Ipv4Addr, time::Duration};

use async_trait::async_trait;
use boardhand_api::{Code, Error, OperationResult, Output, Reply, Status};
use boardhand_config::{Board, LinkKind, Target, adb_address};
use boardhand_lab::{
    Context, Operation, limits, links,
    sessions::{self, Need},
};
use boardhand_link::Adb;
use serde::Serialize;
use tokio::task::block_in_place;

use super::{
    files::{check_sendable, is_folder, place_pulled},
    line::{self, CommandLine},
};

/// These touch only the device, or the adb server.
const HARMLESS: [&str; 26] = [
    "shell",
    "exec-out",
    "logcat",
    "ls",
    "jdwp",
    "uninstall",
    "reboot",
    "reboot-bootloader",
    "root",
    "unroot",
    "remount",
    "disable-verity",
    "enable-verity",
    "tcpip",
    "usb",
    "devices",
    "get-state",
    "get-serialno",
    "get-devpath",
    "features",
    "version",
    "help",
    "disconnect",
    "reconnect",
    "start-server",
    "kill-server",
];
const ADB_PORT: u16 = 5555;

/// `adb` is ended after this long.
pub const TIME_LIMIT: Duration = Duration::from_secs(15);

#[derive(Serialize)]
pub struct AdbCommand {
    /// The device, unless the command chooses one. `None` means the only one.
    pub serial: Option<String>,
    /// What follows `adb` on a command line.
    #[serde(skip)]
    pub command: String,
}

#[derive(Default)]
pub struct AdbResult {
    /// Its stdout, and then its stderr. `omitted` counts bytes.
    pub output: Output,
    /// `None` if the time was up.
    pub exit_code: Option<i32>,
}

impl OperationResult for AdbResult {
    fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }
}

#[async_trait]
impl Operation for AdbCommand {
    const NAME: &'static str = "adb";
    type Output = AdbResult;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<AdbResult>, Error> {
        let Self { serial, command } = self;
        limits::check("the command's length in bytes", command.len() as u64, limits::COMMAND_BYTES as u64)?;
        let mut line = line::parse(&command)?;
        if let Some(serial) = serial.filter(|_| line.device.is_empty()) {
            line.device = vec!["-s".into(), serial];
        }
        // The device may have been chosen by the config.
        cx.check_config()?;
        watch_device(cx, &line.device).await;
        let (last, others) = line.args.split_last().map_or(("", &[][..]), |(last, others)| (last, others));
        let is_port = |word: &str| word.strip_prefix("tcp:").is_some_and(|port| port.parse::<u16>().is_ok());
        let rebinds = line.args.first().is_none_or(|first| first != "--no-rebind");
        match (line.command.as_str(), &line.args[usize::from(!rebinds)..]) {
            (command, _) if HARMLESS.contains(&command) => {}
            (command, _) if command.starts_with("wait-for-") && line.args.is_empty() => {}
            ("pull", _) => return pull(cx, line).await,
            ("push", _) => block_in_place(|| others.iter().try_for_each(|word| check_sendable(cx, word)))?,
            ("install" | "install-multiple" | "install-multi-package" | "sideload", _) => {
                block_in_place(|| line.args.iter().try_for_each(|word| check_sendable(cx, word)))?;
            }
            ("connect", _) if others.is_empty() => line.args = vec![admit(cx, last).await?],
            ("forward" | "reverse", [verb, ..])
                if rebinds && ["--list", "--remove", "--remove-all"].contains(&&**verb) => {}
            ("forward", [local, _]) if is_port(local) => {}
            ("reverse", [_, local]) if is_port(local) => {
                cx.authority().network().address("localhost", Ipv4Addr::LOCALHOST.into(), false)?;
            }
            (command, _) => {
                let refused = cx.authority().host().program("adb", &BTreeMap::new(), &cx.caller.cwd);
                let message = format!("`adb {command:.40}` in this form can reach this machine's files or services");
                refused.map_err(|refusal| Error { message, ..refusal.into() })?;
            }
        }
        run_adb(cx, line, None).await
    }
}

/// Has the serial console captured of the board that `options` choose, as a session over ADB would.
async fn watch_device(cx: &mut Context<'_>, options: &[String]) {
    let serial = match options {
        [] => None,
        [option, serial] if option == "-s" => Some(serial),
        _ => return,
    };
    let is_meant = |board: &&Board| board.adb.as_ref().is_some_and(|adb| adb.serial.as_ref() == serial);
    if let [board] = Vec::from_iter(cx.config.boards.iter().filter(is_meant))[..] {
        let target = Target::Board { name: board.name.clone(), link: LinkKind::Adb };
        sessions::watch_console(cx, &target, Need::Link).await;
    }
}

/// Pulls into a temporary folder first, since the policy cannot check the files before their names are known.
async fn pull(cx: &Context<'_>, mut line: CommandLine) -> Result<Reply<AdbResult>, Error> {
    let (mut options, mut remotes, mut words) = (Vec::new(), Vec::new(), line.args.into_iter());
    while let Some(word) = words.next() {
        match word.as_str() {
            "-z" => options.extend([word, words.next().unwrap_or_default()]),
            "-a" | "-p" | "-q" | "-Z" => options.push(word),
            _ if word.starts_with('-') => return Err(Error::invalid(format!("pull has no option {word:.40}"))),
            _ => remotes.push(word),
        }
    }
    let local = match remotes.len() {
        0 => return Err(Error::invalid("pull needs the path of a file on the device")),
        1 => ".".into(),
        _ => remotes.pop().unwrap_or_default(),
    };
    is_folder(cx, &local)?;
    #[expect(clippy::disallowed_methods, reason = "a new folder of our own; files leave it only through the policy")]
    let stage = tempfile::tempdir().map_err(|error| Error::new(Code::Io, format!("no folder for pull: {error}")))?;
    line.args = [options, remotes.clone()].concat();
    let mut reply = run_adb(cx, line, Some(stage.path().into())).await?;
    match reply.result.exit_code {
        Some(0) => block_in_place(|| place_pulled(cx, stage.path(), &remotes, &local))?,
        _ => reply.notes.push("No file was kept, since the pull did not finish.".into()),
    }
    Ok(reply)
}

/// The address that `place` stands for, if the caller may connect to it.
async fn admit(cx: &Context<'_>, place: &str) -> Result<String, Error> {
    let unusable = || Error::invalid("connect needs a device's host or host:port");
    let address = adb_address(place).or_else(|| adb_address(&format!("{place}:{ADB_PORT}"))).ok_or_else(unusable)?;
    let serials = cx.config.boards.iter().filter(|it| it.trusted).filter_map(|it| it.adb.as_ref()?.serial.as_ref());
    let is_configured = serials.filter_map(|serial| adb_address(serial)).any(|known| known == address);
    let guard = links::address_guard(cx.authority(), &address.host, is_configured);
    Ok(Adb::admit(&address, &guard).await?.ok_or_else(unusable)?.to_string())
}

async fn run_adb(cx: &Context<'_>, line: CommandLine, last: Option<OsString>) -> Result<Reply<AdbResult>, Error> {
    let CommandLine { device, wait, command, args } = line;
    let (adb, is_binary) = (links::adb(cx.environment())?, command == "exec-out");
    let words = device.into_iter().chain(wait).chain([command]).chain(args).map(OsString::from).chain(last);
    let words = Vec::from_iter(words);
    #[expect(clippy::disallowed_methods, reason = "the policy has been asked about what this command does")]
    let run = cx.run_program(adb.run(&words, &cx.caller.cwd, TIME_LIMIT)).await?;
    let streams = [if is_binary { run.stdout } else { adb.written(run.stdout) }, adb.written(run.stderr)];
    let [stdout, stderr] = streams.map(|it| String::from_utf8_lossy(&it).replace("\r\n", "\n"));
    let joint = if stdout.is_empty() || stdout.ends_with('\n') || stderr.is_empty() { "" } else { "\n" };
    let output = Output::of([&stdout, joint, &stderr].concat(), &cx.secrets());
    let output = Output { omitted: Some(run.dropped).filter(|bytes| *bytes > 0), ..output };
    let status = if run.exit_code.is_some() { Status::Done } else { Status::Timeout };
    Ok(Reply { result: AdbResult { output, exit_code: run.exit_code }, ..Reply::of(status) })
}
