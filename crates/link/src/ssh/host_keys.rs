//! The host keys seen so far, in a file of OpenSSH's `known_hosts` format.
//!
//! Plain and hashed names are understood. Lines with wildcards or markers are kept, not applied.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use hmac::{Hmac, KeyInit, Mac};
use russh::keys::{HashAlg, PublicKey, parse_public_key_base64, ssh_key::known_hosts::HostPatterns};
use sha1::Sha1;
use tempfile::NamedTempFile;
use tracing::debug;

use crate::LinkError;

/// A host is trusted on first use, and after that only with the same key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostKeys {
    path: PathBuf,
}

impl HostKeys {
    /// The file and its folder are made when first needed, for this user only.
    pub fn at(path: PathBuf) -> Self {
        Self { path }
    }

    /// Removes a host's keys, and tells whether it had any.
    pub fn forget(&self, host: &str, port: u16) -> io::Result<bool> {
        let name = entry_name(host, port);
        if entries(&self.read()?, &name).next().is_none() {
            return Ok(false);
        }
        let _lock = self.lock()?;
        self.write(&without(&self.read()?, &name))?;
        Ok(true)
    }

    pub(super) fn known(&self, host: &str, port: u16) -> Result<Vec<PublicKey>, LinkError> {
        let text = self.read().map_err(|error| self.failed(error))?;
        Ok(entries(&text, &entry_name(host, port)).flatten().collect())
    }

    pub(super) fn check(&self, host: &str, port: u16, key: &PublicKey, accept_change: bool) -> Result<(), LinkError> {
        let name = entry_name(host, port);
        let fingerprint = key.fingerprint(HashAlg::Sha256).to_string();
        debug!("{name} has shown the {} host key {fingerprint}", key.algorithm());
        if self.trust(&name, key, accept_change).map_err(|error| self.failed(error))? {
            return Ok(());
        }
        debug!("the host key is refused, because {} has another for {name}", self.path.display());
        Err(LinkError::HostKeyChanged { host: host.into(), port, fingerprint })
    }

    fn trust(&self, name: &str, key: &PublicKey, accept_change: bool) -> io::Result<bool> {
        let verdict = |text: &str| {
            if entries(text, name).flatten().any(|known| known.key_data() == key.key_data()) {
                debug!("the host key is the one that is stored");
                Some(true)
            } else {
                (!accept_change && entries(text, name).next().is_some()).then_some(false)
            }
        };
        // First without the lock, so that a read-only file serves the hosts that it knows.
        if let Some(verdict) = verdict(&self.read()?) {
            return Ok(verdict);
        }
        let _lock = self.lock()?;
        let text = self.read()?;
        if let Some(verdict) = verdict(&text) {
            return Ok(verdict);
        }
        let why = if entries(&text, name).next().is_some() { "a changed key is allowed" } else { "the host is new" };
        debug!("the host key is trusted and stored in {}, because {why}", self.path.display());
        let key = key.to_openssh().map_err(io::Error::other)?;
        self.write(&format!("{}{name} {key}\n", without(&text, name)))?;
        Ok(true)
    }

    fn read(&self) -> io::Result<String> {
        match fs::read_to_string(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            text => text,
        }
    }

    /// Keeps out other writers. The lock is on a second file, since the first gets replaced.
    fn lock(&self) -> io::Result<File> {
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(folder(&self.path))?;
        let lock = File::create(self.path.with_added_extension("lock"))?;
        lock.lock()?;
        Ok(lock)
    }

    fn write(&self, text: &str) -> io::Result<()> {
        // A symlink to the file stays one.
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let mut file = NamedTempFile::new_in(folder(&path))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }

    fn failed(&self, error: io::Error) -> LinkError {
        LinkError::Invalid(format!("cannot keep host keys in {}: {error}", self.path.display()))
    }
}

fn folder(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn entry_name(host: &str, port: u16) -> String {
    let host = host.to_ascii_lowercase();
    if port == 22 { host } else { format!("[{host}]:{port}") }
}

/// The keys stored under `name`. An unreadable one is `None`, and its host still counts as known.
fn entries(text: &str, name: &str) -> impl Iterator<Item = Option<PublicKey>> {
    text.lines().filter_map(move |line| {
        let (names, rest) = split(line)?;
        let key = || parse_public_key_base64(rest.split_whitespace().nth(1)?).ok();
        names.split(',').any(|stored| is_name(stored, name)).then(key)
    })
}

/// The text without `name`. Other hosts that share a line with it keep their key.
fn without(text: &str, name: &str) -> String {
    let edit = |line: &str| match split(line) {
        Some((names, rest)) if names.split(',').any(|stored| is_name(stored, name)) => {
            let others: Vec<_> = names.split(',').filter(|stored| !is_name(stored, name)).collect();
            (!others.is_empty()).then(|| format!("{} {rest}\n", others.join(",")))
        }
        _ => Some(format!("{line}\n")),
    };
    text.lines().filter_map(edit).collect()
}

fn split(line: &str) -> Option<(&str, &str)> {
    line.trim_start().split_once([' ', '\t']).filter(|(names, _)| !names.starts_with('#'))
}

fn is_name(stored: &str, name: &str) -> bool {
    match stored.parse() {
        Ok(HostPatterns::HashedName { salt, hash }) => {
            Hmac::<Sha1>::new_from_slice(&salt).is_ok_and(|mac| mac.chain_update(name).verify_slice(&hash).is_ok())
        }
        _ => stored.eq_ignore_ascii_case(name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_a_host_keeps_everything_else() {
        let text = "#cam,cam note\n\ncam t k1\ncam,nas t k2 note\n[cam]:2222\tt k3\ncamera t k4";
        let rest = "#cam,cam note\n\nnas t k2 note\n[cam]:2222\tt k3\ncamera t k4\n";
        assert_eq!(without(text, &entry_name("Cam", 22)), rest);
    }

    #[test]
    fn an_unreadable_key_still_counts() {
        assert_eq!(entries("cam ssh-future AAAA", "cam").collect::<Vec<_>>(), [None]);
    }
}
