//! The reply about a transfer. Its own commands stay in the log, and what the kernel said meanwhile rides along.

use boardhand_api::{FolderInfo, JobReport, Masked, NamesInfo, Reply, Status, TransferInfo};
use boardhand_console::Excerpt;
use boardhand_session::{Names, Outcome, Progress, TransferProgress};
use tokio::time::Instant;

use super::reporter::Reporter;

impl Reporter<'_> {
    pub(super) fn transfer_info(&self, transfer: &TransferProgress) -> TransferInfo {
        let elapsed = transfer.ended_at.unwrap_or_else(Instant::now) - transfer.started_at;
        let left = transfer.total_bytes.filter(|_| transfer.ended_at.is_none() && transfer.bytes > 0);
        let remaining = left.zip(transfer.method).map(|(total, (_, since))| {
            since.elapsed().as_millis() * u128::from(total.saturating_sub(transfer.bytes)) / u128::from(transfer.bytes)
        });
        let names = |Names { count, first }: &Names| NamesInfo {
            count: *count,
            names: Masked::each(first.clone(), &self.secrets),
        };
        TransferInfo {
            direction: transfer.direction,
            method: transfer.method.map(|(method, _)| method),
            local: Masked::new(transfer.local.clone(), &self.secrets),
            remote: Masked::new(transfer.remote.clone(), &self.secrets),
            bytes: transfer.bytes,
            total_bytes: transfer.total_bytes,
            elapsed_ms: elapsed.as_millis() as u64,
            bytes_per_second: (transfer.bytes as f64 / elapsed.as_secs_f64()) as u64,
            remaining_ms: remaining.map(|ms| ms as u64),
            compressed: transfer.is_compressed,
            retries: transfer.retries,
            checksum: transfer.checksum.clone(),
            delta_bytes: transfer.delta_bytes,
            baud: transfer.baud,
            folder: transfer.changes.as_ref().filter(|_| transfer.ended_at.is_some()).map(|changes| FolderInfo {
                created: names(&changes.created),
                updated: names(&changes.updated),
                deleted: names(&changes.deleted),
                failed: names(&changes.failed),
                unchanged: changes.unchanged,
            }),
        }
    }

    pub(super) fn show_transfer(&self, progress: &Progress, transfer: &TransferProgress, reply: &mut Reply<JobReport>) {
        let (mut reader, unread) = (self.reader(), self.entry.unread(self.caller));
        let end = self.entry.session().snapshot().end;
        let is_lost = matches!(reply.status, Some(Status::Crashed | Status::Timeout | Status::NeedsInput));
        if is_lost || (matches!(progress.outcome, Some(Outcome::Failed(_))) && progress.committed_at.is_none()) {
            reply.result.job.last_shown = self.last_shown(end);
        }
        let has_failed_names = reply.result.transfer.iter().flat_map(|it| &it.folder).any(|it| it.failed.count > 0);
        if let Some(error) = reply.error.as_mut().filter(|_| has_failed_names) {
            error.hint = "Mend or exclude those names. A repeated call sends only what still differs.".into();
        }
        let Some(start) = transfer.console_cursor else { return };
        let mut kernel = self.show_earlier(unread..start, Excerpt::new(self.caller.output_chars() / 2), reply);
        let end = reader.lines(unread.max(start)..end, &reader.every_log_line(), |line| {
            if line.is_kernel() {
                kernel.push(line);
            }
        });
        reply.kernel = Masked::lines(&kernel.finish().text, &self.secrets);
        self.entry.mark_read(self.caller, end);
    }
}
