//! Receiving from `sz`: its first file, whatever that is called. Its commands are never run.

use std::io::{self, Write};

use super::{
    CANCEL, cancelled,
    decoder::{Decoder, Event},
    frame::*,
};
use crate::protocol::{Protocol, StepOutput};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Greeting,
    Receiving,
    Complete,
    Over,
}

pub struct Receiver<F> {
    file: F,
    flags: u8,
    decoder: Decoder,
    stage: Stage,
    /// What the subpackets that come now belong to. `None` after damage, until the next header.
    frame: Option<Header>,
    arrived: u64,
}

impl<F: Write> Receiver<F> {
    pub fn new(file: F, escapes_controls: bool) -> Self {
        let flags = FULL_DUPLEX | OVERLAPS_IO | TAKES_CRC32 | if escapes_controls { ESCAPE_CONTROLS } else { 0 };
        Self { file, flags, decoder: Decoder::default(), stage: Stage::Greeting, frame: None, arrived: 0 }
    }

    /// Asks for what is due at this stage.
    fn send_next(&mut self, out: &mut StepOutput) {
        self.frame = None;
        match self.stage {
            Stage::Greeting | Stage::Complete => Header { kind: ZRINIT, value: [0, 0, 0, self.flags] },
            Stage::Receiving => Header::at(ZRPOS, self.arrived),
            Stage::Over => Header::at(ZFIN, 0),
        }
        .write_hex(&mut out.send);
    }

    fn header(&mut self, header: Header, out: &mut StepOutput) -> io::Result<()> {
        let is_in_place = self.stage == Stage::Receiving && header.position() == self.arrived;
        match header.kind {
            ZFIN if self.stage >= Stage::Complete => self.stage = Stage::Over,
            ZFIN | ZABORT => return Err(cancelled()),
            ZEOF if is_in_place => self.stage = Stage::Complete,
            // It went out before the sender heard of the damage.
            ZEOF if self.stage == Stage::Receiving => return Ok(()),
            ZSINIT | ZFILE | ZDATA if header.kind != ZDATA || is_in_place => {
                self.frame = Some(header);
                return Ok(());
            }
            _ => {}
        }
        self.send_next(out);
        Ok(())
    }

    fn subpacket(&mut self, data: &[u8], ending: u8, out: &mut StepOutput) -> io::Result<()> {
        match self.frame.map(|header| header.kind) {
            Some(ZSINIT) => Header::at(ZACK, 0).write_hex(&mut out.send),
            Some(ZFILE) if self.stage >= Stage::Complete => Header::at(ZSKIP, 0).write_hex(&mut out.send),
            Some(ZFILE) => {
                self.stage = Stage::Receiving;
                self.send_next(out);
            }
            Some(_) => {
                self.file.write_all(data)?;
                self.arrived += data.len() as u64;
                if matches!(ending, ZCRCQ | ZCRCW) {
                    Header::at(ZACK, self.arrived).write_hex(&mut out.send);
                }
            }
            None => {}
        }
        Ok(())
    }

    /// Once the file is on its way, whatever is no frame may be a damaged part of it.
    fn rest(stage: Stage, out: &mut StepOutput) -> &mut Vec<u8> {
        if stage == Stage::Receiving { &mut out.suspect } else { &mut out.text }
    }
}

impl<F: Write + Send> Protocol for Receiver<F> {
    fn receive(&mut self, bytes: &[u8], out: &mut StepOutput) -> io::Result<()> {
        for event in self.decoder.decode(bytes, Self::rest(self.stage, out)) {
            out.is_answered |= matches!(event, Event::Header(_) | Event::Subpacket(..));
            match event {
                Event::Header(header) => self.header(header, out)?,
                Event::Subpacket(data, ending) => self.subpacket(&data, ending, out)?,
                Event::Damaged if self.frame.is_some() => {
                    out.retries += 1;
                    self.send_next(out);
                }
                Event::Damaged => {}
                Event::Cancelled => return Err(cancelled()),
            }
        }
        Ok(())
    }

    fn time_out(&mut self, out: &mut StepOutput) -> io::Result<()> {
        self.decoder.flush(Self::rest(self.stage, out));
        out.retries += u32::from(self.stage == Stage::Receiving);
        self.send_next(out);
        Ok(())
    }

    fn position(&self) -> u64 {
        self.arrived
    }

    fn is_complete(&self) -> bool {
        self.stage >= Stage::Complete
    }

    fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }

    fn abort(&self) -> &'static [u8] {
        CANCEL
    }
}
