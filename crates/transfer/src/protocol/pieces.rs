//! Checksummed lines of text, one at a time, for a loop that runs on MicroPython.
//!
//! We send `OFFSET:TEXT:SUM:`, where the text is a piece of the file or the size of the piece that we want. The
//! answer is `#OFFSET:TEXT:SUM`, or `#` alone after a damaged line. A line that comes twice does no harm.
//!
//! Our lines hold neither `#` nor `C`, which one flipped bit turns into Ctrl-C. Should any end of one reach the
//! prompt all the same, its last colon makes it a syntax error.

use std::io::{self, Read, Seek, Write};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Protocol, Source, StepOutput, chunks::LineFilter, throttle::Throttle};
use crate::hash::Hash;

/// With its offset and sum, so many bytes in hex fit into the 64 bytes that a micro:bit buffers.
const SMALL_PIECE: usize = 22;
const MAX_HEX_PIECE: usize = 88;
const MAX_BASE64_PIECE: usize = 768;

/// What the board has to work with.
#[derive(Clone, Copy)]
pub struct Modules {
    pub hash: Hash,
    /// Without it, the file goes as hex.
    pub has_base64: bool,
    /// Without it, lines are read with `input`, which echoes them and so cannot keep up with a long one.
    pub has_stdin: bool,
}

impl Modules {
    fn encode(self, bytes: &[u8]) -> String {
        if self.has_base64 { BASE64_STANDARD.encode(bytes).replace('C', ".") } else { hex::encode(bytes) }
    }

    fn decode(self, text: &str) -> Option<Vec<u8>> {
        if self.has_base64 { BASE64_STANDARD.decode(text).ok() } else { hex::decode(text).ok() }
    }

    fn sum(self, text: &str) -> String {
        self.hash.of(text.as_bytes()).unwrap_or_default()
    }

    /// The offset and the bytes of an answer that is whole.
    fn read(self, line: &str) -> Option<(u64, Vec<u8>)> {
        let (fields, _) = line.rsplit_once(':').filter(|(fields, sum)| *sum == self.sum(fields))?;
        let (offset, text) = fields.split_once(':')?;
        Some((offset.parse().ok()?, self.decode(text)?))
    }
}

pub struct Pieces<F> {
    /// Only a push reads from it.
    file: Source<F>,
    is_push: bool,
    modules: Modules,
    line_filter: LineFilter,
    throttle: Throttle,
    arrived: u64,
    has_asked: bool,
}

impl<F: Read + Write + Seek> Pieces<F> {
    /// `file` has, or is to get, `length` bytes.
    pub fn new(file: F, length: u64, is_push: bool, modules: Modules) -> Self {
        let most = match modules {
            Modules { has_stdin: false, .. } if is_push => SMALL_PIECE,
            Modules { has_base64: false, .. } => MAX_HEX_PIECE,
            _ => MAX_BASE64_PIECE,
        };
        let (file, throttle) = (Source { file, length }, Throttle::new(SMALL_PIECE, most));
        Self { file, is_push, modules, line_filter: LineFilter::default(), throttle, arrived: 0, has_asked: false }
    }

    /// A push's loop ends by itself with the last byte, and a pull's when it is asked for the end.
    fn ask(&mut self, out: &mut StepOutput) -> io::Result<()> {
        let text = match self.is_push {
            true if self.arrived == self.file.length => return Ok(()),
            true => self.modules.encode(&self.file.read(self.arrived, self.throttle.size)?),
            false => (self.file.length - self.arrived).min(self.throttle.size as u64).to_string(),
        };
        let fields = format!("{}:{text}", self.arrived);
        out.send = format!("{fields}:{}:\r", self.modules.sum(&fields)).into();
        (self.has_asked, out.pause) = (true, None);
        Ok(())
    }

    /// An answer that gets the file no further belongs to a line that was sent twice, and is passed over.
    fn take(&mut self, offset: u64, bytes: &[u8], out: &mut StepOutput) -> io::Result<()> {
        let end = offset.saturating_add(bytes.len() as u64);
        if end <= self.arrived || end > self.file.length || !(self.is_push || offset == self.arrived) {
            return Ok(());
        }
        if !self.is_push {
            self.file.file.write_all(bytes)?;
        }
        self.arrived = end;
        self.throttle.succeeded();
        self.ask(out)
    }
}

impl<F: Read + Write + Seek + Send> Protocol for Pieces<F> {
    fn receive(&mut self, bytes: &[u8], out: &mut StepOutput) -> io::Result<()> {
        for line in self.line_filter.filter(bytes, &mut out.text) {
            out.is_answered = true;
            match self.modules.read(&line) {
                Some((offset, bytes)) => self.take(offset, &bytes, out)?,
                None if !self.has_asked => self.ask(out)?,
                // The echo of our line.
                None if line.ends_with(':') => {}
                // Damage may have made two lines of one, so the rest gets time to pass.
                None => out.pause = Some(2 * self.throttle.size as u64),
            }
        }
        Ok(())
    }

    fn time_out(&mut self, out: &mut StepOutput) -> io::Result<()> {
        if self.has_asked && self.arrived < self.file.length {
            self.throttle.failed();
            out.retries += 1;
        }
        self.ask(out)
    }

    fn position(&self) -> u64 {
        self.arrived
    }

    // What is missing shows in the file's checksum, and the loop says why it has ended.
    fn is_complete(&self) -> bool {
        true
    }

    fn is_over(&self) -> bool {
        false
    }

    /// A micro:bit's `input` heeds Ctrl-C only once its line has ended.
    fn abort(&self) -> &'static [u8] {
        if self.modules.has_stdin { b"\x03" } else { b"\x03\r" }
    }
}
