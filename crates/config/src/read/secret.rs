//! Secrets and references to them. A reference is approved for one destination, so that an edit
//! cannot send what it names anywhere else.

use std::path::PathBuf;

use super::field::{Field, Result};
use super::yaml::Value;
use crate::listing::HIDDEN;
use crate::{ConfigError, Secret};

pub fn secret(field: &Field, destination: &str) -> Result<Option<Secret>> {
    let malformed = || field.error("must be text, {env: NAME} or {file: PATH}; quote text with [ or {");
    let (kind, reference) = match field.value() {
        Value::Null => return Ok(None),
        Value::Text(text) => {
            field.list_as(HIDDEN);
            return Ok(Some(Secret::literal(text)));
        }
        Value::Map(entries) => match entries.as_slice() {
            [(kind, node)] => (kind.as_str(), field.child(kind, node)),
            _ => return Err(malformed()),
        },
        Value::List(_) => return Err(malformed()),
    };
    let (name, secret) = match kind {
        "env" => {
            let name = reference.text()?.ok_or_else(malformed)?.trim();
            (name.into(), variable(field, name))
        }
        "file" => {
            let path = reference.path()?.ok_or_else(malformed)?;
            field.reader.protect(&path);
            (path.display().to_string(), Secret::file(path))
        }
        _ => return Err(malformed()),
    };
    Ok(Some(match field.reader.claim(&["secret", kind, &name, destination], &[]) {
        Some(_) => secret,
        None => Secret::unavailable(field.withhold()),
    }))
}

fn variable(field: &Field, name: &str) -> Secret {
    match field.reader.environment.variable(name) {
        Some(value) => Secret::literal(value),
        None => Secret::unavailable(ConfigError::new(
            field.remark(&format!("comes from the variable {name}, which is not set")),
            "Set it where boardhand is started, such as in the MCP client's `env`, and restart.",
        )),
    }
}

pub fn private_key(field: &Field, destination: &str) -> Result<Option<PathBuf>> {
    let Some(path) = field.path()? else { return Ok(None) };
    field.reader.protect(&path);
    if field.reader.claim(&["private key", &path.to_string_lossy(), destination], &[]).is_none() {
        field.withhold();
        return Ok(None);
    }
    Ok(Some(path))
}
