//! Other systems have no common interface to buses.

use crate::{Error, Kind, backend::Backend};

#[derive(Default)]
pub struct Host(());

impl Backend for Host {
    fn why_unsupported(&self, _: Kind, _: &str) -> Option<Error> {
        let error = Error::unsupported("this machine's own buses are unsupported, since it does not run Linux");
        Some(error.with_hint("Give `session` to use a board's buses."))
    }
}
