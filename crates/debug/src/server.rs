//! The GDB server that boardhand starts: OpenOCD, pyOCD, J-Link's, `probe-rs gdb` or QEMU.

use std::{
    collections::BTreeMap,
    io,
    net::SocketAddr,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use boardhand_link::wait_at_most;
use boardhand_session::FileLock;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    net::TcpSocket,
    sync::{Mutex, watch},
    time::Instant,
};

use crate::{
    Cause, Error, Result,
    process::{HostProgram, Kept, Role, Tail},
};

/// pyOCD and J-Link take seconds to find a probe and a chip.
const START_LIMIT: Duration = Duration::from_secs(20);
/// A server's port may close a moment before it has printed why.
const LAST_WORDS: Duration = Duration::from_millis(300);

#[derive(Clone, PartialEq)]
pub struct ServerSetup {
    pub program: HostProgram,
    /// Where it will listen, if that is by TCP.
    pub addresses: Vec<SocketAddr>,
    /// Locked by the process that runs it. Others use the same server.
    pub lock: PathBuf,
}

impl ServerSetup {
    /// A port of its own at which some other program listens.
    pub fn taken_port(&self) -> Option<SocketAddr> {
        self.addresses.iter().copied().find(|address| is_in_use(*address)).filter(|_| !FileLock::is_taken(&self.lock))
    }
}

#[derive(Default)]
pub struct Server {
    running: Mutex<Option<Running>>,
    is_lent: AtomicBool,
}

struct Running {
    setup: ServerSetup,
    process: Kept,
    printed: watch::Receiver<Tail>,
    started_at: Instant,
    _lock: FileLock,
}

impl Running {
    fn has_exited(&self) -> bool {
        self.printed.has_changed().is_err()
    }
}

/// Keeps the server from being started. [`Loan::end`] starts it again if it was running.
pub struct Loan {
    server: Arc<Server>,
    stopped: Option<ServerSetup>,
}

impl Server {
    /// Starts it unless it is running, and tells whether it has.
    pub async fn start(&self, setup: &ServerSetup) -> Result<bool> {
        let mut running = self.running.lock().await;
        if self.is_lent.load(Relaxed) {
            return Err(Error::new(Cause::Busy, "the probe is lent to a flash or power command"));
        }
        if let Some(old) = running.take_if(|it| it.has_exited() || it.setup != *setup) {
            old.process.end().await;
        }
        if running.is_some() {
            return Ok(false);
        }
        // gdb would reach that other server, which may have another board.
        if let Some(address) = setup.taken_port() {
            let message = format!("the server's port {address} is taken: it is already in use by another program");
            return Err(Error::new(Cause::Taken, message).with_hint(
                "The user can end that program, or choose another port. If it is this board's server, `debug.server` can be left out.",
            ));
        }
        let lock = FileLock::take(&setup.lock).map_err(|error| Error::io("lock the server's file", error))?;
        let Some(lock) = lock else { return Ok(false) };
        // Python holds back what it prints into a pipe.
        let variables = BTreeMap::from([("PYTHONUNBUFFERED".into(), "1".into())]);
        let (process, output) = Kept::start(setup.program.clone(), variables, Role::Server).await?;
        let (sender, printed) = watch::channel(Tail::default());
        tokio::spawn(remember(output, sender));
        tracing::debug!("the GDB server {} is started", setup.program.path.display());
        *running = Some(Running { setup: setup.clone(), process, printed, started_at: Instant::now(), _lock: lock });
        Ok(true)
    }

    /// Whether it may yet open its ports.
    pub(crate) async fn is_starting(&self) -> bool {
        self.running.lock().await.as_ref().is_some_and(|it| !it.has_exited() && it.started_at.elapsed() < START_LIMIT)
    }

    /// Whether it has exited, or is about to.
    pub(crate) async fn exits(&self) -> bool {
        let Some(mut printed) = self.running.lock().await.as_ref().map(|it| it.printed.clone()) else { return false };
        wait_at_most(LAST_WORDS, async { while printed.changed().await.is_ok() {} }).await;
        printed.has_changed().is_err()
    }

    /// Adds the server's part to an error about the connection.
    pub(crate) async fn explain(&self, mut error: Error) -> Error {
        let has_exited = self.exits().await;
        let Some(running) = &*self.running.lock().await else { return error };
        if has_exited {
            error.message = format!("the server {} has exited, and {}", running.setup.program.name(), error.message);
            error.hint = Some("Mend what its lines complain of. The next call starts it again.");
        }
        error.quoting("the server", &running.printed.borrow().lines())
    }

    pub async fn stop(&self) -> Option<ServerSetup> {
        let Running { setup, process, printed, _lock, .. } = self.running.lock().await.take()?;
        let was_running = printed.has_changed().is_ok();
        process.end().await;
        was_running.then_some(setup)
    }

    pub async fn lend(self: &Arc<Self>) -> Loan {
        self.is_lent.store(true, Relaxed);
        Loan { server: self.clone(), stopped: self.stop().await }
    }
}

impl Loan {
    pub async fn end(mut self) {
        let (server, stopped) = (self.server.clone(), self.stopped.take());
        drop(self);
        if let Some(setup) = stopped
            && let Err(error) = server.start(&setup).await
        {
            tracing::debug!("could not start the GDB server again: {}", error.message);
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.server.is_lent.store(false, Relaxed);
    }
}

pub(crate) async fn remember(mut output: impl AsyncRead + Unpin, tail: watch::Sender<Tail>) {
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = output.read(&mut buffer).await {
        tail.send_modify(|tail| tail.push(&buffer[..length]));
    }
}

/// By binding, since to connect would halt the target, and would end some servers.
fn is_in_use(address: SocketAddr) -> bool {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        // Or a connection that has just ended would count. On Windows the option takes any port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)
    };
    bind().is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse)
}
