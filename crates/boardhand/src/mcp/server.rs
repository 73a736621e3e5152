//! MCP's requests, answered by the sets.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
    time::Duration,
};

use boardhand_api::text::test_progress;
use boardhand_lab::Lab;
use boardhand_link::OrLog;
use boardhand_toolset::{
    CallContext,
    arguments::{brief, suggest},
};
use hyper::http::request::Parts;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomRequest, CustomResult, ErrorCode,
        GetPromptRequestParams, GetPromptResponse, Implementation, JsonObject, ListPromptsResult,
        ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
        ProgressNotificationParam, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities, ServerConfig,
        SubscriptionFilter,
    },
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::{calls::Outcome, clients::Client, notices, registry::ToolRegistry};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

/// Over HTTP there is one for each handshake, or else for each request.
pub struct Server {
    registry: Arc<ToolRegistry>,
    telling: OnceLock<AbortOnDropHandle<()>>,
}

impl Server {
    pub fn new(registry: Arc<ToolRegistry>) -> Self {
        Self { registry, telling: OnceLock::new() }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .build();
        capabilities.logging = self.registry.sets().iter().any(|set| set.sends_log_messages()).then(JsonObject::new);
        let info = ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("boardhand", env!("CARGO_PKG_VERSION")));
        let instructions = Vec::from_iter(self.registry.sets().iter().filter_map(|set| set.instructions()));
        if instructions.is_empty() { info } else { info.with_instructions(instructions.join("\n\n")) }
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let telling = notices::tell_peer(self.registry.notices.subscribe(), context.peer);
        self.telling.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(telling)));
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        tokio::select! {
            () = notices::tell_subscriber(self.registry.notices.subscribe(), context.sink()) => {}
            () = context.cancelled() => {}
        }
        Ok(())
    }

    /// Clients set a level when they see the capability. The only messages are those that a call asks for.
    #[expect(deprecated)]
    async fn set_level(&self, _: rmcp::model::SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        Ok(())
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.registry.listed().await.into_iter().map(|tool| tool.listing).collect()))
    }

    async fn call_tool(&self, call: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self.registry.find(&call.name).await else {
            let listed = self.registry.listed().await;
            let hint = suggest(&call.name, listed.iter().map(|tool| &*tool.listing.name), "tools");
            let fault = self.registry.fault().map(|fault| format!(" This may be why: {fault}.")).unwrap_or_default();
            let message = format!("There is no tool `{}`.{fault} {hint}", brief(&call.name));
            return Err(ErrorData::invalid_params(message, None));
        };
        if let Some(how) = self.registry.how_switched_off(&call.name) {
            return Err(ErrorData::invalid_params(format!("The user has switched this tool off, {how}."), None));
        }
        let given = call.arguments.unwrap_or_default();
        let client = context.extensions.get::<Parts>().and_then(|head| head.extensions.get());
        let record =
            self.registry.site.get().map(|site| site.calls.begin(&self.registry.lab, client, &call.name, &given));
        let carried =
            CallContext { prefix: client.map(Client::prefix), observer: record.clone().map(|record| record as _) };
        // In a task of its own, so that a bug costs one call and not the server.
        let answer = AbortOnDropHandle::new(tokio::spawn(carried.run(async move { tool.call(given).await })));
        let failure = |text: String| CallToolResult::error(vec![ContentBlock::text(text)]);
        let result = tokio::select! {
            biased;
            () = context.ct.cancelled() => failure("The request was cancelled.".into()),
            result = answer => result.unwrap_or_else(|error| failure(format!("This is a bug in boardhand: {error}"))),
            never = report_progress(&context, &self.registry.lab) => never,
        };
        let outcome = match result.is_error {
            Some(true) if context.ct.is_cancelled() => Outcome::Cancelled,
            Some(true) => Outcome::Failed,
            _ => Outcome::Answered,
        };
        record.inspect(|record| record.end(outcome));
        Ok(result.into())
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        let mut prompts = Vec::new();
        for set in self.registry.sets() {
            prompts.extend(set.prompts().await);
        }
        // Of two with one name, `prompts/get` gives the first.
        let mut names = HashSet::new();
        prompts.retain(|prompt| names.insert(prompt.name.clone()));
        Ok(ListPromptsResult::with_all_items(prompts))
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, _: Context) -> Result<GetPromptResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        for set in self.registry.sets() {
            if let Some(found) = set.prompt(&request.name, &arguments).await {
                return found.map(Into::into);
            }
        }
        Err(ErrorData::invalid_params(
            format!("There is no prompt `{}`: see prompts/list.", brief(&request.name)),
            None,
        ))
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        let mut resources = Vec::new();
        for set in self.registry.sets() {
            resources.extend(set.resources().await);
        }
        Ok(ListResourcesResult::with_all_items(resources))
    }

    async fn list_resource_templates(&self, _: Page, _: Context) -> Result<ListResourceTemplatesResult, ErrorData> {
        let mut templates = Vec::new();
        for set in self.registry.sets() {
            templates.extend(set.resource_templates().await);
        }
        Ok(ListResourceTemplatesResult::with_all_items(templates))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let with_uri = |error| ErrorData { data: Some(json!({"uri": request.uri})), ..error };
        for set in self.registry.sets() {
            if let Some(found) = set.resource(&request.uri).await {
                return found.map(Into::into).map_err(with_uri);
            }
        }
        let message = format!("There is no resource `{}`: see resources/list.", brief(&request.uri));
        Err(with_uri(ErrorData::resource_not_found(message, None)))
    }

    /// A known method whose parameters do not fit arrives here too.
    async fn on_custom_request(&self, request: CustomRequest, context: Context) -> Result<CustomResult, ErrorData> {
        Err(match request.method.as_str() {
            "tools/call" => {
                ErrorData::invalid_params("tools/call takes `name`, a string, and `arguments`, an object", None)
            }
            // The revisions that name themselves in each request have no such method.
            "initialize" if context.meta.protocol_version().is_none() => {
                ErrorData::invalid_params("initialize takes `protocolVersion`, `capabilities` and `clientInfo`", None)
            }
            method => {
                let message = format!("There is no method `{}`, or its parameters do not fit.", brief(method));
                ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None)
            }
        })
    }
}

/// Counts the seconds of a wait, and the rounds of any test, for a client that has asked for progress. Never returns.
async fn report_progress<T>(context: &Context, lab: &Lab) -> T {
    if let Some(token) = context.meta.get_progress_token() {
        for seconds in 1_u32..u32::MAX {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            let progress = ProgressNotificationParam::new(token.clone(), seconds.into());
            let tests = lab.running_tests().into_iter().filter_map(|test| test.standing().run);
            let tests =
                tests.map(|run| format!("; {}: {}", run.board.as_deref().unwrap_or_default(), test_progress(&run)));
            let message = format!("waiting, {seconds} s so far{}", String::from_iter(tests));
            // A client that has gone is noticed where its input ends.
            context.peer.notify_progress(progress.with_message(message)).await.or_log("send progress");
        }
    }
    std::future::pending().await
}
