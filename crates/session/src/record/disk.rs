//! The writes that nobody waits for. One thread does all that fall due together, since waking a thread for each
//! costs more than the write.

use std::{collections::VecDeque, sync::Mutex, time::Duration};

use boardhand_link::wait_at_most;
use tokio::task::{spawn_blocking, yield_now};

use crate::lock;

/// After this long another thread takes over the rest, so that a stalled disk holds up only its own files.
const PATIENCE: Duration = Duration::from_millis(20);

/// It holds one write of each recorder at most.
static QUEUE: Mutex<VecDeque<Box<dyn FnOnce() + Send>>> = Mutex::new(VecDeque::new());

pub(super) fn queue(write: impl FnOnce() + Send + 'static) {
    let mut queue = lock(&QUEUE);
    queue.push_back(Box::new(write));
    if queue.len() == 1 {
        tokio::spawn(empty_queue());
    }
}

async fn empty_queue() {
    // The other recorders have been woken too, and go first.
    yield_now().await;
    while !lock(&QUEUE).is_empty() {
        let writes = std::iter::from_fn(|| lock(&QUEUE).pop_front());
        wait_at_most(PATIENCE, spawn_blocking(|| writes.for_each(|write| write()))).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stalled_write_holds_up_no_other() {
        let ((resume, stall), (done, has_written)) = (std::sync::mpsc::channel(), tokio::sync::oneshot::channel());
        queue(move || stall.recv().unwrap());
        queue(move || done.send(()).unwrap());
        has_written.await.unwrap();
        resume.send(()).unwrap();
    }
}
