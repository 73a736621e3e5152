//! A second push over a serial line sends only what has changed.

use std::fs;

use boardhand_sim::{Sim, Wire};
use boardhand_testbed::{mcp::Reply, relinked_programs, require, write_program};
use serde_json::json;

use super::{binary, console::with_lrzsz, leftovers, retries};
use crate::{
    host::{mode, write},
    rig::{Rig, booted, shell},
};

const LENGTH: usize = 200_000;

/// Pushes `bytes` as `app/f`, alone or with its folder. Returns the reply, and how many bytes the board was sent.
#[track_caller]
fn push(sim: &Sim, rig: &mut Rig, path: &str, bytes: &[u8]) -> (Reply, usize) {
    write(&rig.home.path().join("app/f"), bytes);
    let before = sim.record().received.len();
    let reply = rig.transfer(&json!({}), "push", path, path).has(json!({"status": "done", "alerts": []}));
    assert!(fs::read(sim.home().join("app/f")).unwrap() == bytes, "{reply}");
    assert_eq!(
        (leftovers(&sim.home().join("app")), mode(sim.home().join("app/f"))),
        (vec![], mode(rig.home.path().join("app/f")))
    );
    (reply, sim.record().received.len() - before)
}

#[test]
fn an_edit_costs_few_bytes_with_a_cached_copy_or_without() {
    let Some((sim, mut rig)) = shell("ash").and_then(|argv| with_lrzsz(argv, Wire::default())) else { return };
    let (mut bytes, cache) = (binary(LENGTH), rig.home.path().join("state/pushed"));
    push(&sim, &mut rig, "app/f", &bytes);
    let (same, sent) = push(&sim, &mut rig, "app/f", &bytes);
    assert!(same["transfer"]["delta_bytes"] == 0 && sent < 1000, "{sent}: {same}");
    for path in ["app/f", "app"] {
        bytes.splice(70_000..70_003, *b"an insertion");
        bytes.drain(150_000..150_500);
        let (reply, sent) = push(&sim, &mut rig, path, &bytes);
        assert!(reply["transfer"]["delta_bytes"].is_u64() && sent < LENGTH / 25, "{sent}: {reply}");

        fs::remove_dir_all(&cache).unwrap();
        bytes.splice(5000..5000, *b"another");
        let (reply, sent) = push(&sim, &mut rig, path, &bytes);
        assert!(sent < LENGTH / 12, "{sent}: {reply}");
    }
    // Nothing in common.
    push(&sim, &mut rig, "app/f", &binary(30_000)).0.has(json!({"transfer": {"delta_bytes": null}}));
}

#[test]
fn a_wrong_copy_an_old_dd_and_a_faulty_wire_give_the_right_file() {
    let Some((sim, mut rig)) = shell("dash").and_then(|argv| with_lrzsz(argv, Wire::default())) else { return };
    let (mut bytes, cache) = (binary(30_000), rig.home.path().join("state/pushed"));
    push(&sim, &mut rig, "app/f", &bytes);
    for path in ["app/f", "app"] {
        bytes.rotate_left(1000);
        for copy in fs::read_dir(&cache).unwrap() {
            fs::write(copy.unwrap().path(), &bytes).unwrap();
        }
        push(&sim, &mut rig, path, &bytes).0.mentions("notes", "sent whole");
    }

    write_program(&sim.home().join("dd"), "#!/bin/sh\ncase $* in *flag*) exit 1;; esac\nexec /bin/dd \"$@\"\n");
    rig.run("PATH=$HOME:$PATH").gives("", 0);
    sim.set_wire(Wire { seed: 7, drop_one_in: Some(2500), flip_one_in: Some(2500), ..Wire::default() });
    for (path, length) in [("app/f", 6000), ("app", 7000)] {
        bytes.splice(9000..9100, binary(length));
        let (reply, _) = push(&sim, &mut rig, path, &bytes);
        assert!(reply["transfer"]["delta_bytes"].is_u64() && retries(&reply) > 0, "{reply}");
    }
}

#[test]
fn a_relinked_program_runs_and_a_full_disk_or_a_cancel_keeps_the_old() {
    let (Some(board), Some([old, new])) = (booted(), require(relinked_programs())) else { return };
    let (mut rig, serial) = (Rig::new(&board.config()), json!({"session": "board/serial"}));
    rig.run("mount -t tmpfs -o size=48k none /mnt").gives("", 0);
    write(&rig.home.path().join("app/f"), "");
    // The push over the serial line only finds it there, and so caches it.
    let deploy = |rig: &mut Rig, bytes: &[u8], remote: &str| {
        rig.has_file("app/f", bytes);
        for way in [&json!({}), &serial] {
            rig.transfer(way, "push", "app/f", remote).has(json!({"status": "done"}));
        }
    };
    let small = binary(30_000);
    deploy(&mut rig, &small, "/mnt/f");
    rig.run("mkdir /tmp/app; cp /mnt/f /tmp/app; cp /mnt/f /run").gives("", 0);
    for (local, full, roomy) in [("app/f", "/mnt/f", "/tmp/app/f"), ("app", "/mnt", "/tmp/app")] {
        rig.has_file("app/f", &[&small[..], b"more"].concat());
        rig.transfer(&serial, "push", local, full).fails("transfer_failed");
        rig.has_file("app/f", &[small.clone(), binary(150_000)].concat());
        rig.cancel_transfer(&serial, "push", local, roomy);
        rig.run("cmp /run/f /mnt/f; cmp /run/f /tmp/app/f; find /mnt /tmp/app | wc -l").gives("4", 0);
    }

    let [old, new] = [old, new].map(|path| fs::read(path).unwrap());
    deploy(&mut rig, &old, "/tmp/program");
    rig.has_file("app/f", &new);
    let reply = rig.transfer(&serial, "push", "app/f", "/tmp/program").has(json!({"status": "done"}));
    assert!(reply["transfer"]["delta_bytes"].as_u64().unwrap() < new.len() as u64 / 2, "{reply}");
    rig.run("/tmp/program").gives("version 2", 0);
}
