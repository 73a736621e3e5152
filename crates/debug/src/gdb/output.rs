//! Following what gdb prints: the answers to commands, and whether the target runs.

use std::sync::Arc;

use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt},
    sync::{mpsc, watch},
};

use super::mi::{self, Record, Value};

/// What is longer is taken in pieces, as text.
const MAX_LINE_BYTES: u64 = 8 << 20;
/// What a command prints beyond this is only counted.
const MAX_TEXT_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Execution {
    Disconnected,
    Running,
    /// With the fields of `*stopped`, which also tells of a program's exit.
    Stopped(Arc<Value>),
    /// gdb has exited.
    Gone,
}

impl Execution {
    pub fn follow(&mut self, record: &Record) {
        *self = match record {
            // The result comes first, and whoever awaits it must not find the last stop.
            Record::Result { class, .. } | Record::Async { class, .. } if class == "running" => Self::Running,
            Record::Async { class, fields } if class == "stopped" => Self::Stopped(Arc::new(fields.clone())),
            // A trap could not be set, and no `*stopped` follows.
            Record::Result { fields, .. } if fields.text("msg") == Some("Command aborted.") => {
                Self::Stopped(Arc::new(fields.clone()))
            }
            Record::Async { class, .. } if class == "thread-group-exited" => Self::Disconnected,
            _ => return,
        };
    }
}

pub struct Answer {
    /// `None` for gdb's last words.
    pub(super) token: Option<u64>,
    pub(super) is_error: bool,
    pub fields: Value,
    /// What has been printed since the answer before.
    pub text: String,
    pub dropped_bytes: usize,
}

/// The next line, or `None` at the end.
pub async fn line(from: &mut (impl AsyncBufRead + Unpin)) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    from.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.ok().filter(|length| *length > 0).map(|_| line)
}

pub(super) async fn follow(
    mut from: impl AsyncBufRead + Unpin,
    answers: mpsc::UnboundedSender<Answer>,
    execution: watch::Sender<Execution>,
) {
    let (mut text, mut dropped_bytes) = (String::new(), 0);
    while let Some(line) = line(&mut from).await {
        let record = mi::parse(&line);
        execution.send_if_modified(|execution| {
            let before = execution.clone();
            execution.follow(&record);
            *execution != before
        });
        match record {
            Record::Text(more) if dropped_bytes > 0 || text.len() + more.len() > MAX_TEXT_BYTES => {
                dropped_bytes += more.len();
            }
            Record::Text(more) => text += &more,
            Record::Result { token: token @ Some(_), class, fields } => {
                let (text, dropped_bytes) = (std::mem::take(&mut text), std::mem::take(&mut dropped_bytes));
                _ = answers.send(Answer { token, is_error: class == "error", fields, text, dropped_bytes });
            }
            _ => {}
        }
    }
    execution.send_replace(Execution::Gone);
    _ = answers.send(Answer { token: None, is_error: true, fields: Value::Fields(Vec::new()), text, dropped_bytes });
}
