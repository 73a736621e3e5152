//! cmd.exe. It has no `eval`, and anything added to a line may change its meaning. So each line is
//! typed as it is, and `%ERRORLEVEL%` is asked for once the prompt is back.

mod script;

use boardhand_console::Cursor;
use boardhand_session::{Executed, Failure};
use boardhand_triage::State;

use self::script::Step;
use crate::{
    Dialect::Cmd,
    follow::{Turn, Vigil},
    ms,
    posix::{Marker, marker, new_id},
    route::windows_shell,
    talk::{Conversation, Verdict},
    typing::Typing,
};

/// cmd.exe drops the caret, so this prints a marker's start and is none itself.
const ECHO_MARKER: &str = "echo @b^h";

enum Rest {
    /// cmd.exe seems to want its next line. The blank line before its prompt starts at this cursor.
    Prompt(Cursor),
    /// It is gone, or another shell has taken over, with this exit code.
    Left(Option<i32>),
}

impl Conversation {
    pub(crate) async fn run_in_cmd(&mut self, command: &str) -> Result<Option<i32>, Failure> {
        let mut steps = script::steps(command)?;
        steps.extend(steps.is_empty().then_some(Step { text: "rem", is_open: false }));
        let (id, typed_at) = (new_id(&self.session), self.snapshot().line_start);
        self.job().update(|progress| progress.span.start = typed_at);
        self.enter_acknowledged(&self.opening(command, &id), &id, Cmd).await?;

        let (mut vigil, mut prompt_at) = (Vigil::new(self, false), None);
        for step in &steps {
            let prompt = self.snapshot().line.clone();
            let answer = self.enter_line(Typing::command(step.text, Cmd)).await?;
            self.job().update(|progress| progress.executed = Executed::Yes);
            match prompt_at {
                None => self.begin_command(step.text, typed_at..answer, self.session.kernel_floor(None)),
                Some(start) => self.session.annotate(start..answer, Some(prompt + step.text)),
            }
            match self.follow_step(&mut vigil, step, answer).await? {
                Rest::Prompt(_) if self.job().is_interrupted() && !step.is_open => break,
                Rest::Prompt(start) => prompt_at = Some(start),
                Rest::Left(exit_code) => return Ok(exit_code),
            }
        }
        self.ask_errorlevel(&mut vigil, &id, typed_at).await
    }

    fn opening(&self, command: &str, id: &str) -> String {
        // Most built-in commands leave an earlier failure in place. A command that looks at it needs it.
        let reset = if command.to_ascii_lowercase().contains("errorlevel") { "" } else { "(call )&" };
        let prompt = if windows_shell(&self.snapshot().line) == Some(Cmd) { "" } else { "prompt $P$G&" };
        format!("{reset}{prompt}{ECHO_MARKER}{id}")
    }

    async fn follow_step(&mut self, vigil: &mut Vigil, step: &Step<'_>, answer: Cursor) -> Result<Rest, Failure> {
        let changes_shell = step.changes_shell();
        let mut blank_at = None;
        loop {
            let at_rest = |talk: &Self| match talk.snapshot() {
                snapshot if snapshot.line_start < answer || snapshot.line.is_empty() => None,
                _ if changes_shell => talk.after_handover(()),
                _ if step.is_open || step.sets_prompt() => talk.after(ms(100), ()),
                // The way out, should a batch file have set a prompt of no known form.
                snapshot if talk.job().is_interrupted() && snapshot.line.trim_end().ends_with('>') => {
                    talk.after(ms(500), ())
                }
                _ => talk.after_cmd_prompt(100),
            };
            let is_open = step.is_open;
            vigil.shown_limit = Box::new(move |rest| {
                let may_prompt = is_open || rest.text.is_empty() || windows_shell(&rest.text) == Some(Cmd);
                if may_prompt { blank_at.unwrap_or(rest.start) } else { rest.end }
            });
            match self.follow(vigil, at_rest).await {
                Ok(Turn::Line(line)) => match marker(&line.text) {
                    // `exit` in a nested shell ends the command that started that shell.
                    Some((id, Marker::End { exit_code })) if changes_shell || self.memory.is_outer(id) => {
                        self.close_frame(&line, answer, None).await;
                        return Ok(Rest::Left(Some(exit_code)));
                    }
                    _ => blank_at = line.text.is_empty().then_some(line.start),
                },
                Ok(Turn::Rest(())) if !changes_shell => {
                    return Ok(Rest::Prompt(blank_at.unwrap_or(self.snapshot().line_start)));
                }
                Ok(Turn::Rest(()) | Turn::Left) => {
                    self.end_output_at_prompt();
                    self.memory.doubt();
                    return Ok(Rest::Left(None));
                }
                // Ctrl-C may take the shell along, whose exit code then says nothing of the command.
                Err(failure) if self.job().is_interrupted() => return Err(failure),
                Err(failure) => return self.exit_code_of_link().map(|code| Rest::Left(Some(code))).ok_or(failure),
            }
        }
    }

    fn after_cmd_prompt(&self, rest_ms: u64) -> Verdict<()> {
        let line = &self.snapshot().line;
        let is_prompt = windows_shell(line) == Some(Cmd) || self.memory.prompt.as_ref() == Some(line);
        self.after(ms(rest_ms), ()).filter(|_| is_prompt && !line.is_empty())
    }

    /// Only the answer proves that the command has ended. If it has merely printed something like a
    /// prompt, the question waits in the console, and is echoed when the real prompt comes.
    async fn ask_errorlevel(&mut self, vigil: &mut Vigil, id: &str, typed_at: Cursor) -> Result<Option<i32>, Failure> {
        let question = format!("{ECHO_MARKER}{id}=%errorlevel%.");
        let (mut end, shown) = (self.snapshot().line_start, self.job().progress().span.end);
        vigil.shown_limit = Box::new(move |_| shown);
        self.say((question.clone() + self.settings.enter).as_bytes()).await?;
        loop {
            let is_lost = |talk: &Self| talk.after_cmd_prompt(2000).filter(|_| talk.has_new_line(talk.spoke_cursor));
            let line = match self.follow(vigil, is_lost).await? {
                Turn::Line(line) => line,
                Turn::Left => return Ok(None),
                Turn::Rest(()) => {
                    end = self.snapshot().line_start;
                    self.say((question.clone() + self.settings.enter).as_bytes()).await?;
                    continue;
                }
            };
            match marker(&line.text) {
                Some((found, Marker::End { exit_code })) if found == id => {
                    self.end_output(end, "\n", line.end);
                    self.session.annotate(end..line.end, None);
                    self.session.confirm(State::Shell, typed_at..line.end);
                    self.lease.judge(false);
                    // The command has its result, whatever happens to the link now.
                    if self.await_prompt().await.is_ok() {
                        self.learn_prompt(Cmd);
                    }
                    return Ok(Some(exit_code));
                }
                _ if line.text.trim_end().ends_with(&question) => end = line.start,
                _ => {}
            }
        }
    }
}
