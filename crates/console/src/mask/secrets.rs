//! Secrets that are masked wherever they appear, whatever a console has put between their characters.

use std::{collections::BTreeSet, ops::Range};

use encoding_rs::Encoding;
use memchr::memmem;

use super::{
    MASK,
    visible::{VisibleText, has_repeat, is_text},
};

const DISTINCTIVE_LENGTH: usize = 8;
/// Ordinary text often ends in up to this many of a secret's first bytes by chance.
const HARMLESS_LENGTH: usize = 3;
/// The longest stretch of a log over which one secret is looked for. An oops fits into it.
const REACH: usize = 16 * 1024;

#[derive(Clone, Default)]
pub struct Secrets(Vec<Vec<u8>>);

/// The beginning of a secret, at the end of some bytes.
#[derive(Clone, Copy, Debug)]
pub struct SecretPrefix {
    pub at: usize,
    /// How many of the secret's bytes have come.
    length: usize,
    /// A kernel line has come since, which must not wait for the rest.
    pub is_interrupted: bool,
}

impl SecretPrefix {
    /// Whether it is too short to give anything away.
    pub fn is_harmless(&self) -> bool {
        self.length <= HARMLESS_LENGTH
    }
}

impl Secrets {
    /// Takes `secret` only if ordinary output is unlikely to hold it: `root` or `12345678` would.
    pub fn add(&mut self, secret: &str) {
        let is_distinctive = secret.chars().count() >= DISTINCTIVE_LENGTH
            && secret.chars().any(char::is_alphabetic)
            && !secret.chars().all(char::is_alphabetic);
        if is_distinctive && !self.0.iter().any(|known| known == secret.as_bytes()) {
            self.0.push(secret.into());
        }
    }

    /// These secrets, and their bytes on a console that speaks `encoding`.
    pub fn also_in(mut self, encoding: &'static Encoding) -> Self {
        let encode = |secret: &Vec<u8>| Some(encoding.encode(str::from_utf8(secret).ok()?).0.into_owned());
        let encoded = Vec::from_iter(self.0.iter().filter_map(encode).filter(|bytes| !self.0.contains(bytes)));
        self.0.extend(encoded);
        self
    }

    /// These secrets, and their forms in quoted text: as `{:?}` writes them, once or twice, and as escaped bytes.
    pub fn also_escaped(mut self) -> Self {
        let quoted = |text: &str| {
            let quoted = format!("{text:?}");
            quoted[1..quoted.len() - 1].to_owned()
        };
        let forms = |secret: &Vec<u8>| {
            let text = String::from_utf8_lossy(secret);
            [quoted(&quoted(&text)), quoted(&text), text.escape_debug().to_string(), secret.escape_ascii().to_string()]
        };
        let mut all = BTreeSet::from_iter(self.0.iter().flat_map(forms).map(String::into_bytes));
        all.extend(self.0);
        self.0 = all.into_iter().collect();
        self
    }

    /// These secrets, and the pieces into which any is split in `bytes`. A screen may show just one of those.
    pub fn with_pieces_in(mut self, bytes: &[u8]) -> Self {
        let mut pieces = BTreeSet::new();
        for visible in self.readings(bytes) {
            for found in self.find(&visible.text) {
                let places = Vec::from_iter(found.map(|index| visible.place(index)));
                let runs = places.chunk_by(|one, next| one + 1 == *next).filter(|run| run.len() > HARMLESS_LENGTH);
                pieces.extend(runs.map(|run| &bytes[run[0]..run[0] + run.len()]));
            }
        }
        self.0.extend(pieces.into_iter().map(Vec::from));
        self
    }

    /// How many bytes before and after a stretch of a log are needed to mask it.
    pub fn reach(&self) -> usize {
        self.0.iter().map(|secret| secret.len() + REACH).max().unwrap_or(0)
    }

    /// The longest beginning of a secret that `bytes` end in.
    pub fn prefix_at_end(&self, bytes: &[u8]) -> Option<SecretPrefix> {
        let prefix = |visible: VisibleText| {
            let length = self.start_at_end(&visible.text)?;
            let at = visible.place(visible.text.len() - length);
            Some(SecretPrefix { at, length, is_interrupted: visible.last_kernel_line.is_some_and(|line| line > at) })
        };
        self.readings(bytes).filter_map(prefix).max_by_key(|prefix| (prefix.length, std::cmp::Reverse(prefix.at)))
    }

    /// Masks byte for byte, so that cursors hold.
    pub fn mask_bytes(&self, bytes: &mut [u8]) {
        self.mask_where(bytes, |_| None);
    }

    /// The same for bytes of which more may follow: a secret that they have begun is masked too.
    pub fn mask_unfinished(&self, bytes: &mut [u8]) {
        self.mask_where(bytes, |text| self.telling_end(text));
    }

    pub fn mask(&self, text: &mut String) {
        self.as_bytes(text, |bytes| self.mask_bytes(bytes));
    }

    /// For lines that were taken from among others or cut short, so that a secret may be cut at
    /// either end of one, or at a `...`.
    pub fn mask_excerpt(&self, text: &mut String) {
        self.as_bytes(text, |bytes| {
            self.mask_bytes(bytes);
            for line in bytes.split_mut(|byte| *byte == b'\n') {
                let ends = memmem::find_iter(line, b"...").chain([line.len()]);
                let parts = ends.filter_map(|end| self.telling_end(&line[..end])).chain(self.telling_start(line));
                for part in Vec::from_iter(parts) {
                    line[part].fill(MASK);
                }
            }
        });
    }

    fn as_bytes(&self, text: &mut String, mask: impl FnOnce(&mut [u8])) {
        if !self.0.is_empty() {
            let mut bytes = std::mem::take(text).into_bytes();
            mask(&mut bytes);
            *text = String::from_utf8(bytes).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into());
        }
    }

    /// Masks each secret, and the part that `also` finds in any reading of the bytes.
    fn mask_where(&self, bytes: &mut [u8], also: impl Fn(&[u8]) -> Option<Range<usize>>) {
        let mut places = Vec::new();
        for visible in self.readings(bytes) {
            let text = &visible.text;
            let mut found = Vec::from_iter(self.find(text).chain(also(text)).flatten());
            found.sort_unstable();
            // Bold print is each character, a backspace, and the same again.
            let is_twin =
                |(index, place): &&(usize, usize)| found.binary_search(index).is_ok() && text[*index] == bytes[*place];
            places.extend(visible.erased.iter().filter(is_twin).map(|(_, place)| *place));
            places.extend(found.iter().map(|index| visible.place(*index)));
        }
        places.into_iter().for_each(|place| bytes[place] = MASK);
    }

    fn find(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().flat_map(move |secret| memmem::find_iter(text, secret).map(|at| at..at + secret.len()))
    }

    /// A secret may be inside an escape sequence or a kernel line, and it may be around one.
    fn readings(&self, bytes: &[u8]) -> impl Iterator<Item = VisibleText> {
        let is_plain = || bytes.iter().all(|byte| is_text(*byte) && *byte != b'[');
        let count = if self.0.is_empty() {
            0
        } else if is_plain() {
            1
        } else if has_repeat(bytes) {
            5
        } else {
            3
        };
        (0..count).map(|way| {
            if way == 0 { VisibleText::verbatim(bytes) } else { VisibleText::of(bytes, way % 2 == 0, way > 2) }
        })
    }

    /// The length of the longest end of `text` that is the beginning of a secret.
    fn start_at_end(&self, text: &[u8]) -> Option<usize> {
        let prefix = |secret: &Vec<u8>| (1..secret.len()).rfind(|length| text.ends_with(&secret[..*length]));
        self.0.iter().filter_map(prefix).max()
    }

    fn telling_end(&self, text: &[u8]) -> Option<Range<usize>> {
        self.start_at_end(text).filter(|length| *length > HARMLESS_LENGTH).map(|length| text.len() - length..text.len())
    }

    fn telling_start(&self, text: &[u8]) -> Option<Range<usize>> {
        let rest = |secret: &Vec<u8>| {
            (1..secret.len()).find(|at| text.starts_with(&secret[*at..])).map(|at| secret.len() - at)
        };
        self.0.iter().filter_map(rest).max().filter(|length| *length > HARMLESS_LENGTH).map(|length| 0..length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets(all: &[&str]) -> Secrets {
        let mut secrets = Secrets::default();
        all.iter().for_each(|secret| secrets.add(secret));
        secrets
    }

    fn masked(text: &str, mask: fn(&Secrets, &mut String)) -> String {
        let mut text = text.to_owned();
        mask(&secrets(&["root", "raspberry", "12345678", "tr0ub4dor"]), &mut text);
        text
    }

    #[test]
    fn ordinary_words_and_numbers_are_left_alone() {
        let text = "root@raspberrypi 0x12345678 tr0ub 4dor";
        assert_eq!(masked(&format!("{text} tr0ub4dor"), Secrets::mask), format!("{text} *********"));
    }

    #[test]
    fn nothing_that_a_console_puts_into_a_secret_hides_it() {
        let kernel = "[   12.000500] usb 1-1: new\r\n";
        let in_colour = format!("\x1b[1{kernel};31m");
        let breaks =
            ["\x1b[1;31m", "\x1b[m\x0f\0\0", "\x1b(B", "\x1b]0;a\x07", "\x1b]8;;a\x1b\\", "\r\n", " \r", "x\x08 \x08"];
        for between in breaks.into_iter().chain([kernel, &in_colour]) {
            for at in 1..9 {
                let split = |text: &str| format!("<{}{between}{}>", &text[..at], &text[at..]);
                assert_eq!(masked(&split("tr0ub4dor"), Secrets::mask), split("*********"));
            }
        }
        assert_eq!(masked("tr0u \r\x1b[Kb\rb4dor", Secrets::mask), "**** \r\x1b[K*\r*****");
        assert_eq!(masked("$ tr0ub\rb4dor x\rx", Secrets::mask), "$ *****\r***** x\rx");
        assert_eq!(masked("tr0u\r\n\x1b[23;80Hub4dor", Secrets::mask), "****\r\n\x1b[23;80H******");
        assert_eq!(masked("t\x08tr\x08r0ub4dor", Secrets::mask), "*\x08**\x08********");
        assert_eq!(masked("[ 1.000000] tr0ub\x1b[m4dor\n", Secrets::mask), "[ 1.000000] *****\x1b[m****\n");
        assert_eq!(masked("\x1b]0;tr0ub4dor\x07", Secrets::mask), "\x1b]0;*********\x07");
    }

    #[test]
    fn an_excerpt_gives_no_half_away() {
        assert_eq!(masked("b4dor and tr0u...\ndor or tr0", Secrets::mask_excerpt), "***** and ****...\ndor or tr0");
    }

    #[test]
    fn a_secret_is_known_in_the_consoles_encoding() {
        let mut bytes = encoding_rs::GBK.encode("温度-sensor").0.into_owned();
        secrets(&["温度-sensor"]).also_in(encoding_rs::GBK).mask_bytes(&mut bytes);
        assert_eq!(bytes, b"***********");
    }

    #[test]
    fn no_bytes_panic() {
        let secrets = secrets(&["tr0ub4dor", "温度-sensor"]);
        let samples = ["tr0\x1b[1mub \r4d\x08dor\r\n", "温\x08温度[ 1.000000] x\n-sensor\x1b]0;\x07[ 1"];
        boardhand_fuzz::fuzz(5000, &samples, |input, _| {
            assert!(secrets.prefix_at_end(input).is_none_or(|prefix| prefix.at < input.len()));
            secrets.mask_unfinished(&mut input.to_vec());
            secrets.mask_excerpt(&mut String::from_utf8_lossy(input).into());
        });
    }
}
