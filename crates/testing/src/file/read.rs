//! From a file's YAML to a test.

use std::sync::Arc;

use boardhand_api::Error;
use boardhand_config::yaml::{Node, Value};
use boardhand_lab::limits;

use super::{
    MAX_STEPS, Test, VERSION,
    expect::AlertPattern,
    node::{self, Fault, Result},
    step::Step,
};
use crate::{tools::Tools, values};

pub(super) const KEYS: [&str; 8] =
    ["version", "name", "board", "values", "ignore_alerts", "steps", "cleanup", "$schema"];

pub(super) fn test(root: &Node, name: &str, source: &str, tools: &Arc<Tools>) -> std::result::Result<Test, Error> {
    let (board, values, ignored_alerts, steps, cleanup) = Default::default();
    let (name, tools) = (name.into(), tools.clone());
    let mut test = Test { name, source: source.into(), board, values, ignored_alerts, steps, cleanup, tools };
    fill(&mut test, root).map_err(|fault| fault.in_file(source))?;
    Ok(test)
}

fn fill(test: &mut Test, root: &Node) -> Result<()> {
    // First, since a later version may have other keys.
    let is_version = |(key, _): &&(String, Node)| node::meant(key, ["version"]).is_some();
    if let Some((_, version)) = node::map(root, "keys of a test")?.iter().find(is_version)
        && node::text(version, "version")?.trim().parse() != Ok(VERSION as f64)
    {
        return Err(Fault::at(version, format!("`version` must be {VERSION}"))
            .with_hint("A later one needs a newer boardhand."));
    }
    for (key, value) in node::entries(root, &KEYS, "keys of a test")? {
        match key {
            "name" => test.name = node::text(value, key)?.into(),
            "board" => test.board = Some(node::text(value, key)?.trim().into()),
            "values" => test.values = node::map(value, "values")?.iter().map(default_value).collect::<Result<_>>()?,
            "ignore_alerts" => test.ignored_alerts = AlertPattern::list(value, key)?,
            "steps" => test.steps = steps(value, "step", &test.tools)?,
            "cleanup" => test.cleanup = steps(value, "cleanup step", &test.tools)?,
            _ => {}
        }
    }
    if test.steps.is_empty() {
        let fault = Fault::at(root, "the test has no steps, so it cannot pass").with_hint("List them under `steps`.");
        return Err(Fault { line: root.line.max(u64::from(test.source != "steps")), ..fault });
    }
    Ok(())
}

fn default_value((name, value): &(String, Node)) -> Result<(String, String)> {
    if !values::is_name(name) || values::BUILT_IN.contains(&name.as_str()) {
        return Err(Fault::at(value, format!("`{name:.80}` cannot be a value's name"))
            .with_hint("Use letters, digits and _, and none of board, round and session."));
    }
    Ok((name.clone(), node::text(value, name)?.into()))
}

fn steps(list: &Node, title: &str, tools: &Tools) -> Result<Vec<Step>> {
    let items = match &list.value {
        Value::Null => return Ok(Vec::new()),
        Value::List(items) => items,
        _ => return Err(Fault::at(list, format!("each {title} must start with a dash"))),
    };
    limits::check("the number of steps", items.len() as u64, MAX_STEPS)
        .map_err(|error| Fault { line: list.line, error })?;
    let step = |(number, item): (usize, &Node)| {
        let title = format!("{title} {number}");
        Step::read(item, &title, tools).map_err(|fault| fault.within(&title))
    };
    (1..).zip(items).map(step).collect()
}
