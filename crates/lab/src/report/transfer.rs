//! The reply about a transfer. Its own commands stay in the log, and what the kernel said meanwhile rides along.

use boardhand_console::Excerpt;
use boardhand_session::{Outcome, Progress, TransferProgress};
use tokio::time::Instant;

use super::job::last_shown;
use crate::{Reply, Status, TransferInfo, entry::Entry, lab::Visit};

pub(super) const RUNNING: &str = "console_wait follows the transfer, and console_control interrupt cancels it.";

impl From<&TransferProgress> for TransferInfo {
    fn from(tally: &TransferProgress) -> Self {
        let elapsed = tally.ended_at.unwrap_or_else(Instant::now) - tally.started_at;
        let left = tally.total_bytes.filter(|_| tally.ended_at.is_none() && tally.bytes > 0);
        let remaining = left.zip(tally.method).map(|(total, (_, since))| {
            since.elapsed().as_millis() * u128::from(total.saturating_sub(tally.bytes)) / u128::from(tally.bytes)
        });
        Self {
            direction: tally.direction,
            method: tally.method.map(|(method, _)| method),
            local: tally.local.clone(),
            remote: tally.remote.clone(),
            bytes: tally.bytes,
            total_bytes: tally.total_bytes,
            elapsed_ms: elapsed.as_millis() as u64,
            bytes_per_second: (tally.bytes as f64 / elapsed.as_secs_f64()) as u64,
            remaining_ms: remaining.map(|ms| ms as u64),
            compressed: tally.is_compressed,
            retries: tally.retries,
            checksum: tally.checksum.clone(),
        }
    }
}

impl Visit<'_> {
    pub(super) fn show_transfer(
        &self,
        entry: &Entry,
        progress: &Progress,
        tally: &TransferProgress,
        reply: &mut Reply,
    ) {
        let (mut reading, unread) = (self.reading(entry), entry.unread(self.caller));
        let end = entry.session().snapshot().end;
        let is_lost = matches!(reply.status, Some(Status::Crashed | Status::Timeout | Status::NeedsInput));
        if is_lost || (matches!(progress.outcome, Some(Outcome::Failed(_))) && progress.committed_at.is_none()) {
            reply.last_shown = Some(last_shown(&mut reading, end)).filter(|text| !text.is_empty());
        }
        let Some(start) = tally.console_cursor else { return };
        let mut kernel = self.show_earlier(entry, unread..start, Excerpt::new(self.budget() / 2), reply);
        let end = reading.lines(unread.max(start)..end, reading.every_kernel_line(), |line| {
            if line.is_kernel() {
                kernel.push(line);
            }
        });
        reply.kernel = kernel.finish().text.lines().map(Into::into).collect();
        entry.has_read(self.caller, end);
    }
}
