//! What a tool asks of its slot, and how it words the result.

use std::time::Duration;

use boardhand_api::{Error, Reply};

use crate::pty_server::slots::{Action, Input, Mode, ReadFormat, SlotResult, SlotTarget};

/// What to ask of the slot, and what to say if that succeeds.
pub struct SlotCall(pub Action, pub ResultText);

pub enum ResultText {
    /// What came from the other side, also after a failure.
    Output,
    First(String),
    Second(&'static str),
    /// Both blocks, made from the reply.
    Both(fn(&Reply<SlotResult>) -> (String, String)),
}

impl SlotCall {
    pub fn open_raw(target: SlotTarget, read_wait: Duration, text: ResultText) -> Result<Self, Error> {
        Ok(Self(Action::Open { target, mode: Mode::Raw { read_wait } }, text))
    }

    /// Sends `greeting`, and awaits one of the config's prompts or of `prompts`.
    pub fn open_to_prompt(
        target: SlotTarget,
        greeting: &'static str,
        prompts: &'static [&'static str],
    ) -> Result<Self, Error> {
        let mode = Mode::Prompted { prompts, greeting: Some(greeting) };
        Ok(Self(Action::Open { target, mode }, ResultText::Output))
    }

    pub fn read(max_bytes: u32, format: ReadFormat) -> Result<Self, Error> {
        let upper_case = |reply: &Reply<SlotResult>| (reply.result.output.as_str().to_uppercase(), String::new());
        let text = if format == ReadFormat::Hex { ResultText::Both(upper_case) } else { ResultText::Output };
        Ok(Self(Action::Read { max_bytes, format, waits: false }, text))
    }

    pub fn close(confirmation: &'static str) -> Result<Self, Error> {
        Ok(Self(Action::Close, ResultText::Second(confirmation)))
    }

    pub fn write(input: Input, confirmation: String) -> Result<Self, Error> {
        Ok(Self(Action::Write { input, awaits_prompt: false }, ResultText::First(confirmation)))
    }
}
