//! An operation as a tool.

use std::sync::{Arc, Weak};

use boardhand_api::{OperationResult, Reply};
use boardhand_lab::Operation;
use boardhand_testing::StepTool;
use boardhand_toolset::{Effect, LabClient, Tool, arguments, schema};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{ToolRegistry, wording::Model};

/// What the tools of one server work with.
#[derive(Clone)]
pub struct Front {
    pub client: LabClient,
    pub is_json: bool,
    pub registry: Weak<ToolRegistry>,
}

pub struct Declaration {
    operation: &'static str,
    listing: rmcp::model::Tool,
    connect: Box<dyn Fn(rmcp::model::Tool, Front) -> Tool>,
    as_step: Box<dyn Fn(rmcp::model::Tool) -> Option<StepTool>>,
    #[cfg(test)]
    pub result_schema: JsonObject,
}

impl Declaration {
    /// A tool whose arguments are the fields of `O`.
    pub fn of<O>(name: &'static str, title: &str, effect: Effect, description: &'static str) -> Self
    where
        O: Operation<Output: Serialize + JsonSchema> + DeserializeOwned + JsonSchema,
    {
        Self::converting(|operation: O| operation, name, title, effect, description)
    }

    /// A tool whose arguments are the fields of `A`, from which `convert` makes the operation.
    pub fn converting<A, O>(
        convert: fn(A) -> O,
        name: &'static str,
        title: &str,
        effect: Effect,
        description: &'static str,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + 'static,
        O: Operation<Output: Serialize + JsonSchema>,
    {
        let as_step = move |listing: rmcp::model::Tool| StepTool::new(name, description, listing.input_schema, convert);
        let declaration = Self::with_front(move |given, _| convert(given), name, title, effect, description);
        Self { as_step: Box::new(as_step), ..declaration }
    }

    /// The same for an operation that needs more than its arguments, and so is no step of a test.
    pub fn with_front<A, O>(
        convert: impl Fn(A, &Front) -> O + Copy + Send + Sync + 'static,
        name: &'static str,
        title: &str,
        effect: Effect,
        description: &'static str,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + 'static,
        O: Operation<Output: Serialize + JsonSchema>,
    {
        let mut annotations = effect.annotations();
        annotations.title = Some(title.into());
        let connect = move |listing: rmcp::model::Tool, front: Front| {
            let schema = listing.input_schema.clone();
            Tool::new(listing, move |given| {
                let operation = arguments::take(given, &schema).map(|given| convert(given, &front));
                let (client, is_json) = (front.client.clone(), front.is_json);
                async move {
                    let reply = match operation {
                        Ok(operation) => client.call(operation).await,
                        Err(error) => Reply { result: O::refused(), ..error.into() },
                    };
                    tool_result(&reply, is_json)
                }
            })
        };
        Self {
            operation: O::NAME,
            listing: rmcp::model::Tool::new(name, description, schema::portable::<A>()).with_annotations(annotations),
            connect: Box::new(connect),
            as_step: Box::new(|_| None),
            #[cfg(test)]
            result_schema: schema::portable::<O::Output>(),
        }
    }

    /// Where an argument's description names an operation, as `{wait}`, this has its tool among `all`.
    pub fn listing(&self, all: &[Self]) -> rmcp::model::Tool {
        let (mut listing, mut schema) = (self.listing.clone(), JsonObject::clone(&self.listing.input_schema));
        for argument in
            schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(JsonObject::values_mut)
        {
            if let Some(Value::String(text)) = argument.get_mut("description")
                && text.contains('{')
            {
                all.iter()
                    .for_each(|other| *text = text.replace(&format!("{{{}}}", other.operation), &other.listing.name));
            }
        }
        listing.input_schema = schema.into();
        listing
    }

    pub fn tool(&self, all: &[Self], front: &Front) -> Tool {
        (self.connect)(self.listing(all), front.clone())
    }

    pub fn step_tools(all: &[Self]) -> Vec<Arc<StepTool>> {
        all.iter().filter_map(|declaration| (declaration.as_step)(declaration.listing(all))).map(Arc::new).collect()
    }
}

pub fn tool_result(reply: &Reply<impl OperationResult + Serialize>, is_json: bool) -> CallToolResult {
    // Given both forms, some clients show the model only the JSON, so text goes alone.
    let mut result = match is_json {
        true => CallToolResult::structured(serde_json::json!(reply.json(&Model))),
        false => CallToolResult::success(vec![ContentBlock::text(reply.text(&Model).to_string())]),
    };
    result.is_error = Some(reply.error.is_some());
    result
}
