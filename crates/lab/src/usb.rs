//! This machine's USB devices, as events.

use boardhand_api::{Code, Error};
use boardhand_link::UsbWatch;
use tokio::sync::OnceCell;

use crate::lab::Lab;

#[derive(Default)]
struct Started(OnceCell<Result<(), Error>>);

/// Makes an event of each USB device that is plugged or unplugged after this returns, or tells
/// why this system cannot. Only the first call does any work.
pub async fn watch_usb(lab: &Lab) -> Result<(), Error> {
    let start = async || {
        let (mut watch, feed) = (ask_system(UsbWatch::start).await??, lab.feed.clone());
        tokio::spawn(async move {
            while let Some(change) = watch.next().await {
                feed.post_usb(change);
            }
        });
        Ok(())
    };
    lab.extensions.get::<Started>().0.get_or_init(start).await.clone()
}

/// Why there are no such events, once [`watch_usb`] has found that out.
pub(crate) fn obstacle(lab: &Lab) -> Option<Error> {
    lab.extensions.get::<Started>().0.get()?.clone().err()
}

/// A driver can take seconds to answer, and capture must go on meanwhile.
pub(crate) async fn ask_system<T: Send + 'static>(question: fn() -> T) -> Result<T, Error> {
    let answer = tokio::task::spawn_blocking(question).await;
    answer.map_err(|error| Error::new(Code::Internal, format!("asking the system for its devices failed: {error}")))
}
