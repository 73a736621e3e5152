//! Steps after which the work goes on, whether they succeed or not.

use std::{fmt::Display, time::Duration};

pub trait OrLog<T> {
    /// The value, if there is one. An error goes to the debug log as "could not `attempt`: error".
    fn or_log(self, attempt: impl Display) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn or_log(self, attempt: impl Display) -> Option<T> {
        self.inspect_err(|error| tracing::debug!("could not {attempt}: {error}")).ok()
    }
}

/// Waits until `work` is done or `limit` has passed, for a caller to whom neither is an error.
pub async fn wait_at_most(limit: Duration, work: impl Future) {
    drop(tokio::time::timeout(limit, work).await);
}
