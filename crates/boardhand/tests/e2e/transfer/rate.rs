//! `serial.transferBaud`, behind a wire that garbles every byte while its two ends have different rates.

use std::{
    fs::{self, File},
    os::unix::fs::OpenOptionsExt,
    sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst},
    thread,
    time::Duration,
};

use boardhand_sim::{Device, Sim, Stage, Start, Wire};
use boardhand_testbed::{debian, require};
use rustix::{fs::OFlags, termios::tcgetattr};
use serde_json::json;

use super::{binary, leftovers};
use crate::{
    host::eventually,
    rig::{LOGIN, Rig, board_at, shell, side_by_side},
};

const USUAL: u32 = 115_200;
const RAISED: u32 = 921_600;

/// The board's UART, which has the rate that its terminal is set to.
struct Uart {
    /// It stays at the usual rate when asked for more than this.
    fastest: AtomicU32,
    rate: AtomicU32,
    is_off: AtomicBool,
}

fn wire(rate: u32) -> Wire {
    Wire { line_baud: Some(rate), pace_baud: Some(rate), ..Wire::default() }
}

fn with_uart(device: Device, test: impl FnOnce(&Sim, &mut Rig, &Uart)) {
    let Some(lrzsz) = require(debian::unpacked("lrzsz", &["lrzsz"])) else { return };
    let sim = Sim::start(device, wire(USUAL)).unwrap();
    sim.wait_for(Stage::Shell);
    let mut rig = Rig::on(&sim, &format!("transferBaud: {RAISED}, {LOGIN}"));
    let named = rig.run(&format!("PATH=$PATH:{}/usr/bin TMPDIR=$HOME; stty {USUAL}; tty", lrzsz.display()));
    let terminal = File::options().read(true).custom_flags(OFlags::NOCTTY.bits() as i32).open(named.output()).unwrap();
    let uart = Uart { fastest: RAISED.into(), rate: USUAL.into(), is_off: false.into() };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !uart.is_off.load(SeqCst) {
                let asked = tcgetattr(&terminal).map_or(USUAL, |modes| modes.output_speed());
                let rate = if asked > uart.fastest.load(SeqCst) { USUAL } else { asked };
                if uart.rate.swap(rate, SeqCst) != rate {
                    sim.set_wire(wire(rate));
                }
                // No event tells of a terminal's new modes.
                thread::sleep(Duration::from_millis(2));
            }
        });
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(&sim, &mut rig, &uart)));
        uart.is_off.store(true, SeqCst);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
}

#[test]
fn the_rate_is_raised_for_a_transfer_and_given_up_if_the_board_lacks_it() {
    side_by_side(
        [
            ("ash", "zmodem"),
            ("bash", "zmodem"),
            ("zsh", "zmodem"),
            ("mksh", "zmodem"),
            ("dash", "zmodem"),
            ("dash", "console"),
        ],
        |(name, method)| {
            let Some(argv) = shell(name) else { return };
            with_uart(Device::Program(argv), |sim, rig, uart| {
                let way = json!({"method": method});
                for reply in rig.round_trip(&way, method, &binary(40_000), "f") {
                    reply.has(json!({"transfer": {"baud": RAISED}}));
                }
                rig.has_file("out", &binary(2_000_000));
                rig.cancel_transfer(&way, "push", "out", "f");
                rig.run("stty speed; wc -c <f").gives("115200\n40000", 0);

                uart.fastest.store(USUAL, SeqCst);
                rig.has_file("out", &binary(18_000));
                let reply = rig.transfer(&way, "push", "out", "g");
                reply
                    .has(json!({"status": "done", "transfer": {"baud": null, "method": method}}))
                    .mentions("notes", "Not at 921600");
                rig.run("stty speed; wc -c <g").gives("115200\n18000", 0);
                assert_eq!(leftovers(sim.home()), [""; 0]);
            });
        },
    );
}

#[test]
fn the_board_goes_back_by_itself_when_we_vanish() {
    let cases = [("zmodem", "push", "kill"), ("zmodem", "pull", "kill"), ("console", "push", "unplug")];
    side_by_side(cases, |(method, direction, end)| {
        let Some(argv) = shell("ash") else { return };
        with_uart(Device::Program(argv), |sim, rig, uart| {
            rig.has_file("out", &binary(2_000_000));
            fs::write(sim.home().join("f"), binary(1_000_000)).unwrap();
            rig.start_transfer(
                &json!({"method": method}),
                direction,
                "out",
                if direction == "push" { "g" } else { "f" },
            );
            assert_eq!(uart.rate.load(SeqCst), RAISED);
            if end == "kill" {
                rig.restart()
            } else {
                sim.unplug()
            }
            eventually("the usual rate", || uart.rate.load(SeqCst) == USUAL);
            if end == "unplug" {
                sim.replug();
                rig.await_event("reconnected");
            }
            eventually("the prompt", || {
                rig.call("console_run", json!({"command": "stty speed", "timeout_ms": 5000})).output() == "115200"
            });
        });
    });
}

#[test]
fn a_boot_in_the_middle_is_read_at_the_usual_rate() {
    with_uart(Device::Board(board_at(Start::Shell)), |sim, rig, uart| {
        rig.has_file("out", &binary(2_000_000));
        rig.start_transfer(&json!({"method": "console"}), "push", "out", "f");
        uart.is_off.store(true, SeqCst);
        sim.set_wire(wire(USUAL));
        sim.reset();
        let ended = rig.call("console_wait", json!({"timeout_ms": 120_000}));
        assert!(ended["error"].is_object(), "{ended}");
        rig.run("echo readable").gives("readable", 0);
    });
}
