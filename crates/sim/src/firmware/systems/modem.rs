//! A cellular modem that speaks the AT commands of ITU-T V.250.

use std::time::Duration;

use super::System;
use crate::firmware::Level;
use crate::firmware::app::{self, Outcome};
use crate::firmware::console::Console;
use crate::terminal::BACKSPACE;

pub const SYSTEM: System = System { prompt: "", line_buffer: 256, logs_only_when_idle: true, log_line, routine_text };

/// An unsolicited result code.
fn log_line(_: Duration, _: Level, text: &str) -> String {
    format!("\n{text}\n")
}

fn routine_text(number: usize) -> String {
    format!("+CREG: {}", 1 + number % 2)
}

pub async fn run(console: &mut Console<'_, '_>, shows_boot: bool) {
    if shows_boot {
        console.say("\nRDY\n").await;
    }
    let mut echoes = true;
    loop {
        console.prompt(&console.settings.prompt).await;
        let line = read_command(console, echoes).await;
        if line.len() >= console.settings.line_buffer {
            console.say("\nERROR\n").await;
            continue;
        }
        let line = console.accept(&line);
        let answer = match line[2..].trim().to_ascii_uppercase().as_str() {
            "" => "OK",
            setting @ ("E0" | "E1") => {
                echoes = setting == "E1";
                "OK"
            }
            "I" => "Sim\nSM100\nRevision: SM100R01A01\n\nOK",
            "+CSQ" => "+CSQ: 21,99\n\nOK",
            "+CREG?" => "+CREG: 1,1\n\nOK",
            "+COPS=?" => "+COPS: (2,\"X\",\"X\",\"26201\",7)\n\nOK",
            "+CPIN?" => "+CME ERROR: 10",
            "+CFUN=1,1" => return console.say("\nOK\n").await,
            dial if dial.starts_with('D') => "NO CARRIER",
            _ => match run_app(console, &line[2..]).await {
                Outcome::Done => "OK",
                Outcome::Reset => return,
                Outcome::Failed => "+CME ERROR: 100",
                Outcome::NotFound => "ERROR",
            },
        };
        console.say(&format!("\n{answer}\n")).await;
    }
}

/// Runs `+NAME=A,B` as `name A B`.
async fn run_app(console: &mut Console<'_, '_>, command: &str) -> Outcome {
    let Some(command) = command.strip_prefix('+') else { return Outcome::NotFound };
    let (name, arguments) = command.split_once('=').unwrap_or((command, ""));
    let name = name.to_ascii_lowercase();
    if matches!(name.as_str(), "echo" | "args" | "count" | "lines" | "crash") {
        // Information text begins with a newline, as a result does.
        console.say("\n").await;
    }
    app::run(console, &Vec::from_iter([name.as_str()].into_iter().chain(arguments.split_terminator(',')))).await
}

/// From `AT` to the CR. Every byte is echoed as it is, and all before the `AT` is ignored.
async fn read_command(console: &mut Console<'_, '_>, echoes: bool) -> Vec<u8> {
    let mut line = Vec::new();
    loop {
        let key = console.key().await;
        if echoes {
            console.echo([key]).await;
        }
        match (&line[..], key) {
            ([] | [_], b'A' | b'a') => line = vec![key],
            ([b'A'], b'T') | ([b'a'], b't') => line.push(key),
            ([] | [_], _) => line.clear(),
            (_, b'\r') => return line,
            ([_, _, _, ..], BACKSPACE) => drop(line.pop()),
            (_, ..b' ') => {}
            _ => line.push(key),
        }
    }
}
