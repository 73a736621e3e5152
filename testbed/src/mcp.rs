//! An MCP client on stdio, which shares no code with the server that it tests.

use std::collections::VecDeque;
use std::fmt;
use std::io::{BufRead, BufReader, Write};
use std::ops::Deref;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

/// Only a failing test waits this long, so it can allow for a badly overloaded machine.
const PATIENCE: Duration = Duration::from_secs(240);

/// Methods panic when the server breaks the protocol. Dropping the client closes the server's stdin.
pub struct Client {
    server: Child,
    lines: Receiver<String>,
    /// Messages that came while another was awaited.
    unclaimed: VecDeque<Value>,
    last_id: u64,
}

/// What a tool has answered in `--json` form.
#[derive(Clone)]
pub struct Reply(Value);

impl Client {
    /// Starts the server, and says nothing yet.
    pub fn spawn(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("the server starts");
        let (stdout, (sender, lines)) = (BufReader::new(server.stdout.take().unwrap()), channel());
        thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { server, lines, unclaimed: VecDeque::new(), last_id: 0 }
    }

    pub fn start(command: &mut Command) -> Self {
        let mut client = Self::spawn(command);
        client.initialize("2025-06-18");
        client
    }

    pub fn initialize(&mut self, revision: &str) -> Value {
        let client = json!({"name": "test", "version": "0"});
        let params = json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": client});
        let answer = self.request("initialize", params);
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        answer["result"].clone()
    }

    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.server.try_wait().is_ok_and(|status| status.is_none())
    }

    /// Writes one line, whatever it holds.
    pub fn send(&mut self, line: impl fmt::Display) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).expect("the server reads");
    }

    /// The first message that `is_wanted`. Anything on stdout that is not JSON fails the test.
    #[track_caller]
    pub fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unclaimed.iter().position(&is_wanted) {
                return self.unclaimed.remove(at).unwrap();
            }
            let line = self.lines.recv_timeout(PATIENCE).expect("the server answers");
            self.unclaimed.push_back(serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}")));
        }
    }

    /// What has been received and not asked for.
    pub fn unclaimed(&self) -> &VecDeque<Value> {
        &self.unclaimed
    }

    /// Sends a request, and returns its id.
    pub fn ask(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params);
        self.receive(|message| message["id"] == id)
    }

    /// Calls a tool without waiting; [`finish`](Self::finish) gives its reply.
    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn finish(&mut self, id: u64) -> Reply {
        let answer = self.receive(|message| message["id"] == id);
        let reply = &answer["result"]["structuredContent"];
        assert!(reply.is_object(), "no structured reply: {answer}");
        assert_eq!(answer["result"]["isError"], reply.get("error").is_some(), "{answer}");
        Reply(reply.clone())
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        let id = self.begin(tool, arguments);
        self.finish(id)
    }

    /// Runs a command on the default board.
    #[track_caller]
    pub fn run(&mut self, command: &str) -> Reply {
        self.call("console_run", json!({"command": command, "timeout_ms": 60_000}))
    }

    #[track_caller]
    pub fn run_in(&mut self, session: &str, command: &str) -> Reply {
        self.call("console_run", json!({"session": session, "command": command, "timeout_ms": 60_000}))
    }

    /// Brings the default board to `state`.
    #[track_caller]
    pub fn enter(&mut self, state: &str) -> Reply {
        self.call("board_enter", json!({"state": state, "timeout_ms": 120_000}))
    }

    /// Waits for `pattern` on the default board.
    #[track_caller]
    pub fn wait_for(&mut self, pattern: &str) -> Reply {
        self.call("console_wait", json!({"pattern": pattern, "timeout_ms": 120_000})).has(json!({"status": "matched"}))
    }

    /// Takes events until one of this type has come.
    #[track_caller]
    pub fn await_event(&mut self, kind: &str) -> Value {
        loop {
            let news = self.call("board_events", json!({"wait_ms": 120_000})).has(json!({"status": "done"}));
            if let Some(event) = news["events"].as_array().unwrap().iter().find(|event| event["type"] == kind) {
                return event.clone();
            }
        }
    }

    /// Ends the server with no chance to tidy up.
    pub fn kill(&mut self) {
        self.server.kill().expect("the server is our child");
        self.leave();
    }

    /// Closes the server's stdin, and waits until it has exited.
    pub fn leave(&mut self) -> ExitStatus {
        self.server.wait().expect("the server is our child")
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.leave();
    }
}

impl Reply {
    /// Asserts that each field of `expected` is in the reply. A null asks for a field's absence.
    #[track_caller]
    pub fn has(self, expected: Value) -> Self {
        assert!(includes(&self.0, &expected), "expected {expected}\nin {self}");
        self
    }

    /// Asserts that a command ran, and what came of it.
    #[track_caller]
    pub fn gives(self, output: &str, exit_code: i32) -> Self {
        self.has(json!({"status": "done", "executed": "yes", "output": output, "exit_code": exit_code}))
    }

    #[track_caller]
    pub fn fails(self, code: &str) -> Self {
        self.has(json!({"error": {"code": code}}))
    }

    /// Asserts that `field`, or some text within it, holds `text`.
    #[track_caller]
    pub fn mentions(self, field: &str, text: &str) -> Self {
        assert!(mentions(&self.0[field], text), "expected {text:?} under `{field}`\nin {self}");
        self
    }

    /// The same with another value for `field`.
    pub fn with(&self, field: &str, value: Value) -> Self {
        let mut reply = self.clone();
        reply.0[field] = value;
        reply
    }

    pub fn output(&self) -> &str {
        self.0["output"].as_str().unwrap_or_default()
    }
}

fn includes(actual: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => fields.iter().all(|(name, expected)| includes(&actual[name], expected)),
        _ => actual == expected,
    }
}

fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::String(whole) => whole.contains(text),
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, text)),
        _ => false,
    }
}

impl Deref for Reply {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:.6000}", self.0.to_string())
    }
}
