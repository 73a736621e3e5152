//! Comparing an ELF file with the target's memory.
//!
//! This only reads. For gdb's `compare-sections`, OpenOCD would run a checksum in the target's RAM, over the very
//! variables that are being looked at.

use std::time::Duration;

use tokio::time::Instant;

use super::{Image, Section};
use crate::gdb::Gdb;

const CHUNK_BYTES: u64 = 1024;
/// The target is halted meanwhile, so each stop after the first compares only a further part.
const FIRST_TIME: Duration = Duration::from_millis(1500);
const LATER_TIME: Duration = Duration::from_millis(10);
/// Tools fill in zeros near a section's start after linking: an image's header, a checksum, a hash.
const HEADER_BYTES: u64 = 1024;

#[derive(Default)]
pub(crate) struct Comparison {
    /// How many chunks have been compared, at all stops together.
    compared: usize,
    /// One that has differed, which is compared first.
    suspect: Option<usize>,
}

impl Image {
    /// A warning if the target, which is halted at `pc`, holds something else, or if that is not sure yet.
    pub(crate) async fn compare(&mut self, gdb: &mut Gdb, pc: u64) -> Option<String> {
        let name = self.elf.name();
        let differs = |evidence: String| {
            format!(
                "The ELF file {name} is not what is in the target: {evidence}. Functions, lines and values may be wrong."
            )
        };
        if let Some((id, Some(address))) = &self.elf.build_id
            && let Some(found) = gdb.bytes(address.wrapping_add(self.offset), id.len()).await
        {
            // This settles it, even for a kernel that rewrites its own code.
            return (found != *id).then(|| differs("its build id does not match".into()));
        }
        // Moving has rewritten addresses all over it, and finding it there was the comparison.
        if self.offset != 0 && !self.elf.is_for_linux {
            return None;
        }
        let holds_pc = |section: &Section| pc.wrapping_sub(self.offset).wrapping_sub(section.address) < section.size;
        let sections = self.elf.sections.iter().filter(|section| section.stored_at.is_some() || holds_pc(section));
        let chunks = Vec::from_iter(
            sections.flat_map(|section| (0..section.size).step_by(CHUNK_BYTES as usize).map(move |at| (section, at))),
        );
        let at_pc = chunks.iter().position(|(section, at)| {
            pc.wrapping_sub(self.offset).wrapping_sub(section.address).wrapping_sub(*at) < CHUNK_BYTES
        });
        let Comparison { compared: before, suspect } = self.comparison;
        let deadline = Instant::now() + if before == 0 { FIRST_TIME } else { LATER_TIME };
        let (mut first, mut compared) =
            (suspect.into_iter().chain(at_pc).filter(|index| *index < chunks.len()), before);
        let found = loop {
            let index = match first.next() {
                Some(index) => index,
                None if compared - before == chunks.len() || Instant::now() > deadline => break None,
                None => {
                    compared += 1;
                    // Backwards, since any change of size moves what is at the end.
                    chunks.len() - 1 - (compared - 1) % chunks.len()
                }
            };
            let (section, at) = chunks[index];
            if let Some(address) = self.difference(gdb, section, at).await {
                break Some((index, differs(format!("its {} differs at {address:#010x}", section.name))));
            }
        };
        let (total, (suspect, warning)) = (chunks.len(), found.unzip());
        self.comparison = Comparison { compared, suspect };
        let is_partial = before == 0 && compared < total;
        warning.or(is_partial.then(|| {
            format!("So far {compared} of {name}'s {total} KB have been compared with the target, and they match.")
        }))
    }

    /// The first address in a chunk at which the target has another byte.
    async fn difference(&self, gdb: &mut Gdb, section: &Section, start: u64) -> Option<u64> {
        let own = self.bytes(section, start, CHUNK_BYTES);
        let address = section.stored_at.unwrap_or(section.address).wrapping_add(self.offset).wrapping_add(start);
        let found = gdb.bytes(address, own.len()).await?;
        let is_placeholder = |word: &[u8]| start < HEADER_BYTES && word.iter().all(|byte| *byte == 0);
        let words = own.chunks(4).zip(found.chunks(4)).zip((0..).map(|at| address.wrapping_add(4 * at)));
        // An image that runs where it is loaded may have its variables among its code.
        let is_in_place = self.elf.sections.iter().all(|it| it.stored_at.is_none_or(|at| at == it.address));
        for (_, at) in words.filter(|((own, found), _)| own != found && !is_placeholder(own)) {
            if !is_in_place || !is_variable(gdb, at).await {
                return Some(at);
            }
        }
        None
    }
}

async fn is_variable(gdb: &mut Gdb, address: u64) -> bool {
    let symbol = gdb.console(&format!("info symbol {address:#x}")).await.unwrap_or_default();
    let name = symbol.split(|char: char| !char.is_alphanumeric() && char != '_').next().unwrap_or_default();
    let kind = gdb.console(&format!("whatis {name}")).await;
    kind.is_ok_and(|kind| symbol.contains(" in section ") && !kind.contains("const") && !kind.contains(['(', '<']))
}
