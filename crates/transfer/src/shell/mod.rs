//! Copying a file to or from a POSIX system: inspect the destination, copy under a temporary name, compare
//! hashes, and only then rename. The methods differ only in the second step.

mod channel;
mod console;
mod info;
mod script;

use boardhand_dialect::{CommandOutput, CommandSet, Conversation, debug};
use boardhand_link::Channels;
use boardhand_session::{Cause, Direction, Failure, Method};

pub(crate) use self::info::Kind;
use self::{
    info::RemoteInfo,
    script::{IN_PLACE, MISMATCH, NO_FOLDER, NO_MODE, NO_RIGHT, RemoteFile},
};
use crate::{
    TransferRequest,
    command::run_step,
    local,
    progress::{begin_method, check_interrupted, may_fall_back, report, report_verified},
};

/// How often the board is asked again when its answer arrives damaged.
const MAX_QUERIES: usize = 4;
/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;
/// A link to one of these stands for one command. To write through it would replace them all.
const MULTI_CALL_PROGRAMS: [&str; 4] = ["busybox", "toybox", "toolbox", "coreutils"];

pub(super) struct ShellTransfer<'a> {
    conversation: &'a mut Conversation,
    /// With none, all goes over the console.
    channels: Option<&'a dyn Channels>,
    request: &'a mut TransferRequest,
    remote: RemoteFile,
}

impl<'a> ShellTransfer<'a> {
    pub(super) fn new(
        c: &'a mut Conversation,
        channels: Option<&'a dyn Channels>,
        request: &'a mut TransferRequest,
    ) -> Self {
        let remote = RemoteFile::new(&request.remote, request.zmodem_command.as_deref(), &c.new_id());
        Self { conversation: c, channels, request, remote }
    }

    pub(super) async fn run(mut self) -> Result<(), Failure> {
        let methods = match self.channels {
            Some(channels) => self.request.choose(&channel::methods(channels), "beside this session")?,
            None => self.request.choose(&[Method::Zmodem, Method::Console], "at a shell on this console")?,
        };
        match self.request.direction {
            Direction::Push => self.push(&methods).await,
            Direction::Pull => self.pull(&methods).await,
        }
    }

    async fn push(&mut self, methods: &[Method]) -> Result<(), Failure> {
        if self.remote.names_folder() {
            self.remote.go_inside(&self.request.name);
        }
        let mut info = self.inspect().await?;
        if info.kind == Kind::Folder {
            self.remote.go_inside(&self.request.name);
            info = self.inspect().await?;
        }
        let info = self.follow_links(info).await?;
        if matches!(info.kind, Kind::Folder | Kind::Special) {
            return Err(self.not_regular());
        }
        let (hash, length) = (info.hash()?, local::length(&self.request.local)?);
        let (mode, owner) = match info.kind {
            // A link that is replaced must not hand on the set-ID bits of the program behind it.
            Kind::File if info.is_link => (info.mode & 0o777, None),
            Kind::File => (info.mode, info.owner),
            _ => (local::mode(&self.request.local)?, None),
        };
        report(self.conversation, |progress| progress.total_bytes = Some(length));
        let sum = local::sum(&self.request.local, hash).await?;
        let is_packed = self.copy_data(methods, &info).await?;

        let output = self.script(&self.remote.install(is_packed, hash, &sum, mode, owner)).await?;
        match output.exit_code {
            Some(0) => report_verified(self.conversation, length, Some(hash.label(&sum))),
            Some(MISMATCH) => return Err(mismatch(&output)),
            _ => {
                return Err(
                    output.explain(Cause::TransferFailed, "the file arrived, and could not be put in its place")
                );
            }
        }
        if output.mentions(NO_MODE) {
            report(self.conversation, |progress| {
                progress.notes.push(format!("The board's file system did not take the mode {mode:o}."))
            });
        }
        if output.mentions(IN_PLACE) {
            let note = "The file was written in place, since only so could it keep its owner.";
            report(self.conversation, |progress| progress.notes.push(note.into()));
        }
        Ok(())
    }

    /// Goes on to the file that a symbolic link leads to, and inspects that.
    async fn follow_links(&mut self, mut info: RemoteInfo) -> Result<RemoteInfo, Failure> {
        for _ in 0..MAX_LINKS {
            if !(info.is_link && info.kind == Kind::File) {
                return Ok(info);
            }
            let target = self.ask(&self.remote.link_target(), |target| Some(target.to_owned())).await?;
            let name = target.rsplit('/').next().unwrap_or_default();
            if MULTI_CALL_PROGRAMS.iter().any(|program| name.split('.').next() == Some(program)) {
                let note = format!("{} was a link to {target}. It is replaced, and that is left alone.", self.remote);
                report(self.conversation, |progress| progress.notes.push(note));
                return Ok(info);
            }
            self.remote.follow(&info.folder, &target);
            info = self.inspect().await?;
        }
        Err(Failure::new(Cause::TransferFailed, format!("too many symbolic links lead to {}", self.remote)))
    }

    async fn pull(&mut self, methods: &[Method]) -> Result<(), Failure> {
        let info = self.inspect().await?;
        match info.kind {
            Kind::Absent => {
                return Err(Failure::new(Cause::NotFound, format!("the board has no file {}", self.remote)));
            }
            Kind::Folder | Kind::Special => return Err(self.not_regular()),
            Kind::File => report(self.conversation, |progress| progress.total_bytes = Some(info.length)),
        }
        let hash = info.hash()?;
        self.copy_data(methods, &info).await?;

        let (length, sum) = (local::length(&self.request.local)?, local::sum(&self.request.local, hash).await?);
        // A log may have grown meanwhile, and is good as far as it went.
        let start = (length >= info.length.max(1)).then_some(length);
        let output = self.script(&self.remote.compare(hash, &sum, start)).await?;
        if output.exit_code != Some(0) {
            return Err(mismatch(&output));
        }
        check_interrupted(self.conversation)?;
        // A board must not hand out the set-ID and sticky bits here.
        self.request.complete(info.mode & 0o777).await?;
        report_verified(self.conversation, length, Some(hash.label(&sum)));
        Ok(())
    }

    /// Copies by the first of `methods` that works. `true` if the board now has the file gzipped.
    async fn copy_data(&mut self, methods: &[Method], info: &RemoteInfo) -> Result<bool, Failure> {
        let mut result = Ok(false);
        for &method in methods {
            begin_method(self.conversation, method)?;
            result = match (self.channels, self.request.direction) {
                (Some(channels), _) => self.copy_over_channel(channels, method, info).await.map(|()| false),
                (None, Direction::Push) => self.push_over_console(method, info).await,
                (None, Direction::Pull) => self.pull_over_console(method, info).await.map(|()| false),
            };
            if !result.as_ref().is_err_and(|failure| {
                methods.last() != Some(&method) && may_fall_back(self.conversation, method, failure)
            }) {
                break;
            }
        }
        result
    }

    async fn inspect(&mut self) -> Result<RemoteInfo, Failure> {
        report(self.conversation, |progress| progress.remote = self.remote.to_string());
        self.ask(&self.remote.info(self.request.direction), RemoteInfo::parse).await
    }

    /// Runs a `script` that prints its answer twice, until that can be read.
    async fn ask<T>(&mut self, script: &str, parse: fn(&str) -> Option<T>) -> Result<T, Failure> {
        let mut tries = 0;
        loop {
            let output = self.script(script).await?;
            tries += 1;
            let (cause, what) = match (output.exit_code, info::answer(&output.lines).and_then(parse)) {
                (Some(0), Some(answer)) => return Ok(answer),
                (Some(NO_FOLDER), _) => (Cause::NotFound, format!("cannot enter the folder of {}", self.remote)),
                (Some(NO_RIGHT), _) => {
                    let verb = if self.request.direction == Direction::Push { "write beside" } else { "read" };
                    (Cause::PermissionDenied, format!("cannot {verb} {}", self.remote))
                }
                _ if self.channels.is_some() => {
                    (Cause::Unsupported, "no POSIX shell answers beside this session".into())
                }
                _ if tries < MAX_QUERIES => {
                    debug!("the board's answer about the file could not be read; asking again");
                    continue;
                }
                _ => (Cause::TransferFailed, format!("cannot find out what {} is", self.remote)),
            };
            return Err(output.explain(cause, &what));
        }
    }

    async fn script(&mut self, script: &str) -> Result<CommandOutput, Failure> {
        match self.channels {
            Some(channels) => self.script_over_channel(channels, script).await,
            None => run_step(self.conversation, CommandSet::Posix, script).await,
        }
    }

    fn not_regular(&self) -> Failure {
        let message = format!("{} is a folder or a device; copy a tar file, or use dd on the board", self.remote);
        Failure::new(Cause::InvalidCommand, message)
    }
}

fn mismatch(output: &CommandOutput) -> Failure {
    output.explain(Cause::TransferFailed, "the copy's hash is not the file's, which may have changed meanwhile")
}
