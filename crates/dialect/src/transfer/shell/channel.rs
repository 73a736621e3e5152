//! Carrying a file beside the console, which stays as it is.

use std::time::Duration;

use boardhand_link::{Carrier, Channels, FileCopy, LinkError};
use boardhand_session::{Cause, Direction, Failure, Job, Method, Progress};
use boardhand_triage::{Phase, State};
use tokio::time::timeout;

use super::{Copy, Survey};
use crate::{
    follow::reset,
    ms,
    talk::{Conversation, FOREVER, crashed},
    transfer::{Ran, cancelled, failed, local, unsupported},
};

const METHODS: [(Method, Carrier); 3] =
    [(Method::Sftp, Carrier::Sftp), (Method::Ssh, Carrier::Exec), (Method::Adb, Carrier::Adb)];
/// A board that writes to slow flash takes nothing for a long while.
const IDLE_LIMIT: Duration = ms(60_000);
/// An old adbd tells no exit codes.
const EXIT_CODE: &str = "@exit=";

pub(super) fn methods(channels: &dyn Channels) -> Vec<Method> {
    METHODS.iter().filter(|(_, carrier)| channels.carriers().contains(carrier)).map(|(method, _)| *method).collect()
}

impl Copy<'_> {
    pub(super) async fn script_beside(&mut self, channels: &dyn Channels, script: &str) -> Result<Ran, Failure> {
        let script = format!("{script} 2>&1;echo {EXIT_CODE}$?");
        let output = self.talk.beside(async { channels.run(&script).await.map_err(failure) }).await?;
        let exit_code = output.rsplit_once(EXIT_CODE).and_then(|(_, code)| code.trim().parse().ok());
        Ok(Ran { exit_code, lines: output.lines().map(Into::into).collect() })
    }

    pub(super) async fn carry_beside(
        &mut self,
        channels: &dyn Channels,
        method: Method,
        survey: &Survey,
    ) -> Result<(), Failure> {
        let carrier = METHODS.iter().find(|(known, _)| *known == method).map_or(Carrier::Sftp, |(_, carrier)| *carrier);
        let (job, is_push) = (self.talk.job().clone(), self.order.direction == Direction::Push);
        let name = if is_push { &self.place.part } else { &self.place.name };
        let cargo = FileCopy {
            carrier,
            local: if is_push { local::rewound(&self.order.local)? } else { local::emptied(&self.order.local)? },
            remote: &format!("{}/{name}", survey.folder.trim_end_matches('/')),
            progress: &|bytes| job.tally(|tally| tally.bytes = bytes),
        };
        let idle_limit = self.order.idle_limit.unwrap_or(IDLE_LIMIT);
        let carrying = async {
            tokio::select! {
                biased;
                () = job.interrupted() => Err(cancelled()),
                carried = if is_push { channels.upload(cargo) } else { channels.download(cargo) } => carried.map_err(failure),
                () = stalls(&job, idle_limit) => Err(failed(format!("the file got no further for {} s", idle_limit.as_secs()))),
            }
        };
        let result = self.talk.beside(carrying).await;
        if is_push && result.as_ref().is_err_and(|it| matches!(it.cause, Cause::Cancelled | Cause::TransferFailed)) {
            // If this fails too, the first failure says why.
            timeout(ms(20_000), self.script_beside(channels, &self.place.discard())).await.ok();
        }
        result
    }
}

impl Conversation {
    /// Does `work`, unless the link is lost or another of the board's links sees it go down.
    async fn beside<T>(&mut self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let epoch = self.session.snapshot().epoch;
        let goes_down = |talk: &Self| match talk.snapshot() {
            snapshot if snapshot.state == State::Crashed && snapshot.phase != Phase::Crashed => talk.now(crashed()),
            snapshot => talk.now(reset()).filter(|_| snapshot.epoch != epoch),
        };
        tokio::select! {
            biased;
            down = self.until(FOREVER, goes_down) => Err(down?.unwrap_or_else(reset)),
            result = work => result,
        }
    }
}

async fn stalls(job: &Job, limit: Duration) {
    let bytes = |progress: &Progress| progress.transfer.as_ref().map(|tally| tally.bytes);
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
