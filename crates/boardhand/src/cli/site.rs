//! What the flags ask to have served over HTTP.

use boardhand_api::Error;

use super::{arguments::Command, context::Cli};
use crate::web::Options;

pub(super) fn site(cli: &Cli, command: &Command) -> Result<Option<Options>, Error> {
    let misplaced = |message| Err(Error::invalid(message).with_hint("See boardhand --help."));
    match (command, cli.flags.web, cli.flags.token_file.clone()) {
        (Command::Serve { .. }, Some(1..), _) => misplaced("serve has the console on its own port: use --listen"),
        (Command::Serve { listen, host_name }, _, token_file) => {
            let console = Options::console(listen.port()..=listen.port(), token_file);
            Ok(Some(Options { address: listen.ip(), host_names: host_name.clone(), serves_mcp: true, ..console }))
        }
        (Command::Mcp | Command::Init { .. }, Some(port), file) => Ok(Some(Options::console(port..=port, file))),
        (_, Some(_), _) => misplaced("--web is for the MCP server, and for init"),
        (_, None, Some(_)) => misplaced("--token-file is for serve, or goes with --web"),
        (_, None, None) => Ok(None),
    }
}
