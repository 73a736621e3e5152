//! The files of /proc and /sys, and a board that has neither.

use std::fs;

use serde_json::json;

use crate::{
    host::write,
    rig::{Rig, booted},
};

#[test]
fn the_kernels_files_are_pulled_and_a_board_without_proc_takes_a_push() {
    let Some(board) = booted() else { return };
    let mut rig = Rig::new(&board.config());
    let home = rig.home.path().to_owned();
    for method in ["sftp", "ssh", "zmodem", "console"] {
        for (remote, word) in [("/proc/interrupts", "arch_timer"), ("/sys/class/net/lo/mtu", "65536\n")] {
            let reply = rig.transfer(&json!({"method": method}), "pull", "f", remote).has(json!({"status": "done"}));
            let text = fs::read_to_string(home.join("f")).unwrap();
            assert!(text.contains(word), "{text}");
            reply.has(json!({"transfer": {"total_bytes": text.len(), "remote": remote}}));
        }
    }
    let pulled = rig.transfer(&json!({}), "pull", "random", "/proc/sys/kernel/random").has(json!({"status": "done"}));
    assert_eq!(pulled["transfer"]["bytes"], pulled["transfer"]["total_bytes"]);
    assert_eq!(fs::read(home.join("random/uuid")).unwrap().len(), 37);
    rig.transfer(&json!({}), "pull", "f", "/proc/kmsg").fails("transfer_failed").mentions("error", "10 s");
    let unreadable = rig.transfer(&json!({}), "pull", "f", "/sys/class/net/lo/speed").fails("transfer_failed");
    assert!(!unreadable.to_string().contains("10 s"), "{unreadable}");
    rig.run("ls -A /tmp; pidof head").gives("", 1);

    // As in an initramfs before its first script: BusyBox alone, with no links to it.
    rig.run("mkdir /run/bin; cp /bin/busybox /run/bin; umount -l /proc; PATH=/run/bin").gives("", 0);
    let (way, text) = (json!({"session": "board/serial"}), "A line of text, such as a log has.\n".repeat(200));
    rig.round_trip(&way, "console", text.as_bytes(), "/tmp/f");
    write(&home.join("tree/d/f"), &text);
    rig.transfer(&way, "push", "tree", "/tmp/tree").has(json!({"status": "done"}));
    rig.transfer(&way, "pull", "tree2", "/tmp/tree").has(json!({"status": "done"}));
    assert_eq!(fs::read_to_string(home.join("tree2/d/f")).unwrap(), text);

    // With no list of the mounts either.
    rig.run("/run/bin/busybox --install -s /run/bin; mkdir /tmp/tree/m; mount -t tmpfs none /tmp/tree/m; echo kept >/tmp/tree/m/f");
    let deleting = json!({"session": "board/serial", "delete": true});
    rig.transfer(&deleting, "push", "tree", "/tmp/tree")
        .fails("transfer_failed")
        .mentions("transfer", "m: another file");
    rig.run("cat /tmp/tree/m/f").gives("kept", 0);
}
