//! A program of ours on the QEMU board, under Debian's gdbserver.

use std::fs;

use boardhand_testbed::{
    Board, adb::Adb, crasher, crasher_library, crasher_stripped, gdb_multiarch, mcp::Reply, repository, require,
};
use serde_json::json;

use super::{assert_at, eventually, variable};
use crate::rig::{Rig, booted};

/// Has the stripped program in the board's /tmp. `links` are those that the config keeps.
fn rig(board: &Board, links: &[&str], adb: &Adb) -> Option<Rig> {
    let (gdb, elf, stripped) = (require(gdb_multiarch())?, require(crasher())?, require(crasher_stripped())?);
    let all = format!("{}    adb: {{serialNo: '127.0.0.1:{}'}}\n", board.config(), board.adb_port());
    let is_kept = |line: &&str| !line.starts_with("    ") || links.iter().any(|link| line.trim().starts_with(link));
    let config = format!(
        "{}\n    elf: [crasher, library.debug]\n    debug: {{gdb: '{}'}}\nallow: {{paths: ['{}']}}\n",
        Vec::from_iter(all.lines().filter(is_kept)).join("\n"),
        gdb.display(),
        repository().join("testbed").display()
    );
    let mut rig = Rig::with(&config, |command| command.env("PATH", adb.search_path()));
    fs::copy(elf, rig.home.path().join("crasher")).unwrap();
    fs::copy(stripped, rig.home.path().join("stripped")).unwrap();
    fs::copy(&require(crasher_library())?[0], rig.home.path().join("library.debug")).unwrap();
    push(&mut rig, "stripped", "/tmp/crasher");
    Some(rig)
}

fn push(rig: &mut Rig, local: &str, remote: &str) {
    let push = json!({"direction": "push", "local": local, "remote": remote, "timeout_ms": 200_000});
    rig.call("board_transfer", push).has(json!({"status": "done"}));
    rig.run(&format!("chmod +x {remote}")).gives("", 0);
}

#[track_caller]
fn assert_crash(reply: &Reply, name: &str) {
    let (stop, frame) = (&reply["stop"], &reply["stop"]["frames"][0]);
    assert_at(frame, "parse_record", "crasher.c", "crashes here");
    assert_at(&stop["frames"][1], "crash", "crasher.c", "calls the parser");
    assert_eq!([variable(frame, "checksum"), variable(frame, "record")], ["42", "0x0"]);
    assert!(variable(frame, "name").ends_with(&format!(" \"{name}\"")), "{reply}");
    assert_eq!((&stop["signal"], &stop["fault"]["address"]), (&json!("SIGSEGV"), &json!("0x00000004")), "{reply}");
}

#[test]
fn a_program_that_crashes_gives_its_line_and_locals_by_ssh_and_by_adb() {
    let (Some(adb), Some(board)) = (require(Adb::start()), booted()) else { return };
    adb.attach(&board);
    for link in ["ssh", "adb"] {
        let Some(mut rig) = rig(&board, &[link], &adb) else { return };
        let listening = rig.run("netstat -ltn").output().to_owned();
        let reply = rig.stops(json!({"program": r#"/tmp/crasher crash "it's $HOME; a b""#}), "signal");
        assert_crash(&reply, "it's $HOME; a b");
        reply.has(json!({"session": "program_1", "state": "halted", "notes": ["What the program has not flushed is not shown."]}));
        let printed = rig.call("console_read", json!({"session": "program_1", "cursor": 0}));
        assert_eq!(printed.output(), "starting it's $HOME; a b\nabout to parse");
        // Only the program is halted, and no port has been opened for it.
        rig.run("netstat -ltn").gives(&listening, 0);
        assert_eq!(rig.value("argc"), "3");

        rig.stops(json!({}), "exited").has(json!({"stop": {"signal": "SIGSEGV"}}));
        rig.inspect(json!({})).fails("disconnected").mentions("error", "is gone");
        rig.stops(json!({"program": "/tmp/crasher exit 9"}), "exited").has(json!({"stop": {"exit_code": 9}}));
        // This function is in a library, which is not there at the start.
        let reply = rig.stops(json!({"program": "/tmp/crasher abort", "until": "abort"}), "breakpoint");
        assert_eq!(reply["stop"]["frames"][0]["module"], "libc.so.6");
        rig.stops(json!({}), "signal")
            .has(json!({"stop": {"signal": "SIGABRT"}}))
            .mentions("stop", "/* asserts here */");

        rig.call("debug_run", json!({"program": "/tmp/none"}))
            .fails("not_found")
            .mentions("error", "no executable file /tmp/none");
        rig.call("debug_run", json!({"program": "/tmp/crasher > log"})).fails("invalid_argument");
        rig.call("debug_run", json!({"program": "/tmp/crasher wait", "until": "nosuch"})).fails("invalid_argument");
        eventually("all have ended", || rig.run("pidof crasher gdbserver")["exit_code"] == 1);
    }
}

#[test]
fn a_running_process_is_looked_at_attached_to_and_left_running() {
    let (Some(adb), Some(board)) = (require(Adb::start()), booted()) else { return };
    let Some(mut rig) = rig(&board, &["serial", "ssh"], &adb) else { return };
    let pid = rig.run("/tmp/crasher wait & echo $!").output().to_owned();
    let mut threads = None;
    eventually("both wait", || {
        let found = threads.insert(rig.inspect(json!({"program": "crasher", "what": "threads"}))["threads"].clone());
        found.to_string().matches("wait_a_round").count() == 2
    });
    assert_eq!(threads.unwrap()[1]["name"], "worker");
    rig.inspect(json!({"program": pid, "thread": 2})).mentions("stop", "work").mentions("notes", "running again");
    rig.inspect(json!({"program": "none"})).fails("not_found");

    let too_large = json!({"action": "attach", "program": pid, "watch": "*(char (*)[200])&rounds"});
    rig.call("debug_run", too_large).fails("unsupported").mentions("error", "so large a watch");
    runs_alone(&mut rig, &pid);
    let reply = rig.stops(json!({"action": "attach", "program": "crasher", "watch": "rounds"}), "watchpoint");
    assert_at(&reply["stop"]["frames"][0], "wait_for_trigger", "crasher.c", "counts here");
    rig.arm(json!({}));
    rig.stops(json!({"action": "halt"}), "halted");
    rig.restart();
    runs_alone(&mut rig, &pid);

    rig.arm(json!({"action": "attach", "program": pid}));
    rig.run("touch /tmp/crash-now");
    eventually("it crashes", || rig.inspect(json!({}))["stop"]["reason"] == "signal");
    assert_crash(&rig.inspect(json!({})), "now");

    rig.run("mv $(command -v gdbserver) /tmp").has(json!({"exit_code": 0}));
    rig.call("debug_run", json!({"program": "/tmp/crasher"}))
        .fails("not_found")
        .mentions("error", "the board has no gdbserver");
}

/// Waits until the board has no gdbserver and no crasher but `pid`, which runs.
#[track_caller]
fn runs_alone(rig: &mut Rig, pid: &str) {
    let is_free = format!("[ \"$(pidof crasher gdbserver)\" = {pid} ] && ! grep -q stop /proc/{pid}/status");
    eventually("it runs on by itself", || rig.run(&is_free)["exit_code"] == 0);
}

#[test]
fn a_killed_server_or_a_closed_link_leaves_no_breakpoint_and_no_program() {
    let (Some(adb), Some(board)) = (require(Adb::start()), booted()) else { return };
    adb.attach(&board);
    for link in ["ssh", "adb"] {
        let Some(mut rig) = rig(&board, &["serial", link], &adb) else { return };
        let pid = rig.run("rm -f /tmp/crash-now; /tmp/crasher wait & echo $!").output().to_owned();
        let attach = json!({"action": "attach", "program": pid, "until": "parse_record"});
        for order in [attach.clone(), json!({"program": "/tmp/crasher wait"})] {
            rig.arm(order);
            rig.restart_with(|command| command.env("PATH", adb.search_path()));
            runs_alone(&mut rig, &pid);
        }
        if link == "ssh" {
            rig.arm(attach);
            rig.call("console_close", json!({"session": "ssh_1"})).has(json!({"status": "closed"}));
            runs_alone(&mut rig, &pid);
            rig.call("debug_run", json!({"action": "detach"}));
        }
        // A breakpoint would end it with SIGTRAP.
        rig.run(&format!("touch /tmp/crash-now; wait {pid}")).has(json!({"exit_code": 128 + 11}));
    }
}

#[test]
fn symbols_follow_a_program_into_its_libraries_and_through_an_exec() {
    let (Some(adb), Some(board)) = (require(Adb::start()), booted()) else { return };
    let Some(mut rig) = rig(&board, &["ssh"], &adb) else { return };
    fs::copy(&crasher_library().unwrap()[1], rig.home.path().join("shipped")).unwrap();
    push(&mut rig, "shipped", "/tmp/libcrasher.so");
    let in_library = "/tmp/crasher load /tmp/libcrasher.so crash a";
    assert_crash(&rig.stops(json!({"program": in_library}), "signal"), "a");
    let reply = rig.stops(json!({"program": "env A=1 /tmp/crasher crash b"}), "signal");
    assert_crash(&reply.has(json!({"notes": ["What the program has not flushed is not shown."]})), "b");
    rig.stops(json!({"program": "/tmp/crasher fork"}), "exited").mentions("notes", "Children are not followed");

    rig.arm(json!({"program": "/tmp/crasher wait"}));
    let killed = rig.call("console_run", json!({"session": "ssh_1", "command": "kill -INT $(pidof crasher)"}));
    let ended = if killed["stop"].is_object() { killed } else { rig.stops(json!({}), "exited") };
    ended.has(json!({"stop": {"reason": "exited", "signal": "SIGINT"}}));

    rig.detach();
    rig.run(&format!("cd /tmp; ulimit -c unlimited; {in_library}"));
    assert_crash(&rig.stops(json!({"core": "/tmp/core"}), "core").has(json!({"notes": []})), "a");
    rig.detach();
    rig.run("cp /tmp/crasher /tmp/libcrasher.so").gives("", 0);
    let reply = rig.stops(json!({"core": "/tmp/core"}), "core").mentions("notes", "libcrasher.so has been replaced");
    assert_eq!(reply["stop"]["frames"][0].get("line"), None, "{reply}");
}

#[test]
fn a_core_is_fetched_with_what_it_needs() {
    let (Some(adb), Some(board)) = (require(Adb::start()), booted()) else { return };
    let Some(mut rig) = rig(&board, &["ssh"], &adb) else { return };
    push(&mut rig, "crasher", "/tmp/whole");
    rig.run("cd /tmp; ulimit -c unlimited; ./whole abort; mv core aborted; ./crasher crash 'x y'; ls core")
        .has(json!({"exit_code": 0}));
    assert_crash(&rig.stops(json!({"core": "/tmp/core"}), "core").has(json!({"notes": []})), "x y");
    assert_eq!(rig.value("length"), "3");
    rig.call("debug_run", json!({})).fails("unsupported");

    // No file of this machine has this program's symbols, and libc's frames lie on top of its own.
    let reply = rig.stops(json!({"core": "/tmp/aborted"}), "core").has(json!({"stop": {"signal": "SIGABRT"}}));
    reply.mentions("stop", "__assert_fail").mentions("stop", "/* asserts here */");
    rig.call("debug_run", json!({"core": "/tmp/none"})).fails("not_found");
    rig.call("debug_run", json!({"core": "/etc/passwd"})).fails("invalid_argument").mentions("error", "no core file");

    rig.call(
        "board_transfer",
        json!({"direction": "pull", "local": "core", "remote": "/tmp/core", "timeout_ms": 200_000}),
    );
    let (code, stdout, stderr) = rig.home.run(&["debug", "board", "--core", "core"]);
    assert!(code == 0 && stdout.contains("checksum=42"), "{stderr}");
    let (core, elf) = (rig.home.path().join("core"), rig.home.path().join("crasher"));
    let replace = |path: &std::path::Path, old: &[u8], new: &[u8]| {
        let mut bytes = fs::read(path).unwrap();
        for at in Vec::from_iter(memchr::memmem::find_iter(&bytes, old)) {
            bytes[at..at + new.len()].copy_from_slice(new);
        }
        fs::write(path, bytes).unwrap();
    };
    replace(&elf, b"\x03\0\0\0GNU\0", b"\x03\0\0\0GNU\0other");
    rig.stops(json!({"core": "core"}), "core").mentions("notes", "crasher is not what has crashed");
    rig.stops(json!({"program": "/tmp/crasher crash z"}), "signal")
        .mentions("notes", "crasher is not what is in the target");
    replace(&core, b"/lib/aarch64", b"/../../etc/x");
    rig.call("debug_run", json!({"core": "core"})).fails("not_allowed").mentions("error", "leads out");
}

#[test]
fn a_core_is_read_over_a_serial_console_alone() {
    let (Some(adb), Some(board)) = (require(Adb::start()), booted()) else { return };
    let Some(mut rig) = rig(&board, &["serial"], &adb) else { return };
    rig.run("cd /tmp; ulimit -c unlimited; ./crasher crash z");
    assert_crash(&rig.stops(json!({"core": "/tmp/core"}), "core").mentions("notes", "libc.so.6"), "z");
}
