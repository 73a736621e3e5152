//! The functions that a POSIX shell is given, once. Their variables:
//!
//! | name | holds |
//! |---|---|
//! | `_bv` | the shell's id, `S` if its aliases work or else `L`, and a letter for its [`Checksums`] |
//! | `_bi`, `_bc`, `_bx` | the last command's id and text, and what evaluates it |
//! | `_bj` | the id of a command that is being checked |
//! | `_ba` | 1 while that command runs |
//! | `_bs`, `_bt`, `_bm` | its `$?`, its `$-`, and the body of its closing marker |
//! | `_bd` | the folder in which its output is kept, if it is |

use boardhand_session::Session;

use super::frame::{ID_CHARS, new_id};

/// `_bh TAG TEXT [FLAGS]` checks and unescapes a command, and prints the opening marker
/// with the uptime. It refuses in another shell, and for an id that has run it only repeats the end.
/// `_be` prints the closing marker, as often as it is asked. `_bz` does so when the shell exits.
/// `_br` brings back the last command's `$?`. `_bl` stands in for `exec`, whose code nobody would see.
/// `_bt` prints a word 48 times, to test the line. Both ends of a call are aliases, so a shell that has lost
/// its aliases starts nothing.
///
/// Android's mksh may have `print` and no `printf`. `set -x` is off between commands, or it would trace all this.
/// `command eval` keeps a syntax error from ending the line. zsh has no such form, and in mksh it
/// does not help and gives the command a scope of its own.
const BASE: &str = concat!(
    r#"_bh(){ _bu=${1#"${_bv%??}"????};[ "${_bu:-${#2}}" = "${#2}" ]||{ echo @bh000000\!;return 1;};"#,
    r#"_bj=${1%"$_bu"};_bj=${_bj#???};"#,
    r#"[ "$_bi" != "$_bj" ]||{ _be;return 1;};[ -z "$_bd" ]||_bk;_bc=$2 _bx=$_bq'"$_bc";'$_by;"#,
    r#"case ${3-} in *e*)_bc=$(printf %bx "$2" 2>&-||print -- "$2"x)||return;_bc=${_bc%x};esac;"#,
    r#"case ${3-} in *c*)_bo "$_bj"||return;esac;case ${_bt-} in *x*)_bc="set -x;$_bc";esac;_bi=$_bj _ba=1 _bu=;"#,
    r#"{ read _bu </proc/uptime;} 2>&-||:;echo "@bh$_bi ${_bu%% *}";};"#,
    r#"_be(){ _bu=$?;[ -z "$_ba" ]||{ _bs=$_bu _bt=$- _ba= _bm=$_bu.$_bu.;[ -z "$_bd" ]||_bm=$_bm$(_bf);};"#,
    r#"echo;echo "@bh$_bi=$_bm";[ -z "$_bd" ]||echo "@bh$_bi=$_bm";};"#,
    r#"_bz(){ _bu="@bh$_bi=$?.$?."\!${BASH+b}.;[ -t 1 ]||[ ! -t 0 ]||exec >&0;"#,
    r#"[ -z "$_ba" ]||{ [ "$_bd" ]&&_bw "$_bu"||{ echo;echo "$_bu";};};"#,
    r#"[ -z "$_bd" ]||_bk;};case $(trap) in *EXIT*);;*)trap '{ _bz;} 2>&-' EXIT;esac;"#,
    r#"_br(){ return "${_bs:-0}";};_bl(){ [ $$ != 1 ]||exec "$@";(exec "$@");exit;};"#,
    r#"_bt(){ for _bu in 1 2 3 4 5 6 7 8;do echo "$1$1";echo "$1$1";echo "$1$1";done;};"#,
    r#"_bq=;[ -n "${KSH_VERSION-}${ZSH_VERSION-}" ]||_bq=command;_bq="_br&&:;$_bq eval ";"#,
    r#"_bu=L _bx=_bu=S;{ alias _b=_bh _bx='eval "$_bx"'&&eval _bx;} 2>&-||:;"#,
    r#"_by='{ _be;set +x;} 2>&-' _bi=${_bi-} _ba= _bd= _bv="#,
);

/// `_bo ID` sends the command's output through `tee`, so that it shows as it comes and is kept as well;
/// `ulimit` bounds what a job that it leaves behind can add. `_bw LINE` waits until all has passed:
/// such a job keeps the pipe open, so a line is sent after it. `_bf` then gives the length and the sum.
/// `_bg SIZE INDEX...` prints blocks of the copy, each with its sum, and `_bk` removes it.
pub(super) const CHECKSUMS: &str = concat!(
    r#"_bk(){ [ -z "$_bd" ]||(PATH=$_bp;\rm -rf "$_bd")||:;_bd=;};"#,
    r#"_bo(){ for _bu in /dev/shm /run "${TMPDIR:-/tmp}" /data/local/tmp;do _bu=$_bu/.boardhand-$1;"#,
    r#"(PATH=$_bp;umask 77;\mkdir "$_bu"&&cd "$_bu"&&mkfifo p||exit;set +e;ulimit -f 8192;trap '' XFSZ;"#,
    r#"(tee o <p||true>f;true>d)&true) 2>/dev/null&&_bd=$_bu _bx=$_bq'"$_bc" >"$_bd/p" 2>&1;'$_by&&return;done;"#,
    r#"_bv=${_bv%?}N;echo @bh000000\!;return 1;};"#,
    r#"_bw(){ (PATH=$_bp;cd "$_bd"||exit;[ -e d ]||{ echo;echo "$1";} 1<>p;"#,
    r#"until \grep -qF "$1" o;do [ ! -e d ]||exec \grep -qF "$1" o;sleep 0.01||sleep 1;done) >/dev/null 2>&1;};"#,
    r#"_bj(){ dd if="$_bd/o" bs=$1 skip=$2 count=1;};"#,
    r#"_bn(){ m=$( (echo $1 $2;_bj $1 $2)|md5sum);echo ${m%"${m#????????}"};};"#,
    r#"_bf(){ (set +ex;unset IFS;PATH=$_bp;_bw "@bh$_bi-";[ -e "$_bd/o" ]&&[ ! -e "$_bd/f" ]||exit;"#,
    r#"n=$(($(wc -c <"$_bd/o")));n=$n-$(_bn $n 0);echo $n.$n.) 2>/dev/null||:;};"#,
    r#"_bg(){ (set +ex;unset IFS;PATH=$_bp;s=$1;shift;for i;do echo @:$i $(_bn $s $i) "#,
    r#"$(_bj $s $i|(base64||od -An -v -tx1||hexdump -ve '1/1 "%02x"'));done;echo "@bh$_bi-") 2>/dev/null;};"#,
    r#"_bp=$PATH:/usr/bin:/bin _bv=${_bv%?}K;for _bu in mkfifo tee grep dd wc md5sum;do "#,
    r#"(PATH=$_bp;command -v "$_bu") >/dev/null||_bv=${_bv%?}N;done"#,
);

/// Only a POSIX shell answers this with `42@`, and one that has our functions adds its `_bv`.
pub(crate) const QUESTION: &str = "echo $((6*7))@${_bv-}";
const SHELL_ID_LENGTH: usize = 3;
/// Enough for 16 bits. It stops short of the letters in a mistaken `IFS='\t\n'`, which would split the answer.
const SHELL_ID_CHARS: &[u8] = ID_CHARS.split_at(41).0;

/// What a shell has of our functions.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct ShellSetup {
    /// Tells this shell from any that takes its place.
    pub(crate) shell: String,
    /// BusyBox may be built without them, and bash on a pipe does not expand them.
    pub(super) has_aliases: bool,
    pub(super) checksums: Checksums,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Checksums {
    Undefined,
    Ready,
    /// The board lacks a program, or a folder to write in.
    Impossible,
}

impl ShellSetup {
    pub(super) fn new(shell: Option<String>, session: &Session) -> Self {
        let shell = shell.unwrap_or_else(|| new_id(session, SHELL_ID_CHARS, SHELL_ID_LENGTH));
        Self { shell, has_aliases: false, checksums: Checksums::Undefined }
    }

    pub(super) fn definition(&self) -> String {
        format!("{BASE}{}${{_bu}}U", self.shell)
    }
}

/// `None` if `line` is no answer to [`QUESTION`], and otherwise what the shell has.
pub(super) fn answer(line: &str) -> Option<Option<ShellSetup>> {
    let value = line.rsplit(' ').next()?.strip_prefix("42@")?;
    // A shell may outlive the boardhand that gave it other functions, and a value of another form.
    let is_hex_id = |id: &str| id.len() == 4 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    if matches!(value, "" | "a") || value.strip_suffix(['U', 'K', 'N']).is_some_and(is_hex_id) {
        return Some(None);
    }
    let (shell, letters) = value.split_at_checked(SHELL_ID_LENGTH)?;
    let letter = letters.strip_prefix(['S', 'L'])?;
    let checksums = match letter {
        "U" => Checksums::Undefined,
        "K" => Checksums::Ready,
        "N" => Checksums::Impossible,
        _ => return None,
    };
    let setup = ShellSetup { shell: shell.into(), has_aliases: letters.starts_with('S'), checksums };
    shell.bytes().all(|byte| byte.is_ascii_alphanumeric()).then_some(Some(setup))
}

pub(crate) fn is_answer(line: &str) -> bool {
    answer(line).is_some()
}

/// Whether `line` is an answer, or may have been one before the wire changed or lost a byte of it.
pub(crate) fn resembles_answer(line: &str) -> bool {
    let start = String::from_iter(line.chars().take(3));
    let is_near = strsim::levenshtein(&start, "42@") <= 1 || start.starts_with("2@") || start.starts_with("4@");
    line.contains("42@") || (is_near && line.chars().count() <= 5 + SHELL_ID_LENGTH)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_with_other_functions_is_given_ours() {
        assert_eq!(["42@", "42@a", "42@3f1aK"].map(answer), [Some(None), Some(None), Some(None)]);
    }

    #[test]
    fn no_single_fault_makes_a_strangers_answer_of_a_shells() {
        for whole in ["42@", "42@k3QSU"] {
            for at in 0..whole.len() {
                let flips = (0..8).map(|bit| char::from(whole.as_bytes()[at] ^ 1 << bit).to_string());
                for replacement in flips.chain([String::new()]) {
                    let line = [&whole[..at], &replacement, &whole[at + 1..]].concat();
                    assert!(resembles_answer(&line), "{line}");
                }
            }
        }
        assert!(!resembles_answer("$((6*7))@${_bv-}") && !resembles_answer("Unknown command 'echo'"));
    }
}
