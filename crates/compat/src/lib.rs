//! The tool sets of the four servers that boardhand replaces, with all that only they need.
//!
//! Each set turns its tools into operations, the lab's or its own, and words their replies. What is
//! special about a set is data in its caller's `Rules`. Devices, programs and files are reached only
//! through an operation's `Context`, which checks the policy; `clippy.toml` forbids the other ways.

pub mod config;
mod hardware;
mod pty_server;
mod terminal;
mod toolkit;
mod wording;

use std::sync::Arc;

use boardhand_lab::Caller;
use boardhand_toolset::{LabClient, ToolSet, WebConsole};

use self::config::{Compat, SetName};
pub use self::{pty_server::is_built_in, toolkit::start_transcript};

/// The set of this name. `None` for boardhand's own.
pub fn tool_set(
    name: SetName,
    client: LabClient,
    compat: &Compat,
    web: Arc<dyn WebConsole>,
) -> Option<Arc<dyn ToolSet>> {
    // A caller with a name of its own takes no alerts or unread output away from the other sets.
    let separate =
        |set, rules| client.with_caller(|caller| Caller { name: format!("{}/{set}", caller.name), rules, ..caller });
    Some(match name {
        SetName::Native => return None,
        SetName::Toolkit => {
            let client = client.with_caller(|caller| Caller { rules: toolkit::RULES, ..caller });
            Arc::new(toolkit::start(client, compat.toolkit_log.as_deref()))
        }
        SetName::PtyServer => {
            Arc::new(pty_server::PtyServer::new(separate("pty-server", pty_server::RULES), compat.yaml_folder.clone()))
        }
        SetName::Hardware => Arc::new(hardware::Hardware(Arc::new(separate("hardware", hardware::RULES)))),
        SetName::Terminal => Arc::new(terminal::Terminals::new(separate("terminal", terminal::RULES), web)),
    })
}
