//! The log that `BOARDHAND_LOG` switches on. `docs/logging.md` describes it for users.

use std::{env, io, path::Path};

pub use boardhand_log::mask_with;
use boardhand_log::{Layer, LineWriter, open_private, safe_line};
use jiff::Timestamp;
use tracing::{Metadata, level_filters::LevelFilter};

/// What a filter can name. `boardhand` is the binary's own crate.
const CRATES: [&str; 11] =
    ["api", "boardhand", "bus", "compat", "config", "dialect", "lab", "link", "session", "toolset", "transfer"];

const LEVELS: [(&str, LevelFilter); 6] = [
    ("off", LevelFilter::OFF),
    ("error", LevelFilter::ERROR),
    ("warn", LevelFilter::WARN),
    ("info", LevelFilter::INFO),
    ("debug", LevelFilter::DEBUG),
    ("trace", LevelFilter::TRACE),
];

/// Dropping it writes out the last lines of every log.
pub struct Guard(());

impl Drop for Guard {
    fn drop(&mut self) {
        boardhand_log::flush();
    }
}

/// Starts the log if the environment asks for it. The error is a message for the user.
pub fn start() -> Result<Guard, String> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let file = variable("BOARDHAND_LOG_FILE");
    let filter = variable("BOARDHAND_LOG").unwrap_or_else(|| if file.is_some() { "debug" } else { "off" }.into());
    let filter = Filter::parse(&filter.to_string_lossy()).map_err(|why| safe_line(&format!("BOARDHAND_LOG: {why}")))?;
    if filter.max_level() != LevelFilter::OFF {
        let writer = match file.as_deref().map(Path::new) {
            Some(path) => open_private(path)
                .and_then(LineWriter::new)
                .map_err(|error| format!("BOARDHAND_LOG_FILE: cannot write {}: {error}", path.display()))?,
            None => LineWriter::new(io::stderr()).map_err(|error| format!("cannot start the log: {error}"))?,
        };
        boardhand_log::add_layer(DebugLog { filter, writer });
        tracing::info!("boardhand {} on {} {}", env!("CARGO_PKG_VERSION"), env::consts::OS, env::consts::ARCH);
    }
    Ok(Guard(()))
}

struct DebugLog {
    filter: Filter,
    writer: LineWriter,
}

impl Layer for DebugLog {
    fn max_level(&self) -> LevelFilter {
        self.filter.max_level()
    }

    fn wants(&self, metadata: &Metadata) -> bool {
        // An event with a target of another form is meant for another layer.
        metadata.target().starts_with("boardhand") && *metadata.level() <= self.filter.level_of(crate_of(metadata))
    }

    fn write(&self, metadata: &Metadata, text: &str) {
        let (level, process) = (metadata.level().as_str(), std::process::id());
        self.writer.write(format!("{:.3} {level:5} [{process}] {}: {text}", Timestamp::now(), crate_of(metadata)));
    }

    fn flush(&self) {
        self.writer.flush();
    }
}

fn crate_of<'a>(metadata: &Metadata<'a>) -> &'a str {
    metadata.target().split("::").next().unwrap_or_default().trim_start_matches("boardhand_")
}

/// A level for all crates, and the exceptions: `info,link=debug`.
struct Filter {
    default: LevelFilter,
    crates: Vec<(&'static str, LevelFilter)>,
}

impl Filter {
    fn parse(text: &str) -> Result<Self, String> {
        let level = |word: &str| {
            let found = LEVELS.into_iter().find(|(name, _)| word.trim().eq_ignore_ascii_case(name));
            let names = LEVELS.map(|(name, _)| name).join(", ");
            found.map(|(_, level)| level).ok_or_else(|| format!("`{word}` is not a level; the levels are {names}"))
        };
        let known = |word: &str| {
            let found = CRATES.into_iter().find(|name| *name == word.trim().trim_start_matches("boardhand_"));
            found.ok_or_else(|| format!("`{word}` is not a part of boardhand; the parts are {}", CRATES.join(", ")))
        };
        let mut filter = Self { default: LevelFilter::OFF, crates: Vec::new() };
        for part in text.split(',').filter(|part| !part.trim().is_empty()) {
            match part.split_once('=') {
                Some((name, word)) => filter.crates.push((known(name)?, level(word)?)),
                None => filter.default = level(part)?,
            }
        }
        Ok(filter)
    }

    fn level_of(&self, name: &str) -> LevelFilter {
        self.crates.iter().rfind(|(known, _)| *known == name).map_or(self.default, |(_, level)| *level)
    }

    fn max_level(&self) -> LevelFilter {
        self.crates.iter().map(|(_, level)| *level).fold(self.default, Ord::max)
    }
}
