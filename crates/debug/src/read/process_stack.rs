//! A Cortex-M's frames beneath an exception that has left them on the process stack, as under any RTOS.
//!
//! gdb unwinds there by itself if the server gives it PSP. QEMU 7.2 does not, and gdb then reads the main
//! stack and makes frames up. So the emulated core runs one `mrs` of the firmware's, and gdb is shown that stack.

use std::time::Duration;

use super::{
    cortex_m::CortexM,
    stack::{self, EXCEPTION},
};
use crate::{Result, elf::Image, gdb::Gdb, report::Frame};

/// In EXC_RETURN.
const USES_PROCESS_STACK: u64 = 1 << 2;
/// In an exception's frame, and in one with the further registers of ARMv8-M's secure state.
const STACKED_PC: [u64; 2] = [24, 64];
/// `mrs r0, psp`, of which the last byte's low half names the register.
const MRS: [u8; 4] = [0xef, 0xf3, 0x09, 0x80];
/// gdb cannot read code here, and so takes the frame for one that has just been called, with no stack of its own.
const NO_CODE: u64 = 0xf000_0000;
const KEPT_BY_CALLS: [&str; 8] = ["r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11"];
/// A core that sleeps in `wfi` never makes the step.
const STEP_LIMIT: Duration = Duration::from_millis(500);

/// While this lasts, gdb sees the exception's frame as its frame 1.
#[derive(Default)]
pub(crate) struct ProcessStack {
    /// The registers as they really are.
    real: Vec<(String, u64)>,
    /// What is added to gdb's levels meanwhile.
    pub(crate) shift: u32,
}

/// The exception's frame, if gdb's frames beneath it are not those of the process stack. An old gdb ignores PSP.
pub(crate) async fn hidden_entry(gdb: &mut Gdb, core: Option<CortexM>) -> Result<Option<Frame>> {
    let Some(CortexM { psp, .. }) = core.filter(|core| core.is_in_handler()) else { return Ok(None) };
    let is_entry =
        |frame: &Frame| frame.place.function.as_deref() == Some(EXCEPTION) && frame.address & USES_PROCESS_STACK != 0;
    let mut frames = stack::frames(gdb, 0).await?.frames.into_iter().skip_while(|frame| !is_entry(frame));
    let (Some(entry), beneath) = (frames.next(), frames.next()) else { return Ok(None) };
    for address in psp.into_iter().flat_map(|psp| STACKED_PC.map(|offset| psp + offset)) {
        if gdb.word(address, 32).await.is_some_and(|pc| beneath.as_ref().is_some_and(|it| it.address == pc & !1)) {
            return Ok(None);
        }
    }
    Ok(Some(entry))
}

impl ProcessStack {
    /// `None` if PSP cannot be had. `entry` is the exception's frame.
    pub(crate) async fn enter(gdb: &mut Gdb, images: &[Image], entry: &Frame) -> Result<Option<Self>> {
        let Some(psp) = read_psp(gdb, images).await? else { return Ok(None) };
        gdb.run(&format!("-stack-select-frame {}", entry.levels.start)).await?;
        let kept = KEPT_BY_CALLS.into_iter().zip(gdb.registers(KEPT_BY_CALLS).await?);
        gdb.run("-stack-select-frame 0").await?;
        let values = kept.filter_map(|(name, value)| Some((name, value?))).chain([
            ("sp", psp),
            ("lr", entry.address),
            ("pc", NO_CODE),
        ]);
        let mut view = Self { shift: entry.levels.start.saturating_sub(1), ..Self::default() };
        for (name, value) in values {
            view.set(gdb, name, value).await;
        }
        Ok(Some(view))
    }

    async fn set(&mut self, gdb: &mut Gdb, name: &str, value: u64) {
        if let Some(real) = gdb.number(&format!("(unsigned)${name}")).await {
            self.real.push((name.into(), real));
            gdb.number(&format!("${name} = {value:#x}")).await;
        }
    }

    pub(crate) async fn leave(self, gdb: &mut Gdb) -> Result<()> {
        gdb.run("-stack-select-frame 0").await?;
        for (name, value) in self.real.into_iter().rev() {
            gdb.number(&format!("${name} = {value:#x}")).await;
        }
        Ok(())
    }
}

async fn read_psp(gdb: &mut Gdb, images: &[Image]) -> Result<Option<u64>> {
    let is_mrs = |bytes: &[u8]| bytes[..3] == MRS[..3] && (MRS[3]..=MRS[3] + 12).contains(&bytes[3]);
    let Some(address) = images.iter().find_map(|image| image.find_instruction(is_mrs)) else { return Ok(None) };
    // The file may not be what the target holds.
    let Some(bytes) = gdb.bytes(address, MRS.len()).await.filter(|bytes| is_mrs(bytes)) else { return Ok(None) };
    let is_asleep = gdb
        .run("-thread-info")
        .await?
        .get("threads")
        .items()
        .any(|it| it.text("details").is_some_and(|it| it.contains("halted")));
    let [Some(xpsr)] = gdb.registers(["xpsr"]).await? else { return Ok(None) };
    // In an IT block the instruction might be skipped.
    if is_asleep || xpsr & 0x0600_fc00 != 0 {
        return Ok(None);
    }
    let (register, mut real) = (format!("r{}", bytes[3] & 0xf), ProcessStack::default());
    real.set(gdb, &register, 0).await;
    real.set(gdb, "pc", address).await;
    if gdb.run("-exec-step-instruction").await.is_ok() && !gdb.stops_within(STEP_LIMIT).await {
        gdb.interrupt(STEP_LIMIT).await;
    }
    let [psp, pc] = gdb.registers([&register, "pc"]).await?;
    real.leave(gdb).await?;
    Ok(psp.filter(|_| pc == Some(address + MRS.len() as u64)))
}
