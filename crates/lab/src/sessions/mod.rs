//! Finding the session that a name stands for, and opening it if need be.

mod auto_host;
mod console_watch;
mod find;
mod halted;
mod recording;
mod settings;
mod start;

pub use self::{
    console_watch::watch_console,
    find::{auto_open, connect, find, target},
    start::{Need, start},
};
pub(crate) use self::{
    console_watch::{open_console, watched_console},
    find::{already_open, check_answers, check_name, check_open, find_even_halted},
    recording::{boot_history, boots_folder, recordings_folder},
    settings::ResolvedSettings,
    start::{start_apart, terminal_size},
};
