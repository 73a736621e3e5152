//! Further channels on a shell's connection, one after the other.
//!
//! Dropbear 2022.83 closes a channel that has not yet started its program when any other's program
//! ends. So a channel is opened only once the server has closed the last.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use russh::{Channel, ChannelMsg, Sig, client::Msg};
use tokio::{
    io::{AsyncWrite, AsyncWriteExt, BufReader, DuplexStream},
    sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot},
    time::timeout,
};

use super::connection::Connection;
use crate::{LinkError, OrLog, RemoteScript, relay, shell_word, wait_at_most};

/// A channel that is open for longer than this is at work, and not about to end.
const TURN_LIMIT: Duration = Duration::from_secs(5);
const ATTEMPTS: usize = 3;

type ChannelRequest = oneshot::Sender<Result<Channel<Msg>, russh::Error>>;

/// Asks the task that owns the connection for channels.
pub struct Opener {
    requests: mpsc::UnboundedSender<ChannelRequest>,
    turn: Arc<Semaphore>,
}

pub struct ChannelRequests(mpsc::UnboundedReceiver<ChannelRequest>);

impl ChannelRequests {
    pub async fn serve(&mut self, connection: &Connection) -> Infallible {
        while let Some(request) = self.0.recv().await {
            if let Err(Ok(unwanted)) = request.send(connection.handle.channel_open_session().await) {
                unwanted.close().await.or_log("close an unused SSH channel");
            }
        }
        std::future::pending().await
    }
}

impl Opener {
    pub fn new() -> (Self, ChannelRequests) {
        let (requests, received) = mpsc::unbounded_channel();
        (Self { requests, turn: Arc::new(Semaphore::new(1)) }, ChannelRequests(received))
    }

    /// The input and output of `script`, or with none of the SFTP server. The output ends when the program has.
    pub async fn open(&self, script: Option<&str>) -> Result<DuplexStream, LinkError> {
        let (channel, turn) = self.start(script).await?;
        let (ours, theirs) = tokio::io::duplex(8 * relay::CHUNK);
        tokio::spawn(carry(channel, theirs, tokio::io::sink(), turn));
        Ok(ours)
    }

    /// The same for a script that others cannot wait for.
    pub async fn open_lasting(&self, script: &str) -> Result<RemoteScript, LinkError> {
        let (channel, _) = self.start(Some(script)).await?;
        let [(stream, theirs), (errors, their_errors)] = [(); 2].map(|()| tokio::io::duplex(8 * relay::CHUNK));
        tokio::spawn(carry(channel, theirs, their_errors, None));
        Ok(RemoteScript { stream, errors })
    }

    async fn start(&self, script: Option<&str>) -> Result<(Channel<Msg>, Option<OwnedSemaphorePermit>), LinkError> {
        let what = if script.is_some() { "commands beside its shell" } else { "SFTP" };
        let refused = || LinkError::Unsupported(format!("the server refuses {what}"));
        let turn = timeout(TURN_LIMIT, self.turn.clone().acquire_owned()).await.ok().and_then(Result::ok);
        // A lasting script ends when it will, and so may take a new channel with it. That one has run nothing.
        for _ in 0..ATTEMPTS {
            let (request, granted) = oneshot::channel();
            self.requests.send(request).map_err(|_| LinkError::closed())?;
            let mut channel = granted.await.map_err(|_| LinkError::closed())?.map_err(|_| refused())?;
            let asked = match script {
                // The account's own shell may be fish or csh.
                Some(script) => channel.exec(true, format!("sh -c {}", shell_word(script))).await,
                None => channel.request_subsystem(true, "sftp").await,
            };
            asked.map_err(|_| LinkError::closed())?;
            let is_refused = loop {
                match channel.wait().await.ok_or_else(LinkError::closed)? {
                    ChannelMsg::Success => return Ok((channel, turn)),
                    ChannelMsg::Failure => break true,
                    ChannelMsg::Close => break false,
                    _ => {}
                }
            };
            channel.close().await.or_log("close a refused SSH channel");
            if is_refused {
                break;
            }
        }
        Err(refused())
    }
}

async fn carry(
    channel: Channel<Msg>,
    stream: DuplexStream,
    mut errors: impl AsyncWrite + Unpin,
    _turn: Option<OwnedSemaphorePermit>,
) {
    let ((mut incoming, outgoing), (input, mut output)) = (channel.split(), tokio::io::split(stream));
    let feed = async {
        let mut input = BufReader::with_capacity(relay::CHUNK, input);
        tokio::io::copy_buf(&mut input, &mut pin!(outgoing.make_writer())).await.or_log("write to an SSH channel");
        outgoing.eof().await.or_log("end an SSH channel's input");
        std::future::pending().await
    };
    let receive = async {
        while let Some(message) = incoming.wait().await {
            match message {
                // Nobody wants the rest.
                ChannelMsg::Data { data } if output.write_all(&data).await.is_err() => break,
                ChannelMsg::ExtendedData { data, .. } => drop(errors.write_all(&data).await),
                ChannelMsg::Close => return,
                _ => {}
            }
        }
        outgoing.signal(Sig::TERM).await.or_log("stop an SSH channel's program");
        wait_at_most(TURN_LIMIT, async { while incoming.wait().await.is_some() {} }).await;
    };
    tokio::select! {
        () = feed => {}
        () = receive => {}
    }
    outgoing.close().await.or_log("close an SSH channel");
}
