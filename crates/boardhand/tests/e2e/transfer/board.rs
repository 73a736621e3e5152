//! The real board: its Linux by every method, and its U-Boot.

use std::fs;

use boardhand_sim::{Fault, Sim, Wire};
use boardhand_testbed::{Board, adb::Adb, require, server::free_port};
use serde_json::{Value, json};

use super::{binary, leftovers, retries};
use crate::rig::{LOGIN, Rig, wire_to};

const NAME: &str = "/tmp/it's $(a) -b*.bin";

fn noisy(one_in: u32) -> Wire {
    Wire { seed: 1, drop_one_in: Some(one_in), flip_one_in: Some(one_in), ..Wire::default() }
}

/// Pulls `bytes` again, while the wire damages them on their way from the board.
#[track_caller]
fn pull_damaged(rig: &mut Rig, wire: &Sim, way: &Value, remote: &str, bytes: &[u8]) {
    // Past the echo of the commands that lead up to the file.
    wire.set_wire(Wire { output_flips: vec![5000, 9001, 13_002], ..Wire::default() });
    rig.has_file("back", b"old");
    let pulled = rig.transfer(way, "pull", "back", remote).has(json!({"status": "done", "alerts": [], "events": []}));
    assert!(retries(&pulled) > 0 && fs::read(rig.home.path().join("back")).unwrap() == bytes, "{pulled}");
    wire.set_wire(Wire::default());
}

#[test]
fn linux_takes_and_gives_files_by_every_method() {
    let (Some(board), Some(adb)) = (require(Board::start()), require(Adb::start())) else { return };
    let wire = wire_to(board.serial());
    let config = board.config().replace(&board.serial().display().to_string(), &wire.port().display().to_string());
    let config = format!("{config}    adb: {{serialNo: '127.0.0.1:{}'}}\n", board.adb_port());
    let mut rig = Rig::with(&config, |command| command.env("PATH", adb.search_path()));
    rig.call("console_open", json!({}));
    board.resume();
    rig.enter("shell").has(json!({"status": "done"}));
    adb.attach(&board);

    let (small, large) = (binary(20_000), binary(400_000));
    let ways = [
        (json!({}), "sftp", &large),
        (json!({"method": "ssh"}), "ssh", &large),
        (json!({"session": "board/adb"}), "adb", &large),
        (json!({"session": "serial_1"}), "zmodem", &small),
        (json!({"method": "console"}), "console", &small),
    ];
    for (way, method, bytes) in &ways {
        rig.run("rm -f /tmp/*").gives("", 0);
        let [pushed, _] = rig.round_trip(way, method, bytes, NAME);
        let sum = pushed["transfer"]["checksum"].as_str().unwrap().replace("md5:", "");
        rig.run("md5sum /tmp/*; stat -c %a /tmp/*").gives(&format!("{sum}  {NAME}\n751"), 0);
    }

    for (way, method, bytes) in &ways[3..] {
        rig.run("rm /tmp/*").gives("", 0);
        wire.set_wire(noisy(3000));
        let [pushed, _] = rig.round_trip(way, method, bytes, NAME);
        assert!(retries(&pushed) > 0, "{pushed}");
        pull_damaged(&mut rig, &wire, way, NAME, bytes);
    }

    // A full disk, and then a change of mind.
    rig.run("rm /tmp/*; mount -t tmpfs -o size=12k none /mnt; echo old | tee /mnt/f >/tmp/f").gives("", 0);
    rig.run("dd if=/dev/zero of=/run/big bs=1M count=1 seek=40 2>&-; head -c 300000 /dev/urandom >/run/random");
    let assert_untouched = |rig: &mut Rig| {
        rig.run("cat /mnt/* /tmp/*; ls -A /mnt /tmp /root | wc -w").gives("old\nold\n5", 0);
        assert_eq!(fs::read(rig.home.path().join("kept")).unwrap(), b"old");
        assert_eq!(leftovers(rig.home.path()), [""; 0]);
    };
    rig.has_file("kept", b"old");
    rig.has_file("out", &binary(40_000));
    for (way, method, _) in &ways {
        let way = json!({"method": method, "session": way["session"]});
        rig.transfer(&way, "push", "out", "/mnt/f").fails("transfer_failed").has(json!({"alerts": []}));
        assert_untouched(&mut rig);
    }
    rig.has_file("out", &binary(30_000_000));
    rig.has_file("less", &large);
    for (way, method, _) in &ways {
        let is_slow = ["zmodem", "console"].contains(method);
        rig.cancel_transfer(way, "push", if is_slow { "less" } else { "out" }, "/tmp/f");
        rig.cancel_transfer(way, "pull", "kept", if is_slow { "/run/random" } else { "/run/big" });
        assert_untouched(&mut rig);
    }

    // Dropbear with no SFTP server, and a console with no lrzsz.
    rig.run("rm /usr/lib/openssh/sftp-server /usr/bin/rz /usr/bin/sz /tmp/f").gives("", 0);
    rig.round_trip(&json!({}), "ssh", &small, "/tmp/f");
    let text = "A line of text, such as a log has.\n".repeat(3000);
    for reply in rig.round_trip(&json!({"session": "serial_1"}), "console", text.as_bytes(), "/tmp/f") {
        reply.has(json!({"transfer": {"compressed": true}}));
    }
    rig.run("ls /tmp").gives("f", 0);
}

#[test]
fn a_panic_during_a_transfer_is_reported() {
    let Some(board) = require(Board::start()) else { return };
    let mut rig = Rig::new(&board.config());
    rig.call("console_open", json!({}));
    board.resume();
    rig.enter("shell").has(json!({"status": "done"}));
    rig.has_file("kept", b"old");
    rig.run("head -c 5000000 /dev/urandom >/tmp/f").gives("", 0);
    rig.start_transfer(&json!({"method": "zmodem"}), "pull", "kept", "/tmp/f");
    rig.run_in("board/ssh", "(sleep 1; echo c >/proc/sysrq-trigger) &").has(json!({"exit_code": 0}));
    let reply = rig.call("console_wait", json!({"timeout_ms": 200_000})).has(json!({"status": "crashed"}));
    reply.fails("board_crashed").mentions("alerts", "kernel_panic").mentions("kernel", "sysrq triggered crash");
    assert_eq!(fs::read(rig.home.path().join("kept")).unwrap(), b"old");
    assert_eq!(leftovers(rig.home.path()), [""; 0]);
}

#[test]
fn u_boot_takes_and_gives_memory() {
    let Some(board) = require(Board::start()) else { return };
    let (wire, port) = (wire_to(board.serial()), free_port());
    board.join_loopback(port, 150);
    let mut rig = Rig::watching(&wire, LOGIN);
    board.resume();
    rig.enter("bootloader").has(json!({"status": "done"}));

    let load = |rig: &mut Rig, method: &str, used: &str, length: usize| {
        let bytes = binary(length);
        rig.has_file("out", &bytes);
        rig.run("mw.b $loadaddr 0 0x100000").gives("", 0);
        let done = json!({"status": "done", "alerts": [], "events": [], "transfer": {"method": used}});
        let reply = rig.transfer(&json!({"method": method}), "push", "out", "$loadaddr").has(done);
        let crc = format!("{:08x}", super::crc(&bytes));
        rig.run("crc32 $loadaddr $filesize").mentions("output", &format!("==> {crc}"));
        reply.has(json!({"transfer": {"checksum": format!("crc32:{crc}"), "remote": "0x40200000"}}))
    };
    load(&mut rig, "auto", "ymodem", 20_001);
    load(&mut rig, "xmodem", "xmodem", 4321);
    pull_damaged(&mut rig, &wire, &json!({}), "0x40200000+10e1", &binary(4321));

    // Any wrong bit costs a block. A lost byte costs two seconds, so there is one.
    let faults = vec![Fault::drop("a file")];
    wire.set_wire(Wire { seed: 2, flip_one_in: Some(2500), faults, ..Wire::default() });
    assert!(retries(&load(&mut rig, "ymodem", "ymodem", 12_000)) > 1);
    wire.set_wire(Wire { faults: vec![Fault::replace("a file", b'E')], ..Wire::default() });
    assert!(retries(&load(&mut rig, "xmodem", "xmodem", 4321)) > 0);
    wire.set_wire(Wire::default());

    fs::create_dir(rig.home.path().join("folder")).unwrap();
    rig.transfer(&json!({}), "push", "folder", "41000000").fails("unsupported").mentions("error", "folder");
    rig.has_file("out", &binary(3_000_000));
    rig.cancel_transfer(&json!({}), "push", "out", "41000000");
    rig.transfer(&json!({}), "push", "out", "0x41000000; reset").fails("invalid_argument");
    rig.transfer(&json!({"method": "tftp"}), "push", "out", "41000000")
        .fails("unsupported")
        .mentions("error", "ipaddr");
    rig.run(&format!("setenv ipaddr 127.0.0.2; setenv tftpdstp {port}")).gives("", 0);
    rig.cancel_transfer(&json!({}), "push", "out", "41000000");
    assert!(retries(&load(&mut rig, "auto", "tftp", 300_000)) > 0);
}
