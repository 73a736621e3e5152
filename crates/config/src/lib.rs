//! The user's configuration, secrets and policy.
//!
//! A [`ConfigSource`] finds the file and yields the [`Config`] in force, with whatever the user
//! has not trusted already taken out. A [`Target`] is what a caller asks to connect to, and an
//! [`Authority`] decides what that caller may touch. An [`Extension`](extension::Extension) adds the
//! keys and conventions of other programs.

mod board;
mod config;
mod console;
mod debug;
mod dirs;
mod elevation;
mod environment;
mod error;
pub mod extension;
#[cfg(test)]
mod fuzz;
mod labgrid;
mod listing;
mod network;
mod paths;
mod policy;
mod power;
mod read;
mod secret;
mod serial;
mod source;
mod target;
mod trust;
mod unlock;
mod values;

pub use board::{AdbLink, Board, LinkKind, SerialLink, SshLink, SshLogin, TelnetLink, VendorCli};
pub use config::{Config, Recording};
pub use console::{ConsoleSettings, LineEnding, Probe, Uboot, encoding, profile_named};
pub use debug::{Debug, RttLink};
pub use dirs::Dirs;
pub use elevation::Become;
pub use environment::Environment;
pub use error::ConfigError;
pub use labgrid::Coordinator;
pub use listing::{Setting, Source};
pub use network::{MAX_JUMPS, SshUrl, adb_address};
pub use policy::{
    Allow, Allowlist, Authority, BusPolicy, Buses, ConfinedPath, FileAccess, FilePolicy, HostPolicy, Local,
    NetworkPolicy, PendingFile, PermittedFolder, Refusal, configured_program,
};
pub use power::{HostCommand, LineSequence, Power, PowerMethod, Recipe, Trusted};
pub use read::yaml;
pub use secret::Secret;
pub use source::ConfigSource;
pub use target::{Target, TargetError, with_parameters};
pub use unlock::{KeyProvider, Psh, PshProfile, UnlockStep};
