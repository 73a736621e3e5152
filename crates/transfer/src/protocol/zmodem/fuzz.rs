//! Damaged frames, and sound ones in any order.

use boardhand_fuzz::{Rng, fuzz};

use super::{Receiver, Sender, frame::*};
use crate::protocol::{
    Protocol,
    fuzz::{file, play, source},
};

const DATA: &[u8] = b"\x18\x11\xff\r\n*data";

/// Frames with good CRCs, which no damage would come up with.
fn frames(random: &mut Rng) -> Vec<u8> {
    let (mut bytes, encoder) = (Vec::new(), Encoder { is_wide: random.bool(), escapes_controls: random.bool() });
    Header::at(ZRINIT, random.u64(..)).write_hex(&mut bytes);
    for _ in 0..30 {
        let kinds = [ZRINIT, ZACK, ZACK, ZFILE, ZRPOS, ZRPOS, ZDATA, ZDATA, ZEOF, random.u8(..20)];
        let positions = [0, 0, DATA.len() as u64, 1024, random.u64(..3000), random.u64(..)];
        let kind = kinds[random.usize(..kinds.len())];
        encoder.header(Header::at(kind, positions[random.usize(..positions.len())]), &mut bytes);
        if matches!(kind, ZSINIT | ZFILE | ZDATA) {
            encoder.subpacket(DATA, random.u8(ZCRCE..=ZCRCW), &mut bytes);
        }
    }
    bytes
}

#[test]
fn positions_stay_within_the_file_and_no_data_holds_an_enter() {
    let samples = Vec::from_iter((0..200).map(|seed| frames(&mut Rng::with_seed(seed))));
    fuzz(3000, &samples, |input, random| {
        let (file, mut copy) = (file(random), Vec::new());
        let mut receiver = Receiver::new(&mut copy, random.bool());
        play(&mut receiver, input, random);
        assert_eq!(receiver.position(), copy.len() as u64);

        let mut sender = Sender::new(source(&file), "file", random.bool());
        let sent = play(&mut sender, input, random).concat();
        assert!(sender.position() <= file.len() as u64);
        let ends_hex_header = |at: usize| at >= 18 && sent[at - 18..].starts_with(&[ZPAD, ZPAD, ZDLE, ZHEX]);
        assert!((0..sent.len()).all(|at| !b"\r\n".contains(&sent[at]) || ends_hex_header(at)));
    });
}
