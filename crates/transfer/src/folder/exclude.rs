//! The names that a folder's transfer leaves alone, on both sides.

use glob::{MatchOptions, Pattern};

use super::name::{Name, word};

const MAX_PATTERNS: usize = 256;
const MAX_PATTERN_BYTES: usize = 256;
/// Each more multiplies the time that a match may take.
const MAX_STARS: usize = 6;

#[derive(Clone, Default)]
pub struct Excludes(Vec<Exclude>);

#[derive(Clone)]
struct Exclude {
    pattern: Pattern,
    /// It has a slash, and so stands for a path from the folder's top. Otherwise it is a name at any depth.
    is_path: bool,
    /// It ends with a slash.
    is_for_folders: bool,
}

impl Excludes {
    /// Fails with what is wrong.
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        if patterns.len() > MAX_PATTERNS {
            return Err(format!("there are more than {MAX_PATTERNS} patterns"));
        }
        let parse = |text: &String| {
            if text.len() > MAX_PATTERN_BYTES || text.matches('*').count() > MAX_STARS {
                return Err(format!("a pattern has more than {MAX_PATTERN_BYTES} bytes or {MAX_STARS} stars"));
            }
            let path = text.trim_end_matches('/');
            let bare = path.trim_start_matches("./").trim_start_matches('/');
            if bare.is_empty() || bare.contains(char::is_control) {
                return Err(format!("{text:?} is empty, or holds a control character"));
            }
            // Other tools give these a meaning. Taken literally they would protect nothing from `delete`.
            let has_choices =
                bare.split_once('{').is_some_and(|(before, rest)| !before.ends_with('[') && rest.contains(','));
            if has_choices || bare.starts_with('!') || bare.contains('\\') {
                return Err(format!(
                    "{text:?} has `{{a,b}}`, a leading `!` or `\\`; give each pattern by itself, with `/`"
                ));
            }
            if bare.split('/').any(|name| matches!(name, "" | "." | "..")) {
                return Err(format!("{text:?} has `//`, `.` or `..` in it, and so would match nothing"));
            }
            let pattern = Pattern::new(bare).map_err(|error| format!("in {text:?}, {}", error.msg))?;
            Ok(Exclude { pattern, is_path: path.contains('/'), is_for_folders: text.ends_with('/') })
        };
        patterns.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// Whether a pattern stands for `name` itself.
    pub(super) fn has(&self, name: &Name, is_folder: bool) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        self.0.iter().filter(|exclude| (is_folder || !exclude.is_for_folders) && !name.is_root()).any(|exclude| {
            let text = String::from_utf8_lossy(if exclude.is_path { name.bytes() } else { name.last() });
            exclude.pattern.matches_with(&text, options)
        })
    }

    /// Arguments that keep `find` out of excluded folders, by the patterns that it is sure to read as we do.
    pub(super) fn pruning(&self) -> Vec<u8> {
        let test = |Exclude { pattern, is_path, .. }: &Exclude| match pattern.as_str() {
            text if text.contains(['[', '?']) || (*is_path && text.contains('*')) => None,
            text if *is_path => Some([&b"-path "[..], &word(format!("./{text}").as_bytes())].concat()),
            text => Some([&b"! -name . -name "[..], &word(text.as_bytes())].concat()),
        };
        self.0.iter().filter_map(test).flat_map(|test| [&test[..], b" -prune -print0 -o "].concat()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_at_any_depth_and_a_path_from_the_top() {
        let excludes = Excludes::new(&["*.o", "/top", "doc/*.md", "cache/", "**/gen/*.c"].map(Into::into)).unwrap();
        let has = |path: &str, is_folder| excludes.has(&Name::default().join(path.as_bytes()), is_folder);
        for path in ["a.o", "x/.b.o", "top", "doc/a.md", "gen/a.c", "x/y/gen/a.c"] {
            assert!(has(path, false), "{path}");
        }
        for path in ["a.old", "x/top", "x/doc/a.md", "doc/x/a.md", "x/cache"] {
            assert!(!has(path, false), "{path}");
        }
        assert!(has("x/cache", true));
        for wrong in ["", "/", "[a", "a**b", "*.{db,conf}", "!keep", r"build\obj", "a//b", "a/./b", "../a"] {
            assert!(Excludes::new(&[wrong.into()]).is_err(), "{wrong}");
        }
    }
}
