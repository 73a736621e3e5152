//! What a change of state has done at the bootloader on its way.

use crate::{Executed, Output};

#[derive(Clone, Debug, Default)]
pub struct BootProgress {
    /// The caller's commands, as far as they have come.
    pub commands: Vec<BootCommand>,
    /// The kernel's own word, after a boot with added arguments.
    pub command_line: Option<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct BootCommand {
    pub command: String,
    pub executed: Executed,
    pub exit_code: Option<i32>,
    pub output: Option<Output>,
    pub is_output_unchecked: bool,
}
