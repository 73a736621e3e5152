//! Console bytes as a log, lines and a screen. Pure: no I/O, runtime or clock.
//!
//! A [`Log`] keeps what a link delivered, addressed by [`Cursor`]. A [`Transcript`] turns any
//! stretch of it into [`Line`]s, a [`Page`] folds those that are redrawn, and an [`Excerpt`] fits
//! them into a reply. A [`Screen`] is the terminal that the same bytes would drive.
//!
//! ```
//! use boardhand_console::{Stamp, Transcript, UTF_8};
//!
//! let mut transcript = Transcript::new(UTF_8, 0);
//! transcript.lift_kernel_lines(Some(Stamp::ZERO));
//! transcript.push(b"\x1b[1mLin[    3.141592] eth0: up\r\nux\x1b[0m\r\n");
//! let lines: Vec<String> = transcript.map(|line| line.text).collect();
//! assert_eq!(lines, ["[    3.141592] eth0: up", "Linux"]);
//! ```

mod chunk;
mod controls;
mod escapes;
mod excerpt;
#[cfg(test)]
mod fuzz;
mod kernel_line;
mod keys;
mod log;
mod log_line;
mod marker;
mod mask;
mod page;
mod returns;
mod row;
mod screen;
mod stamp;
mod transcript;
mod typing;
mod wrap;

pub use chunk::{text_chunk, without_escapes};
pub use controls::with_pictures;
pub use encoding_rs::{Encoding, UTF_8};
pub use escapes::spelt_keys;
pub use excerpt::{Excerpt, Fitted, Omitted};
pub use keys::{KEY_NAMES, key, key_in};
pub use log::{Log, Note};
pub use log_line::{LogForm, LogStart};
pub use marker::{MARKER, SHORT_ID_LENGTH, is_marker, marked_uptime};
pub use mask::{EchoMask, SecretPrefix, Secrets};
pub use page::Page;
pub use row::Row;
pub use screen::{Modes, Screen, ScreenSnapshot, Span};
pub use stamp::{Stamp, find_stamp, has_stamp};
pub use transcript::{Line, LineKind, Rest, Transcript};
pub use typing::is_own_text;

/// A byte offset in everything a session has received.
pub type Cursor = u64;
