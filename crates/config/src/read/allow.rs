//! `allow`, `sandboxDir` and the user's folders: the keys that widen what an agent may do.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use ipnet::IpNet;

use super::field::{Field, Result};
use super::section::Section;
use super::yaml::Value;
use crate::{Allow, Buses, Config, Dirs, Local, values};

pub fn read(top: &Section, config: &mut Config) -> Result<()> {
    let mut allow = top.get("allow").guarded().section(allow)?;
    let base = base_folder(top)?;
    allow.sandbox_dir = top.get("sandboxDir").guarded().path_from(&base)?;
    for folder in allow.folders() {
        top.field.reader.claim(&["folder", &folder.to_string_lossy()], &[]);
    }
    let mut list_folder = |key| {
        let field = top.get(key);
        config.has_list_folders |= field.is_present();
        folder(field, &base)
    };
    *allow.dirs = Dirs {
        work: folder(work_dir(top), &top.field.reader.folder)?,
        log: folder(top.get("logDir"), &base)?,
        tools: list_folder("toolsDir")?,
        prompts: list_folder("promptsDir")?,
        resources: list_folder("resourcesDir")?,
    };
    // Protected before trust too, or an agent could plant a script for a later start to run.
    allow.dirs.read_only().for_each(|dir| top.field.reader.protect(dir));
    config.allow = allow;
    Ok(())
}

fn work_dir<'a>(top: &Section<'a>) -> Field<'a> {
    top.get("workDir")
}

/// Where the relative paths of `sandboxDir` and the user's folders start.
pub fn base_folder(top: &Section) -> Result<PathBuf> {
    Ok(work_dir(top).path()?.unwrap_or_else(|| top.field.reader.folder.clone()))
}

fn folder(field: Field, start: &Path) -> Result<Option<PathBuf>> {
    let field = field.guarded();
    let path = field.path_from(start)?.map(|path| dunce::simplified(&path).to_owned());
    Ok(path.inspect(|path| _ = field.reader.claim(&[&field.key, &path.to_string_lossy()], &[])))
}

fn allow(section: &Section) -> Result<Allow> {
    let allow = Allow {
        local: local(&section.get("local"))?,
        hosts: section.get("hosts").each(|item| item.parse(host_or_network))?,
        listen: section.get("listen").each(|item| item.parse(address_or_network))?,
        paths: section.get("paths").each(Field::path)?,
        buses: buses(&section.get("buses"))?,
        ..Allow::default()
    };
    let claim = |subject: &[&str]| section.field.reader.claim(subject, &[]);
    match &allow.local {
        Local::Nothing => {}
        Local::Everything => _ = claim(&["local"]),
        Local::Programs(programs) => programs.iter().for_each(|name| _ = claim(&["program", name])),
    }
    match &allow.buses {
        None | Some(Buses::Nothing) => {}
        Some(Buses::ReadOnly) => _ = claim(&["read buses"]),
        Some(Buses::Of(places)) => places.iter().for_each(|place| _ = claim(&["buses of", place])),
        Some(Buses::Everything) => _ = claim(&["buses"]),
    }
    for host in &allow.hosts {
        claim(&["host", host]);
    }
    for address in &allow.listen {
        claim(&["listen", address]);
    }
    Ok(allow)
}

fn local(field: &Field) -> Result<Local> {
    if let Value::List(_) = field.value() {
        let programs = field.each(Field::program)?;
        if !programs.is_empty() {
            return Ok(Local::Programs(programs));
        }
        field.list_default(false);
        return Ok(Local::Nothing);
    }
    field.list_default(false);
    let problem = |_| "must be true, false or a list of programs".into();
    let everything = field.parse(|text| values::flag(text).map_err(problem))?;
    Ok(if everything == Some(true) { Local::Everything } else { Local::Nothing })
}

fn buses(field: &Field) -> Result<Option<Buses>> {
    if let Value::List(_) = field.value() {
        let places = field.each(|item| Ok(item.text()?.map(|name| name.trim().to_owned())))?;
        return Ok(Some(if places.is_empty() { Buses::Nothing } else { Buses::Of(places) }));
    }
    field.parse(|text| match values::flag(text) {
        Ok(is_on) => Ok(if is_on { Buses::Everything } else { Buses::Nothing }),
        Err(_) if text.trim().eq_ignore_ascii_case("read") => Ok(Buses::ReadOnly),
        Err(_) => Err("must be true, false, read, or a list of boards and `host`".into()),
    })
}

fn host_or_network(text: &str) -> Result<String, String> {
    match text.trim().parse::<IpNet>() {
        Ok(network) => Ok(network.to_string()),
        Err(_) => {
            values::host(text).map_err(|_| "must be a name, an address, or a network such as 192.0.2.0/24".into())
        }
    }
}

fn address_or_network(text: &str) -> Result<String, String> {
    let is_valid = |entry: &String| entry.parse::<IpNet>().is_ok() || entry.parse::<IpAddr>().is_ok();
    let problem = "must be an address of this machine, a network such as 192.0.2.0/24, or 0.0.0.0 for all";
    host_or_network(text).ok().filter(is_valid).ok_or(problem.into())
}
