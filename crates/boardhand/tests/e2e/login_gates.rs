//! Logins that ask for more than a password, or that another program prints into.

use std::time::Duration;

use boardhand_sim::{Board, Device, Login, Sim, Stage, Start, Wire};
use serde_json::json;

use crate::rig::{LOGIN, Rig, board_at, shell, side_by_side, sim};

const STRAY: &str = "camd: sensor ready";
const SECRET_LOGIN: &str = "loginUsername: root, loginPassword: s3cret-Pw";

fn with_login(login: Login) -> Board {
    Board { login: Some(login), ..board_at(Start::Login) }
}

/// A console that runs `script`, in which `ask PROMPT` reads a hidden line into the file `asked`.
fn scripted(script: &str) -> Sim {
    let ask = r#"ask() { stty -echo; printf "$1"; IFS= read -r a; stty echo; echo; echo "$a" >>asked; }"#;
    let script = format!("{ask}; {script}; PS1='cam:~# ' exec sh -i");
    let sim = Sim::start(Device::Program(vec!["sh".into(), "-c".into(), script]), Wire::default()).unwrap();
    sim.wait_for(Stage::Shell);
    sim
}

fn send_secret(rig: &mut Rig, secret: &str, next: &str) {
    rig.call("console_send", json!({"secret": secret, "wait_for": next})).has(json!({"status": "matched"}));
}

#[test]
fn a_forced_password_change_is_left_to_the_caller() {
    let sim = sim(with_login(Login { password_expired: true, ..Login::default() }));
    let mut rig = Rig::on(&sim, LOGIN);
    for reply in [rig.run("touch ran"), rig.run("touch ran"), rig.enter("shell")] {
        reply.fails("needs_input").mentions("error", "password change").mentions("error", "Current password:");
    }
    send_secret(&mut rig, "loginPassword", "New password");
    rig.run("touch ran").fails("needs_input").has(json!({"executed": "no"})).mentions("error", "New password:");
    send_secret(&mut rig, "n3w-s3cret", "Retype");
    send_secret(&mut rig, "n3w-s3cret", "# $");
    rig.run("ls").gives("", 0);
    assert_eq!(sim.record().passwords, ["root", "root", "n3w-s3cret", "n3w-s3cret"]);
}

#[test]
fn an_account_without_a_password_is_not_given_the_configured_one_as_its_new_one() {
    let sim = sim(with_login(Login { password: None, password_expired: true, ..Login::default() }));
    Rig::on(&sim, LOGIN).run("true").fails("needs_input").mentions("error", "New password:");
    assert_eq!((sim.stage(), sim.record().passwords.len()), (Stage::PasswordChange, 0));
}

#[test]
fn any_further_question_of_a_login_is_left_standing() {
    let questions = [
        (r"Your password has expired. Choose a new password.\nOld password: ", "password change"),
        (r"Changing password for root\nPassword: ", "password change"),
        ("(current) UNIX password: ", "password change"),
        ("Enter new UNIX password: ", "password change"),
        ("Create root password: ", "password change"),
        (r"New password: camd: sensor ready\n", "password change"),
        ("Enter PIN: ", "Enter PIN:"),
    ];
    side_by_side(questions, |(question, words)| {
        let sim = scripted(&format!("printf 'cam login: '; read u; ask 'Password: '; ask '{question}'"));
        let mut rig = Rig::on(&sim, SECRET_LOGIN);
        for _ in 0..2 {
            rig.run("true").fails("needs_input").mentions("error", words);
        }
        send_secret(&mut rig, "answer", "# $");
        rig.run("cat asked").gives("*********\nanswer", 0);
    });
}

#[test]
fn roots_password_answers_the_maintenance_prompt() {
    let board = Board { starts_at: Start::PowerOn, ..with_login(Login { maintenance: true, ..Login::default() }) };
    let sim = sim(board);
    let entered = Rig::on(&sim, LOGIN).run("echo in").gives("in", 0);
    entered.has(json!({"passed": [{"gate": "maintenance"}]}));
    assert_eq!(sim.record().passwords, ["root"]);
}

#[test]
fn no_other_password_does_and_a_wrong_one_is_tried_once() {
    let cases = [
        ("loginUsername: pi, loginPassword: root", "login_needed", 0),
        ("", "login_needed", 0),
        (SECRET_LOGIN, "login_refused", 1),
    ];
    side_by_side(cases, |(login, code, attempts)| {
        let sim = sim(with_login(Login { maintenance: true, ..Login::default() }));
        Rig::on(&sim, login).run("true").fails(code).has(json!({"state": "login"})).mentions("error", "maintenance");
        assert_eq!((sim.stage(), sim.record().passwords.len()), (Stage::Maintenance, attempts));
    });
}

#[test]
fn each_wording_of_sulogin_gets_its_answer() {
    let prompts = [
        ("Give root password for maintenance (or press Control-D to continue): ", "*********"),
        (r"Give root password for system maintenance\n(or type Control-D for normal startup):", "*********"),
        (r"Enter root password for system maintenance\n(or press Control-D to continue): ", "*********"),
        (
            r"Give root password for maintenance\n(or press Control-D to continue): [  OK  ] Stopped udev.\n",
            "*********",
        ),
        (r"Press Enter for maintenance\n(or press Control-D to continue): ", ""),
    ];
    side_by_side(prompts, |(prompt, answer)| {
        let sim = scripted(&format!("ask '{prompt}'"));
        Rig::on(&sim, SECRET_LOGIN).run("cat asked").gives(answer, 0);
    });
}

#[test]
fn a_line_after_a_prompt_stops_no_login() {
    let stray = || Some(STRAY.to_owned());
    let shells = ["dash", "bash"].into_iter().filter_map(shell);
    let boards = shells.flat_map(|shell| {
        let buried = Board { shell, line_after_first_prompt: stray(), ..board_at(Start::Login) };
        [
            Board { login: Some(Login { line_after_password_prompt: stray(), ..Login::default() }), ..buried.clone() },
            Board { login: Some(Login { password: None, ..Login::default() }), ..buried.clone() },
            Board { login: None, starts_at: Start::PowerOn, ..buried },
        ]
    });
    side_by_side(boards, |board| {
        let passwords = Vec::from_iter(board.login.as_ref().and_then(|login| login.password.clone()));
        let sim = sim(board);
        let brief = json!({"command": "echo in", "timeout_ms": 15_000});
        Rig::on(&sim, LOGIN).call("console_run", brief).gives("in", 0);
        assert_eq!(sim.record().passwords, passwords);
    });
}

#[test]
fn nor_does_one_after_the_login_prompt() {
    let sim = sim(Board::default());
    let mut rig = Rig::watching(&sim, LOGIN);
    sim.wait_for(Stage::Login);
    sim.print(format!("{STRAY}\r\n"));
    rig.wait_for(STRAY);
    rig.run("echo in").gives("in", 0);
    assert_eq!(sim.record().passwords, ["root"]);
}

#[test]
fn nor_one_that_starts_with_its_newline_or_comes_before_the_echo_is_off() {
    let sim = scripted(r"printf 'cam login: '; read u; ask 'Password: \ncamd: sensor ready'");
    Rig::on(&sim, SECRET_LOGIN).run("cat asked").gives("*********", 0);

    let (line_after_password_prompt, password_delay) = (Some(STRAY.into()), Duration::from_millis(300));
    let login = Login { line_after_password_prompt, password_delay, echoes_early_password: true, ..Login::default() };
    Rig::on(&crate::rig::sim(with_login(login)), LOGIN).run("echo in").gives("in", 0);
}

#[test]
fn text_that_only_starts_as_a_password_prompt_gets_no_password() {
    let scripts = [
        "printf 'cam login: '; read u; echo 'Password: none is set'; sleep 2",
        r"printf 'cam login: '; read u; stty -echo; printf 'Password: \nLogin timed out after 60 seconds\n'; sleep 2; stty echo",
        "echo 'Give root password for maintenance (or press Control-D to continue): seen in a log'; sleep 4",
    ];
    side_by_side(scripts, |script| {
        let sim = scripted(script);
        Rig::on(&sim, SECRET_LOGIN).run("echo in").gives("in", 0);
        assert!(!String::from_utf8_lossy(&sim.record().received).contains("s3cret"));
    });
}
