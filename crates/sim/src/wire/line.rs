//! A wire at work between the port and the device.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, interval_at, sleep_until};

use super::clock::{Clock, stamped};
use super::damage::Damage;
use super::input::{Input, Key};
use super::{Port, Split, Wire, strikes, uart};
use crate::record::Recorder;

/// How far paced output may run ahead. Timers tick in milliseconds, and without this lead their
/// rounding would add up to a lower baud rate.
const LEAD: Duration = Duration::from_millis(2);

/// Long enough for a reader to wake between pieces, and too short for an async timer.
const SPLIT_GAP: Duration = Duration::from_micros(30);

pub struct Line {
    port: Rc<dyn Port>,
    pub recorder: Arc<Recorder>,
    pub clock: Clock,
    wire: watch::Sender<Wire>,
    input: RefCell<Input>,
    output_damage: RefCell<Damage>,
    /// Separate generators, so that the timing of one fault cannot shift another.
    noise_rng: RefCell<Rng>,
    split_rng: RefCell<Rng>,
    /// When the output will have left the wire. Its lock keeps each kernel line in one piece.
    transmitter: Mutex<Instant>,
    /// How many bytes have gone out over this wire.
    sent: Cell<usize>,
    kernel_running: Cell<bool>,
}

impl Line {
    pub fn new(port: Rc<dyn Port>, wire: Wire, recorder: Arc<Recorder>) -> Line {
        let line = Line {
            port,
            recorder,
            wire: watch::Sender::default(),
            input: RefCell::new(Input::new(Wire::default())),
            output_damage: RefCell::new(Damage::to_output(&Wire::default())),
            noise_rng: RefCell::default(),
            split_rng: RefCell::default(),
            transmitter: Mutex::new(Instant::now()),
            sent: Cell::new(0),
            clock: Clock::new(),
            kernel_running: Cell::new(false),
        };
        line.set_wire(wire);
        line
    }

    pub fn set_wire(&self, wire: Wire) {
        let mut seeds = Rng::with_seed(wire.seed);
        self.noise_rng.replace(seeds.fork());
        self.split_rng.replace(seeds.fork());
        self.input.replace(Input::new(wire.clone()));
        self.output_damage.replace(Damage::to_output(&wire));
        self.sent.set(0);
        self.wire.send_replace(wire);
    }

    pub fn set_kernel_running(&self, running: bool) {
        self.kernel_running.set(running);
    }

    /// Does what the wire does by itself. Never returns.
    pub async fn carry(&self, typed: UnboundedSender<Vec<Key>>) {
        tokio::join!(self.receive(typed), self.port.drain(), self.chatter());
    }

    /// Sends ordinary output, which noise may interrupt.
    pub async fn write(&self, bytes: &[u8]) {
        let mut free = self.transmitter.lock().await;
        let one_in = self.wire.borrow().noise_one_in.filter(|_| self.kernel_running.get());
        let mut sent = 0;
        for index in 0..bytes.len() {
            if one_in.is_some() && strikes(&mut self.noise_rng.borrow_mut(), one_in) {
                self.transmit(&mut free, &bytes[sent..index]).await;
                self.transmit(&mut free, self.noise().as_bytes()).await;
                sent = index;
            }
        }
        self.transmit(&mut free, &bytes[sent..]).await;
    }

    /// Sends a kernel line, stamped as it leaves.
    pub async fn printk(&self, text: &str) {
        let mut free = self.transmitter.lock().await;
        self.transmit(&mut free, stamped(self.clock.now(), text).as_bytes()).await;
    }

    #[cfg(unix)]
    pub async fn finish_writing(&self) {
        drop(self.transmitter.lock().await);
    }

    async fn receive(&self, typed: UnboundedSender<Vec<Key>>) {
        loop {
            let mut bytes = self.port.read().await;
            self.recorder.note(|record| record.received.extend(&bytes));
            if let Some((device, host)) = self.mismatched_bauds() {
                bytes = uart::resample(&bytes, host, device);
            }
            let (now, mut keys, mut damaged) = (Instant::now(), Vec::new(), 0);
            for byte in bytes {
                let key = self.input.borrow_mut().carry(byte, now);
                damaged += usize::from(key.as_ref().is_none_or(|key| key.byte != byte));
                keys.extend(key);
            }
            self.recorder.note(|record| record.damaged += damaged);
            let _ = typed.send(keys);
        }
    }

    async fn chatter(&self) {
        let mut wire = self.wire.subscribe();
        loop {
            let rate = wire.borrow_and_update().noise_per_second.filter(|&rate| rate > 0);
            let period = rate.map(|rate| Duration::from_secs(1) / rate);
            let mut ticks = period.map(|period| interval_at(Instant::now() + period, period));
            loop {
                let tick = async {
                    match &mut ticks {
                        Some(ticks) => ticks.tick().await,
                        None => pending().await,
                    };
                    self.transmitter.lock().await
                };
                let mut free = tokio::select! {
                    biased;
                    _ = wire.changed() => break,
                    free = tick => free,
                };
                if self.kernel_running.get() {
                    self.transmit(&mut free, self.noise().as_bytes()).await;
                }
            }
        }
    }

    fn noise(&self) -> String {
        let number = self.recorder.note(|record| {
            record.noise_lines += 1;
            record.noise_lines
        });
        stamped(self.clock.now(), &format!("sim_noise: tick {number}"))
    }

    async fn transmit(&self, free: &mut Instant, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (split, pace) = (self.wire.borrow().split, self.wire.borrow().pace_baud);
            let mut size = match split {
                Split::Whole => bytes.len(),
                Split::Bytes => 1,
                Split::Random => self.split_rng.borrow_mut().usize(1..=16).min(bytes.len()),
            };
            if let Some(byte_time) = pace.map(uart::byte_time) {
                size = size.min(1 + LEAD.div_duration_f64(byte_time) as usize);
                *free = Instant::now().max(*free) + byte_time * size as u32;
                if *free > Instant::now() + LEAD {
                    sleep_until(*free - LEAD).await;
                }
            }
            let piece;
            (piece, bytes) = bytes.split_at(size);
            let piece = self.damaged(piece);
            match self.mismatched_bauds() {
                Some((device, host)) => self.port.write(&uart::resample(&piece, device, host)).await,
                None => self.port.write(&piece).await,
            }
            if split != Split::Whole {
                std::thread::sleep(SPLIT_GAP);
            }
            // A flood must not starve the input and the controls, which share this task.
            tokio::task::coop::consume_budget().await;
        }
    }

    /// What is left of `piece` when it reaches the host.
    fn damaged(&self, piece: &[u8]) -> Vec<u8> {
        let start = self.sent.replace(self.sent.get() + piece.len());
        let mut damage = self.output_damage.borrow_mut();
        let mut arrived: Vec<_> = piece.iter().map(|&byte| damage.strike(byte)).collect();
        for offset in &self.wire.borrow().output_flips {
            if let Some(Some(byte)) = offset.checked_sub(start).and_then(|index| arrived.get_mut(index)) {
                *byte ^= 1 << (offset % 8);
            }
        }
        let count = piece.iter().zip(&arrived).filter(|(sent, arrived)| Some(**sent) != **arrived).count();
        if count > 0 {
            self.recorder.note(|record| record.damaged_output += count);
        }
        arrived.into_iter().flatten().collect()
    }

    /// The device's rate and the host's, if they differ.
    fn mismatched_bauds(&self) -> Option<(u32, u32)> {
        let (device, host) = (self.wire.borrow().line_baud?, self.port.baud()?);
        (device != host).then_some((device, host))
    }
}
