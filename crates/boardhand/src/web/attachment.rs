//! A person's attachment at a session, from the page's terminal.

use std::sync::Arc;

use boardhand_lab::{limits::SEND_BYTES, person::attach::attach};
use boardhand_session::ViewUpdate;
use hyper::http::request::Parts;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;

use super::{
    message::{Refusal, Response},
    site::Site,
    socket::{Socket, upgrade},
};

const HISTORY_BYTES: u64 = 256 * 1024;
/// So many pieces of output may be on their way. A browser would buffer any number, and drown.
const UNDRAWN: usize = 32;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Gesture {
    Keys {
        text: String,
    },
    Take,
    GiveBack,
    /// The page has drawn one more piece of output.
    Drawn,
}

impl Site {
    pub async fn attachment(self: Arc<Self>, head: Parts) -> Result<Response, Refusal> {
        let session = self.named_session(&head.uri).await?;
        let (attachment, mut view) =
            attach(&self.client.lab, &self.client.caller, Some(&session), HISTORY_BYTES).await?;
        let site = self.clone();
        upgrade(&self, head, |Socket { to_page, mut from_page }| async move {
            let room = Semaphore::new(UNDRAWN);
            let showing = async {
                loop {
                    let place = room.acquire().await.ok()?;
                    let Some(update) = view.next().await else {
                        return to_page.send(json!({"type": "closed"})).await.ok();
                    };
                    if matches!(update, ViewUpdate::Output { .. }) {
                        place.forget();
                    }
                    to_page.send(json!(update)).await.ok()?;
                }
            };
            let listening = async {
                loop {
                    let refusal = match serde_json::from_value(from_page.recv().await?) {
                        Ok(Gesture::Drawn) => {
                            room.add_permits((room.available_permits() < UNDRAWN).into());
                            continue;
                        }
                        Ok(Gesture::GiveBack) => {
                            attachment.give_back();
                            continue;
                        }
                        Ok(Gesture::Keys { text }) if text.len() > SEND_BYTES => {
                            Some(format!("nothing was typed: the limit is {SEND_BYTES} bytes at a time"))
                        }
                        Ok(Gesture::Keys { text }) => {
                            site.may_act().await.map(|()| attachment.press(text.as_bytes())).err().map(|it| it.message)
                        }
                        Ok(Gesture::Take) => {
                            site.may_act().await.map(|()| attachment.take()).err().map(|it| it.message)
                        }
                        Err(error) => Some(format!("a message does not fit: {error:.200}")),
                    };
                    if let Some(text) = refusal {
                        to_page.send(json!(ViewUpdate::Notice { text })).await.ok()?;
                    }
                }
            };
            tokio::select! {
                ended = showing => ended,
                ended = listening => ended,
            }
        })
    }
}
