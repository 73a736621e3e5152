//! Fetching the shell's copy of an output, in blocks that shrink until they survive the line.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use boardhand_console::MARKER;
use boardhand_session::{Cause, Failure, Tap};

use super::{LINE_RULES, checksum::digest, closing::Sum, delivery::line_room};
use crate::{
    conversation::Conversation,
    debug,
    line_editor::{TypedLine, enter_line},
    timing::{ANSWER_END, OUTPUT_BLOCK},
};

/// Blocks are this size, times a power of two. One of the smallest mostly survives a fault in 250 bytes.
const SMALLEST_BLOCK: usize = 64;
const MAX_BLOCK: usize = 2048;
const FIRST_BLOCK: usize = 256;
const BLOCKS_A_ROUND: usize = 16;
/// After this many rounds in a row with no intact block, fetching is given up.
const MAX_EMPTY_ROUNDS: usize = 12;
/// The rest of a line after this is a block.
const BLOCK_MARK: &[u8] = b"@:";

pub(super) async fn fetch(c: &mut Conversation, sum: &Sum) -> Result<Vec<u8>, Failure> {
    let mut copy =
        FetchedOutput::new(sum.length).ok_or_else(|| Failure::new(Cause::DamagedOutput, "it is too long"))?;
    let (mut size, mut empty_rounds, mut tap) = (FIRST_BLOCK, 0, Tap::open(c.session()));
    while !copy.missing.is_empty() && empty_rounds < MAX_EMPTY_ROUNDS {
        let ((request, blocks), mut filter) = (copy.request(size, line_room(c)), BlockFilter::default());
        let filtering = async {
            loop {
                let bytes = tap.read().await;
                tap.pass_on(filter.strip_blocks(&bytes));
            }
        };
        tokio::select! {
            asked = ask_for_blocks(c, &request, blocks, size) => asked?,
            () = filtering => {}
        }
        let arrived = filter.blocks.iter().filter_map(|block| copy.take(size, block)).count();
        debug!("fetching the output again: {arrived} of {blocks} blocks of {size} bytes arrived intact");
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

async fn ask_for_blocks(c: &mut Conversation, request: &str, blocks: usize, size: usize) -> Result<(), Failure> {
    enter_line(c, TypedLine::new(request, LINE_RULES)).await?;
    // In hex, with a blank before each byte.
    let block_time = c.scale(OUTPUT_BLOCK) + c.wire_time(3 * size);
    let has_ended = |c: &Conversation| match c.lines().iter().any(|line| line.text.contains(MARKER)) {
        true => c.now(()),
        false if c.snapshot().prompt.is_some() => c.after(ANSWER_END, ()),
        false => c.after(block_time, ()),
    };
    c.until(block_time * blocks as u32, has_ended).await?;
    c.await_prompt().await
}

/// Keeps the blocks out of the log, where a secret in them could not be masked.
#[derive(Default)]
struct BlockFilter {
    blocks: Vec<String>,
    last: u8,
    is_in_block: bool,
    is_in_kernel_line: bool,
}

impl BlockFilter {
    /// What of `bytes` is for the log.
    fn strip_blocks(&mut self, bytes: &[u8]) -> Vec<u8> {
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

/// Output that is being fetched, block by block.
struct FetchedOutput {
    bytes: Vec<u8>,
    /// Where each piece of the smallest size starts that has not come.
    missing: BTreeSet<usize>,
}

impl FetchedOutput {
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
