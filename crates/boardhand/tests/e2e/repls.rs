//! Things with a prompt that are no POSIX shell: no markers are typed, and no exit code is made up.

use std::process::Command;

use boardhand_sim::{Board, Cli, Fault, Firmware, FirmwareKind, RestrictedShell, Sim, Start, Wire};
use boardhand_testbed::{mcp::Reply, program, require};
use serde_json::{Value, json};

use crate::{
    host::eventually,
    rig::{Rig, behind, board_at, firmware_at_prompt, shell, sim},
};

#[track_caller]
fn answers(reply: Reply, output: &str) {
    reply
        .has(json!({"status": "done", "executed": "yes", "state": "application", "output": output, "exit_code": null}));
}

fn was_sent_no_marker(sim: &Sim) -> bool {
    !String::from_utf8_lossy(&sim.record().received).contains("_bh")
}

fn speaks_python(name: &str) {
    let Some(python) = require(program(name)) else { return };
    let (sim, mut rig) = behind(Wire { faults: vec![Fault::drop("6 * 7")], ..Wire::default() }, python.clone());
    answers(rig.run("x = 6 * 77"), "");
    answers(rig.run("print(x, '>>> ')"), "462 >>> ");
    answers(rig.run("import time; time.sleep(1); print('late')"), "late");
    answers(rig.run(""), "");
    answers(rig.run(&format!("len('{}')", "x".repeat(200))), "200");
    rig.run("1 / 0").has(json!({"status": "done", "exit_code": null})).mentions("output", "ZeroDivisionError");
    answers(rig.run("x += 1\nx"), "463");
    rig.run("print('Connecting...', end=''); 1 / 0").has(json!({"failed": true}));
    assert!(was_sent_no_marker(&sim) && sim.record().damaged == 1);

    let mut rig = Rig::local();
    rig.call("console_open", json!({"target": "pty", "command": python}));
    answers(rig.run_in("pty_1", "6 * 7"), "42");
    rig.run_in("pty_1", "raise SystemExit(3)").has(json!({"status": "closed", "exit_code": 3}));
}

#[test]
fn python() {
    speaks_python("python3");
}

#[test]
fn micropython() {
    speaks_python("micropython");
}

#[test]
fn a_repl_without_a_line_editor_says_that_its_end_is_unproven() {
    let mut rig = Rig::local();
    let repl = ["sh", "-c", r#"while printf 'calc> '; read sum; do echo $(($sum)); done"#];
    rig.call("console_open", json!({"target": "pty", "command": repl, "prompt": "^calc> $"}));
    rig.run_in("pty_1", "6 * 7").has(json!({"status": "done", "output": "42"})).mentions("notes", "Unproven");
}

#[test]
fn a_repls_command_does_not_go_to_the_shell_that_follows_it() {
    let (Some(dash), Some(python)) = (shell("dash"), require(program("python3"))) else { return };
    // The editor is tested with a blank before the first command is typed.
    for last_key in [' ', '%'] {
        let (sim, mut serial) = behind(Wire::default(), dash.clone());
        serial.call("console_open", json!({}));
        let mut local = Rig::local();
        local.call("console_open", json!({"target": "pty", "command": dash}));
        let (script, ran) = (sim.home().join("repl.py"), sim.home().join("ran"));
        let ends_at_key = format!(r#"import readline; readline.parse_and_bind(r'"{last_key}": "\C-u\C-d"')"#);
        std::fs::write(&script, ends_at_key).unwrap();
        for (mut rig, session) in [(serial, "serial_1"), (local, "pty_1")] {
            let repl = format!("PYTHON_BASIC_REPL=1 {} -qi {}", python.join(" "), script.display());
            rig.run_in(session, &repl).has(json!({"state": "application"}));
            let refused = rig.run_in(session, &format!("_%x>{}", ran.display()));
            refused.fails("board_changed").has(json!({"executed": "no"}));
            rig.run_in(session, "echo $((6 * 7))").gives("42", 0);
            assert!(!ran.exists());
        }
    }
}

#[test]
fn a_command_is_not_entered_when_its_repl_has_ended_and_nothing_prompts() {
    let Some(python) = require(program("python3")) else { return };
    for last_key in [' ', '%'] {
        let ends_at_key = format!(r#"import readline; readline.parse_and_bind(r'"{last_key}": "\C-u\C-d"')"#);
        let script = format!(r#"PYTHON_BASIC_REPL=1 {} -qic "$0"; exec sleep 600"#, python.join(" "));
        let mut rig = Rig::local();
        rig.call("console_open", json!({"target": "pty", "command": ["sh", "-c", script, ends_at_key]}));
        rig.run_in("pty_1", "7%4")
            .has(json!({"executed": "no"}))
            .fails("no_prompt")
            .mentions("error", "may have ended");
    }
}

#[test]
fn a_repl_that_has_died_between_commands_is_missed() {
    let (Some(python), Some(gdb)) = (require(program("python3")), require(program("gdb"))) else { return };
    let bash = "bash --norc -i";
    let late_bash = format!("sleep 1; {bash}");
    let at_once = format!("echo; exec {} -q -nx", gdb.join(" "));
    // This one prompts when it is sent a key, which is after the REPL's prompt has been found.
    let at_a_key = format!("stty -icanon -echo; head -c1 >/dev/null; stty sane; PS1='$ ' {bash}");
    for sequel in [bash, &at_a_key, &late_bash, &format!("echo; echo Bye; {late_bash}"), &at_once] {
        let mut rig = Rig::local();
        let (gone, ran) = (rig.home.path().join("gone"), rig.home.path().join("ran"));
        let script = format!(r#"PYTHON_BASIC_REPL=1 {} -q; stty sane; touch "$0"; {sequel}"#, python.join(" "));
        rig.call("console_open", json!({"target": "pty", "command": ["sh", "-c", script, gone]}));
        let dies = "import os, signal; _ = signal.signal(15, lambda *_: os._exit(0)); os.getpid()";
        let pid = rig.run_in("pty_1", dies).has(json!({"status": "done"})).output().to_owned();
        assert!(Command::new("sh").args(["-c", "kill $0", &pid]).status().unwrap().success());
        eventually("Python's end", || gone.exists());
        let refused = rig.run_in("pty_1", &format!("_>{}", ran.display())).has(json!({"executed": "no"}));
        // A busy machine may start the next program too late to be named.
        assert!(["board_changed", "no_prompt"].map(Value::from).contains(&refused["error"]["code"]), "{refused}");
        assert!(!ran.exists());
    }
}

#[test]
fn a_log_line_that_ends_like_a_login_only_has_the_command_typed_again() {
    let Some(python) = require(program("python3")) else { return };
    let logs_once_at_a_key = r#"
import os, readline, rlcompleter
def log(*_):
    os.write(1, b"\nsshd: failed login: ")
    readline.parse_and_bind('"%": self-insert')
readline.set_completer(log)
readline.parse_and_bind('"%": complete')
"#;
    let basic = ["env", "PYTHON_BASIC_REPL=1"].map(String::from).to_vec();
    let (_sim, mut rig) =
        behind(Wire::default(), [basic, python, vec!["-qic".into(), logs_once_at_a_key.into()]].concat());
    answers(rig.run("7%4"), "3");
    rig.call("console_read", json!({"cursor": 0})).mentions("output", "failed login");
}

#[test]
fn gdb() {
    let Some(gdb) = require(program("gdb")) else { return };
    let mut rig = Rig::local();
    let command = [gdb, vec!["-q".into(), "-nx".into()]].concat();
    rig.call("console_open", json!({"target": "pty", "command": command}));
    answers(rig.run_in("pty_1", "print 6 * 7"), "$1 = 42");
    // This is longer than a screen, so gdb's own pager has to be passed.
    let help = rig.run_in("pty_1", "help info").has(json!({"status": "done", "exit_code": null}));
    help.mentions("output", "info address").mentions("output", "info watchpoints");
}

#[test]
fn a_repl_that_a_command_started_is_spoken_to_and_left() {
    let (Some(shell), Some(python)) = (shell("dash"), require(program("python3"))) else { return };
    let (sim, mut rig) = behind(Wire::default(), shell);
    for leave_by_command in [true, false] {
        rig.run(&python.join(" ")).has(json!({"status": "needs_input", "state": "application"}));
        let before = sim.record().received.len();
        answers(rig.run("6 * 7"), "42");
        // Around it are only the keys that test the prompt, and those that erase them.
        let typed = String::from_utf8_lossy(&sim.record().received[before..]).into_owned();
        assert_eq!(typed.trim_matches([' ', '\x06', '\x7f']), "6 * 7\r");
        match leave_by_command {
            true => rig.run("raise SystemExit(3)").has(json!({"exit_code": 3, "state": "shell"})),
            false => rig.enter("shell").has(json!({"status": "done", "state": "shell"})),
        };
        rig.run("echo back").gives("back", 0);
    }
}

#[test]
fn a_microcontrollers_shell() {
    let sim = firmware_at_prompt(Firmware::new(FirmwareKind::Zephyr));
    let mut rig = Rig::on(&sim, "");
    rig.run("kernel version").has(json!({"status": "done", "output": "Zephyr version 3.7.0", "exit_code": 0}));
    rig.run("nonsense").has(json!({"status": "done", "output": "nonsense: command not found", "failed": true}));
    assert_eq!(sim.record().commands, ["kernel version", "retval", "nonsense", "retval"]);
}

#[test]
fn a_routers_pager_is_turned_to_the_end() {
    for (prompt, settings) in [("Router#", ""), ("router> ", ""), ("[edit] ", r"prompt: '^\[edit\] $'")] {
        let cli = Cli { prompt: prompt.into(), ..Cli::default() };
        let sim = sim(Board { restricted_shell: RestrictedShell::Cli(cli), ..board_at(Start::RestrictedShell) });
        let mut rig = Rig::on(&sim, settings);
        answers(rig.run("show version"), "SimOS version 4.2.1");
        answers(rig.run("show log"), &(1..=50).map(|n| format!("log entry {n}")).collect::<Vec<_>>().join("\n"));
        assert!(was_sent_no_marker(&sim));
    }
}

fn never_swallows_the_next_command(name: &str) {
    let Some(python) = require(program(name)) else { return };
    let (_sim, serial) = behind(Wire::default(), python.clone());
    let mut local = Rig::local();
    local.call("console_open", json!({"target": "pty", "command": python}));
    for (mut rig, session) in [(serial, "sim"), (local, "pty_1")] {
        answers(rig.run_in(session, "for n in range(2): print(n)"), "0\n1");
        answers(rig.run_in(session, "def f(x): return 2 * x"), "");
        answers(rig.run_in(session, "if f(1): print(f(21))"), "42");
        answers(rig.run_in(session, "with open('/dev/null') as null: print(len(null.read()))"), "0");
        for open in ["print(1,", "s = '''open", "x = 1 + \\", "for n in (1,"] {
            rig.run_in(session, open).fails("invalid_argument").has(json!({"executed": "no", "status": null}));
            answers(rig.run_in(session, "f(2)"), "4");
        }
        // A block that was begun by hand is finished by hand.
        let send = |text, wait_for| json!({"session": session, "text": text, "enter": true, "wait_for": wait_for});
        rig.call("console_send", send("y = (1,", r"^\.\.\. ")).has(json!({"status": "matched"}));
        rig.run_in(session, "f(3)").has(json!({"status": "needs_input", "executed": "no"}));
        rig.call("console_send", send("2)", "^>>> $")).has(json!({"status": "matched"}));
        answers(rig.run_in(session, "y"), "(1, 2)");
    }
}

#[test]
fn python_never_swallows_the_next_command() {
    never_swallows_the_next_command("python3");
}

#[test]
fn micropython_never_swallows_the_next_command() {
    never_swallows_the_next_command("micropython");
}

#[test]
fn gdb_never_swallows_the_next_command() {
    let Some(gdb) = require(program("gdb")) else { return };
    let mut rig = Rig::local();
    rig.call("console_open", json!({"target": "pty", "command": ([gdb, vec!["-q".into(), "-nx".into()]].concat())}));
    for open in ["if 1", "while 1"] {
        rig.run_in("pty_1", open).fails("invalid_argument");
        rig.run_in("pty_1", "echo next\\n").has(json!({"status": "done", "output": "next"}));
    }
}

#[test]
fn sqlite_waits_for_the_rest_of_a_statement_and_takes_no_other() {
    let Some(sqlite) = require(program("sqlite3")) else { return };
    let (_sim, mut rig) = behind(Wire::default(), sqlite);
    rig.run("select 6 *").has(json!({"status": "needs_input", "executed": "unknown"}));
    rig.run("select 1;").has(json!({"status": "needs_input", "executed": "no"}));
    let rest = json!({"text": "7;", "enter": true, "wait_for": "^sqlite> $"});
    rig.call("console_send", rest).has(json!({"status": "matched"})).mentions("output", "42");
    answers(rig.run("select 1;"), "1");
}

#[test]
fn output_that_rests_on_something_like_a_prompt_goes_on() {
    for name in ["python3", "micropython"] {
        let Some(python) = require(program(name)) else { return };
        let (_sim, mut rig) = behind(Wire::default(), python);
        answers(rig.run("import sys, time"), "");
        for text in [">>> ", "step> ", "# ", "... "] {
            let command = format!("print('{text}', end=''); sys.stdout.flush(); time.sleep(1); print('late')");
            let (reply, output) = rig.follow(&command);
            assert_eq!(output, format!("{text}late"), "{}", reply.has(json!({"status": "done"})));
        }
    }
}
