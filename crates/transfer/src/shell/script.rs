//! What the board's shell is told. Each script is one subshell, so it leaves no trace in the user's.
//!
//! A path gets into one only through [`shell_word`], and never starts with a dash.

use std::{fmt, ops::RangeInclusive, sync::LazyLock};

use boardhand_link::shell_word;
use boardhand_session::Direction;
use regex::Regex;

use super::{
    Arrived,
    info::{LINK, PREFIX, TOOLS},
};
use crate::{
    delta::{Delta, PATCH_FUNCTIONS},
    hash::Hash,
};

/// Exit codes.
pub(super) const NO_FOLDER: i32 = 3;
pub(super) const NO_RIGHT: i32 = 4;
pub(super) const MISMATCH: i32 = 5;
/// A script has left its output in a file.
pub(super) const HAS_OUTPUT: i32 = 6;
/// The new file could not be made from the old one.
pub(super) const NOT_PATCHED: i32 = 7;
pub(super) const NO_PROGRAM: i32 = 127;
/// Printed when `chmod` fails, as it does on FAT.
pub(crate) const NO_MODE: &str = "@nomode";
/// Printed when the old file was written over, since a new one could not be given to its owner.
pub(super) const IN_PLACE: &str = "@inplace";

/// Debian's adbd names one that does not exist.
const TEMPORARY_FOLDER: &str = r#""$([ -d "${TMPDIR-}" ]&&echo "$TMPDIR"||echo /tmp)""#;

/// The `cd /data &&` that a custom ZMODEM command may start with.
static LEADING_CD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\s*(cd\s[^;&]+)(?:&&|;)").expect("valid"));

/// A file on the board.
#[derive(Clone)]
pub(crate) struct RemoteFile {
    /// Shell text that goes to where a relative path starts.
    prelude: String,
    /// Empty, or with its last slash. `None` is the folder for temporary files.
    folder: Option<String>,
    pub(super) name: String,
    /// What the file is called, in the same folder, until it is whole.
    pub(crate) part: String,
}

impl RemoteFile {
    pub(super) fn new(path: &str, zmodem_command: Option<&str>, id: &str) -> Self {
        let prelude = zmodem_command.and_then(|command| LEADING_CD.captures(command));
        let prelude = prelude.map(|found| format!("{}||exit {NO_FOLDER};", &found[1])).unwrap_or_default();
        let path = if path == "~" { "~/" } else { path };
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        Self { prelude, folder: Some(folder.into()), name: name.into(), part: format!("boardhand-{id}.part") }
    }

    pub(super) fn names_folder(&self) -> bool {
        self.name.is_empty()
    }

    /// Takes this to be a folder, and the file to be `name` in it.
    pub(crate) fn go_inside(&mut self, name: &str) {
        if !self.names_folder() {
            self.folder = Some(format!("{self}/"));
        }
        self.name = name.into();
    }

    /// Takes the file to be a symbolic link in `folder`, and goes on to its `target`.
    pub(super) fn follow(&mut self, folder: &str, target: &str) {
        let (rest, name) = target.split_at(target.rfind('/').map_or(0, |slash| slash + 1));
        self.folder =
            Some(if rest.starts_with('/') { rest.into() } else { format!("{}/{rest}", folder.trim_end_matches('/')) });
        self.name = name.into();
    }

    /// The file `name` in the same folder.
    pub(super) fn sibling(&self, name: &str) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    /// The file `name` among the board's temporary files.
    pub(super) fn temporary(&self, name: &str) -> Self {
        Self { folder: None, ..self.sibling(name) }
    }

    /// The file, as a word for a script.
    pub(crate) fn file(&self) -> String {
        shell_word(&format!("./{}", self.name))
    }

    /// Its gzip, for a pull.
    pub(super) fn packed(&self) -> String {
        format!(r#""${{TMPDIR:-/tmp}}"/{}"#, self.part)
    }

    /// `command` without its `cd`, which every script has done. It may be no ZMODEM program at all, so
    /// Ctrl-C reaches it until it makes the terminal raw, as `rz` and `sz` do.
    ///
    /// If it is killed, mksh puts these modes back while the file still arrives, and stops at a Ctrl-Z
    /// in that whatever its trap says. The rest of the file would then reach the prompt.
    pub(super) fn custom(&self, command: &str) -> String {
        let command = LEADING_CD.replace(command, "");
        let pieces = command.replace("'{remote}'", "{remote}").replace(r#""{remote}""#, "{remote}");
        let command = shell_word(&pieces.replace("{remote}", &self.file()));
        format!("(trap - INT;stty isig noflsh susp undef 2>/dev/null;eval {command});stty -isig 2>/dev/null")
    }

    fn folder_word(&self) -> String {
        let Some(folder) = &self.folder else { return TEMPORARY_FOLDER.into() };
        match folder.strip_prefix("~/") {
            Some(rest) => format!("~/{}", shell_word(rest)),
            None if folder.starts_with('/') => shell_word(folder),
            None => shell_word(&format!("./{folder}")),
        }
    }

    /// Runs `body` in the file's folder.
    pub(crate) fn script(&self, body: &str) -> String {
        format!("({}cd -P {}||exit {NO_FOLDER};{body})", self.prelude, self.folder_word())
    }

    pub(super) fn make_folder(&self) -> String {
        format!("({}mkdir -p {})", self.prelude, self.folder_word())
    }

    /// Prints its answer twice, since a console may damage one. A file with one of the `hashed` lengths is hashed.
    ///
    /// With no /proc, BusyBox's shell claims programs that it cannot start, so there each is tried.
    pub(super) fn info(&self, direction: Direction, hashed: Option<&RangeInclusive<u64>>) -> String {
        let (file, part) = (self.file(), &self.part);
        let right = match direction {
            Direction::Push => {
                format!(r#"[ -d "$f" -a "$f" != ./ ]||[ -h "$f" -a -f "$f" ]||{{ true>{part}&&rm -f {part};}}"#)
            }
            Direction::Pull => r#"[ ! -e "$f" -o -r "$f" ]"#.into(),
        };
        let sum = hashed.map_or_else(String::new, |lengths| {
            let (least, most) = (lengths.start(), lengths.end());
            format!(r#"c=${{t%%sum*}};[ -f "$f" ]&&[ $5 -ge {least} -a $5 -le {most} ]&&m=$(${{c#,}}sum <"$f");"#)
        });
        self.script(&format!(
            r#"f={file};{right}||exit {NO_RIGHT};t= m=x;for c in {TOOLS};do command -v $c&&{{ [ -e /proc/self ]||$c --help;[ $? != 127 ];}}&&t=$t,$c;done>/dev/null 2>&1 0>&1;[ -h "$f" ]&&t=$t{LINK};set -- $(\ls -lnLd "$f" 2>/dev/null);{sum}t="{PREFIX}$t ${{1-x}} ${{3-x}} ${{4-x}} ${{5-0}} ${{m%% *}} $PWD";printf '%s\n' "$t" "$t""#
        ))
    }

    /// Prints what the file is a symbolic link to, twice.
    pub(super) fn link_target(&self) -> String {
        let file = self.file();
        self.script(&format!(
            r#"t=$(readlink {file} 2>/dev/null)||{{ t=$(\ls -ld {file})||exit;t=${{t#*{file}" -> "}};}};printf '{PREFIX}%s\n' "$t" "$t""#
        ))
    }

    /// Runs `body`, which talks to us on the terminal, and then swallows all input until we say that
    /// there is no more: no byte of a file must reach the prompt. `leftover` is removed unless it is
    /// to be kept. Should we vanish, `read` gives up after 20 s, by its option or else by the tty's.
    pub(super) fn exchange(&self, body: &str, leftover: &str, may_keep: bool) -> String {
        let keep = if may_keep { "k=1;" } else { "" };
        self.script(&format!(
            r#"umask 077;trap '' INT QUIT TSTP;s=$(stty -g 2>/dev/null)&&stty -echo -icanon -isig -iexten -ixon min 0 time 200;w=-r;echo|read -t9 l 2>/dev/null&&w=-rt20;{body};k=;while read $w l;do case $l in *.keep){keep}break;;*.drop)break;esac;done;[ "$k" ]||rm -f {leftover};[ -z "$s" ]||stty "$s""#
        ))
    }

    /// `command`, which is `rz` or else `sz` and its file, made to end soon if we vanish. By themselves they wait for
    /// minutes. `rz` does so even with a short time-out, and is ended when its file stops growing.
    ///
    /// That takes an `sh` of its own, since mksh resets the terminal's modes when a job is killed.
    pub(super) fn impatient(&self, command: &str, is_receiver: bool, sh: &str) -> String {
        if !is_receiver {
            return command.replacen(' ', " --timeout 50 ", 1);
        }
        let part = &self.part;
        format!(
            r#"{sh} -c 'exec 3<&0;{command} <&3&p=$!;(exec >/dev/null 2>&1;o=;while sleep 7;n=$(ls -ln {part});[ "$n" != "$o" ];do o=$n;done;kill $p)&wait $p;kill $! 2>/dev/null'"#
        )
    }

    /// Prints the size of the file's gzip, which is made only with room to spare and kept only if it is below `most`.
    /// An initramfs tells no size, and is taken to have 16 MiB.
    pub(super) fn pack(&self, length: u64, most: u64) -> String {
        let (file, packed, room) = (self.file(), self.packed(), length / 256);
        self.script(&format!(
            r#"umask 077;z={packed};set -- $(df -k "${{z%/*}}"|tail -n +2);a=${{4-0}};[ ${{2-0}} = 0 ]&&a=16384;[ $a -gt {room} ]&&gzip -c <{file} >"$z"&&n=$(wc -c <"$z")&&[ $n -lt {most} ]&&echo $n&&exit;rm -f "$z";exit 1"#
        ))
    }

    /// Copies the file as it is now to the folder for temporary files, under `name`. Fails with
    /// [`NO_RIGHT`] if that cannot be written. Some of the kernel's files have no end, or wait for more.
    pub(super) fn snapshot(&self, name: &str, most: u64, seconds: u64) -> String {
        let file = self.file();
        self.script(&format!(
            r#"umask 077;z={TEMPORARY_FOLDER}/{name};true>"$z"||exit {NO_RIGHT};head -c {most} {file} >>"$z"&p=$!;(exec >/dev/null 2>&1 0>&1;sleep {seconds}&&kill $p)&wait $p;r=$?;kill $! 2>/dev/null;[ $r = 0 ]||rm -f "$z";exit $r"#
        ))
    }

    /// Unpacks and checks what has arrived at `path`, and runs `then` with that as `$p`. It is gone afterwards.
    ///
    /// A trap on EXIT would be shorter, but inside our frame mksh then loses the exit code.
    pub(super) fn with_arrived(&self, path: &str, arrived: &Arrived, then: &str) -> String {
        let unpack = if arrived.is_packed { r#"mv -f "$p" "$p.gz"&&gzip -dc <"$p.gz" >"$p"||exit;"# } else { "" };
        let check = check_part(arrived.hash, &arrived.sum, MISMATCH);
        self.script(&format!(r#"p={path};(umask 077;{unpack}{check};{then});r=$?;rm -f "$p" "$p.gz";exit $r"#))
    }

    /// Renames `$p` to the file.
    ///
    /// Only root can give a file to another `owner`. Anyone else writes into the old file, as `cp` does.
    pub(super) fn install(&self, mode: u32, owner: Option<(u32, u32)>) -> String {
        let file = self.file();
        // Before `chmod`, since it clears the set-ID bits.
        let give = owner.map_or_else(String::new, |(user, group)| {
            format!(
                r#"set -- $(\ls -lnd $p);[ "$3:$4" = {user}:{group} ]||chown {user}:{group} $p 2>/dev/null||{{ cat $p >|{file}||exit;echo {IN_PLACE};sync {file} 2>/dev/null;exit 0;}};"#
            )
        });
        format!(
            "sync $p 2>/dev/null;{give}chmod {mode:o} $p||echo {NO_MODE};mv -f $p {file}||exit;sync . 2>/dev/null;exit 0"
        )
    }

    /// A script's file that makes `$p` with this `sum` from the old file, and then does `install`. The
    /// delta's data follows it.
    pub(super) fn patch(&self, delta: &Delta, hash: Hash, sum: &str, install: &str) -> String {
        let (file, data, steps) = (self.file(), delta.data_length, delta.steps());
        let check = check_part(hash, sum, NOT_PATCHED);
        format!(
            r#"{PATCH_FUNCTIONS}p=$0.gz;f={file};(dd bs=1 skip=$(($(wc -c <$0)-{data})) count=0 <&3
{steps}) 3<$0 >$p 2>/dev/null;{check};{install}
"#
        )
    }

    pub(super) fn discard(&self) -> String {
        self.script(&format!("rm -f {}", self.part))
    }

    pub(super) fn remove(&self) -> String {
        self.script(&format!("rm -f {}", self.file()))
    }

    /// Succeeds if the file has this sum, or its first `start` bytes have.
    pub(super) fn compare(&self, hash: Hash, sum: &str, start: Option<u64>) -> String {
        let (file, hash) = (self.file(), hash.program());
        let check = |hashed: String| format!("case $({hashed}) in '{sum} '*)exit 0;esac;");
        let start = start.map(|length| check(format!("head -c {length} <{file}|{hash}"))).unwrap_or_default();
        self.script(&format!("{}{start}exit {MISMATCH}", check(format!("{hash} <{file}"))))
    }
}

/// Exits with `code` unless the file `$p` has this sum.
fn check_part(hash: Hash, sum: &str, code: i32) -> String {
    format!(r#"case $({} <"$p") in '{sum} '*);;*)exit {code};esac"#, hash.program())
}

impl fmt::Display for RemoteFile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.folder.as_deref().unwrap_or("$TMPDIR/"), self.name)
    }
}
