//! Errors as a caller gets them: a stable code, the cause and the next step.

use boardhand_bus as bus;
use boardhand_config::{ConfigError, Refusal};
use boardhand_console::Secrets;
use boardhand_debug as debug;
use boardhand_link::{FarmError, LinkError};
use boardhand_session::{Cause, Failure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Hint, Mask};

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hint: Hint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidArgument,
    LimitExceeded,
    InvalidConfig,
    UnknownSession,
    Unsupported,
    NotAllowed,
    NotFound,
    PortBusy,
    PermissionDenied,
    Unreachable,
    HostKeyChanged,
    Io,
    Busy,
    Cancelled,
    Disconnected,
    Stalled,
    NoPrompt,
    BoardCrashed,
    BootFailed,
    BoardChanged,
    NeedsInput,
    NoEcho,
    NoisyLine,
    DamagedLine,
    DamagedOutput,
    LineTooLong,
    LoginNeeded,
    LoginRefused,
    KeyRefused,
    KeyUnavailable,
    AutobootMissed,
    CommandFailed,
    BootargsFailed,
    NoRoute,
    TransferFailed,
    NotRecovered,
    Internal,
    NeedsConfirm,
    InUse,
    NoAcknowledge,
    Halted,
}

impl Code {
    /// Whether it says that the board has not answered.
    pub fn is_silence(self) -> bool {
        matches!(self, Self::NoPrompt | Self::NoEcho | Self::Stalled | Self::NotRecovered)
    }

    fn hint(self) -> Hint {
        Hint::from(match self {
            Self::InvalidArgument => "Correct the argument and call again.",
            Self::LimitExceeded => "Ask for less at a time.",
            Self::InvalidConfig => "Correct the config; it is read again at the next call.",
            Self::UnknownSession => return Hint::ListSessions,
            Self::Unsupported => "Use a link or platform that can do this.",
            Self::NotAllowed => "Only the user can allow this, under `allow` in the config.",
            Self::NotFound => return Hint::ListPorts,
            Self::PortBusy => "Close whatever holds the port, and try again.",
            Self::PermissionDenied => {
                "Give this user access; for a serial port on Linux that is usually the dialout group."
            }
            Self::Unreachable => "Check the address, and that the board has booted and runs its server.",
            Self::HostKeyChanged => "If the board was reflashed, the user can accept the new key.",
            Self::Io => "Check the connection, and try again.",
            Self::Busy => return Hint::FollowOtherJob,
            Self::NeedsConfirm => "Make sure that the hardware can take it, and call again with confirm: true.",
            Self::InUse => "Go through whatever holds it, or have that let go.",
            Self::NoAcknowledge => "Check the wiring and the power of whatever should answer.",
            Self::Halted => return Hint::Resume,
            Self::Cancelled => "Call again if it is still wanted.",
            Self::Disconnected => return Hint::Reopen,
            Self::Stalled => "Check flow control, and that the other side is reading.",
            Self::NoPrompt => return Hint::NoPrompt,
            Self::BoardCrashed => return Hint::Recover,
            Self::BootFailed => {
                "If it may be only slow, wait for its login before any reset. Otherwise mend the cause, and boot again. Any prompt that the board has stopped at takes commands."
            }
            Self::BoardChanged => {
                "Its working directory and variables may be gone. The next command runs where the board is now; check `executed` before repeating this one."
            }
            Self::NeedsInput => return Hint::AnswerOrInterrupt,
            Self::NoEcho => {
                "If the echo is off, as after `stty -echo`, send `stty sane` and Ctrl-J, or set `echo: false` in the config. If the board answers nothing at all, check the link."
            }
            Self::NoisyLine => "Check the wiring and the baud rate, and whether a program is printing to the console.",
            Self::DamagedLine => "That much may have run. Check what it did, and the wiring, before you go on.",
            Self::DamagedOutput => {
                "The output may be wrong, though any exit code is real. If it is safe to, run the command again; on a line that has shown damage, a POSIX shell's output is then checked."
            }
            Self::LineTooLong => "Split it, for instance over several variables.",
            Self::LoginNeeded => return Hint::SetLogin,
            Self::LoginRefused => "Check the user and the password or key in the config. It was tried only once.",
            Self::KeyRefused => return Hint::DrawNewChallenge,
            Self::KeyUnavailable => return Hint::GiveKey,
            Self::AutobootMissed => {
                "Set `uboot.stopKey` in the board's config. A bootloader built without a way to stop it cannot be entered."
            }
            Self::CommandFailed => "The commands before it have run. Leave them out if they must not run again.",
            Self::BootargsFailed => "`commands` that load and start the kernel can take the place of a boot script.",
            Self::NoRoute => return Hint::GoOnByHand,
            Self::TransferFailed => {
                "A file that has not arrived is as it was, though a bootloader's memory is not. Check the free space and the wire, or try another `method`."
            }
            Self::NotRecovered => {
                "The user can reset the board by hand, and set or correct `power.reset` or `power.cycle` in its config."
            }
            Self::Internal => "This is a bug in boardhand; please report it. Other sessions are not affected.",
        })
    }
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: code.hint() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    pub fn with_hint(self, hint: impl Into<Hint>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// For a setting that does not count until the user trusts its config.
    pub fn untrusted(error: ConfigError) -> Self {
        Self { code: Code::NotAllowed, ..error.into() }
    }
}

impl Mask for Error {
    fn mask(&mut self, secrets: &Secrets) {
        // It may quote a line that was cut short.
        secrets.mask_excerpt(&mut self.message);
        self.hint.mask(secrets);
    }
}

impl From<Failure> for Error {
    fn from(Failure { cause, message }: Failure) -> Self {
        let code = match cause {
            Cause::Busy => Code::Busy,
            Cause::LeftRunning => {
                return Self::new(Code::Busy, message).with_hint(Hint::FollowEarlierCommand);
            }
            Cause::DamagedOutput => Code::DamagedOutput,
            Cause::HeldByPerson => {
                return Self::new(Code::Busy, message).with_hint(Hint::LeaveToPerson);
            }
            Cause::Cancelled => Code::Cancelled,
            Cause::LinkLost => Code::Disconnected,
            Cause::Stalled => Code::Stalled,
            Cause::NoPrompt => Code::NoPrompt,
            Cause::NoTerminal => {
                return Self::new(Code::NoPrompt, message).with_hint(Hint::NoTerminal);
            }
            Cause::Crashed => Code::BoardCrashed,
            Cause::BootFailed => Code::BootFailed,
            Cause::Reset | Cause::Changed => Code::BoardChanged,
            Cause::NeedsInput => Code::NeedsInput,
            Cause::NoEcho => Code::NoEcho,
            Cause::NoisyLine => Code::NoisyLine,
            Cause::DamagedLine => Code::DamagedLine,
            Cause::LineTooLong => Code::LineTooLong,
            Cause::InvalidCommand => Code::InvalidArgument,
            Cause::LoginNeeded => Code::LoginNeeded,
            Cause::LoginRefused => Code::LoginRefused,
            Cause::NotElevated => {
                let hint = "Nothing was run. The user can correct `become` in the config, or sudo or su on the board.";
                return Self::new(Code::PermissionDenied, message).with_hint(hint);
            }
            Cause::KeyRefused => Code::KeyRefused,
            Cause::NeedsKey | Cause::KeyUnavailable => Code::KeyUnavailable,
            Cause::AutobootMissed => Code::AutobootMissed,
            Cause::BootCommandFailed => Code::CommandFailed,
            Cause::BootargsFailed => Code::BootargsFailed,
            Cause::NoRoute => Code::NoRoute,
            Cause::OwnMachine => {
                return Self::new(Code::NoRoute, message).with_hint("Name the board, or its serial port, instead.");
            }
            Cause::NotFound => return Self::new(Code::NotFound, message).with_hint(Hint::CheckBoardPath),
            Cause::PermissionDenied => {
                return Self::new(Code::PermissionDenied, message).with_hint(Hint::CheckBoardPath);
            }
            Cause::Unsupported => Code::Unsupported,
            Cause::NotAllowed => Code::NotAllowed,
            Cause::TransferFailed => Code::TransferFailed,
            Cause::NotRecovered => Code::NotRecovered,
        };
        Self::new(code, message)
    }
}

impl From<LinkError> for Error {
    fn from(error: LinkError) -> Self {
        let code = match &error {
            LinkError::NotFound(_) => Code::NotFound,
            LinkError::Busy(_) => Code::PortBusy,
            LinkError::PermissionDenied(_) => Code::PermissionDenied,
            LinkError::Invalid(_) => Code::InvalidArgument,
            LinkError::Unreachable(_) => Code::Unreachable,
            LinkError::LoginRefused(_) => Code::LoginRefused,
            LinkError::Unsupported(_) => Code::Unsupported,
            LinkError::Io(_) => Code::Io,
            LinkError::Farm(error) => return error.clone().into(),
            LinkError::Forbidden(refusal) => {
                let Some((message, hint)) = refusal.split_once('\n') else {
                    return Self::new(Code::NotAllowed, refusal);
                };
                return Self::new(Code::NotAllowed, message).with_hint(hint);
            }
            LinkError::HostKeyChanged { host, port, .. } => {
                let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
                let hint = format!(
                    "If the board was reflashed, the user accepts the new key with: boardhand trust --host-key {host}:{port}"
                );
                return Self::new(Code::HostKeyChanged, error.to_string()).with_hint(hint);
            }
        };
        Self::new(code, error.to_string())
    }
}

impl From<FarmError> for Error {
    fn from(error: FarmError) -> Self {
        let (code, hint) = match error {
            FarmError::Coordinator(_) => (
                Code::Unreachable,
                "Check `labgrid.coordinator` or LG_COORDINATOR, and that labgrid 25 or later runs there.".into(),
            ),
            FarmError::Missing(_) => (Code::NotFound, Hint::ListPlaces),
            FarmError::Taken(_) => (Code::PortBusy, Hint::ChoosePlace),
        };
        Self::new(code, error.to_string()).with_hint(hint)
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { message, hint }: Refusal) -> Self {
        Self::new(Code::NotAllowed, message).with_hint(hint)
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::new(Code::InvalidConfig, error.to_string()).with_hint(error.hint())
    }
}

impl From<debug::Error> for Error {
    fn from(debug::Error { cause, message, hint }: debug::Error) -> Self {
        let (code, usual) = match cause {
            debug::Cause::Invalid => (Code::InvalidArgument, Code::InvalidArgument.hint()),
            debug::Cause::NotAllowed => (Code::NotAllowed, Code::NotAllowed.hint()),
            debug::Cause::Misconfigured => (Code::InvalidConfig, Code::InvalidConfig.hint()),
            debug::Cause::NotFound => (Code::NotFound, "Check the name.".into()),
            debug::Cause::Unreachable => (Code::Unreachable, Code::Io.hint()),
            debug::Cause::Taken => (Code::PortBusy, Code::PortBusy.hint()),
            debug::Cause::Busy => (Code::Busy, Hint::AwaitPowerJob),
            debug::Cause::Lost => {
                (Code::Disconnected, "Check the probe and the board's power. The next call connects anew.".into())
            }
            debug::Cause::Unsupported => (Code::Unsupported, Code::Unsupported.hint()),
            debug::Cause::Io => (Code::Io, "Check the free space in the temporary and state folders.".into()),
        };
        Self { code, message, hint: hint.map_or(usual, Hint::from) }
    }
}

impl From<bus::Error> for Error {
    fn from(bus::Error { cause, message, hint }: bus::Error) -> Self {
        let code = match cause {
            bus::Cause::Invalid => Code::InvalidArgument,
            bus::Cause::TooMuch => Code::LimitExceeded,
            bus::Cause::NotAllowed => Code::NotAllowed,
            bus::Cause::Unconfirmed => Code::NeedsConfirm,
            bus::Cause::Unsupported => Code::Unsupported,
            bus::Cause::NotFound => Code::NotFound,
            bus::Cause::Denied => Code::PermissionDenied,
            bus::Cause::InUse => Code::InUse,
            bus::Cause::NoAcknowledge => Code::NoAcknowledge,
            bus::Cause::Io | bus::Cause::Console => Code::Io,
        };
        let error = Self::new(code, message);
        match hint {
            Some(bus::Hint::Text(hint)) => error.with_hint(hint),
            Some(bus::Hint::BootToShell) => error.with_hint(Hint::BootToShell),
            Some(bus::Hint::ReadLog) => error.with_hint(Hint::ReadWholeOutput),
            None if code == Code::Unsupported => error.with_hint(Hint::ListBuses),
            None => error,
        }
    }
}
