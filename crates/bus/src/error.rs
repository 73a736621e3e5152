//! Errors, with the system's messages explained.

#[derive(Clone, Debug)]
pub struct Error {
    pub cause: Cause,
    pub message: String,
    /// The next step, where the cause alone does not tell it.
    pub hint: Option<Hint>,
}

/// A step that needs another operation is a variant, since each front has its own name for that.
#[derive(Clone, Debug)]
pub enum Hint {
    Text(String),
    /// Boot the board from its bootloader to its shell.
    BootToShell,
    /// Read the session's log, which has all of the output. Noise or another program may have damaged it.
    ReadLog,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Invalid,
    TooMuch,
    NotAllowed,
    Unconfirmed,
    Unsupported,
    NotFound,
    Denied,
    InUse,
    NoAcknowledge,
    Io,
    /// A command on the console did not finish. The `Console` keeps the reason.
    Console,
}

const QUOTED_CHARS: usize = 200;

impl Error {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), hint: None }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(Hint::Text(hint.into())), ..self }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Cause::Invalid, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(Cause::Unsupported, message)
    }

    /// Explains a system error about `subject`. It comes as text, since a board's programs give no error number.
    pub(crate) fn from_system_text(subject: &str, words: &str) -> Self {
        let (cause, meaning) = match words {
            _ if contains_any(words, &["permission denied", "operation not permitted"]) => {
                return Self::new(Cause::Denied, format!("permission denied for {subject}"))
                    .with_hint("Act as root, or as a user who has access.");
            }
            _ if contains_any(words, &["resource busy"]) => (Cause::InUse, "is held by a driver or another program"),
            _ if contains_any(words, &["no such file", "no such device", "nonexistent"]) => {
                (Cause::NotFound, "does not exist")
            }
            _ if contains_any(words, &["invalid argument", "not supported"]) => {
                (Cause::Unsupported, "refuses this setting")
            }
            _ => (Cause::Io, "has failed"),
        };
        Self::new(cause, format!("{subject} {meaning} ({})", quote(words)))
    }

    /// Adds a hint about the file's group, or that no group may write to it.
    pub(crate) fn with_group_hint(self, may_write: bool, group: &str) -> Self {
        if !may_write || group == "root" {
            return self.with_hint("No group has access. Act as root, or give a group access with a udev rule.");
        }
        let message = format!("{}, which the group {group} grants", self.message);
        Self { message, ..self }.with_hint(format!("Add the user to it (usermod -aG {group} USER), and log in again."))
    }

    /// A program has succeeded, but not printed what it should.
    pub(crate) fn unreadable(program: &str, output: &str) -> Self {
        let message = format!("the output of {program} was not as expected: {}", quote(output));
        Self { cause: Cause::Io, message, hint: Some(Hint::ReadLog) }
    }
}

/// Whether `words` hold one of these phrases, which are in lower case.
pub(crate) fn contains_any(words: &str, phrases: &[&str]) -> bool {
    let words = words.to_lowercase();
    phrases.iter().any(|phrase| words.contains(phrase))
}

/// The start of `text`, on one line, for a message.
pub(crate) fn quote(text: &str) -> String {
    let line = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
    line.skip(1).take(QUOTED_CHARS).collect()
}
