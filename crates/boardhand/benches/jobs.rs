//! What a day's ordinary jobs on the QEMU board cost an agent, in calls and in the characters of their replies.
//!
//! A missed target is printed as such; only a wrong answer fails the run.

#[cfg(target_os = "linux")]
#[expect(dead_code, unused_imports, unused_macros, reason = "the tests use the rest")]
#[path = "../tests/e2e/rig.rs"]
mod rig;

fn main() {
    #[cfg(target_os = "linux")]
    jobs::print();
    #[cfg(not(target_os = "linux"))]
    panic!("the QEMU board runs on Linux");
}

#[cfg(target_os = "linux")]
mod jobs {
    use std::{fs, process::Command};

    use boardhand_testbed::{Board, OOPS_COMMAND, mcp::Client, oops_module};
    use serde_json::{Value, json};

    use crate::rig::{BINARY, Home};

    const BOOT_MS: u64 = 240_000;

    /// Gets its replies as text, as a model does, and counts them.
    struct Agent {
        client: Client,
        calls: usize,
        chars: usize,
    }

    impl Agent {
        fn start(command: &mut Command) -> Self {
            Self { client: Client::start(command), calls: 0, chars: 0 }
        }

        /// The reply must hold all of `expected`.
        #[track_caller]
        fn call(&mut self, tool: &str, arguments: Value, expected: &[&str]) -> String {
            let reply = self.client.request("tools/call", json!({"name": tool, "arguments": arguments}));
            let text = reply["result"]["content"][0]["text"].as_str().unwrap().to_owned();
            assert!(
                expected.iter().all(|it| text.contains(it)),
                "{tool} {arguments} lacks one of {expected:?}: {text}"
            );
            (self.calls, self.chars) = (self.calls + 1, self.chars + text.chars().count());
            text
        }

        #[track_caller]
        fn run(&mut self, command: &str, expected: &[&str]) -> String {
            self.call("console_run", json!({"command": command, "timeout_ms": BOOT_MS}), expected)
        }

        /// The calls and characters that `job` takes.
        fn cost(&mut self, job: impl FnOnce(&mut Self)) -> (usize, usize) {
            (self.calls, self.chars) = (0, 0);
            job(self);
            (self.calls, self.chars)
        }

        fn calls_row(&mut self, name: &str, target: usize, job: impl FnOnce(&mut Self)) {
            let (calls, chars) = self.cost(job);
            row(
                name,
                calls,
                chars,
                "",
                &format!("{target} call{}", if target > 1 { "s" } else { "" }),
                calls <= target,
            );
        }

        /// Its baseline is what the board has printed meanwhile.
        fn chars_row(&mut self, board: &Board, name: &str, target: usize, job: impl FnOnce(&mut Self)) {
            let before = board.console_log().len();
            let (calls, chars) = self.cost(job);
            let printed = (board.console_log().len() - before).to_string();
            row(name, calls, chars, &printed, &format!("{target} characters"), chars <= target);
        }
    }

    fn row(job: &str, calls: usize, chars: usize, printed: &str, target: &str, is_met: bool) {
        println!("| {job} | {calls} | {chars} | {printed} | {target}{} |", if is_met { "" } else { ": missed" });
    }

    pub fn print() {
        println!("| job | calls | characters | bytes that the board printed | target |\n|---|---|---|---|---|");
        as_root();
        from_a_users_login();
        with_no_address();
    }

    fn as_root() {
        let board = Board::start_faulty().unwrap();
        let (elf, reset) = (oops_module().unwrap(), board.reset_command());
        let home = Home::new(&format!("{}    elf: [{elf:?}]\n    power: {{reset: {reset:?}}}\n", board.config()));
        let mut agent = Agent::start(&mut home.command());
        agent.call("board_power", json!({"action": "reset", "timeout_ms": BOOT_MS}), &["state login"]);
        agent.run("sleep 2; echo in the first boot", &["exit code 0"]);

        agent.chars_row(&board, "an oops's reply", 1200, |agent| {
            agent.run(OOPS_COMMAND, &["#0 oops_read_sensor", "oops.c:", "from cursor"]);
        });
        agent.chars_row(&board, "find one line in a stream, then interrupt it", 1000, |agent| {
            let stream = "i=0; while :; do i=$((i+1)); echo sample $i is in range; done";
            agent.call("console_run", json!({"command": stream, "tail": 0, "timeout_ms": 0}), &["running"]);
            let wanted = r"^sample \d+000 ";
            agent.call("console_wait", json!({"pattern": wanted, "grep": wanted}), &["matched", "000 is in range"]);
            agent.call("console_control", json!({"action": "interrupt", "tail": 0}), &["exit code 130"]);
        });
        agent.run("reboot", &["state booting"]);
        agent.chars_row(&board, "a command that waits out a boot", 600, |agent| {
            agent.run("uname", &["Boot 2 has come up", "output:\nLinux"]);
        });
        agent.calls_row("save a command's whole output on this machine", 1, |agent| {
            agent.call("console_run", json!({"command": "seq 20000", "save_to": "seq.txt"}), &["exit code 0"]);
        });
        assert!(
            fs::read_to_string(home.path().join("seq.txt")).unwrap().lines().eq((1..=20000).map(|it| it.to_string()))
        );

        let files = ["app/bin/run", "app/etc/app.conf", "app/share/a/b.txt"];
        for file in files.map(|file| home.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(&file, file.to_str().unwrap()).unwrap();
        }
        for (job, direction, local) in [("deploy a folder", "push", "app"), ("fetch a folder", "pull", "back")] {
            let request = json!({"direction": direction, "local": local, "remote": "/opt/app", "timeout_ms": BOOT_MS});
            agent.calls_row(job, 1, |agent| _ = agent.call("board_transfer", request, &["done"]));
        }
        let read = |file: &str| fs::read(home.path().join(file)).unwrap();
        assert!(files.iter().all(|file| read(file) == read(&file.replacen("app", "back", 1))));

        agent.calls_row("boot once with another kernel argument, and compare", 2, |agent| {
            agent.call("board_enter", json!({"bootargs": "loglevel=7", "timeout_ms": BOOT_MS}), &["state shell"]);
            agent.call("board_boots", json!({"against": "previous"}), &["new: Kernel command line: ", "loglevel=7"]);
        });
        agent.run("echo 1 >/proc/sys/kernel/panic_on_oops", &["exit code 0"]);
        agent.chars_row(&board, "the reply to an oops that ends in a panic", 1200, |agent| {
            agent.run(OOPS_COMMAND, &["crashed", "kernel_panic", "#0 oops_read_sensor", "from cursor"]);
        });

        agent.client.kill();
        Agent::start(&mut home.command()).calls_row("what happened before the server restarted", 1, |agent| {
            agent.call("console_read", json!({"boot": "1", "grep": "^in the"}), &["output:\nin the first boot"]);
        });
    }

    fn from_a_users_login() {
        let board = Board::start_with_users().unwrap();
        board.resume();
        board.wait_for("login: ");
        let home = Home::new(&board.user_config("pi", "become: sudo"));
        fs::write(home.path().join("motd"), "hello\n").unwrap();
        let mut agent = Agent::start(&mut home.command());
        agent.calls_row("a command as root, from a user's login", 1, |agent| {
            _ = agent.run("id -un", &["output:\nroot"])
        });
        agent.calls_row("a push as root", 1, |agent| {
            agent.call("board_transfer", json!({"direction": "push", "local": "motd", "remote": "/etc/"}), &["done"]);
        });
        agent.run("stat -c %U /etc/motd", &["output:\nroot"]);
        agent.calls_row("a reboot as root", 1, |agent| {
            agent.call("board_enter", json!({"reboot": true, "timeout_ms": BOOT_MS}), &["state shell", "event reset"]);
        });
    }

    fn with_no_address() {
        let board = Board::start_on_private_network().unwrap();
        board.resume();
        board.wait_for("login: ");
        let (home, entry) = (Home::new(&board.auto_host_config("pi", "")), board.network_entry());
        let mut agent = Agent::start(home.command_of(&entry[0]).args(&entry[1..]).arg(BINARY));
        agent.calls_row("SSH to a board whose address only its console knows", 1, |agent| {
            let request = json!({"session": "board/ssh", "command": "echo $SSH_CONNECTION", "timeout_ms": BOOT_MS});
            agent.call("console_run", request, &["exit code 0", "10.0.2.15 22"]);
        });
    }
}
