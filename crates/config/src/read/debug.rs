//! The `debug` section.

use std::time::Duration;

use boardhand_link::Socket;

use super::board::console;
use super::field::{Field, Result};
use super::power::{command, trusted};
use super::section::Section;
use super::yaml::Value;
use super::{remote, triage};
use crate::values::flag;
use crate::{ConsoleSettings, Debug, RttLink, network};

/// These programs run for as long as they are needed.
const NO_LIMIT: Duration = Duration::MAX;

/// The key alone is enough for a board whose programs are debugged.
pub fn debug(field: &Field) -> Result<Option<Debug>> {
    match field.value() {
        Value::Text(_) => Ok(field.parse(flag)?.unwrap_or(true).then(Debug::default)),
        _ => Ok(Some(field.section(section)?).filter(|_| field.is_present())),
    }
}

fn section(debug: &Section) -> Result<Debug> {
    let (gdb, server) = (debug.get("gdb"), debug.get("server"));
    let argv = if let Value::List(_) = gdb.value() { gdb.argv()? } else { gdb.program()?.map(|name| vec![name]) };
    let found = Debug {
        gdb: argv.map(|argv| trusted(&gdb, &argv, NO_LIMIT)),
        server: command(&server, NO_LIMIT)?,
        connect: socket(&debug.get("connect"))?,
        svd: triage::file(&debug.get("svd"), "svd")?,
        rtt: rtt(&debug.get("rtt"))?,
        halt_limit: debug.get("haltLimitMs").milliseconds()?.unwrap_or(Debug::default().halt_limit),
    };
    if found.server.is_some() && found.connect.is_none() && found.rtt.is_none() {
        return Err(server.error("needs `connect` beside it, with the port that it serves"));
    }
    Ok(found)
}

fn rtt(field: &Field) -> Result<Option<RttLink>> {
    if !matches!(field.value(), Value::Map(_)) {
        return Ok(socket(field)?.map(|socket| RttLink { socket, decoder: None, console: ConsoleSettings::default() }));
    }
    field.section(|rtt| {
        let (socket, decoder) = (socket(&rtt.get("connect"))?, command(&rtt.get("decoder"), NO_LIMIT)?);
        let console = ConsoleSettings {
            echo: rtt.get("echo").parse(flag)?.unwrap_or(true),
            ..console(rtt, &socket.as_ref().map(Socket::to_string).unwrap_or_default())?
        };
        Ok(Some(RttLink { socket: socket.ok_or_else(|| field.error("needs `connect`"))?, decoder, console }))
    })
}

fn socket(field: &Field) -> Result<Option<Socket>> {
    let socket = field.parse(|text| {
        let (scheme, place) = text.trim().split_once("://").unwrap_or(("tcp", text.trim()));
        match network::socket(&scheme.to_ascii_lowercase(), place) {
            Some(Ok(Socket::Unix(path))) => Ok(Socket::Unix(field.reader.folder.join(path))),
            Some(Ok(socket @ Socket::Tcp(_))) => Ok(socket),
            _ => Err("must be tcp://HOST:PORT or unix://PATH, such as tcp://127.0.0.1:3333".into()),
        }
    })?;
    Ok(socket.inspect(|socket| remote::claim_host(field, &socket.to_string())))
}
