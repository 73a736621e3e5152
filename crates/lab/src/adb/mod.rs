//! Any `adb` command, as far as the policy allows what it does to this machine.

mod files;
mod line;

use std::{collections::BTreeMap, ffi::OsString, net::Ipv4Addr, time::Duration};

use boardhand_config::adb_address;
use boardhand_link::Adb;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use self::line::Line;
use crate::{Code, Error, Reply, Status, lab::Visit, limits, plan::guard};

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

#[derive(Clone, Serialize, Deserialize)]
pub struct AdbCommand {
    /// The device, unless the command chooses one. `None` means the only one.
    pub serial: Option<String>,
    /// What follows `adb` on a command line.
    pub command: String,
    /// `adb` is ended after this long, and the status is `timeout`.
    pub timeout_ms: u64,
}

impl Visit<'_> {
    pub(crate) async fn adb(&mut self, AdbCommand { serial, command, timeout_ms }: AdbCommand) -> Result<Reply, Error> {
        limits::check("the command's length in bytes", command.len() as u64, limits::COMMAND_BYTES as u64)?;
        let (mut line, limit) = (line::parse(&command)?, limits::wait("timeout_ms", timeout_ms)?);
        if let Some(serial) = serial.filter(|_| line.device.is_empty()) {
            line.device = vec!["-s".into(), serial];
        }
        // The device may have been chosen by the config.
        self.check_config()?;
        self.watch_adb_device(&line.device).await;
        let (last, others) = line.args.split_last().map_or(("", &[][..]), |(last, others)| (last, others));
        let is_port = |word: &str| word.strip_prefix("tcp:").is_some_and(|port| port.parse::<u16>().is_ok());
        let rebinds = line.args.first().is_none_or(|first| first != "--no-rebind");
        match (line.command.as_str(), &line.args[usize::from(!rebinds)..]) {
            (command, _) if HARMLESS.contains(&command) => {}
            (command, _) if command.starts_with("wait-for-") && line.args.is_empty() => {}
            ("pull", _) => return self.pull(line, limit).await,
            ("push", _) => block_in_place(|| others.iter().try_for_each(|word| self.check_sendable(word)))?,
            ("install" | "install-multiple" | "install-multi-package" | "sideload", _) => {
                block_in_place(|| line.args.iter().try_for_each(|word| self.check_sendable(word)))?;
            }
            ("connect", _) if others.is_empty() => line.args = vec![self.admit(last).await?],
            ("forward" | "reverse", [verb, ..])
                if rebinds && ["--list", "--remove", "--remove-all"].contains(&&**verb) => {}
            ("forward", [local, _]) if is_port(local) => {}
            ("reverse", [_, local]) if is_port(local) => {
                self.caller.authority(&self.config).network().address(
                    "localhost",
                    Ipv4Addr::LOCALHOST.into(),
                    false,
                )?;
            }
            (command, _) => {
                let refused =
                    self.caller.authority(&self.config).host().program("adb", &BTreeMap::new(), &self.caller.cwd);
                let message = format!("`adb {command:.40}` in this form can reach this machine's files or services");
                refused.map_err(|refusal| Error { message, ..refusal.into() })?;
            }
        }
        self.run_adb(line, None, limit).await
    }

    /// Into a folder of our own first, since only then is it known what files there are.
    async fn pull(&self, mut line: Line, limit: Duration) -> Result<Reply, Error> {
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
        self.is_folder(&local)?;
        let stage =
            tempfile::tempdir().map_err(|error| Error::new(Code::Io, format!("no folder for pull: {error}")))?;
        line.args = [options, remotes.clone()].concat();
        let mut reply = self.run_adb(line, Some(stage.path().into()), limit).await?;
        match reply.exit_code {
            Some(0) => block_in_place(|| self.place_pulled(stage.path(), &remotes, &local))?,
            _ => reply.notes.push("No file was kept, since the pull did not finish.".into()),
        }
        Ok(reply)
    }

    /// The address that `place` stands for, if the caller may connect to it.
    async fn admit(&self, place: &str) -> Result<String, Error> {
        let unusable = || Error::invalid("connect needs a device's host or host:port");
        let address =
            adb_address(place).or_else(|| adb_address(&format!("{place}:{ADB_PORT}"))).ok_or_else(unusable)?;
        let serials =
            self.config.boards.iter().filter(|it| it.trusted).filter_map(|it| it.adb.as_ref()?.serial.as_ref());
        let is_configured = serials.filter_map(|serial| adb_address(serial)).any(|known| known == address);
        let guard = guard(self.caller.authority(&self.config), &address.host, is_configured);
        Ok(Adb::admit(&address, &guard).await?.ok_or_else(unusable)?.to_string())
    }

    async fn run_adb(&self, line: Line, last: Option<OsString>, limit: Duration) -> Result<Reply, Error> {
        let Line { device, wait, command, args } = line;
        let (adb, is_binary) = (self.lab.adb()?, command == "exec-out");
        let words = device.into_iter().chain(wait).chain([command]).chain(args).map(OsString::from).chain(last);
        let run = self.lab.programs.run(adb.run(&words.collect::<Vec<_>>(), &self.caller.cwd, limit)).await?;
        let streams = [if is_binary { run.stdout } else { adb.written(run.stdout) }, adb.written(run.stderr)];
        let [stdout, stderr] = streams.map(|it| String::from_utf8_lossy(&it).replace("\r\n", "\n"));
        let joint = if stdout.is_empty() || stdout.ends_with('\n') || stderr.is_empty() { "" } else { "\n" };
        Ok(Reply {
            output: Some([&stdout, joint, &stderr].concat()),
            exit_code: run.exit_code,
            omitted: Some(run.dropped).filter(|bytes| *bytes > 0),
            ..Reply::of(if run.exit_code.is_some() { Status::Done } else { Status::Timeout })
        })
    }
}
