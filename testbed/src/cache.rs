//! Things that are built once and then shared by every test.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is inside the workspace")
}

/// `target/testbed`, which holds all that the test bed fetches and builds.
pub fn folder() -> PathBuf {
    let target = env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into());
    let folder = repository().join(target).join("testbed");
    fs::create_dir_all(&folder).expect("the target folder is writable");
    folder
}

/// Returns the folder `name`, which the command from `build` fills unless it was already built
/// from the same `recipe`. Threads and processes that ask meanwhile wait for that one build.
pub(crate) fn built(name: &str, recipe: &str, build: impl FnOnce(&Path) -> Command) -> PathBuf {
    try_build(name, recipe, build).unwrap_or_else(|error| panic!("cannot build `{name}` for the test bed: {error}"))
}

/// What `objcopy` makes of `elf` with `options`, under the same file name in the folder `name`.
pub(crate) fn copy(name: &str, elf: &Path, mut objcopy: Command, options: &[&str]) -> PathBuf {
    let file = elf.file_name().expect("a file");
    let mut digest = DefaultHasher::new();
    fs::read(elf).expect("the ELF was built").hash(&mut digest);
    let folder = built(name, &format!("{options:?} {:x}", digest.finish()), |folder| {
        fs::create_dir(folder).expect("the target folder is writable");
        objcopy.args(options).arg(elf).arg(folder.join(file));
        objcopy
    });
    folder.join(file)
}

fn try_build(name: &str, recipe: &str, build: impl FnOnce(&Path) -> Command) -> io::Result<PathBuf> {
    let lock = File::create(folder().join(format!("{name}.lock")))?;
    lock.lock()?;

    let root = folder().join(name);
    let stamp = root.join(".recipe");
    if fs::read_to_string(&stamp).is_ok_and(|built_from| built_from == recipe) {
        return Ok(root);
    }
    if root.exists() {
        fs::remove_dir_all(&root)?;
    }
    let output = build(&root).output()?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(format!("{}\n{complaint}", output.status)));
    }
    fs::write(stamp, recipe)?;
    Ok(root)
}
