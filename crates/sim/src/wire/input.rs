//! What happens to each byte that the host sends: whether it arrives, as what, and when.

use std::time::Duration;

use tokio::time::Instant;

use super::damage::Damage;
use super::{Wire, uart};

pub struct Key {
    pub byte: u8,
    pub arrives: Instant,
}

pub struct Input {
    wire: Wire,
    damage: Damage,
    wire_free: Instant,
    fifo_empty: Instant,
    /// When the burst FIFO is next emptied, and how many bytes it has taken until then.
    burst: (Instant, u32),
}

impl Input {
    pub fn new(wire: Wire) -> Input {
        let (damage, now) = (Damage::to_input(&wire), Instant::now());
        Input { wire, damage, wire_free: now, fifo_empty: now, burst: (now, 0) }
    }

    pub fn carry(&mut self, byte: u8, sent: Instant) -> Option<Key> {
        let transit = self.wire.pace_baud.map_or(Duration::ZERO, uart::byte_time);
        self.wire_free = self.wire_free.max(sent) + transit;
        let byte = self.damage.strike(byte)?;
        let arrives = self.queue(self.wire_free).and_then(|time| self.queue_for_burst(time))?;
        (byte != b'\n' || !self.wire.cr_only).then_some(Key { byte, arrives })
    }

    /// When the device takes from its FIFO a byte that reaches it at `time`, if there is room.
    fn queue(&mut self, time: Instant) -> Option<Instant> {
        let Some(fifo) = self.wire.fifo else { return Some(time) };
        let per_byte = Duration::from_secs(1) / fifo.bytes_per_second.max(1);
        let taken = self.fifo_empty.max(time) + per_byte;
        (taken - time <= per_byte * fifo.size).then(|| {
            self.fifo_empty = taken;
            taken
        })
    }

    fn queue_for_burst(&mut self, time: Instant) -> Option<Instant> {
        let Some(fifo) = self.wire.burst_fifo else { return Some(time) };
        let (emptied_at, taken) = &mut self.burst;
        if time >= *emptied_at {
            let periods = (time - *emptied_at).div_duration_f64(fifo.period) as u32 + 1;
            (*emptied_at, *taken) = (*emptied_at + fifo.period * periods, 0);
        }
        *taken += 1;
        (*taken <= fifo.size).then_some(if fifo.delivers_at_once { time } else { *emptied_at })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BurstFifo, Fault, Fifo};

    fn through(wire: &Wire, bytes: &[u8]) -> Vec<u8> {
        let (mut input, now) = (Input::new(wire.clone()), Instant::now());
        bytes.iter().filter_map(|&byte| input.carry(byte, now)).map(|key| key.byte).collect()
    }

    #[test]
    fn one_shot_faults_strike_once_each() {
        let faults = vec![Fault::drop("0x80"), Fault::replace("era", b'o')];
        let wire = Wire { faults, cr_only: true, ..Wire::default() };
        assert_eq!(through(&wire, b"erase 0x801\r\nerase 0x801"), b"erose 0x81\rerase 0x801");
    }

    #[test]
    fn random_faults_follow_the_seed() {
        let wire = Wire { drop_one_in: Some(10), flip_one_in: Some(10), ..Wire::default() };
        let arrived = through(&wire, &[0; 1000]);
        assert!((850..950).contains(&arrived.len()));
        assert!((50..150).contains(&arrived.iter().filter(|byte| byte.count_ones() == 1).count()));
        assert_eq!(arrived, through(&wire, &[0; 1000]));
        assert_ne!(arrived, through(&Wire { seed: 1, ..wire }, &[0; 1000]));
    }

    #[test]
    fn a_burst_overruns_the_fifo() {
        let wire = Wire { fifo: Some(Fifo { size: 4, bytes_per_second: 1000 }), ..Wire::default() };
        assert_eq!(through(&wire, b"abcdefgh"), b"abcd");
        let wire = Wire { burst_fifo: Some(BurstFifo { size: 3, ..BurstFifo::SMALL }), ..Wire::default() };
        assert_eq!(through(&wire, b"abcdefgh"), b"abc");
    }
}
