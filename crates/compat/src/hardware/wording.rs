//! Errors and hints for a model that has only these three tools.

use boardhand_api::{Error, Hint, Reader};

/// The text of a result, or of an error.
pub type Outcome = Result<String, String>;

/// Comes before any other complaint about a write.
pub const UNCONFIRMED: &str = "write operations require confirm: true. Ask the user before sending bytes to a device.";

pub struct HardwareReader;

impl Reader for HardwareReader {
    fn advice(&self, hint: &Hint) -> Option<String> {
        let advice = match hint {
            Hint::Text(text) => text,
            Hint::ListPorts => "Check the name and the cable; serial with the action list shows the ports that exist.",
            Hint::ListBuses => "i2c with the action detect, and spi with list, show the buses that exist.",
            Hint::UseOrCloseSession => "Use that session's settings, or have it closed.",
            Hint::Reopen => "Check the cable, and call again.",
            Hint::LeaveToPerson => "Leave the console to them, and try again later.",
            _ => return None,
        };
        Some(advice.into())
    }
}

/// What went wrong, and the next step.
pub fn failure(error: &Error) -> String {
    format!("{}. {}", error.message, HardwareReader.hint(&error.hint)).trim_end().into()
}
