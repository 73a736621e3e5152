//! Why the debugger could not do what was asked.

use boardhand_link::LinkError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub cause: Cause,
    pub message: String,
    /// The next step, if the cause alone does not tell it.
    pub hint: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// gdb has refused what the caller gave it.
    Invalid,
    /// It could have changed the target, or reached this machine.
    NotAllowed,
    /// The config names a file or a program that does not fit.
    Misconfigured,
    NotFound,
    Unreachable,
    /// Another debugger or server is there.
    Taken,
    Busy,
    Lost,
    Unsupported,
    Io,
}

impl Error {
    pub(crate) fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), hint: None }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Cause::Invalid, message)
    }

    pub(crate) fn io(what: &str, error: std::io::Error) -> Self {
        Self::new(Cause::Io, format!("cannot {what}: {error}"))
    }

    pub(crate) fn with_hint(self, hint: &'static str) -> Self {
        Self { hint: Some(hint), ..self }
    }

    /// Adds what a program has printed last, if it has printed anything.
    pub(crate) fn quoting(mut self, program: &str, last_lines: &str) -> Self {
        if !last_lines.is_empty() {
            self.message = format!("{}. The last lines of {program}: {last_lines}", self.message.trim_end_matches('.'));
        }
        self
    }
}

impl From<LinkError> for Error {
    fn from(error: LinkError) -> Self {
        let cause = match error {
            LinkError::Unsupported(_) => Cause::Unsupported,
            LinkError::Invalid(_) => Cause::Invalid,
            _ => Cause::Lost,
        };
        Self::new(cause, error.to_string())
    }
}
