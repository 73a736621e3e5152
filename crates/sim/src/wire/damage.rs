//! Bytes lost or changed on their way, in one direction.

use fastrand::Rng;

use super::{Fault, Wire, strikes};

pub struct Damage {
    drop_one_in: Option<u32>,
    flip_one_in: Option<u32>,
    /// Each is removed as it strikes.
    faults: Vec<Fault>,
    rng: Rng,
    /// What has been sent, while any fault is left to match it.
    history: Vec<u8>,
}

impl Damage {
    pub fn to_input(wire: &Wire) -> Damage {
        let (faults, rng) = (wire.faults.clone(), Rng::with_seed(wire.seed));
        Damage { drop_one_in: wire.drop_one_in, flip_one_in: wire.flip_one_in, faults, rng, history: Vec::new() }
    }

    pub fn to_output(wire: &Wire) -> Damage {
        Damage {
            drop_one_in: wire.output_drop_one_in,
            flip_one_in: wire.output_flip_one_in,
            faults: wire.output_faults.clone(),
            // Each direction has its own random numbers, or both would be damaged at the same offsets.
            rng: Rng::with_seed(!wire.seed),
            history: Vec::new(),
        }
    }

    /// What arrives for `byte`, if anything.
    pub fn strike(&mut self, byte: u8) -> Option<u8> {
        self.strike_once(byte).and_then(|byte| self.strike_at_random(byte))
    }

    fn strike_once(&mut self, byte: u8) -> Option<u8> {
        if !self.faults.is_empty() {
            self.history.push(byte);
        }
        match self.faults.iter().position(|fault| self.history.ends_with(&fault.sequence)) {
            Some(index) => self.faults.remove(index).replacement,
            None => Some(byte),
        }
    }

    fn strike_at_random(&mut self, byte: u8) -> Option<u8> {
        if strikes(&mut self.rng, self.drop_one_in) {
            None
        } else if strikes(&mut self.rng, self.flip_one_in) {
            Some(byte ^ 1 << self.rng.u8(..8))
        } else {
            Some(byte)
        }
    }
}
