//! Getting from whatever is on the console to where the caller wants to be.

mod autoboot;
mod find;
mod home;
mod identify;
mod left;
mod own_machine;
mod pipe;
mod probe;
mod recover;
mod windows;

use boardhand_session::{Cause, Failure, Gate, PortMemory};
use boardhand_triage::{Phase, State};

pub use self::recover::Reset;
pub(crate) use self::{
    home::Home,
    identify::Answer,
    windows::{changes_shell, windows_shell},
};
use crate::{
    CTRL_C, CTRL_D, Dialect, Goal, LastTold, ms,
    talk::{Conversation, STEP},
    typing::Typing,
};

/// A board that takes more steps than this is going round in circles.
const MAX_STEPS: usize = 16;
/// How long a board is given to go down and come up, once it has been told to.
const BOOT: std::time::Duration = ms(180_000);

/// Somewhere that a console waits for input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    Ready(Dialect),
    Activate,
    Login,
    Password,
    Locked,
    VendorCli,
}

/// What has been tried on the way, since none of it is to be tried twice.
#[derive(Default)]
struct Tried {
    stops: Vec<Stop>,
    lost_names: u32,
}

impl Tried {
    fn once(&mut self, stop: Stop, cause: Cause, message: &str) -> Result<(), Failure> {
        if self.stops.contains(&stop) {
            return Err(Failure::new(cause, message));
        }
        self.stops.push(stop);
        Ok(())
    }
}

impl Conversation {
    /// Gets to something that takes commands, without resetting or booting the board.
    pub(crate) async fn reach_any(&mut self, told: Option<LastTold>) -> Result<Dialect, Failure> {
        self.watch.look();
        let (is_own_doing, repl) = (self.is_own_doing(told), self.doubtful_repl(told));
        self.check_unchanged(told, self.snapshot().state)?;
        let mut tried = Tried::default();
        for step in 0..MAX_STEPS {
            let stop = self.locate(None).await?;
            if step == 0 {
                self.check_unchanged(told, stop.state().unwrap_or(self.snapshot().state))?;
                repl.as_ref().map_or(Ok(()), |prompt| self.check_same_repl(prompt))?;
            }
            match stop {
                Stop::Ready(dialect) => return self.check_home(dialect, told, is_own_doing).map(|()| dialect),
                gate => self.pass(gate, &mut tried).await?,
            }
        }
        Err(circling())
    }

    pub(crate) async fn reach(&mut self, goal: Goal, mut reboot: bool) -> Result<(), Failure> {
        if goal == Goal::Bootloader && !self.is_serial_like() && self.session.endpoint().reopen_interval().is_some() {
            return Err(Failure::new(
                Cause::NoRoute,
                "a bootloader can be reached only over the board's serial console",
            ));
        }
        self.watch.look();
        // Whoever asks for a state starts afresh there, whatever an earlier process had set up.
        self.session.remember(PortMemory::forget_setup);
        let (mut tried, epoch) = (Tried::default(), self.snapshot().epoch);
        // The stop key as it was at each reset.
        let mut keys = Vec::new();
        for _ in 0..MAX_STEPS {
            let stop = self.locate(Some(goal)).await?;
            reboot &= self.snapshot().epoch == epoch && keys.is_empty();
            // A second try has a point only with a key that the first did not have.
            if goal == Goal::Bootloader && stop != Stop::Ready(Dialect::Bootloader) && keys.contains(&self.stop_key()) {
                return Err(Failure::new(
                    Cause::AutobootMissed,
                    "the board booted on, though the stop key was sent from its reset on",
                ));
            }
            match (stop, goal) {
                (Stop::Ready(Dialect::Posix | Dialect::PowerShell | Dialect::Cmd), Goal::Shell)
                | (Stop::Ready(Dialect::Bootloader), Goal::Bootloader)
                    if !reboot =>
                {
                    if tried.stops.is_empty() && self.memory.unlocked_in == Some(self.snapshot().epoch) {
                        self.note_passed(Gate::OpenLock);
                    }
                    return Ok(());
                }
                (Stop::Ready(Dialect::Bootloader), Goal::Shell) if !reboot => {
                    tried.once(stop, Cause::NoRoute, "the board came back to its bootloader instead of booting")?;
                    self.set_out();
                    self.boot_on().await?;
                }
                (Stop::Ready(Dialect::Prompt), _) => {
                    tried.once(stop, Cause::NoRoute, "the program did not end on Ctrl-D")?;
                    self.leave_program().await?;
                }
                (Stop::Ready(Dialect::PowerShell | Dialect::Cmd), _) => {
                    return Err(Failure::new(
                        Cause::NoRoute,
                        "boardhand reboots only from a POSIX shell or a bootloader",
                    ));
                }
                (Stop::Ready(dialect), _) => {
                    if dialect == Dialect::Posix {
                        self.check_is_board().await?;
                    }
                    self.set_out();
                    tried = Tried::default();
                    keys.push(self.stop_key());
                    match dialect {
                        Dialect::Posix => self.reboot_from_shell().await?,
                        _ => self.reset_from_bootloader().await?,
                    }
                }
                (gate, _) => {
                    // The reply names the gate, so the caller knows that the shell is a new one.
                    self.forget_home();
                    self.pass(gate, &mut tried).await?;
                }
            }
        }
        Err(circling())
    }

    /// A board that is on its way has to be met, however long the caller waits.
    fn set_out(&mut self) {
        self.commit();
        self.allow(BOOT);
    }

    /// Does what a gate on the way to the shell asks for.
    async fn pass(&mut self, gate: Stop, tried: &mut Tried) -> Result<(), Failure> {
        let asked_at = self.snapshot().end;
        if gate == Stop::Password {
            self.session.leave_turn_to_person()?;
        }
        match gate {
            Stop::Ready(_) => {}
            Stop::Activate => self.say(self.settings.enter.as_bytes()).await?,
            Stop::Login => {
                tried.once(gate, Cause::LoginRefused, "the login prompt came back after logging in")?;
                if self.log_in(tried.lost_names).await? {
                    let user = self.settings.credentials.iter().map(|it| it.user.as_str()).collect();
                    self.note_passed(Gate::Login { user });
                } else {
                    tried.stops.pop();
                    tried.lost_names += 1;
                    self.allow(2 * STEP);
                }
            }
            Stop::Locked => {
                tried.once(gate, Cause::KeyRefused, "the shell is still locked after its key")?;
                self.unlock().await?;
            }
            Stop::VendorCli => {
                tried.once(gate, Cause::NoRoute, "the vendor's CLI came back after its shell command")?;
                let command = self.settings.shell_command.clone().unwrap_or_default();
                self.enter_line(Typing::new(&command, Dialect::Prompt)).await?;
            }
            Stop::Password if self.resume_unlock().await? => tried.stops.push(Stop::Locked),
            // Whose password it wants is not known, so the login starts over.
            Stop::Password if self.is_at_login() => self.say(CTRL_C).await?,
            Stop::Password => return Err(self.needs_input()),
        }
        self.until(STEP, |talk| talk.now(()).filter(|_| talk.snapshot().end > asked_at)).await?;
        self.allow(STEP);
        Ok(())
    }

    fn is_at_login(&self) -> bool {
        self.settings.credentials.is_some()
            && matches!(self.snapshot().phase, Phase::Settled(State::Login | State::Unknown) | Phase::Kernel)
    }

    async fn leave_program(&mut self) -> Result<(), Failure> {
        if !self.memory.is_nested {
            let message =
                format!("`{}` is not a shell's prompt, and no way from it to one is known", self.snapshot().line);
            return Err(Failure::new(Cause::NoRoute, message));
        }
        let asked_at = self.snapshot().end;
        self.memory.doubt();
        self.forget_home();
        self.say(CTRL_D).await?;
        self.until(STEP, |talk| talk.now(()).filter(|_| talk.has_new_line(asked_at))).await?;
        Ok(())
    }
}

impl Stop {
    fn state(self) -> Option<State> {
        match self {
            Self::Ready(dialect) => Some(dialect.state()),
            _ => None,
        }
    }
}

fn circling() -> Failure {
    Failure::new(Cause::NoRoute, "the console keeps coming back to the same prompts")
}
