//! The consoles that the contract is tested on. Those that no package gives us are simulated.

use std::path::Path;

use boardhand_sim::{self as sim, Device, FirmwareKind as Simulated, Sim, Stage, Wire};
use boardhand_testbed::{self as testbed, FirmwareKind as Real, program, require};

use crate::rig::{Rig, firmware_at_prompt};

/// The example of `docs/profiles.md`.
pub fn meter_profile() -> String {
    let manual = include_str!("../../../../../docs/profiles.md");
    let example = manual.split("```yaml\n").nth(1).unwrap();
    example.split("devices:").next().unwrap().to_owned()
}

#[derive(Clone, Copy)]
pub enum Kind {
    Simulated(Simulated),
    Real(Real),
    Program(&'static str, &'static [&'static str]),
}

/// A kind of console, and how it says the things that the contract needs.
#[derive(Clone, Copy)]
pub struct Spec {
    pub kind: Kind,
    pub profile: &'static str,
    pub state: &'static str,
    /// What comes before and after a text in the command that prints it, and in that command's output.
    pub echo: [&'static str; 4],
    /// The longest text whose output is exact.
    pub longest_text: usize,
    pub success: Option<i32>,
    /// A command that fails, and its exit code.
    pub failure: (&'static str, Option<i32>),
    pub line_limit: Option<usize>,
    pub reboot: &'static str,
    /// A command under which the board resets.
    pub crash: Option<&'static str>,
    /// The state that `board_enter` is asked for.
    pub goal: &'static str,
}

const fn spec(kind: Kind, profile: &'static str) -> Spec {
    Spec {
        kind,
        profile,
        state: "application",
        echo: ["echo ", "", "", ""],
        longest_text: 160,
        success: None,
        failure: ("nosuch", None),
        line_limit: None,
        reboot: "reboot",
        crash: if matches!(kind, Kind::Simulated(_)) { Some("crash") } else { None },
        goal: "shell",
    }
}

const fn simulated(kind: Simulated, profile: &'static str) -> Spec {
    spec(Kind::Simulated(kind), profile)
}

const PRINT: [&str; 4] = ["print('", "')", "", ""];

pub const ZEPHYR_2: Spec =
    Spec { line_limit: Some(255), reboot: "kernel reboot cold", ..simulated(Simulated::Zephyr2, "zephyr") };
pub const ZEPHYR: Spec =
    Spec { kind: Kind::Simulated(Simulated::Zephyr), success: Some(0), failure: ("nosuch", Some(-8)), ..ZEPHYR_2 };
pub const NUTTX: Spec = Spec {
    longest_text: 73,
    success: Some(0),
    failure: ("nosuch", Some(1)),
    line_limit: Some(78),
    ..simulated(Simulated::Nsh, "nuttx")
};
pub const RT_THREAD: Spec = Spec { longest_text: 74, line_limit: Some(79), ..simulated(Simulated::Msh, "rt-thread") };
pub const RT_THREAD_ULOG: Spec = Spec { kind: Kind::Simulated(Simulated::MshUlog), ..RT_THREAD };
pub const ESP_IDF: Spec = Spec { line_limit: Some(254), reboot: "restart", ..simulated(Simulated::EspIdf, "esp-idf") };
pub const BAREBOX: Spec = Spec {
    state: "bootloader",
    success: Some(0),
    failure: ("nosuch", Some(127)),
    reboot: "reset",
    goal: "bootloader",
    ..simulated(Simulated::Barebox, "barebox")
};
pub const MODEM: Spec = Spec {
    echo: ["AT+ECHO=", "", "", "\n\nOK"],
    failure: ("AT+CPIN?", None),
    reboot: "AT+CFUN=1,1",
    crash: Some("AT+CRASH"),
    ..simulated(Simulated::Modem, "at")
};
pub const ROUTER: Spec = Spec { echo: ["args ", "", "[", "]"], ..simulated(Simulated::Router, "router") };
pub const MICROPYTHON: Spec = Spec {
    echo: PRINT,
    failure: ("1 / 0", None),
    reboot: "import machine; machine.reset()",
    crash: Some("getattr(__import__('machine'), 'reset')()"),
    ..spec(Kind::Real(Real::MicroPython), "micropython")
};
pub const UEFI: Spec =
    Spec { success: Some(0), failure: ("nosuch", Some(14)), reboot: "reset", ..spec(Kind::Real(Real::Uefi), "uefi") };
/// It wraps its output at 80 columns.
pub const GRUB: Spec =
    Spec { longest_text: 75, success: Some(0), goal: "bootloader", ..spec(Kind::Real(Real::Grub), "grub") };
pub const METER: Spec = Spec {
    longest_text: 59,
    line_limit: Some(64),
    reboot: "reset",
    crash: Some("crash"),
    ..spec(Kind::Real(Real::Meter), "meter")
};
pub const PYTHON: Spec =
    Spec { echo: PRINT, failure: ("1 / 0", None), ..spec(Kind::Program("python3", &["-q"]), "python") };
pub const GDB: Spec = Spec { echo: ["echo ", r"\n", "", ""], ..spec(Kind::Program("gdb", &["-q", "-nx"]), "gdb") };

impl Spec {
    /// A command that prints `text`, and its output.
    pub fn echo(&self, text: &str) -> (String, String) {
        let [before, after, header, trailer] = self.echo;
        (format!("{before}{text}{after}"), format!("{header}{text}{trailer}"))
    }

    /// It has prompted before anyone listened.
    pub fn start(&self) -> Option<Peer> {
        let sim = match self.kind {
            Kind::Real(kind) => return require(testbed::Firmware::start_at_prompt(kind)).map(Peer::Real),
            Kind::Simulated(kind) => firmware_at_prompt(sim::Firmware::new(kind)),
            Kind::Program(name, arguments) => {
                let argv = require(program(name))?.into_iter().chain(arguments.iter().map(|it| it.to_string()));
                let argv = ["env", "PYTHON_BASIC_REPL=1"].map(String::from).into_iter().chain(argv).collect();
                let sim = Sim::start(Device::Program(argv), Wire::default()).unwrap();
                sim.wait_for(Stage::Shell);
                return Some(Peer::Simulated(sim));
            }
        };
        sim.forget_output();
        Some(Peer::Simulated(sim))
    }
}

pub enum Peer {
    Simulated(Sim),
    Real(testbed::Firmware),
}

impl Peer {
    fn port(&self) -> &Path {
        match self {
            Self::Simulated(sim) => sim.port(),
            Self::Real(firmware) => firmware.serial(),
        }
    }

    /// A server that knows only the port, and the profile that is not built in.
    pub fn rig(&self, spec: &Spec) -> Rig {
        let own = if spec.profile == METER.profile { meter_profile() } else { String::new() };
        Rig::new(&format!("{own}devices:\n  sim: {{serial: {{port: '{}'}}}}\n", self.port().display()))
    }

    pub fn reset(&self) {
        match self {
            Self::Simulated(sim) => sim.reset(),
            Self::Real(firmware) => firmware.reset(),
        }
    }

    pub fn sim(&self) -> &Sim {
        let Self::Simulated(sim) = self else { panic!("this is real firmware") };
        sim
    }
}
