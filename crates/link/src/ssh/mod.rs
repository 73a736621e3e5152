//! A shell on a remote terminal, over SSH.

mod algorithms;
mod channels;
mod connection;
mod found;
mod host_keys;
mod keys;
mod login;
mod opener;
mod settings;
mod sftp;
mod shell;
mod shown_keys;
mod transport;
mod user_config;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use russh::keys::PrivateKey;
use tokio::sync::OnceCell;

use self::{connection::Connection, login::Login, transport::Transport};
pub use self::{
    found::{FoundSshEndpoint, ServerFinder, Sighting},
    host_keys::HostKeys,
    settings::SshSettings,
    shown_keys::ShownKeys,
    user_config::{SshHost, SshProxy},
};
use crate::{Address, Endpoint, Link, LinkError, SharedElevation};

/// For key exchange, login and shell together. A slow board takes many seconds over the first,
/// and may make its host key only now.
const OPEN_LIMIT: Duration = Duration::from_secs(60);

pub struct SshEndpoint {
    settings: Arc<SshSettings>,
    /// Kept, since decrypting is slow by design and a reopen may be tried every second.
    key: OnceCell<Arc<PrivateKey>>,
    jump: Option<Box<SshEndpoint>>,
    elevation: SharedElevation,
}

impl SshEndpoint {
    pub fn new(settings: SshSettings) -> Self {
        let jump = settings.jump.as_deref().map(|jump| Box::new(Self::new(jump.clone())));
        Self { settings: Arc::new(settings), key: OnceCell::new(), jump, elevation: SharedElevation::default() }
    }

    /// The same, with channels that follow `elevation`.
    pub fn elevated(self, elevation: SharedElevation) -> Self {
        Self { elevation, ..self }
    }

    fn describe_at(&self, host: &str) -> String {
        let through = self.jump.as_ref().map(|jump| format!(" through {}", jump.describe())).unwrap_or_default();
        format!("ssh://{}@{}{through}", self.settings.user, Address { host: host.into(), port: self.settings.port })
    }

    async fn key(&self) -> Result<Option<&Arc<PrivateKey>>, LinkError> {
        let Some(path) = &self.settings.key else { return Ok(None) };
        let load = || keys::load(path.clone(), self.settings.passphrase.clone());
        self.key.get_or_try_init(load).await.map(Some)
    }

    async fn open_shell(&self) -> Result<Link, LinkError> {
        Ok(self.elevation.apply(shell::open(self.log_in().await?, &self.settings).await?).await)
    }

    async fn log_in(&self) -> Result<Connection, LinkError> {
        let settings = &self.settings;
        let mut login = Login::new(settings, self.key().await?);
        loop {
            tracing::debug!("connecting to {}", self.describe());
            let mut connection = Connection::open(self.way_to(settings).await?, settings).await?;
            if login.attempt(&mut connection).await?.is_break() {
                return Ok(connection);
            }
        }
    }

    async fn way_to(&self, server: &SshSettings) -> Result<Transport, LinkError> {
        match &self.jump {
            Some(jump) => transport::through(Box::pin(jump.log_in()).await?, &jump.settings, server).await,
            None => transport::direct(server).await,
        }
    }
}

#[async_trait]
impl Endpoint for SshEndpoint {
    fn kind(&self) -> &'static str {
        "ssh"
    }

    fn describe(&self) -> String {
        self.describe_at(&self.settings.host)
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

    fn reopen_interval(&self) -> Option<Duration> {
        Some(Duration::from_secs(1))
    }

    async fn open(&self) -> Result<Link, LinkError> {
        tokio::time::timeout(OPEN_LIMIT, self.open_shell()).await.unwrap_or_else(|_| {
            let (server, seconds) = (self.settings.server(), OPEN_LIMIT.as_secs());
            Err(LinkError::Unreachable(format!("{server} gave no shell within {seconds} s")))
        })
    }
}
