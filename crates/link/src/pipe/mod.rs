//! A local program on pipes: no terminal stands between, so no byte is changed or echoed.

mod once;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod process;

use std::{collections::BTreeMap, io, path::PathBuf, process::Stdio, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    process::{ChildStdout, Command},
    time::timeout,
};

pub use self::once::{Captured, Finished, run_once};
use self::process::Process;
use crate::{Channels, Controls, Ending, Endpoint, Link, LinkError, Signal, Size, Terminal, relay, task};

/// When the program has ended, its background jobs may hold the pipe open. What is left in it is
/// read until a pause this long, and only as far as a pipe can hold.
const LEFT_OVER_PAUSE: Duration = Duration::from_millis(200);
const LEFT_OVER_LIMIT: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PipeSettings {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: Option<PathBuf>,
    /// Added to the inherited environment.
    pub env: BTreeMap<String, String>,
}

impl PipeSettings {
    /// With a pipe for its input.
    fn command(&self) -> Result<Command, LinkError> {
        let mut command = Command::new(&self.program);
        if let Some(cwd) = &self.cwd {
            // The OS reports a missing folder just as it does a missing program.
            if !cwd.is_dir() {
                return Err(LinkError::NotFound(format!("there is no folder {}", cwd.display())));
            }
            command.current_dir(cwd);
        }
        command.args(&self.args).envs(&self.env).stdin(Stdio::piped());
        Ok(command)
    }
}

/// Our end, and the program's.
fn pipe() -> io::Result<(ChildStdout, io::PipeWriter)> {
    let (ours, theirs) = io::pipe()?;
    Ok((ChildStdout::from_std(process::Handle::from(ours).into())?, theirs))
}

/// A program to start. Closing its link, or dropping the controls, ends it with its descendants.
pub struct PipeEndpoint {
    settings: PipeSettings,
}

impl PipeEndpoint {
    pub fn new(settings: PipeSettings) -> Self {
        Self { settings }
    }
}

#[async_trait]
impl Endpoint for PipeEndpoint {
    fn kind(&self) -> &'static str {
        "pipe"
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

    fn has_terminal(&self) -> bool {
        false
    }

    fn reopen_interval(&self) -> Option<Duration> {
        None
    }

    async fn open(&self) -> Result<Link, LinkError> {
        open(&self.settings, None, std::future::ready)
    }
}

struct PipeControls {
    process: Arc<Process>,
    channels: Option<Box<dyn Channels>>,
    task: task::Task,
}

/// `judge` says what the program's end means for the link. One with `channels` leads to a device.
pub(crate) fn open<F: Future<Output = Ending> + Send>(
    settings: &PipeSettings,
    channels: Option<Box<dyn Channels>>,
    judge: impl FnOnce(Ending) -> F + Send + 'static,
) -> Result<Link, LinkError> {
    let failed = |error| LinkError::os(format!("cannot start {}", settings.program.display()), error);
    let mut command = settings.command()?;
    // One pipe for both streams keeps them in order.
    let (stdout, their_end) = pipe().map_err(failed)?;
    command.stdout(their_end.try_clone().map_err(failed)?).stderr(their_end);
    let (process, stdin) = Process::start(command).map_err(failed)?;

    let (process, (task, starter)) = (Arc::new(process), task::prepare());
    let (link, input, mut output) = relay::link(Arc::new(PipeControls { process: process.clone(), channels, task }));
    starter.start(async move {
        let receiving = async { judge(receive(stdout, &mut output, process.exited()).await).await };
        // The pipe is only borrowed, so that dropping the writer during a close does not end the program's input.
        let mut stdin = stdin;
        relay::feeding(input, &mut stdin, receiving).await
    });
    Ok(link)
}

async fn receive(mut from: ChildStdout, to: &mut DuplexStream, exited: impl Future<Output = Ending>) -> Ending {
    let mut buffer = vec![0; relay::CHUNK];
    tokio::pin!(exited);
    let ending = loop {
        tokio::select! {
            Ok(count @ 1..) = from.read(&mut buffer) => drop(to.write_all(&buffer[..count]).await),
            ending = &mut exited => break ending,
        }
    };
    let mut total = 0;
    while total < LEFT_OVER_LIMIT
        && let Ok(Ok(count @ 1..)) = timeout(LEFT_OVER_PAUSE, from.read(&mut buffer)).await
    {
        drop(to.write_all(&buffer[..count]).await);
        total += count;
    }
    ending
}

#[async_trait]
impl Controls for PipeControls {
    fn terminal(&self) -> Option<&dyn Terminal> {
        // A signal would reach the program that leads to the device, and not the device's own.
        self.channels.is_none().then_some(self)
    }

    fn channels(&self) -> Option<&dyn Channels> {
        self.channels.as_deref()
    }

    async fn close(&self) -> Ending {
        // The pipes go last: their end could end the program, and orphan children before they are found.
        self.task.close_after(self.process.clone().end()).await
    }
}

#[async_trait]
impl Terminal for PipeControls {
    async fn resize(&self, _: Size) -> Result<(), LinkError> {
        Err(LinkError::Unsupported("a program on pipes has no terminal to resize".into()))
    }

    async fn signal(&self, signal: Signal) -> Result<(), LinkError> {
        self.process.signal(signal)
    }
}
