//! One port for several processes.
//!
//! Whoever opens a port first is its *host*, and listens on a socket that only the same user can
//! open. A later process becomes a *guest*: its session is an ordinary one, with its own log, config
//! and policy, whose link leads to the host. The host keeps the one lease, and each side passes on
//! the [`SessionUpdate`]s that change what a session knows. When the host leaves, its guests reconnect as
//! after any lost link, and the first of them is the new host.

mod guest;
mod host;
mod loan;
mod protocol;
mod requests;
mod stream;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod transport;
mod update;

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
    guest::Guest,
    host::{GuestHandle, Hosting},
    loan::open_unless_lent,
    protocol::{Control, TapRequest},
    update::{Origin, SessionUpdate},
};
use crate::Options;

/// Another process may be dialing a terminal server for this long.
const MAX_LOCK_WAIT: Duration = Duration::from_secs(15);

/// A link, and our part in its port.
pub struct Opened {
    pub(crate) link: Link,
    pub(crate) role: Role,
    /// The file that holds the port's [`PortMemory`](crate::PortMemory).
    pub(crate) memory: Option<PathBuf>,
}

pub(crate) enum Role {
    Alone,
    /// With the path of the socket that guests connect to.
    Host(transport::Listener, PathBuf),
    Guest(Arc<Guest>),
}

/// What a session knows of the others on its port.
#[derive(Default)]
pub(crate) struct Peers {
    pub(crate) guest: Option<Arc<Guest>>,
    pub(crate) guests: Vec<GuestHandle>,
    /// A person is typing, or has taken the console.
    pub(crate) has_person: bool,
    /// Who has taken the console, while agents wait to hear of its return.
    taker: Option<Origin>,
    /// The last input was a person's, so a prompt for more is theirs to answer.
    pub(crate) is_persons_turn: bool,
    /// Counts the conversations that anyone has begun.
    pub(crate) jobs_started: u64,
    /// The log up to here is what the host had heard before we joined.
    pub(crate) history_end: Cursor,
}

impl From<Link> for Opened {
    fn from(link: Link) -> Self {
        Self { link, role: Role::Alone, memory: None }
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
    let place = socket_path(&options.share_folder, &port);
    let _lock = lock_port(place.with_extension("lock")).await;
    // Joining comes first: even an open that fails can pulse DTR, and the host may have lent the port out.
    let memory = Some(place.with_extension("json"));
    if let Some(opened) = Guest::join(&place, wants_history).await? {
        return Ok(Opened { memory, ..opened });
    }
    let link = open_unless_lent(endpoint, options).await?;
    // If the socket cannot be made, the port is not shared, and other processes are told who has it.
    let role = transport::Listener::bind(&place)
        .or_log("listen for processes that want to share the port")
        .map_or(Role::Alone, |listener| Role::Host(listener, place));
    Ok(Opened { link, role, memory })
}

/// Whether the port still has the name from which the socket's path `place` was made.
pub(crate) async fn is_shared_at(place: &Path, endpoint: &dyn Endpoint, options: &Options) -> Result<bool, LinkError> {
    Ok(endpoint.port().await?.is_some_and(|port| socket_path(&options.share_folder, &port) == place))
}

/// Opens a port for something that is no session, and so cannot share it. Fails if it has a host.
pub async fn open_alone(endpoint: &dyn Endpoint, share_folder: &Path) -> Result<Link, LinkError> {
    let Some(port) = endpoint.port().await? else { return endpoint.open().await };
    let place = socket_path(share_folder, &port);
    let _lock = lock_port(place.with_extension("lock")).await;
    // A terminal server may take a second client, and a host may have lent its port to a flasher.
    if transport::connect(&place).await.is_ok() {
        return Err(LinkError::Busy(format!("{} is in use by another boardhand", endpoint.describe())));
    }
    endpoint.open().await
}

/// Short, since a socket's whole path has to fit into about 100 bytes.
fn socket_path(folder: &Path, port: &str) -> PathBuf {
    folder.join(hex::encode(&Sha256::digest(port)[..6]))
}

/// Locks the port's lock file. It is held from before looking for a host until there is one.
async fn lock_port(path: PathBuf) -> Option<File> {
    let file = loan::open_lock_file(&path).or_log("open the port's lock file")?;
    let deadline = Instant::now() + MAX_LOCK_WAIT;
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < deadline {
        sleep(Duration::from_millis(5)).await;
    }
    Some(file)
}
