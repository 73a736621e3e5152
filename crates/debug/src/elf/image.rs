//! An ELF file that gdb has been given, and where the target has its code.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use memchr::memmem;

use super::{Elf, Section, compare::Comparison, zero::clear_address_zero};
use crate::{Error, Result, gdb::Gdb};

/// So many bytes of code are taken to be found nowhere else.
const WINDOW_BYTES: usize = 48;
/// A move is proven by this many windows, spread over the code. Some may hold addresses that have moved too.
const PROOFS: u64 = 16;
const PROOFS_NEEDED: usize = 10;
/// Instructions with addresses in them change as well, so the search starts at several distances before the pc.
const STARTS: [u64; 4] = [0, 48, 96, 240];
const TABLE_ALIGNMENT: usize = 128;
const MAX_TABLE_OFFSET: u64 = 4096;

pub(crate) struct Image {
    pub(crate) elf: Elf,
    /// The name of gdb's copy. gdb would keep Windows from rebuilding the file, and elsewhere read a half-built one.
    pub(crate) copy: String,
    file: File,
    /// What is added to the file's addresses, as U-Boot, a randomised kernel or a Linux program has moved.
    pub(crate) offset: u64,
    /// The offset that it had before it last moved.
    pub(crate) other_offset: Option<u64>,
    pub(super) comparison: Comparison,
}

impl Image {
    pub(crate) fn new(elf: Elf, folder: &Path, number: usize) -> Result<Self> {
        let copy = format!("{number}.elf");
        let path = folder.join(&copy);
        // `fs::copy` would also copy the mode of a file that is read-only.
        let copied = File::open(&elf.path).and_then(|mut own| io::copy(&mut own, &mut File::create(&path)?));
        let file = copied.and_then(|_| clear_address_zero(&path)).and_then(|()| File::open(&path));
        let file = file.map_err(|error| Error::io(&format!("copy {} for gdb", elf.path.display()), error))?;
        Ok(Self { elf, copy, file, offset: 0, other_offset: None, comparison: Comparison::default() })
    }

    pub(crate) fn holds(&self, address: u64) -> bool {
        self.code().any(|section| address.wrapping_sub(self.offset).wrapping_sub(section.address) < section.size)
    }

    fn code(&self) -> impl Iterator<Item = &Section> {
        self.elf.sections.iter().filter(|section| section.is_code)
    }

    /// Up to `length` bytes of `section`, from `start` in it.
    pub(super) fn bytes(&self, section: &Section, start: u64, length: u64) -> Vec<u8> {
        let (mut file, mut bytes) = (&self.file, Vec::new());
        let length = length.min(section.size.saturating_sub(start));
        // A file that is cut short gives fewer.
        _ = file
            .seek(SeekFrom::Start(section.offset.saturating_add(start)))
            .and_then(|_| file.take(length).read_to_end(&mut bytes));
        bytes
    }

    /// Where a handler starts, by the file's own Cortex-M vector table. An image's header may come before that.
    pub(crate) fn vector(&self, number: u64) -> Option<u64> {
        let word = |table: &[u8], number: u64| {
            Some(u64::from(u32::from_le_bytes(*table.get(4 * number as usize..)?.first_chunk()?)))
        };
        let entry = self.elf.sections.iter().find_map(|section| {
            let start = self.bytes(section, 0, MAX_TABLE_OFFSET);
            word(start.chunks(TABLE_ALIGNMENT).find(|table| word(table, 1) == Some(self.elf.entry | 1))?, number)
        });
        entry
            .filter(|entry| entry & 1 == 1)
            .map(|entry| (entry - 1).wrapping_add(self.offset))
            .filter(|it| self.holds(*it))
    }

    /// The address of a Thumb instruction of four bytes.
    pub(crate) fn find_instruction(&self, is_it: impl Fn(&[u8]) -> bool) -> Option<u64> {
        self.code().find_map(|section| {
            let at = self.bytes(section, 0, section.size).windows(4).step_by(2).position(&is_it)?;
            Some(section.address.wrapping_add(self.offset).wrapping_add(2 * at as u64))
        })
    }

    /// The offset by which the code around `pc` is this file's, if there is one.
    pub(crate) async fn find_offset(&self, gdb: &mut Gdb, pc: u64) -> Option<u64> {
        let code = Vec::from_iter(self.code().map(|section| (section, self.bytes(section, 0, section.size))));
        for address in STARTS.map(|distance| pc.wrapping_sub(distance)) {
            let Some(window) = gdb.bytes(address, WINDOW_BYTES).await else { continue };
            let places = code.iter().flat_map(|(section, bytes)| {
                memmem::find_iter(bytes, &window).map(|at| section.address.wrapping_add(at as u64))
            });
            if let [place] = Vec::from_iter(places.take(2))[..]
                && self.is_at(gdb, address.wrapping_sub(place)).await
            {
                return Some(address.wrapping_sub(place));
            }
        }
        None
    }

    async fn is_at(&self, gdb: &mut Gdb, offset: u64) -> bool {
        let Some(section) = self.code().max_by_key(|section| section.size) else { return false };
        let mut proven = 0;
        for start in (0..PROOFS).map(|index| (section.size / PROOFS * index) & !3) {
            let own = self.bytes(section, start, WINDOW_BYTES as u64);
            let address = section.address.wrapping_add(offset).wrapping_add(start);
            proven += usize::from(gdb.bytes(address, own.len()).await == Some(own));
        }
        proven >= PROOFS_NEEDED
    }
}
