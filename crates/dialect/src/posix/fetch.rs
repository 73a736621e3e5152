//! Fetching the shell's copy of an output, in blocks that shrink until they survive the line.

use std::{collections::BTreeSet, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use boardhand_console::MARKER;
use boardhand_session::{Cause, Failure, Tap};

use super::{checksum::digest, closing::Sum};
use crate::{Dialect::Posix, ms, talk::Conversation, typing::Typing};

/// Blocks are this size, times a power of two. One of the smallest mostly survives a fault in 250 bytes.
const SMALLEST_BLOCK: usize = 64;
const MAX_BLOCK: usize = 2048;
const FIRST_BLOCK: usize = 256;
const BLOCKS_A_ROUND: usize = 16;
/// Rounds in a row that bring nothing, before the line is given up.
const MAX_EMPTY_ROUNDS: usize = 12;
/// How long a board may take over one block.
const BLOCK_TIME: Duration = ms(3000);
/// The rest of a line after this is a block.
const BLOCK_MARK: &[u8] = b"@:";

impl Conversation {
    pub(super) async fn fetch(&mut self, sum: &Sum) -> Result<Vec<u8>, Failure> {
        let mut copy = Copy::new(sum.length).ok_or_else(|| Failure::new(Cause::DamagedOutput, "it is too long"))?;
        let (mut size, mut empty_rounds, mut tap) = (FIRST_BLOCK, 0, Tap::open(&self.session));
        while !copy.missing.is_empty() && empty_rounds < MAX_EMPTY_ROUNDS {
            let ((request, blocks), mut sieve) = (copy.request(size, self.line_room()), Sieve::default());
            let sifting = async {
                loop {
                    let bytes = tap.read().await;
                    tap.pass_on(sieve.sift(&bytes));
                }
            };
            tokio::select! {
                asked = self.ask_for_blocks(&request, blocks, size) => asked?,
                () = sifting => {}
            }
            let arrived = sieve.blocks.iter().filter_map(|block| copy.take(size, block)).count();
            empty_rounds = if arrived == 0 { empty_rounds + 1 } else { 0 };
            size = match arrived {
                _ if arrived == blocks => (2 * size).min(MAX_BLOCK),
                _ if 2 * arrived < blocks => (size / 2).max(SMALLEST_BLOCK),
                _ => size,
            };
        }
        if digest(sum.length, 0, &copy.bytes) == sum.digest {
            return Ok(copy.bytes);
        }
        Err(Failure::new(Cause::DamagedOutput, "it could not be fetched again either"))
    }

    async fn ask_for_blocks(&mut self, request: &str, blocks: usize, size: usize) -> Result<(), Failure> {
        self.enter_line(Typing::new(request, Posix)).await?;
        // In hex, with a blank before each byte.
        let block_time = BLOCK_TIME + self.wire_time(3 * size);
        let has_ended = |talk: &Self| match talk.heard.iter().any(|line| line.text.contains(MARKER)) {
            true => talk.now(()),
            false if talk.snapshot().prompt.is_some() => talk.after(ms(300), ()),
            false => talk.after(block_time, ()),
        };
        self.until(block_time * blocks as u32, has_ended).await?;
        self.await_prompt().await
    }
}

/// Keeps the blocks out of the log, where a secret in them could not be masked.
#[derive(Default)]
struct Sieve {
    blocks: Vec<String>,
    last: u8,
    is_in_block: bool,
    is_in_kernel_line: bool,
}

impl Sieve {
    /// What of `bytes` is for the log.
    fn sift(&mut self, bytes: &[u8]) -> Vec<u8> {
        Vec::from_iter(bytes.iter().copied().filter(|byte| !self.takes(*byte)))
    }

    fn takes(&mut self, byte: u8) -> bool {
        let pair = [std::mem::replace(&mut self.last, byte), byte];
        match (byte, self.blocks.last_mut().filter(|_| self.is_in_block)) {
            _ if self.is_in_kernel_line => self.is_in_kernel_line = byte != b'\n',
            (b'[', Some(_)) => self.is_in_kernel_line = true,
            (b'\r', Some(_)) => {}
            (b'\n', _) => self.is_in_block = false,
            (_, Some(block)) => {
                block.push(byte.into());
                return true;
            }
            _ if pair == BLOCK_MARK => {
                self.blocks.push(String::new());
                self.is_in_block = true;
            }
            _ => {}
        }
        false
    }
}

/// Output on its way here, block by block.
struct Copy {
    bytes: Vec<u8>,
    /// Where each piece of the smallest size starts that has not come.
    missing: BTreeSet<usize>,
}

impl Copy {
    /// The shell keeps no more than this.
    const MAX_BYTES: usize = 8 * 1024 * 1024;

    fn new(length: usize) -> Option<Self> {
        (length <= Self::MAX_BYTES)
            .then(|| Self { bytes: vec![0; length], missing: (0..length).step_by(SMALLEST_BLOCK).collect() })
    }

    /// A line of at most `room` characters that asks for the first missing blocks, and how many.
    fn request(&self, size: usize, room: usize) -> (String, usize) {
        let (mut line, mut blocks, mut from) = (format!("_bg {size}"), 0, 0);
        while let Some(start) = self.missing.range(from..).next()
            && blocks < BLOCKS_A_ROUND
            && line.len() + 8 <= room
        {
            line += &format!(" {}", start / size);
            (blocks, from) = (blocks + 1, (start / size + 1) * size);
        }
        (line, blocks)
    }

    /// Takes the block in `line`, if it is whole: its index, its sum, and its bytes in hex or base64.
    fn take(&mut self, size: usize, line: &str) -> Option<()> {
        let mut words = line.split_whitespace();
        let (index, sum) = (words.next()?.parse::<usize>().ok()?, words.next()?);
        let text = String::from_iter(words);
        let mut readings = hex::decode(&text).into_iter().chain(BASE64_STANDARD.decode(&text));
        let block = readings.find(|block| digest(size, index, block) == sum)?;
        let start = index.checked_mul(size)?;
        // A job that the command has left behind may have added to the last.
        let room = self.bytes.get_mut(start..)?;
        let length = room.len().min(size);
        room[..length].copy_from_slice(block.get(..length)?);
        (start..start + length).step_by(SMALLEST_BLOCK).for_each(|piece| _ = self.missing.remove(&piece));
        Some(())
    }
}
