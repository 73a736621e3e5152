//! Getting from whatever is on the console to where the caller wants to be.

mod autoboot;
mod boot_plan;
mod boot_prompt;
mod buried_gate;
mod failed_boot;
mod find;
mod firmware;
mod identify;
mod inquiry;
mod last_shell;
mod pipe;
mod port_memory;
mod probe;
mod recover;
mod unknown;

use boardhand_profile::Stage;
use boardhand_session::{AccessStep, Cause, Failure, PortMemory};
use boardhand_triage::{Phase, State};

use self::{
    autoboot::{is_unfamiliar_bootloader, stop_key},
    find::{locate, needs_input},
    firmware::{boot_on, firmware_stage, is_goal, reboot_firmware},
    last_shell::{check_last_shell, check_same_repl, check_unchanged, doubtful_repl, is_callers_change},
};
pub use self::{boot_plan::BootPlan, inquiry::inquire, port_memory::remember_running, recover::Reset};
pub(crate) use self::{
    find::find_shell,
    last_shell::{LastShell, check_same_shell, fail_as_changed, forget_shell, mark_shell_left, record_shell},
    port_memory::{locate_afresh, remember_end},
    probe::intend,
    recover::reach_or_reset,
};
use crate::{
    BoxedStep, CTRL_C, CTRL_D,
    console::{Goal, LastTold},
    conversation::Conversation,
    debug,
    dialects::Dialect,
    line_editor::{LineRules, TypedLine, enter_line},
    lock::{has_unlocked, resume_unlock, unlock},
    login::{elevate, log_in, pass_password_prompt},
    timing::{BOOT_LIMIT, STEP},
};

/// A board that takes more steps than this is going round in circles.
const MAX_STEPS: usize = 16;

/// Somewhere that a console waits for input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Waypoint {
    Ready(&'static dyn Dialect),
    Activate,
    Login,
    Password,
    Locked,
    VendorCli,
}

/// What has been tried on the way, since none of it is to be tried twice.
#[derive(Default)]
struct Tried {
    waypoints: Vec<Waypoint>,
    lost_names: u32,
}

impl Tried {
    fn once(&mut self, waypoint: Waypoint, cause: Cause, message: &str) -> Result<(), Failure> {
        if self.waypoints.contains(&waypoint) {
            return Err(Failure::new(cause, message));
        }
        self.waypoints.push(waypoint);
        Ok(())
    }
}

/// Gets to something that takes commands, without resetting or booting the board.
pub fn reach_prompt(c: &mut Conversation, told: Option<LastTold>) -> BoxedStep<'_, &'static dyn Dialect> {
    Box::pin(async move {
        c.refresh();
        let (is_expected_change, repl) = (is_callers_change(c, told), doubtful_repl(c, told));
        check_unchanged(c, told, c.snapshot().state)?;
        let (mut tried, was_unproven) = (Tried::default(), c.known_prompt().is_none());
        for step in 0..MAX_STEPS {
            let waypoint = locate(c, None).await?;
            if step == 0 {
                // The caller was told what a vendor's prompt looked like, and it is only now known better.
                let is_corrected = was_unproven && waypoint.state() == Some(State::Bootloader);
                let state = if is_corrected { State::Unknown } else { waypoint.state().unwrap_or(c.snapshot().state) };
                check_unchanged(c, told, state)?;
                repl.as_ref().map_or(Ok(()), |prompt| check_same_repl(c, prompt))?;
            }
            match waypoint {
                Waypoint::Ready(dialect) => {
                    check_last_shell(c, dialect, told, is_expected_change)?;
                    return elevate(c, dialect).await.map(|()| dialect);
                }
                gate => pass_gate(c, gate, &mut tried).await?,
            }
        }
        Err(circling())
    })
}

pub(crate) async fn reach_goal(c: &mut Conversation, goal: Goal, mut reboot: bool) -> Result<(), Failure> {
    if goal == Goal::Bootloader
        && !c.session().endpoint().carries_kernel_lines()
        && c.session().endpoint().reopen_interval().is_some()
    {
        return Err(Failure::new(Cause::NoRoute, "a bootloader can be reached only over the board's serial console"));
    }
    c.refresh();
    // A caller who asks for a state starts afresh there, whatever an earlier process had set up.
    c.session().remember(PortMemory::forget_setup);
    if goal == Goal::Shell {
        c.session().expect_login();
    }
    let (mut tried, epoch) = (Tried::default(), c.snapshot().epoch);
    // The stop key as it was at each reset.
    let (mut keys, mut rebooted_shell) = (Vec::new(), None);
    for _ in 0..MAX_STEPS {
        let waypoint = locate(c, Some(goal)).await?;
        if rebooted_shell.take().is_some_and(|id| waypoint.shell_id(c) == Some(id)) {
            c.job().update(|progress| progress.has_failed_reboot = true);
            return Err(Failure::new(Cause::NoRoute, "the board was told to reboot, and the same shell still answers"));
        }
        reboot &= c.snapshot().epoch == epoch && keys.is_empty();
        let stage = firmware_stage(c).filter(|_| waypoint.state() == Some(State::Application));
        if !reboot && stage.is_some_and(|stage| is_goal(stage, goal, !keys.is_empty())) {
            return Ok(());
        }
        // A second try is worthwhile only with a different stop key.
        if goal == Goal::Bootloader && waypoint.state() != Some(State::Bootloader) && keys.contains(&stop_key(c)) {
            return Err(Failure::new(
                Cause::AutobootMissed,
                "the board booted on, though the stop key was sent from its reset on",
            ));
        }
        let Waypoint::Ready(dialect) = waypoint else {
            // The reply names the gate, so the caller knows that the shell is a new one.
            forget_shell(c);
            pass_gate(c, waypoint, &mut tried).await?;
            continue;
        };
        elevate(c, dialect).await?;
        match (dialect.state(), goal) {
            (State::Shell, Goal::Shell) | (State::Bootloader, Goal::Bootloader) if !reboot => {
                if tried.waypoints.is_empty() && has_unlocked(c) {
                    c.note_passed(AccessStep::OpenLock);
                }
                return Ok(());
            }
            (_, Goal::Shell) if !reboot && let Some(boot) = dialect.boot() => {
                tried.once(waypoint, Cause::NoRoute, "the board came back to its bootloader instead of booting")?;
                commit_to_boot(c);
                boot.resume(c).await.map_err(|failure| failed_boot::explain(c, failure))?;
            }
            _ if let Some(rebooter) = dialect.reboot() => {
                rebooter.check_allowed(c).await?;
                debug!("rebooting from {}", dialect.title());
                commit_to_boot(c);
                tried = Tried::default();
                keys.push(stop_key(c));
                rebooter.start(c).await?;
                rebooted_shell = waypoint.shell_id(c);
            }
            (State::Application, _) if is_unfamiliar_bootloader(c, goal).await? => {}
            (_, Goal::Shell) if !reboot && stage == Some(Stage::Bootloader) => {
                tried.once(waypoint, Cause::NoRoute, "the board came back to its bootloader instead of booting")?;
                boot_on(c).await?;
            }
            _ if stage.is_some_and(|stage| reboot || stage != Stage::Cli) => {
                tried = Tried::default();
                keys.push(stop_key(c));
                reboot_firmware(c).await?;
            }
            (State::Application, _) => {
                tried.once(waypoint, Cause::NoRoute, "the program did not end on Ctrl-D")?;
                leave_program(c).await?;
            }
            _ => return Err(Failure::new(Cause::NoRoute, "boardhand reboots only from a POSIX shell or a bootloader")),
        }
    }
    Err(circling())
}

/// Once the board is booting, the job must see it through, whatever the caller's deadline.
fn commit_to_boot(c: &mut Conversation) {
    c.commit();
    c.allow(BOOT_LIMIT);
}

/// Does what a gate on the way to the shell asks for.
async fn pass_gate(c: &mut Conversation, gate: Waypoint, tried: &mut Tried) -> Result<(), Failure> {
    debug!("on the way to a shell, the console waits at: {gate:?}");
    let asked_at = c.snapshot().end;
    if gate == Waypoint::Password {
        c.session().leave_turn_to_person()?;
    }
    match gate {
        Waypoint::Ready(_) => {}
        Waypoint::Activate => c.send(c.settings().enter.as_bytes()).await?,
        Waypoint::Login => {
            tried.once(gate, Cause::LoginRefused, "the login prompt came back after logging in")?;
            if log_in(c, tried.lost_names).await? {
                let user = c.settings().credentials.iter().map(|it| it.user.as_str()).collect();
                c.note_passed(AccessStep::Login { user });
            } else {
                tried.waypoints.pop();
                tried.lost_names += 1;
                c.allow(2 * STEP);
            }
        }
        Waypoint::Locked => {
            tried.once(gate, Cause::KeyRefused, "the shell is still locked after its key")?;
            unlock(c).await?;
        }
        Waypoint::VendorCli => {
            tried.once(gate, Cause::NoRoute, "the vendor's CLI came back after its shell command")?;
            let command = c.settings().shell_command.clone().unwrap_or_default();
            enter_line(c, TypedLine::new(&command, LineRules::UNKNOWN)).await?;
        }
        Waypoint::Password if resume_unlock(c).await? => tried.waypoints.push(Waypoint::Locked),
        Waypoint::Password if pass_password_prompt(c).await? => {}
        // Whose password it wants is not known, so the login starts over.
        Waypoint::Password if is_at_login(c) => {
            debug!("login: this password prompt does not follow our user name; starting over with Ctrl-C");
            c.send(CTRL_C).await?;
        }
        Waypoint::Password => return Err(needs_input(c)),
    }
    c.until(STEP, |c| c.now(()).filter(|_| c.snapshot().end > asked_at)).await?;
    c.allow(STEP);
    Ok(())
}

fn is_at_login(c: &Conversation) -> bool {
    c.settings().credentials.is_some()
        && matches!(c.snapshot().phase, Phase::Settled(State::Login | State::Unknown) | Phase::Kernel)
}

async fn leave_program(c: &mut Conversation) -> Result<(), Failure> {
    if !c.is_nested() {
        let message = format!("`{}` is not a shell's prompt, and no way from it to one is known", c.snapshot().line);
        return Err(Failure::new(Cause::NoRoute, message));
    }
    let asked_at = c.snapshot().end;
    c.forget_dialect();
    forget_shell(c);
    debug!("sending Ctrl-D, to leave the program for the shell that started it");
    c.send(CTRL_D).await?;
    c.until(STEP, |c| c.now(()).filter(|_| c.has_new_line(asked_at))).await?;
    Ok(())
}

impl Waypoint {
    fn shell_id(self, c: &Conversation) -> Option<String> {
        let Self::Ready(dialect) = self else { return None };
        dialect.shell_id()?.current(c)
    }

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
