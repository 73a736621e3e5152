//! A place's console as a serial port. The place is held from the first opening until the
//! session closes, through lost links and while the port is lent to a flasher.

use std::{
    net::IpAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use tokio::{
    sync::watch,
    task::AbortHandle,
    time::{Instant, sleep},
};

use super::{Coordinator, Farm, FarmError, Hold, Holds, Place, inventory::Console};
use crate::{Controls, Ending, Endpoint, Link, LinkError, SerialSettings, SocketEndpoint, Uart};

/// The exporter publishes its ser2net's port half a second after starting it, listening or not.
const SERVER_START: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// Judges an exporter by its name, its address, and the address of the coordinator that named it.
pub type ExporterGuard = Arc<dyn Fn(&str, IpAddr, IpAddr) -> Result<(), String> + Send + Sync>;

pub struct PlaceEndpoint {
    holds: Arc<Holds>,
    farm: Farm,
    place: Place,
    line: watch::Sender<SerialSettings>,
    guard: ExporterGuard,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    hold: Option<Arc<Hold>>,
    /// How the place was lost. It is not acquired again: whoever took it away meant to.
    loss: Option<String>,
    /// Where the console was last found.
    server: Option<String>,
    has_opened: bool,
}

/// The console as it is now. An exporter chooses a new port for it whenever its adapter returns.
struct Found {
    coordinator: Coordinator,
    hold: Arc<Hold>,
    console: Console,
    server: SocketEndpoint,
}

impl State {
    fn lose(&mut self, why: &FarmError) {
        (self.hold, self.loss) = (None, Some(why.to_string()));
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl PlaceEndpoint {
    pub fn new(
        holds: Arc<Holds>,
        farm: Farm,
        place: Place,
        line: SerialSettings,
        guard: ExporterGuard,
    ) -> Result<Self, LinkError> {
        line.validate()?;
        Ok(Self { holds, farm, place, line: watch::Sender::new(line), guard, state: Arc::default() })
    }

    async fn hold(&self) -> Result<Arc<Hold>, LinkError> {
        match &*lock(&self.state) {
            State { loss: Some(why), .. } => return Err(FarmError::Taken(why.clone()).into()),
            State { hold: Some(hold), .. } => return Ok(hold.clone()),
            _ => {}
        }
        let hold = Arc::new(self.holds.take(&self.farm, &self.place.name).await?);
        Ok(lock(&self.state).hold.insert(hold).clone())
    }

    async fn find(&self) -> Result<Found, LinkError> {
        let hold = self.hold().await?;
        let mut coordinator = Coordinator::connect(&self.farm).await?;
        let inventory = coordinator.refresh().await?;
        let place = inventory.still_ours(hold.place()).inspect_err(|why| lock(&self.state).lose(why))?;
        let console = inventory.console(place, self.place.console.as_deref())?;
        let host = console.socket.address().map(|address| address.host.clone()).unwrap_or_default();
        let (guard, named_by) = (self.guard.clone(), coordinator.address.ip());
        let server = SocketEndpoint::on_line(console.socket.clone(), self.line.clone());
        let server = server.guarded(Arc::new(move |address| guard(&host, address, named_by)));
        Ok(Found { coordinator, hold, console, server })
    }
}

#[async_trait]
impl Endpoint for PlaceEndpoint {
    fn kind(&self) -> &'static str {
        "labgrid"
    }

    fn describe(&self) -> String {
        self.place.to_string()
    }

    fn may_lose_bytes(&self) -> bool {
        true
    }

    fn carries_kernel_lines(&self) -> bool {
        true
    }

    fn was_running(&self) -> bool {
        true
    }

    fn reopen_interval(&self) -> Option<Duration> {
        Some(Duration::from_secs(1))
    }

    fn reopens_after(&self, _: &Ending) -> bool {
        lock(&self.state).loss.is_none()
    }

    /// This takes the hold, since a place has consoles only once it is acquired, and since a session
    /// that joins another's needs the place no less.
    async fn port(&self) -> Result<Option<String>, LinkError> {
        let Found { hold, console, server, .. } = self.find().await?;
        server.port().await?;
        lock(&self.state).server = Some(console.socket.to_string());
        Ok(Some(format!("{}/{}", hold.identity(), console.name)))
    }

    fn device(&self) -> Option<String> {
        lock(&self.state).server.clone()
    }

    async fn open(&self) -> Result<Link, LinkError> {
        let Found { mut coordinator, hold, console, server } = self.find().await?;
        let is_first = !lock(&self.state).has_opened;
        if let Some(speed) = console.speed.filter(|_| is_first && self.place.takes_exporters_baud) {
            self.line.send_modify(|line| line.baud = speed);
        }
        let deadline = Instant::now() + SERVER_START;
        let link = loop {
            match server.open().await {
                Err(LinkError::Unreachable(_)) if is_first && Instant::now() < deadline => sleep(RETRY_INTERVAL).await,
                opened => break opened?,
            }
        };
        lock(&self.state).has_opened = true;
        // A terminal server knows nothing of places, and would let us type on the next holder's board.
        let (name, state, console) = (hold.place().to_owned(), self.state.clone(), link.controls.clone());
        let watching = tokio::spawn(async move {
            let why = coordinator.loss_of(&name).await;
            lock(&state).lose(&why);
            console.close().await;
        });
        let controls = Watched { console: link.controls, watching: watching.abort_handle(), state: self.state.clone() };
        Ok(Link { controls: Arc::new(controls), ..link })
    }

    fn leave(&self) {
        lock(&self.state).hold = None;
    }
}

/// A console's controls, and the task that closes it if the place is lost.
struct Watched {
    console: Arc<dyn Controls>,
    watching: AbortHandle,
    state: Arc<Mutex<State>>,
}

#[async_trait]
impl Controls for Watched {
    fn uart(&self) -> Option<&dyn Uart> {
        self.console.uart()
    }

    async fn close(&self) -> Ending {
        self.watching.abort();
        let ending = self.console.close().await;
        lock(&self.state).loss.as_ref().map_or(ending, Ending::because)
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.watching.abort();
    }
}
