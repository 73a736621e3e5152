//! A vendor's command line, which has no exit codes.

use crate::record::Stage;
use crate::terminal::{CTRL_C, Terminal};

const LOG_LINES: usize = 50;
const PAGE_LINES: usize = 20;
const MORE: &str = "--More--";

/// It has `show version`, and a `show log` of 50 lines that stops at `--More--` after every 20.
#[derive(Clone, Debug)]
pub struct Cli {
    pub prompt: String,
    /// The command that leads to the shell, if any does.
    pub shell_command: Option<String>,
}

impl Default for Cli {
    fn default() -> Cli {
        Cli { prompt: "router> ".into(), shell_command: None }
    }
}

impl Cli {
    /// Returns when the shell is asked for.
    pub(super) async fn run(&self, terminal: &mut Terminal<'_>) {
        loop {
            let command = terminal.read_command(&self.prompt, Stage::Cli).await;
            if self.shell_command.as_ref() == Some(&command) {
                return;
            }
            match command.split_whitespace().collect::<Vec<_>>()[..] {
                ["show", "version"] => terminal.say("SimOS version 4.2.1\n").await,
                ["show", "log"] => show_log(terminal).await,
                _ => terminal.say(&format!("% Unknown command: {command}\n")).await,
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
