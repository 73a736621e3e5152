//! The tool sets of the servers that boardhand replaces.

pub mod config;
