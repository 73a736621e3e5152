//! What a connection can open beside its console.

use std::{fs::File, io};

use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncReadExt, DuplexStream};

use crate::LinkError;

const OUTPUT_BYTES: u64 = 16 * 1024;

/// The ways to copy a file beside the console.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    Sftp,
    /// `cat`, on an SSH channel with no terminal.
    Exec,
    Adb,
}

/// One file to carry. `local` is read or written from its start.
pub struct FileCopy<'a> {
    pub carrier: Carrier,
    pub local: File,
    /// An absolute path, which no shell sees unquoted.
    pub remote: &'a str,
    /// Called with the number of bytes copied so far.
    pub progress: &'a (dyn Fn(u64) + Sync),
}

/// A script that runs on the far side with no terminal. Dropping both streams ends its input.
pub struct RemoteScript {
    /// Its stdin and stdout, with no byte changed.
    pub stream: DuplexStream,
    /// Its stderr, which must be read or dropped.
    pub errors: DuplexStream,
}

/// Dropping any of these futures ends its work. What the far side lacks is [`LinkError::Unsupported`].
#[async_trait]
pub trait Channels: Send + Sync {
    /// The best first.
    fn carriers(&self) -> &'static [Carrier];

    /// Runs a POSIX shell script with no input, and gives the start of what it printed.
    async fn run(&self, script: &str) -> Result<String, LinkError>;

    /// Starts a POSIX shell script that may run for as long as the connection lasts.
    async fn start(&self, script: &str) -> Result<RemoteScript, LinkError>;

    /// Makes the remote file, for its owner alone.
    async fn upload(&self, file: FileCopy<'_>) -> Result<(), LinkError>;

    async fn download(&self, file: FileCopy<'_>) -> Result<(), LinkError>;
}

/// `text` as one word of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The start of what a script has printed.
pub(crate) async fn text(from: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut bytes = Vec::new();
    from.take(OUTPUT_BYTES).read_to_end(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
