//! Copying a session to disk as it goes on, and reading it back.
//!
//! A [`Recorder`] is one more reader of the log, so a slow disk never holds up capture. It masks
//! what it reads and gives it to a [`Sink`], such as a [`Recording`], which [`export`] converts and
//! a [`Replay`] plays again.

mod calls;
mod disk;
mod export;
mod folder;
mod format;
mod masking;
mod recording;
mod replay;
mod text;
pub(crate) mod timeline;

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use boardhand_console::{Cursor, Note, Secrets};
use boardhand_link::{Size, wait_at_most};
use jiff::Timestamp;
use serde_json::Value;
use tokio::{
    sync::{Notify, oneshot, watch},
    time::sleep,
};

use self::masking::Masker;
pub use self::{
    calls::{CallOutcome, CallSource, RecordedCall, calls, started},
    export::{ExportFormat, Opened, export},
    folder::{Recorded, create, file_name, recorded},
    recording::Recording,
    replay::{Call, Mismatch, Playback, Replay, Splits},
    text::TextLines,
};
use crate::{EventKind, Session, crowd::until_tick, lock};

/// How much of the log is copied at a time, since capture waits meanwhile.
const STRIDE: Cursor = 256 * 1024;
/// A serial line delivers a few bytes at a time, which are not each worth a write.
const GATHER: Duration = Duration::from_millis(100);
/// After this much silence, bytes that were held back as a possible secret are written.
const PAUSE: Duration = Duration::from_millis(250);
/// A stalled disk delays a reply, or an exit, by no more than this.
const MAX_DISK_WAIT: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Received(Vec<u8>),
    Sent(Vec<u8>),
    /// A password or key was sent, up to the next line end.
    Secret,
    /// This many bytes were sent and not kept, such as a file's.
    SentCount(u64),
    Call {
        operation: String,
        arguments: Value,
        /// What its reply names it by.
        id: Option<u64>,
    },
    Reply(CallOutcome),
    /// This many bytes left the log before the disk could take them.
    Lost(u64),
    Note(String),
    /// History shows `text`, or nothing, in place of so many `bytes`, which start so far `back`.
    Shown {
        back: u64,
        bytes: u64,
        text: Option<String>,
    },
    Resize(Size),
    End,
}

/// Takes all that happens on a session, in order and masked. It runs on a thread that may block.
pub trait Sink: Send + 'static {
    /// Where it writes, for people.
    fn place(&self) -> String;

    /// Hands the pieces to the OS before it returns, so that they outlast this process.
    fn write(&mut self, pieces: &[(Timestamp, Piece)]) -> io::Result<()>;
}

pub struct Recorder {
    session: Arc<Session>,
    /// How far the log has been written, and how many replies. It closes when the recorder stops.
    written: watch::Receiver<(Cursor, u64)>,
    hurry: Arc<Notify>,
}

impl Recorder {
    /// Records from the start of the log until the session is closed. A failure becomes an event.
    pub fn start(session: &Arc<Session>, sink: impl Sink, secrets: Arc<Mutex<Secrets>>) -> Self {
        let ((progress, written), hurry) = (watch::channel((0, 0)), Arc::new(Notify::new()));
        let (place, follower) = (sink.place(), Follower::new(session, secrets));
        let (recorded, hurried) = (session.clone(), hurry.clone());
        tokio::spawn(async move {
            if let Err(error) = follower.feed(sink, &progress, &hurried).await {
                let detail = format!("cannot write {place}: {error}; the session goes on unrecorded");
                recorded.change(|capture| capture.post(EventKind::RecordingStopped, detail));
            }
        });
        Self { session: session.clone(), written, hurry }
    }

    /// Waits until what has arrived so far is on disk, so that no reply shows more than a recording.
    pub async fn catch_up(&self) {
        let (end, replies) = {
            let capture = lock(&self.session.capture);
            (if capture.is_closed { Cursor::MAX } else { capture.log.end() }, capture.timeline.replies)
        };
        let is_written = |written: &(Cursor, u64)| written.0 >= end && written.1 >= replies;
        if !is_written(&self.written.borrow()) {
            self.hurry.notify_one();
            wait_at_most(MAX_DISK_WAIT, self.written.clone().wait_for(is_written)).await;
        }
    }
}

struct Follower {
    session: Arc<Session>,
    secrets: Arc<Mutex<Secrets>>,
    masker: Masker<Timestamp>,
    /// Its subscription to the session's timeline.
    wake: Arc<Notify>,
    at: Cursor,
    /// When the bytes at [`at`](Self::at) began to arrive, if the timeline has told.
    read_at: Option<Timestamp>,
    size: Size,
    /// How many of the notes at [`at`](Self::at) have been taken.
    notes_taken: usize,
    replies_taken: u64,
}

impl Follower {
    fn new(session: &Arc<Session>, secrets: Arc<Mutex<Secrets>>) -> Self {
        let (session, size) = (session.clone(), session.size());
        let wake = lock(&session.capture).timeline.subscribe();
        let (masker, at, read_at, notes_taken, replies_taken) = Default::default();
        Self { session, secrets, masker, wake, at, read_at, size, notes_taken, replies_taken }
    }

    async fn feed(
        mut self,
        mut sink: impl Sink,
        written: &watch::Sender<(Cursor, u64)>,
        hurry: &Arc<Notify>,
    ) -> io::Result<()> {
        let (mut changed, mut has_paused) = (self.session.board().changed.subscribe(), false);
        let mut is_hurried = false;
        loop {
            changed.mark_unchanged();
            let (pieces, is_behind) = self.take();
            let pieces = if std::mem::take(&mut has_paused) && pieces.is_empty() {
                self.masker.flush()
            } else {
                let secrets = lock(&self.secrets).clone().also_in(self.session.options().encoding);
                self.masker.mask(pieces, &secrets)
            };
            let has_ended = matches!(pieces.last(), Some((_, Piece::End)));
            let (is_empty, (done, outcome)) = (pieces.is_empty(), oneshot::channel());
            let (mark, written, wakers) =
                ((self.at, self.replies_taken), written.clone(), [self.wake.clone(), hurry.clone()]);
            // This task sleeps on through a write that succeeds.
            let write = move || {
                let result = if is_empty { Ok(()) } else { sink.write(&pieces) };
                match result {
                    Ok(()) => _ = written.send_replace(mark),
                    Err(_) => wakers.iter().for_each(|waker| waker.notify_one()),
                }
                drop(done.send(result.map(|()| sink)));
            };
            if is_empty {
                write();
            } else if is_hurried || is_behind || has_ended {
                tokio::task::spawn_blocking(write);
            } else {
                disk::queue(write);
            }
            if !is_behind && !has_ended {
                tokio::select! {
                    _ = changed.changed() => {}
                    () = self.wake.notified() => {}
                    () = sleep(PAUSE), if self.masker.can_flush() => has_paused = true,
                }
                is_hurried = tokio::select! {
                    () = sleep(until_tick(GATHER)) => false,
                    () = hurry.notified() => true,
                };
            }
            sink = outcome.await.map_err(io::Error::other)??;
            if has_ended {
                return Ok(());
            }
        }
    }

    /// What is new, not yet masked, and whether there is more.
    fn take(&mut self) -> (Vec<(Timestamp, Piece)>, bool) {
        let mut capture = lock(&self.session.capture);
        let log = &capture.log;
        let start = self.at.max(log.start());
        let (_, bytes) = log.read(start..start + STRIDE);
        let end = start + bytes.len() as Cursor;
        let is_behind = end < log.end();
        // Notes with a length come by way of the timeline, since they are made after their bytes.
        let notes: Vec<_> = log.notes(self.at..end + 1).into_iter().filter(|note| note.range.is_empty()).collect();
        let (size, has_ended) = (capture.size, capture.is_closed && !is_behind);
        let moments = capture.timeline.take(&self.wake, end);
        if !is_behind {
            self.replies_taken = capture.timeline.replies;
        }
        drop(capture);

        // What has no time of its own gets that of the next moment, so that times never go back.
        let now = Timestamp::now();
        let time_at = |cursor| moments.get(moments.partition_point(|it| it.cursor < cursor)).map_or(now, |it| it.at);
        let first_at = self.read_at.filter(|_| moments.first().is_none_or(|it| it.cursor > start) && start < end);
        let first_at = first_at.unwrap_or(time_at(0));
        let mut pieces = Vec::from_iter((start > self.at).then(|| (first_at, Piece::Lost(start - self.at))));
        pieces.extend((std::mem::replace(&mut self.size, size) != size).then_some((first_at, Piece::Resize(size))));
        let note = |Note { range, text, .. }: &Note| {
            (range.start, time_at(range.start), Some(Piece::Note(text.clone().unwrap_or_default())))
        };
        let mut between = Vec::from_iter(notes.iter().skip(self.notes_taken).map(note));
        between.extend(moments.into_iter().map(|moment| (moment.cursor, moment.at, moment.piece)));
        between.push((end, now, has_ended.then_some(Piece::End)));
        between.sort_by_key(|(cursor, ..)| *cursor);
        let (mut from, last) = (0, between.len() - 1);
        for (index, (cursor, at, piece)) in between.into_iter().enumerate() {
            let upto = cursor.saturating_sub(start) as usize;
            pieces
                .extend((upto > from).then(|| (self.read_at.unwrap_or(at), Piece::Received(bytes[from..upto].into()))));
            from = upto;
            match piece {
                Some(piece) => pieces.push((at, piece)),
                None if index < last => self.read_at = Some(at),
                None => {}
            }
        }
        self.at = end;
        self.notes_taken = notes.iter().filter(|note| note.range.start == end).count();
        (pieces, is_behind)
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        lock(&self.session.capture).timeline.unsubscribe(&self.wake);
    }
}
