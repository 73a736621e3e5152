//! U-Boot and barebox: a command is typed as it is, and its exit code asked for afterwards.
//!
//! Nothing is added to the command's own line: it is short, and the simple parser has no `$?`.
//! No empty line is ever entered, because that repeats the last command.

mod status;

use std::sync::LazyLock;

use boardhand_console::{Cursor, Row};
use boardhand_session::{Cause, Executed, Failure};
use boardhand_triage::{Phase, Prompt, State};
use regex::Regex;

use crate::{
    Dialect::Bootloader,
    continuation::{is_open, may_continue_in_hush},
    follow::{Turn, Vigil, reset},
    ms,
    talk::{Conversation, Verdict},
    typing::{Echoer, Typing, resembles},
};

/// No build takes a longer line. Shorter limits show in the echo.
const MAX_LINE: usize = 4096;
/// With no echo to show the limit, the smallest common one has to be assumed.
const MAX_UNCHECKED_LINE: usize = 250;

/// How often a blank is sent to one line that looks like a prompt.
const MAX_TESTS: u32 = 4;
/// Hush's prompt for the rest of a command.
const CONTINUATION: &str = "> ";

static RESETS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(^|[;&]) *(reset|poweroff)( +-[a-z]+)*[ ;]*$").expect("valid"));

#[derive(Clone, Copy)]
enum Rest {
    Prompt,
    Continuation,
    /// A kernel is printing.
    Booting,
    /// What looks like a login or a shell.
    Booted,
    /// The wire has made a Tab of Enter, and the line has been drawn again after its completions.
    NotEntered,
}

/// A line that looked like a prompt, and has not shown that it listens.
struct Tested {
    rest: Rest,
    line: String,
    /// Where the log ended before the first test, and after the last.
    end: Cursor,
    tested_at: Cursor,
    tests: u32,
}

impl Conversation {
    pub(crate) async fn run_in_bootloader(&mut self, command: &str) -> Result<Option<i32>, Failure> {
        let command = command.trim_end_matches(['\r', '\n']);
        self.check_for_bootloader(command)?;
        let typed_at = self.snapshot().line_start;
        let mut vigil = Vigil::new(self, RESETS.is_match(command));
        self.job().update(|progress| progress.span.start = typed_at);
        let mut answer = self.start_in_bootloader(command).await?;

        let (mut tested, mut retypes) = (None::<Tested>, 0);
        loop {
            let rest = match self.follow(&mut vigil, |talk| talk.bootloader_at_rest(command, answer, &tested)).await? {
                Turn::Line(_) => continue,
                Turn::Left => break,
                Turn::Rest(rest) => rest,
            };
            let (line, end) = (self.snapshot().line.clone(), self.watch.transcript.end());
            let earlier = tested.take().filter(|tested| tested.tested_at == end);
            let mut seen = earlier.unwrap_or(Tested { rest, line, end, tested_at: end, tests: 0 });
            match rest {
                Rest::Booting | Rest::Booted if vigil.is_surprised(self) => return Err(reset()),
                Rest::Booting => break,
                Rest::Booted if !self.settings.has_echo || self.answers_keys(Echoer::Firmware).await? => break,
                Rest::NotEntered => {
                    self.take_back_enter();
                    self.abandon_line().await?;
                    self.count_retype(&mut retypes)?;
                    answer = self.start_in_bootloader(command).await?;
                    continue;
                }
                Rest::Continuation if self.is_listening().await? => {
                    self.end_output(answer, "", seen.end);
                    return Err(self.cancel_entry(is_open(command)).await);
                }
                Rest::Prompt if self.is_listening().await? => {
                    let prompt = self.memory.prompt.clone().unwrap_or_default();
                    let at = seen.line.rfind(prompt.trim_end());
                    if at.is_none() && self.session.classify(&seen.line) != Some(Prompt::Bootloader) {
                        self.saw_damage();
                    }
                    self.end_output(seen.end, &seen.line[at.unwrap_or(0)..], seen.end);
                    self.job().update(|progress| progress.executed = Executed::Yes);
                    self.session.confirm(State::Bootloader, typed_at..seen.end);
                    return self.ask_status().await;
                }
                Rest::Booted | Rest::Continuation | Rest::Prompt => {}
            }
            // A line that has changed is judged anew.
            if self.snapshot().line == seen.line && !self.has_new_line(end + 1) {
                seen.tested_at = self.snapshot().end;
            }
            tested = Some(Tested { tests: seen.tests + 1, ..seen });
        }
        self.memory.doubt();
        self.lease.judge(false);
        Ok(None)
    }

    /// Returns where the answer starts.
    async fn start_in_bootloader(&mut self, command: &str) -> Result<Cursor, Failure> {
        let answer = self.enter_line(Typing::command(command, Bootloader)).await?;
        self.begin_answer(answer);
        Ok(answer)
    }

    fn check_for_bootloader(&self, command: &str) -> Result<(), Failure> {
        let limit = if self.settings.has_echo { MAX_LINE } else { MAX_UNCHECKED_LINE };
        Err(match command {
            _ if command.trim().is_empty() => {
                Failure::new(Cause::InvalidCommand, "an empty line would repeat the bootloader's last command")
            }
            _ if !command.bytes().all(|byte| (b' '..=b'~').contains(&byte)) => Failure::new(
                Cause::InvalidCommand,
                "a bootloader takes one line of printable ASCII, with no tab; join commands with `;`",
            ),
            _ if command.len() > limit => Failure::new(
                Cause::LineTooLong,
                format!("the command has {} characters, and a bootloader takes at most {limit}", command.len()),
            ),
            _ => return Ok(()),
        })
    }

    /// The output of an unframed command starts at `answer`. If that follows an echoed Enter, it has run.
    pub(crate) fn begin_answer(&mut self, answer: Cursor) {
        if self.watch.transcript.unfinished_extent().0 >= answer {
            self.job().update(|progress| progress.executed = Executed::Yes);
        }
        self.begin_output(answer, self.session.kernel_floor(None));
    }

    fn bootloader_at_rest(&self, command: &str, answer: Cursor, tested: &Option<Tested>) -> Verdict<Rest> {
        let (snapshot, known) = (self.snapshot(), self.memory.prompt.as_deref().unwrap_or_default());
        let (line, prompt) = (snapshot.line.trim_end(), known.trim_end());
        // The wire may have dropped the blank.
        if let Some(tested) = tested.as_ref().filter(|tested| tested.tested_at == snapshot.end) {
            return self.after(ms(500) * tested.tests, tested.rest).filter(|_| tested.tests < MAX_TESTS);
        }
        let is_first_line = snapshot.line_start <= answer;
        match snapshot.phase {
            _ if snapshot.end <= answer => None,
            _ if self.has_new_line(answer) && line.strip_prefix(prompt).map(str::trim) == Some(command.trim()) => {
                self.after(ms(500), Rest::NotEntered).filter(|_| !prompt.is_empty())
            }
            _ if Some(&snapshot.line) == self.memory.prompt.as_ref() => self.now(Rest::Prompt),
            _ if line == prompt || snapshot.prompt == Some(Prompt::Bootloader) => self.after(ms(50), Rest::Prompt),
            _ if is_first_line && resembles(&snapshot.line, CONTINUATION) && may_continue_in_hush(command) => {
                self.after(ms(300), Rest::Continuation)
            }
            // `echo -n` leaves the prompt on its line; `crc32` pauses after `==> `.
            _ if !prompt.is_empty() && line.ends_with(prompt) && !line.ends_with("==>") => {
                self.after(ms(300), Rest::Prompt)
            }
            _ if self.is_damaged_prompt(known) => self.after(ms(500), Rest::Prompt),
            // Any command can print `Starting kernel ...`, so it takes the kernel's own word.
            Phase::Kernel | Phase::Stopping if snapshot.heard_at > snapshot.text_at + ms(100) => {
                self.now(Rest::Booting)
            }
            Phase::Kernel | Phase::Stopping if snapshot.heard_at > snapshot.text_at => {
                self.after(ms(500), Rest::Booting)
            }
            Phase::Settled(State::Login | State::Shell | State::Locked) if snapshot.prompt.is_some() => {
                self.after(ms(500), Rest::Booted)
            }
            _ => None,
        }
    }

    /// Whether a blank is echoed. A running command eats it, whatever its output looks like.
    async fn is_listening(&mut self) -> Result<bool, Failure> {
        if !self.settings.has_echo {
            return Ok(true);
        }
        let (before, start) = (self.snapshot().line.clone(), self.snapshot().line_start);
        self.say(b" ").await?;
        let echoed = |talk: &Self| {
            let is_echoed = talk.snapshot().line.strip_prefix(&before) == Some(" ");
            talk.now(is_echoed).filter(|_| is_echoed || talk.has_new_line(start + 1))
        };
        if let Some(is_echoed) = self.until(self.memory.pace.patience(), echoed).await? {
            return Ok(is_echoed);
        }
        // The wire may have made another character of it, which must not stay in the line.
        let is_stray = self.snapshot().line.strip_prefix(&before).is_some_and(|added| added.chars().count() == 1);
        if !is_stray || !self.answers_keys(Echoer::Firmware).await? {
            return Ok(false);
        }
        self.saw_damage();
        self.forget().await?;
        self.rub_out(1, &Row { left: before, right: String::new() }).await.map(|_| true)
    }

    /// Resumes the boot that was stopped.
    pub(crate) async fn boot_on(&mut self) -> Result<(), Failure> {
        let commands = self
            .settings
            .boot_command
            .clone()
            .map_or(vec!["boot".into(), "run bootcmd".into()], |command| vec![command]);
        for command in &commands {
            self.enter_line(Typing::new(command, Bootloader)).await?;
            self.memory.doubt();
            let has_left = |talk: &Self| match talk.snapshot() {
                snapshot if snapshot.prompt == Some(Prompt::Bootloader) => talk.after(ms(500), false),
                snapshot => talk.now(true).filter(|_| snapshot.state != State::Bootloader),
            };
            if self.until(self.time_left(), has_left).await? != Some(false) {
                return Ok(());
            }
            if !self.heard_text().contains("Unknown command") {
                break;
            }
        }
        Err(Failure::new(Cause::NoRoute, format!("`{}` came back to the bootloader's prompt", commands[0])))
    }

    pub(crate) async fn reset_from_bootloader(&mut self) -> Result<(), Failure> {
        let typed_at = self.snapshot().line_start;
        self.enter_line(Typing::new("reset", Bootloader)).await?;
        self.memory.doubt();
        self.session.expect_reset(typed_at);
        Ok(())
    }
}
