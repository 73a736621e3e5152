//! Staying until a reboot that was ordered over the network has begun.

use async_trait::async_trait;
use boardhand_api::{Error, Reply, Status};
use serde::Serialize;
use tokio::time::Instant;

use crate::{context::Context, jobs, limits, operation::Operation};

/// For a process that is about to exit. The next knows nothing of the reboot, and would log in to the old system.
#[derive(Serialize)]
pub struct AwaitReboot {
    pub session: String,
    pub timeout_ms: u64,
}

#[async_trait]
impl Operation for AwaitReboot {
    const NAME: &'static str = "await_reboot";
    const NEWS_PER_REPLY: usize = 0;
    type Output = ();

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<()>, Error> {
        let deadline = Instant::now() + limits::wait("timeout_ms", self.timeout_ms)?;
        if let Some(entry) = cx.registry().named(&self.session) {
            jobs::await_link_loss(&entry, deadline).await;
        }
        Ok(Reply::of(Status::Done))
    }
}
