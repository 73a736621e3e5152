//! For links whose bytes a task carries. When the task drops its ends, the reader gives what is
//! left and then end of file, and the writer fails, even in the middle of a write.

use std::sync::Arc;

use tokio::io::{AsyncWrite, DuplexStream, duplex};

use crate::{Controls, Link, OrLog};

pub(crate) const CHUNK: usize = 32 * 1024;

/// Small, since bytes in this buffer count as written before they have left.
const INPUT_BUFFER: usize = 4096;

/// A link, the stream of what is written to it, and the stream that its reader is fed through.
pub(crate) fn link(controls: Arc<dyn Controls>) -> (Link, DuplexStream, DuplexStream) {
    let (writer, input) = duplex(INPUT_BUFFER);
    let (reader, output) = duplex(CHUNK);
    (Link { reader: Box::new(reader), writer: Box::new(writer), controls }, input, output)
}

/// Copies `input` for as long as `receiving` lasts. Neither direction waits for the other.
pub(crate) async fn feeding<T>(mut input: DuplexStream, to: impl AsyncWrite, receiving: impl Future<Output = T>) -> T {
    let feed = async move {
        tokio::io::copy(&mut input, &mut std::pin::pin!(to)).await.or_log("write to the link");
    };
    tokio::pin!(receiving);
    tokio::select! {
        result = &mut receiving => result,
        () = feed => receiving.await,
    }
}
