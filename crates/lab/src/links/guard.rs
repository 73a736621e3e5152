//! The policy as a guard, which a link asks each time that it connects.

use std::sync::Arc;

use boardhand_config::{Authority, Refusal};
use boardhand_link::AddressGuard;

/// Loopback needs trust here, unlike for SSH: with raw bytes, any service of this machine can be spoken to.
pub fn address_guard(authority: Authority, host: &str, is_trusted: bool) -> AddressGuard {
    let host = host.to_owned();
    Arc::new(move |address| authority.network().address(&host, address, is_trusted).map_err(forbidden))
}

/// A refusal in the form that a link passes on, and that an `Error` splits again.
pub(crate) fn forbidden(Refusal { message, hint }: Refusal) -> String {
    format!("{message}\n{hint}")
}
