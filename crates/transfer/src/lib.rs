//! Copying one file to or from a board, by the best way that both sides have.
//!
//! `shell` copies files, through a connection's channels or over the console; `memory` copies to and
//! from U-Boot's addresses; `barebox` and `micropython` copy files with what those have. Over the console, a
//! `protocol` is driven by `exchange`.

mod barebox;
mod bootloader;
mod command;
mod exchange;
mod hash;
mod local;
mod memory;
mod micropython;
mod progress;
mod protocol;
mod shell;
mod suspect;
mod timing;

use std::{fs::File, io, net::IpAddr, sync::Arc, time::Duration};

use boardhand_dialect::{
    BoxedStep, CommandSet, Console, Conversation, JobContext, LastTold, debug, loggable, reach_prompt,
};
use boardhand_session::{Cause, Direction, Executed, Failure, Job, JobKind, LinkState, Method, TransferProgress};
use tokio::time::{Instant, sleep};

use self::{
    barebox::copy_at_barebox,
    bootloader::is_barebox,
    memory::copy_memory,
    micropython::copy_at_repl,
    progress::report,
    shell::ShellTransfer,
    timing::{CLEANUP_LIMIT, CONSOLE_IDLE_LIMIT},
};

/// Whether a server may listen on an address of this machine.
pub type ListenGuard = Box<dyn Fn(IpAddr) -> Result<(), Failure> + Send + Sync>;
/// Gives a pulled file its final name. Dropping it uncalled removes the file.
pub type Completion = Box<dyn FnOnce() -> io::Result<()> + Send + Sync>;

/// One file to copy.
pub struct TransferRequest {
    pub direction: Direction,
    pub method: Method,
    /// What is sent, or an empty file for what arrives.
    pub local: File,
    /// What a pushed file is called if `remote` is a folder.
    pub name: String,
    pub remote: String,
    /// Shell text to run in place of `rz` or `sz`.
    pub zmodem_command: Option<String>,
    /// How long the file may get no further, and how long all of it may take.
    pub idle_limit: Option<Duration>,
    pub time_limit: Option<Duration>,
    pub may_listen: ListenGuard,
    pub completion: Option<Completion>,
}

impl TransferRequest {
    /// Which of `methods` to try, the best first. `place` says, for an error, where only these are available.
    fn choose(&self, methods: &[Method], place: &str) -> Result<Vec<Method>, Failure> {
        let names: Vec<_> = methods.iter().map(Method::to_string).collect();
        match self.method {
            Method::Auto => Ok(methods.into()),
            method if methods.contains(&method) => Ok(vec![method]),
            method => Err(unsupported(format!("{place} the methods are {}, not {method}", names.join(", ")))),
        }
    }

    fn idle_limit(&self) -> Duration {
        self.idle_limit.unwrap_or(CONSOLE_IDLE_LIMIT)
    }

    /// Puts a pulled file in its place.
    async fn complete(&mut self, mode: u32) -> Result<(), Failure> {
        local::finish_file(&self.local, mode).await?;
        self.completion.take().map_or(Ok(()), |complete| complete()).map_err(local::failed)
    }
}

/// Starts a job that copies the file whose two ends `progress` names. It is refused if the board is no
/// longer where the caller was `told` it is.
pub fn start(
    console: &Console,
    request: TransferRequest,
    progress: TransferProgress,
    told: Option<LastTold>,
    context: JobContext,
) -> BoxedStep<'_, Arc<Job>> {
    Box::pin(async move {
        let c = console.converse(JobKind::Transfer, &format!("transfer {}", request.remote), context).await?;
        c.job().update(|job| job.transfer = Some(progress));
        Ok(console.spawn(c, move |mut c| async move {
            let result = transfer(&mut c, request, told).await.map(|()| None);
            (c, result)
        }))
    })
}

async fn transfer(c: &mut Conversation, mut request: TransferRequest, told: Option<LastTold>) -> Result<(), Failure> {
    let (job, time_limit) = (c.job().clone(), request.time_limit);
    let mut is_late = false;
    let given_up = async {
        tokio::select! {
            () = job.interrupted() => {}
            Some(()) = async { sleep(time_limit?).await; Some(()) } => {
                is_late = true;
                job.interrupt();
            }
        }
        sleep(CLEANUP_LIMIT).await;
        Failure::new(Cause::Cancelled, "the transfer was cancelled, and the board has not answered since")
    };
    let result = tokio::select! {
        result = copy(c, &mut request, told) => result,
        failure = given_up => Err(failure),
    };
    job.update(|progress| (progress.executed, progress.output) = (Executed::Yes, None));
    job.update_transfer(|progress| progress.ended_at = Some(Instant::now()));
    result.map_err(|failure| match time_limit.filter(|_| is_late && failure.cause == Cause::Cancelled) {
        Some(limit) => failed(format!("the transfer took longer than {} s, and was cancelled", limit.as_secs())),
        None => failure,
    })
}

async fn copy(c: &mut Conversation, request: &mut TransferRequest, told: Option<LastTold>) -> Result<(), Failure> {
    c.rejoin().await?;
    if let LinkState::Up { controls, .. } = c.session().snapshot().link
        && let Some(channels) = controls.channels()
        && matches!(request.method, Method::Auto | Method::Sftp | Method::Ssh | Method::Adb)
    {
        debug!("the link has channels of its own, so the file goes beside the console");
        c.commit();
        match ShellTransfer::new(c, Some(channels), request).run().await {
            Err(failure) if failure.cause == Cause::Unsupported && request.method == Method::Auto => {
                debug!("falling back to the console: {:?}", loggable(&failure));
                report(c, |progress| progress.notes.push(format!("Over the console, since {}.", failure.message)));
            }
            result => return result,
        }
    }
    let dialect = reach_prompt(c, told).await?;
    report(c, |progress| progress.console_cursor = Some(c.snapshot().line_start));
    match dialect.commands(c.snapshot().profile.as_deref()) {
        Some(CommandSet::Posix) => ShellTransfer::new(c, None, request).run().await,
        Some(CommandSet::Uboot) if !is_barebox(c).await? => copy_memory(c, request).await,
        Some(CommandSet::Uboot | CommandSet::Barebox) => copy_at_barebox(c, request).await,
        Some(CommandSet::MicroPython) => copy_at_repl(c, request).await,
        None => Err(unsupported("a transfer needs a POSIX shell, U-Boot, barebox or MicroPython, and this is none")),
    }
}

fn cancelled() -> Failure {
    Failure::new(Cause::Cancelled, "the transfer was cancelled")
}

fn failed(message: impl Into<String>) -> Failure {
    Failure::new(Cause::TransferFailed, message)
}

fn unsupported(message: impl Into<String>) -> Failure {
    Failure::new(Cause::Unsupported, message)
}
