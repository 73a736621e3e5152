//! RT-Thread's shell.

use std::time::Duration;

use super::{ESCAPE, System, letter_and_colour, tick};
use crate::firmware::Level;
use crate::firmware::app::{self, Outcome};
use crate::firmware::console::Console;
use crate::terminal::{BACKSPACE, DELETE};

pub const SYSTEM: System =
    System { prompt: "msh >", line_buffer: 80, logs_only_when_idle: false, log_line, routine_text: tick };

pub const WITH_ULOG: System = System { log_line: ulog_line, ..SYSTEM };

/// `version` prints it too.
const BANNER: &str = r"
 \ | /
- RT -     Thread Operating System
 / | \     4.1.1 build Dec 31 2026 00:23:48
 2006 - 2022 Copyright by RT-Thread team
";

fn log_line(_: Duration, level: Level, text: &str) -> String {
    format!("[{}/app] {text}\n", letter_and_colour(level).0)
}

/// ulog ends a line with CRLF, to which the console adds its own CR, and only then ends the colour.
fn ulog_line(uptime: Duration, level: Level, text: &str) -> String {
    let (letter, colour) = letter_and_colour(level);
    format!("\x1b[{colour}m[{}] {letter}/app: {text}\r\n\x1b[0m", uptime.as_millis())
}

pub async fn run(console: &mut Console<'_, '_>, shows_boot: bool) {
    if shows_boot {
        console.say(BANNER).await;
    }
    loop {
        let (buffer, length) = read_line(console).await;
        let words = app::split(&console.accept(&buffer[..length]), &['"']);
        match app::borrowed(&words)[..] {
            ["version"] => console.say(BANNER).await,
            ["reboot"] => return,
            ref words => match app::run(console, words).await {
                Outcome::Done => {}
                Outcome::Reset => return,
                // The shell ignores what a command returns, so these are the command's own words.
                Outcome::Failed => console.say("Failed to read sensor: -5\n").await,
                Outcome::NotFound => {
                    // Only this message reads on past the length, into what an overflow left.
                    let text = String::from_utf8_lossy(&buffer);
                    let name = text.split(' ').find(|word| !word.is_empty()).unwrap_or_default();
                    console.say(&format!("{name}: command not found.\n")).await;
                }
            },
        }
    }
}

/// The buffer, and how much of it is the line.
async fn read_line(console: &mut Console<'_, '_>) -> (Vec<u8>, usize) {
    console.prompt(&console.settings.prompt).await;
    let (mut buffer, mut length) = (Vec::new(), 0);
    loop {
        let mut key = console.key().await;
        if key == ESCAPE {
            key = console.key().await;
            if key == b'[' {
                console.key().await;
                continue;
            }
        }
        match key {
            b'\r' | b'\n' => {
                console.echo("\r\n").await;
                return (buffer, length);
            }
            BACKSPACE | DELETE if length > 0 => {
                length -= 1;
                buffer.truncate(length);
                console.echo("\x08 \x08").await;
            }
            0 | 0xff | BACKSPACE | DELETE | ESCAPE => {}
            // It looks for a command to complete, and finds none.
            b'\t' => {
                let redraw = format!("{}\r\n{}", "\x08".repeat(length), console.settings.prompt);
                console.echo([redraw.as_bytes(), &buffer].concat()).await;
            }
            _ => {
                buffer.resize(buffer.len().max(length + 1), 0);
                buffer[length] = key;
                length = (length + 1) % console.settings.line_buffer;
                console.echo([key]).await;
            }
        }
    }
}
