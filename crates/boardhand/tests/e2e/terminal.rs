//! The `terminal` set, on real shells and programs.

use std::{fs, process::Stdio};

use boardhand_testbed::{mcp::Client, program, require};
use serde_json::{Value, json};

use crate::{
    host::{eventually, is_alive},
    powershell::OFFLINE,
    rig::Home,
    text::Text,
};

struct Server {
    client: Client,
    home: Home,
    /// The terminal that calls are about.
    id: String,
}

impl Server {
    fn start(config: &str, variables: &[(&str, &str)]) -> Self {
        let home = Home::new(config);
        let log = fs::File::create(home.path().join("stderr")).unwrap();
        let mut command = home.command();
        command.args(["--tools", "terminal,native"]).envs(variables.iter().copied()).stderr(Stdio::from(log));
        Self { client: Client::start(&mut command), home, id: String::new() }
    }

    fn with_shell(variables: &[(&str, &str)]) -> Self {
        let mut server = Self::start("", variables);
        server.create(json!({}));
        server
    }

    fn answer(&mut self, tool: &str, mut arguments: Value) -> Value {
        arguments["terminalId"] = json!(self.id);
        self.client.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    fn text(&mut self, tool: &str, arguments: Value, is_error: bool) -> Text {
        Text::of(&self.answer(tool, arguments), is_error)
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Text {
        self.text(tool, arguments, false)
    }

    #[track_caller]
    fn create(&mut self, arguments: Value) -> Value {
        let result = self.answer("create_terminal", arguments)["result"].take();
        self.id = result["structuredContent"]["terminalId"].as_str().unwrap_or_else(|| panic!("{result}")).into();
        result
    }

    #[track_caller]
    fn write(&mut self, input: &str) {
        let sent = self.call("write_terminal", json!({"input": input}));
        assert_eq!(sent.0, format!("Input sent to terminal {} successfully.", self.id));
    }

    #[track_caller]
    fn wait(&mut self) -> Text {
        let waited = self.call("wait_for_output", json!({"timeout": 120_000, "stableTime": 100}));
        waited.has(&format!("Output for terminal {} has stabilized.", self.id))
    }

    /// What `input` adds to the terminal.
    #[track_caller]
    fn enter(&mut self, input: &str) -> Text {
        let since = self.read(json!({"maxLines": 1})).number("Next Read Cursor");
        self.write(input);
        self.wait();
        self.read(json!({"since": since}))
    }

    #[track_caller]
    fn read(&mut self, arguments: Value) -> Text {
        self.call("read_terminal", arguments)
    }

    /// For a program that goes on running, and so never settles for good.
    #[track_caller]
    fn shows(&mut self, text: &str) -> Text {
        for _ in 0..600 {
            let shown = self.read(json!({}));
            if shown.0.contains(text) {
                return shown;
            }
            self.call("wait_for_output", json!({"timeout": 100, "stableTime": 60_000}));
        }
        self.read(json!({})).has(text)
    }

    fn resource(&mut self, uri: &str) -> String {
        let answer = self.client.request("resources/read", json!({"uri": uri}));
        answer["result"]["contents"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
    }
}

impl Text {
    #[track_caller]
    fn number(&self, label: &str) -> u64 {
        let value = self.0.lines().find_map(|line| line.strip_prefix(label)?.strip_prefix(": "));
        value
            .and_then(|value| value.trim_end_matches(" lines").parse().ok())
            .unwrap_or_else(|| panic!("{label}: {}", self.0))
    }

    fn output(&self) -> &str {
        self.0.split_once(":\n\n").unwrap().1.rsplit_once("\n\n--- End of Output ---\n").unwrap().0
    }
}

#[test]
fn the_everyday_flow() {
    let mut server = Server::start("", &[("MCP_DEBUG", "true"), ("SHELL", "dash")]);
    server.call("list_terminals", json!({})).has("No active terminal sessions found.");
    fs::create_dir(server.home.path().join("my app")).unwrap();
    let created = server.create(json!({"shell": "bash", "cwd": "my app"}));
    let (id, pid) = (server.id.clone(), created["structuredContent"]["pid"].as_u64().unwrap());
    assert!(id.len() == 36 && &id[14..15] == "4", "{id}");
    let lines = format!("PID: {pid}\nShell: bash\nWorking Directory: my app\n");
    Text(created["content"][0]["text"].as_str().unwrap().into())
        .has(&format!("Terminal ID: {id}\n{lines}Status: active"));

    server
        .enter("export A=$$; echo ${PWD##*/} $TERM $PAGER")
        .has("\nmy app xterm-256color cat\n")
        .has("- Exit Code: 0");
    let failed = server.enter("echo $A; (exit 7)").has(&format!("echo $A; (exit 7)\n{pid}\n")).lacks("my app xterm");
    failed.has("- Running: false\n- Prompt Visible: true").has("- Last Command: echo $A; (exit 7)").has("Exit Code: 7");
    let all = server.read(json!({})).lacks("@bh").lacks("_b");
    assert_eq!(all.output(), server.read(json!({})).output(), "reading consumes nothing");
    assert_eq!(all.output(), server.resource(&format!("terminal://output/{id}")));
    server.call("resize_terminal", json!({"cols": 132, "rows": "43"}));
    server.enter("stty size").has("\n43 132\n");

    let other = server.call("create_terminal_basic", json!({"cwd": "/"})).has("Shell: dash\nWorking Directory: /\n");
    server
        .call("list_terminals", json!({}))
        .has("Active Terminal Sessions (2):")
        .has(&format!("ID: {id}\n{lines}Created: 2"));
    let listed: Value = serde_json::from_str(&server.resource("terminal://list")).unwrap();
    assert_eq!(
        (&listed["terminals"][0]["id"], &listed["terminals"][1]["pid"]),
        (&json!(id), &json!(other.number("PID")))
    );
    let stats: Value = serde_json::from_str(&server.resource("terminal://stats")).unwrap();
    assert_eq!((&stats["activeSessions"], &stats["config"]["maxBufferSize"]), (&json!(2), &json!(10_000)));

    let child = server.enter("sleep 600 & printf 'Child: %s\\n' $!;").number("Child");
    server.text("kill_terminal", json!({"signal": "SIGNOTHING"}), true).has("SIGNOTHING");
    assert!(is_alive(pid) && is_alive(child));
    server.call("kill_terminal", json!({})).has(&format!("Terminal {id} terminated successfully."));
    assert!(!is_alive(pid) && !is_alive(child));
    server.text("read_terminal", json!({}), true).has(&format!("Error reading from terminal: Terminal {id} not found"));
    let gone = server.client.request("resources/read", json!({"uri": format!("terminal://output/{id}")}));
    assert!(gone["error"]["message"].as_str().unwrap().contains("not found"), "{gone}");
    Text(fs::read_to_string(server.home.path().join("stderr")).unwrap()).has(&format!("Terminal killed: {id}"));
}

#[test]
fn silence_is_not_completion() {
    let mut server = Server::with_shell(&[]);
    server.enter("mkfifo gate");
    // The first becomes a job, and the second, with two lines, is typed as it is.
    for (input, has_exit_code) in [("cat gate", true), ("true\ncat gate", false)] {
        server.write(input);
        let waited = server.call("wait_for_output", json!({"timeout": 700, "stableTime": 100})).lacks("stabilized");
        waited.has("still running").has("- Running: true").has("- Pending Command: cat gate").lacks("Exit Code");
        fs::write(server.home.path().join("gate"), "through\n").unwrap();
        let ended = server.wait().has("- Last Command: cat gate").lacks("Pending");
        assert_eq!(ended.0.contains("- Exit Code: 0"), has_exit_code, "{}", ended.0);
    }
    server.write("cat gate");
    server.write("echo ahead$?; false");
    fs::write(server.home.path().join("gate"), "").unwrap();
    server.shows("ahead0");
    server.wait().lacks("Exit Code");
    server.write("sh -c 'echo $((6*7)); exec sleep 600'");
    server.shows("\n42\n");
    server.enter("\u{3}").has("- Exit Code: 130");
    server.write("echo Segmentation' 'fault");
    server.wait().has("- Alert: segfault: Segmentation fault");

    server.enter("echo last words; exit 3").has("\nlast words").has("- Terminated: true\n- Shell Exit Code: 3");
    server.text("write_terminal", json!({"input": "ls"}), true).has("is not active");
    server.call("list_terminals", json!({})).has("Status: terminated\nExit Code: 3");
    server.call("get_terminal_stats", json!({})).has("Status: Inactive");
    server.read(json!({})).has("\nlast words");
    server.call("kill_terminal", json!({}));
}

#[test]
fn input_arrives_as_typed() {
    let mut server = Server::with_shell(&[]);
    server.call("write_terminal", json!({"input": "echo a", "appendNewline": false}));
    server.enter("b").has("\nab\n");
    server.enter("for n in 1 2; do").has("- Waiting For Input: true");
    server.enter("echo n$n; done").has("\nn1\nn2\n").has("- Last Command: for n in 1 2; do");
    server.enter("cat <<E\r\nx$((6*7))\nE\n").has("\nx42\n");
    server.enter("read -sp 'Password: ' P; echo; echo ${#P}").has("- Prompt: Password: \n- Waiting For Input: true");
    server.enter("sesame").has("6\n").has("- Exit Code: 0").lacks("sesame");

    server.write("stty raw -echo; echo ready$?; od -An -tx1 -N7; stty sane");
    server.shows("ready0");
    for input in [json!({"input": "a\u{1}"}), json!({"input": ""}), json!({"input": "\u{2}", "sendEnter": true})] {
        server.call("write_terminal", input);
    }
    server.enter("b\r\n").has("61 01 0d 02 0d 62 0d");

    let Some(python) = require(program("python3")) else { return };
    server.enter(&python.join(" ")).has("- Running: false\n- Prompt Visible: true").has("- Prompt: >>> ");
    server.enter("6 * 7").has("\n42\n");
    server.enter("raise SystemExit(4)").has("- Exit Code: 4");
    server.enter("dash");
    server.enter("echo in $0").has("\nin dash\n");
    server.enter("exit").lacks("@bh").has("- Last Command: dash");
    server.enter("false").has("- Exit Code: 1").lacks("@bh");
}

#[test]
fn reading_selects_lines() {
    let mut server = Server::with_shell(&[("MAX_BUFFER_SIZE", "2000"), ("READ_TERMINAL_MAX_CHARS", "9000")]);
    server.enter("seq 3000").has("\n2002\n").lacks("\n2001\n").has("Has More: true").has("Truncated: Yes");
    let stats = server.call("get_terminal_stats", json!({})).has("Status: Active");
    let numbers = ["Total Lines", "Buffer Size", "Oldest Line", "Newest Line"].map(|label| stats.number(label));
    assert_eq!(numbers, [3002, 2000, 1002, 3001]);
    assert_eq!(stats.number("Estimated Tokens"), stats.number("Total Bytes").div_ceil(4));

    let head = server.read(json!({"mode": "head", "headLines": 2})).has("- Lines Shown: 2\n- Lines Omitted: 1998");
    assert!(head.output().starts_with("1002\n1003\n[... 1998 lines omitted"), "{}", head.0);
    let next = server.read(json!({"mode": "head", "headLines": 1, "since": head.number("Next Read Cursor")}));
    assert!(next.output().starts_with("1004\n[..."), "{}", next.0);
    server.read(json!({"mode": "head", "headLines": 3, "since": 1})).has("seq 3000\n1\n2\n[...");
    server.read(json!({"mode": "tail", "tailLines": 3})).has(" ...]\n2999\n3000\n");
    server.read(json!({"mode": "Head-Tail"})).has("\n1051\n[... 1900 lines omitted").has(" ...]\n2952\n");
    server.read(json!({"maxLines": 5000})).has("Context Guard: Truncated to 9000 chars").has("\n3000\n");
    assert!(server.read(json!({"maxChars": 300})).number("Returned Chars") < 400);

    let drawn = server.enter(r"printf '\033[31mred\033[0m\n1%%\r99%%\n\342\240\213 wait\n\342\240\231 wait\n'");
    drawn.has("\nred\n99%\n⠙ wait\n");
    server.read(json!({"mode": "tail", "stripSpinner": false})).has("\n⠋ wait\n⠙ wait\n");
    server.read(json!({"mode": "tail", "raw": true})).has("\nred\n99%\n");
    server
        .read(json!({"mode": "tail", "raw": true, "cleanAnsi": false}))
        .has("\x1b[31mred\x1b[0m\r\n1%\r99%")
        .lacks("@bh");
}

#[test]
fn a_full_screen_program_is_seen_and_answered() {
    let Some(vim) = require(program("vim")) else { return };
    let mut server = Server::with_shell(&[]);
    server.write(r"printf '\033[5;9H\033[6n'; read -sdR; echo; echo at ${REPLY#*[}");
    server.shows("\nat 5;9\n");
    server.wait();
    server.write(&format!("{} -u NONE -N note", vim.join(" ")));
    server.shows("Screen: 80x24");
    server.write("ihello\u{1b}");
    assert!(server.shows("hello\n~").output().starts_with("hello\n~\n"));
    server.write(":wq");
    server.shows("- Exit Code: 0");
    assert_eq!(fs::read_to_string(server.home.path().join("note")).unwrap(), "hello\n");
}

#[test]
fn env_replaces_and_a_signal_gets_its_time() {
    let mut server = Server::start("", &[("INHERITED", "yes"), ("COMPACT_ANIMATIONS", "false")]);
    server.create(json!({"shell": "/bin/sh", "env": {"OWN": "1", "PAGER": "more"}}));
    server.enter("echo [$INHERITED] $OWN $PAGER $TERM").has("\n[] 1 more xterm-256color\n");
    server.enter(r"printf '\342\240\213\n\342\240\231\n'").has("\n⠋\n⠙\n");
    server.write(
        "/bin/sh -c 'trap \"/bin/sleep 0.5; echo >cleaned; exit\" USR1; echo up$?; while :; do /bin/sleep 1; done'",
    );
    server.shows("up0");
    server.call("kill_terminal", json!({"signal": "SIGUSR1"}));
    assert!(server.home.path().join("cleaned").exists());
    server.text("create_terminal", json!({"shell": "no-such-shell"}), true).has("no-such-shell");
    server.text("create_terminal", json!({"cwd": "nowhere"}), true).has("there is no folder");
}

#[test]
fn powershell_gives_exit_codes() {
    let Some(pwsh) = require(program("pwsh")) else { return };
    let mut server = Server::start("", &OFFLINE);
    server.create(json!({"shell": pwsh[0]}));
    server.shows("- Prompt: PS ");
    server.enter("6 * 7; sh -c 'exit 5'").has("\n42\n").has("- Exit Code: 5");
}

#[test]
fn an_idle_terminal_is_closed() {
    let mut server = Server::start("", &[("SESSION_TIMEOUT", "1000")]);
    let pid = server.create(json!({"shell": "cat"}))["structuredContent"]["pid"].as_u64().unwrap();
    server.answer("wait_for_output", json!({"timeout": 120_000, "stableTime": 120_000}));
    server.call("list_terminals", json!({})).has("No active terminal sessions found.");
    // The session is gone a moment before its program, and no event tells of another's child.
    eventually("the program's end", || !is_alive(pid));
}

#[test]
fn only_this_set_may_start_programs_and_the_config_binds_it() {
    let mut server = Server::with_shell(&[]);
    let native = server.client.request("tools/call", json!({"name": "console_open", "arguments": {"target": "shell"}}));
    assert!(native["result"]["content"][0]["text"].as_str().unwrap().contains("not_allowed"), "{native}");
    Server::start("allow: {local: false}", &[]).text("create_terminal", json!({}), true).has("allow.local");
    let mut server = Server::start("allow: {local: [cat]}", &[]);
    server.text("create_terminal", json!({"shell": "sh"}), true).has("not among the allowed programs");
    server.create(json!({"shell": "cat"}));
}

#[test]
fn resources_and_prompts_are_listed_and_filled() {
    let Server { mut client, home: _home, .. } = Server::start("", &[]);
    let mut names = |method: &str, list: &str, key: &str| {
        let listed = client.request(method, json!({}))["result"][list].as_array().unwrap().clone();
        Vec::from_iter(listed.iter().map(|item| item[key].as_str().unwrap().to_owned()))
    };
    assert_eq!(names("resources/list", "resources", "uri"), ["terminal://list", "terminal://stats"]);
    assert_eq!(
        names("resources/templates/list", "resourceTemplates", "uriTemplate"),
        ["terminal://output/{terminalId}"]
    );
    let prompts = names("prompts/list", "prompts", "name");
    assert_eq!(prompts[..3], ["terminal-usage-guide", "terminal-troubleshooting", "codex-tui-best-practices"]);
    for (name, expected) in prompts.iter().zip(["wait_for_output", "trouble: it hangs", "in terminal t1 like"]) {
        Text(crate::prompts::text(&mut client, name, json!({"issue": "it hangs", "terminalId": "t1"}))).has(expected);
    }
}

#[test]
fn a_read_says_how_much_has_left_the_log() {
    let mut server = Server::start("logBytes: 65536", &[]);
    server.create(json!({}));
    server.write("seq 100000");
    eventually("the last line", || server.call("read_terminal", json!({"mode": "tail"})).0.contains("\n100000\n"));
    server.call("read_terminal", json!({"mode": "head", "since": 1})).has("Truncated: Yes\nLost Bytes: ");
}
