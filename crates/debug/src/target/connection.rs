//! gdb's connection to a server, which halts the target.

use std::{sync::Arc, time::Duration};

use boardhand_link::wait_at_most;
use boardhand_session::FileLock;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    time::{Instant, sleep},
};

use crate::{
    Cause, Error, Port, Result, Server, Setup,
    elf::Image,
    gdb::{Answer, Gdb, console},
};

const RETRY_INTERVAL: Duration = Duration::from_millis(50);
/// Another process may be taking a look of its own, or starting the server.
const TURN_LIMIT: Duration = Duration::from_secs(3);
/// gdb asks a silent server several times, for 2 s each.
const CONNECT_LIMIT: Duration = Duration::from_secs(40);
const RELEASE_LIMIT: Duration = Duration::from_millis(400);
/// The remote protocol's `continue`, after an acknowledgement.
const CONTINUE: &[u8] = b"+$c#63";
/// What gdb says of a server that describes another processor than the ELF file's.
const MISMATCHES: [&str; 5] = [
    "is not compatible with",
    "Architecture rejected",
    "unknown architecture",
    "'g' packet reply is too long",
    "Truncated register",
];

pub(crate) struct Connection {
    pub(crate) setup: Setup,
    server: Arc<Server>,
    /// Where gdb is connected, and the lock that says so.
    pub(super) open: Option<(Port, FileLock)>,
}

impl Connection {
    pub(super) fn new(setup: Setup, server: Arc<Server>) -> Self {
        Self { setup, server, open: None }
    }

    /// Whether the name of the server's program has `word` in it.
    pub(super) fn is_served_by(&self, word: &str) -> bool {
        self.setup.server.as_ref().is_some_and(|server| server.program.name().contains(word))
    }

    pub(super) async fn connect(&mut self, gdb: &mut Gdb, images: &[Image]) -> Result<()> {
        self.open = None;
        let turn = self.take_turn().await?;
        let is_new = self.start_server().await?;
        let mut reached = self.reach(gdb).await;
        // pyOCD and probe-rs may exit when a client leaves, and may have been about to.
        if reached.is_err() && !is_new && self.server.exits().await && self.start_server().await? {
            reached = self.reach(gdb).await;
        }
        let (port, answer) = match reached {
            Ok(reached) => reached,
            Err(error) => return Err(self.server.explain(error).await),
        };
        self.open = Some((port.clone(), turn));
        if let Some(error) = fault(&port, &answer, images) {
            _ = gdb.run("-target-disconnect").await;
            self.release().await;
            self.open = None;
            return Err(self.server.explain(error).await);
        }
        for (server, command) in [("jlink", "monitor halt"), ("pyocd", "monitor threads enable")] {
            if self.is_served_by(server) {
                _ = gdb.console(command).await;
            }
        }
        Ok(())
    }

    async fn take_turn(&self) -> Result<FileLock> {
        let deadline = Instant::now() + TURN_LIMIT;
        loop {
            match FileLock::take(&self.setup.connected_lock)
                .map_err(|error| Error::io("lock the debugger's file", error))?
            {
                Some(turn) => return Ok(turn),
                None if Instant::now() < deadline => sleep(RETRY_INTERVAL).await,
                None => {
                    return Err(Error::new(Cause::Taken, "the debugger is taken by another boardhand process")
                        .with_hint("Try again when that one has detached."));
                }
            }
        }
    }

    async fn start_server(&self) -> Result<bool> {
        match &self.setup.server {
            Some(setup) => self.server.start(setup).await,
            None => Ok(false),
        }
    }

    /// gdb's answer about the first port that takes a connection. Only gdb can try one, since trying halts the target.
    async fn reach(&self, gdb: &mut Gdb) -> Result<(Port, Answer)> {
        loop {
            let (is_starting, mut refusal) = (self.server.is_starting().await, String::new());
            for port in &self.setup.ports {
                if let Port::Unix(path) = port
                    && !is_socket(path)
                {
                    // gdb would take any other file for a serial port.
                    refusal = format!("{port} is no socket");
                    continue;
                }
                let answer = gdb.ask(&console(&format!("target remote {port}")), CONNECT_LIMIT).await?;
                match answer.refusal() {
                    // Only a connection that was never made is told of by its address.
                    Some(message)
                        if message.starts_with(&port.to_string()) || message.contains("could not connect") =>
                    {
                        refusal = format!("nothing listens at {port}");
                    }
                    _ => return Ok((port.clone(), answer)),
                }
            }
            if !is_starting && self.setup.server.is_some() {
                return Err(Error::new(Cause::Unreachable, refusal)
                    .with_hint("The user can check that `debug.server` opens the port of `debug.connect`."));
            } else if !is_starting {
                return Err(Error::new(Cause::Unreachable, refusal).with_hint(
                    "Start the GDB server, or have the user name it as `debug.server`; and check `debug.connect`.",
                ));
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    /// The target must be running.
    pub(super) async fn disconnect(&mut self, gdb: &mut Gdb) -> Result<()> {
        gdb.run("-target-disconnect").await?;
        self.open = None;
        Ok(())
    }

    /// The error for a connection that has ended unasked.
    pub(crate) async fn loss(&self) -> Error {
        self.server.explain(Error::new(Cause::Lost, "gdb has lost its connection to the server")).await
    }

    /// Lets the target run without gdb, whose connection has failed and may have halted it. A server that is
    /// taken may keep that connection waiting, and halt the target for it much later; then this one is next.
    pub(super) async fn release(&self) {
        async fn send(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> std::io::Result<()> {
            stream.write_all(CONTINUE).await?;
            stream.read_u8().await.map(drop)
        }
        let release = async {
            match &self.open {
                Some((Port::Tcp(address), _)) => send(TcpStream::connect(address).await?).await,
                #[cfg(unix)]
                Some((Port::Unix(path), _)) => send(tokio::net::UnixStream::connect(path).await?).await,
                _ => Ok(()),
            }
        };
        wait_at_most(RELEASE_LIMIT, release).await;
    }
}

#[cfg(unix)]
fn is_socket(path: &std::path::Path) -> bool {
    path.metadata().is_ok_and(|metadata| std::os::unix::fs::FileTypeExt::is_socket(&metadata.file_type()))
}

#[cfg(not(unix))]
fn is_socket(_: &std::path::Path) -> bool {
    false
}

/// What is wrong with a connection that was made.
fn fault(port: &Port, answer: &Answer, images: &[Image]) -> Option<Error> {
    let refusal = answer.refusal();
    let warnings = answer.text.lines().filter(|line| line.starts_with("warning: "));
    let mut said = warnings.chain(refusal.as_deref());
    if let Some(line) = said.find(|line| MISMATCHES.iter().any(|words| line.contains(words))) {
        if answer.text.contains("XML support was disabled") {
            let message = "this gdb was built without XML, and so cannot read the server's description of the target";
            return Some(
                Error::new(Cause::Misconfigured, message).with_hint("The user can name another as `debug.gdb`."),
            );
        }
        let own = images
            .first()
            .map_or("this gdb".into(), |it| format!("{}, which is for {}", it.elf.name(), it.elf.machine));
        let message = format!("the target's architecture is not that of {own}; gdb says: {line:.120}");
        return Some(
            Error::new(Cause::Misconfigured, message)
                .with_hint("The user can correct `elf`, `debug.gdb` or `debug.connect`."),
        );
    }
    let message = format!(
        "the server at {port} is taken by another debugger, has no target, or is no GDB server; gdb says: {}",
        refusal?
    );
    Some(
        Error::new(Cause::Taken, message)
            .with_hint("Disconnect any other gdb or IDE, check the probe and the board's power, and try again."),
    )
}
