//! Links in memory.

use boardhand_link::{Ending, Endpoint, Link, LinkFacts, MemoryEndpoint, MemoryPeer};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    contract::Peer,
    steps::{assert_error, open, refusal},
};

/// The far side, unless a task has it.
struct FarSide(Option<MemoryPeer>);

impl Peer for FarSide {
    fn farewell() -> Ending {
        Ending { exit_code: None, detail: "the other side has left".into() }
    }

    async fn echoing(count: usize) -> Option<(Self, Link)> {
        let (endpoint, peer) = MemoryEndpoint::new(LinkFacts::default());
        tokio::spawn(async move {
            let mut peer = peer;
            tokio::io::copy(&mut (&mut peer.input).take(count as u64), &mut peer.output).await.unwrap();
        });
        Some((Self(None), open(&endpoint).await))
    }

    async fn deaf() -> Option<(Self, Link)> {
        let (endpoint, peer) = MemoryEndpoint::new(LinkFacts::default());
        Some((Self(Some(peer)), open(&endpoint).await))
    }

    async fn assert_freed(self) {
        let mut peer = self.0.unwrap();
        peer.input.read_to_end(&mut Vec::new()).await.unwrap();
        peer.output.write_all(b"x").await.unwrap_err();
    }
}

contract!(FarSide);

#[tokio::test]
async fn it_declares_the_facts_that_it_was_given_and_opens_once() {
    let facts = LinkFacts { may_lose_bytes: true, was_running: true, baud: Some(9600), ..LinkFacts::default() };
    let (endpoint, _peer) = MemoryEndpoint::new(facts);
    let link = endpoint.open().await.unwrap();
    assert_eq!(LinkFacts::of(&endpoint, link.controls.uart()), facts);
    assert_error!(refusal(&endpoint).await, Unsupported, "only once");
}
