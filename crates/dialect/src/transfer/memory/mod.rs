//! A file to or from U-Boot's memory, checked with its `crc32`.

mod network;

use std::io::Write;

use boardhand_session::{Cause, Direction, Failure, Method};

use super::{
    Order, Ran, failed,
    hash::Hash,
    local,
    protocol::{Protocol, Source, dump::Dump, xmodem},
    unsupported,
    wire::{EndMark, Exchange},
};
use crate::{Dialect::Bootloader, talk::Conversation};

const NO_COMMAND: &str = "Unknown command";
/// Its dump takes 1.5 s at 115200 baud, and cannot be cancelled sooner.
const DUMP_BYTES: u64 = 4096;
/// How often a CRC that does not fit is blamed on the wire.
const TRIES: u32 = 4;

impl Conversation {
    pub(super) async fn copy_memory(&mut self, order: &mut Order) -> Result<(), Failure> {
        let remote = order.remote.clone();
        let (address, length) =
            remote.split_once('+').map_or((&*remote, None), |(start, length)| (start, Some(length)));
        let (form, length) = match order.direction {
            Direction::Push => ("an address, such as 0x80000000 or $loadaddr", length.is_none().then_some(None)),
            Direction::Pull => ("ADDRESS+LENGTH in hex, such as 0x80000000+0x1000", length.and_then(hex).map(Some)),
        };
        let invalid = || Failure::new(Cause::InvalidCommand, format!("in U-Boot `remote` is {form}, not `{remote}`"));
        let length = length.ok_or_else(invalid)?;
        let address = self.address(address.trim()).await?.ok_or_else(invalid)?;
        match length {
            None => self.load(order, address).await,
            Some(length) if address.checked_add(length).is_some() => self.dump(order, address, length).await,
            Some(_) => Err(invalid()),
        }
    }

    /// A number, or a variable that holds one. So only a number is ever typed as an address.
    async fn address(&mut self, text: &str) -> Result<Option<u64>, Failure> {
        let name = text.trim_start_matches('$').trim_start_matches('{').trim_end_matches('}');
        let is_name =
            name.starts_with(char::is_alphabetic) && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        if hex(text).is_some() || !is_name {
            return Ok(hex(text));
        }
        Ok(variable(&self.run_own(Bootloader, &format!("printenv {name}")).await?, name).and_then(hex))
    }

    async fn load(&mut self, order: &Order, address: u64) -> Result<(), Failure> {
        let methods = order.choose(&[Method::Tftp, Method::Ymodem, Method::Xmodem], "into U-Boot")?;
        let length = local::length(&order.local)?;
        if length == 0 {
            return Err(Failure::new(Cause::InvalidCommand, "the file is empty, so there is nothing to load"));
        }
        self.tally(|tally| (tally.remote, tally.total_bytes) = (format!("{address:#x}"), Some(length)));
        let sum = local::sum(&order.local, Hash::Crc32).await?;
        for &method in &methods {
            self.begin(method)?;
            let loaded = match method {
                Method::Tftp => self.load_by_tftp(order, address).await,
                _ => self.load_by_modem(order, address, method).await,
            };
            match loaded {
                Err(failure) if methods.last() != Some(&method) && self.gives_way(method, &failure) => {}
                loaded => {
                    loaded?;
                    break;
                }
            }
        }
        self.check_memory(address, length, &sum).await?;
        // XMODEM knows no length, and scripts go by this.
        self.run_own(Bootloader, &format!("setenv filesize {length:x}")).await.map(drop)
    }

    async fn load_by_modem(&mut self, order: &Order, address: u64, method: Method) -> Result<(), Failure> {
        let name = if method == Method::Ymodem { "loady" } else { "loadx" };
        let source = Source::new(local::rewound(&order.local)?).map_err(local::failed)?;
        let mut sender = xmodem::Sender::new(source, method == Method::Ymodem);
        match self.exchange_with_bootloader(&format!("{name} {address:#x}"), &mut sender, order, 0).await {
            Err(failure) if failure.message.contains(&format!("{NO_COMMAND} '{name}'")) => Err(lacks(name)),
            result => result.map(drop),
        }
    }

    async fn check_memory(&mut self, address: u64, length: u64, sum: &str) -> Result<(), Failure> {
        for _ in 0..TRIES {
            let ran = self.run_own(Bootloader, &format!("crc32 {address:#x} {length:#x}")).await?;
            if ran.mentions(NO_COMMAND) {
                let note = "This U-Boot has no crc32, so only each block was checked, on its way.";
                self.tally(|tally| tally.notes.push(note.into()));
                self.agree(length, None);
                return Ok(());
            } else if has_crc(&ran, sum) {
                self.agree(length, Some(Hash::Crc32.label(sum)));
                return Ok(());
            }
        }
        Err(failed(format!("the memory at {address:#x} does not have the file's CRC; is all of it free RAM?")))
    }

    async fn dump(&mut self, order: &mut Order, address: u64, length: u64) -> Result<(), Failure> {
        self.begin(order.choose(&[Method::Console], "out of U-Boot")?[0])?;
        self.tally(|tally| tally.total_bytes = Some(length));
        let (mut file, mut arrived, mut tries) = (local::emptied(&order.local)?, 0, 0);
        while arrived < length {
            let (start, count) = (address + arrived, (DUMP_BYTES >> (2 * tries)).min(length - arrived));
            let mut dump = Dump::new(count as usize);
            let command = format!("md.b {start:#x} {count:#x}; crc32 {start:#x} {count:#x}");
            let ran = self.exchange_with_bootloader(&command, &mut dump, order, arrived).await?;
            if ran.mentions(NO_COMMAND) {
                return Err(lacks("md or crc32"));
            } else if has_crc(&ran, &Hash::Crc32.of(&dump.bytes[..]).map_err(local::failed)?) {
                file.write_all(&dump.bytes).map_err(local::failed)?;
                (arrived, tries) = (arrived + count, 0);
            } else if tries + 1 == TRIES {
                return Err(ran.explain(Cause::TransferFailed, &format!("the dump of {start:#x} never had its CRC")));
            } else {
                tries += 1;
                self.tally(|tally| tally.retries += 1);
            }
            self.check_interrupted()?;
        }
        let sum = local::sum(&file, Hash::Crc32).await?;
        order.complete(0o644).await?;
        self.agree(length, Some(Hash::Crc32.label(&sum)));
        Ok(())
    }

    /// `earlier` bytes of the file have come before.
    async fn exchange_with_bootloader(
        &mut self,
        command: &str,
        protocol: &mut dyn Protocol,
        order: &Order,
        earlier: u64,
    ) -> Result<Ran, Failure> {
        let end = EndMark::new();
        let command = &format!("{command}; {}", end.in_bootloader());
        let (idle_limit, scale) = (order.idle_limit(), &|position| earlier + position);
        self.exchange(Exchange { dialect: Bootloader, command, end: &end, protocol, idle_limit, scale }).await
    }
}

/// As U-Boot reads a number.
fn hex(text: &str) -> Option<u64> {
    let digits = text.trim().to_ascii_lowercase();
    u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(&digits), 16).ok()
}

/// From what `printenv` has printed.
fn variable<'a>(ran: &'a Ran, name: &str) -> Option<&'a str> {
    ran.lines.iter().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix('=')?.trim()))
}

fn has_crc(ran: &Ran, sum: &str) -> bool {
    ran.mentions(&format!("==> {sum}"))
}

fn lacks(command: &str) -> Failure {
    unsupported(format!("this U-Boot has no {command}"))
}
