//! `docs/tools.md` follows from the tools' declarations. `cargo xtask docs` rewrites it.

use std::{env, fs};

use boardhand_testbed::repository;
use serde_json::{Value, json};

use super::tools::declarations;

const HEAD: &str = "# Tools

`cargo xtask docs` generates this page from the tools' declarations. A model reads each description and its arguments. \
[Configuration](configuration.md#targets) describes the targets.

Every reply can have `session`, `status`, `state`, `error`, `notes`, `alerts`, `events`, `kernel`, `stop` and `cursor`, which \
[Replies](replies.md) describes. Each tool's own reply fields are below. A field that does not apply is absent.
";

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// With `shows_fields`, an object is described by the names of its fields.
fn kind(schema: &Value, shows_fields: bool) -> String {
    let list = |words: Vec<&str>, quote: &str| {
        Vec::from_iter(words.iter().map(|word| format!("{quote}{word}{quote}"))).join(", ")
    };
    match (schema["enum"].as_array(), schema["properties"].as_object()) {
        (Some(words), _) => list(words.iter().map(text).collect(), "`"),
        (_, Some(fields)) if shows_fields => format!("`{{{}}}`", list(fields.keys().map(String::as_str).collect(), "")),
        _ if shows_fields && schema["items"]["properties"].is_object() => {
            format!("array of {}", kind(&schema["items"], true))
        }
        _ => text(&schema["type"]).into(),
    }
}

fn table(title: &str, schema: &Value, is_reply: bool) -> String {
    let Some(fields) = schema["properties"].as_object() else { return String::new() };
    let row = |(name, field): (&String, &Value)| {
        let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let required = if is_required { " (required)" } else { "" };
        let (kind, meaning) = (kind(field, is_reply), text(&field["description"]).replace('|', r"\|"));
        assert!(!kind.is_empty() && (!is_reply || !meaning.is_empty()), "`{name}` has no type or no comment");
        format!("| `{name}`{required} | {kind} | {meaning} |\n")
    };
    format!("\n| {title} | type | meaning |\n|---|---|---|\n{}", String::from_iter(fields.iter().map(row)))
}

#[test]
fn the_tools_page_is_current() {
    let (all, mut page) = (declarations(), HEAD.to_owned());
    for declaration in &all {
        let tool = json!(declaration.listing(&all));
        let effect = if tool["annotations"]["readOnlyHint"] == true { " Read-only." } else { "" };
        page += &format!("\n## {}\n\n{}{effect}\n", text(&tool["name"]), text(&tool["description"]));
        page += &table("argument", &tool["inputSchema"], false);
        page += &table("reply field", &json!(declaration.result_schema), true);
    }
    let path = repository().join("docs/tools.md");
    if env::var_os("BOARDHAND_BLESS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "docs/tools.md is out of date: run `cargo xtask docs`");
}
