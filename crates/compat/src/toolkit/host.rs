//! This machine: its ports, its networks, and what runs on it.

use std::{env::consts, net::IpAddr, sync::Arc};

use boardhand_config::Environment;
use boardhand_lab::{
    MarksRead,
    ops::list::{List, ListKind, ListResult, PortKind},
};
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    client::Toolkit,
    kind::Kind,
    ssh_host::SshHost,
    text::{Outcome, lines, or},
    wording::checked,
};

/// For what the system does not tell.
const UNKNOWN: &str = "N/A";

#[derive(Deserialize, JsonSchema)]
pub struct Greet {
    /// Whom to greet.
    name: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Subnet {
    /// An IP address, such as a board's.
    target_ip: String,
}

pub fn greet(Greet { name }: Greet) -> Outcome {
    Ok(format!("Hello, {name}!"))
}

pub fn version() -> Outcome {
    let (version, os, arch) = (env!("CARGO_PKG_VERSION"), consts::OS, consts::ARCH);
    Ok(format!("Name: boardhand\nVersion: {version}\nNode: none\nPlatform: {os} {arch}"))
}

async fn listing(toolkit: &Toolkit, kind: ListKind) -> Result<ListResult, String> {
    checked(Kind::Adb, toolkit.call(MarksRead::NOTHING, List { kind: Some(kind), session: None }).await)
        .map(|reply| reply.result)
}

/// Repeats the instructions, which not every client shows to its model.
pub fn host_info(environment: &Environment) -> Outcome {
    Ok(match (SshHost::of(environment), environment.variable("SSH_CONNECTION")) {
        (Some(host), _) => format!("Host: {}\n{}", host.endpoint(), host.instructions()),
        (None, None | Some("")) => "Host: local\nNot started over SSH.".into(),
        (None, Some(_)) => "Host: unknown\nSSH_CONNECTION is set, and holds no address of this machine.".into(),
    })
}

pub async fn port_scan(toolkit: Arc<Toolkit>) -> Outcome {
    let ports = listing(&toolkit, ListKind::Ports).await?.ports.unwrap_or_default();
    let section = |title: &str, kind: Option<PortKind>| {
        let blocks = ports.iter().filter(|port| Some(port.kind) == kind).map(|port| {
            let facts = [
                ("DeviceID", port.usb.clone().or(Some(port.path.clone()))),
                ("Status", Some("OK".into())),
                ("Manufacturer", port.description.clone()),
            ];
            block(&port.path, facts)
        });
        format!("=== {title} ===\n{}", or(lines(blocks), "(none)"))
    };
    let sections = [
        section("COM Ports (Serial)", Some(PortKind::Serial)),
        section("LPT Ports (Parallel)", Some(PortKind::Parallel)),
        section("Other Port Devices", None),
    ];
    Ok(sections.join("\n\n"))
}

pub async fn network_scan(toolkit: Arc<Toolkit>) -> Outcome {
    let adapters = listing(&toolkit, ListKind::Network).await?.network.unwrap_or_default();
    let blocks = adapters.into_iter().map(|adapter| {
        let facts = [
            ("DeviceID", Some(adapter.name.clone())),
            ("Status", Some(if adapter.up { "Up" } else { "Down" }.into())),
            ("Speed", adapter.speed_bps.map(|speed| format!("{} Mbps", speed / 1_000_000))),
            ("MAC Address", adapter.mac),
            ("Manufacturer", adapter.description),
            ("IP Address", Some(adapter.addresses.join(", ")).filter(|list| !list.is_empty())),
            ("DHCP", adapter.dhcp.map(|is_on| if is_on { "Enabled" } else { "Disabled" }.into())),
            ("DNS", None),
        ];
        block(&adapter.name, facts)
    });
    Ok(format!("=== Network Adapters ===\n{}", or(lines(blocks), "(none)")))
}

pub async fn subnet_check(toolkit: Arc<Toolkit>, Subnet { target_ip }: Subnet) -> Outcome {
    let target: IpAddr = target_ip.trim().parse().map_err(|_| format!("'{target_ip:.80}' is no IP address."))?;
    let adapters = listing(&toolkit, ListKind::Network).await?.network.unwrap_or_default();
    let blocks = adapters.iter().flat_map(|adapter| {
        let networks = adapter.addresses.iter().filter_map(|address| address.parse::<IpNet>().ok());
        let name = format!("{}{}", adapter.name, if adapter.up { "" } else { " (down)" });
        networks.filter(|it| it.addr().is_ipv4() == target.is_ipv4()).map(move |it| subnet(&name, it, target))
    });
    Ok(format!("Target: {target}\n{}", or(lines(blocks), "No adapter has an address of this family.")))
}

pub async fn adb_devices(toolkit: Arc<Toolkit>) -> Outcome {
    let devices = listing(&toolkit, ListKind::Adb).await?.adb.unwrap_or_default();
    let blocks = (1..).zip(&devices).map(|(n, it)| format!("[{n}] SerialNo: {}\n    Status: {}", it.serial, it.state));
    Ok(lines([format!("Found {} device(s):", devices.len()), lines(blocks)]))
}

fn subnet(adapter: &str, own: IpNet, target: IpAddr) -> String {
    let (first, last) = (own.hosts().next(), own.hosts().next_back());
    let verdict = match target {
        _ if target == own.addr() => "HOST ITSELF",
        _ if (first..=last).contains(&Some(target)) => "REACHABLE",
        _ if own.contains(&target) => "the network's own or broadcast address, which no host has",
        _ => "NOT in this subnet",
    };
    let facts = [
        ("IP Address", Some(own.to_string())),
        ("Network", Some(own.trunc().to_string())),
        ("Broadcast", target.is_ipv4().then(|| own.broadcast().to_string())),
        ("Host range", first.zip(last).map(|(first, last)| format!("{first} - {last}"))),
        ("Result", Some(verdict.into())),
    ];
    block(adapter, facts)
}

/// A USB device chooses its own description, which must stay on its line.
fn block<const N: usize>(name: &str, facts: [(&str, Option<String>); N]) -> String {
    let facts = facts.map(|(label, value)| format!("  {label}: {}", value.as_deref().unwrap_or(UNKNOWN)));
    lines([name.to_owned()].into_iter().chain(facts).map(|line| line.replace(char::is_control, " ")))
}
