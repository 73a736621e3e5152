//! The lab's replies in the toolkit's words. The lab's own advice names tools that this set lacks.

use boardhand_lab::{Code, Error, Executed, Reply};
use serde_json::{Value, json};

use super::Kind;
pub use crate::text::{output, word};

/// The parts that are not empty, each on lines of its own.
pub fn lines<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> String {
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.as_ref().is_empty()).collect();
    let whole = parts.iter().map(|part| part.as_ref().strip_suffix('\n').unwrap_or(part.as_ref()));
    whole.collect::<Vec<_>>().join("\n")
}

pub fn or(text: String, placeholder: &str) -> String {
    if text.is_empty() { placeholder.into() } else { text }
}

/// The kernel's lines, and what is missing from the output.
pub fn beside_output(reply: &Reply) -> String {
    let kernel = reply.kernel.iter().map(|line| format!("[kernel] {line}"));
    lines(kernel.chain([gap(reply)]))
}

pub fn gap(reply: &Reply) -> String {
    reply.lost_bytes.map(|bytes| format!("[{bytes} bytes were evicted from the log; see logBytes]")).unwrap_or_default()
}

pub fn output_with_gap(reply: &Reply) -> String {
    if reply.lost_bytes.is_some() { lines([gap(reply), output(reply)]) } else { output(reply) }
}

pub fn exit_code(reply: &Reply) -> String {
    reply.exit_code.map(|code| format!("[exit code: {code}]")).unwrap_or_default()
}

pub fn alerts<'a>(replies: impl IntoIterator<Item = &'a Reply>) -> String {
    let alerts: Vec<Value> = replies.into_iter().flat_map(|reply| &reply.alerts).map(|alert| json!(alert)).collect();
    if alerts.is_empty() { String::new() } else { format!("alerts: {}", Value::Array(alerts)) }
}

/// The lab's notes, as far as they make sense here.
pub fn notes(reply: &Reply) -> String {
    let notes = reply.notes.iter().filter(|note| !names_our_tools(note) && !note.starts_with("Gap:"));
    lines(notes.map(|note| format!("[{note}]")))
}

/// The reply, unless it is an error.
pub fn checked(kind: Kind, reply: Reply) -> Result<Reply, String> {
    if reply.error.is_some() { Err(failure(kind, &reply)) } else { Ok(reply) }
}

/// What went wrong, and the next step.
pub fn failure(kind: Kind, reply: &Reply) -> String {
    let Some(error) = &reply.error else { return String::new() };
    let executed = match reply.executed {
        Some(Executed::No) => "The command was not run.",
        Some(Executed::Unknown) => "The command may have run.",
        _ => "",
    };
    let shown = reply.last_shown.as_ref().map(|shown| format!("Last shown:\n{shown}")).unwrap_or_default();
    lines([&error.message, executed, &hint(kind, error), &notes(reply), &shown])
}

fn hint(kind: Kind, error: &Error) -> String {
    let [write, read, close] = ["write", "read", "close"].map(|verb| kind.tool(verb));
    let (stop, login) = (interrupter(kind), login_tool(kind));
    match error.code {
        _ if !names_our_tools(&error.hint) => error.hint.clone(),
        Code::Busy => format!("Follow it with {read}, answer it with {write}, or stop it with {stop}."),
        Code::NeedsInput => format!("Answer it with {write}, or leave it with {stop}."),
        Code::NoPrompt => {
            format!("Look with {read}. {stop} stops a program; an unusual prompt needs `promptPattern` in the config.")
        }
        Code::Disconnected => format!("{read} still has the output. A lost link is reopened by itself."),
        Code::BoardCrashed => format!("Read the trace with {read}, and have the board reset."),
        Code::LoginNeeded => format!("Set `loginUsername` and `loginPassword` in the config, or log in with {write}."),
        Code::KeyRefused => format!("Do not guess. {login} without a key draws a new challenge."),
        Code::KeyUnavailable => format!("Get the key from the user, and give it to {login}."),
        Code::NoRoute => format!("Go on by hand with {write}."),
        Code::PortBusy | Code::LimitExceeded => format!("{close} closes a session."),
        Code::NotFound if kind == Kind::Serial => {
            "Check the name and the cable; port_scan_tool lists the ports.".into()
        }
        _ => String::new(),
    }
}

/// The way to press Ctrl-C.
pub fn interrupter(kind: Kind) -> String {
    match kind {
        Kind::Power => format!("{} of \\u0003", kind.tool("write")),
        _ => kind.tool("send_ctrl"),
    }
}

pub fn login_tool(kind: Kind) -> &'static str {
    if kind == Kind::Ssh { "ssh_shell_login" } else { "serial_shell_login" }
}

fn names_our_tools(text: &str) -> bool {
    text.split([' ', '`']).any(|word| word.starts_with("console_") || word.starts_with("board_"))
}
