//! Any command of gdb's.

use std::time::Duration;

use async_trait::async_trait;
use boardhand_api::{Error, Masked, OperationResult, Output, Reply, Status, text::Parts};
use boardhand_debug::{Printed, Standing, check_command};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use tokio::time::Instant;

use crate::{boards, context::Context, debugged::Debugged, debugging, limits, operation::Operation};

/// A command that sets the target going is followed for this long.
const TO_STOP: Duration = Duration::from_secs(2);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Command {
    /// If not the default board.
    pub board: Option<String>,
    /// One line, as at gdb's prompt.
    pub command: String,
}

#[skip_serializing_none]
#[derive(Default, Serialize, JsonSchema)]
pub struct CommandResult {
    /// What gdb has printed.
    pub output: Option<Masked>,
    /// What the console has printed, if the command has set the target going.
    pub console: Option<Masked>,
}

#[async_trait]
impl Operation for Command {
    const NAME: &'static str = "debug-command";
    type Output = CommandResult;

    fn check(&self, cx: &Context<'_>) -> Result<(), Error> {
        cx.authority().host().everything("a gdb command")?;
        check_command(&self.command)?;
        Debugged::of(cx, boards::find(cx, self.board.as_deref())?).map(drop)
    }

    async fn execute(self, cx: &mut Context<'_>) -> Result<Reply<CommandResult>, Error> {
        cx.authority().host().everything("a gdb command")?;
        limits::check("the command's length in bytes", self.command.len() as u64, limits::COMMAND_BYTES as u64)?;
        check_command(&self.command)?;
        let debugged = Debugged::find(cx, self.board.as_deref())?;
        let (setup, console, before) = (debugged.setup(cx).await?, debugged.console(cx).await, debugged.kept.news());
        debugged.claim(cx);
        let Printed { text, dropped_bytes, refusal, has_moved } =
            debugged.debugger().command(setup, self.command, cx.caller.cwd.clone()).await?;

        let mut reply = match debugged.kept.news() {
            _ if has_moved => debugging::follow(cx, &debugged, console.as_deref(), Instant::now() + TO_STOP).await,
            news if news.number != before.number && matches!(news.standing, Standing::Running) => {
                Reply::of(Status::Done)
                    .note("The target runs on with the breakpoints that are set, until the debugger is detached.")
            }
            _ => Reply::of(Status::Done),
        };
        let text = Masked::new(text, &cx.secrets()).into_inner();
        let (shown, rest) = text.split_at(text.floor_char_boundary(cx.caller.output_chars()));
        let left_out = rest.len() + dropped_bytes;
        reply.notes.extend((left_out > 0).then(|| {
            format!("{left_out} more bytes are left out. `pipe COMMAND | cat > FILE` saves them all.").into()
        }));
        if let Some(message) = refusal {
            (reply.status, reply.error) = (None, Some(Error::invalid(format!("gdb says: {message}"))));
        }
        let output = Output::of(shown.trim_end().to_owned(), &cx.secrets()).text;
        Ok(reply.map(|report| CommandResult { output, console: report.output.text.filter(|text| !text.is_empty()) }))
    }

    fn command(&self) -> Option<&str> {
        Some(&self.command)
    }
}

impl OperationResult for CommandResult {
    fn describe(&self, parts: &mut Parts) {
        parts.after_notes.extend(boardhand_api::text::labelled("console", &self.console));
        parts.output = self.output.as_deref().cloned().unwrap_or_default();
    }
}
