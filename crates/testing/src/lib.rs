//! Tests of boards. `docs/testing.md` is their manual.
//!
//! A [`Test`] is read from a file, whose steps are calls of the [`Tools`] that a front offers. A [`Runner`] runs it on
//! one board, round after round, and gives each a verdict. [`Junit`] reports rounds to a CI server, and [`draft`]
//! writes a test from recorded calls. [`StartTest`] is all this as one operation.

mod draft;
mod file;
#[cfg(test)]
mod fuzz;
mod junit;
mod operation;
mod run;
mod tools;
mod values;

pub use draft::{Draft, draft};
pub use file::{Test, schema};
pub use junit::Junit;
pub use operation::{StartTest, TestRequest};
pub use run::{Ending, Options, Round, Runner};
pub use tools::{Obstacle, StepTool, Tools};
