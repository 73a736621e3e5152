//! The lists of pty-mcp-server. For the tools of that set they stand in for `allow`, and what they
//! do not name is refused.

use std::any::Any;
use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::{Path, PathBuf};

use boardhand_config::extension::{find_program, is_metadata_address};
use boardhand_config::{Allowlist, Local, Refusal};
use ipnet::IpNet;

/// Variables by which loaders, shells and interpreters are told what to load or run. Any other may
/// be set, as callers of this set count on that.
const UNSAFE_NAMES: [&str; 12] =
    ["ENV", "IFS", "PS0", "PS1", "PS2", "PS4", "SHELL", "COMSPEC", "PATHEXT", "ZDOTDIR", "VISUAL", "INPUTRC"];
const UNSAFE_PREFIXES: [&str; 10] =
    ["LD_", "DYLD_", "BASH", "GIT_", "PERL", "RUBY", "LUA_", "LESS", "XDG_", "OPENSSL_"];
const UNSAFE_SUFFIXES: [&str; 10] =
    ["PATH", "HOME", "PAGER", "EDITOR", "ASKPASS", "STARTUP", "BROWSER", "_COMMAND", "_OPTIONS", "OPTS"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lists {
    /// `agentAllowedCmds`: names to look up on `PATH`, and absolute paths.
    pub programs: Vec<String>,
    /// `sandboxNetworks`
    pub networks: Vec<String>,
    /// `invalidPatterns`
    pub patterns: Vec<String>,
    /// `invalidChars`, unless it is left at its default.
    pub banned_texts: Option<Vec<String>>,
    /// `invalidCmds`, unless it is left at its default.
    pub banned_commands: Option<Vec<String>>,
}

impl Lists {
    /// The lists, if they bind this caller.
    #[expect(clippy::disallowed_types, reason = "it only looks at the authority that a context has given")]
    pub fn binding(authority: &boardhand_config::Authority) -> Option<&Self> {
        let allowlist: &dyn Any = &**authority.allowlist()?;
        allowlist.downcast_ref()
    }

    fn networks(&self) -> impl Iterator<Item = IpNet> {
        self.networks.iter().filter_map(|network| network.parse().ok())
    }
}

impl Allowlist for Lists {
    /// Always returns the listed program, as found on boardhand's own `PATH`.
    fn program(
        &self,
        program: &str,
        env: &BTreeMap<String, String>,
        cwd: &Path,
        local: &Local,
    ) -> Result<PathBuf, Refusal> {
        let listed = || self.programs.iter();
        let is_meant = |entry: &&String| {
            let name = Path::new(entry).file_name().unwrap_or_default().to_string_lossy();
            Path::new(entry) == cwd.join(program) || bare_name(&name) == program
        };
        let entry = listed().find(|entry| *entry == program).or_else(|| listed().find(is_meant));
        let entry =
            entry.ok_or_else(|| unlisted(format!("command not allowed: {program:.200}"), "agentAllowedCmds"))?;
        if let Some(name) = env.keys().find(|name| is_unsafe_variable(name)).filter(|_| *local != Local::Everything) {
            return Err(Refusal::new(
                format!("setting {name:.80} could make {program} run something else"),
                "Leave it out. The user can lift this with `allow.local: true` in the config.",
            ));
        }
        find_program(entry).ok_or_else(|| {
            Refusal::new(
                format!("{entry} is allowed, but boardhand finds no such program"),
                "The user can install it on boardhand's PATH, or give its path in `agentAllowedCmds`.",
            )
        })
    }

    fn peer(&self, address: IpAddr) -> Result<(), Refusal> {
        let address = match address.to_canonical() {
            // A connection to these reaches this machine.
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
            address => address,
        };
        // A cloud's metadata address gives out credentials, so only that exact address allows it.
        let is_listed = |network: IpNet| {
            if is_metadata_address(address) { network == IpNet::from(address) } else { network.contains(&address) }
        };
        match self.networks().any(is_listed) {
            true => Ok(()),
            false => Err(unlisted(format!("address not allowed: {address}"), "sandboxNetworks")),
        }
    }

    fn admits_other_machines(&self) -> bool {
        self.networks().any(|network| !(network.network().is_loopback() && network.broadcast().is_loopback()))
    }

    fn script_arguments(&self, arguments: &[String]) -> Result<(), Refusal> {
        self.check_patterns(arguments.join(" ").as_bytes())?;
        arguments.iter().try_for_each(|argument| self.check_texts(argument))
    }

    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

fn unlisted(message: String, key: &str) -> Refusal {
    Refusal::new(message, format!("The user can add it to `{key}` in the config, and restart boardhand."))
}

/// The name without an extension that is optional on Windows.
pub(super) fn bare_name(name: &str) -> &str {
    let is_program = |ending: &str| ["exe", "com", "bat", "cmd"].iter().any(|known| ending.eq_ignore_ascii_case(known));
    name.rsplit_once('.').filter(|(_, ending)| is_program(ending)).map_or(name, |(stem, _)| stem)
}

fn is_unsafe_variable(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    // `PATH=/tmp:` as a name would set PATH.
    name.contains('=')
        || UNSAFE_NAMES.contains(&name.as_str())
        || UNSAFE_PREFIXES.iter().any(|start| name.starts_with(start))
        || UNSAFE_SUFFIXES.iter().any(|end| name.ends_with(end))
}
