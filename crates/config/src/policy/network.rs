//! Which hosts and sockets a caller may connect to, and where it may listen.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::Path;

use ipnet::IpNet;

use super::{Allow, Local, Refusal};

/// Where clouds hand out credentials, inside ranges that are otherwise open.
const METADATA: [IpAddr; 10] = [
    IpAddr::V4(Ipv4Addr::new(169, 254, 169, 254)), // nearly every cloud
    IpAddr::V4(Ipv4Addr::new(169, 254, 170, 2)),   // Amazon ECS
    IpAddr::V4(Ipv4Addr::new(169, 254, 170, 23)),  // Amazon EKS
    IpAddr::V4(Ipv4Addr::new(169, 254, 0, 23)),    // Tencent
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)), // Alibaba
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),   // Azure
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)), // Amazon EC2
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)), // Amazon EKS
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)), // Google
    IpAddr::V6(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0xa9fe, 0xa9fe)), // OpenStack
];

pub fn is_metadata_address(address: IpAddr) -> bool {
    METADATA.contains(&address)
}

/// In each check, `configured` says that the destination is that of a trusted board.
#[derive(Clone, Copy)]
pub struct NetworkPolicy<'a> {
    pub(super) allow: Option<&'a Allow>,
}

impl NetworkPolicy<'_> {
    /// May the caller connect to `address`, which `host` resolved to?
    pub fn address(&self, host: &str, address: IpAddr, configured: bool) -> Result<(), Refusal> {
        let Some(allow) = self.allow else { return Ok(()) };
        if let Some(allowlist) = allow.binding_allowlist() {
            return allowlist.peer(address);
        }
        let address = address.to_canonical();
        let named = match address.to_string() {
            address if address == host => address,
            address => format!("{host} ({address})"),
        };
        if configured {
            Ok(())
        } else if address.is_loopback() || address.is_unspecified() {
            match allow.local {
                Local::Everything => Ok(()),
                _ => Err(Refusal::needs_local(format!("{named} is this machine itself"))),
            }
        } else if is_metadata_address(address) {
            // Only the exact address allows it: a name can be made to resolve here, and a wide network may hold it by accident.
            if allow.hosts.iter().any(|entry| entry.parse() == Ok(address)) {
                return Ok(());
            }
            Err(Refusal::new(
                format!("{named} is a cloud's metadata address"),
                "If a board really has it, the user can list that exact address in `allow.hosts`.",
            ))
        } else if is_private(address) || lists_name(allow, host) || lists_address(allow, address) {
            Ok(())
        } else {
            Err(Refusal::new(
                format!("{named} is not on a private network"),
                "The user can list it in `allow.hosts`, or make it a board in the config. A config \
                 in the working directory also needs `boardhand trust`.",
            ))
        }
    }

    /// May the caller connect to an exporter that the user's labgrid coordinator has named? Anyone who
    /// reaches a coordinator can register an exporter, so it is not trusted for loopback and metadata addresses.
    pub fn exporter(&self, host: &str, address: IpAddr, coordinator: IpAddr) -> Result<(), Refusal> {
        let address = address.to_canonical();
        let is_this_machine = address.is_loopback() || address.is_unspecified();
        let is_trusted =
            if is_this_machine { coordinator.to_canonical().is_loopback() } else { !is_metadata_address(address) };
        self.address(host, address, is_trusted)
    }

    /// May the caller connect to an address that a board has printed? No trust in the board counts here. `is_own` says
    /// that this machine has that address too.
    pub fn printed(&self, address: IpAddr, is_own: bool) -> Result<(), Refusal> {
        let address = address.to_canonical();
        let is_listed = self.allow.is_some_and(|allow| allow.hosts.iter().any(|entry| entry.parse() == Ok(address)));
        let is_nowhere = match address {
            IpAddr::V4(address) => address.octets()[0] == 0 || address.is_broadcast(),
            IpAddr::V6(address) => address.is_unspecified() || address.is_unicast_link_local(),
        };
        let by_hand = "If a board really has it, the user can give it as `ssh.host`.";
        if is_nowhere || address.is_loopback() || address.is_multicast() {
            Err(Refusal::new(format!("{address} leads to no board"), by_hand))
        } else if is_metadata_address(address) && !is_listed {
            Err(Refusal::new(format!("{address} is a cloud's metadata address"), by_hand))
        } else if is_own && !is_listed && self.allow.is_some_and(|allow| !matches!(allow.local, Local::Everything)) {
            Err(Refusal::new(format!("{address} is this machine's own address"), by_hand))
        } else {
            let hint = "The user can list it or its network in `allow.hosts`, or give it as `ssh.host`.";
            self.address(&address.to_string(), address, false).map_err(|refusal| Refusal::new(refusal.message, hint))
        }
    }

    /// May the caller have a jump host connect to `host`? A name is resolved there, where it cannot be checked.
    pub fn behind_jump(&self, host: &str, configured: bool) -> Result<(), Refusal> {
        match host.parse::<IpAddr>() {
            // That is the jump host itself, which the caller has logged in to.
            Ok(address) => self.address(host, address, configured || address.to_canonical().is_loopback()),
            Err(_) if host == "localhost" || self.own_keys(host, configured) => Ok(()),
            Err(_) => Err(Refusal::new(
                format!("only the jump host can tell where the name {host} leads"),
                "Give its address. Or the user can list the name in `allow.hosts`, or make it a board in the config.",
            )),
        }
    }

    /// May the user's own SSH keys and agent be offered to `host`?
    pub fn own_keys(&self, host: &str, configured: bool) -> bool {
        let Some(allow) = self.allow else { return true };
        configured
            || lists_name(allow, host)
            || host.parse().is_ok_and(|address: IpAddr| lists_address(allow, address.to_canonical()))
    }

    /// May the caller listen on this address of the machine?
    pub fn listen(&self, address: IpAddr) -> Result<(), Refusal> {
        let Some(allow) = self.allow else { return Ok(()) };
        let address = address.to_canonical();
        // An unspecified address stands for all that the machine has, so no network contains it.
        let contains = |network: IpNet| network.contains(&address) && !address.is_unspecified();
        let is_listed = |entry: &String| entry.parse() == Ok(address) || entry.parse().is_ok_and(contains);
        let screens_clients = allow.binding_allowlist().is_some_and(|list| list.admits_other_machines());
        if address.is_loopback() || screens_clients || allow.listen.iter().any(is_listed) {
            return Ok(());
        }
        Err(Refusal::new(
            format!("listening on {address} would let other machines in"),
            "Listen on 127.0.0.1. The user can list the address in `allow.listen`, and restart boardhand.",
        ))
    }

    /// May the caller connect to this Unix socket?
    pub fn unix_socket(&self, path: &Path, configured: bool) -> Result<(), Refusal> {
        match self.allow {
            Some(allow) if !configured && !allow.opens_local_endpoints() => Err(Refusal::needs_local(format!(
                "{} is a socket of this machine, and no trusted board's port",
                path.display()
            ))),
            _ => Ok(()),
        }
    }
}

fn lists_name(allow: &Allow, host: &str) -> bool {
    let host = host.trim_end_matches('.');
    allow.hosts.iter().any(|entry| entry.trim_end_matches('.').eq_ignore_ascii_case(host))
}

fn lists_address(allow: &Allow, address: IpAddr) -> bool {
    allow.hosts.iter().any(|entry| {
        entry.parse() == Ok(address) || entry.parse().is_ok_and(|network: IpNet| network.contains(&address))
    })
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_private() || address.is_link_local(),
        IpAddr::V6(address) => address.is_unique_local() || address.is_unicast_link_local(),
    }
}
