//! Resetting a board that hangs.

use std::{sync::Arc, time::Duration};

use boardhand_api::{Code, Error};
use boardhand_dialect::Reset;
use boardhand_session::EventKind;
use tokio::time::{Instant, sleep};

use super::plan::{PowerAction, check_idle, plan, power_plan, power_steps};
use crate::{
    boards,
    context::Context,
    debugged::Debugged,
    power::{Effect, Files, Plan, PowerJob, PowerJobs, Step, Witness},
    registry::Entry,
    sessions::{self, Need},
};

const REOPEN_INTERVAL: Duration = Duration::from_millis(250);

/// The session for `name`, and the means to reset its board should it hang. If it cannot even
/// be reached, it is reset at once.
pub(crate) async fn recovery(
    cx: &mut Context<'_>,
    name: Option<&str>,
    deadline: Instant,
) -> Result<(Arc<Entry>, Vec<Reset>), Error> {
    let is_gone = |error: &Error| matches!(error.code, Code::Unreachable | Code::NotFound | Code::Io);
    cx.lab.tests.check_free(cx.caller, &boards::keys(cx, name))?;
    // Only a board that runs can show whether it hangs.
    if let Some(kept) = boards::find(cx, name).ok().and_then(|board| cx.lab.debuggers.used(&board.name)) {
        kept.debugger.clone().detach().await;
    }
    let opened = sessions::find(cx, name, Need::Link).await;
    let mut plans = reset_plans(cx, name).await?;
    let entry = match (opened, plans.pop()) {
        (Err(error), Some(plan)) if is_gone(&error) => {
            let plan = Plan { probe: plans.first().unwrap_or(&plan).probe.clone(), ..plan };
            let job = reset(&cx.lab.power_jobs, plan, &error.message)?;
            if let Some(why) = job.ended().await.and_then(|ending| ending.failure()) {
                return Err(Error::new(Code::NoRoute, format!("`{}` failed: {why}", job.plan.label)));
            }
            loop {
                match sessions::find(cx, name, Need::Link).await {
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
            cx.select(opened?)
        }
    };
    // A place may turn out to have no power.
    if plans.iter().all(|plan| matches!(plan.steps[..], [Step::Farm(_)]))
        && entry.session().snapshot().link.uart().is_some_and(|uart| uart.can_break())
    {
        let (board, label) = (entry.session().board().name().to_owned(), "SysRq b".to_owned());
        let (steps, console) = (vec![Step::SysRqReboot], Some(entry.clone()));
        plans.push(Plan {
            caller: cx.caller.name.clone(),
            board,
            label,
            steps,
            effect: Effect::Restarts,
            console,
            others: Vec::new(),
            claim: None,
            awaited: None,
            boot_limit: None,
            probe: None,
        });
    }
    let means = |plan: Plan| -> Reset {
        let power_jobs = cx.lab.power_jobs.clone();
        Box::new(move |why| {
            let (label, started) = (plan.label.clone(), reset(&power_jobs, plan, why));
            Box::pin(async move {
                let failure = match started {
                    Ok(job) => job.ended().await.and_then(|ending| ending.failure()),
                    Err(error) => Some(error.message),
                };
                failure.map_or(Ok(()), |why| Err(format!("`{label}` failed: {why}")))
            })
        })
    };
    Ok((entry, plans.into_iter().map(means).collect()))
}

/// The ways to reset the board that `name` stands for, the gentlest first.
async fn reset_plans(cx: &mut Context<'_>, name: Option<&str>) -> Result<Vec<Plan>, Error> {
    let Ok(board) = boards::find(cx, name) else { return Ok(Vec::new()) };
    cx.check_config()?;
    check_idle(cx, &board)?;
    let (console, mut plans) = (boards::console(cx, &board).await.ok().flatten(), Vec::new());
    for action in [PowerAction::Reset, PowerAction::Cycle] {
        if let Some(steps) = power_steps(&board, action)? {
            plans.push(power_plan(cx, &board, action, steps, console.clone())?);
        }
    }
    let Some(debugged) = Debugged::of(cx, board).ok().filter(|it| it.settings.connect.is_some()) else {
        return Ok(plans);
    };
    let (setup, board) = (debugged.setup(cx).await, &debugged.board);
    if let (true, Ok(setup)) = (plans.is_empty(), &setup) {
        let steps = vec![Step::DebuggerReset(Box::new(setup.clone()))];
        plans.push(plan(cx, board, "the debugger's reset".into(), Effect::Restarts, steps, console)?);
    }
    // After the first reset there is nothing left to see.
    if let Some(probe) = plans.first_mut().and_then(|plan| plan.probe.as_mut()) {
        let file = Files::of(&cx.environment().state_dir, &board.name).backtrace;
        probe.witness = Some(Witness { setup, file, feed: cx.lab.feed.clone(), secrets: cx.secrets() });
    }
    Ok(plans)
}

fn reset(power_jobs: &PowerJobs, plan: Plan, why: &str) -> Result<Arc<PowerJob>, Error> {
    let job = power_jobs.start(plan, None)?;
    let Plan { board, label, console, .. } = &job.plan;
    let session = console.as_ref().map(|console| console.session().name());
    power_jobs.feed.post(EventKind::Recovery, session, format!("resetting {board} by `{label}`, because {why}"));
    Ok(job)
}
