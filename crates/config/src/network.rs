//! Parsers of network addresses, which have the same form in a config and in a target. No error quotes the text.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};

use boardhand_link::{Address, Behind, Socket};
use percent_encoding::percent_decode_str;

use crate::values::{self, choose};

pub const TELNET_PORT: u16 = 23;
/// Each jump host takes a separate login, so a longer chain is a mistake.
pub const MAX_JUMPS: usize = 8;

/// `user:password@host:port`, of which only the host is required.
#[derive(Clone, PartialEq, Eq)]
pub struct SshUrl {
    pub user: Option<String>,
    pub password: Option<String>,
    pub host: String,
    pub port: Option<u16>,
}

impl SshUrl {
    /// Splits at the last `@`, so that a password needs no escaping except for `%`.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let (login, address) = text.rsplit_once('@').unwrap_or(("", text));
        let (user, password) = match login.split_once(':') {
            Some((user, password)) => (user, Some(decode(password))),
            None => (login, None),
        };
        let (host, port) = host_and_port(address).map_err(|why| format!("in ssh://user@host:port, {why}"))?;
        Ok(Self { user: (!user.is_empty()).then(|| decode(user)), password, host, port })
    }

    /// Jump hosts with commas between, the nearest first, as for `ssh -J`.
    pub fn parse_jumps(text: &str) -> Result<Vec<Self>, String> {
        if text.split(',').count() > MAX_JUMPS {
            return Err(format!("there are more than {MAX_JUMPS} jump hosts"));
        }
        text.split(',').map(|jump| Self::parse(jump.trim().trim_start_matches("ssh://"))).collect()
    }
}

/// Leaves out the password.
impl fmt::Debug for SshUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}@{}:{:?}", self.user, self.host, self.port)
    }
}

pub fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

pub fn host_and_port(text: &str) -> Result<(String, Option<u16>), String> {
    let text = text.strip_suffix('/').unwrap_or(text);
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (text, None),
    };
    let host = values::host(&host.replacen("%25", "%", 1)).map_err(|why| format!("the host {why}"))?;
    let port = port.map(|port| values::number(port, 1..=u16::MAX)).transpose();
    Ok((host, port.map_err(|why| format!("the port {why}"))?))
}

/// What follows `SCHEME://`, or `None` if that is no socket's scheme.
pub fn socket(scheme: &str, place: &str) -> Option<Result<Socket, String>> {
    let address = |default_port: Option<u16>| {
        if place.contains('@') {
            return Err(format!("{scheme}:// takes no login; a board's config has loginUsername and loginPassword"));
        }
        let explain = |why| format!("in {scheme}://host:port, {why}");
        let (host, port) = host_and_port(place).map_err(explain)?;
        Ok(Address { host, port: port.or(default_port).ok_or_else(|| explain("the port is missing".into()))? })
    };
    Some(match scheme {
        "tcp" => address(None).map(Socket::Tcp),
        "telnet" => address(Some(TELNET_PORT)).map(Socket::Telnet),
        "rfc2217" => address(None).map(Socket::Rfc2217),
        "unix" if place.is_empty() => Err("unix:// needs a path, as in unix:///tmp/console".into()),
        "unix" => Ok(Socket::Unix(decode(place).into())),
        _ => return None,
    })
}

/// What follows `listen://`. No other name is resolved, so that policy judges the very address that is bound.
pub fn listen_address(place: &str) -> Result<SocketAddr, String> {
    let place = place.strip_suffix('/').unwrap_or(place);
    let loopback = |port: &str| Some((Ipv4Addr::LOCALHOST, port.parse().ok()?).into());
    let address = place.parse().ok().or_else(|| loopback(place.trim_start_matches("localhost").strip_prefix(':')?));
    address.ok_or_else(|| "a listener needs an address and a port, as in listen://127.0.0.1:4000".into())
}

/// What a socket's query says to be behind it.
pub fn behind(query: &str, default: Behind) -> Result<Behind, String> {
    let choices = [("serial", Behind::Serial), ("terminal", Behind::Terminal), ("pipe", Behind::Pipe)];
    match query.strip_prefix("behind=") {
        Some(word) => choose(word, &choices).map_err(|problem| format!("behind {problem}")),
        None if query.is_empty() => Ok(default),
        None => Err("the target has an unknown parameter; the only one is behind".into()),
    }
}

/// An ADB device's serial. `None` stands for the only device.
pub fn adb_serial(text: &str) -> Result<Option<String>, String> {
    // With a dash, `adb` could take it for an option.
    if text.len() > 255 || text.contains(char::is_control) || text.starts_with('-') {
        return Err("must be a device's serial, as `adb devices` lists it".into());
    }
    Ok((!text.is_empty()).then(|| text.into()))
}

/// The address that an ADB serial of the form `host:port` stands for.
pub fn adb_address(serial: &str) -> Option<Address> {
    let (host, port) = host_and_port(serial).ok()?;
    Some(Address { host, port: port? })
}
