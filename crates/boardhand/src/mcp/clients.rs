//! Telling the clients of one HTTP server apart, so that each has its own unread positions.

use std::{collections::VecDeque, sync::Arc};

/// So many are remembered. The one that has been silent for longest gives way to a new one.
const MAX_CLIENTS: usize = 128;
const LABEL_CHARS: usize = 40;

/// What a client is recognised by.
#[derive(Clone, PartialEq)]
pub enum Key {
    /// The id that its handshake gave it.
    Handshake(Arc<str>),
    /// A name of its own choosing.
    Name(String),
}

/// A client's label and a number that no other has had: `codex#3`.
#[derive(Clone, PartialEq)]
pub struct Client(pub Arc<str>);

impl Client {
    /// The start of the names of all its callers, of which it has one for each set.
    pub fn prefix(&self) -> String {
        format!("{}:", self.0)
    }
}

#[derive(Default)]
pub struct Clients {
    /// The one that was heard last comes last.
    known: VecDeque<(Key, Client)>,
    count: u64,
}

impl Clients {
    pub fn find(&mut self, key: &Key) -> Option<Client> {
        let client = self.remove(key)?;
        self.known.push_back((key.clone(), client.clone()));
        Some(client)
    }

    /// The client of that key, and one that had to give way to it.
    pub fn admit(&mut self, key: Key, name: &str) -> (Client, Option<(Key, Client)>) {
        if let Some(client) = self.find(&key) {
            return (client, None);
        }
        self.count += 1;
        let is_plain = |char: &char| char.is_alphanumeric() || "-_. ".contains(*char);
        let label: String = name.chars().filter(is_plain).take(LABEL_CHARS).collect();
        let client = Client(format!("{label}#{}", self.count).into());
        self.known.push_back((key, client.clone()));
        (client, if self.known.len() > MAX_CLIENTS { self.known.pop_front() } else { None })
    }

    pub fn remove(&mut self, key: &Key) -> Option<Client> {
        let at = self.known.iter().rposition(|(known, _)| known == key)?;
        self.known.remove(at).map(|(_, client)| client)
    }
}
