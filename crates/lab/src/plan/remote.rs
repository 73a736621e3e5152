//! Endpoints for sockets and ADB.

use std::sync::Arc;

use boardhand_config::{Authority, adb_address};
use boardhand_link::{Adb, AdbEndpoint, AdbSettings, AddressGuard, Endpoint, ListenEndpoint, Socket, SocketEndpoint};

use crate::{Code, Error, Lab, error::forbidden};

/// Loopback needs trust here, unlike for SSH: with raw bytes, any service of this machine can be spoken to.
pub(crate) fn guard(authority: Authority, host: &str, is_trusted: bool) -> AddressGuard {
    let host = host.to_owned();
    Arc::new(move |address| authority.network().address(&host, address, is_trusted).map_err(forbidden))
}

/// `endpoint`, which leads to `socket`, under the caller's policy.
pub(super) fn guarded(
    endpoint: SocketEndpoint,
    socket: &Socket,
    authority: Authority,
    is_trusted: bool,
) -> Result<Box<dyn Endpoint>, Error> {
    let endpoint = if authority.allowlist().is_some() { endpoint.scripted() } else { endpoint };
    Ok(Box::new(match socket {
        Socket::Unix(path) => authority.network().unix_socket(path, is_trusted).map(|()| endpoint)?,
        Socket::Tcp(server) | Socket::Telnet(server) | Socket::Rfc2217(server) => {
            endpoint.guarded(guard(authority, &server.host, is_trusted))
        }
    }))
}

/// `endpoint`, which under pty-mcp-server's lists takes only listed clients, and lets none wait.
pub(super) fn screened(endpoint: ListenEndpoint, authority: &Authority) -> Box<dyn Endpoint> {
    Box::new(match authority.allowlist().cloned() {
        Some(lists) => endpoint.screened(Arc::new(move |client| lists.peer(client).map_err(forbidden)), b"busy\r\n"),
        None => endpoint,
    })
}

impl Lab {
    pub fn has_adb(&self) -> bool {
        self.environment.adb().is_some()
    }

    pub(crate) fn adb(&self) -> Result<Adb, Error> {
        let adb = self.environment.adb().map(Adb::at).ok_or_else(|| {
            Error::new(Code::NotFound, "there is no adb on boardhand's PATH, nor in ANDROID_HOME")
                .with_hint("The user can install Android's platform-tools, and restart boardhand.")
        })?;
        Ok(if cfg!(windows) { adb.with_text_streams(|name| self.environment.variable(name)) } else { adb })
    }

    pub(super) fn adb_endpoint(
        &self,
        serial: Option<String>,
        command: Option<Vec<String>>,
        authority: Authority,
        is_trusted: bool,
    ) -> Result<Box<dyn Endpoint>, Error> {
        if command.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid("`command` needs a program; leave it out for a shell"));
        }
        let address = serial.as_deref().and_then(adb_address);
        let address_guard = address.as_ref().map(|address| guard(authority, &address.host, is_trusted));
        Ok(Box::new(AdbEndpoint::new(AdbSettings { adb: self.adb()?, serial, address, address_guard, command })))
    }
}
