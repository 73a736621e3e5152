//! Scripts and files, by further runs of `adb`.
//!
//! `adb push` and `adb pull` work with every adbd, and the streams of `adb shell` only with a new
//! one. They take paths, so they get that of a private copy and never one that a caller chose.

use std::{fs::File, io, path::Path, time::Duration};

use async_trait::async_trait;
use tempfile::{NamedTempFile, TempDir};
use tokio::time::sleep;

use super::{Adb, script};
use crate::{Carrier, Channels, FileCopy, LinkError, RemoteScript, blocking, shell_word};

/// `adb` shows its progress only on a terminal, so the growing file is looked at.
const LOOK_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct AdbChannels {
    pub adb: Adb,
    pub serial: String,
}

impl AdbChannels {
    async fn ask(&self, args: &[&str]) -> Result<String, LinkError> {
        self.adb.ask_patiently(&[&["-s", &self.serial], args].concat()).await
    }

    /// Runs `adb` with `args`, and meanwhile passes on what `size` finds.
    async fn copy<F: Future<Output = Option<u64>>>(
        &self,
        args: &[&str],
        size: impl Fn() -> F,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), LinkError> {
        let look = async {
            loop {
                sleep(LOOK_INTERVAL).await;
                size().await.into_iter().for_each(progress);
            }
        };
        tokio::select! {
            copied = self.ask(args) => copied.map(drop),
            never = look => never,
        }
    }
}

#[async_trait]
impl Channels for AdbChannels {
    fn carriers(&self) -> &'static [Carrier] {
        &[Carrier::Adb]
    }

    async fn run(&self, script: &str) -> Result<String, LinkError> {
        self.ask(&["shell", script]).await
    }

    async fn start(&self, script: &str) -> Result<RemoteScript, LinkError> {
        script::start(&self.adb, &self.serial, script).await
    }

    async fn upload(&self, FileCopy { mut local, remote, progress, .. }: FileCopy<'_>) -> Result<(), LinkError> {
        let spool = blocking::run(move || {
            let mut spool = NamedTempFile::new().map_err(failed)?;
            io::copy(&mut local, &mut spool).map_err(failed)?;
            Ok(spool.into_temp_path())
        });
        let (spool, list) = (spool.await?, format!("ls -ln {}", shell_word(remote)));
        let size = || async { self.run(&list).await.ok()?.split_whitespace().nth(4)?.parse().ok() };
        self.copy(&["push", text(&spool)?, remote], size, progress).await
    }

    async fn download(&self, FileCopy { mut local, remote, progress, .. }: FileCopy<'_>) -> Result<(), LinkError> {
        let folder = TempDir::new().map_err(failed)?;
        let spool = folder.path().join("file");
        let size = || async { Some(tokio::fs::metadata(&spool).await.ok()?.len()) };
        self.copy(&["pull", remote, text(&spool)?], size, progress).await?;
        blocking::run(move || File::open(spool).and_then(|mut spool| io::copy(&mut spool, &mut local)).map_err(failed))
            .await
            .map(drop)
    }
}

fn text(path: &Path) -> Result<&str, LinkError> {
    path.to_str().ok_or_else(|| LinkError::Unsupported("the temporary folder's name is not Unicode".into()))
}

fn failed(error: io::Error) -> LinkError {
    LinkError::Io(format!("cannot keep a copy for adb in the temporary folder: {error}"))
}
