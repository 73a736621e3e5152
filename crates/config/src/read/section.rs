use std::cell::RefCell;

use super::field::{Field, Result};
use super::yaml::{Node, Value};
use crate::values::did_you_mean;

/// A field that holds keys. Its known keys are those that the function which reads it asks for.
pub struct Section<'a> {
    pub field: Field<'a>,
    entries: &'a [(String, Node)],
    /// The keys that were asked for, in the dry run that finds them.
    asked: Option<RefCell<Vec<&'static str>>>,
}

impl<'a> Section<'a> {
    /// Warns of unknown keys, and then calls `read`.
    ///
    /// To find the known keys, `read` is first given an empty section. It must ask that one for every
    /// key before it returns or fails: see [`Section::required`].
    pub(super) fn read<T>(field: &Field<'a>, read: impl Fn(&Self) -> Result<T>) -> Result<T> {
        let section = Self { field: field.clone(), entries: field.map()?, asked: None };
        if !section.entries.is_empty() {
            let empty = Self { field: field.clone(), entries: &[], asked: Some(RefCell::default()) };
            field.reader.dry_run(|| drop(read(&empty)));
            section.warn_of_unknown_keys(&empty.asked.unwrap_or_default().into_inner());
        }
        read(&section)
    }

    fn warn_of_unknown_keys(&self, known: &[&str]) {
        for (name, node) in self.entries.iter().filter(|(name, _)| !known.contains(&&**name)) {
            // In `{password:abc}` and `{password: a,bc}`, YAML makes a key of the password.
            let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            let quotable = is_word && name.len() <= 64 && !matches!(node.value, Value::Null);
            let guess = did_you_mean(name, known.iter().copied()).unwrap_or_default();
            let field = self.field.child(if quotable { name } else { "***" }, node);
            field.warn(&format!("is an unknown key{guess}"));
        }
    }

    /// Declares `key`, and returns its field, or what the extension puts in its place.
    pub fn get(&self, key: &'static str) -> Field<'a> {
        let field = self.written(key);
        if field.reader.is_dry_run() { field } else { field.reader.environment.extension.adjust(field) }
    }

    /// Like `get`, but always gives what the file has.
    pub(super) fn written(&self, key: &'static str) -> Field<'a> {
        self.asked.iter().for_each(|asked| asked.borrow_mut().push(key));
        let entry = self.entries.iter().find(|(name, _)| name == key);
        self.field.child(key, entry.map_or(&Node::NULL, |(_, node)| node))
    }

    /// Like `get`, for a key without which the others are not read. It has a value in the dry run,
    /// so that they are asked for.
    pub(super) fn required(&self, key: &'static str) -> Field<'a> {
        let field = self.get(key);
        if self.asked.is_some() { field.replaced_by("placeholder") } else { field }
    }
}
