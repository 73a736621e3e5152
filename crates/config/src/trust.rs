//! What a config asks for beyond driving its own boards, and the record that the user agreed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const VERSION: u32 = 1;

/// The parts of a config that need trust, each a subject (such as a command's key) and its terms
/// (such as its arguments).
///
/// Their digest is stored, so rewording a claim revokes every user's trust.
#[derive(Clone, Debug, Default)]
pub struct Claims(BTreeMap<Vec<String>, Vec<String>>);

impl Claims {
    pub fn insert(&mut self, subject: &[&str], terms: &[String]) {
        self.0.insert(owned(subject), terms.to_vec());
    }

    pub fn terms(&self, subject: &[&str]) -> Option<&[String]> {
        self.0.get(&owned(subject)).map(Vec::as_slice)
    }

    /// Adds the subjects that are new. One that is already here keeps its first terms.
    pub fn adopt(&mut self, other: Self) {
        for (subject, terms) in other.0 {
            self.0.entry(subject).or_insert(terms);
        }
    }

    pub fn digest(&self) -> String {
        let mut hash = Sha256::new();
        // Every count and length is hashed, so that no two sets of claims give the same bytes.
        for words in self.0.iter().flat_map(|(subject, terms)| [subject, terms]) {
            hash.update((words.len() as u64).to_be_bytes());
            for word in words {
                hash.update((word.len() as u64).to_be_bytes());
                hash.update(word);
            }
        }
        hex::encode(hash.finalize())
    }
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// Only for a person to read. The record's file name ties it to the config.
    path: String,
    digest: String,
}

/// The digest that was trusted for this config. A damaged record, or a newer one, trusts nothing.
pub fn recorded_digest(state_dir: &Path, config: &Path) -> Option<String> {
    let json = fs::read(record_path(state_dir, &config.canonicalize().ok()?)).ok()?;
    let damaged = |error: &_| tracing::debug!(config = %config.display(), "the trust record is damaged: {error}");
    let record: Record = serde_json::from_slice(&json).inspect_err(damaged).ok()?;
    (record.version == VERSION).then_some(record.digest)
}

pub fn record(state_dir: &Path, config: &Path, claims: &Claims) -> io::Result<()> {
    let config = config.canonicalize()?;
    let record = Record { version: VERSION, path: config.display().to_string(), digest: claims.digest() };
    fs::create_dir_all(state_dir.join("trust"))?;
    fs::write(record_path(state_dir, &config), serde_json::to_string_pretty(&record)? + "\n")
}

/// One file for each config, so that two processes never rewrite each other's records.
pub fn record_path(state_dir: &Path, config: &Path) -> PathBuf {
    let name = hex::encode(Sha256::digest(config.as_os_str().as_encoded_bytes()));
    state_dir.join("trust").join(name + ".json")
}
