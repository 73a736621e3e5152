//! Conversations over a session: with a POSIX shell, PowerShell, cmd.exe, a bootloader, a login, a
//! locked shell or a REPL.
//!
//! A [`Console`] starts jobs. Each has one [`Conversation`], over which `route` finds out what is there,
//! `line_editor` types so that no damaged line is entered, and one of the `dialects` follows the answer.

mod baud;
mod buried;
mod console;
mod conversation;
mod dialects;
mod follow;
mod line_editor;
mod lock;
mod log;
mod login;
mod prompt_shape;
mod route;
mod settings;
mod timing;
mod verdict;

pub use baud::find_baud;
pub use boardhand_profile::CommandSet;
pub use console::{Command, Console, Goal, JobContext, LastTold};
pub use conversation::{Conversation, crashed, reset};
pub use dialects::{CommandOutput, Dialect, DialectName, dialect_of, python_literal, run_internal};
pub use line_editor::abandon_line;
pub use lock::{Key, KeySource, Lock, Step};
pub use log::{job_kind, job_session, loggable};
pub use route::{BootPlan, Reset, inquire, reach_prompt, remember_running};
pub use settings::{Credentials, Probe, Settings};
pub use timing::{Delay, FOREVER, RoundTrip, Scaled};

/// What a large public function returns in place of being `async`, which would have every crate that
/// awaits it compile it again.
pub type BoxedStep<'a, T> = std::pin::Pin<Box<dyn Future<Output = Result<T, boardhand_session::Failure>> + Send + 'a>>;

pub const CTRL_C: &[u8] = b"\x03";
const CTRL_D: &[u8] = b"\x04";
const CTRL_U: &[u8] = b"\x15";
/// Erases one character, in a tty and in every line editor.
const BACKSPACE: &[u8] = b"\x7f";
