//! Who is asking.

use std::path::PathBuf;

use boardhand_config::{Allow, Authority, Config, Target};
use boardhand_debug::report::Detail;
use boardhand_session::record::CallSource;

use crate::limits;

#[derive(Clone)]
pub struct Caller {
    /// Callers of one name share their unread positions.
    pub name: String,
    pub role: Role,
    pub cwd: PathBuf,
    pub marks_read: MarksRead,
    pub backlog: Backlog,
    /// Whether a wait for a job also ends when there is something new to show.
    pub streams: bool,
    /// Whether nothing may tell that the caller has left, as over HTTP.
    pub may_vanish: bool,
    /// Whether its calls are a test's steps. They get the same replies whoever has started the test, with nothing cut.
    pub is_test: bool,
    pub rules: Rules,
}

#[derive(Clone, Debug)]
pub enum Role {
    /// Acts on their own authority, and gets output whole.
    Person,
    /// Is bound by the config's policy, as widened by the words of `--allow`.
    Agent { allow: Vec<String> },
}

/// What a reply marks as read. A tool whose result leaves something out must not mark it, so that
/// it stays unread for a tool that shows it.
#[derive(Clone, Copy, Debug)]
pub struct MarksRead {
    pub output: bool,
    pub job_end: bool,
    pub alerts: bool,
    pub events: bool,
}

impl MarksRead {
    pub const ALL: Self = Self { output: true, job_end: true, alerts: true, events: true };
    pub const NOTHING: Self = Self { output: false, job_end: false, alerts: false, events: false };
}

/// What becomes of output that a caller has yet to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backlog {
    /// It leaves a full log like any other.
    Evicted,
    Kept,
    /// It is kept, and a link that can wait does so for the caller, as for a pipe.
    Paced,
}

/// The rules that a set of tools may change for its own calls.
#[derive(Clone, Copy)]
pub struct Rules {
    /// Changes what an agent may do. The flag is `false` while the config is broken, so that this is an older one.
    pub adjust_policy: fn(&Config, bool, &mut Allow),
    /// How many characters of output a reply holds.
    pub output_chars: usize,
    /// How many alerts, and how many events, a reply holds. `None` leaves that to the operation.
    pub news_per_reply: Option<usize>,
    /// The start of a new session's name, from its target and whether that is a serial port. `None` is the link's kind.
    pub session_prefix: fn(&Target, bool) -> Option<&'static str>,
    pub powershell_arguments: &'static [&'static str],
    /// Whether the summary of a test report ends a wait.
    pub heeds_summaries: bool,
    /// Whether an alert or a note may stand for the lines of a crash's report or of a boot.
    pub abridges: bool,
}

impl Rules {
    pub const USUAL: Self = Self {
        adjust_policy: |_, _, _| {},
        output_chars: limits::REPLY_CHARS,
        news_per_reply: None,
        session_prefix: |_, _| None,
        powershell_arguments: &["-NoLogo"],
        heeds_summaries: true,
        abridges: true,
    };
}

impl Role {
    /// An error names the word that is not known.
    pub fn agent(allow: Vec<String>) -> Result<Self, String> {
        allow.iter().try_for_each(|word| Allow::default().extend_from_flag(word))?;
        Ok(Self::Agent { allow })
    }
}

impl Caller {
    pub fn new(name: &str, role: Role, cwd: PathBuf) -> Self {
        let (marks_read, backlog, rules) = (MarksRead::ALL, Backlog::Evicted, Rules::USUAL);
        Self {
            name: name.into(),
            role,
            cwd,
            marks_read,
            backlog,
            streams: false,
            may_vanish: false,
            is_test: false,
            rules,
        }
    }

    pub(crate) fn is_person(&self) -> bool {
        matches!(self.role, Role::Person)
    }

    pub(crate) fn source(&self) -> CallSource {
        match self.role {
            _ if self.is_test => CallSource::Test,
            Role::Person => CallSource::Person,
            Role::Agent { .. } => CallSource::Agent,
        }
    }

    /// Whether output goes to a terminal or a program, which takes it as it is.
    pub(crate) fn takes_raw_output(&self) -> bool {
        self.is_person() && !self.is_test
    }

    /// Whether nothing is cut from its replies.
    pub(crate) fn takes_everything(&self) -> bool {
        self.is_person() || self.is_test
    }

    pub(crate) fn takes_abridged(&self) -> bool {
        self.rules.abridges && !self.takes_everything()
    }

    /// How many characters of output a reply may hold.
    pub(crate) fn output_chars(&self) -> usize {
        if self.takes_everything() { usize::MAX } else { self.rules.output_chars }
    }

    pub(crate) fn stop_detail(&self) -> Detail {
        if self.takes_everything() { Detail::FULL } else { Detail::BRIEF }
    }

    pub(crate) fn authority(&self, config: &Config, is_config_current: bool) -> Authority {
        let Role::Agent { allow: words } = &self.role else { return Authority::Person };
        let mut allow = config.allow.clone();
        // A word that is not known allows nothing.
        words.iter().for_each(|word| drop(allow.extend_from_flag(word)));
        (self.rules.adjust_policy)(config, is_config_current, &mut allow);
        Authority::Agent(allow)
    }
}
