//! Diverts a link's bytes from the log while they belong to a file transfer.
//!
//! In the log they would raise alerts, be taken for prompts and get terminal queries answered. The tap's holder
//! separates them from the board's own output, and passes that on to the log.

use std::sync::Arc;

use tokio::{sync::watch, time::Instant};

use crate::{Session, capture::Capture, lock, share::TapRequest};

/// A holder that falls this far behind loses bytes, as on a wire, and its protocol asks again.
const MAX_BYTES: usize = 4 * 1024 * 1024;

/// Only the holder of the lease may open one. Dropping it gives the log what has not been read.
pub struct Tap {
    session: Arc<Session>,
    changed: watch::Receiver<()>,
}

impl Tap {
    pub fn open(session: &Arc<Session>) -> Self {
        let capture = &mut *lock(&session.capture);
        capture.tapped = Some(Vec::new());
        capture.peers.guest.iter().for_each(|guest| guest.tap(TapRequest::Open));
        Self { session: session.clone(), changed: session.board().changed.subscribe() }
    }

    /// Some bytes. Dropping the future loses none.
    pub async fn read(&mut self) -> Vec<u8> {
        loop {
            self.changed.mark_unchanged();
            let bytes = lock(&self.session.capture).tapped.as_mut().map(std::mem::take).unwrap_or_default();
            if !bytes.is_empty() {
                return bytes;
            }
            self.changed.changed().await.expect("the session's board has the sender");
        }
    }

    /// Has the session take in `bytes` as if they had just arrived.
    pub fn pass_on(&self, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            self.session.change(|capture| capture.pass_on(bytes));
        }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.session.change(|capture| {
            match capture.tapped.take().filter(|unread| !unread.is_empty()) {
                Some(unread) => capture.pass_on(unread),
                // The pump may have timed the console's rest before the last bytes were passed on.
                None => capture.rest(),
            }
            capture.peers.guest.iter().for_each(|guest| guest.tap(TapRequest::Pause));
        });
    }
}

impl Capture {
    /// A guest's log takes only what its host's has taken.
    fn pass_on(&mut self, mut bytes: Vec<u8>) {
        match &self.peers.guest {
            Some(guest) => guest.tap(TapRequest::PassOn(hex::encode(bytes))),
            None => _ = self.receive(&mut bytes),
        }
    }

    /// Gives `bytes` to the tap, or else [receives](Self::receive) them.
    pub(crate) fn arrive(&mut self, bytes: &mut [u8]) -> Instant {
        let Some(tapped) = self.tapped.as_mut().filter(|_| self.peers.guest.is_none()) else {
            return self.receive(bytes);
        };
        if tapped.len() < MAX_BYTES {
            tapped.extend_from_slice(bytes);
        }
        Instant::now()
    }
}
