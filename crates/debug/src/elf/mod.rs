//! An ELF file, and whether it is what the target holds.

mod compare;
mod image;
mod machine;
mod section;
mod zero;

use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
    time::SystemTime,
};

use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, ReadCache, SymbolKind, elf::ELFMAG};

pub use self::machine::Machine;
pub(crate) use self::{image::Image, section::Section};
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
    pub(crate) sections: Vec<Section>,
    /// For a weak name of a function, such as `SVC_Handler`, the function's own, such as `Default_Handler`.
    pub(crate) aliases: HashMap<String, String>,
    pub(crate) modified: Option<SystemTime>,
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

        // The id is the end of its note.
        let note = file.section_by_name(".note.gnu.build-id").or_else(|| file.section_by_name(".notes"));
        let place = |id: &[u8]| {
            let note = note.filter(|note| note.address() != 0)?;
            Some(note.address() + memchr::memmem::find(note.data().ok()?, id)? as u64)
        };
        // A bootloader may be position-independent too, but has no destructors.
        let is_library = file.kind() == ObjectKind::Dynamic && file.section_by_name(".fini_array").is_some();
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
            sections: section::sections(&file, metadata.len()),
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

fn aliases<'a>(file: &impl Object<'a>) -> HashMap<String, String> {
    let functions = || file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let own = HashMap::<_, _>::from_iter(functions().filter(|it| !it.is_weak()).map(|it| (it.address(), it)));
    let weak = functions().filter(ObjectSymbol::is_weak);
    weak.filter_map(|it| Some((it.name().ok()?.into(), own.get(&it.address())?.name().ok()?.into()))).collect()
}
