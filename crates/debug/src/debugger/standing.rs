//! How a target stands between calls.

use std::sync::Arc;

use crate::{
    Error,
    report::{Reason, Stop},
};

#[derive(Clone, Default)]
pub enum Standing {
    /// The target runs by itself.
    #[default]
    Idle,
    /// It runs towards a stop.
    Running,
    Stopped(Arc<Stop>),
    /// Debugging has ended unasked.
    Lost(Error),
}

impl Standing {
    pub fn is_halted(&self) -> bool {
        matches!(self, Self::Stopped(stop) if stop.is_live())
    }

    /// Whether a live target is halted, or runs towards a stop.
    pub fn is_engaged(&self) -> bool {
        self.is_halted() || matches!(self, Self::Running)
    }

    pub fn is_core(&self) -> bool {
        matches!(self, Self::Stopped(stop) if stop.reason == Reason::Core)
    }
}

/// A standing, and a number that no earlier one has had.
#[derive(Clone, Default)]
pub struct News {
    pub number: u64,
    pub standing: Standing,
}
