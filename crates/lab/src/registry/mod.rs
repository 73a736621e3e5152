//! The sessions that exist, what each was opened for, and how far each caller has read.

mod entry;
mod names;
mod origin;
mod request;
mod sessions;

pub use self::{
    entry::{Entry, Recorders},
    origin::{Origin, is_posix_shell},
    request::{KernelLines, LineEndingName, Open},
    sessions::Registry,
};
pub(crate) use self::{names::Names, origin::resolved};
