//! Sending keys no faster than the receiver takes them.

use std::time::Duration;

use boardhand_session::{Cause, Failure};

use super::{erase::keys_profile, pace::Pace};
use crate::{conversation::Conversation, timing::FIFO_DRAIN};

/// Sends `bytes` once the receiver has had its time for those before them.
pub(super) async fn send_paced(c: &mut Conversation, bytes: &[u8]) -> Result<(), Failure> {
    await_pace(c).await?;
    c.state_mut::<Pace>().sent(bytes.len());
    let pause = keys_profile(c).and_then(|profile| profile.key_pause_ms);
    let Some(pause) = pause.filter(|_| bytes.iter().any(u8::is_ascii_control)) else { return c.send(bytes).await };
    for byte in bytes {
        c.pause(Duration::from_millis(pause as u64)).await?;
        c.send(&[*byte]).await?;
    }
    Ok(())
}

pub(super) async fn await_pace(c: &mut Conversation) -> Result<(), Failure> {
    match c.state::<Pace>().wait() {
        Some(time) => c.pause(time).await,
        None => Ok(()),
    }
}

/// Sends what cannot be checked, slowly enough for a small FIFO.
pub(crate) async fn send_slowly(c: &mut Conversation, bytes: &[u8]) -> Result<(), Failure> {
    for piece in bytes.chunks(c.state::<Pace>().piece.min(4)) {
        c.send(piece).await?;
        c.pause(c.wire_time(piece.len()) + FIFO_DRAIN).await?;
    }
    Ok(())
}

/// Types a secret at the prompt that has just asked for it.
pub(crate) async fn enter_secret(c: &mut Conversation, secret: &str) -> Result<(), Failure> {
    let (bytes, encoding, is_changed) = c.session().options().encoding.encode(secret);
    if is_changed {
        let message = format!("the password or key cannot be written in {}; it was not sent", encoding.name());
        return Err(Failure::new(Cause::InvalidCommand, message));
    }
    c.catch_up().await?;
    c.session().mask_echo(&bytes);
    send_slowly(c, &bytes).await?;
    c.send(c.settings().enter.as_bytes()).await
}
