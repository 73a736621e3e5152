//! One file for each system: its boot, its line editor and its own commands.

mod barebox;
mod barebox_files;
mod esp_idf;
mod modem;
mod msh;
mod nsh;
mod router;
mod zephyr;

use std::time::Duration;

use super::FirmwareKind;
use super::console::Console;
use super::logger::Level;

const CTRL_A: u8 = 0x01;
const CTRL_E: u8 = 0x05;
const CTRL_L: u8 = 0x0c;
const CTRL_Z: u8 = 0x1a;
const ESCAPE: u8 = 0x1b;

pub struct System {
    pub prompt: &'static str,
    pub line_buffer: usize,
    /// Whether log lines wait until the shell waits for a key. If not, they may follow any write.
    pub logs_only_when_idle: bool,
    /// Formats a line, given the uptime.
    pub log_line: fn(Duration, Level, &str) -> String,
    pub routine_text: fn(usize) -> String,
}

pub fn describe(kind: FirmwareKind) -> System {
    match kind {
        FirmwareKind::Zephyr | FirmwareKind::Zephyr2 => zephyr::SYSTEM,
        FirmwareKind::Nsh => nsh::SYSTEM,
        FirmwareKind::Msh => msh::SYSTEM,
        FirmwareKind::MshUlog => msh::WITH_ULOG,
        FirmwareKind::EspIdf => esp_idf::SYSTEM,
        FirmwareKind::Barebox => barebox::SYSTEM,
        FirmwareKind::Modem => modem::SYSTEM,
        FirmwareKind::Router => router::SYSTEM,
    }
}

/// Returns when the board resets.
pub async fn run(console: &mut Console<'_, '_>, shows_boot: bool) {
    match console.settings.kind {
        FirmwareKind::Zephyr | FirmwareKind::Zephyr2 => zephyr::run(console, shows_boot).await,
        FirmwareKind::Nsh => nsh::run(console, shows_boot).await,
        FirmwareKind::Msh | FirmwareKind::MshUlog => msh::run(console, shows_boot).await,
        FirmwareKind::EspIdf => esp_idf::run(console, shows_boot).await,
        FirmwareKind::Barebox => barebox::run(console, shows_boot).await,
        FirmwareKind::Modem => modem::run(console, shows_boot).await,
        FirmwareKind::Router => router::run(console, shows_boot).await,
    }
}

fn tick(number: usize) -> String {
    format!("tick {number}")
}

/// The letter and the SGR colour that RT-Thread and ESP-IDF both give a level.
fn letter_and_colour(level: Level) -> (char, u8) {
    match level {
        Level::Info => ('I', 32),
        Level::Warning => ('W', 33),
        Level::Error => ('E', 31),
    }
}

/// A relative cursor move. A count of zero would move by one, so it is left out.
fn cursor_move(count: usize, direction: char) -> String {
    if count == 0 { String::new() } else { format!("\x1b[{count}{direction}") }
}
