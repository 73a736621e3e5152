//! YAML as a tree whose scalars are all text. The key decides what a scalar means, so the
//! password `012345` keeps its zero, and the baud rate `"9600"` is a number.

use std::fmt;
use std::path::Path;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{Error, ExternalMessageSource, NonFiniteFloatPolicy, Spanned};

use crate::ConfigError;

pub struct Node {
    pub line: u64,
    pub value: Value,
}

pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    pub const NULL: Self = Self { line: 0, value: Value::Null };
}

pub fn parse(text: &str, path: &Path) -> Result<Node, ConfigError> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        // Otherwise the password `!abc` would be a tag on an empty value.
        reject_unsupported_tags: true,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        // Three times what any file needs. Each level takes tens of kilobytes of the stack.
        budget: serde_saphyr::budget! { max_depth: 24 },
        // Ample for shared sections, and stops aliases of aliases before they cost seconds.
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 50_000 },
    };
    match serde_saphyr::from_str_with_options(text, options) {
        Ok(root) => Ok(node(root, text)),
        Err(error) => {
            let line = error.location().map_or(1, |location| location.line().max(1));
            // Text pasted from a web page has these, and no editor shows them.
            let invisible = text.lines().position(|line| line.contains('\u{a0}'));
            let note = invisible.map(|index| format!("; line {} has a no-break space", index + 1));
            let cause = cause(&error) + &note.unwrap_or_default();
            Err(ConfigError::new(
                format!("{}:{line}: not valid YAML: {cause}", path.display()),
                "Correct that line or the one before it. Indent with spaces, and put Windows \
                 paths, patterns and passwords in single quotes.",
            ))
        }
    }
}

/// The library's own messages quote the text, so only those known not to are passed on.
fn cause(error: &Error) -> String {
    match error.original_error() {
        Error::ExternalMessage { source, .. } => match &**source {
            ExternalMessageSource::Parser(scan) => match scan.kind() {
                ErrorKind::UnexpectedCharacter { .. } => "a character that needs quotes".into(),
                ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
                    "a backslash in double quotes starts an escape".into()
                }
                _ => scan.info(),
            },
            _ => "unexpected text".into(),
        },
        Error::DuplicateMappingKey { .. } => "a key appears twice".into(),
        Error::MultipleDocuments { .. } => "a second document starts here".into(),
        Error::UnknownAnchor { .. } => "a value that starts with * needs quotes".into(),
        Error::UnsupportedTag { .. } => "a value that starts with ! needs quotes".into(),
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            "it is nested too deeply, or has too many values".into()
        }
        _ => "unexpected text".into(),
    }
}

fn node(parsed: Spanned<Parsed>, source: &str) -> Node {
    let value = match parsed.value {
        Parsed::Null => Value::Null,
        Parsed::Text(text) => Value::Text(text),
        Parsed::Typed => {
            let span = parsed.defined.span();
            let written = span
                .byte_offset()
                .zip(span.byte_len())
                .and_then(|(start, length)| source.get(start as usize..(start + length) as usize));
            Value::Text(written.unwrap_or_default().into())
        }
        Parsed::List(items) => Value::List(items.into_iter().map(|item| node(item, source)).collect()),
        Parsed::Map(entries) => {
            let entry = |(key, value): (Spanned<String>, _)| {
                (key.value, Node { line: key.referenced.line(), ..node(value, source) })
            };
            Value::Map(entries.into_iter().map(entry).collect())
        }
    };
    Node { line: parsed.referenced.line(), value }
}

enum Parsed {
    Null,
    Text(String),
    /// A number or boolean, whose spelling is still in the source.
    Typed,
    List(Vec<Spanned<Parsed>>),
    Map(Vec<(Spanned<String>, Spanned<Parsed>)>),
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! typed {
    ($($visit:ident: $type:ty),*) => {
        $(fn $visit<E>(self, _: $type) -> Result<Parsed, E> {
            Ok(Parsed::Typed)
        })*
    };
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Parsed;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    typed!(visit_bool: bool, visit_f64: f64);
    typed!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_unit<E>(self) -> Result<Parsed, E> {
        Ok(Parsed::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Parsed, E> {
        Ok(Parsed::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Parsed, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Parsed::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Parsed::Map)
    }
}
