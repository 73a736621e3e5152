//! The local files of `adb push`, `install` and `pull`, under the policy.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use boardhand_api::{Code, Error};
use boardhand_lab::{Context, limits};

const MAX_FILES: u64 = 100_000;

/// Refuses a word that names something which may not be sent. If it names no file, `adb` will say so.
pub fn check_sendable(cx: &Context<'_>, word: &str) -> Result<(), Error> {
    let (authority, cwd) = (cx.authority(), &cx.caller.cwd);
    let check = |path: &Path| authority.files(cwd, &cx.config).open_to_send(path).map(drop);
    check(Path::new(word))?;
    Ok(files_below(&cwd.join(word))?.iter().try_for_each(|file| check(file))?)
}

/// Copies what was pulled into `stage` to where `adb` would have put it. The device chose the
/// names, so the policy checks each.
#[expect(clippy::disallowed_methods, reason = "it reads our own temporary folder, and writes through the policy")]
pub fn place_pulled(cx: &Context<'_>, stage: &Path, remotes: &[String], local: &str) -> Result<(), Error> {
    let (authority, cwd) = (cx.authority(), &cx.caller.cwd);
    let place = |file: &Path, to: &Path| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let temporary = format!(".boardhand-{:08x}.part", fastrand::u32(..));
        let copied = authority.files(cwd, &cx.config).start_receiving(to, &name, &temporary)?.and_then(|started| {
            let (mut copy, _, pending) = started;
            let mut original = File::open(file)?;
            io::copy(&mut original, &mut copy)?;
            copy.set_permissions(original.metadata()?.permissions())?;
            copy.set_modified(original.metadata()?.modified()?)?;
            drop(copy);
            pending.complete()
        });
        copied.map_err(|error| Error::new(Code::Io, format!("cannot write {}: {error}", to.display())))
    };
    let is_renamed = matches!(remotes, [only] if !only.ends_with("/.")) && !is_folder(cx, local)?;
    for file in files_below(stage)? {
        let below = file.strip_prefix(stage).unwrap_or(&file).iter().skip(is_renamed.into());
        place(&file, &[local.as_ref()].into_iter().chain(below).collect::<PathBuf>())?;
    }
    Ok(())
}

/// The policy is asked first, since on Windows merely looking at a path can open a port or a share.
#[expect(clippy::disallowed_methods, reason = "the policy has just been asked about this path")]
pub fn is_folder(cx: &Context<'_>, path: &str) -> Result<bool, Error> {
    let (path, cwd) = (Path::new(path), &cx.caller.cwd);
    drop(cx.authority().files(cwd, &cx.config).open_to_send(path)?);
    Ok(cwd.join(path).is_dir() || path.to_string_lossy().ends_with(std::path::is_separator))
}

/// Everything under `folder` but its subfolders, without following links. Empty if it is not a folder.
#[expect(clippy::disallowed_methods, reason = "the folder is our own, or the policy has just been asked about it")]
fn files_below(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_folder { &mut folders } else { &mut files }.push(entry.path());
            limits::check("the number of files", files.len() as u64, MAX_FILES)?;
        }
    }
    Ok(files)
}
