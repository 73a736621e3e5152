//! A RISC-V core's traps in machine mode, by the privileged specification.

use boardhand_triage::Fault;

use super::stack::{self, place_of};
use crate::{
    Result,
    gdb::Gdb,
    report::{Frame, Stop},
};

const MIE: u64 = 1 << 3;
const MPP: u64 = 3 << 11;
const HAS_USER_MODE: u64 = 1 << 20;
const MACHINE_MODE: u64 = 3;
const ENVIRONMENT_CALLS: [u64; 3] = [8, 9, 11];

/// If the core is handling a trap, adds the frame that it has come from, and its fault. `first` is the level that
/// `stop` starts at.
pub(crate) async fn add_trap(gdb: &mut Gdb, stop: &mut Stop, first: u32) -> Result<()> {
    let registers = gdb.registers(["mcause", "mepc", "mtval", "mstatus", "mtvec", "misa", "priv"]).await?;
    let [Some(cause), Some(pc), value, Some(status), vector, isa, mode] = registers else { return Ok(()) };
    if mode.is_some_and(|mode| mode != MACHINE_MODE) || (cause, pc) == (0, 0) {
        return Ok(());
    }
    let values = Vec::from_iter([("mcause", cause)].into_iter().chain(value.map(|value| ("mtval", value))));
    let fault = Fault::of_registers(&values).filter(|_| !ENVIRONMENT_CALLS.contains(&cause) && first == 0);

    let entry = place_of(gdb, vector.unwrap_or_default() & !3).await?;
    let is_entry = |frame: &Frame| entry.place.function.is_some() && frame.place.function == entry.place.function;
    let entry_level = stack::frames(gdb, 0).await?.frames.into_iter().find(is_entry).map(|frame| frame.levels.end - 1);
    // The registers stay as they are when a handler returns, and a reset may clear only the cause. `mret` clears MPP
    // if there is a user mode.
    let has_returned = status & MIE != 0 || (isa.is_some_and(|isa| isa & HAS_USER_MODE != 0) && status & MPP == 0);
    if entry_level.is_none() {
        if fault.is_none() || has_returned || cause == 0 {
            return Ok(());
        }
        stop.notes.push("No frame is the trap's entry, so this fault may be an earlier one that was handled.".into());
    }
    let at = stop.frames.iter().take_while(|frame| entry_level.is_none_or(|entry| frame.levels.start <= entry)).count();
    // An entry whose unwinding information leads to `mepc` needs no help.
    if stop.frames.get(at).is_none_or(|frame| frame.address != pc) {
        // Otherwise gdb goes on by `ra`. That is in the trapped function's caller, or else in that function itself.
        let trapped = place_of(gdb, pc).await?;
        stop.frames[at..].iter_mut().for_each(|frame| frame.place.guessed = true);
        if at > 0 {
            let is_itself = stop.frames.get(at).is_some_and(|frame| frame.place.function == trapped.place.function);
            stop.frames.splice(at..at + usize::from(is_itself), [trapped]);
        }
    }
    (stop.faulting_frame, stop.fault) = (fault.as_ref().map(|_| at), fault);
    Ok(())
}
