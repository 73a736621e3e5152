//! Masking known secrets in a recording, where any read or write may cut one in two.

use std::collections::VecDeque;

use boardhand_console::{SecretPrefix, Secrets};
use serde_json::Value;

use super::{Piece, timeline::lines};
use crate::abridge;

/// This much is looked at again with the next read, since a backspace may bring a secret's start back.
const MIN_TAIL: usize = 64;

/// How much of what was sent is looked at again with the next write.
const SENT_TAIL: usize = 4096;
/// How many pieces may wait behind received bytes that are held back.
const MAX_WAITING: usize = 256;
/// A call's line has to fit into the smallest part of a recording. Longer arguments are abridged.
const MAX_CALL_BYTES: usize = 12 * 1024;
const ABRIDGED_CHARS: usize = 200;

/// Masks a session's pieces and keeps them in order, each with its time `T`. Received bytes that
/// begin a secret are held back until more arrive, and later pieces wait behind them.
pub(super) struct Masker<T> {
    received: ReceivedMask,
    /// Received bytes that have been masked, for the places at the front of `waiting`.
    ready: VecDeque<u8>,
    waiting: VecDeque<(T, Waiting)>,
    sent_tail: Vec<u8>,
    /// The last command holds a secret. A dialect may type that quoted or encoded, where no mask
    /// would find it, so nothing that is typed for the command is kept.
    hides_sent: bool,
}

enum Waiting {
    /// The place of so many received bytes.
    Received(usize),
    Other(Piece),
}

impl<T> Default for Masker<T> {
    fn default() -> Self {
        let (received, ready, waiting, sent_tail, hides_sent) = Default::default();
        Self { received, ready, waiting, sent_tail, hides_sent }
    }
}

impl<T: Copy> Masker<T> {
    /// Takes the next pieces, and returns those that can be written now.
    pub(super) fn mask(&mut self, mut pieces: Vec<(T, Piece)>, secrets: &Secrets) -> Vec<(T, Piece)> {
        self.mask_sent(&mut pieces, secrets);
        let (mut received, mut has_ended) = (Vec::new(), false);
        for (at, mut piece) in pieces {
            match &mut piece {
                Piece::Received(bytes) => {
                    self.waiting.push_back((at, Waiting::Received(bytes.len())));
                    received.append(bytes);
                    continue;
                }
                Piece::Sent(bytes) if self.hides_sent => {
                    for (text, end) in lines(bytes) {
                        let secret = (!text.is_empty()).then_some(Piece::Secret);
                        let shown = secret.into_iter().chain((!end.is_empty()).then(|| Piece::Sent(end.into())));
                        self.waiting.extend(shown.map(|piece| (at, Waiting::Other(piece))));
                    }
                    continue;
                }
                Piece::Call { arguments, .. } => self.mask_call(arguments, secrets),
                Piece::Note(text) => secrets.mask(text),
                Piece::Shown { text: Some(text), .. } => secrets.mask_excerpt(text),
                Piece::End => has_ended = true,
                _ => {}
            }
            self.waiting.push_back((at, Waiting::Other(piece)));
        }
        if !received.is_empty() {
            self.ready.extend(self.received.push(&received, secrets).unwrap_or_default());
        }
        if has_ended {
            self.ready.extend(self.received.release().unwrap_or_default());
        }
        let mut masked = self.take_ready();
        if self.waiting.len() > MAX_WAITING {
            masked.extend(self.flush());
        }
        masked
    }

    /// Whether [`flush`](Self::flush) would return anything.
    pub(super) fn can_flush(&self) -> bool {
        self.received.holds_little() || self.waiting.iter().any(|(_, it)| matches!(it, Waiting::Other(_)))
    }

    /// For when the board has paused: returns all but received bytes that would give a secret away.
    pub(super) fn flush(&mut self) -> Vec<(T, Piece)> {
        if self.received.holds_little() {
            self.ready.extend(self.received.release().unwrap_or_default());
        }
        let mut masked = self.take_ready();
        for (at, waiting) in std::mem::take(&mut self.waiting) {
            match waiting {
                Waiting::Other(piece) => masked.push((at, piece)),
                held => self.waiting.push_back((at, held)),
            }
        }
        masked
    }

    fn take_ready(&mut self) -> Vec<(T, Piece)> {
        let mut masked = Vec::new();
        while let Some((at, waiting)) = self.waiting.pop_front() {
            match waiting {
                Waiting::Other(piece) => masked.push((at, piece)),
                Waiting::Received(length) => {
                    let bytes = Vec::from_iter(self.ready.drain(..length.min(self.ready.len())));
                    let held = length - bytes.len();
                    masked.extend((!bytes.is_empty()).then_some((at, Piece::Received(bytes))));
                    if held > 0 {
                        self.waiting.push_front((at, Waiting::Received(held)));
                        break;
                    }
                }
            }
        }
        // An idle session should not keep the room that a flood has needed.
        self.ready.shrink_to_fit();
        masked
    }

    /// Sent bytes are never held back, since the board's output would wait behind them. So the
    /// beginning of a secret is masked, whatever it turns out to be.
    fn mask_sent(&mut self, pieces: &mut [(T, Piece)], secrets: &Secrets) {
        let writes =
            pieces.iter_mut().filter_map(|(_, piece)| if let Piece::Sent(it) = piece { Some(it) } else { None });
        let writes = Vec::from_iter(writes);
        if writes.is_empty() {
            return;
        }
        let mut at = self.sent_tail.len();
        self.sent_tail.extend(writes.iter().flat_map(|bytes| bytes.iter()));
        let mut masked = self.sent_tail.clone();
        secrets.mask_unfinished(&mut masked);
        for bytes in writes {
            let end = at + bytes.len();
            bytes.copy_from_slice(&masked[at..end]);
            at = end;
        }
        self.sent_tail.drain(..self.sent_tail.len().saturating_sub(SENT_TAIL));
    }

    fn mask_call(&mut self, arguments: &mut Value, secrets: &Secrets) {
        let command = arguments.get("command").cloned();
        change_strings(arguments, &|text| secrets.mask(text));
        if let Some(command) = command {
            self.hides_sent = arguments["command"] != command;
        }
        if arguments.to_string().len() > MAX_CALL_BYTES {
            change_strings(arguments, &|text| *text = abridge(text, ABRIDGED_CHARS));
            arguments.as_object_mut().map(|fields| fields.insert("abridged".into(), true.into()));
        }
        if arguments.to_string().len() > MAX_CALL_BYTES {
            *arguments = Value::Null;
        }
    }
}

fn change_strings(value: &mut Value, change: &dyn Fn(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| change_strings(item, change)),
        Value::Object(fields) => fields.values_mut().for_each(|field| change_strings(field, change)),
        _ => {}
    }
}

#[derive(Default)]
struct ReceivedMask {
    /// The end of the stream as it came, from before any secret that it has begun.
    tail: Vec<u8>,
    /// The end of that, masked so far as is known, which may yet turn out to be a secret.
    held: Vec<u8>,
    prefix: Option<SecretPrefix>,
}

impl ReceivedMask {
    /// What can be written now, if anything.
    fn push(&mut self, bytes: &[u8], secrets: &Secrets) -> Option<Vec<u8>> {
        let plain = [self.tail.as_slice(), bytes].concat();
        let first = self.tail.len() - self.held.len();
        self.prefix = secrets.prefix_at_end(&plain);
        let start = self.prefix.map_or(plain.len(), |prefix| prefix.at);
        // A kernel line may be the board's last, so it waits for nothing.
        let may_wait =
            self.prefix.is_some_and(|prefix| !prefix.is_interrupted) && plain.len() - start < secrets.reach();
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
    fn holds_little(&self) -> bool {
        !self.held.is_empty() && self.prefix.is_some_and(|prefix| prefix.is_harmless())
    }

    fn release(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.held)).filter(|bytes| !bytes.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each piece is masked by itself, as if they came slowly.
    fn masked(pieces: Vec<Piece>) -> Vec<Piece> {
        let (mut masker, mut secrets) = (Masker::default(), Secrets::default());
        secrets.add("tr0ub4dor");
        pieces.into_iter().flat_map(|piece| masker.mask(vec![((), piece)], &secrets)).map(|((), piece)| piece).collect()
    }

    #[test]
    fn what_is_sent_stays_behind_the_echo_that_came_before_it() {
        let pieces = vec![Piece::Received(b"t".into()), Piece::Sent(b"op".into()), Piece::Received(b"op".into())];
        assert_eq!(masked(pieces.clone()), pieces);
    }

    #[test]
    fn a_secret_that_is_sent_bytewise_shows_no_more_than_three_bytes() {
        let bytewise = |bytes: &[u8]| Vec::from_iter(bytes.iter().map(|byte| Piece::Sent(vec![*byte])));
        assert_eq!(masked(bytewise(b"a tr0ub4dor b")), bytewise(b"a tr0****** b"));
    }

    #[test]
    fn nothing_is_kept_of_the_typing_of_a_command_with_a_secret() {
        let call =
            |command: &str| Piece::Call { operation: "run".into(), arguments: json!({"command": command}), id: None };
        let sent = |text: &str| Piece::Sent(text.into());
        assert_eq!(
            masked(vec![call("echo tr0ub4dor"), sent("dHIwdWI0ZG9y\r"), call("ls"), sent("ls\r")]),
            [call("echo *********"), Piece::Secret, sent("\r"), call("ls"), sent("ls\r")]
        );
    }

    #[test]
    fn a_secret_is_masked_wherever_the_reads_end() {
        let mut secrets = Secrets::default();
        secrets.add("tr0ub4dor");
        let text = b"a tr0ub4dor, tr0u\x1b[1mb4\r\ndor, tr0ub[    1.000000] x\r\n4dor, tr0ub4dull, tr0ub";
        let masked = b"a *********, ****\x1b[1m**\r\n***, *****[    1.000000] x\r\n****, tr0ub4dull, tr0ub";
        for length in 1..text.len() {
            let mut masking = ReceivedMask::default();
            let mut written: Vec<u8> =
                text.chunks(length).filter_map(|read| masking.push(read, &secrets)).flatten().collect();
            written.extend(masking.release().unwrap_or_default());
            assert_eq!(written.escape_ascii().to_string(), masked.escape_ascii().to_string(), "in reads of {length}");
        }
    }
}
