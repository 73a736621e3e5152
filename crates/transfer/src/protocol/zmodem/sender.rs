//! Sending to `rz`. Every subpacket is acknowledged, so little is on its way when something fails.

use std::io::{self, Read, Seek};

use super::{
    CANCEL, cancelled,
    decoder::{Decoder, Event},
    frame::*,
};
use crate::protocol::{Protocol, Source, StepOutput, throttle::Throttle};

/// Take it as binary, and overwrite.
const FILE_OPTIONS: [u8; 4] = [0, 0, 4, 1];
/// One more subpacket may be on its way for each so many bytes of their size: 8 on a clean wire, 1 on a bad one.
const WINDOW_STEP: usize = 128;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Greeting,
    Offering,
    /// After damage. Each frame that is still on its way may bring two more ZRPOS, so answering
    /// them one by one would flood `rz` until it gave up.
    Pausing,
    Sending,
    Ending,
    Leaving,
    Over,
}

pub struct Sender<F> {
    source: Source<F>,
    name: String,
    decoder: Decoder,
    encoder: Encoder,
    stage: Stage,
    throttle: Throttle,
    /// Whether the receiver listens while it writes.
    may_stream: bool,
    is_in_frame: bool,
    sent: u64,
    arrived: u64,
}

impl<F: Read + Seek> Sender<F> {
    pub fn new(source: Source<F>, name: &str, escapes_controls: bool) -> Self {
        Self {
            source,
            name: name.into(),
            decoder: Decoder::default(),
            encoder: Encoder { is_wide: false, escapes_controls },
            stage: Stage::Greeting,
            throttle: Throttle::new(32, 1024),
            may_stream: false,
            is_in_frame: false,
            sent: 0,
            arrived: 0,
        }
    }

    fn answer(&mut self, header: Header, out: &mut StepOutput) -> io::Result<()> {
        let position = header.position();
        match (header.kind, self.stage) {
            (ZSKIP, _) => return Err(io::Error::other("the board's side refused the file")),
            (ZABORT | ZFERR, _) => return Err(cancelled()),
            (ZRINIT, Stage::Greeting) => self.meet(header.value),
            (ZRINIT, Stage::Ending) => self.stage = Stage::Leaving,
            (ZRPOS, Stage::Offering) if position <= self.source.length => self.go_back(position),
            (ZRPOS, Stage::Pausing | Stage::Sending | Stage::Ending) if position <= self.source.length => {
                (self.stage, self.arrived) = (Stage::Pausing, position);
            }
            (ZACK, Stage::Sending) if self.arrived < position && position <= self.sent => {
                self.arrived = position;
                self.throttle.succeeded();
            }
            (ZFIN, Stage::Leaving) => {
                self.stage = Stage::Over;
                out.send.extend(b"OO");
            }
            (ZRINIT | ZNAK, _) => {}
            _ => return Ok(()),
        }
        self.send_next(out)
    }

    fn meet(&mut self, [low, high, _, flags]: [u8; 4]) {
        let buffer = usize::from(u16::from_le_bytes([low, high]));
        self.encoder.is_wide = flags & TAKES_CRC32 != 0;
        self.encoder.escapes_controls |= flags & ESCAPE_CONTROLS != 0;
        self.may_stream = buffer == 0 && flags & (FULL_DUPLEX | OVERLAPS_IO) == FULL_DUPLEX | OVERLAPS_IO;
        if buffer != 0 {
            self.throttle = Throttle::new(32, buffer.clamp(32, 1024));
        }
        self.stage = Stage::Offering;
    }

    fn go_back(&mut self, position: u64) {
        (self.stage, self.sent, self.arrived, self.is_in_frame) = (Stage::Sending, position, position, false);
    }

    /// Sends what is due at this stage.
    fn send_next(&mut self, StepOutput { send: out, pause, .. }: &mut StepOutput) -> io::Result<()> {
        if self.stage == Stage::Sending && self.arrived == self.source.length {
            self.stage = Stage::Ending;
        }
        match self.stage {
            Stage::Greeting => Header::at(ZRQINIT, 0).write_hex(out),
            Stage::Offering => {
                self.encoder.header(Header { kind: ZFILE, value: FILE_OPTIONS }, out);
                let offer = format!("{}\0{} 0 100600\0", self.name, self.source.length);
                self.encoder.subpacket(offer.as_bytes(), ZCRCW, out);
            }
            Stage::Pausing => *pause = Some(self.sent.saturating_sub(self.arrived)),
            Stage::Sending => return self.fill_window(out),
            Stage::Ending => self.encoder.header(Header::at(ZEOF, self.source.length), out),
            Stage::Leaving => Header::at(ZFIN, 0).write_hex(out),
            Stage::Over => {}
        }
        Ok(())
    }

    fn fill_window(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        let size = self.throttle.size;
        let window = if self.may_stream { (size / WINDOW_STEP).max(1) } else { 1 };
        while self.sent < self.source.length.min(self.arrived + (window * size) as u64) {
            if !self.is_in_frame {
                self.encoder.header(Header::at(ZDATA, self.sent), out);
            }
            let data = self.source.read(self.sent, size)?;
            self.sent += data.len() as u64;
            self.is_in_frame = window > 1 && self.sent < self.source.length;
            self.encoder.subpacket(&data, if self.is_in_frame { ZCRCQ } else { ZCRCW }, out);
        }
        Ok(())
    }
}

impl<F: Read + Seek + Send> Protocol for Sender<F> {
    fn receive(&mut self, bytes: &[u8], out: &mut StepOutput) -> io::Result<()> {
        for event in self.decoder.decode(bytes, &mut out.text) {
            match event {
                Event::Header(header) => {
                    out.is_answered = true;
                    self.answer(header, out)?;
                }
                Event::Cancelled => return Err(cancelled()),
                Event::Subpacket(..) | Event::Damaged => {}
            }
        }
        Ok(())
    }

    fn time_out(&mut self, out: &mut StepOutput) -> io::Result<()> {
        self.decoder.flush(&mut out.text);
        if matches!(self.stage, Stage::Pausing | Stage::Sending) {
            self.throttle.failed();
            out.retries += 1;
            self.go_back(self.arrived);
        }
        self.send_next(out)
    }

    fn position(&self) -> u64 {
        self.arrived
    }

    fn is_complete(&self) -> bool {
        self.stage >= Stage::Leaving
    }

    // `rz` deletes its last file when it is cancelled, so its goodbye is awaited.
    fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }

    fn abort(&self) -> &'static [u8] {
        CANCEL
    }
}
