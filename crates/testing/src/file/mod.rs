//! A test as its file gives it.

mod check;
mod expect;
mod node;
mod read;
mod schema;
mod step;

use std::{io::Read, path::Path, sync::Arc};

use boardhand_api::{Code, Error};
use boardhand_config::yaml;
use boardhand_lab::{Caller, Lab, files, limits};
use serde_json::Value;

pub use self::schema::schema;
pub(crate) use self::{
    expect::{AlertPattern, ExitCodes, Expect, WantedTests, number},
    step::Step,
};
use crate::tools::Tools;

const VERSION: u64 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_STEPS: u64 = 1000;

pub struct Test {
    pub name: String,
    /// The file, for messages.
    source: String,
    pub board: Option<String>,
    /// The defaults of its values.
    values: Vec<(String, String)>,
    pub(crate) ignored_alerts: Vec<AlertPattern>,
    pub(crate) steps: Vec<Step>,
    pub(crate) cleanup: Vec<Step>,
    pub(crate) tools: Arc<Tools>,
}

impl Test {
    /// Reads a file that the caller's policy lets it read.
    pub fn load(lab: &Lab, caller: &Caller, path: &Path, tools: &Arc<Tools>) -> Result<Self, Error> {
        let source = path.display().to_string();
        let unreadable = |why: &dyn std::fmt::Display, code| {
            Error::new(code, format!("cannot read the test {source}: {why}"))
                .with_hint("Check its path; a relative one starts at the working directory.")
        };
        let mut bytes = Vec::new();
        let opened = lab.open_to_read(caller, path)?;
        opened.and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)).map_err(|error| {
            unreadable(&error, if error.kind() == std::io::ErrorKind::NotFound { Code::NotFound } else { Code::Io })
        })?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            let why = format!("it is over the limit of {} KiB", MAX_FILE_BYTES >> 10);
            return Err(unreadable(&why, Code::LimitExceeded).with_hint("Split it into several."));
        }
        let (text, _) =
            files::decode(&bytes).map_err(|error| unreadable(&error.message, error.code).with_hint(error.hint))?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        read::test(&parse(&text, path)?, &name, &source, tools)
    }

    /// From a tool's arguments. One text in place of the steps is YAML: their list, or a whole file.
    pub(crate) fn inline(steps: Vec<Value>, cleanup: Vec<Value>, tools: &Arc<Tools>) -> Result<Self, Error> {
        let list = |items: Vec<Value>| match &items[..] {
            [Value::String(text)] if text.contains(':') => parse(text, Path::new("steps")),
            _ => Ok(node::from_json(items.into())),
        };
        let root = match list(steps)? {
            whole @ yaml::Node { value: yaml::Value::Map(_), .. } if cleanup.is_empty() => whole,
            steps => {
                let entries = vec![("steps".into(), steps), ("cleanup".into(), list(cleanup)?)];
                yaml::Node { line: 0, value: yaml::Value::Map(entries) }
            }
        };
        read::test(&root, "steps", "steps", tools)
    }

    /// The alerts that are no crash in `step`.
    pub(crate) fn allowed_alerts<'a>(&'a self, step: &'a Step) -> Vec<&'a AlertPattern> {
        [&step.expect.alerts, &step.expect.ignored_alerts, &self.ignored_alerts].into_iter().flatten().collect()
    }

    pub(crate) fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().chain(&self.cleanup)
    }
}

fn parse(text: &str, path: &Path) -> Result<yaml::Node, Error> {
    limits::check("the test's length in bytes", text.len() as u64, MAX_FILE_BYTES)?;
    yaml::parse(text, path).map_err(|error| Error::invalid(error.to_string()).with_hint(error.hint()))
}
