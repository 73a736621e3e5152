//! The task that carries a link's bytes, as the link's controls see it.

use async_trait::async_trait;
use tokio::sync::watch;

use crate::{Controls, Ending};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Command {
    Run,
    Pause,
    Stop,
}

/// Closing or dropping this stops the task.
pub(crate) struct Task {
    stop: watch::Sender<Command>,
    ending: watch::Receiver<Option<Ending>>,
}

/// Separate from its [`Task`], since the work needs a link, and the link needs its controls.
pub(crate) struct Starter {
    stopped: watch::Receiver<Command>,
    ended: watch::Sender<Option<Ending>>,
}

pub(crate) fn prepare() -> (Task, Starter) {
    let (stop, stopped) = watch::channel(Command::Run);
    let (ended, ending) = watch::channel(None);
    (Task { stop, ending }, Starter { stopped, ended })
}

impl Starter {
    /// Whatever `work` owns has been dropped by the time that a close returns.
    pub fn start(mut self, work: impl Future<Output = Ending> + Send + 'static) {
        tokio::spawn(async move {
            let mut work = Box::pin(work);
            let ending = tokio::select! {
                ending = &mut work => Some(ending),
                _ = self.stopped.changed() => None,
            };
            if ending.is_none() {
                let _ = self.stopped.wait_for(|command| *command == Command::Stop).await;
            }
            drop(work);
            self.ended.send_replace(Some(ending.unwrap_or_else(Ending::on_request)));
        });
    }
}

impl Task {
    /// Stops the task, but lets it keep what it owns until `preparation` is done.
    pub async fn close_after(&self, preparation: impl Future<Output = ()>) -> Ending {
        self.stop.send_modify(|command| *command = Command::Pause.max(*command));
        preparation.await;
        self.stop.send_replace(Command::Stop);
        let mut ending = self.ending.clone();
        let ending = ending.wait_for(Option::is_some).await;
        ending.ok().and_then(|ending| ending.clone()).unwrap_or_else(Ending::on_request)
    }
}

#[async_trait]
impl Controls for Task {
    async fn close(&self) -> Ending {
        self.close_after(async {}).await
    }
}
