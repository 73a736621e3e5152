//! A file to or from barebox's file system, checked with its `crc32`.
//!
//! barebox cannot rename. So a pushed file goes to its root folder, which is in RAM, and is copied from
//! there once it is whole. The old file waits there too, in case that copy fails.

use std::io::Read;

use boardhand_dialect::{CommandOutput, CommandSet::Barebox, Conversation, debug, loggable};
use boardhand_session::{Cause, Direction, Failure, Method};

use crate::{
    FileRequest,
    bootloader::{NOT_FOUND, TRIES, exchange_with_bootloader, lacks, read_dump},
    command::{may_tidy_up, run_step},
    failed,
    hash::Hash,
    local,
    progress::{begin_method, check_interrupted, may_fall_back, report, report_verified},
    protocol::{Source, xmodem},
    unsupported,
};

/// As decimal words, they fit into barebox's usual line of 1,024 characters.
const WRITE_BYTES: u64 = 192;

pub(crate) async fn copy_at_barebox(c: &mut Conversation, request: &mut FileRequest) -> Result<(), Failure> {
    let path = request.remote.clone();
    if path.starts_with("0x") || path.starts_with('$') {
        let message = format!("this is barebox, where `remote` is a path such as /tmp/image, not the address `{path}`");
        return Err(Failure::new(Cause::InvalidCommand, message));
    }
    match request.direction {
        Direction::Push => push(c, request, path).await,
        Direction::Pull => pull(c, request, &path).await,
    }
}

async fn pull(c: &mut Conversation, request: &mut FileRequest, path: &str) -> Result<(), Failure> {
    begin_method(c, request.choose(&[Method::Console], "out of barebox")?[0])?;
    if !has_file(c, path).await? {
        return Err(Failure::new(Cause::NotFound, format!("the board has no file {path}")));
    }
    let ((length, _), file) = (length_and_crc(c, path).await?, quote(path));
    let command = |at, count| format!("md -b -s {file} {at:#x}+{count:#x}; crc32 -f {file} {at:#x}+{count:#x}");
    read_dump(c, request, Barebox, length, command).await?;
    let checksum = verify(c, request, path).await?;
    request.local.complete(0o644).await?;
    report_verified(c, length, Some(checksum));
    Ok(())
}

async fn push(c: &mut Conversation, request: &FileRequest, mut path: String) -> Result<(), Failure> {
    let methods = request.choose(&[Method::Ymodem, Method::Console], "into barebox")?;
    if path.ends_with('/') || test(c, "-d", &path).await? {
        path = format!("{}/{}", path.trim_end_matches('/'), request.local.name);
    }
    let length = local::length(&request.local.file)?;
    report(c, |progress| (progress.remote, progress.total_bytes) = (path.clone(), Some(length)));
    let has_old = has_file(c, &path).await?;
    if !has_old
        && let Some(at) = path.rfind('/')
        && !test(c, "-d", &path[..=at]).await?
    {
        return Err(Failure::new(Cause::NotFound, format!("the board has no folder {}", &path[..=at])));
    }
    let temporary = format!("/boardhand_{}.part", c.new_id());
    let mut backup = has_old.then(|| temporary.replace(".part", ".old"));
    let installed = async {
        load(c, request, &temporary, &methods).await?;
        verify(c, request, &temporary).await?;
        check_interrupted(c)?;
        if let Some(backup) = &backup {
            copy(c, &path, backup).await?;
        }
        let written = async {
            copy(c, &temporary, &path).await?;
            verify(c, request, &path).await
        }
        .await;
        if written.as_ref().is_err_and(may_tidy_up) && undo(c, &path, backup.as_deref()).await.is_err() {
            let kept = backup.take().map(|backup| format!(" Its old content is in {backup} until the board resets."));
            report(c, |progress| progress.notes.push(format!("{path} is cut short.{}", kept.unwrap_or_default())));
        }
        written
    }
    .await;
    if installed.as_ref().err().is_none_or(may_tidy_up) {
        for file in backup.iter().chain([&temporary]) {
            remove(c, file).await;
        }
    }
    report_verified(c, length, Some(installed?));
    Ok(())
}

/// Brings `path` back to the content of `backup`, or to not being there.
async fn undo(c: &mut Conversation, path: &str, backup: Option<&str>) -> Result<(), Failure> {
    match backup {
        Some(backup) if length_and_crc(c, path).await? != length_and_crc(c, backup).await? => {
            copy(c, backup, path).await
        }
        None if test(c, "-f", path).await? => run(c, &format!("rm {}", quote(path)), "remove it").await.map(drop),
        _ => Ok(()),
    }
}

async fn copy(c: &mut Conversation, from: &str, to: &str) -> Result<(), Failure> {
    run(c, &format!("cp {} {}", quote(from), quote(to)), &format!("write {to}")).await.map(drop)
}

async fn remove(c: &mut Conversation, path: &str) {
    if let Err(failure) = run_step(c, Barebox, &format!("rm {}", quote(path))).await {
        debug!("could not remove a temporary file: {:?}", loggable(&failure));
        report(c, |progress| progress.notes.push(format!("{path} may be left on the board.")));
    }
}

/// Creates `file` by the first of `methods` that this build has the command for.
async fn load(c: &mut Conversation, request: &FileRequest, file: &str, methods: &[Method]) -> Result<(), Failure> {
    // It shows a missing `crc32` before the file is sent. And `loady` never ends for an empty one.
    run(c, &format!("echo -n -o {file}"), "create a file in /").await?;
    length_and_crc(c, file).await?;
    let mut result = Ok(());
    for &method in methods {
        begin_method(c, method)?;
        result = match method {
            Method::Ymodem if local::length(&request.local.file)? > 0 => load_by_ymodem(c, request, file).await,
            _ => load_by_typing(c, request, file).await,
        };
        if !result.as_ref().is_err_and(|failure| may_fall_back(c, method, failure)) {
            break;
        }
    }
    result
}

async fn load_by_ymodem(c: &mut Conversation, request: &FileRequest, file: &str) -> Result<(), Failure> {
    let source = Source::new(local::rewound(&request.local.file)?).map_err(local::failed)?;
    let mut sender = xmodem::Sender::for_barebox(source, file);
    match exchange_with_bootloader(c, Barebox, "loady", &mut sender, request, 0).await {
        Err(failure) if failure.message.contains(NOT_FOUND) => Err(lacks(Barebox, "loady")),
        result => result.map(drop),
    }
}

/// The stock configurations have no `loady`.
async fn load_by_typing(c: &mut Conversation, request: &FileRequest, file: &str) -> Result<(), Failure> {
    let (source, length) = (local::rewound(&request.local.file)?, local::length(&request.local.file)?);
    for at in (0..length).step_by(WRITE_BYTES as usize) {
        let mut bytes = Vec::new();
        (&source).take(WRITE_BYTES).read_to_end(&mut bytes).map_err(local::failed)?;
        let words = String::from_iter(bytes.iter().map(|byte| format!(" {byte}")));
        run(c, &format!("mw -b -d {file} {at}{words}"), "write to a file in /").await?;
        report(c, |progress| progress.bytes = at + bytes.len() as u64);
        check_interrupted(c)?;
    }
    Ok(())
}

/// Returns the checksum that `path` shares with the local file.
async fn verify(c: &mut Conversation, request: &FileRequest, path: &str) -> Result<String, Failure> {
    let (length, sum) = (local::length(&request.local.file)?, local::sum(&request.local.file, Hash::Crc32).await?);
    match length_and_crc(c, path).await? == (length, sum.clone()) {
        true => Ok(Hash::Crc32.label(&sum)),
        false => Err(failed(format!("{path} on the board does not have the local file's CRC"))),
    }
}

/// Asks until two answers agree, since one cannot show its own damage.
async fn length_and_crc(c: &mut Conversation, path: &str) -> Result<(u64, String), Failure> {
    let mut answers = Vec::new();
    for _ in 0..=TRIES {
        let output = run(c, &format!("crc32 -f {}", quote(path)), &format!("read {path}")).await?;
        match output.lines.iter().find_map(|line| read_crc(line)) {
            Some(answer) if answers.contains(&answer) => return Ok(answer),
            answer => answers.extend(answer),
        }
    }
    Err(failed(format!("the CRC of {path} could not be read")))
}

/// `CRC32 for f 0x00000000 ... 0x0000000a ==> 0xfae54fe0`. The last offset of an empty file is -1.
fn read_crc(line: &str) -> Option<(u64, String)> {
    let (last, sum) = line.rsplit_once(" ... 0x")?.1.split_once(" ==> 0x")?;
    let length =
        if sum == "00000000" && last == "ffffffff" { 0 } else { u64::from_str_radix(last, 16).ok()?.wrapping_add(1) };
    Some((length, sum.into()))
}

/// Fails for a folder, and for a device, which may have no end.
async fn has_file(c: &mut Conversation, path: &str) -> Result<bool, Failure> {
    if test(c, "-f", path).await? {
        return Ok(true);
    }
    let message = format!("{path} is a folder or a device, and barebox gives only files; use cp on the board");
    if test(c, "-e", path).await? { Err(Failure::new(Cause::InvalidCommand, message)) } else { Ok(false) }
}

async fn test(c: &mut Conversation, option: &str, path: &str) -> Result<bool, Failure> {
    match run_step(c, Barebox, &format!("test {option} {}", quote(path))).await? {
        output if output.mentions(NOT_FOUND) => Err(lacks(Barebox, "test")),
        CommandOutput { exit_code: None, .. } => Err(unsupported("this barebox's shell gives no exit codes")),
        output => Ok(output.exit_code == Some(0)),
    }
}

/// Fails unless `command` does `what` it is to do.
async fn run(c: &mut Conversation, command: &str, what: &str) -> Result<CommandOutput, Failure> {
    let output = run_step(c, Barebox, command).await?;
    let cause = match output.exit_code {
        Some(0) => return Ok(output),
        _ if output.mentions(NOT_FOUND) => return Err(lacks(Barebox, command.split(' ').next().unwrap_or_default())),
        _ if output.mentions("Read-only") || output.mentions("Permission denied") => Cause::PermissionDenied,
        _ => Cause::TransferFailed,
    };
    Err(output.explain(cause, &format!("cannot {what}")))
}

/// One word for barebox's hush, which no command takes for an option or an operator.
fn quote(path: &str) -> String {
    format!("'{}{}'", if path.starts_with('/') { "" } else { "./" }, path.replace('\'', r"'\''"))
}
