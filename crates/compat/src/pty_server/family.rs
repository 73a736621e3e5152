//! A family of tools shares one connection, which a call need not name.

use std::sync::Arc;

use boardhand_lab::{
    Code, Error, LogLevel, Reply, Request,
    slots::{Action, Form, Input, Manner, Opening, Place, Slot},
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::answer::{Answer, text};
use crate::mcp::{Door, Effect, Tool};

const NEWLINE: &str = if cfg!(windows) { "\r\n" } else { "\n" };
pub const READ_WAIT_MS: u64 = 100;

pub struct Family {
    /// Also the name of its journal.
    pub name: &'static str,
    /// What it says when it is open already, when it is not, and when its link is down for this cause.
    pub busy: &'static str,
    pub idle: &'static str,
    pub down: fn(&str) -> String,
}

pub trait Arguments: DeserializeOwned + JsonSchema + Send + 'static {
    fn session(&self) -> Option<&str>;
}

/// Declares the arguments of tools, each with the one that all families have.
macro_rules! arguments {
    ($($visibility:vis $name:ident { $($fields:tt)* })+) => {$(
        #[derive(serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase")]
        $visibility struct $name {
            $($fields)*
            /// Only to hold several connections at once: a name of your choice.
            session: Option<String>,
        }

        impl $crate::compat::pty_server::family::Arguments for $name {
            fn session(&self) -> Option<&str> {
                self.session.as_deref()
            }
        }
    )+};
}
pub(super) use arguments;

arguments! {
    pub Nothing {}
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

/// What to ask of the slot, and what to say if that succeeds.
pub struct Call(pub Action, pub Says);

pub enum Says {
    /// What came from the other side, also after a failure.
    Output,
    First(String),
    Second(&'static str),
    /// Both blocks.
    Of(fn(&Reply) -> (String, String)),
}

impl Family {
    pub fn tool<A: Arguments>(
        &'static self,
        door: &Arc<Door>,
        name: &'static str,
        description: &str,
        translate: fn(A) -> Result<Call, Error>,
    ) -> Tool {
        let looks = ["-read", "-status", "-events"].iter().any(|verb| name.contains(verb));
        let effect = if looks { Effect::Looks } else { Effect::Acts };
        Tool::adapter(door, name, effect, description, move |door, arguments: A| async move {
            door.lab.log_call(self.name, LogLevel::Debug, &format!("{name} was called"));
            let slot = format!("{}/{}", self.name, arguments.session().unwrap_or("default"));
            let answer = match translate(arguments) {
                Ok(Call(action, says)) => {
                    self.answer(door.call(Request::Slot(Slot { name: slot, action })).await, says)
                }
                Err(error) => Answer::of(&error.into()),
            };
            answer.finish(&door, self.name, name)
        })
    }

    fn answer(&self, mut reply: Reply, says: Says) -> Answer {
        if let Some(error) = reply.error.as_mut().filter(|_| reply.status.is_none()) {
            match error.code {
                Code::Busy => error.message = self.busy.into(),
                Code::UnknownSession => error.message = self.idle.into(),
                Code::Disconnected => error.message = (self.down)(&error.message),
                _ => {}
            }
        }
        let mut answer = Answer::of(&reply);
        let (first, second) = match says {
            Says::Output => (crate::text::output(&reply), String::new()),
            _ if answer.has_failed => return answer,
            Says::First(first) => (first, String::new()),
            Says::Second(second) => (String::new(), second.into()),
            Says::Of(blocks) => blocks(&reply),
        };
        answer.first = text(first);
        answer.second.insert(0, second);
        answer
    }
}

impl Call {
    pub fn open_raw(place: Place, read_wait_ms: u64, says: Says) -> Result<Self, Error> {
        Ok(Self(Action::Open(Opening { place, manner: Manner::Raw { read_wait_ms } }), says))
    }

    /// Sends `greeting`, and awaits one of the config's prompts or of `prompts`.
    pub fn open_to_prompt(place: Place, greeting: &str, prompts: &[&str]) -> Result<Self, Error> {
        let prompts = prompts.iter().map(|&prompt| prompt.into()).collect();
        let manner = Manner::Prompted { prompts, greeting: Some(greeting.into()) };
        Ok(Self(Action::Open(Opening { place, manner }), Says::Output))
    }

    pub fn read(most_bytes: u32, form: Form) -> Result<Self, Error> {
        let upper_case = |reply: &Reply| (reply.output.as_deref().unwrap_or_default().to_uppercase(), String::new());
        let says = if form == Form::Hex { Says::Of(upper_case) } else { Says::Output };
        Ok(Self(Action::Read { most_bytes, form, blocks: false }, says))
    }

    pub fn await_bytes(Size { size, .. }: Size) -> Result<Self, Error> {
        Ok(Self(Action::Read { most_bytes: size, form: Form::Hex, blocks: true }, Says::Output))
    }

    pub fn close(confirmation: &'static str) -> Result<Self, Error> {
        Ok(Self(Action::Close, Says::Second(confirmation)))
    }

    fn write(input: Input, confirmation: String) -> Result<Self, Error> {
        Ok(Self(Action::Write { input, awaits_prompt: false }, Says::First(confirmation)))
    }
}

impl Text {
    pub fn write(self, confirmation: &str) -> Result<Call, Error> {
        let ending = if self.append_newline == Some(false) { "" } else { NEWLINE };
        Call::write(Input::Text { text: self.data, ending: ending.into() }, confirmation.into())
    }
}

impl Hex {
    pub fn write(self, confirmation: &str) -> Result<Call, Error> {
        let bytes: Result<Vec<_>, _> = self.data.split_whitespace().map(hex::decode).collect();
        let bytes = bytes.map_err(|error| Error::invalid(format!("`data` takes two hex digits a byte: {error}")))?;
        Call::write(Input::Bytes(bytes.concat()), confirmation.into())
    }
}

impl Bytes {
    pub fn write(self, place: &str) -> Result<Call, Error> {
        let confirmation = format!("write data to {place}. {}", hex::encode(&self.data));
        Call::write(Input::Bytes(self.data), confirmation)
    }
}

impl Message {
    pub fn write(self) -> Result<Call, Error> {
        Call::write(Input::Text { text: self.arguments, ending: "\n".into() }, "success".into())
    }

    /// Sends it with `ending`, and awaits a prompt.
    pub fn ask(self, ending: &str) -> Result<Call, Error> {
        let input = Input::Text { text: self.arguments, ending: ending.into() };
        Ok(Call(Action::Write { input, awaits_prompt: true }, Says::Output))
    }
}
