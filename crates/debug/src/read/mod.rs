//! Reading from a gdb whose target is halted. Only `process_stack` changes anything, and it changes that back.

pub(crate) mod cortex_m;
pub(crate) mod data;
pub(crate) mod process_stack;
pub(crate) mod risc_v;
pub(crate) mod signal;
pub(crate) mod stack;
