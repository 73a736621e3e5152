//! Linux programs on a board: under its gdbserver, or as core files.

mod core_file;
mod gdbserver;
mod relay;
mod script;
mod symbols;

pub use self::{core_file::CoreFile, gdbserver::Gdbserver};
pub(crate) use self::{
    core_file::{Core, open_core},
    gdbserver::{Process, open_program},
};

#[derive(Clone)]
pub enum Launch {
    /// A program and its arguments.
    Start(Vec<String>),
    /// A process's id or name.
    Attach(String),
}

impl Launch {
    fn name(&self) -> &str {
        match self {
            Self::Start(words) => words.first().map_or("", String::as_str),
            Self::Attach(name) => name,
        }
    }
}
