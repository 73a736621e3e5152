//! The Linux kernel's interfaces to buses.

mod can;
mod gpio;
mod i2c;
mod spi;

use std::{
    fs, io,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::MetadataExt,
    },
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use tokio::io::{Interest, unix::AsyncFd};

use crate::{Cause, Error, Kind, Result, backend::Backend, sysfs::Sysfs};

/// Dropping it releases the GPIO lines that it holds.
#[derive(Default)]
pub struct Host {
    lines: gpio::Lines,
}

impl Backend for Host {
    fn why_unsupported(&self, _: Kind, _: &str) -> Option<Error> {
        None
    }

    fn i2c(&self) -> Result<&dyn crate::i2c::I2cAccess> {
        Ok(self)
    }

    fn spi(&self) -> Result<&dyn crate::spi::SpiAccess> {
        Ok(self)
    }

    fn gpio(&self) -> Result<&dyn crate::gpio::GpioAccess> {
        Ok(&self.lines)
    }

    fn can(&self) -> Result<&dyn crate::can::CanAccess> {
        Ok(self)
    }

    fn sysfs(&self) -> Result<&dyn Sysfs> {
        Ok(self)
    }
}

#[async_trait]
impl Sysfs for Host {
    async fn read(&self, patterns: &[String]) -> Result<Vec<(String, String)>> {
        let patterns = patterns.to_vec();
        let read = |path: PathBuf| Some((path.to_str()?.to_owned(), fs::read_to_string(&path).ok()?));
        blocking(move || {
            Ok(patterns.iter().flat_map(|it| glob::glob(it)).flatten().flatten().filter_map(read).collect())
        })
        .await
    }

    async fn write(&self, path: &str, value: &str) -> Result<()> {
        tokio::fs::write(path, value).await.map_err(|error| failure(path, error))
    }
}

/// A driver can take seconds, and capture must go on meanwhile. The work ends even if its caller leaves.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::new(Cause::Io, error.to_string()))?
}

/// A wait on this can be cancelled, unlike a blocking one in a thread.
#[expect(unsafe_code, reason = "tokio takes descriptors only in this way")]
fn watch(file: &impl AsFd) -> io::Result<AsyncFd<BorrowedFd<'_>>> {
    // SAFETY: the borrow keeps the descriptor open.
    Ok(unsafe { AsyncFd::register_with_interest(file.as_fd(), Interest::READABLE | Interest::ERROR) }?)
}

fn failure(path: impl AsRef<Path>, error: impl Into<io::Error>) -> Error {
    let error = Error::from_system_text(&path.as_ref().to_string_lossy(), &error.into().to_string());
    let Some(file) = fs::metadata(path).ok().filter(|_| error.cause == Cause::Denied) else { return error };
    let (id, groups) = (file.gid().to_string(), fs::read_to_string("/etc/group").unwrap_or_default());
    let group = groups.lines().find(|line| line.split(':').nth(2) == Some(&id)).and_then(|line| line.split(':').next());
    error.with_group_hint(file.mode() & 0o020 != 0, group.unwrap_or(&id))
}
