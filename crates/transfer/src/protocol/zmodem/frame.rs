//! ZMODEM's headers and subpackets, and how they are written.

use crate::protocol::{CRC16, CRC32};

pub const ZPAD: u8 = b'*';
pub const ZDLE: u8 = 0x18;
pub const XON: u8 = 0x11;

pub const ZBIN: u8 = b'A';
pub const ZHEX: u8 = b'B';
pub const ZBIN32: u8 = b'C';

pub const ZRQINIT: u8 = 0;
pub const ZRINIT: u8 = 1;
pub const ZSINIT: u8 = 2;
pub const ZACK: u8 = 3;
pub const ZFILE: u8 = 4;
pub const ZSKIP: u8 = 5;
pub const ZNAK: u8 = 6;
pub const ZABORT: u8 = 7;
pub const ZFIN: u8 = 8;
pub const ZRPOS: u8 = 9;
pub const ZDATA: u8 = 10;
pub const ZEOF: u8 = 11;
pub const ZFERR: u8 = 12;

/// How a subpacket ends. E and W end the frame too; Q and W ask for a ZACK.
pub const ZCRCE: u8 = b'h';
pub const ZCRCQ: u8 = b'j';
pub const ZCRCW: u8 = b'k';

/// A receiver's abilities and wishes.
pub const FULL_DUPLEX: u8 = 0x01;
pub const OVERLAPS_IO: u8 = 0x02;
pub const TAKES_CRC32: u8 = 0x20;
pub const ESCAPE_CONTROLS: u8 = 0x40;

/// The escape itself and flow control, as the protocol demands. Then Ctrl-C, Ctrl-D, LF and CR:
/// should the receiver die, no part of the file is entered as a command.
const ESCAPED: [u8; 11] = [ZDLE, 0x10, 0x90, 0x11, 0x91, 0x13, 0x93, 0x03, 0x04, b'\n', b'\r'];

/// `value` is a position with its low byte first, or four bytes of flags with the first one last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: u8,
    pub value: [u8; 4],
}

impl Header {
    pub fn at(kind: u8, position: u64) -> Self {
        Self { kind, value: (position as u32).to_le_bytes() }
    }

    pub fn position(self) -> u64 {
        u32::from_le_bytes(self.value).into()
    }

    fn bytes(self) -> Vec<u8> {
        [&[self.kind][..], &self.value].concat()
    }

    pub fn write_hex(self, out: &mut Vec<u8>) {
        let digits = hex::encode([self.bytes(), check(&self.bytes(), false)].concat());
        out.extend([ZPAD, ZPAD, ZDLE, ZHEX].into_iter().chain(digits.bytes()).chain([b'\r', b'\n' | 0x80]));
        // Undoes a byte that the wire turned into XOFF.
        out.extend((self.kind != ZACK && self.kind != ZFIN).then_some(XON));
    }
}

/// The CRC of `bytes`, as it is sent.
pub fn check(bytes: &[u8], is_wide: bool) -> Vec<u8> {
    if is_wide { CRC32.checksum(bytes).to_le_bytes().into() } else { CRC16.checksum(bytes).to_be_bytes().into() }
}

/// Writes binary frames.
#[derive(Clone, Copy)]
pub struct Encoder {
    pub is_wide: bool,
    pub escapes_controls: bool,
}

impl Encoder {
    pub fn header(self, header: Header, out: &mut Vec<u8>) {
        out.extend([ZPAD, ZDLE, if self.is_wide { ZBIN32 } else { ZBIN }]);
        self.escape(&header.bytes(), out);
        self.escape(&check(&header.bytes(), self.is_wide), out);
    }

    pub fn subpacket(self, data: &[u8], ending: u8, out: &mut Vec<u8>) {
        self.escape(data, out);
        out.extend([ZDLE, ending]);
        self.escape(&check(&[data, &[ending]].concat(), self.is_wide), out);
    }

    fn escape(self, bytes: &[u8], out: &mut Vec<u8>) {
        for &byte in bytes {
            match byte & 0x60 == 0 && (self.escapes_controls || ESCAPED.contains(&byte)) {
                true => out.extend([ZDLE, byte ^ 0x40]),
                false => out.push(byte),
            }
        }
    }
}
