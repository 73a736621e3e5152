//! Masking a stream whose secrets may be cut in two by any read.

use boardhand_console::{Begun, Secrets};

/// This much is looked at again with the next read, since a backspace may bring a secret's start back.
const MIN_TAIL: usize = 64;

#[derive(Default)]
pub(super) struct Masking {
    /// The end of the stream as it came, from before any secret that it has begun.
    tail: Vec<u8>,
    /// The end of that, masked so far as is known, which may yet turn out to be a secret.
    held: Vec<u8>,
    begun: Option<Begun>,
}

impl Masking {
    /// What can be written now, if anything.
    pub(super) fn push(&mut self, bytes: &[u8], secrets: &Secrets) -> Option<Vec<u8>> {
        let plain = [self.tail.as_slice(), bytes].concat();
        let first = self.tail.len() - self.held.len();
        self.begun = secrets.begun(&plain);
        let start = self.begun.map_or(plain.len(), |begun| begun.at);
        // A kernel line may be the board's last, so it waits for nothing.
        let may_wait = self.begun.is_some_and(|begun| !begun.is_interrupted) && plain.len() - start < secrets.reach();
        let mut masked = plain.clone();
        if may_wait {
            secrets.mask_bytes(&mut masked)
        } else {
            secrets.mask_unfinished(&mut masked)
        }
        // A secret that ended among the held bytes may have begun before the tail.
        for (at, earlier) in (first..).zip(&self.held).filter(|(at, earlier)| plain[*at] != **earlier) {
            masked[at] = *earlier;
        }
        self.held = masked.split_off(if may_wait { start.max(first) } else { plain.len() });
        let kept = (plain.len() - start).max(MIN_TAIL).min(secrets.reach());
        self.tail = plain[plain.len().saturating_sub(kept)..].to_vec();
        Some(masked.split_off(first)).filter(|bytes| !bytes.is_empty())
    }

    /// Whether what is held can be let go when the board pauses, or its last word might never be written.
    pub(super) fn holds_little(&self) -> bool {
        !self.held.is_empty() && self.begun.is_some_and(|begun| begun.is_harmless())
    }

    pub(super) fn release(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.held)).filter(|bytes| !bytes.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_the_reads_end() {
        let mut secrets = Secrets::default();
        secrets.add("tr0ub4dor");
        let text = b"a tr0ub4dor, tr0u\x1b[1mb4\r\ndor, tr0ub[    1.000000] x\r\n4dor, tr0ub4dull, tr0ub";
        let masked = b"a *********, ****\x1b[1m**\r\n***, *****[    1.000000] x\r\n****, tr0ub4dull, tr0ub";
        for length in 1..text.len() {
            let mut masking = Masking::default();
            let mut written: Vec<u8> =
                text.chunks(length).filter_map(|read| masking.push(read, &secrets)).flatten().collect();
            written.extend(masking.release().unwrap_or_default());
            assert_eq!(written.escape_ascii().to_string(), masked.escape_ascii().to_string(), "in reads of {length}");
        }
    }
}
