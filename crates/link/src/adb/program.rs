//! The user's `adb`. It is started directly, so no argument meets a shell of this host.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use tokio::{process::Command, time::timeout};

use super::{server, text_mode};
use crate::{Address, LinkError};

/// Enough for `adb` to start its server, and for that to give up on a connection.
const ANSWER_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Adb {
    program: PathBuf,
    pub(super) has_text_streams: bool,
    /// Where its server should be, if there is a reason to go there.
    server: Option<Address>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AdbDevice {
    pub serial: String,
    /// In `adb`'s words: `device`, `offline`, `unauthorized`, `recovery`.
    pub state: String,
    pub model: Option<String>,
}

impl Adb {
    pub fn at(program: PathBuf) -> Self {
        Self { program, has_text_streams: false, server: None }
    }

    /// For adb.exe, whose streams change bytes. A shell then bypasses it, and connects to the server that its
    /// environment names.
    pub fn with_text_streams<'a>(self, variable: impl Fn(&str) -> Option<&'a str>) -> Self {
        Self { has_text_streams: true, server: server::address(variable), ..self }
    }

    pub(super) fn program(&self) -> &Path {
        &self.program
    }

    /// With no input, and ended when dropped.
    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.stdin(Stdio::null()).kill_on_drop(true);
        // Or a console window opens at each call, when boardhand has none.
        #[cfg(windows)]
        command.creation_flags(windows_sys::Win32::System::Threading::CREATE_NO_WINDOW);
        command
    }

    /// What `adb` wrote to a stream that gave `bytes`. Only `exec-out` writes in binary mode.
    pub fn written(&self, bytes: Vec<u8>) -> Vec<u8> {
        if self.has_text_streams { text_mode::without_added_returns(&bytes) } else { bytes }
    }

    /// Whether its output is in text mode. That of a wrapper around another system's `adb` is not.
    pub(super) async fn adds_returns(&self, serial: &str) -> Result<bool, LinkError> {
        Ok(in_time(self.output(&["-s", serial, "get-state"])).await?.ends_with(b"\r\n"))
    }

    /// The server, if it is the one that `adb` uses. A wrapper may use another, on which the same
    /// serial means another device.
    pub(super) async fn own_server(&self) -> Option<&Address> {
        let server = self.server.as_ref()?;
        let listing = server::listing(server).await.ok()?;
        let own = self.ask(&["devices", "-l"]).await.ok()?;
        (!listing.is_empty() && below_heading(&own).eq(listing.trim().lines())).then_some(server)
    }

    /// Starts the adb server if none runs, as every use of `adb` does.
    pub async fn devices(&self) -> Result<Vec<AdbDevice>, LinkError> {
        Ok(devices(&self.ask(&["devices", "-l"]).await?))
    }

    /// What `adb` prints, or its complaint.
    pub(super) async fn ask(&self, args: &[&str]) -> Result<String, LinkError> {
        in_time(self.ask_patiently(args)).await
    }

    /// The same, however long it takes.
    pub(super) async fn ask_patiently(&self, args: &[&str]) -> Result<String, LinkError> {
        Ok(String::from_utf8_lossy(&self.written(self.output(args).await?)).trim().into())
    }

    async fn output(&self, args: &[&str]) -> Result<Vec<u8>, LinkError> {
        let output = self.command().args(args).output().await;
        let output =
            output.map_err(|error| LinkError::os(format!("cannot start {}", self.program.display()), error))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        // `push` and `pull` complain on stdout.
        let complaint = String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
        // The lines with a star are about starting the server.
        let words = complaint.lines().filter(|line| !line.starts_with('*')).collect::<Vec<_>>().join(" ");
        let words = words.trim().trim_start_matches("adb: ").trim_start_matches("error: ");
        Err(LinkError::Unreachable(format!("adb: {words:.300}")))
    }
}

async fn in_time<T>(answer: impl Future<Output = Result<T, LinkError>>) -> Result<T, LinkError> {
    let silent = |_| LinkError::Unreachable(format!("adb gave no answer within {} s", ANSWER_LIMIT.as_secs()));
    timeout(ANSWER_LIMIT, answer).await.map_err(silent)?
}

fn below_heading(listing: &str) -> impl Iterator<Item = &str> {
    listing.lines().skip_while(|line| !line.starts_with("List of devices")).skip(1)
}

fn devices(listing: &str) -> Vec<AdbDevice> {
    let device = |line: &str| {
        let is_detail = |word: &&str| {
            ["usb:", "product:", "model:", "device:", "transport_id:"].iter().any(|key| word.starts_with(key))
        };
        let mut words = line.split_whitespace();
        Some(AdbDevice {
            serial: words.next()?.into(),
            state: words.clone().take_while(|word| !is_detail(word)).collect::<Vec<_>>().join(" "),
            model: words.find_map(|word| word.strip_prefix("model:")).map(Into::into),
        })
    };
    below_heading(listing).filter_map(device).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_may_have_several_words() {
        let listing = "* daemon started successfully\r\nList of devices attached\r\n\
                       A1    device usb:1-2 product:p model:Cam_2 device:d transport_id:1\r\n\
                       B2    no permissions (udev?) usb:1-3 transport_id:2\r\n\r\n";
        let found: Vec<_> = devices(listing).into_iter().map(|it| (it.serial, it.state, it.model)).collect();
        let cam = ("A1".into(), "device".into(), Some("Cam_2".into()));
        assert_eq!(found, [cam, ("B2".into(), "no permissions (udev?)".into(), None)]);
    }
}
