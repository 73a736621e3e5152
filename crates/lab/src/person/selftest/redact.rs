//! Makes other code's messages fit for a public bug report. Hiding too much is the lesser harm.

use std::sync::LazyLock;

use boardhand_config::{Board, Config, Target};
use boardhand_console::Secrets;
use boardhand_link::Port;
use regex::{Captures, Regex};

use crate::lab::Lab;

const HIDDEN: &str = "<hidden>";
const QUOTES: [char; 2] = ['`', '"'];
/// What messages quote that is not a board's text.
const OWN_QUOTES: [&str; 3] = [r#"`probe: "\r"`"#, "`probe`", "`dialect`"];

/// A word, without the punctuation after it.
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r#"[^\s(),;'"]*[^\s(),;'".:]"#));
/// A path, a URL, a login, an address, a host's name, or a name with a port or a fingerprint after it.
static PRIVATE: LazyLock<Regex> = LazyLock::new(|| regex(r"[/\\@:]|\w\.\w"));
/// A path may hold blanks, so it is taken to last up to the last word with a separator, and then up to
/// where a message goes on after one.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?<before>^|[\s(])(?<path>(?:[A-Za-z]:|~|\.+|<hidden>)?[/\\](?:[^:]*[/\\])?.*?)(?<after>:|;| (?:is|has|cannot|does) |$)",
    )
});
/// The `\r` of our own quote, a plain port's name, and a driver's version. Other ports' names, as on macOS,
/// may hold serial numbers.
static HARMLESS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(\\r|Input/output|/dev/(tty[A-Za-z]*|pts/)\d+|\d+\.\d+(\.\d{4}\.\d+)?)$"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("valid")
}

#[derive(Default)]
pub(super) struct Redactor {
    secrets: Secrets,
    /// Passwords too plain to be masked elsewhere, users, hosts and serial numbers. The longest is first.
    names: Vec<String>,
}

impl Redactor {
    pub(super) fn new(lab: &Lab, config: &Config, target: &Target) -> Self {
        let mut names = config.secrets();
        let environment = &lab.environment;
        names.extend(["USER", "LOGNAME", "USERNAME"].iter().filter_map(|it| environment.variable(it).map(Into::into)));
        names.extend(environment.home.iter().map(|home| home.display().to_string()));
        names.extend(config.boards.iter().flat_map(names_of_board));
        match target {
            Target::Serial(settings) => names.extend(name_of_port(&settings.port)),
            Target::Socket { socket, .. } => names.extend(socket.address().map(|address| address.host.clone())),
            _ => {}
        }
        names.retain(|name| !name.is_empty());
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        Self { secrets: lab.secrets(), names }
    }

    /// An error's message, with no text of a board's, and nothing that names a person or a machine.
    pub(super) fn message(&self, text: &str) -> String {
        let text = self.label(&without_quotes(text), None);
        let hide_path = |found: &Captures| match &found["path"] {
            path if path.contains(' ') && !path.starts_with("/dev/") => {
                [&found["before"], HIDDEN, &found["after"]].concat()
            }
            _ => found[0].to_owned(),
        };
        let text = PATH.replace_all(&text, hide_path);
        let is_private = |word: &str| PRIVATE.is_match(word) && !HARMLESS.is_match(word);
        let hide = |found: &Captures| if is_private(&found[0]) { HIDDEN.to_owned() } else { found[0].to_owned() };
        WORD.replace_all(&text, hide).into_owned()
    }

    /// What a device or a driver calls itself, in which dots and slashes are usual.
    pub(super) fn label(&self, text: &str, serial: Option<&str>) -> String {
        let mut text = text.to_owned();
        self.secrets.mask_excerpt(&mut text);
        let names = self.names.iter().map(String::as_str).chain(serial.filter(|serial| !serial.is_empty()));
        names.fold(text, |text, name| without(&text, name)).replace(char::is_control, " ")
    }
}

/// Messages put a board's or a server's text in backticks or double quotes, and that text may hold more of them.
fn without_quotes(text: &str) -> String {
    match text.find(QUOTES).zip(text.rfind(QUOTES)) {
        Some((first, last)) if !OWN_QUOTES.contains(&&text[first..=last]) => {
            let is_closed = first < last && text.matches(QUOTES).count().is_multiple_of(2);
            format!("{}{HIDDEN}{}", &text[..first], if is_closed { &text[last + 1..] } else { "" })
        }
        _ => text.to_owned(),
    }
}

/// Hides `name` where it stands by itself, so that the user `pi` leaves "pipe" alone.
fn without(text: &str, name: &str) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(name) {
        let end = at + name.len();
        if !text[..at].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            result.extend([&text[copied..at], HIDDEN]);
            copied = end;
        }
    }
    result + &text[copied..]
}

fn names_of_board(board: &Board) -> Vec<String> {
    let logins = board.ssh.iter().flat_map(|ssh| ssh.jump.iter().chain([&ssh.login]));
    let users = board.links().filter_map(|link| board.console(link)?.login_username.clone());
    logins
        .flat_map(|login| login.username.iter().chain([&login.host]).cloned())
        .chain(users)
        .chain(board.serial.as_ref().and_then(|link| name_of_port(&link.settings.port)))
        .chain(board.telnet.as_ref().map(|link| link.address.host.clone()))
        .chain(board.adb.as_ref().and_then(|link| link.serial.clone()))
        .collect()
}

fn name_of_port(port: &Port) -> Option<String> {
    match port {
        Port::Path(_) => None,
        Port::Usb { serial, .. } => serial.clone(),
        Port::Remote(socket) => socket.address().map(|address| address.host.clone()),
        Port::Place(place) => Some(place.name.clone()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_keeps_its_cause_and_loses_what_is_private() {
        let names = [r"C:\Users\Ann Lee", "raspberry", "pi"].map(String::from).into();
        let redactor = Redactor { names, ..Redactor::default() };
        for (message, expected) in [
            ("cannot reach 192.0.2.7:22: refused (os error 111)", "cannot reach #: refused (os error 111)"),
            ("ann@cam.example refused pi, over a pipe.", "# refused #, over a pipe."),
            ("driver 3.8 fails. Install 3.5.2019.1, not 192.0.2.1", "driver 3.8 fails. Install 3.5.2019.1, not #"),
            ("no route to [2001:db8::1]:23", "no route to #"),
            (r"cannot read C:\Users\Ann Lee\.ssh\id", "cannot read #"),
            (
                r"the key D:\Bo Kim\Drive - Acme, Ltd (old)\my key cannot be read: gone",
                "the key # cannot be read: gone",
            ),
            (r"cannot read C:\Users\Ann Lee\Acme Ltd\top secret: gone", "cannot read #: gone"),
            ("cannot open /srv/Acme Ltd/tty: Input/output error", "cannot open #: Input/output error"),
            ("/dev/cu.usbserial-A50285BI is not /dev/ttyUSB0, nor COM3", "# is not /dev/ttyUSB0, nor COM3"),
            ("it waits at `key `1234` for\x1b[2J:` still", "it waits at # still"),
            ("tried the agent's key \"Ann's laptop\"", "tried the agent's key #"),
            ("it said raspberry\x07 and `cut", "it said #  and #"),
            (r#"or set `probe: "\r"` in the config"#, r#"or set `probe: "\r"` in the config"#),
        ] {
            assert_eq!(redactor.message(message), expected.replace('#', HIDDEN));
        }
        assert_eq!(redactor.label("USB2.0 UART/FIFO A1", Some("A1")), "USB2.0 UART/FIFO <hidden>");
    }
}
