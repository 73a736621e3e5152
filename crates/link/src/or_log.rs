//! Logging an error that changes nothing else.

use std::fmt::Display;

pub trait OrLog<T> {
    /// The value, if there is one. An error goes to the debug log as "could not `attempt`: error".
    fn or_log(self, attempt: impl Display) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn or_log(self, attempt: impl Display) -> Option<T> {
        self.inspect_err(|error| tracing::debug!("could not {attempt}: {error}")).ok()
    }
}
