//! A tool is declared once; its listing and its dispatch follow from that.

use std::{pin::Pin, sync::Arc};

use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{arguments, schema};

type Answer = Pin<Box<dyn Future<Output = CallToolResult> + Send>>;

#[derive(Clone)]
pub struct Tool {
    pub listing: rmcp::model::Tool,
    handler: Arc<dyn Fn(JsonObject) -> Answer + Send + Sync>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// It may open a board's link, and sends nothing.
    Looks,
    /// It may make a new file.
    Saves,
    /// It can do whatever the board's console can.
    Acts,
}

impl Effect {
    pub fn annotations(self) -> ToolAnnotations {
        // A tool is taken to reach an open world unless it says otherwise.
        ToolAnnotations::new().read_only(self == Self::Looks).destructive(self == Self::Acts)
    }
}

/// One block of text, which for an `Err` is marked as an error.
pub fn text_result(outcome: Result<String, String>) -> CallToolResult {
    match outcome {
        Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
        Err(text) => CallToolResult::error(vec![ContentBlock::text(text)]),
    }
}

impl Tool {
    /// A tool that takes its arguments as they come.
    pub fn new<F: Future<Output = CallToolResult> + Send + 'static>(
        listing: rmcp::model::Tool,
        handler: impl Fn(JsonObject) -> F + Send + Sync + 'static,
    ) -> Self {
        Self { listing, handler: Arc::new(move |given| Box::pin(handler(given))) }
    }

    /// A tool of an older set, whose schema is that of `A`. Like the servers that it stands in
    /// for, it passes over arguments that it does not know.
    pub fn adapter<S, A, F>(
        set: &Arc<S>,
        name: impl Into<String>,
        effect: Effect,
        description: impl Into<String>,
        handler: impl Fn(Arc<S>, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Send + Sync + 'static,
        A: DeserializeOwned + JsonSchema,
        F: Future<Output = CallToolResult> + Send + 'static,
    {
        let listing = rmcp::model::Tool::new(name.into(), description.into(), schema::portable::<A>());
        let (set, schema) = (set.clone(), listing.input_schema.clone());
        Self::new(listing.with_annotations(effect.annotations()), move |given| {
            let answer = arguments::take(arguments::known(given, &schema), &schema).map(|it| handler(set.clone(), it));
            async move {
                match answer {
                    Ok(answer) => answer.await,
                    Err(error) => text_result(Err(error.message)),
                }
            }
        })
    }

    pub fn call(&self, given: JsonObject) -> Answer {
        (self.handler)(given)
    }
}
