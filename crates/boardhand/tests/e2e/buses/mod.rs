//! The bus tools against a real kernel and a real U-Boot. No test here touches this machine's own buses.
//!
//! One set of cases runs with the binary inside the QEMU PC, and again from outside over its serial
//! console and SSH. The standard tools judge each, in a shell of their own.

mod can;
mod gpio;
mod hardware;
mod i2c;
mod policy;
mod pwm;
mod spi;
mod uboot;

use std::path::Path;

use boardhand_testbed::{
    Pc,
    mcp::{Client, Reply},
    require,
};
use serde_json::{Value, json};

use crate::{
    rig::{BINARY, LOGIN, Rig},
    text::call_for_text,
};

/// The means by which boardhand reaches the buses.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Kernel,
    /// Over the serial console: ash, BusyBox's I2C applets and gpiod 1.
    Serial,
    /// Over SSH: dash, i2c-tools and gpiod 2.
    Ssh,
}

struct Bench<'a> {
    client: &'a mut Client,
    judge: &'a mut Rig,
    way: Way,
}

impl Bench<'_> {
    #[track_caller]
    fn call(&mut self, tool: &str, mut arguments: Value) -> Reply {
        arguments["session"] = match self.way {
            Way::Kernel => Value::Null,
            Way::Serial => "pc/serial".into(),
            Way::Ssh => "pc/ssh".into(),
        };
        self.client.call(tool, arguments)
    }

    /// Makes a call that must succeed, with these fields in its answer.
    #[track_caller]
    fn expect(&mut self, tool: &str, arguments: Value, answer: Value) -> Reply {
        self.call(tool, arguments).has(json!({"status": "done", "bus": answer}))
    }

    /// The output of a command of the judge's, which must succeed.
    #[track_caller]
    fn sh(&mut self, command: &str) -> String {
        self.judge.run_in("pc/ssh", command).has(json!({"status": "done", "exit_code": 0})).output().into()
    }

    /// Has the judge run `commands` again and again for as long as `meanwhile` takes.
    fn while_repeating(&mut self, commands: &str, meanwhile: impl FnOnce(&mut Self)) {
        self.sh(&format!("touch /tmp/go; while [ -e /tmp/go ]; do {commands}; sleep 0.05; done & repeater=$!"));
        meanwhile(self);
        self.sh("rm /tmp/go; wait $repeater");
    }

    /// A byte that differs from way to way, so that none passes on what another has left behind.
    fn own_byte(&self) -> u8 {
        0xa0 + self.way as u8
    }
}

fn with(mut arguments: Value, more: Value) -> Value {
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    arguments
}

fn config(pc: &Pc, serial: Option<&Path>) -> String {
    let serial = serial.map(|path| format!("serial: {{port: {}, {LOGIN}}}, ", path.display())).unwrap_or_default();
    let ssh = format!("ssh: {{host: 127.0.0.1, port: {}, username: root, password: root}}", pc.ssh_port());
    format!("devices: {{pc: {{{serial}{ssh}}}}}\nallow: {{buses: [pc]}}\n")
}

#[test]
fn every_bus_agrees_with_its_standard_tools() {
    let Some(pc) = require(Pc::start(Path::new(BINARY).parent().unwrap())) else { return };
    let mut inside = Client::start(&mut pc.command("/mnt/boardhand --json --allow buses --tools native,hardware"));
    let (mut outside, mut judge) = (Rig::new(&config(&pc, Some(&pc.serial()))), Rig::new(&config(&pc, None)));

    let mut bench = Bench { client: &mut inside, judge: &mut judge, way: Way::Kernel };
    bench.call("bus_i2c", json!({"action": "detect"})).has(json!({"bus": {"buses": []}})).mentions("bus", "i2c-dev");
    bench.sh("set +m; PATH=/opt/gpiod1:/opt/tools:$PATH; add-buses");
    bench.sh("echo dummy 0x68 >/sys/bus/i2c/devices/i2c-0/new_device");
    hardware::cases(&mut bench);
    in_text(&mut bench, &mut Client::start(&mut pc.command("/mnt/boardhand --allow buses")));

    with_busybox_alone(&mut Bench { client: &mut outside, judge: &mut judge, way: Way::Ssh });
    outside.run_in("pc/serial", "PATH=$PATH:/opt/gpiod1:/opt/tools; i2cget").mentions("output", "BusyBox");
    outside.run_in("pc/ssh", "PATH=/opt/gpiod2:/opt/tools:$PATH; exec dash");
    outside.run_in("pc/ssh", "i2cget -V; gpioset -v").mentions("output", "version 4").mentions("output", "v2.");

    for way in [Way::Kernel, Way::Serial, Way::Ssh] {
        let client = if way == Way::Kernel { &mut inside } else { &mut *outside };
        let bench = &mut Bench { client, judge: &mut judge, way };
        for cases in [description, i2c::cases, spi::cases, gpio::cases, pwm::cases, can::cases] {
            cases(bench);
        }
    }

    i2c::without_i2ctransfer(&mut Bench { client: &mut outside, judge: &mut judge, way: Way::Ssh });
    gpio::a_cancelled_wait_lets_go(&mut Bench { client: &mut inside, judge: &mut judge, way: Way::Kernel });

    // A hold ends with the server that has it.
    inside.call("bus_gpio", json!({"action": "set", "line": "A0", "value": 1, "confirm": true}));
    judge.run_in("pc/ssh", "gpioinfo | grep -c boardhand").gives("1", 0);
    assert!(inside.leave().success());
    judge.run_in("pc/ssh", "gpioinfo | grep -c boardhand").gives("0", 1);

    let mut user = Client::start(&mut pc.command("su guest -c '/mnt/boardhand --json --allow buses'"));
    without_permission(&mut Bench { client: &mut user, judge: &mut judge, way: Way::Kernel });
    user.call("bus_gpio", json!({"action": "list"}))
        .has(json!({"status": "done"}))
        .mentions("bus", "permission denied");
    outside.run_in("pc/serial", "su guest");
    outside.run_in("pc/serial", "PATH=$PATH:/opt/gpiod1; id -u").gives("1000", 0);
    let mut bench = Bench { client: &mut outside, judge: &mut judge, way: Way::Serial };
    without_permission(&mut bench);
    a_crash_is_no_silence(&mut bench);
}

fn description(bench: &mut Bench) {
    let i2c = ["scan", "read", "write", "dump"];
    let gpio = ["get", "set", "pulse", "release", "wait"];
    let buses = json!([
        {"type": "i2c", "name": "i2c-0", "label": "SMBus stub driver", "features": ["smbus_only"], "actions": i2c},
        {"type": "i2c", "name": "i2c-1", "label": "board-sim", "features": ["plain_i2c"], "actions": i2c},
        {"type": "spi", "name": "spidev0.0", "features": [], "actions": ["transfer", "read"]},
        {"type": "gpio", "name": "gpiochip0", "label": "board-sim", "count": 8, "features": [], "actions": gpio},
        {"type": "pwm", "name": "pwmchip0", "count": 2, "features": [], "actions": ["get", "set", "disable"]},
        {"type": "can", "name": "vcan0", "features": ["fd"], "actions": ["send", "capture"]},
        {"type": "can", "name": "vcan1", "features": [], "actions": []},
    ]);
    let down = json!([{"type": "can", "name": "vcan1", "actions": ["send", "capture"], "reason": "vcan1 is down"}]);
    bench.expect("board_list", json!({"kind": "buses"}), json!({"buses": buses, "unsupported": down}));
    for (tool, action, own) in
        [("bus_i2c", "detect", 0..2), ("bus_spi", "list", 2..3), ("bus_gpio", "list", 3..4), ("bus_can", "list", 5..7)]
    {
        bench.expect(tool, json!({"action": action}), json!({"buses": buses.as_array().unwrap()[own]}));
    }
}

/// The board has none of the programs under /opt yet.
fn with_busybox_alone(bench: &mut Bench) {
    bench
        .call("board_list", json!({"kind": "buses"}))
        .mentions("bus", "the board lacks spi-pipe")
        .mentions("bus", "the board lacks candump");
    let send = json!({"action": "send", "bus": "vcan0", "id": 1, "confirm": true});
    bench.call("bus_can", send).fails("unsupported").mentions("error", "lacks cansend").mentions("error", "can-utils");
    gpio::through_sysfs(bench);
}

fn without_permission(bench: &mut Bench) {
    bench.sh("chgrp i2c /dev/i2c-1; chmod 660 /dev/i2c-1");
    let scan = |bus| json!({"action": "scan", "bus": bus});
    bench
        .call("bus_i2c", scan(1))
        .fails("permission_denied")
        .mentions("error", "/dev/i2c-1, which the group i2c grants");
    bench.call("bus_i2c", scan(0)).fails("permission_denied").mentions("error", "udev");
    bench.call("bus_gpio", json!({"action": "get", "line": "A0"})).fails("permission_denied");
    bench.call("board_list", json!({"kind": "buses"})).mentions("bus", "the group i2c").mentions("bus", "vcan0");
}

/// The guest's kernel prints on another UART, so its last words are put on this one by hand.
fn a_crash_is_no_silence(bench: &mut Bench) {
    let capture = json!({"action": "capture", "session": "pc/serial", "bus": "vcan0", "timeout_ms": 200_000});
    bench.client.run_in("pc/serial", "PATH=$PATH:/opt/tools").gives("", 0);
    let capturing = bench.client.begin("bus_can", capture);
    bench.sh("until pidof candump; do sleep 0.1; done");
    bench.sh(r#"printf '[%8s0000] Kernel panic - not syncing: test\n' $(cut -d' ' -f1 /proc/uptime) >/dev/ttyS1"#);
    bench.client.finish(capturing).has(json!({"status": "crashed", "bus": null})).mentions("alerts", "kernel_panic");
}

fn in_text(bench: &mut Bench, client: &mut Client) {
    for (tool, arguments, expected) in [
        ("bus_i2c", json!({"action": "scan", "bus": 0}), "done\ni2c-0\ndevices:\n  0x48\n  0x68  in use by a driver"),
        (
            "bus_spi",
            json!({"action": "transfer", "device": 0.0, "data": "9f 00", "confirm": true}),
            "done\nspidev0.0, mode 0, 10000000 Hz, 8 bits, bytes written: 2\ndata: 9f 00",
        ),
        (
            "bus_pwm",
            json!({"action": "set", "chip": 0, "channel": 0, "period_ns": 800, "duty_ns": 80, "confirm": true}),
            "done\nchannels:\n  pwmchip0 0  enabled, period 800 ns, duty 80 ns",
        ),
        (
            "bus_can",
            json!({"action": "send", "bus": "vcan0", "id": 4096, "fd": true, "data": [1, 2], "confirm": true}),
            "done\nvcan0\nframes:\n  0x1000  extended, fd  01 02",
        ),
    ] {
        assert_eq!(call_for_text(client, tool, arguments).unwrap(), expected);
    }
    bench.sh("echo 0 >/sys/class/pwm/pwmchip0/unexport");
    let listed = bench.sh("/mnt/boardhand list buses");
    for line in [
        "\n  i2c  i2c-0  SMBus stub driver, smbus_only  can scan, read, write, dump\n",
        "\n  gpio  gpiochip0  board-sim, 8 lines  can get, set, pulse, release, wait\n",
        "\nunsupported:\n  vcan1 send, capture: vcan1 is down",
    ] {
        assert!(listed.contains(line), "{line:?} is not in {listed}");
    }
}
