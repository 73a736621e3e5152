//! A real U-Boot and Linux board under QEMU, as the `virtual-board` script builds it.

use std::path::{Path, PathBuf};
use std::{fs, thread};

use serde_json::json;
use tempfile::TempDir;

use crate::qemu::{self, PTY_NOTICED, Qemu};
use crate::{BootFault, Missing, USER_PASSWORD, cache, debian, faulty, private_network, users};

pub(crate) const UBOOT_ELF: &str = "uboot.elf";
const SCRIPT: &str = "virtual-board";
const SECOND_DISK: &str = "bootargs.img";
const SECTOR_BYTES: usize = 512;

/// One guest of its own, which ends when this is dropped or the process dies.
///
/// Whoever opens [`Board::serial`] must keep reading it: a full PTY freezes all of QEMU.
/// Methods panic when QEMU fails, since all that a test could do about it is fail too.
pub struct Board {
    qemu: Qemu,
    serial: PathBuf,
    ssh_port: u16,
    telnet_port: u16,
    adb_port: u16,
    gdb_port: u16,
    monitor_port: u16,
    uboot_elf: PathBuf,
    /// Only a faulty board has a second disk.
    disk_folder: Option<TempDir>,
}

impl Board {
    /// Builds the board if need be and starts it paused, so that a test can open the console
    /// before the first byte.
    pub fn start() -> Result<Self, Missing> {
        Ok(Self::run(SCRIPT, &image()?, None))
    }

    /// The same board with the users `pi`, `deb`, `ops` and `guest`, sudo, two kinds of su, and OpenSSH. Its passwords
    /// are [`USER_PASSWORD`] and [`ROOT_PASSWORD`](crate::ROOT_PASSWORD); see [`Board::user_config`].
    pub fn start_with_users() -> Result<Self, Missing> {
        Ok(Self::run(SCRIPT, &users::image()?, None))
    }

    /// The board with users, at 10.0.2.15 on a network of its own, in which this machine is 10.0.2.2. Only a program
    /// that is started by [`Board::network_entry`] reaches it there, and the ports on 127.0.0.1 lead nowhere.
    pub fn start_on_private_network() -> Result<Self, Missing> {
        private_network::check_host()?;
        let board = Self::run("private-network", &users::image()?, None);
        private_network::join(&board.qemu);
        Ok(board)
    }

    /// The words to put before a program and its arguments, so that it runs on the board's private network.
    pub fn network_entry(&self) -> Vec<String> {
        private_network::entry(&self.qemu)
    }

    /// The same board with a bug in a kernel module, which does nothing until [`OOPS_COMMAND`](crate::OOPS_COMMAND)
    /// or [`Board::faulty_reset_command`] provokes it.
    pub fn start_faulty() -> Result<Self, Missing> {
        let image = faulty::image()?;
        let folder = TempDir::with_prefix_in("run-", cache::folder()).expect("a temporary folder");
        fs::write(folder.path().join(SECOND_DISK), [0; SECTOR_BYTES]).expect("a new folder");
        Ok(Self::run(SCRIPT, &image, Some(folder)))
    }

    fn run(script: &str, image: &Path, disk_folder: Option<TempDir>) -> Self {
        let disk = disk_folder.as_ref().map(|folder| folder.path().join(SECOND_DISK));
        let qemu = Qemu::start(script, image, disk.as_deref().as_slice());
        Self {
            serial: qemu.console_pty(),
            ssh_port: qemu.forwarded_port("22"),
            telnet_port: qemu.forwarded_port("23"),
            adb_port: qemu.forwarded_port("5555"),
            gdb_port: qemu.gdb_port(),
            monitor_port: qemu.monitor_port(),
            uboot_elf: image.join(UBOOT_ELF),
            disk_folder,
            qemu,
        }
    }

    /// Lets the board run. A console that was opened before this call misses no byte.
    pub fn resume(&self) {
        thread::sleep(PTY_NOTICED);
        self.qemu.resume();
    }

    /// Freezes the board, which is then as silent as one that is off.
    pub fn pause(&self) {
        self.qemu.execute("stop", json!({}));
    }

    /// Presses the reset button. The board then runs, even if it was paused.
    pub fn reset(&self) {
        self.qemu.reset();
    }

    /// A command line by which another process does [`Board::reset`]. It holds the board for 1.2 s, so that a console
    /// that was just opened misses no byte. [`Board::wait_for`] still sees what came before such a reset.
    pub fn reset_command(&self) -> Vec<String> {
        qemu::reset_command(self.monitor_port)
    }

    /// Like [`Board::reset_command`], but the boot after each `every`th run of it has `fault`, as has any boot that
    /// begins otherwise before the next run. The board must come from [`Board::start_faulty`].
    pub fn faulty_reset_command(&self, every: u32, fault: BootFault) -> Vec<String> {
        let disk = self.disk_folder.as_ref().expect("the board is a faulty one").path().join(SECOND_DISK);
        let mut command = self.reset_command();
        command.extend([disk.display().to_string(), every.to_string(), fault.kernel_arguments().into()]);
        command
    }

    /// Sends a serial break, which a PTY cannot carry.
    pub fn send_break(&self) {
        self.qemu.execute("chardev-send-break", json!({"id": "console"}));
    }

    /// Takes the guest off QEMU's network. From then on its UDP goes to `port` on 127.0.0.1, if its
    /// own address is one of loopback's, and of the answers one in `loses_one_in` is lost.
    pub fn join_loopback(&self, port: u16, loses_one_in: usize) {
        crate::lan::join(&self.qemu, port, loses_one_in);
    }

    pub fn serial(&self) -> &Path {
        &self.serial
    }

    /// On 127.0.0.1. It accepts connections at once, but answers only when Linux is up.
    pub fn ssh_port(&self) -> u16 {
        self.ssh_port
    }

    /// On 127.0.0.1, like [`Board::ssh_port`].
    pub fn telnet_port(&self) -> u16 {
        self.telnet_port
    }

    /// On 127.0.0.1, like [`Board::ssh_port`].
    pub fn adb_port(&self) -> u16 {
        self.adb_port
    }

    /// QEMU's gdb stub, on 127.0.0.1. Any connection to it halts the guest.
    pub fn gdb_port(&self) -> u16 {
        self.gdb_port
    }

    /// False while it is paused, or halted by a debugger. A guest that hangs or has crashed still runs.
    pub fn is_running(&self) -> bool {
        self.qemu.is_running()
    }

    /// The ELF of its U-Boot, which has no symbols.
    pub fn uboot_elf(&self) -> PathBuf {
        self.uboot_elf.clone()
    }

    /// Everything that the guest has printed, whether or not the console was open.
    pub fn console_log(&self) -> String {
        String::from_utf8_lossy(&self.qemu.console_log()).into_owned()
    }

    /// Waits until the guest has printed `text` since the last resume or reset.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.qemu.wait_for(text);
    }

    /// Keeps the board running until QEMU exits, as it does when the guest powers off.
    pub fn wait_for_exit(mut self) {
        self.qemu.wait();
    }

    /// A boardhand config in which this is the default board, named `board`.
    pub fn config(&self) -> String {
        let (serial, ssh_port) = (self.serial.display(), self.ssh_port);
        format!(
            "\
default: board
devices:
  board:
    serial: {{port: {serial}, baudRate: 115200, loginUsername: root, loginPassword: root}}
    ssh: {{host: 127.0.0.1, port: {ssh_port}, username: root, password: root}}
"
        )
    }

    /// The same for a board with users. Each link logs in as `user`, and `device` holds more of the device's keys,
    /// as in `become: sudo`.
    pub fn user_config(&self, user: &str, device: &str) -> String {
        let (ssh, telnet) = (self.ssh_port, self.telnet_port);
        let login = format!("loginUsername: {user}, loginPassword: {USER_PASSWORD}");
        let links = [
            format!("ssh: {{host: 127.0.0.1, port: {ssh}, username: {user}, password: {USER_PASSWORD}}}"),
            format!("telnet: {{host: 127.0.0.1, port: {telnet}, {login}}}"),
        ];
        self.config_with(user, &format!("{}, {device}", links.join(", ")))
    }

    /// The same for a board on its private network, whose SSH server is found over its console.
    pub fn auto_host_config(&self, user: &str, device: &str) -> String {
        self.config_with(user, &format!("ssh: {{host: auto, username: {user}, password: {USER_PASSWORD}}}, {device}"))
    }

    fn config_with(&self, user: &str, keys: &str) -> String {
        let serial = format!("port: {}, loginUsername: {user}, loginPassword: {USER_PASSWORD}", self.serial.display());
        format!("devices:\n  board: {{serial: {{{serial}}}, {keys}}}\n")
    }
}

/// Tells one build of the board from the next, which may have the same recipe and a newer kernel.
pub(crate) fn edition(image: &Path) -> String {
    let built = fs::metadata(image.join("disk/initrd")).and_then(|file| file.modified()).expect("the board was built");
    format!("{built:?}")
}

pub(crate) fn image() -> Result<PathBuf, Missing> {
    debian::check_host("the QEMU board")?;
    Ok(qemu::image("board", SCRIPT, &[include_str!("../virtual-board"), include_str!("../copy-modules")]))
}
