//! The tools of embedded-mcp-toolkit, of its versions 0.1.3 and 1.3.1 together.

mod adb;
mod build;
mod devices;
mod exec;
mod host;
mod log;
mod login;
mod notifications;
mod open;
mod remote;
mod resident;
mod sessions;
mod stream;
mod tools;
mod transfer;
mod uboot;
mod words;

use std::sync::Arc;

use boardhand_lab::{Caller, Journal, Level, Reply, Request, Takes};

use self::remote::SshHost;
use crate::mcp::{Door, Tool, ToolSet};

pub struct Toolkit {
    door: Door,
    journal: Journal,
}

/// A tool's one block of text, which is an `Err` if the tool has failed.
type Outcome = Result<String, String>;

/// For a result that shows output, and with it the alerts. Events wait for their own tool.
const SHOWN: Takes = Takes { events: false, ..Takes::ALL };

/// What is behind a session, which its id and its tools' names start with.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Serial,
    Ssh,
    Power,
    Adb,
}

impl Kind {
    const ALL: [Self; 4] = [Self::Serial, Self::Ssh, Self::Power, Self::Adb];

    fn name(self) -> &'static str {
        ["serial", "ssh", "power", "adb"][self as usize]
    }

    fn owns(self, session: &str) -> bool {
        session.split_once('_').is_some_and(|(kind, _)| kind == self.name())
    }

    fn tool(self, verb: &str) -> String {
        format!("{}{}_{verb}", self.name(), if self == Self::Serial { "" } else { "_shell" })
    }
}

impl Toolkit {
    pub fn new(door: Door) -> Self {
        Self { journal: log::start(&door), door }
    }

    async fn ask(&self, takes: Takes, request: Request) -> Reply {
        let mut door = self.door.clone();
        door.caller = Arc::new(Caller { takes, ..Caller::clone(&door.caller) });
        let reply = door.call(request).await;
        log::news(&self.journal, &reply);
        reply
    }
}

impl ToolSet for Toolkit {
    fn tools(self: Arc<Self>) -> Vec<Tool> {
        tools::all(&self).into_iter().map(|tool| log::logged(&self, tool)).collect()
    }

    fn instructions(&self) -> Option<String> {
        SshHost::of(&self.door.lab).map(|host| host.instructions())
    }

    fn obstacle(&self, tool: &str) -> Option<String> {
        let why = match () {
            () if Kind::Power.owns(tool) && !self.door.lab.has_powershell() => "This machine has no PowerShell (pwsh).",
            () if Kind::Adb.owns(tool) && !self.door.lab.has_adb() => "There is no adb on the PATH or in ANDROID_HOME.",
            () => return None,
        };
        Some(why.into())
    }

    fn client_left(&self) {
        self.journal.write(Level::Warn, "event client_disconnected: closing every session");
        self.journal.flush();
    }
}
