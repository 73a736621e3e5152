//! An ELF file, and whether it is what the target holds.

mod compare;
mod image;
mod machine;
mod zero;

use std::{
    collections::HashMap,
    fs::{self, File},
    ops::Range,
    path::{Path, PathBuf},
    time::SystemTime,
};

use object::{
    Object, ObjectKind, ObjectSection, ObjectSymbol, ReadCache, SectionKind, SymbolKind,
    elf::{ELFMAG, PT_LOAD},
    read::elf::{ElfFile, FileHeader, ProgramHeader},
};

pub(crate) use self::image::Image;
pub use self::machine::Machine;
use crate::{Cause, Error, Result};

/// What is needed of the file besides what gdb reads from it.
pub struct Elf {
    pub path: PathBuf,
    pub machine: Machine,
    pub has_symbols: bool,
    pub has_lines: bool,
    pub(crate) has_macros: bool,
    /// Whether it is a Linux program, library or module, and so no firmware.
    pub is_for_linux: bool,
    pub(crate) entry: u64,
    /// The build's id, and its address if it is in the image.
    pub(crate) build_id: Option<(Vec<u8>, Option<u64>)>,
    /// Those that do not change while it runs, with the stored first values of its variables.
    pub(crate) sections: Vec<Section>,
    /// For a weak name of a function, such as `SVC_Handler`, the function's own, such as `Default_Handler`.
    pub(crate) aliases: HashMap<String, String>,
    pub(crate) modified: Option<SystemTime>,
}

pub(crate) struct Section {
    pub(crate) name: String,
    pub(crate) address: u64,
    pub(crate) size: u64,
    /// Where it is in the file.
    pub(crate) offset: u64,
    pub(crate) is_code: bool,
    /// It is copied to its address from another, and so is not there just after a reset.
    pub(crate) is_copied: bool,
}

impl Elf {
    pub fn read(path: &Path) -> Result<Self> {
        let unusable = |why: String| {
            Error::new(Cause::Misconfigured, format!("cannot use the ELF file {}: {why}", path.display()))
                .with_hint("Build it, or correct `elf` in the config. A .bin or .hex file has no symbols.")
        };
        // Opening a FIFO could block for good.
        let metadata = fs::metadata(path).map_err(|error| unusable(error.to_string()))?;
        let file = metadata.is_file().then(|| File::open(path)).ok_or(unusable("it is not a regular file".into()))?;
        let cache = ReadCache::new(file.map_err(|error| unusable(error.to_string()))?);
        let is_elf = object::ReadRef::read_bytes_at(&cache, 0, 4) == Ok(&ELFMAG);
        let file = object::File::parse(&cache).map_err(|error| {
            unusable(if is_elf { format!("it is damaged ({error})") } else { "it is no ELF file".into() })
        })?;

        let copied = match &file {
            object::File::Elf32(file) => copied_ranges(file),
            object::File::Elf64(file) => copied_ranges(file),
            _ => Vec::new(),
        };
        let stored_at = |address: u64| {
            copied
                .iter()
                .find(|(range, _)| range.contains(&address))
                .map(|(range, at)| at.wrapping_add(address - range.start))
        };
        let section = |section: object::Section<_>| {
            let (offset, size) = section
                .file_range()
                .filter(|(offset, size)| *size > 0 && offset.saturating_add(*size) <= metadata.len())?;
            let (name, address, is_code) =
                (section.name().ok()?.into(), section.address(), section.kind() == SectionKind::Text);
            let is_fixed = is_code || matches!(section.kind(), SectionKind::ReadOnlyData | SectionKind::ReadOnlyString);
            match is_writable(&section) {
                // If the code has other addresses than it is stored at, the stored ones may mean nothing to the target.
                true => stored_at(address).filter(|_| stored_at(file.entry()).is_none()).map(|address| Section {
                    name,
                    address,
                    size,
                    offset,
                    is_code: false,
                    is_copied: false,
                }),
                false => is_fixed.then_some(Section {
                    name,
                    address,
                    size,
                    offset,
                    is_code,
                    is_copied: stored_at(address).is_some(),
                }),
            }
        };
        // The id is the end of its note.
        let note = file.section_by_name(".note.gnu.build-id").or_else(|| file.section_by_name(".notes"));
        let place = |id: &[u8]| {
            let note = note.filter(|note| note.address() != 0)?;
            Some(note.address() + memchr::memmem::find(note.data().ok()?, id)? as u64)
        };
        let is_library = file.kind() == ObjectKind::Dynamic
            && path.file_name().is_some_and(|name| name.to_string_lossy().contains(".so"));
        let is_for_linux = is_library
            || file.kind() == ObjectKind::Relocatable
            || [".interp", ".note.ABI-tag", ".gnu.version_r"].iter().any(|it| file.section_by_name(it).is_some());
        Ok(Self {
            path: path.into(),
            machine: Machine(file.architecture()),
            has_symbols: file.symbols().any(|symbol| symbol.kind() == SymbolKind::Text),
            has_lines: file.has_debug_symbols(),
            has_macros: [".debug_macro", ".debug_macinfo"].iter().any(|it| file.section_by_name(it).is_some()),
            is_for_linux,
            aliases: if is_for_linux { HashMap::new() } else { aliases(&file) },
            entry: file.entry(),
            build_id: file.build_id().ok().flatten().filter(|id| !id.is_empty()).map(|id| (id.to_vec(), place(id))),
            sections: file.sections().filter_map(section).collect(),
            modified: metadata.modified().ok(),
        })
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// Whether the file has been written since it was read.
    pub(crate) fn has_changed(&self) -> bool {
        fs::metadata(&self.path).and_then(|metadata| metadata.modified()).ok() != self.modified
    }
}

fn is_writable<'a>(section: &impl ObjectSection<'a>) -> bool {
    matches!(section.flags(), object::SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(object::elf::SHF_WRITE))
}

fn aliases<'a>(file: &impl Object<'a>) -> HashMap<String, String> {
    let functions = || file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let own = HashMap::<_, _>::from_iter(functions().filter(|it| !it.is_weak()).map(|it| (it.address(), it)));
    let weak = functions().filter(ObjectSymbol::is_weak);
    weak.filter_map(|it| Some((it.name().ok()?.into(), own.get(&it.address())?.name().ok()?.into()))).collect()
}

/// The addresses of the segments that are stored at other ones, with where that is.
fn copied_ranges<'a, H: FileHeader, R: object::ReadRef<'a>>(file: &ElfFile<'a, H, R>) -> Vec<(Range<u64>, u64)> {
    let order = file.endian();
    let range = |segment: &H::ProgramHeader| {
        let (address, stored_at): (u64, u64) = (segment.p_vaddr(order).into(), segment.p_paddr(order).into());
        let end = address.saturating_add(segment.p_memsz(order).into());
        (segment.p_type(order) == PT_LOAD && address != stored_at).then_some((address..end, stored_at))
    };
    file.elf_program_headers().iter().filter_map(range).collect()
}
