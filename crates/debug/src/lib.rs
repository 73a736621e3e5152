//! A debugger on the user's gdb, which it drives over GDB/MI.
//!
//! Each board has a [`Debugger`]. Its target is the firmware behind a GDB [`Server`], a Linux program under a
//! [`Gdbserver`], or a [`CoreFile`]. It answers a [`Query`], carries out an [`Order`], and tells in its [`News`] where
//! the target has stopped. It knows no policy: all that it is given has been allowed, but for what an
//! [`Expression`] checks.

// Pure parts.
mod error;
mod expression;
#[cfg(test)]
mod fuzz;
pub mod report;
mod setup;
pub mod svd;

// Programs of this machine.
mod gdb;
mod process;
mod served;
mod server;

// One target.
mod command;
mod elf;
mod linux;
mod read;
mod target;

mod debugger;

pub use command::{Printed, check_command};
pub use debugger::{Debugger, News, Standing};
pub use elf::{Elf, Machine};
pub use error::{Cause, Error, Result};
pub use expression::Expression;
pub use gdb::{GdbChoice, try_gdb};
pub use linux::{CoreFile, Gdbserver, Launch};
pub use process::{HostProgram, KEEPER_COMMAND, keep};
pub use served::Served;
pub use server::{Loan, Server, ServerSetup};
pub use setup::{Port, Setup};
pub use target::{Findings, Motion, OnReset, Order, Query, View};
