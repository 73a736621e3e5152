//! Steps that the tests share.

use std::{sync::Arc, time::Duration};

use boardhand_link::{Controls, Ending, Endpoint, Link, LinkError};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

/// Turns a hang into a failure. A test that is the first to need the QEMU board also builds it in this time.
pub async fn within_limit<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(300), work).await.expect("it hangs")
}

/// Polls, for what no event tells of.
pub async fn eventually(mut holds: impl FnMut() -> bool) {
    let polling = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    within_limit(polling).await;
}

pub async fn open(endpoint: &impl Endpoint) -> Link {
    within_limit(endpoint.open()).await.unwrap_or_else(|error| panic!("{error:?}"))
}

pub async fn refusal(endpoint: &impl Endpoint) -> LinkError {
    within_limit(endpoint.open()).await.err().expect("it opened")
}

pub async fn send(link: &mut Link, text: &str) {
    within_limit(link.writer.write_all(text.as_bytes())).await.unwrap();
}

/// Reads up to `mark` and no further, and gives what came before it.
pub async fn until(reader: &mut (impl AsyncRead + Unpin), mark: &str) -> String {
    let mut seen = Vec::new();
    while !seen.ends_with(mark.as_bytes()) {
        match within_limit(reader.read_u8()).await {
            Ok(byte) => seen.push(byte),
            Err(error) => panic!("{error} before {mark:?}: {:?}", String::from_utf8_lossy(&seen)),
        }
    }
    String::from_utf8_lossy(&seen[..seen.len() - mark.len()]).into_owned()
}

pub async fn rest(link: &mut Link) -> String {
    let mut seen = Vec::new();
    within_limit(link.reader.read_to_end(&mut seen)).await.unwrap();
    String::from_utf8_lossy(&seen).into_owned()
}

/// Closes as the interface asks, and keeps the controls alive, as a caller may.
pub async fn close(link: Link) -> (Ending, Arc<dyn Controls>) {
    let Link { reader, writer, controls } = link;
    drop((reader, writer));
    (within_limit(controls.close()).await, controls)
}

/// Asserts the kind of an error, and that its message holds each of the texts.
macro_rules! assert_error {
    ($error:expr, $kind:ident $(, $text:expr)*) => {{
        let error = $error;
        assert!(matches!(error, boardhand_link::LinkError::$kind { .. }), "{error:?}");
        $(assert!(error.to_string().contains($text), "{error:?} lacks {:?}", $text);)*
    }};
}
pub(crate) use assert_error;
