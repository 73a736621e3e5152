//! The tool sets of the four servers that boardhand replaces, with all that only they need.

pub mod config;
mod hardware;
mod pty_server;
mod terminal;
mod toolkit;
