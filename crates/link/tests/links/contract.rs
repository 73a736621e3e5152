//! What holds for every link.

use boardhand_link::{Ending, Link};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::steps::{close, rest};

/// The far side of a link.
pub trait Peer: Sized {
    /// How the link ends when the peer leaves.
    fn farewell() -> Ending;

    /// Opens a link to a peer that sends back `count` bytes and then leaves.
    /// Gives `None` where this peer cannot be had.
    async fn echoing(count: usize) -> Option<(Self, Link)>;

    /// Opens a link to a peer that never reads.
    async fn deaf() -> Option<(Self, Link)>;

    /// Lets a peer go that has to be told, once its bytes are read.
    async fn leave(&mut self) {}

    /// Panics, or never returns, if something of a closed link is left.
    async fn assert_freed(self);
}

/// Makes a shell's terminal a plain pipe, and then prints its pid between `<` and `>`.
pub const RAW: &str = "stty raw -echo -iexten; printf '<%s>' $$";

macro_rules! contract {
    ($peer:ty) => {
        contract!($peer: carries_every_byte_value, carries_a_large_write, ends_when_the_peer_leaves,
            closing_frees_it, closes_with_a_write_stuck);
    };
    ($peer:ty: $($case:ident),*) => {$(
        #[tokio::test]
        async fn $case() {
            crate::steps::within_limit(crate::contract::$case::<$peer>()).await;
        }
    )*};
}

async fn echo(link: &mut Link, bytes: &[u8]) {
    let mut back = vec![0; bytes.len()];
    tokio::try_join!(link.writer.write_all(bytes), link.reader.read_exact(&mut back)).unwrap();
    assert!(back == bytes, "the bytes came back changed");
}

pub fn noise(length: usize) -> Vec<u8> {
    (0..length as u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect()
}

pub async fn carries_every_byte_value<P: Peer>() {
    let Some((_peer, mut link)) = P::echoing(256).await else { return };
    echo(&mut link, &Vec::from_iter(0..=255)).await;
}

pub async fn carries_a_large_write<P: Peer>() {
    let Some((_peer, mut link)) = P::echoing(1 << 20).await else { return };
    echo(&mut link, &noise(1 << 20)).await;
}

pub async fn ends_when_the_peer_leaves<P: Peer>() {
    let Some((mut peer, mut link)) = P::echoing(3).await else { return };
    echo(&mut link, b"bye").await;
    peer.leave().await;
    assert_eq!(rest(&mut link).await, "");
    while link.writer.write(&[0; 4096]).await.is_ok() {}
    let (ending, controls) = close(link).await;
    assert_eq!(ending, P::farewell());
    assert_eq!(controls.close().await, ending);
}

pub async fn closing_frees_it<P: Peer>() {
    let Some((peer, link)) = P::deaf().await else { return };
    let (ending, _controls) = close(link).await;
    assert_eq!(ending, Ending { exit_code: None, detail: "the link was closed".into() });
    peer.assert_freed().await;
}

pub async fn closes_with_a_write_stuck<P: Peer>() {
    let Some((peer, mut link)) = P::deaf().await else { return };
    fill(&mut link).await;
    let _kept = close(link).await;
    peer.assert_freed().await;
}

/// Writes until a write has to wait.
async fn fill(link: &mut Link) {
    loop {
        tokio::task::yield_now().await;
        tokio::select! {
            biased;
            written = link.writer.write(&[b'x'; 1 << 16]) => written.map(drop).unwrap(),
            () = async {} => return,
        }
    }
}
