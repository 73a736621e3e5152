//! Finding ZMODEM's frames in a console's bytes. Every byte that is not proven part of one is handed back.

use super::frame::{Header, XON, ZBIN, ZBIN32, ZCRCE, ZCRCW, ZDATA, ZDLE, ZFILE, ZHEX, ZPAD, ZSINIT, check};

/// What `sz -8` sends.
const MAX_SUBPACKET: usize = 8192;
const HEADER_BYTES: usize = 5;

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    Header(Header),
    /// With how it ended.
    Subpacket(Vec<u8>, u8),
    Damaged,
    Cancelled,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Hunt,
    Pad,
    Format,
    HexHeader,
    BinaryHeader,
    Data,
    /// The CRC, after this many bytes of data and ending.
    Check(usize),
}

#[derive(Default)]
pub struct Decoder {
    state: State,
    /// The unproven bytes as they came, and what they stand for.
    raw: Vec<u8>,
    body: Vec<u8>,
    is_wide: bool,
    is_escaped: bool,
    /// How much of a hex header's CR and LF is still to come.
    trailer: u8,
    cancels: u32,
}

impl Decoder {
    pub fn decode(&mut self, bytes: &[u8], rest: &mut Vec<u8>) -> Vec<Event> {
        bytes.iter().filter_map(|&byte| self.take(byte, rest)).collect()
    }

    /// Gives up on the frame that has begun.
    pub fn flush(&mut self, rest: &mut Vec<u8>) {
        rest.append(&mut self.raw);
        self.go_to(State::Hunt);
    }

    fn go_to(&mut self, state: State) {
        self.raw.clear();
        self.body.clear();
        (self.state, self.is_escaped) = (state, false);
    }

    fn take(&mut self, byte: u8, rest: &mut Vec<u8>) -> Option<Event> {
        self.cancels = if byte == ZDLE { self.cancels.saturating_add(1) } else { 0 };
        let is_trailer = self.trailer > 0 && matches!(byte & 0x7f, b'\r' | b'\n');
        self.trailer = if is_trailer { self.trailer - 1 } else { 0 };
        let is_flow_control = matches!(byte & 0x7f, XON | 0x13) && (byte < 0x80 || !matches!(self.state, State::Hunt));
        if is_trailer || is_flow_control {
            return None;
        }
        self.raw.push(byte);
        match (self.state, byte) {
            _ if self.cancels == 5 => {
                self.flush(rest);
                return Some(Event::Cancelled);
            }
            (State::Hunt | State::Pad, ZPAD) => {
                rest.extend(self.raw.drain(..self.raw.len().saturating_sub(2)));
                self.state = State::Pad;
            }
            (State::Pad, ZDLE) => self.state = State::Format,
            (State::Format, ZHEX) => (self.state, self.is_wide) = (State::HexHeader, false),
            (State::Format, ZBIN | ZBIN32) => (self.state, self.is_wide) = (State::BinaryHeader, byte == ZBIN32),
            (State::Hunt | State::Pad | State::Format, _) => self.flush(rest),
            _ => {
                return self.within_frame(byte).unwrap_or_else(|()| {
                    self.flush(rest);
                    Some(Event::Damaged)
                });
            }
        }
        None
    }

    fn within_frame(&mut self, byte: u8) -> Result<Option<Event>, ()> {
        match (self.state, std::mem::take(&mut self.is_escaped), byte) {
            (State::HexHeader, _, _) if !byte.is_ascii_hexdigit() => return Err(()),
            (_, false, ZDLE) => self.is_escaped = true,
            (_, false, _) => self.body.push(byte),
            (State::Data, true, ZCRCE..=ZCRCW) => {
                self.body.push(byte);
                self.state = State::Check(self.body.len());
            }
            (_, true, b'l') => self.body.push(0x7f),
            (_, true, b'm') => self.body.push(0xff),
            (_, true, _) if byte & 0x60 == 0x40 => self.body.push(byte ^ 0x40),
            _ => return Err(()),
        }
        let width = if self.is_wide { 4 } else { 2 };
        match (self.state, self.body.len()) {
            (State::HexHeader, length) if length == 2 * (HEADER_BYTES + width) => {
                self.body = hex::decode(&self.body).map_err(drop)?;
                self.header().inspect(|_| self.trailer = 2)
            }
            (State::BinaryHeader, length) if length == HEADER_BYTES + width => self.header(),
            (State::Check(covered), length) if length == covered + width => {
                let (&ending, data) = self.proven(covered)?.split_last().ok_or(())?;
                let subpacket = Event::Subpacket(data.to_vec(), ending);
                self.go_to(if matches!(ending, ZCRCE | ZCRCW) { State::Hunt } else { State::Data });
                Ok(Some(subpacket))
            }
            (State::Data, length) if length > MAX_SUBPACKET => Err(()),
            _ => Ok(None),
        }
    }

    fn header(&mut self) -> Result<Option<Event>, ()> {
        let &[kind, a, b, c, d] = self.proven(HEADER_BYTES)? else { return Err(()) };
        self.go_to(if matches!(kind, ZSINIT | ZFILE | ZDATA) { State::Data } else { State::Hunt });
        Ok(Some(Event::Header(Header { kind, value: [a, b, c, d] })))
    }

    /// The body's first `length` bytes, if the others are their CRC.
    fn proven(&self, length: usize) -> Result<&[u8], ()> {
        let (covered, crc) = self.body.split_at(length);
        if check(covered, self.is_wide) == crc { Ok(covered) } else { Err(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::frame::ZRINIT, *};

    #[test]
    fn the_text_around_a_header_is_handed_back() {
        let (mut decoder, mut rest) = (Decoder::default(), Vec::new());
        let events = decoder.decode(b"2 ** 3\r\n***\x18B0100000023be50\r\x8a\x11\r\nbye", &mut rest);
        assert_eq!(events, [Event::Header(Header { kind: ZRINIT, value: [0, 0, 0, 0x23] })]);
        assert_eq!(rest, b"2 ** 3\r\n*\r\nbye");
    }
}
