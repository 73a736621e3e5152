//! A telnet server that says anything.

use boardhand_fuzz::{fuzz, reads};

use super::protocol::Protocol;
use crate::Size;

const STREAMS: [&[u8]; 4] = [
    b"\xff\xfd\x18\xff\xfd\x1f\xff\xfb\x01\xff\xfb\x03\xff\xfa\x18\x01\xff\xf0login: ",
    b"\xff\xfd\x00\xff\xfc\x00a\r\0b\r\n\xff\xff\xff\xf1\xff\xfe\x1f",
    b"\xff\xfd\x2c\xff\xfa\x2c\x65\x00\x01\xc2\x00\xff\xf0\xff\xfa\x2c\x6b\xff\xff\xff\xf0",
    b"\xff\xfa\x18cut\xff\xfb\x63\xff\xfe\x00",
];

#[test]
fn what_is_heard_and_answered_does_not_depend_on_where_reads_end() {
    fuzz(10_000, &STREAMS, |input, random| {
        let wants_com_port = random.bool();
        let hear = |reads: Vec<&[u8]>| {
            let (mut protocol, mut data, mut messages) =
                (Protocol::new(Size::default(), wants_com_port), vec![], vec![]);
            for received in reads.into_iter().map(|read| protocol.receive(read)) {
                data.extend(received.data);
                messages.extend(received.com_port);
            }
            (data, messages, protocol.outgoing)
        };
        let whole = hear(vec![input]);
        assert_eq!(whole, hear(reads(input, random)));
        assert!(whole.1.iter().all(|message| message.len() < 64));
        // Nothing that we answer by ourselves may be typed at the board.
        assert_eq!(Protocol::new(Size::default(), false).receive(&whole.2).data, [0; 0]);
    });
}

#[test]
fn any_data_crosses_in_binary_mode() {
    fuzz(2000, &STREAMS, |input, _| {
        let [mut ours, mut theirs] = [(); 2].map(|()| Protocol::new(Size::default(), true));
        for _ in 0..2 {
            theirs.receive(&std::mem::take(&mut ours.outgoing));
            ours.receive(&std::mem::take(&mut theirs.outgoing));
        }
        ours.send(input);
        assert_eq!(theirs.receive(&ours.outgoing).data, input);
    });
}
