//! A short command on dash, across a pair of PTYs: bare, through boardhand, and through labgrid.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use boardhand_testbed::{labgrid, repository};
use serde_json::json;

use super::{
    median_ms,
    pty::{Pty, read_until},
    row, timed,
};
use crate::rig::{AT_PROMPT, Rig, shell};

const PROMPT: &str = "root@board:~# ";
const COMMAND: &str = "cat /proc/sys/kernel/ostype";
const OUTPUT: &str = "Linux";
const WARM_UP: usize = 20;

/// What has crossed the wire in one direction.
type Carried = Arc<Mutex<Vec<u8>>>;

struct Board {
    line: Pty,
    dash: Child,
    typed: Carried,
    printed: Carried,
}

impl Board {
    fn start(baud: Option<u32>) -> Self {
        let (line, terminal, argv) = (Pty::raw(), Pty::cooked(), shell("dash").expect("dash is here"));
        let copy = |file: &File| file.try_clone().unwrap();
        let mut dash = Command::new(&argv[0]);
        dash.args(&argv[1..]).arg("+m").env_clear().env("PATH", "/usr/bin:/bin").env("PS1", PROMPT);
        dash.stdin(copy(&terminal.port)).stdout(copy(&terminal.port)).stderr(copy(&terminal.port));
        let typed = carry(copy(&line.far), copy(&terminal.far), baud);
        let printed = carry(copy(&terminal.far), copy(&line.far), baud);
        let board = Self { line, dash: dash.spawn().unwrap(), typed, printed };
        read_until(&board.line.port, PROMPT);
        board
    }

    /// The median in milliseconds, and how many bytes the board prints each time.
    fn measure(&self, count: usize, mut command: impl FnMut()) -> (f64, usize) {
        (0..WARM_UP).for_each(|_| command());
        self.printed.lock().unwrap().clear();
        (median_ms((0..count).map(|_| timed(&mut command))), self.printed.lock().unwrap().len() / count)
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        self.dash.kill().and_then(|()| self.dash.wait()).unwrap();
    }
}

/// One direction of the wire, which gives each byte on when its last bit would have arrived.
fn carry(mut from: File, mut to: File, baud: Option<u32>) -> Carried {
    let carried = Carried::default();
    let (kept, mut buffer, mut due) = (carried.clone(), [0; 1024], Instant::now());
    thread::spawn(move || {
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            kept.lock().unwrap().extend(&buffer[..length]);
            due = due.max(Instant::now());
            for piece in buffer[..length].chunks(baud.map_or(length, |_| 1)) {
                due += baud.map_or(Duration::ZERO, |baud| Duration::from_secs(10) / baud);
                thread::sleep(due.saturating_duration_since(Instant::now()));
                to.write_all(piece).ok();
            }
        }
    });
    carried
}

fn bare(baud: Option<u32>, count: usize) -> (f64, usize) {
    let board = Board::start(baud);
    board.measure(count, || {
        (&board.line.port).write_all(format!("{COMMAND}\r").as_bytes()).unwrap();
        assert!(read_until(&board.line.port, PROMPT).contains(OUTPUT));
    })
}

fn ours(board: &Board, count: usize) -> (f64, usize) {
    let mut rig = Rig::new(&format!("devices: {{b0: {{serial: {{port: {}, {AT_PROMPT}}}}}}}", board.line.path));
    board.measure(count, || drop(rig.run(COMMAND).gives(OUTPUT, 0).has(json!({"notes": []}))))
}

/// What the framing and the wait for its echo cost by themselves: boardhand's last two lines, typed in turn, since
/// the shell runs no id twice in a row.
fn framed(board: &Board, count: usize) -> f64 {
    let typed = String::from_utf8(board.typed.lock().unwrap().clone()).unwrap();
    let (mut lines, mut port) = (typed.rsplit_terminator('\r').take(2).cycle().skip(1), &board.line.port);
    board.line.make_raw();
    let command = || {
        let line = lines.next().unwrap();
        port.write_all(line.as_bytes()).unwrap();
        read_until(port, line);
        port.write_all(b"\r").unwrap();
        assert!(read_until(port, PROMPT).contains(OUTPUT));
    };
    board.measure(count, command).0
}

fn peer(baud: Option<u32>, count: usize) -> f64 {
    let (board, mut python) = (Board::start(baud), Command::new(labgrid::python().expect("labgrid is here")));
    python.arg(repository().join("testbed/shell_driver.py"));
    let run = python.args([&board.line.path, PROMPT, COMMAND, OUTPUT, &count.to_string()]).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    String::from_utf8_lossy(&run.stdout).trim().parse().unwrap()
}

pub fn rows() {
    for (wire, baud, count, target) in [("unpaced", None, 500, 1.4), ("115200 baud", Some(115_200), 150, 1.8)] {
        let ((floor, floor_bytes), board) = (bare(baud, count), Board::start(baud));
        let ((ours, bytes), framed, peer) = (ours(&board, count), framed(&board, count), peer(baud, count));
        let times = |name: &str, ms: f64| format!("{name} {ms:.2} ms, {:.2}×", ms / floor);
        row(
            &format!("`{COMMAND}` on dash, {wire}, median"),
            format!("{ours:.2} ms, {:.2}× the floor; {bytes} bytes", ours / floor),
            format!(
                "floor {floor:.2} ms; {floor_bytes} bytes. {}; {}",
                times("The framing alone", framed),
                times("labgrid", peer)
            ),
            &format!("{target}×"),
            ours / floor <= target,
        );
    }
}
