//! Masked bytes as the lines of a reply.

use boardhand_console::{Cursor, Encoding, Line, Page, Secrets, Transcript};
use boardhand_link::Size;

pub(crate) struct Lines {
    transcript: Transcript,
    page: Page,
    secrets: Secrets,
}

impl Lines {
    /// Control characters stay as they are if `is_exact`, and are otherwise made visible.
    pub(super) fn new(transcript: Transcript, size: Size, secrets: Secrets, is_exact: bool) -> Self {
        let page = Page::new(size.cols, size.rows);
        Self { transcript: transcript.verbatim(), page: if is_exact { page.exact() } else { page }, secrets }
    }

    pub(crate) fn of_recording(encoding: &'static Encoding, size: Size, secrets: Secrets) -> Self {
        Self::new(Transcript::new(encoding, 0).on_screen_of(size.cols), size, secrets, false)
    }

    /// `bytes` start at the cursor `at`.
    pub(crate) fn push(&mut self, at: Cursor, bytes: &[u8], take: &mut impl FnMut(Line)) {
        if at != self.transcript.end() {
            self.transcript.skip_to(at);
        }
        self.transcript.push(bytes);
        self.transcript.by_ref().for_each(|line| self.page.push(line, masking(&self.secrets, take)));
    }

    /// Returns where to go on, which is before any half of a character, and how many states of
    /// progress bars were left out.
    pub(crate) fn finish(mut self, take: &mut impl FnMut(Line)) -> (Cursor, u64) {
        let rest = self.transcript.rest().line;
        let end = rest.end;
        if !rest.text.is_empty() {
            self.page.push(rest, masking(&self.secrets, take));
        }
        (end, self.page.finish(masking(&self.secrets, take)))
    }
}

/// Moves of the cursor can put a secret together from pieces in any order.
fn masking(secrets: &Secrets, take: &mut impl FnMut(Line)) -> impl FnMut(Line) {
    move |mut line| {
        secrets.mask(&mut line.text);
        take(line);
    }
}
