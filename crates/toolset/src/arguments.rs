//! Taking a tool's arguments as models really send them, and naming the one that is wrong.

use boardhand_api::Error;
use rmcp::model::JsonObject;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The arguments as the type whose schema is `schema`.
pub fn take<T: DeserializeOwned>(given: JsonObject, schema: &JsonObject) -> Result<T, Error> {
    parse(conform(given, schema)?)
}

/// Those of the arguments that `schema` has.
pub fn known(mut given: JsonObject, schema: &JsonObject) -> JsonObject {
    given.retain(|name, _| schema.get("properties").is_some_and(|known| known.get(name).is_some()));
    given
}

/// Refuses unknown arguments, and gives the others the types that `schema` declares.
pub fn conform(given: JsonObject, schema: &JsonObject) -> Result<JsonObject, Error> {
    let none = JsonObject::new();
    let known = schema.get("properties").and_then(Value::as_object).unwrap_or(&none);
    let conform = |(name, value): (String, Value)| match known.get(&name) {
        Some(schema) => Ok((name, coerce(value, schema))),
        None => Err(Error::invalid(format!("there is no argument `{}`", brief(&name))).with_hint(suggest(
            &name,
            known.keys().map(String::as_str),
            "arguments",
        ))),
    };
    given.into_iter().filter(|(_, value)| !value.is_null()).map(conform).collect()
}

/// Accepts `"500"` for 500, `9600` for `"9600"`, `"Shell"` for `"shell"` and `"up"` for `["up"]`.
fn coerce(value: Value, schema: &Value) -> Value {
    match (schema["type"].as_str().unwrap_or_default(), value) {
        ("string", Value::String(text)) => {
            let is_meant = |word: &&Value| word.as_str().is_some_and(|word| word.eq_ignore_ascii_case(&text));
            schema["enum"].as_array().and_then(|words| words.iter().find(is_meant)).cloned().unwrap_or(text.into())
        }
        ("string", value @ (Value::Number(_) | Value::Bool(_))) => value.to_string().into(),
        ("integer", Value::Number(number)) => {
            match number.as_f64().filter(|float| number.is_f64() && *float >= 0.0 && float.fract() == 0.0) {
                Some(whole) => (whole as u64).into(),
                None => number.into(),
            }
        }
        ("integer" | "number" | "boolean", Value::String(text)) => {
            serde_json::from_str(&text.to_lowercase()).unwrap_or(text.into())
        }
        ("array", Value::String(text)) => {
            coerce(Value::Array(serde_json::from_str(&text).unwrap_or(vec![text.into()])), schema)
        }
        ("array", Value::Array(items)) => items.into_iter().map(|item| coerce(item, &schema["items"])).collect(),
        ("object", Value::String(text)) => {
            serde_json::from_str(&text).map_or(text.into(), |map| coerce(Value::Object(map), schema))
        }
        ("object", Value::Object(map)) => Value::Object(
            map.into_iter().map(|(key, item)| (key, coerce(item, &schema["additionalProperties"]))).collect(),
        ),
        (_, value) => value,
    }
}

pub fn parse<T: DeserializeOwned>(given: JsonObject) -> Result<T, Error> {
    serde_path_to_error::deserialize(Value::Object(given)).map_err(|error| {
        let cause = error.inner().to_string();
        let cause = match cause.rsplit_once(", expected ") {
            Some((found, "u16")) => format!("{}, expected a whole number from 0 to 65535", brief(found)),
            Some((found, "u32" | "u64")) => format!("{}, expected a whole number from 0 up", brief(found)),
            Some((found, expected)) => format!("{}, expected {expected}", brief(found)),
            None => cause.replace("missing field", "missing argument"),
        };
        Error::invalid(if error.path().iter().next().is_some() {
            format!("`{}`: {cause}", error.path())
        } else {
            cause
        })
    })
}

/// A sentence that lists the `known` names, with the one nearest to `name` first.
pub fn suggest<'a>(name: &str, known: impl Iterator<Item = &'a str>, what: &str) -> String {
    let (known, name): (Vec<_>, _) = (known.collect(), brief(name));
    let likeness = |other: &&str| strsim::jaro_winkler(&name, other);
    let nearest =
        known.iter().copied().filter(|other| likeness(other) > 0.8).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    format!(
        "{}The {what} are: {}.",
        nearest.map(|nearest| format!("Did you mean `{nearest}`? ")).unwrap_or_default(),
        known.join(", ")
    )
}

/// As much of a caller's text as an error needs.
pub fn brief(text: &str) -> String {
    text.chars().take(80).collect()
}
