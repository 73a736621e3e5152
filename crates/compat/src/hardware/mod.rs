//! picoclaw's hardware tools.

mod bus;
mod i2c;
mod port_name;
mod serial;
mod spi;

use std::{env, sync::Arc};

use crate::mcp::{Door, Tool, ToolSet};

/// Comes before any other complaint about a write.
const UNCONFIRMED: &str = "write operations require confirm: true. Ask the user before sending bytes to a device.";

/// The text of a result, or of an error.
type Outcome = Result<String, String>;

pub struct Hardware {
    door: Door,
}

impl Hardware {
    pub fn new(door: Door) -> Self {
        Self { door: door.apart() }
    }
}

impl ToolSet for Hardware {
    fn tools(self: Arc<Self>) -> Vec<Tool> {
        vec![serial::tool(&self), i2c::tool(&self), spi::tool(&self)]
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
