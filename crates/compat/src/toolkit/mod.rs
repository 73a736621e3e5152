//! The tools of embedded-mcp-toolkit, of its versions 0.1.3 and 1.3.1 together.

// What the tools share.
mod client;
mod devices;
mod kind;
mod log;
mod ssh_host;
mod text;
mod transcript;
mod wording;

// The tools.
mod adb;
mod build;
mod device_info;
mod exec;
mod host;
mod locate;
mod login;
mod notifications;
mod open;
mod resident;
mod sessions;
mod stream;
mod tools;
mod transfer;
mod uboot;

use std::{path::Path, sync::Arc};

use boardhand_config::Target;
use boardhand_lab::{Rules, limits, links};
use boardhand_session::QUEUE_LIMIT;
use boardhand_toolset::{LabClient, Tool, ToolSet};

pub use self::transcript::start_transcript;
use self::{client::Toolkit, kind::Kind, ssh_host::SshHost};
use crate::config::rights;

pub const RULES: Rules = Rules {
    heeds_summaries: false,
    abridges: false,
    adjust_policy: |config, _, allow| rights::toolkit(config, allow),
    // The tools have no cursor with which to reach what a reply leaves out.
    output_chars: limits::MAX_REPLY_CHARS,
    // They promise all the alerts and events that are queued.
    news_per_reply: Some(QUEUE_LIMIT),
    session_prefix: |target, is_serial| match target {
        Target::PowerShell => Some(Kind::Power.name()),
        _ => is_serial.then_some(Kind::Serial.name()),
    },
    powershell_arguments: &["-NoProfile", "-NoLogo"],
};

pub fn start(client: LabClient, log_file: Option<&Path>) -> impl ToolSet + use<> {
    log::start(&client, log_file);
    Toolkit { client }
}

impl ToolSet for Toolkit {
    fn tools(self: Arc<Self>) -> Vec<Tool> {
        tools::all(&self).into_iter().map(|tool| log::logged(self.client.lab.clone(), tool)).collect()
    }

    fn instructions(&self) -> Option<String> {
        SshHost::of(&self.client.lab.environment).map(|host| host.instructions())
    }

    fn obstacle(&self, tool: &str) -> Option<String> {
        if Kind::Power.owns(tool) && !links::has_powershell() {
            return Some("This machine has no PowerShell (pwsh).".into());
        }
        let lacks_adb = Kind::Adb.owns(tool) && self.client.lab.environment.adb().is_none();
        lacks_adb.then(|| "There is no adb on the PATH or in ANDROID_HOME.".into())
    }

    fn sends_log_messages(&self) -> bool {
        true
    }

    fn client_left(&self) {
        tracing::warn!(target: log::TARGET, "event client_disconnected: closing every session");
    }
}
