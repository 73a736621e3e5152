//! MCP over streamable HTTP. The library speaks the protocol; this says which client is asking,
//! and adds the batches that revision 2025-03-26 requires.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use boardhand_lab::limits::{BATCH_REQUESTS, REQUEST_BYTES};
use boardhand_link::OrLog;
use futures_util::stream::select_all;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody, combinators::BoxBody};
use hyper::{
    HeaderMap, Method, Request, StatusCode,
    body::Bytes,
    header::{CONTENT_TYPE, HeaderValue},
    http::request::Parts,
};
use rmcp::{
    model::{ClientJsonRpcMessage, ErrorCode},
    transport::streamable_http_server::{
        SessionManager, StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
    },
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    ToolRegistry,
    clients::{Client, Clients, Key},
    jsonrpc,
    server::Server,
};

const NAME_CHARS: usize = 200;

pub type Response = hyper::Response<BoxBody<Bytes, Infallible>>;

pub struct Http {
    registry: Arc<ToolRegistry>,
    service: StreamableHttpService<Server, LocalSessionManager>,
    handshakes: Arc<LocalSessionManager>,
    clients: Mutex<Clients>,
}

impl Http {
    pub fn new(registry: Arc<ToolRegistry>) -> Self {
        let mut handshakes = LocalSessionManager::default();
        // An agent may rest for hours. Their number is bounded instead.
        handshakes.session_config.keep_alive = None;
        // A retry interval is sent as an empty event, which clients from before 2025-11-25 take for a broken message.
        handshakes.session_config.sse_retry = None;
        let config = StreamableHttpServerConfig::default()
            .with_sse_retry(None)
            .with_max_request_body_bytes(REQUEST_BYTES)
            .with_cancellation_token(registry.closed.child_token())
            // The site's guard has checked Host and Origin.
            .disable_allowed_hosts();
        let (handshakes, served) = (Arc::new(handshakes), registry.clone());
        let service = StreamableHttpService::new(move || Ok(Server::new(served.clone())), handshakes.clone(), config);
        Self { registry, service, handshakes, clients: Mutex::default() }
    }

    /// `name` is what the client calls itself in the URL.
    pub async fn answer(&self, mut head: Parts, body: Bytes, name: Option<String>) -> Response {
        let body = if body.starts_with("\u{feff}".as_bytes()) { body.slice(3..) } else { body };
        if let Err(message) = jsonrpc::check_values(&body) {
            return error(ErrorCode::INVALID_REQUEST, &message);
        }
        let message = match serde_json::from_slice(&body) {
            Ok(message) => message,
            Err(cause) if head.method == Method::POST => {
                return error(ErrorCode::PARSE_ERROR, &format!("Not JSON: {cause}."));
            }
            Err(_) => Value::Null,
        };
        let (handshake, is_farewell) = (handshake(&head.headers), head.method == Method::DELETE);
        let params = &message["params"];
        let info = params.get("clientInfo").unwrap_or(&params["_meta"]["io.modelcontextprotocol/clientInfo"]);
        let program = info["name"].as_str().unwrap_or("client");

        let greeted = handshake.as_ref().and_then(|key| self.clients().find(key));
        let is_stateless = greeted.is_none() && params.get("_meta").is_some() && message["method"] != "initialize";
        let client = match name.as_deref().or(is_stateless.then_some(program)) {
            Some(name) => Some(self.admit(Key::Name(name.chars().take(NAME_CHARS).collect()), name).await),
            None => greeted,
        };
        client.map(|client| head.extensions.insert(client));

        let response = match message.as_array() {
            Some(batch) => self.answer_batch(head, batch).await,
            None => self.service.handle(Request::from_parts(head, Full::new(body))).await,
        };
        if let Some(key) = self::handshake(response.headers()) {
            self.admit(key, program).await;
        } else if let Some(key) = handshake.filter(|_| is_farewell && response.status().is_success()) {
            self.clients().remove(&key).inspect(|client| self.registry.forget_callers(&client.prefix()));
        }
        response
    }

    /// All the answers come in one stream of events.
    async fn answer_batch(&self, head: Parts, batch: &[Value]) -> Response {
        let is_sound =
            |message: &Value| message["method"] != "initialize" && ClientJsonRpcMessage::deserialize(message).is_ok();
        if batch.is_empty() || batch.len() > BATCH_REQUESTS || !batch.iter().all(is_sound) {
            let form =
                format!("A batch holds 1 to {BATCH_REQUESTS} messages, and no `initialize`. None of it was run.");
            return error(ErrorCode::INVALID_REQUEST, &form);
        }
        let (mut response, mut streams) = (Response::default(), Vec::new());
        *response.status_mut() = StatusCode::ACCEPTED;
        for message in batch {
            let answer =
                self.service.handle(Request::from_parts(head.clone(), Full::<Bytes>::from(message.to_string())));
            let (head, body) = answer.await.into_parts();
            match head.status {
                StatusCode::ACCEPTED => {}
                StatusCode::OK => {
                    response = Response::from_parts(head, BoxBody::default());
                    streams.push(BodyStream::new(body));
                }
                _ => return Response::from_parts(head, body),
            }
        }
        response.map(|_| StreamBody::new(select_all(streams)).boxed())
    }

    async fn admit(&self, key: Key, name: &str) -> Client {
        let (client, displaced) = self.clients().admit(key, name);
        if let Some((key, displaced)) = displaced {
            self.registry.forget_callers(&displaced.prefix());
            if let Key::Handshake(id) = key {
                // It fails only if it has ended already.
                self.handshakes.close_session(&id).await.or_log("close a displaced client's MCP session");
            }
        }
        client
    }

    fn clients(&self) -> MutexGuard<'_, Clients> {
        self.clients.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn handshake(headers: &HeaderMap) -> Option<Key> {
    Some(Key::Handshake(headers.get("mcp-session-id")?.to_str().ok()?.into()))
}

fn error(code: ErrorCode, message: &str) -> Response {
    let body = jsonrpc::error(Value::Null, code, message);
    let mut response = Response::new(Full::from(body.to_string()).boxed());
    *response.status_mut() = StatusCode::BAD_REQUEST;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
