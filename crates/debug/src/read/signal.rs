//! A Linux program's fatal signals, by sigaction(2).

use boardhand_triage::Fault;

use crate::gdb::Gdb;

/// The words for each signal's codes, from 1 on.
const CAUSES: [(&str, &[&str]); 4] = [
    (
        "SIGSEGV",
        &[
            "an access to an address that is not mapped (SEGV_MAPERR)",
            "an access that the page's permissions forbid (SEGV_ACCERR)",
        ],
    ),
    (
        "SIGBUS",
        &[
            "an unaligned access (BUS_ADRALN)",
            "an access with no memory behind it, as past the end of a mapped file (BUS_ADRERR)",
            "an access that the hardware has refused (BUS_OBJERR)",
        ],
    ),
    ("SIGILL", &["an illegal instruction (ILL_ILLOPC)", "an illegal operand (ILL_ILLOPN)"]),
    ("SIGFPE", &["an integer division by zero (FPE_INTDIV)", "an integer overflow (FPE_INTOVF)"]),
];

const NEAR_STACK_BYTES: u64 = 256;

/// `None` if the processor has not raised it, as with `abort` or `kill`.
pub(crate) async fn fault(gdb: &mut Gdb, signal: &str) -> Option<Fault> {
    let (_, causes) = CAUSES.iter().find(|(name, _)| *name == signal)?;
    let code = gdb.number("$_siginfo.si_code").await?;
    let cause = causes.get(usize::try_from(code).ok()?.checked_sub(1)?)?;
    // For the others it is only the pc.
    let has_address = matches!(signal, "SIGSEGV" | "SIGBUS");
    let address = gdb.number("(unsigned long)$_siginfo._sifields._sigfault.si_addr").await.filter(|_| has_address);
    let mut fault = Fault::new(cause.to_string(), address);
    let distance = address.zip(gdb.number("(unsigned long)$sp").await).map(|(address, sp)| address.abs_diff(sp));
    let is_at_stack = signal == "SIGSEGV" && distance.is_some_and(|distance| distance < NEAR_STACK_BYTES);
    fault.causes.extend(is_at_stack.then(|| "the address is at the stack pointer, as in a stack overflow".into()));
    Some(fault)
}
