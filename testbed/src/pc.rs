//! A Linux PC under QEMU to run boardhand in, as the `virtual-pc` script builds it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::qemu::{self, Qemu};
use crate::{Missing, debian};

/// One guest of its own, which ends when this is dropped or the process dies.
pub struct Pc {
    qemu: Qemu,
    image: PathBuf,
    ssh_port: u16,
    plugs: AtomicUsize,
}

/// What a USB serial adapter is wired to.
pub enum Wiring {
    /// A login (root/root) that stays as it is while adapters come and go. It takes one at a time.
    Console,
    Nothing,
}

/// An adapter that is plugged in.
pub struct Adapter<'a> {
    pc: &'a Pc,
    id: String,
}

impl Pc {
    /// Builds the PC if need be and boots it, with the folder `share` at `/mnt`.
    pub fn start(share: &Path) -> Result<Self, Missing> {
        let image = image()?;
        let qemu = Qemu::start("virtual-pc", &image, &[share]);
        qemu.wait_for("The PC is up.");
        Ok(Self { ssh_port: qemu.forwarded_port("22"), qemu, image, plugs: AtomicUsize::new(0) })
    }

    /// Runs a shell's command line in the guest, with this command's standard streams and exit code.
    pub fn command(&self, line: &str) -> Command {
        let mut ssh = debian::script("virtual-pc");
        ssh.arg("ssh").arg(&self.image).arg(self.ssh_port.to_string()).arg(line);
        ssh
    }

    /// On 127.0.0.1.
    pub fn ssh_port(&self) -> u16 {
        self.ssh_port
    }

    /// Moves the cable of the login (root/root) to a new PTY, and returns its path.
    pub fn serial(&self) -> PathBuf {
        let backend = json!({"type": "pty", "data": {}});
        let changed = self.qemu.execute("chardev-change", json!({"id": "serial1", "backend": backend}));
        changed["pty"].as_str().expect("the backend is a PTY").into()
    }

    /// Plugs in an FTDI adapter, 0403:6001, with this serial number.
    pub fn plug(&self, serial: &str, wiring: Wiring) -> Adapter<'_> {
        let id = format!("adapter{}", self.plugs.fetch_add(1, Ordering::Relaxed));
        let cable = json!({"type": "unix", "data": {"path": "cable"}});
        let backend = match wiring {
            Wiring::Console => json!({"type": "socket", "data": {"addr": cable, "server": false}}),
            Wiring::Nothing => json!({"type": "null", "data": {}}),
        };
        self.qemu.execute("chardev-add", json!({"id": id, "backend": backend}));
        let device = json!({"driver": "usb-serial", "id": id, "chardev": id, "serial": serial, "always-plugged": true});
        self.qemu.execute("device_add", device);
        Adapter { pc: self, id }
    }
}

impl Adapter<'_> {
    pub fn unplug(self) {
        self.pc.qemu.execute("device_del", json!({"id": self.id}));
        // QEMU frees the device a moment later, and only then lets go of its cable.
        self.pc.qemu.insist("chardev-remove", json!({"id": self.id}));
    }
}

fn image() -> Result<PathBuf, Missing> {
    debian::check_host("the QEMU PC")?;
    if !cfg!(target_arch = "x86_64") {
        return Err(Missing::new("the QEMU PC", "it runs this machine's programs, so that must be amd64"));
    }
    let sources = [include_str!("../virtual-pc"), include_str!("../board-sim.c"), include_str!("../copy-modules")];
    Ok(qemu::image("pc", "virtual-pc", &sources))
}
