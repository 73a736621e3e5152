//! What a command can throw at a console, on five real shells behind a wire that loses bytes.

use boardhand_sim::{Sim, Split, Wire};
use serde_json::json;

use crate::rig::{Rig, behind, on_every_shell};

on_every_shell!(
    output_and_exit_code_are_exact,
    the_shell_keeps_its_state,
    any_text_arrives_as_written,
    a_broken_command_spoils_nothing,
    long_commands_and_outputs_are_whole,
    a_pause_is_not_the_end,
    a_fancy_prompt_is_no_obstacle,
    a_silent_shell_is_found_with_its_line_half_typed,
    a_question_can_be_answered,
    an_interrupt_leaves_a_working_shell,
    calls_made_at_once_take_turns,
    another_shell_can_be_entered_and_left,
    a_local_shell_gives_the_same_answers,
);

fn lossy(shell: Vec<String>) -> (Sim, Rig) {
    behind(Wire { drop_one_in: Some(400), noise_one_in: Some(700), ..Wire::default() }, shell)
}

fn output_and_exit_code_are_exact(shell: Vec<String>) {
    let (_sim, mut rig) = behind(Wire { split: Split::Bytes, ..Wire::default() }, shell);
    rig.run("echo one; echo 温度").gives("one\n温度", 0).has(json!({"final_newline": true, "state": "shell"}));
    rig.run("printf 'no newline'").gives("no newline", 0).has(json!({"final_newline": null}));
    rig.run("printf '\\n\\n  a \\n\\n'").gives("\n\n  a \n", 0);
    rig.run("echo trouble >&2; (exit 42)").gives("trouble", 42);
    rig.run("echo $?").gives("42", 0);
    rig.run("").gives("", 0);
    rig.run("printf '\\033[31mred\\033[0m\\n'").gives("red", 0);
    rig.run("no-such-program").has(json!({"exit_code": 127})).mentions("output", "no-such-program");
}

fn the_shell_keeps_its_state(shell: Vec<String>) {
    let (_sim, mut rig) = lossy(shell);
    rig.run("cd /usr; export A=1; B=2; f() { echo f$1; }; set -- x y").gives("", 0);
    rig.run("pwd; sh -c 'echo $A'; echo $B $2; f 3").gives("/usr\n1\n2 y\nf3", 0);
    rig.run("set -u; IFS=mn").gives("", 0);
    rig.run("echo still").gives("still", 0);
    rig.run("set -x").has(json!({"exit_code": 0}));
    let traced = rig.run("echo traced").has(json!({"exit_code": 0}));
    assert!(traced.output().contains("echo traced\ntraced") && !traced.output().contains("_bx"), "{traced}");
    rig.run("set +x; unset -f _bh").has(json!({"exit_code": 0}));
    rig.run("echo again").gives("again", 0);
    // Some builds of BusyBox have no aliases at all.
    for command in ["unalias -a", "unalias -a; alias() { return 127; }"] {
        rig.run(&format!("{command}; set -- z")).gives("", 0);
        rig.run("echo $1; set -- kept").gives("z", 0);
        rig.run("echo $1 $B; (exit 5)").gives("kept 2", 5);
    }
}

fn any_text_arrives_as_written(shell: Vec<String>) {
    let (_sim, mut rig) = lossy(shell);
    check_texts(&mut rig, "sim");
    // Some of these end exactly where the editor wraps.
    for length in 20..110 {
        let word = "w".repeat(length);
        rig.run(&format!("echo {word}")).gives(&word, 0);
    }
}

fn check_texts(rig: &mut Rig, session: &str) {
    let mut run = |command| rig.run_in(session, command);
    run("echo a # it's a comment").gives("a", 0);
    run("cat <<'END'\n$one \\ \"two\"\n\tthree!\nEND").gives("$one \\ \"two\"\n\tthree!", 0);
    run("printf %s 'a\tb' | od -An -c | tr -d ' '").gives("a\\tb", 0);
    run("echo \"wow!!\" '!$' \\!").gives("wow!! !$ !", 0);
    run("for i in 1 2\ndo\n  echo $i\ndone\n").gives("1\n2", 0);
    run("printf '%s\\n' 'back\\nslash' 100%").gives("back\\nslash\n100%", 0);
    run("echo '@bh000000=7.'").gives("@bh000000=7.", 0);
    run("echo '[    0.000001] old'").gives("[    0.000001] old", 0);
    run("sleep 0.2 &").has(json!({"status": "done", "exit_code": 0}));
    run("wait").has(json!({"status": "done", "exit_code": 0}));
}

fn a_broken_command_spoils_nothing(shell: Vec<String>) {
    let (_sim, mut rig) = lossy(shell);
    for broken in ["echo 'open", "if true; then", ")", "echo ${unset_name?}", "echo $((1 / 0))", ". /no/such/file"] {
        let reply = rig.run(broken).has(json!({"status": "done", "executed": "yes"}));
        assert!(reply["exit_code"].as_i64() > Some(0) && !reply.output().is_empty(), "{broken}: {reply}");
        rig.run("echo good").gives("good", 0);
    }
}

fn long_commands_and_outputs_are_whole(shell: Vec<String>) {
    let (sim, mut rig) = lossy(shell);
    let text: String = (0..1000).map(|number| format!("{number:04}.")).collect();
    rig.run(&format!("echo {text}")).gives(&text, 0);

    sim.set_wire(Wire::default());
    let reply = rig.run("seq 100000 249999").has(json!({"exit_code": 0})).mentions("output", "characters omitted");
    assert!(reply.output().starts_with("100000\n") && reply.output().ends_with("\n249999"), "{reply}");
    assert!(reply.output().len() < 8100 && reply["omitted"].as_u64() > Some(1_000_000), "{reply}");
    let lines = json!({"cursor": reply["omitted_cursor"], "grep": r"^\d{6}$", "save_to": "rest.txt"});
    rig.call("console_read", lines).has(json!({"status": "done"}));
    let shown = reply.output().split("[...").next().unwrap();
    let whole = shown.to_owned() + &std::fs::read_to_string(rig.home.path().join("rest.txt")).unwrap();
    assert!(whole == (100_000..250_000).map(|number| format!("{number}\n")).collect::<String>());
}

fn a_pause_is_not_the_end(shell: Vec<String>) {
    let (sim, mut rig) = lossy(shell);
    rig.run("PS1='box# '").gives("", 0);
    rig.run("printf 'box# '; sleep 3; printf '\\n=> '; sleep 1; echo end").gives("box# \n=> end", 0);
    let script = "echo 'flash.sh: 1: x: not found'; printf 'box# '; sleep 1; echo end";
    rig.run(script).gives("flash.sh: 1: x: not found\nbox# end", 0);
    let waits = "echo early; until [ -e ~/go ]; do sleep 1; done; echo late; (exit 3)";
    let short = json!({"command": waits, "timeout_ms": 1000});
    rig.call("console_run", short).has(json!({"status": "running", "state": "busy", "exit_code": null}));
    rig.run("echo other")
        .fails("busy")
        .has(json!({"executed": "no"}))
        .mentions("error", "echo early; until [ -e ~/go ]");
    std::fs::write(sim.home().join("go"), "").unwrap();
    rig.call("console_wait", json!({})).has(json!({"status": "done", "exit_code": 3})).mentions("output", "late");
}

fn a_fancy_prompt_is_no_obstacle(shell: Vec<String>) {
    let (_sim, mut rig) = lossy(shell);
    for prompt in [r"\033[?2004h\033[1;32mme@box\033[0m:~$ ", r"first line\n➜  ", r"ready: ", ""] {
        rig.run(&format!("PS1=$(printf '{prompt}')")).gives("", 0);
        rig.run("echo plain; false").gives("plain", 1);
    }
}

fn a_silent_shell_is_found_with_its_line_half_typed(shell: Vec<String>) {
    // Without one, a shell that waits for a closing quote cannot be told from a program that reads.
    let has_editor = !shell.iter().any(|word| word.ends_with("dash"));
    let (sim, mut rig) = behind(Wire::default(), shell);
    rig.run("true").gives("", 0);
    for (text, enter) in [("", false), ("touch ran", false), ("touch ran 'open", has_editor)] {
        rig.call("console_send", json!({"text": text, "enter": enter}));
        rig.call("console_close", json!({}));
        sim.forget_output();
        rig.run("ls").gives("", 0);
    }
    // The same, having seen it typed.
    for text in ["touch ran", "touch ran > ", "touch ran # "] {
        rig.call("console_send", json!({"text": text}));
        rig.run("ls").gives("", 0);
    }
}

fn a_question_can_be_answered(shell: Vec<String>) {
    let (sim, mut rig) = behind(Wire::default(), shell);
    let asked = rig.run("printf 'Erase it? [y/N] '; read answer; echo got $answer");
    asked.has(json!({"status": "needs_input", "reason": "waiting_for_input", "output": "Erase it? [y/N] "}));
    let answered = rig.call("console_send", json!({"text": "n", "enter": true, "wait_for": "got n"}));
    answered.has(json!({"status": "matched"}));
    rig.call("console_wait", json!({})).has(json!({"status": "done", "exit_code": 0}));

    let Some(less) = boardhand_testbed::require(boardhand_testbed::program("less")) else { return };
    std::fs::write(sim.home().join("long"), "line\n".repeat(200)).unwrap();
    rig.run(&format!("cat long | {}", less.join(" "))).has(json!({"status": "needs_input", "reason": "in_pager"}));
    rig.call("console_send", json!({"text": "q"}));
    rig.call("console_wait", json!({})).has(json!({"status": "done", "exit_code": 0}));
    rig.run("echo good").gives("good", 0);
}

fn an_interrupt_leaves_a_working_shell(shell: Vec<String>) {
    let (_sim, mut rig) = behind(Wire { noise_one_in: Some(300), ..Wire::default() }, shell);
    for command in ["sleep 600", "cat", "while :; do sleep 600; done"] {
        rig.call("console_run", json!({"command": command, "timeout_ms": 1000})).has(json!({"status": "running"}));
        let stopped = rig.call("console_control", json!({"action": "interrupt", "timeout_ms": 60_000}));
        stopped.has(json!({"status": "done", "exit_code": 130, "state": "shell"}));
        rig.run("echo good").gives("good", 0);
    }
}

fn calls_made_at_once_take_turns(shell: Vec<String>) {
    let (_sim, mut rig) = lossy(shell);
    let command = |number| json!({"command": format!("echo {number}; (exit {number})"), "timeout_ms": 120_000});
    let calls: Vec<_> = (1..=4).map(|number| (number, rig.begin("console_run", command(number)))).collect();
    for (number, id) in calls {
        rig.finish(id).gives(&number.to_string(), number);
    }
}

fn another_shell_can_be_entered_and_left(shell: Vec<String>) {
    let (_sim, mut rig) = lossy(shell);
    rig.run("level=outer").gives("", 0);
    rig.run("sh").has(json!({"status": "done", "executed": "yes", "state": "shell", "exit_code": null}));
    rig.run("echo ${level-inner}").gives("inner", 0);
    rig.run("exit 7").has(json!({"status": "done", "exit_code": 7}));
    rig.run("echo $level").gives("outer", 0);
    rig.run("sh").has(json!({"status": "done"}));
    rig.run("false || exit 8; ls").has(json!({"status": "done", "exit_code": 8}));
    rig.run("exec sh").has(json!({"status": "done", "executed": "yes", "state": "shell"}));
    rig.run("echo ${level-replaced}").gives("replaced", 0);
}

/// A link that loses nothing takes a path of its own, with no echo check.
fn a_local_shell_gives_the_same_answers(shell: Vec<String>) {
    let mut rig = Rig::local();
    rig.call("console_open", json!({"target": "shell", "command": shell})).has(json!({"session": "pty_1"}));
    check_texts(&mut rig, "pty_1");
    let text = "0123456789".repeat(500);
    rig.run_in("pty_1", &format!("echo {text}")).gives(&text, 0);
    rig.run_in("pty_1", "echo $TERM $PAGER; echo 温度 | wc -m").gives("xterm-256color cat\n3", 0);
    rig.run_in("pty_1", "stty -echo").gives("", 0);
    rig.run_in("pty_1", "echo unseen").gives("unseen", 0);

    let ended = rig.run_in("pty_1", "echo last words; exit 3");
    ended.has(json!({"status": "closed", "executed": "yes", "exit_code": 3})).mentions("events", "closed");
    rig.call("console_read", json!({"session": "pty_1", "cursor": 0, "grep": "^last"})).mentions("output", "words");
    rig.run_in("pty_1", "true").fails("disconnected").has(json!({"executed": "no"}));
}
