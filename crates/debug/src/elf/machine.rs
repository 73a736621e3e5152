//! A processor's architecture, as ELF files, gdb and toolchains name it.

use std::fmt;

use object::Architecture;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine(pub(crate) Architecture);

/// gdb's name for each, and how the names of its toolchains and of its kernels' machines start.
const KNOWN: [(Architecture, &str, &[&str]); 13] = [
    (Architecture::Aarch64, "aarch64", &["aarch64", "arm64"]),
    (Architecture::Arm, "arm", &["arm"]),
    (Architecture::Riscv64, "riscv:rv64", &["riscv64", "riscv"]),
    (Architecture::Riscv32, "riscv:rv32", &["riscv"]),
    (Architecture::X86_64, "i386:x86-64", &["x86_64"]),
    (Architecture::I386, "i386", &["i386", "i486", "i586", "i686", "x86_64"]),
    (Architecture::Mips, "mips", &["mips"]),
    (Architecture::Mips64, "mips", &["mips"]),
    (Architecture::PowerPc, "powerpc:common", &["powerpc", "ppc"]),
    (Architecture::PowerPc64, "powerpc:common64", &["powerpc", "ppc"]),
    (Architecture::Xtensa, "xtensa", &["xtensa"]),
    (Architecture::Avr, "avr", &["avr"]),
    (Architecture::Msp430, "msp430", &["msp430"]),
];

impl Machine {
    /// From what `uname -m` prints.
    pub(crate) fn of_kernel(name: &str) -> Option<Self> {
        KNOWN.iter().find(|(.., starts)| starts.iter().any(|start| name.starts_with(start))).map(|it| Self(it.0))
    }

    pub(crate) fn gdb_name(self) -> Option<&'static str> {
        KNOWN.iter().find(|it| it.0 == self.0).map(|it| it.1)
    }

    pub(crate) fn toolchains(self) -> &'static [&'static str] {
        KNOWN.iter().find(|it| it.0 == self.0).map_or(&[], |it| it.2)
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.gdb_name() {
            Some(name) => out.write_str(name),
            None => write!(out, "{:?}", self.0),
        }
    }
}
