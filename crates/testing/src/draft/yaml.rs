//! Writing a value as one line of YAML.

use serde_json::Value;

/// What some editor or other would not take for text.
const KEYWORDS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];

pub(super) fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", ")),
        Value::Object(fields) => {
            let field = |(key, value): (&String, &Value)| format!("{}: {}", scalar(key), flow(value));
            format!("{{{}}}", Vec::from_iter(fields.iter().map(field)).join(", "))
        }
        other => other.to_string(),
    }
}

fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|char: char| char.is_ascii_alphabetic() || char == '/')
        && text.chars().all(|char| char.is_ascii_alphanumeric() || "_./-".contains(char));
    let is_hidden = |char: char| char.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(char);
    if is_word && !KEYWORDS.contains(&text.to_lowercase().as_str()) {
        return text.into();
    } else if !text.contains(is_hidden) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let escaped = text.chars().map(|char| match char {
        '"' | '\\' | '\n' | '\r' | '\t' => char.escape_default().to_string(),
        _ if is_hidden(char) => format!("\\u{:04x}", u32::from(char)),
        _ => char.into(),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

#[test]
fn any_text_is_read_back_as_it_was() {
    use boardhand_config::yaml::{self, Value::*};
    for text in ["ls", "off", "null", "007", "", " it's: {a, b} #c ", "a\n\t\"b\"\\\u{3}\u{7f}\u{85}\u{2028}温"] {
        let read = yaml::parse(&format!("[{}]", scalar(text)), "draft".as_ref()).unwrap();
        assert!(
            matches!(&read.value, List(items) if matches!(&items[0].value, Text(read) if read == text)),
            "{text:?}"
        );
    }
}
