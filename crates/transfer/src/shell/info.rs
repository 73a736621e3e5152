//! What is at the file's path on the board, and which tools the board has.

use boardhand_session::Failure;

use crate::{hash::Hash, unsupported};

pub(super) const TOOLS: &str =
    "md5sum sha256sum sha1sum cksum gzip base64 hexdump od stty rz lrz sz lsz sh tar cat busybox";
pub(super) const PREFIX: &str = "@has";
/// Follows the tools if the file is a symbolic link.
pub(super) const LINK: &str = ",link";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Absent,
    File,
    Folder,
    Special,
}

#[derive(Clone)]
pub(crate) struct RemoteInfo {
    pub(super) tools: Vec<String>,
    pub(crate) kind: Kind,
    /// The other fields are about what the link leads to.
    pub(crate) is_link: bool,
    pub(crate) mode: u32,
    /// The numbers of the user and the group, if `ls` tells them.
    pub(crate) owner: Option<(u32, u32)>,
    pub(crate) length: u64,
    /// The file's hash, if that was asked for.
    pub(crate) sum: Option<String>,
    /// The absolute path of the file's folder.
    pub(crate) folder: String,
}

impl RemoteInfo {
    /// From `@has,md5sum,gzip -rw-r--r-- 0 0 12 x /tmp`.
    pub(crate) fn parse(answer: &str) -> Option<Self> {
        let words = Vec::from_iter(answer.splitn(7, ' '));
        let [tools, rights, user, group, length, sum, folder] = words[..] else { return None };
        Some(Self {
            tools: tools.split(',').map(Into::into).collect(),
            kind: match rights.chars().next()? {
                'x' => Kind::Absent,
                '-' => Kind::File,
                'd' => Kind::Folder,
                _ => Kind::Special,
            },
            is_link: tools.ends_with(LINK),
            mode: mode(rights),
            owner: user.parse().ok().zip(group.parse().ok()),
            length: length.parse().unwrap_or(0),
            sum: (sum.len() > 1).then(|| sum.into()),
            folder: folder.into(),
        })
    }

    pub(crate) fn has(&self, tool: &str) -> bool {
        self.tools.iter().any(|had| had == tool)
    }

    /// How to start a program. With no /proc and no links to it, BusyBox starts some only through its own name.
    pub(crate) fn program(&self, name: &str) -> Result<String, Failure> {
        match (self.has(name), self.has("busybox")) {
            (true, _) => Ok(name.into()),
            (_, true) => Ok(format!("busybox {name}")),
            _ => Err(unsupported(format!("the board has no {name}"))),
        }
    }

    pub(crate) fn hash(&self) -> Result<Hash, Failure> {
        let none = || unsupported("the board has none of md5sum, sha256sum, sha1sum and cksum to check a copy with");
        Hash::OF_SHELLS.into_iter().find(|hash| self.has(hash.program())).ok_or_else(none)
    }
}

/// The answer that `lines` hold twice, since a console may damage one.
pub(super) fn answer(lines: &[String]) -> Option<&str> {
    let mut answers = lines.iter().filter_map(|line| Some(line.split_once(PREFIX)?.1));
    answers.next().filter(|first| answers.next() == Some(first))
}

/// From `-rwsr-xr-x`.
pub(crate) fn mode(rights: &str) -> u32 {
    let bits = |(remote, right): (usize, char)| {
        let special = if "sStT".contains(right) { 0o4000 >> (remote / 3) } else { 0 };
        special | if right.is_lowercase() { 0o400 >> remote } else { 0 }
    };
    rights.chars().skip(1).take(9).enumerate().map(bits).fold(0, |mode, bits| mode | bits)
}
