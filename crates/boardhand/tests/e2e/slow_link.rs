//! A console at the far end of a link with a long round trip.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use boardhand_sim::{Sim, Start};
use rustix::{
    fs::{Mode, OFlags},
    termios::{OptionalActions, tcgetattr, tcsetattr},
};
use serde_json::json;

use crate::rig::{Rig, board_at, sim};

/// Longer than all the tests of a crashed board's echo take together on a fast link.
const ROUND_TRIP: Duration = Duration::from_millis(950);

/// Passes bytes on `delay` after they were read, without limiting how many are on their way.
fn relay(mut from: impl Read + Send + 'static, mut to: impl Write + Send + 'static, delay: Duration) {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_ok()
        {}
    });
    thread::spawn(move || {
        receiver.into_iter().try_for_each(|(due, bytes): (Instant, Vec<u8>)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        })
    });
}

/// Opens a session to `sim` through a slow loopback server, and returns its name.
fn open_slowly(rig: &mut Rig, sim: &Sim) -> String {
    let port = File::from(rustix::fs::open(sim.port(), OFlags::RDWR | OFlags::NOCTTY, Mode::empty()).unwrap());
    let mut modes = tcgetattr(&port).unwrap();
    modes.make_raw();
    tcsetattr(&port, OptionalActions::Now, &modes).unwrap();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let opened = rig.call("console_open", json!({"target": format!("tcp://{}", server.local_addr().unwrap())}));
    let (socket, _) = server.accept().unwrap();
    socket.set_nodelay(true).unwrap();
    relay(socket.try_clone().unwrap(), port.try_clone().unwrap(), ROUND_TRIP / 2);
    relay(port, socket, ROUND_TRIP / 2);
    opened["session"].as_str().unwrap().to_owned()
}

#[test]
fn a_late_echo_is_not_taken_for_a_crash() {
    let (sim, mut rig) = (sim(board_at(Start::Shell)), Rig::local());
    let panic = "Kernel panic - not syncing: old";
    fs::write(sim.home().join("log"), format!("{panic}\n")).unwrap();
    let session = open_slowly(&mut rig, &sim);
    let run = json!({"session": session, "command": "echo ready", "timeout_ms": 200_000});
    rig.call("console_run", run).gives("ready", 0);

    let reply = rig.run_in(&session, "cat log; sleep 4");
    reply.gives(panic, 0).has(json!({"state": "shell", "alerts": []}));
}
