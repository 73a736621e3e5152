//! Random numbers that a replay can repeat.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// SplitMix64. It is written out here because recordings depend on its exact numbers, which a
/// library is free to change.
pub(crate) struct Random {
    pub(crate) seed: u32,
    draws: AtomicU64,
}

impl Random {
    pub(crate) fn new(seed: u32) -> Self {
        Self { seed, draws: AtomicU64::new(0) }
    }

    pub(crate) fn next(&self) -> u32 {
        let draws = self.draws.fetch_add(1, Relaxed) + 1;
        let mut bits = u64::from(self.seed).wrapping_add(draws.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) >> 32) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_always_gives_the_same_numbers() {
        let random = Random::new(0);
        assert_eq!([random.next(), random.next()], [0xe220_a839, 0x6e78_9e6a]);
    }
}
