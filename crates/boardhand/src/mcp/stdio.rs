//! JSON-RPC over stdin and stdout, one message a line.
//!
//! The library's own transport is silent about malformed and oversized requests, and has no
//! batches, which revision 2025-03-26 requires.

use std::{
    collections::VecDeque,
    io::{self, BufRead, Read, Write},
    time::Duration,
};

use boardhand_lab::limits::{BATCH_REQUESTS, REQUEST_BYTES};
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ErrorCode, ServerJsonRpcMessage},
    transport::Transport,
};
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::Instant};
use tokio_util::sync::CancellationToken;

use super::jsonrpc::{check_values, error, too_long};

/// Requests that were made just before the input ended get this long for their answers.
const LAST_ANSWERS: Duration = Duration::from_millis(300);

pub struct Stdio {
    /// Each line's JSON, or the error that answers it.
    input: mpsc::Receiver<Result<Value, Value>>,
    /// Dropped once there is nothing more to say, which ends the writer.
    output: Option<std::sync::mpsc::Sender<Value>>,
    received: VecDeque<ClientJsonRpcMessage>,
    unanswered: Vec<Exchange>,
    ended_at: Option<Instant>,
    left: CancellationToken,
}

/// The requests of one line, which are answered in one line.
#[derive(Default)]
struct Exchange {
    is_batch: bool,
    ids: Vec<Value>,
    answers: Vec<Value>,
}

impl Stdio {
    /// The transport, and what tells that the client has left and has had its last answers.
    pub fn start() -> (Self, CancellationToken) {
        let left = CancellationToken::new();
        let (lines, input) = mpsc::channel(16);
        std::thread::spawn(move || {
            let mut stdin = io::stdin().lock();
            while read_line(&mut stdin).is_some_and(|line| lines.blocking_send(line).is_ok()) {}
        });
        let (output, messages) = std::sync::mpsc::channel::<Value>();
        let has_left = left.clone().drop_guard();
        std::thread::spawn(move || {
            let write = |message: Value| io::stdout().write_all(format!("{message}\n").as_bytes());
            drop((messages.into_iter().try_for_each(write), has_left));
        });
        let (received, unanswered) = Default::default();
        (Self { input, output: Some(output), received, unanswered, ended_at: None, left: left.clone() }, left)
    }

    fn write(&self, message: Value) {
        // If the writer has gone, so has the client, and that has been signalled.
        drop(self.output.as_ref().map(|output| output.send(message)));
    }

    fn accept(&mut self, line: Value) {
        let (is_batch, messages) = match line {
            Value::Array(batch) if batch.len() > BATCH_REQUESTS => {
                let message = format!("A batch holds at most {BATCH_REQUESTS} requests. Send fewer at a time.");
                return self.write(error(Value::Null, ErrorCode::INVALID_REQUEST, &message));
            }
            Value::Array(batch) if !batch.is_empty() => (true, batch),
            single => (false, vec![single]),
        };
        let mut exchange = Exchange { is_batch, ..Exchange::default() };
        for message in messages {
            let id = message.get("id").cloned();
            if message["method"] == "notifications/cancelled" {
                self.settle(&message["params"]["requestId"], None);
            }
            match (serde_json::from_value(message), id) {
                (Ok(request @ ClientJsonRpcMessage::Request(_)), Some(id)) => {
                    exchange.ids.push(id);
                    self.received.push_back(request);
                }
                (Ok(notification @ ClientJsonRpcMessage::Notification(_)), None) => {
                    self.received.push_back(notification)
                }
                // This server asks nothing, so an answer is to nobody.
                (Ok(ClientJsonRpcMessage::Response(_) | ClientJsonRpcMessage::Error(_)), _) => {}
                (_, id) => {
                    let form = r#"A request is {"jsonrpc": "2.0", "id": a number or string, "method": a string, "params": an object}."#;
                    exchange.answers.push(error(id.unwrap_or_default(), ErrorCode::INVALID_REQUEST, form));
                }
            }
        }
        self.unanswered.push(exchange);
        self.flush();
    }

    /// Request `id` has its answer, or needs none any more.
    fn settle(&mut self, id: &Value, answer: Option<Value>) {
        let Some(exchange) = self.unanswered.iter_mut().find(|exchange| exchange.ids.contains(id)) else { return };
        exchange.ids.remove(exchange.ids.iter().position(|other| other == id).unwrap_or_default());
        exchange.answers.extend(answer);
        self.flush();
    }

    fn flush(&mut self) {
        let complete: Vec<_> = self.unanswered.extract_if(.., |exchange| exchange.ids.is_empty()).collect();
        for Exchange { is_batch, answers, .. } in complete {
            match is_batch && !answers.is_empty() {
                true => self.write(answers.into()),
                false => answers.into_iter().for_each(|answer| self.write(answer)),
            }
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let sent = serde_json::to_value(message).map(|message| match message.get("id").cloned() {
            Some(id) => self.settle(&id, Some(message)),
            None => self.write(message),
        });
        std::future::ready(sent.map_err(io::Error::other))
    }

    /// The library drops this future whenever it has something to send, and then calls again.
    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while self.received.is_empty() {
            match self.input.recv().await {
                Some(Ok(line)) => self.accept(line),
                Some(Err(error)) => self.write(error),
                None => {
                    let deadline = *self.ended_at.get_or_insert_with(Instant::now) + LAST_ANSWERS;
                    if !self.unanswered.is_empty() {
                        tokio::time::sleep_until(deadline).await;
                    }
                    self.output = None;
                    // A client that no longer reads leaves the writer stuck.
                    _ = tokio::time::timeout_at(deadline + LAST_ANSWERS / 6, self.left.cancelled()).await;
                    self.left.cancel();
                    return None;
                }
            }
        }
        self.received.pop_front()
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The next line that is not blank. `None` at the end of the input.
fn read_line(input: &mut impl BufRead) -> Option<Result<Value, Value>> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        input.take(REQUEST_BYTES as u64 + 1).read_until(b'\n', &mut line).ok().filter(|length| *length > 0)?;
    }
    if line.len() > REQUEST_BYTES && !line.ends_with(b"\n") {
        let refusal = too_large(line.chain(RestOfLine(&mut *input)), &too_long(REQUEST_BYTES, "bytes"));
        input.skip_until(b'\n').ok()?;
        return Some(Err(refusal));
    }
    // PowerShell puts a byte order mark before what it pipes.
    let json = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
    if let Err(message) = check_values(json) {
        return Some(Err(too_large(json, &message)));
    }
    let malformed =
        |cause| error(Value::Null, ErrorCode::PARSE_ERROR, &format!("Not JSON: {cause}. Send one message a line."));
    Some(serde_json::from_slice(json).map_err(malformed))
}

/// Ends before the next newline, so that a request which is cut short cannot take the next one with it.
struct RestOfLine<R>(R);

impl<R: BufRead> Read for RestOfLine<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let ready = self.0.fill_buf()?;
        let length = ready.iter().take(buffer.len()).take_while(|byte| **byte != b'\n').count();
        buffer[..length].copy_from_slice(&ready[..length]);
        self.0.consume(length);
        Ok(length)
    }
}

/// The id may come last, so the whole request is read for it, and not kept.
fn too_large(request: impl Read, message: &str) -> Value {
    #[derive(serde::Deserialize)]
    struct Envelope {
        id: rmcp::model::RequestId,
    }
    let envelope = serde_json::Deserializer::from_reader(request).into_iter::<Envelope>().next();
    let id = envelope.and_then(Result::ok).map_or(Value::Null, |envelope| json!(envelope.id));
    error(id, ErrorCode::INVALID_REQUEST, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_oversized_line_never_takes_the_next_request_with_it() {
        for (end, id) in [(r#"", "id": 1}"#, json!(1)), ("", Value::Null), (r#"", "id":"#, Value::Null)] {
            let lines = format!("{{\"params\": \"{}{end}\n{{\"id\": 2}}\n", "x".repeat(REQUEST_BYTES));
            let mut input = lines.as_bytes();
            assert_eq!(read_line(&mut input).unwrap().unwrap_err()["id"], id);
            assert_eq!(read_line(&mut input), Some(Ok(json!({"id": 2}))));
        }
    }
}
