//! The tools that steps call, and their replies in one form.

use std::sync::Arc;

use async_trait::async_trait;
use boardhand_api::{Code, Error, Note, OperationResult, Reader, Reason, Reply, Status};
use boardhand_lab::{Caller, Lab, Operation};
use boardhand_session::Executed;
use boardhand_toolset::arguments;
use boardhand_triage::{State, TestResults};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

pub(crate) type Arguments = Map<String, Value>;
pub(crate) type Wording = &'static (dyn Reader + Sync);
/// Why the caller may not use the tool of this name.
pub type Obstacle = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;
type Prepare = Box<dyn Fn(Arguments) -> Result<Box<dyn Call>, Error> + Send + Sync>;

pub struct Tools {
    pub all: Vec<Arc<StepTool>>,
    /// Words the hints of errors.
    pub wording: Wording,
    pub obstacle: Obstacle,
}

pub struct StepTool {
    pub(crate) name: String,
    pub(crate) operation: &'static str,
    pub(crate) kind: Kind,
    pub(crate) description: String,
    pub(crate) schema: Arc<Arguments>,
    prepare: Prepare,
}

/// What a tool does, as far as that matters to a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Open,
    Run,
    Send,
    Wait,
    Control,
    Close,
    Enter,
    Power,
    Flash,
    Transfer,
    Inspect,
    DebugRun,
    DebugCommand,
    Bus,
    /// It only looks at what a session has kept.
    Look,
    /// It looks at the whole lab.
    List,
}

impl Kind {
    /// `None` for an operation that makes no sense as a step.
    fn of(operation: &str) -> Option<Self> {
        Some(match operation {
            "open" => Self::Open,
            "run" => Self::Run,
            "send" => Self::Send,
            "wait" => Self::Wait,
            "control" => Self::Control,
            "close" => Self::Close,
            "enter" => Self::Enter,
            "power" => Self::Power,
            "flash" => Self::Flash,
            "transfer" => Self::Transfer,
            "debug-inspect" => Self::Inspect,
            "debug-run" => Self::DebugRun,
            "debug-command" => Self::DebugCommand,
            "bus" => Self::Bus,
            "read" | "boots" => Self::Look,
            "list" => Self::List,
            _ => return None,
        })
    }

    /// Whether it starts the board anew from outside, whatever state that is in.
    pub(crate) fn is_power_job(self) -> bool {
        matches!(self, Self::Power | Self::Flash)
    }
}

impl StepTool {
    /// `None` if a test cannot call it. `convert` makes its operation from its arguments.
    pub fn new<A, O>(name: &str, description: &str, schema: Arc<Arguments>, convert: fn(A) -> O) -> Option<Self>
    where
        A: DeserializeOwned + 'static,
        O: Operation<Output: Serialize>,
    {
        let prepare = Box::new(move |given| Ok(Box::new(convert(arguments::parse(given)?)) as Box<dyn Call>));
        let (name, description) = (name.into(), description.into());
        Some(Self { name, operation: O::NAME, kind: Kind::of(O::NAME)?, description, schema, prepare })
    }

    pub(crate) fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.schema.get("properties").and_then(Value::as_object).into_iter().flatten()
    }

    /// The argument that names the board or its session.
    pub(crate) fn target_argument(&self) -> Option<&'static str> {
        ["session", "board", "target"].into_iter().find(|name| self.properties().any(|(own, _)| own == name))
    }

    /// `given` has the types of the schema, and may hold arguments that only the runner knows.
    pub(crate) fn prepare(&self, given: Arguments) -> Result<Box<dyn Call>, Error> {
        (self.prepare)(given)
    }
}

#[async_trait]
pub(crate) trait Call: Send {
    fn check(&self, lab: &Lab, caller: &Caller) -> Result<(), Error>;

    async fn call(self: Box<Self>, lab: &Lab, caller: &Caller, wording: Wording) -> Answer;
}

#[async_trait]
impl<O: Operation<Output: Serialize>> Call for O {
    fn check(&self, lab: &Lab, caller: &Caller) -> Result<(), Error> {
        lab.check(caller, self)
    }

    async fn call(self: Box<Self>, lab: &Lab, caller: &Caller, wording: Wording) -> Answer {
        Answer::of(lab.call(caller, *self).await, wording)
    }
}

/// Any tool's reply, with its secrets masked.
#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) session: Option<String>,
    pub(crate) status: Option<Status>,
    pub(crate) state: Option<State>,
    pub(crate) error: Option<Error>,
    pub(crate) notes: Vec<Note>,
    pub(crate) facts: Facts,
    /// The fault at which a debugger has found its target.
    pub(crate) fault: Option<String>,
    pub(crate) output: String,
    /// The kernel's lines, and what a debugger or a bus has answered.
    pub(crate) lines: Vec<String>,
}

/// The fields that the results of several tools share.
#[derive(Default, Deserialize)]
pub(crate) struct Facts {
    pub(crate) reason: Option<Reason>,
    pub(crate) exit_code: Option<i32>,
    pub(crate) program_output: Option<String>,
    pub(crate) failed: Option<bool>,
    pub(crate) executed: Option<Executed>,
    pub(crate) tests: Option<TestResults>,
    pub(crate) last_shown: Option<String>,
    pub(crate) final_newline: Option<bool>,
    pub(crate) lost_bytes: Option<u64>,
    pub(crate) output_unchecked: Option<bool>,
}

impl Answer {
    fn of(reply: Reply<impl OperationResult + Serialize>, wording: Wording) -> Self {
        let (text, facts) = (reply.text(wording), json!(reply.result));
        Self::new(reply.map(drop), facts, text.output, text.listing)
    }

    fn new(reply: Reply<()>, facts: Value, output: String, listing: Vec<String>) -> Self {
        let Reply { session, status, state, error, notes, kernel, stop, .. } = reply;
        let mut facts: Facts = serde_json::from_value(facts).unwrap_or_default();
        facts.exit_code = facts.exit_code.or(stop.as_ref().and_then(|stop| stop.exit_code));
        let fault = stop.as_ref().filter(|stop| stop.fault.is_some() || stop.signal.is_some());
        let fault = fault.and_then(|stop| stop.lines().into_iter().next());
        let output = output + if facts.final_newline == Some(true) { "\n" } else { "" };
        let lines = kernel.iter().map(ToString::to_string).chain(listing).collect();
        Self { session, status, state, error, notes, facts, fault, output, lines }
    }

    pub(crate) fn not_run(error: Error) -> Self {
        Self {
            error: Some(error),
            facts: Facts { executed: Some(Executed::No), ..Facts::default() },
            ..Self::default()
        }
    }

    /// This and the reply to a further wait, as one.
    pub(crate) fn followed_by(self, mut later: Self) -> Self {
        later.facts.lost_bytes = later.facts.lost_bytes.or(self.facts.lost_bytes);
        Self { output: self.output + &later.output, lines: [self.lines, later.lines].concat(), ..later }
    }

    /// Whether its link has gone while it was at work.
    pub(crate) fn has_lost_link(&self) -> bool {
        let is_disconnected = self.error.as_ref().is_some_and(|error| error.code == Code::Disconnected);
        is_disconnected && self.facts.executed != Some(Executed::No)
    }

    /// What `expect` looks at.
    pub(crate) fn text(&self) -> String {
        let output = self.output.strip_suffix('\n').unwrap_or(&self.output);
        let parts = [output].into_iter().filter(|it| !it.is_empty()).chain(self.lines.iter().map(String::as_str));
        Vec::from_iter(parts).join("\n")
    }
}

#[cfg(test)]
impl Tools {
    pub(crate) fn none() -> Self {
        struct Silent;
        impl Reader for Silent {
            fn advice(&self, _: &boardhand_api::Hint) -> Option<String> {
                None
            }
        }
        Self { all: Vec::new(), wording: &Silent, obstacle: Box::new(|_| None) }
    }
}
