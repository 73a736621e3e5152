//! Reading single nodes of a test's YAML, whose scalars are all text. A fault knows its line.

use boardhand_api::{Error, Hint};
use boardhand_config::{
    extension,
    yaml::{Node, Value},
};
use boardhand_toolset::arguments::{brief, suggest};
use serde::de::DeserializeOwned;

pub(super) type Result<T> = std::result::Result<T, Fault>;

pub(super) struct Fault {
    /// 0 if the test did not come as text.
    pub(super) line: u64,
    pub(super) error: Error,
}

impl Fault {
    pub(super) fn at(node: &Node, message: impl Into<String>) -> Self {
        Self { line: node.line, error: Error::invalid(message).with_hint("Correct the test.") }
    }

    pub(super) fn with_hint(self, hint: impl Into<Hint>) -> Self {
        Self { error: self.error.with_hint(hint), ..self }
    }

    /// Says which part of the test it is in.
    pub(super) fn within(mut self, part: &str) -> Self {
        self.error.message = format!("{part}: {}", self.error.message);
        self
    }

    pub(super) fn in_file(self, source: &str) -> Error {
        let place = format!("{source}:{}", self.line);
        if self.line == 0 { self.error } else { self.within(&place).error }
    }
}

pub(super) fn from_json(value: serde_json::Value) -> Node {
    use serde_json::Value as Json;
    let value = match value {
        Json::Null => Value::Null,
        Json::String(text) => Value::Text(text),
        Json::Array(items) => Value::List(items.into_iter().map(from_json).collect()),
        Json::Object(fields) => Value::Map(fields.into_iter().map(|(key, value)| (key, from_json(value))).collect()),
        other => Value::Text(other.to_string()),
    };
    Node { line: 0, value }
}

/// The one of `known` that `key` means, in whatever case and with `-` or nothing for `_`.
pub(super) fn meant<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let bare = |name: &str| name.trim().replace(['_', '-'], "").to_lowercase();
    known.into_iter().find(|name| bare(name) == bare(key))
}

/// A mapping's entries under their known names. `what` are those, in the plural.
pub(super) fn entries<'a, 'k>(node: &'a Node, known: &[&'k str], what: &str) -> Result<Vec<(&'k str, &'a Node)>> {
    let mut found = Vec::new();
    for (key, value) in map(node, what)? {
        let name = meant(key, known.iter().copied()).ok_or_else(|| {
            Fault::at(value, format!("`{}` is none of the {what}", brief(key))).with_hint(suggest(
                key,
                known.iter().copied(),
                what,
            ))
        })?;
        if found.iter().any(|(other, _)| *other == name) {
            return Err(Fault::at(value, format!("`{name}` appears twice")));
        }
        found.push((name, value));
    }
    Ok(found)
}

pub(super) fn map<'a>(node: &'a Node, what: &str) -> Result<&'a [(String, Node)]> {
    match &node.value {
        Value::Null => Ok(&[]),
        Value::Map(entries) => Ok(entries),
        _ => Err(Fault::at(node, format!("the {what} must be written as `key: value`"))),
    }
}

/// A list's items. Anything else is a list of one.
pub(super) fn items(node: &Node) -> &[Node] {
    match &node.value {
        Value::List(items) => items,
        _ => std::slice::from_ref(node),
    }
}

pub(super) fn text<'a>(node: &'a Node, key: &str) -> Result<&'a str> {
    match &node.value {
        Value::Text(text) => Ok(text),
        Value::Null => Err(Fault::at(node, format!("`{key}` has no value"))
            .with_hint("Give it one. Text such as null, or with # at its start, needs quotes.")),
        _ => Err(Fault::at(node, format!("`{key}` must be text")).with_hint("Quote text that has [, { or a colon.")),
    }
}

/// One or more, none of them empty: that would be a check that cannot fail.
pub(super) fn texts(node: &Node, key: &str) -> Result<Vec<String>> {
    let texts = items(node).iter().map(|item| text(item, key).map(String::from)).collect::<Result<Vec<_>>>()?;
    if texts.is_empty() || texts.iter().any(String::is_empty) {
        Err(Fault::at(node, format!("`{key}` is empty")))
    } else {
        Ok(texts)
    }
}

pub(super) fn whole_number(node: &Node, key: &str) -> Result<u64> {
    extension::number(text(node, key)?, 0..=u64::MAX)
        .map_err(|_| Fault::at(node, format!("`{key}` must be a whole number")))
}

pub(super) fn flag(node: &Node, key: &str) -> Result<bool> {
    extension::flag(text(node, key)?).map_err(|why| Fault::at(node, format!("`{key}` {why}")))
}

/// One or more of an enum's words.
pub(super) fn words<T: DeserializeOwned>(node: &Node, key: &str) -> Result<Vec<T>> {
    let word = |text: String| {
        serde_json::from_value(text.trim().to_lowercase().into()).map_err(|error| {
            Fault::at(node, format!("`{key}`: {}", error.to_string().replace("unknown variant", "there is no")))
        })
    };
    texts(node, key)?.into_iter().map(word).collect()
}
