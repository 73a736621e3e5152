//! Parsing and checking a request's numbers, bytes and names.

use std::{borrow::Cow, fmt::Display, ops::RangeInclusive, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Cause, Error, Result, error::quote};

pub(crate) const MAX_TRANSFER_BYTES: usize = 4096;
const MAX_WAIT_MS: u64 = 300_000;

/// Decimal, or hex after `0x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Number(pub u32);

/// Hex text, or a list of numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Bytes(pub Vec<u8>);

impl TryFrom<Value> for Number {
    type Error = String;

    fn try_from(value: Value) -> std::result::Result<Self, String> {
        let text = text_of(value).to_lowercase();
        let number = match text.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16),
            None => text.strip_suffix(".0").unwrap_or(&text).parse(),
        };
        number.map(Self).map_err(|_| format!("`{}` is neither decimal, like 72, nor hex, like 0x48", quote(&text)))
    }
}

impl TryFrom<Value> for Bytes {
    type Error = String;

    fn try_from(value: Value) -> std::result::Result<Self, String> {
        let item = |item: Value| match item {
            Value::String(text) => digits(unambiguous(text.trim())?),
            other => u8::try_from(Number::try_from(other)?.0).map(|byte| vec![byte]).map_err(|_| NO_BYTE.into()),
        };
        let pieces: std::result::Result<Vec<_>, String> = match value {
            Value::Array(items) => items.into_iter().map(item).collect(),
            Value::String(text) => match text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                Some(list) => words(list).map(|word| item(list_item(word))).collect(),
                None => words(unambiguous(text.trim())?).map(digits).collect(),
            },
            other => item(other).map(|byte| vec![byte]),
        };
        pieces.map(|pieces| Self(pieces.concat()))
    }
}

const NO_BYTE: &str = "a byte is 0 to 255";

fn text_of(value: Value) -> String {
    if let Value::String(text) = value { text.trim().into() } else { value.to_string() }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|char: char| char.is_whitespace() || ",:".contains(char)).filter(|word| !word.is_empty())
}

/// An item of a list that came as text: `16`, `"10"` or `0x10`.
fn list_item(word: &str) -> Value {
    serde_json::from_str(word).unwrap_or(word.into())
}

/// A front may have turned a number into text, so a lone `16` must not be taken for 0x16.
fn unambiguous(text: &str) -> std::result::Result<&str, String> {
    match text.parse::<u16>() {
        Ok(10..=255) if !text.starts_with('0') => {
            Err(format!("{text} may be hex or decimal: write 0x{text} or [{text}]"))
        }
        _ => Ok(text),
    }
}

fn digits(word: &str) -> std::result::Result<Vec<u8>, String> {
    let bare = word.strip_prefix("0x").or(word.strip_prefix("0X")).unwrap_or(word);
    let bytes = if bare.len() == 1 { hex::decode(format!("0{bare}")) } else { hex::decode(bare) };
    bytes.ok().filter(|bytes| !bytes.is_empty()).ok_or_else(|| format!("`{}` is not pairs of hex digits", quote(word)))
}

macro_rules! declared_as_text {
    ($($name:ident),+) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                String::json_schema(generator)
            }
        }
    )+};
}
declared_as_text!(Number, Bytes);

pub(crate) fn required<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::invalid(format!("this action needs `{name}`")))
}

/// Refuses an argument that the action does not use, since the caller must have meant something else.
pub(crate) fn forbidden<T>(name: &str, value: &Option<T>) -> Result<()> {
    value.as_ref().map_or(Ok(()), |_| Err(Error::invalid(format!("this action takes no `{name}`"))))
}

pub(crate) fn within<T: PartialOrd + Display>(name: &str, value: T, range: RangeInclusive<T>) -> Result<T> {
    let message = || format!("`{name}` is {value}, and must be from {} to {}", range.start(), range.end());
    if range.contains(&value) { Ok(value) } else { Err(Error::invalid(message())) }
}

pub(crate) fn transfer_length(name: &str, length: usize) -> Result<usize> {
    match length {
        0 => Err(Error::invalid(format!("`{name}` comes to no bytes"))),
        1..=MAX_TRANSFER_BYTES => Ok(length),
        _ => Err(Error::new(
            Cause::TooMuch,
            format!("`{name}` comes to {length} bytes, and a transfer holds at most {MAX_TRANSFER_BYTES}"),
        )),
    }
}

pub(crate) fn timeout(milliseconds: u64) -> Result<Duration> {
    within("timeout_ms", milliseconds, 1..=MAX_WAIT_MS).map(Duration::from_millis)
}

/// What is left of `1`, `i2c-1` or `/dev/i2c-1` without its folder and its `prefix`.
pub(crate) fn bare<'a>(name: &'a str, prefix: &str) -> &'a str {
    let name = name.trim();
    let file = name.strip_prefix("/dev/").unwrap_or(name);
    file.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix)).map_or(file, |it| it.1)
}

/// Whether a name needs no quoting in any shell, and cannot be taken for an option.
pub(crate) fn is_plain(name: &str) -> bool {
    name.starts_with(|char: char| char.is_ascii_alphanumeric())
        && name.chars().all(|char| char.is_ascii_alphanumeric() || "_.-@".contains(char))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_bytes_gives_the_same() {
        for given in [
            json!("de1001"),
            json!("0xDE1001"),
            json!(" de 10 1\r\n"),
            json!("DE:10:01"),
            json!("0xde, 0x10, 0x1"),
            json!([222, 16, 1.0]),
            json!(["0xde", 16, "01"]),
            json!("[222, 0x10, \"0x01\"]"),
        ] {
            assert_eq!(Bytes::try_from(given.clone()), Ok(Bytes(vec![0xde, 0x10, 1])), "{given}");
        }
    }

    #[test]
    fn bytes_in_doubt_are_refused() {
        for given in [json!("16"), json!(["16"]), json!("255"), json!([256]), json!([-1]), json!("abc"), json!("0x")] {
            assert!(Bytes::try_from(given.clone()).is_err(), "{given}");
        }
    }
}
