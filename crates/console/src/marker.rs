//! The lines that a dialect has a shell print around a command's output.

use crate::Stamp;

/// Starts each marker. It is never typed together with a command's id, so no echo can pass for one.
pub const MARKER: &str = "@bh";

/// Whether `line` is a marker, or the start of one: an id in hex, and then a time or an exit code.
pub fn is_marker(line: impl AsRef<[u8]>) -> bool {
    let (line, marker) = (line.as_ref(), MARKER.as_bytes());
    match line.strip_prefix(marker) {
        Some(rest) => rest.iter().all(|byte| byte.is_ascii_hexdigit() || b" .=!-\r".contains(byte)),
        None => !line.is_empty() && marker.starts_with(line),
    }
}

/// The board's uptime, if `line` ends in an opening marker that tells it.
pub fn marked_uptime(line: &str) -> Option<Stamp> {
    let seconds: f64 = line.rsplit_once(MARKER)?.1.split(' ').nth(1)?.parse().ok()?;
    // A kernel's stamp has ten digits of seconds at most.
    (seconds < 1e10).then(|| Stamp::from_secs_f64(seconds))
}
