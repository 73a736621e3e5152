//! The user's own script tools, prompts and resources, served beside any set.

use std::sync::Arc;

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use boardhand_api::{Code, Error, Output};
use boardhand_lab::folders::{self, Catalog};
use boardhand_toolset::{
    Found, LabClient, Notice, Tool, ToolSet,
    scripts::{self, ListedTool},
};
use percent_encoding::percent_decode_str;
use rmcp::{
    ErrorData,
    model::{
        GetPromptResult, JsonObject, Prompt, PromptMessage, ReadResourceResult, Resource, ResourceContents,
        ResourceTemplate, Role,
    },
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::native::tool_result;

pub struct Folders {
    pub client: LabClient,
    pub is_json: bool,
    /// `false` if another set serves the list of scripts, under its own rules.
    pub serves_scripts: bool,
}

impl Folders {
    /// A list that is broken is as good as empty; [`Self::warn`] tells why.
    fn entries<T: DeserializeOwned>(&self, catalog: Catalog) -> Vec<T> {
        folders::catalog(&self.client.lab, catalog).ok().flatten().unwrap_or_default()
    }

    fn warn(&self, catalog: Catalog) {
        let lab = &self.client.lab;
        let error = match catalog {
            Catalog::Tools => folders::catalog::<ListedTool>(lab, catalog).err(),
            Catalog::Prompts => folders::catalog::<Prompt>(lab, catalog).err(),
            Catalog::Resources => folders::catalog::<Resource>(lab, catalog).err(),
            Catalog::ResourceTemplates => folders::catalog::<ResourceTemplate>(lab, catalog).err(),
        };
        error.inspect(|error| crate::stderr::tell(format_args!("boardhand: {}", error.message)));
    }

    fn script(self: &Arc<Self>, ListedTool(listing): ListedTool) -> Tool {
        let (folders, name) = (self.clone(), listing.name.clone());
        Tool::new(listing, move |given| {
            let (folders, name) = (folders.clone(), name.clone());
            async move {
                let mut reply = scripts::run(&folders.client, &name, given).await;
                let script = &mut reply.result;
                let block = script.streams.as_ref().and_then(|streams| scripts::content(&streams.stdout));
                if block.is_some() {
                    script.output = Output::default();
                }
                let saved = script
                    .saved_to
                    .as_ref()
                    .filter(|_| script.output.omitted.is_some() || script.output.text.is_none());
                let note = saved.map(|path| format!("The whole output is in {path}."));
                let mut result = tool_result(&reply.with_notes(note), folders.is_json);
                result.content.extend(block);
                result
            }
        })
    }

    fn render(&self, prompt: Prompt, given: &JsonObject) -> Result<GetPromptResult, Error> {
        let mut required = prompt.arguments.iter().flatten().filter(|argument| argument.required == Some(true));
        if let Some(missing) = required.find(|argument| given.get(&argument.name).is_none_or(Value::is_null)) {
            return Err(Error::invalid(format!("missing argument `{}`", missing.name)));
        }
        let values = given.iter().filter(|(_, value)| !value.is_null());
        let values = values.map(|(name, value)| (name.clone(), scripts::plain(value))).collect();
        let text = folders::prompt_text(&self.client.lab, &prompt.name, &values)?;
        let mut result = GetPromptResult::new(vec![PromptMessage::new_text(Role::Assistant, text)]);
        result.description = prompt.description;
        Ok(result)
    }
}

#[async_trait]
impl ToolSet for Folders {
    fn tools(self: Arc<Self>) -> Vec<Tool> {
        Vec::new()
    }

    async fn changing_tools(self: Arc<Self>) -> Vec<Tool> {
        // The list may also name an older set's tools.
        let is_script =
            |ListedTool(listing): &ListedTool| self.serves_scripts && !boardhand_compat::is_built_in(&listing.name);
        self.entries(Catalog::Tools).into_iter().filter(is_script).map(|entry| self.script(entry)).collect()
    }

    async fn prompts(&self) -> Vec<Prompt> {
        self.entries(Catalog::Prompts)
    }

    async fn prompt(&self, name: &str, arguments: &JsonObject) -> Found<GetPromptResult> {
        let prompt = self.prompts().await.into_iter().find(|prompt| prompt.name == name)?;
        Some(self.render(prompt, arguments).map_err(|error| ErrorData::invalid_params(error.message, None)))
    }

    async fn resources(&self) -> Vec<Resource> {
        self.entries(Catalog::Resources)
    }

    async fn resource_templates(&self) -> Vec<ResourceTemplate> {
        self.entries(Catalog::ResourceTemplates)
    }

    async fn resource(&self, uri: &str) -> Found<ReadResourceResult> {
        let path = percent_decode_str(uri.strip_prefix("file://")?.trim_start_matches('/')).decode_utf8_lossy();
        let listed = self.resources().await.into_iter().find(|resource| resource.uri == uri);
        let (is_listed, mime_type) = (listed.is_some(), listed.and_then(|resource| resource.mime_type));
        let (uri, meta) = (uri.to_owned(), None);
        let contents = match folders::resource(&self.client.lab, &path) {
            Ok(Ok(text)) => ResourceContents::TextResourceContents { uri, mime_type, text, meta },
            Ok(Err(bytes)) => {
                ResourceContents::BlobResourceContents { uri, mime_type, blob: BASE64_STANDARD.encode(bytes), meta }
            }
            Err(error) if error.code == Code::NotFound && !is_listed => return None,
            Err(error) => return Some(Err(ErrorData::resource_not_found(error.message, None))),
        };
        Some(Ok(ReadResourceResult::new(vec![contents])))
    }

    async fn attend(self: Arc<Self>) {
        let mut changes = folders::watch_catalogs(&self.client.lab);
        Catalog::ALL.into_iter().for_each(|catalog| self.warn(catalog));
        while let Some(catalog) = changes.recv().await {
            self.warn(catalog);
            self.client.announce(match catalog {
                Catalog::Tools => Notice::ToolsChanged,
                Catalog::Prompts => Notice::PromptsChanged,
                Catalog::Resources | Catalog::ResourceTemplates => Notice::ResourcesChanged,
            });
        }
    }
}
