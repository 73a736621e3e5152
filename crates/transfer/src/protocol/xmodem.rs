//! Sending by XMODEM or YMODEM, with CRCs, to a bootloader's `loadx` and `loady`.
//!
//! A block is raw bytes, which a prompt would take for commands. So one goes out only when the
//! receiver has just asked for it, and never because an answer is overdue.

use std::io::{self, Read, Seek};

use super::{CRC16, Protocol, Source, StepOutput, throttle::Throttle};

const SOH: u8 = 0x01;
const STX: u8 = 0x02;
const EOT: u8 = 0x04;
const ACK: u8 = 0x06;
const NAK: u8 = 0x15;
const CAN: u8 = 0x18;
/// Asks for a block with a CRC. U-Boot also says it in place of NAK.
const WANT: u8 = b'C';
const PADDING: u8 = 0x1a;

const SHORT: usize = 128;
const LONG: usize = 1024;
/// U-Boot leaves after 20, having asked once more.
const MAX_TRIES: u32 = 16;
/// barebox does so after 10.
const MAX_BAREBOX_TRIES: u32 = 8;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Waiting,
    Naming,
    /// barebox has the name, and has yet to ask for the file.
    Named,
    Sending,
    Ending,
    /// YMODEM ends with the header of no file.
    Leaving,
    Over,
}

pub struct Sender<F> {
    source: Source<F>,
    is_ymodem: bool,
    /// The file that barebox is to write. U-Boot takes no name.
    barebox_path: Option<String>,
    stage: Stage,
    throttle: Throttle,
    /// What awaits its ACK. It keeps its size however often it fails, as it may have arrived.
    block: Vec<u8>,
    number: u8,
    tries: u32,
    arrived: u64,
    sent: u64,
    is_in_text: bool,
}

impl<F: Read + Seek> Sender<F> {
    pub fn new(source: Source<F>, is_ymodem: bool) -> Self {
        let (block, number, tries, arrived, sent, is_in_text) = Default::default();
        let (stage, throttle) = (Stage::Waiting, Throttle::new(SHORT / 2, LONG));
        Self { source, is_ymodem, barebox_path: None, stage, throttle, block, number, tries, arrived, sent, is_in_text }
    }

    pub fn for_barebox(source: Source<F>, path: &str) -> Self {
        Self { barebox_path: Some(path.into()), ..Self::new(source, true) }
    }

    fn load(&mut self, mut data: Vec<u8>, padding: u8) {
        data.resize(if data.len() > SHORT { LONG } else { SHORT }, padding);
        let start = [if data.len() == LONG { STX } else { SOH }, self.number, !self.number];
        self.block = [&start[..], &data, &CRC16.checksum(&data).to_be_bytes()].concat();
    }

    fn load_next(&mut self) -> io::Result<()> {
        let is_long = self.throttle.size == LONG && self.source.length - self.sent >= LONG as u64;
        let data = self.source.read(self.sent, if is_long { LONG } else { SHORT })?;
        (self.arrived, self.number, self.tries) = (self.sent, self.number.wrapping_add(1), 0);
        self.sent += data.len() as u64;
        self.stage = if data.is_empty() { Stage::Ending } else { Stage::Sending };
        if data.is_empty() {
            self.block = vec![EOT]
        } else {
            self.load(data, PADDING)
        }
        Ok(())
    }

    /// Whether the block is to go out.
    fn answer(&mut self, signal: u8, out: &mut StepOutput) -> io::Result<bool> {
        match (self.stage, signal) {
            (Stage::Waiting, WANT) if self.is_ymodem => {
                let name = self.barebox_path.as_deref().unwrap_or("file");
                self.load(format!("{name}\0{} ", self.source.length).into(), 0);
                self.stage = Stage::Naming;
            }
            (Stage::Naming, ACK) if self.barebox_path.is_some() => {
                self.stage = Stage::Named;
                return Ok(false);
            }
            // U-Boot does not ask again after the header, as other receivers do.
            (Stage::Waiting, WANT) | (Stage::Named, WANT | NAK) | (Stage::Naming | Stage::Sending, ACK) => {
                self.throttle.succeeded();
                self.load_next()?;
            }
            (Stage::Ending, ACK) => {
                self.stage = if self.is_ymodem { Stage::Leaving } else { Stage::Over };
                return Ok(false);
            }
            (Stage::Leaving, WANT) => {
                (self.stage, self.number) = (Stage::Over, 0);
                self.load(Vec::new(), 0);
            }
            (Stage::Naming | Stage::Sending | Stage::Ending, WANT | NAK) => {
                self.throttle.failed();
                self.tries += 1;
                out.retries += 1;
                if self.tries == if self.barebox_path.is_some() { MAX_BAREBOX_TRIES } else { MAX_TRIES } {
                    return Err(io::Error::other(format!("one block failed {} times", self.tries)));
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The signals in `bytes`. A C is one only where it neither follows nor starts a word.
    fn filter(&mut self, bytes: &[u8], text: &mut Vec<u8>) -> Vec<u8> {
        let mut signals = Vec::new();
        for (at, &byte) in bytes.iter().enumerate() {
            let starts_word = bytes.get(at + 1).is_some_and(|next| next.is_ascii_alphabetic() && *next != WANT);
            if matches!(byte, ACK | NAK | CAN) || (byte == WANT && !self.is_in_text && !starts_word) {
                signals.push(byte);
                self.is_in_text = false;
            } else {
                text.push(byte);
                self.is_in_text = byte != b'\n' && (self.is_in_text || byte.is_ascii_graphic());
            }
        }
        signals
    }
}

impl<F: Read + Seek + Send> Protocol for Sender<F> {
    fn receive(&mut self, bytes: &[u8], out: &mut StepOutput) -> io::Result<()> {
        let signals = self.filter(bytes, &mut out.text);
        if signals.ends_with(&[CAN, CAN]) {
            return Err(io::Error::other("the bootloader gave up"));
        }
        // It would take our next block for the name of another file.
        if self.barebox_path.is_some() && self.stage == Stage::Sending && self.arrived > 0 && signals.contains(&WANT) {
            return Err(io::Error::other("barebox took a damaged block for the end of the file"));
        }
        out.is_answered |= !signals.is_empty();
        for signal in signals {
            // Signals that came together get one answer.
            if self.answer(signal, out)? {
                out.send.extend(&self.block);
                break;
            }
        }
        Ok(())
    }

    fn time_out(&mut self, _: &mut StepOutput) -> io::Result<()> {
        self.is_in_text = false;
        Ok(())
    }

    fn position(&self) -> u64 {
        self.arrived
    }

    fn is_complete(&self) -> bool {
        self.stage >= Stage::Ending
    }

    // It ends by itself then, and would take an abort for part of a block.
    fn is_over(&self) -> bool {
        false
    }

    /// Enough to fill a block that has lost some bytes, and then to cancel.
    fn abort(&self) -> &'static [u8] {
        &[CAN; 8]
    }
}
