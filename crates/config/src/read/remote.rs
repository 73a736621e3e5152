//! A device's links over the network and ADB.

use boardhand_link::{Address, Socket};

use super::board::{CONSOLE_KEYS, console, enabled};
use super::field::{Field, Result};
use super::secret::{private_key, secret};
use super::section::Section;
use super::yaml::Value;
use crate::network::{MAX_JUMPS, TELNET_PORT, adb_address, adb_serial};
use crate::words::{flag, host, number};
use crate::{AdbLink, Secret, SshLink, SshLogin, SshUrl, TelnetLink};

const LOGIN_KEYS: &[&str] =
    &["host", "port", "username", "password", "privateKey", "passphrase", "acceptChangedHostKey"];

/// Whether the user stands behind every place that a board's links lead to.
pub struct Approval(pub bool);

impl Approval {
    /// A variable is the user's own word.
    pub fn claim(&mut self, field: &Field, destination: &str) {
        self.0 &= field.is_variable() || field.reading.claim(&["board", destination], &[]).is_some();
    }
}

pub fn ssh(field: Field, approval: &mut Approval) -> Result<Option<SshLink>> {
    let link = Section::new(field, &[LOGIN_KEYS, &["jump"], CONSOLE_KEYS])?;
    let host = link.get("host").or_toolkit("BOARD_HOST");
    if enabled(&host)?.is_none() {
        return Ok(None);
    }
    // Behind another jump host the same name is another machine, so the way is part of a destination.
    let (mut jump, mut way) = (Vec::new(), String::new());
    for item in link.get("jump").items() {
        if let Value::Map(_) = item.value() {
            jump.push(login(&Section::new(item, &[LOGIN_KEYS])?, false, &mut way)?);
            continue;
        }
        let malformed = |_| "must be user@host:port, several with commas between, or a section with `host`".into();
        for url in item.parse(|text| SshUrl::parse_jumps(text).map_err(malformed))?.unwrap_or_default() {
            extend(&mut way, url.user.as_deref(), &url.host, url.port);
            jump.push(url.into());
        }
    }
    if jump.len() > MAX_JUMPS {
        return Err(link.get("jump").error(&format!("may name {MAX_JUMPS} hosts at most")));
    }
    let mut login = login(&link, true, &mut way)?;
    // The file's jump hosts could make the name in a variable lead anywhere.
    let place = if jump.is_empty() { &host } else { &link.field };
    approval.claim(place, &way);
    let password = link.get("password").or_toolkit("BOARD_PASSWORD");
    if password.is_variable() {
        let claim = ["secret", "env", &password.key, &way];
        login.password = Some(match place.is_variable() || place.reading.claim(&claim, &[]).is_some() {
            true => Secret::literal(password.text()?.unwrap_or_default()),
            false => Secret::unavailable(password.withhold()),
        });
    }
    if place.reading.has_toolkit_defaults() {
        login.port.get_or_insert(22);
        login.username.get_or_insert("root".into());
        if login.private_key.is_none() {
            login.password.get_or_insert(Secret::literal("root"));
        }
    }
    Ok(Some(SshLink { login, jump, console: console(&link, &way)? }))
}

fn extend(way: &mut String, user: Option<&str>, host: &str, port: Option<u16>) {
    let (user, host, port) = (user.unwrap_or("root"), host.to_lowercase(), port.unwrap_or(22));
    *way = format!("{way} ssh://{user}@{host}:{port}").trim_start().into();
}

fn login(section: &Section, is_board: bool, way: &mut String) -> Result<SshLogin> {
    let get = |key, variable| if is_board { section.get(key).or_toolkit(variable) } else { section.get(key) };
    let host = get("host", "BOARD_HOST").parse(host)?.ok_or_else(|| section.field.error("needs a host"))?;
    let port = port(&get("port", "BOARD_PORT"))?;
    let username = get("username", "BOARD_USERNAME").text()?.map(|name| name.trim().to_owned());
    extend(way, username.as_deref(), &host, port);
    Ok(SshLogin {
        password: secret(&section.get("password"), way)?,
        private_key: private_key(&section.get("privateKey"), way)?,
        passphrase: secret(&section.get("passphrase"), way)?,
        accept_changed_host_key: accept_changed(&section.get("acceptChangedHostKey"), way)?,
        host,
        port,
        username,
    })
}

fn port(field: &Field) -> Result<Option<u16>> {
    field.parse(|text| number(text, 1..=u16::MAX))
}

/// Needs trust, because the host keys that it replaces serve every config.
fn accept_changed(field: &Field, destination: &str) -> Result<bool> {
    if field.parse(flag)? != Some(true) {
        return Ok(false);
    }
    let approved = field.reading.claim(&["changed host key", destination], &[]).is_some();
    if !approved {
        field.withhold();
    }
    Ok(approved)
}

pub fn telnet(field: Field, approval: &mut Approval) -> Result<Option<TelnetLink>> {
    let link = Section::new(field, &[&["host", "port"], CONSOLE_KEYS])?;
    let Some(host) = enabled(&link.get("host"))?.map(host) else { return Ok(None) };
    let host = host.map_err(|problem| link.get("host").error(&problem))?;
    let address = Address { host, port: port(&link.get("port"))?.unwrap_or(TELNET_PORT) };
    let destination = Socket::Telnet(address.clone()).to_string();
    approval.claim(&link.field, &destination);
    Ok(Some(TelnetLink { address, console: console(&link, &destination)? }))
}

pub fn adb(field: Field, approval: &mut Approval) -> Result<Option<AdbLink>> {
    let link = Section::new(field, &[&["serialNo"], CONSOLE_KEYS])?;
    let Some(text) = link.get("serialNo").text()?.map(str::trim) else { return Ok(None) };
    // The prefix is embedded-mcp-toolkit's way to keep YAML from taking a serial for a number.
    let (has_prefix, text) = text.strip_prefix("sn_").map_or((false, text), |serial| (true, serial));
    let mut is_any = ["none", "auto"].iter().any(|word| text.eq_ignore_ascii_case(word));
    if !is_any && !has_prefix && link.field.reading.document.is_some_and(|file| file.is_toolkits) {
        link.get("serialNo").warn("has no sn_ before it, so it means the only attached device");
        is_any = true;
    }
    let serial = link.get("serialNo").parse(|_| adb_serial(text))?.flatten().filter(|_| !is_any);
    let destination = format!("adb://{}", serial.as_deref().unwrap_or_default());
    if serial.as_deref().and_then(adb_address).is_some() {
        approval.claim(&link.field, &destination);
    }
    Ok(Some(AdbLink { serial, console: console(&link, &destination)? }))
}
