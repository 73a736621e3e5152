//! A client's settings file, edited so that all but our entry stays as it was written.

mod json;
mod toml;

use serde_json::Value;

use self::{json::Json, toml::Toml};
use crate::BOM;

/// The server's name among a client's servers.
pub const NAME: &str = "boardhand";

/// A parsed file, in which the servers stand under `section`.
trait Document: ToString {
    fn has_section(&self, section: &str) -> bool;
    fn entry(&self, section: &str) -> Option<Value>;
    fn set_entry(&mut self, section: &str, entry: &Value) -> Result<(), String>;
    fn remove_entry(&mut self, section: &str);
    fn remove_section_if_empty(&mut self, section: &str);
    /// A character that every comment holds.
    fn comment_char(&self) -> char;
}

pub struct Settings {
    document: Box<dyn Document>,
    section: &'static str,
    /// The text as it was. The document has LF for every line end, and no byte order mark.
    original: String,
}

impl Settings {
    pub fn parse(path: &str, original: &str, section: &'static str) -> Result<Self, String> {
        let text = original.trim_start_matches(BOM).replace("\r\n", "\n");
        let document: Box<dyn Document> =
            if path.ends_with(".toml") { Box::new(Toml::parse(&text)?) } else { Box::new(Json::parse(&text)?) };
        Ok(Self { document, section, original: original.into() })
    }

    pub fn text(&self) -> String {
        let old = self.original.trim_start_matches(BOM);
        self.original[..self.original.len() - old.len()].to_owned() + &with_line_ends(&self.document.to_string(), old)
    }

    pub fn has_section(&self) -> bool {
        self.document.has_section(self.section)
    }

    pub fn entry(&self) -> Option<Value> {
        self.document.entry(self.section)
    }

    /// Adds the entry or replaces it. Returns whether a comment of the user's went with the old one.
    pub fn set_entry(&mut self, entry: &Value) -> Result<bool, String> {
        let comments = self.comment_chars();
        self.document.set_entry(self.section, entry)?;
        Ok(self.comment_chars() < comments)
    }

    /// Returns whether a comment of the user's went with it.
    pub fn remove_entry(&mut self, with_empty_section: bool) -> bool {
        let comments = self.comment_chars();
        self.document.remove_entry(self.section);
        if with_empty_section {
            self.document.remove_section_if_empty(self.section);
        }
        self.comment_chars() < comments
    }

    /// Counts comment characters outside our entry's values. The count falls only if a comment is lost.
    fn comment_chars(&self) -> usize {
        let count = |text: String| text.matches(self.document.comment_char()).count();
        count(self.document.to_string()).saturating_sub(self.entry().map_or(0, |entry| count(entry.to_string())))
    }
}

/// The lines before and after an edit end as they did in `old`, and the others as most do there.
fn with_line_ends(new: &str, old: &str) -> String {
    let usual = if 2 * old.matches("\r\n").count() > old.matches('\n').count() { "\r\n" } else { "\n" };
    let lacks_last_end = !old.is_empty() && !old.ends_with('\n');
    let old = old.to_owned() + if lacks_last_end { usual } else { "" };
    let (old, new) = (Vec::from_iter(old.split_inclusive('\n')), Vec::from_iter(new.lines()));
    let is_same = |(old, new): &(&&str, &&str)| old.lines().next() == Some(new);
    let before = old.iter().zip(&new).take_while(is_same).count();
    let after = old[before..].iter().rev().zip(new[before..].iter().rev()).take_while(is_same).count();
    let edited = String::from_iter(new[before..new.len() - after].iter().map(|line| format!("{line}{usual}")));
    let text = old[..before].concat() + &edited + &old[old.len() - after..].concat();
    if lacks_last_end { text.trim_end_matches(['\r', '\n']).into() } else { text }
}
