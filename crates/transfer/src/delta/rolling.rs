//! The CRC-32 of a window that moves through a file by one byte at a time.

const POLYNOMIAL: u32 = 0xedb8_8320;

/// A CRC is linear, so what a byte has added can be taken out again when it leaves the window.
pub(super) struct Rolling {
    entering: [u32; 256],
    leaving: [u32; 256],
    /// The CRC of a window of zeros, which holds the inversions at the start and the end.
    of_zeros: u32,
    state: u32,
}

impl Rolling {
    pub(super) fn new(window: u64) -> Self {
        let shift = |crc: u32, _| (crc >> 1) ^ if crc & 1 == 1 { POLYNOMIAL } else { 0 };
        let entering: [u32; 256] = std::array::from_fn(|byte| (0..8).fold(byte as u32, shift));
        let after_zeros = |crc: u32| (0..window).fold(crc, |crc, _| (crc >> 8) ^ entering[crc as u8 as usize]);
        let of_bits: [u32; 8] = std::array::from_fn(|bit| after_zeros(entering[1 << bit]));
        let of_byte = |byte: usize| (0..8).filter(|bit| byte >> bit & 1 == 1).fold(0, |crc, bit| crc ^ of_bits[bit]);
        Self { entering, leaving: std::array::from_fn(of_byte), of_zeros: !after_zeros(!0), state: 0 }
    }

    /// Fills the window with zeros.
    pub(super) fn clear(&mut self) {
        self.state = 0;
    }

    pub(super) fn roll(&mut self, leaving: u8, entering: u8) {
        let entered = (self.state >> 8) ^ self.entering[usize::from(self.state as u8 ^ entering)];
        self.state = entered ^ self.leaving[usize::from(leaving)];
    }

    pub(super) fn crc(&self) -> u32 {
        self.state ^ self.of_zeros
    }
}
