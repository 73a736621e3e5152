//! Fetching a core file, and the files that it needs, from the board.

use std::{fs::File, io, path::Path};

use boardhand_api::{Code, Error};
use boardhand_debug::CoreFile;
use tokio::time::Instant;

use crate::{context::Context, debugged::Debugged, jobs};

/// Makes the core at `path` the target. That is a file of the board's, or else of this machine.
pub(crate) async fn open_core(
    cx: &mut Context<'_>,
    debugged: &Debugged,
    path: &str,
    deadline: Instant,
) -> Result<(), Error> {
    jobs::check_path("core", path)?;
    let (board, setup) = (debugged.board.name.as_str(), debugged.bare_setup(cx)?);
    let (core, mut file) = CoreFile::create()?;
    let has_link = debugged.board.links().next().is_some();
    let pulled = match path.starts_with('/') && has_link {
        true => jobs::pull(cx, board, path, file.try_clone().map_err(unwritable)?, deadline).await,
        false => {
            Err(Error::new(Code::NotFound, format!("there is no file {path} here; one on the board is named from /")))
        }
    };
    match pulled {
        Err(error) if error.code == Code::NotFound => match open_local(cx, path) {
            Ok(Some(mut local)) => {
                tokio::task::block_in_place(|| io::copy(&mut local, &mut file)).map(drop).map_err(unwritable)?
            }
            Err(refusal) if !has_link || !path.starts_with('/') => return Err(refusal),
            _ => return Err(error),
        },
        pulled => pulled?,
    }

    let (program, libraries) = core.wanted_files(&setup.elf)?;
    let (mut missing, is_program) = (Vec::new(), |path| Some(path) == program.as_ref());
    for path in program.iter().chain(&libraries).filter(|_| has_link) {
        // A library would take a serial line minutes.
        let is_slow = cx.selected().is_some_and(|entry| entry.session().endpoint().may_lose_bytes());
        let is_wanted =
            jobs::check_path("core", path).is_ok() && (is_program(path) || !is_slow) && Instant::now() < deadline;
        if !is_wanted || jobs::pull(cx, board, path, core.create_copy(path)?, deadline).await.is_err() {
            missing.push(path.rsplit('/').next().unwrap_or(path));
        }
    }
    if !missing.is_empty() {
        cx.note(format!(
            "Not fetched from the board, so frames in and beneath them may be missing: {:.300}.",
            missing.join(", ")
        ));
    }
    debugged.debugger().open_core(setup, core).await?;
    debugged.kept.set_program(None);
    // The reply is about the core, and not about the link that it came by.
    cx.deselect();
    Ok(())
}

fn open_local(cx: &Context<'_>, path: &str) -> Result<Option<File>, Error> {
    Ok(cx.authority().files(&cx.caller.cwd, &cx.config).open_to_send(Path::new(path))?.ok().map(|(file, _)| file))
}

fn unwritable(error: io::Error) -> Error {
    Error::new(Code::Io, format!("cannot keep a copy of the core in the temporary folder: {error}"))
}
