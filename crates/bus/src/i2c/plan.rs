//! Reads and writes as transactions that an adapter can do. Many can do only those of SMBus.

use super::Adapter;
use crate::{Error, Result, operation::WritePermit};

/// The most that an SMBus block holds.
const BLOCK: usize = 32;

/// What an adapter can do, with the programs that are available.
#[derive(Clone, Copy, Default)]
pub(crate) struct Functions {
    pub(crate) plain: bool,
    /// The adapter can do plain I2C, but the board has no program for it.
    pub(crate) lacks_i2ctransfer: bool,
    pub(crate) quick: bool,
    pub(crate) receive: bool,
    pub(crate) send: bool,
    pub(crate) read_byte: bool,
    pub(crate) write_byte: bool,
    pub(crate) read_word: bool,
    pub(crate) write_word: bool,
    pub(crate) read_block: bool,
    pub(crate) write_block: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// A write and then a read, with a repeated start between them. Either may be empty.
    Plain {
        write: Vec<u8>,
        read: usize,
    },
    /// This many single bytes, with no register.
    Receive(usize),
    /// A byte from each of this many registers.
    ReadBytes {
        register: u8,
        count: usize,
    },
    ReadWord {
        register: u8,
    },
    ReadBlock {
        register: u8,
        length: usize,
    },
    /// The length of `data` makes it a send byte, or a write of a byte, a word or a block.
    Write {
        register: u8,
        data: Vec<u8>,
    },
}

impl Functions {
    /// The steps, and how they differ from one transaction if they do.
    pub(crate) fn plan_read(
        self,
        adapter: Adapter,
        register: &[u8],
        length: usize,
        permit: &WritePermit,
    ) -> Result<(Vec<Step>, Option<String>)> {
        let fits = |first: u8| usize::from(first) + length <= 256;
        let (steps, how) = match (register, length) {
            _ if self.plain => (vec![Step::Plain { write: register.into(), read: length }], None),
            (&[], _) if self.receive => (vec![Step::Receive(length)], (length > 1).then_some("a byte at a time")),
            (&[register], 1) if self.read_byte => (vec![Step::ReadBytes { register, count: 1 }], None),
            (&[register], 2) if self.read_word => (vec![Step::ReadWord { register }], None),
            (&[register], ..=BLOCK) if self.read_block => (vec![Step::ReadBlock { register, length }], None),
            (&[first], _) if self.read_block && fits(first) => {
                let block = |at| Step::ReadBlock { register: first + at as u8, length: BLOCK.min(length - at) };
                ((0..length).step_by(BLOCK).map(block).collect(), Some("32 registers at a time"))
            }
            (&[register], _) if self.read_byte && fits(register) => {
                (vec![Step::ReadBytes { register, count: length }], Some("a byte from each register"))
            }
            (&[high, low], _) if self.write_byte && self.receive => {
                // A chip with 8-bit registers would store `low` in its register `high`.
                permit.check(&format!("{}, so a 16-bit register is chosen by a write", self.limit(adapter)))?;
                let steps = vec![Step::Write { register: high, data: vec![low] }, Step::Receive(length)];
                (steps, Some("a byte at a time, with no repeated start"))
            }
            _ => return Err(self.cannot(adapter, &format!("read {length} bytes from there"))),
        };
        Ok((steps, how.map(|how| format!("This was read {how}, since {}.", self.limit(adapter)))))
    }

    /// A write is never split: to a chip, two writes are not the same as one.
    pub(crate) fn plan_write(self, adapter: Adapter, message: Vec<u8>) -> Result<Step> {
        let is_possible = |length| match length {
            0 => self.send,
            1 => self.write_byte,
            2 => self.write_word,
            _ => self.write_block && length <= BLOCK,
        };
        match message.split_first() {
            _ if self.plain => Ok(Step::Plain { write: message, read: 0 }),
            Some((&register, data)) if is_possible(data.len()) => Ok(Step::Write { register, data: data.into() }),
            _ => Err(self.cannot(adapter, &format!("write {} bytes in one transaction", message.len()))),
        }
    }

    fn limit(self, adapter: Adapter) -> String {
        match self.lacks_i2ctransfer {
            true => "the board lacks i2ctransfer and so has only SMBus".into(),
            false => format!("{adapter} does only SMBus"),
        }
    }

    fn cannot(self, adapter: Adapter, what: &str) -> Error {
        Error::unsupported(format!("{}, which cannot {what}", self.limit(adapter)))
            .with_hint("Ask for less at a time: SMBus takes an 8-bit register and at most 32 bytes.")
    }
}
