//! A program on pipes, in a job that holds all that it starts.

use std::{io, sync::Arc, time::Duration};

use tokio::{
    process::{ChildStdin, Command},
    sync::watch,
};

use crate::{Ending, LinkError, OrLog, Signal, windows::Job};

pub type Handle = std::os::windows::io::OwnedHandle;

pub struct Process {
    job: Job,
    exit_code: watch::Receiver<Option<i32>>,
}

impl Process {
    pub fn start(mut command: Command) -> io::Result<(Self, ChildStdin)> {
        let (job, mut child) = Job::spawn(&mut command)?;
        let stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (exited, exit_code) = watch::channel(None);
        tokio::spawn(async move { exited.send_replace(child.wait().await.ok().and_then(|status| status.code())) });
        Ok((Self { job, exit_code }, stdin))
    }

    pub async fn exited(&self) -> Ending {
        let code = self.exit_code.clone().wait_for(Option::is_some).await.ok().and_then(|code| *code);
        code.map_or_else(|| Ending::because("the program ended"), Ending::exited)
    }

    pub fn signal(&self, _: Signal) -> Result<(), LinkError> {
        Err(LinkError::Unsupported("Windows has no signals for a program on pipes".into()))
    }

    pub async fn end(self: Arc<Self>) {
        tokio::task::spawn_blocking(move || self.job.end(Duration::ZERO)).await.or_log("end the program");
    }
}
