//! A server with a folder of its own, and the boards that tests put in front of it.

use std::{
    ffi::OsStr,
    fmt::Debug,
    fs,
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc,
    time::Duration,
};

use boardhand_sim::{Board, Device, Firmware, Sim, Stage, Start, Wire};
use boardhand_testbed::{
    mcp::{Client, Reply},
    program, require,
};
use serde_json::json;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_boardhand");
pub const LOCAL: &str = "allow: {local: true}";
/// Lets a server that knows nothing of a port press Enter there, which alone makes dash show its prompt.
pub const AT_PROMPT: &str = r#"probe: "\r""#;
pub const LOGIN: &str = "loginUsername: root, loginPassword: root";

/// Holds a config and all state, so that nothing of the user's is read or written.
pub struct Home(TempDir);

impl Home {
    pub fn new(config: &str) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        fs::write(home.config(), config).unwrap();
        home
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn config(&self) -> PathBuf {
        self.path().join("lab.yaml")
    }

    /// The binary, with no arguments yet.
    pub fn command(&self) -> Command {
        self.command_of(BINARY)
    }

    /// Another program in the binary's surroundings: a copy of it, or one that starts it.
    pub fn command_of(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.path()).env("BOARDHAND_STATE_DIR", self.path().join("state"));
        command.env("BOARDHAND_CONFIG", self.config());
        command
    }

    /// The binary with no config named, so that it has to find one.
    pub fn finding(&self) -> Command {
        let mut command = self.command();
        command.env_remove("BOARDHAND_CONFIG");
        command
    }

    /// The binary's exit code, stdout and stderr.
    pub fn run(&self, arguments: &[&str]) -> (i32, String, String) {
        let output = self.command().args(arguments).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), stdout, stderr)
    }

    /// Trusts the config that is found here.
    #[track_caller]
    pub fn trust(&self) {
        let output = self.finding().arg("trust").output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

/// A client of a server that replies in JSON.
pub struct Rig {
    client: Client,
    pub home: Home,
}

impl Rig {
    pub fn new(config: &str) -> Self {
        Self::with(config, |command| command)
    }

    pub fn with(config: &str, adjust: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let home = Home::new(config);
        Self { client: Client::start(adjust(home.command().arg("--json"))), home }
    }

    /// May run anything on this machine.
    pub fn local() -> Self {
        Self::new(LOCAL)
    }

    /// Has `sim` as its default board, with `serial` among that link's settings.
    pub fn on(sim: &Sim, serial: &str) -> Self {
        Self::new(&config(sim, serial, ""))
    }

    /// Kills the server, and starts another with the same config and state.
    pub fn restart(&mut self) {
        self.restart_with(|command| command);
    }

    pub fn restart_with(&mut self, adjust: impl FnOnce(&mut Command) -> &mut Command) {
        self.client.kill();
        self.client = Client::start(adjust(self.home.command().arg("--json")));
    }

    /// The same as [`on`](Self::on), and already capturing.
    pub fn watching(sim: &Sim, serial: &str) -> Self {
        let mut rig = Self::on(sim, serial);
        rig.call("console_open", json!({})).has(json!({"status": "done"}));
        rig
    }

    /// Runs `command`, and waits on while it only seems to ask something. Returns the last reply, and all the output.
    pub fn follow(&mut self, command: &str) -> (Reply, String) {
        let mut reply = self.run(command);
        let mut output = reply.output().to_owned();
        for _ in 0..20 {
            if reply["status"] != "needs_input" || !reply["error"].is_null() {
                break;
            }
            reply = self.call("console_wait", json!({"timeout_ms": 60_000}));
            output += reply.output();
        }
        (reply, output)
    }
}

impl Drop for Rig {
    /// A failure is hard to understand without the bytes that led to it.
    fn drop(&mut self) {
        if std::thread::panicking() && self.is_running() {
            for session in ["serial_1", "serial_2", "ssh_1", "pty_1"] {
                let log = self.call("console_read", json!({"session": session, "view": "hex", "tail": 4000}));
                if !log.output().is_empty() {
                    let mut bytes = hex::decode(log.output()).unwrap();
                    // zsh pads a VT100's escape sequences with these.
                    bytes.retain(|byte| *byte != 0);
                    eprintln!("{session} ends with: {}", bytes[bytes.len().saturating_sub(1200)..].escape_ascii());
                }
            }
        }
    }
}

impl Deref for Rig {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}

/// A FIFO in the config's folder, through which a configured command and the test wait for each other.
pub struct Wicket(PathBuf);

impl Wicket {
    pub fn new(home: &Home, name: &str) -> Self {
        let path = home.path().join(name);
        rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
        Self(path)
    }

    pub fn hear(&self) -> String {
        let (path, (sender, heard)) = (self.0.clone(), mpsc::channel());
        std::thread::spawn(move || sender.send(fs::read_to_string(path).unwrap()));
        heard.recv_timeout(Duration::from_secs(200)).expect("the command runs").trim_end().to_owned()
    }

    pub fn say(&self, word: &str) {
        fs::write(&self.0, format!("{word}\n")).unwrap();
    }
}

/// One board named `sim`, with more settings for its link and for the device.
pub fn config(sim: &Sim, serial: &str, device: &str) -> String {
    format!("devices:\n  sim: {{serial: {{port: '{}', {serial}}}, {device}}}\n", sim.port().display())
}

/// Simulated firmware at its prompt, with no boot before it.
pub fn firmware_at_prompt(firmware: Firmware) -> Sim {
    let firmware = Firmware { starts_at_prompt: true, ..firmware };
    let sim = Sim::start(Device::Firmware(firmware), Wire::default()).unwrap();
    sim.wait_for(Stage::Cli);
    sim
}

pub fn sim(board: Board) -> Sim {
    Sim::start(Device::Board(board), Wire::default()).unwrap()
}

/// The default board, from this point of its boot on.
pub fn board_at(starts_at: Start) -> Board {
    Board { starts_at, ..Board::default() }
}

/// The real board at its login prompt, which nobody has watched boot.
pub fn booted() -> Option<boardhand_testbed::Board> {
    let board = require(boardhand_testbed::Board::start())?;
    board.resume();
    board.wait_for("login: ");
    Some(board)
}

/// The command line of an interactive shell that reads no startup file of this machine's.
pub fn shell(name: &str) -> Option<Vec<String>> {
    let (program_name, arguments): (_, &[_]) = match name {
        "ash" => ("busybox", &["ash", "-i"]),
        "bash" => (name, &["--norc", "-i"]),
        "zsh" => (name, &["-f", "-i"]),
        _ => (name, &["-i"]),
    };
    let argv = require(program(program_name))?;
    Some(argv.into_iter().chain(arguments.iter().map(|word| word.to_string())).collect())
}

/// A shell command that joins its terminal to the serial port `tty`.
pub fn relay(tty: &Path) -> String {
    format!("stty raw -echo; exec 3<>{}; stty raw -echo <&3; cat <&3 & cat >&3", tty.display())
}

/// A wire, as yet without faults, in front of the serial port `tty`.
pub fn wire_to(tty: &Path) -> Sim {
    Sim::start(Device::Program(vec!["sh".into(), "-c".into(), relay(tty)]), Wire::default()).unwrap()
}

/// A real program at the far end of `wire`, and a server that has it as its default board.
pub fn behind(wire: Wire, argv: Vec<String>) -> (Sim, Rig) {
    behind_with(wire, argv, "")
}

/// The same, with these further keys under `serial`.
pub fn behind_with(wire: Wire, argv: Vec<String>, serial: &str) -> (Sim, Rig) {
    let sim = Sim::start(Device::Program(argv), wire).unwrap();
    sim.wait_for(Stage::Shell);
    let rig = Rig::on(&sim, serial);
    (sim, rig)
}

/// Runs `test` on all `cases` at once. A failure names its case.
pub fn side_by_side<T: Debug + Send>(cases: impl IntoIterator<Item = T>, test: impl Fn(T) + Sync) {
    std::thread::scope(|scope| {
        for case in cases {
            std::thread::Builder::new().name(format!("{case:?}")).spawn_scoped(scope, || test(case)).unwrap();
        }
    });
}

/// Makes a test for each shell of each function that takes the shell's command line.
macro_rules! on_every_shell {
    ($($test:ident),+ $(,)?) => {
        $(mod $test {
            crate::rig::on_every_shell!(@each $test: ash dash bash zsh mksh);
        })+
    };
    (@each $test:ident: $($shell:ident)+) => {
        $(#[test]
        fn $shell() {
            if let Some(argv) = crate::rig::shell(stringify!($shell)) {
                super::$test(argv);
            }
        })+
    };
}
pub(crate) use on_every_shell;
