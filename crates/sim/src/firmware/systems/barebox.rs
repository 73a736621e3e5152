//! barebox on a board with nothing to boot.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::timeout;

use super::barebox_files::Files;
use super::{CTRL_A, CTRL_E, CTRL_L, System};
use crate::board::{Parser, Then, has_open_quote};
use crate::firmware::Level;
use crate::firmware::app::{self, Outcome};
use crate::firmware::console::Console;
use crate::record::Stage;
use crate::terminal::{BACKSPACE, CTRL_C, CTRL_D, CTRL_U, DELETE};

pub const SYSTEM: System =
    System { prompt: "barebox:/ ", line_buffer: 1023, logs_only_when_idle: true, log_line, routine_text };

const VERSION: &str = "barebox 2026.06.0 #1 Thu Dec 31 00:16:41 UTC 2026";
const COUNTDOWN: u32 = 3;
const NOT_FOUND: u8 = 127;

const BOOT_LOG: &str = "\
Board: ARM QEMU virt
psci psci.of: detected version 1.1
malloc space: 0x4fe80800 -> 0x5fd00fff (size 254.5 MiB)
environment load : No such file or directory
Maybe you have to create the partition.
\x1b[?25hexport: Command not found
";

/// Given an address and a length as U-Boot takes them, `crc32` reads on through memory.
const CRC_PANIC: &str = "\
PANIC: unable to handle stack overflow at address 0x5ffef000
pc : [<5fd1e31c>]    lr : [<5fd29820>]
sp : 5fff7ce0  ip : a0011000  fp : 5fd48a08
Flags: Nzcv  IRQs off  FIQs off  Mode SVC_32
[<5fd1e31c>] (__default_memcpy+0x18/0x1c) from [<5fd29820>] (mem_copy+0x6c/0x104)
[<5fd28768>] (file_crc+0xf8/0x160) from [<5fd1bd08>] (do_crc+0x1b4/0x280)

";

fn log_line(_: Duration, level: Level, text: &str) -> String {
    match level {
        Level::Info => format!("{text}\n"),
        Level::Warning => format!("WARNING: {text}\n"),
        Level::Error => format!("ERROR: {text}\n"),
    }
}

fn routine_text(_: usize) -> String {
    "eth0: 1000Mbps full duplex link detected".into()
}

pub async fn run(console: &mut Console<'_, '_>, shows_boot: bool) {
    if shows_boot {
        boot(console).await;
    }
    let (mut variables, mut files, mut status) = (BTreeMap::new(), Files::default(), 0);
    loop {
        let Some(line) = read_command(console).await else {
            console.say("<INTERRUPT>\n").await;
            continue;
        };
        let line = console.accept(line.as_bytes());
        let (mut parser, mut when) = (Parser::new(&line, true), Then::Always);
        while !parser.is_done()
            && let Ok((words, then)) = parser.command(&variables, status)
        {
            if when.is_due(status == 0) && !words.is_empty() {
                let Some(code) = run_command(console, &app::borrowed(&words), &mut variables, &mut files).await else {
                    return;
                };
                status = code;
            }
            when = then;
        }
    }
}

async fn boot(console: &mut Console<'_, '_>) {
    let text = format!("\n\n{VERSION}\n\n\n{BOOT_LOG}\nHit any to stop autoboot: {COUNTDOWN:4}");
    console.terminal.prompt(&text, Stage::Countdown).await;
    for left in (0..COUNTDOWN).rev() {
        if timeout(Duration::from_secs(1), console.terminal.key()).await.is_ok() {
            return console.say("\n").await;
        }
        console.say(&format!("\x08\x08\x08\x08{left:4}")).await;
    }
    console.say("\nNothing bootable found\n").await;
}

/// The exit code, or `None` for a reset.
async fn run_command(
    console: &mut Console<'_, '_>,
    words: &[&str],
    variables: &mut BTreeMap<String, String>,
    files: &mut Files,
) -> Option<u8> {
    if let Some((name, value)) = words[0].split_once('=') {
        variables.insert(name.into(), value.into());
        return Some(0);
    }
    let is_missing = console.settings.missing_commands.contains(&words[0]);
    if !is_missing && let Some(result) = files.run(console, words).await {
        console.say(result.as_ref().unwrap_or_else(|error| error)).await;
        return Some(u8::from(result.is_err()));
    }
    let (text, status) = match *words {
        _ if is_missing => (format!("{}: Command not found\n", words[0]), Some(NOT_FOUND)),
        ["true", ..] => return Some(0),
        ["global", assignment] if let Some((name, value)) = assignment.split_once('=') => {
            variables.insert(format!("global.{name}"), value.into());
            return Some(0);
        }
        ["false", ..] => return Some(1),
        ["reset", ..] => return None,
        ["version"] => (format!("\n{VERSION}\n\n"), Some(0)),
        ["echo", "-n", ref words @ ..] => (words.join(" "), Some(0)),
        ["ls", path] => (format!("ls: {path}: No such file or directory\n"), Some(1)),
        ["boot", ..] => ("Nothing bootable found\n".into(), Some(1)),
        ["crc32", address, _] if !address.starts_with('-') => (CRC_PANIC.into(), None),
        _ => match app::run(console, words).await {
            Outcome::Done => return Some(0),
            Outcome::Reset => return None,
            Outcome::Failed => (format!("{}: I/O error\n", words[0]), Some(1)),
            Outcome::NotFound => (format!("{}: Command not found\n", words[0]), Some(NOT_FOUND)),
        },
    };
    console.say(&text).await;
    status
}

/// Reads lines until no quote is open. `None` means Ctrl-C.
async fn read_command(console: &mut Console<'_, '_>) -> Option<String> {
    let mut command = read_line(console, &console.settings.prompt).await?;
    while has_open_quote(&command) {
        command = format!("{command}\n{}", read_line(console, "> ").await?);
    }
    Some(command)
}

async fn read_line(console: &mut Console<'_, '_>, prompt: &str) -> Option<String> {
    console.prompt(prompt).await;
    // The text on each side of the cursor.
    let (mut left, mut right) = (String::new(), String::new());
    let back = |count| "\x08".repeat(count);
    loop {
        let echo = match console.key().await {
            b'\r' | b'\n' => {
                console.echo("\r\n").await;
                return Some(left + &right);
            }
            CTRL_C => return None,
            CTRL_A => {
                right.insert_str(0, &left);
                back(std::mem::take(&mut left).len())
            }
            CTRL_E => {
                left += &right;
                std::mem::take(&mut right)
            }
            CTRL_D if !right.is_empty() => {
                right.remove(0);
                format!("{right} {}", back(right.len() + 1))
            }
            BACKSPACE | DELETE if !left.is_empty() => {
                left.pop();
                format!("\x08{right} {}", back(right.len() + 1))
            }
            CTRL_U => {
                let (width, home) = (left.len() + right.len(), back(std::mem::take(&mut left).len()));
                format!("{home}{}{}{right}{}", " ".repeat(width), back(width), back(right.len()))
            }
            CTRL_L => format!("\x1b[2J\x1b[;H{prompt}{left}{right}{}", back(right.len())),
            key @ b' '..DELETE if left.len() + right.len() + 1 < console.settings.line_buffer => {
                left.push(key.into());
                format!("{}{right}{}", char::from(key), back(right.len()))
            }
            b' '..DELETE => "\x07".into(),
            _ => continue,
        };
        console.echo(echo).await;
    }
}
