//! Starting a test, or drafting one, as an operation.

use std::{io::Write, path::Path, sync::Arc};

use async_trait::async_trait;
use boardhand_api::{Code, Error, Masked, OperationResult, Output, Reply, TestRun, Verdict, text::Parts};
use boardhand_console::Secrets;
use boardhand_lab::{Context, Lab, Operation, follow_test, limits};
use schemars::{JsonSchema, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::skip_serializing_none;

use crate::{Draft, Options, Runner, Test, Tools, draft};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TestRequest {
    /// A test in YAML.
    pub file: Option<String>,
    /// Or steps, as {"{run}": {"command": "t"}, "expect": {"match": "t=(\\d+)", "between": [20, 30]}}. Also in expect: exit_code, status, contains, not_contains, max_ms, alert.
    #[serde(skip_serializing)]
    #[schemars(schema_with = "steps", default)]
    pub steps: Option<Vec<Value>>,
    /// Steps that always follow.
    #[serde(skip_serializing)]
    #[schemars(schema_with = "steps", default)]
    pub cleanup: Option<Vec<Value>>,
    /// Default: the test's.
    pub board: Option<String>,
    /// Rounds.
    pub repeat: Option<u64>,
    /// Repeat until one fails, and leave the board so.
    pub until_fail: Option<bool>,
    /// Instead, make a test of the calls so far, and save it as `file`.
    pub draft: Option<bool>,
    /// Ends the wait only. Default 45000.
    pub timeout_ms: Option<u64>,
}

fn steps(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    json_schema!({"type": "array", "items": {"type": "object"}})
}

#[derive(Serialize)]
pub struct StartTest {
    #[serde(flatten)]
    pub request: TestRequest,
    /// For the run, which outlasts the call.
    #[serde(skip)]
    pub lab: Arc<Lab>,
    #[serde(skip)]
    pub tools: Arc<Tools>,
}

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct TestResult {
    #[serde(flatten)]
    pub run: Option<Masked<TestRun>>,
    /// A drafted test.
    pub output: Option<Masked>,
    /// The file that it was written to.
    pub saved_to: Option<Masked>,
}

#[async_trait]
impl Operation for StartTest {
    const NAME: &'static str = "test";
    type Output = TestResult;

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<TestResult>, Error> {
        let Self { request, lab, tools } = self;
        let TestRequest { file, steps, cleanup, board, repeat, until_fail, draft, timeout_ms } = request;
        let timeout = limits::wait("timeout_ms", timeout_ms.unwrap_or(45_000))?;
        let test = match (file, steps, cleanup) {
            (file, None, None) if draft == Some(true) => return save_draft(cx, &lab, &tools, board, file),
            _ if draft == Some(true) => return Err(Error::invalid("`draft` takes no steps: it makes them")),
            (Some(file), None, None) => Test::load(&lab, cx.caller, Path::new(&file), &tools)?,
            (None, Some(steps), cleanup) => Test::inline(steps, cleanup.unwrap_or_default(), &tools)?,
            _ => return Err(Error::invalid("give either `file`, or `steps` with any `cleanup`")),
        };
        let board = test.board_to_use(&lab, board.as_deref())?;
        let options = Options { repeat, until_fail: until_fail == Some(true), ..Options::default() };
        let runner = Runner::new(&lab, cx.caller, Arc::new(test), &board, options)?;
        let job = runner.job();
        tokio::spawn(runner.run(false, |_| {}));
        let reply = follow_test(cx, &job, timeout).await;
        Ok(reply.map(|report| TestResult { run: report.test.map(|run| *run), ..TestResult::default() }))
    }

    fn refused() -> TestResult {
        let run = TestRun { verdict: Some(Verdict::Error), ..TestRun::default() };
        TestResult { run: Some(Masked::new(run, &Secrets::default())), ..TestResult::default() }
    }
}

fn save_draft(
    cx: &Context<'_>,
    lab: &Lab,
    tools: &Tools,
    board: Option<String>,
    file: Option<String>,
) -> Result<Reply<TestResult>, Error> {
    let drafted = tokio::task::block_in_place(|| draft(lab, cx.caller, board.as_deref(), None, tools));
    let Draft { mut yaml, remarks } = drafted?;
    let (secrets, mut result) = (cx.secrets(), TestResult::default());
    if let Some(file) = file {
        let (mut file, path) = cx.authority().files(&cx.caller.cwd, &cx.config).create(Path::new(&file))?;
        file.write_all(yaml.as_bytes()).map_err(|error| {
            Error::new(Code::Io, format!("cannot write {}: {error}", path.display())).with_hint("Check the disk.")
        })?;
        result.saved_to = Some(Masked::new(path.display().to_string(), &secrets));
    }
    // Half a test would still run, and so must not be handed out.
    if yaml.len() > limits::REPLY_CHARS {
        if result.saved_to.is_none() {
            return Err(Error::new(Code::LimitExceeded, "the draft is too long for a reply").with_hint("Give `file`."));
        }
        yaml.clear();
    }
    result.output = Output::of(yaml, &secrets).text.filter(|yaml| !yaml.is_empty());
    Ok(Reply::done(result).with_notes(remarks))
}

impl OperationResult for TestResult {
    fn describe(&self, parts: &mut Parts) {
        self.run.iter().for_each(|run| run.describe(parts));
        parts.before_notes.extend(self.saved_to.iter().map(|path| format!("saved to {path}")));
        parts.output = self.output.as_ref().map(ToString::to_string).unwrap_or_default();
    }
}
