//! A path below a folder, which may hold any bytes that a board allows.

use std::{ffi::OsStr, fmt, path::PathBuf};

/// No common system has longer paths.
const MAX_BYTES: usize = 4096;
/// Of a longer path, a reply shows only the last name.
const SHOWN_BYTES: usize = 160;
const WINDOWS_DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "conin$", "conout$"];

/// Names joined by `/`, none of them empty, `.` or `..`. The folder itself has none. A folder sorts before what is in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Name(Vec<u8>);

impl Name {
    /// From `./a/b`, as the board prints it. `None` for any path that could lead elsewhere.
    pub(super) fn parse(path: &[u8]) -> Option<Self> {
        if path == b"." {
            return Some(Self::default());
        }
        let name = Self(path.strip_prefix(b"./").filter(|path| path.len() <= MAX_BYTES && !path.contains(&0))?.into());
        let is_plain = name.parts().all(|part| !matches!(part, b"" | b"." | b".."));
        is_plain.then_some(name)
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn parts(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split(|byte| *byte == b'/')
    }

    pub(super) fn last(&self) -> &[u8] {
        self.parts().last().unwrap_or_default()
    }

    pub(super) fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn join(&self, rest: &[u8]) -> Self {
        Self(if self.is_root() { rest.into() } else { [&self.0, &b"/"[..], rest].concat() })
    }

    pub(super) fn parent(&self) -> Self {
        Self(self.0[..self.0.iter().rposition(|byte| *byte == b'/').unwrap_or(0)].into())
    }

    /// Itself and the folders above it, without the root.
    pub(super) fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |name| Some(name.parent())).take_while(|name| !name.is_root())
    }

    /// With `./` before it, so that no program takes it for an option.
    pub(super) fn word(&self) -> Vec<u8> {
        word(&if self.is_root() { b".".into() } else { [b"./", &self.0[..]].concat() })
    }

    /// Whether hash programs print it as it is, on one line.
    pub(super) fn fits_a_line(&self) -> bool {
        !self.0.iter().any(|byte| b"\n\r\\".contains(byte))
    }

    /// The path, if a command on a console can hold it.
    pub(super) fn text(&self) -> Option<&str> {
        str::from_utf8(&self.0).ok().filter(|text| !text.contains(char::is_control))
    }

    /// The path on this machine. Ask [`unfit_here`](Self::unfit_here) first about a board's name.
    pub(super) fn path(&self) -> PathBuf {
        if self.is_root() { ".".into() } else { os_path(&self.0) }
    }

    /// Why this machine cannot have a file with the last name.
    pub(super) fn unfit_here(&self) -> Option<&'static str> {
        cfg!(windows).then(|| unfit_for_windows(self.last())).flatten()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (start, shown) = if self.0.len() > SHOWN_BYTES { ("…/", self.last()) } else { ("", &self.0[..]) };
        formatter.write_str(if self.is_root() { "." } else { start })?;
        for chunk in shown.utf8_chunks() {
            for char in chunk.valid().chars() {
                if char.is_control() {
                    write!(formatter, "{}", char.escape_debug())
                } else {
                    write!(formatter, "{char}")
                }?;
            }
            write!(formatter, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

/// `bytes` as one word of a POSIX shell.
pub(super) fn word(bytes: &[u8]) -> Vec<u8> {
    let pieces: Vec<_> = bytes.split(|byte| *byte == b'\'').collect();
    [&b"'"[..], &pieces.join(&br"'\''"[..]), b"'"].concat()
}

#[cfg(unix)]
pub(super) fn os_path(bytes: &[u8]) -> PathBuf {
    <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(not(unix))]
pub(super) fn os_path(bytes: &[u8]) -> PathBuf {
    OsStr::new(&*String::from_utf8_lossy(bytes)).into()
}

/// Windows would take such a name for a path, a drive, a stream, a device or another name.
fn unfit_for_windows(name: &[u8]) -> Option<&'static str> {
    let Ok(name) = str::from_utf8(name) else { return Some("on Windows a name must be Unicode") };
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_lowercase();
    let number = stem.strip_prefix("com").or(stem.strip_prefix("lpt")).filter(|rest| rest.chars().count() == 1);
    if name.contains(|char: char| char < ' ' || r#"\:<>"|?*"#.contains(char)) {
        Some(r#"on Windows a name cannot hold a control character or any of \:<>"|?*"#)
    } else if name.ends_with(['.', ' ']) {
        Some("on Windows a name cannot end with a dot or a blank")
    } else if WINDOWS_DEVICES.contains(&&*stem) || number.is_some_and(|it| it.starts_with(char::is_numeric)) {
        Some("on Windows this name is a device")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_from_a_board_leads_elsewhere() {
        for path in ["..", "./..", "./a/../../b", "/etc/passwd", ".//etc", "./a//b", "./a/", "./.", "", "./", "./a\0"] {
            assert_eq!(Name::parse(path.as_bytes()), None, "{path}");
        }
        assert_eq!(Name::parse(b"./...a/-\n\xff").unwrap().to_string(), r"...a/-\n\xff");
    }

    #[test]
    fn windows_is_given_only_plain_names() {
        for name in [r"..\x", "C:", "a:stream", "NUL", "nul.txt", "aux .c", "COM1", "lpt²", "a.", "a ", "a\n", "CONIN$"]
        {
            assert!(unfit_for_windows(name.as_bytes()).is_some(), "{name}");
        }
        assert!(unfit_for_windows(b"\xff").is_some());
        for name in ["console", "com10", "common.c", "a b", "温度", ".x"] {
            assert_eq!(unfit_for_windows(name.as_bytes()), None, "{name}");
        }
    }
}
