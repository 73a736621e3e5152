//! A list of regular expressions, of which any may match.

use std::{
    fmt,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use regex_automata::{
    Anchored, Input,
    hybrid::dfa::{Cache, DFA},
    meta,
    nfa::thompson,
    util::{start, syntax},
};
use serde::Deserialize;

/// They are compiled on first use, since a session meets few of the profiles.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "Written")]
pub struct Patterns(Arc<Compiled>);

#[derive(Default)]
struct Compiled {
    texts: Vec<String>,
    searcher: OnceLock<meta::Regex>,
    /// Takes one byte at a time, and so can tell that a match may still come.
    stepper: OnceLock<(DFA, Mutex<Cache>)>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    One(String),
    Many(Vec<String>),
}

impl From<Written> for Patterns {
    /// Built-in patterns need only ASCII's classes, which compile many times faster.
    fn from(written: Written) -> Self {
        let texts = match written {
            Written::One(text) => vec![text],
            Written::Many(texts) => texts,
        };
        Self::new(texts.into_iter().map(|text| format!("{ASCII}{text}")))
    }
}

const ASCII: &str = "(?-u)";

/// How the start of a text relates to the patterns.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Prefix {
    /// The longest start that would match if the text ended there.
    pub(crate) longest: Option<usize>,
    /// Whether there is a match however the text goes on.
    pub(crate) is_sure: bool,
    /// Whether more text could still lead to one.
    pub(crate) is_open: bool,
}

impl Patterns {
    /// Each text must be a valid regular expression.
    pub fn new(texts: impl IntoIterator<Item = String>) -> Self {
        Self(Arc::new(Compiled { texts: texts.into_iter().collect(), ..Compiled::default() }))
    }

    pub(crate) fn join<'a>(lists: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::new(lists.into_iter().flat_map(|list| list.0.texts.iter().cloned()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.texts.is_empty()
    }

    pub fn is_match(&self, text: &str) -> bool {
        !self.is_empty() && self.searcher().is_match(text)
    }

    /// The number of a pattern that matches anywhere in `text`.
    pub(crate) fn find(&self, text: &str) -> Option<usize> {
        self.search(Input::new(text))
    }

    /// The same for a match that starts with `text`.
    pub(crate) fn find_at_start(&self, text: &str) -> Option<usize> {
        self.search(Input::new(text).anchored(Anchored::Yes))
    }

    fn search(&self, input: Input) -> Option<usize> {
        (!self.is_empty()).then(|| self.searcher().search_half(&input)).flatten().map(|it| it.pattern().as_usize())
    }

    /// Matches from the start of `text`, which follows the byte `before` or starts a line.
    pub(crate) fn prefix(&self, before: Option<u8>, text: &[u8]) -> Prefix {
        let mut prefix = Prefix::default();
        if !self.is_empty() {
            // It gives up only at a Unicode word boundary beside other text than ASCII.
            prefix.is_open = self.step_through(before, text, &mut prefix).is_some();
        }
        prefix
    }

    fn step_through(&self, before: Option<u8>, text: &[u8], prefix: &mut Prefix) -> Option<()> {
        let (dfa, cache) = self.stepper();
        let cache = &mut *cache.lock().unwrap_or_else(PoisonError::into_inner);
        let mut state =
            dfa.start_state(cache, &start::Config::new().anchored(Anchored::Yes).look_behind(before)).ok()?;
        for (at, &byte) in text.iter().enumerate() {
            state = dfa.next_state(cache, state, byte).ok().filter(|state| !state.is_dead() && !state.is_quit())?;
            // A match shows one byte after its end.
            prefix.is_sure |= state.is_match();
            let clearings = cache.clear_count();
            if dfa.next_eoi_state(cache, state).ok()?.is_match() {
                prefix.longest = Some(at + 1);
            }
            // A full cache has been emptied, and `state` with it.
            (cache.clear_count() == clearings).then_some(())?;
        }
        Some(())
    }

    fn searcher(&self) -> &meta::Regex {
        self.0.searcher.get_or_init(|| {
            let config = meta::Config::new().nfa_size_limit(None).utf8_empty(false).onepass(false).dfa(false);
            meta::Builder::new().syntax(bytes()).configure(config).build_many(&self.0.texts).expect("each is valid")
        })
    }

    fn stepper(&self) -> &(DFA, Mutex<Cache>) {
        self.0.stepper.get_or_init(|| {
            let config = DFA::config().unicode_word_boundary(true).skip_cache_capacity_check(true);
            let mut builder = DFA::builder();
            builder.syntax(bytes()).thompson(thompson::Config::new().utf8(false)).configure(config);
            let dfa = builder.build_many(&self.0.texts).expect("each is valid");
            let cache = dfa.create_cache();
            (dfa, Mutex::new(cache))
        })
    }

    /// As they were written.
    fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.texts.iter().map(|text| text.strip_prefix(ASCII).unwrap_or(text))
    }
}

fn bytes() -> syntax::Config {
    syntax::Config::new().utf8(false)
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.texts().eq(other.texts())
    }
}

impl Eq for Patterns {}

impl fmt::Debug for Patterns {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_list().entries(self.texts()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_start_of_a_text_matches_as_if_it_ended_there() {
        let prompts = Patterns::new([r"^msh \S*?>$".to_owned(), "^nsh> ?$".into()]);
        let longest = |text: &str| prompts.prefix(None, text.as_bytes()).longest;
        assert_eq!(["nsh> ls", "msh />ls", "nsh", " nsh> "].map(longest), [Some(5), Some(6), None, None]);
    }

    #[test]
    fn a_match_that_may_still_come_is_open() {
        let form = Patterns::new([r"^\[[IE]\] ".to_owned()]);
        let judge = |before, text: &str| form.prefix(before, text.as_bytes());
        assert_eq!(
            [judge(None, "[I"), judge(None, "[X"), judge(Some(b'a'), "[I")].map(|it| it.is_open),
            [true, false, false]
        );
        assert_eq!([judge(None, "[I"), judge(None, "[I] up")].map(|it| it.is_sure), [false, true]);
    }
}
