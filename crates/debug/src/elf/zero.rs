//! Keeping gdb from the functions that the linker has discarded.
//!
//! Their debug information stays in the file, at address 0. gdb ignores that only if no section is there, and so with
//! flash at 0 it takes them for real code. In gdb's copy, such a section therefore starts one word later.

use std::{
    fs::File,
    io::{self, Seek, SeekFrom, Write},
    path::Path,
};

use object::{
    Endianness, ReadCache, bytes_of,
    elf::{FileHeader32, SHF_ALLOC, SectionHeader32},
    read::elf::{FileHeader, SectionHeader},
};

const WORD_BYTES: u32 = 4;

pub(super) fn clear_address_zero(copy: &Path) -> io::Result<()> {
    let mut file = File::options().read(true).write(true).open(copy)?;
    for (at, header) in moved_headers(&ReadCache::new(&file)).unwrap_or_default() {
        file.seek(SeekFrom::Start(at))?;
        file.write_all(bytes_of(&header))?;
    }
    Ok(())
}

/// Each with its place in the file. `None` for a file of 64 bits, or one whose code does start at 0.
fn moved_headers(data: &ReadCache<&File>) -> Option<Vec<(u64, SectionHeader32<Endianness>)>> {
    let file = FileHeader32::<Endianness>::parse(data).ok()?;
    let order = file.endian().ok().filter(|order| file.e_entry(*order) >= WORD_BYTES)?;
    let moved = |(index, header): (usize, &SectionHeader32<Endianness>)| {
        let (mut header, cut) = (*header, header.sh_size(order).min(WORD_BYTES));
        header.sh_addr.set(order, WORD_BYTES);
        header.sh_offset.set(order, header.sh_offset(order).saturating_add(cut));
        header.sh_size.set(order, header.sh_size(order) - cut);
        (u64::from(file.e_shoff(order)) + (index * size_of_val(&header)) as u64, header)
    };
    let headers = file.section_headers(order, data).ok()?.iter().enumerate();
    Some(
        headers.filter(|(_, it)| it.sh_addr(order) == 0 && it.sh_flags(order).contains(SHF_ALLOC)).map(moved).collect(),
    )
}
