//! One port for several processes.
//!
//! Whoever opens a port first is its *host*, and listens on a socket that only the same user can
//! open. A later process becomes a *guest*: its session is an ordinary one, with its own log, config
//! and policy, whose link leads to the host. The host keeps the one lease, and each side passes on
//! the [`SessionUpdate`]s that change what a session knows. When the host leaves, its guests reconnect as
//! after any lost link, and the first of them is the new host.

mod deed;
mod guest;
mod host;
mod loan;
mod protocol;
mod stream;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod transport;
mod visit;

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use boardhand_console::Cursor;
use boardhand_link::{Endpoint, Link, LinkError, OrLog};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep};
use tracing::{debug, warn};

pub use self::loan::FileLock;
pub(crate) use self::{
    deed::{Origin, SessionUpdate},
    guest::Guest,
    host::{Hosting, Visitor},
    loan::open_unless_lent,
    protocol::{Control, Tapping},
};
use crate::Options;

/// Another process may be dialing a terminal server for this long.
const MAX_TURN: Duration = Duration::from_secs(15);

/// A link, and our part in its port.
pub struct Opened {
    pub(crate) link: Link,
    pub(crate) part: Part,
    /// The file that holds the port's [`PortMemory`](crate::PortMemory).
    pub(crate) memory: Option<PathBuf>,
}

pub(crate) enum Part {
    Alone,
    /// With the place where guests find it.
    Host(transport::Listener, PathBuf),
    Guest(Arc<Guest>),
}

/// What a session knows of the others on its port.
#[derive(Default)]
pub(crate) struct Company {
    pub(crate) guest: Option<Arc<Guest>>,
    pub(crate) visitors: Vec<Visitor>,
    /// A person is typing, or has taken the console.
    pub(crate) has_person: bool,
    /// Who has taken the console, while agents wait to hear of its return.
    taker: Option<Origin>,
    /// The last input was a person's, so a prompt for more is theirs to answer.
    pub(crate) is_persons_turn: bool,
    /// Counts the conversations that anyone has begun.
    pub(crate) talks: u64,
    /// The log up to here is what the host had heard before we joined.
    pub(crate) history_end: Cursor,
}

impl From<Link> for Opened {
    fn from(link: Link) -> Self {
        Self { link, part: Part::Alone, memory: None }
    }
}

/// Joins whoever has the port, or else opens it.
pub async fn open(endpoint: &dyn Endpoint, options: &Options, wants_history: bool) -> Result<Opened, LinkError> {
    debug!("opening {}", endpoint.describe());
    let opened = join_or_open(endpoint, options, wants_history).await;
    opened.inspect_err(|error| warn!("could not open {}: {error}", endpoint.describe()))
}

/// The same without logging a failure, for attempts that repeat.
pub(crate) async fn join_or_open(
    endpoint: &dyn Endpoint,
    options: &Options,
    wants_history: bool,
) -> Result<Opened, LinkError> {
    let Some(port) = endpoint.port().await? else { return Ok(open_unless_lent(endpoint, options).await?.into()) };
    let place = meeting_place(&options.meeting_folder, &port);
    let _turn = turn(place.with_extension("lock")).await;
    // Joining comes first: even an open that fails can pulse DTR, and the host may have lent the port out.
    let memory = Some(place.with_extension("json"));
    if let Some(opened) = Guest::join(&place, wants_history).await? {
        return Ok(Opened { memory, ..opened });
    }
    let link = open_unless_lent(endpoint, options).await?;
    // With no place to meet, the port is ours alone, and others are told who has it.
    let part = transport::Listener::bind(&place)
        .or_log("listen for processes that want to share the port")
        .map_or(Part::Alone, |listener| Part::Host(listener, place));
    Ok(Opened { link, part, memory })
}

/// Whether the port still has the name under which guests come to `place`.
pub(crate) async fn is_met_at(place: &Path, endpoint: &dyn Endpoint, options: &Options) -> Result<bool, LinkError> {
    Ok(endpoint.port().await?.is_some_and(|port| meeting_place(&options.meeting_folder, &port) == place))
}

/// Opens a port for something that is no session, and so cannot share it. Fails if it has a host.
pub async fn open_alone(endpoint: &dyn Endpoint, meeting_folder: &Path) -> Result<Link, LinkError> {
    let Some(port) = endpoint.port().await? else { return endpoint.open().await };
    let place = meeting_place(meeting_folder, &port);
    let _turn = turn(place.with_extension("lock")).await;
    // A terminal server may take a second client, and a host may have lent its port to a flasher.
    if transport::connect(&place).await.is_ok() {
        return Err(LinkError::Busy(format!("{} is in use by another boardhand", endpoint.describe())));
    }
    endpoint.open().await
}

/// Short, since a socket's whole path has to fit into about 100 bytes.
fn meeting_place(folder: &Path, port: &str) -> PathBuf {
    folder.join(hex::encode(&Sha256::digest(port)[..6]))
}

/// Held from before looking for a host until there is one.
async fn turn(path: PathBuf) -> Option<File> {
    let file = loan::open_lock_file(&path).or_log("open the port's lock file")?;
    let deadline = Instant::now() + MAX_TURN;
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
        sleep(Duration::from_millis(5)).await;
    }
    Some(file)
}
