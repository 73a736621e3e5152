//! Connections, and where each request goes.

use std::{convert::Infallible, net::IpAddr, sync::Arc, time::Duration};

use boardhand_api::{Code, Error};
use boardhand_toolset::LabClient;
use hyper::{
    Request, StatusCode,
    body::Incoming,
    header::{HeaderValue, LOCATION},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    task::JoinSet,
};

use super::{
    assets,
    guard::Guard,
    message::{self, Refusal, Response},
};
use crate::mcp::{Http, ToolRegistry};

/// Further ones wait their turn. One that sends no request for 30 s is closed.
const MAX_CONNECTIONS: usize = 256;
const MAX_SOCKETS: usize = 64;
/// Accepting fails at once for as long as the process has no descriptor left.
const ACCEPT_AGAIN: Duration = Duration::from_millis(100);

const HEADERS: [(&str, &str); 5] = [
    // xterm.js writes style elements. Nothing that a style could load is allowed.
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    // The URL holds the token. With `no-referrer`, some browsers would call our own page's origin `null`.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub struct Site {
    pub registry: Arc<ToolRegistry>,
    pub client: LabClient,
    pub sockets: Arc<Semaphore>,
    guard: Guard,
    mcp: Option<Http>,
}

impl Site {
    pub fn new(registry: Arc<ToolRegistry>, guard: Guard, serves_mcp: bool) -> Self {
        let (client, mcp) = (registry.observer("web"), serves_mcp.then(|| Http::new(registry.clone())));
        Self { registry, client, sockets: Arc::new(Semaphore::new(MAX_SOCKETS)), guard, mcp }
    }

    /// Dropping the future ends every connection.
    pub async fn accept(self: Arc<Self>, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(self.clone().converse(stream))),
                    Err(_) => tokio::time::sleep(ACCEPT_AGAIN).await,
                },
            }
        }
    }

    async fn converse(self: Arc<Self>, stream: TcpStream) -> Option<()> {
        let local = stream.set_nodelay(true).and_then(|()| stream.local_addr()).ok()?.ip();
        let service = service_fn(move |request| self.clone().answer(request, local));
        let connection = http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service);
        connection.with_upgrades().await.ok()
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>, local: IpAddr) -> Result<Response, Infallible> {
        let mut response = self.route(request, local).await.unwrap_or_else(Refusal::into_response);
        for (name, value) in HEADERS {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        Ok(response)
    }

    async fn route(self: Arc<Self>, request: Request<Incoming>, local: IpAddr) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let path = self.guard.admit(&head, local)?.to_owned();
        if let Some(mcp) = self.mcp.as_ref().filter(|_| path.trim_end_matches('/') == "/mcp") {
            let name = message::parameter(&head.uri, "client");
            return Ok(mcp.answer(head, message::read(body).await?, name).await);
        }
        let missing = || {
            let hint = "The console is at /, its tools at /api/tools, and the MCP of `boardhand serve` at /mcp.";
            Error::new(Code::NotFound, format!("there is nothing here for {:.20}", head.method.as_str()))
                .with_hint(hint)
        };
        match (head.method.as_str(), path.as_str()) {
            ("GET", "") => Ok(redirect(&format!("{}/", head.uri.path()))),
            ("GET", "/api/tools") => Ok(self.tools().await),
            ("POST", "/api/tools") => self.switch(message::read_json(body).await?).await,
            ("POST", "/api/open") => self.open(message::read_json(body).await?).await,
            ("GET", "/api/log") => self.log(&head.uri).await,
            ("GET", "/api/boots") => self.boots(&head.uri).await,
            ("GET", "/api/overview") => self.overview(head),
            ("GET", "/api/seat") => self.attachment(head).await,
            ("GET" | "HEAD", path) => Ok(assets::named(path).ok_or_else(missing)?),
            _ => Err(missing().into()),
        }
    }
}

/// The page names its files relatively, so that they inherit the token. That takes a closing slash.
fn redirect(path: &str) -> Response {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::TEMPORARY_REDIRECT;
    response.headers_mut().extend(HeaderValue::from_str(path).map(|path| (LOCATION, path)));
    response
}
