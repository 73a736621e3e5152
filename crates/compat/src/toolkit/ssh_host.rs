//! Where the server runs, when its client has started it over SSH.

use std::{env::consts, net::IpAddr};

use boardhand_config::Environment;

/// Linux takes 32 bytes, and Windows 20 characters before a domain.
const MAX_USER_CHARS: usize = 64;

/// This machine, as the client reaches it. Its parts come from variables and are read by a model, so
/// each is checked to be what it claims.
pub struct SshHost {
    user: Option<String>,
    address: IpAddr,
    port: Option<u16>,
}

impl SshHost {
    /// sshd sets the variable to the client's address and port, and then to its own.
    pub fn of(environment: &Environment) -> Option<Self> {
        let mut own = environment.variable("SSH_CONNECTION")?.split_whitespace().skip(2);
        // A link-local address ends in the name of an interface, which means nothing to the client.
        let address = own.next()?.split('%').next()?.parse::<IpAddr>().ok()?.to_canonical();
        let user = ["USER", "USERNAME", "LOGNAME"].iter().find_map(|name| environment.variable(name));
        // Windows may put a domain and a backslash first.
        let user = user.and_then(|user| user.rsplit('\\').next()).filter(|user| is_plain(user));
        Some(Self { user: user.map(Into::into), address, port: own.next().and_then(|port| port.parse().ok()) })
    }

    /// `user@address`, as `scp` takes it.
    pub fn endpoint(&self) -> String {
        let (user, address) = (self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default(), self.address);
        if address.is_ipv6() { format!("{user}[{address}]") } else { format!("{user}{address}") }
    }

    pub fn instructions(&self) -> String {
        let (endpoint, system) = (self.endpoint(), consts::OS);
        let port = self.port.filter(|port| *port != 22).map(|port| format!(" -P {port}")).unwrap_or_default();
        let folder = if cfg!(windows) { "C:/folder" } else { "/folder" };
        let account = if self.user.is_some() { "" } else { " Put the account's name and @ before the address." };
        format!(
            "This server was started over SSH, and runs on {endpoint} ({system}). The boards are attached there, \
             and each local path that a tool takes is a path there, not on your machine. \
             Move files with scp in your own shell: `scp{port} FILE {endpoint}:{folder}/` before an upload to a board, \
             and `scp{port} {endpoint}:{folder}/FILE .` after a download.{account} \
             If ~/.ssh/id_mcp_server exists, it is the key for this: add `-i ~/.ssh/id_mcp_server`. \
             The power_shell tools run on the server, so they cannot reach your files. \
             Build sources that are on your machine in your own shell; ssh_build is for those on another."
        )
    }
}

/// Whether `user` is one word to a shell, and no option.
fn is_plain(user: &str) -> bool {
    (1..=MAX_USER_CHARS).contains(&user.chars().count())
        && !user.starts_with('-')
        && user.chars().all(|char| char.is_alphanumeric() || "._-@".contains(char))
}
