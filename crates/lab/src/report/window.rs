//! A masked copy of a stretch of the log.

use std::ops::Range;

use boardhand_console::{Cursor, Secrets};
use boardhand_session::{LinkState, Session};

/// The log is copied this much at a time, since capture waits meanwhile.
pub(super) const STRIDE: Cursor = 256 * 1024;

#[derive(Default)]
pub(super) struct Window {
    /// What can be taken from it. It holds more on either side, since a secret may lie across an edge.
    pub(super) range: Range<Cursor>,
    first: Cursor,
    bytes: Vec<u8>,
}

impl Window {
    /// As much of `wanted` as is left and is copied at a time.
    pub(super) fn new(session: &Session, secrets: &Secrets, wanted: Range<Cursor>) -> Self {
        let reach = secrets.reach() as Cursor;
        let (range, (first, mut bytes), is_last) = session.with_log(|log| {
            let start = wanted.start.max(log.start());
            // The margins are not worth masking for a few bytes, and the next few are likely to be wanted.
            let end = wanted.end.max(start + reach).min(start + STRIDE).min(log.end());
            (start..end, log.read(start.saturating_sub(reach)..end + reach), end + reach >= log.end())
        });
        if reach > 0 && is_last && may_go_on(session) {
            secrets.mask_unfinished(&mut bytes);
        } else {
            secrets.mask_bytes(&mut bytes);
        }
        Self { range, first, bytes }
    }

    pub(super) fn get(&self, range: Range<Cursor>) -> &[u8] {
        let [start, end] = [range.start, range.end].map(|at| at.saturating_sub(self.first) as usize);
        &self.bytes[start..end]
    }
}

/// Where a secret has begun whose rest may be about to come.
pub(super) fn unfinished_secret(session: &Session, secrets: &Secrets) -> Option<Cursor> {
    let (first, bytes) =
        session.with_log(|log| log.read(log.end().saturating_sub(secrets.reach() as Cursor)..log.end()));
    let begun = secrets.prefix_at_end(&bytes).filter(|begun| !begun.is_harmless() && !begun.is_interrupted)?;
    may_go_on(session).then_some(first + begun.at as Cursor)
}

fn may_go_on(session: &Session) -> bool {
    !matches!(session.snapshot().link, LinkState::Ended { .. })
}
