//! The Windows build under Wine. `cargo xtask windows` builds it and runs these tests.

mod adapters;
mod adb;
mod cmd;
mod debug;
mod first_steps;
mod flash;
mod host;
mod links;
mod serial;
mod terminal;
mod toolkit;

use std::{
    ffi::OsStr,
    fs,
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
    process::Command,
};

use boardhand_testbed::{Wine, mcp::Client, require};
use tempfile::TempDir;

/// Wine, and a working directory whose name has blanks and Chinese characters.
pub struct Windows {
    pub wine: Wine,
    folder: TempDir,
}

impl Windows {
    pub fn start() -> Option<Self> {
        Some(Self { wine: require(Wine::start())?, folder: TempDir::with_prefix("我的 板子 ").unwrap() })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The binary with this config, and no arguments yet.
    pub fn command(&self, config: &str) -> Command {
        self.command_of(self.wine.program(), config)
    }

    /// The same for another name of the binary.
    pub fn command_of(&self, program: impl AsRef<OsStr>, config: &str) -> Command {
        fs::write(self.path("配置 lab.yaml"), config).unwrap();
        let mut command = self.wine.command(program);
        command.current_dir(&self.folder).env("BOARDHAND_CONFIG", Wine::path(&self.path("配置 lab.yaml")));
        command.env("BOARDHAND_STATE_DIR", Wine::path(&self.path("state")));
        command
    }

    /// A client of a server that replies in JSON.
    pub fn serve(&self, config: &str) -> Server<'_> {
        Server { client: Client::start(self.command(config).arg("--json")), _windows: self }
    }
}

/// Builds one of the C files here for Windows. Any warning fails it.
fn compile(name: &str, options: &[&str], output: &Path) {
    let mut compiler = Command::new(Wine::C_COMPILER);
    compiler.args(["-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Werror"]);
    compiler.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/windows").join(name));
    assert!(compiler.args(options).arg("-o").arg(output).status().unwrap().success());
}

/// Does not outlive its Wine.
pub struct Server<'a> {
    client: Client,
    _windows: &'a Windows,
}

impl Deref for Server<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Server<'_> {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}
