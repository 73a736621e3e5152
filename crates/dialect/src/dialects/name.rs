//! A dialect as users name it, in the config and in a request.

use std::{borrow::Cow, sync::LazyLock};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::{DIALECTS, Dialect};

const AUTO: &str = "auto";

static WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| DialectName::choices().iter().map(|(word, _)| *word).collect());

/// `auto`, or the name of one of the dialects.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DialectName(Option<&'static dyn Dialect>);

impl Eq for DialectName {}

impl DialectName {
    /// Each name with its word.
    pub fn choices() -> Vec<(&'static str, Self)> {
        let names = [None].into_iter().chain(DIALECTS.iter().copied().map(Some)).map(Self);
        names.map(|name| (name.word(), name)).collect()
    }

    pub fn named(word: &str) -> Option<Self> {
        Self::choices().into_iter().find_map(|(known, name)| (known == word).then_some(name))
    }

    /// `None` for `auto`.
    pub fn dialect(self) -> Option<&'static dyn Dialect> {
        self.0
    }

    fn word(self) -> &'static str {
        self.0.map_or(AUTO, Dialect::name)
    }
}

impl Serialize for DialectName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.word())
    }
}

impl<'de> Deserialize<'de> for DialectName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let word = String::deserialize(deserializer)?;
        Self::named(&word).ok_or_else(|| D::Error::unknown_variant(&word, &WORDS))
    }
}

impl JsonSchema for DialectName {
    fn schema_name() -> Cow<'static, str> {
        "DialectName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": *WORDS })
    }
}

#[cfg(test)]
mod tests {
    use serde::de::value::{self, StrDeserializer};

    use super::*;

    fn parse(word: &str) -> Result<DialectName, value::Error> {
        DialectName::deserialize(StrDeserializer::new(word))
    }

    #[test]
    fn each_word_names_one_dialect() {
        for (index, (word, name)) in DialectName::choices().into_iter().enumerate() {
            assert_eq!((parse(word), WORDS.iter().position(|it| *it == word)), (Ok(name), Some(index)));
        }
        assert_eq!(parse("auto"), Ok(DialectName::default()));
    }

    #[test]
    fn an_unknown_word_is_refused_with_the_choices() {
        let message = parse("dos").unwrap_err().to_string();
        assert!(message.starts_with("unknown variant `dos`, expected one of `auto`, `posix`, "), "{message}");
    }
}
