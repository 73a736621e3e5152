//! All the profiles that a console may turn out to have.

use std::sync::{Arc, LazyLock};

use crate::{Patterns, Profile, built_in, profile::matches_line};

/// The default is the built-in ones, which are read on first use.
#[derive(Clone, Debug, Default)]
pub struct Profiles {
    with_own: Option<Arc<List>>,
    /// The one that the user has named, which needs no recognising.
    chosen: Option<Arc<Profile>>,
}

#[derive(Debug)]
struct List {
    /// The first that fits counts.
    all: Vec<Arc<Profile>>,
    /// All their own prompts, and all the lines that tell of one. Most lines need no other search.
    prompts: Patterns,
    telling_lines: Patterns,
}

impl FromIterator<Arc<Profile>> for List {
    fn from_iter<I: IntoIterator<Item = Arc<Profile>>>(profiles: I) -> Self {
        let all = Vec::from_iter(profiles);
        let with_prompt = all.iter().filter(|profile| !profile.is_promptless());
        let telling_lines = Patterns::join(with_prompt.flat_map(|it| [&it.banner, &it.signs, &it.activate]));
        Self { prompts: Patterns::join(all.iter().map(|profile| &profile.prompt)), telling_lines, all }
    }
}

impl Profiles {
    fn list(&self) -> &List {
        static BUILT_IN: LazyLock<List> = LazyLock::new(|| built_in::read().map(Arc::new).collect());
        self.with_own.as_deref().unwrap_or_else(|| &BUILT_IN)
    }

    /// The user's `own` go first, and replace those of the same name.
    pub fn with(&self, own: Vec<Profile>) -> Self {
        let kept = Vec::from_iter(self.iter().filter(|it| !own.iter().any(|own| is_same_name(&own.name, &it.name))));
        let all = own.into_iter().map(Arc::new).chain(kept.into_iter().cloned());
        Self { with_own: Some(Arc::new(all.collect())), chosen: None }
    }

    pub fn choosing(&self, chosen: Option<Arc<Profile>>) -> Self {
        Self { chosen, ..self.clone() }
    }

    pub fn chosen(&self) -> Option<&Arc<Profile>> {
        self.chosen.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Profile>> {
        self.list().all.iter()
    }

    /// Letter case, blanks and dashes do not count.
    pub fn named(&self, name: &str) -> Option<&Arc<Profile>> {
        self.iter().find(|profile| is_same_name(&profile.name, name))
    }

    /// The profile that has `line` as a prompt of its own.
    pub fn owner_of(&self, line: &str) -> Option<&Arc<Profile>> {
        let others = || self.iter().find(|profile| matches_line(&profile.prompt, line));
        self.chosen()
            .filter(|it| it.is_prompt(line))
            .or_else(|| matches_line(&self.list().prompts, line).then(others)?)
    }

    /// The same for a prompt that `line` starts with, and its length.
    pub(crate) fn owner_of_start(&self, line: &str) -> Option<(&Arc<Profile>, usize)> {
        self.list().prompts.prefix(None, line.as_bytes()).longest?;
        self.iter().find_map(|profile| Some((profile, profile.prompt.prefix(None, line.as_bytes()).longest?)))
    }

    pub(crate) fn is_telling(&self, line: &str) -> bool {
        self.list().telling_lines.find_at_start(line).is_some()
    }
}

fn is_same_name(one: &str, other: &str) -> bool {
    let letters = |name| str::chars(name).filter(|char| char.is_alphanumeric()).flat_map(char::to_lowercase);
    letters(one).eq(letters(other))
}
