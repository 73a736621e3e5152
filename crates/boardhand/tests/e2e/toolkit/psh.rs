//! The login tools in front of the simulator's PSH, which counts every attempt.

use std::{fs, os::unix::fs::PermissionsExt};

use boardhand_sim::{Board, Psh, PshForm, RestrictedShell, Sim, Stage, Start, psh_key};
use boardhand_testbed::{
    require,
    sshd::{Options, Sshd, USER},
};
use serde_json::json;

use super::{Kit, answer_challenge};
use crate::rig::{board_at, relay, sim};

fn locked(form: PshForm) -> Sim {
    let sim = sim(Board { restricted_shell: RestrictedShell::Psh(Psh::new(form)), ..board_at(Start::RestrictedShell) });
    sim.wait_for(Stage::Locked);
    sim
}

fn challenge(sim: &Sim) -> String {
    sim.record().challenges.pop().unwrap()
}

#[test]
fn the_key_file_opens_both_forms() {
    for (form, profile) in [(PshForm::Psh, "psh"), (PshForm::Generic, "psh_generic")] {
        let sim = locked(form);
        let mut kit = Kit::on(&sim, "keyProvider: {mode: file, pollInterval: 20}");
        let login = kit.client.begin("serial_shell_login", json!({}));
        answer_challenge(&kit.path("challenge.txt"), &kit.path("password_input.txt"), || psh_key(&challenge(&sim)));
        let (port, challenge) = (sim.port().display(), challenge(&sim));
        let head = format!("Session serial_1 opened on {port} (PSH unlock succeeded)");
        kit.finish(login, false).is(&format!("{head}\nProfile: {profile}\nChallenge: {challenge}"));
        let again = kit.ok("serial_shell_login", json!({}));
        again.is(&format!("Session serial_1 on {port} (existing, (PSH already unlocked))"));
        assert_eq!(sim.record().keys, [psh_key(&challenge)]);
    }
}

#[test]
fn with_no_provider_the_challenge_goes_to_the_caller() {
    let sim = locked(PshForm::Psh);
    let mut kit = Kit::on(&sim, "");
    kit.ok("serial_open", json!({}));
    kit.exec("serial_1", "help").has("no exit code");
    sim.wait_until(|record| record.commands == ["help"]);

    kit.fails("serial_shell_login", json!({})).has("PSH is in UNLOCKING state").has(&challenge(&sim));
    kit.fails("serial_exec", json!({"session_id": "serial_1", "command": "ls"})).has("the command was not run");
    let key = psh_key(&challenge(&sim));
    kit.ok("serial_shell_login", json!({"key": key})).has("(PSH unlock completed from UNLOCKING state)");
    kit.exec("serial_1", "echo in").is("in\n[exit code: 0]");
    assert_eq!(sim.record().keys, [key]);
}

#[test]
fn a_wrong_key_and_a_late_one_are_failures() {
    let sim = locked(PshForm::Generic);
    let mut kit = Kit::on(&sim, "keyProvider: {mode: file, timeout: 200}");
    let refused = kit.fails("serial_shell_login", json!({"key": "guess"}));
    refused.has("PSH unlock failed.\nState: locked\nChallenge: ").has("\nAttempts left: 4\nError: ").lacks("board_");
    kit.ok("serial_list", json!({})).is("No active serial sessions.");

    let late = kit.fails("serial_shell_login", json!({})).has("PSH unlock failed.\nState: unlocking\n");
    late.has(&challenge(&sim)).has("no key appeared in").has("Session serial_2 is open.");
    let key = psh_key(&challenge(&sim));
    kit.ok("serial_shell_login", json!({"key": key}));
    assert_eq!(sim.record().keys, ["guess", &key]);
}

#[test]
fn over_ssh_the_key_goes_to_the_connection_that_asked() {
    let sim = sim(Board {
        restricted_shell: RestrictedShell::Psh(Psh::new(PshForm::Psh)),
        ..board_at(Start::RestrictedShell)
    });
    // The server may run as another user than the simulator.
    let tty = sim.port().canonicalize().unwrap();
    fs::set_permissions(&tty, fs::Permissions::from_mode(0o666)).unwrap();
    let options = Options { forced_command: Some(relay(&tty)), ..Options::default() };
    let Some(sshd) = require(Sshd::start(options)) else { return };
    let ssh = json!({"host": "127.0.0.1", "port": sshd.port(), "username": USER, "privateKey": sshd.key()});
    let mut kit = Kit::new(&json!({"devices": {"nvr": {"ssh": ssh}}}).to_string());
    kit.fails("ssh_shell_login", json!({})).has(&challenge(&sim));
    kit.ok("ssh_shell_login", json!({"key": psh_key(&challenge(&sim))})).has("Session ssh_1 opened (PSH unlock ");
    kit.exec("ssh_1", "echo in").is("in\n[exit code: 0]");
}
