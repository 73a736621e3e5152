//! Looking at a target, which is left as it was.

use std::time::Duration;

use async_trait::async_trait;
use boardhand_api::{Code, Error, Mask, Masked, OperationResult, Reply, text::Parts};
use boardhand_debug::{
    Expression, Findings, Query, Standing, View,
    report::{Detail, Memory, Reading},
    svd::Svd,
};
use boardhand_triage::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{task::block_in_place, time::Instant};

use crate::{
    boards,
    context::Context,
    debugged::Debugged,
    debugging::{self, Hold},
    limits,
    operation::Operation,
};

const MEMORY_BYTES: u64 = 1024;
const MAX_REGISTERS: usize = 64;
/// For fetching a core. A person has no client that gives up.
const FETCH_LIMIT: Duration = Duration::from_secs(45);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Inspect {
    /// If not the default board.
    pub board: Option<String>,
    /// Default where, or value with `expression`.
    pub what: Option<What>,
    /// For value and memory, an expression that only reads: a variable, *ptr, $sp, an address. For peripheral, a name from the SVD, as UART0 or UART0.CTRL; none lists them.
    pub expression: Option<String>,
    /// For memory: bytes, up to 1024. Default 64.
    pub length: Option<u64>,
    /// A thread's id. Default: the one that was running.
    pub thread: Option<u64>,
    /// A frame's #number: where starts there, in more detail, and expressions are read in it.
    pub frame: Option<u32>,
    /// A running Linux process's name or id, to look at in place of the firmware.
    pub program: Option<String>,
    /// A core file to read: its path on the board, or a relative one on this machine.
    pub core: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum What {
    Where,
    Threads,
    Value,
    Memory,
    Peripheral,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct InspectResult {
    #[serde(flatten)]
    pub reading: Option<Masked<Reading>>,
}

#[async_trait]
impl Operation for Inspect {
    const NAME: &'static str = "debug-inspect";
    type Output = InspectResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        self.expression.iter().try_for_each(|text| Expression::new("expression", text).map(drop))?;
        Debugged::of(cx, boards::find(cx, self.board.as_deref())?).map(drop)
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<InspectResult>, Error> {
        let debugged = Debugged::find(cx, self.board.as_deref())?;
        let what = self.what.unwrap_or(if self.expression.is_some() { What::Value } else { What::Where });
        if (what, &self.expression) == (What::Peripheral, &None) {
            let names = block_in_place(|| svd(&debugged)?.peripherals().map_err(Error::from))?
                .into_iter()
                .map(|(name, _)| name);
            let reading = Reading { peripherals: Some(names.collect()), ..Reading::default() };
            return Ok(Reply::done(InspectResult { reading: Some(Masked::new(reading, &cx.secrets())) }));
        }
        let query = block_in_place(|| self.query(cx, &debugged, what))?;
        let view = View { thread: self.thread, frame: self.frame };

        let hold = self.open(cx, &debugged).await?;
        let findings = match debugged.setup(cx).await {
            Ok(setup) => debugged.debugger().inspect(setup, query, view).await.map_err(Error::from),
            Err(error) => Err(error),
        };
        if let Some(hold) = hold {
            hold.let_go(cx).await;
        }
        Ok(report(cx, &debugged, findings?, view))
    }
}

impl Inspect {
    fn query(&self, cx: &mut Context<'_>, debugged: &Debugged, what: What) -> Result<Query, Error> {
        let text = || self.expression.as_deref().ok_or_else(|| Error::invalid("value and memory need `expression`"));
        Ok(match what {
            What::Where | What::Threads if self.expression.is_some() => {
                return Err(Error::invalid("`expression` goes with value, memory and peripheral"));
            }
            What::Where => Query::Where,
            What::Threads => Query::Threads,
            What::Value => Query::Value(Expression::new("expression", text()?)?),
            What::Memory => {
                let (address, length) = (Expression::new("expression", text()?)?, self.length.unwrap_or(64).max(1));
                limits::check("`length`", length, MEMORY_BYTES)?;
                let spared =
                    if debugged.settings.svd.is_some() { svd(debugged)?.changing_registers()? } else { Vec::new() };
                Query::Memory { address, length: length as usize, spared }
            }
            What::Peripheral => {
                let mut registers = svd(debugged)?.registers(text()?)?;
                let rest = registers.split_off(registers.len().min(MAX_REGISTERS));
                if let Some(first) = rest.first() {
                    cx.note(format!("{} more registers, from {} on, are read by their names.", rest.len(), first.name));
                }
                Query::Registers(registers)
            }
        })
    }

    /// Makes a program or a core the target, if one is named.
    async fn open(&self, cx: &mut Context<'_>, debugged: &Debugged) -> Result<Option<Hold>, Error> {
        match (&self.program, &self.core) {
            (None, None) => drop(debugged.console(cx).await),
            _ if debugged.kept.news().standing.is_engaged() => {
                return Err(Error::new(Code::Busy, "another target is being debugged on this board")
                    .with_hint("Leave `program` and `core` out to look at that one, or detach from it first."));
            }
            (_, Some(core)) => {
                let limit = if cx.caller.is_person() { Duration::from_millis(limits::WAIT_MS) } else { FETCH_LIMIT };
                debugging::open_core(cx, debugged, core, Instant::now() + limit).await?;
            }
            (Some(program), _) => return debugging::open_program(cx, debugged, program, true).await.map(Some),
        }
        Ok(None)
    }
}

fn svd(Debugged { board, settings, .. }: &Debugged) -> Result<Svd, Error> {
    let missing = || {
        Error::new(Code::Unsupported, format!("the config has no devices.{}.debug.svd", board.name))
            .with_hint("The user can name the chip's SVD file there. Meanwhile read the registers as memory.")
    };
    Ok(Svd::read(settings.svd.as_ref().ok_or_else(missing)?)?)
}

fn report(cx: &Context<'_>, debugged: &Debugged, findings: Findings, view: View) -> Reply<InspectResult> {
    let (Findings { stop, mut reading, memory, notes }, secrets) = (findings, cx.secrets());
    reading.memory = memory.map(|(address, bytes)| {
        let mut masked = Vec::from_iter(bytes.iter().map(|byte| byte.unwrap_or_default()));
        secrets.mask_bytes(&mut masked);
        Memory::new(address, &Vec::from_iter(bytes.iter().zip(masked).map(|(byte, masked)| byte.and(Some(masked)))))
    });
    reading.mask(&secrets);
    reading.fit();
    let mut reply = Reply::done(InspectResult { reading: Some(Masked::new(reading, &secrets)) }).with_notes(notes);
    let news = debugged.kept.news();
    let is_halted = news.standing.is_halted();
    reply.state = is_halted.then_some(State::Halted);
    let Some(stop) = stop else { return reply };
    if view.thread.is_none() && view.frame.is_none() && matches!(news.standing, Standing::Stopped(_)) {
        debugged.kept.mark_told(cx.caller, &news);
    }
    if let Some(name) = &stop.stripped {
        let error = Error::new(Code::InvalidConfig, format!("{name} is stripped, so its frames are only addresses"));
        (reply.status, reply.error) =
            (None, Some(error.with_hint("The user can name the file from before it was stripped, as `elf`.")));
    }
    let has_resumed = stop.is_live() && !is_halted;
    let detail = if view.frame.is_some() { Detail::FULL } else { cx.caller.stop_detail() };
    let (stop, notes) = debugging::present(cx, &debugged.board, stop, detail);
    Reply {
        stop: Some(stop),
        ..reply.with_notes(notes).with_notes(has_resumed.then_some("The target is running again."))
    }
}

impl OperationResult for InspectResult {
    fn describe(&self, parts: &mut Parts) {
        parts.listing.extend(self.reading.iter().flat_map(|reading| reading.lines()));
    }
}
