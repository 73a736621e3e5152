//! What a bare return means: the end of a line, or that a progress bar is drawn again.
//!
//! A terminal writes the later text over the earlier, which leaves a mix that nobody printed.
//! Here the earlier text is a line of its own, unless something shows it to be a bar's old state.

/// The earlier texts of one line, which bare returns have overwritten.
#[derive(Default)]
pub(crate) struct Returns {
    /// The last of them, until the text that follows it is whole.
    earlier: Option<String>,
    /// A return came before any text, which is how bars are drawn and not how lines are ended.
    pub(crate) is_leading: bool,
    /// Those that are lines, and how many were left out.
    pub(crate) lines: Vec<String>,
    pub(crate) folded: u64,
}

impl Returns {
    pub(crate) fn go_back_over(&mut self, earlier: String) {
        self.earlier = Some(earlier);
    }

    /// The program has erased the row from `erased` on, which is all of it if `is_whole`.
    pub(crate) fn erase(&mut self, erased: &[char], is_whole: bool) {
        self.folded += u64::from(is_whole && erased.iter().any(|char| char.is_alphanumeric()));
        self.folded += u64::from(self.earlier.take_if(|_| self.is_leading).is_some());
    }

    /// Judges the earlier text, now that the `later` is whole.
    pub(crate) fn settle(&mut self, later: &[char]) {
        let Some(earlier) = self.earlier.take().filter(|earlier| !earlier.trim().is_empty()) else { return };
        let text = String::from_iter(later);
        let is_wiped = text.trim().is_empty() && later.len() >= earlier.trim_end().chars().count();
        if is_wiped || is_next_state(&earlier, &text, self.is_leading) {
            self.folded += 1;
        } else {
            self.lines.push(earlier);
        }
    }
}

fn is_next_state(earlier: &str, later: &str, is_leading: bool) -> bool {
    let both = |is: fn(&str) -> bool| is(earlier) && is(later);
    if both(is_meter) {
        label(earlier).eq(label(later)) && percentage(earlier) <= percentage(later)
    } else if both(has_digit) {
        (is_leading || both(has_fraction)) && words(earlier).eq(words(later))
    } else {
        // A spinner, or a row of dots that grows.
        (is_leading || earlier != later) && letters(earlier).eq(letters(later))
    }
}

/// Whether `text` has a percentage, a rate or a bar.
fn is_meter(text: &str) -> bool {
    percentage(text).is_some()
        || (has_digit(text) && ["B/s", "[=", "[>", "[#", "█"].iter().any(|sign| text.contains(sign)))
}

/// The first, in whole percent.
fn percentage(text: &str) -> Option<u32> {
    let number = text.split_once('%')?.0.trim_end().rsplit(|char| !is_digit(char) && char != '.').next()?;
    number.split('.').find(|digits| !digits.is_empty())?.parse().ok()
}

/// As in `3/10` or `3 of 10`.
fn has_fraction(text: &str) -> bool {
    ["/", " of "].iter().flat_map(|sign| text.match_indices(sign)).any(|(at, sign)| {
        text[..at].ends_with(is_digit) && text[at + sign.len()..].trim_start_matches(' ').starts_with(is_digit)
    })
}

/// The words before the first number. `eth0` is a word.
fn label(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|char: char| !char.is_alphanumeric()).filter(|word| !word.is_empty());
    words.take_while(|word| !word.starts_with(is_digit))
}

/// Without units and hex digits, which change as a bar goes on.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_hex = |word: &str| word.trim_start_matches('x').chars().all(|char| char.is_ascii_hexdigit());
    let is_word = move |word: &&str| word.len() > 2 && !word.ends_with("iB") && !is_hex(word);
    text.split(|char: char| !char.is_alphabetic()).filter(is_word)
}

fn letters(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|char| char.is_alphanumeric())
}

fn has_digit(text: &str) -> bool {
    text.contains(is_digit)
}

fn is_digit(char: char) -> bool {
    char.is_ascii_digit()
}
