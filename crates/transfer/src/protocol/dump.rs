//! Reading what a bootloader's `md` prints as bytes. Its column of text is the file's, and stays out of the log.

use std::io;

use super::{Protocol, StepOutput};

const ROW_BYTES: usize = 16;
const MAX_LINE: usize = 200;

pub struct Dump {
    length: usize,
    /// Unchecked: the caller has the bootloader's CRC to compare.
    pub bytes: Vec<u8>,
    /// The unfinished line, while it may be a row.
    line: Vec<u8>,
    is_in_text: bool,
}

impl Dump {
    pub fn new(length: usize) -> Self {
        Self { length, bytes: Vec::new(), line: Vec::new(), is_in_text: false }
    }

    /// `40200000: 7f 45 4c 46  .ELF`
    fn row(&self) -> Option<Vec<u8>> {
        let line = String::from_utf8_lossy(&self.line);
        let (_, cells) = line.split_once(": ").filter(|(address, _)| u64::from_str_radix(address, 16).is_ok())?;
        let cells = cells.split_whitespace().take(ROW_BYTES.min(self.length - self.bytes.len()));
        Some(cells.map_while(|cell| u8::from_str_radix(cell, 16).ok()).collect())
    }
}

impl Protocol for Dump {
    fn receive(&mut self, bytes: &[u8], out: &mut StepOutput) -> io::Result<()> {
        for &byte in bytes {
            self.is_in_text |= (self.line.is_empty() && !byte.is_ascii_hexdigit()) || self.line.len() == MAX_LINE;
            self.line.push(byte);
            if byte == b'\n'
                && let Some(row) = self.row().filter(|_| !self.is_in_text)
            {
                self.bytes.extend(row);
                self.line.clear();
            } else if byte == b'\n' || self.is_in_text {
                out.text.append(&mut self.line);
            }
            self.is_in_text &= byte != b'\n';
        }
        Ok(())
    }

    fn time_out(&mut self, _: &mut StepOutput) -> io::Result<()> {
        Ok(())
    }

    fn position(&self) -> u64 {
        self.bytes.len() as u64
    }

    // What is missing shows in the CRC.
    fn is_complete(&self) -> bool {
        true
    }

    fn is_over(&self) -> bool {
        false
    }

    fn abort(&self) -> &'static [u8] {
        b""
    }
}
