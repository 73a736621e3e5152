//! `boardhand attach` in tmux, beside an MCP client.

use std::fs;

use boardhand_sim::{Board, Login, Sim, Stage, Start, Wire};
use boardhand_testbed::{self as testbed, require};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{Person, second_server};
use crate::rig::{BINARY, Home, LOGIN, Rig, behind, behind_with, board_at, config, shell, sim};

fn attach(home: &Home) -> Option<Person> {
    let person = Person::runs(home.command().arg("attach"))?;
    person.sees("Attached to");
    Some(person)
}

/// BusyBox's shell, an agent that has its port, and a person who has joined.
fn company() -> Option<(Sim, Rig, Person)> {
    company_with("")
}

/// The same, with these further keys under `serial`.
fn company_with(serial: &str) -> Option<(Sim, Rig, Person)> {
    let (sim, mut rig) = behind_with(Wire::default(), shell("ash")?, serial);
    rig.run("echo earl''ier").gives("earlier", 0);
    let person = attach(&rig.home)?;
    Some((sim, rig, person))
}

#[test]
fn a_person_and_an_agent_work_on_the_real_board() {
    let Some(board) = require(testbed::Board::start()) else { return };
    let mut rig = Rig::new(&board.config());
    rig.call("console_open", json!({})).has(json!({"status": "done"}));
    board.resume();
    rig.run("echo earl''ier").gives("earlier", 0);
    let Some(person) = attach(&rig.home) else { return };
    person.sees(&format!("through process {}", rig.pid())).sees("earlier");

    // Half a line keeps the agent out, and is none the worse for it.
    person.types("echo $((6 * ").sees("$((6 *");
    rig.run("echo intruder").fails("busy").has(json!({"executed": "no"})).mentions("error", "person");
    person.types("7))\r").sees("\n42");
    assert_eq!(rig.await_event("person_ran")["detail"], "echo $((6 * 7))");

    // A key that got through to the agent's command would be its input.
    let reads = json!({"command": "echo wai''ting; read line; echo \"got <$line>\"", "timeout_ms": 100});
    rig.call("console_run", reads).has(json!({"status": "running"}));
    person.sees("waiting").types("uname -m\r").sees("your keys wait");
    rig.call("console_send", json!({"text": "agent", "enter": true}));
    person.sees("got <agent>").sees("\naarch64");
    rig.run("echo 再见").gives("再见", 0);

    person.types("\x1dq").sees("exit 0").sees("restored");
    rig.run("echo c > /proc/sysrq-trigger").has(json!({"status": "crashed"}));
}

#[test]
fn whoever_has_the_port_no_command_of_either_is_damaged() {
    const LINES: usize = 12;
    for is_persons in [false, true] {
        let Some((sim, mut rig)) = shell("ash").map(|argv| behind(Wire::default(), argv)) else { return };
        if !is_persons {
            rig.run("true").gives("", 0);
        }
        let Some(person) = attach(&rig.home) else { return };
        rig.run("true").gives("", 0);
        let mut expected = Vec::new();
        std::thread::scope(|scope| {
            let typing = scope.spawn(|| {
                for line in 0..LINES {
                    person.types(&format!("echo person {line}")).types(" >> lines\r");
                }
            });
            while !typing.is_finished() || expected.len() < LINES {
                let line = format!("agent {}", expected.len());
                match rig.run(&format!("echo {line} | tee -a lines")) {
                    refused if refused["executed"] == "no" => drop(refused.fails("busy")),
                    ran => expected.push(ran.gives(&line, 0).output().to_owned()),
                }
            }
        });
        person.types("echo fini''shed\r").sees("finished");
        expected.extend((0..LINES).map(|line| format!("person {line}")));
        let mut lines: Vec<_> =
            fs::read_to_string(sim.home().join("lines")).unwrap().lines().map(String::from).collect();
        lines.sort_by_key(|line| line.starts_with("person"));
        assert_eq!(lines, expected);
    }
}

#[test]
fn ctrl_c_is_not_held_back_and_drops_the_keys_that_were() {
    let Some((sim, mut rig, person)) = company() else { return };
    let long =
        rig.begin("console_run", json!({"command": "sh -c 'echo be\"\"gun; exec sleep 300'", "timeout_ms": 120_000}));
    person.sees("begun").types("touch dropped\r").sees("your keys wait").types("\x03");
    rig.finish(long).has(json!({"executed": "yes", "exit_code": 130})).mentions("events", "Ctrl-C");
    rig.run("true").gives("", 0);
    assert!(!sim.home().join("dropped").exists());
}

#[test]
fn a_person_takes_the_console_and_the_agent_is_told() {
    let Some((_sim, mut rig, person)) = company() else { return };
    person.types("\x1dt").sees("yours alone");
    rig.await_event("console_taken");
    person.types("echo mi''ne\r").sees("\nmine");
    rig.run("true").fails("busy").has(json!({"executed": "no"})).mentions("error", "person");
    rig.call("console_send", json!({"text": "x"})).fails("busy");
    for (action, value) in [("baud", "9600"), ("sysrq", "h"), ("release", "")] {
        rig.call("console_control", json!({"action": action, "value": value})).fails("busy");
    }
    person.types("\x1dt").sees("shared again");
    rig.await_event("console_returned");
    rig.run("echo again").gives("again", 0);

    // In the middle of a command too; and a person who vanishes holds nothing.
    let long = rig.begin("console_run", json!({"command": "echo be''gun; read line", "timeout_ms": 120_000}));
    person.sees("begun").types("\x1dt");
    rig.finish(long).has(json!({"executed": "yes", "exit_code": null}));
    person.types("ans\r").types("echo do''ne $line\r").sees("done ans");
    drop(person);
    rig.await_event("console_returned");
    rig.run("echo free").gives("free", 0);
}

#[test]
fn a_killed_attach_returns_the_console_as_guest_and_as_host() {
    for is_host in [false, true] {
        let Some((_sim, mut rig)) = shell("ash").map(|argv| behind(Wire::default(), argv)) else { return };
        rig.run("true").gives("", 0);
        if is_host {
            rig.leave();
        }
        let tells_its_id = ["-c", r#"echo $$ >pid; exec "$0" attach"#, BINARY];
        let Some(person) = Person::runs(rig.home.command_of("sh").args(tells_its_id)) else { return };
        person.sees("Attached to");
        let mut agent = second_server(&rig.home);
        agent.run("true").gives("", 0);
        person.types("\x1dt");
        agent.await_event("console_taken");
        let pid = fs::read_to_string(rig.home.path().join("pid")).unwrap().trim().parse().unwrap();
        kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
        agent.await_event("console_returned");
        agent.run("echo free").gives("free", 0);
    }
}

#[test]
fn the_agent_learns_what_a_person_ran_but_no_password() {
    let login = Login { password: Some("letmein".into()), ..Login::default() };
    let sim = sim(Board { login: Some(login), ..board_at(Start::Login) });
    let mut rig = Rig::watching(&sim, "");
    let Some(person) = attach(&rig.home) else { return };
    person.sees("login:").types("root\r").sees("Password").types("letmein\r");
    sim.wait_for(Stage::Shell);
    person
        .sees("#")
        .types("stty -echo; printf 'Se''cret: '; read word; stty echo\r")
        .sees("Secret:")
        .types("swordfish\r")
        .sees("Secret: sim:~#");
    person.types("echo ${#word} letters\r").sees("9 letters");

    let mut told = String::new();
    while !told.contains("echo ${#word} letters") {
        told += &rig.call("board_events", json!({"wait_ms": 120_000})).has(json!({"status": "done"})).to_string();
    }
    told += &rig.call("console_read", json!({"cursor": 0})).to_string();
    assert!(told.contains("stty -echo") && !told.contains("letmein") && !told.contains("swordfish"), "{told}");
}

#[test]
fn a_person_answers_the_password_prompt_of_an_agents_command() {
    let Some((_sim, mut rig, person)) = company() else { return };
    let asks = json!({"command": "read -sp 'Pass''word: ' word; echo; echo ${#word}", "timeout_ms": 100});
    rig.call("console_run", asks).has(json!({"executed": "yes"}));
    person.sees("Password:").types("sword").types("fish\r").sees("\n9");
    let told = rig.call("console_wait", json!({"timeout_ms": 120_000})).has(json!({"exit_code": 0})).to_string();
    assert!(!(told + &rig.call("console_read", json!({"cursor": 0})).to_string()).contains("fish"));
}

#[test]
fn an_agent_does_not_cut_into_a_persons_login_or_loop() {
    let sim = sim(board_at(Start::Login));
    let mut rig = Rig::watching(&sim, LOGIN);
    let Some(person) = attach(&rig.home) else { return };
    person.sees("login:").types("root\r").sees("Password");
    rig.run("true").fails("busy").mentions("error", "person");
    person.types("root\r");
    sim.wait_for(Stage::Shell);
    person.sees("#").types("if false; then\r").sees("\n>");
    rig.run("true").fails("busy").mentions("error", "person");
    person.types("touch body; fi; echo en''ded\r").sees("ended");
    rig.run("ls").gives("", 0);
}

#[test]
fn ctrl_c_stops_a_command_that_is_still_being_typed() {
    // An echo that is far slower than the port's rate would be given up before a slow person's key.
    let Some((sim, mut rig, person)) = company_with("baudRate: 1200") else { return };
    sim.set_wire(Wire { pace_baud: Some(1200), ..Wire::default() });
    let command = format!("touch ran # begun {}", "and on ".repeat(500));
    let slow = rig.begin("console_run", json!({"command": command, "timeout_ms": 120_000}));
    person.sees("begun").types("\x03");
    sim.wait_until(|record| record.received.contains(&3));
    sim.set_wire(Wire::default());
    rig.finish(slow).fails("cancelled").has(json!({"executed": "no"}));
    rig.run("ls").gives("", 0);
}

#[test]
fn taking_the_console_ends_a_transfer_cleanly() {
    let Some((sim, mut rig, person)) = company() else { return };
    let mut bytes = vec![0; 2_000_000];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    fs::write(rig.home.path().join("out"), bytes).unwrap();
    sim.set_wire(Wire { pace_baud: Some(115_200), ..Wire::default() });
    let push =
        rig.begin("board_transfer", json!({"direction": "push", "local": "out", "remote": "f", "timeout_ms": 120_000}));
    sim.wait_until(|record| record.received.len() > 10_000);
    person.types("\x1dt");
    rig.finish(push).fails("cancelled");
    person.types("echo \"<$(ls)>\"\r").sees("\n<>");
}

#[test]
fn a_person_who_becomes_the_host_keeps_the_console() {
    let Some((_sim, mut rig, person)) = company() else { return };
    person.types("\x1dt").types("echo mi").sees("echo mi");
    rig.leave();
    person.sees("gap until");
    let mut agent = second_server(&rig.home);
    agent.call("console_send", json!({"text": "x", "enter": true})).fails("busy");
    person.types("ne\r").sees("\nmine");
}

#[test]
fn the_port_passes_on_when_its_owner_leaves() {
    let Some((_sim, mut rig, person)) = company() else { return };
    rig.run("cd /usr").gives("", 0);
    rig.leave();
    person.sees("gap until").sees("has left it").types("echo \"<$PWD>\"\r").sees("</usr>");

    let mut agent = second_server(&rig.home);
    agent.call("console_open", json!({})).mentions("notes", "through process");
    agent.run("echo gu''est").gives("guest", 0);
    person.sees("\nguest").types("\x1dq").sees("exit 0");
    agent.await_event("reconnected");
    agent.run("pwd").gives("/usr", 0);
}

#[test]
fn the_menu_sets_the_port_and_none_of_its_keys_reach_the_board() {
    let Some((sim, mut rig, person)) = company() else { return };
    let before = sim.record().received.len();
    person.types("\x1d?").sees("q quit");
    person.types("\x1ds57600\r").sees("Done: 57600 baud");
    person.types("\x1ds7\r").sees("Not done");
    person.types("\x1db").sees("cannot send a break");
    person.types("\x1dn").sees("with a return");
    sim.print("\r\nstair\ncase\n");
    person.sees("\ncase").types("\x1d\x1d");
    sim.wait_until(|record| record.received.ends_with(b"\x1d"));
    assert_eq!(sim.record().received[before..], *b"\x1d");
    rig.call("console_close", json!({}));
}

#[test]
fn a_terminal_follows_the_window_and_ends_with_its_shell() {
    let home = Home::new("");
    let Some(person) = Person::runs(home.command().args(["attach", "shell", "--escape", "ctrl-t"])) else { return };
    person.sees("Ctrl-T q quits").types("until [ \"$(stty size)\" = '20 70' ]; do sleep 0.1; done; exit\r");
    person.ask_tmux(&["resize-window", "-x", "70", "-y", "20"]);
    person.sees("exit 0").sees("restored");
}

#[test]
fn without_a_terminal_the_port_is_not_opened() {
    let sim = sim(board_at(Start::Shell));
    let home = Home::new(&config(&sim, "", ""));
    let output = home.command().arg("attach").output().unwrap();
    assert_eq!(output.status.code(), Some(255));
    assert!(String::from_utf8_lossy(&output.stderr).contains("needs a terminal"), "{output:?}");
    assert!(!home.path().join("state/ports").exists());
}
