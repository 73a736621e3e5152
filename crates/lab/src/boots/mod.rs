//! A board's boots: keeping them as they happen, and choosing among them.

mod folder;
mod history;
mod list;

pub(crate) use self::{
    folder::Folder,
    history::History,
    list::{BootList, NO_BOOTS},
};
