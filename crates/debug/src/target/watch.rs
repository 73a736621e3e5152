//! A watchpoint, on the memory where an expression is as a run starts. So it outlasts a pointer that leads there,
//! and needs no single steps.

use super::Target;
use crate::{
    Error, Expression, Result,
    gdb::{Gdb, Value, console, quote},
    read::{data, stack},
    report::{Reason, Stop},
};

/// gdb reads no larger value, and would never see its change.
const MAX_BYTES: u64 = 65_536;
/// In a larger value, a change is hard to find.
const PLAIN_BYTES: u64 = 16;
const NO_MEMORY: &str = "Watch a variable that is in memory and not in a register, or memory as in *(int *)0x20000000.";

#[derive(Default)]
pub(super) struct Watch {
    /// The trap at the return of the function whose variable it is.
    scope_trap: Option<String>,
    /// A large value's address, and its bytes as the run starts.
    before: Option<(u64, Vec<u8>)>,
}

pub(super) async fn insert(target: &mut Target, expression: &Expression) -> Result<Watch> {
    let (gdb, text, (watched, _)) = (&mut target.gdb, expression.as_str(), expression.with_condition());
    let made = data::in_scope(gdb, &console(&format!("watch -location {text}")), text, data::levels(None)).await;
    let has_no_memory = |error: &Error| ["constant value", "take address"].iter().any(|it| error.message.contains(it));
    let (_, level) = made.map_err(|error| if has_no_memory(&error) { error.with_hint(NO_MEMORY) } else { error })?;
    target.traps.extend(gdb.number("$bpnum").await.map(|number| number.to_string()));

    let size = data::evaluate(gdb, &format!("sizeof({watched})"), level..level + 1).await;
    let size = size.ok().and_then(|(size, _)| size.parse().ok()).unwrap_or(0);
    if size > MAX_BYTES {
        return Err(Error::invalid(format!("`{watched}` is larger than 64 KB")).with_hint("Watch a part of it."));
    }
    let mut watch = Watch::default();
    let Ok(address) = data::address_of(gdb, watched, level).await else { return Ok(watch) };
    if size > PLAIN_BYTES {
        watch.before = gdb.bytes(address, size as usize).await.map(|bytes| (address, bytes));
    }
    // Once its function has returned, a variable's place on the stack is another's.
    if let Some((pc, sp)) = stack::return_of_owner(gdb, address).await? {
        let made = gdb.run(&format!("-break-insert -c {} *{pc:#x}", quote(&format!("$sp == {sp:#x}")))).await?;
        watch.scope_trap = made.get("bkpt").text("number").map(String::from);
        target.traps.extend(watch.scope_trap.clone());
    }
    Ok(watch)
}

impl Watch {
    /// Adds what has become of it by the stop of `event`.
    pub(super) async fn explain(&self, gdb: &mut Gdb, event: &Value, stop: &mut Stop) {
        if self.scope_trap.is_some() && event.text("bkptno") == self.scope_trap.as_deref() {
            stop.reason = Reason::Finished;
            stop.notes
                .push("The watched variable has not changed, and is gone, since its function has returned.".into());
        }
        if let (Some(change), Some((address, before))) = (&mut stop.watch, &self.before) {
            let now = gdb.bytes(*address, before.len()).await.unwrap_or_default();
            change.offset_bytes = before.iter().zip(now).position(|(old, new)| *old != new);
        }
    }
}
