//! Copying a session's log to disk as it grows.
//!
//! A [`Recorder`] is one more reader of the log, so a slow disk never holds up capture. It feeds a
//! [`Tape`]: a [`Recording`], which keeps every byte, or a [`TextLog`] for people.

mod export;
mod folder;
mod format;
mod masking;
mod recording;
mod text_log;

use std::{
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use boardhand_console::{Cursor, Secrets};
use boardhand_link::Size;
use jiff::Timestamp;
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use self::masking::Masking;
pub use self::{
    export::{ExportFormat, export},
    folder::{Recorded, create, file_name, recorded},
    recording::Recording,
    text_log::TextLog,
};
use crate::{EventKind, Session, lock};

/// How much of the log is copied at a time, since capture waits meanwhile.
const STRIDE: Cursor = 256 * 1024;
/// A serial line delivers a few bytes at a time, which are not each worth a write.
const GATHER: Duration = Duration::from_millis(100);
const PAUSE: Duration = Duration::from_millis(250);
/// A stalled disk delays a reply, or an exit, by no more than this.
const PATIENCE: Duration = Duration::from_millis(200);

pub enum Piece {
    Bytes(Vec<u8>),
    /// This many bytes left the log before the disk could take them.
    Lost(u64),
    Note(String),
    Resize(Size),
    End,
}

pub trait Tape: Send + 'static {
    /// Where it writes, for people.
    fn place(&self) -> String;

    /// Hands the pieces to the OS before it returns, so that they outlast this process.
    fn write(&mut self, at: Timestamp, pieces: &[Piece]) -> io::Result<()>;
}

pub struct Recorder {
    session: Arc<Session>,
    /// How far the log has been written. It closes when the recorder stops.
    written: watch::Receiver<Cursor>,
    hurry: Arc<Notify>,
}

impl Recorder {
    /// Records from the start of the log until the session is closed. A failure becomes an event.
    pub fn start(session: &Arc<Session>, tape: impl Tape, secrets: Arc<Mutex<Secrets>>) -> Self {
        let ((progress, written), hurry) = (watch::channel(0), Arc::new(Notify::new()));
        let (place, follower) = (tape.place(), Follower::new(session, secrets));
        let (recorded, hurried) = (session.clone(), hurry.clone());
        tokio::spawn(async move {
            if let Err(error) = follower.feed(tape, &progress, &hurried).await {
                let detail = format!("cannot write {place}: {error}; the session goes on unrecorded");
                recorded.change(|capture| capture.post(EventKind::RecordingStopped, detail));
            }
        });
        Self { session: session.clone(), written, hurry }
    }

    /// Waits until what has arrived so far is on disk, so that no reply shows more than a recording.
    pub async fn catch_up(&self) {
        let end = {
            let capture = lock(&self.session.capture);
            if capture.is_closed { Cursor::MAX } else { capture.log.end() }
        };
        if *self.written.borrow() < end {
            self.hurry.notify_one();
            timeout(PATIENCE, self.written.clone().wait_for(|written| *written >= end)).await.ok();
        }
    }
}

struct Follower {
    session: Arc<Session>,
    secrets: Arc<Mutex<Secrets>>,
    masking: Masking,
    at: Cursor,
    size: Size,
    /// How many of the notes at [`at`](Self::at) have been taken.
    notes_taken: usize,
}

impl Follower {
    fn new(session: &Arc<Session>, secrets: Arc<Mutex<Secrets>>) -> Self {
        let (session, size) = (session.clone(), session.size());
        Self { session, secrets, masking: Masking::default(), at: 0, size, notes_taken: 0 }
    }

    async fn feed(mut self, mut tape: impl Tape, written: &watch::Sender<Cursor>, hurry: &Notify) -> io::Result<()> {
        let (mut changed, mut has_paused) = (self.session.board().changed.subscribe(), false);
        loop {
            changed.mark_unchanged();
            let (at, pieces, is_behind) = self.take(std::mem::take(&mut has_paused));
            let has_ended = matches!(pieces.last(), Some(Piece::End));
            if !pieces.is_empty() {
                tape = tokio::task::spawn_blocking(move || tape.write(at, &pieces).map(|()| tape)).await??;
            }
            written.send_replace(self.at);
            if has_ended {
                return Ok(());
            }
            if !is_behind {
                tokio::select! {
                    _ = changed.changed() => {}
                    () = sleep(PAUSE), if self.masking.holds_little() => has_paused = true,
                }
                tokio::select! {
                    () = sleep(GATHER) => {}
                    () = hurry.notified() => {}
                }
            }
        }
    }

    /// What is new, when it came, and whether there is more.
    fn take(&mut self, has_paused: bool) -> (Timestamp, Vec<Piece>, bool) {
        let capture = lock(&self.session.capture);
        let log = &capture.log;
        let start = self.at.max(log.start());
        let (_, bytes) = log.read(start..start + STRIDE);
        let end = start + bytes.len() as Cursor;
        let is_behind = end < log.end();
        let arrived = log.time_at(start).filter(|_| is_behind).and_then(|ms| Timestamp::from_millisecond(ms).ok());
        // Those with a length stand for our own typing, which a recording keeps as it was.
        let notes: Vec<_> = log.notes(self.at..end + 1).into_iter().filter(|note| note.range.is_empty()).collect();
        let (size, has_ended) = (capture.size, capture.is_closed && !is_behind);
        drop(capture);

        let secrets = lock(&self.secrets).clone().also_in(self.session.options().encoding);
        let mut pieces = Vec::from_iter((start > self.at).then(|| Piece::Lost(start - self.at)));
        pieces.extend((std::mem::replace(&mut self.size, size) != size).then_some(Piece::Resize(size)));
        let mut from = 0;
        for note in notes.iter().skip(self.notes_taken) {
            let upto = note.range.start.saturating_sub(start) as usize;
            pieces.extend(self.masking.push(&bytes[from..upto], &secrets).map(Piece::Bytes));
            let mut text = note.text.clone().unwrap_or_default();
            secrets.mask(&mut text);
            pieces.push(Piece::Note(text));
            from = upto;
        }
        pieces.extend(self.masking.push(&bytes[from..], &secrets).map(Piece::Bytes));
        if has_ended || (has_paused && bytes.is_empty()) {
            pieces.extend(self.masking.release().map(Piece::Bytes));
        }
        pieces.extend(has_ended.then_some(Piece::End));
        self.at = end;
        self.notes_taken = notes.iter().filter(|note| note.range.start == end).count();
        (arrived.unwrap_or_else(Timestamp::now), pieces, is_behind)
    }
}
