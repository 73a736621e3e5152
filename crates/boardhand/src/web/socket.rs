//! A WebSocket of JSON messages, which ends when its page has stopped answering.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use boardhand_api::{Code, Error};
use boardhand_lab::limits::REQUEST_BYTES;
use futures_util::{SinkExt, StreamExt};
use hyper::{
    Request, StatusCode,
    header::{CONNECTION, HeaderValue, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE},
    http::request::Parts,
    upgrade::Upgraded,
};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use sha1::{Digest, Sha1};
use tokio::{sync::mpsc, time::timeout};
use tokio_websockets::{Limits, Message, ServerBuilder};

use super::{
    message::{Refusal, Response},
    site::Site,
};

/// From RFC 6455.
const ACCEPT_SALT: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
const PING_INTERVAL: Duration = Duration::from_secs(10);
/// A browser answers pings by itself. One that is this silent is dead, and must not keep a console taken.
const SILENCE_LIMIT: Duration = Duration::from_secs(45);

/// Each holds one message, so a page that is slow makes its own sender wait, and nobody else.
pub struct Socket {
    pub to_page: mpsc::Sender<Value>,
    pub from_page: mpsc::Receiver<Value>,
}

/// Agrees to the upgrade. `serve` is dropped when the page has gone.
pub fn upgrade<F: Future + Send>(
    site: &Site,
    head: Parts,
    serve: impl FnOnce(Socket) -> F + Send + 'static,
) -> Result<Response, Refusal> {
    let has = |name, value: &str| {
        head.headers.get(name).is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(value.as_bytes()))
    };
    let key = head.headers.get(SEC_WEBSOCKET_KEY);
    let key = key.filter(|_| has(UPGRADE, "websocket") && has(SEC_WEBSOCKET_VERSION, "13"));
    let key = key.ok_or_else(|| Refusal(StatusCode::UPGRADE_REQUIRED, Error::invalid("this is a WebSocket")))?;
    let accept = BASE64_STANDARD.encode(Sha1::new().chain_update(key).chain_update(ACCEPT_SALT).finalize());
    let place = site.sockets.clone().try_acquire_owned().map_err(|_| {
        let error = Error::new(Code::LimitExceeded, "too many pages are open").with_hint("Close some.");
        Refusal(StatusCode::SERVICE_UNAVAILABLE, error)
    })?;

    let upgrading = hyper::upgrade::on(Request::from_parts(head, ()));
    tokio::spawn(site.registry.closed.clone().run_until_cancelled_owned(async move {
        let (_place, stream) = (place, upgrading.await.ok()?);
        let ((to_page, outgoing), (incoming, from_page)) = (mpsc::channel(1), mpsc::channel(1));
        // Its end closes the channel, so that its last message is still sent.
        let serving = async {
            serve(Socket { to_page, from_page }).await;
            std::future::pending().await
        };
        tokio::select! {
            ended = carry(stream, outgoing, incoming) => ended,
            never = serving => never,
        }
    }));

    let mut response = Response::default();
    *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
    let headers = [(CONNECTION, "upgrade"), (UPGRADE, "websocket"), (SEC_WEBSOCKET_ACCEPT, &accept)];
    let headers = headers.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::from_str(value).ok()?)));
    response.headers_mut().extend(headers);
    Ok(response)
}

/// Each direction goes on while the other waits: a page that is behind can still send Ctrl-C.
async fn carry(stream: Upgraded, mut outgoing: mpsc::Receiver<Value>, incoming: mpsc::Sender<Value>) -> Option<()> {
    let limits = Limits::default().max_payload_len(Some(REQUEST_BYTES));
    let (mut sink, mut source) = ServerBuilder::new().limits(limits).serve(TokioIo::new(stream)).split();
    let sending = async {
        let mut pings = tokio::time::interval(PING_INTERVAL);
        loop {
            let message = tokio::select! {
                _ = pings.tick() => Message::ping(""),
                value = outgoing.recv() => match value {
                    Some(value) => Message::text(value.to_string()),
                    None => return sink.close().await.ok(),
                },
            };
            sink.send(message).await.ok()?;
        }
    };
    let receiving = async {
        loop {
            let message = timeout(SILENCE_LIMIT, source.next()).await.ok()??.ok()?;
            if let Some(value) = message.as_text().and_then(|text| serde_json::from_str(text).ok()) {
                // The serve may be stuck on an answer that the page does not read.
                _ = timeout(SILENCE_LIMIT, incoming.send(value)).await.ok()?;
            }
        }
    };
    tokio::select! {
        ended = sending => ended,
        ended = receiving => ended,
    }
}
