//! What a person sees of a session. A view is one more reader of the log, so it never holds up capture.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use boardhand_console::{Cursor, Note, Secrets};
use boardhand_link::Size;
use encoding_rs::Decoder;
use serde::Serialize;
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep_until},
};

use crate::{Session, lock};

const STRIDE: Cursor = 32 * 1024;
/// The beginning of a secret waits for its rest until the console has paused for this long.
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ViewUpdate {
    /// With the board's escape sequences, for a terminal. `cursor` is where it ends.
    Output {
        text: String,
        cursor: Cursor,
    },
    /// The viewer was too slow for this much.
    Missed {
        bytes: u64,
    },
    Size {
        cols: u16,
        rows: u16,
    },
    Notice {
        text: String,
    },
    Taken {
        is_taken: bool,
    },
}

pub struct View {
    session: Arc<Session>,
    secrets: Arc<Mutex<Secrets>>,
    changed: watch::Receiver<()>,
    notices: (mpsc::UnboundedSender<ViewUpdate>, mpsc::UnboundedReceiver<ViewUpdate>),
    pending: VecDeque<ViewUpdate>,
    decoder: Decoder,
    at: Cursor,
    /// How many of the log's notes at [`at`](Self::at) have been shown.
    notes_shown: usize,
    size: Option<Size>,
    why_down: Option<String>,
    /// Until when the beginning of a secret is held back.
    held_until: Option<Instant>,
}

impl View {
    /// Starts with the last `history_bytes` or so.
    pub fn new(session: &Arc<Session>, history_bytes: u64, secrets: Arc<Mutex<Secrets>>) -> Self {
        let (start, bytes) = session.with_log(|log| log.read(log.end().saturating_sub(history_bytes)..log.end()));
        // Not in the middle of a character or an escape sequence.
        let line = bytes.iter().position(|byte| *byte == b'\n').filter(|_| start > 0).map_or(0, |at| at + 1);
        Self {
            session: session.clone(),
            secrets,
            changed: session.board().changed.subscribe(),
            notices: mpsc::unbounded_channel(),
            pending: VecDeque::new(),
            decoder: session.options().encoding.new_decoder_without_bom_handling(),
            at: start + line as Cursor,
            notes_shown: 0,
            size: None,
            why_down: None,
            held_until: None,
        }
    }

    pub(super) fn update_sender(&self) -> mpsc::UnboundedSender<ViewUpdate> {
        self.notices.0.clone()
    }

    /// `None` once the session has ended or is closed. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Option<ViewUpdate> {
        loop {
            if let Some(update) = self.pending.pop_front().or_else(|| self.notices.1.try_recv().ok()) {
                return Some(update);
            }
            self.changed.mark_unchanged();
            let before = self.at;
            let is_over = self.look();
            if self.pending.is_empty() && self.at == before {
                if is_over {
                    return None;
                }
                tokio::select! {
                    update = self.notices.1.recv() => return update,
                    _ = self.changed.changed() => {}
                    () = sleep_until(self.held_until.unwrap_or_else(Instant::now)), if self.held_until.is_some() => {}
                }
            }
        }
    }

    /// Queues what is new. Returns whether the session has ended or is closed.
    fn look(&mut self) -> bool {
        let secrets = lock(&self.secrets).clone().also_in(self.session.options().encoding);
        let capture = lock(&self.session.capture);
        let log = &capture.log;
        let start = self.at.max(log.start());
        let end = log.end().min(start + STRIDE);
        let is_shown = |note: &Note| note.range.start >= start && note.range.is_empty();
        let shown = if start == self.at { self.notes_shown } else { 0 };
        let note = log.notes(start..end + 1).into_iter().filter(is_shown).nth(shown);
        let end = note.as_ref().map_or(end, |note| note.range.start);
        let reach = secrets.reach() as Cursor;
        let (first, mut bytes) = log.read(start.saturating_sub(reach)..end + reach);
        let (size, is_closed, is_current) = (capture.size, capture.is_closed, end == log.end());
        let why_down = capture.usable_link().why_down().map(str::to_owned);
        let has_ended = matches!(capture.link, crate::LinkState::Ended { .. });
        let is_open = first + bytes.len() as Cursor == log.end() && why_down.is_none() && !is_closed;
        let (pause_at, is_persons_turn) = (capture.heard_at + PAUSE, capture.peers.is_persons_turn);
        drop(capture);

        let prefix = secrets.prefix_at_end(&bytes).filter(|prefix| is_open && !prefix.is_harmless());
        let held = prefix.filter(|prefix| note.is_none() && !prefix.is_interrupted && Instant::now() < pause_at);
        self.held_until = held.map(|_| pause_at);
        let end = held.map_or(end, |prefix| (first + prefix.at as Cursor).clamp(start, end));
        // What a person types, such as `root` where the password is `root1234`, is theirs to see.
        if prefix.is_some() && !is_persons_turn {
            secrets.mask_unfinished(&mut bytes)
        } else {
            secrets.mask_bytes(&mut bytes)
        }

        if self.size.replace(size) != Some(size) {
            self.pending.push_back(ViewUpdate::Size { cols: size.cols, rows: size.rows });
        }
        self.pending.extend((start > self.at).then(|| ViewUpdate::Missed { bytes: start - self.at }));
        (self.at, self.notes_shown) = (end, if end > start { 0 } else { shown });
        if let bytes @ [_, ..] = &bytes[(start - first) as usize..(end - first) as usize] {
            let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
            let _ = self.decoder.decode_to_string(bytes, &mut text, false);
            self.pending.push_back(ViewUpdate::Output { text, cursor: end });
        }
        if let Some(note) = note {
            self.notes_shown += 1;
            let text = note.text.unwrap_or_default();
            self.notice(text.trim_start_matches("[boardhand: ").trim_end_matches(']').into(), &secrets);
        } else if is_current && self.why_down != why_down {
            self.why_down.clone_from(&why_down);
            if let Some(why) = why_down {
                self.notice(why, &secrets);
            }
        }
        is_closed || has_ended
    }

    fn notice(&mut self, mut text: String, secrets: &Secrets) {
        secrets.mask(&mut text);
        self.pending.push_back(ViewUpdate::Notice { text: text.replace(char::is_control, " ") });
    }
}
