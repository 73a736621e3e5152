//! Words for the user that are no part of a result.

use std::{
    fmt::Display,
    io::{self, Write},
};

/// Writes a line to stderr. Unlike `eprintln!`, it does not panic when that is closed.
pub fn tell(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}
