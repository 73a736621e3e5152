//! The machine that runs boardhand is never rebooted. Here `reboot` only leaves a file.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use boardhand_testbed::{
    require,
    server::Server,
    sshd::{Options, Sshd, USER},
};
use serde_json::json;
use tempfile::TempDir;

use crate::rig::{LOCAL, Rig, booted, relay};

/// A folder with a `reboot` that any user can run.
struct StandIn(TempDir);

impl StandIn {
    fn new() -> Self {
        let stand_in = Self(tempfile::tempdir().unwrap());
        fs::write(stand_in.program(), "#!/bin/sh\n: >\"$0.ran\"\nexit 1\n").unwrap();
        for path in [stand_in.0.path(), &stand_in.program()] {
            fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
        }
        stand_in
    }

    fn program(&self) -> PathBuf {
        self.0.path().join("reboot")
    }

    fn has_run(&self) -> bool {
        self.program().with_extension("ran").exists()
    }
}

#[test]
fn a_local_shell_is_not_rebooted() {
    let reboot = StandIn::new();
    let path = format!("{}:/usr/bin:/bin", reboot.0.path().display());
    let mut rig = Rig::with(LOCAL, |server| server.env("PATH", &path));
    rig.run_in("shell", "cd /usr").gives("", 0);
    rig.call("console_open", json!({"target": "pipe", "command": ["sh"]}));
    // With no programs, this one cannot tell where it is.
    rig.call("console_open", json!({"target": "shell", "command": ["/bin/sh"], "env": {"PATH": reboot.0.path()}}));
    for session in ["pty_1", "pipe_1", "pty_2"] {
        for mut enter in
            [json!({"state": "bootloader"}), json!({"reboot": true}), json!({"reboot": true, "recover": true})]
        {
            enter["session"] = session.into();
            let refused = rig.call("board_enter", enter);
            assert!(!reboot.has_run(), "{refused}");
            refused.fails("no_route").mentions("error", "the machine that runs boardhand");
        }
    }
    rig.run_in("pty_1", "pwd").gives("/usr", 0);

    let cli = rig.home.command().env("PATH", &path).args(["enter", "shell", "bootloader"]).output().unwrap();
    assert!(cli.status.code() == Some(255) && !reboot.has_run(), "{cli:?}");
}

#[test]
fn this_machine_is_not_rebooted_over_the_network() {
    let socat = Server::socat("TCP-LISTEN:PORT,bind=127.0.0.1", "EXEC:sh -i,pty,stderr,setsid,ctty");
    let (Some(sshd), Some(socat)) = (require(Sshd::start(Options::default())), require(socat)) else { return };
    let reboot = StandIn::new();
    let ssh = json!({"host": "127.0.0.1", "port": sshd.port(), "username": USER, "password": sshd.password()});
    let serial = json!({"port": format!("tcp://127.0.0.1:{}", socat.port())});
    let device = json!({"ssh": ssh, "serial": serial, "rebootCommand": reboot.program()});
    let mut rig = Rig::new(&json!({"devices": {"pc": device}}).to_string());
    for session in ["pc/ssh", "pc/serial"] {
        let refused = rig.call("board_enter", json!({"session": session, "reboot": true}));
        assert!(!reboot.has_run(), "{refused}");
        refused.fails("no_route").mentions("error", "is on the machine that runs boardhand");
    }
}

#[test]
fn a_board_behind_a_local_terminal_or_a_loopback_port_is_rebooted() {
    let Some(board) = booted() else { return };
    let mut rig = Rig::new(&format!("{}    autoOpen: false\n{LOCAL}", board.config()));
    let enter = json!({"session": "board/ssh", "reboot": true, "timeout_ms": 200_000});
    rig.call("board_enter", enter).has(json!({"status": "done", "state": "shell"}));
    assert_eq!(board.console_log().matches("Starting kernel").count(), 2);

    rig.call("console_open", json!({"target": "shell", "command": ["sh", "-c", relay(board.serial())]}));
    for (text, answer) in [("", "login: $"), ("root", "Password: $"), ("root", "# $")] {
        let send = json!({"session": "pty_1", "text": text, "enter": true, "wait_for": answer, "timeout_ms": 120_000});
        rig.call("console_send", send).has(json!({"status": "matched"}));
    }
    let enter = json!({"session": "pty_1", "state": "bootloader", "timeout_ms": 200_000});
    rig.call("board_enter", enter).has(json!({"status": "done", "state": "bootloader"}));
}
