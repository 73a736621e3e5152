//! The set's variables. It has no config file.

use std::{
    env, fmt,
    io::{self, Write},
};

pub struct Settings {
    pub shell: String,
    /// How many lines a read with no cursor reaches back.
    pub scrollback: usize,
    pub idle_timeout_ms: u64,
    pub folds_spinners: bool,
    /// Only shown: lines are folded when they are read, so there is nothing to throttle.
    pub throttle_ms: u64,
    pub max_chars: usize,
    pub is_debug: bool,
}

impl Settings {
    pub fn of_process() -> Self {
        let own_shell = variable("SHELL").unwrap_or("/bin/bash".into());
        Self {
            shell: if cfg!(windows) { "powershell.exe".into() } else { own_shell },
            scrollback: number("MAX_BUFFER_SIZE", 10_000) as usize,
            idle_timeout_ms: number("SESSION_TIMEOUT", 86_400_000),
            folds_spinners: flag("COMPACT_ANIMATIONS", true),
            throttle_ms: number("ANIMATION_THROTTLE_MS", 100),
            max_chars: number("READ_TERMINAL_MAX_CHARS", 12_000) as usize,
            is_debug: flag("MCP_DEBUG", false),
        }
    }

    /// Prints a line for `MCP_DEBUG`.
    pub fn debug(&self, message: fmt::Arguments) {
        if self.is_debug {
            print_line(format_args!("[MCP-DEBUG] {message}"));
        }
    }
}

/// Unlike `eprintln!`, this does not panic when stderr is closed.
fn print_line(line: fmt::Arguments) {
    _ = writeln!(io::stderr(), "{line}");
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn number(name: &str, default: u64) -> u64 {
    match variable(name).map(|text| text.parse()) {
        None | Some(Ok(0)) => default,
        Some(Ok(number)) => number,
        Some(Err(_)) => {
            print_line(format_args!("boardhand: {name} is no whole number, so {default} is used"));
            default
        }
    }
}

fn flag(name: &str, default: bool) -> bool {
    variable(name).map_or(default, |text| !["false", "0", "no", "off"].contains(&text.to_lowercase().as_str()))
}
