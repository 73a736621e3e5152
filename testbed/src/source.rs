//! The sources of our own guests, which tests compare a debugger's answers with.

use std::fs;
use std::path::{Path, PathBuf};

/// The number of the line that has `comment`, in a `file` under `testbed/` such as `meter/bugs.c`.
///
/// # Panics
///
/// Unless exactly one line has it.
#[track_caller]
pub fn marked_line(file: &str, comment: &str) -> u64 {
    let text = fs::read_to_string(path(file)).expect("the file is in the test bed");
    let marked = (1..).zip(text.lines()).filter(|(_, line)| line.contains(comment));
    match Vec::from_iter(marked)[..] {
        [(number, _)] => number,
        ref lines => panic!("{comment:?} must mark one line of {file}, but marks {lines:?}"),
    }
}

pub(crate) fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}
