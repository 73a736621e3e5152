//! The bootloader's prompt and commands.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use tokio::time::timeout;

use super::bootloader::{Bootloader, Exit, Flavour};
use super::hush::{Parser, Then, has_open_quote};
use crate::record::Stage;
use crate::terminal::{CTRL_C, Editor, Terminal};

const ENVIRONMENT: [(&str, &str); 5] = [
    ("baudrate", "115200"),
    ("bootargs", "console=ttyS0,115200 root=/dev/mmcblk0p2"),
    ("bootcmd", "run distro_bootcmd"),
    ("kernel_addr_r", "0x40400000"),
    ("loadaddr", "0x40200000"),
];

/// Long enough to fool whoever takes the `=> ` in `==> `, and a silence, for the prompt.
const CRC_TIME: Duration = Duration::from_millis(300);

pub struct Monitor<'a, 'line> {
    settings: &'a Bootloader,
    terminal: &'a mut Terminal<'line>,
    env: BTreeMap<String, String>,
    success: bool,
}

impl<'a, 'line> Monitor<'a, 'line> {
    pub fn new(settings: &'a Bootloader, terminal: &'a mut Terminal<'line>) -> Self {
        let mut env = BTreeMap::from(ENVIRONMENT.map(|(name, value)| (name.into(), value.into())));
        env.insert("bootdelay".into(), settings.countdown.map_or(-1, i64::from).to_string());
        Monitor { settings, terminal, env, success: true }
    }

    pub async fn run(mut self) -> Exit {
        let editor = Editor { limit: self.settings.line_limit, ..Editor::PLAIN };
        let mut last = String::new();
        loop {
            self.terminal.prompt(&self.settings.prompt, Stage::Bootloader).await;
            match self.terminal.read_line(editor).await {
                None => {
                    self.terminal.say("<INTERRUPT>\n").await;
                    last.clear();
                }
                // U-Boot repeats the last line.
                Some(line) if line.is_empty() && !self.is_barebox() => {}
                Some(line) => last = line,
            }
            while self.is_barebox() && has_open_quote(&last) {
                self.terminal.say("> ").await;
                match self.terminal.read_line(editor).await {
                    Some(more) => last = format!("{last}\n{more}"),
                    None => {
                        self.terminal.say("<INTERRUPT>\n").await;
                        last.clear();
                    }
                }
            }
            if !last.trim().is_empty() {
                self.terminal.note(|record| record.commands.push(last.clone()));
                if let Break(exit) = self.run_line(&last).await {
                    return exit;
                }
            }
        }
    }

    fn is_barebox(&self) -> bool {
        self.settings.flavour == Flavour::Barebox
    }

    async fn run_line(&mut self, line: &str) -> ControlFlow<Exit> {
        let mut parser = Parser::new(line, self.settings.flavour != Flavour::Simple);
        let mut when = Then::Always;
        while !parser.is_done() {
            let Ok((words, then)) = parser.command(&self.env, u8::from(!self.success)) else {
                self.success = self.fail("syntax error").await;
                break;
            };
            if when.is_due(self.success) {
                let words: Vec<_> = words.iter().map(String::as_str).collect();
                self.success = self.run_command(&words).await?;
            }
            when = then;
        }
        Continue(())
    }

    async fn run_command(&mut self, words: &[&str]) -> ControlFlow<Exit, bool> {
        let banner = self.settings.flavour.banner();
        Continue(match *words {
            [] => self.success,
            ["true", ..] => true,
            ["false", ..] => false,
            ["version"] if self.is_barebox() => self.print(&format!("\n{banner}\n\n")).await,
            ["version"] => self.print(&format!("{banner}\n\nsim-gcc 13.2.0\nGNU ld 2.42\n")).await,
            ["echo", "-n", ref words @ ..] => self.print(&words.join(" ")).await,
            ["echo", ref words @ ..] => self.print(&(words.join(" ") + "\n")).await,
            ["setenv", name, ref words @ ..] => {
                match words {
                    [] => self.env.remove(name),
                    _ => self.env.insert(name.into(), words.join(" ")),
                };
                true
            }
            ["printenv", ref names @ ..] => self.printenv(names).await,
            ["sleep", seconds] => {
                let time = seconds.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
                self.work(time.unwrap_or_default()).await
            }
            ["crc32", address, size] => self.crc32(hex(address), hex(size)).await,
            ["boot", ..] | ["run", "bootcmd"] => return Break(Exit::Boot),
            ["reset", ..] => {
                self.print("resetting ...\n").await;
                return Break(Exit::Reset);
            }
            [name @ ("version" | "setenv" | "sleep" | "crc32"), ..] => {
                self.fail(&format!("Usage:\n{name} [arguments]")).await
            }
            [name, ..] if self.is_barebox() => self.fail(&format!("Unknown command '{name}' (try 'help')")).await,
            [name, ..] => self.fail(&format!("Unknown command '{name}' - try 'help'")).await,
        })
    }

    async fn printenv(&self, names: &[&str]) -> bool {
        if names.is_empty() {
            let all: String = self.env.iter().map(|(name, it)| format!("{name}={it}\n")).collect();
            return self.print(&format!("{all}\nEnvironment size: {}/8188 bytes\n", all.len())).await;
        }
        let mut success = true;
        for &name in names {
            success &= match self.env.get(name) {
                Some(value) => self.print(&format!("{name}={value}\n")).await,
                None => self.fail(&format!("## Error: \"{name}\" not defined")).await,
            };
        }
        success
    }

    /// There is no memory, so the sum is only a function of the range.
    async fn crc32(&mut self, address: u32, size: u32) -> bool {
        let end = address.wrapping_add(size).wrapping_sub(1);
        self.print(&format!("crc32 for {address:08x} ... {end:08x} ==> ")).await;
        self.work(CRC_TIME).await;
        self.print(&format!("{:08x}\n", (address ^ size).wrapping_mul(0x9e37_79b9))).await
    }

    /// A command that takes time looks for Ctrl-C, and so eats every other key. A quick one does
    /// not look, which is why the LF of a CRLF survives to repeat it.
    async fn work(&mut self, time: Duration) -> bool {
        timeout(time, async { while self.terminal.key().await != CTRL_C {} }).await.is_err()
    }

    async fn print(&self, text: &str) -> bool {
        self.terminal.say(text).await;
        true
    }

    async fn fail(&self, message: &str) -> bool {
        self.terminal.say(&format!("{message}\n")).await;
        false
    }
}

fn hex(word: &str) -> u32 {
    u32::from_str_radix(word.trim_start_matches("0x"), 16).unwrap_or(0)
}
