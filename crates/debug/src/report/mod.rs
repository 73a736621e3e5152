//! What the debugger finds, and its lines of text. No I/O. The fields' comments go into `docs/tools.md`.

mod fit;
mod reading;
mod stop;

pub use self::{
    fit::Detail,
    reading::{FieldValue, Memory, Reading, RegisterValue, Thread},
    stop::{Change, Frame, Reason, Stop, Variable},
};
