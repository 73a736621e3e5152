//! One archive of a push: files and folders under their staged names, and a script that finishes and checks them.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, BufWriter, Read, Seek},
    ops::Range,
    time::{SystemTime, UNIX_EPOCH},
};

use tar::{Builder, EntryType, Header};

use super::{
    name::{Name, word},
    plan::Item,
    script::Script,
};
use crate::{
    delta::{Delta, PATCH_FUNCTIONS},
    hash::Hash,
    local::{Ranges, likely_mode},
};

/// The exit code of the script is 1 either way, so it says this.
pub(super) const NOT_PATCHED: &str = "a delta did not fit";
const BLOCK_BYTES: u64 = 512;
const SET_ID_BITS: u32 = 0o6000;
/// A file has this until it has been checked.
const OWNER_READS: u32 = 0o400;

pub(super) struct Bundle {
    archive: Builder<Counted>,
    stage: String,
    hash: Hash,
    script: Script,
    /// The whole files, with where each is in the archive.
    files: Vec<(Name, Range<u64>)>,
    owners: BTreeMap<(u32, u32), Vec<Name>>,
    /// Modes that are set after the owner, since `chown` clears the set-ID bits.
    modes: BTreeMap<u32, Vec<Name>>,
    has_deltas: bool,
}

struct Counted {
    file: BufWriter<File>,
    length: u64,
}

impl io::Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|count| self.length += *count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Bundle {
    pub(super) fn new(stage: &str, hash: Hash) -> io::Result<Self> {
        Ok(Self {
            archive: Builder::new(Counted {
                file: BufWriter::with_capacity(256 * 1024, tempfile::tempfile()?),
                length: 0,
            }),
            stage: stage.into(),
            hash,
            script: Script::default(),
            files: Vec::new(),
            owners: BTreeMap::new(),
            modes: BTreeMap::new(),
            has_deltas: false,
        })
    }

    pub(super) fn length(&self) -> u64 {
        self.archive.get_ref().length
    }

    fn append(&mut self, name: &Name, kind: EntryType, mode: u32, length: u64, data: impl Read) -> io::Result<()> {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(length);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs()));
        let mut data = data.take(length);
        self.archive.append_data(&mut header, name.path(), &mut data)?;
        if data.limit() > 0 { Err(io::Error::other(format!("{name} has shrunk while it was read"))) } else { Ok(()) }
    }

    pub(super) fn add_script(&mut self, name: &Name, script: &Script) -> io::Result<()> {
        let bytes = script.bytes();
        self.append(name, EntryType::Regular, 0o600, bytes.len() as u64, &bytes[..])
    }

    /// Its owner may write to it whatever its `mode`, or it could be neither filled nor renamed.
    pub(super) fn add_folder(&mut self, staged: &Name, mode: u32) -> io::Result<()> {
        self.append(staged, EntryType::Directory, mode | 0o700, 0, io::empty())
    }

    /// Some versions of `tar` refuse a link that leads out of their folder.
    pub(super) fn add_link(&mut self, item: &Item, target: &[u8]) {
        self.script.line(&[b"ln -s -- ", &word(target), b" ", &item.staged(&self.stage).word(), b"||exit"]);
    }

    pub(super) fn add_file(&mut self, item: &Item, mut file: File, delta: Option<&Delta>) -> io::Result<()> {
        let staged = item.staged(&self.stage);
        let old_file = item.old.as_ref().filter(|old| old.kind == item.new.kind);
        let mode = match item.new.mode.or(old_file.and_then(|old| old.mode)) {
            Some(mode) => mode,
            None => {
                let mut start = Vec::new();
                (&file).take(4).read_to_end(&mut start)?;
                file.rewind().map(|()| likely_mode(&start))?
            }
        };
        if let Some(owner) = old_file.and_then(|old| old.owner) {
            self.owners.entry(owner).or_default().push(staged.clone());
        }
        if mode & SET_ID_BITS != 0 || mode & OWNER_READS == 0 || delta.is_some() {
            self.modes.entry(mode).or_default().push(staged.clone());
        }
        if let Some(delta) = delta {
            return self.add_delta(item, &staged, file, delta);
        }
        let length = file.metadata()?.len();
        self.append(&staged, EntryType::Regular, mode | OWNER_READS, length, file)?;
        let start = self.length() - length.next_multiple_of(BLOCK_BYTES);
        self.files.push((staged, start..start + length));
        Ok(())
    }

    /// The data arrives under the file's own name, and is opened before the file takes its place.
    fn add_delta(&mut self, item: &Item, staged: &Name, file: File, delta: &Delta) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_deltas, true) {
            self.script.text(PATCH_FUNCTIONS);
        }
        let (sum, program) = (self.hash.of(&file)?, self.hash.program());
        self.append(staged, EntryType::Regular, 0o600, delta.data_length, delta.data(file))?;
        self.script.line(&[b"f=", &item.name.word(), b" p=", &staged.word()]);
        self.script.text(&format!(
            r#"(rm -f "$p";exec >"$p"
{}) 3<"$p" 2>/dev/null;case $({program} <"$p") in '{sum} '*);;*)echo {NOT_PATCHED} >&2;exit 1;esac"#,
            delta.steps()
        ));
        Ok(())
    }

    /// Adds the script as `name`. It checks the files by one hash over all of them, which costs one process.
    pub(super) fn finish(mut self, name: &Name, cat: &str) -> io::Result<File> {
        let counted = self.archive.get_mut();
        io::Write::flush(counted)?;
        let mut file = counted.file.get_ref().try_clone()?;
        let ranges = self.files.iter().map(|(_, range)| range.clone()).collect();
        let (sum, program) = (self.hash.of(Ranges::new(file.try_clone()?, ranges))?, self.hash.program());
        file.seek(io::SeekFrom::End(0))?;

        let mut script = std::mem::take(&mut self.script);
        script.text("all(){ :");
        script.each(cat, self.files.iter().map(|(name, _)| name));
        script.text(&format!(
            "}};case $(all|{program}) in '{sum} '*);;*)echo the copies have another hash >&2;exit 1;esac"
        ));
        // Only root can give a file away, and some file systems have neither owners nor modes.
        for ((user, group), names) in &self.owners {
            script.each(format!("2>/dev/null chown {user}:{group}"), names);
        }
        for (mode, names) in &self.modes {
            script.each(format!("2>/dev/null chmod {mode:o}"), names);
        }
        script.text("exit 0");
        self.add_script(name, &script)?;
        io::Write::flush(&mut self.archive.into_inner()?).map(|()| file)
    }
}
