//! What the page asks for, one request at a time.

use boardhand_api::{Code, Error, Reply};
use boardhand_lab::{
    Operation,
    ops::{
        boots::Boots,
        list::{List, ListKind, ListResult, SessionInfo},
        open::Open,
        read::Read,
    },
};
use hyper::Uri;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    message::{Refusal, Response, parameter, with_json},
    site::Site,
    wording::Page,
};

#[derive(Deserialize)]
pub struct Switching {
    name: String,
    enabled: bool,
}

#[derive(Deserialize)]
pub struct Opening {
    target: String,
}

impl Site {
    pub async fn tools(&self) -> Response {
        with_json(&json!({"platform": std::env::consts::OS, "tools": self.registry.switches().await}))
    }

    pub async fn switch(&self, Switching { name, enabled }: Switching) -> Result<Response, Refusal> {
        self.registry.switch(&name, enabled).await?;
        Ok(self.tools().await)
    }

    pub async fn open(&self, Opening { target }: Opening) -> Result<Response, Refusal> {
        self.may_act().await?;
        self.pass_on(Open { target: Some(target), ..Open::default() }).await
    }

    pub async fn log(&self, uri: &Uri) -> Result<Response, Refusal> {
        let (cursor, max_chars) = (number(uri, "cursor")?.or(Some(0)), number(uri, "max_chars")?);
        let session = Some(self.named_session(uri).await?);
        self.pass_on(Read { session, cursor, max_chars, ..Read::default() }).await
    }

    pub async fn boots(&self, uri: &Uri) -> Result<Response, Refusal> {
        self.pass_on(Boots { session: Some(self.named_session(uri).await?), ..Boots::default() }).await
    }

    pub async fn list(&self, kind: ListKind) -> Reply<ListResult> {
        self.client.call(List { kind: Some(kind), session: None }).await
    }

    pub async fn sessions(&self) -> Vec<SessionInfo> {
        self.list(ListKind::Sessions).await.result.sessions.unwrap_or_default()
    }

    /// Only one that exists: the lab would take any other name for a target, and open it.
    pub async fn named_session(&self, uri: &Uri) -> Result<String, Error> {
        let name = parameter(uri, "session").ok_or_else(|| Error::invalid("`session` is missing"))?;
        match self.sessions().await.iter().any(|info| info.session == name) {
            true => Ok(name),
            false => Err(Error::new(Code::UnknownSession, format!("there is no session `{name:.80}`"))),
        }
    }

    /// Otherwise the token would get an agent round the config.
    pub async fn may_act(&self) -> Result<(), Error> {
        let refusal = || {
            Error::new(Code::NotAllowed, "this console only watches, since the agent has no tool that sends raw input")
                .with_hint("Leave console_send on in the config, or use boardhand attach.")
        };
        self.registry.lets_agent_type().await.then_some(()).ok_or_else(refusal)
    }

    async fn pass_on(&self, operation: impl Operation<Output: Serialize>) -> Result<Response, Refusal> {
        let mut reply = self.client.call(operation).await;
        reply.error.take().map_or_else(|| Ok(with_json(&json!(reply.json(&Page)))), |error| Err(error.into()))
    }
}

fn number<T: std::str::FromStr>(uri: &Uri, name: &str) -> Result<Option<T>, Error> {
    let parse = |text: String| text.parse().map_err(|_| Error::invalid(format!("`{name}` is no usable number")));
    parameter(uri, name).map(parse).transpose()
}
