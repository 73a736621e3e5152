//! A relay in front of a GDB server, which keeps what gdb sends and can lose its interrupts.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const INTERRUPT: u8 = 0x03;

pub struct GdbTap {
    port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    is_deaf: AtomicBool,
    /// Each connection's start, and each read from gdb with its time.
    sent: Mutex<Vec<(Instant, Vec<u8>)>>,
}

impl GdbTap {
    /// `server` is a port on 127.0.0.1.
    pub fn start(server: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let tap = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let shared = Arc::downgrade(&tap.shared);
        thread::spawn(move || {
            while let (Ok((gdb, _)), Some(shared)) = (listener.accept(), shared.upgrade()) {
                thread::spawn(move || relay(gdb, server, &shared));
            }
        });
        tap
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// From now on no interrupt reaches the server.
    pub fn lose_interrupts(&self) {
        self.shared.is_deaf.store(true, Relaxed);
    }

    /// What gdb has sent since this was last asked, and the time from the first of that to its last `continue`.
    pub fn take(&self) -> (String, Duration) {
        let sent = std::mem::take(&mut *self.shared.sent.lock().unwrap());
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let resumed = sent.iter().rfind(|(_, bytes)| ["$vCont;c", "$c#"].iter().any(|it| text(bytes).contains(it)));
        let halted = resumed.map_or(Duration::ZERO, |(time, _)| *time - sent[0].0);
        (sent.iter().map(|(_, bytes)| text(bytes)).collect(), halted)
    }
}

fn relay(mut gdb: TcpStream, port: u16, shared: &Shared) -> io::Result<()> {
    shared.sent.lock().unwrap().push((Instant::now(), Vec::new()));
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    [&gdb, &server].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
    let (mut from, mut to) = (server.try_clone()?, gdb.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Both)));
    let mut buffer = [0; 16 * 1024];
    while let Ok(length @ 1..) = gdb.read(&mut buffer) {
        let bytes = &buffer[..length];
        shared.sent.lock().unwrap().push((Instant::now(), bytes.into()));
        if !(shared.is_deaf.load(Relaxed) && bytes.iter().all(|byte| *byte == INTERRUPT)) {
            server.write_all(bytes)?;
        }
    }
    server.shutdown(Shutdown::Both)
}
