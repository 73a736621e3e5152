//! SSH to a board that says on its console where its server is.
//!
//! What it says may be false. So no credential goes to a server that lacks the key which the console has shown, and no
//! shell is handed out on another machine than the console's.

use std::{
    net::IpAddr,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use tokio::time::{Instant, timeout};

use super::{OPEN_LIMIT, ShownKeys, SshEndpoint, SshSettings, connection::Connection, login::Login, shell};
use crate::{Controls, Endpoint, Link, LinkError};

/// A board has addresses that do not lead to it from here, and each may be silent. This allows for two lost packets.
const DIAL_LIMIT: Duration = Duration::from_secs(4);
/// A board that has just booted gets this long to have an address and a server.
const STARTING_LIMIT: Duration = Duration::from_secs(40);
/// Any other is asked twice, since the first connection may have had its server make a key.
const MIN_QUESTIONS: usize = 2;
const BOOT_ID_LIMIT: Duration = Duration::from_secs(10);

/// What a board's console has said about its SSH server.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// Those that may be dialed, the likeliest first; or why there is none.
    pub addresses: Result<Vec<IpAddr>, LinkError>,
    pub keys: ShownKeys,
    /// What [`BOOT_ID`](Self::BOOT_ID) printed. Unlike an address and a public key, another machine's is not known.
    pub boot_id: Option<String>,
    /// Whether it has booted so lately that its network may be still to come.
    pub is_starting: bool,
}

impl Sighting {
    pub const BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id";
}

#[async_trait]
pub trait ServerFinder: Send + Sync {
    /// The last sighting that led to the server, unless the board has reset since.
    fn known(&self) -> Option<Sighting>;

    /// Asks the console, but neither too soon after the last time nor without end.
    async fn ask(&self) -> Result<Sighting, LinkError>;

    /// The last sighting has led to the server, at `address`.
    fn confirm(&self, address: IpAddr);
}

pub struct FoundSshEndpoint {
    /// Has all settings but the host.
    ssh: SshEndpoint,
    finder: Box<dyn ServerFinder>,
    address: Mutex<Option<IpAddr>>,
}

/// Why an address has given no shell.
enum Miss {
    Unreachable(String),
    /// Something else answers there.
    Stranger(String),
    /// The board itself refuses, so that no other address will help.
    Final(LinkError),
}

impl From<LinkError> for Miss {
    fn from(error: LinkError) -> Self {
        if error.is_transient() { Self::Unreachable(error.to_string()) } else { Self::Final(error) }
    }
}

impl FoundSshEndpoint {
    pub fn new(ssh: SshEndpoint, finder: Box<dyn ServerFinder>) -> Self {
        Self { ssh, finder, address: Mutex::default() }
    }

    /// The inner error is one that another sighting may mend.
    async fn try_each(&self, sighting: &Sighting) -> Result<Result<Link, LinkError>, LinkError> {
        let addresses = match &sighting.addresses {
            Ok(addresses) => addresses,
            Err(error) => return Ok(Err(error.clone())),
        };
        let (mut reasons, mut are_strangers) = (Vec::new(), true);
        for &address in addresses {
            let late = || Miss::Unreachable(format!("{address} gave no shell within {} s", OPEN_LIMIT.as_secs()));
            match timeout(OPEN_LIMIT, self.visit(address, sighting)).await.unwrap_or_else(|_| Err(late())) {
                Ok(link) => {
                    *self.address.lock().unwrap_or_else(PoisonError::into_inner) = Some(address);
                    self.finder.confirm(address);
                    return Ok(Ok(self.ssh.elevation.apply(link).await));
                }
                Err(Miss::Final(error)) => return Err(error),
                Err(Miss::Stranger(why)) => reasons.push(why),
                Err(Miss::Unreachable(why)) => {
                    are_strangers = false;
                    reasons.push(why);
                }
            }
        }
        let message = format!("no address that the console has shown leads to the board: {}", reasons.join("; "));
        let hint = "Check that no other machine has the board's address, or set `ssh.host` in the config.";
        Ok(Err(if are_strangers {
            LinkError::Forbidden(format!("{message}\n{hint}"))
        } else {
            LinkError::Unreachable(message)
        }))
    }

    async fn visit(&self, address: IpAddr, Sighting { keys, boot_id, .. }: &Sighting) -> Result<Link, Miss> {
        let usual = &*self.ssh.settings;
        let use_own_keys = usual.use_own_keys && boot_id.is_some();
        let settings = Arc::new(SshSettings { host: address.to_string(), use_own_keys, ..usual.clone() });
        let (server, mut login) = (settings.server(), Login::new(&settings, self.ssh.key().await?));
        let connection = loop {
            tracing::debug!("connecting to {server}, which the console has shown");
            let way =
                timeout(if self.ssh.jump.is_some() { OPEN_LIMIT } else { DIAL_LIMIT }, self.ssh.way_to(&settings));
            let way = way.await.map_err(|_| Miss::Unreachable(format!("{server} does not answer")))??;
            let Some(mut connection) = Connection::open_shown(way, &settings, keys).await? else {
                let why = match keys.is_empty() {
                    true => "the console has shown no host key, which its user may have no right to read",
                    false => "its host key is none that the console has shown",
                };
                return Err(Miss::Stranger(format!("{server} was told nothing, since {why}")));
            };
            if login.attempt(&mut connection).await?.is_break() {
                break connection;
            }
        };
        let link = shell::open(connection, &settings).await?;
        let Some(boot_id) = boot_id else { return Ok(link) };
        let why = match boot_id_behind(&*link.controls).await {
            Some(found) if found == *boot_id => return Ok(link),
            // Boards that were flashed with one image may have one key.
            Some(_) => "is another machine, with the same host key",
            None if login.may_have_used_own_key() => {
                "has taken one of your own keys, and does not prove to be the board"
            }
            // A restricted shell runs no script, and it has taken the board's own password or key.
            None => return Ok(link),
        };
        link.controls.close().await;
        Err(Miss::Stranger(format!("{server} {why}")))
    }
}

async fn boot_id_behind(controls: &dyn Controls) -> Option<String> {
    let script = format!("echo \"@boot=$({})\"", Sighting::BOOT_ID);
    let answer = timeout(BOOT_ID_LIMIT, controls.channels()?.run(&script)).await.ok()?.ok()?;
    answer
        .lines()
        .find_map(|line| line.strip_prefix("@boot="))
        .map(|id| id.trim().to_owned())
        .filter(|id| !id.is_empty())
}

#[async_trait]
impl Endpoint for FoundSshEndpoint {
    fn kind(&self) -> &'static str {
        self.ssh.kind()
    }

    fn describe(&self) -> String {
        match *self.address.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(address) => self.ssh.describe_at(&address.to_string()),
            None => self.ssh.describe(),
        }
    }

    fn may_lose_bytes(&self) -> bool {
        self.ssh.may_lose_bytes()
    }

    fn carries_kernel_lines(&self) -> bool {
        self.ssh.carries_kernel_lines()
    }

    fn was_running(&self) -> bool {
        self.ssh.was_running()
    }

    fn reopen_interval(&self) -> Option<Duration> {
        self.ssh.reopen_interval()
    }

    async fn open(&self) -> Result<Link, LinkError> {
        if let Some(known) = self.finder.known()
            && let Ok(link) = self.try_each(&known).await?
        {
            return Ok(link);
        }
        let (mut questions, mut first_at) = (0, None);
        loop {
            let sighting = self.finder.ask().await?;
            questions += 1;
            let may_come = sighting.is_starting && first_at.get_or_insert_with(Instant::now).elapsed() < STARTING_LIMIT;
            match self.try_each(&sighting).await? {
                Err(error) if may_come || questions < MIN_QUESTIONS => tracing::debug!("asking again: {error}"),
                result => return result,
            }
        }
    }
}
