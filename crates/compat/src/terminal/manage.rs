//! The tools that start, write to, list, resize and end terminals.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use boardhand_api::{Code, Reader};
use boardhand_lab::ops::control::{Action, Control};
use boardhand_toolset::text_result;
use jiff::Timestamp;
use rmcp::model::CallToolResult;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    ops::{Describe, KillTerminal, StartTerminal, TerminalInfo, TypeText},
    terminals::{TerminalRecord, Terminals, time},
};
use crate::wording::WithoutTools;

#[derive(Deserialize, JsonSchema)]
pub struct CreateBasic {
    /// The program. Default: the user's shell.
    shell: Option<String>,
    /// The working directory.
    cwd: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Create {
    #[serde(flatten)]
    basic: CreateBasic,
    /// All of its variables, in place of the inherited ones.
    env: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Write {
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
pub struct Resize {
    terminal_id: String,
    cols: u16,
    rows: u16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kill {
    terminal_id: String,
    /// Default SIGTERM.
    signal: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct NoArguments {}

pub async fn create_basic(set: Arc<Terminals>, basic: CreateBasic) -> CallToolResult {
    create(set, Create { basic, env: None }).await
}

pub async fn create(set: Arc<Terminals>, Create { basic: CreateBasic { shell, cwd }, env }: Create) -> CallToolResult {
    let shell = shell.filter(|shell| !shell.is_empty()).unwrap_or_else(|| set.settings.shell.clone());
    let cwd = cwd.filter(|cwd| !cwd.is_empty()).unwrap_or_else(|| set.client.caller.cwd.display().to_string());
    let (idle_timeout, created_at) = (Duration::from_millis(set.settings.idle_timeout_ms), Timestamp::now());
    let reply = set.client.call(StartTerminal { program: shell.clone(), cwd: cwd.clone(), env, idle_timeout }).await;
    if let Some(error) = reply.error {
        let hint = WithoutTools.advice(&error.hint).filter(|_| error.code == Code::NotAllowed);
        let hint = hint.map(|hint| format!(". {hint}")).unwrap_or_default();
        return text_result(Err(format!("Error creating terminal: {}{hint}", error.message)));
    }
    let (id, session, info) = (uuid::Uuid::new_v4().to_string(), reply.session.unwrap_or_default(), reply.result);
    let record = TerminalRecord { id, session, pid: info.pid, shell, cwd, created_at, alerts: reply.alerts };
    let TerminalRecord { id, pid, shell, cwd, .. } = &record;
    set.settings.debug(format_args!("Terminal created: {id} (PID: {})", json!(pid)));
    let text = format!(
        "Terminal created successfully!\n\nTerminal ID: {id}\n{}\nStatus: {}",
        process_lines(&record),
        info.status()
    );
    let mut result = text_result(Ok(text));
    result.structured_content =
        Some(json!({"terminalId": id, "pid": pid, "shell": shell, "cwd": cwd, "status": info.status()}));
    set.add(record);
    result
}

pub async fn write(set: Arc<Terminals>, write: Write) -> Result<String, String> {
    let Write { terminal_id: id, input, append_newline, send_enter } = write;
    let is_keys = input.chars().any(|char| char.is_ascii_control() && !"\t\r\n".contains(char));
    let mut text = input.replace("\r\n", "\r").replace('\n', "\r");
    if (send_enter == Some(true) || append_newline.unwrap_or(!is_keys)) && !text.ends_with('\r') {
        text.push('\r');
    }
    set.call(&id, |session| TypeText { session, text }).await?;
    Ok(format!("Input sent to terminal {id} successfully."))
}

pub async fn list(set: Arc<Terminals>, _: NoArguments) -> Result<String, String> {
    let describe = |(record, info): &(TerminalRecord, TerminalInfo)| {
        let (created, active) = (time(record.created_at), time(info.active_at));
        let exit_code = info.exit_code.map(|code| format!("Exit Code: {code}\n")).unwrap_or_default();
        let (id, lines, status) = (&record.id, process_lines(record), info.status());
        format!("ID: {id}\n{lines}\nCreated: {created}\nLast Activity: {active}\nStatus: {status}\n{exit_code}")
    };
    let terminals: Vec<_> = set.call_each(|session| Describe { session }).await.iter().map(describe).collect();
    Ok(match terminals.len() {
        0 => "No active terminal sessions found.".into(),
        count => format!("Active Terminal Sessions ({count}):\n\n{}", terminals.join("\n---\n")),
    })
}

pub async fn resize(set: Arc<Terminals>, Resize { terminal_id: id, cols, rows }: Resize) -> Result<String, String> {
    // This notices a session that is gone, whose name would otherwise be taken for a board's.
    set.call(&id, |session| Describe { session }).await?;
    let (action, value) = (Action::Resize, Some(format!("{cols}x{rows}")));
    set.call(&id, |session| Control { value, ..Control::new(Some(session), action) }).await?;
    Ok(format!("Terminal {id} resized to {cols}x{rows}."))
}

pub async fn kill(set: Arc<Terminals>, Kill { terminal_id: id, signal }: Kill) -> Result<String, String> {
    let signal = signal.filter(|signal| !signal.is_empty()).unwrap_or("SIGTERM".into());
    set.call(&id, |session| KillTerminal { session, signal: signal.clone() }).await?;
    set.remove(&id);
    set.settings.debug(format_args!("Terminal killed: {id} (signal: {signal})"));
    Ok(format!("Terminal {id} terminated successfully."))
}

fn process_lines(TerminalRecord { pid, shell, cwd, .. }: &TerminalRecord) -> String {
    format!("PID: {}\nShell: {shell}\nWorking Directory: {cwd}", json!(pid))
}
