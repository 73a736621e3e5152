//! `pty-*` and `proc-*`: programs that are spoken to from prompt to prompt.

use std::sync::Arc;

use boardhand_lab::{
    Error,
    slots::{Action, Place, Program},
};

use super::{
    UNLISTED,
    family::{Call, Family, Message, Nothing, Says, arguments},
    processes::{PROCESS, Read},
};
use crate::mcp::{Door, Tool};

const PTY: Family =
    Family { name: "pms-infrastructure", busy: "pty is already connected.", idle: "pty is not started.", ..PROCESS };
const PIPES: Family = Family { name: "pms-infra-procspawn", ..PROCESS };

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

pub fn tools(door: &Arc<Door>) -> Vec<Tool> {
    let on_terminal = |what| format!("Start {what} on a terminal, and return its output up to the first prompt.");
    let on_pipes = |what| format!("Start {what} on pipes, and return its output up to the first prompt.");
    vec![
        PTY.tool(door, "pty-connect", &on_terminal("a program"), |it: Command| {
            start_on_terminal(program(&[&it.command], it.arguments.unwrap_or_default()), &[])
        }),
        PTY.tool(door, "pty-bash", &on_terminal("bash"), |it: Words| {
            start_on_terminal(program(&["bash"], it.arguments), &[])
        }),
        PTY.tool(door, "pty-ssh", &on_terminal("ssh"), |it: Words| {
            start_on_terminal(program(&["ssh"], it.arguments), SSH_PROMPTS)
        }),
        PTY.tool(door, "pty-telnet", &on_terminal("telnet"), |it: Words| {
            start_on_terminal(program(&["telnet"], it.arguments), TELNET_PROMPTS)
        }),
        PTY.tool(door, "pty-cabal", &on_terminal("`cabal repl`"), |it: Project| {
            haskell(&["cabal", "repl"], it.project_dir, it.arguments.unwrap_or_default())
        }),
        PTY.tool(door, "pty-stack", &on_terminal("`stack repl`"), |it: Project| {
            haskell(&["stack", "repl"], it.project_dir, it.arguments.unwrap_or_default())
        }),
        PTY.tool(door, "pty-ghci", &on_terminal("`ghc --interactive`"), |it: Ghci| {
            let file = it.startup_file.filter(|file| !file.is_empty());
            haskell(&["ghc", "--interactive"], it.project_dir, it.arguments.into_iter().flatten().chain(file).collect())
        }),
        PTY.tool(
            door,
            "pty-message",
            "Send a line to the program on the terminal, and return its output up to the next prompt.",
            |it: Message| it.ask("\n"),
        ),
        PTY.tool(
            door,
            "pty-terminate",
            "End the program on the terminal, and all that it has started.",
            |_: Nothing| Ok(Call(Action::Close, Says::First("pty teminated.".into()))),
        ),
        PIPES.tool(door, "proc-spawn", &on_pipes("a program"), |it: Command| {
            start(program(&[&it.command], it.arguments.unwrap_or_default()), &[])
        }),
        PIPES.tool(door, "proc-cmd", &on_pipes("cmd.exe, set to UTF-8,"), |_: Nothing| {
            start(program(&["cmd", "/D", "/K", CMD_SETUP], Vec::new()), &[">>>"])
        }),
        PIPES.tool(door, "proc-ps", &on_pipes("PowerShell, set to UTF-8,"), powershell),
        PIPES.tool(door, "proc-ssh", &on_pipes("`ssh -tt`"), |it: Words| {
            start(program(&["ssh", "-tt"], it.arguments), SSH_PROMPTS)
        }),
        PIPES.tool(door, "proc-telnet", &on_pipes("`plink -telnet`"), |it: Words| {
            start(program(&["plink", "-telnet"], it.arguments), TELNET_PROMPTS)
        }),
        PIPES.tool(door, "proc-plink", &on_pipes("plink"), |it: Words| {
            start(program(&["plink"], it.arguments), PLINK_PROMPTS)
        }),
        PIPES.tool(door, UNLISTED, &on_pipes("winpty"), |it: Words| start(program(&["winpty"], it.arguments), &[])),
        PIPES.tool(
            door,
            "proc-message",
            "Send a line to the program on pipes, and return its output up to the next prompt.",
            |it: Message| it.ask("\n"),
        ),
        PIPES.tool(
            door,
            "proc-read",
            "Take the unread output of the program on pipes. Empty if none comes within 100 ms.",
            Read::call,
        ),
        PIPES.tool(door, "proc-write", "Send a line to the program on pipes, and wait for nothing.", Message::write),
        PIPES.tool(door, "proc-terminate", "End the program on pipes, and all that it has started.", |_: Nothing| {
            Call::close("process is teminated.")
        }),
    ]
}

/// `command` is the program and the tool's own arguments.
fn program(command: &[&str], arguments: Vec<String>) -> Program {
    let mut words = command.iter().map(|&word| word.to_owned());
    Program { names: Vec::from_iter(words.next()), own_arguments: words.collect(), arguments, ..Program::default() }
}

fn start_on_terminal(program: Program, prompts: &[&str]) -> Result<Call, Error> {
    start(Program { has_terminal: true, ..program }, prompts)
}

/// On pipes, unless `program` asks for a terminal.
fn start(program: Program, prompts: &[&str]) -> Result<Call, Error> {
    Call::open_to_prompt(Place::Program(program), "", prompts)
}

fn haskell(command: &[&str], folder: String, arguments: Vec<String>) -> Result<Call, Error> {
    start_on_terminal(Program { cwd: Some(folder), ..program(command, arguments) }, &[])
}

fn powershell(_: Nothing) -> Result<Call, Error> {
    let mut shell = program(&["powershell", "-NoLogo", "-NoExit", "-Command", POWERSHELL_SETUP], Vec::new());
    shell.names.push("pwsh".into());
    start(shell, &[">>>"])
}
