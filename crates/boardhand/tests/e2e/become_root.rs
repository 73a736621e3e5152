//! `become`, on the real board with the real sudo, BusyBox's su and util-linux's su.

use std::{fs, process::Command};

use boardhand_sim::{Device, Sim, Stage, Wire};
use boardhand_testbed::{Board, ROOT_PASSWORD, USER_PASSWORD, adb::Adb, mcp::Reply, require};
use serde_json::json;

use crate::rig::{self, Rig, on_every_shell};

const WRONG: &str = "Wrong-pw-1234";
/// The user, and how many shells of root's there are on this terminal and above it.
const DEPTH: &str = r#"p=$$;n=0;while [ $p != 1 ];do grep -q '^Name:.\(sh\|bash\)$' /proc/$p/status&&n=$((n+1));
    p=$(awk '/^PPid/{print $2}' /proc/$p/status);done;echo $(id -un) $n"#;

fn booted() -> Option<Board> {
    let board = require(Board::start_with_users())?;
    board.resume();
    board.wait_for("login: ");
    Some(board)
}

/// Pushes a file to where only root may write, and pulls it back from there.
#[track_caller]
fn copies_as_root(rig: &mut Rig, session: &str) -> Reply {
    let bytes = Vec::from_iter(session.bytes().chain(0..=255));
    fs::write(rig.home.path().join("out"), &bytes).unwrap();
    let mut copy = |direction: &str, local: &str| {
        let request =
            json!({"session": session, "direction": direction, "local": local, "remote": "/etc/dropbear/file"});
        rig.call("board_transfer", request).has(json!({"status": "done", "error": null}))
    };
    let (pushed, _) = (copy("push", "out"), copy("pull", "back"));
    assert_eq!(fs::read(rig.home.path().join("back")).unwrap(), bytes);
    rig.run_in(session, "stat -c %U /etc/dropbear/file;rm /etc/dropbear/file").gives("root", 0);
    pushed
}

/// In what the board has printed, or in any file of the server's but its config.
#[track_caller]
fn assert_no_secret(board: &Board, rig: &Rig) {
    let passwords = [USER_PASSWORD, ROOT_PASSWORD, WRONG];
    assert!(!passwords.iter().any(|password| board.console_log().contains(password)));
    let mut grep = Command::new("grep");
    let found = grep.args(["-rlF", "--exclude=lab.yaml", &passwords.join("\n")]).arg(rig.home.path()).output().unwrap();
    assert_eq!((found.status.code(), String::from_utf8_lossy(&found.stdout)), (Some(1), "".into()));
}

#[test]
fn sudo_makes_one_call_of_a_command_a_copy_and_a_reboot_on_every_link() {
    let (Some(adb), Some(board)) = (require(Adb::start()), booted()) else { return };
    let adb_link = format!("adb: {{serialNo: '{}', loginPassword: {USER_PASSWORD}}}", adb.attach(&board));
    let config = board.user_config("pi", &format!("become: sudo, {adb_link}")) + "record: true";
    let mut rig = Rig::with(&config, |command| command.env("PATH", adb.search_path()));
    let became = json!({"gate": "become", "user": "root"});

    for (link, method) in [("serial", "zmodem"), ("ssh", "ssh"), ("telnet", "zmodem"), ("adb", "adb")] {
        let session = &format!("board/{link}");
        let first = rig.run_in(session, "id -u").gives("0", 0);
        assert_eq!(first["passed"].as_array().unwrap().last(), Some(&became), "{first}");
        let depth = rig.run_in(session, DEPTH).has(json!({"passed": null}));
        copies_as_root(&mut rig, session).has(json!({"transfer": {"method": method}}));
        rig.run_in(session, "exit 3").has(json!({"exit_code": 3}));
        rig.run_in(session, DEPTH).gives(depth.output(), 0);
    }
    let direct = json!({"target": "board/adb", "command": ["id", "-u"]});
    rig.call("console_open", direct).fails("unsupported").mentions("error", "`become`");

    // Root's shell ends unseen, and the user's takes its place.
    let pid = rig.run("echo $$").output().to_owned();
    rig.run_in("board/ssh", &format!("kill -9 {pid}")).gives("", 0);
    rig.run("touch /tmp/ran").fails("board_changed").has(json!({"executed": "no"}));
    let depth = rig.run(DEPTH).mentions("output", "root");
    rig.run("ls /tmp/ran 2>&-").gives("", 1);

    rig.restart();
    rig.run(DEPTH).gives(depth.output(), 0).has(json!({"passed": null}));
    rig.run("exit");
    let reboot = json!({"reboot": true, "timeout_ms": 120_000});
    rig.call("board_enter", reboot).has(json!({"status": "done", "state": "shell"}));
    assert_eq!(board.console_log().matches("Booting Linux").count(), 2);
    rig.run(DEPTH).gives(depth.output(), 0);

    // This bash knows no terminal, and scrolls a long line sideways.
    fs::write(rig.home.config(), board.user_config("deb", "become: false")).unwrap();
    ["exit", "exit"].into_iter().for_each(|command| _ = rig.run(command).has(json!({"executed": "yes"})));
    fs::write(rig.home.config(), board.user_config("deb", "become: sudo")).unwrap();
    rig.run("echo $SUDO_USER").gives("deb", 0);
    assert_no_secret(&board, &rig);
}

on_every_shell!(a_shell_that_is_the_users_already_is_proved_on_a_noisy_wire);

/// It names the test's own user, so that no sudo of this machine's is run.
fn a_shell_that_is_the_users_already_is_proved_on_a_noisy_wire(shell: Vec<String>) {
    let user = String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap();
    let sim = Sim::start(Device::Program(shell), Wire { seed: 1, flip_one_in: Some(3000), ..Wire::default() }).unwrap();
    sim.wait_for(Stage::Shell);
    let mut rig = Rig::new(&rig::config(&sim, rig::AT_PROMPT, &format!("become: {{user: {}}}", user.trim())));
    let request = json!({"command": "echo ${_bid#*:}", "exact": true});
    rig.call("console_run", request).mentions("output", user.trim()).has(json!({"exit_code": 0, "passed": null}));
}

#[test]
fn each_way_works_and_each_failure_leaves_a_console_and_runs_nothing() {
    let Some(board) = booted() else { return };
    let su = |password: &str| format!("{{method: su, password: {password}}}");
    let devices = [
        ("busybox", "guest", su(ROOT_PASSWORD)),
        ("util", "deb", su(ROOT_PASSWORD)),
        ("free", "ops", format!("{{password: {WRONG}}}")),
        ("other", "deb", "{user: guest}".into()),
        ("plain", "pi", "false".into()),
        ("wrong", "pi", format!("{{password: {WRONG}}}")),
        ("wrong-su", "deb", su(WRONG)),
        ("no-password", "pi", "su".into()),
        ("unset", "pi", "{password: {env: UNSET}}".into()),
        ("stranger", "guest", "true".into()),
        ("nobody", "pi", "{user: nobody}".into()),
    ];
    let device = |(name, user, keys): &(&str, &str, String)| {
        let link = format!("host: 127.0.0.1, port: {}, username: {user}, password: {USER_PASSWORD}", board.ssh_port());
        format!("  {name}: {{become: sudo, ssh: {{{link}, become: {keys}}}}}\n")
    };
    let root = format!("ssh: {{host: 127.0.0.1, port: {}, password: {ROOT_PASSWORD}}}", board.ssh_port());
    let config = format!(
        "record: true\ndevices:\n  root: {{become: su, {root}}}\n{}",
        String::from_iter(devices.iter().map(device))
    );
    let mut rig = Rig::new(&config);

    for (session, method) in [("busybox", "ssh"), ("util", "ssh"), ("free", "ssh"), ("root", "sftp")] {
        copies_as_root(&mut rig, session).has(json!({"transfer": {"method": method}}));
        rig.run_in(session, "id -u;which getty").gives("0\n/sbin/getty", 0);
    }
    rig.run_in("other", "id -un").gives("guest", 0);
    rig.run_in("plain", "id -un").gives("pi", 0);

    rig.run_in("root", "syslogd -O /tmp/log").gives("", 0);
    let fails = |rig: &mut Rig, session: &str, code: &str, why: &str| {
        let reply = rig.run_in(session, "touch /tmp/ran").fails(code).mentions("error", why);
        assert!(!reply.to_string().contains(WRONG) && !reply.to_string().contains(USER_PASSWORD));
        reply.has(json!({"executed": "no", "state": "shell"}));
    };
    for (session, code, why) in [
        ("wrong", "login_refused", "refused the password"),
        ("wrong-su", "login_refused", "refused the password"),
        ("no-password", "permission_denied", "no `become.password`"),
        ("unset", "permission_denied", "UNSET"),
        ("stranger", "permission_denied", "not in the sudoers"),
        ("nobody", "permission_denied", "unknown user"),
    ] {
        fails(&mut rig, session, code, why);
    }
    // A refused password is not tried again, on the terminal or beside it.
    let attempts = "grep -c 'authentication failure;' /tmp/log";
    let before = rig.run_in("root", attempts).has(json!({"exit_code": 0}));
    for session in ["wrong", "wrong-su"] {
        fails(&mut rig, session, "login_refused", "not sent again");
        let push = json!({"session": session, "direction": "push", "local": "out", "remote": "/tmp/ran"});
        rig.call("board_transfer", push).fails("login_refused");
    }
    rig.run_in("root", attempts).gives(before.output(), 0);

    // An edit applies to the sessions that are open.
    let config = config.replace(&format!("{{password: {WRONG}}}"), "sudo").replace("become: false", "become: true");
    fs::write(rig.home.config(), config).unwrap();
    rig.run_in("wrong", "id -u").gives("0", 0);
    copies_as_root(&mut rig, "plain");

    rig.run_in("root", "rm /usr/bin/sudo").gives("", 0);
    fails(&mut rig, "stranger", "permission_denied", "not found");
    rig.run_in("root", "ls /tmp/ran 2>&-").gives("", 1);
    assert_no_secret(&board, &rig);
}
