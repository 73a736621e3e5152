//! Conversations over a session: with a POSIX shell, PowerShell, cmd.exe, a bootloader, a login, a
//! locked shell or a REPL.
//!
//! A [`Console`] starts jobs. Each is one `Conversation`, which finds out what is there (`route`), types
//! so that no damaged line is entered (`typing`), and follows the answer in that thing's dialect.
//! A `transfer` copies a file by way of such commands.

mod baud;
mod bootloader;
mod cmd;
mod console;
mod continuation;
mod follow;
mod lock;
mod login;
mod memory;
mod posix;
mod powershell;
mod repl;
mod route;
mod settings;
mod talk;
mod transfer;
mod typing;

pub use baud::find_baud;
pub use console::{Call, Command, Console, Goal, LastTold};
pub use lock::{Key, KeySource, Lock, Step};
pub use route::Reset;
pub use settings::{Credentials, Dialect, DialectName, Probe, Settings};
pub use transfer::{Completion, Order};

const CTRL_C: &[u8] = b"\x03";
const CTRL_D: &[u8] = b"\x04";
const CTRL_U: &[u8] = b"\x15";
/// Erases one character, in a tty and in every line editor.
const RUBOUT: &[u8] = b"\x7f";

const fn ms(milliseconds: u64) -> std::time::Duration {
    std::time::Duration::from_millis(milliseconds)
}
