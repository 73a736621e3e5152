//! What a caller may touch. What a board prints can steer an agent, so an agent gets only what
//! the user allowed; a person at the command line acts on their own authority.

mod bus;
mod confined;
mod file;
mod folder;
mod network;
mod pending;
mod port;
mod program;

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::bus::{BusPolicy, Buses};
pub use self::confined::{ConfinedPath, FileAccess};
pub use self::file::FilePolicy;
pub use self::folder::PermittedFolder;
pub use self::network::{NetworkPolicy, is_metadata_address};
pub use self::pending::PendingFile;
pub use self::program::{configured_program, find_program};
use crate::{Config, Dirs};

/// A caller's rights. Each kind of resource has its own policy, which is taken from here.
#[derive(Clone, Debug, PartialEq)]
pub enum Authority {
    Person,
    Agent(Allow),
}

impl Authority {
    /// Connecting and listening.
    pub fn network(&self) -> NetworkPolicy<'_> {
        NetworkPolicy { allow: self.allow() }
    }

    /// This machine's terminals and programs.
    pub fn host(&self) -> HostPolicy<'_> {
        HostPolicy { allow: self.allow() }
    }

    /// This machine's files. A relative path starts at `cwd`.
    pub fn files<'a>(&'a self, cwd: &'a Path, config: &'a Config) -> FilePolicy<'a> {
        FilePolicy { allow: self.allow(), cwd, protected: &config.protected }
    }

    pub fn buses(&self) -> BusPolicy<'_> {
        BusPolicy(self.allow().map_or(&Buses::Everything, |allow| allow.buses.as_ref().unwrap_or(&Buses::Nothing)))
    }

    /// The allowlist, if it binds this caller.
    pub fn allowlist(&self) -> Option<&Arc<dyn Allowlist>> {
        self.allow()?.binding_allowlist()
    }

    /// `None` for a person, who has no limits.
    fn allow(&self) -> Option<&Allow> {
        if let Self::Agent(allow) = self { Some(allow) } else { None }
    }
}

#[derive(Clone, Copy)]
pub struct HostPolicy<'a> {
    allow: Option<&'a Allow>,
}

/// What the user allowed beyond the defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allow {
    pub local: Local,
    /// Names, addresses and networks.
    pub hosts: Vec<String>,
    /// Addresses and networks.
    pub listen: Vec<String>,
    pub paths: Vec<PathBuf>,
    pub sandbox_dir: Option<PathBuf>,
    pub dirs: Box<Dirs>,
    /// `None` if the user has not set it.
    pub buses: Option<Buses>,
    /// Read by an extension. It is kept here so that it needs trust and a restart, like the rest.
    pub allowlist: Option<Arc<dyn Allowlist>>,
    /// Whether `allowlist` binds this caller. No config key sets it.
    pub uses_allowlist: bool,
    /// Whether PowerShell may be started, with no command or variables, whatever `local` says. No
    /// config key sets it.
    pub plain_powershell: bool,
}

/// Rules that replace the usual ones for programs and addresses: what they do not name is refused. A
/// caller that they bind may open pseudo-terminals and Unix sockets.
pub trait Allowlist: Any + Debug + Send + Sync {
    /// May the caller start `program` in `cwd`, with these extra variables? Returns what to start.
    fn program(
        &self,
        program: &str,
        env: &BTreeMap<String, String>,
        cwd: &Path,
        local: &Local,
    ) -> Result<PathBuf, Refusal>;

    /// May the caller connect to `address`, or accept a client from it?
    fn peer(&self, address: IpAddr) -> Result<(), Refusal>;

    /// Whether `peer` accepts an address of another machine. If so, the caller may listen anywhere.
    fn admits_other_machines(&self) -> bool;

    /// May the caller pass these to one of the user's scripts?
    fn script_arguments(&self, arguments: &[String]) -> Result<(), Refusal>;

    fn equals(&self, other: &dyn Any) -> bool;
}

impl PartialEq for dyn Allowlist {
    fn eq(&self, other: &Self) -> bool {
        self.equals(other)
    }
}

/// How much of the host itself is allowed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Local {
    #[default]
    Nothing,
    /// Names to look up on `PATH`, and absolute paths.
    Programs(Vec<String>),
    Everything,
}

impl Allow {
    /// Adds one word of `--allow`.
    pub fn extend_from_flag(&mut self, word: &str) -> Result<(), String> {
        match word.trim().to_ascii_lowercase().as_str() {
            "local" => self.local = Local::Everything,
            "buses" => self.buses = Some(Buses::Everything),
            _ => return Err(format!("--allow takes local and buses, not \"{word}\"")),
        }
        Ok(())
    }

    pub(crate) fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.sandbox_dir.iter().chain(&self.paths)
    }

    /// Whether pseudo-terminals and Unix sockets that belong to no board may be opened.
    fn opens_local_endpoints(&self) -> bool {
        self.local == Local::Everything || self.binding_allowlist().is_some()
    }

    fn binding_allowlist(&self) -> Option<&Arc<dyn Allowlist>> {
        self.allowlist.as_ref().filter(|_| self.uses_allowlist)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub message: String,
    /// The setting that lifts it, or else what to do instead.
    pub hint: String,
}

impl Refusal {
    /// Logs the refusal too, so `message` must hold no secret.
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        let message = message.into();
        tracing::debug!("the policy refuses: {message}");
        Self { message, hint: hint.into() }
    }

    fn needs_local(message: String) -> Self {
        Self::new(
            message,
            "The user can list the program under `allow.local` in the config, or allow all with `allow.local: true` or \
             `--allow local`, and restart boardhand. A config in the working directory counts only after `boardhand trust`.",
        )
    }
}
