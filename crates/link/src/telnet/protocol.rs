//! A telnet client without I/O (RFC 854): bytes go in, and data and bytes to send come out.
//!
//! An option's state changes only when a request would change it, which rules out loops (RFC 1143).

use crate::Size;

const SE: u8 = 240;
const NOP: u8 = 241;
const BREAK: u8 = 243;
const SB: u8 = 250;
const WILL: u8 = 251;
const WONT: u8 = 252;
const DO: u8 = 253;
const DONT: u8 = 254;
const IAC: u8 = 255;

const BINARY: u8 = 0;
const ECHO: u8 = 1;
const SUPPRESS_GO_AHEAD: u8 = 3;
const TERMINAL_TYPE: u8 = 24;
const WINDOW_SIZE: u8 = 31;
const COM_PORT: u8 = 44;

/// Longer than any subnegotiation that is understood. The rest of one is dropped.
const SUBNEGOTIATION_LIMIT: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Off,
    Asked,
    On,
    Refused,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Ours,
    Theirs,
}

#[derive(Clone, Copy)]
enum Expecting {
    Data,
    Command,
    Option { verb: u8 },
    Subnegotiation,
    SubnegotiationCommand,
}

#[derive(Debug, Default, PartialEq)]
pub struct Received {
    pub data: Vec<u8>,
    /// Each RFC 2217 message: its code, and then its value.
    pub com_port: Vec<Vec<u8>>,
}

pub struct Protocol {
    size: Size,
    wants_com_port: bool,
    /// The caller ends its lines in CR LF, which must arrive as one Enter.
    sends_lines: bool,
    options: [[State; 256]; 2],
    /// Until the server shows that it speaks telnet, a request of ours might be typed at a board.
    has_begun: bool,
    expecting: Expecting,
    follows_cr: bool,
    subnegotiation: Vec<u8>,
    /// What is to be written to the socket next.
    pub outgoing: Vec<u8>,
}

impl Protocol {
    pub fn new(size: Size, wants_com_port: bool) -> Self {
        let mut protocol = Self {
            size,
            wants_com_port,
            sends_lines: false,
            options: [[State::Off; 256]; 2],
            has_begun: false,
            expecting: Expecting::Data,
            follows_cr: false,
            subnegotiation: Vec::new(),
            outgoing: Vec::new(),
        };
        if wants_com_port {
            protocol.ask(Side::Ours, COM_PORT);
            protocol.begin();
        }
        protocol
    }

    /// Stays out of binary mode, since only then is CR LF a newline and not two characters.
    pub fn for_lines(size: Size) -> Self {
        let mut protocol = Self { sends_lines: true, ..Self::new(size, false) };
        protocol.options[Side::Ours as usize][usize::from(BINARY)] = State::Refused;
        protocol
    }

    /// Whether both sides know how our data is to be read.
    pub fn is_settled(&self) -> bool {
        self.has_begun && self.state(Side::Ours, BINARY) != State::Asked
    }

    /// Whether the server has shown that it speaks telnet, so that it would not pass a command on as data.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn com_port(&self) -> State {
        self.state(Side::Ours, COM_PORT)
    }

    pub fn send(&mut self, data: &[u8]) {
        // Also before LF: servers make one Enter of CR LF, and the LF would be lost.
        let pads_cr = self.has_begun && self.state(Side::Ours, BINARY) != State::On;
        for (at, &byte) in data.iter().enumerate() {
            match byte {
                b'\r' if self.sends_lines && data.get(at + 1) == Some(&b'\n') => self.outgoing.push(byte),
                IAC => self.outgoing.extend([IAC, IAC]),
                b'\r' if pads_cr => self.outgoing.extend(b"\r\0"),
                _ => self.outgoing.push(byte),
            }
        }
        // BusyBox takes a NUL at the end of a packet for padding.
        if pads_cr && data.ends_with(&[0]) {
            self.outgoing.extend([IAC, NOP]);
        }
    }

    pub fn send_break(&mut self) {
        self.outgoing.extend([IAC, BREAK]);
    }

    pub fn send_com_port(&mut self, message: &[u8]) {
        self.subnegotiate(COM_PORT, message);
    }

    /// `false` if the server does not want to know.
    pub fn resize(&mut self, size: Size) -> bool {
        self.size = size;
        let is_wanted = self.state(Side::Ours, WINDOW_SIZE) == State::On;
        if is_wanted {
            self.subnegotiate(WINDOW_SIZE, &[size.cols.to_be_bytes(), size.rows.to_be_bytes()].concat());
        }
        is_wanted
    }

    pub fn receive(&mut self, bytes: &[u8]) -> Received {
        let mut received = Received::default();
        for &byte in bytes {
            self.expecting = self.step(self.expecting, byte, &mut received);
        }
        received
    }

    fn step(&mut self, expecting: Expecting, byte: u8, received: &mut Received) -> Expecting {
        use Expecting::{Command, Data, Subnegotiation, SubnegotiationCommand};
        match (expecting, byte) {
            (Data, IAC) => return Command,
            (Data, _) | (Command, IAC) => {
                // BusyBox ignores the request for binary, and pads nothing: its NUL is data.
                let is_padding = self.follows_cr && byte == 0 && self.state(Side::Theirs, BINARY) == State::Refused;
                received.data.extend((!is_padding).then_some(byte));
                self.follows_cr = byte == b'\r';
            }
            (Command, WILL..=DONT) => return Expecting::Option { verb: byte },
            (Command, SB) => {
                self.subnegotiation.clear();
                return Subnegotiation;
            }
            // Go-ahead, data mark and the like mean nothing to a log.
            (Command, _) => {}
            (Expecting::Option { verb }, option) => {
                self.negotiate(verb, option);
                self.begin();
            }
            (Subnegotiation, IAC) => return SubnegotiationCommand,
            (Subnegotiation, _) | (SubnegotiationCommand, IAC) => {
                self.subnegotiation.extend((self.subnegotiation.len() < SUBNEGOTIATION_LIMIT).then_some(byte));
                return Subnegotiation;
            }
            (SubnegotiationCommand, SE) => match self.subnegotiation[..] {
                [TERMINAL_TYPE, 1] if self.state(Side::Ours, TERMINAL_TYPE) == State::On => {
                    self.subnegotiate(TERMINAL_TYPE, b"\0xterm-256color");
                }
                [COM_PORT, ref message @ ..] => received.com_port.push(message.to_vec()),
                _ => {}
            },
            // A subnegotiation that was never ended must not swallow what follows.
            (SubnegotiationCommand, _) => return self.step(Command, byte, received),
        }
        Data
    }

    fn begin(&mut self) {
        if !std::mem::replace(&mut self.has_begun, true) {
            self.ask(Side::Ours, BINARY);
            self.ask(Side::Theirs, BINARY);
            self.ask(Side::Theirs, SUPPRESS_GO_AHEAD);
        }
    }

    fn ask(&mut self, side: Side, option: u8) {
        if self.state(side, option) == State::Off {
            self.options[side as usize][usize::from(option)] = State::Asked;
            self.say(side, option, true);
        }
    }

    fn negotiate(&mut self, verb: u8, option: u8) {
        let side = if matches!(verb, DO | DONT) { Side::Ours } else { Side::Theirs };
        let is_wanted = matches!(verb, DO | WILL);
        let is_on = is_wanted && self.accepts(side, option);
        let new = if is_on { State::On } else { State::Refused };
        let old = std::mem::replace(&mut self.options[side as usize][usize::from(option)], new);
        // Neither an answer to our request, nor a request for what already holds, is answered.
        if old != State::Asked && is_wanted != (old == State::On) {
            self.say(side, option, is_on);
        }
        if (side, option) == (Side::Ours, WINDOW_SIZE) && old != State::On {
            self.resize(self.size);
        }
    }

    fn accepts(&self, side: Side, option: u8) -> bool {
        match option {
            BINARY => side == Side::Theirs || !self.sends_lines,
            SUPPRESS_GO_AHEAD => true,
            ECHO => side == Side::Theirs,
            TERMINAL_TYPE | WINDOW_SIZE => side == Side::Ours,
            COM_PORT => self.wants_com_port,
            _ => false,
        }
    }

    fn state(&self, side: Side, option: u8) -> State {
        self.options[side as usize][usize::from(option)]
    }

    fn say(&mut self, side: Side, option: u8, is_on: bool) {
        let (yes, no) = if side == Side::Ours { (WILL, WONT) } else { (DO, DONT) };
        self.outgoing.extend([IAC, if is_on { yes } else { no }, option]);
    }

    fn subnegotiate(&mut self, option: u8, value: &[u8]) {
        self.outgoing.extend([IAC, SB, option]);
        self.outgoing.extend(value.iter().flat_map(|&byte| std::iter::repeat_n(byte, 1 + usize::from(byte == IAC))));
        self.outgoing.extend([IAC, SE]);
    }
}

#[cfg(test)]
mod tests {
    use std::mem::take;

    use super::*;

    fn answer(protocol: &mut Protocol, bytes: &[u8]) -> Vec<u8> {
        protocol.receive(bytes);
        take(&mut protocol.outgoing)
    }

    fn begun() -> Protocol {
        let mut protocol = Protocol::new(Size { cols: 255, rows: 24 }, false);
        assert_eq!(answer(&mut protocol, b"login: "), [0; 0]);
        let expected = [IAC, DO, ECHO, IAC, WILL, BINARY, IAC, DO, BINARY, IAC, DO, SUPPRESS_GO_AHEAD];
        assert_eq!(answer(&mut protocol, &[IAC, WILL, ECHO]), expected);
        protocol
    }

    #[test]
    fn only_a_change_is_answered() {
        let mut protocol = begun();
        for (said, expected) in [
            ([IAC, WILL, ECHO], &[][..]),
            ([IAC, DO, BINARY], &[]),
            ([IAC, WONT, BINARY], &[]),
            ([IAC, DO, ECHO], &[IAC, WONT, ECHO]),
            ([IAC, WILL, 99], &[IAC, DONT, 99]),
            ([IAC, WONT, 99], &[]),
            ([IAC, DONT, BINARY], &[IAC, WONT, BINARY]),
            ([IAC, DONT, BINARY], &[]),
            ([IAC, DO, WINDOW_SIZE], &[IAC, WILL, WINDOW_SIZE, IAC, SB, WINDOW_SIZE, 0, IAC, IAC, 0, 24, IAC, SE]),
            ([IAC, DO, WINDOW_SIZE], &[]),
        ] {
            assert_eq!(answer(&mut protocol, &said), expected, "{said:?}");
        }
    }

    #[test]
    fn cr_is_padded_outside_binary_mode_only() {
        let mut protocol = begun();
        protocol.send(b"\r\n\xff");
        assert_eq!(take(&mut protocol.outgoing), b"\r\0\n\xff\xff");
        assert_eq!(protocol.receive(b"\r\0").data, b"\r\0");
        protocol.receive(&[IAC, DO, BINARY, IAC, WONT, BINARY]);
        protocol.send(b"\r\n\xff");
        assert_eq!(protocol.outgoing, b"\r\n\xff\xff");
        assert_eq!(protocol.receive(b"\r\0\0\r\n").data, b"\r\0\r\n");
    }

    #[test]
    fn a_stream_may_be_split_anywhere() {
        let stream = b"a\xff\xff\xff\xf1b\xff\xfa\x2c\x65\xff\xff\xff\xf0c\xff\xfa\x18cut\xff\xfb\x01d";
        for at in 0..stream.len() {
            let mut protocol = begun();
            let (first, second) = (protocol.receive(&stream[..at]), protocol.receive(&stream[at..]));
            assert_eq!([first.data, second.data].concat(), b"a\xffbcd");
            assert_eq!([first.com_port, second.com_port].concat(), [[0x65, 0xff]]);
        }
    }
}
