//! Zephyr's shell. It wraps its line itself, and takes it off the screen for each log line.

use std::time::Duration;

use super::{CTRL_L, ESCAPE, System, cursor_move, tick};
use crate::firmware::app::{self, Outcome};
use crate::firmware::console::{Console, Input};
use crate::firmware::{FirmwareKind, Level};
use crate::terminal::{BACKSPACE, CTRL_C, CTRL_U, DELETE};

pub const SYSTEM: System =
    System { prompt: "uart:~$ ", line_buffer: 256, logs_only_when_idle: true, log_line, routine_text: tick };

const COLUMNS: usize = 80;
const EIO: i32 = 5;
const ENOEXEC: i32 = 8;

fn log_line(uptime: Duration, level: Level, text: &str) -> String {
    let (colour, name) = match level {
        Level::Info => ("0", "inf"),
        Level::Warning => ("1;33", "wrn"),
        Level::Error => ("1;31", "err"),
    };
    let (seconds, millis) = (uptime.as_secs(), uptime.subsec_millis());
    let stamp = format!("{:02}:{:02}:{:02}.{millis:03},000", seconds / 3600, seconds / 60 % 60, seconds % 60);
    format!("[{stamp}] \x1b[{colour}m<{name}> app: {text}\x1b[0m\n")
}

pub async fn run(console: &mut Console<'_, '_>, shows_boot: bool) {
    let is_old = console.settings.kind == FirmwareKind::Zephyr2;
    let version = if is_old { "2.5.0" } else { "3.7.0" };
    let mut editor = Editor::new(&console.settings.prompt);
    if shows_boot {
        let (prompt, erase) = (&editor.prompt, editor.erase());
        let banner = if is_old {
            format!("*** Booting Zephyr OS version {version}  ***\n\n\n")
        } else {
            // The banner goes through the log, and so comes after a first prompt.
            format!("\x1b[m\n{prompt}{erase}*** Booting Zephyr OS build v{version} ***\n")
        };
        let started = log_line(Duration::ZERO, Level::Info, "app started");
        console.say(&format!("{banner}{prompt}{erase}{started}{prompt}{erase}")).await;
    }
    let mut status = 0;
    loop {
        let line = editor.read(console).await;
        let words = app::split(&console.accept(line.as_bytes()), &['"', '\'']);
        let (text, new_status) = match app::borrowed(&words)[..] {
            [] => continue,
            ["kernel", "version"] => (format!("Zephyr version {version}\n"), 0),
            ["kernel", "uptime"] => (format!("Uptime: {} ms\n", console.uptime().as_millis()), 0),
            ["kernel", "reboot", "cold" | "warm"] => return,
            ["retval"] if !is_old => (format!("{status}\n"), 0),
            ref words @ [name, ..] => match app::run(console, words).await {
                Outcome::Done => (String::new(), 0),
                Outcome::Reset => return,
                Outcome::Failed => (error(&format!("Failed to read sensor: -{EIO}")), -EIO),
                Outcome::NotFound => (error(&format!("{name}: command not found")), -ENOEXEC),
            },
        };
        console.terminal.say(&text).await;
        status = new_status;
    }
}

fn error(text: &str) -> String {
    format!("\x1b[1;31m{text}\n\x1b[m")
}

struct Editor {
    prompt: String,
    prompt_width: usize,
    line: String,
    previous_key: u8,
}

impl Editor {
    fn new(prompt: &str) -> Editor {
        let coloured = format!("\x1b[1;32m{prompt}\x1b[m");
        Editor { prompt: coloured, prompt_width: prompt.len(), line: String::new(), previous_key: 0 }
    }

    async fn read(&mut self, console: &mut Console<'_, '_>) -> String {
        console.prompt(&self.prompt).await;
        loop {
            let key = self.key(console).await;
            let previous = std::mem::replace(&mut self.previous_key, key);
            let echo = match key {
                b'\r' | b'\n' if matches!((previous, key), (b'\r', b'\n') | (b'\n', b'\r')) => {
                    self.previous_key = 0;
                    continue;
                }
                b'\r' | b'\n' | CTRL_C => {
                    // After a full row, the wrap has already begun a new one.
                    console.echo(if self.column() == 0 { "" } else { "\r\n" }).await;
                    let line = std::mem::take(&mut self.line);
                    return if key == CTRL_C { String::new() } else { line };
                }
                BACKSPACE | DELETE if !self.line.is_empty() => self.truncate(self.line.len() - 1),
                CTRL_U => self.truncate(0),
                CTRL_L => format!("\x1b[H\x1b[2J{}", self.drawing().replace('\n', "\r\n")),
                ESCAPE => {
                    if self.key(console).await == b'[' {
                        self.key(console).await;
                    }
                    continue;
                }
                b' '..DELETE if console.has_room(self.line.as_bytes()) => {
                    self.line.push(key.into());
                    format!("{}{}", char::from(key), if self.column() == 0 { "\r\n" } else { "" })
                }
                _ => continue,
            };
            console.echo(echo).await;
        }
    }

    async fn key(&self, console: &mut Console<'_, '_>) -> u8 {
        loop {
            let mut batch = match console.input().await {
                Input::Key(key) => return key,
                Input::Log(entry) => Some(entry),
            };
            while let Some(entry) = batch {
                console.print_log(entry, &self.erase(), &self.drawing()).await;
                batch = console.logger.take();
            }
            // A batch ends with a redraw that has no line to show.
            console.terminal.say(&(self.erase() + &self.drawing())).await;
        }
    }

    fn row(&self) -> usize {
        (self.prompt_width + self.line.len()) / COLUMNS
    }

    fn column(&self) -> usize {
        (self.prompt_width + self.line.len()) % COLUMNS
    }

    /// Shortens the line, and gives what does the same on the screen.
    fn truncate(&mut self, length: usize) -> String {
        let (row, column) = (self.row(), self.column());
        self.line.truncate(length);
        let up = cursor_move(row - self.row(), 'A');
        let left = cursor_move(column.saturating_sub(self.column()), 'D');
        let right = cursor_move(self.column().saturating_sub(column), 'C');
        format!("{up}{left}{right}\x1b[J")
    }

    /// What takes the prompt and the line off the screen.
    fn erase(&self) -> String {
        format!("{}{}\x1b[J", cursor_move(self.column(), 'D'), cursor_move(self.row(), 'A'))
    }

    /// What puts them back. Only the last row is wrapped by the shell; the terminal wraps the others.
    fn drawing(&self) -> String {
        format!("{}{}{}", self.prompt, self.line, if self.column() == 0 { "\n" } else { "" })
    }
}
