//! Fitting any amount of text into a reply: its head and its tail, and a count of the rest.

use std::collections::VecDeque;

use crate::{Cursor, Line};

/// Collects lines in memory bounded by its budget.
pub struct Excerpt {
    head: String,
    /// Characters that the head and the tail may still take, and hold at most.
    head_room: usize,
    tail_budget: usize,
    /// Each line's cursor, text and length in characters, which add up to `tail_chars`.
    tail: VecDeque<(Cursor, String, usize)>,
    tail_chars: usize,
    omitted: Option<Omitted>,
}

/// What was left out between the head and the tail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Omitted {
    pub chars: u64,
    /// The start of the first line that is not shown whole.
    pub cursor: Cursor,
}

pub struct Fitted {
    pub text: String,
    pub omitted: Option<Omitted>,
}

impl Excerpt {
    pub fn new(budget_chars: usize) -> Self {
        // The end of an output usually says how things turned out, so it gets the larger part.
        let head_room = budget_chars / 5 * 2;
        Self { head_room, ..Self::tail(budget_chars - head_room) }
    }

    /// An excerpt with no head.
    pub fn tail(budget_chars: usize) -> Self {
        Self {
            head: String::new(),
            head_room: 0,
            tail_budget: budget_chars,
            tail: VecDeque::new(),
            tail_chars: 0,
            omitted: None,
        }
    }

    pub fn push(&mut self, line: Line) {
        let newline = line.newline();
        let mut text = line.text + newline;
        let mut chars = text.chars().count();
        if chars <= self.head_room {
            self.head_room -= chars;
            self.head.push_str(&text);
            return;
        }
        let room = std::mem::take(&mut self.head_room);
        if self.head.is_empty() {
            self.head.extend(text.drain(..byte_offset(&text, room)));
            chars -= room;
        } else {
            self.tail_budget += room;
        }
        self.tail.push_back((line.start, text, chars));
        self.tail_chars += chars;
        self.shed();
    }

    /// Drops whole lines from the tail's front, but only part of one that would take half of it along.
    fn shed(&mut self) {
        while let Some(excess @ 1..) = self.tail_chars.checked_sub(self.tail_budget)
            && let Some((cursor, text, chars)) = self.tail.front_mut()
        {
            let dropped = if *chars > self.tail_budget / 2 { excess.min(*chars) } else { *chars };
            self.omitted.get_or_insert(Omitted { chars: 0, cursor: *cursor }).chars += dropped as u64;
            self.tail_chars -= dropped;
            *chars -= dropped;
            if *chars == 0 {
                self.tail.pop_front();
            } else {
                text.drain(..byte_offset(text, dropped));
            }
        }
    }

    /// Whether something is left out if it is finished within `budget_chars`.
    pub fn exceeds(&self, budget_chars: usize) -> bool {
        self.omitted.is_some() || self.head.chars().count() + self.tail_chars > budget_chars
    }

    /// Finishes with a smaller budget, at the tail's cost, when something else needs the room.
    pub fn finish_within(mut self, budget_chars: usize) -> Fitted {
        self.tail_budget = self.tail_budget.min(budget_chars.saturating_sub(self.head.chars().count()));
        self.shed();
        self.finish()
    }

    pub fn finish(self) -> Fitted {
        let mut text = self.head;
        if let Some(Omitted { chars, cursor }) = self.omitted {
            let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            text += &format!("{newline}[... {chars} characters omitted, from cursor {cursor} ...]\n");
        }
        text.extend(self.tail.into_iter().map(|(_, line, _)| line));
        Fitted { text, omitted: self.omitted }
    }
}

fn byte_offset(text: &str, chars: usize) -> usize {
    text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::LineKind;

    fn fit(budget: usize, lines: impl IntoIterator<Item = String>) -> Fitted {
        let mut excerpt = Excerpt::new(budget);
        for (start, text) in (0..).zip(lines) {
            excerpt.push(Line { start, end: start + 1, text, kind: LineKind::Whole });
        }
        excerpt.finish()
    }

    #[test]
    fn text_within_the_budget_is_whole() {
        let fitted = fit(10, ["ab".into(), "cdefgh".into()]);
        assert_eq!((fitted.text.as_str(), fitted.omitted), ("ab\ncdefgh\n", None));
    }

    #[test]
    fn the_middle_is_counted_and_can_be_found() {
        let fitted = fit(10, (0..10).map(|digit| digit.to_string()));
        assert_eq!(fitted.text, "0\n1\n[... 10 characters omitted, from cursor 2 ...]\n7\n8\n9\n");
    }

    #[test]
    fn one_long_line_shows_both_ends() {
        let fitted = fit(10, [format!("起{}终", "-".repeat(100))]);
        assert_eq!(fitted.text, "起---\n[... 93 characters omitted, from cursor 0 ...]\n----终\n");
    }
}
