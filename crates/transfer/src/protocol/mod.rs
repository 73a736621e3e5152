//! The protocols that carry a file. They have no link, runtime or clock: bytes go in, bytes come out.

pub(crate) mod chunks;
pub(crate) mod dump;
#[cfg(test)]
mod fuzz;
pub(crate) mod pieces;
pub(crate) mod tftp;
mod throttle;
pub(crate) mod xmodem;
pub(crate) mod zmodem;

use std::io::{self, Read, Seek, SeekFrom};

use crc::{CRC_16_XMODEM, CRC_32_ISO_HDLC, Crc};

static CRC16: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);
/// ZMODEM's, and that of U-Boot's `crc32`.
pub(crate) static CRC32: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// One side of a protocol that shares the console with whatever else the board prints.
pub(crate) trait Protocol: Send {
    /// Sorts all of `bytes` into `out`, even if it then fails.
    fn receive(&mut self, bytes: &[u8], out: &mut StepOutput) -> io::Result<()>;

    /// An answer is overdue.
    fn time_out(&mut self, out: &mut StepOutput) -> io::Result<()>;

    /// How many of the file's bytes are known to have arrived.
    fn position(&self) -> u64;

    /// Whether all of them have. The other side may end from then on.
    fn is_complete(&self) -> bool;

    /// Whether nothing is left to send.
    fn is_over(&self) -> bool {
        self.is_complete()
    }

    /// What ends the other side, and does no harm where that has ended.
    fn abort(&self) -> &'static [u8];
}

/// What comes of one step.
#[derive(Default)]
pub(crate) struct StepOutput {
    pub(crate) send: Vec<u8>,
    /// The board's own messages.
    pub(crate) text: Vec<u8>,
    /// Damaged pieces of the file, with whatever has landed among them.
    pub(crate) suspect: Vec<u8>,
    /// Whether the other side has sent something valid.
    pub(crate) is_answered: bool,
    pub(crate) retries: u32,
    /// Asks for the next time-out as soon as this many bytes have left the wire, and been answered.
    pub(crate) pause: Option<u64>,
}

/// A file to send, of which any part may be asked for again.
pub(crate) struct Source<F> {
    file: F,
    length: u64,
}

impl<F: Read + Seek> Source<F> {
    pub(crate) fn new(mut file: F) -> io::Result<Self> {
        Ok(Self { length: file.seek(SeekFrom::End(0))?, file })
    }

    /// Fewer than `most` bytes only at the end.
    fn read(&mut self, offset: u64, most: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length.saturating_sub(offset).min(most as u64) as usize];
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(&mut bytes).map(|()| bytes)
    }
}
