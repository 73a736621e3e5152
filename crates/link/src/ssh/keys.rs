//! Where private keys come from: a named file, the user's agent, and `~/.ssh`.

use std::{
    env, fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use russh::keys::{
    Error, PrivateKey,
    agent::client::{AgentClient, AgentStream},
    decode_secret_key,
};

use crate::{LinkError, OrLog, blocking};

pub type Agent = AgentClient<Box<dyn AgentStream + Send + Unpin>>;

/// Far more than any key, in case the path names a disk image.
const KEY_FILE_LIMIT: u64 = 64 * 1024;

pub async fn load(path: PathBuf, passphrase: Option<String>) -> Result<Arc<PrivateKey>, LinkError> {
    blocking::run(move || {
        decode(&path, passphrase.as_deref())
            .map_err(|fault| LinkError::Invalid(format!("the key {} {fault}", path.display())))
    })
    .await
}

/// The user's `~/.ssh/id_*` keys that need no passphrase.
pub async fn unencrypted_own() -> Vec<(PathBuf, Arc<PrivateKey>)> {
    let find = || {
        let folder = env::home_dir().and_then(|home| fs::read_dir(home.join(".ssh")).ok());
        let files = folder.into_iter().flatten().flatten();
        let named = files.filter(|file| file.file_name().to_string_lossy().starts_with("id_"));
        let mut paths: Vec<_> = named.map(|file| file.path()).collect();
        paths.sort();
        let key = |path: PathBuf| decode(&path, None).ok().map(|key| (path, key));
        Ok(paths.into_iter().filter_map(key).collect())
    };
    blocking::run(find).await.unwrap_or_default()
}

pub async fn agent(socket: Option<&Path>) -> Option<Agent> {
    let socket = socket.map(PathBuf::from).or_else(|| env::var_os("SSH_AUTH_SOCK").map(Into::into));
    #[cfg(unix)]
    let agent = AgentClient::connect_uds(socket?).await;
    #[cfg(windows)]
    let agent = {
        let pipe = socket.unwrap_or_else(|| r"\\.\pipe\openssh-ssh-agent".into());
        AgentClient::connect_named_pipe(pipe).await
    };
    agent.or_log("reach the SSH agent").map(AgentClient::dynamic)
}

/// The error is the rest of a sentence that starts with "the key …", and quotes nothing from the file.
fn decode(path: &Path, passphrase: Option<&str>) -> Result<Arc<PrivateKey>, String> {
    let text = read(path).map_err(|error| format!("cannot be read: {error}"))?;
    let encrypted = match decode_secret_key(&text, None) {
        Ok(key) => return Ok(Arc::new(key)),
        Err(Error::KeyIsEncrypted) => true,
        // The PEM and PuTTY formats say so only in their headers.
        Err(_) => text.contains("ENCRYPTED") || text.contains("Encryption: aes"),
    };
    match passphrase {
        _ if !encrypted => Err("is not a private key in a known format".into()),
        None => Err("is encrypted, and no passphrase was given".into()),
        Some(_) => decode_secret_key(&text, passphrase)
            .map(Arc::new)
            .map_err(|_| "cannot be decrypted with the given passphrase".into()),
    }
}

fn read(path: &Path) -> io::Result<String> {
    // Opening a FIFO would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    io::read_to_string(fs::File::open(path)?.take(KEY_FILE_LIMIT))
}
