//! One step: a call of a tool, and what is expected of it.

use std::{sync::Arc, time::Duration};

use boardhand_api::Error;
use boardhand_config::{
    extension,
    yaml::{self, Node},
};
use boardhand_lab::limits;
use boardhand_session::abridge;
use boardhand_toolset::arguments;
use serde_json::Value;

use super::{
    expect::{self, Expect, number},
    node::{self, Fault, Result},
};
use crate::{
    tools::{Arguments, Call, Kind, StepTool, Tools},
    values::{Usage, Values},
};

pub(super) const PATTERNS: [&str; 3] = ["pattern", "wait_for", "grep"];
const NAME_CHARS: usize = 70;
/// The arguments that tell most of a step with no name.
const TELLING: [&str; 9] =
    ["command", "pattern", "action", "recipe", "state", "remote", "expression", "until", "target"];

pub(crate) struct Step {
    /// Such as `cleanup step 2`.
    pub(super) title: String,
    pub(super) line: u64,
    pub(crate) name: String,
    pub(crate) tool: Arc<StepTool>,
    /// Every scalar is a template. Each argument has its line.
    pub(super) arguments: Vec<(String, Value, u64)>,
    pub(crate) expect: Expect,
}

impl Step {
    pub(super) fn read(item: &Node, title: &str, tools: &Tools) -> Result<Self> {
        let bare;
        let item = match &item.value {
            yaml::Value::Text(tool) => {
                let entry = (tool.clone(), Node { line: item.line, ..Node::NULL });
                bare = Node { line: item.line, value: yaml::Value::Map(vec![entry]) };
                &bare
            }
            _ => item,
        };
        let known = Vec::from_iter(tools.all.iter().map(|tool| tool.name.as_str()).chain(["name", "expect"]));
        let (mut name, mut expect, mut call) = (None, Expect::default(), None);
        let entries = node::entries(item, &known, "keys of a step").map_err(|fault| misplaced(fault, item, tools))?;
        for (key, value) in entries {
            match tools.all.iter().find(|tool| tool.name == key) {
                None if key == "name" => name = Some(node::text(value, key)?.to_owned()),
                None => expect = Expect::read(value)?,
                Some(_) if call.is_some() => {
                    return Err(Fault::at(value, "a step calls one tool").with_hint("Start the next step with a dash."));
                }
                Some(tool) => call = Some((tool.clone(), read_arguments(value, tool).map_err(|it| it.within(key))?)),
            }
        }
        let (tool, arguments) = call.ok_or_else(|| {
            Fault::at(item, "it calls no tool").with_hint("Name one, with no dash of its own if the step has a name.")
        })?;
        let mut step = Self { title: title.into(), line: item.line, name: String::new(), tool, arguments, expect };
        let telling = TELLING.iter().find_map(|name| step.given(name));
        step.name = name.unwrap_or_else(|| {
            telling.map_or(step.tool.name.clone(), |text| format!("{} {}", step.tool.name, abridge(text, NAME_CHARS)))
        });
        Ok(step)
    }

    /// Such as `step 2 (line 7)`.
    pub(crate) fn place(&self) -> String {
        if self.line == 0 { self.title.clone() } else { format!("{} (line {})", self.title, self.line) }
    }

    pub(crate) fn kind(&self) -> Kind {
        self.tool.kind
    }

    /// A text argument as it is written.
    pub(crate) fn given(&self, name: &str) -> Option<&str> {
        self.arguments.iter().find(|(own, ..)| own == name)?.1.as_str()
    }

    pub(crate) fn is_given_as(&self, name: &str, word: &str) -> bool {
        self.given(name).is_some_and(|given| given.trim().eq_ignore_ascii_case(word))
    }

    /// The board or session that it is about, when the test runs on `board` in place of the `written` one.
    pub(crate) fn target(
        &self,
        values: &Values,
        written: Option<&str>,
        board: &str,
    ) -> std::result::Result<Option<String>, Error> {
        let Some(given) = self.tool.target_argument().and_then(|name| self.given(name)) else {
            // With no session, these are about this machine.
            return Ok((!matches!(self.kind(), Kind::Bus | Kind::List)).then(|| board.into()));
        };
        let given = values.fill(given, Usage::Code)?;
        let written = written.map(without_link);
        Ok(Some(match written.and_then(|written| given.strip_prefix(written)) {
            Some("") => board.into(),
            Some(link) if link.starts_with('/') => format!("{}{link}", without_link(board)),
            _ => given,
        }))
    }

    /// `command` says how a command is read.
    pub(crate) fn prepare(
        &self,
        values: &Values,
        target: Option<String>,
        command: Usage,
    ) -> std::result::Result<Box<dyn Call>, Error> {
        let mut given = Arguments::new();
        for (name, value, _) in &self.arguments {
            let usage = match name.as_str() {
                "command" if self.kind() == Kind::Run => command,
                name if PATTERNS.contains(&name) => Usage::Pattern,
                "remote" | "exclude" | "bootargs" | "secret" | "key" => Usage::Text,
                "text" => Usage::Input,
                "local" | "image" | "save_to" | "cwd" => Usage::LocalPath,
                _ => Usage::Code,
            };
            given.insert(name.clone(), fill(value, values, usage)?);
        }
        given.extend(self.tool.target_argument().zip(target).map(|(name, target)| (name.into(), target.into())));
        let mut given = arguments::conform(given, &self.tool.schema)?;
        let timeout = self.timeout(values)?;
        // A flasher is never cut off, so the time limit is for the boot that follows.
        if self.kind().is_power_job() {
            given.insert("boot_timeout_ms".into(), (timeout.unwrap_or(self.usual_timeout()).as_millis() as u64).into());
            given.insert("timeout_ms".into(), limits::WAIT_MS.into());
        }
        self.tool.prepare(given)
    }

    /// How long it may take, if that is given.
    pub(crate) fn timeout(&self, values: &Values) -> std::result::Result<Option<Duration>, Error> {
        let Some(given) = self.given("timeout_ms") else { return Ok(None) };
        let milliseconds = number(&values.fill(given, Usage::Text)?).filter(|it| *it >= 0.0 && it.fract() == 0.0);
        let milliseconds = milliseconds.ok_or_else(|| Error::invalid("`timeout_ms` must be a whole number"))?;
        limits::wait("timeout_ms", milliseconds as u64).map(Some)
    }

    /// As the tools have it.
    pub(crate) fn usual_timeout(&self) -> Duration {
        Duration::from_secs(if self.kind().is_power_job() || self.kind() == Kind::Enter { 45 } else { 30 })
    }
}

/// A configured board's name without the link that follows it.
pub(crate) fn without_link(board: &str) -> &str {
    board
        .split_once('/')
        .map(|(name, _)| name)
        .filter(|name| !name.trim_matches('.').is_empty() && !name.contains(':'))
        .unwrap_or(board)
}

/// Says where a key belongs that stands beside a step's tool.
fn misplaced(fault: Fault, item: &Node, tools: &Tools) -> Fault {
    let yaml::Value::Map(entries) = &item.value else { return fault };
    let has = |name: &str| entries.iter().any(|(key, _)| key == name);
    let tool = tools.all.iter().find(|tool| has(&tool.name));
    match (tool.and_then(|tool| tool.properties().find(|(name, _)| has(name))), expect::KEYS.iter().find(|it| has(it)))
    {
        (Some((name, _)), _) if name != "name" => {
            fault.with_hint(format!("`{name}` is an argument, so it stands between the tool's braces."))
        }
        (_, Some(key)) => fault.with_hint(format!("`{key}` stands under `expect`.")),
        _ => fault,
    }
}

fn read_arguments(given: &Node, tool: &StepTool) -> Result<Vec<(String, Value, u64)>> {
    let argument = |name: &str, value: &Node| {
        let schema = tool.properties().find(|(own, _)| *own == name).map_or(&Value::Null, |(_, schema)| schema);
        Ok((name.to_owned(), template(value, name, schema)?, value.line))
    };
    // A tool that needs one argument can be given just that.
    if let (yaml::Value::Text(_), Some([Value::String(only)])) =
        (&given.value, tool.schema.get("required").and_then(Value::as_array).map(Vec::as_slice))
    {
        return Ok(vec![argument(only, given)?]);
    }
    let known = Vec::from_iter(tool.properties().map(|(name, _)| name.as_str()));
    let entries = node::entries(given, &known, "arguments").map_err(|fault| match &given.value {
        yaml::Value::Map(entries) if entries.iter().any(|(key, _)| key == "expect") => {
            fault.with_hint("`expect` stands beside the tool's name, with the same indentation.")
        }
        yaml::Value::Map(entries) if entries.iter().any(|(_, value)| matches!(value.value, yaml::Value::Null)) => {
            fault.with_hint("Between braces, text with a comma needs quotes.")
        }
        yaml::Value::Text(text) if let Some(name) = TELLING.iter().rfind(|name| known.contains(name)) => {
            fault.with_hint(format!("Such as {{{name}: {}}}.", abridge(text, NAME_CHARS)))
        }
        _ => fault,
    })?;
    entries.into_iter().map(|(name, value)| argument(name, value)).collect()
}

/// An argument as JSON whose scalars are text, spelt as its tool takes them.
fn template(node: &Node, name: &str, schema: &Value) -> Result<Value> {
    Ok(match (&node.value, schema["type"].as_str()) {
        (yaml::Value::List(items), Some("array" | "string")) if name != "command" || schema["type"] == "array" => {
            items.iter().map(|item| template(item, name, &Value::Null)).collect::<Result<_>>()?
        }
        (yaml::Value::Map(entries), Some("object")) => {
            let entry = |(key, value): &(String, Node)| Ok((key.clone(), template(value, name, &Value::Null)?));
            Value::Object(entries.iter().map(entry).collect::<Result<_>>()?)
        }
        (_, kind) => {
            let text = node::text(node, name)?;
            let spelt = match kind {
                Some("boolean") => extension::flag(text).ok().map(|flag| flag.to_string()),
                Some("integer") => extension::number(text, 0..=u64::MAX).ok().map(|number| number.to_string()),
                _ => None,
            };
            spelt.unwrap_or_else(|| text.into()).into()
        }
    })
}

fn fill(template: &Value, values: &Values, usage: Usage) -> std::result::Result<Value, Error> {
    let fill = |value| fill(value, values, usage);
    Ok(match template {
        Value::String(text) => values.fill(text, usage)?.into(),
        Value::Array(items) => items.iter().map(fill).collect::<std::result::Result<_, _>>()?,
        Value::Object(fields) => Value::Object(
            fields
                .iter()
                .map(|(key, value)| Ok((key.clone(), fill(value)?)))
                .collect::<std::result::Result<_, Error>>()?,
        ),
        other => other.clone(),
    })
}

/// Each text in an argument.
pub(super) fn templates(argument: &Value) -> Vec<&str> {
    match argument {
        Value::Array(items) => items.iter().flat_map(templates).collect(),
        Value::Object(fields) => fields.values().flat_map(templates).collect(),
        other => Vec::from_iter(other.as_str()),
    }
}
