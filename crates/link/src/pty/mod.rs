//! A local program on a pseudo-terminal.

#[cfg(unix)]
mod processes;
#[cfg(unix)]
pub(crate) mod program;
#[cfg(any(windows, test))]
mod quoting;
#[cfg(unix)]
mod terminal;
#[cfg(windows)]
mod windows;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use async_trait::async_trait;

#[cfg(windows)]
pub use self::windows::launch_if_asked;
use crate::{Endpoint, Link, LinkError, Size};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PtySettings {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// Added to the inherited environment.
    pub env: BTreeMap<String, String>,
    /// Nothing is inherited, so `env` is all.
    pub replaces_env: bool,
    pub size: Size,
}

/// A program to start. Closing its link, or dropping the controls, ends it with its descendants.
pub struct PtyEndpoint {
    settings: PtySettings,
}

impl PtyEndpoint {
    pub fn new(settings: PtySettings) -> Self {
        Self { settings }
    }
}

#[async_trait]
impl Endpoint for PtyEndpoint {
    fn kind(&self) -> &'static str {
        "pty"
    }

    /// Leaves out the arguments, which may hold a secret.
    fn describe(&self) -> String {
        self.settings.program.display().to_string()
    }

    fn may_lose_bytes(&self) -> bool {
        false
    }

    fn carries_kernel_lines(&self) -> bool {
        false
    }

    fn was_running(&self) -> bool {
        false
    }

    fn reopen_interval(&self) -> Option<Duration> {
        None
    }

    #[cfg(unix)]
    async fn open(&self) -> Result<Link, LinkError> {
        terminal::open(&self.settings)
    }

    #[cfg(windows)]
    async fn open(&self) -> Result<Link, LinkError> {
        let settings = self.settings.clone();
        crate::blocking::run(move || windows::open(&settings)).await
    }
}
