//! Wine, in which the Windows build runs.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::program::on_path;
use crate::{Missing, cache, debian};

/// The names that [`Wine::wire`] can give. Any other may be one of this machine's own ports.
const PORTS: [&str; 6] = ["COM1", "COM12", "COM13", "COM14", "COM15", "LPT1"];

/// The one prefix, which tests take in turns. All that runs in it ends when this is dropped.
pub struct Wine {
    prefix: PathBuf,
    program: PathBuf,
    _turn: File,
}

impl Wine {
    pub const TARGET: &str = "x86_64-pc-windows-gnu";
    pub const C_COMPILER: &str = "x86_64-w64-mingw32-gcc";

    /// Whether this machine has what building for Windows and running the result take.
    pub fn check_host() -> Result<(), Missing> {
        if ["wine", Self::C_COMPILER].iter().all(|name| on_path(name).is_some()) {
            return Ok(());
        }
        Err(Missing::new("Wine", "install the packages wine, wine64, wine64-preloader and gcc-mingw-w64-x86-64-win32"))
    }

    /// Makes the prefix if need be, waits for its turn and starts it.
    pub fn start() -> Result<Self, Missing> {
        Self::check_host()?;
        let program = cache::folder().with_file_name("cross").join(Self::TARGET).join("cross/boardhand.exe");
        if !program.exists() {
            return Err(Missing::new("the Windows build", "`cargo xtask windows` makes it"));
        }
        let prefix = cache::built("wine", include_str!("../wine-prefix"), |prefix| {
            within(prefix, debian::script("wine-prefix"))
        });
        let turn = File::create(prefix.with_extension("turn")).expect("a lock file");
        turn.lock().expect("a lock");
        let wine = Self { prefix, program, _turn: turn };
        wine.stop();
        PORTS.iter().for_each(|name| wine.unwire(name));
        // Wine's services keep the streams of whatever starts them, so that is not left to a test.
        // The server outlasts a killed test by this many seconds.
        assert!(wine.quietly("wineserver", &["-p60"]), "Wine's server starts");
        assert!(wine.quietly("wine", &["cmd", "/c", "exit"]), "Wine starts, as it may not without wine64-preloader");
        Ok(wine)
    }

    /// Any Windows program, by its name or its path on this machine.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut wine = within(&self.prefix, Command::new("wine"));
        wine.arg(program);
        wine
    }

    /// Where the Windows build is.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Makes `COM1`, one of `COM12` to `COM15`, or `LPT1` lead to a PTY of the caller's.
    ///
    /// # Panics
    ///
    /// Unless Wine's own link for that name then leads there too.
    pub fn wire(&self, name: &str, pty: &Path) {
        self.unwire(name);
        symlink(pty, self.prefix.join("ports").join(name)).expect("the prefix is writable");
        let wines = self.prefix.join("dosdevices").join(name.to_lowercase());
        assert_eq!(wines.canonicalize().ok(), Some(pty.canonicalize().expect("the PTY exists")), "{name} leads astray");
    }

    /// Leaves the name leading nowhere.
    pub fn unwire(&self, name: &str) {
        fs::remove_file(self.prefix.join("ports").join(name)).ok();
    }

    /// How Windows programs name a path on this machine.
    pub fn path(path: &Path) -> String {
        format!("Z:{}", path.display()).replace('/', "\\")
    }

    /// Where this machine has what Windows programs name by a drive and a path.
    pub fn host_path(&self, path: &str) -> PathBuf {
        let (drive, rest) = path.split_once('\\').expect("an absolute path");
        self.prefix.join("dosdevices").join(drive.to_lowercase()).join(rest.replace('\\', "/"))
    }

    /// Ends this prefix's server and programs, and no other's.
    fn stop(&self) {
        self.quietly("wineserver", &["--kill"]);
        self.quietly("wineserver", &["--wait"]);
    }

    fn quietly(&self, program: &str, arguments: &[&str]) -> bool {
        let mut command = within(&self.prefix, Command::new(program));
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command.status().is_ok_and(|status| status.success())
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        self.stop();
    }
}

fn within(prefix: &Path, mut command: Command) -> Command {
    // The overrides keep Wine from fetching Mono and Gecko, and from adding to the user's menus.
    command.env("WINEPREFIX", prefix).env("WINEDLLOVERRIDES", "mscoree=;mshtml=;winemenubuilder.exe=");
    command.env("WINEDEBUG", "-all").env("LC_ALL", "C.UTF-8").env_remove("DISPLAY");
    command
}
