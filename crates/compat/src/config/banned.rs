//! What the `pty-server` set may not send. These lists only catch mistakes, since a shell has
//! other ways to spell any command.

use boardhand_config::Refusal;
use regex::bytes::RegexBuilder;

use super::Lists;
use super::lists::bare_name;

const BANNED_TEXTS: [&str; 8] = ["&&", "||", "|", "..", "reboot", "shutdown", "restart", "kill"];
const BANNED_COMMANDS: [&str; 18] = [
    "del", "erase", "rd", "rmdir", "format", "shutdown", "restart", "taskkill", "rm", "mv", "dd", "chmod", "chown",
    "reboot", "kill", "nc", "sudo", "su",
];

impl Lists {
    /// `invalidPatterns`, whose `^` and `$` match at every line.
    pub fn check_patterns(&self, bytes: &[u8]) -> Result<(), Refusal> {
        let matches = |pattern: &&String| {
            let regex = RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
            regex.ok().is_none_or(|regex| regex.is_match(bytes))
        };
        self.patterns.iter().find(matches).map_or(Ok(()), |pattern| Err(banned(pattern, "invalidPatterns")))
    }

    /// `invalidChars`
    pub fn check_texts(&self, text: &str) -> Result<(), Refusal> {
        check(text, self.banned_texts.as_deref(), &BANNED_TEXTS, "invalidChars")
    }

    /// `invalidCmds`
    pub fn check_commands(&self, text: &str) -> Result<(), Refusal> {
        check(text, self.banned_commands.as_deref(), &BANNED_COMMANDS, "invalidCmds")
    }
}

fn check(text: &str, listed: Option<&[String]>, default: &[&str], key: &str) -> Result<(), Refusal> {
    let entries = listed.map_or(default.to_vec(), |listed| listed.iter().map(String::as_str).collect());
    let text = text.to_lowercase();
    // A shell drops these from a word, so `r'm'` is `rm`.
    let unquoted = text.replace(['\'', '"', '\\', '^'], "");
    let is_found = |entry: &&str| {
        let entry = entry.to_lowercase();
        contains_word(&text, &entry) || (entry.starts_with(char::is_alphanumeric) && contains_word(&unquoted, &entry))
    };
    entries.into_iter().find(is_found).map_or(Ok(()), |entry| Err(banned(entry, key)))
}

/// An end of `entry` that is a letter or digit must be the end of a word in `text`.
fn contains_word(text: &str, entry: &str) -> bool {
    let is_in_word = |char: char| char.is_alphanumeric() || "_-.".contains(char);
    text.match_indices(entry).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + entry.len()..]);
        // A program's extension is shorter than this, and a word may be a megabyte long.
        let rest: String = after.chars().take_while(|char| is_in_word(*char)).take(8).collect();
        let starts = !entry.starts_with(char::is_alphanumeric) || !before.ends_with(is_in_word);
        let ends = !entry.ends_with(char::is_alphanumeric) || bare_name(rest.trim_end_matches('.')).is_empty();
        starts && ends
    })
}

fn banned(entry: &str, key: &str) -> Refusal {
    Refusal::new(
        format!("input not allowed: it matches `{entry}` in `{key}`"),
        format!("Nothing was sent. The user can change `{key}` in the config, and restart boardhand."),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_banned_as_words() {
        let lists = Lists::default();
        for text in ["echo result", "ip addr", "git log --format=%h", "cat information", "ls su.txt a.rm", "make dd_x"]
        {
            assert_eq!(lists.check_commands(text), Ok(()), "{text}");
        }
        for text in ["rm x", "a;rm x", "/bin/rm x", "$(su)", "DEL.EXE x", "r'm' x", r"\rm x", r"C:\bin\dd.exe", "a\nmv"]
        {
            assert!(lists.check_commands(text).is_err(), "{text}");
        }
    }

    #[test]
    fn signs_are_banned_anywhere() {
        let lists = Lists::default();
        assert_eq!(lists.check_texts("echo skill; echo $(date) & '.''.'"), Ok(()));
        for text in ["a|b", "a&&b", "x/../y", "kill 1"] {
            assert!(lists.check_texts(text).is_err(), "{text}");
        }
        assert_eq!(Lists { banned_texts: Some(Vec::new()), ..lists }.check_texts("a|b"), Ok(()));
    }
}
