//! `agent-proc-*`: a program whose output the agent reads and judges itself.

use std::collections::BTreeMap;

use boardhand_api::Error;
use serde_json::json;

use super::{
    arguments::{NoArguments, Text, arguments},
    built_in::BuiltIn,
    call::{ResultText, SlotCall},
    group::ToolGroup,
};
use crate::pty_server::{
    journal::journal,
    slots::{Program, READ_WAIT, ReadFormat, SlotTarget},
};

const MAX_READ_BYTES: u32 = 4096;

pub const PROCESS: ToolGroup = ToolGroup {
    journal: journal!("pms-infra-agent-process"),
    already_open: "process is already running.",
    not_open: "process is not started.",
    link_down: |cause| format!("process is not running: {cause}"),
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

pub fn tools() -> Vec<BuiltIn> {
    vec![
        PROCESS.tool(
            "agent-proc-run",
            "Start a program on pipes, with its stderr merged into its output, and return at once. Go on with \
             agent-proc-read and agent-proc-write.",
            run,
        ),
        PROCESS.tool(
            "agent-proc-read",
            "Take the program's unread output, without escape sequences. Empty if none comes within 100 ms. Once all \
             is read, the second block tells if it has exited.",
            Read::call,
        ),
        PROCESS.tool("agent-proc-write", "Send text to the program's input.", |it: Text| it.write("success")),
        PROCESS.tool("agent-proc-terminate", "End the program and all that it has started.", |_: NoArguments| {
            SlotCall::close("process is terminated.")
        }),
    ]
}

fn run(Run { command, arguments, environment, pty, .. }: Run) -> Result<SlotCall, Error> {
    let (arguments, env) = (arguments.unwrap_or_default(), environment.unwrap_or_default());
    let echo = json!({"command": command, "arguments": arguments, "environment": env}).to_string();
    let program =
        Program { names: vec![command], arguments, env, has_terminal: pty == Some(true), ..Program::default() };
    SlotCall::open_raw(SlotTarget::Program(program), READ_WAIT, ResultText::First(echo))
}

impl Read {
    pub fn call(self) -> Result<SlotCall, Error> {
        SlotCall::read(self.arguments.min(MAX_READ_BYTES), ReadFormat::Plain)
    }
}
