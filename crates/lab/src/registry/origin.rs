//! What a session was opened for.

use std::{path::Path, sync::OnceLock};

use boardhand_config::Target;
use boardhand_link::{Endpoint, Port, SerialSettings, SharedElevation};

use super::request::Open;

/// A user's shell that is none of these may not be POSIX, as fish is not.
const POSIX_SHELLS: [&str; 7] = ["sh", "ash", "dash", "bash", "zsh", "ksh", "mksh"];

#[derive(Clone)]
pub struct Origin {
    pub target: Target,
    pub request: Open,
    /// Equal for requests that the same session can serve.
    pub identity: String,
    /// A serial link's settings as they were given.
    pub serial: Option<SerialSettings>,
    /// The serial port, or the port to listen on, which has room for one session.
    pub port: Option<String>,
    /// As its endpoint says, once there is one.
    pub has_terminal: bool,
    /// Whether it was opened only because another link of its board was used.
    pub(crate) is_implied: bool,
    /// The first request that names an implied session. Its settings then replace those of `request`.
    pub(crate) first_request: OnceLock<Open>,
    /// Whom its console and its channels become.
    pub(crate) elevation: SharedElevation,
}

impl Origin {
    pub fn board(&self) -> Option<&str> {
        if let Target::Board { name, .. } = &self.target { Some(name) } else { None }
    }

    /// Whether the adapter behind `endpoint` has left the name in [`port`](Self::port), which may now be another's.
    pub(crate) fn has_moved(&self, endpoint: &dyn Endpoint) -> bool {
        let is_by_path = matches!(self.serial, Some(SerialSettings { port: Port::Path(_), .. }));
        let now = endpoint.device().filter(|_| is_by_path).map(|path| resolved(&Port::Path(path.into())).to_string());
        now.is_some() && now != self.port
    }

    pub fn is_only_watched(&self) -> bool {
        self.is_implied && self.first_request.get().is_none()
    }

    /// The same for whatever may not be opened twice at once.
    pub fn place(&self) -> &str {
        self.port.as_deref().unwrap_or(&self.identity)
    }

    /// What a test of this session's board is known by.
    pub(crate) fn keys(&self) -> Vec<String> {
        self.board().into_iter().chain([self.place()]).map(String::from).collect()
    }

    /// Whether the caller has started a program that is no shell, so that no question may be put to it.
    pub(crate) fn is_other_program(&self) -> bool {
        let program = self.request.command.iter().flatten().next();
        self.target == Target::Pty || (!self.has_terminal && program.is_some_and(|program| !is_posix_shell(program)))
    }
}

pub fn is_posix_shell(program: &str) -> bool {
    Path::new(program).file_name().is_some_and(|name| POSIX_SHELLS.iter().any(|known| name == *known))
}

/// A port by the name that all its other names lead to.
pub(crate) fn resolved(port: &Port) -> Port {
    match port {
        // Resolving a name opens the file on Windows, and opening a port may reset its board.
        Port::Path(path) if cfg!(unix) => Port::Path(path.canonicalize().unwrap_or(path.clone())),
        other => other.clone(),
    }
}
