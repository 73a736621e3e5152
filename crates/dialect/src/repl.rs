//! Anything with a prompt: REPLs, debuggers, microcontrollers' shells and routers.
//!
//! Only the command is entered. Its output ends at the next prompt that listens, and there is no
//! exit code.

use boardhand_console::Cursor;
use boardhand_session::{Cause, Executed, Failure};
use boardhand_triage::{Prompt, State};

use crate::{
    Dialect,
    continuation::{is_continuation, is_never_first, is_open, is_python_block},
    follow::{Turn, Vigil},
    ms,
    posix::{Marker, is_closing, marker},
    talk::{Conversation, Verdict},
    typing::{MAX_TESTS, Program, Typing, only_ascii},
};

/// Prompts that start alike for this long are one program's, as `Router#` and `Router(config)#` are.
const STEM: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rest {
    /// The prompt at which the command was typed.
    Prompt,
    /// Another, to which the command has led.
    NewPrompt,
    Continuation,
    /// The wire has made another key of Enter, which has drawn the line again.
    NotEntered,
    /// What makes a pager go on.
    Page(&'static str),
}

/// One command on its way through a REPL.
struct Entry<'a> {
    command: &'a str,
    /// Where its answer starts.
    answer: Cursor,
    /// Whether Python has had the empty line that ends a block.
    is_block_closed: bool,
    retypes: u32,
    paged_at: Cursor,
    tested: Option<Tested>,
}

/// A line that looks like a prompt.
struct Tested {
    rest: Rest,
    line: String,
    /// Where it started and ended before the first test.
    start: Cursor,
    end: Cursor,
    /// What the tests so far have left of it, and where that starts.
    shown: (String, Cursor),
    tests: u32,
}

impl Conversation {
    pub(crate) async fn run_at_prompt(&mut self, command: &str) -> Result<Option<i32>, Failure> {
        let command = command.trim_end_matches(['\r', '\n']);
        let typed_at = self.snapshot().line_start;
        self.prepare_prompt(command).await?;
        let mut vigil = Vigil::new(self, false);
        self.job().update(|progress| progress.span.start = typed_at);
        let answer = self.start_at_prompt(command).await?;
        let mut entry = Entry { command, answer, is_block_closed: false, retypes: 0, paged_at: 0, tested: None };
        loop {
            match self.follow(&mut vigil, |talk| talk.repl_at_rest(&entry)).await {
                // The shell that started this program reports its end.
                Ok(Turn::Line(line)) => {
                    let is_shells = self.memory.is_nested || is_closing(&line.text);
                    if let (Some((_, Marker::End { exit_code })), true) = (marker(&line.text), is_shells) {
                        self.close_frame(&line, typed_at, None).await;
                        return Ok(Some(exit_code));
                    }
                }
                Ok(Turn::Rest(Rest::Page(key))) => {
                    entry.paged_at = self.snapshot().end;
                    self.say(key.as_bytes()).await?;
                }
                Ok(Turn::Rest(Rest::NotEntered)) => {
                    self.take_back_enter();
                    self.clear_redrawn(command).await?;
                    self.count_retype(&mut entry.retypes)?;
                    entry.answer = self.start_at_prompt(command).await?;
                }
                Ok(Turn::Rest(rest)) => match self.test_prompt(rest, &mut entry).await {
                    Ok(Some(prompt)) if rest == Rest::Continuation => self.continue_entry(&prompt, &mut entry).await?,
                    Ok(Some(prompt)) => {
                        self.end_at_prompt(&prompt, typed_at);
                        return Ok(None);
                    }
                    Ok(None) => {}
                    Err(failure) => return self.exit_code_of_link().map(Some).ok_or(failure),
                },
                Ok(Turn::Left) => return Ok(None),
                Err(failure) => return self.exit_code_of_link().map(Some).ok_or(failure),
            }
        }
    }

    /// Fails unless the prompt can take `command` as it is.
    async fn prepare_prompt(&mut self, command: &str) -> Result<(), Failure> {
        if command.contains(char::is_control) {
            let message =
                "this prompt is not a shell's, and takes one line at a time, with no tab or control character";
            return Err(Failure::new(Cause::InvalidCommand, message));
        }
        let (editor, line) = (&self.memory.editor, self.snapshot().line.clone());
        let is_left_open = editor.open_prompt.as_ref() == Some(&line);
        let is_open = is_left_open || is_never_first(editor.program, &line);
        if editor.line_start != Some(self.snapshot().line_start) && is_open {
            return Err(self.awaits_rest());
        }
        self.meet_editor(&self.memory.prompt.clone().unwrap_or(line));
        self.memory.prompt = Some(self.memory.editor.prompt.clone());
        self.memory.editor.open_prompt = None;

        let (program, length) = (self.memory.editor.program, self.session.options().encoding.encode(command).0.len());
        let limit = program.longest_line(self.settings.has_echo);
        if length > limit {
            let message = format!("the command has {length} bytes, and this prompt takes at most {limit}");
            return Err(Failure::new(Cause::LineTooLong, message));
        }
        if program.takes_only_ascii() && !command.is_ascii() {
            return Err(only_ascii());
        }
        self.study_editor().await?;
        self.rehearse(length).await?;
        self.check_repl_listens().await
    }

    /// Returns where the answer starts.
    async fn start_at_prompt(&mut self, command: &str) -> Result<Cursor, Failure> {
        let answer = self.enter_line(Typing::command(command, Dialect::Prompt)).await?;
        self.begin_answer(answer);
        self.memory.doubt();
        Ok(answer)
    }

    fn repl_at_rest(&self, entry: &Entry) -> Verdict<Rest> {
        let (snapshot, editor) = (self.snapshot(), &self.memory.editor);
        let (line, known) = (snapshot.line.as_str(), editor.prompt.as_str());
        if let Some(tested) = entry.tested.as_ref().filter(|tested| self.still_rests_at(tested)) {
            return self.after(ms(100) * tested.tests.pow(2), tested.rest).filter(|_| tested.tests < MAX_TESTS);
        }
        // A pager that has not moved may not have got its key.
        let page = |key| self.after(ms(if snapshot.end == entry.paged_at { 1000 } else { 20 }), Rest::Page(key));
        // `Router#` may follow `Router>`, but `>>>` is what damage leaves of `>>> `.
        let is_as_familiar = editor.program == Program::Other || Program::at(line) != Program::Other;
        let is_redrawn = !entry.is_block_closed && !entry.command.is_empty() && self.checks_echo(Dialect::Prompt);
        match snapshot.prompt {
            _ if snapshot.end <= entry.answer => None,
            _ if line == known && !known.is_empty() => self.after(ms(50), Rest::Prompt),
            _ if is_redrawn && self.has_new_line(entry.answer) && line.strip_prefix(known) == Some(entry.command) => {
                self.after(ms(500), Rest::NotEntered).filter(|_| !known.is_empty())
            }
            _ if self.may_continue(entry) => {
                self.after(ms(if editor.program == Program::Python { 50 } else { 300 }), Rest::Continuation)
            }
            Some(Prompt::Pager) if line.contains("c to continue") => page("c\r"),
            Some(Prompt::Pager) if line.to_ascii_lowercase().contains("more") => page(" "),
            _ if !known.is_empty() && line.ends_with(known) => self.after(ms(300), Rest::Prompt),
            Some(Prompt::Application) if is_as_familiar && self.is_new_prompt() => self.after(ms(300), Rest::NewPrompt),
            _ if self.is_damaged_prompt(known) => self.after(ms(300), Rest::Prompt),
            None | Some(Prompt::Pager | Prompt::Question | Prompt::Password | Prompt::Countdown) => None,
            Some(_) => self.after(ms(300), Rest::NewPrompt).filter(|_| self.is_new_prompt()),
        }
    }

    /// Whether the unfinished line asks for more of the command.
    fn may_continue(&self, entry: &Entry) -> bool {
        let (snapshot, program) = (self.snapshot(), self.memory.editor.program);
        // Anything else is the command's own doing, as with `input('... ')`.
        let is_unfinished = program != Program::Python || is_python_block(entry.command) || is_open(entry.command);
        let is_first_line = snapshot.line_start <= entry.answer;
        // SQL's clients run the statements that are whole, and then ask for the rest.
        let may_follow_output = program == Program::Other && self.memory.editor.echoer.tells_prompts();
        is_continuation(program, &snapshot.line) && is_unfinished && (is_first_line || may_follow_output)
    }

    /// Whether the unfinished line, which looks like a prompt, may be the first prompt of a program.
    fn is_new_prompt(&self) -> bool {
        let (snapshot, editor) = (self.snapshot(), &self.memory.editor);
        let same = editor.prompt.chars().zip(snapshot.line.chars()).take_while(|(a, b)| a == b).count();
        match snapshot.prompt {
            _ if is_continuation(editor.program, &snapshot.line) => false,
            // These keep their prompts, so this one is a command's, which asks for something.
            Some(Prompt::Unsure | Prompt::Continuation) if editor.program == Program::Python => false,
            _ if editor.echoer.tells_prompts() => true,
            // No test can tell it from output, so it has to be like the last. A shell's starts with its folder.
            Some(Prompt::Shell) if ["$ ", "# "].iter().any(|end| editor.prompt.ends_with(end)) => true,
            _ => same >= STEM,
        }
    }

    fn still_rests_at(&self, tested: &Tested) -> bool {
        self.snapshot().line == tested.shown.0 && self.snapshot().line_start == tested.shown.1
    }

    /// The unfinished line, unless it fails to show that it listens.
    async fn test_prompt(&mut self, rest: Rest, entry: &mut Entry<'_>) -> Result<Option<Tested>, Failure> {
        let (line, start) = (self.snapshot().line.clone(), self.watch.transcript.unfinished_extent().0);
        let end = self.watch.transcript.rest().line.end;
        let earlier = entry.tested.take().filter(|tested| self.still_rests_at(tested));
        let shown = (line.clone(), self.snapshot().line_start);
        let mut tested = earlier.unwrap_or(Tested { rest, line, start, end, shown, tests: 0 });
        let (echoer, program) = (self.memory.editor.echoer, self.memory.editor.program);
        // Nothing has run yet that could have printed it, and in Python 3.13 a rubout there joins the lines.
        let is_sure = rest == Rest::Continuation && program == Program::Python && !entry.is_block_closed;
        if is_sure || !echoer.tells_prompts() || self.answers_keys(echoer).await? {
            // What follows the prompt is debris of the wire's, unless someone has typed it.
            if rest == Rest::Prompt && !tested.line.ends_with(&self.memory.editor.prompt) {
                self.forget().await?;
                self.rub_out(0, &self.row()).await?;
            }
            return Ok(Some(tested));
        }
        // After more than damage could do, the line is judged anew.
        if self.is_serial_like()
            && self.is_mere_damage(end)
            && !self.snapshot().line.ends_with(&self.memory.editor.prompt)
        {
            tested.shown = (self.snapshot().line.clone(), self.snapshot().line_start);
        }

        entry.tested = Some(Tested { tests: tested.tests + 1, ..tested });
        Ok(None)
    }

    /// Ends Python's block, which then runs. Any other command that is not complete fails.
    async fn continue_entry(&mut self, prompt: &Tested, entry: &mut Entry<'_>) -> Result<(), Failure> {
        let (program, is_open) = (self.memory.editor.program, is_open(entry.command));
        self.end_output(prompt.start, "", prompt.end);
        if program == Program::Python && !is_open && !entry.is_block_closed {
            self.job().update(|progress| progress.executed = Executed::No);
            let mut empty = Typing::command("", Dialect::Prompt);
            while is_continuation(program, &self.snapshot().line) {
                if let Some(answer) = self.try_line(&mut empty).await? {
                    self.begin_answer(answer);
                    (entry.answer, entry.is_block_closed) = (answer, true);
                    return Ok(());
                }
            }
            // Clearing up after a lost Enter has taken the block along.
            self.abandon_line().await?;
            self.count_retype(&mut entry.retypes)?;
            entry.answer = self.start_at_prompt(entry.command).await?;
            return Ok(());
        }
        // Ctrl-C would end other programs, or do nothing.
        let failure = if matches!(program, Program::Python | Program::Gdb) {
            self.cancel_entry(is_open && program == Program::Python).await
        } else {
            self.job().update(|progress| progress.executed = Executed::Unknown);
            self.awaits_rest()
        };
        self.memory.editor.open_prompt = (failure.cause == Cause::NeedsInput).then(|| prompt.line.clone());
        Err(failure)
    }

    fn end_at_prompt(&mut self, prompt: &Tested, typed_at: Cursor) {
        let known = self.memory.editor.prompt.clone();
        let job_end = self.snapshot().end;
        if prompt.line != known && prompt.line.ends_with(&known) && !known.is_empty() {
            self.end_output(prompt.end, &known, job_end);
        } else {
            self.end_output(prompt.start, "", job_end);
        }
        let is_unproven = !self.memory.editor.echoer.tells_prompts();
        self.job().update(|progress| (progress.executed, progress.is_end_unproven) = (Executed::Yes, is_unproven));
        if prompt.rest == Rest::Prompt {
            if !prompt.line.ends_with(&known) {
                self.saw_damage();
            }
            self.session.confirm(State::Application, typed_at..prompt.end);
            // The next command is typed at this line, whatever output or damage has made of it.
            self.session.learn(&self.snapshot().line, Prompt::Application);
            self.memory.editor.line_start = Some(self.snapshot().line_start);
            self.memory.prompt = Some(self.snapshot().line.clone());
            self.memory.prove(Dialect::Prompt, &self.watch.snapshot);
        }
    }
}
