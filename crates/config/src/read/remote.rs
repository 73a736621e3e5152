//! A device's links over the network and ADB.

use boardhand_link::{Address, Socket};

use super::board::{console, enabled};
use super::field::{Field, Result};
use super::secret::{private_key, secret};
use super::section::Section;
use super::yaml::Value;
use crate::network::{MAX_JUMPS, TELNET_PORT, adb_address, adb_serial};
use crate::values::{flag, host, number};
use crate::{AdbLink, Secret, SshLink, SshLogin, SshUrl, TelnetLink};

/// Claims the host that a link leads to. One from a variable needs no trust, since the user set it.
pub fn claim_host(field: &Field, destination: &str) {
    if !field.is_variable() && field.reader.claim(&["board", destination], &[]).is_none() {
        field.reader.collected.borrow_mut().untrusted_hosts += 1;
    }
}

pub fn ssh(link: &Section) -> Result<Option<SshLink>> {
    let host = link.required("host");
    let Some(name) = enabled(&host)? else { return Ok(None) };
    // Behind another jump host the same name is another machine, so the route is part of a destination.
    let (mut jump, mut route) = (Vec::new(), String::new());
    // So is the console that tells the address. It is the only link that is read before this one.
    if name.eq_ignore_ascii_case(SshLink::AUTO) {
        let console = link.field.reader.collected.borrow().destinations.first().cloned();
        route = console.ok_or_else(|| host.error("can be auto only on a device that has a `serial` console"))?;
    }
    let jump_field = link.get("jump");
    for item in jump_field.items() {
        if let Value::Map(_) = item.value() {
            let (hop, extended) = item.section(|section| login(section, &route))?;
            jump.push(hop);
            route = extended;
            continue;
        }
        let malformed = |_| "must be user@host:port, several with commas between, or a section with `host`".into();
        for url in item.parse(|text| SshUrl::parse_jumps(text).map_err(malformed))?.unwrap_or_default() {
            route = extend(&route, url.user.as_deref(), &url.host, url.port);
            jump.push(url.into());
        }
    }
    if jump.len() > MAX_JUMPS {
        return Err(jump_field.error(&format!("may name {MAX_JUMPS} hosts at most")));
    }
    let (mut login, route) = login(link, &route)?;
    // The file's jump hosts could make the name in a variable lead anywhere.
    let chosen_by = if jump.is_empty() { &host } else { &link.field };
    claim_host(chosen_by, &route);
    let password = link.get("password");
    if password.is_variable() {
        let claim = ["secret", "env", &password.key, &route];
        login.password = Some(match chosen_by.is_variable() || chosen_by.reader.claim(&claim, &[]).is_some() {
            true => Secret::literal(password.text()?.unwrap_or_default()),
            false => Secret::unavailable(password.withhold()),
        });
    }
    Ok(Some(SshLink { login, jump, console: console(link, &route)? }))
}

fn extend(route: &str, user: Option<&str>, host: &str, port: Option<u16>) -> String {
    let (user, host, port) = (user.unwrap_or("root"), host.to_lowercase(), port.unwrap_or(22));
    format!("{route} ssh://{user}@{host}:{port}").trim_start().into()
}

/// Reads a host and its login, behind the hosts in `route`. Returns it with the route that ends at it.
fn login(section: &Section, route: &str) -> Result<(SshLogin, String)> {
    let host = section.required("host").parse(host)?.ok_or_else(|| section.field.error("needs a host"))?;
    let port = port(&section.get("port"))?;
    let username = section.get("username").text()?.map(|name| name.trim().to_owned());
    let route = extend(route, username.as_deref(), &host, port);
    let login = SshLogin {
        password: secret(&section.written("password"), &route)?,
        private_key: private_key(&section.get("privateKey"), &route)?,
        passphrase: secret(&section.get("passphrase"), &route)?,
        accept_changed_host_key: accept_changed(&section.get("acceptChangedHostKey"), &route)?,
        host,
        port,
        username,
    };
    Ok((login, route))
}

fn port(field: &Field) -> Result<Option<u16>> {
    field.parse(|text| number(text, 1..=u16::MAX))
}

/// Needs trust, because the host keys that it replaces serve every config.
fn accept_changed(field: &Field, destination: &str) -> Result<bool> {
    if field.parse(flag)? != Some(true) {
        return Ok(false);
    }
    let approved = field.reader.claim(&["changed host key", destination], &[]).is_some();
    if !approved {
        field.withhold();
    }
    Ok(approved)
}

pub fn telnet(link: &Section) -> Result<Option<TelnetLink>> {
    let host_field = link.required("host");
    let Some(host) = enabled(&host_field)?.map(host) else { return Ok(None) };
    let (host, port_field) = (host.map_err(|problem| host_field.error(&problem))?, link.get("port"));
    port_field.list_default(TELNET_PORT);
    let address = Address { host, port: port(&port_field)?.unwrap_or(TELNET_PORT) };
    let destination = Socket::Telnet(address.clone()).to_string();
    claim_host(&link.field, &destination);
    Ok(Some(TelnetLink { address, console: console(link, &destination)? }))
}

pub fn adb(link: &Section) -> Result<Option<AdbLink>> {
    let field = link.required("serialNo");
    let Some(text) = field.text()?.map(str::trim) else { return Ok(None) };
    // The prefix keeps other YAML readers from taking a serial for a number.
    let text = text.strip_prefix("sn_").unwrap_or(text);
    let is_any = ["none", "auto"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let serial = field.parse(|_| adb_serial(text))?.flatten().filter(|_| !is_any);
    let destination = format!("adb://{}", serial.as_deref().unwrap_or_default());
    if serial.as_deref().and_then(adb_address).is_some() {
        claim_host(&link.field, &destination);
    }
    Ok(Some(AdbLink { serial, console: console(link, &destination)? }))
}
