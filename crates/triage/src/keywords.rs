//! Looking for any of a few dozen words, in any case. Every line is searched so, and a regex is slower at it.

/// How many of a word's first bytes are looked up before the word is compared.
const DEPTH: usize = 3;

pub(crate) struct Keywords {
    words: Vec<&'static str>,
    /// For each place and each byte, a bit for every word that can have that byte there.
    bits: [[u64; 256]; DEPTH],
}

impl Keywords {
    pub(crate) fn new(words: Vec<&'static str>) -> Self {
        assert!(words.len() <= u64::BITS as usize, "each word needs a bit");
        let bits = std::array::from_fn(|place| {
            std::array::from_fn(|byte| {
                let fits =
                    |word: &str| word.as_bytes().get(place).is_none_or(|it| it.eq_ignore_ascii_case(&(byte as u8)));
                words.iter().enumerate().map(|(bit, word)| u64::from(fits(word)) << bit).sum()
            })
        });
        Self { words, bits }
    }

    pub(crate) fn occur_in(&self, text: &str) -> bool {
        let (text, [first, second, third]) = (text.as_bytes(), &self.bits);
        let starts_at = |at: usize, mut candidates: u64| {
            while candidates != 0 {
                let word = self.words[candidates.trailing_zeros() as usize].as_bytes();
                if text[at..].get(..word.len()).is_some_and(|there| there.eq_ignore_ascii_case(word)) {
                    return true;
                }
                candidates &= candidates - 1;
            }
            false
        };
        let candidates = |it: &[u8]| first[usize::from(it[0])] & second[usize::from(it[1])] & third[usize::from(it[2])];
        // Most places have no candidate, and are passed without a call.
        text.windows(DEPTH).map(candidates).enumerate().any(|(at, bits)| bits != 0 && starts_at(at, bits))
            || (text.len().saturating_sub(DEPTH - 1)..text.len()).any(|at| starts_at(at, first[usize::from(text[at])]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_does() {
        let words = vec!["[#", "oom", "out of memory", "outlier"];
        let keywords = Keywords::new(words.clone());
        boardhand_fuzz::fuzz(5000, &["Out Of Memory", "[#", "zOOm outlie", "out of"], |input, _| {
            let text = String::from_utf8_lossy(input);
            assert_eq!(keywords.occur_in(&text), words.iter().any(|word| text.to_ascii_lowercase().contains(word)));
        });
    }
}
