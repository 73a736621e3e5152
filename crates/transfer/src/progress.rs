//! Reporting how far a transfer has got, and by which method.

use boardhand_dialect::{Conversation, debug, loggable};
use boardhand_session::{Cause, Failure, Method, TransferProgress};
use tokio::time::Instant;

use crate::cancelled;

pub(crate) fn report(c: &Conversation, change: impl FnOnce(&mut TransferProgress)) {
    c.job().update_transfer(change);
}

pub(crate) fn begin_method(c: &Conversation, method: Method) -> Result<(), Failure> {
    debug!("copying by {method}");
    report(c, |progress| {
        (progress.method, progress.bytes, progress.is_compressed) = (Some((method, Instant::now())), 0, false)
    });
    check_interrupted(c)
}

pub(crate) fn check_interrupted(c: &Conversation) -> Result<(), Failure> {
    if c.job().is_interrupted() { Err(cancelled()) } else { Ok(()) }
}

/// Whether another method may succeed where `method` has not. The caller is told why it was not used.
pub(crate) fn may_fall_back(c: &Conversation, method: Method, failure: &Failure) -> bool {
    debug!("{method} has failed ({:?}): {:?}", failure.cause, loggable(failure));
    // These two depend on a program or a network that the next method does without.
    let needs_more = matches!(method, Method::Zmodem | Method::Tftp)
        && matches!(failure.cause, Cause::TransferFailed | Cause::NotAllowed);
    if needs_more {
        report(c, |progress| progress.notes.push(format!("Not by {method}: {}.", failure.message)));
    }
    needs_more || failure.cause == Cause::Unsupported
}

/// Records that both sides have `bytes` with this checksum.
pub(crate) fn report_verified(c: &Conversation, bytes: u64, checksum: Option<String>) {
    debug!("both sides have the same {bytes} bytes");
    report(c, |progress| (progress.bytes, progress.total_bytes, progress.checksum) = (bytes, Some(bytes), checksum));
}
