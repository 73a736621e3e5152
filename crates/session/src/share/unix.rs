//! A Unix socket, in a folder that only the user can enter. Each end checks the other's user too.

use std::{fs, io, os::unix::fs::PermissionsExt, path::Path};

use tokio::net::{UnixListener, UnixStream};

pub(crate) type Incoming = UnixStream;

/// Its file stays behind, since by the time it could be removed it may be the next host's.
pub(crate) struct Listener(UnixListener);

impl Listener {
    pub(super) fn bind(place: &Path) -> io::Result<Self> {
        if place.exists() {
            fs::remove_file(place)?;
        }
        let listener = UnixListener::bind(place)?;
        fs::set_permissions(place, fs::Permissions::from_mode(0o600))?;
        Ok(Self(listener))
    }

    /// Accepts a connection. The returned future checks that it comes from the same user.
    pub(super) async fn accept(&mut self) -> io::Result<impl Future<Output = io::Result<Incoming>> + use<>> {
        Ok(std::future::ready(of_this_user(self.0.accept().await?.0)))
    }
}

pub(super) async fn connect(place: &Path) -> io::Result<UnixStream> {
    of_this_user(UnixStream::connect(place).await?)
}

fn of_this_user(stream: UnixStream) -> io::Result<UnixStream> {
    let is_own = stream.peer_cred()?.uid() == rustix::process::geteuid().as_raw();
    if is_own { Ok(stream) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}
