//! Running a target to its next stop.

use async_trait::async_trait;
use boardhand_api::{Error, Output, Reply, Status};
use boardhand_debug::{Expression, Motion, Order, Standing};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::{boards, context::Context, debugged::Debugged, debugging, limits, operation::Operation, power, sessions};

const STOPPED_FIRST: &str = "The target had stopped before this call, and has been left there. Call again to go on.";

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// If not the default board.
    pub board: Option<String>,
    /// Default continue, or start with `program` or `core`. reset stays halted unless there is `until` or `watch`. detach lets the target run on, and ends a started program.
    pub action: Option<Action>,
    /// Stop at this function, FILE:LINE or *ADDRESS; may end in `if CONDITION`. Holds for this run only.
    pub until: Option<String>,
    /// Stop when the memory of this expression changes; may end in `if CONDITION`. Holds for this run only.
    pub watch: Option<String>,
    /// A Linux program on the board: for start its path and arguments, for attach a process's name or id.
    pub program: Option<String>,
    /// A core file to read: its path on the board, or a relative one on this machine.
    pub core: Option<String>,
    /// Ends the wait, not the run. Default 30000, or 2000 for a plain continue.
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Continue,
    Step,
    Next,
    Finish,
    Halt,
    Reset,
    Start,
    Attach,
    Detach,
}

#[async_trait]
impl Operation for Run {
    const NAME: &'static str = "debug-run";
    type Output = Output;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        self.order()?;
        Debugged::of(cx, boards::find(cx, self.board.as_deref())?).map(drop)
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<Output>, Error> {
        let (action, order) = self.order()?;
        let is_plain = action == Action::Continue && !order.has_goal();
        let timeout = limits::wait("timeout_ms", self.timeout_ms.unwrap_or(if is_plain { 2000 } else { 30_000 }))?;
        let (debugged, asked_at) = (Debugged::find(cx, self.board.as_deref())?, Instant::now());
        if action == Action::Detach {
            return Ok(detach(cx, &debugged).await);
        }
        let console = match (&self.program, &self.core) {
            (_, Some(core)) => {
                debugging::open_core(cx, &debugged, core, asked_at + timeout).await?;
                None
            }
            (Some(program), _) => {
                let hold = debugging::open_program(cx, &debugged, program, action != Action::Start).await?;
                debugged.kept.mark_told(cx.caller, &debugged.kept.news());
                // Nobody would expect a process to be left halted by a call that has failed.
                if let Err(error) = go(cx, &debugged, order).await {
                    hold.let_go(cx).await;
                    return Err(error);
                }
                Some(hold.keep())
            }
            (None, None) => {
                let console = debugged.console(cx).await;
                go(cx, &debugged, order).await?;
                console
            }
        };
        Ok(debugging::follow(cx, &debugged, console.as_deref(), asked_at + timeout).await.map(|report| report.output))
    }
}

impl Run {
    fn order(&self) -> Result<(Action, Order), Error> {
        let expression =
            |name, text: &Option<String>| text.as_ref().map(|text| Expression::new(name, text)).transpose();
        let (until, watch) = (expression("until", &self.until)?, expression("watch", &self.watch)?);
        let (has_goal, has_subject) =
            (until.is_some() || watch.is_some(), self.program.is_some() || self.core.is_some());
        let action = self.action.unwrap_or(if has_subject { Action::Start } else { Action::Continue });
        let problem = match action {
            Action::Start | Action::Attach if !has_subject => {
                Some("start and attach need `program`; firmware starts with reset")
            }
            Action::Step | Action::Next | Action::Finish | Action::Reset | Action::Detach | Action::Continue
                if has_subject =>
            {
                Some("`program` and `core` go with start, attach and halt; later calls need neither")
            }
            Action::Halt | Action::Detach if has_goal => Some("`until` and `watch` do not go with halt or detach"),
            _ if has_goal && self.core.is_some() => Some("a core file cannot run, so it takes no `until` or `watch`"),
            _ => None,
        };
        let motion = match action {
            Action::Continue | Action::Start | Action::Attach => Motion::Continue,
            Action::Step => Motion::Step,
            Action::Next => Motion::Next,
            Action::Finish => Motion::Finish,
            Action::Halt | Action::Detach => Motion::Halt,
            Action::Reset => Motion::Reset,
        };
        problem.map_or(Ok((action, Order { motion, until, watch })), |problem| Err(Error::invalid(problem)))
    }
}

async fn go(cx: &mut Context<'_>, debugged: &Debugged, order: Order) -> Result<(), Error> {
    let (kept, is_reset) = (&debugged.kept, order.motion == Motion::Reset);
    // A stop that the caller has not seen may be the very one that they are after.
    let has_stopped =
        kept.untold(cx.caller).is_some_and(|news| matches!(news.standing, Standing::Stopped(_))) && !is_reset;
    let is_under_way =
        matches!(kept.news().standing, Standing::Running) && order.motion == Motion::Continue && !order.has_goal();
    let is_halt = order.motion == Motion::Halt;
    debugged.claim(cx);
    let is_done = match has_stopped || is_under_way {
        true => is_under_way,
        false => {
            let (setup, entries) = (debugged.setup(cx).await?, cx.registry().of_board(&debugged.board.name));
            let on_reset = Box::new(move || power::mark_reset(&entries));
            debugged.debugger().run(setup, order, on_reset).await?
        }
    };
    if !is_done && !is_halt {
        cx.note(STOPPED_FIRST);
    }
    Ok(())
}

async fn detach(cx: &mut Context<'_>, debugged: &Debugged) -> Reply<Output> {
    let was_idle = matches!(debugged.kept.news().standing, Standing::Idle);
    debugged.debugger().detach().await;
    let note = if was_idle {
        "Nothing was halted or being followed."
    } else {
        "Detached. Nothing is halted, and no breakpoint is left."
    };
    if let Some(console) = sessions::open_console(cx, &debugged.board) {
        cx.select(console);
    }
    Reply::of(Status::Done).note(note)
}
