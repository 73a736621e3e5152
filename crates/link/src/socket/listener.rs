//! A TCP port whose clients are taken one at a time, each as a link.

use std::{convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
    time::sleep,
};

use super::{AddressGuard, Behind, stream};
use crate::{Endpoint, Link, LinkError, Listener, OrLog, wait_at_most};

/// Not zero, or a lack of file descriptors would make a busy loop.
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);
/// Closing a socket with unread bytes resets it, which could cost a client our answer.
const PARTING_TIME: Duration = Duration::from_millis(100);
const KEPT_REFUSALS: usize = 100;

pub struct ListenEndpoint {
    behind: Behind,
    state: watch::Sender<State>,
    client_filter: ClientFilter,
    /// What a client is told that comes while another is served. With none, it waits its turn.
    busy_answer: Option<&'static [u8]>,
}

#[derive(Clone, Default)]
struct ClientFilter {
    guard: Option<AddressGuard>,
    refusals: watch::Sender<Vec<String>>,
}

impl ClientFilter {
    /// The next client that the guard lets in.
    async fn admit(&self, socket: &TcpListener) -> io::Result<(TcpStream, SocketAddr)> {
        loop {
            let (stream, client) = socket.accept().await?;
            let Some(Err(why)) = self.guard.as_ref().map(|guard| guard(client.ip())) else {
                return Ok((stream, client));
            };
            self.refusals.send_modify(|refusals| {
                refusals.push(why);
                refusals.truncate(KEPT_REFUSALS);
            });
        }
    }

    async fn turn_away(self, socket: Arc<TcpListener>, answer: &[u8]) -> Infallible {
        loop {
            if let Ok((mut stream, _)) = self.admit(&socket).await {
                let parting = async {
                    stream.write_all(answer).await?;
                    stream.shutdown().await?;
                    tokio::io::copy(&mut (&mut stream).take(1 << 20), &mut tokio::io::sink()).await
                };
                wait_at_most(PARTING_TIME, parting).await;
            }
            sleep(ACCEPT_PAUSE).await;
        }
    }
}

struct State {
    /// Once bound, with the port that the OS chose for 0.
    address: SocketAddr,
    socket: Option<Arc<TcpListener>>,
    client: Option<SocketAddr>,
}

impl ListenEndpoint {
    /// It does not listen until it is [bound](Listener::bind).
    pub fn new(address: SocketAddr, behind: Behind) -> Self {
        let state = watch::Sender::new(State { address, socket: None, client: None });
        Self { behind, state, client_filter: ClientFilter::default(), busy_answer: None }
    }

    /// Drops the clients that `guard` refuses, and gives `busy_answer` to those that would have to wait.
    pub fn screened(self, guard: AddressGuard, busy_answer: &'static [u8]) -> Self {
        Self {
            client_filter: ClientFilter { guard: Some(guard), ..self.client_filter },
            busy_answer: Some(busy_answer),
            ..self
        }
    }
}

#[async_trait]
impl Endpoint for ListenEndpoint {
    fn kind(&self) -> &'static str {
        "listen"
    }

    fn describe(&self) -> String {
        format!("listen://{}", self.state.borrow().address)
    }

    fn may_lose_bytes(&self) -> bool {
        self.behind == Behind::Serial
    }

    fn carries_kernel_lines(&self) -> bool {
        self.behind == Behind::Serial
    }

    fn was_running(&self) -> bool {
        self.behind == Behind::Serial
    }

    fn has_terminal(&self) -> bool {
        self.behind != Behind::Pipe
    }

    fn reopen_interval(&self) -> Option<Duration> {
        Some(ACCEPT_PAUSE)
    }

    fn listener(&self) -> Option<&dyn Listener> {
        Some(self)
    }

    async fn open(&self) -> Result<Link, LinkError> {
        let socket = self.state.borrow().socket.clone().ok_or_else(LinkError::closed)?;
        let (stream, client) =
            self.client_filter.admit(&socket).await.map_err(|error| LinkError::Io(error.to_string()))?;
        // This fails only for a client that has already gone, whose bytes are still wanted.
        stream::tune(&stream).or_log("set up a client's socket");
        self.state.send_modify(|state| state.client = Some(client));
        Ok(match self.busy_answer {
            Some(answer) => stream::link_beside(stream, self.client_filter.clone().turn_away(socket, answer)),
            None => stream::link(stream),
        })
    }
}

#[async_trait]
impl Listener for ListenEndpoint {
    async fn bind(&self) -> Result<(), LinkError> {
        let address = match &*self.state.borrow() {
            State { socket: Some(_), .. } => return Ok(()),
            State { address, .. } => *address,
        };
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::AddrInUse => LinkError::Busy(format!("something else listens on {address}")),
            io::ErrorKind::AddrNotAvailable => {
                LinkError::Invalid(format!("{} is not an address of this machine", address.ip()))
            }
            _ => LinkError::os(format!("cannot listen on {address}"), error),
        };
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        self.state.send_replace(State { address, socket: Some(Arc::new(socket)), client: None });
        Ok(())
    }

    fn unbind(&self) {
        self.state.send_modify(|state| state.socket = None);
    }

    fn client(&self) -> Option<SocketAddr> {
        self.state.borrow().client
    }

    fn take_refusals(&self) -> Vec<String> {
        self.client_filter.refusals.send_replace(Vec::new())
    }
}
