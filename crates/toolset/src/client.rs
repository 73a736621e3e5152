//! How a set of tools reaches the lab, and its MCP client.

use std::{pin::Pin, sync::Arc};

use boardhand_api::{Code, Error, OperationResult, Reply};
use boardhand_lab::{Caller, Lab, Operation};
use tokio::sync::{broadcast, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::call_context::CallContext;

#[derive(Clone)]
pub struct LabClient {
    pub lab: Arc<Lab>,
    pub caller: Arc<Caller>,
    notices: broadcast::Sender<Notice>,
}

/// What an MCP client is told unasked.
#[derive(Clone)]
pub enum Notice {
    ToolsChanged,
    PromptsChanged,
    ResourcesChanged,
    /// `level` is one of MCP's words for it.
    Log {
        level: String,
        message: String,
    },
}

impl LabClient {
    pub fn new(lab: Arc<Lab>, caller: Caller, notices: broadcast::Sender<Notice>) -> Self {
        Self { lab, caller: Arc::new(caller), notices }
    }

    /// The same client with another caller.
    pub fn with_caller(&self, change: impl FnOnce(Caller) -> Caller) -> Self {
        Self { caller: Arc::new(change(Caller::clone(&self.caller))), ..self.clone() }
    }

    pub async fn call<O: Operation>(&self, operation: O) -> Reply<O::Output> {
        let context = CallContext::current();
        if let Some((observer, command)) = context.observer.as_ref().zip(operation.command()) {
            observer.runs(command);
        }
        let (lab, caller) = (self.lab.clone(), context.caller(&self.caller));
        let (sender, reply) = oneshot::channel();
        let ended = isolated(Box::pin(async move { _ = sender.send(lab.call(&caller, operation).await) })).await;
        let reply = reply.await.unwrap_or_else(|_| Error::new(Code::Internal, ended.err().unwrap_or_default()).into());
        if let Some(observer) = context.observer {
            observer.replied(reply.session.as_deref(), reply.status, reply.result.exit_code(), reply.error.as_ref());
        }
        reply
    }

    pub fn announce(&self, notice: Notice) {
        // It fails only if no client listens.
        _ = self.notices.send(notice);
    }
}

/// In a task of its own, so that a bug costs one call and not the server. One kind of task serves
/// every operation, since each kind adds much code.
async fn isolated(work: Pin<Box<dyn Future<Output = ()> + Send>>) -> Result<(), String> {
    AbortOnDropHandle::new(tokio::spawn(work)).await.map_err(|error| error.to_string())
}
