//! What operations answer with. Nothing here does any I/O.
//!
//! A [`Reply`] is an envelope around one operation's typed result. Its [`Note`]s and [`Hint`]s say
//! what happened and what to do next, and each front puts them in words as its own [`Reader`] needs.
//! Text that a board or a caller supplied is [`Masked`].

mod error;
mod hint;
mod masked;
mod note;
mod reply;
mod results;
pub mod text;

pub use error::{Code, Error};
pub use hint::{Hint, Reader};
pub use masked::{Mask, Masked};
pub use note::Note;
pub use reply::{Json, JsonError, OperationResult, Reply, Status};
pub use results::{
    BootCommandResult, CommandStatus, Failure, FolderInfo, Highlight, JobReport, JobStatus, NamesInfo, Output, Reason,
    Rounds, ScreenInfo, Spread, StepOutcome, TestRun, TransferInfo, Verdict,
};
