//! `ssh.host: auto`, against the real board on a network that holds nothing else.

use boardhand_testbed::{Board, ROOT_PASSWORD, USER_PASSWORD, mcp::Client, require};
use serde_json::json;

use crate::rig::{BINARY, Home};

const SSH: &str = "board/ssh";
/// The address at which the board has been reached.
const ADDRESS: &str = "set -- $SSH_CONNECTION;echo $3";

fn server(board: &Board, home: &Home) -> Client {
    let entry = board.network_entry();
    Client::start(home.command_of(&entry[0]).args(&entry[1..]).args([BINARY, "--json"]))
}

/// Ends the SSH session, so that the next call opens one.
fn close(client: &mut Client) {
    client.call("console_close", json!({"session": SSH})).has(json!({"error": null}));
}

#[test]
fn the_console_tells_the_address_and_the_key_and_tells_them_again() {
    let Some(board) = require(Board::start_on_private_network()) else { return };
    let home = Home::new(&board.auto_host_config("root", "").replace(USER_PASSWORD, ROOT_PASSWORD));
    let mut client = server(&board, &home);
    client.call("console_open", json!({}));
    board.resume();
    board.wait_for("Booting Linux");
    client.run_in(SSH, ADDRESS).gives("10.0.2.15", 0);
    client.call("board_list", json!({})).mentions("sessions", "ssh://root@10.0.2.15:22");
    assert!(!home.path().join("state/known_hosts").exists());

    // Another address among some that lead nowhere, which comes late; and a dropbear that has no key yet.
    let change = "while killall -q dropbear;do :;done;ip addr flush eth0;rm /etc/dropbear/*;/usr/sbin/dropbear -R;ip addr add 10.9.9.9/32 dev lo;\
                  (sleep 3;ip addr add 10.0.2.77/24 dev eth0)&false";
    close(&mut client);
    client.run(change).has(json!({"exit_code": 1}));
    client.run_in(SSH, ADDRESS).gives("10.0.2.77", 0);
    client.run("echo $?").gives("1", 0);

    // A second session needs no question, but a new key does, and a busy console is left alone.
    client
        .call("console_run", json!({"command": "cat >/tmp/typed", "timeout_ms": 500}))
        .has(json!({"status": "running"}));
    close(&mut client);
    let openssh = "ssh-keygen -qt ecdsa -N '' -f /etc/ssh/ssh_host_ecdsa_key&&p=$(cat /var/run/dropbear.pid)&&while kill $p 2>&-;do :;done&&\
                   rm /etc/dropbear/* /usr/bin/dbclient&&/usr/sbin/sshd";
    client.run_in(SSH, openssh).gives("", 0);
    close(&mut client);
    client.run_in(SSH, "true").fails("busy").mentions("error", "cat >/tmp/typed").has(json!({"executed": "no"}));
    client.call("console_send", json!({"keys": ["ctrl-d"]})).has(json!({"error": null}));
    client.call("console_wait", json!({})).has(json!({"exit_code": 0}));
    client.run_in(SSH, "wc -c </tmp/typed;cat /proc/$PPID/comm").gives("0\nsshd", 0);

    // The board is at its first address again, with its first key, and the session finds it by itself.
    client.enter("bootloader").has(json!({"state": "bootloader"}));
    let typed = board.console_log().len();
    client.call("console_open", json!({"target": SSH})).fails("unreachable").mentions("error", "bootloader");
    assert_eq!(board.console_log().len(), typed);
    client.call("console_send", json!({"text": "boot", "enter": true}));
    client.await_event("reconnected");
    client.call("board_enter", json!({"session": SSH})).has(json!({"status": "done"}));
    client.run_in(SSH, ADDRESS).gives("10.0.2.15", 0);
}

#[test]
fn a_user_finds_the_server_too_and_nothing_goes_to_one_that_is_not_proved() {
    let Some(board) = require(Board::start_on_private_network()) else { return };
    let home = Home::new(&board.auto_host_config("ops", ""));
    board.resume();
    board.wait_for("login: ");
    // This user cannot read dropbear's key.
    let mut client = server(&board, &home);
    client.run_in(SSH, "id -un").gives("ops", 0);

    // A server that has the key that is shown, on another machine than the console's.
    let twin = "cat() { [ $1 = /proc/uptime ]&&echo 999 0||echo another; }";
    client.run(twin).gives("", 0);
    client.kill();
    client = server(&board, &home);
    client.run_in(SSH, "true").fails("not_allowed").mentions("error", "another machine");
    client.run("unset -f cat").gives("", 0);

    // Only a board that has been up for long is not waited for.
    let aged = "echo 999 0 >/tmp/uptime;sudo mount -o bind /tmp/uptime /proc/uptime;sudo /sbin/syslogd -O /tmp/log";
    client.run(aged).gives("", 0);
    let mut refuses = |change: &str, code: &str, why: &str| {
        client.run(change).has(json!({"exit_code": 0}));
        client.kill();
        client = server(&board, &home);
        client.run_in(SSH, "true").fails(code).mentions("error", why).has(json!({"executed": "no"}));
        client.run("grep -c 'auth succeeded' /tmp/log")
    };
    let other_key =
        "sudo sh -c 'rm /etc/dropbear/* /usr/bin/dbclient;ssh-keygen -qt ed25519 -N \"\" -f /etc/ssh/ssh_host_key'";
    refuses(other_key, "not_allowed", "host key is none that the console has shown").gives("0", 1);
    refuses("sudo /sbin/ip addr flush eth0", "unreachable", "no address").gives("0", 1);
    // That is the server's own address on the private network.
    refuses("sudo /sbin/ip addr add 10.0.2.2/24 dev eth0", "not_allowed", "this machine's own").gives("0", 1);
}
