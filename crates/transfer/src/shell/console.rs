//! Copying a file over the console itself, by ZMODEM or as lines of text. On a serial line it is gzipped first,
//! if the board has gzip and the file shrinks.

use std::fs::File;

use boardhand_dialect::CommandSet;
use boardhand_session::{Cause, Direction, Failure, Method};

use super::{RemoteFile, RemoteInfo, Shell};
use crate::{
    exchange::{EndMark, Exchange, run_exchange},
    local,
    progress::report,
    protocol::{
        Protocol, Source,
        chunks::{self, BoardTools, Coding},
        zmodem,
    },
    rate::RaisedRate,
    timing::RATE_WORTHWHILE,
    unsupported,
};

/// A smaller file takes less time to copy than the commands that would pack it.
const MIN_PACKED_BYTES: u64 = 1024;

/// What crosses the console in one exchange.
struct Load<'a> {
    direction: Direction,
    remote: &'a RemoteFile,
    info: &'a RemoteInfo,
    /// Its length on the wire.
    length: u64,
    is_packed: bool,
}

impl Shell<'_> {
    /// `true` if the board now has it gzipped.
    pub(super) async fn push_over_console(
        &mut self,
        remote: &RemoteFile,
        info: &RemoteInfo,
        file: &File,
    ) -> Result<bool, Failure> {
        let length = local::length(file)?;
        let program = self.zmodem_program(Direction::Push, remote, info, length)?;
        let packed = if self.may_pack(info, length) { Some(local::pack(file).await?) } else { None };
        let packed = packed.filter(|packed| local::length(packed).is_ok_and(|it| it < local::worthwhile(length)));
        let (is_packed, file) = (packed.is_some(), local::rewound(packed.as_ref().unwrap_or(file))?);
        let load = Load { direction: Direction::Push, remote, info, length: local::length(&file)?, is_packed };
        let source = Source::new(file).map_err(local::failed)?;
        match program {
            Some(program) => {
                self.exchange(&program, &mut zmodem::Sender::new(source, &remote.part, !self.is_slow()), load).await?;
            }
            None => {
                let coding = if info.has("base64") { Coding::Base64 } else { Coding::Octal };
                let mut push = chunks::Push::new(source, tools(info, coding)?);
                self.exchange(&push.script(&remote.part), &mut push, load).await?;
            }
        }
        Ok(is_packed)
    }

    pub(super) async fn pull_over_console(
        &mut self,
        remote: &RemoteFile,
        info: &RemoteInfo,
        local: &File,
        may_pack: bool,
    ) -> Result<(), Failure> {
        let program = self.zmodem_program(Direction::Pull, remote, info, info.length)?;
        let tools = if program.is_none() { Some(tools(info, pull_coding(info)?)?) } else { None };
        let is_custom = program.is_some() && self.request.zmodem_command.is_some();
        let may_pack = may_pack && self.may_pack(info, info.length) && !is_custom;
        let packed = if may_pack { self.pack(remote, info).await? } else { None };
        let (local, length) = (local::emptied(local)?, packed.unwrap_or(info.length));
        let load = Load { direction: Direction::Pull, remote, info, length, is_packed: packed.is_some() };
        let (word, file) = match packed {
            Some(_) => (remote.packed(), local::temporary(b"")?),
            None => (remote.file(), local::rewound(&local)?),
        };
        match (tools, program.unwrap_or_default()) {
            (Some(tools), _) => {
                let mut pull = chunks::Pull::new(&file, tools);
                self.exchange(&pull.script(&word), &mut pull, load).await?;
            }
            (None, program) => {
                let body = if is_custom { program } else { format!("{program} {word}") };
                self.exchange(&body, &mut zmodem::Receiver::new(&file, !self.is_slow()), load).await?;
            }
        }
        // The file may have grown since its length was read.
        if packed.is_some() { local::unpack(&file, local, 2 * info.length).await } else { Ok(()) }
    }

    /// The board's ZMODEM program, if that is the method.
    fn zmodem_program(
        &self,
        direction: Direction,
        remote: &RemoteFile,
        info: &RemoteInfo,
        length: u64,
    ) -> Result<Option<String>, Failure> {
        let names = if direction == Direction::Push { ["rz", "lrz"] } else { ["sz", "lsz"] };
        match (&self.request.zmodem_command, names.into_iter().find(|name| info.has(name))) {
            _ if self.method() != Method::Zmodem => Ok(None),
            _ if length > zmodem::MAX_FILE => Err(unsupported("ZMODEM carries less than 2 GiB")),
            (Some(command), _) => Ok(Some(remote.custom(command))),
            (None, Some(name)) => Ok(Some(name.into())),
            (None, None) => Err(unsupported(format!("the board has no {} for ZMODEM", names[0]))),
        }
    }

    pub(super) fn may_pack(&self, info: &RemoteInfo, length: u64) -> bool {
        self.is_slow() && info.has("gzip") && length >= MIN_PACKED_BYTES
    }

    /// The length of the gzip, if the board has made one.
    async fn pack(&mut self, remote: &RemoteFile, info: &RemoteInfo) -> Result<Option<u64>, Failure> {
        let output = self.script(&remote.pack(info.length, local::worthwhile(info.length))).await?;
        let length = output.lines.iter().find_map(|line| line.trim().parse().ok()).unwrap_or(info.length);
        Ok((output.exit_code == Some(0)).then_some(length))
    }

    async fn exchange(&mut self, body: &str, protocol: &mut dyn Protocol, load: Load<'_>) -> Result<(), Failure> {
        let (end, is_push) = (EndMark::new(self.conversation), load.direction == Direction::Push);
        let leftover = if is_push { load.remote.part.clone() } else { load.remote.packed() };
        report(self.conversation, |progress| progress.is_compressed |= load.is_packed);
        let mut rate = self.raised_rate(&load);
        let body = match &rate {
            Some(rate) if self.method() == Method::Zmodem => {
                rate.around(&load.remote.impatient(body, is_push, &load.info.program("sh")?), &end)
            }
            Some(rate) => rate.around(body, &end),
            None => format!("{body};{}", end.in_shell()),
        };
        let exchange = Exchange {
            commands: CommandSet::Posix,
            command: &load.remote.exchange(&body, &leftover, is_push),
            end: &end,
            protocol,
            idle_limit: self.request.idle_limit(),
            scale: &self.scale(load.length),
            rate: rate.as_mut(),
        };
        let result = run_exchange(self.conversation, exchange).await.map(drop);
        match (&result, rate.map(|rate| rate.baud)) {
            (Ok(()), Some(baud)) => report(self.conversation, |progress| progress.baud = Some(baud)),
            (Err(failure), Some(baud)) if failure.cause == Cause::TransferFailed => {
                self.give_up_rate(baud, &failure.message);
            }
            _ => {}
        }
        result
    }

    fn raised_rate(&mut self, load: &Load) -> Option<RaisedRate> {
        let is_long = self.conversation.wire_time(load.length as usize) >= RATE_WORTHWHILE;
        let baud = self.transfer_baud.filter(|_| is_long && self.request.zmodem_command.is_none())?;
        let rate =
            if load.info.has("stty") { RaisedRate::new(self.conversation, baud) } else { Err("the board has no stty") };
        rate.inspect_err(|why| self.give_up_rate(baud, why)).ok()
    }

    fn give_up_rate(&mut self, baud: u32, why: &str) {
        self.transfer_baud = None;
        self.note(format!("Not at {baud} baud: {why}."));
    }
}

fn tools(info: &RemoteInfo, coding: Coding) -> Result<BoardTools, Failure> {
    Ok(BoardTools { hash: info.hash()?, coding, has_echo: !info.has("stty") })
}

fn pull_coding(info: &RemoteInfo) -> Result<Coding, Failure> {
    let codings = [
        ("base64", Coding::Base64),
        ("hexdump", Coding::Hex(r#"hexdump -ve '/1 "%02x"'"#)),
        ("od", Coding::Hex("od -An -v -tx1")),
    ];
    let found = codings.into_iter().find(|(tool, _)| info.has(tool));
    found.map(|(_, coding)| coding).ok_or_else(|| unsupported("the board has none of sz, base64, hexdump and od"))
}
