//! `pty-*` and `proc-*`: programs whose answer to each line is read up to the next prompt.

use boardhand_api::Error;

use super::{
    arguments::{Message, NoArguments, arguments},
    built_in::BuiltIn,
    call::{ResultText, SlotCall},
    group::ToolGroup,
    processes::{PROCESS, Read},
};
use crate::pty_server::{
    journal::journal,
    slots::{Action, Program, SlotTarget},
};

const PTY: ToolGroup = ToolGroup {
    journal: journal!("pms-infrastructure"),
    already_open: "pty is already connected.",
    not_open: "pty is not started.",
    ..PROCESS
};
const PIPES: ToolGroup = ToolGroup { journal: journal!("pms-infra-procspawn"), ..PROCESS };

/// This tool runs only if the user's list of tools names it.
pub const UNLISTED: &str = "proc-winpty";

const SSH_PROMPTS: &[&str] = &[")?", "password:"];
const TELNET_PROMPTS: &[&str] = &["login:", "Password:"];
const PLINK_PROMPTS: &[&str] = &["login:", "login as:", "Password:", "password:"];

const CMD_SETUP: &str = "chcp 65001 >nul & prompt $P$G$G$G";
const POWERSHELL_SETUP: &str = "[Console]::InputEncoding = [Console]::OutputEncoding = $OutputEncoding = \
    [Text.UTF8Encoding]::new($false); function global:prompt { 'PS ' + $PWD + '>>>' }";

arguments! {
    Command {
        /// The program, as `agentAllowedCmds` names it.
        command: String,
        /// Its arguments, one word each.
        arguments: Option<Vec<String>>,
    }
    Words {
        /// The program's arguments, one word each.
        arguments: Vec<String>,
    }
    Project {
        /// The project's folder, in which it runs.
        project_dir: String,
        /// More arguments, one word each.
        arguments: Option<Vec<String>>,
    }
    Ghci {
        /// The project's folder, in which it runs.
        project_dir: String,
        /// The source file to load.
        startup_file: Option<String>,
        /// Flags for GHC, such as -isrc.
        arguments: Option<Vec<String>>,
    }
}

pub fn tools() -> Vec<BuiltIn> {
    let on_terminal = |what| format!("Start {what} on a terminal, and return its output up to the first prompt.");
    let on_pipes = |what| format!("Start {what} on pipes, and return its output up to the first prompt.");
    vec![
        PTY.tool("pty-connect", &on_terminal("a program"), |it: Command| {
            start_on_terminal(program(&[&it.command], it.arguments.unwrap_or_default()), &[])
        }),
        PTY.tool("pty-bash", &on_terminal("bash"), |it: Words| {
            start_on_terminal(program(&["bash"], it.arguments), &[])
        }),
        PTY.tool("pty-ssh", &on_terminal("ssh"), |it: Words| {
            start_on_terminal(program(&["ssh"], it.arguments), SSH_PROMPTS)
        }),
        PTY.tool("pty-telnet", &on_terminal("telnet"), |it: Words| {
            start_on_terminal(program(&["telnet"], it.arguments), TELNET_PROMPTS)
        }),
        PTY.tool("pty-cabal", &on_terminal("`cabal repl`"), |it: Project| {
            haskell(&["cabal", "repl"], it.project_dir, it.arguments.unwrap_or_default())
        }),
        PTY.tool("pty-stack", &on_terminal("`stack repl`"), |it: Project| {
            haskell(&["stack", "repl"], it.project_dir, it.arguments.unwrap_or_default())
        }),
        PTY.tool("pty-ghci", &on_terminal("`ghc --interactive`"), |it: Ghci| {
            let file = it.startup_file.filter(|file| !file.is_empty());
            haskell(&["ghc", "--interactive"], it.project_dir, it.arguments.into_iter().flatten().chain(file).collect())
        }),
        PTY.tool(
            "pty-message",
            "Send a line to the program on the terminal, and return its output up to the next prompt.",
            |it: Message| it.ask("\n"),
        ),
        PTY.tool("pty-terminate", "End the program on the terminal, and all that it has started.", |_: NoArguments| {
            Ok(SlotCall(Action::Close, ResultText::First("pty teminated.".into())))
        }),
        PIPES.tool("proc-spawn", &on_pipes("a program"), |it: Command| {
            start(program(&[&it.command], it.arguments.unwrap_or_default()), &[])
        }),
        PIPES.tool("proc-cmd", &on_pipes("cmd.exe, set to UTF-8,"), |_: NoArguments| {
            start(program(&["cmd", "/D", "/K", CMD_SETUP], Vec::new()), &[">>>"])
        }),
        PIPES.tool("proc-ps", &on_pipes("PowerShell, set to UTF-8,"), powershell),
        PIPES.tool("proc-ssh", &on_pipes("`ssh -tt`"), |it: Words| {
            start(program(&["ssh", "-tt"], it.arguments), SSH_PROMPTS)
        }),
        PIPES.tool("proc-telnet", &on_pipes("`plink -telnet`"), |it: Words| {
            start(program(&["plink", "-telnet"], it.arguments), TELNET_PROMPTS)
        }),
        PIPES.tool("proc-plink", &on_pipes("plink"), |it: Words| {
            start(program(&["plink"], it.arguments), PLINK_PROMPTS)
        }),
        PIPES.tool(UNLISTED, &on_pipes("winpty"), |it: Words| start(program(&["winpty"], it.arguments), &[])),
        PIPES.tool(
            "proc-message",
            "Send a line to the program on pipes, and return its output up to the next prompt.",
            |it: Message| it.ask("\n"),
        ),
        PIPES.tool(
            "proc-read",
            "Take the unread output of the program on pipes. Empty if none comes within 100 ms.",
            Read::call,
        ),
        PIPES.tool("proc-write", "Send a line to the program on pipes, and wait for nothing.", Message::write),
        PIPES.tool("proc-terminate", "End the program on pipes, and all that it has started.", |_: NoArguments| {
            SlotCall::close("process is teminated.")
        }),
    ]
}

/// `command` is the program and the tool's own arguments.
fn program(command: &[&str], arguments: Vec<String>) -> Program {
    let mut words = command.iter().map(|&word| word.to_owned());
    Program { names: Vec::from_iter(words.next()), own_arguments: words.collect(), arguments, ..Program::default() }
}

fn start_on_terminal(program: Program, prompts: &'static [&'static str]) -> Result<SlotCall, Error> {
    start(Program { has_terminal: true, ..program }, prompts)
}

/// On pipes, unless `program` asks for a terminal.
fn start(program: Program, prompts: &'static [&'static str]) -> Result<SlotCall, Error> {
    SlotCall::open_to_prompt(SlotTarget::Program(program), "", prompts)
}

fn haskell(command: &[&str], folder: String, arguments: Vec<String>) -> Result<SlotCall, Error> {
    start_on_terminal(Program { cwd: Some(folder), ..program(command, arguments) }, &[])
}

fn powershell(_: NoArguments) -> Result<SlotCall, Error> {
    let mut shell = program(&["powershell", "-NoLogo", "-NoExit", "-Command", POWERSHELL_SETUP], Vec::new());
    shell.names.push("pwsh".into());
    start(shell, &[">>>"])
}
