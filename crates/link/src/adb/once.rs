//! One run of `adb` with a caller's arguments.

use std::{ffi::OsString, net::SocketAddr, path::Path, process::Stdio, time::Duration};

use super::Adb;
use crate::{Address, AddressGuard, Captured, LinkError, socket::dial, wait_at_most};

/// Of each stream.
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct AdbRun {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// How many more bytes there were.
    pub dropped: u64,
    /// `None` if the time was up first, and `adb` was ended.
    pub exit_code: Option<i32>,
}

impl Adb {
    /// Only `adb` itself is ended when the time is up: the server that it may have started serves others too.
    pub async fn run(&self, args: &[OsString], cwd: &Path, limit: Duration) -> Result<AdbRun, LinkError> {
        let child = self.command().args(args).current_dir(cwd).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            child.map_err(|error| LinkError::os(format!("cannot start {}", self.program().display()), error))?;
        let (from_stdout, from_stderr) = child.stdout.take().zip(child.stderr.take()).ok_or_else(LinkError::closed)?;
        let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
        let running = async {
            tokio::join!(stdout.fill(from_stdout, MAX_BYTES), stderr.fill(from_stderr, MAX_BYTES), child.wait())
        };
        wait_at_most(limit, running).await;
        let exit_code = child.try_wait().ok().flatten().map(|status| status.code().unwrap_or(-1));
        Ok(AdbRun { dropped: stdout.dropped + stderr.dropped, stdout: stdout.bytes, stderr: stderr.bytes, exit_code })
    }

    /// What to give `adb connect` for `address`, so that a name cannot lead elsewhere after its check.
    pub async fn admit(address: &Address, guard: &AddressGuard) -> Result<Option<SocketAddr>, LinkError> {
        Ok(dial::resolve(address, Some(guard)).await?.into_iter().min_by_key(SocketAddr::is_ipv6))
    }
}
