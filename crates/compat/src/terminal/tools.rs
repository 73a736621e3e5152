//! The tools, by name.

use std::sync::Arc;

use boardhand_toolset::{Effect, Tool, text_result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{manage, read, terminals::Terminals, ui};

pub fn all(set: &Arc<Terminals>) -> Vec<Tool> {
    use Effect::{Acts, Looks};
    vec![
        Tool::adapter(
            set,
            "create_terminal",
            Acts,
            "Start a shell in a terminal that lasts between calls.",
            manage::create,
        ),
        Tool::adapter(
            set,
            "create_terminal_basic",
            Acts,
            "The same as create_terminal, with no `env`.",
            manage::create_basic,
        ),
        tool(
            set,
            ("write_terminal", Acts, "writing to terminal"),
            "Type a command or keys into a terminal. It does not wait: go on with wait_for_output and read_terminal.",
            manage::write,
        ),
        tool(
            set,
            ("read_terminal", Looks, "reading from terminal"),
            "Read a terminal's lines, or a full-screen program's screen, with its status and the last exit code. \
             Reading does not consume.",
            read::read,
        ),
        tool(
            set,
            ("wait_for_output", Looks, "waiting for output"),
            "Wait until the command has ended or asks for input, and the terminal is quiet. A server never ends, \
             so give it a short timeout.",
            read::wait,
        ),
        tool(set, ("list_terminals", Looks, "listing terminals"), "List the terminals.", manage::list),
        tool(
            set,
            ("get_terminal_stats", Looks, "getting terminal stats"),
            "Count a terminal's lines, bytes and tokens without reading them.",
            read::stats,
        ),
        tool(set, ("resize_terminal", Acts, "resizing terminal"), "Change a terminal's size.", manage::resize),
        tool(
            set,
            ("kill_terminal", Acts, "terminating terminal"),
            "End a terminal with all that it started, and discard its output.",
            manage::kill,
        ),
        tool(
            set,
            ("open_terminal_ui", Acts, "starting terminal UI"),
            "Start a web page on 127.0.0.1 where the user sees the terminals live and can type in them, and get its URL.",
            ui::open,
        ),
    ]
}

/// A tool whose reply is one text, or an error that starts by saying what it was `doing`.
fn tool<A: DeserializeOwned + JsonSchema, F: Future<Output = Result<String, String>> + Send + 'static>(
    set: &Arc<Terminals>,
    (name, effect, doing): (&str, Effect, &'static str),
    description: &str,
    handler: impl Fn(Arc<Terminals>, A) -> F + Send + Sync + 'static,
) -> Tool {
    Tool::adapter(set, name, effect, description, move |set, arguments| {
        let answer = handler(set, arguments);
        async move { text_result(answer.await.map_err(|cause| format!("Error {doing}: {cause}"))) }
    })
}
