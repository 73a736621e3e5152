//! How a command is written for a POSIX shell, and how its start and end are read back.
//!
//! A command is one line of printable ASCII, `_bh SHELL ID 'COMMAND'&&eval "$_bx"`, so tabs, newlines,
//! quotes and `!` never reach a line editor. It is evaluated outside any function, where `cd`,
//! `set --` and `declare` last.

use boardhand_console::{Encoding, has_stamp};

/// How a command is to be run.
pub(super) struct CallOptions<'a> {
    pub(super) shell: &'a str,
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

    fn call_with(&self, word: &str, &CallOptions { shell, id, is_counted, is_kept }: &CallOptions) -> String {
        let flags = String::from_iter(self.is_escaped.then_some('e').into_iter().chain(is_kept.then_some('c')));
        let rest =
            if is_counted || !flags.is_empty() { format!(" {} {flags}", self.text.len()) } else { String::new() };
        format!("_bh {shell} {id} {word}{}&&{CALL_END}", rest.trim_end())
    }
}

pub(super) const CALL_END: &str = r#"eval "$_bx""#;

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
    use crate::dialects::markers::{Marker, marker};

    #[test]
    fn an_absurd_uptime_is_none() {
        for uptime in ["inf", "NaN", "1e14"] {
            assert_eq!(marker(&format!("@bh00ff00 {uptime}")), Some(("00ff00", Marker::Start { uptime: None })));
        }
    }

    #[test]
    fn a_plain_command_stays_readable() {
        let options = CallOptions { shell: "3f1a", id: "00ff00", is_counted: false, is_kept: false };
        let call = Payload::new("echo 'hi'", UTF_8).unwrap().call(&options);
        assert_eq!(call, r#"_bh 3f1a 00ff00 'echo '\''hi'\'''&&eval "$_bx""#);
        assert_eq!(marker(&call), None);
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
        assert_eq!(marker("# @bh00ff00=130."), Some(("00ff00", Marker::End { exit_code: 130 })));
        assert_eq!([marker("@bh00ff00=13"), marker("@bh00ff00=$?."), marker("@bh温度温")], [None, None, None]);
    }
}
