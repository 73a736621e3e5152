//! The debug log of a job.
//!
//! Secrets are masked in each line, but a piece of one would not be recognised. So log a command only
//! whole and masked, a part of one only by its length, and a board's text only as whole lines with `{:?}`.

use std::sync::Arc;

use boardhand_session::{Cause, Failure, JobKind, Session};

use crate::dialects::BOARD_SAID;

tokio::task_local! {
    static JOB: (Arc<Session>, JobKind);
}

/// `tracing::debug!` with the running job's session and kind as fields. boardhand's log ignores spans.
#[macro_export]
macro_rules! debug {
    ($($message:tt)+) => {
        tracing::debug!(session = $crate::job_session(), job = $crate::job_kind(), $($message)+)
    };
}

pub(crate) fn in_job<F: Future>(session: Arc<Session>, kind: JobKind, work: F) -> impl Future<Output = F::Output> {
    JOB.scope((session, kind), work)
}

#[doc(hidden)]
pub fn job_session() -> String {
    JOB.try_with(|(session, _)| session.name().to_owned()).unwrap_or_default()
}

#[doc(hidden)]
pub fn job_kind() -> String {
    JOB.try_with(|(_, kind)| format!("{kind:?}")).unwrap_or_default()
}

/// A failure's message without any part that may quote a piece of a secret.
pub fn loggable(failure: &Failure) -> &str {
    match failure.cause {
        Cause::DamagedLine | Cause::InvalidCommand | Cause::KeyUnavailable => "see the reply",
        _ => failure.message.split(BOARD_SAID).next().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialects::CommandOutput;

    #[test]
    fn text_that_was_cut_short_is_not_logged() {
        let output = CommandOutput { exit_code: Some(1), lines: vec!["bad token hunt".into()] };
        assert_eq!(loggable(&output.explain(Cause::TransferFailed, "the copy failed")), "the copy failed");
        assert!(!loggable(&Failure::new(Cause::DamagedLine, "after `login hunt`")).contains("hunt"));
    }
}
