//! What a read answers with.

use std::ops::Range;

use boardhand_api::{Masked, Note, OperationResult, Output, Reply, text::Parts};
use boardhand_console::Cursor;
use schemars::JsonSchema;
use serde::Serialize;
use serde_with::skip_serializing_none;

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct ReadResult {
    #[serde(flatten)]
    pub output: Output,
    /// The file that was written for `save_to`.
    pub saved_to: Option<Masked>,
}

impl OperationResult for ReadResult {
    fn describe(&self, parts: &mut Parts) {
        self.output.describe(parts);
    }
}

impl AsMut<Output> for ReadResult {
    fn as_mut(&mut self) -> &mut Output {
        &mut self.output
    }
}

/// Says that `rest` is still to be read after this page.
pub(super) fn set_rest(reply: &mut Reply<ReadResult>, rest: Range<Cursor>) {
    if !rest.is_empty() {
        let (count, cursor, output) = (rest.end - rest.start, rest.start, &mut reply.result.output);
        (output.omitted, output.omitted_cursor) = (Some(count), Some(cursor));
        reply.notes.push(Note::MoreBytes { count, cursor });
    }
}
