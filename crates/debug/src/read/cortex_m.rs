//! A Cortex-M's faults, by the ARMv6-M, ARMv7-M and ARMv8-M manuals.

use boardhand_triage::Fault;

use super::stack::{self, EXCEPTION};
use crate::{Result, elf::Image, gdb::Gdb, report::Frame};

const VTOR: u64 = 0xe000_ed08;
const SHCSR: u64 = 0xe000_ed24;
const FAULT_REGISTERS: [(&str, u64); 4] =
    [("cfsr", 0xe000_ed28), ("hfsr", 0xe000_ed2c), ("mmfar", 0xe000_ed34), ("bfar", 0xe000_ed38)];
/// Each fault's exception number, and its enable bit in SHCSR. One that is not enabled becomes a hard fault.
const FAULTS: [(u64, &str, Option<u8>); 5] = [
    (HARD_FAULT, "hard fault", None),
    (4, "memory management fault", Some(16)),
    (5, "bus fault", Some(17)),
    (6, "usage fault", Some(18)),
    (7, "secure fault", Some(19)),
];
const SYSTEM_EXCEPTIONS: [(u64, &str); 5] =
    [(2, "NMI"), (11, "SVCall"), (12, "DebugMonitor"), (14, "PendSV"), (15, "SysTick")];
const HARD_FAULT: u64 = 3;
const FIRST_IRQ: u64 = 16;
/// Where the pc is after a fault that no handler could take.
const LOCKUP: [u64; 2] = [0xefff_fffe, 0xffff_fffe];
/// `blx r0`. Four more bits name the register.
const BLX: u64 = 0x4780;
const PERIPHERALS: &str = "0x40000000 0x60000000";

#[derive(Clone, Copy)]
pub(crate) struct CortexM {
    /// The number of the exception that is being handled, or 0.
    exception: u64,
    pc: u64,
    pub(super) psp: Option<u64>,
}

impl CortexM {
    /// `None` for any other processor.
    pub(crate) async fn read(gdb: &mut Gdb) -> Result<Option<Self>> {
        let [xpsr, pc, psp] = gdb.registers(["xpsr", "pc", "psp"]).await?;
        Ok(xpsr.zip(pc).map(|(xpsr, pc)| Self { exception: xpsr & 0x1ff, pc, psp }))
    }

    pub(super) fn is_in_handler(self) -> bool {
        self.exception != 0
    }

    fn fault_name(self) -> Option<&'static str> {
        FAULTS.iter().find(|(number, ..)| *number == self.exception).map(|(_, name, _)| *name)
    }

    /// The interrupt that is being handled, and whether its handler is the hard fault's too.
    pub(crate) async fn interrupt(self, gdb: &mut Gdb) -> Option<(String, bool)> {
        let known = SYSTEM_EXCEPTIONS.iter().find(|(number, _)| *number == self.exception);
        let name = known.map(|(_, name)| name.to_string());
        let name = name.or_else(|| Some(format!("IRQ {}", self.exception.checked_sub(FIRST_IRQ)?)))?;
        let own = handler(gdb, self.exception).await;
        Some((name, own.is_some() && own == handler(gdb, HARD_FAULT).await))
    }

    /// The fault that is being handled. The registers alone would also tell of one that is long over.
    pub(crate) async fn fault(self, gdb: &mut Gdb) -> Option<Fault> {
        let is_locked_up = LOCKUP.contains(&self.pc);
        let name = self.fault_name().or(is_locked_up.then_some("fault"))?;
        let mut values = Vec::new();
        for (name, address) in FAULT_REGISTERS {
            values.extend(gdb.word(address, 32).await.map(|value| (name, value)));
        }
        let unexplained = || Fault::new(format!("a {name}, of which this core keeps no cause"), None);
        let mut fault = Fault::of_registers(&values).unwrap_or_else(unexplained);
        fault.causes.extend(is_locked_up.then(|| "the core is locked up, by a fault within its fault handler".into()));
        Some(fault)
    }

    /// Where the handlers of faults start. None while it is in one, which may be a loop of one instruction.
    pub(crate) async fn fault_handlers(self, gdb: &mut Gdb, images: &[Image]) -> Vec<u64> {
        // A bootloader may yet hand over to one of them.
        let mut handlers = Vec::from_iter(images.iter().filter_map(|image| image.vector(HARD_FAULT)));
        let enabled = gdb.word(SHCSR, 32).await.unwrap_or_default();
        for (number, ..) in FAULTS.into_iter().filter(|(.., bit)| bit.is_none_or(|bit| enabled >> bit & 1 == 1)) {
            handlers.extend(handler(gdb, number).await);
        }
        handlers.retain(|address| self.fault_name().is_none() && *address != self.pc);
        handlers.sort_unstable();
        handlers.dedup();
        handlers
    }
}

/// Where an exception's handler starts, by the vector table that is in use.
async fn handler(gdb: &mut Gdb, number: u64) -> Option<u64> {
    let table = gdb.word(VTOR, 32).await.unwrap_or_default();
    // An entry without the Thumb bit is no handler's, and neither is erased flash.
    gdb.word(table + 4 * number, 32).await.filter(|entry| entry & 1 == 1 && *entry != 0xffff_ffff).map(|it| it - 1)
}

/// gdb takes a pc of 0 for the end of the stack. After a call through a null pointer, the caller is in `lr`.
pub(crate) async fn add_null_caller(gdb: &mut Gdb, frames: &mut Vec<Frame>) -> Result<()> {
    let [.., entry, last] = &frames[..] else { return Ok(()) };
    if entry.place.function.as_deref() != Some(EXCEPTION) || last.address != 0 {
        return Ok(());
    }
    if let Some(lr @ 3..) = stack::register_in(gdb, last, "lr").await?.filter(|lr| lr & 1 == 1) {
        let mut caller = stack::place_of(gdb, lr - 3).await?;
        // A return to a damaged address leaves `lr` at some earlier call, and a tail call at an outer one.
        caller.place.guessed = gdb.word(lr - 3, 16).await.is_none_or(|instruction| instruction & 0xff87 != BLX);
        frames.extend(caller.place.function.is_some().then_some(caller));
    }
    Ok(())
}

/// gdb prints a pointer to bytes as a string, which for a UART's register would take a byte out of its FIFO.
pub(crate) async fn forbid_peripherals(gdb: &mut Gdb, core: Option<CortexM>) -> Result<()> {
    if core.is_some() {
        gdb.console("delete mem").await?;
        gdb.console(&format!("mem {PERIPHERALS} wo")).await?;
    }
    Ok(())
}

/// Returns to the server's own map of the memory.
pub(crate) async fn allow_peripherals(gdb: &mut Gdb, core: Option<CortexM>) -> Result<()> {
    if core.is_some() { gdb.console("mem auto").await.map(drop) } else { Ok(()) }
}
