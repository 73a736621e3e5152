//! Full-screen programs and progress bars, on a PTY.

use std::fs;

use boardhand_testbed::{mcp::Reply, program, require};
use serde_json::{Value, json};

use crate::rig::{Rig, shell};

/// One local program, in session `pty_1`.
pub struct Terminal(pub Rig);

impl Terminal {
    fn open(rig: Rig, name: &str, arguments: &[&str]) -> Option<Self> {
        let command = require(program(name))?.into_iter().chain(arguments.iter().map(|word| word.to_string()));
        Some(Self::start(rig, "pty", command.collect()))
    }

    pub fn start(mut rig: Rig, target: &str, command: Vec<String>) -> Self {
        rig.call("console_open", json!({"target": target, "command": command})).has(json!({"session": "pty_1"}));
        Self(rig)
    }

    pub fn shell(name: &str) -> Option<Self> {
        Some(Self::start(Rig::local(), "shell", shell(name)?))
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, mut arguments: Value) -> Reply {
        arguments["session"] = "pty_1".into();
        self.0.call(tool, arguments)
    }

    #[track_caller]
    pub fn run(&mut self, command: &str) -> Reply {
        self.0.run_in("pty_1", command)
    }

    #[track_caller]
    pub fn expect(&mut self, pattern: &str) -> Reply {
        self.call("console_wait", json!({"pattern": pattern, "timeout_ms": 120_000})).has(json!({"status": "matched"}))
    }

    /// Types `text` and then `keys`, and waits for `pattern`.
    #[track_caller]
    pub fn press(&mut self, text: &str, keys: &[&str], pattern: &str) -> Reply {
        let send = json!({"text": text, "keys": keys, "wait_for": pattern, "timeout_ms": 120_000});
        self.call("console_send", send).has(json!({"status": "matched"}))
    }

    /// Looks at the screen until it is as wanted.
    #[track_caller]
    fn screen(&mut self, is_wanted: impl Fn(&Reply) -> bool) -> Reply {
        for _ in 0..600 {
            if let Some(screen) = Some(self.call("console_read", json!({"view": "screen"}))).filter(&is_wanted) {
                return screen;
            }
            self.call("console_wait", json!({"quiet_ms": 100, "timeout_ms": 200}));
        }
        panic!("the screen stays at {}", self.call("console_read", json!({"view": "screen"})));
    }

    #[track_caller]
    fn cursor_comes_to(&mut self, row: u16, col: u16) -> Reply {
        self.screen(|shown| shown["screen"]["cursor_row"] == row && shown["screen"]["cursor_col"] == col)
    }

    #[track_caller]
    fn ends_with(&mut self, exit_code: i32) {
        let wait = json!({"pattern": "never shown", "timeout_ms": 120_000});
        self.call("console_wait", wait).has(json!({"status": "closed", "exit_code": exit_code}));
    }
}

/// No settings, history or swap file.
const VIM: [&str; 6] = ["-u", "NONE", "-i", "NONE", "-N", "-n"];

#[test]
fn a_file_is_edited_and_saved_in_vim() {
    let rig = Rig::local();
    let file = rig.home.path().join("board.conf");
    fs::write(&file, "name=温度\nbaud=9600\nobsolete=1\n").unwrap();
    let Some(mut vim) = Terminal::open(rig, "vim", &[&VIM[..], &["board.conf"]].concat()) else { return };
    let opened = vim.expect("obsolete=1").has(json!({"screen": {"cols": 80, "rows": 24, "alternate": true}}));
    assert!(opened.output().starts_with("name=温度\nbaud=9600\nobsolete=1\n"), "{opened}");
    vim.run("ls").fails("needs_input").has(json!({"executed": "no"}));

    vim.call("console_send", json!({"keys": ["end"]}));
    vim.cursor_comes_to(1, 8);
    vim.call("console_send", json!({"keys": ["down", "home", "right", "right", "right", "right", "right"]}));
    vim.cursor_comes_to(2, 6);
    vim.press("C115200", &[], "^baud=115200$");
    vim.press("", &["esc", "down", "d", "d", "o", "é", "esc"], "^baud=115200\né\n~");
    vim.call("console_send", json!({"text": ":wq"}));
    assert!(vim.cursor_comes_to(24, 4).output().ends_with("~\n:wq"));
    vim.call("console_send", json!({"keys": ["enter"]}));
    vim.ends_with(0);
    assert_eq!(fs::read_to_string(file).unwrap(), "name=温度\nbaud=115200\né\n");
}

#[test]
fn a_command_that_takes_the_screen_shows_it_and_gives_it_back() {
    let (Some(mut bash), Some(vim)) = (Terminal::shell("bash"), require(program("vim"))) else { return };
    let started = bash.run(&format!("{} {} new.txt", vim.join(" "), VIM.join(" ")));
    started.has(json!({"status": "needs_input", "reason": "full_screen", "screen": {"cursor_row": 1}}));
    bash.call("console_control", json!({"action": "resize", "value": "50x10"})).has(json!({"status": "done"}));
    bash.screen(|shown| shown.output().lines().filter(|line| *line == "~").count() == 8);
    bash.press(":set columns? lines?", &["enter"], "columns=50\\s+lines=10").has(json!({"screen": {"rows": 10}}));
    bash.call("console_send", json!({"text": ":cq", "enter": true}));
    bash.call("console_wait", json!({"timeout_ms": 120_000})).has(json!({"exit_code": 1, "screen": null}));
    bash.run("stty size").gives("10 50", 0).has(json!({"screen": null}));
    bash.call("console_read", json!({"view": "screen"})).has(json!({"screen": {"alternate": false}}));
}

#[test]
fn less_takes_keys_in_its_own_mode_and_shows_what_it_found() {
    let rig = Rig::local();
    fs::write(rig.home.path().join("long"), String::from_iter((1..=500).map(|n| format!("line {n}\n")))).unwrap();
    let Some(mut less) = Terminal::open(rig, "less", &["long"]) else { return };
    less.expect("^line 23\nlong$");
    less.press("", &["down", "down"], r"\Aline 3\n");
    less.press("", &["pagedown"], r"\Aline 26\n");
    less.press("/ne 333", &["enter"], r"\Aline 333\n");
    less.screen(|shown| shown["screen"]["highlights"] == json!([{"row": 1, "col": 3, "width": 6}]));
    let cut = less.call("console_read", json!({"view": "screen", "max_chars": 20}));
    cut.has(json!({"output": "line 333\nline 334"})).mentions("notes", "Rows from 3 on");
    less.call("console_send", json!({"text": "q"}));
    less.ends_with(0);
}

#[test]
fn top_is_one_screen_however_often_it_redraws() {
    let rig = Rig::local();
    let pid = rig.pid().to_string();
    let Some(mut top) = Terminal::open(rig, "top", &["-d", "0.1", "-p", &pid]) else { return };
    top.screen(|shown| shown["cursor"].as_u64() > Some(10_000));
    // Where process ids have seven digits, top cuts the name short.
    let has_name = |text: &str| text.rsplit(' ').next().is_some_and(|name| name.starts_with("board"));
    let is_whole = |shown: &Reply| shown.output().starts_with("top - ") && has_name(shown.output());
    let shown = top.screen(is_whole).has(json!({"screen": {"cursor_visible": false}}));
    assert_eq!(shown.output().matches("COMMAND").count(), 1, "{shown}");
    assert_eq!(shown["screen"]["highlights"][0]["row"], 7, "{shown}");
    let never_quiet = top.call("console_wait", json!({"quiet_ms": 60_000, "timeout_ms": 500}));
    never_quiet.has(json!({"status": "timeout"}));
    top.call("console_send", json!({"text": "q"}));
    top.ends_with(0);
}

#[test]
fn pythons_line_editor_takes_keys() {
    let Some(mut python) = Terminal::open(Rig::local(), "python3", &["-q"]) else { return };
    python.run("6 * 7").has(json!({"output": "42"}));
    python.press("", &["up", "home", "delete", "9", "end", "0", "enter"], "^630$");
    let shown = python.cursor_comes_to(5, 5);
    assert_eq!(shown.output(), ">>> 6 * 7\n42\n>>> 9 * 70\n630\n>>>");
    python.call("console_send", json!({"keys": ["ctrl-hyper"]})).fails("invalid_argument").mentions("error", "f1");
    python.call("console_send", json!({"keys": ["ctrl-d"]}));
    python.ends_with(0);
}

#[test]
fn a_secret_is_masked_across_the_edge_of_the_screen() {
    let Some(mut dash) = Terminal::shell("dash") else { return };
    dash.call("console_run", json!({"command": r#"read s; printf '%75s%s\n' '' "$s""#, "timeout_ms": 0}));
    dash.call("console_send", json!({"secret": "tr0ub4dor&3"}));
    let shown = dash.screen(|shown| shown.output().contains(" *****\n******\n"));
    assert!(!shown.output().contains("tr0ub"), "{shown}");
}

#[test]
fn spinners_and_bars_fold_to_their_last_state() {
    let Some(mut bash) = Terminal::shell("bash") else { return };
    bash.run(r"printf 'wait  '; for c in / - '|' ok; do printf '\b%s' $c; done").gives("wait ok", 0);
    bash.run(r"for n in $(seq 20000); do printf '\r%s of 20000' $n; done").gives("20000 of 20000", 0);
    bash.run(r"bars() { for n in $@; do printf '\033[2A\033[Kkernel %s%%\n\033[Krootfs %s%%\n' $n $((n/2)); done; }");
    bash.run(r"printf 'flashing\n\n\n'; bars $(seq 100); echo ok").gives("flashing\nkernel 100%\nrootfs 50%\nok", 0);

    let halves = r"printf 'flashing\n\n\n'; bars $(seq 40); read -s; bars $(seq 41 80); echo ok";
    let first = bash.call("console_run", json!({"command": halves, "timeout_ms": 0}));
    let first = if first.output().ends_with("rootfs 20%") { first } else { bash.expect("rootfs 20%") };
    assert!(first.output().ends_with("rootfs 20%") && first.output().lines().count() <= 3, "{first}");
    let rest = bash.press("", &["enter"], "^ok$");
    assert_eq!(rest.output(), "kernel 80%\nrootfs 40%\nok");
    let history = bash.call("console_read", json!({"cursor": 0, "grep": "^kernel"}));
    assert_eq!(history.output(), "kernel 100%\nkernel 80%");
}

#[test]
fn a_wait_for_quiet_outlasts_the_output() {
    let Some(mut dash) = Terminal::shell("dash") else { return };
    let ticks = "read go; for n in 1 2 3 4 5 6 7 8; do sleep 0.5; printf $n; done; read stop";
    dash.call("console_run", json!({"command": ticks, "timeout_ms": 0})).has(json!({"status": "running"}));
    let quiet = dash.call("console_send", json!({"enter": true, "quiet_ms": 3500, "timeout_ms": 120_000}));
    quiet.has(json!({"status": "quiet", "output": "\n12345678", "state": "busy"}));
    dash.call("console_wait", json!({"quiet_ms": 100})).has(json!({"status": "quiet", "output": ""}));
}
