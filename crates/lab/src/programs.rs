//! The programs that run for one call, such as a script, and must not outlive the server.

use boardhand_api::{Code, Error};
use boardhand_link::LinkError;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

#[derive(Default)]
pub(crate) struct Programs {
    running: TaskTracker,
    ended: CancellationToken,
}

impl Programs {
    /// `program` ends its processes when it is dropped.
    pub(crate) async fn run<T>(&self, program: impl Future<Output = Result<T, LinkError>>) -> Result<T, Error> {
        let result = self.running.track_future(self.ended.run_until_cancelled(program)).await;
        Ok(result.ok_or_else(|| Error::new(Code::Cancelled, "boardhand is exiting"))??)
    }

    /// The runtime would drop them too, but on a busy machine the process exits before that is done.
    pub(crate) async fn end_all(&self) {
        self.ended.cancel();
        self.running.close();
        self.running.wait().await;
    }
}
