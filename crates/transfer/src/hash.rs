//! The checksums that boards have a program for.

use std::io::{self, Read};

use crc::{CRC_32_CKSUM, Crc};
use sha2::Digest;

use crate::protocol::CRC32;

static CKSUM: Crc<u32> = Crc::<u32>::new(&CRC_32_CKSUM);
const ADLER_MODULUS: u32 = 65_521;

#[derive(Clone, Copy, PartialEq)]
pub enum Hash {
    Md5,
    Sha256,
    Sha1,
    Cksum,
    /// A bootloader's, and MicroPython's.
    Crc32,
    /// Short enough to write in Python, for a MicroPython that has no other.
    Adler32,
}

impl Hash {
    /// They guard against accidents, so the one that is quickest on a small CPU comes first.
    pub(super) const OF_SHELLS: [Self; 4] = [Self::Md5, Self::Sha256, Self::Sha1, Self::Cksum];

    pub(super) fn program(self) -> &'static str {
        match self {
            Self::Md5 => "md5sum",
            Self::Sha256 => "sha256sum",
            Self::Sha1 => "sha1sum",
            Self::Cksum => "cksum",
            Self::Crc32 => "crc32",
            Self::Adler32 => "adler32",
        }
    }

    /// `sum` as replies show it.
    pub(super) fn label(self, sum: &str) -> String {
        let name = if self == Self::Cksum { "cksum" } else { self.program().trim_end_matches("sum") };
        format!("{name}:{sum}")
    }

    /// The first word that the program prints for `input`.
    pub(super) fn of(self, input: impl Read) -> io::Result<String> {
        match self {
            Self::Md5 => {
                let mut context = md5::Context::new();
                feed(input, |bytes| context.consume(bytes)).map(|_| format!("{:x}", context.finalize()))
            }
            Self::Sha256 => digest::<sha2::Sha256>(input),
            Self::Sha1 => digest::<sha1::Sha1>(input),
            Self::Cksum => {
                let mut crc = CKSUM.digest();
                let length = feed(input, |bytes| crc.update(bytes))?;
                crc.update(&length.to_le_bytes()[..8 - length.leading_zeros() as usize / 8]);
                Ok(crc.finalize().to_string())
            }
            Self::Crc32 => {
                let mut crc = CRC32.digest();
                feed(input, |bytes| crc.update(bytes)).map(|_| format!("{:08x}", crc.finalize()))
            }
            Self::Adler32 => {
                let add = |(a, b): (u32, u32), byte: &u8| {
                    let a = (a + u32::from(*byte)) % ADLER_MODULUS;
                    (a, (b + a) % ADLER_MODULUS)
                };
                let mut sums = (1, 0);
                feed(input, |bytes| sums = bytes.iter().fold(sums, add))?;
                Ok(format!("{:04x}{:04x}", sums.1, sums.0))
            }
        }
    }
}

fn digest<D: Digest>(input: impl Read) -> io::Result<String> {
    let mut digest = D::new();
    feed(input, |bytes| digest.update(bytes)).map(|_| hex::encode(digest.finalize()))
}

/// Returns the length.
fn feed(mut input: impl Read, mut take: impl FnMut(&[u8])) -> io::Result<u64> {
    let (mut buffer, mut length) = ([0; 16 * 1024], 0);
    while let count @ 1.. = input.read(&mut buffer)? {
        take(&buffer[..count]);
        length += count as u64;
    }
    Ok(length)
}
