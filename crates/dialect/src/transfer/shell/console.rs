//! Carrying a file over the console itself: by ZMODEM, or as lines of text. On a serial line it is
//! gzipped for the way, if the board can and it pays.

use std::fs::File;

use boardhand_session::{Direction, Failure, Method};

use super::{Copy, Survey};
use crate::{
    Dialect,
    transfer::{
        local,
        protocol::{
            Protocol, Source,
            chunks::{self, Coding, Kit},
            zmodem,
        },
        unsupported,
        wire::{EndMark, Exchange},
    },
};

/// A smaller file is there sooner than the commands that would pack it.
const MIN_PACKED_BYTES: u64 = 2048;

impl Copy<'_> {
    /// `true` if the board now has it gzipped.
    pub(super) async fn push_over_console(&mut self, method: Method, survey: &Survey) -> Result<bool, Failure> {
        let length = local::length(&self.order.local)?;
        let program = self.zmodem_program(method, survey, length)?;
        let (mut file, mut is_packed) = (local::rewound(&self.order.local)?, false);
        if self.may_pack(survey, length) {
            let packed = local::pack(&file).await?;
            if local::length(&packed)? < local::worthwhile(length) {
                (file, is_packed) = (packed, true);
            }
        }
        let lengths = (length, is_packed.then_some(local::length(&file)?));
        let (source, part) = (Source::new(file).map_err(local::failed)?, self.place.part.clone());
        match program {
            Some(program) => {
                self.exchange(&program, &mut zmodem::Sender::new(source, &part, self.is_roomy()), lengths).await?;
            }
            None => {
                let coding = if survey.has("base64") { Coding::Base64 } else { Coding::Octal };
                let mut push = chunks::Push::new(source, kit(survey, coding)?);
                self.exchange(&push.script(&part), &mut push, lengths).await?;
            }
        }
        Ok(is_packed)
    }

    pub(super) async fn pull_over_console(&mut self, method: Method, survey: &Survey) -> Result<(), Failure> {
        let program = self.zmodem_program(method, survey, survey.length)?;
        let kit = if program.is_none() { Some(kit(survey, pull_coding(survey)?)?) } else { None };
        let is_custom = program.is_some() && self.order.zmodem_command.is_some();
        let packed = if self.may_pack(survey, survey.length) && !is_custom { self.pack(survey).await? } else { None };
        let (lengths, local) = ((survey.length, packed), local::emptied(&self.order.local)?);
        let (word, file): (_, File) = match packed {
            Some(_) => (self.place.packed(), tempfile::tempfile().map_err(local::failed)?),
            None => (self.place.file(), local::rewound(&local)?),
        };
        match (kit, program.unwrap_or_default()) {
            (Some(kit), _) => {
                let mut pull = chunks::Pull::new(&file, kit);
                self.exchange(&pull.script(&word), &mut pull, lengths).await?;
            }
            (None, program) => {
                let body = if is_custom { program } else { format!("{program} {word}") };
                self.exchange(&body, &mut zmodem::Receiver::new(&file, self.is_roomy()), lengths).await?;
            }
        }
        // It may have grown since the survey.
        if packed.is_some() { local::unpack(&file, local, 2 * survey.length).await } else { Ok(()) }
    }

    /// What speaks ZMODEM on the board, if that is the method.
    fn zmodem_program(&self, method: Method, survey: &Survey, length: u64) -> Result<Option<String>, Failure> {
        let names = if self.order.direction == Direction::Push { ["rz", "lrz"] } else { ["sz", "lsz"] };
        match (&self.order.zmodem_command, names.into_iter().find(|name| survey.has(name))) {
            _ if method != Method::Zmodem => Ok(None),
            _ if length > zmodem::MAX_FILE => Err(unsupported("ZMODEM carries less than 2 GiB")),
            (Some(command), _) => Ok(Some(self.place.custom(command))),
            (None, Some(name)) => Ok(Some(name.into())),
            (None, None) => Err(unsupported(format!("the board has no {} for ZMODEM", names[0]))),
        }
    }

    /// Off a serial line bytes are cheap, and a telnet server on the way may change control characters.
    fn is_roomy(&self) -> bool {
        !self.talk.is_serial_like()
    }

    fn may_pack(&self, survey: &Survey, length: u64) -> bool {
        !self.is_roomy() && survey.has("gzip") && length >= MIN_PACKED_BYTES
    }

    /// The length of the gzip, if the board has made one.
    async fn pack(&mut self, survey: &Survey) -> Result<Option<u64>, Failure> {
        let ran = self.script(&self.place.pack(survey.length, local::worthwhile(survey.length))).await?;
        let length = ran.lines.iter().find_map(|line| line.trim().parse().ok()).unwrap_or(survey.length);
        Ok((ran.exit_code == Some(0)).then_some(length))
    }

    /// `packed` is the length on the wire, if that is not the file's own.
    async fn exchange(
        &mut self,
        body: &str,
        protocol: &mut dyn Protocol,
        (length, packed): (u64, Option<u64>),
    ) -> Result<(), Failure> {
        let (end, is_push) = (EndMark::new(), self.order.direction == Direction::Push);
        let leftover = if is_push { self.place.part.clone() } else { self.place.packed() };
        self.talk.tally(|tally| tally.is_compressed = packed.is_some());
        let exchange = Exchange {
            dialect: Dialect::Posix,
            command: &self.place.exchange(body, &end, &leftover, is_push),
            end: &end,
            protocol,
            idle_limit: self.order.idle_limit(),
            scale: &|position| {
                packed.map_or(position, |packed| (position as f64 / packed as f64 * length as f64) as u64)
            },
        };
        self.talk.exchange(exchange).await.map(drop)
    }
}

fn kit(survey: &Survey, coding: Coding) -> Result<Kit, Failure> {
    Ok(Kit { hash: survey.hash()?, coding, has_echo: !survey.has("stty") })
}

fn pull_coding(survey: &Survey) -> Result<Coding, Failure> {
    let codings = [
        ("base64", Coding::Base64),
        ("hexdump", Coding::Hex(r#"hexdump -ve '/1 "%02x"'"#)),
        ("od", Coding::Hex("od -An -v -tx1")),
    ];
    let found = codings.into_iter().find(|(tool, _)| survey.has(tool));
    found.map(|(_, coding)| coding).ok_or_else(|| unsupported("the board has none of sz, base64, hexdump and od"))
}
