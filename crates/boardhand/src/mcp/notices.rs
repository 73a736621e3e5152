//! Passing on what the sets announce. Up to revision 2025-11-25 a client gets all of it; later
//! ones subscribe.

use boardhand_toolset::Notice;
use rmcp::{
    Peer, RoleServer,
    model::{CustomNotification, ServerNotification},
    service::SubscriptionSink,
};
use serde_json::json;
use tokio::sync::broadcast::{Receiver, error::RecvError};

pub async fn tell_peer(mut notices: Receiver<Notice>, peer: Peer<RoleServer>) {
    while let Some(notice) = next(&mut notices).await {
        let sent = match notice {
            Notice::ToolsChanged => peer.notify_tool_list_changed().await,
            Notice::PromptsChanged => peer.notify_prompt_list_changed().await,
            Notice::ResourcesChanged => peer.notify_resource_list_changed().await,
            Notice::Log { level, message } => {
                let params = json!({"level": level, "logger": "boardhand", "data": message});
                let message = CustomNotification::new("notifications/message", Some(params));
                peer.send_notification(ServerNotification::CustomNotification(message)).await
            }
        };
        if sent.is_err() {
            return;
        }
    }
}

pub async fn tell_subscriber(mut notices: Receiver<Notice>, sink: &SubscriptionSink) {
    while let Some(notice) = next(&mut notices).await {
        // The sink refuses what the client did not ask for.
        drop(match notice {
            Notice::ToolsChanged => sink.notify_tool_list_changed().await,
            Notice::PromptsChanged => sink.notify_prompt_list_changed().await,
            Notice::ResourcesChanged => sink.notify_resource_list_changed().await,
            Notice::Log { .. } => Ok(()),
        });
    }
}

async fn next(notices: &mut Receiver<Notice>) -> Option<Notice> {
    loop {
        match notices.recv().await {
            Ok(notice) => return Some(notice),
            Err(RecvError::Lagged(_)) => {}
            Err(RecvError::Closed) => return None,
        }
    }
}
