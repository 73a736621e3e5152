//! Copying one file to or from a POSIX system: inspect the destination, copy under a temporary name, compare
//! hashes, and only then rename.

use std::{fs::File, io, ops::RangeInclusive};

use boardhand_dialect::CommandOutput;
use boardhand_session::{Cause, Direction, Failure};

use super::{
    Arrived, Kind, RemoteFile, RemoteInfo, Shell, Workplace,
    script::{IN_PLACE, MISMATCH, NO_MODE, NO_PROGRAM, NO_RIGHT, NOT_PATCHED},
};
use crate::{
    LocalFile,
    command::may_tidy_up,
    delta::{self, Cache, Delta, OldFile},
    failed, local,
    progress::{check_interrupted, report, report_verified},
    timing::SNAPSHOT_LIMIT,
};

/// As many symbolic links in a row as Linux follows.
const MAX_LINKS: usize = 40;
/// A link to one of these stands for one command. To write through it would replace them all.
const MULTI_CALL_PROGRAMS: [&str; 4] = ["busybox", "toybox", "toolbox", "coreutils"];
/// What the files of /proc and /sys claim as their length: nothing, or a page.
const CLAIMED_LENGTHS: [u64; 4] = [0, 4096, 16 * 1024, 64 * 1024];
/// More than `/proc/kallsyms` has. The copy takes the board's memory.
const MAX_SNAPSHOT_BYTES: u64 = 32 << 20;

pub(crate) async fn push(shell: &mut Shell<'_>, mut remote: RemoteFile, local: &LocalFile) -> Result<(), Failure> {
    let (file, length) = (&local.file, local::length(&local.file)?);
    let lengths = if shell.is_slow() { delta::old_lengths(length) } else { length..=length };
    let hashed = Some(&lengths).filter(|_| !shell.request.is_plain);
    if remote.names_folder() {
        remote.go_inside(&local.name);
    }
    let (mut info, _) = shell.inspect_destination(&remote, hashed).await?;
    if info.kind == Kind::Folder {
        remote.go_inside(&local.name);
        (info, _) = shell.inspect_destination(&remote, hashed).await?;
    }
    let info = follow_links(shell, &mut remote, info, hashed).await?;
    let (mode, owner) = match info.kind {
        // A link that is replaced must not hand on the set-ID bits of the program behind it.
        Kind::File if info.is_link => (info.mode & 0o777, None),
        Kind::File => (info.mode, info.owner),
        Kind::Absent => (local::mode(file)?, None),
        Kind::Folder | Kind::Special => {
            let message = format!("{remote} is a folder or a device, which a file does not replace");
            return Err(Failure::new(Cause::InvalidCommand, message));
        }
    };
    let hash = info.hash()?;
    let sum = local::sum(file, hash).await?;
    if info.sum.as_ref() == Some(&sum) && !info.is_link {
        shell.note("The board has this file already, so nothing was sent.".into());
        report(shell.conversation, |progress| progress.delta_bytes = Some(0));
    } else {
        let install = remote.install(mode, owner);
        let output = match push_delta(shell, &remote, &info, file, (&sum, &install)).await? {
            Some(output) => output,
            None => {
                shell.begin_file(length);
                let arrived = Arrived { is_packed: shell.upload(&remote, &info, file).await?, hash, sum: sum.clone() };
                shell.script(&remote.with_arrived(&remote.part, &arrived, &install)).await?
            }
        };
        check_installed(shell, &output, mode)?;
    }
    if let Some(cache) = Cache::of(shell).filter(|_| hashed.is_some()) {
        local::with(file, move |file| {
            cache.keep(hash, [file]);
            Ok(())
        })
        .await?;
    }
    report_verified(shell.conversation, length, Some(hash.label(&sum)));
    Ok(())
}

/// Has the board make the file with this `sum` from its old one, and `install` that. `None` if it is to be sent whole.
async fn push_delta(
    shell: &mut Shell<'_>,
    remote: &RemoteFile,
    info: &RemoteInfo,
    file: &File,
    (sum, install): (&str, &str),
) -> Result<Option<CommandOutput>, Failure> {
    let (Some(old_sum), Ok(sh)) = (info.sum.as_deref(), info.program("sh")) else { return Ok(None) };
    let old = OldFile { word: remote.file().into_bytes(), length: info.length, sum: old_sum };
    let mut place = Workplace::new(remote.clone(), info.clone(), Direction::Push);
    let found = delta::find(shell, &mut place, &old, file).await;
    shell.leave(&mut place, found.as_ref().err()).await;
    let Some(delta) = found? else { return Ok(None) };

    shell.begin_file(local::length(file)?);
    let patch = with_data(remote.patch(&delta, info.hash()?, sum, install), delta, file).await?;
    let arrived = shell.send(remote, info, &patch).await?;
    let output = shell.script(&remote.with_arrived(&remote.part, &arrived, &format!("{sh} $p"))).await?;
    // A shell that cannot be started has left the file alone too.
    if matches!(output.exit_code, Some(NOT_PATCHED | MISMATCH | NO_PROGRAM)) {
        shell.note("The board could not make the file from a delta, so it was sent whole.".into());
        return Ok(None);
    }
    let length = local::length(&patch)?;
    report(shell.conversation, |progress| progress.delta_bytes = Some(length));
    Ok(Some(output))
}

async fn with_data(script: String, delta: Delta, new: &File) -> Result<File, Failure> {
    let mut patch = local::temporary(script.as_bytes())?;
    local::with(new, move |new| io::copy(&mut delta.data(new), &mut patch).map(|_| patch)).await
}

fn check_installed(shell: &Shell, output: &CommandOutput, mode: u32) -> Result<(), Failure> {
    match output.exit_code {
        Some(0) => {}
        Some(MISMATCH) => return Err(mismatch(output)),
        _ => return Err(output.explain(Cause::TransferFailed, "the file arrived, and could not be put in its place")),
    }
    if output.mentions(NO_MODE) {
        shell.note(format!("The board's file system did not take the mode {mode:o}."));
    }
    if output.mentions(IN_PLACE) {
        shell.note("The file was written in place, since only so could it keep its owner.".into());
    }
    Ok(())
}

/// Goes on to the file that a symbolic link leads to, and inspects that.
async fn follow_links(
    shell: &mut Shell<'_>,
    remote: &mut RemoteFile,
    mut info: RemoteInfo,
    hashed: Option<&RangeInclusive<u64>>,
) -> Result<RemoteInfo, Failure> {
    for _ in 0..MAX_LINKS {
        if !(info.is_link && info.kind == Kind::File) {
            return Ok(info);
        }
        let target = shell.ask(remote, Direction::Push, &remote.link_target(), |it| Some(it.to_owned())).await?;
        let name = target.rsplit('/').next().unwrap_or_default();
        if MULTI_CALL_PROGRAMS.iter().any(|program| name.split('.').next() == Some(program)) {
            shell.note(format!("{remote} was a link to {target}. It is replaced, and that is left alone."));
            return Ok(info);
        }
        remote.follow(&info.folder, &target);
        (info, _) = shell.inspect_destination(remote, hashed).await?;
    }
    Err(failed(format!("too many symbolic links lead to {remote}")))
}

/// Fills `file` with a checked copy of `remote`, and returns the checksum.
///
/// The kernel's files do not tell their length, and may differ each time that they are read. So what may be
/// one of them is read once, into a temporary file on the board.
pub(crate) async fn fetch(
    shell: &mut Shell<'_>,
    remote: &RemoteFile,
    info: &RemoteInfo,
    file: &File,
) -> Result<String, Failure> {
    if !CLAIMED_LENGTHS.contains(&info.length) || shell.request.zmodem_command.is_some() {
        return fetch_as_it_is(shell, remote, info, file).await;
    }
    let (snapshot, seconds) = (remote.temporary(&format!("{}.now", remote.part)), SNAPSHOT_LIMIT.as_secs());
    let output = shell.script(&remote.snapshot(&snapshot.name, MAX_SNAPSHOT_BYTES, seconds)).await?;
    let endless = format!("cannot read all of {remote} within {seconds} s and {} MiB", MAX_SNAPSHOT_BYTES >> 20);
    match output.exit_code {
        Some(0) => {}
        Some(NO_RIGHT | NO_PROGRAM) => return fetch_as_it_is(shell, remote, info, file).await,
        // A signal gives a higher code.
        Some(..=127) => return Err(output.explain(Cause::TransferFailed, &format!("cannot read {remote}"))),
        _ => return Err(output.explain(Cause::TransferFailed, &endless)),
    }
    let fetched = async {
        let info = shell.inspect_source(&snapshot).await?;
        if info.length >= MAX_SNAPSHOT_BYTES {
            return Err(failed(endless));
        }
        if shell.conversation.job().progress().transfer.is_some_and(|progress| progress.changes.is_none()) {
            shell.begin_file(info.length);
        }
        fetch_as_it_is(shell, &snapshot, &info, file).await
    };
    let fetched = fetched.await;
    if fetched.as_ref().err().is_none_or(may_tidy_up) {
        shell.tidy_up(&snapshot.remove()).await;
    }
    fetched
}

async fn fetch_as_it_is(
    shell: &mut Shell<'_>,
    remote: &RemoteFile,
    info: &RemoteInfo,
    file: &File,
) -> Result<String, Failure> {
    let hash = info.hash()?;
    shell.download(remote, info, file, true).await?;
    let (length, sum) = (local::length(file)?, local::sum(file, hash).await?);
    // A log may have grown meanwhile, and is good as far as it went.
    let start = (length >= info.length.max(1)).then_some(length);
    let output = shell.script(&remote.compare(hash, &sum, start)).await?;
    if output.exit_code != Some(0) {
        return Err(mismatch(&output));
    }
    check_interrupted(shell.conversation).map(|()| hash.label(&sum))
}

fn mismatch(output: &CommandOutput) -> Failure {
    output.explain(Cause::TransferFailed, "the copy's hash is not the file's, which may have changed meanwhile")
}
