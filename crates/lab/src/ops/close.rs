//! Closing sessions.

use std::sync::Arc;

use async_trait::async_trait;
use boardhand_api::{Error, Reply, Status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    context::Context,
    links,
    operation::Operation,
    registry::{Entry, Open},
    sessions,
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Close {
    /// Or a board, for all of its sessions.
    pub session: Option<String>,
    /// Close every session.
    pub all: Option<bool>,
}

#[async_trait]
impl Operation for Close {
    const NAME: &'static str = "close";
    type Output = ();

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<()>, Error> {
        let Self { session, all } = self;
        let registry = &cx.lab.registry;
        let named = session.as_deref().and_then(|name| registry.named(name));
        let entries = match (named, session.as_deref()) {
            _ if all == Some(true) => registry.entries(),
            (Some(entry), _) => vec![entry],
            (None, Some("all")) if cx.config.board("all").is_none() => registry.entries(),
            (None, name) => {
                let origin = links::origin(cx, sessions::target(cx, name)?, &Open::default());
                let is_whole_board = name.is_none() || name == origin.board();
                let is_meant = |entry: &Arc<Entry>| match origin.board() {
                    Some(board) if is_whole_board => entry.origin.board() == Some(board),
                    _ => entry.origin.identity == origin.identity,
                };
                registry.entries().into_iter().filter(is_meant).collect()
            }
        };
        entries.iter().try_for_each(|entry| cx.lab.tests.check_free(cx.caller, &entry.origin.keys()))?;
        let names: Vec<_> = entries.iter().map(|entry| entry.session().name().to_owned()).collect();
        if let [entry] = entries.as_slice() {
            cx.select(entry.clone());
        }
        registry.close(entries).await;
        let note = if names.is_empty() { "Nothing was open.".into() } else { format!("Closed {}.", names.join(", ")) };
        Ok(Reply::of(Status::Closed).note(note).with_notes(cx.lab.await_releases().await))
    }
}
