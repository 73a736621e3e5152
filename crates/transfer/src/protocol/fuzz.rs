//! A board that answers anything.

use std::{io::Cursor, net::SocketAddr};

use boardhand_fuzz::{Rng, fuzz, reads};

use super::{
    CRC16, Protocol, Source, StepOutput,
    chunks::{BoardTools, Coding, Pull, Push},
    dump::Dump,
    pieces::{Modules, Pieces},
    tftp, xmodem,
};
use crate::hash::Hash;

pub(super) fn file(random: &mut Rng) -> Vec<u8> {
    (0..random.usize(..3000)).map(|_| random.u8(..)).collect()
}

pub(super) fn source(file: &[u8]) -> Source<Cursor<&[u8]>> {
    Source::new(Cursor::new(file)).unwrap()
}

/// Plays `input` at `protocol` until that gives up, and returns each thing that it sent.
pub(super) fn play(protocol: &mut impl Protocol, input: &[u8], random: &mut Rng) -> Vec<Vec<u8>> {
    let mut sent = Vec::new();
    for read in reads(input, random) {
        let mut out = StepOutput::default();
        let received = protocol.receive(read, &mut out);
        if received.and_then(|()| if random.u8(..8) == 0 { protocol.time_out(&mut out) } else { Ok(()) }).is_err() {
            break;
        }
        sent.push(out.send);
    }
    sent
}

#[test]
fn xmodem_sends_the_file_in_order_and_in_whole_blocks() {
    let answers: [&[u8]; 3] =
        [b"## Ready for binary\r\nCC\x06C\x06\x06\x06\x06", b"C\x06\x15\x06C\x06\x06C\x06", b"\x18\x18"];
    fuzz(3000, &answers, |input, random| {
        let (file, is_ymodem) = (file(random), random.bool());
        let (mut sender, mut copy, mut next) = (xmodem::Sender::new(source(&file), is_ymodem), Vec::new(), 1);
        for block in play(&mut sender, input, random).iter().filter(|sent| sent.len() > 1) {
            let [kind, number, inverse, data @ .., high, low] = &block[..] else { panic!("{block:?}") };
            assert!(matches!((kind, data.len()), (1, 128) | (2, 1024)) && *number == !inverse);
            assert_eq!(CRC16.checksum(data).to_be_bytes(), [*high, *low]);
            if *number == next {
                copy.extend_from_slice(data);
                next += 1;
            }
        }
        copy.truncate(file.len());
        assert!(file.starts_with(&copy) && (copy == file || !sender.is_complete()));
    });
}

#[test]
fn no_answer_to_console_chunks_has_more_than_comments_typed() {
    let answers = ["#0:0:0\r\n#0:96:96\r\n#0:96:96\r\n#1:192:192\r\n", "#0:\r\n#1:\r\n#0:0:1:7c123b05:QUJD\r\n"];
    fuzz(3000, &answers, |input, random| {
        let (file, tools) =
            (file(random), BoardTools { hash: Hash::Md5, coding: Coding::Base64, has_echo: random.bool() });
        let (mut push, mut pull) = (Push::new(source(&file), tools), Pull::new(Vec::new(), tools));
        let sent = [play(&mut push, input, random), play(&mut pull, input, random)].concat().concat();
        assert!(sent.split(|byte| *byte == b'\n').all(|line| line.is_empty() || line.starts_with(b"#")));
        assert!(push.position() <= file.len() as u64);
    });
}

#[test]
fn no_answer_of_micropythons_has_python_typed_or_a_byte_near_ctrl_c() {
    fuzz(3000, &["#\r\n##22::0137009f\r\n##\r\n#0:QUJD:0563019f\r\n"], |input, random| {
        let (file, is_push) = (file(random), random.bool());
        let modules = Modules { hash: Hash::Adler32, has_base64: random.bool(), has_stdin: random.bool() };
        let length = file.len() as u64;
        let mut pieces = Pieces::new(Cursor::new(file), length, is_push, modules);
        for line in play(&mut pieces, input, random).iter().filter(|line| !line.is_empty()) {
            assert!(line.ends_with(b":\r") && !line.iter().any(|byte| (byte ^ 0x03).is_power_of_two()));
            assert!(modules.has_stdin || line.len() < 64);
        }
        assert!(pieces.position() <= length);
    });
}

#[test]
fn a_dump_holds_no_more_than_was_asked_for() {
    let rows = ["40200000: 7f 45 4c 46 02 01 01 00 00 00 00 00 00 00 00 00  .ELF............\r\n=> "];
    fuzz(3000, &rows, |input, random| {
        let length = random.usize(..40);
        let mut dump = Dump::new(length);
        play(&mut dump, input, random);
        assert!(dump.bytes.len() <= length);
    });
}

#[test]
fn tftp_answers_its_board_alone_and_within_a_frame() {
    let packets: [&[u8]; 2] = [
        b"\0\x01f\0octet\0blksize\x001468\0tsize\x000\0|\0\x04\0\0|\0\x04\0\x01|\0\x04\0\x02|",
        b"\0\x01f\0octet\0|\0\x04\0\x01|\0\x05\0\x03full\0|",
    ];
    let [board, stranger]: [SocketAddr; 2] = ["127.0.0.2:9", "127.0.0.3:9"].map(|it| it.parse().unwrap());
    fuzz(3000, &packets, |input, random| {
        let file = file(random);
        let mut server = tftp::Server::new(source(&file), "f", board.ip());
        for packet in input.split(|byte| *byte == b'|').map(|packet| &packet[..packet.len().min(512)]) {
            assert!(!server.receive(stranger, packet).unwrap());
            // A refusal is as good an outcome as an answer.
            _ = server.receive(board, packet);
            assert!(server.pending().is_none_or(|(packet, to)| packet.len() <= 1472 && to == board));
            assert!(server.position() <= file.len() as u64);
        }
    });
}
