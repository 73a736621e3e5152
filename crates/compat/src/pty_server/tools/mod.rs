//! The built-in tools.

// What they share.
mod arguments;
mod built_in;
mod call;
mod group;

// A file for each kind of thing that they reach.
mod files;
mod listener;
mod processes;
mod programs;
mod serial;
mod sockets;

pub use self::programs::UNLISTED;

pub fn all() -> impl Iterator<Item = built_in::BuiltIn> {
    let groups = [processes::tools, sockets::tools, serial::tools, listener::tools, files::tools, programs::tools];
    groups.into_iter().flat_map(|tools| tools())
}
