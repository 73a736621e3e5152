//! Boards that the real one cannot be: a bad line, a vendor's CLI, a login that fails.

use boardhand_sim::{Board, Cli, Fault, RestrictedShell, Stage, Start, Wire};
use boardhand_testbed::server::free_port;

use super::selftest;
use crate::rig::{Home, Rig, board_at, config, sim};

#[test]
fn damaged_output_fails_and_is_not_repaired() {
    let sim = sim(board_at(Start::Shell));
    sim.wait_for(Stage::Shell);
    sim.set_wire(Wire { output_faults: vec![Fault::drop("150 0123")], ..Wire::default() });
    let tested = selftest(&Home::new(&config(&sim, "", "")), &["sim"]);
    tested.exits(1).has(&["pass quotes", "pass non-ASCII", "pass long line", "pass exit code 42", "pass round trip"]);
    tested.has(&["FAIL long output expected 13289 characters, received 13288", "line 151, column 8"]);
    assert!(tested.stderr.contains(" (exit 42);; esac\n"));
}

#[test]
fn a_shell_that_a_failure_would_end_is_spared() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "");
    rig.run("set -e; kept=yes").gives("", 0);
    selftest(&rig.home, &["sim"]).exits(0).has(&["skipped exit code 42 the shell has `set -e`", "pass long output"]);
    rig.run("echo $kept").gives("yes", 0);
}

#[test]
fn a_vendors_prompt_is_only_identified_and_that_is_no_success() {
    let sim = sim(Board { restricted_shell: RestrictedShell::Cli(Cli::default()), ..board_at(Start::RestrictedShell) });
    sim.wait_for(Stage::Cli);
    let tested = selftest(&Home::new(&config(&sim, "", "")), &["sim"]);
    tested.exits(1).has(&["skipped commands selftest knows no harmless command", "Result: no data was checked."]);
    let commands = sim.record().commands;
    assert!(commands.iter().all(|line| line.starts_with("echo $((6*7))") || line == "version"), "{commands:?}");
}

#[test]
fn failures_name_no_user_password_host_or_text_of_the_board() {
    let (login, asking) = (sim(board_at(Start::Login)), sim(board_at(Start::Login)));
    login.wait_for(Stage::Login);
    let ssh = format!("ssh: {{host: 127.0.0.1, port: {}, username: annlee, password: plain}}", free_port());
    let tested = selftest(&Home::new(&config(&login, "loginUsername: annlee, loginPassword: plain", &ssh)), &["sim"]);
    tested.exits(1).has(&["FAIL prompt the board refused the login", "login_refused", "FAIL open cannot connect to"]);
    tested.lacks(&["annlee", "plain", "127.0.0.1", "boardhand-sim-"]);

    asking.wait_for(Stage::Login);
    asking.print("\r\n\x1b[31mErase the key `hunter2`? [y/N] ");
    let tested = selftest(&Home::new(&config(&asking, "", "")), &["sim"]);
    tested.exits(1).has(&["FAIL prompt the console is waiting for an answer to <hidden>"]).lacks(&["hunter2"]);
}
