//! PowerShell: any script, its output, and an exit code from `$?` and `$LASTEXITCODE`.

mod frame;

use boardhand_console::{Cursor, LineKind, MARKER};
use boardhand_session::{Cause, Failure};

use crate::{
    Dialect::PowerShell,
    follow::{Turn, Vigil, unmarked},
    ms,
    posix::{Marker, marker, new_id},
    route::changes_shell,
    talk::{Conversation, Verdict},
    typing::Typing,
};

/// PSReadLine redraws the whole line as it is typed, and needs it to fit on the screen.
const LINE: usize = 700;
/// One delivery finds the functions missing, and the next should work.
const DELIVERIES: usize = 3;

enum Rest {
    /// Another shell has taken over.
    HandedOver,
    /// The prompt is back, and no marker has come.
    Unanswered,
}

impl Conversation {
    pub(crate) async fn run_in_powershell(&mut self, command: &str) -> Result<Option<i32>, Failure> {
        let (text, typed_at) = (frame::escape(command), self.snapshot().line_start);
        self.job().update(|progress| progress.span.start = typed_at);
        for _ in 0..DELIVERIES {
            let id = new_id(&self.session);
            self.session.expect_echo(command, &format!("{MARKER}{id}"));
            let entered = self.call_powershell(&text, &id).await;
            entered.inspect_err(|_| self.session.expect_echo("", ""))?;
            if let Some(exit_code) = self.follow_powershell(command, &id, typed_at).await? {
                return Ok(exit_code);
            }
            self.take_back_enter();
            self.await_prompt().await?;
            self.store_in_powershell(&frame::escape(frame::DEFINITION)).await?;
            self.tell_powershell(frame::EVALUATE).await?;
        }
        let message = "PowerShell did not take boardhand's functions, as happens in constrained language mode";
        Err(Failure::new(Cause::NoRoute, message))
    }

    async fn call_powershell(&mut self, text: &str, id: &str) -> Result<Cursor, Failure> {
        let word = if text.len() <= LINE {
            format!("'{text}'")
        } else {
            self.store_in_powershell(text).await?;
            frame::STORED.to_owned()
        };
        self.enter_line(Typing::command(&frame::call(id, text.len(), &word), PowerShell)).await
    }

    async fn store_in_powershell(&mut self, text: &str) -> Result<(), Failure> {
        for at in (0..text.len()).step_by(LINE) {
            self.tell_powershell(&frame::store(&text[at..text.len().min(at + LINE)], at == 0)).await?;
        }
        Ok(())
    }

    async fn tell_powershell(&mut self, line: &str) -> Result<(), Failure> {
        let id = new_id(&self.session);
        self.enter_acknowledged(&frame::acknowledged(line, &id), &id, PowerShell).await
    }

    /// Follows the command to its end. `None` if the shell says that it never started.
    async fn follow_powershell(
        &mut self,
        command: &str,
        id: &str,
        typed_at: Cursor,
    ) -> Result<Option<Option<i32>>, Failure> {
        let (mut vigil, changes_shell) = (Vigil::new(self, false), changes_shell(command));
        let (mut has_started, mut echo_end) = (false, None);
        loop {
            let line = match self.follow(&mut vigil, |talk| talk.powershell_at_rest(has_started, changes_shell)).await {
                Ok(Turn::Line(line)) => line,
                Ok(Turn::Left | Turn::Rest(Rest::HandedOver)) => {
                    self.end_output_at_prompt();
                    self.memory.doubt();
                    self.memory.note_outer(id);
                    return Ok(Some(None));
                }
                Ok(Turn::Rest(Rest::Unanswered)) => return Err(unmarked()),
                // The command has ended the shell, whose exit code is then the command's.
                Err(failure) => {
                    return self
                        .exit_code_of_link()
                        .filter(|_| has_started)
                        .map(|code| Some(Some(code)))
                        .ok_or(failure);
                }
            };
            echo_end = echo_end.or((line.kind == LineKind::Whole).then_some(line.end));
            let marked =
                marker(&line.text).filter(|(found, _)| *found == id || changes_shell || self.memory.is_outer(found));
            match marked.map(|(found, marker)| (found == id, marker)) {
                Some((true, Marker::Refused)) => return Ok(None),
                Some((true, Marker::Start { .. })) if !has_started => {
                    has_started = true;
                    self.begin_command(command, typed_at..line.end, self.session.kernel_floor(None));
                }
                Some((false, Marker::End { .. })) if !has_started && !changes_shell => {
                    self.forget_home();
                    let message = "the shell ended as the command was entered, which may have gone to the outer one";
                    return Err(Failure::new(Cause::Changed, message));
                }
                // `exit` in a nested shell ends the command that started that shell, under that one's id.
                Some((is_ours, Marker::End { exit_code })) => {
                    // Windows sends only what stays on its screen for a moment, and `cls` may be quicker.
                    if !has_started {
                        let typed = typed_at..echo_end.unwrap_or(line.start);
                        self.begin_command(command, typed, self.session.kernel_floor(None));
                    }
                    self.close_frame(&line, typed_at, is_ours.then_some(PowerShell)).await;
                    return Ok(Some(Some(exit_code)));
                }
                _ => {}
            }
        }
    }

    fn powershell_at_rest(&self, has_started: bool, changes_shell: bool) -> Verdict<Rest> {
        if has_started {
            return self.after_handover(Rest::HandedOver).filter(|_| changes_shell);
        }
        self.after(ms(5000), Rest::Unanswered)
            .filter(|_| self.has_new_line(self.spoke_cursor) && self.snapshot().prompt.is_some())
    }
}
