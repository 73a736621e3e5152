//! NuttX's shell.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{ESCAPE, System, tick};
use crate::board::{Parser, Then};
use crate::firmware::Level;
use crate::firmware::app::{self, Outcome};
use crate::firmware::console::Console;
use crate::terminal::{BACKSPACE, DELETE};

pub const SYSTEM: System =
    System { prompt: "nsh> \x1b[K", line_buffer: 80, logs_only_when_idle: false, log_line, routine_text: tick };

/// By default, syslog does not show the level.
fn log_line(uptime: Duration, _: Level, text: &str) -> String {
    format!("[{:5}.{:06}] app_main: {text}\n", uptime.as_secs(), uptime.subsec_micros())
}

pub async fn run(console: &mut Console<'_, '_>, shows_boot: bool) {
    if shows_boot {
        console.say("\nNuttShell (NSH)\n").await;
    }
    let mut success = true;
    loop {
        let line = read_line(console).await;
        let line = console.accept(&line);
        let mut parser = Parser::new(line.trim(), true);
        while !parser.is_done() {
            let Ok((words, then)) = parser.command(&BTreeMap::new(), u8::from(!success)) else {
                console.say("nsh: \": no matching \"\n").await;
                success = false;
                break;
            };
            match run_command(console, &app::borrowed(&words)).await {
                Outcome::Reset => return,
                outcome => success = outcome == Outcome::Done,
            }
            // Even a `;` goes on only after a success.
            if success == matches!(then, Then::OnFailure) {
                break;
            }
        }
    }
}

async fn run_command(console: &mut Console<'_, '_>, words: &[&str]) -> Outcome {
    let (text, outcome) = match *words {
        [] | ["true"] => return Outcome::Done,
        ["false"] => return Outcome::Failed,
        ["reboot"] => return Outcome::Reset,
        ["uname"] => ("NuttX\n".into(), Outcome::Done),
        ["uname", "-a"] => ("NuttX 0.0.0  Dec 31 2026 00:13:27 arm mps2-an500\n".into(), Outcome::Done),
        ["ls", _] => ("nsh: ls: stat failed: 2\n".into(), Outcome::Failed),
        [name, ..] => match app::run(console, words).await {
            Outcome::Failed => (format!("nsh: {name}: open failed: 5\n"), Outcome::Failed),
            Outcome::NotFound => (format!("nsh: {name}: command not found\n"), Outcome::Failed),
            outcome => return outcome,
        },
    };
    console.say(&text).await;
    outcome
}

async fn read_line(console: &mut Console<'_, '_>) -> Vec<u8> {
    console.prompt(&console.settings.prompt).await;
    let mut line = Vec::new();
    while console.has_room(&line) {
        match console.key().await {
            b'\r' | b'\n' => {
                console.echo("\r\n").await;
                break;
            }
            BACKSPACE | DELETE => console.echo(line.pop().map_or("", |_| "\x08\x1b[K")).await,
            // The serial driver echoes the key that the editor swallows.
            ESCAPE => match console.key().await {
                b'[' => drop(console.key().await),
                ..b' ' => {}
                key => console.echo([key]).await,
            },
            ..b' ' => {}
            key => {
                line.push(key);
                console.echo([key]).await;
            }
        }
    }
    line
}
