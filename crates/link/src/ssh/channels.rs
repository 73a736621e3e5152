//! Scripts and files, on further channels of a shell's connection.

use std::io;

use async_trait::async_trait;
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream},
};

use super::{opener::Opener, sftp::Sftp};
use crate::{Carrier, Channels, FileCopy, LinkError, OrLog, RemoteScript, channels::text, shell_word};

const COPY_BYTES: usize = 256 * 1024;

impl Opener {
    async fn sftp(&self) -> Result<Sftp<DuplexStream>, LinkError> {
        // Dropbear grants the request, and only then finds that it has no such program.
        let absent = |_| LinkError::Unsupported("the board has no SFTP server".into());
        Sftp::start(self.open(None).await?).await.map_err(absent)
    }
}

#[async_trait]
impl Channels for Opener {
    fn carriers(&self) -> &'static [Carrier] {
        &[Carrier::Sftp, Carrier::Exec]
    }

    async fn run(&self, script: &str) -> Result<String, LinkError> {
        let mut stream = self.open(Some(script)).await?;
        // A quick script may have closed the channel already.
        stream.shutdown().await.or_log("end a script's input");
        text(stream).await.map_err(failed)
    }

    async fn start(&self, script: &str) -> Result<RemoteScript, LinkError> {
        self.open_lasting(script).await
    }

    async fn upload(&self, FileCopy { carrier, local, remote, progress }: FileCopy<'_>) -> Result<(), LinkError> {
        let local = File::from_std(local);
        if carrier == Carrier::Sftp {
            return self.sftp().await?.upload(local, remote, progress).await.map_err(failed);
        }
        let stream = self.open(Some(&format!("umask 077;cat 2>&1 >{}", shell_word(remote)))).await?;
        let (from, to) = tokio::io::split(stream);
        // With no reader at the far end, a write may wait for good.
        let mut complaint = std::pin::pin!(text(from));
        let (complaint, copied) = tokio::select! {
            complaint = &mut complaint => (complaint, Ok(())),
            copied = copy(local, to, progress) => match copied {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(failed(error)),
                copied => (complaint.await, copied),
            },
        };
        match complaint.map_err(failed)?.trim() {
            "" => copied.map_err(failed),
            complaint => Err(LinkError::Io(format!("the board said: {complaint:.300}"))),
        }
    }

    async fn download(&self, FileCopy { carrier, local, remote, progress }: FileCopy<'_>) -> Result<(), LinkError> {
        let local = File::from_std(local);
        let copied = match carrier {
            Carrier::Sftp => self.sftp().await?.download(remote, local, progress).await,
            _ => copy(self.open(Some(&format!("cat {}", shell_word(remote)))).await?, local, progress).await,
        };
        copied.map_err(failed)
    }
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    progress: &(dyn Fn(u64) + Sync),
) -> io::Result<()> {
    let (mut buffer, mut total) = (vec![0; COPY_BYTES], 0);
    while let count @ 1.. = from.read(&mut buffer).await? {
        to.write_all(&buffer[..count]).await?;
        total += count as u64;
        progress(total);
    }
    to.shutdown().await
}

fn failed(error: io::Error) -> LinkError {
    LinkError::Io(error.to_string())
}
