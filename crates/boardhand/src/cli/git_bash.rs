//! Git Bash and MSYS2 rewrite each argument that looks like a Unix path before a Windows program sees it.
//!
//! So a board's `/etc` arrives as `C:/Program Files/Git/etc`. What was written cannot be recovered.

use std::env;

use boardhand_api::{Error, Reply};
use boardhand_lab::{
    Operation,
    ops::run::{Run, RunResult},
};

/// The reply for words that are meant for a board, if one of them shows such a change.
pub(super) fn refusal(words: &[String]) -> Option<Reply<RunResult>> {
    let is_off = env::var_os("MSYS_NO_PATHCONV").is_some()
        || env::var_os("MSYS2_ARG_CONV_EXCL").is_some_and(|excluded| excluded == "*");
    let rewrites = cfg!(windows) && env::var_os("MSYSTEM").is_some() && !is_off;
    // The word is not quoted, since it may hold a secret.
    let error = Error::invalid("an argument for the board holds a Windows path, which Git Bash makes of a Unix path")
        .with_hint("Nothing was sent. Run it again with MSYS2_ARG_CONV_EXCL='*' before `boardhand`.");
    (rewrites && words.iter().any(|word| looks_rewritten(word)))
        .then(|| Reply { result: Run::refused(), ..error.into() })
}

fn looks_rewritten(word: &str) -> bool {
    let starts_with_drive = |text: &[u8]| matches!(text, [b'A'..=b'Z', b':', b'/' | b'\\', ..]);
    word.split(['=', ',', ';', '@', ' ', '"', '\'']).any(|part| match part.as_bytes() {
        // What `/dev/null` becomes.
        b"nul" => true,
        [b'-', _, value @ ..] => starts_with_drive(value),
        part => starts_with_drive(part),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rewritten_path_is_told_from_what_a_board_is_given() {
        for word in ["C:/Program Files/Git/etc", "of=D:/msys64/dev/mtd0", "-CC:/Temp", r"host;C:\Git\srv", "of=nul"] {
            assert!(looks_rewritten(word), "{word}");
        }
        for word in ["ls /etc", "PATH=$PATH:/opt", "HTTP://host/", "mount NAS:/srv", "cat /dev/null", "a:/b", "-", ""] {
            assert!(!looks_rewritten(word), "{word}");
        }
    }
}
