//! Linux programs on a board: under its gdbserver, or as core files.

mod core_file;
mod gdbserver;
mod relay;

use std::path::PathBuf;

pub use self::{
    core_file::CoreFile,
    gdbserver::{Gdbserver, Launch},
};
pub(crate) use self::{
    core_file::open_core,
    gdbserver::{Process, open_program},
};
use crate::{Elf, Result};

/// The file among `elf` that has the symbols of the board's program at `path`: `app`, `app.debug` or `app.elf`.
fn local_elf(elf: &[PathBuf], path: &str) -> Result<Option<Elf>> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_named = |file: &&PathBuf| [file.file_name(), file.file_stem()].contains(&Some(name.as_ref()));
    elf.iter().find(is_named).map(|file| Elf::read(file)).transpose()
}

fn no_lines(path: &str) -> String {
    format!(
        "The board's {path} is stripped. For lines and variables, list the file from its build under `elf`, by the same name."
    )
}
