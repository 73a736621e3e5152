//! Sockets, to connect to or to listen on.

use std::{net::SocketAddr, sync::Arc};

use boardhand_api::Error;
use boardhand_config::Authority;
use boardhand_link::{Behind, Endpoint, ListenEndpoint, Socket, SocketEndpoint};

use super::guard::{address_guard, forbidden};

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
            endpoint.guarded(address_guard(authority, &server.host, is_trusted))
        }
    }))
}

/// Under a policy with lists, it takes only listed clients, and lets none wait.
pub(super) fn listener(address: SocketAddr, behind: Behind, authority: &Authority) -> Result<Box<dyn Endpoint>, Error> {
    authority.network().listen(address.ip())?;
    let endpoint = ListenEndpoint::new(address, behind);
    Ok(Box::new(match authority.allowlist().cloned() {
        Some(lists) => endpoint.screened(Arc::new(move |client| lists.peer(client).map_err(forbidden)), b"busy\r\n"),
        None => endpoint,
    }))
}
