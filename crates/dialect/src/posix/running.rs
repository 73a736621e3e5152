//! Following a command from its Enter to its closing marker, or to whatever comes instead.

use std::time::Duration;

use boardhand_console::{Cursor, Line, MARKER, Stamp};
use boardhand_session::{Cause, Failure};
use boardhand_triage::Prompt;
use tokio::time::Instant;

use super::{
    Framed, Marker,
    closing::{Closing, resembles_closing, resembles_opening},
    frame,
    intent::Intent,
    marker,
};
use crate::{
    follow::{Turn, Vigil},
    ms,
    talk::{Conversation, Verdict, sooner},
};

const SHELLS: [&str; 8] = ["sh", "ash", "dash", "bash", "ksh", "mksh", "zsh", "(eval)"];
/// How far back a spoilt closing marker is looked for, when the console has gone quiet.
const TAIL_BYTES: Cursor = 1024;
/// That quiet, after something that may be a prompt; and after nothing, which a getty may yet follow.
const QUIET: Duration = ms(300);
const LONG_QUIET: Duration = ms(3000);

/// What came of entering a command once.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Run {
    Ended(Option<i32>),
    /// The shell has shown that it did not start.
    Refused,
    LacksFunctions,
    /// Nothing shows that it started.
    Unseen,
}

enum Rest {
    /// The prompt is back, after an interrupt or an error that took the closing marker along.
    Aborted,
    /// Another shell or a login has taken over.
    HandedOver,
    /// The line is still in the editor, or the shell wants more of it.
    NotEntered,
    /// The prompt is back, and no marker has come.
    Unanswered,
    Quiet,
}

/// What has been seen of a command so far.
#[derive(Default)]
pub(super) struct Signs {
    pub(super) is_kept: bool,
    has_started: bool,
    lacks_functions: bool,
    /// Whether the last line is a shell's own error. After some, such as mksh's syntax errors, it drops the command line.
    has_complaint: bool,
    /// Whether `tee` has printed over a prompt.
    has_buried_prompt: bool,
    /// Whether the wire has been at one of its markers.
    pub(super) is_spoilt: bool,
    /// Where a line of ours starts that has ended its output, short of a whole closing marker.
    pub(super) output_end: Option<Cursor>,
    /// When the text came that was last searched for a spoilt marker.
    searched_at: Option<Instant>,
}

impl Conversation {
    pub(super) async fn follow_framed(&mut self, framed: &Framed<'_>, is_kept: bool) -> Result<Run, Failure> {
        let mut vigil = Vigil::new(self, framed.intent == Intent::Reboots);
        vigil.reads_log = framed.reads_log();
        let (mut signs, entered_at) =
            (Signs { is_kept, ..Signs::default() }, self.watch.transcript.unfinished_extent().0);
        self.job().update(|progress| progress.span.start = framed.typed_at);
        let exit_code = loop {
            match self.follow(&mut vigil, |talk| talk.shell_at_rest(framed.intent, &signs)).await {
                Ok(Turn::Line(line)) => {
                    if let Some(closing) = self.closing_in(&line, framed, &signs) {
                        // A flood can push the opening marker out of the log before it has been read.
                        if !signs.has_started && self.session.with_log(|log| log.start()) > entered_at {
                            self.start_at(entered_at, None, framed, &mut signs, &mut vigil);
                        }
                        // That is what is left of a damaged newline.
                        let has_stray = line.text.chars().skip(1).take(MARKER.len()).eq(MARKER.chars());
                        signs.is_spoilt |= has_stray && self.is_serial_like();
                        break Some(self.end_at_closing(framed, &signs, closing, &line).await?);
                    }
                    if !signs.has_started && matches!(marker(&line.text), Some((_, Marker::Refused))) {
                        return Ok(Run::Refused);
                    }
                    self.take_line(&line, framed, &mut signs, &mut vigil);
                }
                Ok(Turn::Left) => break None,
                Ok(Turn::Rest(Rest::Quiet)) => {
                    signs.searched_at = Some(self.snapshot().text_at);
                    if self.has_spoilt_closing(framed, entered_at) {
                        signs.is_spoilt = true;
                        break Some(self.end_by_asking(framed, &signs).await?);
                    }
                }
                Ok(Turn::Rest(Rest::Aborted)) => break Some(self.end_by_asking(framed, &signs).await?),
                Ok(Turn::Rest(Rest::HandedOver)) => {
                    self.end_output_at_prompt();
                    let is_login = matches!(self.snapshot().prompt, Some(Prompt::Login | Prompt::Activate));
                    if framed.intent != Intent::StartsShell || is_login {
                        self.forget_home();
                        let message = "no exit code came: the shell has ended, or the board has reset without a word";
                        return Err(Failure::new(Cause::Changed, message));
                    }
                    self.memory.note_outer(&framed.id);
                    self.leave_home();
                    break None;
                }
                Ok(Turn::Rest(Rest::NotEntered)) => return self.abandon_line().await.map(|()| Run::Unseen),
                Ok(Turn::Rest(Rest::Unanswered)) if signs.lacks_functions => return Ok(Run::LacksFunctions),
                Ok(Turn::Rest(Rest::Unanswered)) => return Ok(Run::Unseen),
                // The command has ended the shell, whose exit code is then the command's.
                Err(failure) => {
                    let exit_code = self.exit_code_of_link().filter(|_| signs.has_started);
                    return exit_code.map(|code| Run::Ended(Some(code))).ok_or(failure);
                }
            }
        };
        if exit_code.is_none() {
            self.memory.doubt();
        }
        if framed.intent == Intent::Reboots && exit_code.is_none_or(|code| code == 0) {
            self.session.expect_reset(framed.typed_at);
        }
        self.lease.judge(false);
        Ok(Run::Ended(exit_code))
    }

    /// Ours, or that of the command which started this shell: a nested shell's end is that one's too.
    fn closing_in(&self, line: &Line, framed: &Framed, signs: &Signs) -> Option<Closing> {
        let (id, Marker::End { exit_code }) = marker(&line.text)? else { return None };
        if id == framed.id {
            return Closing::of(&line.text);
        }
        let is_outer = matches!(framed.intent, Intent::Exits | Intent::StartsShell) || self.memory.is_outer(id);
        // PowerShell gives its code once, and is never on a serial line.
        let plain = || Closing::plain(id, exit_code);
        Closing::of(&line.text).or((!self.is_serial_like()).then(plain)).filter(|_| is_outer && signs.has_started)
    }

    fn take_line(&mut self, line: &Line, framed: &Framed, signs: &mut Signs, vigil: &mut Vigil) {
        let text = line.text.as_str();
        if signs.has_started {
            let prompt = self.memory.prompt.as_deref().filter(|prompt| signs.is_kept && !prompt.is_empty());
            signs.has_complaint = is_complaint(prompt.and_then(|prompt| text.strip_prefix(prompt)).unwrap_or(text));
            let may_have_ended = signs.has_complaint || self.job().is_interrupted();
            signs.has_buried_prompt |= may_have_ended && prompt.is_some_and(|prompt| text.contains(prompt));
            if text.contains(&framed.id) && (text.starts_with(MARKER) || resembles_closing(text, &framed.id)) {
                signs.output_end.get_or_insert(line.start);
            }
            return;
        }
        let uptime = match marker(text) {
            Some((id, Marker::Start { uptime })) if id == framed.id => {
                signs.is_spoilt |= uptime.is_none() && !text.trim_end().ends_with(id);
                uptime
            }
            _ if self.is_serial_like() && resembles_opening(text, &framed.id) => {
                signs.is_spoilt = true;
                None
            }
            _ => {
                signs.lacks_functions |= text.contains("_b") && text.contains("not found");
                return;
            }
        };
        self.start_at(line.end, uptime, framed, signs, vigil);
    }

    /// The command has started, and its output does at `cursor`.
    fn start_at(
        &mut self,
        cursor: Cursor,
        uptime: Option<Stamp>,
        framed: &Framed,
        signs: &mut Signs,
        vigil: &mut Vigil,
    ) {
        signs.has_started = true;
        vigil.set_uptime(uptime.map(|uptime| self.session.kernel_time(uptime)));
        // With no checksum to go by, a log's lines cannot be told from the kernel's, and all stay in place.
        let keeps_all = vigil.reads_log && !signs.is_kept;
        let floor = self.session.kernel_floor(uptime).map(|floor| if keeps_all { Stamp::MAX } else { floor });
        self.begin_command(framed.command, framed.typed_at..cursor, floor);
        let is_doubtful = framed.is_callers && self.session.is_damaging();
        self.job().update(|progress| {
            progress.is_output_unchecked = is_doubtful;
            progress.output.iter_mut().for_each(|output| output.is_held = signs.is_kept);
        });
    }

    fn has_spoilt_closing(&self, framed: &Framed, entered_at: Cursor) -> bool {
        let (end, prompt) = (self.snapshot().end, self.snapshot().prompt);
        let start = end.saturating_sub(TAIL_BYTES).max(entered_at);
        let tail = self.own_bytes(start..end, self.session.options().transcript(start));
        // If the shell has gone, nobody is left to be asked.
        !matches!(prompt, Some(Prompt::Login | Prompt::Activate | Prompt::Password))
            && resembles_closing(&String::from_utf8_lossy(&tail), &framed.id)
    }

    fn shell_at_rest(&self, intent: Intent, signs: &Signs) -> Verdict<Rest> {
        let snapshot = self.snapshot();
        let is_unsearched = self.is_serial_like() && signs.searched_at != Some(snapshot.text_at);
        let quiet = self.after(if snapshot.line.is_empty() { LONG_QUIET } else { QUIET }, Rest::Quiet);
        sooner(quiet.filter(|_| is_unsearched), self.prompt_at_rest(intent, signs))
    }

    fn prompt_at_rest(&self, intent: Intent, signs: &Signs) -> Verdict<Rest> {
        use Prompt::{Activate, Continuation, Locked, Login, Shell, VendorCli};
        let snapshot = self.snapshot();
        let is_back =
            self.memory.prompt.as_ref().is_some_and(|prompt| !prompt.is_empty() && snapshot.line.ends_with(prompt));
        let has_stirred = snapshot.end > self.spoke_cursor;
        match snapshot.prompt {
            Some(Continuation) if !signs.has_started => self.after(ms(1000), Rest::NotEntered),
            // A line that has not stirred since Enter may be a board that has hung with it.
            _ if !signs.has_started && self.still_shows(frame::CALL_END) => {
                self.after(ms(2000), Rest::NotEntered).filter(|_| has_stirred)
            }
            _ if !signs.has_started && signs.lacks_functions => self.after(ms(100), Rest::Unanswered),
            Some(Login | Activate) if !signs.has_started => self.after(ms(2000), Rest::HandedOver),
            prompt if !signs.has_started => {
                self.after(ms(2000), Rest::Unanswered).filter(|_| (is_back || prompt == Some(Shell)) && has_stirred)
            }
            prompt if self.job().is_interrupted() && (is_back || prompt == Some(Shell)) => {
                self.after(ms(100), Rest::Aborted)
            }
            _ if signs.has_buried_prompt
                || (signs.has_complaint && self.memory.prompt.as_ref() == Some(&snapshot.line)) =>
            {
                self.after(ms(500), Rest::Aborted)
            }
            Some(Shell | Login | Activate | Locked | VendorCli)
                if matches!(intent, Intent::Exits | Intent::StartsShell) =>
            {
                self.after(ms(300), Rest::HandedOver)
            }
            // Any other login may be another host's, which must not be given this board's password.
            Some(Login) if intent != Intent::MayExit && self.memory.login_prompt.as_ref() != Some(&snapshot.line) => {
                None
            }
            Some(Login | Activate) => self.after(ms(1000), Rest::HandedOver),
            _ => None,
        }
    }
}

fn is_complaint(line: &str) -> bool {
    let text = line.trim_start_matches("E: ").trim_start_matches("W: ");
    let speaker = text.split_once([':', '[']).and_then(|(speaker, _)| speaker.rsplit(['/', '-']).next());
    speaker.is_some_and(|speaker| SHELLS.contains(&speaker))
}
