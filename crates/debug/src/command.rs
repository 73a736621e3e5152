//! A gdb command that the user has allowed, whatever it does.

use std::path::Path;

use crate::{
    Error, Result,
    gdb::{Gdb, LONG_LIMIT, console, quote},
};

/// In the foreground these would keep gdb from reading any further command.
const MOTIONS: [&str; 22] = [
    "c", "cont", "continue", "fg", "s", "step", "si", "stepi", "n", "next", "ni", "nexti", "fin", "finish", "u",
    "until", "adv", "advance", "j", "jump", "signal", "run",
];
/// These read further lines, and would take our own commands for them.
const BLOCKS: [&str; 5] = ["define", "document", "commands", "if", "while"];
const INTERPRETERS: [&str; 6] = ["python", "py", "python-interactive", "pi", "guile", "shell"];

pub struct Printed {
    pub text: String,
    pub dropped_bytes: usize,
    /// Why gdb has refused the command, or given it up.
    pub refusal: Option<String>,
    /// Whether it has set the target going, or has moved it.
    pub has_moved: bool,
}

/// Fails for what cannot be given to gdb as one line.
pub fn check_command(text: &str) -> Result<()> {
    let word = text.split_whitespace().next().unwrap_or_default();
    let reads_more = BLOCKS.contains(&word) || (INTERPRETERS.contains(&word) && word == text.trim());
    match word.is_empty() || reads_more || text.trim().contains(|char: char| char.is_control() && char != '\t') {
        true => Err(Error::invalid("a gdb command is one line that needs no further input")
            .with_hint("Put the rest in a file, and `source` that.")),
        false => Ok(()),
    }
}

pub(crate) async fn run(gdb: &mut Gdb, text: &str, folder: &Path) -> Result<Printed> {
    let (text, own) = (text.trim(), gdb.folder().to_owned());
    let change_to = |folder: &Path| format!("-environment-cd {}", quote(&folder.to_string_lossy()));
    let is_motion = text.split_whitespace().next().is_some_and(|word| MOTIONS.contains(&word)) && !text.ends_with('&');
    gdb.run(&change_to(folder)).await?;
    gdb.prefer_all(&["may-call-functions on", "print frame-arguments scalars"]).await;
    let answer = gdb.ask(&console(&format!("{text}{}", if is_motion { " &" } else { "" })), LONG_LIMIT).await?;
    gdb.prefer_all(&["may-call-functions off", "print frame-arguments none"]).await;
    gdb.run(&change_to(&own)).await?;
    Ok(Printed { refusal: answer.refusal(), text: answer.text, dropped_bytes: answer.dropped_bytes, has_moved: false })
}
