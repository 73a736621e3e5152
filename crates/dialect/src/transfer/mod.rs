//! Copying one file to or from a board, by the best way that both sides have.
//!
//! `shell` copies files, through a connection's channels or over the console; `memory` copies to and
//! from a bootloader's addresses. Over the console, a `protocol` is put to work by `wire`.

mod command;
mod hash;
mod local;
mod memory;
mod protocol;
mod shell;
mod suspect;
mod wire;

use std::{fs::File, io, net::IpAddr, time::Duration};

use boardhand_session::{Cause, Direction, Executed, Failure, LinkState, Method, TransferProgress};
use tokio::time::{Instant, sleep};

use self::command::Ran;
use crate::{Dialect, LastTold, ms, talk::Conversation};

/// How long a cancelled transfer is given to tidy up.
const TO_TIDY: Duration = ms(30_000);

/// Whether a server may listen on an address of this machine.
pub type ListenGuard = Box<dyn Fn(IpAddr) -> Result<(), Failure> + Send + Sync>;
/// Gives a pulled file its name. Dropping it removes the file.
pub type Completion = Box<dyn FnOnce() -> io::Result<()> + Send + Sync>;

/// One file to copy.
pub struct Order {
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

impl Order {
    /// Those of `methods` that are to be tried, the best first. `place` says where they are all there is.
    fn choose(&self, methods: &[Method], place: &str) -> Result<Vec<Method>, Failure> {
        let names: Vec<_> = methods.iter().map(Method::to_string).collect();
        match self.method {
            Method::Auto => Ok(methods.into()),
            method if methods.contains(&method) => Ok(vec![method]),
            method => Err(unsupported(format!("{place} the methods are {}, not {method}", names.join(", ")))),
        }
    }

    fn idle_limit(&self) -> Duration {
        self.idle_limit.unwrap_or(ms(20_000))
    }

    /// Puts a pulled file in its place.
    async fn complete(&mut self, mode: u32) -> Result<(), Failure> {
        local::settle(&self.local, mode).await?;
        self.completion.take().map_or(Ok(()), |complete| complete()).map_err(local::failed)
    }
}

impl Conversation {
    pub(crate) async fn transfer(&mut self, mut order: Order, told: Option<LastTold>) -> Result<(), Failure> {
        let (job, time_limit) = (self.job().clone(), order.time_limit);
        let mut is_late = false;
        let given_up = async {
            tokio::select! {
                () = job.interrupted() => {}
                Some(()) = async { sleep(time_limit?).await; Some(()) } => {
                    is_late = true;
                    job.interrupt();
                }
            }
            sleep(TO_TIDY).await;
            Failure::new(Cause::Cancelled, "the transfer was cancelled, and the board has not answered since")
        };
        let result = tokio::select! {
            result = self.copy(&mut order, told) => result,
            failure = given_up => Err(failure),
        };
        job.update(|progress| (progress.executed, progress.output) = (Executed::Yes, None));
        job.tally(|tally| tally.ended_at = Some(Instant::now()));
        result.map_err(|failure| match time_limit.filter(|_| is_late && failure.cause == Cause::Cancelled) {
            Some(limit) => failed(format!("the transfer took longer than {} s, and was cancelled", limit.as_secs())),
            None => failure,
        })
    }

    async fn copy(&mut self, order: &mut Order, told: Option<LastTold>) -> Result<(), Failure> {
        self.rejoin().await?;
        if let LinkState::Up { controls, .. } = self.session.snapshot().link
            && let Some(channels) = controls.channels()
            && matches!(order.method, Method::Auto | Method::Sftp | Method::Ssh | Method::Adb)
        {
            self.commit();
            match shell::Copy::new(self, Some(channels), order).run().await {
                Err(failure) if failure.cause == Cause::Unsupported && order.method == Method::Auto => {
                    self.tally(|tally| tally.notes.push(format!("Over the console, since {}.", failure.message)));
                }
                result => return result,
            }
        }
        let dialect = self.reach_any(told).await?;
        self.tally(|tally| tally.console_cursor = Some(self.snapshot().line_start));
        match dialect {
            Dialect::Posix => shell::Copy::new(self, None, order).run().await,
            Dialect::Bootloader => self.copy_memory(order).await,
            _ => Err(unsupported("a transfer needs a POSIX shell or U-Boot, and this console has neither")),
        }
    }

    fn tally(&self, change: impl FnOnce(&mut TransferProgress)) {
        self.job().tally(change);
    }

    fn begin(&self, method: Method) -> Result<(), Failure> {
        self.tally(|tally| {
            (tally.method, tally.bytes, tally.is_compressed) = (Some((method, Instant::now())), 0, false)
        });
        self.check_interrupted()
    }

    fn check_interrupted(&self) -> Result<(), Failure> {
        if self.job().is_interrupted() { Err(cancelled()) } else { Ok(()) }
    }

    /// Whether another method may succeed where `method` has not. The caller is told why it was not used.
    fn gives_way(&self, method: Method, failure: &Failure) -> bool {
        let needs_more = matches!(method, Method::Zmodem | Method::Tftp)
            && matches!(failure.cause, Cause::TransferFailed | Cause::NotAllowed);
        if needs_more {
            self.tally(|tally| tally.notes.push(format!("Not by {method}: {}.", failure.message)));
        }
        needs_more || failure.cause == Cause::Unsupported
    }

    /// Records that both sides have `bytes` with this checksum.
    fn agree(&self, bytes: u64, checksum: Option<String>) {
        self.tally(|tally| (tally.bytes, tally.total_bytes, tally.checksum) = (bytes, Some(bytes), checksum));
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
