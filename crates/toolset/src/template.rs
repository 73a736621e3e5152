//! A prompt with blanks: a user picks one, and it asks their agent to do a common job.

use rmcp::{
    ErrorData,
    model::{GetPromptResult, JsonObject, Prompt, PromptArgument, PromptMessage, Role},
};
use serde_json::Value;

use crate::set::Found;

pub struct Template {
    pub name: &'static str,
    pub description: &'static str,
    pub blanks: &'static [Blank],
    /// With `{name}` for each blank.
    pub text: &'static str,
}

pub struct Blank {
    pub name: &'static str,
    pub description: &'static str,
    /// What stands in its place when it is left out. Without this it is required.
    pub default: Option<&'static str>,
}

impl Blank {
    pub const fn required(name: &'static str, description: &'static str) -> Self {
        Self { name, description, default: None }
    }

    pub const fn optional(name: &'static str, description: &'static str, default: &'static str) -> Self {
        Self { name, description, default: Some(default) }
    }

    fn value(&self, given: &JsonObject) -> Result<String, ErrorData> {
        let value = match given.get(self.name) {
            Some(Value::String(text)) => Some(text.trim().to_owned()),
            other => other.filter(|value| !value.is_null()).map(Value::to_string),
        };
        // Clients send an empty string for a field that the user has skipped.
        value.filter(|text| !text.is_empty()).or(self.default.map(Into::into)).ok_or_else(|| {
            ErrorData::invalid_params(format!("This prompt needs `{}`: {}", self.name, self.description), None)
        })
    }
}

impl Template {
    pub fn list(templates: &[Self]) -> Vec<Prompt> {
        let argument = |blank: &Blank| {
            PromptArgument::new(blank.name).with_description(blank.description).with_required(blank.default.is_none())
        };
        let prompt =
            |it: &Self| Prompt::new(it.name, Some(it.description), Some(it.blanks.iter().map(argument).collect()));
        templates.iter().map(prompt).collect()
    }

    pub fn get(templates: &[Self], name: &str, given: &JsonObject) -> Found<GetPromptResult> {
        let template = templates.iter().find(|template| template.name == name)?;
        let message = |text| PromptMessage::new_text(Role::User, text);
        Some(
            template
                .fill(given)
                .map(|text| GetPromptResult::new(vec![message(text)]).with_description(template.description)),
        )
    }

    /// In one pass, so that braces in a value stay text.
    fn fill(&self, given: &JsonObject) -> Result<String, ErrorData> {
        let fill = |piece: &str| {
            let ending = |blank: &Blank| piece.strip_suffix(&format!("{{{}}}", blank.name));
            match self.blanks.iter().find_map(|blank| Some((ending(blank)?, blank))) {
                Some((before, blank)) => Ok(before.to_owned() + &blank.value(given)?),
                None => Ok(piece.to_owned()),
            }
        };
        self.text.split_inclusive('}').map(fill).collect()
    }
}
