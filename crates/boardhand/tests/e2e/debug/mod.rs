//! The debugger, with the real gdb against QEMU's stub and the board's gdbserver.

mod faults;
mod inspect;
mod leaving;
mod linux;
mod policy;
mod rtt;
mod run;
mod server;
mod uboot;
mod vendor;

use std::path::{Path, PathBuf};

use boardhand_testbed::{
    Firmware, FirmwareKind, gdb_multiarch, marked_line, mcp::Reply, meter_elf, meter_svd, repository, require,
};
use serde_json::{Value, json};

use crate::{host::eventually, rig::Rig};

const PROFILE: &str = "profiles: {meter: {prompt: '^meter> $', banner: '^meter firmware v'}}\n";

/// A board's config. Each text holds further keys.
#[derive(Clone)]
pub struct Bench {
    pub elf: PathBuf,
    pub device: String,
    pub debug: String,
    pub allow: String,
    pub gdb: PathBuf,
}

impl Bench {
    pub fn new() -> Option<Self> {
        let (gdb, elf) = (require(gdb_multiarch())?, require(meter_elf())?);
        let allow = format!("paths: ['{}']", repository().join("testbed").display());
        Some(Self { elf, device: String::new(), debug: String::new(), allow, gdb })
    }

    /// With the firmware's console, and its stub or what leads to that at `port`.
    pub fn at(self, firmware: &Firmware, port: u16) -> Self {
        let device = format!("serial: {{port: '{}'}}, {}", firmware.serial().display(), self.device);
        Self { device, debug: format!("connect: 'tcp://127.0.0.1:{port}', {}", self.debug), ..self }
    }

    pub fn config(&self) -> String {
        let Self { elf, device, debug, allow, gdb } = self;
        let [elf, gdb, svd] = [elf, gdb, &meter_svd()].map(|path| path.display().to_string());
        format!(
            "{PROFILE}allow: {{{allow}}}\ndevices: {{mcu: {{elf: '{elf}', debug: {{gdb: '{gdb}', svd: '{svd}', {debug}}}, {device}}}}}\n"
        )
    }

    /// A server that has watched the firmware reach its prompt.
    fn boot(&self, firmware: &Firmware) -> Rig {
        let mut rig = Rig::new(&self.config());
        rig.call("console_open", json!({}));
        firmware.resume();
        rig.wait_for(r"\w+> ");
        rig
    }
}

fn meter() -> Option<(Firmware, Rig)> {
    meter_with(|bench| bench)
}

fn meter_with(adjust: impl FnOnce(Bench) -> Bench) -> Option<(Firmware, Rig)> {
    let (bench, meter) = (Bench::new()?, require(Firmware::start(FirmwareKind::Meter))?);
    let rig = adjust(bench.at(&meter, meter.gdb_port())).boot(&meter);
    Some((meter, rig))
}

fn allowing_local(bench: Bench) -> Bench {
    Bench { allow: format!("local: true, {}", bench.allow), ..bench }
}

impl Rig {
    #[track_caller]
    fn inspect(&mut self, arguments: Value) -> Reply {
        self.call("debug_inspect", arguments)
    }

    #[track_caller]
    fn value(&mut self, expression: &str) -> String {
        self.inspect(json!({"expression": expression})).has(json!({"status": "done"}))["value"].as_str().unwrap().into()
    }

    /// Runs to a stop, which has this reason.
    #[track_caller]
    fn stops(&mut self, mut arguments: Value, reason: &str) -> Reply {
        arguments["timeout_ms"] = json!(120_000);
        self.call("debug_run", arguments).has(json!({"status": "done", "stop": {"reason": reason}}))
    }

    /// Sets the target going towards a stop that something else will provoke.
    #[track_caller]
    fn arm(&mut self, mut arguments: Value) {
        arguments["timeout_ms"] = json!(0);
        self.call("debug_run", arguments).has(json!({"status": "running", "stop": null}));
    }

    #[track_caller]
    fn detach(&mut self) {
        self.call("debug_run", json!({"action": "detach"})).has(json!({"status": "done"}));
    }

    /// Enters a command that never ends, and waits until the firmware is in `function`.
    #[track_caller]
    fn hang_in(&mut self, command: &str, function: &str) -> Reply {
        self.call("console_run", json!({"command": command, "timeout_ms": 300})).has(json!({"status": "running"}));
        self.finds(function)
    }

    /// The first look that finds the target in `function`, and not in an interrupt on top of it.
    #[track_caller]
    fn finds(&mut self, function: &str) -> Reply {
        let mut last = None;
        eventually(function, || last.insert(self.inspect(json!({})))["stop"]["frames"][0]["function"] == function);
        last.unwrap()
    }
}

/// Asserts that `frame` is in `function`, at the line of the test bed's `file` that has this comment.
#[track_caller]
fn assert_at(frame: &Value, function: &str, file: &str, comment: &str) {
    let is_file = frame["file"].as_str().is_some_and(|own| Path::new(own).ends_with(file));
    assert_eq!(
        json!([frame["function"], frame["line"], is_file]),
        json!([function, marked_line(file, comment), true]),
        "{frame}"
    );
}

/// The value of an argument or a local.
#[track_caller]
fn variable<'a>(frame: &'a Value, name: &str) -> &'a str {
    let mut all = ["arguments", "locals"].into_iter().flat_map(|list| frame[list].as_array().unwrap());
    all.find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name} in {frame}"))["value"].as_str().unwrap()
}

#[track_caller]
fn faulting_frame(reply: &Reply) -> &Value {
    &reply["stop"]["frames"][reply["stop"]["faulting_frame"].as_u64().unwrap_or_else(|| panic!("{reply}")) as usize]
}
