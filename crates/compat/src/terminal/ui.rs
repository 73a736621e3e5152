//! `open_terminal_ui`: the web console.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::terminals::Terminals;

const USUAL_PORTS: std::ops::RangeInclusive<u16> = 3002..=3101;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenUi {
    /// Default: the first free port from 3002.
    port: Option<u16>,
    /// Show it in the user's browser. Default true.
    auto_open: Option<bool>,
}

pub async fn open(set: Arc<Terminals>, OpenUi { port, auto_open }: OpenUi) -> Result<String, String> {
    let (url, own_port) =
        set.web.open(port.map_or(USUAL_PORTS, |port| port..=port)).await.map_err(|error| error.message)?;
    let mut text = format!("Terminal UI started successfully!\n\nURL: {url}\nPort: {own_port}\n");
    if port.is_some_and(|port| ![0, own_port].contains(&port)) {
        text += "It was already running, and keeps its port.\n";
    }
    text += "The URL holds a token: give it to the user whole, and to nobody else.";
    if auto_open != Some(false)
        && let Err(error) = set.web.show_in_browser(&url)
    {
        text += &format!("\nNo browser could be started: {error}.");
    }
    Ok(text)
}
