//! ZMODEM, for one file, as `rz` and `sz` speak it.

mod decoder;
mod frame;
#[cfg(test)]
mod fuzz;
mod receiver;
mod sender;

pub(crate) use self::{receiver::Receiver, sender::Sender};

/// Positions have 32 bits, and lrzsz keeps some in a signed number.
pub(crate) const MAX_FILE: u64 = i32::MAX as u64;

/// Five in a row cancel. The others make up for any that are lost, or taken for an escape.
const CANCEL: &[u8] = &[frame::ZDLE; 12];

fn cancelled() -> std::io::Error {
    std::io::Error::other("the board's side gave up")
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;
    use crate::protocol::{Protocol, Source, StepOutput};

    /// lrzsz is the peer in the end-to-end tests. This is for damage in both directions.
    #[test]
    fn a_file_crosses_a_wire_that_damages_both_directions() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let file: Vec<u8> = (0..random.usize(..20_000)).map(|_| random.u8(..)).collect();
            let mut damage = |bytes: Vec<u8>| -> Vec<u8> {
                let fate = |byte: u8| match random.u32(..1000) {
                    0 => None,
                    1 => Some(byte ^ 1 << random.u8(..8)),
                    _ => Some(byte),
                };
                bytes.into_iter().filter_map(fate).collect()
            };
            let mut copy = Vec::new();
            let mut sender = Sender::new(Source::new(Cursor::new(&file)).unwrap(), "file", false);
            let (mut receiver, mut forth, mut back) = (Receiver::new(&mut copy, false), Vec::new(), Vec::new());
            while !sender.is_complete() {
                let (mut sent, mut answered) = (StepOutput::default(), StepOutput::default());
                match forth.is_empty() && back.is_empty() {
                    true => sender.time_out(&mut sent).and(receiver.time_out(&mut answered)).unwrap(),
                    false => sender.receive(&back, &mut sent).and(receiver.receive(&forth, &mut answered)).unwrap(),
                }
                (forth, back) = (damage(sent.send), damage(answered.send));
            }
            assert!(copy == file, "seed {seed}");
        }
    }
}
