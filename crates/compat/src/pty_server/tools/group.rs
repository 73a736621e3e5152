//! A group of tools shares one connection, which a call need not name.

use boardhand_api::{Code, Error, Reply};
use boardhand_toolset::Effect;
use rmcp::model::ContentBlock;

use super::{
    arguments::Arguments,
    built_in::BuiltIn,
    call::{ResultText, SlotCall},
};
use crate::pty_server::{
    blocks::Blocks,
    journal::Journal,
    slots::{SlotRequest, SlotResult},
};

pub struct ToolGroup {
    /// Its name also keeps the group's slots apart from those of other groups.
    pub journal: Journal,
    /// The error when the connection is open already.
    pub already_open: &'static str,
    pub not_open: &'static str,
    /// The error when the link is down for this cause.
    pub link_down: fn(&str) -> String,
}

impl ToolGroup {
    pub fn tool<A: Arguments>(
        &'static self,
        name: &'static str,
        description: &str,
        translate: fn(A) -> Result<SlotCall, Error>,
    ) -> BuiltIn {
        let looks = ["-read", "-status", "-events"].iter().any(|verb| name.contains(verb));
        let effect = if looks { Effect::Looks } else { Effect::Acts };
        BuiltIn::new(self.journal, name, effect, description, move |client, arguments: A| async move {
            let name = format!("{}/{}", self.journal.name, arguments.session().unwrap_or("default"));
            match translate(arguments) {
                Ok(SlotCall(action, text)) => self.blocks(client.call(SlotRequest { name, action }).await, text),
                Err(error) => Blocks::of::<()>(&error.into()),
            }
        })
    }

    fn blocks(&self, mut reply: Reply<SlotResult>, text: ResultText) -> Blocks {
        if let Some(error) = reply.error.as_mut().filter(|_| reply.status.is_none()) {
            match error.code {
                Code::Busy => error.message = self.already_open.into(),
                Code::UnknownSession => error.message = self.not_open.into(),
                Code::Disconnected => error.message = (self.link_down)(&error.message),
                _ => {}
            }
        }
        let mut blocks = Blocks::of(&reply);
        let (first, second) = match text {
            ResultText::Output => (reply.result.output.printed(), String::new()),
            _ if blocks.has_failed => return blocks,
            ResultText::First(first) => (first, String::new()),
            ResultText::Second(second) => (String::new(), second.into()),
            ResultText::Both(make) => make(&reply),
        };
        blocks.first = ContentBlock::text(first);
        blocks.second.insert(0, second);
        blocks
    }
}
