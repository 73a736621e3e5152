//! How much to send at once, learned from how much of it arrives.

/// Clean pieces in a row after which they double: at first, and once the wire has damaged one.
const EAGER: u32 = 2;
const CAREFUL: u32 = 12;

pub(super) struct Throttle {
    pub(super) size: usize,
    least: usize,
    most: usize,
    clean: u32,
    doubles_after: u32,
}

impl Throttle {
    pub(super) fn new(least: usize, most: usize) -> Self {
        Self { size: least.max(most / 4), least, most, clean: 0, doubles_after: EAGER }
    }

    pub(super) fn succeeded(&mut self) {
        self.clean = (self.clean + 1) % self.doubles_after;
        if self.clean == 0 {
            self.size = self.most.min(2 * self.size);
        }
    }

    pub(super) fn failed(&mut self) {
        (self.size, self.clean, self.doubles_after) = (self.least.max(self.size / 2), 0, CAREFUL);
    }
}
