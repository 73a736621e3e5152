//! The parts of an ELF file that can be found in a target: its code, and whatever it stores unchanged.

use std::ops::Range;

use object::{
    File, Object, ObjectSection, ReadRef, SectionFlags, SectionKind,
    elf::{PT_LOAD, SHF_WRITE},
    read::elf::{ElfFile, FileHeader, ProgramHeader},
};

pub(crate) struct Section {
    pub(crate) name: String,
    pub(crate) address: u64,
    pub(crate) size: u64,
    /// Where it is in the file.
    pub(crate) offset: u64,
    pub(crate) is_code: bool,
    /// Where the target always has the file's bytes. What is copied to RAM is not there just after a reset.
    pub(crate) stored_at: Option<u64>,
}

pub(super) fn sections<'a, R: ReadRef<'a>>(file: &File<'a, R>, file_size: u64) -> Vec<Section> {
    let copied = match file {
        File::Elf32(file) => copied_ranges(file),
        File::Elf64(file) => copied_ranges(file),
        _ => Vec::new(),
    };
    let copied_from = |address: u64| {
        let (range, from) = copied.iter().find(|(range, _)| range.contains(&address))?;
        Some(from.wrapping_add(address - range.start))
    };
    // Behind an MMU, the addresses that it is loaded at mean nothing to a debugger.
    let is_mapped = copied_from(file.entry()).is_some();
    let section =
        |section: object::Section<'a, '_, R>| {
            let ((offset, size), address) = (section.file_range()?, section.address());
            let is_writable =
                matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(SHF_WRITE));
            let is_constant = matches!(section.kind(), SectionKind::ReadOnlyData | SectionKind::ReadOnlyString);
            let is_code = section.kind() == SectionKind::Text;
            let stored_at = match copied_from(address) {
                Some(from) => Some(from).filter(|_| !is_mapped && (is_code || is_constant || is_writable)),
                None => Some(address).filter(|_| (is_code || is_constant) && !is_writable),
            };
            let name = section.name().ok()?.into();
            ((is_code || stored_at.is_some()) && size > 0 && offset.saturating_add(size) <= file_size)
                .then_some(Section { name, address, size, offset, is_code, stored_at })
        };
    file.sections().filter_map(section).collect()
}

/// The addresses of the segments that are stored at other ones, with where that is.
fn copied_ranges<'a, H: FileHeader, R: ReadRef<'a>>(file: &ElfFile<'a, H, R>) -> Vec<(Range<u64>, u64)> {
    let order = file.endian();
    let range = |segment: &H::ProgramHeader| {
        let (address, stored_at): (u64, u64) = (segment.p_vaddr(order).into(), segment.p_paddr(order).into());
        let end = address.saturating_add(segment.p_memsz(order).into());
        (segment.p_type(order) == PT_LOAD && address != stored_at).then_some((address..end, stored_at))
    };
    file.elf_program_headers().iter().filter_map(range).collect()
}
