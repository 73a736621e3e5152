//! What goes with one call of a tool, unseen by the tool, to each operation that it asks for.

use std::sync::Arc;

use boardhand_api::{Error, Status};
use boardhand_lab::Caller;

tokio::task_local! {
    static CURRENT: CallContext;
}

#[derive(Clone, Default)]
pub struct CallContext {
    /// What the names of this client's callers start with. Stdio has only one client, and so no prefix.
    pub prefix: Option<String>,
    pub observer: Option<Arc<dyn CallObserver>>,
}

/// Follows a call for the web console.
pub trait CallObserver: Send + Sync {
    fn runs(&self, command: &str);

    fn replied(&self, session: Option<&str>, status: Option<Status>, exit_code: Option<i32>, error: Option<&Error>);
}

impl CallContext {
    pub(crate) fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    pub async fn run<T>(self, work: impl Future<Output = T>) -> T {
        CURRENT.scope(self, work).await
    }

    /// A set's caller, as the client of this call.
    pub(crate) fn caller(&self, caller: &Arc<Caller>) -> Arc<Caller> {
        let named = |prefix| Arc::new(Caller { name: format!("{prefix}{}", caller.name), ..Caller::clone(caller) });
        self.prefix.as_ref().map_or(caller.clone(), named)
    }
}
