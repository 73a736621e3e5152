//! Simulated firmware answers byte for byte as the real one did in `testbed/captures`.

use std::fs;
use std::ops::Range;
use std::path::Path;

use super::*;

/// Types what was typed during each of these parts of a capture, and expects the part.
/// The parts between them ran commands that the simulator does not have.
fn replay(firmware: Firmware, name: &str, parts: &[Range<usize>]) -> Sim {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testbed/captures");
    let raw = fs::read(folder.join(format!("{name}.raw"))).unwrap();
    let typed = fs::read_to_string(folder.join(format!("{name}.typed.txt"))).unwrap();
    let (sim, mut console) = start_firmware(firmware);
    for part in parts {
        for (_, keys) in typed.lines().map(parse).filter(|(offset, _)| part.contains(offset)) {
            console.send(keys);
        }
        let expected = &raw[part.clone()];
        while console.unread.len() < expected.len() && expected.starts_with(&console.unread) {
            console.read().unwrap();
        }
        let seen = std::mem::take(&mut console.unread);
        assert_eq!(seen.escape_ascii().to_string(), expected.escape_ascii().to_string(), "{name} {part:?}");
    }
    sim
}

/// A line such as `at byte 27: b'ls\r'`.
fn parse(line: &str) -> (usize, Vec<u8>) {
    let (offset, literal) = line.strip_prefix("at byte ").and_then(|rest| rest.split_once(": b")).unwrap();
    let mut pieces = literal[1..literal.len() - 1].split('\\');
    let mut keys = Vec::from(pieces.next().unwrap());
    for piece in pieces {
        let (key, rest) = match piece.split_at(1) {
            ("r", rest) => (b'\r', rest),
            ("x", rest) => (u8::from_str_radix(&rest[..2], 16).unwrap(), &rest[2..]),
            _ => panic!("an unknown escape in {line}"),
        };
        keys.push(key);
        keys.extend(rest.bytes());
    }
    (offset.parse().unwrap(), keys)
}

#[test]
fn zephyr() {
    replay(Firmware::new(FirmwareKind::Zephyr2), "zephyr_wrap72", &[0..199, 199..801]);
    let parts = [0..248, 298..407, 467..501, 741..2641, 2912..3273, 3273..3341];
    assert_eq!(replay(Firmware::new(FirmwareKind::Zephyr2), "zephyr_shell", &parts).record().boots, 2);
}

#[test]
fn nsh() {
    replay(Firmware::new(FirmwareKind::Nsh), "nuttx", &[0..106, 589..727, 758..1401, 1437..1481]);
}

#[test]
fn msh() {
    replay(Firmware::new(FirmwareKind::Msh), "rtthread_shell", &[0..320, 673..1133]);
    let sim = replay(Firmware::new(FirmwareKind::Msh), "rtthread_long_tail", &[0..191, 191..418]);
    assert_eq!(sim.record().commands[1..], ["args a", "version"]);
}

#[test]
fn barebox() {
    let at_prompt = Firmware { starts_at_prompt: true, ..Firmware::new(FirmwareKind::Barebox) };
    replay(at_prompt, "barebox_openquote", &[328..435, 435..805]);
}

#[test]
fn modem() {
    replay(Firmware::new(FirmwareKind::Modem), "at", &[0..22, 22..173]);
}
