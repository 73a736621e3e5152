//! The lines that a dialect has a shell print around a command's output.

use crate::Stamp;

/// Starts each marker. It is never typed together with a command's id, so no echo can pass for one.
pub const MARKER: &str = "@bh";

/// How many letters and digits make the id in a POSIX shell's markers. Every other id is six hex digits.
pub const SHORT_ID_LENGTH: usize = 4;

/// Whether `line` is a marker, or the start of one: an id of either form, and then a time or an exit code.
pub fn is_marker(line: impl AsRef<[u8]>) -> bool {
    let (line, marker) = (line.as_ref(), MARKER.as_bytes());
    match line.strip_prefix(marker) {
        Some(rest) => {
            let id = rest.iter().take(SHORT_ID_LENGTH).take_while(|byte| byte.is_ascii_alphanumeric()).count();
            rest[id..].iter().all(|byte| byte.is_ascii_hexdigit() || b" .=!-\r".contains(byte))
        }
        None => !line.is_empty() && marker.starts_with(line),
    }
}

/// The board's uptime, if `line` ends in an opening marker that tells it.
pub fn marked_uptime(line: &str) -> Option<Stamp> {
    let seconds: f64 = line.rsplit_once(MARKER)?.1.split(' ').nth(1)?.parse().ok()?;
    // A kernel's stamp has ten digits of seconds at most.
    (seconds < 1e10).then(|| Stamp::from_secs_f64(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_is_known_from_its_first_byte_on() {
        for marker in
            ["@bhXy9z 12.50", "@bhXy9z=0.0.!b.", "@bh3afc02 12.50", "@bh3afc02=1.1.120-00c0ffee.", "@bh000000!"]
        {
            assert!((1..=marker.len()).all(|end| is_marker(&marker[..end])), "{marker}");
        }
        assert_eq!(["", "@bhaskar", "@bhXy9z ok", "a@bh"].map(is_marker), [false; 4]);
    }
}
