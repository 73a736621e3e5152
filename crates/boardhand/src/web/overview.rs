//! The lists that the page keeps on show: boards, sessions, alerts and calls.

use std::{sync::Arc, time::Duration};

use boardhand_lab::ops::list::{ListKind, SessionInfo};
use hyper::http::request::Parts;
use serde_json::{Map, Value, json};

use super::{
    message::{Refusal, Response},
    site::Site,
    socket::{Socket, upgrade},
    wording::Page,
};

/// The lab is looked at, not listened to, so that a page can neither hold it up nor fall behind.
const LOOK_INTERVAL: Duration = Duration::from_millis(300);
const MAX_ALERTS: usize = 200;

impl Site {
    /// Each message holds the lists that have changed, whole.
    pub fn overview(self: Arc<Self>, head: Parts) -> Result<Response, Refusal> {
        let site = self.clone();
        upgrade(&self, head, |Socket { to_page, .. }| async move {
            let mut shown = Map::new();
            loop {
                let mut news = site.lists().await;
                news.retain(|name, list| shown.get(name) != Some(list));
                shown.extend(news.clone());
                if !news.is_empty() && to_page.send(news.into()).await.is_err() {
                    return;
                }
                tokio::time::sleep(LOOK_INTERVAL).await;
            }
        })
    }

    async fn lists(&self) -> Map<String, Value> {
        // It would change with every byte.
        let steady = |info| SessionInfo { unread_bytes: 0, ..info };
        let (alerts, more_alerts) = self.registry.lab.latest_alerts(MAX_ALERTS);
        let config = self.list(ListKind::Boards).await;
        let lists = [
            ("boards", json!(config.result.boards)),
            ("config_error", json!(config.error.as_ref().map(|error| error.json(&Page)))),
            ("sessions", json!(self.sessions().await.into_iter().map(steady).collect::<Vec<_>>())),
            ("alerts", json!(alerts)),
            ("more_alerts", json!(more_alerts)),
            ("calls", json!(self.registry.site.get().map(|site| site.calls.latest()).unwrap_or_default())),
        ];
        lists.into_iter().map(|(name, list)| (name.to_owned(), list)).collect()
    }
}
