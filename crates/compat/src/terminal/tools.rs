//! The tools, and those of them that start, write to, list and end terminals.

use std::{collections::BTreeMap, sync::Arc};

use boardhand_lab::{
    Request,
    request::{self, Control},
    terminal::{self, Action, Start},
};
use jiff::Timestamp;
use rmcp::model::CallToolResult;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;

use super::{Known, Terminal, status, time};
use crate::mcp::{Effect, Tool, text_result};

#[derive(Deserialize, JsonSchema)]
struct CreateBasic {
    /// The program. Default: the user's shell.
    shell: Option<String>,
    /// The working directory.
    cwd: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Create {
    #[serde(flatten)]
    basic: CreateBasic,
    /// All of its variables, in place of the inherited ones.
    env: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Write {
    terminal_id: String,
    /// Text or control characters. Empty input presses Enter.
    input: String,
    /// Press Enter afterwards. Default true, unless the input holds a control character such as Ctrl-C.
    append_newline: Option<bool>,
    /// Press Enter afterwards, whatever the input is.
    send_enter: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Resize {
    terminal_id: String,
    cols: u16,
    rows: u16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Kill {
    terminal_id: String,
    /// Default SIGTERM.
    signal: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

pub fn all(set: &Arc<Terminal>) -> Vec<Tool> {
    use Effect::{Acts, Looks};
    vec![
        Tool::adapter(set, "create_terminal", Acts, "Start a shell in a terminal that lasts between calls.", create),
        Tool::adapter(
            set,
            "create_terminal_basic",
            Acts,
            "The same as create_terminal, with no `env`.",
            |set, basic| create(set, Create { basic, env: None }),
        ),
        tool(
            set,
            ("write_terminal", Acts, "writing to terminal"),
            "Type a command or keys into a terminal. It does not wait: go on with wait_for_output and read_terminal.",
            write,
        ),
        tool(
            set,
            ("read_terminal", Looks, "reading from terminal"),
            "Read a terminal's lines, or a full-screen program's screen, with its status and the last exit code. \
             Reading does not consume.",
            Terminal::read,
        ),
        tool(
            set,
            ("wait_for_output", Looks, "waiting for output"),
            "Wait until the command has ended or asks for input, and the terminal is quiet. A server never ends, \
             so give it a short timeout.",
            Terminal::wait,
        ),
        tool(set, ("list_terminals", Looks, "listing terminals"), "List the terminals.", list),
        tool(
            set,
            ("get_terminal_stats", Looks, "getting terminal stats"),
            "Count a terminal's lines, bytes and tokens without reading them.",
            Terminal::stats,
        ),
        tool(set, ("resize_terminal", Acts, "resizing terminal"), "Change a terminal's size.", resize),
        tool(
            set,
            ("kill_terminal", Acts, "terminating terminal"),
            "End a terminal with all that it started, and discard its output.",
            kill,
        ),
        tool(
            set,
            ("open_terminal_ui", Acts, "starting terminal UI"),
            "Start a web page on 127.0.0.1 where the user sees the terminals live and can type in them, and get its URL.",
            super::ui::open,
        ),
    ]
}

/// A tool whose reply is one text, or an error that starts by saying what it was `doing`.
fn tool<A: DeserializeOwned + JsonSchema, F: Future<Output = Result<String, String>> + Send + 'static>(
    set: &Arc<Terminal>,
    (name, effect, doing): (&str, Effect, &'static str),
    description: &str,
    handler: impl Fn(Arc<Terminal>, A) -> F + Send + Sync + 'static,
) -> Tool {
    Tool::adapter(set, name, effect, description, move |set, arguments| {
        let answer = handler(set, arguments);
        async move { result(doing, answer.await) }
    })
}

fn result(doing: &str, answer: Result<String, String>) -> CallToolResult {
    text_result(answer.map_err(|cause| format!("Error {doing}: {cause}")))
}

async fn create(set: Arc<Terminal>, Create { basic: CreateBasic { shell, cwd }, env }: Create) -> CallToolResult {
    let shell = shell.filter(|shell| !shell.is_empty()).unwrap_or_else(|| set.settings.shell.clone());
    let cwd = cwd.filter(|cwd| !cwd.is_empty()).unwrap_or_else(|| set.door.caller.cwd.display().to_string());
    let (idle_timeout_ms, created_at) = (Some(set.settings.idle_timeout_ms), Timestamp::now());
    let start = Start { program: shell.clone(), cwd: Some(cwd.clone()), env, idle_timeout_ms };
    let reply = set.door.call(Request::Terminal(terminal::Request::Start(start))).await;
    let (Some(session), Some(info)) = (reply.session, reply.terminal) else {
        let cause = reply.error.map(|error| match error.code {
            boardhand_lab::Code::NotAllowed => format!("{}. {}", error.message, error.hint),
            _ => error.message,
        });
        return result("creating terminal", Err(cause.unwrap_or_default()));
    };
    let id = uuid::Uuid::new_v4().to_string();
    let known = Known { id, session, pid: info.pid, shell, cwd, created_at, alerts: reply.alerts };
    let Known { id, pid, shell, cwd, .. } = &known;
    set.debug(format_args!("Terminal created: {id} (PID: {})", json!(pid)));
    let text =
        format!("Terminal created successfully!\n\nTerminal ID: {id}\n{}\nStatus: {}", known.lines(), status(&info));
    let mut result = text_result(Ok(text));
    result.structured_content =
        Some(json!({"terminalId": id, "pid": pid, "shell": shell, "cwd": cwd, "status": status(&info)}));
    set.known().push(known);
    result
}

async fn write(set: Arc<Terminal>, write: Write) -> Result<String, String> {
    let Write { terminal_id: id, input, append_newline, send_enter } = write;
    let is_keys = input.chars().any(|char| char.is_ascii_control() && !"\t\r\n".contains(char));
    let mut text = input.replace("\r\n", "\r").replace('\n', "\r");
    if (send_enter == Some(true) || append_newline.unwrap_or(!is_keys)) && !text.ends_with('\r') {
        text.push('\r');
    }
    set.act(&id, Action::Type(text)).await?;
    Ok(format!("Input sent to terminal {id} successfully."))
}

async fn list(set: Arc<Terminal>, _: Nothing) -> Result<String, String> {
    let describe = |(known, info): &(Known, terminal::Info)| {
        let (created, active) = (time(known.created_at), time(info.active_at));
        let exit_code = info.exit_code.map(|code| format!("Exit Code: {code}\n")).unwrap_or_default();
        let (id, lines, status) = (&known.id, known.lines(), status(info));
        format!("ID: {id}\n{lines}\nCreated: {created}\nLast Activity: {active}\nStatus: {status}\n{exit_code}")
    };
    let terminals: Vec<_> = set.each(Action::Describe).await.iter().map(describe).collect();
    Ok(match terminals.len() {
        0 => "No active terminal sessions found.".into(),
        count => format!("Active Terminal Sessions ({count}):\n\n{}", terminals.join("\n---\n")),
    })
}

async fn resize(set: Arc<Terminal>, Resize { terminal_id: id, cols, rows }: Resize) -> Result<String, String> {
    // This notices a session that is gone, whose name would otherwise be taken for a board's.
    set.act(&id, Action::Describe).await?;
    let (action, value) = (request::Action::Resize, Some(format!("{cols}x{rows}")));
    set.call(&id, |session| Request::Control(Control { session: Some(session), action, value, timeout_ms: None }))
        .await?;
    Ok(format!("Terminal {id} resized to {cols}x{rows}."))
}

async fn kill(set: Arc<Terminal>, Kill { terminal_id: id, signal }: Kill) -> Result<String, String> {
    let signal = signal.filter(|signal| !signal.is_empty()).unwrap_or("SIGTERM".into());
    set.act(&id, Action::Kill(signal.clone())).await?;
    set.known().retain(|known| known.id != id);
    set.debug(format_args!("Terminal killed: {id} (signal: {signal})"));
    Ok(format!("Terminal {id} terminated successfully."))
}

impl Known {
    fn lines(&self) -> String {
        format!("PID: {}\nShell: {}\nWorking Directory: {}", json!(self.pid), self.shell, self.cwd)
    }
}
