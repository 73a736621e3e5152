//! The tools of the servers that boardhand replaces. Each set only translates: it calls the same
//! operations as the native tools, under the same policy.

pub mod hardware;
pub mod pty_server;
pub mod terminal;
pub mod toolkit;
