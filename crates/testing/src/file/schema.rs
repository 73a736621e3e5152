//! The JSON Schema of a test's file, for editors.

use boardhand_api::{Code, Status};
use boardhand_toolset::schema::portable;
use boardhand_triage::State;
use serde_json::{Map, Value, json};

use super::{MAX_STEPS, VERSION};
use crate::tools::{StepTool, Tools};

pub fn schema(tools: &Tools) -> Value {
    let mut step = Map::from_iter(tools.all.iter().map(|tool| (tool.name.clone(), call(tool))));
    let names = Vec::from_iter(step.keys().cloned());
    step.insert("name".into(), described("What the step shows, for the report.", scalar()));
    step.insert("expect".into(), expect());
    let one_tool = Vec::from_iter(names.iter().map(|name| json!({"required": [name]})));
    let call = json!({"type": "object", "properties": step, "additionalProperties": false, "oneOf": one_tool});
    let steps = |least: u64| json!({"type": "array", "items": {"$ref": "#/definitions/step"}, "minItems": least, "maxItems": MAX_STEPS});
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A boardhand test",
        "type": "object",
        "required": ["steps"],
        "additionalProperties": false,
        "properties": {
            "version": {"enum": [VERSION, VERSION.to_string()]},
            "name": described("Default: the file's name.", scalar()),
            "board": described("A board, or any other target. Default: the default board.", scalar()),
            "values": described("What ${{name}} stands for, unless --set gives it.", json!({"type": "object", "additionalProperties": scalar()})),
            "ignore_alerts": described("Alerts that are no crash, in any step.", some(scalar())),
            "steps": described("They run in order, until one fails.", steps(1)),
            "cleanup": described("They all run after the steps, whatever has happened.", steps(0)),
            "$schema": {"type": "string"},
        },
        "definitions": {"step": {"anyOf": [call, {"enum": names}]}},
    })
}

fn expect() -> Value {
    let words = |schema: Map<String, Value>| {
        // A word with a comment has a schema of its own.
        let parts = schema.get("oneOf").and_then(Value::as_array).cloned().unwrap_or(vec![schema.into()]);
        let of_part = |part: Value| part["enum"].as_array().cloned().unwrap_or(vec![part["const"].clone()]);
        some(json!({"enum": Vec::from_iter(parts.into_iter().flat_map(of_part))}))
    };
    let (texts, number) = (some(scalar()), json!({"type": ["integer", "string"]}));
    let range = json!({"type": "array", "items": {"type": ["number", "string", "null"]}, "minItems": 2, "maxItems": 2});
    let ranges = json!({"anyOf": [range, {"type": "object", "additionalProperties": range}]});
    let keys = [
        ("exit_code", "A number, a list of them, nonzero or any. Default 0.", some(number.clone())),
        ("status", "The reply's status. Default: the one with which the tool ends well.", words(portable::<Status>())),
        ("error", "The code of an error that the call must end with.", words(portable::<Code>())),
        ("state", "The board's state afterwards.", words(portable::<State>())),
        ("contains", "Text that must appear.", texts.clone()),
        ("not_contains", "Text that must not appear.", texts.clone()),
        ("match", "A regex that must match. A group (?<name>...) gives later steps ${{name}}.", texts.clone()),
        ("not_match", "A regex that must not match.", texts.clone()),
        ("between", "The range of the number in the first group of `match`, or of each named group.", ranges),
        ("min_ms", "The least time that the step takes.", number.clone()),
        ("max_ms", "The most time that the step takes.", number.clone()),
        ("alert", "An alert that must be raised: its name or kind, or a regex for its line.", texts.clone()),
        ("ignore_alerts", "Alerts that may be raised.", texts),
        ("reset", "Whether the board may reset.", json!({"type": ["boolean", "string"]})),
        ("tests", "How many tests of a report in the output must pass at least, or ignore.", number),
        (
            "otherwise",
            "The verdict if the output is not as expected. Default fail.",
            json!({"enum": ["fail", "error"]}),
        ),
    ];
    let keys = Map::from_iter(keys.map(|(key, description, schema)| (key.into(), described(description, schema))));
    json!({"type": "object", "properties": keys, "additionalProperties": false})
}

/// Any scalar can be quoted or hold a value, and YAML 1.1 takes a bare `off` for a boolean.
fn call(tool: &StepTool) -> Value {
    let argument = |(name, schema): (&String, &Value)| {
        let spelt = match schema["enum"].as_array() {
            Some(words) if words.contains(&json!("off")) => json!({"type": "boolean"}),
            Some(_) => json!({"type": "string", "pattern": r"\$\{\{"}),
            None if matches!(schema["type"].as_str(), Some("integer" | "number" | "boolean")) => {
                json!({"type": "string"})
            }
            None if name == "data" || schema["type"] == "array" => some(scalar()),
            None => scalar(),
        };
        let mut schema = schema.clone();
        let description = schema.as_object_mut().and_then(|schema| schema.remove("description"));
        (
            name.clone(),
            described(description.as_ref().and_then(Value::as_str).unwrap_or(name), json!({"anyOf": [schema, spelt]})),
        )
    };
    let required = tool.schema.get("required").cloned().unwrap_or(json!([]));
    let short = match required.as_array().map_or(0, Vec::len) {
        0 => Some(json!({"type": "null"})),
        1 => Some(scalar()),
        _ => None,
    };
    let arguments = Map::from_iter(tool.properties().map(argument));
    let whole = json!({"type": "object", "properties": arguments, "required": required, "additionalProperties": false});
    described(&tool.description, json!({"anyOf": Vec::from_iter([whole].into_iter().chain(short))}))
}

fn scalar() -> Value {
    json!({"type": ["string", "number", "boolean"]})
}

/// One, or a list.
fn some(schema: Value) -> Value {
    json!({"anyOf": [schema, {"type": "array", "items": schema, "minItems": 1}]})
}

fn described(description: &str, mut schema: Value) -> Value {
    schema["description"] = description.into();
    schema
}

#[test]
fn the_schema_has_the_keys_that_are_read() {
    let tools = Tools::none();
    let keys = |schema: &Value| Vec::from_iter(schema["properties"].as_object().unwrap().keys().cloned());
    assert_eq!(keys(&schema(&tools)), super::read::KEYS);
    assert_eq!(keys(&expect()), super::expect::KEYS);
}
