//! Files at the simulated barebox, which panics at U-Boot's `crc32` as the real one does.

use boardhand_sim::{Fault, Firmware, FirmwareKind, Wire};
use serde_json::json;

use super::{binary, retries};
use crate::rig::{Rig, firmware_at_prompt};

#[test]
fn barebox_takes_and_gives_files() {
    let prompt = "barebox@Phytec phyCORE i.MX6:/tmp ".into();
    let sim = firmware_at_prompt(Firmware { prompt, ..Firmware::new(FirmwareKind::Barebox) });
    let (mut rig, way) = (Rig::on(&sim, ""), json!({}));
    rig.copy_both_ways(&way, "ymodem", &binary(5000), "/tmp/it's $a; reset");
    sim.set_wire(Wire { faults: vec![Fault::replace("zzzz", b'y')], ..Wire::default() });
    let [pushed, _] = rig.copy_both_ways(&way, "ymodem", &[b'z'; 300], "/tmp/it's $a; reset");
    assert_eq!(retries(&pushed), 1);

    rig.transfer(&way, "push", "out", "0x41000000").fails("invalid_argument").mentions("error", "path");
    rig.transfer(&way, "push", "out", "/none/").fails("not_found");
    rig.transfer(&way, "pull", "back", "/none").fails("not_found");
    rig.transfer(&way, "pull", "back", "/dev/mem").fails("invalid_argument");
    sim.set_wire(Wire { pace_baud: Some(115_200), ..Wire::default() });
    rig.has_file("big", &binary(1_000_000));
    rig.cancel_transfer(&way, "push", "big", "/tmp");
    rig.run("ls -R").has(json!({"output": "/tmp/it's $a; reset"}));
    assert_eq!(sim.record().boots, 1);
}

#[test]
fn a_full_destination_keeps_its_old_file_and_gets_no_cut_one() {
    let sim = firmware_at_prompt(Firmware::new(FirmwareKind::Barebox));
    let (mut rig, way) = (Rig::on(&sim, ""), json!({}));
    rig.copy_both_ways(&way, "ymodem", &binary(300), "/flash/old");
    let sum = rig.run("crc32 -f /flash/old")["output"].clone();
    rig.has_file("big", &binary(2000));
    for remote in ["/flash/old", "/flash/new"] {
        rig.transfer(&way, "push", "big", remote).fails("transfer_failed").mentions("error", "No space");
    }
    rig.run("ls -R").has(json!({"output": "/flash/old"}));
    rig.run("crc32 -f /flash/old").has(json!({"output": sum}));
}

#[test]
fn a_barebox_with_u_boots_prompt_and_no_loady_is_asked_what_it_is() {
    let (prompt, missing_commands) = ("=> ".into(), vec!["loady"]);
    let sim = firmware_at_prompt(Firmware { prompt, missing_commands, ..Firmware::new(FirmwareKind::Barebox) });
    let (mut rig, way) = (Rig::on(&sim, ""), json!({}));
    rig.copy_both_ways(&way, "console", &binary(300), "file");
    rig.copy_both_ways(&way, "ymodem", b"", "file");
    assert_eq!((sim.record().commands[0].as_str(), sim.record().boots), ("version", 1));
}

#[test]
fn a_barebox_with_a_shells_prompt_is_found_out() {
    let sim = firmware_at_prompt(Firmware { prompt: "meter# ".into(), ..Firmware::new(FirmwareKind::Barebox) });
    Rig::on(&sim, "").copy_both_ways(&json!({}), "ymodem", b"text", "file");
    assert_eq!(sim.record().boots, 1);
}
