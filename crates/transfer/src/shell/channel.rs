//! Copying a file over one of the link's own channels, which leaves the console alone.

use std::time::Duration;

use boardhand_dialect::{CommandOutput, Conversation, FOREVER, crashed, debug, loggable, reset};
use boardhand_link::{Carrier, Channels, FileCopy, LinkError};
use boardhand_session::{Cause, Direction, Failure, Job, Method, Progress};
use boardhand_triage::{Phase, State};
use tokio::time::timeout;

use super::{ShellTransfer, info::RemoteInfo};
use crate::{
    cancelled, failed, local,
    timing::{CHANNEL_IDLE_LIMIT, DISCARD_LIMIT},
    unsupported,
};

const METHODS: [(Method, Carrier); 3] =
    [(Method::Sftp, Carrier::Sftp), (Method::Ssh, Carrier::Exec), (Method::Adb, Carrier::Adb)];
/// An old adbd tells no exit codes.
const EXIT_CODE: &str = "@exit=";

pub(super) fn methods(channels: &dyn Channels) -> Vec<Method> {
    METHODS.iter().filter(|(_, carrier)| channels.carriers().contains(carrier)).map(|(method, _)| *method).collect()
}

impl ShellTransfer<'_> {
    pub(super) async fn script_over_channel(
        &mut self,
        channels: &dyn Channels,
        script: &str,
    ) -> Result<CommandOutput, Failure> {
        let script = format!("{script} 2>&1;echo {EXIT_CODE}$?");
        let output =
            unless_board_goes_down(self.conversation, async { channels.run(&script).await.map_err(failure) }).await?;
        let exit_code = output.rsplit_once(EXIT_CODE).and_then(|(_, code)| code.trim().parse().ok());
        Ok(CommandOutput { exit_code, lines: output.lines().map(Into::into).collect() })
    }

    pub(super) async fn copy_over_channel(
        &mut self,
        channels: &dyn Channels,
        method: Method,
        info: &RemoteInfo,
    ) -> Result<(), Failure> {
        let carrier = METHODS.iter().find(|(known, _)| *known == method).map_or(Carrier::Sftp, |(_, carrier)| *carrier);
        let (job, is_push) = (self.conversation.job().clone(), self.request.direction == Direction::Push);
        let name = if is_push { &self.remote.part } else { &self.remote.name };
        let copy = FileCopy {
            carrier,
            local: if is_push { local::rewound(&self.request.local)? } else { local::emptied(&self.request.local)? },
            remote: &format!("{}/{name}", info.folder.trim_end_matches('/')),
            progress: &|bytes| job.update_transfer(|progress| progress.bytes = bytes),
        };
        let idle_limit = self.request.idle_limit.unwrap_or(CHANNEL_IDLE_LIMIT);
        let copying = async {
            tokio::select! {
                biased;
                () = job.interrupted() => Err(cancelled()),
                copied = if is_push { channels.upload(copy) } else { channels.download(copy) } => copied.map_err(failure),
                () = stalls(&job, idle_limit) => Err(failed(format!("the file got no further for {} s", idle_limit.as_secs()))),
            }
        };
        let result = unless_board_goes_down(self.conversation, copying).await;
        if is_push && result.as_ref().is_err_and(|it| matches!(it.cause, Cause::Cancelled | Cause::TransferFailed)) {
            // If this fails too, the first failure says why.
            match timeout(DISCARD_LIMIT, self.script_over_channel(channels, &self.remote.discard())).await {
                Ok(Ok(_)) => {}
                Ok(Err(failure)) => debug!("could not remove the partial file: {:?}", loggable(&failure)),
                Err(_) => debug!("could not remove the partial file: the board did not answer"),
            }
        }
        result
    }
}

/// Does `work`, unless the link is lost or another of the board's links sees it go down.
async fn unless_board_goes_down<T>(
    c: &mut Conversation,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let epoch = c.session().snapshot().epoch;
    let goes_down = |c: &Conversation| match c.snapshot() {
        snapshot if snapshot.state == State::Crashed && snapshot.phase != Phase::Crashed => c.now(crashed()),
        snapshot => c.now(reset()).filter(|_| snapshot.epoch != epoch),
    };
    tokio::select! {
        biased;
        down = c.until(FOREVER, goes_down) => Err(down?.unwrap_or_else(reset)),
        result = work => result,
    }
}

async fn stalls(job: &Job, limit: Duration) {
    let bytes = |progress: &Progress| progress.transfer.as_ref().map(|progress| progress.bytes);
    loop {
        let before = bytes(&job.progress());
        if timeout(limit, job.until(|progress| bytes(progress) != before)).await.is_err() {
            return;
        }
    }
}

fn failure(error: LinkError) -> Failure {
    match error {
        LinkError::Unsupported(lack) => unsupported(lack),
        error => failed(error.to_string()),
    }
}
