//! The user's configuration, secrets and policy.
//!
//! A [`ConfigSource`] finds the file and yields the [`Config`] in force, with whatever the user
//! has not trusted already taken out. A [`Target`] is what a caller asks to connect to, and an
//! [`Authority`] decides what that caller may touch.

mod board;
mod config;
mod console;
mod dirs;
mod environment;
mod error;
#[cfg(test)]
mod fuzz;
mod labgrid;
mod listing;
mod network;
mod paths;
mod policy;
mod power;
mod pty_server;
mod read;
mod secret;
mod serial;
mod sets;
mod source;
mod target;
mod toolkit;
mod trust;
mod unlock;
mod words;

pub use board::{AdbLink, Board, LinkKind, SerialLink, SshLink, SshLogin, TelnetLink, VendorCli};
pub use config::{Config, Recording};
pub use console::{ConsoleSettings, LineEnding, Probe, Uboot, encoding};
pub use dirs::Dirs;
pub use environment::Environment;
pub use error::ConfigError;
pub use labgrid::Coordinator;
pub use listing::{Setting, Source};
pub use network::{MAX_JUMPS, SshUrl, adb_address};
pub use policy::{Access, Allow, Arrival, Authority, Buses, Confined, Lists, Local, Refusal, configured_program};
pub use power::{HostCommand, LineSequence, Means, Power, Recipe, Trusted};
pub use pty_server::{LogLevel, PtyServer};
pub use secret::Secret;
pub use sets::SetName;
pub use source::ConfigSource;
pub use target::{Target, TargetError, with_parameters};
pub use toolkit::{ExecTimeouts, log_time};
pub use unlock::{KeyProvider, Psh, PshProfile, UnlockStep};
