//! The messages of `labgrid-coordinator.proto` that a client needs, with the fields that it reads.
//! A `oneof` has the same bytes as optional fields, and is written as such.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct ClientIn {
    #[prost(message, optional, tag = "1")]
    pub sync: Option<SyncMark>,
    #[prost(message, optional, tag = "2")]
    pub startup: Option<Startup>,
    #[prost(message, optional, tag = "3")]
    pub subscribe: Option<Subscribe>,
}

/// The coordinator echoes it after all its earlier messages.
#[derive(Clone, PartialEq, Message)]
pub struct SyncMark {
    #[prost(uint64, tag = "1")]
    pub id: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Startup {
    #[prost(string, tag = "1")]
    pub version: String,
    #[prost(string, tag = "2")]
    pub name: String,
}

/// Only one of the two fields is set.
#[derive(Clone, PartialEq, Message)]
pub struct Subscribe {
    #[prost(bool, tag = "2")]
    pub all_places: bool,
    #[prost(bool, tag = "3")]
    pub all_resources: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct ClientOut {
    #[prost(message, optional, tag = "1")]
    pub sync: Option<SyncMark>,
    #[prost(message, repeated, tag = "2")]
    pub updates: Vec<Update>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Update {
    #[prost(message, optional, tag = "1")]
    pub resource: Option<Resource>,
    #[prost(message, optional, tag = "2")]
    pub del_resource: Option<Path>,
    #[prost(message, optional, tag = "3")]
    pub place: Option<Place>,
    #[prost(string, optional, tag = "4")]
    pub del_place: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Resource {
    #[prost(message, required, tag = "1")]
    pub path: Path,
    #[prost(string, tag = "2")]
    pub class: String,
    #[prost(btree_map = "string, message", tag = "3")]
    pub params: BTreeMap<String, Value>,
    #[prost(btree_map = "string, message", tag = "4")]
    pub extra: BTreeMap<String, Value>,
    /// The place that has it, or empty.
    #[prost(string, tag = "5")]
    pub acquired: String,
    #[prost(bool, tag = "6")]
    pub is_available: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Message)]
pub struct Path {
    #[prost(string, tag = "1")]
    pub exporter: String,
    #[prost(string, tag = "2")]
    pub group: String,
    #[prost(string, tag = "3")]
    pub name: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Value {
    #[prost(bool, tag = "1")]
    pub flag: bool,
    #[prost(uint64, optional, tag = "3")]
    pub number: Option<u64>,
    #[prost(string, optional, tag = "5")]
    pub text: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Place {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "2")]
    pub aliases: Vec<String>,
    #[prost(string, tag = "3")]
    pub comment: String,
    #[prost(btree_map = "string, string", tag = "4")]
    pub tags: BTreeMap<String, String>,
    #[prost(message, repeated, tag = "5")]
    pub matches: Vec<Match>,
    /// `HOST/USER`, or empty.
    #[prost(string, tag = "6")]
    pub acquired: String,
    /// Those whom the holder has let in.
    #[prost(string, repeated, tag = "8")]
    pub allowed: Vec<String>,
    /// A token, or empty.
    #[prost(string, tag = "11")]
    pub reservation: String,
}

/// Shell patterns for the resources of a place. The last two may be empty.
#[derive(Clone, PartialEq, Message)]
pub struct Match {
    #[prost(string, tag = "1")]
    pub exporter: String,
    #[prost(string, tag = "2")]
    pub group: String,
    #[prost(string, tag = "3")]
    pub class: String,
    #[prost(string, tag = "4")]
    pub name: String,
    #[prost(string, tag = "5")]
    pub rename: String,
}

/// Both `AcquirePlaceRequest` and `ReleasePlaceRequest`.
#[derive(Clone, PartialEq, Message)]
pub struct PlaceRequest {
    #[prost(string, tag = "1")]
    pub place: String,
    /// Release it only if this user has it.
    #[prost(string, optional, tag = "2")]
    pub from_user: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Reservations {
    #[prost(message, repeated, tag = "1")]
    pub all: Vec<Reservation>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Reservation {
    #[prost(string, tag = "1")]
    pub owner: String,
    #[prost(string, tag = "2")]
    pub token: String,
}
