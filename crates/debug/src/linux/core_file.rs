//! A core file, with copies of the board's files that it refers to.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use object::{
    Endian, Object, ObjectKind, ObjectSegment, ReadCache, ReadRef,
    elf::{NT_AUXV, NT_FILE},
    read::elf::{ElfFile, FileHeader, ProgramHeader},
};
use tempfile::TempDir;

use super::symbols::{local_elf, missing_lines, offer_symbols};
use crate::{
    Cause, Elf, Error, Machine, Result, Setup,
    elf::Image,
    gdb::{Gdb, LONG_LIMIT, console, private_folder},
    process::Role,
    report::Stop,
    target::{Subject, Target},
};

const CORE: &str = "core";
/// gdb's sysroot.
const ROOT: &str = "root";
const AT_ENTRY: u64 = 9;
const PAGE_BYTES: u64 = 4096;

/// A folder for a core and the board's files. It is removed when it is dropped.
pub struct CoreFile {
    folder: TempDir,
}

/// A core that gdb has read.
pub(crate) struct Core {
    /// What has ended the program.
    pub(crate) signal: Option<String>,
    path: String,
    elf: Vec<PathBuf>,
}

impl Core {
    /// What `stop` does not show.
    pub(crate) fn gaps(&self, stop: &Stop) -> Vec<String> {
        missing_lines(&self.elf, &self.path, stop)
    }
}

/// What a core says of its process.
struct Contents {
    machine: Machine,
    /// The program's path on the board, and its first page, which holds its build id.
    program: Option<(String, Vec<u8>)>,
    /// The same of the other files that it has run code from.
    libraries: Vec<(String, Vec<u8>)>,
    is_cut: bool,
}

struct Mapping {
    start: u64,
    end: u64,
    path: String,
}

impl CoreFile {
    /// Returns it with the file that the core is to be written to.
    pub fn create() -> Result<(Self, File)> {
        let core = Self { folder: private_folder()? };
        let file = create(&core.folder.path().join(CORE))?;
        Ok((core, file))
    }

    /// The board's files that gdb will look for: the program unless `elf` has it, and then its libraries.
    pub fn wanted_files(&self, elf: &[PathBuf]) -> Result<(Option<String>, Vec<String>)> {
        let Contents { program, libraries, .. } = self.contents()?;
        let program = program.map(|(path, _)| path);
        let is_local = local_elf(elf, program.as_deref().unwrap_or_default())?.is_some();
        Ok((program.filter(|_| !is_local), libraries.into_iter().map(|(path, _)| path).collect()))
    }

    /// The file for a copy of the board's `path`, which is one of the wanted.
    pub fn create_copy(&self, path: &str) -> Result<File> {
        create(&self.folder.path().join(ROOT).join(path.trim_start_matches('/')))
    }

    fn contents(&self) -> Result<Contents> {
        let file = File::open(self.folder.path().join(CORE)).map_err(|error| Error::io("read the core", error))?;
        let size = file.metadata().map_err(|error| Error::io("read the core", error))?.len();
        let cache = ReadCache::new(file);
        let no_core = || {
            Error::invalid("that is no core file in ELF form, or only the start of one")
                .with_hint("Unpack it first, if it is compressed. Otherwise check `ulimit -c` and the free space.")
        };
        let file =
            object::File::parse(&cache).ok().filter(|file| file.kind() == ObjectKind::Core).ok_or_else(no_core)?;
        let (mappings, entry) = match &file {
            object::File::Elf32(file) => notes(file),
            object::File::Elf64(file) => notes(file),
            _ => None,
        }
        .ok_or_else(no_core)?;
        // gdb would open such a file on this machine, and show it as the process's memory.
        if let Some(Mapping { path, .. }) = mappings.iter().find(|mapping| leads_out(&mapping.path)) {
            return Err(Error::new(
                Cause::NotAllowed,
                format!("the core names {path:.200}, which leads out of the board's files"),
            )
            .with_hint("No kernel writes such a name. Use a core that the board's kernel has written."));
        }
        let segment = |address: u64| file.segments().find(|segment| segment.address() == address);
        let path = mappings.iter().find(|it| (it.start..it.end).contains(&entry)).map(|it| it.path.clone());
        let first_page = |path: &String| {
            let (offset, length) = segment(mappings.iter().find(|it| it.path == *path)?.start)?.file_range();
            Some((&cache).read_bytes_at(offset, length.min(PAGE_BYTES)).ok()?.to_vec())
        };
        let is_code = |mapping: &&Mapping| segment(mapping.start).is_some_and(|it| it.permissions().executable());
        let mut libraries = Vec::from_iter(mappings.iter().filter(is_code).map(|mapping| mapping.path.clone()));
        libraries.retain(|library| Some(library) != path.as_ref() && library.starts_with('/'));
        libraries.sort();
        libraries.dedup();
        let with_page = |path: String| {
            let page = first_page(&path).unwrap_or_default();
            (path, page)
        };
        Ok(Contents {
            machine: Machine(file.architecture()),
            program: path.map(with_page),
            libraries: libraries.into_iter().map(with_page).collect(),
            is_cut: file
                .segments()
                .map(|it| it.file_range())
                .any(|(offset, length)| length > 0 && offset.saturating_add(length) > size),
        })
    }
}

fn create(path: &Path) -> Result<File> {
    let folders = path.parent().map_or(Ok(()), fs::create_dir_all);
    let file = folders.and_then(|()| File::options().read(true).write(true).create_new(true).open(path));
    file.map_err(|error| Error::io("keep a copy in the temporary folder", error))
}

/// The kernel also gives such names as `anon_inode:[io_uring]`.
fn leads_out(path: &str) -> bool {
    let is_windows_path = cfg!(windows) && path.contains(['\\', ':']) && path.contains(['/', '\\']);
    path.split('/').any(|name| name == "..") || (path.contains('/') && !path.starts_with('/')) || is_windows_path
}

/// The files that the process had mapped, and its program's entry point.
fn notes<'a, H: FileHeader, R: ReadRef<'a>>(file: &ElfFile<'a, H, R>) -> Option<(Vec<Mapping>, u64)> {
    let (order, size) = (file.endian(), if file.is_64() { 8 } else { 4 });
    let word = |bytes: &[u8]| {
        let add = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        if order.is_big_endian() { bytes.iter().fold(0, add) } else { bytes.iter().rev().fold(0, add) }
    };
    let (mut mappings, mut entry) = (Vec::new(), 0);
    for segment in file.elf_program_headers() {
        let Some(mut notes) = segment.notes(order, file.data()).ok()? else { continue };
        while let Some(note) = notes.next().ok()? {
            let words = Vec::from_iter(note.desc().chunks_exact(size).map(word));
            if note.n_type(order) == NT_AUXV {
                entry = words.chunks_exact(2).find(|pair| pair[0] == AT_ENTRY).map_or(entry, |pair| pair[1]);
            } else if note.n_type(order) == NT_FILE {
                // A count and a page size, then three words for each mapping, and then their names.
                let end = usize::try_from(*words.first()?).ok()?.checked_mul(3)?.checked_add(2)?;
                let (ranges, names) =
                    (words.get(2..end)?.chunks_exact(3), note.desc()[end * size..].split(|byte| *byte == 0));
                let path = |name| String::from_utf8_lossy(name).trim_end_matches(" (deleted)").into();
                mappings.extend(ranges.zip(names).map(|(range, name)| Mapping {
                    start: range[0],
                    end: range[1],
                    path: path(name),
                }));
            }
        }
    }
    Some((mappings, entry))
}

/// `None` if the file has no build id, or the core has not kept the page that holds it.
fn is_build_of(elf: &Elf, first_page: &[u8]) -> Option<bool> {
    let (id, _) = elf.build_id.as_ref().filter(|_| !first_page.is_empty())?;
    Some(memchr::memmem::find(first_page, id).is_some())
}

pub(crate) async fn open_core(setup: &Setup, core: CoreFile) -> Result<Target> {
    let Contents { machine, program, libraries, is_cut } = core.contents()?;
    let (path, first_page) = program.unwrap_or_default();
    let mut gdb = Gdb::start(&setup.gdb, Some(machine), Role::ProgramGdb).await?;
    // From here on gdb's keeper removes them.
    let moved = fs::create_dir_all(core.folder.path().join(ROOT));
    let moved = [CORE, ROOT]
        .iter()
        .fold(moved, |moved, name| moved.and(fs::rename(core.folder.path().join(name), gdb.folder().join(name))));
    moved.map_err(|error| Error::io("move the core to gdb's folder", error))?;

    let root = gdb.folder().join(ROOT);
    let fetched = |path: &str| Elf::read(&root.join(path.trim_start_matches('/'))).ok();
    let (local, mut notes) = (local_elf(&setup.elf, &path)?, Vec::new());
    let is_local = local.is_some();
    let mut images =
        Vec::from_iter(local.or_else(|| fetched(&path)).map(|elf| Image::new(elf, gdb.folder(), 0)).transpose()?);
    for (path, page) in libraries {
        if let Some(elf) = fetched(&path).filter(|elf| is_build_of(elf, &page) == Some(false)) {
            fs::remove_file(elf.path).map_err(|error| Error::io("remove a library's copy", error))?;
            notes.push(format!(
                "The board's {path} has been replaced since the crash, so frames from it on are unknown or wrong."
            ));
        }
    }
    offer_symbols(&mut gdb, &setup.elf).await?;
    gdb.run(&format!("-gdb-set sysroot {ROOT}")).await?;
    // Libraries that the core knows by a link's name are found there by their own.
    gdb.prefer("osabi GNU/Linux").await;
    match images.first() {
        None => notes.push(format!("There are no symbols: {path} is neither under `elf` nor on the board.")),
        Some(Image { elf, copy, .. }) => {
            gdb.run_within(&format!("-file-exec-and-symbols {copy}"), LONG_LIMIT).await?;
            notes.extend(match is_build_of(elf, &first_page) {
                Some(true) => None,
                Some(false) => Some(format!("The ELF file {} is not what has crashed: its build id does not match. Functions, lines and values may be wrong.", elf.name())),
                None => Some(format!("With no build id, it is not known whether {} is the build that has crashed.", elf.name())),
            });
        }
    }
    images.retain(|image| is_local || image.elf.has_lines);
    notes.extend(
        is_cut.then(|| "The core is cut short, as by `ulimit -c` or a full disk, so some memory is missing.".into()),
    );
    let said = gdb.run_within(&console(&format!("target core {CORE}")), LONG_LIMIT).await?.text;
    let signal = said.lines().find_map(|line| line.strip_prefix("Program terminated with signal ")?.split(',').next());
    let core = Core { signal: signal.map(Into::into), path, elf: setup.elf.clone() };
    let mut target = Target::new(gdb, images, Subject::Core(core));
    target.notes = notes;
    Ok(target)
}
