//! Debugging a board under the caller's policy, for the operations that do.

mod core_file;
mod follow;
mod program;
mod report;

pub(crate) use self::{
    core_file::open_core,
    follow::{follow, followed_run},
    program::{Hold, open_program},
    report::{present, tell_news},
};
