//! What is served over HTTP: MCP, the guard in front of it, and the console's back end.

mod browser;
mod clients;
mod console;
#[cfg(target_os = "linux")]
mod debugger;
mod guard;
mod http;

use std::{
    io::{BufRead, BufReader, Read},
    net::TcpStream,
    process::{Child, ChildStderr, Stdio},
};

use serde_json::{Value, json};

use self::http::{Answer, Site};
use crate::rig::Home;

const STATELESS: &str = "2026-07-28";

/// `boardhand serve` on a free port, replying in JSON.
struct Served {
    site: Site,
    process: Child,
    stderr: BufReader<ChildStderr>,
    home: Home,
}

impl Served {
    fn new(config: &str) -> Self {
        Self::with(Home::new(config), &[])
    }

    fn with(home: Home, flags: &[&str]) -> Self {
        let mut command = home.command();
        command.args(["--json", "serve", "--listen", "0"]).args(flags).stdin(Stdio::null()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut stderr = BufReader::new(process.stderr.take().unwrap());
        let line = (&mut stderr).lines().map(Result::unwrap).find(|line| line.contains("http://"));
        Self { site: Site::named_in(&line.expect("it says where it is")), process, stderr, home }
    }

    /// Ends it as a service is ended. Returns what else it has said.
    fn stop(&mut self) -> String {
        let pid = rustix::process::Pid::from_child(&self.process);
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        assert!(self.process.wait().unwrap().success());
        let mut said = String::new();
        self.stderr.read_to_string(&mut said).unwrap();
        said
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// An MCP client.
struct Agent<'a> {
    site: &'a Site,
    path: String,
    name: String,
    revision: &'static str,
    handshake: Option<String>,
}

impl<'a> Agent<'a> {
    fn new(site: &'a Site, name: &str, revision: &'static str) -> Self {
        Self::at(site, "/mcp", name, revision)
    }

    fn at(site: &'a Site, path: &str, name: &str, revision: &'static str) -> Self {
        let mut agent = Self { site, path: path.into(), name: name.into(), revision, handshake: None };
        if revision != STATELESS {
            let client = json!({"name": name, "version": "0"});
            let params = json!({"protocolVersion": revision, "capabilities": {}, "clientInfo": client});
            let answer = agent.request("initialize", params);
            assert_eq!(answer.json()["result"]["protocolVersion"], revision);
            agent.handshake = answer.header("mcp-session-id").map(Into::into);
            assert_eq!(agent.post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).status, 202);
        }
        agent
    }

    fn headers(&self) -> Vec<(&str, &str)> {
        let accepted = [("Accept", "application/json, text/event-stream"), ("Content-Type", "application/json")];
        let revision = ("MCP-Protocol-Version", self.revision);
        accepted
            .into_iter()
            .chain([revision])
            .chain(self.handshake.as_deref().map(|id| ("Mcp-Session-Id", id)))
            .collect()
    }

    fn post(&self, message: &Value) -> Answer {
        self.site.ask("POST", &self.path, &self.headers_for(message), &message.to_string())
    }

    /// Sends a request, and leaves its answer to be read as it comes.
    fn begin(&self, method: &str, params: Value) -> BufReader<TcpStream> {
        let message = self.message(method, params);
        self.site.stream("POST", &self.path, &self.headers_for(&message), &message.to_string())
    }

    fn headers_for<'b>(&'b self, message: &'b Value) -> Vec<(&'b str, &'b str)> {
        let mut headers = self.headers();
        if self.revision == STATELESS {
            headers.extend(message["method"].as_str().map(|method| ("Mcp-Method", method)));
            headers.extend(message["params"]["name"].as_str().map(|name| ("Mcp-Name", name)));
        }
        headers
    }

    fn request(&self, method: &str, params: Value) -> Answer {
        self.post(&self.message(method, params))
    }

    fn message(&self, method: &str, mut params: Value) -> Value {
        if self.revision == STATELESS {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientInfo": {"name": self.name, "version": "0"},
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    }

    #[track_caller]
    fn call(&self, tool: &str, arguments: Value) -> Value {
        let answer = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let reply = answer.json()["result"]["structuredContent"].take();
        assert!(reply.is_object(), "no structured reply: {}", answer.body);
        reply
    }

    #[track_caller]
    fn run(&self, command: &str) -> Value {
        self.call("console_run", json!({"session": "shell", "command": command, "timeout_ms": 120_000}))
    }
}
