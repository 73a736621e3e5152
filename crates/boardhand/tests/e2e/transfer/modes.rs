//! A file that is written over keeps its mode and owner, as with `cp`.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink},
};

use boardhand_sim::Wire;
use boardhand_testbed::{adb::Adb, require};
use serde_json::json;

use crate::{
    host::mode,
    rig::{Rig, behind, booted, on_every_shell},
};

const FILES: &str = "rm -rf /tmp/*; mkdir /tmp/etc /tmp/data; cd /tmp/data; echo old | tee shadow rcS su >/dev/null; \
                     chown 12:34 *; chmod 600 shadow; chmod 755 rcS; chmod 4750 su; \
                     ln -s ../data/rcS ../etc/first; ln -s /tmp/etc/first ../etc/second";

#[test]
fn a_push_keeps_the_mode_and_owner_by_every_method() {
    let (Some(board), Some(adb)) = (booted(), require(Adb::start())) else { return };
    let config = format!("{}    adb: {{serialNo: '127.0.0.1:{}'}}\n", board.config(), board.adb_port());
    let mut rig = Rig::with(&config, |command| command.env("PATH", adb.search_path()));
    adb.attach(&board);
    rig.has_file("out", b"new\n");
    for method in ["sftp", "ssh", "adb", "zmodem", "console"] {
        rig.run(FILES).gives("", 0);
        for remote in ["/tmp/data/shadow", "/tmp/data/su", "/tmp/etc/second", "/tmp/data/fresh"] {
            rig.transfer(&json!({"method": method}), "push", "out", remote).has(json!({"status": "done"}));
        }
        let listed = "fresh 751 0:0\nrcS 755 12:34\nshadow 600 12:34\nsu 4750 12:34\nnew\n../data/rcS";
        rig.run("stat -c '%n %a %u:%g' *; cat * | uniq; readlink ../etc/first").gives(listed, 0);
    }

    rig.run("ln -s /bin/busybox /tmp/ls").gives("", 0);
    rig.transfer(&json!({}), "push", "out", "/tmp/ls").has(json!({"status": "done"})).mentions("notes", "left alone");
    rig.run("busybox cat /tmp/ls").gives("new", 0);

    // A user who may write to another's file, and cannot give one away.
    rig.run("echo me:x:56:34::/:/bin/sh >>/etc/passwd; echo old >shadow; chmod 660 shadow; chmod 777 .").gives("", 0);
    rig.run("su me").has(json!({"status": "done"}));
    let way = json!({"method": "console"});
    rig.transfer(&way, "push", "out", "/tmp/data/shadow").has(json!({"status": "done"})).mentions("notes", "in place");
    rig.has_file("out", b"newer\n");
    rig.transfer(&way, "push", "out", "/tmp/data/rcS").fails("transfer_failed");
    rig.run("cd /tmp/data; stat -c '%a %u:%g' shadow; cat shadow; ls | wc -l").gives("660 12:34\nnew\n4", 0);
}

on_every_shell!(a_file_behind_a_link_keeps_its_mode_both_ways);

fn a_file_behind_a_link_keeps_its_mode_both_ways(argv: Vec<String>) {
    let (sim, mut rig) = behind(Wire::default(), argv);
    rig.has_file("out", b"new");
    rig.run("echo old >\"it's there\"; chmod 604 it*; ln -s it* 'a -> link'").gives("", 0);
    rig.transfer(&json!({}), "push", "out", "a -> link").has(json!({"status": "done"}));
    let there = sim.home().join("it's there");
    assert_eq!((fs::read(&there).unwrap(), mode(&there)), (b"new".into(), 0o604));

    let (kept, link) = (rig.home.path().join("kept"), rig.home.path().join("link"));
    let make_old = || {
        fs::write(&kept, "old").unwrap();
        fs::set_permissions(&kept, fs::Permissions::from_mode(0o640)).unwrap();
        // Only root can.
        chown(&kept, Some(12), Some(34)).ok();
    };
    let state = || (fs::read(&kept).unwrap(), mode(&kept), kept.metadata().unwrap().uid(), link.is_symlink());
    make_old();
    symlink("kept", &link).unwrap();
    let expected = (b"new".to_vec(), 0o640, state().2, true);
    rig.transfer(&json!({}), "pull", "link", "it's there").has(json!({"status": "done"}));
    assert_eq!(state(), expected);
    make_old();
    let pulled = rig.home.command().args(["pull", "sim", "it's there", "link"]).output().unwrap();
    assert!(pulled.status.success(), "{pulled:?}");
    assert_eq!(state(), expected);
}
