//! `agent-proc-*`: a program whose output the agent reads and judges itself.

use std::{collections::BTreeMap, sync::Arc};

use boardhand_lab::{
    Error,
    slots::{Form, Place, Program},
};
use serde_json::json;

use super::family::{Call, Family, Nothing, READ_WAIT_MS, Says, Text, arguments};
use crate::mcp::{Door, Tool};

const MAX_READ_BYTES: u32 = 4096;

pub const PROCESS: Family = Family {
    name: "pms-infra-agent-process",
    busy: "process is already running.",
    idle: "process is not started.",
    down: |cause| format!("process is not running: {cause}"),
};

arguments! {
    Run {
        /// The program, as `agentAllowedCmds` names it.
        command: String,
        /// Its arguments, one word each. No shell reads them.
        arguments: Option<Vec<String>>,
        /// Variables to add to its environment.
        environment: Option<BTreeMap<String, String>>,
        /// Give it a terminal of 80x24, as ssh, sudo and most REPLs want. Default false.
        pty: Option<bool>,
    }
    pub Read {
        /// The most bytes to take, up to 4096.
        arguments: u32,
    }
}

pub fn tools(door: &Arc<Door>) -> Vec<Tool> {
    vec![
        PROCESS.tool(
            door,
            "agent-proc-run",
            "Start a program on pipes, with its stderr merged into its output, and return at once. Go on with \
             agent-proc-read and agent-proc-write.",
            run,
        ),
        PROCESS.tool(
            door,
            "agent-proc-read",
            "Take the program's unread output, without escape sequences. Empty if none comes within 100 ms. Once all \
             is read, the second block tells if it has exited.",
            Read::call,
        ),
        PROCESS.tool(door, "agent-proc-write", "Send text to the program's input.", |it: Text| it.write("success")),
        PROCESS.tool(door, "agent-proc-terminate", "End the program and all that it has started.", |_: Nothing| {
            Call::close("process is terminated.")
        }),
    ]
}

fn run(Run { command, arguments, environment, pty, .. }: Run) -> Result<Call, Error> {
    let (arguments, env) = (arguments.unwrap_or_default(), environment.unwrap_or_default());
    let echo = json!({"command": command, "arguments": arguments, "environment": env}).to_string();
    let program =
        Program { names: vec![command], arguments, env, has_terminal: pty == Some(true), ..Program::default() };
    Call::open_raw(Place::Program(program), READ_WAIT_MS, Says::First(echo))
}

impl Read {
    pub fn call(self) -> Result<Call, Error> {
        Call::read(self.arguments.min(MAX_READ_BYTES), Form::Plain)
    }
}
