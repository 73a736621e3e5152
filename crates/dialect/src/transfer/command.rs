//! The commands that a transfer runs on the console for its own ends.

use boardhand_console::{Cursor, MARKER};
use boardhand_session::{Cause, Executed, Failure};

use crate::{Dialect, ms, talk::Conversation};

const OUTPUT_BYTES: Cursor = 16 * 1024;
const QUOTED_CHARS: usize = 200;

/// What came of one.
pub(crate) struct Ran {
    pub(super) exit_code: Option<i32>,
    pub(crate) lines: Vec<String>,
}

impl Ran {
    pub(super) fn mentions(&self, text: &str) -> bool {
        self.lines.iter().any(|line| line.contains(text))
    }

    /// A failure that quotes the last words of the command.
    pub(super) fn explain(&self, cause: Cause, what: &str) -> Failure {
        let plain = |line: &String| line.split(MARKER).next().unwrap_or_default().replace(char::is_control, "");
        let words: Vec<_> = self.lines.iter().map(plain).filter(|line| line.trim().contains(' ')).collect();
        Failure::new(
            cause,
            match words[words.len().saturating_sub(2)..].join(" / ") {
                words if words.is_empty() => what.to_owned(),
                words => format!("{what}; the board said: {words:.QUOTED_CHARS$}"),
            },
        )
    }
}

impl Conversation {
    pub(super) async fn run_own(&mut self, dialect: Dialect, command: &str) -> Result<Ran, Failure> {
        self.prepare_for(dialect).await?;
        self.run_prepared(dialect, command).await
    }

    /// Makes sure that `dialect` still listens, and forgets the last command.
    pub(super) async fn prepare_for(&mut self, dialect: Dialect) -> Result<(), Failure> {
        let epoch = self.snapshot().epoch;
        self.allow(ms(15_000));
        if self.reach_any(None).await? != dialect || self.snapshot().epoch != epoch {
            return Err(Failure::new(Cause::Changed, "the console has changed state during the transfer"));
        }
        self.job().update(|progress| (progress.executed, progress.output) = (Executed::No, None));
        self.remember_running("a file transfer", dialect);
        Ok(())
    }

    pub(crate) async fn run_prepared(&mut self, dialect: Dialect, command: &str) -> Result<Ran, Failure> {
        let exit_code = match dialect {
            Dialect::Bootloader => self.run_in_bootloader(command).await?,
            _ => self.run_in_shell(command).await?,
        };
        let Some(output) = self.job().progress().output else { return Ok(Ran { exit_code, lines: Vec::new() }) };
        let range = output.range.start.max(output.range.end.saturating_sub(OUTPUT_BYTES))..output.range.end;
        let (start, bytes) = self.session.with_log(|log| log.read(range));
        let mut transcript = self.session.options().transcript(start);
        transcript.push(&bytes);
        Ok(Ran { exit_code, lines: transcript.filter(|line| !line.is_kernel()).map(|line| line.text).collect() })
    }
}
