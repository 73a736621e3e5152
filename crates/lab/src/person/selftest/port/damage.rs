//! Where and how the bytes that came back differ from those that were sent.

use std::{collections::HashMap, fmt};

use crate::person::selftest::report::count;

/// This many bytes in a row are found only once in what is sent, so they show where damage has ended.
const ANCHOR: usize = 6;
const MAX_LISTED: usize = 4;

/// Some sent bytes from the offset `at` on, and what came in their place.
struct Fault<'a> {
    at: usize,
    sent: &'a [u8],
    came: &'a [u8],
}

pub(super) fn describe(sent: &[u8], came: &[u8]) -> String {
    let faults = find(sent, came);
    let mut list = Vec::from_iter(faults.iter().take(MAX_LISTED).map(Fault::to_string));
    if let Some(last) = faults.last().filter(|_| faults.len() > MAX_LISTED) {
        list.push(format!("{} more, the last at {}", faults.len() - MAX_LISTED, last.at));
    }
    format!("sent {}, received {}: {}", count(sent.len(), "byte"), came.len(), list.join("; "))
}

fn find<'a>(sent: &'a [u8], mut came: &'a [u8]) -> Vec<Fault<'a>> {
    let offsets: HashMap<&[u8], usize> = sent.windows(ANCHOR).zip(0..).collect();
    let (mut faults, mut at) = (Vec::new(), 0);
    loop {
        let same = sent[at..].iter().zip(came).take_while(|(sent, came)| sent == came).count();
        (at, came) = (at + same, &came[same..]);
        if at == sent.len() && came.is_empty() {
            return faults;
        }
        let anchor = |(bytes, skipped)| Some((*offsets.get(bytes).filter(|offset| **offset >= at)?, skipped));
        let (end, skipped) = came.windows(ANCHOR).zip(0..).find_map(anchor).unwrap_or((sent.len(), came.len()));
        faults.extend(Fault { at, sent: &sent[at..end], came: &came[..skipped] }.split());
        (at, came) = (end, &came[skipped..]);
    }
}

impl Fault<'_> {
    /// Faults that lie closer together than an anchor, if they are all changes or all losses.
    fn split(self) -> Vec<Self> {
        let Self { at, sent, came } = self;
        if sent.len() == came.len() {
            let changed = (0..sent.len()).filter(|index| sent[*index] != came[*index]);
            return changed.map(|i| Self { at: at + i, sent: &sent[i..=i], came: &came[i..=i] }).collect();
        }
        let mut rest = came.iter().peekable();
        let lost = Vec::from_iter((0..sent.len()).filter(|index| rest.next_if_eq(&&sent[*index]).is_none()));
        if rest.peek().is_some() {
            let same = sent.iter().rev().zip(came.iter().rev()).take_while(|(sent, came)| sent == came).count();
            return vec![Self { at, sent: &sent[..sent.len() - same], came: &came[..came.len() - same] }];
        }
        let runs = lost.chunk_by(|one, next| one + 1 == *next);
        runs.map(|run| Self { at: at + run[0], sent: &sent[run[0]..][..run.len()], came: &[] }).collect()
    }
}

impl fmt::Display for Fault<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = |bytes: &[u8]| match bytes {
            [byte] => format!("{byte:#04x}"),
            _ => count(bytes.len(), "byte"),
        };
        match (self.sent, self.came) {
            (sent, []) => write!(f, "{} lost", named(sent)),
            ([], came) => write!(f, "{} added", named(came)),
            (sent, came) => write!(f, "{} became {}", named(sent), named(came)),
        }?;
        write!(f, " at {}", self.at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(damage: impl FnOnce(&mut Vec<u8>)) -> String {
        let sent = Vec::from_iter(0..=u8::MAX);
        let mut came = sent.clone();
        damage(&mut came);
        describe(&sent, &came).split_once(": ").unwrap().1.to_owned()
    }

    #[test]
    fn each_kind_of_damage_is_named_and_placed() {
        assert_eq!(after(|came| came.retain(|byte| ![0x11, 0x13].contains(byte))), "0x11 lost at 17; 0x13 lost at 19");
        assert_eq!(after(|came| drop(came.drain(64..128))), "64 bytes lost at 64");
        assert_eq!(after(|came| came.truncate(250)), "6 bytes lost at 250");
        assert_eq!(after(Vec::clear), "256 bytes lost at 0");
        assert_eq!(after(|came| came.insert(10, b'\r')), "0x0d added at 10");
        assert_eq!(after(|came| came.insert(254, 0)), "0x00 added at 254");
        assert_eq!(after(|came| drop(came.splice(40..45, [1, 2]))), "5 bytes became 2 bytes at 40");
        let seven_bits = after(|came| came.iter_mut().for_each(|byte| *byte &= 0x7f));
        assert!(seven_bits.starts_with("0x80 became 0x00 at 128; "), "{seven_bits}");
        assert!(seven_bits.ends_with("; 124 more, the last at 255"), "{seven_bits}");
    }

    #[test]
    fn the_faults_account_for_all_that_came() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            // Of two values, so that anchors repeat and mislead.
            let [sent, came] = [(); 2].map(|()| Vec::from_iter((0..random.usize(..40)).map(|_| random.u8(..2))));
            let mut rebuilt = sent.clone();
            for fault in find(&sent, &came).iter().rev() {
                rebuilt.splice(fault.at..fault.at + fault.sent.len(), fault.came.iter().copied());
            }
            assert_eq!(rebuilt, came, "{sent:?}");
        }
    }
}
