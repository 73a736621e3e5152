//! Files at the REPL of a real micro:bit, and of MicroPython's Unix port.

use std::fs;

use boardhand_sim::{Fault, Wire};
use boardhand_testbed::{program, require};
use serde_json::json;

use super::{TRAP, binary, leftovers, retries};
use crate::{
    python::{OUR_NAMES, microbit, prints},
    rig::behind,
};

#[test]
fn a_microbit_takes_and_gives_files() {
    let Some((_board, mut rig)) = microbit() else { return };
    let (way, bytes) = (json!({}), [TRAP, &binary(600)].concat());
    // A program's names take up some of the heap.
    prints(&mut rig, &String::from_iter((0..10).map(|n| format!("def f{n}(x):\n  return x + {n}\n"))), "");
    rig.copy_both_ways(&way, "console", b"", "/main.py");
    rig.copy_both_ways(&way, "console", &bytes, "main.py");

    rig.transfer(&way, "pull", "none", "none").fails("not_found");
    rig.has_file("big", &binary(20_000));
    rig.cancel_transfer(&way, "push", "big", "main.py");
    let state = format!("import os\nos.listdir(), os.size('main.py'), {OUR_NAMES}");
    prints(&mut rig, &state, &format!("(['main.py'], {}, [])", bytes.len()));
}

/// On a board of its own: under QEMU, the firmware damages its files when it reclaims the space of removed ones.
#[test]
fn a_full_microbit_keeps_the_old_file() {
    let Some((_board, mut rig)) = microbit() else { return };
    prints(&mut rig, "import os\nwith open('old', 'wb') as f:\n  for n in range(70): f.write(bytes(200))", "");
    rig.has_file("new", &binary(5000));
    rig.transfer(&json!({}), "push", "new", "old").fails("transfer_failed").mentions("error", "no space");
    prints(&mut rig, "os.listdir(), os.size('old')", "(['old'], 14000)");
}

#[test]
fn files_cross_a_damaging_wire_and_nothing_else_runs() {
    let Some(micropython) = require(program("micropython")) else { return };
    let (sim, mut rig) = behind(Wire::default(), micropython);
    let (way, bytes, folder) = (json!({}), binary(20_000), sim.home());
    let file = folder.join("it's a °'); print(1 #");
    rig.copy_both_ways(&way, "console", &bytes, file.to_str().unwrap());
    assert!(fs::read(&file).unwrap() == bytes);
    rig.transfer(&way, "push", "out", "/no/such/folder/").fails("not_found");
    rig.transfer(&way, "pull", "back", folder.to_str().unwrap()).fails("invalid_argument");

    // `AAAA` is base64 for zeros, and stands in none of our scripts.
    let faults = vec![Fault::drop("AAAA"), Fault::replace("AAAAAAAAAAAA", b'\r')];
    sim.set_wire(Wire { faults, ..Wire::default() });
    let [pushed, _] = rig.copy_both_ways(&way, "console", &[0; 3000], file.to_str().unwrap());
    sim.set_wire(Wire { output_faults: vec![Fault::replace("AAAA", b'Q')], ..Wire::default() });
    let pulled = rig.transfer(&way, "pull", "back", file.to_str().unwrap()).has(json!({"status": "done"}));
    assert!(retries(&pushed) > 0 && retries(&pulled) > 0);
    assert_eq!(pushed["transfer"]["checksum"], pulled["transfer"]["checksum"]);

    sim.set_wire(Wire { pace_baud: Some(115_200), ..Wire::default() });
    rig.has_file("big", &binary(1_000_000));
    rig.cancel_transfer(&way, "push", "big", file.to_str().unwrap());
    assert_eq!((fs::read(&file).unwrap(), leftovers(folder)), (vec![0; 3000], vec![]));
    prints(&mut rig, "[name for name in dir() if not name.startswith('__') and name != 'name']", "[]");
}
