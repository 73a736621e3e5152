//! As much of gRPC as the coordinator uses: no TLS and no compression. An error is a clause.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::{
    RecvStream, SendStream,
    client::{Builder, ResponseFuture, SendRequest},
};
use http::{HeaderMap, Request};
use percent_encoding::percent_decode;
use prost::Message;
use tokio::{net::TcpStream, task::JoinSet};

/// A flag for compression, and the length.
const PREFIX_BYTES: usize = 5;
/// What labgrid's own client takes.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// Far more than one stream's, so that a stream which is not being read holds up no other.
const CONNECTION_WINDOW: u32 = 1 << 20;

type Result<T> = std::result::Result<T, String>;

pub struct Channel {
    requests: SendRequest<Bytes>,
    service: String,
    _connection: JoinSet<()>,
}

pub struct GrpcCall {
    outgoing: SendStream<Bytes>,
    response: ResponseFuture,
    incoming: Option<RecvStream>,
    received: BytesMut,
}

impl Channel {
    pub async fn new(socket: TcpStream, service: &str) -> Result<Self> {
        let service = format!("http://{}/{service}", socket.peer_addr().map_err(clause)?);
        let handshake = Builder::new().initial_connection_window_size(CONNECTION_WINDOW).handshake(socket);
        let (requests, connection) = handshake.await.map_err(clause)?;
        // Its error reaches every call.
        Ok(Self { requests, service, _connection: JoinSet::from_iter([async { drop(connection.await) }]) })
    }

    pub async fn start(&self, method: &str) -> Result<GrpcCall> {
        let request = Request::post(format!("{}/{method}", self.service));
        let request = request.header("content-type", "application/grpc").header("te", "trailers").body(());
        let mut requests = self.requests.clone().ready().await.map_err(clause)?;
        let (response, outgoing) = requests.send_request(request.map_err(clause)?, false).map_err(clause)?;
        Ok(GrpcCall { outgoing, response, incoming: None, received: BytesMut::new() })
    }

    pub async fn ask<Answer: Message + Default>(&self, method: &str, question: &impl Message) -> Result<Answer> {
        let mut call = self.start(method).await?;
        call.outgoing.send_data(frame(question), true).map_err(clause)?;
        let answer = call.receive().await?;
        // The status comes last.
        while call.receive::<()>().await?.is_some() {}
        answer.ok_or_else(|| format!("{method} got no answer"))
    }
}

impl GrpcCall {
    pub fn send(&mut self, message: &impl Message) -> Result<()> {
        self.outgoing.send_data(frame(message), false).map_err(clause)
    }

    /// `None` at a successful end.
    pub async fn receive<T: Message + Default>(&mut self) -> Result<Option<T>> {
        let incoming = match &mut self.incoming {
            Some(incoming) => incoming,
            none => {
                let (head, body) = (&mut self.response).await.map_err(clause)?.into_parts();
                if !head.status.is_success() {
                    return Err(format!("it answers with HTTP status {}", head.status));
                }
                check_status(&head.headers)?;
                none.insert(body)
            }
        };
        loop {
            if let Some(message) = unframe(&mut self.received)? {
                return T::decode(message).map(Some).map_err(clause);
            }
            let Some(data) = incoming.data().await.transpose().map_err(clause)? else {
                return check_status(&incoming.trailers().await.map_err(clause)?.unwrap_or_default()).map(|()| None);
            };
            incoming.flow_control().release_capacity(data.len()).map_err(clause)?;
            self.received.put(data);
        }
    }
}

fn frame(message: &impl Message) -> Bytes {
    let body = message.encode_to_vec();
    [&[0], &(body.len() as u32).to_be_bytes()[..], &body].concat().into()
}

/// Takes the first message off, if it is whole.
fn unframe(received: &mut BytesMut) -> Result<Option<Bytes>> {
    let Some(&[is_compressed, ref length @ ..]) = received.first_chunk::<PREFIX_BYTES>() else { return Ok(None) };
    let length = u32::from_be_bytes(*length) as usize;
    if is_compressed != 0 || length > MAX_MESSAGE_BYTES {
        return Err("a message is compressed, or longer than 4 MiB".into());
    }
    Ok((received.len() >= PREFIX_BYTES + length).then(|| {
        received.advance(PREFIX_BYTES);
        received.split_to(length).freeze()
    }))
}

fn check_status(headers: &HeaderMap) -> Result<()> {
    match (headers.get("grpc-status").filter(|status| *status != "0"), headers.get("grpc-message")) {
        (None, _) => Ok(()),
        (Some(_), Some(message)) => Err(format!("{:.300}", percent_decode(message.as_bytes()).decode_utf8_lossy())),
        (Some(status), None) => Err(format!("it answers with gRPC status {status:?}")),
    }
}

fn clause(error: impl ToString) -> String {
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_found_wherever_the_bytes_are_split() {
        let words = ["first", "", "third"].map(String::from);
        let (mut received, mut found) = (BytesMut::new(), Vec::new());
        for byte in words.iter().flat_map(frame) {
            received.put_u8(byte);
            found.extend(unframe(&mut received).unwrap().map(|message| String::decode(message).unwrap()));
        }
        assert_eq!(found, words);
    }

    #[test]
    fn an_overlong_message_is_refused_at_its_start() {
        assert!(unframe(&mut BytesMut::from(&[0, 0, 0x40, 0, 1][..])).is_err());
    }
}
