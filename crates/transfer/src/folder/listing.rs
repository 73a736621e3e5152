//! What is in the board's folder: the scripts that ask, and the reading of their answers.
//!
//! | record | says |
//! |---|---|
//! | `:RIGHTS USER GROUP LENGTH PATH//` and a newline | what is there; no path holds `//` |
//! | `>PATH`, NUL, `TARGET`, a newline, NUL | where a link leads |
//! | `!PATH` or `=PATH`, and NUL | a folder cannot be read, or written to |
//! | `^PATH` and NUL | a file system is mounted there |
//! | a line of the hash program; or `#`, such a line, and NUL | a file's hash |
//! | `+PATH` and NUL | the group that starts with this file is as it is here |
//! | `?` and NUL | something may be missing |
//! | `$` and NUL | the end |

use std::{
    collections::{HashMap, HashSet},
    io::{self, BufRead, BufReader, Read},
};

use boardhand_session::Failure;
use memchr::memmem;

use super::{
    Excludes,
    name::{Name, word},
    plan::{Entry, Kind, MAX_ENTRIES, Tree},
    script::Script,
    too_many,
};
use crate::{
    failed, local,
    shell::{Call, RemoteInfo, Shell, Workplace, mode},
};

pub(super) const END: &str = r"printf '$\0'";
const MAX_RECORD_BYTES: u64 = 16 * 1024;
/// Describes its arguments. Some BusyBoxes have no `stat`, and then each takes a process.
const DESCRIBE: &str = r#"r=0
if command -v stat >/dev/null;then stat -c ':%A %u %g %s %n//' "$@"||r=1
else l(){ printf ':%s %s %s %s %s//\n' $1 $3 $4 $5 "$f";};set -f;for f;do t=$(ls -lnd "$f")&&l $t||r=1;done;fi
for f;do if [ -h "$f" ];then printf '>%s\0' "$f";readlink "$f";printf '\0'
elif [ -d "$f" ];then [ -r "$f" ]&&[ -x "$f" ]||printf '!%s\0' "$f";[ -w "$f" ]||printf '=%s\0' "$f";fi;done
[ $r = 0 ]"#;

/// Names the mounts below this folder. The kernel writes a blank in a path as `\040`. With no /proc, they are the
/// folders of another device.
const MOUNTS: &str = r#"p=$(pwd -P);p=${p%/};if [ -r /proc/mounts ];then while read -r m m r;do
case $m in *\\*)m=$(printf "$m");esac;case $m in "$p"/?*)printf '^.%s\0' "${m#"$p"}";esac;done </proc/mounts
else p=$(stat -c %d .);find . -xdev -type d|while IFS= read -r m;do r=$(stat -c %d "$m")&&[ $r != $p ]&&printf '^%s\0' "$m";done;fi 2>/dev/null"#;

#[derive(Default)]
pub(super) struct Listing {
    pub(super) tree: Tree,
    pub(super) sums: HashMap<Name, String>,
    /// The first file of each group that has not changed.
    pub(super) same_groups: HashSet<Name>,
    pub(super) may_lack_some: bool,
}

impl Listing {
    /// Reads up to the end's record.
    pub(super) fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let mut listing = Self::default();
        loop {
            let tag = from.fill_buf()?.first().copied().ok_or_else(garbled)?;
            match tag {
                b':' => listing.describe(&record(from, b"//\n")?[1..])?,
                b'>' | b'!' | b'=' | b'^' => {
                    let name = Name::parse(&record(from, b"\0")?[1..]).ok_or_else(garbled)?;
                    let mut target = if tag == b'>' { record(from, b"\0")? } else { Vec::new() };
                    let Some(entry) = listing.tree.get_mut(&name) else { continue };
                    match (tag, &entry.kind) {
                        (b'>', Kind::Link(_)) if target.pop() == Some(b'\n') => {
                            (entry.kind, entry.problem) = (Kind::Link(target), None);
                        }
                        (b'^', _) => entry.is_mount = true,
                        (b'=', _) => entry.is_read_only = true,
                        _ => entry.problem = Some("the board cannot read it".into()),
                    }
                }
                b'#' => listing.add_sum(&record(from, b"\0")?[1..]),
                b'+' => listing.same_groups.extend(Name::parse(&record(from, b"\0")?[1..])),
                b'?' => listing.may_lack_some = record(from, b"\0").map(|_| true)?,
                b'$' => return record(from, b"\0").map(|_| listing),
                _ => listing.add_sum(&record(from, b"\n")?),
            }
            if listing.tree.len().max(listing.sums.len()).max(listing.same_groups.len()) > MAX_ENTRIES {
                return Err(too_many());
            }
        }
    }

    fn describe(&mut self, record: &[u8]) -> io::Result<()> {
        let fields: Vec<_> = record.splitn(5, |byte| *byte == b' ').collect();
        let [rights, user, group, length, path] = fields[..] else { return Err(garbled()) };
        let [rights, user, group, length] = [rights, user, group, length].map(String::from_utf8_lossy);
        let kind = match rights.chars().next() {
            Some('-') => Kind::File,
            Some('d') => Kind::Folder,
            Some('l') => Kind::Link(Vec::new()),
            _ => Kind::Special,
        };
        let name = Name::parse(path).ok_or_else(garbled)?;
        let entry = Entry {
            // A name may be described again after it has been named as a mount.
            is_mount: self.tree.get(&name).is_some_and(|earlier| earlier.is_mount),
            mode: Some(mode(&rights)),
            owner: user.parse().ok().zip(group.parse().ok()),
            length: if kind == Kind::File { length.parse().map_err(|_| garbled())? } else { 0 },
            problem: matches!(kind, Kind::Link(_)).then(|| "the board cannot tell where it leads".into()),
            kind,
            ..Entry::default()
        };
        self.tree.insert(name, entry);
        Ok(())
    }

    /// What a login script has printed is no such line, and is passed over.
    fn add_sum(&mut self, line: &[u8]) {
        let name = memmem::find(line, b"./").and_then(|at| Name::parse(&line[at..]));
        let sum = line.split(|byte| *byte == b' ').next().filter(|sum| sum.first().is_some_and(u8::is_ascii_hexdigit));
        self.sums.extend(name.zip(sum.map(|sum| String::from_utf8_lossy(sum).into_owned())));
    }

    pub(super) fn give_sums(&mut self, tree: &mut Tree) {
        for (name, sum) in self.sums.drain() {
            tree.entry(name).and_modify(|entry| entry.sum = Some(sum));
        }
    }
}

/// The bytes up to `end`, without that.
fn record(from: &mut impl BufRead, end: &[u8]) -> io::Result<Vec<u8>> {
    let (mut from, mut bytes) = (from.take(MAX_RECORD_BYTES), Vec::new());
    while !bytes.ends_with(end) {
        if from.read_until(end[end.len() - 1], &mut bytes)? == 0 {
            return Err(garbled());
        }
    }
    bytes.truncate(bytes.len() - end.len());
    Ok(bytes)
}

fn garbled() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the board's list makes no sense, or names a path outside the folder")
}

/// Lists all that is in the folder.
pub(super) fn list_all(script: &mut Script, info: &RemoteInfo, excludes: &Excludes) -> Result<(), Failure> {
    let (sh, describe) = (info.program("sh")?.into_bytes(), word(DESCRIBE.as_bytes()));
    script.text("for c in find xargs;do command -v $c >/dev/null||{ echo the board has no $c >&2;exit 1;};done");
    // A name that is no path makes the description fail, and so passes on that `find` has.
    let each = b"-print0||printf '\\0';} 2>/dev/null|xargs -0 ";
    script.line(&[b"{ find . ", &excludes.pruning(), each, &sh, b" -c ", &describe, br" sh 2>/dev/null||printf '?\0'"]);
    script.text(MOUNTS);
    Ok(())
}

/// Lists those of `names` that exist.
pub(super) fn list_some<'a>(script: &mut Script, names: impl IntoIterator<Item = &'a Name>) {
    script.text(&format!("d(){{ {DESCRIBE};}} 2>/dev/null"));
    script.each("d", names);
}

/// Hashes those of `names` that are regular files. Unless that is `known`, each is looked at first.
pub(super) fn hash<'a>(
    script: &mut Script,
    info: &RemoteInfo,
    names: impl IntoIterator<Item = &'a Name>,
    known: bool,
) -> Result<(), Failure> {
    let (program, is_file) = (info.hash()?.program(), r#"[ -f "$f" ]&&[ ! -h "$f" ]"#);
    let (plain, odd): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| name.fits_a_line());
    let all = match known {
        true => format!(r#"{program} "$@""#),
        false => format!(r#"for f;do {is_file}&&printf '%s\0' "$f";done|xargs -0 {program} /dev/null"#),
    };
    script.text(&format!("h(){{ {all};}} 2>/dev/null"));
    script.each("h", plain);
    if !odd.is_empty() {
        let one = format!(r#"{is_file}&&s=$({program} <"$f")&&printf '#%s %s\0' "$s" "$f""#);
        script.text(&format!("o(){{ for f;do {one};done;}} 2>/dev/null"));
        script.each("o", odd);
    }
    Ok(())
}

/// Compares each group of files with its [sum](super::disk::Disk::group_sum), and lists and hashes only one that
/// differs. [`list_some`] and [`hash`] must come first.
pub(super) fn compare_groups(
    script: &mut Script,
    info: &RemoteInfo,
    groups: &[(Vec<Name>, String)],
) -> Result<(), Failure> {
    let (program, cat) = (info.hash()?.program(), info.program("cat")?);
    let all = format!(r#"for f;do [ -f "$f" ]||exit;done;stat -c '%f %s' "$@";{cat} "$@""#);
    script.text(&format!(
        r#"g(){{ s=$1;shift;case $( ({all})|{program}) in "$s "*)printf '+%s\0' "$1";;*)d "$@";h "$@";esac;}} 2>/dev/null"#
    ));
    for (names, sum) in groups {
        let words: Vec<_> = names.iter().map(Name::word).collect();
        script.line(&[b"g ", sum.as_bytes(), b" ", &words.join(&b' ')]);
    }
    Ok(())
}

/// Runs a `script` of the above. The listing has the sums that were asked for.
pub(super) async fn ask(shell: &mut Shell<'_>, place: &mut Workplace, mut script: Script) -> Result<Listing, Failure> {
    script.text(END);
    let sh = place.info.program("sh")?;
    let output = shell.call(place, Call::new(&sh, "list the board's folder"), &script.file()?).await?;
    let listing = local::with(&output, |output| Ok(Listing::read(&mut BufReader::new(output)))).await?;
    listing.map_err(|error| failed(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_names_are_read_and_a_path_that_leaves_is_refused() {
        let good =
            b"Welcome\n:drwxr-xr-x 0 0 9 .//\n:-rw-r----- 1 2 3 ./a/\n b//\n:lrwxrwxrwx 0 0 1 ./l//\n>./l\0x//\n\n\0\
                     #ab  - ./a/\n b\0$\0";
        let Listing { tree, sums, .. } = Listing::read(&mut &good[..]).unwrap();
        let [file, link] = [&b"./a/\n b"[..], b"./l"].map(|path| Name::parse(path).unwrap());
        assert_eq!((tree[&file].mode, tree[&file].length, &*sums[&file]), (Some(0o640), 3, "ab"));
        assert_eq!(tree[&link].kind, Kind::Link(b"x//\n".into()));
        for end in 0..good.len() {
            assert!(Listing::read(&mut &good[..end]).is_err());
        }
        for path in ["./../x", "/etc/x", "../x"] {
            assert!(Listing::read(&mut format!(":-rw-r--r-- 0 0 1 {path}//\n$\0").as_bytes()).is_err());
        }
    }
}
