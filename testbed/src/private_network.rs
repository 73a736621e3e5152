//! A network that holds one guest and the programs that a test starts in it, as the `private-network` script makes it.

use std::process::Command;

use serde_json::json;

use crate::Missing;
use crate::qemu::Qemu;

pub(crate) fn check_host() -> Result<(), Missing> {
    let trial = "PATH=$PATH:/usr/sbin:/sbin ip tuntap add lan mode tap";
    match Command::new("unshare").args(["--user", "--map-root-user", "--net", "sh", "-c", trial]).output() {
        Ok(output) if output.status.success() => Ok(()),
        _ => Err(Missing::new("a private network", "it needs `ip`, user namespaces and /dev/net/tun")),
    }
}

/// Takes the guest's frames from QEMU's own network, and passes them to and from the tap device.
pub(crate) fn join(qemu: &Qemu) {
    let tap =
        json!({"type": "tap", "id": "lan", "ifname": "lan", "script": "no", "downscript": "no", "vnet_hdr": false});
    qemu.execute("netdev_add", tap);
    // The queues are named as the two networks see them. An abstract socket belongs to its namespace.
    for (queue, from, to) in [("rx", "net", "lan"), ("tx", "lan", "net")] {
        for (side, netdev, is_server) in [("indev", to, true), ("outdev", from, false)] {
            let id = format!("{queue}-{side}");
            let mut socket = json!({"addr": {"type": "unix", "data": {"path": queue, "abstract": true}}});
            socket["server"] = is_server.into();
            if is_server {
                socket["wait"] = false.into();
            }
            qemu.execute("chardev-add", json!({"id": id, "backend": {"type": "socket", "data": socket}}));
            let filter = json!({"qom-type": "filter-redirector", "id": id, "netdev": netdev, "queue": queue, side: id});
            qemu.execute("object-add", filter);
        }
    }
    // QEMU drops the frames of a device that has no peer. This comes last, since one that reached the hub would
    // wait there, and hold up all others.
    qemu.execute("netdev_add", json!({"type": "hubport", "id": "peer", "hubid": 0, "netdev": "lan"}));
}

/// The words before a program that is to run in the network of `qemu`.
pub(crate) fn entry(qemu: &Qemu) -> Vec<String> {
    ["nsenter", "--user", "--preserve-credentials", "--net", "--target", &qemu.pid().to_string()].map(Into::into).into()
}
