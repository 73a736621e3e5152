//! Fault registers in words, by the manuals of ARMv7-M, ARMv8-A, RISC-V and Xtensa.

use super::{parts::hex, registers::Register};
use crate::{Fault, finding::hex_address, forms::Pattern};

/// An address below this is a null pointer, with a field's offset or an index.
const NULL_PAGE_BYTES: u64 = 4096;

/// Reports that give the address or the syndrome in a sentence.
static ADDRESS: Pattern = Pattern::new(
    r"(?i)(?:\b(?:at|for) (?:virtual )?address|dereference, address|fault addr|segfault at|access (?:from|to)):? (?:0x)?(?<value>{hex})\b",
);
static SYNDROME: Pattern = Pattern::new(
    r"(?:Internal error: [^:]+: |(?:SError Interrupt on|handler detected on) CPU\d+, code 0x)(?<value>[0-9a-f]{8,16})\b",
);

const MMARVALID: u64 = 1 << 7;
const BFARVALID: u64 = 1 << 15;

const CFSR_BITS: [(u8, &str); 18] = [
    (0, "a fetch from memory that may not be executed (IACCVIOL)"),
    (1, "a data access that the MPU forbids (DACCVIOL)"),
    (3, "the MPU forbids unstacking on return from an exception (MUNSTKERR)"),
    (4, "the MPU forbids stacking on entry to an exception, as after a stack overflow (MSTKERR)"),
    (5, "the MPU forbids saving the floating-point state (MLSPERR)"),
    (8, "a bus error on an instruction fetch (IBUSERR)"),
    (9, "a precise bus error on a data access (PRECISERR)"),
    (10, "an imprecise bus error on a write, some way before the first frame (IMPRECISERR)"),
    (11, "a bus error while unstacking on return from an exception (UNSTKERR)"),
    (12, "a bus error while stacking on entry to an exception, as after a stack overflow (STKERR)"),
    (13, "a bus error while saving the floating-point state (LSPERR)"),
    (16, "an undefined instruction (UNDEFINSTR)"),
    (17, "a jump to an address without the Thumb bit, as through a null or damaged pointer (INVSTATE)"),
    (18, "an invalid return from an exception (INVPC)"),
    (19, "a coprocessor instruction while that is off, usually the FPU (NOCP)"),
    (20, "a stack overflow, by the stack limit register (STKOF)"),
    (24, "an unaligned access (UNALIGNED)"),
    (25, "a division by zero (DIVBYZERO)"),
];
const HFSR_BITS: [(u8, &str); 3] = [
    (1, "a bus error while reading the vector table (VECTTBL)"),
    (30, "escalated to a hard fault (FORCED)"),
    (31, "a breakpoint with no debugger (DEBUGEVT)"),
];

/// The first value of each that a report gives.
#[derive(Clone, Default)]
pub(super) struct FaultRegisters {
    cfsr: u64,
    hfsr: u64,
    bfar: Option<u64>,
    mmfar: Option<u64>,
    esr: Option<u64>,
    mcause: Option<u64>,
    exccause: Option<u64>,
    /// FAR, `mtval` or EXCVADDR, which only some causes set.
    far: Option<u64>,
    named_address: Option<u64>,
}

impl Fault {
    /// What registers say that were read from a target. Their names are the manuals', in lower case.
    pub fn of_registers(values: &[(&str, u64)]) -> Option<Self> {
        let mut registers = FaultRegisters::default();
        values.iter().for_each(|(name, value)| registers.set(name, *value));
        registers.decode()
    }

    /// A fault whose cause is known in other ways.
    pub fn new(cause: String, address: Option<u64>) -> Self {
        let causes = [cause].into_iter().chain(address.and_then(|address| address_words(address, false)));
        Self { causes: causes.collect(), address: address.map(hex_address) }
    }
}

impl FaultRegisters {
    pub(super) fn take(&mut self, Register { name, value, .. }: &Register) {
        self.set(name, *value);
    }

    fn set(&mut self, name: &str, value: u64) {
        let register = match name {
            // Some print the three parts of CFSR apart.
            "cfsr" | "cfaults" | "mmfsr" | "mfsr" => return self.cfsr |= value,
            "bfsr" => return self.cfsr |= (value & 0xff) << 8,
            "ufsr" => return self.cfsr |= (value & 0xffff) << 16,
            "hfsr" | "hfaults" => return self.hfsr |= value,
            "bfar" | "bfaultaddr" => &mut self.bfar,
            "mmfar" | "mmar" => &mut self.mmfar,
            "esr" => &mut self.esr,
            "mcause" | "scause" => &mut self.mcause,
            "exccause" => &mut self.exccause,
            "far" | "mtval" | "stval" | "tval" | "excvaddr" | "vaddr" | "badaddr" => &mut self.far,
            _ => return,
        };
        register.get_or_insert(value);
    }

    /// Takes what a form has matched: a cause in decimal, or registers under a system's own names.
    pub(super) fn take_parts(&mut self, parts: &regex::Captures) {
        let decimal = |name| parts.name(name).and_then(|digits| digits.as_str().parse().ok());
        self.exccause = decimal("exccause").or(self.exccause);
        self.mcause = decimal("mcause").or(self.mcause);
        self.far = hex(parts, "far").or(self.far);
        self.named_address = self.named_address.or(hex(parts, "fault_address"));
    }

    pub(super) fn take_sentence(&mut self, text: &str) {
        let value = |pattern: &Pattern| hex(&pattern.captures(text)?, "value");
        self.named_address = self.named_address.or_else(|| value(&ADDRESS));
        self.esr = self.esr.or_else(|| value(&SYNDROME));
    }

    pub(super) fn decode(&self) -> Option<Fault> {
        let set = |bits: &'static [(u8, &str)], value: u64| {
            bits.iter().filter(move |(bit, _)| value >> bit & 1 == 1).map(|(_, words)| words.to_string())
        };
        let mut causes = Vec::from_iter(set(&CFSR_BITS, self.cfsr).chain(set(&HFSR_BITS, self.hfsr)));
        let exception = self.esr.and_then(arm64).or(self.mcause.and_then(risc_v)).or(self.exccause.and_then(xtensa));
        let far = self.far.filter(|_| exception.as_ref().is_some_and(|(_, has_address)| *has_address));
        causes.extend(exception.map(|(words, _)| words));
        let valid = |address: Option<u64>, bit| address.filter(|_| self.cfsr & bit != 0);
        let address = valid(self.bfar, BFARVALID).or(valid(self.mmfar, MMARVALID)).or(far).or(self.named_address);
        causes.extend(address.and_then(|address| address_words(address, self.cfsr != 0)));
        (!causes.is_empty() || address.is_some()).then(|| Fault { causes, address: address.map(hex_address) })
    }
}

/// The words for an ESR, and whether FAR holds an address.
fn arm64(esr: u64) -> Option<(String, bool)> {
    let words = match esr >> 26 & 0x3f {
        0x00 if esr >> 25 & 1 == 1 => "an undefined instruction",
        0x07 => "a floating-point or SIMD instruction while those are off",
        0x0d => "a branch to an instruction that is no valid target (BTI)",
        0x0e => "an illegal execution state",
        0x18 => "a trapped access to a system register",
        0x1c => "a pointer that has failed its authentication",
        0x20 | 0x21 => return Some(arm64_abort(esr, "an instruction fetch")),
        0x22 => return Some(("a jump to an unaligned address".into(), true)),
        0x24 | 0x25 => return Some(arm64_abort(esr, if esr >> 6 & 1 == 1 { "a write" } else { "a read" })),
        0x26 => "an unaligned stack pointer",
        0x2f => "an SError: a bus error that is reported late, often from a device with no clock or power",
        0x3c => "a breakpoint instruction, as from BUG or a compiler's trap",
        _ => return None,
    };
    Some((words.into(), false))
}

fn arm64_abort(esr: u64, access: &str) -> (String, bool) {
    let level = esr & 3;
    let words = match esr & 0x3f {
        0x00..=0x03 => format!("{access} at an address that is too wide (address size fault, level {level})"),
        0x04..=0x07 => format!("{access} at an address that is not mapped (translation fault, level {level})"),
        0x08..=0x0b => format!("{access} in a page that is not marked as accessed (access flag fault, level {level})"),
        0x0c..=0x0f => format!("{access} that the page's permissions forbid (permission fault, level {level})"),
        0x10 | 0x14..=0x17 => format!("{access} that the bus has refused (synchronous external abort)"),
        0x11 => format!("{access} with the wrong memory tag (tag check fault)"),
        0x18 | 0x1c..=0x1f => format!("{access} with a parity or ECC error"),
        0x21 => format!("{access} at an unaligned address (alignment fault)"),
        status => format!("{access} that has aborted with status {status:#x}"),
    };
    let is_far_invalid = esr >> 10 & 1 == 1;
    (words, !is_far_invalid)
}

fn risc_v(mcause: u64) -> Option<(String, bool)> {
    // With a CLIC, the bits between the code and the interrupt's hold other state.
    let is_interrupt = mcause >> 63 == 1 || mcause >> 31 == 1;
    let (words, has_address) = match mcause & 0xfff {
        _ if is_interrupt => return None,
        0 => ("a jump to an unaligned address", true),
        1 => ("an instruction fetch that the bus or the PMP has refused (instruction access fault)", true),
        2 => ("an illegal instruction", false),
        3 => ("a breakpoint instruction", false),
        4 => ("a read at an unaligned address", true),
        5 => ("a read that the bus or the PMP has refused (load access fault)", true),
        6 => ("a write at an unaligned address", true),
        7 => ("a write that the bus or the PMP has refused (store access fault)", true),
        8 | 9 | 11 => ("an environment call", false),
        12 => ("an instruction fetch from a page that is not mapped for it (instruction page fault)", true),
        13 => ("a read from a page that is not mapped for it (load page fault)", true),
        15 => ("a write to a page that is not mapped for it (store page fault)", true),
        _ => return None,
    };
    Some((words.into(), has_address))
}

fn xtensa(exccause: u64) -> Option<(String, bool)> {
    let (words, has_address) = match exccause {
        0 => ("an illegal instruction", false),
        2 => ("a bus error on an instruction fetch (InstructionFetchError)", true),
        3 => ("a bus error on a data access, such as of a byte in instruction memory (LoadStoreError)", true),
        6 => ("a division by zero", false),
        9 => ("an unaligned access (LoadStoreAlignment)", true),
        20 => ("a jump to an address that may not be executed (InstFetchProhibited)", true),
        28 => ("a read from an invalid address (LoadProhibited)", true),
        29 => ("a write to an invalid address (StoreProhibited)", true),
        _ => return None,
    };
    Some((words.into(), has_address))
}

fn address_words(address: u64, is_cortex_m: bool) -> Option<String> {
    let region = match address {
        0 => return Some("the address is a null pointer".into()),
        1..NULL_PAGE_BYTES => return Some(format!("the address is a null pointer plus {address:#x}")),
        _ if address >> 48 == 0xdead => return Some("the address is the poison of a deleted list entry".into()),
        _ if address as u32 >> 8 == 0x6b_6b6b => return Some("the address is the poison of freed memory".into()),
        _ if !is_cortex_m => return None,
        0x0000_1000..0x2000_0000 => "code",
        0x2000_0000..0x4000_0000 => "SRAM",
        0x4000_0000..0x6000_0000 => "peripherals",
        0x6000_0000..0xa000_0000 => "external RAM",
        0xa000_0000..0xe000_0000 => "external devices",
        _ => "the system's own registers",
    };
    Some(format!("the address is in the region for {region}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_become_words() {
        for (line, words, address) in [
            ("CFSR = 0x00000400 HFSR = 0x40000000 BFAR = 0x20000000", &["IMPRECISERR", "FORCED"][..], None),
            ("CFSR: 00000082 MMFAR: 00000004", &["DACCVIOL", "null pointer plus 0x4"], Some("0x00000004")),
            ("SCB_CFSR_BFSR:0x82 PRECISERR SCB->BFAR:40013800", &["(PRECISERR", "peripherals"], Some("0x40013800")),
            ("SCB_CFSR_UFSR:0x202 DIVBYZERO", &["INVSTATE", "DIVBYZERO"], None),
            (
                "ESR = 0x96000045 FAR = 0x0",
                &["a write at an address that is not mapped", "null pointer"],
                Some("0x00000000"),
            ),
            (
                "esr_el3 = 0x8600000f far_el3 = 0x81000",
                &["fetch that the page's permissions forbid"],
                Some("0x00081000"),
            ),
            ("esr 0x96000410, far 0x1234", &["a read that the bus has refused"], None),
            ("SError Interrupt on CPU2, code 0x00000000bf000002 -- SError", &["an SError"], None),
            ("mcause=0x00000002 mtval=0x00001234", &["illegal instruction"], None),
            ("MCAUSE : 0x38000005 MTVAL : 0x50000000", &["load access fault"], Some("0x50000000")),
            ("EXCCAUSE: 0x0000001d EXCVADDR: 0x3f400000", &["StoreProhibited"], Some("0x3f400000")),
            ("paging request at virtual address dead000000000108", &["deleted list entry"], Some("0xdead000000000108")),
        ] {
            let mut registers = FaultRegisters::default();
            registers.take_sentence(line);
            Register::all_in(line).for_each(|register| registers.take(&register));
            let Fault { causes, address: found } = registers.decode().unwrap();
            let fits =
                causes.len() == words.len() && causes.iter().zip(words).all(|(cause, words)| cause.contains(words));
            assert!(fits && found.as_deref() == address, "{line}: {causes:?} at {found:?}");
        }
    }

    #[test]
    fn registers_that_show_no_fault_say_nothing() {
        for line in ["CFSR: 0 HFSR: 0 BFAR: e000ed38", "mcause: 0x80000007 mtval: 0", "ESR = 0x0 FAR = 0x1000"] {
            let mut registers = FaultRegisters::default();
            Register::all_in(line).for_each(|register| registers.take(&register));
            assert_eq!(registers.decode(), None, "{line}");
        }
    }
}
