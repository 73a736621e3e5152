//! JSON, with the comments and trailing commas that editors allow in settings.

use std::fmt;

use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode},
};
use serde_json::{Value, json};

use super::{Document, NAME};

pub struct Json {
    /// Its nodes know their place only while it lives.
    root: CstRootNode,
    top: CstObject,
}

impl Json {
    pub fn parse(text: &str) -> Result<Self, String> {
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let root = CstRootNode::parse(text, &options).map_err(|error| format!("it is not valid JSON: {error}"))?;
        let top = root.object_value_or_create().ok_or("it must hold a JSON object")?;
        Ok(Self { root, top })
    }

    fn servers(&self, section: &str) -> Option<CstObject> {
        property(&self.top, section)?.object_value()
    }
}

impl Document for Json {
    fn has_section(&self, section: &str) -> bool {
        property(&self.top, section).is_some()
    }

    fn entry(&self, section: &str) -> Option<Value> {
        property(&self.servers(section)?, NAME)?.to_serde_value()
    }

    fn set_entry(&mut self, section: &str, entry: &Value) -> Result<(), String> {
        match self.servers(section) {
            Some(servers) => set(servers, NAME, entry),
            None if self.has_section(section) => return Err(format!("its `{section}` must be an object")),
            None => set(self.top.clone(), section, &json!({NAME: entry})),
        }
        *self = Self::parse(&self.to_string())?;
        Ok(())
    }

    fn remove_entry(&mut self, section: &str) {
        self.servers(section).and_then(|servers| property(&servers, NAME)).into_iter().for_each(CstObjectProp::remove);
    }

    fn remove_section_if_empty(&mut self, section: &str) {
        let is_empty = |servers: CstObject| servers.to_string().trim_matches(['{', '}']).trim().is_empty();
        let servers = property(&self.top, section).filter(|servers| servers.object_value().is_some_and(is_empty));
        servers.into_iter().for_each(CstObjectProp::remove);
    }

    fn comment_char(&self) -> char {
        '/'
    }
}

impl fmt::Display for Json {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.root.fmt(formatter)
    }
}

/// Of two with one name, clients take the last.
fn property(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|property| property.decoded_name().as_deref() == Some(name))
}

fn set(object: CstObject, name: &str, value: &Value) {
    let text = object.to_string();
    let is_one_line = !object.properties().is_empty() && !text.contains('\n');
    // The library would spread such an object over several lines. It takes a number's text as it is.
    let verbatim = CstInputValue::Number;
    match property(&object, name) {
        Some(old) => old.set_value(if is_one_line { verbatim(value.to_string()) } else { input(value) }),
        None if is_one_line => {
            let gap = if text.starts_with("{ ") { " " } else { "" };
            object.replace_with(verbatim(text.replacen('{', &format!("{{{gap}\"{name}\":{gap}{value},"), 1)));
        }
        None => drop(object.append(name, input(value))),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
    }
}
