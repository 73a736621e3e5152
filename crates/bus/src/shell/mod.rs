//! A board's buses, through the programs that its shell has.
//!
//! To rule out shell injection, a command holds only fixed text, numbers and plain names.

mod can;
mod gpio_sysfs;
mod gpiod;
mod i2c;
mod spi;

use std::{collections::HashSet, time::Duration};

use async_trait::async_trait;

use self::{gpio_sysfs::SysfsGpio, gpiod::Gpiod};
use crate::{Cause, CommandResult, Console, Error, Kind, Result, backend::Backend, sysfs::Sysfs};

/// The subshell leaves the user's variables alone. On Debian an ordinary user's PATH lacks i2c-tools.
const PRELUDE: &str = "export LC_ALL=C PATH=$PATH:/usr/sbin:/sbin";

pub(crate) struct Shell<'a> {
    runner: Runner<'a>,
    /// The programs and abilities that were looked for and found.
    found: HashSet<String>,
    gpiod: Gpiod<'a>,
    gpio_sysfs: SysfsGpio<'a>,
}

#[derive(Clone, Copy)]
struct Runner<'a>(&'a dyn Console);

impl<'a> Shell<'a> {
    /// Asks what the board has for these kinds of bus. It is asked each time, as a board may be reflashed.
    pub(crate) async fn examine(console: &'a dyn Console, kinds: &[Kind]) -> Result<Self> {
        let (programs, tests): (Vec<_>, Vec<_>) = kinds.iter().map(|&kind| probes(kind)).unzip();
        let (runner, programs, tests) = (Runner(console), programs.concat().join(" "), tests.concat());
        let command = format!("for p in grep {programs};do command -v $p >/dev/null&&echo $p;done{tests}");
        let found: HashSet<String> = runner.run(&command).await?.output.lines().map(Into::into).collect();
        let gpiod = Gpiod { runner, is_v1: found.contains("gpiod-v1") };
        Ok(Self { runner, found, gpiod, gpio_sysfs: SysfsGpio(runner) })
    }

    fn has(&self, name: &str) -> bool {
        self.found.contains(name)
    }

    fn missing(&self, programs: &[&str]) -> Option<Error> {
        let missing: Vec<_> = programs.iter().copied().filter(|program| !self.has(program)).collect();
        let package = match *missing.first()? {
            name if name.starts_with("i2c") => "i2c-tools or BusyBox",
            name if name.starts_with("spi") => "spi-tools",
            name if name.starts_with("gpio") => "gpiod",
            name if name.starts_with("can") => "can-utils",
            _ => "BusyBox",
        };
        let error = Error::unsupported(format!("the board lacks {}", missing.join(", ")));
        Some(error.with_hint(format!("Put {package} on the board, in its shell's PATH.")))
    }
}

/// The programs to look for, and commands that print a word for each further ability.
fn probes(kind: Kind) -> (&'static [&'static str], &'static str) {
    match kind {
        Kind::I2c => (
            &["i2cdetect", "i2cget", "i2cset", "i2cdump", "i2ctransfer"],
            ";i2cget 2>&1|grep -q 'I2C block'&&echo i2c-tools-4.3",
        ),
        Kind::Spi => (&["spi-pipe", "spi-config", "od"], ""),
        Kind::Gpio => (
            &gpiod::PROGRAMS,
            ";gpioinfo -v 2>&1|grep -q ' v[01]\\.'&&echo gpiod-v1;[ -e /sys/class/gpio/export ]&&echo gpio-sysfs",
        ),
        Kind::Pwm => (&[], ""),
        Kind::Can => (&["cansend", "candump"], ""),
    }
}

impl Backend for Shell<'_> {
    fn why_unsupported(&self, kind: Kind, action: &str) -> Option<Error> {
        self.missing(&["grep"]).or(self.missing(match (kind, action) {
            (Kind::Gpio, _) if action == "wait" || !self.has("gpio-sysfs") => &gpiod::PROGRAMS,
            (Kind::Gpio | Kind::Pwm, _) | (_, "list") => &[],
            (Kind::I2c, "dump") => &["i2cdetect", "i2cdump"],
            (Kind::I2c, "read") if !self.has("i2ctransfer") => &["i2cdetect", "i2cget"],
            (Kind::I2c, "write") if !self.has("i2ctransfer") => &["i2cdetect", "i2cset"],
            (Kind::I2c, _) => &["i2cdetect"],
            (Kind::Spi, _) => &["spi-pipe", "od"],
            (Kind::Can, "send") => &["cansend"],
            (Kind::Can, _) => &["candump"],
        }))
    }

    fn i2c(&self) -> Result<&dyn crate::i2c::I2cAccess> {
        Ok(self)
    }

    fn spi(&self) -> Result<&dyn crate::spi::SpiAccess> {
        Ok(self)
    }

    fn gpio(&self) -> Result<&dyn crate::gpio::GpioAccess> {
        Ok(if self.missing(&gpiod::PROGRAMS).is_none() { &self.gpiod } else { &self.gpio_sysfs })
    }

    fn can(&self) -> Result<&dyn crate::can::CanAccess> {
        Ok(self)
    }

    fn sysfs(&self) -> Result<&dyn Sysfs> {
        Ok(&self.runner)
    }
}

impl Runner<'_> {
    async fn run(&self, command: &str) -> Result<CommandResult> {
        self.run_for(command, Duration::ZERO).await
    }

    async fn run_for(&self, command: &str, extra_time: Duration) -> Result<CommandResult> {
        self.0.run(&format!("({PRELUDE};{command})"), extra_time).await
    }

    /// The output of a command that must succeed, and that uses the file at `path`.
    async fn succeed(&self, command: &str, extra_time: Duration, path: &str) -> Result<String> {
        let ran = self.run_for(command, extra_time).await?;
        if ran.exit_code == Some(0) { Ok(ran.output) } else { Err(self.failure(path, &ran.output).await) }
    }

    async fn failure(&self, path: &str, words: &str) -> Error {
        let error = Error::from_system_text(path, words);
        if error.cause != Cause::Denied {
            return error;
        }
        match self.run(&format!("ls -lLd {path}")).await {
            Ok(listed) => match listed.output.split_whitespace().collect::<Vec<_>>()[..] {
                [mode, _, _, group, ..] if listed.exit_code == Some(0) => {
                    error.with_group_hint(mode.get(5..6) == Some("w"), group)
                }
                _ => error,
            },
            Err(cut_short) => cut_short,
        }
    }
}

#[async_trait]
impl Sysfs for Runner<'_> {
    async fn read(&self, patterns: &[String]) -> Result<Vec<(String, String)>> {
        // With two files or more, every grep names the file of each line.
        let output = self.run(&format!("grep -s ^ {} /dev/null", patterns.join(" "))).await?.output;
        let files = output.lines().filter(|line| line.starts_with("/sys/")).filter_map(|line| line.split_once(':'));
        Ok(files.map(|(path, value)| (path.into(), value.into())).collect())
    }

    async fn write(&self, path: &str, value: &str) -> Result<()> {
        self.succeed(&format!("echo {value} >{path}"), Duration::ZERO, path).await.map(drop)
    }
}

/// Some builds of BusyBox sleep only for whole seconds, and have `usleep` for the rest.
fn sleep(time: Duration) -> String {
    format!("{{ sleep {} 2>/dev/null||usleep {};}}", time.as_secs_f64(), time.as_micros())
}

/// Ends `program` after `time`, which counts as success. `timeout` may be missing, and its syntax varies.
fn with_timeout(program: &str, time: Duration) -> String {
    let timer = format!("({};kill $p) >/dev/null 2>&1", sleep(time));
    format!("{program}&p=$!;{timer}&t=$!;wait $p 2>/dev/null;s=$?;kill $t 2>/dev/null;[ $s = 0 ]||[ $s = 143 ]")
}
