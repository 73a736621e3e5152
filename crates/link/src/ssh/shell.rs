//! The channel of a remote shell, as a link.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use russh::{Channel, ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Disconnect, Sig, client::Msg};
use tokio::{
    io::{AsyncWriteExt, DuplexStream},
    sync::watch,
};

use super::{SshSettings, connection::Connection, opener::Opener};
use crate::{Channels, Controls, Ending, Link, LinkError, OrLog, Signal, Size, Terminal, relay, wait_at_most};

/// For a polite goodbye, which a dead peer or a stalled write would hold up.
const GOODBYE_LIMIT: Duration = Duration::from_millis(250);

struct SshControls {
    channel: ChannelWriteHalf<Msg>,
    channels: Opener,
    /// A change, or the drop of this, tells the task to disconnect.
    stop: watch::Sender<()>,
    /// Set by the task when the connection is gone.
    ending: watch::Receiver<Option<Ending>>,
}

pub async fn open(connection: Connection, settings: &SshSettings) -> Result<Link, LinkError> {
    let (channel, early) = start(&connection, settings.size).await.map_err(|error| {
        let server = settings.server();
        match error {
            russh::Error::RequestDenied | russh::Error::ChannelOpenFailure(_) => {
                LinkError::Unsupported(format!("{server} refuses a shell on a terminal"))
            }
            _ => LinkError::Unreachable(format!("{server} gave no shell: {}", connection.loss())),
        }
    })?;
    let (incoming, channel) = channel.split();
    let outgoing = channel.make_writer();
    let (stop, mut stopped) = watch::channel(());
    let (ended, ending) = watch::channel(None);
    let (channels, mut requests) = Opener::new();
    let (link, input, mut output) = relay::link(Arc::new(SshControls { channel, channels, stop, ending }));
    tokio::spawn(async move {
        let mut exit = None;
        let receiving = receive(early, incoming, &mut output, &mut exit);
        let otherwise = tokio::select! {
            // A failed write can bring this request before the reader has come to the end.
            _ = stopped.changed() => match connection.handle.is_closed() {
                true => Ending::because(connection.loss()),
                false => Ending::on_request(),
            },
            never = requests.serve(&connection) => match never {},
            closed = relay::feeding(input, outgoing, receiving) => match closed {
                Closed::Channel => Ending::because("the server closed the shell"),
                Closed::Connection => Ending::because(connection.loss()),
            },
        };
        drop(output);
        wait_at_most(GOODBYE_LIMIT, say_goodbye(connection)).await;
        ended.send_replace(Some(exit.unwrap_or(otherwise)));
    });
    Ok(link)
}

/// Starts a shell. Also gives the messages that came before the server confirmed it.
async fn start(connection: &Connection, size: Size) -> Result<(Channel<Msg>, Vec<ChannelMsg>), russh::Error> {
    let mut channel = connection.handle.channel_open_session().await?;
    let (cols, rows) = (size.cols.into(), size.rows.into());
    channel.request_pty(true, "xterm-256color", cols, rows, 0, 0, &[]).await?;
    channel.request_shell(true).await?;
    let (mut early, mut confirmed) = (Vec::new(), 0);
    // A server that sends output without confirming is assumed to have started the shell.
    while confirmed < 2 && early.len() < 16 {
        match channel.wait().await.ok_or(russh::Error::Disconnect)? {
            ChannelMsg::Success => confirmed += 1,
            ChannelMsg::Failure | ChannelMsg::Close => return Err(russh::Error::RequestDenied),
            message => early.push(message),
        }
    }
    Ok((channel, early))
}

enum Closed {
    Channel,
    Connection,
}

/// Goes on past the end of the output, since the exit status may follow it.
async fn receive(
    early: Vec<ChannelMsg>,
    mut incoming: ChannelReadHalf,
    output: &mut DuplexStream,
    exit: &mut Option<Ending>,
) -> Closed {
    let mut early = early.into_iter();
    loop {
        let message = match early.next() {
            None => incoming.wait().await,
            message => message,
        };
        match message {
            Some(ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. }) => {
                let _ = output.write_all(&data).await;
            }
            Some(ChannelMsg::ExitStatus { exit_status }) => {
                *exit = Some(Ending::exited(exit_status.cast_signed()));
            }
            Some(ChannelMsg::ExitSignal { signal_name, .. }) => {
                let detail = format!("the program was ended by signal {signal_name:?}");
                *exit = Some(Ending::because(detail));
            }
            Some(ChannelMsg::Close) => return Closed::Channel,
            Some(_) => {}
            None => return Closed::Connection,
        }
    }
}

async fn say_goodbye(mut connection: Connection) {
    if connection.handle.disconnect(Disconnect::ByApplication, "", "").await.is_ok() {
        (&mut connection.handle).await.or_log("end the SSH connection in order");
    }
}

#[async_trait]
impl Controls for SshControls {
    fn terminal(&self) -> Option<&dyn Terminal> {
        Some(self)
    }

    fn channels(&self) -> Option<&dyn Channels> {
        Some(&self.channels)
    }

    async fn close(&self) -> Ending {
        self.stop.send_replace(());
        let mut ending = self.ending.clone();
        let ending = ending.wait_for(Option::is_some).await;
        ending.ok().and_then(|ending| ending.clone()).unwrap_or_else(Ending::on_request)
    }
}

#[async_trait]
impl Terminal for SshControls {
    async fn resize(&self, size: Size) -> Result<(), LinkError> {
        let sent = self.channel.window_change(size.cols.into(), size.rows.into(), 0, 0).await;
        sent.map_err(|_| LinkError::closed())
    }

    /// The protocol has no reply to this, and some servers ignore it.
    async fn signal(&self, signal: Signal) -> Result<(), LinkError> {
        let signal = match signal {
            Signal::Hup => Sig::HUP,
            Signal::Int => Sig::INT,
            Signal::Quit => Sig::QUIT,
            Signal::Kill => Sig::KILL,
            Signal::Usr1 => Sig::USR1,
            Signal::Usr2 => Sig::Custom("USR2".into()),
            Signal::Term => Sig::TERM,
        };
        self.channel.signal(signal).await.map_err(|_| LinkError::closed())
    }
}
