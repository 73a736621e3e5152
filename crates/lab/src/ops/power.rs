//! Switching a board's power, and resetting one that hangs.

use std::{sync::Arc, time::Duration};

use boardhand_config::{Board, LinkKind, PowerMethod};
use boardhand_dialect::Reset;
use boardhand_session::EventKind;
use tokio::time::{Instant, sleep};

use super::open::Need;
use crate::{
    Code, Error, Reply,
    entry::Entry,
    errand::{Effect, Errand, Errands, Plan, Step},
    error::untrusted,
    lab::Visit,
    limits,
    request::{Open, Power, PowerAction},
};

const REOPEN_INTERVAL: Duration = Duration::from_millis(250);

impl PowerAction {
    fn word(self) -> &'static str {
        match self {
            Self::On => "on",
            Self::Off => "off",
            Self::Cycle => "cycle",
            Self::Reset => "reset",
        }
    }
}

/// `None` if the board has no means for it.
pub(super) fn steps(board: &Board, action: PowerAction) -> Result<Option<Vec<Step>>, Error> {
    let step = |means: &PowerMethod| match means {
        PowerMethod::Command(command) => command.clone().map(Step::Run).map_err(untrusted),
        PowerMethod::Lines(sequence) => Ok(Step::Pulse(sequence.clone())),
    };
    let power = &board.power;
    let own = match action {
        PowerAction::On => &power.on,
        PowerAction::Off => &power.off,
        PowerAction::Cycle => &power.cycle,
        PowerAction::Reset => &power.reset,
    };
    Ok(match (own, action, power.off.as_ref().zip(power.on.as_ref())) {
        (Some(means), ..) => Some(vec![step(means)?]),
        (None, PowerAction::Cycle, Some((off, on))) => Some(vec![step(off)?, Step::Pause(power.off_time), step(on)?]),
        (None, PowerAction::Reset, _) => None,
        (None, ..) => board.farm_place().map(|_| vec![Step::Farm(action.word())]),
    })
}

pub(super) fn actions(board: &Board) -> Vec<String> {
    let all = [PowerAction::On, PowerAction::Off, PowerAction::Cycle, PowerAction::Reset];
    all.into_iter().filter(|action| !matches!(steps(board, *action), Ok(None))).map(|it| it.word().into()).collect()
}

impl Visit<'_> {
    pub(crate) async fn power(&mut self, Power { board, action, timeout_ms }: Power) -> Result<Reply, Error> {
        let deadline = Instant::now() + limits::wait("timeout_ms", timeout_ms.unwrap_or(45_000))?;
        self.check_config()?;
        let board = self.board(board.as_deref())?;
        let steps = steps(&board, action)?.ok_or_else(|| {
            if self.config.board(&board.name).is_none() {
                return Error::new(Code::Unsupported, "a labgrid place has no reset").with_hint("Use cycle.");
            }
            let key = format!("devices.{}.power.{}", board.name, action.word());
            Error::new(Code::Unsupported, format!("the config has no {key}"))
                .with_hint("The user can set it to a command, or to {lines: \"rts=1, 100ms, rts=0\"}.")
        })?;
        self.check_idle(&board)?;
        // A board that is off may have no port, and is no less in need of power for that.
        let console = self.console_of(&board).await;
        let (mut note, is_needed) = (None, steps.iter().any(|step| matches!(step, Step::Pulse(_))));
        let console = match console {
            Err(error) if !is_needed => {
                note = Some(format!("The console could not be opened beforehand: {}.", error.message));
                None
            }
            console => console?,
        };
        console.iter().try_for_each(|console| self.leave_to_person(console))?;
        let errand = self.lab.errands.start(self.power_plan(&board, action, steps, console)?, None)?;
        let mut reply = self.await_errand(&errand, deadline).await;
        reply.notes.splice(..0, note);
        Ok(reply)
    }

    /// The board that `name` stands for: itself, or a session's. A labgrid place is one too.
    pub(crate) fn board(&self, name: Option<&str>) -> Result<Board, Error> {
        let entry = name.and_then(|name| self.lab.registry.named(name));
        let target = entry.as_ref().map_or(name, |entry| entry.origin.request.target.as_deref());
        if let Some(place) = target.and_then(|target| self.place_as_board(target)) {
            return Ok(place);
        }
        let own = entry.as_ref().and_then(|entry| entry.origin.board());
        let wanted = own.or(name).or(self.config.default.as_deref()).map(|name| name.split('/').next().unwrap_or(name));
        wanted.and_then(|name| self.config.board(name)).cloned().ok_or_else(|| {
            let names: Vec<_> = self.config.boards.iter().map(|board| board.name.as_str()).collect();
            let asked =
                name.map_or("there is no default board".into(), |name| format!("{name:.80} is no configured board"));
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            self.config_error.clone().unwrap_or(Error::new(Code::UnknownSession, format!("{asked}; boards: {known}")))
        })
    }

    /// A place may be reached both by its URL and as a configured board.
    pub(super) fn check_idle(&self, board: &Board) -> Result<(), Error> {
        let is_same = |other: &&Board| board.farm_place().is_some() && other.farm_place() == board.farm_place();
        let mut all = self.config.boards.iter().filter(is_same).chain([board]);
        all.try_for_each(|board| self.lab.errands.check_idle(&board.name))
    }

    /// The board's serial session, which is opened if need be, so that its boot is captured.
    pub(crate) async fn console_of(&mut self, board: &Board) -> Result<Option<Arc<Entry>>, Error> {
        if board.serial.is_none() {
            return Ok(None);
        }
        let link = self.config.board(&board.name).map(|board| format!("{}/{}", board.name, LinkKind::Serial));
        let open = Open { target: link.or(Some(board.name.clone())), ..Open::default() };
        Ok(Some(self.connect(&open, true).await?.0))
    }

    pub(super) fn plan(
        &self,
        board: &Board,
        label: String,
        effect: Effect,
        steps: Vec<Step>,
        console: Option<Arc<Entry>>,
    ) -> Result<Plan, Error> {
        let is_other = |entry: &Arc<Entry>| {
            entry.origin.board() == Some(&board.name) && !entry.session().endpoint().is_serial_like()
        };
        let others = self.lab.registry.entries().into_iter().filter(is_other).collect();
        Ok(Plan { board: board.name.clone(), label, steps, effect, console, others, claim: self.claim(board)? })
    }

    fn power_plan(
        &self,
        board: &Board,
        action: PowerAction,
        steps: Vec<Step>,
        console: Option<Arc<Entry>>,
    ) -> Result<Plan, Error> {
        let effect = match action {
            PowerAction::On => Effect::SwitchesOn,
            PowerAction::Off => Effect::SwitchesOff,
            PowerAction::Cycle | PowerAction::Reset => Effect::Restarts,
        };
        self.plan(board, format!("power {}", action.word()), effect, steps, console)
    }

    /// The ways to reset the board that `name` stands for, the gentlest first.
    async fn reset_plans(&mut self, name: Option<&str>) -> Result<Vec<Plan>, Error> {
        let Ok(board) = self.board(name) else { return Ok(Vec::new()) };
        self.check_config()?;
        self.check_idle(&board)?;
        let (console, mut plans) = (self.console_of(&board).await.ok().flatten(), Vec::new());
        for action in [PowerAction::Reset, PowerAction::Cycle] {
            if let Some(steps) = steps(&board, action)? {
                plans.push(self.power_plan(&board, action, steps, console.clone())?);
            }
        }
        Ok(plans)
    }

    /// The session for `name`, and the means to reset its board should it hang. If it cannot even
    /// be reached, it is reset at once.
    pub(super) async fn recovery(
        &mut self,
        name: Option<&str>,
        deadline: Instant,
    ) -> Result<(Arc<Entry>, Vec<Reset>), Error> {
        let is_gone = |error: &Error| matches!(error.code, Code::Unreachable | Code::NotFound | Code::Io);
        let opened = self.session(name, Need::Link).await;
        let mut plans = self.reset_plans(name).await?;
        let entry = match (opened, plans.pop()) {
            (Err(error), Some(plan)) if is_gone(&error) => {
                let errand = reset(&self.lab.errands, plan, &error.message)?;
                if let Some(why) = errand.ended().await.and_then(|ending| ending.failure()) {
                    return Err(Error::new(Code::NoRoute, format!("`{}` failed: {why}", errand.plan.label)));
                }
                loop {
                    match self.session(name, Need::Link).await {
                        Err(error) if is_gone(&error) && Instant::now() < deadline => sleep(REOPEN_INTERVAL).await,
                        Err(error) => {
                            return Err(error.with_hint("The board has been reset. Call again without `recover`."));
                        }
                        Ok(entry) => return Ok((entry, Vec::new())),
                    }
                }
            }
            (opened, last) => {
                plans.extend(last);
                self.entry.insert(opened?).clone()
            }
        };
        // A place may turn out to have no power.
        if plans.iter().all(|plan| matches!(plan.steps[..], [Step::Farm(_)]))
            && entry.session().snapshot().link.uart().is_some_and(|uart| uart.can_break())
        {
            let (board, label) = (entry.session().board().name().to_owned(), "SysRq b".to_owned());
            let (steps, console) = (vec![Step::SysRqReboot], Some(entry.clone()));
            plans.push(Plan {
                board,
                label,
                steps,
                effect: Effect::Restarts,
                console,
                others: Vec::new(),
                claim: None,
            });
        }
        let means = |plan: Plan| -> Reset {
            let errands = self.lab.errands.clone();
            Box::new(move |why| {
                let (label, started) = (plan.label.clone(), reset(&errands, plan, why));
                Box::pin(async move {
                    let failure = match started {
                        Ok(errand) => errand.ended().await.and_then(|ending| ending.failure()),
                        Err(error) => Some(error.message),
                    };
                    failure.map_or(Ok(()), |why| Err(format!("`{label}` failed: {why}")))
                })
            })
        };
        Ok((entry, plans.into_iter().map(means).collect()))
    }
}

fn reset(errands: &Errands, plan: Plan, why: &str) -> Result<Arc<Errand>, Error> {
    let errand = errands.start(plan, None)?;
    let Plan { board, label, console, .. } = &errand.plan;
    let session = console.as_ref().map(|console| console.session().name());
    errands.feed.post(EventKind::Recovery, session, format!("resetting {board} by `{label}`, because {why}"));
    Ok(errand)
}
