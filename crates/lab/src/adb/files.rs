//! The local files of `adb push`, `install` and `pull`, under the policy.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use crate::{Code, Error, lab::Visit, limits};

const MAX_FILES: u64 = 100_000;

impl Visit<'_> {
    /// Refuses a word that names something which may not be sent. One that names nothing is `adb`'s affair.
    pub(super) fn check_sendable(&self, word: &str) -> Result<(), Error> {
        let (authority, cwd) = (self.caller.authority(&self.config), &self.caller.cwd);
        let check = |path: &Path| authority.files(cwd, &self.config).open_to_send(path).map(drop);
        check(Path::new(word))?;
        Ok(files_below(&cwd.join(word))?.iter().try_for_each(|file| check(file))?)
    }

    /// Copies what was pulled into `stage` to where `adb` would have put it. The device chose the
    /// names, so each is judged.
    pub(super) fn place_pulled(&self, stage: &Path, remotes: &[String], local: &str) -> Result<(), Error> {
        let (authority, cwd) = (self.caller.authority(&self.config), &self.caller.cwd);
        let place = |file: &Path, to: &Path| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let temporary = format!(".boardhand-{:08x}.part", fastrand::u32(..));
            let copied =
                authority.files(cwd, &self.config).start_receiving(to, &name, &temporary)?.and_then(|started| {
                    let (mut copy, _, arrival) = started;
                    let mut original = File::open(file)?;
                    io::copy(&mut original, &mut copy)?;
                    copy.set_permissions(original.metadata()?.permissions())?;
                    copy.set_modified(original.metadata()?.modified()?)?;
                    drop(copy);
                    arrival.complete()
                });
            copied.map_err(|error| Error::new(Code::Io, format!("cannot write {}: {error}", to.display())))
        };
        let is_renamed = matches!(remotes, [only] if !only.ends_with("/.")) && !self.is_folder(local)?;
        for file in files_below(stage)? {
            let below = file.strip_prefix(stage).unwrap_or(&file).iter().skip(is_renamed.into());
            place(&file, &[local.as_ref()].into_iter().chain(below).collect::<PathBuf>())?;
        }
        Ok(())
    }

    /// The policy is asked first, since on Windows merely looking at a path can open a port or a share.
    pub(super) fn is_folder(&self, path: &str) -> Result<bool, Error> {
        let (path, cwd) = (Path::new(path), &self.caller.cwd);
        drop(self.caller.authority(&self.config).files(cwd, &self.config).open_to_send(path)?);
        Ok(cwd.join(path).is_dir() || path.to_string_lossy().ends_with(std::path::is_separator))
    }
}

/// All that is in `folder` and is no folder, without following links. Nothing if it is none itself.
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
