//! A link to something in this process, such as the player of a recording.

use std::{
    sync::{
        Arc, Mutex, OnceLock, PoisonError, Weak,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use tokio::io::DuplexStream;

use crate::{Controls, Ending, Endpoint, Link, LinkError, ModemLines, Uart, relay};

/// What an [`Endpoint`] declares about itself, as data. A [`MemoryEndpoint`] can stand in for any link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkFacts {
    pub may_lose_bytes: bool,
    pub carries_kernel_lines: bool,
    pub was_running: bool,
    pub has_terminal: bool,
    /// Whether a lost link is tried again.
    pub reopens: bool,
    /// The line's rate, if the link has a UART.
    pub baud: Option<u32>,
}

impl LinkFacts {
    /// `uart` is that of the endpoint's open link.
    pub fn of(endpoint: &dyn Endpoint, uart: Option<&dyn Uart>) -> Self {
        Self {
            may_lose_bytes: endpoint.may_lose_bytes(),
            carries_kernel_lines: endpoint.carries_kernel_lines(),
            was_running: endpoint.was_running(),
            has_terminal: endpoint.has_terminal(),
            reopens: endpoint.reopen_interval().is_some(),
            baud: uart.map(Uart::baud),
        }
    }
}

/// Opens once. It uses no I/O and no thread, so it works on a paused clock.
pub struct MemoryEndpoint {
    facts: LinkFacts,
    link: Mutex<Option<Link>>,
}

/// The far side of a [`MemoryEndpoint`]. Dropping it ends the link.
pub struct MemoryPeer {
    /// Gives what has been written to the link.
    pub input: DuplexStream,
    /// Feeds the link's reader.
    pub output: DuplexStream,
    _alive: Arc<()>,
}

impl MemoryEndpoint {
    pub fn new(facts: LinkFacts) -> (Self, MemoryPeer) {
        let alive = Arc::new(());
        let controls = MemoryControls {
            baud: facts.baud.map(AtomicU32::new),
            peer: Arc::downgrade(&alive),
            ending: OnceLock::new(),
        };
        let (link, input, output) = relay::link(Arc::new(controls));
        (Self { facts, link: Mutex::new(Some(link)) }, MemoryPeer { input, output, _alive: alive })
    }
}

#[async_trait]
impl Endpoint for MemoryEndpoint {
    fn kind(&self) -> &'static str {
        "memory"
    }

    fn describe(&self) -> String {
        "a link in memory".into()
    }

    fn may_lose_bytes(&self) -> bool {
        self.facts.may_lose_bytes
    }

    fn carries_kernel_lines(&self) -> bool {
        self.facts.carries_kernel_lines
    }

    fn was_running(&self) -> bool {
        self.facts.was_running
    }

    fn has_terminal(&self) -> bool {
        self.facts.has_terminal
    }

    fn reopen_interval(&self) -> Option<Duration> {
        self.facts.reopens.then_some(Duration::from_secs(1))
    }

    async fn open(&self) -> Result<Link, LinkError> {
        let link = self.link.lock().unwrap_or_else(PoisonError::into_inner).take();
        link.ok_or_else(|| LinkError::Unsupported("a link in memory opens only once".into()))
    }
}

struct MemoryControls {
    baud: Option<AtomicU32>,
    peer: Weak<()>,
    ending: OnceLock<Ending>,
}

#[async_trait]
impl Controls for MemoryControls {
    fn uart(&self) -> Option<&dyn Uart> {
        self.baud.as_ref().map(|_| self as &dyn Uart)
    }

    async fn close(&self) -> Ending {
        let has_left = self.peer.strong_count() == 0;
        let ending = || if has_left { Ending::because("the other side has left") } else { Ending::on_request() };
        self.ending.get_or_init(ending).clone()
    }
}

/// It has a rate, by which typing is paced, and no wires.
#[async_trait]
impl Uart for MemoryControls {
    fn baud(&self) -> u32 {
        self.baud.as_ref().map_or(0, |baud| baud.load(Relaxed))
    }

    async fn set_baud(&self, baud: u32) -> Result<(), LinkError> {
        self.baud.iter().for_each(|own| own.store(baud, Relaxed));
        Ok(())
    }

    async fn set_lines(&self, _: ModemLines) -> Result<(), LinkError> {
        Err(LinkError::Unsupported("a link in memory has no modem lines".into()))
    }

    fn can_break(&self) -> bool {
        false
    }

    async fn send_break(&self, _: Duration) -> Result<(), LinkError> {
        Err(LinkError::Unsupported("a link in memory cannot send a break".into()))
    }
}
