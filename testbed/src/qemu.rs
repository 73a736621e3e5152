//! The QEMU process behind a guest, and its machine protocol (QMP) on stdin and stdout.

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{cache, debian, source};

const CONSOLE_LOG: &str = "console.log";
const ERROR_LOG: &str = "errors.log";

/// Far more than a busy machine needs; it is there so that a frozen QEMU cannot hang a test.
const REPLY_TIMEOUT: Duration = Duration::from_secs(30);
/// A boot takes seconds, but many times that when guests and a compiler share two cores.
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);
const LOG_POLL: Duration = Duration::from_millis(20);
/// QEMU looks once a second for a reader on its PTY, and drops output until it has found one.
pub(crate) const PTY_NOTICED: Duration = Duration::from_millis(1200);

pub(crate) struct Qemu {
    process: Child,
    qmp: Mutex<(ChildStdin, Receiver<Value>)>,
    logs: TempDir,
    /// The length of the console log at the last resume or reset.
    mark: AtomicUsize,
    _core: Core,
}

/// A guest keeps a core busy, so tests wait for one instead of slowing each other into timeouts.
struct Core;

static BUSY_CORES: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

impl Core {
    fn take() -> Self {
        let (busy, freed) = &BUSY_CORES;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        *freed.wait_while(busy.lock().unwrap(), |busy| *busy >= cores).unwrap() += 1;
        Self
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        *BUSY_CORES.0.lock().unwrap() -= 1;
        BUSY_CORES.1.notify_one();
    }
}

/// The folder `name`, in which `script` has built a guest. `sources` are the texts of all that it is built from.
pub(crate) fn image(name: &str, script: &str, sources: &[&str]) -> PathBuf {
    cache::built(name, &(sources.concat() + debian::UNPACK_DEBS), |image| {
        let mut build = debian::script(script);
        build.arg("build").arg(image).arg(debian::lists());
        build
    })
}

/// The command line that resets the guest whose second monitor is at `monitor_port`.
pub(crate) fn reset_command(monitor_port: u16) -> Vec<String> {
    vec![source::path("reset-guest").display().to_string(), monitor_port.to_string()]
}

impl Qemu {
    /// Has `script` run `image`, with more arguments after the console's log.
    pub(crate) fn start(script: &str, image: &Path, arguments: &[&Path]) -> Self {
        let core = Core::take();
        // Under `target`, so that `cargo clean` removes what a killed process leaves.
        let logs = TempDir::with_prefix_in("run-", cache::folder()).expect("a temporary folder");
        let mut process = debian::script(script)
            .arg("run")
            .args([image, &logs.path().join(CONSOLE_LOG)])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(logs.path().join(ERROR_LOG)).expect("a log file"))
            .spawn()
            .expect("the script runs");
        let qmp = (process.stdin.take().unwrap(), replies(process.stdout.take().unwrap()));
        let qemu = Self { process, qmp: Mutex::new(qmp), logs, mark: AtomicUsize::new(0), _core: core };
        qemu.execute("qmp_capabilities", json!({}));
        qemu
    }

    pub(crate) fn execute(&self, command: &str, arguments: Value) -> Value {
        self.try_execute(command, arguments).unwrap_or_else(|error| {
            let log = fs::read_to_string(self.logs.path().join(ERROR_LOG)).unwrap_or_default();
            panic!("QEMU failed `{command}`: {error}\n{log}")
        })
    }

    /// Repeats a command for as long as QEMU refuses it.
    pub(crate) fn insist(&self, command: &str, arguments: Value) {
        let deadline = Instant::now() + REPLY_TIMEOUT;
        while let Err(error) = self.try_execute(command, arguments.clone()) {
            assert!(Instant::now() < deadline, "QEMU failed `{command}`: {error}");
            thread::sleep(LOG_POLL);
        }
    }

    pub(crate) fn console_pty(&self) -> PathBuf {
        let devices = self.execute("query-chardev", json!({}));
        let mut names = devices.as_array().into_iter().flatten().filter_map(|device| device["filename"].as_str());
        names.find_map(|name| name.strip_prefix("pty:")).expect("the console is a PTY").into()
    }

    /// The port that the host chose for the gdb stub. Ask before a debugger connects, which changes the description.
    pub(crate) fn gdb_port(&self) -> u16 {
        self.listening_port("stub")
    }

    /// The port of the second QMP monitor, which is for other processes. Ask before one connects, likewise.
    pub(crate) fn monitor_port(&self) -> u16 {
        self.listening_port("monitor")
    }

    fn listening_port(&self, label: &str) -> u16 {
        let devices = self.execute("query-chardev", json!({}));
        let socket = devices.as_array().into_iter().flatten().find(|device| device["label"] == label);
        let port = |name: &str| name.strip_prefix("disconnected:tcp:127.0.0.1:")?.split(',').next()?.parse().ok();
        socket.and_then(|socket| port(socket["filename"].as_str()?)).expect("it listens on loopback")
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.id()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.execute("query-status", json!({}))["running"] == true
    }

    pub(crate) fn console_log(&self) -> Vec<u8> {
        fs::read(self.logs.path().join(CONSOLE_LOG)).expect("QEMU keeps a console log")
    }

    pub(crate) fn resume(&self) {
        self.mark.store(self.console_log().len(), Ordering::Relaxed);
        self.execute("cont", json!({}));
    }

    pub(crate) fn reset(&self) {
        // Stopped first, so that nothing from the old boot lands after the mark.
        self.execute("stop", json!({}));
        self.execute("system_reset", json!({}));
        self.resume();
    }

    /// Waits until the guest has printed `text` since the last resume or reset.
    #[track_caller]
    pub(crate) fn wait_for(&self, text: &str) {
        let mark = self.mark.load(Ordering::Relaxed);
        let deadline = Instant::now() + WAIT_TIMEOUT;
        loop {
            let log = self.console_log();
            let log = String::from_utf8_lossy(&log[mark..]);
            if log.contains(text) {
                return;
            }
            assert!(Instant::now() < deadline, "the guest never printed {text:?}, only:\n{log}");
            thread::sleep(LOG_POLL);
        }
    }

    /// The port that the host chose for a forward, which only QEMU's table for humans shows.
    pub(crate) fn forwarded_port(&self, guest_port: &str) -> u16 {
        let table = self.execute("human-monitor-command", json!({"command-line": "info usernet"}));
        let host_port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["TCP[HOST_FORWARD]", _, _, host, _, guest, ..] if guest == guest_port => host.parse().ok(),
            _ => None,
        };
        table.as_str().unwrap_or_default().lines().find_map(host_port).expect("the port is forwarded")
    }

    pub(crate) fn wait(&mut self) {
        self.process.wait().expect("QEMU is our child");
    }

    fn try_execute(&self, command: &str, arguments: Value) -> Result<Value, Box<dyn Error>> {
        let (requests, replies) = &mut *self.qmp.lock().unwrap();
        writeln!(requests, "{}", json!({"execute": command, "arguments": arguments}))?;
        let mut reply = replies
            .recv_timeout(REPLY_TIMEOUT)
            .map_err(|_| "it has exited, or is frozen by a PTY that is open but not read")?;
        match reply.get("error") {
            Some(error) => Err(error.to_string().into()),
            None => Ok(reply["return"].take()),
        }
    }
}

impl Drop for Qemu {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// Drains QEMU's output, keeping the replies and dropping its greeting and events.
fn replies(output: ChildStdout) -> Receiver<Value> {
    let (sender, replies) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(output)
            .lines()
            .map_while(Result::ok)
            .filter_map(|line| serde_json::from_str::<Value>(&line).ok())
            .filter(|message| message.get("return").or(message.get("error")).is_some())
            .try_for_each(|reply| sender.send(reply).ok())
    });
    replies
}
