//! The arguments that the tools of several groups take, and the calls that they stand for.

use boardhand_api::Error;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::call::{ResultText, SlotCall};
use crate::pty_server::slots::{Action, Input, ReadFormat};

const NEWLINE: &str = if cfg!(windows) { "\r\n" } else { "\n" };

pub trait Arguments: DeserializeOwned + JsonSchema + Send + 'static {
    fn session(&self) -> Option<&str>;
}

/// Declares the arguments of tools, each with the one that all groups have.
macro_rules! arguments {
    ($($visibility:vis $name:ident { $($fields:tt)* })+) => {$(
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $visibility struct $name {
            $($fields)*
            /// Only to hold several connections at once: a name of your choice.
            session: Option<String>,
        }

        impl $crate::pty_server::tools::arguments::Arguments for $name {
            fn session(&self) -> Option<&str> {
                self.session.as_deref()
            }
        }
    )+};
}
pub(super) use arguments;

arguments! {
    pub NoArguments {}
    pub Text {
        /// The text to send.
        data: String,
        /// Add a newline. Default true.
        append_newline: Option<bool>,
    }
    pub Hex {
        /// Two hex digits a byte, such as 0D0A.
        data: String,
    }
    pub Bytes {
        /// Values from 0 to 255.
        data: Vec<u8>,
    }
    pub Message {
        /// The line to send, without its ending.
        arguments: String,
    }
    pub Size {
        /// The most bytes to take.
        pub size: u32,
    }
}

impl Text {
    pub fn write(self, confirmation: &str) -> Result<SlotCall, Error> {
        let ending = if self.append_newline == Some(false) { "" } else { NEWLINE };
        SlotCall::write(Input::Text { text: self.data, ending: ending.into() }, confirmation.into())
    }
}

impl Hex {
    pub fn write(self, confirmation: &str) -> Result<SlotCall, Error> {
        let bytes: Result<Vec<_>, _> = self.data.split_whitespace().map(hex::decode).collect();
        let bytes = bytes.map_err(|error| Error::invalid(format!("`data` takes two hex digits a byte: {error}")))?;
        SlotCall::write(Input::Bytes(bytes.concat()), confirmation.into())
    }
}

impl Bytes {
    pub fn write(self, place: &str) -> Result<SlotCall, Error> {
        let confirmation = format!("write data to {place}. {}", hex::encode(&self.data));
        SlotCall::write(Input::Bytes(self.data), confirmation)
    }
}

impl Message {
    pub fn write(self) -> Result<SlotCall, Error> {
        SlotCall::write(Input::Text { text: self.arguments, ending: "\n".into() }, "success".into())
    }

    /// Sends it with `ending`, and awaits a prompt.
    pub fn ask(self, ending: &str) -> Result<SlotCall, Error> {
        let input = Input::Text { text: self.arguments, ending: ending.into() };
        Ok(SlotCall(Action::Write { input, awaits_prompt: true }, ResultText::Output))
    }
}

impl Size {
    /// Waits for bytes as long as for a prompt.
    pub fn await_bytes(self) -> Result<SlotCall, Error> {
        Ok(SlotCall(Action::Read { max_bytes: self.size, format: ReadFormat::Hex, waits: true }, ResultText::Output))
    }
}
