//! What is known of each kind of console, as data. Pure: no I/O, runtime or clock.
//!
//! A [`Profile`] describes one kind. [`Profiles`] holds the built-in ones and the user's, and a
//! [`Recognizer`] tells from a console's lines which of them is there, and when it restarts.
//!
//! ```
//! use boardhand_profile::Recognizer;
//!
//! let mut recognizer = Recognizer::default();
//! assert!(recognizer.line("NuttShell (NSH) NuttX-12.4.0").is_some());
//! assert_eq!(recognizer.profile().unwrap().line_limit, Some(78));
//! ```

mod built_in;
#[cfg(test)]
mod fuzz;
mod log_form;
mod patterns;
mod profile;
mod profiles;
mod recognizer;

pub use built_in::BUILT_IN;
pub use patterns::Patterns;
pub use profile::{CommandSet, Language, Profile, ProfileDialect, Stage};
pub use profiles::Profiles;
pub use recognizer::Recognizer;
