//! Network adapters and their addresses.

use netdev::Interface;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NetworkAdapter {
    /// What the system's own tools call it: `eth0`, `en0`, `Ethernet 2`.
    pub name: String,
    /// The system's longer name for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// It is switched on and has a carrier.
    pub up: bool,
    /// It leads only to this machine.
    pub loopback: bool,
    /// Its hardware address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mac: Option<String>,
    /// Each with the length of its prefix, IPv4 first.
    pub addresses: Vec<String>,
    /// Its speed in bits a second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speed_bps: Option<u64>,
    /// Whether it gets its IPv4 address by DHCP, where the system tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dhcp: Option<bool>,
}

/// The adapters, those that are down included, in order of name.
pub fn list_network() -> Vec<NetworkAdapter> {
    let mut adapters: Vec<_> = netdev::get_interfaces().into_iter().map(describe).collect();
    adapters.sort_by(|a, b| a.name.cmp(&b.name));
    adapters
}

fn describe(interface: Interface) -> NetworkAdapter {
    let (up, loopback) = (interface.is_up() && interface.is_running(), interface.is_loopback());
    let addresses = interface.ip_addrs_with_prefix().iter().map(ToString::to_string).collect();
    let Interface { name, friendly_name, description, mac_addr, transmit_speed, dhcp_v4_enabled, .. } = interface;
    // On Windows the first is a GUID.
    let (name, description) = match friendly_name {
        Some(friendly) if cfg!(windows) => (friendly, description),
        friendly => (name, friendly.or(description)),
    };
    NetworkAdapter {
        description: description.filter(|text| !text.is_empty() && *text != name),
        mac: mac_addr.filter(|mac| mac.octets() != [0; 6]).map(|mac| mac.to_string()),
        name,
        up,
        loopback,
        addresses,
        speed_bps: transmit_speed,
        dhcp: dhcp_v4_enabled,
    }
}
