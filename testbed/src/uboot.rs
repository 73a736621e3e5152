//! A symbol for the board's U-Boot, which Debian ships with none.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::{Missing, board, cache, crasher};

const R_AARCH64_RELATIVE: usize = 0x403;
/// The offsets of the function and the help text in U-Boot's `struct cmd_tbl`, which begins with the name.
const COMMAND_FUNCTION: usize = 24;
const COMMAND_USAGE: usize = 32;

/// A copy of [`Board::uboot_elf`](crate::Board::uboot_elf) whose one symbol is `do_version`, the function behind the
/// `version` command. It has its link address, to which U-Boot adds the `reloc off` that `bdinfo` prints.
pub fn uboot_elf_with_symbol() -> Result<PathBuf, Missing> {
    let (toolchain, path) = (crasher::toolchain()?, board::image()?.join(board::UBOOT_ELF));
    let elf = Elf(fs::read(&path).expect("the board keeps U-Boot's ELF"));
    let (section, offset) = elf.locate(elf.version_function()).expect("the function is in a section");
    let symbol = format!("do_version={}:{offset:#x},function,global", String::from_utf8_lossy(elf.name(section)));
    Ok(cache::copy("uboot-symbol", &path, crasher::tool(&toolchain, "objcopy"), &["--add-symbol", &symbol]))
}

/// Of 64 bits, and little-endian.
struct Elf(Vec<u8>);

#[derive(Clone, Copy)]
struct Section {
    name: usize,
    address: usize,
    offset: usize,
    size: usize,
}

impl Elf {
    /// The command table's pointers are filled in at run time, so their values are in the relocations.
    fn version_function(&self) -> usize {
        let table = self.sections().find(|&section| self.name(section) == b".rela.dyn").expect("U-Boot relocates");
        let entries = (table.offset..table.offset + table.size).step_by(24);
        let relative = entries.filter(|at| self.number(at + 8, 8) == R_AARCH64_RELATIVE);
        let pointers = BTreeMap::from_iter(relative.map(|at| (self.number(at, 8), self.number(at + 16, 8))));
        let text = |pointer: usize| {
            let (section, offset) = self.locate(*pointers.get(&pointer)?)?;
            Some(self.string(section.offset + offset))
        };
        let is_version = |&&entry: &&usize| {
            text(entry) == Some(b"version")
                && text(entry + COMMAND_USAGE).is_some_and(|usage| usage.starts_with(b"print monitor"))
        };
        pointers[&(pointers.keys().find(is_version).expect("U-Boot has a `version` command") + COMMAND_FUNCTION)]
    }

    /// The section that holds `address`, and the offset in it.
    fn locate(&self, address: usize) -> Option<(Section, usize)> {
        let section = self.sections().find(|it| (it.address..it.address + it.size).contains(&address))?;
        Some((section, address - section.address))
    }

    fn sections(&self) -> impl Iterator<Item = Section> {
        (0..self.number(0x3c, 2)).map(|index| self.section(index))
    }

    fn section(&self, index: usize) -> Section {
        let header = self.number(0x28, 8) + index * self.number(0x3a, 2);
        let field = |at, size| self.number(header + at, size);
        Section { name: field(0, 4), address: field(0x10, 8), offset: field(0x18, 8), size: field(0x20, 8) }
    }

    fn name(&self, section: Section) -> &[u8] {
        self.string(self.section(self.number(0x3e, 2)).offset + section.name)
    }

    fn string(&self, at: usize) -> &[u8] {
        self.0[at..].split(|&byte| byte == 0).next().unwrap_or_default()
    }

    fn number(&self, at: usize, size: usize) -> usize {
        self.0[at..at + size].iter().rfold(0, |number, &byte| number << 8 | usize::from(byte))
    }
}
