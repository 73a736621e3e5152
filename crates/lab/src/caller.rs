//! Who is asking.

use std::path::PathBuf;

use boardhand_compat::config::{SetName, rights};
use boardhand_config::{Allow, Authority, Config};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Caller {
    /// Callers of one name share their unread positions.
    pub name: String,
    pub role: Role,
    pub cwd: PathBuf,
    /// Whose tool is asking. An older set's own rules hold for its tools only.
    pub set: SetName,
    pub takes: Takes,
    pub backlog: Backlog,
}

/// What becomes of output that a caller has yet to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backlog {
    /// It leaves a full log like any other.
    Evicted,
    Kept,
    /// It is kept, and a link that can wait does so for the caller, as for a pipe.
    Paced,
}

/// What a reply is held to have told the caller. A tool whose result leaves something out must not
/// take it, so that it stays unread for one that shows it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Takes {
    pub output: bool,
    pub job_end: bool,
    pub alerts: bool,
    pub events: bool,
}

impl Takes {
    pub const ALL: Self = Self { output: true, job_end: true, alerts: true, events: true };
    pub const NOTHING: Self = Self { output: false, job_end: false, alerts: false, events: false };
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Acts on their own authority, and gets output whole.
    Person,
    /// Is bound by the config's policy, as widened by the words of `--allow`.
    Agent { allow: Vec<String> },
}

impl Role {
    /// An error names the word that is not known.
    pub fn agent(allow: Vec<String>) -> Result<Self, String> {
        allow.iter().try_for_each(|word| Allow::default().extend_from_flag(word))?;
        Ok(Self::Agent { allow })
    }
}

impl Caller {
    pub fn new(name: &str, role: Role, cwd: PathBuf) -> Self {
        Self { name: name.into(), role, cwd, set: SetName::Native, takes: Takes::ALL, backlog: Backlog::Evicted }
    }

    pub(crate) fn is_person(&self) -> bool {
        matches!(self.role, Role::Person)
    }

    pub(crate) fn authority(&self, config: &Config) -> Authority {
        let Role::Agent { allow: words } = &self.role else { return Authority::Person };
        let mut allow = config.allow.clone();
        // A word that is not known allows nothing.
        words.iter().for_each(|word| drop(allow.extend_from_flag(word)));
        match self.set {
            SetName::Toolkit => rights::toolkit(config, &mut allow),
            SetName::Terminal => rights::terminal(config, &mut allow),
            SetName::PtyServer => rights::pty_server(config, &mut allow),
            SetName::Native | SetName::Hardware => {}
        }
        Authority::Agent(allow)
    }
}
