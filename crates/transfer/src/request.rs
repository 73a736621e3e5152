//! What a caller asks for.

use std::{
    fs::File,
    io,
    net::IpAddr,
    ops::Deref,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use boardhand_session::{Direction, Failure, Method};
use cap_std::fs::Dir;

use crate::{Excludes, local, timing::CONSOLE_IDLE_LIMIT, unsupported};

pub struct TransferRequest {
    pub direction: Direction,
    pub method: Method,
    pub remote: String,
    /// A pushed file is always sent whole, and its folder must exist.
    pub is_plain: bool,
    /// Shell text to run in place of `rz` or `sz`.
    pub zmodem_command: Option<String>,
    /// The rate that a serial line is raised to while data crosses it.
    pub transfer_baud: Option<u32>,
    /// Where copies of what was pushed are kept, for later deltas.
    pub cache: PathBuf,
    /// How long the file may get no further, and how long all of it may take.
    pub idle_limit: Option<Duration>,
    pub time_limit: Option<Duration>,
    /// Whether a server may listen on an address of this machine.
    pub may_listen: Box<dyn Fn(IpAddr) -> Result<(), Failure> + Send + Sync>,
}

impl TransferRequest {
    /// Which of `methods` to try, the best first. `place` says, for an error, where only these are available.
    pub(crate) fn choose(&self, methods: &[Method], place: &str) -> Result<Vec<Method>, Failure> {
        let names: Vec<_> = methods.iter().map(Method::to_string).collect();
        match self.method {
            Method::Auto => Ok(methods.into()),
            method if methods.contains(&method) => Ok(vec![method]),
            method => Err(unsupported(format!("{place} the methods are {}, not {method}", names.join(", ")))),
        }
    }

    pub(crate) fn idle_limit(&self) -> Duration {
        self.idle_limit.unwrap_or(CONSOLE_IDLE_LIMIT)
    }
}

/// This machine's end as a file and as a folder, or why it cannot be that. A pull may have both, since only
/// the board knows which it will be.
pub struct LocalEnd {
    pub file: Result<LocalFile, Failure>,
    pub folder: Result<LocalFolder, Failure>,
}

pub struct LocalFile {
    /// What is sent, or an empty file for what arrives.
    pub file: File,
    /// What a pushed file is called if `remote` is a folder.
    pub name: String,
    /// Gives a pulled file its final name. Dropping it uncalled removes the file.
    pub completion: Option<Box<dyn FnOnce() -> io::Result<()> + Send + Sync>>,
}

impl LocalFile {
    /// Puts a pulled file in its place.
    pub(crate) async fn complete(&mut self, mode: u32) -> Result<(), Failure> {
        local::finish_file(&self.file, mode).await?;
        self.completion.take().map_or(Ok(()), |complete| complete()).map_err(local::failed)
    }
}

#[derive(Clone)]
pub struct LocalFolder {
    /// The absolute path, for replies.
    pub path: String,
    /// The board's folder that it is to equal, or that is to equal it.
    pub remote: String,
    /// Opens it, and tells whether it had to be made first.
    pub open: Arc<dyn Fn() -> io::Result<(Dir, bool)> + Send + Sync>,
    /// Whether the policy lets a path below it be sent, or for a pull be written and deleted.
    pub permits: Arc<dyn Fn(&Path) -> bool + Send + Sync>,
    pub excludes: Excludes,
    /// Whether the destination loses what the source lacks.
    pub deletes: bool,
}

/// A request to what takes only single files.
pub(crate) struct FileRequest {
    pub(crate) request: TransferRequest,
    pub(crate) local: LocalFile,
}

impl Deref for FileRequest {
    type Target = TransferRequest;

    fn deref(&self) -> &TransferRequest {
        &self.request
    }
}
