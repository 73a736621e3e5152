//! The synchronous handle, and the thread behind it.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, mpsc as blocking};
use std::thread::{self, JoinHandle};

use tempfile::TempDir;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::device::{Device, Event};
use crate::firmware::{Level, Logger, Logging};
use crate::host::{self, PtyPort, Rootfs};
use crate::record::{Record, Recorder, Stage};
use crate::terminal::Terminal;
use crate::wire::{Line, Wire};

/// A running simulation. Each control has taken effect by the time it returns, and dropping the
/// handle ends the processes that the simulation started.
pub struct Sim {
    port: PathBuf,
    home: PathBuf,
    recorder: Arc<Recorder>,
    requests: UnboundedSender<Request>,
    thread: Option<JoinHandle<()>>,
    _dir: TempDir,
}

enum Control {
    Print(Vec<u8>),
    KernelLine(String),
    Log(Level, String),
    SetLogging(Logging),
    SetWire(Wire),
    ForgetOutput,
    Unplug,
    Replug,
    Raise(Event),
    Stop,
}

type Request = (Control, blocking::Sender<io::Result<()>>);

impl Sim {
    /// Powers the device on. Fails if its program is missing, or if a board's shell is BusyBox.
    pub fn start(device: Device, wire: Wire) -> io::Result<Sim> {
        device.check()?;
        let dir = tempfile::Builder::new().prefix("boardhand-sim-").tempdir()?;
        let root = dir.path().canonicalize()?;
        let (port, home) = (root.join("tty"), Rootfs::home_in(&root));
        let recorder = Arc::<Recorder>::default();
        let (requests, inbox) = unbounded_channel();
        let (ready, started) = blocking::channel();

        let (link, shared) = (port.clone(), recorder.clone());
        let thread = thread::Builder::new().name("sim".into()).spawn(move || {
            host::forbid_reboot();
            let simulation = async {
                let rootfs = Rootfs::create(&root)?;
                let port = Rc::new(PtyPort::create(link, wire.line_baud)?);
                let line = Line::new(port.clone(), wire, shared);
                let _ = ready.send(Ok(()));
                simulate(&device, &line, &port, &rootfs, inbox).await;
                Ok(())
            };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            if let Err(error) = runtime.and_then(|runtime| runtime.block_on(simulation)) {
                let _ = ready.send(Err(error));
            }
        })?;
        started.recv().map_err(io::Error::other)??;
        recorder.wait_until("its first boot", |record| record.boots > 0);
        Ok(Sim { port, home, recorder, requests, thread: Some(thread), _dir: dir })
    }

    /// The serial port: a symlink to a raw PTY.
    pub fn port(&self) -> &Path {
        &self.port
    }

    /// The home and first working directory of the shell or program. It outlives reboots.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Prints these bytes as they are, whatever the device is doing.
    pub fn print(&self, bytes: impl AsRef<[u8]>) {
        self.control(Control::Print(bytes.as_ref().to_vec()));
    }

    /// Prints a kernel line with a live stamp.
    pub fn kernel_line(&self, text: &str) {
        self.control(Control::KernelLine(text.into()));
    }

    /// Has firmware log a line in its own way. Some systems print none until their command has ended.
    pub fn log(&self, level: Level, text: &str) {
        let next = self.recorder.read().log_lines.len();
        self.control(Control::Log(level, text.into()));
        self.recorder.wait_until("its log line", |record| record.log_lines[next..].iter().any(|line| line == text));
    }

    /// Changes how often firmware logs by itself. The setting outlasts a reset.
    pub fn set_logging(&self, logging: Logging) {
        self.control(Control::SetLogging(logging));
    }

    /// Replaces the wire, which starts its random sequences afresh.
    pub fn set_wire(&self, wire: Wire) {
        self.control(Control::SetWire(wire));
    }

    /// Drops the output that nobody has read yet.
    pub fn forget_output(&self) {
        self.control(Control::ForgetOutput);
    }

    /// Hangs the port up and removes its symlink. The device lives on, and its output is lost.
    pub fn unplug(&self) {
        self.control(Control::Unplug);
    }

    /// Puts a new PTY under the same symlink.
    pub fn replug(&self) {
        self.control(Control::Replug);
    }

    /// Panics the kernel, which stays dead until a reset.
    pub fn panic(&self) {
        self.raise(Event::Panic, Stage::Dead);
    }

    /// Ends a board's shell as its idle timer would, and returns once the login is back.
    pub fn log_out(&self) {
        self.raise(Event::Logout, Stage::Login);
    }

    /// Restarts the device as a watchdog would, with no goodbye.
    pub fn reset(&self) {
        self.raise(Event::Reset, Stage::PowerOn);
    }

    pub fn stage(&self) -> Stage {
        self.recorder.read().stage()
    }

    pub fn record(&self) -> Record {
        self.recorder.read().clone()
    }

    /// Blocks until the device is at `stage` or passes through it. Panics after a minute.
    #[track_caller]
    pub fn wait_for(&self, stage: Stage) {
        let current = self.recorder.read().stages.len().saturating_sub(1);
        self.wait_since(current, stage);
    }

    /// Blocks until the record satisfies `done`. Panics after a minute.
    #[track_caller]
    pub fn wait_until(&self, done: impl FnMut(&Record) -> bool) {
        self.recorder.wait_until("the awaited state", done);
    }

    #[track_caller]
    fn wait_since(&self, index: usize, stage: Stage) {
        let reached = |record: &Record| record.stages[index..].contains(&stage);
        self.recorder.wait_until(&format!("{stage:?}"), reached);
    }

    fn raise(&self, event: Event, outcome: Stage) {
        let next = self.recorder.read().stages.len();
        self.control(Control::Raise(event));
        self.wait_since(next, outcome);
    }

    fn control(&self, control: Control) {
        let (reply, done) = blocking::channel();
        let _ = self.requests.send((control, reply));
        done.recv().expect("the simulator has crashed").expect("the simulated port has failed");
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        let _ = self.requests.send((Control::Stop, blocking::channel().0));
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn simulate(device: &Device, line: &Line, port: &PtyPort, rootfs: &Rootfs, requests: UnboundedReceiver<Request>) {
    let (typed, keys) = unbounded_channel();
    let (raise, events) = unbounded_channel();
    let logger = Logger::new(device.logging());
    tokio::select! {
        () = obey(requests, line, port, &logger, raise) => {}
        () = line.carry(typed) => {}
        () = device.run(Terminal::new(line, keys), rootfs, &logger, events) => {}
    }
}

async fn obey(
    mut requests: UnboundedReceiver<Request>,
    line: &Line,
    port: &PtyPort,
    logger: &Logger,
    raise: UnboundedSender<Event>,
) {
    while let Some((control, reply)) = requests.recv().await {
        let mut result = Ok(());
        match control {
            Control::Print(bytes) => line.write(&bytes).await,
            Control::KernelLine(text) => line.printk(&text).await,
            Control::Log(level, text) => logger.log(level, text),
            Control::SetLogging(logging) => logger.set(logging),
            Control::SetWire(wire) => line.set_wire(wire),
            Control::ForgetOutput => result = port.forget_output(),
            Control::Unplug => port.unplug(),
            Control::Replug => result = port.replug(),
            Control::Raise(event) => drop(raise.send(event)),
            Control::Stop => return,
        }
        let _ = reply.send(result);
    }
}
