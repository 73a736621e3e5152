//! Copying a file over the console itself, by ZMODEM or as lines of text. On a serial line it is gzipped first,
//! if the board has gzip and the file shrinks.

use std::fs::File;

use boardhand_dialect::CommandSet;
use boardhand_session::{Direction, Failure, Method};

use super::{ShellTransfer, info::RemoteInfo};
use crate::{
    exchange::{EndMark, Exchange, run_exchange},
    local,
    progress::report,
    protocol::{
        Protocol, Source,
        chunks::{self, BoardTools, Coding},
        zmodem,
    },
    unsupported,
};

/// A smaller file takes less time to copy than the commands that would pack it.
const MIN_PACKED_BYTES: u64 = 2048;

impl ShellTransfer<'_> {
    /// `true` if the board now has it gzipped.
    pub(super) async fn push_over_console(&mut self, method: Method, info: &RemoteInfo) -> Result<bool, Failure> {
        let length = local::length(&self.request.local)?;
        let program = self.zmodem_program(method, info, length)?;
        let (mut file, mut is_packed) = (local::rewound(&self.request.local)?, false);
        if self.may_pack(info, length) {
            let packed = local::pack(&file).await?;
            if local::length(&packed)? < local::worthwhile(length) {
                (file, is_packed) = (packed, true);
            }
        }
        let lengths = (length, is_packed.then_some(local::length(&file)?));
        let (source, part) = (Source::new(file).map_err(local::failed)?, self.remote.part.clone());
        match program {
            Some(program) => {
                self.exchange(&program, &mut zmodem::Sender::new(source, &part, self.is_reliable()), lengths).await?;
            }
            None => {
                let coding = if info.has("base64") { Coding::Base64 } else { Coding::Octal };
                let mut push = chunks::Push::new(source, tools(info, coding)?);
                self.exchange(&push.script(&part), &mut push, lengths).await?;
            }
        }
        Ok(is_packed)
    }

    pub(super) async fn pull_over_console(&mut self, method: Method, info: &RemoteInfo) -> Result<(), Failure> {
        let program = self.zmodem_program(method, info, info.length)?;
        let tools = if program.is_none() { Some(tools(info, pull_coding(info)?)?) } else { None };
        let is_custom = program.is_some() && self.request.zmodem_command.is_some();
        let packed = if self.may_pack(info, info.length) && !is_custom { self.pack(info).await? } else { None };
        let (lengths, local) = ((info.length, packed), local::emptied(&self.request.local)?);
        let (word, file): (_, File) = match packed {
            Some(_) => (self.remote.packed(), tempfile::tempfile().map_err(local::failed)?),
            None => (self.remote.file(), local::rewound(&local)?),
        };
        match (tools, program.unwrap_or_default()) {
            (Some(tools), _) => {
                let mut pull = chunks::Pull::new(&file, tools);
                self.exchange(&pull.script(&word), &mut pull, lengths).await?;
            }
            (None, program) => {
                let body = if is_custom { program } else { format!("{program} {word}") };
                self.exchange(&body, &mut zmodem::Receiver::new(&file, self.is_reliable()), lengths).await?;
            }
        }
        // The file may have grown since its length was read.
        if packed.is_some() { local::unpack(&file, local, 2 * info.length).await } else { Ok(()) }
    }

    /// The board's ZMODEM program, if that is the method.
    fn zmodem_program(&self, method: Method, info: &RemoteInfo, length: u64) -> Result<Option<String>, Failure> {
        let names = if self.request.direction == Direction::Push { ["rz", "lrz"] } else { ["sz", "lsz"] };
        match (&self.request.zmodem_command, names.into_iter().find(|name| info.has(name))) {
            _ if method != Method::Zmodem => Ok(None),
            _ if length > zmodem::MAX_FILE => Err(unsupported("ZMODEM carries less than 2 GiB")),
            (Some(command), _) => Ok(Some(self.remote.custom(command))),
            (None, Some(name)) => Ok(Some(name.into())),
            (None, None) => Err(unsupported(format!("the board has no {} for ZMODEM", names[0]))),
        }
    }

    /// Such a link is fast, so nothing is gzipped. More is escaped, since a telnet server may change control
    /// characters.
    fn is_reliable(&self) -> bool {
        !self.conversation.may_lose_bytes()
    }

    fn may_pack(&self, info: &RemoteInfo, length: u64) -> bool {
        !self.is_reliable() && info.has("gzip") && length >= MIN_PACKED_BYTES
    }

    /// The length of the gzip, if the board has made one.
    async fn pack(&mut self, info: &RemoteInfo) -> Result<Option<u64>, Failure> {
        let output = self.script(&self.remote.pack(info.length, local::worthwhile(info.length))).await?;
        let length = output.lines.iter().find_map(|line| line.trim().parse().ok()).unwrap_or(info.length);
        Ok((output.exit_code == Some(0)).then_some(length))
    }

    /// `packed` is the length on the wire, if that is not the file's own.
    async fn exchange(
        &mut self,
        body: &str,
        protocol: &mut dyn Protocol,
        (length, packed): (u64, Option<u64>),
    ) -> Result<(), Failure> {
        let (end, is_push) = (EndMark::new(self.conversation), self.request.direction == Direction::Push);
        let leftover = if is_push { self.remote.part.clone() } else { self.remote.packed() };
        report(self.conversation, |progress| progress.is_compressed = packed.is_some());
        let exchange = Exchange {
            commands: CommandSet::Posix,
            command: &self.remote.exchange(body, &end, &leftover, is_push),
            end: &end,
            protocol,
            idle_limit: self.request.idle_limit(),
            scale: &|position| {
                packed.map_or(position, |packed| (position as f64 / packed as f64 * length as f64) as u64)
            },
        };
        run_exchange(self.conversation, exchange).await.map(drop)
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
