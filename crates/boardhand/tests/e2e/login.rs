//! Logins, on the simulated board.

use std::time::Duration;

use boardhand_sim::{Board, Cli, Login, RestrictedShell, Stage, Start, Wire};
use serde_json::json;

use crate::rig::{LOGIN, Rig, board_at, config, shell, sim};

fn with_login(login: Login) -> Board {
    Board { login: Some(login), ..board_at(Start::Login) }
}

#[test]
fn awkward_logins_take_one_password() {
    let ms = Duration::from_millis;
    for board in [
        Board { power_on_garbage: true, ..Board::default() },
        Board { quiet_kernel: true, ..Board::default() },
        Board { press_enter: true, ..board_at(Start::Login) },
        with_login(Login { password_delay: ms(3000), ..Login::default() }),
        with_login(Login { flush_window: ms(700), ..Login::default() }),
        with_login(Login { kernel_line_after: Some(ms(20)), ..Login::default() }),
    ] {
        let sim = sim(board);
        Rig::on(&sim, LOGIN).run("echo in").gives("in", 0);
        assert_eq!(sim.record().passwords, ["root"]);
    }
}

#[test]
fn an_account_without_a_password_is_sent_none() {
    let sim = sim(with_login(Login { password: None, ..Login::default() }));
    Rig::on(&sim, "loginUsername: root, loginPassword: hunter2").run("echo in").gives("in", 0);
    assert!(!String::from_utf8_lossy(&sim.record().received).contains("hunter2"));
}

#[test]
fn a_password_that_the_consoles_encoding_lacks_is_not_sent() {
    let sim = sim(board_at(Start::Login));
    let mut rig = Rig::on(&sim, "encoding: gbk, loginUsername: root, loginPassword: 🙂");
    rig.run("echo in").fails("invalid_argument").has(json!({"executed": "no"})).mentions("error", "GBK");
    assert!(sim.record().passwords.is_empty());
}

#[test]
fn a_wrong_password_is_tried_once() {
    let sim = sim(board_at(Start::Login));
    let refused = Rig::on(&sim, "loginUsername: root, loginPassword: wrong").run("true");
    refused.fails("login_refused").has(json!({"executed": "no", "state": "login"}));
    assert_eq!(sim.record().passwords, ["wrong"]);
}

#[test]
fn without_a_user_the_login_is_left_to_the_caller() {
    let sim = sim(board_at(Start::Login));
    let mut rig = Rig::on(&sim, "");
    rig.run("true").fails("login_needed").mentions("error", "loginUsername").mentions("last_shown", "sim login:");
    let waited = rig.call("console_wait", json!({"pattern": "never", "timeout_ms": 200}));
    waited.has(json!({"status": "timeout", "reason": "at_login"}));
    rig.call("console_send", json!({"text": "root", "enter": true, "wait_for": "Password"}));
    rig.call("console_send", json!({"secret": "root", "wait_for": "# $"})).has(json!({"status": "matched"}));
    rig.run("echo in").gives("in", 0);
}

#[test]
fn a_password_stays_out_of_the_log_and_is_sent_only_when_asked_for() {
    let login = Login { password: Some("s3cret-Pw".into()), echoes_early_password: true, ..Login::default() };
    let sim = sim(with_login(login));
    let mut rig = Rig::with(&config(&sim, "loginUsername: root, loginPassword: {env: PW}", ""), |server| {
        server.env("PW", "s3cret-Pw")
    });
    rig.run("echo s3cret''-Pw").gives("*********", 0);
    rig.call("console_send", json!({"secret": "loginPassword"})).fails("not_allowed");
    for (tool, arguments) in [("console_read", json!({"cursor": 0})), ("board_list", json!({}))] {
        assert!(!rig.call(tool, arguments).to_string().contains("s3cret-Pw"));
    }
    let hex = rig.call("console_read", json!({"cursor": 0, "view": "hex"}));
    assert!(hex.output().len() > 100 && !hex.output().contains("7333637265742d5077"));
}

#[test]
fn a_board_is_picked_up_wherever_it_silently_waits() {
    let Some(bash) = shell("bash") else { return };
    for (start, stage) in [(Start::Login, Stage::Login), (Start::Shell, Stage::Shell)] {
        for left_typed in ["", "touch ran"] {
            let sim = sim(Board { shell: bash.clone(), ..board_at(start) });
            sim.wait_for(stage);
            if !left_typed.is_empty() {
                Rig::on(&sim, "").call("console_send", json!({"text": left_typed}));
            }
            sim.forget_output();
            Rig::on(&sim, LOGIN).run("ls").gives("", 0);
            assert_eq!(sim.record().passwords.len(), usize::from(start == Start::Login));
        }
    }
}

#[test]
fn a_prompt_needs_no_blank_at_its_end() {
    let Some(bash) = shell("bash") else { return };
    let sim = sim(Board { shell: bash, ..board_at(Start::Shell) });
    for prompt in ["/ #", "[cam]#", "cam#"] {
        Rig::on(&sim, "").run(&format!("PS1='{prompt}'")).gives("", 0);
        Rig::on(&sim, "").run("echo in").gives("in", 0);
    }
}

#[test]
fn a_password_prompt_left_behind_costs_no_attempt() {
    let sim = sim(board_at(Start::Login));
    sim.wait_for(Stage::Login);
    Rig::on(&sim, "").call("console_send", json!({"text": "someone", "enter": true, "wait_for": "Password"}));
    sim.forget_output();
    let mut rig = Rig::on(&sim, LOGIN);
    let silent = rig.call("console_run", json!({"command": "true", "timeout_ms": 4000}));
    silent.fails("no_prompt").mentions("error", "password prompt");
    rig.call("console_control", json!({"action": "interrupt"}));
    rig.call("console_send", json!({"text": "someone", "enter": true, "wait_for": "Password"}));
    rig.run("echo in").gives("in", 0);
    assert_eq!(sim.record().passwords, ["root"]);
}

#[test]
fn a_forbidden_probe_is_not_sent() {
    let sim = sim(board_at(Start::Shell));
    sim.wait_for(Stage::Shell);
    sim.forget_output();
    for setting in ["probe: false", "echo: false"] {
        let silent = Rig::on(&sim, setting).call("console_run", json!({"command": "true", "timeout_ms": 2000}));
        silent.fails("no_prompt").has(json!({"status": "timeout", "reason": "silent"}));
    }
    assert_eq!(sim.record().received, b"");
}

#[test]
fn a_logout_is_told_before_anything_runs_in_the_next_shell() {
    let sim = sim(board_at(Start::Login));
    let mut rig = Rig::on(&sim, LOGIN);
    rig.run("cd /usr").gives("", 0);
    sim.log_out();
    rig.run("touch ran").fails("board_changed").has(json!({"executed": "no", "state": "login"}));
    rig.run("ls").gives("", 0);
}

#[test]
fn a_logout_during_the_typing_enters_nothing_at_the_login() {
    let Some(bash) = shell("bash") else { return };
    let at_a_key = r#"bind -x '"%": kill -9 $$'"#;
    let between_lines = "PROMPT_COMMAND='case $_bc in *xx[x]*) kill -9 $$; esac'";
    for (logout, length) in [(at_a_key, 1), (at_a_key, 100), (between_lines, 1000)] {
        let sim = sim(Board { shell: bash.clone(), ..board_at(Start::Login) });
        let mut rig = Rig::on(&sim, LOGIN);
        rig.run(logout).gives("", 0).has(json!({"state": "shell"}));
        let refused = rig.run(&format!("touch ran; : % {}", "x".repeat(length)));
        refused.fails("board_changed").has(json!({"executed": "no", "state": "login"})).mentions("error", "sim login:");
        rig.run("ls").gives("", 0);
        assert_eq!(sim.record().stages.iter().filter(|stage| **stage == Stage::Password).count(), 2);
    }
}

#[test]
fn a_command_that_quotes_a_lock_or_a_login_is_no_logout() {
    let sim = sim(board_at(Start::Shell));
    let mut rig = Rig::on(&sim, "");
    for words in ["System is LOCKED", "sim login: ", "Password: "] {
        rig.run(&format!(": '{}'; echo in", words.repeat(60))).gives("in", 0);
    }
}

#[test]
fn a_command_that_ends_the_shell_ends_at_the_login() {
    let sim = sim(board_at(Start::Login));
    let mut rig = Rig::on(&sim, LOGIN);
    for (command, code) in [("exit", 0), ("false || exit 1; ls", 1)] {
        rig.run(command).gives("", code).has(json!({"state": "login"}));
    }
    rig.run("kill -9 $$").fails("board_changed").has(json!({"executed": "yes", "state": "login"}));
    let elsewhere = json!({"command": "printf 'hub login: '; read name", "timeout_ms": 2000});
    rig.call("console_run", elsewhere).has(json!({"status": "running", "reason": "at_login"}));
    rig.run("true").fails("busy");
    assert_eq!(sim.record().passwords.len(), 4);
}

#[test]
fn a_login_survives_a_lossy_line() {
    let sim = sim(board_at(Start::Login));
    let faults = vec![boardhand_sim::Fault::drop("ro"), boardhand_sim::Fault::replace("roo", b'O')];
    sim.set_wire(Wire { faults, noise_one_in: Some(30), ..Wire::default() });
    Rig::on(&sim, LOGIN).run("echo in").gives("in", 0);
    assert_eq!(sim.record().passwords, ["root"]);
}

#[test]
fn a_vendors_cli_is_passed_on_the_way_to_the_shell() {
    let cli = Cli { shell_command: Some("start shell".into()), ..Cli::default() };
    let sim = sim(Board { restricted_shell: RestrictedShell::Cli(cli), ..board_at(Start::Login) });
    let mut rig = Rig::on(&sim, LOGIN);
    rig.enter("shell").fails("no_route").mentions("error", "vendorCli");
    let vendor = "vendorCli: {prompt: '^router> $', shellCommand: start shell}";
    std::fs::write(rig.home.config(), config(&sim, LOGIN, vendor)).unwrap();
    rig.enter("shell").has(json!({"status": "done", "state": "shell"}));
    rig.run("echo in").gives("in", 0);
    rig.enter("bootloader").has(json!({"status": "done", "state": "bootloader"}));
    rig.enter("shell").has(json!({"status": "done", "state": "shell"}));
}
