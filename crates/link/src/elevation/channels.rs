//! A link's channels as another user. Each script gets a sudo or su of its own, and files go through `cat`,
//! since SFTP and `adb push` act as the login's user.

use std::{io, sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::OnceCell,
    time::timeout,
};

use super::{ASK_IDENTITY, Elevation, ElevationMethod, Identity, SharedElevation};
use crate::{
    Carrier, Channels, Controls, Ending, FileCopy, Link, LinkError, OrLog, RemoteScript, Terminal, channels::text,
    shell_word,
};

/// sudo may wait for a name server, hashes slowly on a small CPU, and pauses after a wrong password.
const ANSWER_LIMIT: Duration = Duration::from_secs(30);
/// su prints its prompt before it drops what has been typed.
const PASSWORD_PAUSE: Duration = Duration::from_millis(20);
/// Nothing but sudo or su has run on the channel when it asks, so its prompt needs no random part.
const TAG: &str = "boardhand";
/// More than this before the script starts is no greeting of sudo's.
const GREETING_BYTES: usize = 16 * 1024;
const PROGRESS_BYTES: u64 = 64 * 1024;

struct Elevated {
    inner: Arc<dyn Controls>,
    elevation: SharedElevation,
    /// Who the link's own channels run as.
    login: OnceCell<Identity>,
}

impl SharedElevation {
    /// `link`, whose channels run as this elevation's user whenever there is one.
    pub(crate) async fn apply(&self, link: Link) -> Link {
        let controls = Elevated { inner: link.controls, elevation: self.clone(), login: OnceCell::new() };
        // A login that is that user already keeps SFTP.
        if self.current().is_some() {
            controls.login().await.or_log("learn who the link's channels run as");
        }
        Link { controls: Arc::new(controls), ..link }
    }

    /// Fails unless what `channels` run needs no elevation.
    pub(crate) async fn check_needless(&self, channels: &dyn Channels) -> Result<(), LinkError> {
        match self.current() {
            Some(elevation) if !elevation.is_reached(&identify(channels).await?) => Err(LinkError::Unsupported(
                "`become` is set, and cannot apply to a `command`: open the shell, and run it there".into(),
            )),
            _ => Ok(()),
        }
    }
}

async fn identify(channels: &dyn Channels) -> Result<Identity, LinkError> {
    let answer = timeout(ANSWER_LIMIT, channels.run(ASK_IDENTITY)).await.ok().transpose()?.unwrap_or_default();
    let unknown = || LinkError::Unsupported("`id` gives no answer beside this session".into());
    answer.lines().find_map(Identity::parse).ok_or_else(unknown)
}

impl Elevated {
    fn own_channels(&self) -> Result<&dyn Channels, LinkError> {
        self.inner.channels().ok_or_else(LinkError::closed)
    }

    async fn login(&self) -> Result<&Identity, LinkError> {
        self.login.get_or_try_init(|| async { identify(self.own_channels()?).await }).await
    }
}

#[async_trait]
impl Controls for Elevated {
    fn terminal(&self) -> Option<&dyn Terminal> {
        self.inner.terminal()
    }

    fn channels(&self) -> Option<&dyn Channels> {
        let is_needed = |elevation: Arc<Elevation>| !self.login.get().is_some_and(|it| elevation.is_reached(it));
        let own = self.inner.channels()?;
        Some(if self.elevation.current().is_some_and(is_needed) { self } else { own })
    }

    async fn close(&self) -> Ending {
        self.inner.close().await
    }
}

#[async_trait]
impl Channels for Elevated {
    fn carriers(&self) -> &'static [Carrier] {
        let is_adb = self.inner.channels().is_some_and(|own| own.carriers().contains(&Carrier::Adb));
        if is_adb { &[Carrier::Adb] } else { &[Carrier::Exec] }
    }

    async fn run(&self, script: &str) -> Result<String, LinkError> {
        let RemoteScript { stream, .. } = self.start(&format!("exec </dev/null;{script}")).await?;
        text(stream).await.map_err(io_error)
    }

    /// Any failure to become the user is `Unsupported`, since it may still work on the link's terminal.
    async fn start(&self, script: &str) -> Result<RemoteScript, LinkError> {
        let (own, login) = (self.own_channels()?, self.login().await?);
        let Some(elevation) = self.elevation.current().filter(|it| !it.is_reached(login)) else {
            return own.start(script).await;
        };
        let (method, password) = (elevation.settings.method, elevation.password(login));
        let failed =
            |why: &str| LinkError::Unsupported(format!("{} failed beside this session: {why}", method.program()));
        if let (Err(why), ElevationMethod::Su) = (&password, method) {
            return Err(failed(why));
        }
        // The script starts when it is told to, once its user has been proved.
        let script = format!("{};read _bid&&[ \"$_bid\" = go ]||exit;{script}", elevation.question());
        let command = elevation.command(password.is_ok().then_some(TAG), Some(&script));
        let mut started = own.start(&command).await?;
        let proved = timeout(ANSWER_LIMIT, prove(&mut started, &elevation, password)).await;
        proved.unwrap_or(Err("it gave no answer".into())).map_err(|why| failed(&why))?;
        started.stream.write_all(b"go\n").await.map_err(io_error)?;
        Ok(started)
    }

    async fn upload(&self, FileCopy { local, remote, progress, .. }: FileCopy<'_>) -> Result<(), LinkError> {
        let RemoteScript { stream, .. } = self.start(&format!("umask 077;cat 2>&1 >{}", shell_word(remote))).await?;
        let (from, to) = tokio::io::split(stream);
        // Once `cat` has given up, the rest may never be taken. The hash tells whether all has arrived.
        let sending = async {
            copy(File::from_std(local), to, progress).await.or_log("send a file to `cat`");
            std::future::pending().await
        };
        let complaint = tokio::select! {
            complaint = text(from) => complaint.map_err(io_error)?,
            never = sending => never,
        };
        match complaint.trim() {
            "" => Ok(()),
            complaint => Err(LinkError::Io(format!("the board said: {complaint:.300}"))),
        }
    }

    async fn download(&self, FileCopy { local, remote, progress, .. }: FileCopy<'_>) -> Result<(), LinkError> {
        let RemoteScript { stream, .. } = self.start(&format!("cat {}", shell_word(remote))).await?;
        copy(stream, File::from_std(local), progress).await.map_err(io_error)
    }
}

/// Answers the password prompt, once at most, and reads who has been started. The error says why that is not the user.
async fn prove(script: &mut RemoteScript, elevation: &Elevation, password: Result<&str, String>) -> Result<(), String> {
    // BusyBox's su asks on stdout, and the others on stderr. Neither is read beyond the proof.
    let (mut said, mut is_open, mut has_sent) = ([Vec::new(), Vec::new()], [true; 2], false);
    while is_open.contains(&true) && said.iter().all(|said| said.len() < GREETING_BYTES) {
        let (from, byte) = tokio::select! {
            biased;
            byte = script.errors.read_u8(), if is_open[1] => (1, byte),
            byte = script.stream.read_u8(), if is_open[0] => (0, byte),
        };
        let Ok(byte) = byte else {
            is_open[from] = false;
            continue;
        };
        said[from].push(byte);
        if !b":\n".contains(&byte) {
            continue;
        }
        let text = String::from_utf8_lossy(&said[from]);
        let line = text.lines().last().unwrap_or_default();
        if let Some(identity) = Identity::parse(line) {
            return if elevation.is_reached(&identity) { Ok(()) } else { Err(format!("it gave uid {}", identity.uid)) };
        }
        if byte == b':' && elevation.is_own_prompt(TAG, line) {
            if std::mem::replace(&mut has_sent, true) {
                break;
            }
            said[from].clear();
            tokio::time::sleep(PASSWORD_PAUSE).await;
            let line = format!("{}\n", password.clone()?);
            script.stream.write_all(line.as_bytes()).await.map_err(|error| error.to_string())?;
        }
    }
    let said = String::from_utf8_lossy(&said.concat()).into_owned();
    if has_sent && elevation.is_refusal(&said) {
        elevation.note_refused();
        return Err("it has refused the password".into());
    }
    Err(format!("it said {:?}", format!("{:.200}", said.trim().lines().last().unwrap_or_default())))
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    progress: &(dyn Fn(u64) + Sync),
) -> io::Result<()> {
    let mut total = 0;
    while let count @ 1.. = tokio::io::copy(&mut (&mut from).take(PROGRESS_BYTES), &mut to).await? {
        total += count;
        progress(total);
    }
    to.shutdown().await
}

fn io_error(error: io::Error) -> LinkError {
    LinkError::Io(error.to_string())
}
