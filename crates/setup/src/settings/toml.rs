//! TOML, for entries that hold only strings and lists of them.

use std::fmt;

use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::{Document, NAME};

pub struct Toml(DocumentMut);

impl Toml {
    pub fn parse(text: &str) -> Result<Self, String> {
        // The library's whole message quotes the line, which may hold another server's token.
        text.parse().map(Self).map_err(|error: toml_edit::TomlError| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("it is not valid TOML: {} on line {}", error.message(), before.matches('\n').count() + 1)
        })
    }

    fn servers(&mut self, section: &str) -> Option<&mut dyn TableLike> {
        self.0.as_table_mut().get_mut(section)?.as_table_like_mut()
    }
}

impl Document for Toml {
    fn has_section(&self, section: &str) -> bool {
        self.0.contains_key(section)
    }

    fn entry(&self, section: &str) -> Option<Value> {
        self.0.get(section)?.get(NAME).map(table_to_json)
    }

    fn set_entry(&mut self, section: &str, entry: &Value) -> Result<(), String> {
        let fields = entry.as_object().into_iter().flatten();
        let entry: Table = fields.map(|(name, value)| (name, from_json(value))).collect();
        let mut headless = Table::new();
        headless.set_implicit(true);
        match self.0.entry(section).or_insert(Item::Table(headless)) {
            Item::Table(servers) => drop(servers.insert(NAME, Item::Table(entry))),
            Item::Value(toml_edit::Value::InlineTable(servers)) => {
                servers.insert(NAME, entry.into_inline_table().into());
            }
            _ => return Err(format!("its `{section}` must be a table")),
        }
        Ok(())
    }

    fn remove_entry(&mut self, section: &str) {
        self.servers(section).and_then(|servers| servers.remove(NAME));
    }

    /// The section that `set_entry` makes has no header, so once it is empty it is not written.
    fn remove_section_if_empty(&mut self, _: &str) {}

    fn comment_char(&self) -> char {
        '#'
    }
}

impl fmt::Display for Toml {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

fn from_json(value: &Value) -> toml_edit::Value {
    match value {
        Value::Array(items) => items.iter().map(from_json).collect(),
        text => text.as_str().unwrap_or_default().into(),
    }
}

fn table_to_json(table: &Item) -> Value {
    let fields = table.as_table_like().into_iter().flat_map(TableLike::iter);
    let field =
        |item: &Item| item.as_value().filter(|_| !item.is_table_like()).map_or_else(|| table_to_json(item), to_json);
    fields.map(|(name, item)| (name, field(item))).collect()
}

/// Anything else is an edit, whatever its value.
fn to_json(value: &toml_edit::Value) -> Value {
    match value {
        toml_edit::Value::Array(items) => items.iter().map(to_json).collect(),
        toml_edit::Value::Boolean(flag) => Value::Bool(*flag.value()),
        other => other.as_str().into(),
    }
}
