//! Operations on a local program that is used as a person uses a terminal: by typing at it and
//! reading its lines, without saying what is a command and what an answer.

// What they share.
mod command_line;
mod info;
mod terminal;

// The operations.
mod kill;
mod lines;
mod start;
mod status;
mod type_text;

pub use self::{
    info::{Activity, TerminalInfo},
    kill::KillTerminal,
    lines::{LineCounts, LinesResult, ReadLines},
    start::StartTerminal,
    status::{Describe, WaitUntilQuiet},
    type_text::TypeText,
};
