//! The reply's part about a command that a change of state has run at the bootloader.

use boardhand_api::{BootCommandResult, Masked};
use boardhand_console::{Excerpt, Line, LineKind, Secrets};
use boardhand_session::{BootCommand, abridge};

use super::log_reader::LogReader;

/// The caller knows its own commands.
const COMMAND_CHARS: usize = 60;

pub(super) fn result(
    ran: &BootCommand,
    mut reader: LogReader,
    secrets: &Secrets,
    budget_chars: usize,
) -> BootCommandResult {
    let mut excerpt = Excerpt::new(budget_chars);
    if let Some(output) = &ran.output {
        // One that boots the board ends in the middle of a kernel's line, with no prompt.
        let is_own = |line: &Line| !line.is_kernel() && (line.kind == LineKind::Whole || !output.trailer.is_empty());
        reader.output(output, output.range.clone(), |line| _ = is_own(&line).then(|| excerpt.push(line)));
    }
    let text = excerpt.finish().text;
    let text = ran.output.as_ref().and_then(|output| text.strip_suffix(&output.trailer)).unwrap_or(&text);
    BootCommandResult {
        command: Masked::new(abridge(&ran.command, COMMAND_CHARS), secrets),
        executed: ran.executed,
        exit_code: ran.exit_code,
        output: Masked::new(text.strip_suffix('\n').unwrap_or(text).to_owned(), secrets),
        output_unchecked: ran.is_output_unchecked.then_some(true),
    }
}
