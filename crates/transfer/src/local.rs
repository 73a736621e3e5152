//! Work on the file at this end, which may be long and so is kept off the runtime's threads.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
};

use boardhand_session::{Cause, Failure};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use crate::hash::Hash;

/// The length below which a gzip of `plain` bytes pays for being unpacked.
pub(super) fn worthwhile(plain: u64) -> u64 {
    plain - plain / 20
}

pub(super) fn failed(error: io::Error) -> Failure {
    Failure::new(Cause::TransferFailed, format!("cannot use the local file: {error}"))
}

/// Another handle on `file`, at its start.
pub(super) fn rewound(file: &File) -> Result<File, Failure> {
    file.try_clone().and_then(|mut file| file.rewind().map(|()| file)).map_err(failed)
}

pub(super) fn emptied(file: &File) -> Result<File, Failure> {
    file.set_len(0).map_err(failed)?;
    rewound(file)
}

pub(super) fn length(file: &File) -> Result<u64, Failure> {
    Ok(file.metadata().map_err(failed)?.len())
}

pub(super) async fn sum(file: &File, hash: Hash) -> Result<String, Failure> {
    with(file, move |file| hash.of(file)).await
}

/// A gzip of `file`, which has no name and goes when it is closed.
pub(super) async fn pack(file: &File) -> Result<File, Failure> {
    with(file, |mut file| {
        let mut encoder = GzEncoder::new(tempfile::tempfile()?, Compression::best());
        io::copy(&mut file, &mut encoder)?;
        encoder.finish()
    })
    .await
}

/// `most` bounds what a board can make of a few bytes.
pub(super) async fn unpack(packed: &File, mut into: File, most: u64) -> Result<(), Failure> {
    with(packed, move |packed| io::copy(&mut GzDecoder::new(packed).take(most), &mut into).map(drop)).await
}

/// The mode that a copy of `file` gets on the board, if it is a new file there.
pub(super) fn mode(file: &File) -> Result<u32, Failure> {
    let mut start = Vec::new();
    rewound(file)?.take(4).read_to_end(&mut start).map_err(failed)?;
    Ok(own_mode(file).unwrap_or(likely_mode(&start)))
}

/// The mode for a file with this `start`, from a system that has no modes.
pub(super) fn likely_mode(start: &[u8]) -> u32 {
    if start.starts_with(b"#!") || start.starts_with(b"\x7fELF") { 0o755 } else { 0o644 }
}

/// A file with `bytes` in it, which has no name and goes when it is closed.
pub(super) fn temporary(bytes: &[u8]) -> Result<File, Failure> {
    tempfile::tempfile().and_then(|mut file| file.write_all(bytes).map(|()| file)).map_err(failed)
}

#[cfg(unix)]
fn own_mode(file: &File) -> Option<u32> {
    Some(std::os::unix::fs::MetadataExt::mode(&file.metadata().ok()?) & 0o7777)
}

#[cfg(not(unix))]
fn own_mode(_: &File) -> Option<u32> {
    None
}

/// Gives a file that has arrived its mode where there are modes, and has it written to the disk.
pub(super) async fn finish_file(file: &File, mode: u32) -> Result<(), Failure> {
    set_mode(file, mode);
    with(file, |file| file.sync_all()).await
}

#[cfg(unix)]
pub(super) fn set_mode(file: &File, mode: u32) {
    use boardhand_link::OrLog;
    // Some file systems have no modes, and the file is good without.
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode)).or_log("set the local file's mode");
}

#[cfg(not(unix))]
pub(super) fn set_mode(_: &File, _: u32) {}

pub(super) async fn with<T: Send + 'static>(
    file: &File,
    work: impl FnOnce(File) -> io::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    let file = rewound(file)?;
    blocking(|| work(file)).await
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(error.into())).map_err(failed)
}

/// Reads some ranges of a file, one after the other.
pub(super) struct Ranges {
    file: File,
    next: std::vec::IntoIter<Range<u64>>,
    left: u64,
}

impl Ranges {
    pub(super) fn new(file: File, ranges: Vec<Range<u64>>) -> Self {
        Self { file, next: ranges.into_iter(), left: 0 }
    }
}

impl Read for Ranges {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left == 0 {
            let Some(range) = self.next.next() else { return Ok(0) };
            self.left = range.end - self.file.seek(SeekFrom::Start(range.start))?;
        }
        (&self.file).take(self.left).read(buffer).inspect(|count| self.left -= *count as u64)
    }
}
