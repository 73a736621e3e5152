//! The command line.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use boardhand_sim::{Stage, Start, Wire};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    host::{eventually, signal},
    rig::{Home, LOGIN, Rig, behind, board_at, config, shell, sim},
};

#[test]
fn run_gives_the_output_on_stdout_and_the_commands_exit_code() {
    let sim = sim(board_at(Start::Login));
    let home = Home::new(&config(&sim, LOGIN, ""));
    let (code, stdout, _) = home.run(&["run", "sim", "echo a; sleep 0.5; echo; sleep 0.5; printf b; (exit 7)"]);
    assert_eq!((code, stdout.as_str()), (7, "a\n\nb"));

    let (code, stdout, stderr) = home.run(&["run", "sim", "seq 20000; echo Bus' 'error"]);
    assert!(code == 0 && stdout.lines().count() == 20_001 && stderr.contains("alert bus_error"), "{stderr}");

    let (code, stdout, _) = home.run(&["--json", "run", "shell", "--", "echo", "-n", "local"]);
    assert_eq!((code, &serde_json::from_str::<Value>(&stdout).unwrap()["output"]), (0, &json!("local")));

    let (code, stdout, stderr) = home.run(&["run", "sim", "echo bye; sim-panic"]);
    assert!(code == 255 && stdout == "bye\n" && stderr.contains("kernel_panic"), "{stdout} {stderr}");
}

#[test]
fn a_command_that_is_slow_to_start_leaves_stderr_empty() {
    let Some(bash) = shell("bash") else { return };
    let (_sim, rig) = behind(Wire::default(), bash);
    // bash expands PS0 between reading a line and running it.
    assert_eq!(rig.home.run(&["run", "sim", "PS0='$(sleep 0.5)'"]).0, 0);
    assert_eq!(rig.home.run(&["run", "sim", "echo late"]), (0, "late\n".into(), String::new()));
}

#[test]
fn run_fails_with_codes_of_its_own() {
    let home = Home::new("");
    let (code, stdout, stderr) = home.run(&["run", "nowhere", "true"]);
    assert!(code == 255 && stdout.is_empty() && stderr.contains("nowhere"), "{stderr}");
    assert_eq!(home.run(&["run", "shell", "sleep 600", "--timeout", "1"]).0, 124);
}

#[test]
fn ctrl_c_reaches_the_command() {
    let sim = sim(board_at(Start::Shell));
    let home = Home::new(&config(&sim, "", ""));
    let mut cli = home
        .command()
        .args(["run", "sim", "sh -c 'echo started; exec sleep 600'"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdout = BufReader::new(cli.stdout.take().unwrap()).lines();
    assert_eq!(stdout.next().unwrap().unwrap(), "started");
    kill_process(Pid::from_child(&cli), Signal::INT).unwrap();
    assert_eq!(cli.wait().unwrap().code(), Some(130));
    assert_eq!(home.run(&["run", "sim", "echo free"]).1, "free\n");
}

#[test]
fn ctrl_c_reaches_the_command_before_any_reply_has_come() {
    let sim = sim(board_at(Start::Shell));
    let home = Home::new(&config(&sim, "", ""));
    let arguments = ["--json", "run", "sim", "sh -c 'echo Bus\\ error; echo started; exec sleep 600'"];
    let cli = home.command().args(arguments).stdout(Stdio::piped()).spawn().unwrap();
    // The recording tells that boardhand has heard the command's output, and not merely that it runs.
    eventually("the output", || home.run(&["export", "sim"]).1.contains("started\\r"));
    kill_process(Pid::from_child(&cli), Signal::INT).unwrap();
    let output = cli.wait_with_output().unwrap();
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(output.status.code() == Some(130) && reply["output"].as_str().unwrap().contains("started"), "{reply}");
    assert_eq!(reply["alerts"][0]["pattern"], "bus_error", "{reply}");
    assert_eq!(home.run(&["run", "sim", "echo free"]).1, "free\n");
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_a_failure() {
    let home = Home::new("");
    for arguments in [&["run", "shell", "echo a"][..], &["--json", "run", "shell", "true"], &["config"]] {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let output = home.command().args(arguments).stdout(full).output().unwrap();
        let is_told = String::from_utf8_lossy(&output.stderr).contains("cannot write the output");
        assert!(output.status.code() == Some(255) && is_told, "{output:?}");
    }
}

#[test]
fn enter_and_list() {
    let sim = sim(board_at(Start::Login));
    let home = Home::new(&config(&sim, LOGIN, ""));
    assert_eq!((home.run(&["enter", "sim", "bootloader"]).0, sim.stage()), (0, Stage::Bootloader));
    assert_eq!(home.run(&["run", "sim", "printenv baudrate"]).1, "baudrate=115200\n");
    assert_eq!((home.run(&["enter", "sim"]).0, sim.stage()), (0, Stage::Shell));
    let (code, stdout, _) = home.run(&["list", "boards"]);
    assert_eq!(
        (code, stdout),
        (0, format!("boards:\n  sim (default): serial: {} at 115200 baud\n", sim.port().display()))
    );
}

#[test]
fn a_signal_ends_the_server_and_its_children() {
    let mut rig = Rig::local();
    let shell = rig.run_in("shell", "trap '' HUP; echo $$").output().parse().unwrap();
    signal(&rig, Signal::TERM);
    assert!(rig.leave().success());
    assert!(rustix::process::test_kill_process(Pid::from_raw(shell).unwrap()).is_err());
}

#[test]
fn the_demo_needs_nothing() {
    let (code, stdout, stderr) = Home::new("this is: [broken").run(&["demo"]);
    assert_eq!((code, stderr.as_str()), (0, ""), "{stdout}");
    assert_tells_the_demos_story(&stdout);
}

pub fn assert_tells_the_demos_story(stdout: &str) {
    let story = [
        "This board is simulated",
        "done, exit code 0",
        "output:\nLinux sim 6.6.0-sim aarch64\n",
        "done, exit code 1",
        "output:\nsim\ncat: /no/such/file: No such file or directory\n",
        "state bootloader",
        "Hit any key to stop autoboot",
        "done, exit code 0",
        "output:\nU-Boot 2024.01-sim",
        "state shell",
        "sim login: root",
        "\ncrashed, ",
        "alert kernel_oops",
        "alert kernel_panic",
        "#0 sim_sensor_irq+0x24",
    ];
    story.iter().fold(stdout, |rest, shown| match rest.split_once(shown) {
        Some((_, rest)) => rest,
        None => panic!("no {shown:?} in its place in {stdout}"),
    });
}

#[test]
fn the_newline_before_a_late_marker_is_no_output() {
    let Some(dash) = shell("dash") else { return };
    let (_sim, rig) = behind(Wire::default(), dash);
    // The marker then follows its newline by more than one of the turns in which output is passed on.
    let slow = r#"echo() { printf '%s\n' "$*"; [ $# != 0 ] || sleep 0.12; }"#;
    assert_eq!(rig.home.run(&["run", "sim", slow]).0, 0);
    assert_eq!(rig.home.run(&["run", "sim", "sleep 0.4; printf x"]).1, "x");
}

#[test]
fn a_silent_command_is_followed_without_polling() {
    let sim = sim(board_at(Start::Shell));
    let home = Home::new(&config(&sim, "", ""));
    let mut cli = home.command();
    let ran = cli.env("BOARDHAND_LOG", "lab=debug").args(["run", "sim", "sleep 3; echo end"]).output().unwrap();
    let log = String::from_utf8(ran.stderr).unwrap();
    // The start, the output and the end may each bring a reply, and so may the markers' own lines.
    assert!(ran.stdout == b"end\n" && (1..=6).contains(&log.matches("the call has ended").count()), "{log}");
}

#[test]
fn a_hint_names_a_command_for_a_person_and_a_tool_for_a_model() {
    let mut rig = Rig::new("");
    let (_, _, stderr) = rig.home.run(&["run", "nowhere", "true"]);
    assert!(stderr.contains("next: `boardhand list`") && !stderr.contains("board_list"), "{stderr}");
    assert!(rig.run_in("nowhere", "true")["error"]["hint"].as_str().unwrap().starts_with("board_list"));
}
