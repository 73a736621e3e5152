//! A file to or from MicroPython or CircuitPython, by short scripts at its REPL.

mod answer;
mod script;

use boardhand_dialect::{CommandSet, Conversation, debug, loggable};
use boardhand_session::{Cause, Direction, Failure, Method};

use self::answer::{MEMORY_ERROR, NO_MEMORY, RemoteInfo, answer, check, is_out_of_space};
use crate::{
    FileRequest,
    command::{may_tidy_up, run_step},
    exchange::{EndMark, Exchange, run_exchange},
    failed, local,
    progress::{begin_method, check_interrupted, report, report_verified},
    protocol::pieces::{Modules, Pieces},
    shell::Kind,
};

/// How often a script is run, if its answer arrives damaged or the heap happens to be too fragmented for it.
const MAX_QUERIES: usize = 4;

pub(crate) async fn copy_at_repl(c: &mut Conversation, request: &mut FileRequest) -> Result<(), Failure> {
    let is_too_long = |failure: &Failure| failure.cause == Cause::LineTooLong;
    copy(c, request).await.map_err(|failure| if is_too_long(&failure) { failed(NO_MEMORY) } else { failure })
}

async fn copy(c: &mut Conversation, request: &mut FileRequest) -> Result<(), Failure> {
    let method = request.choose(&[Method::Console], "at MicroPython")?[0];
    let (path, info) = resolve(c, request).await?;
    report(c, |progress| progress.remote = path.clone());
    begin_method(c, method)?;
    match (info.kind, request.direction) {
        (Kind::Folder | Kind::Special, _) => Err(Failure::new(
            Cause::InvalidCommand,
            format!("{path} is a folder or a device, and at MicroPython only files are copied"),
        )),
        (Kind::Absent, Direction::Pull) => Err(Failure::new(Cause::NotFound, format!("the board has no file {path}"))),
        (_, Direction::Pull) => pull(c, request, &path, &info).await,
        (_, Direction::Push) => push(c, request, &path, &info).await,
    }
}

/// The file that `remote` stands for.
async fn resolve(c: &mut Conversation, request: &FileRequest) -> Result<(String, RemoteInfo), Failure> {
    let mut path = match request.remote.as_str() {
        "." | "./" => request.local.name.clone(),
        folder if folder.ends_with('/') => format!("{folder}{}", request.local.name),
        path => path.to_owned(),
    };
    let info = inspect(c, &path).await?;
    if info.kind == Kind::Folder && request.direction == Direction::Push {
        path = format!("{path}/{}", request.local.name);
    } else if let Some((folder, name)) = path.rsplit_once('/').filter(|_| !info.has_folders) {
        // A micro:bit would take the slash for a part of the name.
        if !matches!(folder, "" | ".") {
            return Err(Failure::new(Cause::NotFound, format!("this board has no folders, and so no {folder}")));
        }
        path = name.to_owned();
    } else {
        return Ok((path, info));
    }
    inspect(c, &path).await.map(|info| (path, info))
}

async fn inspect(c: &mut Conversation, path: &str) -> Result<RemoteInfo, Failure> {
    let answer = ask(c, &script::inspect(path), &format!("look at {path}")).await?;
    RemoteInfo::parse(&answer).ok_or_else(|| failed(format!("cannot find out what {path} is")))
}

async fn pull(c: &mut Conversation, request: &mut FileRequest, path: &str, info: &RemoteInfo) -> Result<(), Failure> {
    let (length, modules, end) = (info.length, info.modules, EndMark::new(c));
    report(c, |progress| progress.total_bytes = Some(length));
    let mut pieces = Pieces::new(local::emptied(&request.local.file)?, length, false, modules);
    exchange(c, request, &script::send(modules, path, &end), &end, &mut pieces, &format!("read {path}")).await?;
    let checksum = verify(c, request, path, modules).await?;
    check_interrupted(c)?;
    request.local.complete(0o644).await?;
    report_verified(c, local::length(&request.local.file)?, Some(checksum));
    Ok(())
}

async fn push(c: &mut Conversation, request: &FileRequest, path: &str, info: &RemoteInfo) -> Result<(), Failure> {
    let (length, modules) = (local::length(&request.local.file)?, info.modules);
    report(c, |progress| progress.total_bytes = Some(length));
    let temporary = format!("{}boardhand-{}.part", &path[..path.rfind('/').map_or(0, |at| at + 1)], c.new_id());
    let checksum = if info.can_rename {
        let checksum = write(c, request, &temporary, path, modules).await?;
        let renamed = install(c, &script::rename(&temporary, path), path).await;
        discard_unless(c, renamed, &temporary).await.map(|()| checksum)?
    } else if info.kind == Kind::Absent {
        write(c, request, path, path, modules).await?
    } else {
        write(c, request, &temporary, path, modules).await?;
        replace_by_copy(c, request, &temporary, path, modules).await?
    };
    report_verified(c, length, Some(checksum));
    Ok(())
}

/// Leaves `file` whole and returns its checksum, or else removes it. It is on its way to `path`.
async fn write(
    c: &mut Conversation,
    request: &FileRequest,
    file: &str,
    path: &str,
    modules: Modules,
) -> Result<String, Failure> {
    let (length, end) = (local::length(&request.local.file)?, EndMark::new(c));
    let mut pieces = Pieces::new(local::rewound(&request.local.file)?, length, true, modules);
    let written = async {
        let script = script::receive(modules, file, length, &end);
        exchange(c, request, &script, &end, &mut pieces, &format!("write {path}")).await?;
        let checksum = verify(c, request, file, modules).await?;
        check_interrupted(c).map(|()| checksum)
    }
    .await;
    discard_unless(c, written, file).await
}

/// For a board that cannot rename.
async fn replace_by_copy(
    c: &mut Conversation,
    request: &FileRequest,
    temporary: &str,
    path: &str,
    modules: Modules,
) -> Result<String, Failure> {
    let copied = install(c, &script::copy(temporary, path, local::length(&request.local.file)?), path).await;
    if copied.as_ref().err().is_none_or(may_tidy_up) {
        remove(c, temporary).await;
    }
    match copied {
        Ok(()) => verify(c, request, path, modules).await,
        // The old file is gone by now, and the new one is known to fit once.
        Err(failure) if is_out_of_space(&failure) => {
            let note = "The board cannot rename, and has no space for two copies, so the file was sent again.";
            report(c, |progress| progress.notes.push(note.into()));
            write(c, request, path, path, modules).await
        }
        Err(failure) => Err(failure),
    }
}

/// Returns the checksum that `path` shares with the local file.
async fn verify(c: &mut Conversation, request: &FileRequest, path: &str, modules: Modules) -> Result<String, Failure> {
    let sum = local::sum(&request.local.file, modules.hash).await?;
    let script = script::sum(modules, path, local::length(&request.local.file)?);
    match ask(c, &script, &format!("check {path}")).await? == sum {
        true => Ok(modules.hash.label(&sum)),
        false => Err(failed("the copy's checksum is not the file's, which may have changed meanwhile")),
    }
}

async fn exchange(
    c: &mut Conversation,
    request: &FileRequest,
    command: &str,
    end: &EndMark,
    protocol: &mut Pieces<std::fs::File>,
    what: &str,
) -> Result<(), Failure> {
    let (commands, idle_limit, scale) = (CommandSet::MicroPython, request.idle_limit(), &|position| position);
    let mut tries = 1;
    loop {
        match run_exchange(c, Exchange { commands, command, end, protocol, idle_limit, scale, rate: None }).await {
            // It could not be compiled, so it has not begun.
            Err(failure) if failure.message.contains(MEMORY_ERROR) && tries < MAX_QUERIES => tries += 1,
            Err(failure) if failure.message.contains(MEMORY_ERROR) => return Err(failed(NO_MEMORY)),
            output => return check(&output?, what),
        }
    }
}

/// Runs a script that must not run twice.
async fn install(c: &mut Conversation, script: &str, path: &str) -> Result<(), Failure> {
    let output = run_step(c, CommandSet::MicroPython, script).await?;
    check(&output, &format!("replace {path}"))?;
    let unknown = || output.explain(Cause::TransferFailed, &format!("it is not known whether {path} was replaced"));
    answer(&output).map(drop).ok_or_else(unknown)
}

/// Runs a script until its answer can be read.
async fn ask(c: &mut Conversation, script: &str, what: &str) -> Result<String, Failure> {
    let mut tries = 0;
    loop {
        let output = run_step(c, CommandSet::MicroPython, script).await?;
        tries += 1;
        if tries == MAX_QUERIES || !output.mentions(MEMORY_ERROR) {
            check(&output, what)?;
        }
        match answer(&output) {
            Some(answer) => return Ok(answer.into()),
            None if tries == MAX_QUERIES => {
                return Err(output.explain(Cause::TransferFailed, &format!("cannot {what}")));
            }
            None => debug!("the board's answer could not be read; asking again"),
        }
    }
}

async fn discard_unless<T>(c: &mut Conversation, result: Result<T, Failure>, file: &str) -> Result<T, Failure> {
    if result.as_ref().is_err_and(may_tidy_up) {
        remove(c, file).await;
    }
    result
}

async fn remove(c: &mut Conversation, file: &str) {
    if let Err(failure) = ask(c, &script::remove(file), "remove a file").await {
        debug!("could not remove the partial file: {:?}", loggable(&failure));
        report(c, |progress| progress.notes.push(format!("{file} may be left on the board.")));
    }
}
