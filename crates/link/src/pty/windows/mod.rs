//! Carries bytes between a link and the pseudo-console of its program.

mod command;
mod launcher;

use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
    time::Duration,
};

use async_trait::async_trait;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    runtime::Handle,
};

pub use self::launcher::launch_if_asked;
use super::PtySettings;
use crate::{
    Controls, Ending, Link, LinkError, OrLog, Signal, Size, Terminal, blocking, relay,
    windows::{
        Job, cancel_transfers,
        console::{Console, Process},
    },
};

/// Time for a shell to save its history, or an editor its buffer.
const GRACE: Duration = Duration::from_millis(200);

/// Time for a closed console to send what it still holds.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

struct Program {
    process: Process,
    job: Job,
    /// Empty once closed.
    console: Mutex<Option<Console>>,
    keyboard: PipeWriter,
    ending: OnceLock<Ending>,
}

/// Separate from the program, which the threads hold too, so that dropping the controls ends it.
struct PtyControls(Arc<Program>);

/// Blocks.
pub fn open(settings: &PtySettings) -> Result<Link, LinkError> {
    let command = command::Command::new(settings)?;
    let failed = |error| LinkError::os("cannot make a terminal", error);
    let job = Job::new().map_err(failed)?;
    let (console, keyboard, screen) = Console::new(settings.size).map_err(failed)?;
    let process = match console.start(&command.program, &command.line, &command.variables, command.cwd, &job) {
        Ok(process) => process,
        Err(error) => {
            // First, since closing the console would wait for it to be read.
            drop(screen);
            return Err(LinkError::os(format_args!("cannot start {}", settings.program.display()), error));
        }
    };
    let program =
        Arc::new(Program { process, job, console: Mutex::new(Some(console)), keyboard, ending: OnceLock::new() });
    let (link, input, output) = relay::link(Arc::new(PtyControls(program.clone())));

    // A console's pipes cannot be overlapped, so each wait takes a thread.
    let (typist, runtime, other_runtime) = (program.clone(), Handle::current(), Handle::current());
    let spawn = |work: Box<dyn FnOnce() + Send>| thread::Builder::new().spawn(work).map_err(failed);
    let screen = Arc::new(screen);
    let shown = Arc::downgrade(&screen);
    spawn(Box::new(move || show(&screen, output, &runtime)))?;
    spawn(Box::new(move || drop(type_in(input, &typist.keyboard, &other_runtime))))?;
    spawn(Box::new(move || {
        program.process.wait();
        // The console outlasts its program. Closing it brings the last of the output, and its end.
        let console = program.console().take();
        drop(console);
        // No end comes if another process has inherited the pipe, as Wine's desktop does. A read
        // waits only while the pipe is empty, so cancelling it loses nothing.
        thread::sleep(LAST_OUTPUT);
        while shown.upgrade().inspect(|screen| cancel_transfers(&**screen)).is_some() {
            thread::sleep(LAST_OUTPUT);
        }
    }))?;
    Ok(link)
}

/// Reads to the end even when nobody listens, since a console cannot close while its output waits.
fn show(mut screen: &PipeReader, mut output: DuplexStream, runtime: &Handle) {
    let mut buffer = vec![0; relay::CHUNK];
    while let Ok(count @ 1..) = screen.read(&mut buffer) {
        let _ = runtime.block_on(output.write_all(&buffer[..count]));
    }
}

fn type_in(mut input: DuplexStream, mut keyboard: &PipeWriter, runtime: &Handle) -> io::Result<()> {
    let mut buffer = vec![0; relay::CHUNK];
    while let count @ 1.. = runtime.block_on(input.read(&mut buffer))? {
        keyboard.write_all(&buffer[..count])?;
    }
    Ok(())
}

impl Program {
    fn console(&self) -> MutexGuard<'_, Option<Console>> {
        self.console.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Closes the console, as a person would its window, and ends what is left after `grace`.
    /// Blocks, and tells how the program had ended before, if by itself.
    fn end(&self, grace: Duration) -> Ending {
        let end = || {
            let ending = self.process.exit_code().map_or_else(Ending::on_request, Ending::exited);
            let console = self.console().take();
            // Closing can wait for the programs, for much longer than we do.
            thread::Builder::new().spawn(move || drop(console)).or_log("start the thread that closes the console");
            self.job.end(grace);
            ending
        };
        self.ending.get_or_init(end).clone()
    }
}

#[async_trait]
impl Controls for PtyControls {
    fn terminal(&self) -> Option<&dyn Terminal> {
        Some(self)
    }

    async fn close(&self) -> Ending {
        let program = self.0.clone();
        blocking::run(move || Ok(program.end(GRACE))).await.unwrap_or_else(|_| Ending::on_request())
    }
}

impl Drop for PtyControls {
    fn drop(&mut self) {
        self.0.end(Duration::ZERO);
    }
}

#[async_trait]
impl Terminal for PtyControls {
    async fn resize(&self, size: Size) -> Result<(), LinkError> {
        let console = self.0.console();
        let resized = console.as_ref().ok_or_else(LinkError::closed)?.resize(size);
        resized.map_err(|error| LinkError::os("cannot resize the terminal", error))
    }

    async fn signal(&self, signal: Signal) -> Result<(), LinkError> {
        let program = self.0.clone();
        blocking::run(move || match signal {
            _ if program.process.exit_code().is_some() => Err(LinkError::closed()),
            Signal::Int => (&program.keyboard).write_all(b"\x03").map_err(|_| LinkError::closed()),
            Signal::Kill => {
                // Otherwise the exit code that we force would be taken for the program's own.
                program.ending.get_or_init(|| Ending::because("the program was killed"));
                program.job.end(Duration::ZERO);
                Ok(())
            }
            _ => Err(LinkError::Unsupported(
                "Windows has no such signal; INT is Ctrl-C, and KILL ends the program with all that it started".into(),
            )),
        })
        .await
    }

    fn pid(&self) -> Option<u32> {
        Some(self.0.process.id())
    }
}
