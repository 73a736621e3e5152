//! Setting a halted target going.

use std::time::Duration;

use super::{Subject, Target, firmware, watch};
use crate::{
    Cause, Error, Expression, Result,
    expression::{check_parsed, refusal},
    gdb::{Gdb, LONG_LIMIT, Value, console, quote},
    read::{cortex_m::CortexM, data},
};

pub(super) const NO_TRAP: &str = "the target cannot set so many breakpoints, so large a watch, or a breakpoint there";
/// Loading libraries takes a slow board seconds.
const TO_MAIN: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    Halt,
    Continue,
    Step,
    Next,
    Finish,
    /// It stays halted, unless there is something to run to.
    Reset,
}

/// Called between a reset and the target's first instruction.
pub type OnReset = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub struct Order {
    pub motion: Motion,
    pub until: Option<Expression>,
    pub watch: Option<Expression>,
}

impl Order {
    pub fn has_goal(&self) -> bool {
        self.until.is_some() || self.watch.is_some()
    }
}

/// Returns whether it has been set going. After an error, the traps of the run before are still there.
pub(crate) async fn go(target: &mut Target, order: &Order, on_reset: OnReset) -> Result<bool> {
    if matches!(target.subject, Subject::Core(_)) {
        return Err(
            Error::new(Cause::Unsupported, "a core file cannot run").with_hint("Detach from it, or start the program.")
        );
    }
    let is_new =
        if let Subject::Program(process) = &mut target.subject { std::mem::take(&mut process.is_new) } else { false };
    if is_new && order.has_goal() && !reach_main(target, order).await? {
        return Ok(true);
    }
    let earlier = std::mem::take(&mut target.traps);
    let earlier_watch = target.watch.take();
    let result = prepare(target, order).await;
    let unwanted = if result.is_ok() { earlier } else { std::mem::replace(&mut target.traps, earlier) };
    for number in unwanted {
        _ = target.gdb.run(&format!("-break-delete {number}")).await;
    }
    if let Err(error) = result {
        target.watch = earlier_watch;
        return Err(target.explain(error));
    }
    if order.motion == Motion::Reset {
        on_reset();
    }
    let command = match order.motion {
        Motion::Halt => return Ok(false),
        Motion::Reset if !order.has_goal() => return Ok(false),
        Motion::Continue | Motion::Reset => "-exec-continue",
        Motion::Step => "-exec-step",
        Motion::Next => "-exec-next",
        Motion::Finish => "-exec-finish",
    };
    catch_faults(target).await?;
    let mut result = target.gdb.run(command).await;
    // Code with no lines can still be stepped through.
    if order.motion != Motion::Finish
        && result.as_ref().is_err_and(|error| error.message.contains("Cannot find bounds"))
    {
        result = target.gdb.run(&format!("{command}-instruction")).await;
    }
    // gdb may say that the target runs before it finds that a trap cannot be set.
    target.gdb.catch_up().await;
    if std::mem::take(&mut target.gdb.remarks.lacks_trap) {
        result =
            Err(Error::new(Cause::Unsupported, NO_TRAP).with_hint("Watch fewer bytes, or remove other breakpoints."));
    }
    if result.is_err() {
        target.clear_traps().await;
    }
    result.map(|_| true)
}

/// The names in a program's libraries are known only from `main` on. `false` if it has not got there.
async fn reach_main(target: &mut Target, order: &Order) -> Result<bool> {
    let gdb = &mut target.gdb;
    if let (Some(location), None) = (&order.until, &order.watch)
        && let Ok(made) = insert_breakpoint(gdb, location).await
    {
        return gdb.run(&format!("-break-delete {}", made.text("number").unwrap_or_default())).await.map(|_| true);
    }
    let Ok(made) = gdb.run("-break-insert -t main").await else { return Ok(true) };
    gdb.run("-exec-continue").await?;
    gdb.stops_within(TO_MAIN).await;
    Ok(target.event().is_some_and(|event| event.text("bkptno") == made.get("bkpt").text("number")))
}

async fn prepare(target: &mut Target, Order { motion, until, watch }: &Order) -> Result<()> {
    // Before any reset, so that a wrong name leaves the target as it is.
    if let Some(location) = until {
        let made = insert_breakpoint(&mut target.gdb, location).await?;
        target.traps.extend(made.text("number").map(String::from));
        let address = made.number("addr").unwrap_or_default();
        let (place, condition) = location.with_condition();
        if let Some(condition) = condition.filter(|_| target.images.iter().any(|image| image.elf.has_macros)) {
            check_condition(&mut target.gdb, condition, &made).await?;
        }
        let said = target.gdb.console(&format!("info address {place}")).await;
        if said.is_ok_and(|said| said.contains("is static storage")) && made.text("func").is_none() {
            let error = Error::invalid(format!("`{place}` is a variable, so no run can reach it"));
            return Err(error.with_hint("Give it as `watch` to stop when it changes."));
        }
        // Code that moves itself is at its other place again after a reset.
        let image = target.images.iter().find(|image| image.holds(address));
        if let Some(other) = image.and_then(|it| Some(address.wrapping_sub(it.offset).wrapping_add(it.other_offset?))) {
            for address in [address, other].into_iter().filter(|_| condition.is_none()) {
                break_at(target, address).await?;
            }
        }
    }
    if let Some(expression) = watch {
        target.watch = Some(watch::insert(target, expression).await?);
    }
    if *motion == Motion::Reset { firmware::reset(target).await } else { Ok(()) }
}

async fn insert_breakpoint(gdb: &mut Gdb, location: &Expression) -> Result<Value> {
    let (place, condition) = location.with_condition();
    let star = if place.starts_with("0x") { "*" } else { "" };
    let condition = condition.map(|condition| format!("-c {} ", quote(condition))).unwrap_or_default();
    let command = format!("-break-insert {condition}-- {}", quote(&format!("{star}{place}")));
    Ok(data::in_scope(gdb, &command, location.as_str(), 0..1).await?.0.get("bkpt").clone())
}

/// A condition has the macros of its own places. gdb shows what they do there only as it parses it for each.
async fn check_condition(gdb: &mut Gdb, condition: &str, breakpoint: &Value) -> Result<()> {
    let set_again = console(&format!("condition {} {condition}", breakpoint.text("number").unwrap_or_default()));
    gdb.run("-gdb-set debug expression 1").await?;
    let answer = gdb.run_within(&set_again, LONG_LIMIT).await;
    gdb.run("-gdb-set debug expression 0").await?;
    let answer = answer?;
    if answer.dropped_bytes > 0 {
        return Err(refusal("the condition has too many places to check"));
    }
    check_parsed("the condition", &answer.text)
}

async fn break_at(target: &mut Target, address: u64) -> Result<()> {
    let made = target.gdb.run(&format!("-break-insert *{address:#x}")).await?;
    target.traps.extend(made.get("bkpt").text("number").map(String::from));
    Ok(())
}

/// Or a silent fault would look like a run that takes long.
async fn catch_faults(target: &mut Target) -> Result<()> {
    if let (Subject::Firmware(_), Some(core)) = (&target.subject, CortexM::read(&mut target.gdb).await?) {
        for address in core.fault_handlers(&mut target.gdb, &target.images).await {
            break_at(target, address).await?;
        }
    }
    Ok(())
}
