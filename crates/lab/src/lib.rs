//! Everything boardhand can do, as typed requests and replies.
//!
//! A front gives the [`Lab`] a [`Caller`] and a [`Request`], and gets a [`Reply`]. All three can be
//! serialised. Policy is enforced here, so no front can get round it, and what has been read or
//! told is kept per caller.

mod access;
mod adb;
mod boots;
mod call_log;
mod caller;
mod devices;
pub mod doctor;
mod entry;
mod errand;
mod error;
mod farm;
pub mod folders;
mod host;
mod journal;
mod keys;
mod lab;
pub mod limits;
mod names;
mod onlooker;
mod ops;
mod plan;
mod powershell;
mod programs;
mod recordings;
mod registry;
mod reply;
mod report;
pub mod request;
pub mod sandbox;
mod saved_log;
mod search;
mod seat;
pub mod selftest;
pub mod setup;
pub mod slots;
mod speech;
mod symbols;
pub mod terminal;
mod text_log;
mod watching;

pub use adb::AdbCommand;
pub use boardhand_bus as bus;
pub use boardhand_config::ExecTimeouts;
pub use boardhand_config::{Environment, LogLevel, SetName};
pub use boardhand_console::with_pictures;
#[cfg(windows)]
pub use boardhand_link::prepare_process;
pub use boardhand_link::{KEEPER_COMMAND, PlaceInfo, keep_place};
pub use boardhand_session::{
    AccessStep, Alert, Attachment, Event, EventKind, Executed, View, ViewUpdate, record::ExportFormat,
};
pub use boardhand_triage::{Boot, Comparison, Crash, Diagnostic, Diagnostics, Finding, Findings, State};
pub use caller::{Backlog, Caller, Role, Takes};
pub use devices::{ConsoleFacts, Device, Devices};
pub use errand::{FINISHER_COMMAND, finish_cycle};
pub use error::{Code, Error};
pub use journal::{Journal, Level};
pub use lab::Lab;
pub use ops::Exchange;
pub use ops::locate::{Locate, Locating, Location};
pub use reply::{
    AdbInfo, BoardInfo, Highlight, PortInfo, PortKind, Reason, Reply, ScreenInfo, SessionInfo, Status, TransferInfo,
};
pub use request::Request;
