//! A POSIX shell on the board: running scripts there, and carrying files to and from it. The methods differ only
//! in how they carry.

mod call;
mod channel;
mod console;
mod file;
mod info;
mod script;

use std::{
    fs::File,
    ops::{Range, RangeInclusive},
};

use boardhand_dialect::{CommandOutput, CommandSet, Conversation, debug, loggable};
use boardhand_link::Channels;
use boardhand_session::{Cause, Direction, Failure, Method};
use tokio::time::timeout;

use self::script::{NO_FOLDER, NO_RIGHT};
pub(crate) use self::{
    call::{Call, Workplace},
    file::{fetch, push},
    info::{Kind, RemoteInfo, mode},
    script::RemoteFile,
};
use crate::{
    TransferRequest,
    command::run_step,
    hash::Hash,
    local,
    progress::{begin_method, check_interrupted, may_fall_back, report},
    timing::DISCARD_LIMIT,
};

/// How often the board is asked again when its answer arrives damaged.
const MAX_QUERIES: usize = 4;

pub(crate) struct Shell<'a> {
    pub(crate) conversation: &'a mut Conversation,
    /// With none, all goes over the console.
    channels: Option<&'a dyn Channels>,
    pub(crate) request: &'a TransferRequest,
    /// Those that have not failed, the best first.
    methods: Vec<Method>,
    /// `None` once that rate has failed.
    pub(crate) transfer_baud: Option<u32>,
    /// The part of the transfer's bytes that what is carried next stands for.
    pub(crate) share: Range<u64>,
    id: String,
}

/// A file that has been carried to the board, and is still to be unpacked and checked.
struct Arrived {
    is_packed: bool,
    hash: Hash,
    sum: String,
}

impl<'a> Shell<'a> {
    pub(crate) fn new(
        c: &'a mut Conversation,
        channels: Option<&'a dyn Channels>,
        request: &'a TransferRequest,
    ) -> Result<Self, Failure> {
        let methods = match channels {
            Some(channels) => request.choose(&channel::methods(channels), "beside this session")?,
            None => request.choose(&[Method::Zmodem, Method::Console], "at a shell on this console")?,
        };
        let (id, transfer_baud) = (c.new_id(), request.transfer_baud);
        Ok(Self { conversation: c, channels, request, methods, transfer_baud, share: 0..0, id })
    }

    pub(crate) fn remote(&self, path: &str) -> RemoteFile {
        RemoteFile::new(path, self.request.zmodem_command.as_deref(), &self.id)
    }

    fn method(&self) -> Method {
        self.methods[0]
    }

    /// Whether bytes are dear. On any other link nothing is gzipped, and ZMODEM escapes more, since a telnet server
    /// may change control characters.
    pub(crate) fn is_slow(&self) -> bool {
        self.channels.is_none() && self.conversation.may_lose_bytes()
    }

    pub(crate) fn note(&self, note: String) {
        report(self.conversation, |progress| progress.notes.push(note));
    }

    /// The transfer is of one file with this `length`. The kernel's files claim to have none.
    pub(crate) fn begin_file(&mut self, length: u64) {
        self.share = 0..length;
        report(self.conversation, |progress| progress.total_bytes = Some(length).filter(|length| *length > 0));
    }

    /// Converts a position among `length` bytes on the wire into bytes of the transfer.
    fn scale(&self, length: u64) -> impl Fn(u64) -> u64 + Sync + use<> {
        let Range { start, end } = self.share;
        move |position| start + ((end - start) as f64 * (position as f64 / length.max(1) as f64).min(1.0)) as u64
    }

    /// Carries `file` to the part beside `remote`.
    async fn upload(&mut self, remote: &RemoteFile, info: &RemoteInfo, file: &File) -> Result<bool, Failure> {
        loop {
            let baud = self.begin_attempt()?;
            let result = match self.channels {
                Some(channels) => {
                    self.copy_over_channel(channels, Direction::Push, remote, info, file).await.map(|()| false)
                }
                None => self.push_over_console(remote, info, file).await,
            };
            if !result.as_ref().is_err_and(|failure| self.may_try_again(baud, failure)) {
                return result;
            }
        }
    }

    /// The same with its hash, for [`RemoteFile::with_arrived`].
    async fn send(&mut self, remote: &RemoteFile, info: &RemoteInfo, file: &File) -> Result<Arrived, Failure> {
        let hash = info.hash()?;
        let sum = local::sum(file, hash).await?;
        Ok(Arrived { is_packed: self.upload(remote, info, file).await?, hash, sum })
    }

    async fn download(
        &mut self,
        remote: &RemoteFile,
        info: &RemoteInfo,
        file: &File,
        may_pack: bool,
    ) -> Result<(), Failure> {
        loop {
            let baud = self.begin_attempt()?;
            let result = match self.channels {
                Some(channels) => self.copy_over_channel(channels, Direction::Pull, remote, info, file).await,
                None => self.pull_over_console(remote, info, file, may_pack).await,
            };
            if !result.as_ref().is_err_and(|failure| self.may_try_again(baud, failure)) {
                return result;
            }
        }
    }

    /// Returns the rate that the attempt may use.
    fn begin_attempt(&mut self) -> Result<Option<u32>, Failure> {
        let shown = self.conversation.job().progress().transfer.and_then(|progress| progress.method);
        if shown.is_none_or(|(method, _)| method != self.method()) {
            begin_method(self.conversation, self.method())?;
        }
        check_interrupted(self.conversation).map(|()| self.transfer_baud)
    }

    /// Goes on to the usual rate if the attempt has given up its `baud`, and else to the next method.
    fn may_try_again(&mut self, baud: Option<u32>, failure: &Failure) -> bool {
        if baud != self.transfer_baud && failure.cause == Cause::TransferFailed {
            return true;
        }
        let has_next = self.methods.len() > 1 && may_fall_back(self.conversation, self.method(), failure);
        self.methods.drain(..usize::from(has_next));
        has_next
    }

    /// Inspects what is to be pulled, which must be a file or a folder.
    pub(crate) async fn inspect_source(&mut self, remote: &RemoteFile) -> Result<RemoteInfo, Failure> {
        let info = self.inspect(remote, Direction::Pull, None).await?;
        match info.kind {
            Kind::Absent => Err(Failure::new(Cause::NotFound, format!("the board has no file {remote}"))),
            Kind::Special => {
                Err(Failure::new(Cause::InvalidCommand, format!("{remote} is a device; use dd on the board")))
            }
            Kind::File | Kind::Folder => Ok(info),
        }
    }

    /// Inspects where a push goes, and makes its folder if need be. `true` if that was made.
    pub(crate) async fn inspect_destination(
        &mut self,
        remote: &RemoteFile,
        hashed: Option<&RangeInclusive<u64>>,
    ) -> Result<(RemoteInfo, bool), Failure> {
        report(self.conversation, |progress| progress.remote = remote.to_string());
        match self.inspect(remote, Direction::Push, hashed).await {
            Err(failure) if failure.cause == Cause::NotFound && !self.request.is_plain => {
                let output = self.script(&remote.make_folder()).await?;
                if output.exit_code != Some(0) {
                    let is_refused = output.mentions("denied") || output.mentions("Read-only");
                    let cause = if is_refused { Cause::PermissionDenied } else { Cause::InvalidCommand };
                    return Err(output.explain(cause, &format!("cannot make the folder for {remote}")));
                }
                Ok((self.inspect(remote, Direction::Push, None).await?, true))
            }
            info => Ok((info?, false)),
        }
    }

    async fn inspect(
        &mut self,
        remote: &RemoteFile,
        direction: Direction,
        hashed: Option<&RangeInclusive<u64>>,
    ) -> Result<RemoteInfo, Failure> {
        self.ask(remote, direction, &remote.info(direction, hashed), RemoteInfo::parse).await
    }

    /// Runs a `script` that prints its answer about `remote` twice, until that can be read.
    async fn ask<T>(
        &mut self,
        remote: &RemoteFile,
        direction: Direction,
        script: &str,
        parse: fn(&str) -> Option<T>,
    ) -> Result<T, Failure> {
        let mut tries = 0;
        loop {
            let output = self.script(script).await?;
            tries += 1;
            let (cause, what) = match (output.exit_code, info::answer(&output.lines).and_then(parse)) {
                (Some(0), Some(answer)) => return Ok(answer),
                (Some(NO_FOLDER), _) => (Cause::NotFound, format!("cannot enter the folder of {remote}")),
                (Some(NO_RIGHT), _) => {
                    let place = if remote.names_folder() { "write in" } else { "write beside" };
                    let verb = if direction == Direction::Push { place } else { "read" };
                    (Cause::PermissionDenied, format!("cannot {verb} {remote}"))
                }
                _ if self.channels.is_some() => {
                    (Cause::Unsupported, "no POSIX shell answers beside this session".into())
                }
                _ if tries < MAX_QUERIES => {
                    debug!("the board's answer about the file could not be read; asking again");
                    continue;
                }
                _ => (Cause::TransferFailed, format!("cannot find out what {remote} is")),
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

    /// Runs a `script` that removes temporary files. If that fails, an earlier failure says why.
    pub(crate) async fn tidy_up(&mut self, script: &str) {
        match timeout(DISCARD_LIMIT, self.script(script)).await {
            Ok(Ok(_)) => {}
            Ok(Err(failure)) => debug!("could not remove the temporary files: {:?}", loggable(&failure)),
            Err(_) => debug!("could not remove the temporary files: the board did not answer"),
        }
    }
}
