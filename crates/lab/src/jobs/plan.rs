//! From a board's config to the plan of a power job.

use std::{path::Path, sync::Arc};

use boardhand_api::{Code, Error};
use boardhand_config::{Board, HostCommand, PowerMethod};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    boards,
    context::Context,
    limits, links,
    power::{Claim, Effect, Plan, Probe, Step},
    registry::Entry,
};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PowerAction {
    On,
    Off,
    Cycle,
    Reset,
}

impl PowerAction {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::On => "on",
            Self::Off => "off",
            Self::Cycle => "cycle",
            Self::Reset => "reset",
        }
    }
}

/// `None` if the board has no means for it.
pub(crate) fn power_steps(board: &Board, action: PowerAction) -> Result<Option<Vec<Step>>, Error> {
    let step = |means: &PowerMethod| match means {
        PowerMethod::Command(command) => command.clone().map(Step::Run).map_err(Error::untrusted),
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

pub(crate) fn power_actions(board: &Board) -> Vec<String> {
    let all = [PowerAction::On, PowerAction::Off, PowerAction::Cycle, PowerAction::Reset];
    all.into_iter()
        .filter(|action| !matches!(power_steps(board, *action), Ok(None)))
        .map(|it| it.word().into())
        .collect()
}

/// A place may be reached both by its URL and as a configured board.
pub(crate) fn check_idle(cx: &Context<'_>, board: &Board) -> Result<(), Error> {
    boards::check_untested(cx, board)?;
    let is_same = |other: &&Board| board.farm_place().is_some() && other.farm_place() == board.farm_place();
    let mut all = cx.config.boards.iter().filter(is_same).chain([board]);
    all.try_for_each(|board| cx.lab.power_jobs.check_idle(&board.name))
}

pub(crate) fn plan(
    cx: &Context<'_>,
    board: &Board,
    label: String,
    effect: Effect,
    steps: Vec<Step>,
    console: Option<Arc<Entry>>,
) -> Result<Plan, Error> {
    let is_other =
        |entry: &Arc<Entry>| entry.origin.board() == Some(&board.name) && !entry.session().endpoint().was_running();
    let others = cx.registry().entries().into_iter().filter(is_other).collect();
    Ok(Plan {
        board: board.name.clone(),
        caller: cx.caller.name.clone(),
        label,
        probe: probe(cx, board, &steps).filter(|_| effect != Effect::SwitchesOn),
        steps,
        effect,
        console,
        others,
        claim: claim(cx, board)?,
        awaited: None,
        boot_limit: None,
    })
}

pub(crate) fn power_plan(
    cx: &Context<'_>,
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
    plan(cx, board, format!("power {}", action.word()), effect, steps, console)
}

/// What `wait_for` asks of a power job on `board`.
pub(crate) fn awaited(board: &Board, wait_for: Option<&str>) -> Result<Option<Regex>, Error> {
    let Some(pattern) = wait_for else { return Ok(None) };
    let pattern = limits::pattern("wait_for", pattern)?;
    if board.boot_link().is_none() {
        let message = format!("`wait_for` needs a serial console or RTT, and {} has none", board.name);
        return Err(Error::new(Code::Unsupported, message).with_hint("Leave it out. Nothing has been done."));
    }
    Ok(Some(pattern))
}

/// A command that is the server's own program, as `openocd` may be for a reset, wants the probe.
fn probe(cx: &Context<'_>, board: &Board, steps: &[Step]) -> Option<Probe> {
    let server = board.debug.as_ref()?.server.as_ref().and_then(|server| server.as_ref().ok());
    let name = |command: &HostCommand| Some(Path::new(command.argv.first()?).file_stem()?.to_ascii_lowercase());
    let lent_to = steps.iter().filter_map(|step| match step {
        Step::Run(command) if server.is_some_and(|server| name(server) == name(command)) => Some(command.clone()),
        _ => None,
    });
    let debugger = cx.lab.debuggers.of(&board.name).debugger.clone();
    Some(Probe { debugger, lent_to: lent_to.collect(), needed_server: None, witness: None })
}

fn claim(cx: &Context<'_>, board: &Board) -> Result<Option<Claim>, Error> {
    let Some(place) = board.farm_place() else { return Ok(None) };
    let (holds, cwd) = (cx.lab.holds.clone(), cx.environment().state_dir.clone());
    Ok(Some(Claim { holds, farm: links::farm(cx)?, place: place.into(), cwd, power: board.power.clone() }))
}
