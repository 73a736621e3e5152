//! A RISC-V core's traps in machine mode, by the privileged specification.

use boardhand_triage::Fault;

use super::stack::place_of;
use crate::{Result, gdb::Gdb, report::Stop};

const MIE: u64 = 1 << 3;
const MPIE: u64 = 1 << 7;
const MPP: u64 = 3 << 11;
const HAS_USER_MODE: u64 = 1 << 20;
const MACHINE_MODE: u64 = 3;
const ENVIRONMENT_CALLS: [u64; 3] = [8, 9, 11];

/// If the core is handling a fault, adds that and the frame that has caused it.
pub(crate) async fn add_fault(gdb: &mut Gdb, stop: &mut Stop) -> Result<()> {
    let registers = gdb.registers(["mcause", "mepc", "mtval", "mstatus", "mtvec", "misa", "priv"]).await?;
    let [Some(cause), Some(pc), value, Some(status), vector, isa, mode] = registers else { return Ok(()) };
    let is_unset = cause == 0 && pc == 0;
    if is_unset || ENVIRONMENT_CALLS.contains(&cause) || mode.is_some_and(|mode| mode != MACHINE_MODE) {
        return Ok(());
    }
    let values = Vec::from_iter([("mcause", cause)].into_iter().chain(value.map(|value| ("mtval", value))));
    let Some(fault) = Fault::of_registers(&values) else { return Ok(()) };

    // The registers stay as they are when a handler returns. `mret` sets MPIE, and clears MPP if there is a user mode.
    let entry = place_of(gdb, vector.unwrap_or_default() & !3).await?.place.function;
    let entry_frame = stop.frames.iter().position(|frame| entry.is_some() && frame.place.function == entry);
    let has_user_mode = isa.is_some_and(|isa| isa & HAS_USER_MODE != 0);
    let is_sure =
        entry_frame.is_some() || (status & MIE == 0 && (status & MPIE == 0 || (has_user_mode && status & MPP != 0)));
    if !is_sure && (status & MIE != 0 || has_user_mode) {
        return Ok(());
    }
    if !is_sure {
        stop.notes.push("No frame is the trap's entry, so this fault may be an earlier one that was handled.".into());
    }
    let at = entry_frame.map_or(stop.frames.len(), |at| at + 1);
    // gdb goes on from the entry by `ra`, which is the faulting function's caller only if that calls nothing.
    stop.frames[at..].iter_mut().for_each(|frame| frame.place.guessed = true);
    stop.frames.insert(at, place_of(gdb, pc).await?);
    (stop.fault, stop.faulting_frame) = (Some(fault), Some(at));
    Ok(())
}
