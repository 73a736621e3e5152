//! Writes the linker script that puts the code of a server's start in one place.
//!
//! That code is a thirteenth of the binary's, and would otherwise lie in two of every three blocks that Linux reads
//! and maps. The script names crates and modules where it can, so it outlasts most changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
};

use boardhand_testbed::repository;
use regex::Regex;

use crate::{Result, cargo, run};

/// A crate or module is taken whole if it has no more unused code than this for each function that is used.
const SLACK_BYTES: u64 = 700;
const CONFIG: &str = "devices: {a: {serial: {port: COM1}, ssh: {host: a.invalid, username: a, password: a}}}";
const REQUESTS: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"a","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/list","params":{}}
"#;

struct Function<'a> {
    /// A pattern for its object file.
    file: String,
    section: &'a str,
    bytes: u64,
}

pub fn write_script() -> Result {
    let folder = tempfile::tempdir()?;
    let (map, binary) = (folder.path().join("map"), repository().join("target/release/boardhand"));
    let mut build = cargo("rustc --release --locked --package boardhand --bin boardhand -- -Cstrip=none");
    run(build.arg(format!("-Clink-arg=-Wl,-Map={}", map.display())))?;
    let (used, map) = (trace_start(&binary, folder.path())?, fs::read_to_string(map)?);
    Ok(fs::write(repository().join("crates/boardhand/startup.ld"), script(&functions(&map)?, &used))?)
}

/// The symbols of the functions that run until the tools have been listed, and as the server ends.
fn trace_start(binary: &Path, folder: &Path) -> Result<BTreeSet<String>> {
    fs::write(folder.join("boardhand.yaml"), CONFIG)?;
    let mut valgrind = Command::new("valgrind");
    valgrind.args("-q --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=calls".split(' '));
    valgrind
        .arg(binary)
        .current_dir(folder)
        .env("BOARDHAND_CONFIG", "boardhand.yaml")
        .env("BOARDHAND_STATE_DIR", folder);
    let spawned = valgrind.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut server = spawned.map_err(|error| format!("cannot run valgrind: {error}"))?;
    server.stdin.as_ref().expect("piped").write_all(REQUESTS.as_bytes())?;
    BufReader::new(server.stdout.as_mut().expect("piped")).lines().nth(1).ok_or("the server did not answer")??;
    server.wait()?;
    let calls = fs::read_to_string(folder.join("calls"))?;
    Ok(calls.lines().filter_map(|line| line.strip_prefix("fn=")?.split('\'').next()).map(String::from).collect())
}

/// From the map that lld writes.
fn functions(map: &str) -> Result<Vec<Function<'_>>> {
    let row = Regex::new(r"(?m)^ *\w+ +\w+ +(\w+) +\d+ +(.*):\((\.text\..*)\)$")?;
    let library = Regex::new(r"/(lib\w+-)\w+\.rlib")?;
    let function = |(_, [bytes, file, section]): (_, [_; 3])| {
        let file =
            library.captures(file).map_or("*/boardhand-*.rcgu.o".into(), |name| format!("*/{}*.rlib:*", &name[1]));
        Ok(Function { file, section, bytes: u64::from_str_radix(bytes, 16)? })
    };
    let functions = row.captures_iter(map).map(|row| function(row.extract())).collect::<Result<Vec<_>>>()?;
    if functions.is_empty() { Err("the link's map is not in lld's form".into()) } else { Ok(functions) }
}

impl Function<'_> {
    fn symbol(&self) -> &str {
        self.section.trim_start_matches(".text.").trim_start_matches("unlikely.")
    }

    /// Ever longer starts of its section's name: none, and then up to each part of its path. None has a hash.
    fn groups(&self) -> Vec<&str> {
        let (symbol, mut groups) = (self.symbol(), vec![".text."]);
        let before = |rest: &str| &self.section[..self.section.len() - rest.len()];
        let Some(mut rest) = symbol.strip_prefix("_ZN") else {
            groups.push(before(symbol.strip_prefix("_R").unwrap_or_default()));
            return groups;
        };
        while let name = rest.trim_start_matches(|char: char| char.is_ascii_digit())
            && let Some(after) =
                rest[..rest.len() - name.len()].parse().ok().and_then(|length: usize| name.get(length..))
            && !after.starts_with('E')
        {
            rest = after;
            groups.push(before(rest));
        }
        groups
    }
}

fn script(functions: &[Function], used: &BTreeSet<String>) -> String {
    // For each group, its unused bytes and its used functions.
    let mut counts = BTreeMap::<_, (u64, u64)>::new();
    for function in functions {
        for group in function.groups() {
            let (unused_bytes, uses) = counts.entry((&function.file, group)).or_default();
            if used.contains(function.symbol()) { *uses += 1 } else { *unused_bytes += function.bytes }
        }
    }
    let mut files = BTreeMap::<_, BTreeSet<_>>::new();
    for function in functions.iter().filter(|function| used.contains(function.symbol())) {
        let groups = function.groups();
        let is_tight = |group: &&&str| {
            let (unused_bytes, uses) = counts[&(&function.file, **group)];
            unused_bytes <= SLACK_BYTES * uses
        };
        files
            .entry(&function.file)
            .or_default()
            .extend(groups.iter().find(is_tight).or(groups.last()).map(|group| format!("{group}*")));
    }
    let lines = files.into_iter().map(|(file, groups)| format!("  {file}({})\n", Vec::from_iter(groups).join(" ")));
    let head = "/* The code that runs as a server starts, in one place. `cargo xtask startup` writes this file. */";
    format!(
        "{head}\nSECTIONS {{ .text.startup : {{\n  *crt*.o(.text)\n{}}} }} INSERT AFTER .text;\n",
        String::from_iter(lines)
    )
}
