//! Programs to run: real ones, the host's or else fetched, and a test's own scripts.

use std::env;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Missing, cache, debian};

/// Both halves of Python's library, which it finds only if they are in one place.
pub(crate) const PYTHON_CORE: &str = "libpython3.11-minimal";
pub(crate) const PYTHON_REST: &str = "libpython3.11-stdlib";

/// The start of a command line that runs `name`; append the arguments.
///
/// It can fetch `actionlint`, `bash`, `busybox`, `dash`, `gdb`, `less`, `micropython`, `mksh`, `pwsh`,
/// `python3`, `shellcheck`, `socat`, `sqlite3`, `tmux`, `top`, `vim` and `zsh`.
pub fn program(name: &str) -> Result<Vec<String>, Missing> {
    match on_path(name) {
        Some(path) => Ok(vec![path.display().to_string()]),
        None => fetched(name),
    }
}

/// The words before a command that is to be root in namespaces of its own, where it may mount.
pub fn with_own_mounts() -> Result<[&'static str; 4], Missing> {
    let words = ["unshare", "--user", "--map-root-user", "--mount"];
    match Command::new(words[0]).args(&words[1..]).arg("true").output() {
        Ok(output) if output.status.success() => Ok(words),
        _ => Err(Missing::new("private mounts", "they need `unshare` and user namespaces")),
    }
}

/// Through a child, since a file that this process has open for writing while another thread forks is too busy to run.
pub fn write_program(path: &Path, script: &str) {
    let source = path.with_extension("source");
    fs::write(&source, script).unwrap();
    assert!(Command::new("cp").arg(&source).arg(path).status().unwrap().success());
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|path| path.is_file())
}

fn fetched(name: &str) -> Result<Vec<String>, Missing> {
    let (path, packages): (_, &[_]) = match name {
        "bash" | "busybox" | "dash" | "mksh" => (format!("bin/{name}"), &[name]),
        "less" | "shellcheck" | "socat" | "sqlite3" | "tmux" => (format!("usr/bin/{name}"), &[name]),
        "gdb" => ("usr/bin/gdb".into(), &["gdb", PYTHON_CORE, PYTHON_REST]),
        "python3" => ("usr/bin/python3.11".into(), &["python3.11-minimal", PYTHON_CORE, PYTHON_REST]),
        // Plain zsh looks for its line editor in a fixed place that no variable can move.
        "zsh" => ("bin/zsh-static".into(), &["zsh-static"]),
        "top" => ("usr/bin/top".into(), &["procps"]),
        "vim" => ("usr/bin/vim.basic".into(), &["vim"]),
        "actionlint" | "micropython" => return from_conda(name, name),
        "pwsh" => return from_conda(name, "powershell"),
        _ => return Err(Missing::new(name, "it is not on PATH, and no package is known for it")),
    };
    let root = debian::unpacked(name, packages)?;
    let mut argv = vec!["env".into(), format!("LD_LIBRARY_PATH={}", debian::library_path(&root))];
    if name == "gdb" {
        argv.push(format!("PYTHONHOME={}/usr", root.display()));
    }
    argv.push(root.join(path).display().to_string());
    Ok(argv)
}

/// For what Debian 12 does not have.
pub(crate) fn from_conda(name: &str, package: &str) -> Result<Vec<String>, Missing> {
    Ok(vec![conda_prefix(name, package)?.join("bin").join(name).display().to_string()])
}

/// The folder that conda-forge's `package` is installed in, for the sake of `name`.
pub(crate) fn conda_prefix(name: &str, package: &str) -> Result<PathBuf, Missing> {
    let micromamba = on_path("micromamba")
        .ok_or_else(|| Missing::new(name, "it is not on PATH, nor is micromamba, which could fetch it"))?;
    Ok(cache::built(package, "conda-forge", |root| {
        let mut create = Command::new(micromamba);
        create.args(["create", "--yes", "--override-channels", "-c", "conda-forge", package]);
        create.arg("--prefix").arg(root).arg("--root-prefix").arg(cache::folder().join("conda"));
        create
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::require;

    /// A well-stocked machine never takes the fetched route by itself, and a fresh one needs it.
    /// What comes from conda-forge is left out, so that this passes with apt alone.
    #[test]
    fn fetched_programs_work() {
        let cases: &[(&str, &[&str])] = &[
            ("bash", &["-c", "echo $((6 * 7))"]),
            ("busybox", &["sh", "-c", "echo $((6 * 7))"]),
            ("dash", &["-c", "echo $((6 * 7))"]),
            ("gdb", &["-nx", "-batch", "-ex", "python import gdb.printing; print(6 * 7)"]),
            ("less", &["--version"]),
            ("mksh", &["-c", "echo $((6 * 7))"]),
            ("python3", &["-c", "import readline, json; print(6 * 7)"]),
            ("socat", &["-u", "SYSTEM:echo 42", "STDOUT"]),
            ("tmux", &["-V"]),
            ("top", &["-V"]),
            ("vim", &["--version"]),
            ("zsh", &["-fc", "zmodload zsh/zle && echo $((6 * 7))"]),
        ];
        for (name, arguments) in cases {
            let Some(argv) = require(fetched(name)) else { continue };
            let output = Command::new(&argv[0]).args(&argv[1..]).args(*arguments).output().unwrap();
            assert!(output.status.success(), "{name}: {output:?}");
            assert!(["less", "tmux", "top", "vim"].contains(name) || output.stdout == b"42\n", "{name}: {output:?}");
        }
    }
}
