//! Debugging a board: looking, running, and any command of gdb's.

mod command;
mod inspect;
mod run;

pub use self::{
    command::Command,
    inspect::{Inspect, InspectResult, What},
    run::{Action, Run},
};
use crate::lab::Lab;

/// Whether any board has a debugger.
pub fn is_configured(lab: &Lab) -> bool {
    lab.config().boards.iter().any(|board| board.debug.is_some())
}
