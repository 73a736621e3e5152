//! The variant of the board whose kernel has a bug, as the `faulty-board` script builds it from `oops.c`.

use std::path::PathBuf;

use crate::{Missing, board, cache, crasher, debian};

/// Has the kernel of [`Board::start_faulty`](crate::Board::start_faulty) dereference a null pointer in
/// `oops_read_sensor`, which `oops_show` calls. It exits with 0, and the board lives on and can do it again.
pub const OOPS_COMMAND: &str = "cat /proc/oops || true";

/// What the bug of [`OOPS_COMMAND`] does to a boot, when the last line of `/etc/rc` provokes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootFault {
    /// The login prompt follows the oops, and the board works.
    Oops,
    /// A panic follows the oops, and the board stays dead.
    Panic,
}

impl BootFault {
    pub(crate) fn kernel_arguments(self) -> &'static str {
        match self {
            Self::Oops => "read_sensor=1",
            Self::Panic => "read_sensor=1 oops=panic",
        }
    }
}

/// The module that has the bug, with debug information. Comments in `oops.c` mark its lines.
pub fn oops_module() -> Result<PathBuf, Missing> {
    Ok(image()?.join("oops.ko"))
}

pub(crate) fn image() -> Result<PathBuf, Missing> {
    let (board, toolchain) = (board::image()?, crasher::toolchain()?);
    let recipe = format!("{}{}{}", include_str!("../faulty-board"), include_str!("../oops.c"), board::edition(&board));
    Ok(cache::built("faulty-board", &recipe, |folder| {
        let mut build = debian::script("faulty-board");
        build.arg(folder).arg(board).arg(toolchain);
        build
    }))
}
