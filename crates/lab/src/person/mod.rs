//! What only a person may do, from the command line or the web console. No operation leads here.

pub mod attach;
pub mod doctor;
pub mod recordings;
pub mod saved_log;
pub mod selftest;
pub mod setup;
pub mod token;
