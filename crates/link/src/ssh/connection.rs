//! An encrypted connection to a server whose host key has been checked.

use std::{
    io,
    sync::{Arc, OnceLock},
    time::Duration,
};

use russh::{
    client::{self, DisconnectReason, GexParams, Handle},
    keys::{PublicKey, PublicKeyOrCertificate},
};

use super::{
    OPEN_LIMIT, ShownKeys, SshSettings, algorithms,
    transport::{StreamGuard, Transport},
};
use crate::{LinkError, blocking};

/// A board that loses power closes no connection. This notices within 20 s.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);
const KEEPALIVES_MISSED: usize = 3;

/// Dropping it cuts the connection.
pub struct Connection {
    pub handle: Handle<Observer>,
    observed: Arc<Observed>,
    _guard: StreamGuard,
}

impl Connection {
    /// Judges the server by the stored host keys.
    pub async fn open(way: Transport, settings: &Arc<SshSettings>) -> Result<Self, LinkError> {
        let wanted = settings.clone();
        let known = blocking::run(move || wanted.host_keys.known(&wanted.host, wanted.port)).await?;
        let (connection, key) = Self::shake_hands(way, settings, &known).await?;
        let wanted = settings.clone();
        blocking::run(move || wanted.host_keys.check(&wanted.host, wanted.port, &key, wanted.accept_changed_host_key))
            .await?;
        Ok(connection)
    }

    /// Judges it by the keys that its console has shown. `None` if it has another.
    pub async fn open_shown(
        way: Transport,
        settings: &SshSettings,
        shown: &ShownKeys,
    ) -> Result<Option<Self>, LinkError> {
        let (connection, key) = Self::shake_hands(way, settings, shown.whole()).await?;
        Ok(shown.contains(&key).then_some(connection))
    }

    /// The server has then proved that it holds the key, and has been told nothing.
    async fn shake_hands(
        Transport { stream, guard }: Transport,
        settings: &SshSettings,
        known: &[PublicKey],
    ) -> Result<(Self, PublicKey), LinkError> {
        let failed =
            |reason: String| LinkError::Unreachable(format!("no SSH handshake with {}: {reason}", settings.server()));
        let observed = Arc::<Observed>::default();
        let handle = client::connect_stream(config(known), stream, Observer(observed.clone()))
            .await
            .map_err(|error| failed(explain(&error)))?;
        let key = observed.host_key.get().cloned().ok_or_else(|| failed("no host key".into()))?;
        Ok((Self { handle, observed, _guard: guard }, key))
    }

    /// Why the connection ended, as a clause.
    pub fn loss(&self) -> String {
        match self.observed.end.get() {
            Some(DisconnectReason::ReceivedDisconnect(farewell)) => {
                // The server's words go into ours, so they are quoted and kept short.
                let words: String = farewell.message.chars().take(200).collect();
                format!("the server disconnected, saying {words:?}")
            }
            Some(DisconnectReason::Error(error)) => explain(error),
            None => "the connection was lost".into(),
        }
    }

    /// Whether the server ended the connection on purpose.
    pub fn was_dismissed(&self) -> bool {
        matches!(self.observed.end.get(), Some(DisconnectReason::ReceivedDisconnect(_)))
    }
}

fn config(known: &[PublicKey]) -> Arc<client::Config> {
    let mut config = client::Config::default();
    config.preferred = algorithms::preferred(known);
    // The default asks for 8192 bits, which takes a small CPU minutes.
    config.gex = GexParams::new(2048, 3072, 8192).unwrap_or_default();
    config.keepalive_interval = Some(KEEPALIVE_INTERVAL);
    config.keepalive_max = KEEPALIVES_MISSED;
    // russh sends no keep-alives while it is stuck in a write to a dead peer.
    config.inactivity_timeout = Some(OPEN_LIMIT);
    // Unread messages must not stop the connection's loop. The window bounds their bytes.
    config.channel_buffer_size = 1 << 16;
    Arc::new(config)
}

fn explain(error: &russh::Error) -> String {
    use russh::Error;
    match error {
        Error::KeepaliveTimeout | Error::InactivityTimeout => "the server stopped answering".into(),
        Error::NoCommonAlgo { kind, theirs, .. } => {
            format!("no {kind:?} algorithm in common; the server offers {theirs:?}")
        }
        Error::Version => "it is not an SSH server".into(),
        Error::Disconnect | Error::HUP => "the server closed the connection".into(),
        Error::IO(error) if error.kind() == io::ErrorKind::UnexpectedEof => "the server closed the connection".into(),
        error => format!("the connection failed: {error}"),
    }
}

#[derive(Default)]
struct Observed {
    host_key: OnceLock<PublicKey>,
    end: OnceLock<DisconnectReason<russh::Error>>,
}

pub struct Observer(Arc<Observed>);

impl client::Handler for Observer {
    type Error = russh::Error;

    /// Only notes the key. [`Connection`] judges it.
    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(self.0.host_key.set(key.public_key()).is_ok())
    }

    async fn disconnected(&mut self, end: DisconnectReason<Self::Error>) -> Result<(), Self::Error> {
        let _ = self.0.end.set(end);
        Ok(())
    }
}
