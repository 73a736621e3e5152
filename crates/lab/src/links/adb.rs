//! Android devices, through the user's `adb`.

use boardhand_api::{Code, Error};
use boardhand_config::{Environment, adb_address};
use boardhand_link::{Adb, AdbEndpoint, AdbSettings, Endpoint, SharedElevation};

use super::guard::address_guard;
use crate::context::Context;

pub fn adb(environment: &Environment) -> Result<Adb, Error> {
    let adb = environment.adb().map(Adb::at).ok_or_else(|| {
        Error::new(Code::NotFound, "there is no adb on boardhand's PATH, nor in ANDROID_HOME")
            .with_hint("The user can install Android's platform-tools, and restart boardhand.")
    })?;
    Ok(if cfg!(windows) { adb.with_text_streams(|name| environment.variable(name)) } else { adb })
}

pub(super) fn endpoint(
    cx: &Context<'_>,
    serial: Option<String>,
    command: Option<Vec<String>>,
    is_trusted: bool,
    elevation: SharedElevation,
) -> Result<Box<dyn Endpoint>, Error> {
    if command.as_ref().is_some_and(Vec::is_empty) {
        return Err(Error::invalid("`command` needs a program; leave it out for a shell"));
    }
    let address = serial.as_deref().and_then(adb_address);
    let address_guard = address.as_ref().map(|address| address_guard(cx.authority(), &address.host, is_trusted));
    Ok(Box::new(
        AdbEndpoint::new(AdbSettings { adb: adb(cx.environment())?, serial, address, address_guard, command })
            .elevated(elevation),
    ))
}
