//! Finding the ranges that a new file has in common with an old one, in a few megabytes whatever their size.

use std::{
    collections::HashMap,
    io::{self, BufReader, Read, Seek, SeekFrom},
};

use super::rolling::Rolling;
use crate::protocol::CRC32;

/// A shorter range costs the board more time than it saves on the wire.
const MIN_MATCH: u64 = 96;
/// Every range of twice this length holds a whole block, by which it is found.
const MIN_BLOCK: u64 = 32;
/// A larger file has larger blocks.
const MAX_BLOCKS: u64 = 1 << 18;
/// The board would take minutes for more. The rest of the file is sent.
const MAX_MATCHES: usize = 50_000;
const PAGE_BYTES: u64 = 16 * 1024;
const PAGES: usize = 67;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Match {
    pub(super) new: u64,
    pub(super) old: u64,
    pub(super) length: u64,
}

/// A file that is read a byte at a time, at a few places.
struct Pages<F> {
    file: F,
    length: u64,
    /// Each with its number.
    pages: Vec<(u64, Vec<u8>)>,
}

impl<F: Read + Seek> Pages<F> {
    fn new(mut file: F) -> io::Result<Self> {
        Ok(Self { length: file.seek(SeekFrom::End(0))?, file, pages: vec![(u64::MAX, Vec::new()); PAGES] })
    }

    fn byte(&mut self, at: u64) -> io::Result<u8> {
        let number = at / PAGE_BYTES;
        let (held, page) = &mut self.pages[(number % PAGES as u64) as usize];
        if *held != number {
            let start = self.file.seek(SeekFrom::Start(number * PAGE_BYTES))?;
            page.resize((self.length - start).min(PAGE_BYTES) as usize, 0);
            self.file.read_exact(page)?;
            *held = number;
        }
        Ok(page[(at % PAGE_BYTES) as usize])
    }

    fn crc(&mut self, at: u64, length: u64) -> io::Result<Option<u32>> {
        if at + length > self.length {
            return Ok(None);
        }
        let bytes: io::Result<Vec<u8>> = (at..at + length).map(|at| self.byte(at)).collect();
        Ok(Some(CRC32.checksum(&bytes?)))
    }
}

/// Moves a window of `block` bytes through `new`. `find` gets its place, its CRC and the last match.
fn scan<F: Read + Seek>(
    new: F,
    block: u64,
    mut find: impl FnMut(&mut Pages<F>, u64, u32, Match) -> io::Result<Option<Match>>,
) -> io::Result<Vec<Match>> {
    let (mut new, mut rolling, mut matches) = (Pages::new(new)?, Rolling::new(block), Vec::<Match>::new());
    let (mut start, mut end) = (0, 0);
    while end < new.length && matches.len() < MAX_MATCHES {
        let is_full = end - start == block;
        rolling.roll(if is_full { new.byte(start)? } else { 0 }, new.byte(end)?);
        (start, end) = (start + u64::from(is_full), end + 1);
        let last = matches.last().copied().unwrap_or(Match { new: 0, old: 0, length: 0 });
        if end - start == block
            && let Some(found) = find(&mut new, start, rolling.crc(), last)?
        {
            match matches.last_mut() {
                Some(last) if (last.new + last.length, last.old + last.length) == (found.new, found.old) => {
                    last.length += found.length;
                }
                _ => matches.push(found),
            }
            (start, end) = (found.new + found.length, found.new + found.length);
            rolling.clear();
        }
    }
    Ok(matches)
}

/// The ranges to the byte, from a copy of the `old` file.
pub(super) fn with_copy<F: Read + Seek>(old: F, new: F) -> io::Result<Vec<Match>> {
    let mut old = Pages::new(old)?;
    let block = old.length.div_ceil(MAX_BLOCKS).max(MIN_BLOCK);
    let (mut starts, mut bytes) = (HashMap::new(), vec![0; block as usize]);
    old.file.rewind()?;
    let mut blocks = BufReader::new(&mut old.file);
    for number in 0..(old.length / block) as u32 {
        blocks.read_exact(&mut bytes)?;
        starts.entry(CRC32.checksum(&bytes)).or_insert(number);
    }
    scan(new, block, |new, at, crc, last| {
        let mut best = None::<Match>;
        // After a replaced piece the files often go on side by side, which also finds the right one of equal blocks.
        let beside = at - last.new + last.old;
        for from in [beside].into_iter().chain(starts.get(&crc).map(|number| u64::from(*number) * block)) {
            let (mut ahead, mut behind) = (0, 0);
            while at + ahead < new.length
                && from + ahead < old.length
                && new.byte(at + ahead)? == old.byte(from + ahead)?
            {
                ahead += 1;
            }
            let room = if ahead > 0 { from.min(at - last.new - last.length) } else { 0 };
            while behind < room && new.byte(at - behind - 1)? == old.byte(from - behind - 1)? {
                behind += 1;
            }
            if behind + ahead > best.map_or(MIN_MATCH - 1, |best| best.length) {
                best = Some(Match { new: at - behind, old: from - behind, length: behind + ahead });
            }
        }
        Ok(best)
    })
}

/// The ranges in whole blocks, from the CRC of each of the old file's.
///
/// Among millions of windows some CRC will agree by chance, so a block counts only beside a neighbour.
pub(super) fn with_sums<F: Read + Seek>(sums: &[u32], block: u64, new: F) -> io::Result<Vec<Match>> {
    let numbers: HashMap<u32, usize> = sums.iter().enumerate().rev().map(|(number, crc)| (*crc, number)).collect();
    let mut refused = None;
    scan(new, block, |new, at, crc, last| {
        let beside = at - last.new + last.old;
        if beside.is_multiple_of(block) && sums.get((beside / block) as usize) == Some(&crc) {
            return Ok(Some(Match { new: at, old: beside, length: block }));
        }
        let Some(&number) = numbers.get(&crc).filter(|number| **number + 1 < sums.len()) else { return Ok(None) };
        // Repeating bytes give the same CRC at every window, and each look reads a block.
        if refused.is_some_and(|(refused, until)| refused == crc && at < until) {
            return Ok(None);
        }
        let has_neighbour = new.crc(at + block, block)? == Some(sums[number + 1]);
        refused = (!has_neighbour).then_some((crc, at + block));
        Ok(has_neighbour.then_some(Match { new: at, old: number as u64 * block, length: block }))
    })
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    #[test]
    fn matches_are_true_and_cover_all_but_the_edits() {
        for seed in 0..30 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut old = vec![0; random.usize(20_000..60_000)];
            random.fill(&mut old[3000..]);
            let (mut new, edits) = (old.clone(), random.u64(0..4));
            for _ in 0..edits {
                let at = random.usize(..new.len() - 100);
                new.splice(at..at + random.usize(..100), vec![b'x'; random.usize(..100)]);
            }
            let sums: Vec<_> = old.chunks_exact(512).map(|block| CRC32.checksum(block)).collect();
            let exact = with_copy(Cursor::new(&old), Cursor::new(&new)).unwrap();
            let coarse = with_sums(&sums, 512, Cursor::new(&new)).unwrap();
            for (matches, most) in [(exact, edits * 200), (coarse, 512 + edits * 2048)] {
                let mut end = 0;
                for found in &matches {
                    let [from, to, length] = [found.old, found.new, found.length].map(|it| it as usize);
                    assert!(to >= end && old[from..][..length] == new[to..][..length], "{seed}: {found:?}");
                    end = to + length;
                }
                let sent = new.len() as u64 - matches.iter().map(|found| found.length).sum::<u64>();
                assert!(sent <= most, "{seed}: {sent} of {most}");
            }
        }
    }
}
