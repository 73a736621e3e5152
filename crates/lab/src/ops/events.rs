//! Taking the unread alerts and events. They ride on every reply, so this only waits for some.

use async_trait::async_trait;
use boardhand_api::{Error, Reply, Status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{context::Context, limits, operation::Operation, usb};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Events {
    /// Wait this long if there are none.
    pub wait_ms: Option<u64>,
}

#[async_trait]
impl Operation for Events {
    const NAME: &'static str = "events";
    const NEWS_PER_REPLY: usize = 25;
    type Output = ();

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<()>, Error> {
        let wait = limits::wait("wait_ms", self.wait_ms.unwrap_or(0))?;
        if tokio::time::timeout(wait, cx.lab.feed.wait_for_unread(&cx.caller.name)).await.is_ok() {
            return Ok(Reply::of(Status::Done));
        }
        let no_usb = usb::obstacle(cx.lab).map(|error| format!("USB events are unsupported: {}.", error.message));
        Ok(Reply::of(if wait.is_zero() { Status::Done } else { Status::Timeout })
            .note("No alerts or events.")
            .with_notes(no_usb))
    }
}
