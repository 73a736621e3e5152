use std::time::Duration;

use boardhand_sim::{Level, Logging};

use super::*;

const ZEPHYR: &str = "\x1b[1;32muart:~$ \x1b[m";

fn at_prompt(kind: FirmwareKind, prompt: &str) -> (Sim, Console) {
    let (sim, mut console) = start_firmware(Firmware { starts_at_prompt: true, ..Firmware::new(kind) });
    console.until(prompt);
    (sim, console)
}

#[test]
fn every_shell_has_the_test_commands_and_reboots() {
    for (kind, prompt, failure, reboot, banner) in [
        (FirmwareKind::Zephyr, ZEPHYR, "Failed to read", "kernel reboot cold\r", "*** Booting Zephyr OS build"),
        (FirmwareKind::Nsh, "nsh> \x1b[K", "nsh: fail: ", "reboot\r", "NuttShell (NSH)"),
        (FirmwareKind::Msh, "msh >", "Failed to read", "reboot\r", "Thread Operating System"),
        (FirmwareKind::EspIdf, "esp32> ", "non-zero error code", "restart\r", "rst:0xc"),
        (FirmwareKind::Barebox, "barebox:/ ", "I/O error", "reset\r", "Hit any to stop autoboot"),
        (FirmwareKind::Router, "Router>", "% Incomplete", "enable\rreload\r\r", "Press RETURN"),
    ] {
        let (sim, mut console) = at_prompt(kind, prompt);
        assert_eq!(console.ask("lines 2 1\r", prompt), "lines 2 1\r\nline 1\r\nline 2\r\n");
        assert_eq!(console.ask("sleep 0.01\r", prompt), "sleep 0.01\r\n");
        assert!(console.ask("fail\r", prompt).contains(failure), "{kind:?}");
        console.ask(reboot, banner);
        assert_eq!(sim.record().boots, 2);

        let (sim, mut console) = at_prompt(kind, prompt);
        assert!(console.ask("crash\r", banner).starts_with("crash\r\nworking\r\n"));
        assert_eq!((sim.record().commands, sim.record().boots), (vec!["crash".into()], 2));
    }
}

#[test]
fn zephyr_redraws_its_line_and_logs_only_between_commands() {
    let (sim, mut console) = at_prompt(FirmwareKind::Zephyr, ZEPHYR);
    console.ask("args hello", "hello");
    sim.log(Level::Error, "no sensor");
    assert_eq!(console.until("[00:"), "\x1b[18D\x1b[J");
    console.until(&format!("] \x1b[1;31m<err> app: no sensor\x1b[0m\r\n{ZEPHYR}args hello"));
    assert_eq!(console.until("args hello"), format!("\x1b[18D\x1b[J{ZEPHYR}"));
    console.ask("\x15fail\r\n", ZEPHYR);
    assert_eq!(console.ask("retval\r", ZEPHYR), "retval\r\n-5\r\n");

    console.ask("lines 3", "lines 3");
    sim.set_logging(Logging::AfterWrites(2));
    assert_eq!(console.ask("\r", ZEPHYR), "\r\nline 1\r\nline 2\r\nline 3\r\n");
    console.until("tick 2");
}

#[test]
fn msh_logs_wherever_the_cursor_is() {
    let (sim, mut console) = at_prompt(FirmwareKind::Msh, "msh >");
    assert_eq!(console.ask("log up\r", "[I/app] up\r\n"), "log up\r\nmsh >");
    sim.set_logging(Logging::AfterWrites(3));
    let seen = console.ask("lines 2\r", "msh >");
    assert_eq!(seen, "lin[I/app] tick 1\r\nes [I/app] tick 2\r\n2\r\nline 1\r\n[I/app] tick 3\r\nline 2\r\n");

    let (sim, mut console) = at_prompt(FirmwareKind::MshUlog, "msh >");
    console.ask("count", "count");
    sim.set_logging(Logging::AfterBytes(5));
    assert_eq!(console.ask("\r", "\x1b[32m["), "\r\ncou");
    console.until("] I/app: tick 1\r\r\n\x1b[0mnt 1\r");
}

#[test]
fn a_timer_logs_during_a_command_and_after_a_reset() {
    let (sim, mut console) = at_prompt(FirmwareKind::Nsh, "nsh> \x1b[K");
    console.ask("sleep 600\r", "600\r\n");
    sim.set_logging(Logging::Every(Duration::from_millis(5)));
    assert!(!console.until("] app_main: tick 3\r\n").contains("nsh>"));
    sim.reset();
    console.until("NuttShell");
    console.until("] app_main: tick");
    assert_eq!(sim.record().log_lines[..2], ["tick 1", "tick 2"]);
}

#[test]
fn barebox_edits_inside_its_line_and_dies_of_u_boots_crc32() {
    let (sim, mut console) = at_prompt(FirmwareKind::Barebox, "barebox:/ ");
    let back = "\x08".repeat(12);
    let seen = console.ask("#echo -n abc\x01\x04\r", "barebox:/ ");
    assert_eq!(seen, format!("#echo -n abc{back}echo -n abc {back}\r\nabc"));
    assert_eq!(console.ask("echo \"open\r\x03", "barebox:/ "), "echo \"open\r\n> <INTERRUPT>\r\n");
    assert!(console.ask("crc32 0x42000000 0x64\r", "autoboot").contains("PANIC"));
    assert_eq!(sim.record().commands, ["echo -n abc", "crc32 0x42000000 0x64"]);
}

#[test]
fn esp_idf_edits_only_for_a_terminal_that_answers() {
    let (sim, mut console) = start_firmware(Firmware::new(FirmwareKind::EspIdf));
    assert!(console.until("esp32> ").contains("does not support escape sequences"));
    assert_eq!(console.ask("x\x15y\x08\r", "esp32> "), "xy\x08 \x08\r\nUnrecognized command\r\n");

    // On a busy machine the answer can come too late, and then the next boot asks again.
    let measuring = loop {
        sim.reset();
        console.until("\x1b[5n");
        console.ask("\x1b[0n", "auto-complete.\r\r\n");
        let seen = console.ask("\x1b[9;1R\x1b[9;80R", "esp32> ");
        if !seen.contains("does not support") {
            break seen;
        }
    };
    assert_eq!(measuring, "\x1b[6n\0\x1b[999C\0\x1b[6n\0\x1b[79D\x1b[0;32m");
    let prompt = "\x1b[0;32mesp32> \x1b[0m";
    assert!(console.ask("echo hi\r", "\x1b[6n").ends_with(&format!("\r\x1b[0K{prompt}echo hi\r\x1b[14C\r\nhi\r\n")));
}

#[test]
fn a_modem_can_stop_echoing_and_reports_unasked() {
    let (sim, mut console) = at_prompt(FirmwareKind::Modem, "");
    assert_eq!(console.ask("junk ATE0\r\n", "OK\r\n"), "junk ATE0\r\r\n");
    assert_eq!(console.ask("at+lines=2\r", "OK\r\n"), "\r\nline 1\r\nline 2\r\n\r\n");
    assert_eq!(console.ask("AT+NOSUCH\r", "ERROR\r\n"), "\r\n");
    sim.log(Level::Info, "RING");
    assert_eq!(console.ask("AT+CFUN=1,1\r", "RDY\r\n"), "\r\nRING\r\n\r\nOK\r\n\r\n");
    assert_eq!(console.ask("AT\r", "OK\r\n"), "AT\r\r\n");
}

#[test]
fn a_router_has_modes_help_and_a_pager() {
    let (sim, mut console) = at_prompt(FirmwareKind::Router, "Router>");
    assert!(console.ask("show ?", "Router>show ").contains("Show running"));
    assert_eq!(console.ask("x\r", "\r\n% Invalid input"), "x\r\n            ^");
    assert!(console.ask("lines 30\r", " --More-- ").ends_with("line 23\r\n"));
    assert!(console.ask(" ", "Router>").ends_with("line 30\r\n"));
    console.ask("enable\rconf t\rhostname lab\rinterface g0/1\r", "lab(config-if)#");
    console.ask("\x1a", "lab#");
    assert_eq!(console.ask("reload\rn", "lab#"), "reload\r\nProceed with reload? [confirm]\r\n");
    assert_eq!(sim.record().boots, 1);
}
