//! What the log lacks for a recording: when its bytes arrived, and what was sent and called between them.
//!
//! Passwords are taken out here, before anything is queued. They are recognised by when they are
//! typed, since one like `root` cannot be recognised by its text.

use std::{collections::VecDeque, ops::Range, sync::Arc, time::Duration};

use boardhand_console::Cursor;
use boardhand_triage::Prompt;
use jiff::Timestamp;
use serde_json::Value;
use tokio::{sync::Notify, time::Instant};

use super::{CallOutcome, Piece};

/// Reads within this time of one another are recorded as one. No dialect times a shorter pause.
const READ_STEP: Duration = Duration::from_millis(10);
/// A longer write is only counted, so that it does not push a board's history out of its room.
const MAX_SENT_BYTES: usize = 16 * 1024;
/// An entry has to fit into the smallest part of a recording.
const MAX_SHOWN_BYTES: usize = 1024;
/// How much waits for a slow disk.
const MAX_QUEUED_BYTES: usize = 4 << 20;
/// Enter in both forms, and Ctrl-C.
pub(super) const LINE_ENDS: [u8; 3] = [b'\r', b'\n', 0x03];

/// Arguments that are never recorded. Raw input is among them because a secret may come one byte a
/// call; the record of what was sent has it, masked as a stream.
const BLANKED_ARGUMENTS: [&str; 10] =
    ["secret", "key", "password", "passphrase", "env", "text", "hex", "keys", "data", "input"];
const BLANK: &str = "***";

/// Something that happened when the log ended at `cursor`.
pub(super) struct Moment {
    pub(super) cursor: Cursor,
    pub(super) at: Timestamp,
    /// `None` for the arrival of the log's next bytes.
    pub(super) piece: Option<Piece>,
    queued_bytes: usize,
}

/// The moments that one recorder has not taken yet.
struct Queue {
    /// Wakes the recorder, and tells its queue from the others.
    wake: Arc<Notify>,
    moments: VecDeque<Moment>,
    bytes: usize,
    has_overflowed: bool,
}

/// It does nothing while the session has no recorder.
#[derive(Default)]
pub(crate) struct Timeline {
    queues: Vec<Queue>,
    /// When the last moment was, if it was a read.
    read_at: Option<Instant>,
    passwords: PasswordFilter,
    calls: u64,
    pub(super) replies: u64,
}

/// The console at the time of a write.
pub(crate) struct Write<'a> {
    pub(crate) bytes: &'a [u8],
    /// How many writes came before it on this connection.
    pub(crate) number: u64,
    pub(crate) prompt: Option<Prompt>,
    pub(crate) line_start: Cursor,
    /// Only its length is to be recorded.
    pub(crate) is_counted: bool,
}

impl Timeline {
    pub(crate) fn is_recorded(&self) -> bool {
        !self.queues.is_empty()
    }

    pub(super) fn subscribe(&mut self) -> Arc<Notify> {
        let wake = Arc::<Notify>::default();
        self.queues.push(Queue { wake: wake.clone(), moments: VecDeque::new(), bytes: 0, has_overflowed: false });
        self.read_at = None;
        wake
    }

    pub(super) fn unsubscribe(&mut self, wake: &Arc<Notify>) {
        self.queues.retain(|queue| !Arc::ptr_eq(&queue.wake, wake));
    }

    /// The subscriber's moments up to the cursor `end`.
    pub(super) fn take(&mut self, wake: &Arc<Notify>, end: Cursor) -> Vec<Moment> {
        let Some(queue) = self.queues.iter_mut().find(|queue| Arc::ptr_eq(&queue.wake, wake)) else {
            return Vec::new();
        };
        let mut moments = Vec::from_iter(queue.moments.drain(..queue.moments.partition_point(|it| it.cursor <= end)));
        queue.bytes -= moments.iter().map(|moment| moment.queued_bytes).sum::<usize>();
        if std::mem::take(&mut queue.has_overflowed) {
            let note = Piece::Note("[boardhand: some of what was sent or called was not recorded]".into());
            moments.push(Moment { cursor: end, at: Timestamp::now(), piece: Some(note), queued_bytes: 0 });
        }
        moments
    }

    pub(crate) fn read(&mut self, cursor: Cursor, now: Instant) {
        if self.is_recorded() && self.read_at.is_none_or(|last| now - last >= READ_STEP) {
            self.push(cursor, None, 0);
            self.read_at = Some(now);
        }
    }

    pub(crate) fn sent(&mut self, cursor: Cursor, write: Write) {
        let (length, is_counted) = (write.bytes.len(), write.is_counted);
        // Also for a write that is only counted, since it may end a password's line.
        let pieces = self.passwords.filter(write);
        if is_counted || length > MAX_SENT_BYTES {
            return self.count_sent(cursor, length);
        }
        for piece in pieces {
            let bytes = if let Piece::Sent(bytes) = &piece { bytes.len() } else { 0 };
            self.push(cursor, Some(piece), bytes);
        }
    }

    /// Records only that so many bytes were sent.
    fn count_sent(&mut self, cursor: Cursor, bytes: usize) {
        for queue in &mut self.queues {
            match queue.moments.back_mut() {
                Some(Moment { piece: Some(Piece::SentCount(count)), .. }) => *count += bytes as u64,
                _ => queue.push(cursor, Some(Piece::SentCount(bytes as u64)), 0),
            }
        }
    }

    /// Returns the call's id.
    pub(crate) fn call(
        &mut self,
        cursor: Cursor,
        operation: &str,
        mut arguments: Value,
        prompt: Option<Prompt>,
    ) -> u64 {
        blank(&mut arguments, prompt == Some(Prompt::Password));
        let bytes = arguments.to_string().len();
        self.calls += 1;
        self.push(cursor, Some(Piece::Call { operation: operation.into(), arguments, id: Some(self.calls) }), bytes);
        self.calls
    }

    /// History shows `text` in place of `range`, as has turned out when the log ends at `cursor`.
    pub(crate) fn shown(&mut self, cursor: Cursor, range: &Range<Cursor>, text: Option<&str>) {
        if self.is_recorded() && !range.is_empty() {
            let (back, bytes) = (cursor.saturating_sub(range.start), range.end - range.start);
            let text = text.map(|text| text[..text.floor_char_boundary(MAX_SHOWN_BYTES)].to_owned());
            let queued_bytes = text.as_ref().map_or(0, String::len);
            self.push(cursor, Some(Piece::Shown { back, bytes, text }), queued_bytes);
        }
    }

    pub(crate) fn reply(&mut self, cursor: Cursor, outcome: CallOutcome) {
        self.replies += 1;
        self.push(cursor, Some(Piece::Reply(outcome)), 0);
    }

    /// `secret` is about to be typed, in the writes from `next_write` on.
    pub(crate) fn expect_secret(&mut self, secret: &[u8], next_write: u64) {
        let lines = 1 + secret.iter().filter(|byte| LINE_ENDS.contains(byte)).count();
        self.passwords.hidden_lines = self.passwords.hidden_lines.max(lines);
        self.passwords.first_write = next_write;
    }

    pub(crate) fn connect(&mut self) {
        self.passwords = PasswordFilter::default();
    }

    fn push(&mut self, cursor: Cursor, piece: Option<Piece>, bytes: usize) {
        self.read_at = None;
        self.queues.iter_mut().for_each(|queue| queue.push(cursor, piece.clone(), bytes));
    }
}

impl Queue {
    fn push(&mut self, cursor: Cursor, piece: Option<Piece>, bytes: usize) {
        if self.bytes > MAX_QUEUED_BYTES {
            self.has_overflowed |= piece.is_some();
            return;
        }
        if piece.is_some() {
            self.wake.notify_one();
        }
        let queued_bytes = size_of::<Moment>() + bytes;
        self.bytes += queued_bytes;
        self.moments.push_back(Moment { cursor, at: Timestamp::now(), piece, queued_bytes });
    }
}

/// Drops the arguments that were not given, and blanks those that may be secret. At a password
/// prompt a command may be one too.
fn blank(value: &mut Value, is_at_password: bool) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            for (name, value) in fields {
                if BLANKED_ARGUMENTS.contains(&name.as_str()) || (is_at_password && name == "command") {
                    *value = BLANK.into();
                } else {
                    blank(value, is_at_password);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| blank(item, is_at_password)),
        _ => {}
    }
}

/// The text of each line in `bytes`, and the byte that ends it, if one does.
pub(super) fn lines(bytes: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let lines = bytes.split_inclusive(|byte| LINE_ENDS.contains(byte));
    lines.map(|line| line.split_at(line.len() - usize::from(line.last().is_some_and(|last| LINE_ENDS.contains(last)))))
}

/// Replaces each line that may be a password with one [`Piece::Secret`], which does not tell its length.
#[derive(Default)]
struct PasswordFilter {
    /// How many lines are still to be hidden, counting the line ends of the writes from `first_write` on.
    hidden_lines: usize,
    first_write: u64,
    /// Where the login prompt starts at which a name is being typed, or has just been entered.
    login_at: Option<Cursor>,
    is_name_entered: bool,
    /// Whether the open line has its [`Piece::Secret`] already.
    is_in_secret: bool,
}

impl PasswordFilter {
    fn filter(&mut self, Write { bytes, number, prompt, line_start, .. }: Write) -> Vec<Piece> {
        if prompt.is_some() && self.login_at != Some(line_start) {
            (self.login_at, self.is_name_entered) = ((prompt == Some(Prompt::Login)).then_some(line_start), false);
        }
        let mut pieces = Vec::new();
        for (text, end) in lines(bytes) {
            // The line after a user's name may be the password, typed ahead of its prompt.
            if !text.is_empty() && (prompt == Some(Prompt::Password) || self.is_name_entered) {
                self.hidden_lines = self.hidden_lines.max(1);
                (self.login_at, self.is_name_entered) = (None, false);
            }
            let is_hidden = self.hidden_lines > 0 && !text.is_empty();
            if is_hidden && !std::mem::replace(&mut self.is_in_secret, true) {
                pieces.push(Piece::Secret);
            }
            let shown = if is_hidden { end.to_vec() } else { [text, end].concat() };
            match pieces.last_mut() {
                Some(Piece::Sent(earlier)) => earlier.extend(shown),
                _ => pieces.extend((!shown.is_empty()).then_some(Piece::Sent(shown))),
            }
            if !end.is_empty() {
                self.hidden_lines = self.hidden_lines.saturating_sub(usize::from(number >= self.first_write));
                (self.is_name_entered, self.is_in_secret) = (self.login_at.is_some(), false);
            }
        }
        pieces
    }
}

#[cfg(test)]
mod tests {
    use Prompt::{Login, Password, Shell};
    use serde_json::json;

    use super::*;

    /// Each write has the prompt that shows, and where its line starts.
    fn recorded(mut timeline: Timeline, writes: &[(&str, Option<Prompt>, Cursor)]) -> String {
        let wake = timeline.subscribe();
        for (number, &(text, prompt, line_start)) in (0..).zip(writes) {
            timeline.sent(0, Write { bytes: text.as_bytes(), number, prompt, line_start, is_counted: false });
        }
        let show = |moment: Moment| match moment.piece {
            Some(Piece::Sent(bytes)) => String::from_utf8(bytes).unwrap(),
            Some(Piece::Secret) => "<secret>".into(),
            other => format!("<{other:?}>"),
        };
        timeline.take(&wake, 0).into_iter().map(show).collect()
    }

    #[test]
    fn a_line_begun_at_a_password_prompt_is_hidden_to_its_end() {
        let writes = [("r", Some(Password), 0), ("o", None, 0), ("ot\r", None, 0), ("ls\r", Some(Shell), 9)];
        assert_eq!(recorded(Timeline::default(), &writes), "<secret>\rls\r");
    }

    #[test]
    fn a_password_typed_ahead_of_its_prompt_is_hidden() {
        let at_once = [("me\r\npass\r\nls\r\n", Some(Login), 0)];
        assert_eq!(recorded(Timeline::default(), &at_once), "me\r\n<secret>\r\nls\r\n");
        let before_any_echo = [("me\r", Some(Login), 0), ("pass\r", Some(Login), 0)];
        assert_eq!(recorded(Timeline::default(), &before_any_echo), "me\r<secret>\r");
        let with_no_password = [("me", Some(Login), 0), ("\r", None, 0), ("ls\r", Some(Shell), 9)];
        assert_eq!(recorded(Timeline::default(), &with_no_password), "me\rls\r");
    }

    #[test]
    fn an_announced_secret_is_hidden_at_any_prompt_and_behind_earlier_writes() {
        let mut timeline = Timeline::default();
        timeline.expect_secret(b"two\nlines", 1);
        let writes = [("\r", None, 0), ("two\nl", None, 0), ("ines", None, 0), ("\rls", None, 0)];
        assert_eq!(recorded(timeline, &writes), "\r<secret>\n<secret>\rls");
    }

    #[test]
    fn long_writes_are_only_counted_and_a_stalled_recorder_gets_a_bounded_queue() {
        let long = "x".repeat(MAX_SENT_BYTES + 1);
        let counted = format!("<Some(SentCount({}))>", 2 * long.len());
        assert_eq!(recorded(Timeline::default(), &[(long.as_str(), None, 0); 2]), counted);
        let kept = recorded(Timeline::default(), &[(&long[1..], None, 0); 1000]);
        assert!(kept.len() < MAX_QUEUED_BYTES + 2 * MAX_SENT_BYTES && kept.contains("was not recorded"));
    }

    #[test]
    fn arguments_that_may_be_secret_are_blanked() {
        let given = json!({"command": "pass", "steps": [{"text": "p"}], "key": "k", "secret": null, "enter": true});
        for (is_at_password, command) in [(false, "pass"), (true, BLANK)] {
            let mut arguments = given.clone();
            blank(&mut arguments, is_at_password);
            assert_eq!(arguments, json!({"command": command, "steps": [{"text": BLANK}], "key": BLANK, "enter": true}));
        }
    }
}
