//! Commands in Wine's cmd.exe.

use std::fs;

use boardhand_testbed::Wine;
use serde_json::json;

use super::Windows;
use crate::rig::LOCAL;

#[test]
#[ignore = "needs the Windows build"]
fn output_and_exit_codes_are_real() {
    let Some(windows) = Windows::start() else { return };
    let mut server = windows.serve(LOCAL);
    let mut run = |command: &str| server.run_in("shell", command);
    run("echo one&echo 温度 é").gives("one\n温度 é", 0).has(json!({"state": "shell", "final_newline": true}));
    run("cmd /c exit 42").gives("", 42);
    run("echo %ERRORLEVEL%").gives("42", 42);
    run("echo fine").gives("fine", 0);
    run("no-such-program").has(json!({"exit_code": 9009})).mentions("output", "no-such-program");
    run("cmd /c exit -2").gives("", -2);
    run("").gives("", 0);
    run(r#"echo $HOME "a & b" it's ^& 100% (x86) wow!"#).gives(r#"$HOME "a & b" it's & 100% (x86) wow!"#, 0);
    run(r#"echo "open"#).gives(r#""open"#, 0);
    run("if 1==2 echo never").gives("", 0);
    run("rem a & echo never").gives("", 0);
    run("for %i in (1 2) do @echo %i").gives("1\n2", 0);
    run("echo @bh000000=7.").gives("@bh000000=7.", 0);
    run("exit 3").has(json!({"status": "closed", "executed": "yes", "exit_code": 3}));

    let output = windows.command("").args(["run", "shell", "echo 再见&cmd /c exit 5"]).output().unwrap();
    assert_eq!((&*String::from_utf8_lossy(&output.stdout), output.status.code()), ("再见\n", Some(5)), "{output:?}");
}

#[test]
#[ignore = "needs the Windows build"]
fn state_lasts_and_lines_run_in_turn() {
    let Some(windows) = Windows::start() else { return };
    fs::create_dir(windows.path("固件 1")).unwrap();
    fs::write(windows.path("固件 1/build.bat"), "@echo off\r\nset MADE=%1\r\necho built\r\nexit /b 4\r\n").unwrap();
    let mut server = windows.serve(LOCAL);
    let mut run = |command: &str| server.run_in("shell", command);
    run(r#"cd "固件 1""#).gives("", 0);
    run("build all").gives("built", 4);
    run("echo %MADE%&cd").gives(&format!("all\n{}", Wine::path(&windows.path("固件 1"))), 0);
    let script =
        "@echo off\r\nset A=1\r\necho %A%\r\n\r\nif %A%==1 (\r\n\techo in\r\n)\r\necho a^\r\nb\r\ncmd /c exit 6";
    run(script).gives("1\nin\nab", 6);
    run("if 1==2 (\n  exit 1\n)\necho after").gives("after", 0);
    for broken in ["echo ran >ran\n(echo a", "echo ran >ran^", "echo ran\t>ran", "echo ran >ran\ncmd\necho a"] {
        run(broken).fails("invalid_argument").has(json!({"executed": "no"}));
    }
    assert!(!windows.path("固件 1/ran").exists());

    run("cd .& prompt $G$G").gives("", 0);
    run("cd ..&echo up").gives("up", 0);
    run("cmd").has(json!({"status": "done", "exit_code": null}));
    run("set A=2").gives("", 0);
    run("exit").has(json!({"status": "done"}));
    run("echo %A%").gives("1", 0);
}

#[test]
#[ignore = "needs the Windows build"]
fn no_length_of_line_leaves_its_echo_in_the_output() {
    let Some(windows) = Windows::start() else { return };
    let mut server = windows.serve(LOCAL);
    server.call("console_open", json!({"target": "shell", "cols": 80, "cwd": r"C:\"}));
    for length in (60..70).chain([145, 146, 3000]) {
        server.run_in("pty_1", &format!("echo ok&rem {}", "w".repeat(length - 1))).gives("ok", 0);
    }
    server.run_in("pty_1", &"w".repeat(9000)).has(json!({"executed": "no"})).mentions("error", "8000");
}

#[test]
#[ignore = "needs the Windows build"]
fn a_command_can_be_waited_for_and_answered() {
    let Some(windows) = Windows::start() else { return };
    let mut server = windows.serve(LOCAL);
    server.run_in("shell", "set /p REPLY=Erase it? [y/N]\necho got %REPLY%").has(json!({"status": "needs_input"}));
    server.run_in("shell", "echo other").fails("busy");
    server.call("console_send", json!({"session": "shell", "text": "n", "enter": true, "quiet_ms": 0}));
    let wait = json!({"session": "shell", "timeout_ms": 120_000});
    server.call("console_wait", wait.clone()).has(json!({"exit_code": 0})).mentions("output", "got n");

    // What looks like a prompt is not the end.
    let slow = r"<nul set /p X=C:\^>&ping -n 4 127.0.0.1 >nul&echo late&cmd /c exit 3";
    let started = server.call("console_run", json!({"session": "shell", "command": slow, "timeout_ms": 0}));
    started.has(json!({"status": "running", "exit_code": null}));
    server.call("console_wait", wait).has(json!({"status": "done", "exit_code": 3})).mentions("output", "late");
    server.run_in("shell", "echo good").gives("good", 0);
}

#[test]
#[ignore = "needs the Windows build"]
fn it_is_known_behind_other_prompts() {
    let Some(windows) = Windows::start() else { return };
    let mut server = windows.serve(LOCAL);
    // The first is the one that Windows' SSH server sets.
    for (prompt, dialect) in [("me@PC $P$G", "auto"), ("$$$S", "auto"), ("work$G", "cmd")] {
        let open = json!({"target": "shell", "env": {"PROMPT": prompt}, "dialect": dialect});
        let session = server.call("console_open", open)["session"].as_str().unwrap().to_owned();
        server.run_in(&session, r"cd \&echo in&cmd /c exit 2").gives("in", 2);
    }
}

#[test]
#[ignore = "needs the Windows build"]
fn an_interrupt_ends_the_command_and_its_later_lines() {
    let Some(windows) = Windows::start() else { return };
    let mut server = windows.serve(LOCAL);
    let command = "ping -n 600 127.0.0.1\necho ran >ran";
    server.call("console_run", json!({"session": "shell", "command": command, "timeout_ms": 0}));
    server
        .call("console_wait", json!({"session": "shell", "pattern": "Reply from", "timeout_ms": 120_000}))
        .has(json!({"status": "matched"}));
    let stopped =
        server.call("console_control", json!({"session": "shell", "action": "interrupt", "timeout_ms": 120_000}));
    // Wine 8's cmd.exe does not outlive Ctrl-C.
    assert!(stopped["status"] == "closed" || stopped["status"] == "done", "{stopped}");
    assert!(stopped["exit_code"] != 0 && !windows.path("ran").exists(), "{stopped}");
}

#[test]
#[ignore = "needs the Windows build"]
fn a_test_as_notepad_saves_it_leaves_its_evidence_and_junit() {
    let Some(windows) = Windows::start() else { return };
    let test = "\u{feff}board: shell\r\nsteps:\r\n- console_run: echo t=2${{round}}\r\n  expect: {match: 't=(?<t>\\d+)'}\r\n\
                - console_run: echo got ${{t}}\r\n  expect: {contains: got 21}\r\n";
    std::fs::write(windows.path("t.yaml"), test).unwrap();
    let mut command = windows.command("");
    command.current_dir(windows.path("")).args(["test", "t.yaml", "--repeat", "2", "--junit", r"out\j.xml"]);
    let ended = command.output().unwrap();
    let told = String::from_utf8_lossy(&ended.stdout);
    assert!(
        ended.status.code() == Some(1) && told.contains("1 passed, 1 failed") && told.contains(r"round-2\console.log"),
        "{ended:?}"
    );
    assert!(std::fs::read_to_string(windows.path("out/j.xml")).unwrap().contains("got 22"));
}
