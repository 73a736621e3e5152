//! Commands that boardhand runs for its own purposes.

use boardhand_console::{Cursor, MARKER};
use boardhand_session::{Cause, Failure};

use super::Dialect;
use crate::{BoxedStep, conversation::Conversation};

/// Comes before the board's own text in a failure's message.
pub(crate) const BOARD_SAID: &str = "; the board said: ";
const OUTPUT_BYTES: Cursor = 16 * 1024;
const QUOTED_CHARS: usize = 200;

/// A command's exit code, and the last of its output.
pub struct CommandOutput {
    pub exit_code: Option<i32>,
    pub lines: Vec<String>,
}

impl CommandOutput {
    pub fn mentions(&self, text: &str) -> bool {
        self.lines.iter().any(|line| line.contains(text))
    }

    /// A failure that quotes the last words of the command.
    pub fn explain(&self, cause: Cause, what: &str) -> Failure {
        let plain = |line: &String| line.split(MARKER).next().unwrap_or_default().replace(char::is_control, "");
        let words: Vec<_> = self.lines.iter().map(plain).filter(|line| line.trim().contains(' ')).collect();
        Failure::new(
            cause,
            match words[words.len().saturating_sub(2)..].join(" / ") {
                words if words.is_empty() => what.to_owned(),
                words => format!("{what}{BOARD_SAID}{words:.QUOTED_CHARS$}"),
            },
        )
    }
}

/// Runs `command` at the prompt of `dialect`, which the caller has found.
pub fn run_internal<'a>(
    c: &'a mut Conversation,
    dialect: &'a dyn Dialect,
    command: &'a str,
) -> BoxedStep<'a, CommandOutput> {
    Box::pin(async move {
        let exit_code = dialect.run_internal(c, command).await?;
        let Some(output) = c.job().progress().output else { return Ok(CommandOutput { exit_code, lines: Vec::new() }) };
        let range = output.range.start.max(output.range.end.saturating_sub(OUTPUT_BYTES))..output.range.end;
        let (start, bytes) = c.session().with_log(|log| log.read(range));
        let mut transcript = c.session().transcript(start);
        transcript.push(&bytes);
        Ok(CommandOutput {
            exit_code,
            lines: transcript.filter(|line| !line.is_kernel()).map(|line| line.text).collect(),
        })
    })
}
