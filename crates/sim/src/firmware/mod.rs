//! Firmware whose shell no package gives us, as captures of it and its source show it.

mod app;
mod console;
mod logger;
mod systems;

pub(crate) use logger::Logger;
pub use logger::{Level, Logging};

use crate::terminal::Terminal;
use console::Console;

/// A device that boots straight to a small shell.
///
/// Besides its system's own commands, each has these:
///
/// | command | does |
/// |---|---|
/// | `echo WORDS` | prints them |
/// | `args WORDS` | prints each in brackets, on a line of its own |
/// | `count` | prints `count N`, where N counts from 1 in each boot |
/// | `lines N [MS]` | prints `line 1` to `line N`, MS apart |
/// | `sleep SECONDS` | waits, and cannot be interrupted |
/// | `fail` | fails as commands do on that system |
/// | `log TEXT` | logs a line, which comes right after the next prompt |
/// | `crash` | prints `working`, and then the board resets |
///
/// A router has no `echo`. A modem spells them `AT+ECHO=a,b`, `AT+FAIL` and so on.
#[derive(Clone, Debug)]
pub struct Firmware {
    pub kind: FirmwareKind,
    /// Without the colours that the system adds. A router's is its host name.
    pub prompt: String,
    /// The size of the line buffer, which includes a terminating NUL.
    pub line_buffer: usize,
    pub has_echo: bool,
    /// [`Sim::set_logging`](crate::Sim::set_logging) changes it later.
    pub logging: Logging,
    /// Skips the first boot.
    pub starts_at_prompt: bool,
    /// The commands that this build of barebox was configured without.
    pub missing_commands: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FirmwareKind {
    /// Version 3.7, which has `retval`. It reboots with `kernel reboot cold`.
    Zephyr,
    /// Version 2.5, which has no exit codes.
    Zephyr2,
    /// NuttX's shell, with `$?` and `reboot`. It runs a full buffer with no Enter.
    Nsh,
    /// RT-Thread's shell, with `version` and `reboot`. It starts a full buffer anew, and keeps control keys in it.
    Msh,
    /// The same, with the log lines of RT-Thread's ulog.
    MshUlog,
    /// ESP-IDF's console, with `version` and `restart`. It edits with escape sequences only if the
    /// terminal answered its question during the boot.
    EspIdf,
    /// With nothing to boot, so its countdown ends at the prompt. It has `$?`, `version`, `reset` and files.
    Barebox,
    /// It has no prompt, and reboots with `AT+CFUN=1,1`.
    Modem,
    /// Like Cisco's IOS, with modes, a pager, and `reload` after `enable`.
    Router,
}

impl Firmware {
    pub fn new(kind: FirmwareKind) -> Firmware {
        let system = systems::describe(kind);
        Firmware {
            kind,
            prompt: system.prompt.into(),
            line_buffer: system.line_buffer,
            has_echo: true,
            logging: Logging::Off,
            starts_at_prompt: false,
            missing_commands: Vec::new(),
        }
    }

    pub(crate) async fn run_until_reset(&self, is_first_boot: bool, terminal: &mut Terminal<'_>, logger: &Logger) {
        logger.restart();
        let shows_boot = !(is_first_boot && self.starts_at_prompt);
        systems::run(&mut Console::new(self, terminal, logger), shows_boot).await;
    }
}
