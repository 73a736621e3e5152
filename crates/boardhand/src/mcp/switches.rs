//! Which tools are on, and why not. The config has the last word: the web console can only switch
//! off more, and take that back.

use boardhand_api::{Code, Error};
use boardhand_toolset::{Notice, arguments::brief};
use serde::Serialize;

use super::registry::ToolRegistry;

#[derive(Serialize)]
pub struct Switch {
    name: String,
    set: String,
    description: String,
    read_only: bool,
    state: SwitchState,
    /// Why it cannot be switched on here.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum SwitchState {
    On,
    Off,
    OffInConfig,
    Unavailable,
}

impl ToolRegistry {
    /// Every tool of the sets that are served, offered or not.
    pub async fn switches(&self) -> Vec<Switch> {
        let (in_config, mut switches) = (self.lab.tools_switched_off(), Vec::<Switch>::new());
        for (set_name, set, tool) in self.inventory().await {
            let name = tool.listing.name.to_string();
            let (state, reason) = match set.obstacle(&name) {
                _ if switches.iter().any(|earlier| earlier.name == name) => continue,
                obstacle if obstacle.is_some() || !set.offers(&name) => (SwitchState::Unavailable, obstacle),
                _ if in_config.contains(&name) => {
                    (SwitchState::OffInConfig, Some(format!("The config switches it off, with tools.{name}.enabled.")))
                }
                _ if self.off_in_console().contains(&name) => (SwitchState::Off, None),
                _ => (SwitchState::On, None),
            };
            let description = tool.listing.description.unwrap_or_default().into_owned();
            let read_only = tool.listing.annotations.and_then(|hints| hints.read_only_hint) == Some(true);
            switches.push(Switch { name, set: set_name, description, read_only, state, reason });
        }
        switches
    }

    /// Holds until the server ends.
    pub async fn switch(&self, name: &str, is_on: bool) -> Result<(), Error> {
        let unknown = || {
            Error::new(Code::NotFound, format!("there is no tool `{}`", brief(name)))
                .with_hint("GET /api/tools lists them.")
        };
        let switch = self.switches().await.into_iter().find(|switch| switch.name == name).ok_or_else(unknown)?;
        let has_changed = match (switch.state, is_on) {
            (SwitchState::OffInConfig | SwitchState::Unavailable, true) => {
                let refusal = Error::new(Code::NotAllowed, format!("{name} cannot be switched on from here"));
                return Err(refusal.with_hint(switch.reason.unwrap_or_default()));
            }
            (_, true) => self.off_in_console().remove(name),
            (_, false) => self.off_in_console().insert(name.into()),
        };
        if has_changed {
            // It fails only if no client listens.
            _ = self.notices.send(Notice::ToolsChanged);
        }
        Ok(())
    }

    /// Whether the config leaves the agent a tool that types whatever it likes into a session.
    pub async fn lets_agent_type(&self) -> bool {
        let types = |name: &str| {
            ["console_send", "write_terminal"].contains(&name)
                || ["_write", "-write", "-message"].iter().any(|end| name.ends_with(end))
        };
        let in_config = self.lab.tools_switched_off();
        let is_left = |name: &str| !in_config.iter().any(|off| off == name);
        self.offered().await.iter().any(|tool| types(&tool.listing.name) && is_left(&tool.listing.name))
    }
}
