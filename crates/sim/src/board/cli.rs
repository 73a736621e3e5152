//! A vendor's command line, which has no exit codes.

use crate::record::Stage;
use crate::terminal::{CTRL_C, Terminal};

const LOG_LINES: usize = 50;
const PAGE_LINES: usize = 20;
const MORE: &str = "--More--";

#[derive(Clone, Debug)]
pub struct Cli {
    pub flavour: CliFlavour,
    pub prompt: String,
    /// The command that leads to the shell, if any does.
    pub shell_command: Option<String>,
    /// The size of an RTOS shell's line buffer, and whether it echoes.
    pub line_buffer: usize,
    pub has_echo: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CliFlavour {
    /// `show version`, and a `show log` of 50 lines that stops at `--More--` after every 20.
    Router,
    /// `kernel version`, and `echo` like the next two. It ignores what its buffer cannot hold.
    Zephyr,
    /// NuttX's shell, which runs a full buffer with no Enter.
    Nsh,
    /// RT-Thread's shell, which starts a full buffer anew, and keeps control keys in it.
    Msh,
}

impl Default for Cli {
    fn default() -> Cli {
        Cli {
            flavour: CliFlavour::Router,
            prompt: "router> ".into(),
            shell_command: None,
            line_buffer: 80,
            has_echo: true,
        }
    }
}

impl Cli {
    pub fn zephyr() -> Cli {
        let prompt = "\x1b[1;32muart:~$ \x1b[m".into();
        Cli { flavour: CliFlavour::Zephyr, prompt, line_buffer: 256, ..Cli::default() }
    }

    pub fn nsh() -> Cli {
        Cli { flavour: CliFlavour::Nsh, prompt: "nsh> \x1b[K".into(), ..Cli::default() }
    }

    pub fn msh() -> Cli {
        Cli { flavour: CliFlavour::Msh, prompt: "msh >".into(), ..Cli::default() }
    }

    async fn read_command(&self, terminal: &mut Terminal<'_>) -> String {
        if self.flavour == CliFlavour::Router {
            return terminal.read_command(&self.prompt, Stage::Cli).await;
        }
        terminal.prompt(&self.prompt, Stage::Cli).await;
        let line = String::from_utf8_lossy(&self.read_rtos_line(terminal).await).into_owned();
        terminal.note(|record| record.commands.extend((!line.trim().is_empty()).then(|| line.clone())));
        line.trim().to_owned()
    }

    /// Returns when the shell is asked for.
    pub(super) async fn run(&self, terminal: &mut Terminal<'_>) {
        use CliFlavour::{Msh, Nsh, Router, Zephyr};
        loop {
            let command = self.read_command(terminal).await;
            if self.shell_command.as_ref() == Some(&command) {
                return;
            }
            match (self.flavour, &command.split_whitespace().collect::<Vec<_>>()[..]) {
                (_, []) => {}
                (Router, ["show", "version"]) => terminal.say("SimOS version 4.2.1\n").await,
                (Router, ["show", "log"]) => show_log(terminal).await,
                (Router, _) => terminal.say(&format!("% Unknown command: {command}\n")).await,
                (_, ["echo", words @ ..]) => terminal.say(&(words.join(" ") + "\n")).await,
                (Nsh, [name, ..]) => terminal.say(&format!("nsh: {name}: command not found\n")).await,
                (Msh, [name, ..]) => terminal.say(&format!("{name}: command not found.\n")).await,
                (Zephyr, ["kernel", "version"]) => terminal.say("Zephyr version 3.7.0\n").await,
                (Zephyr, [name, ..]) => {
                    terminal.say(&format!("\x1b[1;31m{name}: command not found\n\x1b[m")).await;
                }
            }
        }
    }
}

async fn show_log(terminal: &mut Terminal<'_>) {
    let mut room = PAGE_LINES;
    for number in 1..=LOG_LINES {
        if room == 0 {
            terminal.say(MORE).await;
            room = loop {
                match terminal.key().await {
                    b' ' => break PAGE_LINES,
                    b'\r' | b'\n' => break 1,
                    b'q' | CTRL_C => break 0,
                    _ => {}
                }
            };
            terminal.say(&["\x08", " ", "\x08"].map(|it| it.repeat(MORE.len())).concat()).await;
            if room == 0 {
                return;
            }
        }
        terminal.say(&format!("log entry {number}\n")).await;
        room -= 1;
    }
}
