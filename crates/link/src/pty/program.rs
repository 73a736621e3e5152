//! Starts a program as the leader of a session, and ends that session.

use std::{
    env, io,
    sync::{Mutex, OnceLock, PoisonError},
    thread,
    time::{Duration, Instant},
};

use pty_process::{Command, Pts};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::process::{Child, ChildStdin};

use super::{PtySettings, processes::ProcessTree};
use crate::{Ending, LinkError, OrLog};

const DEFAULT_ENV: [(&str, &str); 3] = [
    ("TERM", "xterm-256color"),
    ("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }),
    ("PAGER", "cat"),
];

/// SIGKILL takes effect at once, except on a process that is stuck in a driver.
const KILL_LIMIT: Duration = Duration::from_millis(200);

pub struct Program {
    pid: Pid,
    /// Reaped only by [`Self::end`]. Until then the pid, which is also the id of the session
    /// and of its first group, cannot pass to another process.
    child: Mutex<Child>,
    ending: OnceLock<Ending>,
}

impl Program {
    pub fn start(settings: &PtySettings, terminal: Pts) -> Result<Self, LinkError> {
        let PtySettings { program, args, cwd, env, replaces_env, .. } = settings;
        let unset = |(name, _): &(&str, &str)| *replaces_env || env::var_os(name).is_none_or(|set| set.is_empty());
        let defaults = DEFAULT_ENV.into_iter().filter(unset);
        let command = if *replaces_env { Command::new(program).env_clear() } else { Command::new(program) };
        let mut command = command.args(args).envs(defaults).envs(env);
        if let Some(cwd) = cwd {
            // The OS reports a missing folder just as it does a missing program.
            if !cwd.is_dir() {
                return Err(LinkError::NotFound(format!("there is no folder {}", cwd.display())));
            }
            command = command.current_dir(cwd);
        }
        let attempt = format!("cannot start {}", program.display());
        let child = with_default_signals(command).spawn(terminal).map_err(|error| match error {
            pty_process::Error::Io(error) => LinkError::os(&attempt, error),
            error => LinkError::os(&attempt, io::Error::other(error)),
        })?;
        Self::of(child).ok_or(LinkError::Io(attempt))
    }

    /// `command` has a pipe for its input.
    #[allow(unsafe_code)]
    pub fn start_without_terminal(mut command: tokio::process::Command) -> io::Result<(Self, ChildStdin)> {
        // SAFETY: `setsid` and `signal` are async-signal-safe, and the closure does nothing else.
        unsafe { command.pre_exec(|| reset_signals().and(rustix::process::setsid().map(drop).map_err(Into::into))) };
        let mut child = command.spawn()?;
        let stdin = child.stdin.take();
        Self::of(child).zip(stdin).ok_or_else(|| io::ErrorKind::Other.into())
    }

    fn of(child: Child) -> Option<Self> {
        let pid = Pid::from_raw(child.id()?.try_into().ok()?)?;
        Some(Self { pid, child: Mutex::new(child), ending: OnceLock::new() })
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Signals the program, and those of its children that have no group of their own.
    pub fn signal_group(&self, signal: crate::Signal) -> Result<(), LinkError> {
        if self.exit().is_some() {
            return Err(LinkError::closed());
        }
        kill_process_group(self.pid, native(signal)).map_err(|error| LinkError::os("cannot signal the program", error))
    }

    /// How the program ended, if it has.
    pub fn exit(&self) -> Option<Ending> {
        if let Some(ending) = self.ending.get() {
            return Some(ending.clone());
        }
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(self.pid), options).transpose()?.ok();
        // macOS also reports a program that is only stopped.
        if status.is_some_and(|status| status.stopped()) {
            return None;
        }
        Some(match status.map(|status| (status.exit_status(), status.terminating_signal())) {
            Some((Some(code), _)) => Ending::exited(code),
            Some((_, Some(signal))) => Ending::because(format!("the program was ended by signal {signal}")),
            _ => Ending::because("the program ended"),
        })
    }

    /// Hangs up on the program and its descendants, and kills what is left after `grace`.
    /// Blocks, and tells how the program had ended before, if by itself.
    pub fn end(&self, grace: Duration) -> Ending {
        let end = || {
            let ending = self.exit().unwrap_or_else(Ending::on_request);
            let mut tree = ProcessTree::of(self.pid);
            let is_over = |tree: &ProcessTree| self.exit().is_some() && !tree.is_running();

            tree.search();
            self.signal(&tree, Signal::HUP);
            // A stopped job acts on the hang-up only once it runs.
            self.signal(&tree, Signal::CONT);
            wait_until(grace, || is_over(&tree));

            // Searching anew each time catches what was forked meanwhile.
            wait_until(KILL_LIMIT, || {
                tree.search();
                let over = is_over(&tree);
                self.signal(&tree, Signal::KILL);
                over
            });
            self.child.lock().unwrap_or_else(PoisonError::into_inner).try_wait().or_log("reap the program");
            ending
        };
        self.ending.get_or_init(end).clone()
    }

    fn signal(&self, tree: &ProcessTree, signal: Signal) {
        tree.signal(signal);
        // The group is all that can be reached where there is no /proc.
        if tree.is_empty() {
            kill_process_group(self.pid, signal).or_log("signal the program's process group");
        }
    }
}

/// Polls, since no event tells of the end of a process that is not a child.
fn wait_until(limit: Duration, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + limit;
    while !done() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(5));
    }
}

pub fn native(signal: crate::Signal) -> Signal {
    match signal {
        crate::Signal::Hup => Signal::HUP,
        crate::Signal::Int => Signal::INT,
        crate::Signal::Quit => Signal::QUIT,
        crate::Signal::Kill => Signal::KILL,
        crate::Signal::Usr1 => Signal::USR1,
        crate::Signal::Usr2 => Signal::USR2,
        crate::Signal::Term => Signal::TERM,
    }
}

#[allow(unsafe_code)]
fn with_default_signals(command: Command) -> Command {
    // SAFETY: `signal` is async-signal-safe, and `reset_signals` does nothing else.
    unsafe { command.pre_exec(reset_signals) }
}

/// Ignored signals are inherited, so under `nohup` or a script's `&`, Ctrl-C would do nothing.
#[allow(unsafe_code)]
fn reset_signals() -> io::Result<()> {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGTSTP] {
        // SAFETY: the default action is no handler of ours.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    Ok(())
}
