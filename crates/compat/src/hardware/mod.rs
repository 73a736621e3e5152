//! picoclaw's hardware tools.

mod bus;
mod exchange;
mod i2c;
mod port_name;
mod serial;
mod spi;
mod wording;

use std::{env, sync::Arc};

use boardhand_lab::Rules;
use boardhand_toolset::{LabClient, Tool, ToolSet};

use crate::config::rights;

pub const RULES: Rules = Rules {
    adjust_policy: |config, is_current, allow| {
        // A config that cannot be read may be one that forbids buses.
        if is_current {
            rights::hardware(config, allow);
        }
    },
    heeds_summaries: false,
    abridges: false,
    ..Rules::USUAL
};

pub struct Hardware(pub Arc<LabClient>);

impl ToolSet for Hardware {
    fn tools(self: Arc<Self>) -> Vec<Tool> {
        vec![serial::tool(&self.0), i2c::tool(&self.0), spi::tool(&self.0)]
    }

    /// A value that cannot be understood switches the tool off.
    fn offers(&self, tool: &str) -> bool {
        let value = env::var(format!("PICOCLAW_TOOLS_{}_ENABLED", tool.to_uppercase())).unwrap_or_default();
        ["", "1", "t", "true", "yes", "on"].contains(&value.trim().to_lowercase().as_str())
    }

    fn obstacle(&self, tool: &str) -> Option<String> {
        if !self.offers(tool) {
            return Some(format!("The variable PICOCLAW_TOOLS_{}_ENABLED switches it off.", tool.to_uppercase()));
        }
        let needs_linux = tool != "serial" && !cfg!(target_os = "linux");
        needs_linux.then(|| format!("It drives this machine's own buses, which takes Linux, not {}.", env::consts::OS))
    }
}
