//! PSH, the challenge-and-key shell, on the simulated board over serial and through a real OpenSSH.

use std::{fs, io::Write, os::unix::fs::PermissionsExt, process::Stdio};

use boardhand_sim::{Board, Psh, PshForm, RestrictedShell, Sim, Stage, Start, Wire, psh_key};
use boardhand_testbed::{
    mcp::Reply,
    require,
    sshd::{Options, Sshd, USER},
};
use serde_json::json;

use crate::rig::{BINARY, Home, LOGIN, Rig, board_at, config, relay, sim};

const FORMS: [PshForm; 2] = [PshForm::Psh, PshForm::Generic];
const CUSTOM: [(&str, &str, &str); 5] = [
    ("lockedPrompt", "PSH_LOCKED_PROMPT", "^guest% $"),
    ("readyPrompt", "PSH_READY_PROMPT", "mode enabled"),
    ("errorPrompt", "PSH_ERROR_PROMPT", "rejected"),
    ("challengePattern", "PSH_CHALLENGE_PATTERN", r"\d{4}-\d{4}-\d{4}"),
    ("unlockSequence", "PSH_UNLOCK_SEQUENCE", r"service=>yes/no||yes=>Response\?||=>mode enabled"),
];

fn locked(form: PshForm, starts_at: Start) -> Sim {
    sim(Board { restricted_shell: RestrictedShell::Psh(Psh::new(form)), ..board_at(starts_at) })
}

/// The key to the challenge in `reply`, which has to be the board's latest.
#[track_caller]
fn key_for(reply: Reply, sim: &Sim) -> String {
    let challenge = sim.record().challenges.pop().expect("a challenge has been drawn");
    reply.has(json!({"status": "needs_key", "state": "locked", "challenge": challenge, "error": null}));
    psh_key(&challenge)
}

fn unlock(rig: &mut Rig, sim: &Sim) {
    let key = key_for(rig.run("touch ran").has(json!({"executed": "no"})), sim);
    // Asking again draws no new challenge, and types nothing at the prompt for the key.
    assert_eq!(key_for(rig.enter("shell"), sim), key);
    rig.call("board_enter", json!({"key": key})).has(json!({"status": "done", "state": "shell"}));
    rig.run("ls").gives("", 0);
    assert_eq!((sim.record().keys, sim.record().challenges.len()), (vec![key], 1));
    assert!(!sim.record().commands.iter().any(|line| line.contains("_bh")), "{:?}", sim.record().commands);
}

#[test]
fn both_forms_open_with_a_key_from_the_caller() {
    for form in FORMS {
        let sim = locked(form, Start::Login);
        sim.set_wire(Wire { noise_one_in: Some(60), ..Wire::default() });
        unlock(&mut Rig::on(&sim, LOGIN), &sim);

        // With its banner gone by, the generic form is a bare `# `.
        let sim = locked(form, Start::RestrictedShell);
        sim.wait_for(Stage::Locked);
        sim.forget_output();
        unlock(&mut Rig::on(&sim, ""), &sim);
    }
}

#[test]
fn both_forms_open_over_ssh() {
    for form in FORMS {
        let sim = locked(form, Start::RestrictedShell);
        // The server may run as another user than the simulator.
        let tty = sim.port().canonicalize().unwrap();
        fs::set_permissions(&tty, fs::Permissions::from_mode(0o666)).unwrap();
        let Some(sshd) = require(Sshd::start(Options { forced_command: Some(relay(&tty)), ..Options::default() }))
        else {
            return;
        };
        let ssh = json!({"host": "127.0.0.1", "port": sshd.port(), "username": USER, "password": sshd.password()});
        unlock(&mut Rig::new(&format!("devices: {{nvr: {{ssh: {ssh}}}}}")), &sim);
    }
}

#[test]
fn a_custom_form_comes_from_the_config_or_the_environment() {
    let sim = locked(PshForm::Custom, Start::RestrictedShell);
    let settings: Vec<_> = CUSTOM.iter().map(|(key, _, value)| format!("{key}: '{value}'")).collect();
    unlock(&mut Rig::new(&config(&sim, "", &format!("psh: {{{}}}", settings.join(", ")))), &sim);

    let sim = locked(PshForm::Custom, Start::RestrictedShell);
    let variables = CUSTOM.map(|(_, variable, value)| (variable, value));
    unlock(&mut Rig::with(&config(&sim, "", ""), |server| server.envs(variables)), &sim);
}

#[test]
fn a_wrong_key_is_sent_once_and_the_attempts_left_are_told() {
    let sim = locked(PshForm::Generic, Start::RestrictedShell);
    let mut rig = Rig::on(&sim, "");
    let old = key_for(rig.enter("shell"), &sim);
    let refused = rig.call("board_enter", json!({"key": "guess"}));
    refused.fails("key_refused").has(json!({"attempts_left": 4, "state": "locked"}));
    // Its challenge is spent, so the old key could only cost another attempt.
    let key = key_for(rig.call("board_enter", json!({"key": old})).has(json!({"attempts_left": 4})), &sim);
    rig.call("board_enter", json!({"key": "two\nlines"})).has(json!({"state": "locked"})).mentions("error", "one line");
    rig.call("board_enter", json!({"key": key})).has(json!({"state": "shell"}));
    assert_eq!(sim.record().keys, ["guess", &key]);
}

#[test]
fn a_lock_with_no_attempts_left_is_sent_no_key() {
    let sim = sim(Board {
        restricted_shell: RestrictedShell::Psh(Psh { form: PshForm::Generic, attempts: 0 }),
        ..board_at(Start::RestrictedShell)
    });
    Rig::on(&sim, "").call("board_enter", json!({"key": "any"})).fails("key_refused").has(json!({"attempts_left": 0}));
    assert!(sim.record().keys.is_empty());
}

#[test]
fn a_prompt_for_the_key_that_was_left_behind_is_not_probed() {
    for form in FORMS {
        let sim = locked(form, Start::RestrictedShell);
        let key = key_for(Rig::on(&sim, "").enter("shell"), &sim);
        let mut rig = Rig::on(&sim, "");
        rig.call("console_run", json!({"command": "true", "timeout_ms": 3000})).has(json!({"executed": "no"}));
        rig.call("board_enter", json!({"key": key})).has(json!({"status": "done", "state": "shell"}));
        assert_eq!(sim.record().keys, [key]);
    }
}

#[test]
fn the_file_provider_keeps_waiting_after_the_reply() {
    let sim = locked(PshForm::Generic, Start::RestrictedShell);
    let mut rig = Rig::on(&sim, "keyProvider: {mode: file, pollInterval: 20}");
    let [challenge_file, key_file] = ["challenge.txt", "password_input.txt"].map(|name| rig.home.path().join(name));
    fs::write(&key_file, "stale").unwrap();
    let key = key_for(rig.run("touch ran"), &sim);
    assert!(fs::read_to_string(&challenge_file).unwrap().contains(&sim.record().challenges[0]));

    // As Notepad saves it.
    fs::write(&key_file, format!("\u{feff}{key}\r\n")).unwrap();
    rig.call("console_wait", json!({})).has(json!({"status": "done", "state": "shell", "executed": "no"}));
    rig.run("ls").gives("", 0);
    assert_eq!(sim.record().keys, [key]);
    assert_eq!([challenge_file, key_file].map(|file| fs::read_to_string(file).unwrap()), ["", ""]);
}

#[test]
fn a_key_from_the_caller_ends_the_wait_for_the_file() {
    let sim = locked(PshForm::Psh, Start::RestrictedShell);
    unlock(&mut Rig::on(&sim, "keyProvider: {mode: file}"), &sim);
}

#[test]
fn a_command_provides_the_key() {
    let sim = locked(PshForm::Psh, Start::RestrictedShell);
    let failing = Rig::on(&sim, "keyProvider: {command: ['false']}").enter("shell");
    failing.fails("key_unavailable").has(json!({"status": "needs_key"})).mentions("error", "`false`");

    let sim = locked(PshForm::Psh, Start::RestrictedShell);
    let mut rig = Rig::on(&sim, "keyProvider: {command: [echo, wrong]}");
    rig.run("true").fails("key_refused");
    rig.run("true").has(json!({"status": "needs_key"}));
    assert_eq!(sim.record().keys, ["wrong"]);

    let sim = locked(PshForm::Psh, Start::RestrictedShell);
    let reverse = r"sed -E 's/(.)(.)(.)(.)(.)(.)(.)(.).*/\8\7\6\5\4\3\2\1-open/'";
    Rig::on(&sim, &format!("keyProvider: {}", json!({"command": ["sh", "-c", reverse]}))).run("echo in").gives("in", 0);
    assert_eq!(sim.record().keys.len(), 1);
}

/// One boardhand plays the person at the terminal of another.
#[test]
fn the_cli_asks_on_its_terminal_and_never_on_stdin() {
    let sim = locked(PshForm::Psh, Start::RestrictedShell);
    let home = Home::new(&config(&sim, "", ""));
    let mut person = Rig::local();
    let command = json!([BINARY, "--config", home.config(), "run", "sim", "echo in"]);
    person.call("console_open", json!({"target": "pty", "command": command}));
    let asked = person.call("console_wait", json!({"session": "pty_1", "pattern": "key> +$"}));
    let challenge = sim.record().challenges.remove(0);
    asked.mentions("output", &challenge);
    let typed = json!({"session": "pty_1", "secret": psh_key(&challenge), "wait_for": "^in$"});
    person.call("console_send", typed).has(json!({"status": "matched"}));

    let sim = locked(PshForm::Psh, Start::RestrictedShell);
    let home = Home::new(&config(&sim, "", ""));
    let mut detached = home.command_of("setsid");
    detached.args(["--wait", BINARY, "enter", "sim", "--config"]).arg(home.config());
    let mut cli = detached.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    cli.stdin.take().unwrap().write_all(b"not a key\n").unwrap();
    let said = String::from_utf8(cli.wait_with_output().unwrap().stderr).unwrap();
    assert!(said.contains("no terminal") && said.contains(&sim.record().challenges[0]), "{said}");
    assert!(sim.record().keys.is_empty());
}
