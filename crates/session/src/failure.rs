//! Why a job failed.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub cause: Cause,
    /// What was tried, and what came of it.
    pub message: String,
}

impl Failure {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Another job holds the lease.
    Busy,
    /// A command that an earlier connection or process started has not ended.
    LeftRunning,
    /// A person holds the lease, by typing or by having taken the console.
    HeldByPerson,
    Cancelled,
    LinkLost,
    /// The link takes no input.
    Stalled,
    /// No prompt came in time.
    NoPrompt,
    /// The link has no terminal, and no shell was found on it.
    NoTerminal,
    Crashed,
    BootFailed,
    /// The board reset while a command ran.
    Reset,
    /// The board is no longer in the state that the caller was last told of.
    Changed,
    /// Something is asking a question that only the caller can answer.
    NeedsInput,
    NoEcho,
    /// The echo never matched, so Enter was never pressed.
    NoisyLine,
    /// The wire turned some other byte into Enter.
    DamagedLine,
    /// The command has ended, and its output could not be had whole.
    DamagedOutput,
    LineTooLong,
    InvalidCommand,
    LoginNeeded,
    LoginRefused,
    /// sudo or su has given no shell of the user that the config asks for.
    NotElevated,
    /// The shell waits for the key to the job's challenge.
    NeedsKey,
    KeyRefused,
    KeyUnavailable,
    AutobootMissed,
    /// One of the caller's commands for the bootloader has failed.
    BootCommandFailed,
    /// The kernel is not known to have got the added arguments, for that boot alone.
    BootargsFailed,
    /// There is no known way to the state that was asked for.
    NoRoute,
    /// Getting there needs a reboot, and the board may be the machine that we run on.
    OwnMachine,
    /// A file or folder on the board is missing, or may not be used.
    NotFound,
    PermissionDenied,
    /// One side lacks what this way of copying needs, or the policy forbids it.
    Unsupported,
    NotAllowed,
    /// A file did not arrive whole.
    TransferFailed,
    NotRecovered,
}
