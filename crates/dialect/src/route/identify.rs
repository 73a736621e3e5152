//! Finding out whose prompt this is. `hisilicon # ` is a bootloader's, and `# ` may be a lock's,
//! so a shell is believed only when it has answered a question that is harmless anywhere.

use boardhand_session::{Cause, Failure, JobKind, Owner};
use boardhand_triage::{Phase, Prompt, State, is_banner};

use super::{Stop, windows::suspect, windows_shell};
use crate::{
    CTRL_C, Dialect, ms,
    posix::{Frame, QUESTION, answer, resembles_answer},
    talk::{Conversation, STEP},
    typing::Typing,
};

/// How often the question is put before a line that spoils its answers is given up.
const MAX_QUESTIONS: usize = 8;

/// What came of asking a shell who it is.
#[derive(PartialEq)]
pub(crate) enum Answer {
    Shell,
    /// Something answered, and not as a shell does.
    Other,
    /// No prompt came back.
    None,
}

impl Conversation {
    /// `None` if this turns out to be no prompt.
    pub(super) async fn identify(&mut self, prompt: Prompt) -> Result<Option<Stop>, Failure> {
        use Prompt::{Application, Continuation, Shell, Unsure};
        let may_be_bootloader =
            matches!(self.snapshot().phase, Phase::Firmware | Phase::Settled(State::Unknown | State::Bootloader));
        let dialect = match (prompt, self.settings.dialect) {
            (Prompt::Activate, _) => return Ok(Some(Stop::Activate)),
            (Prompt::Login, _) => return Ok(Some(Stop::Login)),
            (Prompt::Password, _) => return Ok(Some(Stop::Password)),
            (Prompt::Countdown | Prompt::Pager | Prompt::Question, _) => {
                return Err(self.needs_input());
            }
            (Prompt::Bootloader, _) => Dialect::Bootloader,
            (_, Some(Dialect::Prompt)) => Dialect::Prompt,
            (Prompt::VendorCli, _) => return Ok(Some(Stop::VendorCli)),
            (Prompt::Locked, _)
                if self.settings.locks.iter().any(|lock| lock.locked.is_match(&self.snapshot().line)) =>
            {
                return Ok(Some(Stop::Locked));
            }
            (Shell | Unsure | Application, Some(Dialect::Bootloader)) if may_be_bootloader => Dialect::Bootloader,
            (Application, None | Some(Dialect::Bootloader)) if !self.is_ambiguous() => Dialect::Prompt,
            (Application, Some(Dialect::PowerShell | Dialect::Cmd)) if self.memory.is_nested => Dialect::Prompt,
            (Unsure | Continuation, None) if !self.settings.expects_shell || self.memory.is_nested => Dialect::Prompt,
            (Continuation, _) if self.leaves_continuation().await? => return Ok(None),
            _ => return self.ask_who(may_be_bootloader).await,
        };
        self.learn_prompt(dialect);
        Ok(Some(Stop::Ready(dialect)))
    }

    /// `cam#` and `ath>` are a router's prompts, or a shell's or a bootloader's that have no blank or have lost it.
    fn is_ambiguous(&self) -> bool {
        let line = &self.snapshot().line;
        // Only a command's exit code is worth the questions at what is most often a router.
        let may_ask = self.is_serial_like() && self.job().kind == JobKind::Command;
        let is_name = |name: &str| may_ask && name.chars().all(|char| char.is_alphanumeric() || "_.-".contains(char));
        (line.ends_with('#') || line.strip_suffix('>').is_some_and(is_name))
            && self.settings.expects_shell
            && !(self.settings.has_own_prompt || self.memory.is_nested)
    }

    /// Takes the unfinished line to be `dialect`'s prompt, until something happens to the console.
    pub(crate) fn learn_prompt(&mut self, dialect: Dialect) {
        let snapshot = &self.watch.snapshot;
        if !self.is_prompt_buried() {
            self.session.learn(&snapshot.line, dialect.prompt());
            self.memory.prompt = Some(snapshot.line.clone());
        }
        if snapshot.state != dialect.state() || snapshot.phase != Phase::Settled(dialect.state()) {
            self.session.confirm(dialect.state(), snapshot.end..snapshot.end);
        }
        self.memory.prove(dialect, snapshot);
    }

    /// Whether `> ` was a shell that waited for a closing quote, and has now given up on it.
    async fn leaves_continuation(&mut self) -> Result<bool, Failure> {
        self.session.leave_turn_to_person()?;
        let (prompt, sent) = (self.snapshot().line.clone(), self.snapshot().end);
        self.say(CTRL_C).await?;
        self.until(STEP, |talk| talk.after(ms(200), ()).filter(|_| talk.has_new_line(sent))).await?;
        Ok(self.snapshot().line != prompt)
    }

    pub(super) async fn ask_who(&mut self, may_be_bootloader: bool) -> Result<Option<Stop>, Failure> {
        let asked_at = self.snapshot().line_start;
        let likely = windows_shell(&self.snapshot().line).or(self.settings.dialect);
        if self.proves_to_be(likely, asked_at).await? {
            return Ok(likely.map(Stop::Ready));
        }
        let looks_like_shell = self.snapshot().prompt == Some(Prompt::Shell);
        // One answer that was spoilt beyond recognition must not make a REPL of a shell or a bootloader.
        let mut dialect = Dialect::Prompt;
        for _ in 0..=usize::from(self.is_serial_like()) {
            match self.ask_shell().await? {
                Answer::None => return Ok(None),
                Answer::Shell => {
                    dialect = Dialect::Posix;
                    break;
                }
                Answer::Other => {}
            }
            // A router's errors start so. It would take `version` for a host to connect to.
            let may_be_bootloader = may_be_bootloader && !self.heard.iter().any(|line| line.text.starts_with('%'));
            // A bootloader may well repeat the question as cmd.exe does, and is far likelier on a serial line.
            let suspect = suspect(&self.heard).filter(|_| !self.is_serial_like());
            if self.proves_to_be(suspect, asked_at).await? {
                return Ok(suspect.map(Stop::Ready));
            } else if self.snapshot().state == State::Locked {
                return Ok(Some(Stop::Locked));
            } else if may_be_bootloader && self.ask("version").await? && self.heard.iter().any(|it| is_banner(&it.text))
            {
                // The banner was an answer, not a reset.
                self.session.confirm(State::Bootloader, asked_at..self.snapshot().end);
                dialect = Dialect::Bootloader;
                break;
            }
        }
        self.lease.judge(false);
        if dialect == Dialect::Prompt && looks_like_shell && self.settings.dialect == Some(Dialect::Posix) {
            return Err(Failure::new(
                Cause::NoRoute,
                "`dialect` is posix, and this did not answer as such a shell does",
            ));
        }
        self.learn_prompt(dialect);
        if dialect == Dialect::Posix {
            self.remember_shell().await?;
            self.session.annotate(asked_at..self.snapshot().line_start, None);
        }
        Ok(Some(Stop::Ready(dialect)))
    }

    /// Learns which shell this is, and what it has of our functions. News counts when it has been heard twice.
    pub(crate) async fn ask_shell(&mut self) -> Result<Answer, Failure> {
        let (prompt, mut heard_once) = (self.snapshot().line.clone(), Vec::<Option<Frame>>::new());
        for _ in 0..MAX_QUESTIONS {
            let is_back = self.ask(QUESTION).await?;
            let frame = self.heard.iter().find_map(|line| answer(&line.text));
            let is_cut = self.snapshot().prompt == Some(Prompt::Continuation) && self.snapshot().line != prompt;
            match frame {
                Some(frame) => {
                    if self.is_expected(frame.as_ref()) || heard_once.contains(&frame) || !self.is_serial_like() {
                        (self.memory.frame, self.memory.is_nested) = (frame, false);
                        return Ok(Answer::Shell);
                    }
                    heard_once.push(frame);
                }
                None if !self.is_serial_like() => return Ok(if is_back { Answer::Other } else { Answer::None }),
                // The wire has entered the start of the question, and the shell waits for its end.
                None if is_cut => {
                    self.session.note_damage();
                    self.interrupt_line(&prompt).await?;
                }
                None if self.heard.iter().any(|line| resembles_answer(&line.text)) => self.session.note_damage(),
                None => return Ok(if is_back { Answer::Other } else { Answer::None }),
            }
        }
        Err(Failure::new(Cause::NoisyLine, "this seems to be a shell, but none of its answers arrived whole"))
    }

    fn is_expected(&self, frame: Option<&Frame>) -> bool {
        let known = self.memory.frame.as_ref().map(|frame| &frame.shell);
        let Some(Frame { shell, .. }) = frame else { return known.is_none() };
        known == Some(shell) || matches!(self.session.port_memory().owner, Owner::Shell { id, .. } if id == *shell)
    }

    /// Whether the prompt came back after `question`.
    pub(super) async fn ask(&mut self, question: &str) -> Result<bool, Failure> {
        let prompt = self.snapshot().line.clone();
        self.lease.judge(question != QUESTION);
        let answer_at = self.enter_line(Typing::new(question, Dialect::Prompt)).await?;
        let is_back = |talk: &Self| {
            let (snapshot, has_answered) =
                (talk.snapshot(), talk.heard.iter().any(|line| answer(&line.text).is_some()));
            match snapshot.prompt {
                _ if snapshot.end <= answer_at || snapshot.line_start < answer_at => None,
                _ if snapshot.line == prompt && !prompt.is_empty() => {
                    talk.after(ms(if has_answered { 0 } else { 100 }), ())
                }
                // Chatter has buried it.
                _ if has_answered
                    && !prompt.is_empty()
                    && talk.heard.last().is_some_and(|line| line.text.starts_with(&prompt)) =>
                {
                    talk.now(())
                }
                prompt => {
                    let is_spoilt = talk.heard.iter().any(|line| resembles_answer(&line.text));
                    talk.after(ms(300), ()).filter(|_| is_spoilt || prompt.is_some())
                }
            }
        };
        let is_back = self.until(2 * STEP, is_back).await?.is_some();
        self.allow(if is_back { STEP } else { ms(0) });
        Ok(is_back)
    }
}
