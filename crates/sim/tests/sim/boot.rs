use std::time::Duration;

use boardhand_sim::{Bootloader, Flavour, Login, Stage, StopKey};

use super::*;

#[test]
fn boots_logs_in_and_asks_again_after_exit() {
    let (sim, mut console) = start(Board { power_on_garbage: true, ..Board::default() }, "U-Boot");
    let log = console.until("sim login: ");
    assert!(log.contains("autoboot:  1 \x08\x08\x08 0 \r\n"), "{log:?}");
    assert!(log.contains("[    0.000000] Booting Linux"));
    console.ask("root\r", "Password: ");
    assert_eq!(console.ask("\r", "sim login: "), "\r\nLogin incorrect\r\n");
    console.ask("junk\x15root\r", "Password: ");
    assert_eq!(console.ask("root\r", PROMPT), "\r\n");
    console.ask("sleep 600 & exit\r", "sim login: ");
    assert_eq!(sim.record().passwords, ["", "root"]);
}

#[test]
fn u_boot_has_its_traps() {
    let (sim, mut console) = start(at(Start::Bootloader), "=> ");
    assert_eq!(console.ask("echo a\r\n", "=> "), "echo a\r\na\r\n");
    assert_eq!(console.until("=> "), "\r\na\r\n");
    assert_eq!(console.ask(" \r", "=> "), " \r\n");
    assert_eq!(console.ask("x\x03", "=> "), "x<INTERRUPT>\r\n");
    console.ask("sleep 0.01\rlost", "=> ");
    assert_eq!(console.ask("true\r", "=> "), "true\r\n");
    assert_eq!(sim.record().commands, ["echo a", "echo a", "sleep 0.01", "true"]);

    let reply = console.ask(&format!("echo {}\r", "x".repeat(253)), "=> ");
    assert!(reply.ends_with(&format!("x\x07\x07\r\n{}\r\n", "x".repeat(251))));
}

#[test]
fn only_hush_has_exit_codes() {
    let line = "setenv v 1; false && echo no; echo a\"\"b $? ${v} 'c;d'; echo $? && true\r";
    for (flavour, output) in
        [(Flavour::Hush, "ab 1 1 c;d\r\n0\r\n"), (Flavour::Simple, "a\"\"b $? 1 c;d\r\n$? && true\r\n")]
    {
        let bootloader = Bootloader { flavour, ..Bootloader::default() };
        let (_sim, mut console) = start(Board { bootloader, ..at(Start::Bootloader) }, "=> ");
        assert_eq!(console.ask(line, "=> "), format!("{line}\n{output}"));
    }
}

#[test]
fn a_word_stops_barebox() {
    let stop_key = StopKey::Bytes(b"stop".to_vec());
    let bootloader = Bootloader { countdown: Some(90), stop_key, ..Bootloader::barebox() };
    let (sim, mut console) = start(Board { bootloader, ..Board::default() }, "autoboot:   90");
    console.ask(" \rstop", "barebox@");
    console.ask("boot\r", "sim login: ");
    assert_eq!(sim.record().commands, ["boot"]);
}

#[test]
fn a_countdown_of_zero_ignores_an_answer_to_its_text() {
    let bootloader = Bootloader { countdown: Some(0), ..Bootloader::default() };
    let (_sim, mut console) = start(Board { bootloader, ..Board::default() }, "autoboot:");
    console.ask(" ", "sim login: ");
}

#[test]
fn a_slow_getty_echoes_and_loses_an_early_name() {
    let login =
        Login { flush_window: Duration::from_secs(600), kernel_line_after: Some(Duration::ZERO), ..Login::default() };
    let (sim, mut console) = start(Board { login: Some(login), ..at(Start::Login) }, "login: [");
    console.until("crng init done\r\n");
    assert_eq!(console.ask("root\rx", "x"), "root\r\n");
    assert_eq!(sim.stage(), Stage::Login);
}

#[test]
fn a_logout_leads_to_the_login() {
    let (sim, mut console) = start(at(Start::Shell), PROMPT);
    sim.log_out();
    assert!(console.until("sim login: ").contains("auto-logout"));
    assert_eq!(sim.record().boots, 1);
}

#[test]
fn reboot_and_panic_act_on_the_simulation() {
    let (sim, mut console) = start(at(Start::Shell), PROMPT);
    // Make sure whose `reboot` it is before running it.
    assert!(console.ask("type reboot\r", PROMPT).contains("function"));
    console.ask("reboot\r", "] reboot: Restarting system\r\n");
    console.until("U-Boot");
    assert_eq!(sim.record().boots, 2);

    let (sim, mut console) = start(at(Start::Shell), PROMPT);
    assert!(!console.ask("sim-panic\r", "---[ end Kernel panic").contains(PROMPT));
    console.until("]---\r\n");
    console.send("anyone?\r");
    sim.wait_until(|record| record.received.ends_with(b"anyone?\r"));
    sim.reset();
    assert_eq!(console.until("U-Boot"), "\r\n\r\n");
}

#[test]
fn a_vendors_stop_key_redraws_its_prompt() {
    for (stop_key, key, answer) in [(StopKey::enter(), "\r", "\r\n"), (StopKey::ctrl_c(), "\x03", "<INTERRUPT>\r\n")] {
        let bootloader = Bootloader { countdown: Some(90), ..Bootloader::vendor("odroidc#", stop_key) };
        let (_sim, mut console) = start(Board { bootloader, ..Board::default() }, "autoboot: 90 ");
        console.ask(&format!("x{key}"), "odroidc#");
        assert_eq!(console.ask(key, "odroidc#"), answer);
    }
}

#[test]
fn an_expired_password_is_changed_once() {
    let login = Login { password_expired: true, ..Login::default() };
    let (sim, mut console) = start(Board { login: Some(login), ..at(Start::Login) }, "login: ");
    let mut change = |answers, end| {
        console.ask("root\r", "Password: ");
        console.ask("root\r", "Current password: ");
        console.ask(answers, end)
    };
    assert!(change("\x03", "login: ").contains("Authentication token manipulation error"));
    assert!(change("root\rnew\rother\r", "login: ").contains("do not match"));
    assert!(change("root\rroot\rroot\rnew\rnew\r", PROMPT).contains("has not been changed"));
    assert_eq!(sim.record().new_password.as_deref(), Some("new"));
    console.ask("exit\r", "login: ");
    console.ask("root\r", "Password: ");
    assert_eq!(console.ask("new\r", PROMPT), "\r\n");
}

#[test]
fn maintenance_leads_to_a_shell_or_to_the_login() {
    let asking = "Give root password for maintenance\r\n(or press Control-D to continue): ";
    for (keys, end) in [("root\r", PROMPT), ("\x04", "sim login: ")] {
        let login = Login { maintenance: true, ..Login::default() };
        let (_sim, mut console) = start(Board { login: Some(login), ..at(Start::Login) }, asking);
        assert_eq!(console.ask("\r", asking), "\r\nLogin incorrect\r\n\r\n");
        console.ask(keys, end);
    }
}

#[test]
fn stray_lines_follow_the_prompts() {
    let login = Some(Login { line_after_password_prompt: Some("eth0 up".into()), ..Login::default() });
    let board = Board { login, line_after_first_prompt: Some("camd ready".into()), ..at(Start::Login) };
    let (_sim, mut console) = start(board, "login: ");
    assert_eq!(console.ask("root\r", "eth0 up\r\n"), "root\r\nPassword: ");
    assert_eq!(console.ask("root\r", "camd ready\r\n"), format!("\r\n{PROMPT}"));
    console.ask("\r", PROMPT);
    assert_eq!(console.ask("true\r", PROMPT), "true\r\n");
}
