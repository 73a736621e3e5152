//! A board's buses, through U-Boot's `i2c` and `gpio` commands.
//!
//! Not every build has `&&` or `$?`, so commands are joined with `;` and judged by what they print.

mod gpio;
mod i2c;

use std::time::Duration;

use crate::{Console, Error, Hint, Kind, Result, backend::Backend};

/// The length of a command line that fits U-Boot's smallest common buffer.
const LINE_CHARS: usize = 240;

pub(crate) struct Uboot<'a>(pub(crate) &'a dyn Console);

impl Backend for Uboot<'_> {
    fn why_unsupported(&self, kind: Kind, action: &str) -> Option<Error> {
        let reason = match (kind, action) {
            (Kind::Gpio, "wait") => "U-Boot cannot wait for an edge",
            (Kind::I2c | Kind::Gpio, _) => return None,
            _ => "in U-Boot only I2C and GPIO are supported",
        };
        Some(needs_shell(reason))
    }

    fn i2c(&self) -> Result<&dyn crate::i2c::I2cAccess> {
        Ok(self)
    }

    fn gpio(&self) -> Result<&dyn crate::gpio::GpioAccess> {
        Ok(self)
    }
}

fn needs_shell(message: impl Into<String>) -> Error {
    Error { hint: Some(Hint::BootToShell), ..Error::unsupported(message) }
}

impl Uboot<'_> {
    async fn run(&self, line: &str, extra_time: Duration) -> Result<String> {
        let output = self.0.run(line, extra_time).await?.output;
        match output.split_once("Unknown command '").and_then(|(_, rest)| rest.split_once('\'')) {
            Some((name, _)) => Err(needs_shell(format!("this bootloader lacks `{name}`"))),
            None => Ok(output),
        }
    }

    /// Runs `commands` in as few lines as they fit, each line after `first`.
    async fn run_all(&self, first: &str, commands: Vec<String>, extra_time_each: Duration) -> Result<String> {
        let longest = commands.iter().map(String::len).max().unwrap_or(0);
        let mut output = String::new();
        for some in commands.chunks((LINE_CHARS - first.len()) / (longest + 1)) {
            output += &self.run(&format!("{first}{}", some.join(";")), extra_time_each * some.len() as u32).await?;
            output.push('\n');
        }
        Ok(output)
    }
}
