//! A router's command line in the manner of Cisco's IOS.

use std::time::Duration;

use super::{CTRL_L, CTRL_Z, System};
use crate::firmware::Level;
use crate::firmware::app::{self, Outcome};
use crate::firmware::console::Console;
use crate::record::Stage;
use crate::terminal::{BACKSPACE, CTRL_C, CTRL_U, DELETE};

pub const SYSTEM: System =
    System { prompt: "Router", line_buffer: 254, logs_only_when_idle: true, log_line, routine_text };

const BOOTSTRAP: &str = "System Bootstrap, Version 15.0(1r)M16, RELEASE SOFTWARE (fc1)";
const VERSION: &str = "Cisco IOS Software, C2900 Software (C2900-UNIVERSALK9-M), Version 15.7(3)M8";
const HELP: &str = "  configure  Enter configuration mode\n  show       Show running system information\n";
const UNKNOWN_NAME: &str = "% Unknown command or computer name, or unable to find computer address";
const MORE: &str = " --More-- ";
const SCREEN_LINES: usize = 24;

/// The newline comes first, so what is typed next follows the message on its row.
fn log_line(uptime: Duration, _: Level, text: &str) -> String {
    let (seconds, millis) = (uptime.as_secs(), uptime.subsec_millis());
    format!("\n*Mar  1 {:02}:{:02}:{:02}.{millis:03}: {text}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn routine_text(number: usize) -> String {
    let state = if number.is_multiple_of(2) { "down" } else { "up" };
    format!("%LINK-3-UPDOWN: Interface GigabitEthernet0/1, changed state to {state}")
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    User,
    Privileged,
    Config,
    Interface,
}

struct Router<'c, 'a, 'line> {
    console: &'c mut Console<'a, 'line>,
    host_name: String,
    mode: Mode,
    /// Zero turns the pager off.
    screen_lines: usize,
}

pub async fn run(console: &mut Console<'_, '_>, shows_boot: bool) {
    if shows_boot {
        let text = format!("\n{BOOTSTRAP}\n\n{VERSION}\n\n\nPress RETURN to get started!\n\n");
        console.terminal.prompt(&text, Stage::Activate).await;
        while !matches!(console.key().await, b'\r' | b'\n') {}
        console.say("\n").await;
    }
    let host_name = console.settings.prompt.clone();
    let mut router = Router { console, host_name, mode: Mode::User, screen_lines: SCREEN_LINES };
    loop {
        let line = router.read_line().await;
        if router.run_command(&router.console.accept(line.as_bytes())).await == Outcome::Reset {
            return;
        }
    }
}

impl Router<'_, '_, '_> {
    fn prompt(&self) -> String {
        let end = match self.mode {
            Mode::User => ">",
            Mode::Privileged => "#",
            Mode::Config => "(config)#",
            Mode::Interface => "(config-if)#",
        };
        format!("{}{end}", self.host_name)
    }

    async fn read_line(&mut self) -> String {
        self.console.prompt(&self.prompt()).await;
        let mut line = String::new();
        loop {
            let echo = match self.console.key().await {
                b'\r' | b'\n' => break,
                CTRL_C | CTRL_Z => {
                    self.console.echo(if self.mode >= Mode::Config { "^Z" } else { "" }).await;
                    self.mode = self.mode.min(Mode::Privileged);
                    line.clear();
                    break;
                }
                b'?' => format!("?\n{HELP}\n{}{line}", self.prompt()).replace('\n', "\r\n"),
                CTRL_L => format!("\r\n{}{line}", self.prompt()),
                CTRL_U => erase(std::mem::take(&mut line).len()),
                BACKSPACE | DELETE if line.pop().is_some() => erase(1),
                key @ b' '..DELETE if self.console.has_room(line.as_bytes()) => {
                    line.push(key.into());
                    char::from(key).into()
                }
                BACKSPACE | b' '..=DELETE => "\x07".into(),
                _ => continue,
            };
            self.console.echo(echo).await;
        }
        self.console.echo("\r\n").await;
        line
    }

    async fn run_command(&mut self, line: &str) -> Outcome {
        use Mode::{Config, Interface, Privileged, User};
        let words = Vec::from_iter(line.split_whitespace());
        let number = words.last().and_then(|word| word.parse().ok());
        match (self.mode, &words[..]) {
            (_, [first, ..]) if first.starts_with('!') => {}
            (User | Privileged, ["enable"]) | (Config, ["exit"]) | (Config | Interface, ["end"]) => {
                self.mode = Privileged;
            }
            (Privileged, ["disable"]) => self.mode = User,
            (Privileged, ["configure" | "conf", "terminal" | "t"]) => {
                self.console.say("Enter configuration commands, one per line.  End with CNTL/Z.\n").await;
                self.mode = Config;
            }
            (Config | Interface, ["interface", _]) => self.mode = Interface,
            (Interface, ["exit"]) => self.mode = Config,
            (Config, ["hostname", name]) => self.host_name = (*name).into(),
            (Privileged, ["reload"]) => return self.reload().await,
            (User | Privileged, ["terminal", "length", _]) if number.is_some() => {
                self.screen_lines = number.unwrap_or_default()
            }
            (User | Privileged, ["show", "version"]) => {
                self.console.say(&format!("{VERSION}\n\nROM: {BOOTSTRAP}\n")).await;
            }
            (User | Privileged, ["show"]) => self.console.say("% Type \"show ?\" for a list of subcommands\n").await,
            (_, ["lines", _]) if number.is_some() => self.page(number.unwrap_or_default()).await,
            // It has no `echo`, which would answer the question for a shell.
            _ => match app::run(self.console, if words.first() == Some(&"echo") { &["?"] } else { &words }).await {
                Outcome::Failed => self.console.say("% Incomplete command.\n\n").await,
                Outcome::NotFound if words.len() == 1 && self.mode < Config => {
                    self.console.say(&format!("Translating \"{}\"\n{UNKNOWN_NAME}\n", words[0])).await;
                }
                Outcome::NotFound => {
                    let understood = if line.starts_with("show ") { "show " } else { "" };
                    let indent = " ".repeat(self.prompt().len() + understood.len());
                    self.console.say(&format!("{indent}^\n% Invalid input detected at '^' marker.\n\n")).await;
                }
                outcome => return outcome,
            },
        }
        Outcome::Done
    }

    async fn reload(&mut self) -> Outcome {
        self.console.say("Proceed with reload? [confirm]").await;
        let is_confirmed = matches!(self.console.terminal.key().await, b'\r' | b'\n' | b'y' | b'Y');
        self.console.say("\n").await;
        if !is_confirmed {
            return Outcome::Done;
        }
        let notice = "%SYS-5-RELOAD: Reload requested by console. Reload Reason: Reload Command.";
        self.console.say(&log_line(self.console.uptime(), Level::Info, notice)).await;
        Outcome::Reset
    }

    async fn page(&mut self, count: usize) {
        let page = if self.screen_lines == 0 { count } else { (self.screen_lines - 1).max(1) };
        let mut room = page;
        for number in 1..=count {
            if room == 0 {
                self.console.say(MORE).await;
                let key = self.console.terminal.key().await;
                self.console.say(&erase(MORE.len())).await;
                room = match key {
                    b' ' => page,
                    b'\r' | b'\n' => 1,
                    _ => return,
                };
            }
            self.console.say(&format!("line {number}\n")).await;
            room -= 1;
        }
    }
}

fn erase(count: usize) -> String {
    ["\x08", " ", "\x08"].map(|it| it.repeat(count)).concat()
}
