//! Copying a file or a folder to or from a board, by the best way that both sides have.
//!
//! `shell` copies files, through a connection's channels or over the console, and `folder` copies many through it.
//! `delta` finds what need not be sent. `memory` copies to and from U-Boot's addresses; `barebox` and `micropython`
//! copy files with what those have. Over the console, a `protocol` is driven by `exchange`.

mod barebox;
mod bootloader;
mod command;
mod delta;
mod exchange;
mod folder;
mod hash;
mod local;
mod memory;
mod micropython;
mod progress;
mod protocol;
mod rate;
mod request;
mod shell;
mod suspect;
mod timing;

use std::sync::Arc;

use boardhand_dialect::{
    BoxedStep, CommandSet, Console, Conversation, JobContext, LastTold, debug, loggable, reach_prompt,
};
use boardhand_link::Channels;
use boardhand_session::{Cause, Direction, Executed, Failure, Job, JobKind, LinkState, Method, TransferProgress};
use tokio::time::{Instant, sleep};

use self::{
    barebox::copy_at_barebox,
    bootloader::is_barebox,
    memory::copy_memory,
    micropython::copy_at_repl,
    progress::report,
    request::FileRequest,
    shell::{Kind, Shell},
    timing::CLEANUP_LIMIT,
};
pub use self::{
    folder::Excludes,
    request::{LocalEnd, LocalFile, LocalFolder, TransferRequest},
};

/// Starts a job that copies the file or folder whose two ends `progress` names. It is refused if the board is no
/// longer where the caller was `told` it is.
pub fn start(
    console: &Console,
    request: TransferRequest,
    local: LocalEnd,
    progress: TransferProgress,
    told: Option<LastTold>,
    context: JobContext,
) -> BoxedStep<'_, Arc<Job>> {
    Box::pin(async move {
        let c = console.converse(JobKind::Transfer, &format!("transfer {}", request.remote), context).await?;
        c.job().update(|job| job.transfer = Some(progress));
        Ok(console.spawn(c, move |mut c| async move {
            let result = transfer(&mut c, request, local, told).await.map(|()| None);
            (c, result)
        }))
    })
}

async fn transfer(
    c: &mut Conversation,
    request: TransferRequest,
    local: LocalEnd,
    told: Option<LastTold>,
) -> Result<(), Failure> {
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
        result = copy(c, request, local, told) => result,
        failure = given_up => Err(failure),
    };
    job.update(|progress| (progress.executed, progress.output) = (Executed::Yes, None));
    job.update_transfer(|progress| progress.ended_at = Some(Instant::now()));
    result.map_err(|failure| match time_limit.filter(|_| is_late && failure.cause == Cause::Cancelled) {
        Some(limit) => failed(format!("the transfer took longer than {} s, and was cancelled", limit.as_secs())),
        None => failure,
    })
}

async fn copy(
    c: &mut Conversation,
    request: TransferRequest,
    mut local: LocalEnd,
    told: Option<LastTold>,
) -> Result<(), Failure> {
    c.rejoin().await?;
    if let LinkState::Up { controls, .. } = c.session().snapshot().link
        && let Some(channels) = controls.channels()
        && matches!(request.method, Method::Auto | Method::Sftp | Method::Ssh | Method::Adb)
    {
        debug!("the link has channels of its own, so the file goes beside the console");
        c.commit();
        match copy_at_shell(c, Some(channels), &request, &mut local).await {
            Err(failure) if failure.cause == Cause::Unsupported && request.method == Method::Auto => {
                debug!("falling back to the console: {:?}", loggable(&failure));
                report(c, |progress| progress.notes.push(format!("Over the console, since {}.", failure.message)));
            }
            result => return result,
        }
    }
    let dialect = reach_prompt(c, told).await?;
    report(c, |progress| progress.console_cursor = Some(c.snapshot().line_start));
    let none = || unsupported("a transfer needs a POSIX shell, U-Boot, barebox or MicroPython, and this is none");
    let commands = dialect.commands(c.snapshot().profile.as_deref()).ok_or_else(none)?;
    if commands == CommandSet::Posix {
        return copy_at_shell(c, None, &request, &mut local).await;
    }
    if local.folder.is_ok() && (request.direction == Direction::Push || request.remote.ends_with('/')) {
        return Err(unsupported("a folder needs a POSIX shell; at a bootloader or MicroPython, copy each file"));
    }
    let request = &mut FileRequest { request, local: local.file? };
    match commands {
        CommandSet::MicroPython => copy_at_repl(c, request).await,
        CommandSet::Uboot if !is_barebox(c).await? => copy_memory(c, request).await,
        _ => copy_at_barebox(c, request).await,
    }
}

async fn copy_at_shell(
    c: &mut Conversation,
    channels: Option<&dyn Channels>,
    request: &TransferRequest,
    local: &mut LocalEnd,
) -> Result<(), Failure> {
    let shell = &mut Shell::new(c, channels, request)?;
    let remote = shell.remote(&request.remote);
    if request.direction == Direction::Push {
        return match &local.folder {
            Ok(folder) => folder::push(shell, folder).await,
            Err(_) => shell::push(shell, remote, local.file.as_ref().map_err(Failure::clone)?).await,
        };
    }
    let info = shell.inspect_source(&remote).await?;
    if info.kind != Kind::Folder {
        let local = local.file.as_mut().map_err(|failure| failure.clone())?;
        shell.begin_file(info.length);
        let checksum = shell::fetch(shell, &remote, &info, &local.file).await?;
        // A board must not hand out the set-ID and sticky bits here.
        local.complete(info.mode & 0o777).await?;
        progress::report_verified(shell.conversation, local::length(&local.file)?, Some(checksum));
        return Ok(());
    }
    // This removes the temporary file, which may be inside the folder.
    local.file = Err(failed("the board's folder has become a file"));
    folder::pull(shell, local.folder.as_ref().map_err(Failure::clone)?, info).await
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
