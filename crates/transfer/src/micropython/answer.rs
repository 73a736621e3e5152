//! Reading what the scripts print.

use boardhand_dialect::CommandOutput;
use boardhand_session::{Cause, Failure};

use super::script::{ANSWER, RAISED};
use crate::{hash::Hash, protocol::pieces::Modules, shell::Kind};

pub(super) const NO_MEMORY: &str =
    "the board has too little free memory for a transfer; delete some names, or reset it";
pub(super) const MEMORY_ERROR: &str = "MemoryError";
const NO_SPACE: &str = "the board's file system has no space left";

/// What a path is, and what the board can do.
pub(super) struct RemoteInfo {
    pub(super) kind: Kind,
    pub(super) length: u64,
    pub(super) modules: Modules,
    pub(super) has_folders: bool,
    pub(super) can_rename: bool,
}

impl RemoteInfo {
    pub(super) fn parse(answer: &str) -> Option<Self> {
        let words = Vec::from_iter(answer.split(' '));
        let has = |name| words.contains(&name);
        let kind = match words[0] {
            "absent" => Kind::Absent,
            "file" => Kind::File,
            "folder" => Kind::Folder,
            _ => Kind::Special,
        };
        let hash = if has("crc32") && has("base64") { Hash::Crc32 } else { Hash::Adler32 };
        let modules = Modules { hash, has_base64: has("base64"), has_stdin: has("stdin") };
        let length = words.get(1)?.parse().ok()?;
        Some(Self { kind, length, modules, has_folders: has("stat"), can_rename: has("rename") })
    }
}

/// What two copies agree on.
pub(super) fn answer(output: &CommandOutput) -> Option<&str> {
    let copies = Vec::from_iter(output.lines.iter().filter_map(|line| line.strip_prefix(ANSWER)));
    copies.iter().copied().find(|copy| copies.iter().filter(|other| *other == copy).count() > 1)
}

/// Fails if the script has raised an exception, or could not be compiled. `what` is what it was to do.
pub(super) fn check(output: &CommandOutput, what: &str) -> Result<(), Failure> {
    let raised = output.lines.iter().find_map(|line| line.strip_prefix(RAISED));
    let Some(raised) = raised.or(output.mentions(MEMORY_ERROR).then_some(MEMORY_ERROR)) else { return Ok(()) };
    let mut words = raised.split(['(', ',', ')']);
    let (cause, why) = match (words.next().unwrap_or_default(), words.next().unwrap_or_default()) {
        ("OSError", "2" | "20" | "'file not found'") => (Cause::NotFound, "there is no such file or folder"),
        ("OSError", "1" | "13") => (Cause::PermissionDenied, "permission is denied"),
        ("OSError", "19") => (Cause::Unsupported, "no file system is mounted there"),
        ("OSError", "28") => (Cause::TransferFailed, NO_SPACE),
        ("OSError", "30") => (
            Cause::PermissionDenied,
            "the file system is read-only. CircuitPython's is, unless boot.py remounts it: copy to its USB drive",
        ),
        ("ImportError" | "NameError" | "AttributeError", _) => (Cause::Unsupported, "this build has no file system"),
        (MEMORY_ERROR, _) => (Cause::TransferFailed, NO_MEMORY),
        _ => return Err(output.explain(Cause::TransferFailed, &format!("cannot {what}"))),
    };
    Err(Failure::new(cause, format!("cannot {what}: {why}")))
}

pub(super) fn is_out_of_space(failure: &Failure) -> bool {
    failure.message.ends_with(NO_SPACE)
}
