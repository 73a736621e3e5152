//! Sending only what a file's old version lacks. The board makes the new one with `dd`, from ranges of the old one
//! and from the data that is sent.
//!
//! The ranges are exact if the `cache` has the old file. Otherwise they are whole blocks, whose CRCs the board tells.

mod cache;
mod matching;
mod rolling;

use std::{
    fs::File,
    io::{self, Read},
    ops::{Range, RangeInclusive},
    time::Duration,
};

use boardhand_dialect::debug;
use boardhand_session::{Cause, Failure};
use flate2::{Compression, read::DeflateEncoder};

pub(crate) use self::cache::Cache;
use self::matching::Match;
use crate::{
    local,
    shell::{Call, Shell, Workplace},
    timing::PROCESS_START,
};

/// A smaller file is about as short as the script that would make it.
const MIN_BYTES: u64 = 2048;
/// An old file that is this many times as long is not worth hashing.
const MAX_SHRINKING: u64 = 16;
/// `dd` holds a piece in memory.
const MAX_PIECE: u64 = 1 << 20;
/// What a step adds to the gzipped script.
const STEP_BYTES: u64 = 5;
/// With no cached copy, the old file is cut into this many blocks, each of which costs three processes.
const BLOCKS: u64 = 128;
const MIN_BLOCK: u64 = 512;
/// The commands that ask for their CRCs, with their echo.
const QUESTION_BYTES: u64 = 4000;
/// The answer may show that nothing can be saved, so asking may take only this share of the whole file's time.
const QUESTION_SHARE: u32 = 3;
/// The times are estimates, so a delta must promise to take less than this share.
const WORTHWHILE_SHARE: f64 = 0.9;

/// `r DATA GAP COPY` prints DATA bytes of descriptor 3, and then COPY bytes of the file `$f`. Those start GAP
/// bytes from where they would if the data had replaced as many. An old `dd` takes two processes for that.
pub(crate) const PATCH_FUNCTIONS: &str = r#"o=0;i=iflag=skip_bytes,count_bytes;dd if=/dev/null $i 2>/dev/null||i=
c(){ if [ "$i" ];then dd bs=65536 $i skip=$o count=$1;else dd bs=1 skip=$o count=0;dd bs=$1 count=1;fi <"$f";}
r(){ [ $1 = 0 ]||dd bs=$1 count=1 <&3||exit;o=$(($o+$1+$2));[ $3 = 0 ]||c $3||exit;o=$(($o+$3));}
"#;

/// The file that the board has.
pub(crate) struct OldFile<'a> {
    /// Its path, as a word for a script.
    pub(crate) word: Vec<u8>,
    pub(crate) length: u64,
    pub(crate) sum: &'a str,
}

#[derive(Clone)]
pub(crate) struct Delta {
    matches: Vec<Match>,
    new_length: u64,
    /// How many of the new file's bytes are in no match.
    pub(crate) data_length: u64,
}

impl Delta {
    fn new(matches: Vec<Match>, new_length: u64) -> Self {
        let data_length = new_length - matches.iter().map(|found| found.length).sum::<u64>();
        Self { matches, new_length, data_length }
    }

    /// The ranges of the new file that lie before each match, and after the last.
    fn gaps(&self) -> Vec<Range<u64>> {
        let starts = [0].into_iter().chain(self.matches.iter().map(|found| found.new + found.length));
        starts.zip(self.matches.iter().map(|found| found.new).chain([self.new_length])).map(|(a, b)| a..b).collect()
    }

    /// The calls of [`PATCH_FUNCTIONS`] that print the new file.
    pub(crate) fn steps(&self) -> String {
        let (mut steps, mut shift) = (String::new(), 0);
        for (index, gap) in self.gaps().into_iter().enumerate() {
            let found = self.matches.get(index);
            let next_shift = found.map_or(shift, |found| found.old as i64 - found.new as i64);
            let (mut data, mut copy) = (gap.end - gap.start, found.map_or(0, |found| found.length));
            while data + copy > 0 {
                let sent = data.min(MAX_PIECE);
                let copied = if sent == data { copy.min(MAX_PIECE) } else { 0 };
                steps += &format!("r {sent} {} {copied}\n", next_shift - shift);
                (data, copy, shift) = (data - sent, copy - copied, next_shift);
            }
        }
        steps
    }

    /// What the steps read, out of the `new` file.
    pub(crate) fn data(&self, new: File) -> impl Read + use<> {
        local::Ranges::new(new, self.gaps())
    }
}

/// The lengths at which an old file is worth hashing, for a new one of this `length`.
pub(crate) fn old_lengths(length: u64) -> RangeInclusive<u64> {
    if length < MIN_BYTES { length..=length } else { MIN_BYTES..=length.saturating_mul(MAX_SHRINKING) }
}

/// The delta from `old` to `new`, if that would take less time than the whole file.
pub(crate) async fn find(
    shell: &mut Shell<'_>,
    place: &mut Workplace,
    old: &OldFile<'_>,
    new: &File,
) -> Result<Option<Delta>, Failure> {
    let length = local::length(new)?;
    let Some(cache) = Cache::of(shell).filter(|_| length.min(old.length) >= MIN_BYTES) else { return Ok(None) };
    let whole_time = time_to_send(shell, place, local::rewound(new)?).await?;
    let matches = match cache.open(&place.info.hash()?.label(old.sum)) {
        Some(copy) => local::with(new, |new| matching::with_copy(copy, new)).await?,
        None => {
            let block = old.length.div_ceil(BLOCKS).clamp(MIN_BLOCK, MAX_PIECE);
            let count = old.length / block;
            let asking = wire_time(shell, QUESTION_BYTES + 4 * count) + PROCESS_START * 3 * count as u32;
            if !place.info.has("gzip") || asking * QUESTION_SHARE > whole_time {
                return Ok(None);
            }
            let sums = block_sums(shell, place, old, block).await?;
            local::with(new, move |new| matching::with_sums(&sums, block, new)).await?
        }
    };
    let (steps, delta) = (matches.len() as u64, Delta::new(matches, length));
    let data = delta.data(local::rewound(new)?);
    let script_time = wire_time(shell, PATCH_FUNCTIONS.len() as u64 + STEP_BYTES * steps);
    let time = time_to_send(shell, place, data).await? + script_time + PROCESS_START * 2 * steps as u32;
    debug!("a delta with {steps} copies would take {time:?}, and the whole file {whole_time:?}");
    Ok((time < whole_time.mul_f64(WORTHWHILE_SHARE)).then_some(delta))
}

/// How long `data` would take on the wire.
async fn time_to_send(
    shell: &mut Shell<'_>,
    place: &Workplace,
    data: impl Read + Send + 'static,
) -> Result<Duration, Failure> {
    // The quickest level is close enough for a comparison.
    let level = if place.info.has("gzip") { Compression::fast() } else { Compression::none() };
    let bytes = local::blocking(move || io::copy(&mut DeflateEncoder::new(data, level), &mut io::sink())).await?;
    Ok(wire_time(shell, bytes))
}

fn wire_time(shell: &Shell, bytes: u64) -> Duration {
    let raised = shell.transfer_baud.map(|baud| Duration::from_secs(10 * bytes) / baud);
    shell.conversation.wire_time(bytes as usize).min(raised.unwrap_or(Duration::MAX))
}

/// The CRC-32 of each whole block of `old`, or nothing if the board cannot tell. A gzip ends with that CRC and the
/// length, and more boards have `gzip` than any other program that prints one.
async fn block_sums(
    shell: &mut Shell<'_>,
    place: &mut Workplace,
    old: &OldFile<'_>,
    block: u64,
) -> Result<Vec<u32>, Failure> {
    let count = old.length / block;
    let each = format!(
        "i=0;while [ $i -lt {count} ];do dd bs={block} count=1 2>/dev/null|gzip -1|tail -c 8;i=$(($i+1));done <"
    );
    let (script, sh) = (local::temporary(&[each.as_bytes(), &old.word, b"\n"].concat())?, place.info.program("sh")?);
    let output = match shell.call(place, Call::new(&sh, "read the old file"), &script).await {
        Err(failure) if failure.cause == Cause::TransferFailed => return Ok(Vec::new()),
        output => output?,
    };
    let mut trailers = Vec::new();
    output.take(8 * count).read_to_end(&mut trailers).map_err(local::failed)?;
    Ok(trailers.as_chunks::<4>().0.iter().step_by(2).map(|crc| u32::from_le_bytes(*crc)).collect())
}
