//! The figures of docs/performance.md, each beside a baseline from the same run.
//!
//! Words after `--` choose among `command`, `fifo`, `start`, `autoboot`, `capture`, `crowd`, `halt`, `growth` and `idle`.

#[cfg(target_os = "linux")]
mod figures;
#[cfg(target_os = "linux")]
#[expect(dead_code, unused_imports, unused_macros, reason = "the tests use the rest")]
#[path = "../../tests/e2e/rig.rs"]
mod rig;

fn main() {
    #[cfg(target_os = "linux")]
    figures::print();
    #[cfg(not(target_os = "linux"))]
    panic!("these figures are read from Linux's /proc");
}
