//! From a target to an endpoint, under the caller's policy. Each kind of link has a file.

mod adb;
mod endpoint;
mod farm;
mod guard;
mod program;
mod serial;
mod server;
mod socket;
mod ssh;

pub use self::{adb::adb, endpoint::origin, guard::address_guard, program::has_powershell};
pub(crate) use self::{
    endpoint::{endpoint, found_ssh},
    farm::farm,
    guard::forbidden,
    server::{host_program, is_emulated, server_setup},
};
