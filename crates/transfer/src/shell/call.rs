//! Running a command on the board whose input and output may be long, and hold any bytes.
//!
//! By the method `ssh` they are the command's own streams. By any other they are files on the board, which are
//! carried there and back, and checked by hash.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
};

use boardhand_link::shell_word;
use boardhand_session::{Cause, Direction, Failure, Method};

use super::{RemoteFile, RemoteInfo, Shell, script::HAS_OUTPUT};
use crate::{command::may_tidy_up, failed, local};

/// What follows an output on the board: its hash, padded with blanks.
const TRAILER_BYTES: usize = 80;
/// Deflate makes no more than this of one byte.
const MAX_EXPANSION: u64 = 1032;

/// Where commands run, and where their input and output are kept.
pub(crate) struct Workplace {
    pub(crate) folder: RemoteFile,
    pub(crate) info: RemoteInfo,
    /// The folder for the files, once that is known.
    spool: Option<(RemoteFile, RemoteInfo)>,
    /// The last output, which the next call removes.
    leftover: Option<RemoteFile>,
}

impl Workplace {
    /// A push writes to its destination anyway. A pull's source may be read-only, so it uses the temporary folder.
    pub(crate) fn new(folder: RemoteFile, info: RemoteInfo, direction: Direction) -> Self {
        let spool = (direction == Direction::Push).then(|| (folder.clone(), info.clone()));
        Self { folder, info, spool, leftover: None }
    }
}

pub(crate) struct Call<'a> {
    pub(crate) command: &'a str,
    /// For a failure: "cannot …".
    pub(crate) purpose: &'a str,
    /// Roughly, for the progress.
    pub(crate) output_length: u64,
    /// Whether it may be stopped half-way.
    pub(crate) may_be_cancelled: bool,
}

impl<'a> Call<'a> {
    pub(crate) fn new(command: &'a str, purpose: &'a str) -> Self {
        Self { command, purpose, output_length: 0, may_be_cancelled: true }
    }
}

impl Shell<'_> {
    /// Streams need no room on the board, so a folder takes them before SFTP.
    pub(crate) fn prefer_streams(&mut self) {
        self.methods.sort_by_key(|method| *method != Method::Ssh);
    }

    pub(crate) fn has_streams(&self) -> bool {
        self.method() == Method::Ssh
    }

    /// Returns the command's output. It fails unless the command exits with 0.
    pub(crate) async fn call(&mut self, place: &mut Workplace, call: Call<'_>, input: &File) -> Result<File, Failure> {
        let output = local::temporary(b"")?;
        let Some(channels) = self.channels.filter(|_| self.has_streams()) else {
            return self.call_through_files(place, &call, input, output).await;
        };
        self.begin_attempt()?;
        let script = place.folder.script(&format!("umask 077;{}", call.command));
        match self.stream(channels, &script, (input, &output), &call).await? {
            ended if ended.exit_code == Some(0) => local::rewound(&output),
            ended => Err(ended.explain(Cause::TransferFailed, &format!("cannot {}", call.purpose))),
        }
    }

    async fn call_through_files(
        &mut self,
        place: &mut Workplace,
        call: &Call<'_>,
        input: &File,
        output: File,
    ) -> Result<File, Failure> {
        let (spool, info) = match &place.spool {
            Some(known) => known.clone(),
            None => {
                let spool = place.folder.temporary("");
                let info = self.inspect(&spool, Direction::Push, None).await?;
                place.spool.insert((spool, info)).clone()
            }
        };
        let (share, is_push) = (self.share.clone(), self.request.direction == Direction::Push);
        self.share.end = if is_push { share.end } else { share.start };
        let arrived = self.send(&spool, &info, input).await?;
        self.share = if is_push { share.end..share.end } else { share };

        let (hash, is_packed) = (arrived.hash, self.may_pack(&info, u64::MAX));
        let path = if is_push { spool.part.clone() } else { shell_word(&format!("{}/{}", info.folder, spool.part)) };
        let (command, program) = (call.command, hash.program());
        let pack = if is_packed { r#"&&gzip -c <"$o" >"$p"&&mv -f "$p" "$o""# } else { "" };
        let run = format!(
            r#"o=$p.out;{{ {command};}} <"$p" >|"$o"&&{{ [ -s "$o" ]||{{ rm -f "$o";exit 0;}};rm -f "$p";printf %-{TRAILER_BYTES}s "$({program} <"$o")" >>"$o"{pack}&&exit {HAS_OUTPUT};}};rm -f "$o";exit 1"#
        );
        let ended = self.script(&place.folder.with_arrived(&path, &arrived, &run)).await?;
        let result = spool.sibling(&format!("{}.out", spool.part));
        match ended.exit_code {
            Some(0) => {
                place.leftover = None;
                return Ok(output);
            }
            Some(HAS_OUTPUT) => place.leftover = Some(result.clone()),
            _ => return Err(ended.explain(Cause::TransferFailed, &format!("cannot {}", call.purpose))),
        }

        let carried = if is_packed { local::temporary(b"")? } else { local::rewound(&output)? };
        self.download(&result, &RemoteInfo { length: call.output_length, ..info }, &carried, false).await?;
        if is_packed {
            local::unpack(&carried, local::rewound(&output)?, MAX_EXPANSION * local::length(&carried)?).await?;
        }
        let trailer = local::with(&output, cut_trailer).await?;
        if trailer.split(' ').next() != Some(&local::sum(&output, hash).await?) {
            return Err(failed(format!("cannot {}: the board's answer has arrived damaged", call.purpose)));
        }
        local::rewound(&output)
    }

    /// Removes what the calls have left on the board, unless `failure` has put that out of reach.
    pub(crate) async fn leave(&mut self, place: &mut Workplace, failure: Option<&Failure>) {
        if let Some(leftover) = place.leftover.take().filter(|_| failure.is_none_or(may_tidy_up)) {
            self.tidy_up(&leftover.remove()).await;
        }
    }
}

fn cut_trailer(mut file: File) -> io::Result<String> {
    let length = file.metadata()?.len().saturating_sub(TRAILER_BYTES as u64);
    let mut trailer = Vec::new();
    file.seek(SeekFrom::Start(length))?;
    file.read_to_end(&mut trailer)?;
    file.set_len(length).map(|()| String::from_utf8_lossy(&trailer).into_owned())
}
