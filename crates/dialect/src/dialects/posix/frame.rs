//! How a command is written for a POSIX shell, and how its start and end are read back.
//!
//! A command is one line of printable ASCII, `_bh TAG 'COMMAND'&&eval "$_bx"`, so tabs, newlines,
//! quotes and `!` never reach a line editor. It is evaluated outside any function, where `cd`,
//! `set --` and `declare` last. The tag is the shell's id, the command's id, and the command's length.
//!
//! On a serial line a short command's time is that of its echo, so aliases shorten the line where they work.

use boardhand_console::{Encoding, has_stamp};
use boardhand_session::Session;

use super::functions::ShellSetup;

/// No flipped bit turns one of these into Enter, as it can `J` and `M`. Zeros are the id of a refusal.
pub(super) const ID_CHARS: &[u8] = b"123456789ABCDEFGHIKLNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// What stands before and after the arguments of a call.
const PLAIN_CALL: (&str, &str) = ("_bh", r#"&&eval "$_bx""#);
const ALIASED_CALL: (&str, &str) = ("_b", "&&_bx");
pub(super) const CALL_ENDS: [&str; 2] = [PLAIN_CALL.1, ALIASED_CALL.1];

/// It comes from the session, so that a recording replays.
pub(super) fn new_id(session: &Session, chars: &[u8], length: usize) -> String {
    let digits = std::iter::successors(Some(session.random() as usize), |rest| Some(rest / chars.len()));
    digits.take(length).map(|rest| char::from(chars[rest % chars.len()])).collect()
}

/// How a command is to be run.
pub(super) struct CallOptions<'a> {
    pub(super) setup: &'a ShellSetup,
    pub(super) id: &'a str,
    /// Whether the shell checks the command's length.
    pub(super) is_counted: bool,
    /// Whether it keeps the output, to be checked.
    pub(super) is_kept: bool,
}

/// Text that holds only printable ASCII.
pub(super) struct Payload {
    pub(super) text: String,
    /// Whether it is for `printf %b`.
    is_escaped: bool,
}

impl Payload {
    /// `None` if `command` cannot be written in `encoding`.
    pub(super) fn new(command: &str, encoding: &'static Encoding) -> Option<Self> {
        let is_printable = |byte: u8| (b' '..=b'~').contains(&byte);
        // An echoed stamp would be taken for a kernel line.
        let hides_stamps = has_stamp(command);
        if command.bytes().all(is_printable) && !hides_stamps {
            return Some(Self { text: command.to_owned(), is_escaped: false });
        }
        let (bytes, _, is_lossy) = encoding.encode(command);
        let escape = |&byte: &u8| match byte {
            b'\n' => r"\n".to_owned(),
            b'\\' => r"\\".to_owned(),
            _ if is_printable(byte) && !(byte == b'[' && hides_stamps) => char::from(byte).into(),
            _ => format!(r"\0{byte:03o}"),
        };
        (!is_lossy).then(|| Self { text: bytes.iter().map(escape).collect(), is_escaped: true })
    }

    /// The line that runs this payload by itself.
    pub(super) fn call(&self, options: &CallOptions) -> String {
        self.call_with(&quote(&self.text, usize::MAX).0, options)
    }

    /// The line that runs it once [`store`] has put it into the shell.
    pub(super) fn call_stored(&self, options: &CallOptions) -> String {
        self.call_with(r#""$_bc""#, &CallOptions { is_counted: true, ..*options })
    }

    fn call_with(&self, word: &str, &CallOptions { setup, id, is_counted, is_kept }: &CallOptions) -> String {
        let flags = String::from_iter(self.is_escaped.then_some('e').into_iter().chain(is_kept.then_some('c')));
        let length = if is_counted || !flags.is_empty() { self.text.len().to_string() } else { String::new() };
        let (start, end) = if setup.has_aliases { ALIASED_CALL } else { PLAIN_CALL };
        let gap = if flags.is_empty() { "" } else { " " };
        format!("{start} {}{id}{length} {word}{gap}{flags}{end}", setup.shell)
    }
}

/// A line of about `room` characters that stores the start of `text`, and how much of it that is.
pub(super) fn store(text: &str, is_first: bool, room: usize) -> (String, usize) {
    let assignment = if is_first { "_bc=" } else { "_bc=$_bc" };
    let (word, length) = quote(text, room.saturating_sub(assignment.len()));
    (format!("{assignment}{word}"), length)
}

/// The start of `text` as one word of about `room` characters, and how much of `text` that is.
fn quote(text: &str, room: usize) -> (String, usize) {
    let (mut word, mut length) = (String::from("'"), 0);
    for char in text.chars() {
        let quoted = if char == '\'' { r"'\''".to_owned() } else { char.into() };
        if length > 0 && word.len() + quoted.len() >= room {
            break;
        }
        word += &quoted;
        length += 1;
    }
    (word + "'", length)
}

#[cfg(test)]
mod tests {
    use boardhand_console::{Stamp, UTF_8};

    use super::*;
    use crate::dialects::{
        markers::{Marker, marker},
        posix::functions::Checksums,
    };

    #[test]
    fn an_absurd_uptime_is_none() {
        for uptime in ["inf", "NaN", "1e14"] {
            assert_eq!(marker(&format!("@bh00ff00 {uptime}")), Some(("00ff00", Marker::Start { uptime: None })));
        }
    }

    #[test]
    fn a_plain_command_stays_readable() {
        let call = |has_aliases, is_counted| {
            let setup = ShellSetup { shell: "k3Q".into(), has_aliases, checksums: Checksums::Undefined };
            let options = CallOptions { setup: &setup, id: "Xy9z", is_counted, is_kept: false };
            Payload::new("echo 'hi'", UTF_8).unwrap().call(&options)
        };
        assert_eq!(call(false, false), r#"_bh k3QXy9z 'echo '\''hi'\'''&&eval "$_bx""#);
        assert_eq!(call(true, true), r"_b k3QXy9z9 'echo '\''hi'\'''&&_bx");
        assert_eq!(marker(&call(true, true)), None);
    }

    #[test]
    fn nothing_but_printable_text_is_typed() {
        let payload = Payload::new("a\tb\n\\é[ 1.000000]", UTF_8).unwrap();
        assert_eq!(payload.text, r"a\0011b\n\\\0303\0251\0133 1.000000]");
    }

    #[test]
    fn markers_are_read_back() {
        assert_eq!(
            marker("@bh00ff00 12.50"),
            Some(("00ff00", Marker::Start { uptime: Some(Stamp::from_micros(12_500_000)) }))
        );
        assert_eq!(marker("@bhXy9z=7.7."), Some(("Xy9z", Marker::End { exit_code: 7 })));
        assert_eq!(marker("# @bh00ff00=130."), Some(("00ff00", Marker::End { exit_code: 130 })));
        assert_eq!([marker("@bh00ff00=13"), marker("@bh00ff00=$?."), marker("@bh温度温")], [None, None, None]);
    }
}
