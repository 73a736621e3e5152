//! One kind of console. `docs/profiles.md` describes each key.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::Patterns;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Profile {
    #[serde(skip)]
    pub name: String,
    pub dialect: ProfileDialect,
    pub stage: Stage,
    pub language: Option<Language>,
    pub commands: Option<CommandSet>,

    // Recognising it.
    pub prompt: Patterns,
    /// A prompt that other consoles have too, so that it counts only with a sign or a banner.
    pub shared_prompt: Patterns,
    pub signs: Patterns,
    /// A harmless command whose answer is one of the signs.
    pub question: Option<String>,
    /// What its line editor sends for Ctrl-L or for an erasing key, where no other does so.
    pub editor_echo: Patterns,
    /// Keys that draw its prompt, or with no prompt a harmless command.
    pub probe: Option<String>,
    /// A whole line that asks for Enter before the first prompt.
    pub activate: Patterns,

    // Typing.
    pub line_limit: Option<usize>,
    pub line_limit_without_echo: Option<usize>,
    /// Whether its echo may hide that the line is full. Unset, that is so unless it has a limit.
    pub overflows: Option<bool>,
    /// It runs a line of more words without the rest.
    pub word_limit: Option<usize>,
    pub ascii_only: bool,
    /// Characters that act at once, and so cannot be part of a command.
    pub hot_keys: Option<String>,
    /// It may know no other key than Backspace, and echoes nothing while a command runs.
    pub basic_editor: bool,
    pub erase_key: Option<String>,
    /// Draws the prompt on a new row, after a log line that has not ended its own.
    pub redraw_key: Option<String>,
    /// A control key that comes sooner after another key is taken for pasted text.
    pub key_pause_ms: Option<usize>,
    /// Whether it may ask where the cursor is before a prompt, and wait for the answer.
    pub asks_cursor: bool,
    pub continuation_prompt: Patterns,
    /// The key that leaves that prompt, and does nothing else.
    pub cancel_key: Option<String>,
    /// What it prints for that key, which only reads like a fault.
    pub cancel_answer: Patterns,

    // Answers.
    pub log_line: Patterns,
    pub log_commands: Patterns,
    /// Whether it erases its prompt to print, and then draws it again.
    pub redraws_prompt: bool,
    pub errors: Patterns,
    pub exit_code_command: Option<String>,
    /// Sets the exit code to 0, where some commands leave it as it was.
    pub exit_code_reset: Option<String>,
    /// Commands that only their sequel may follow, so that no exit code can be asked for.
    pub open_commands: Patterns,
    /// With no prompt: the lines that end an answer, and the form of its commands.
    pub results: Patterns,
    pub command_form: Patterns,

    // Boots.
    pub banner: Patterns,
    /// The bytes before its first prompt, if the banner may come only after that.
    pub before_first_prompt: Patterns,
    pub banner_commands: Patterns,
    pub reboot_command: Option<String>,
    /// A question after that command, which Enter confirms.
    pub reboot_question: Patterns,
    pub reset_commands: Patterns,
}

/// The dialect that runs its commands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProfileDialect {
    #[default]
    Prompt,
    Uboot,
}

/// Where a board is, when it shows this console.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// At the end of its boot.
    #[default]
    Firmware,
    /// At a vendor's command line, behind which there may be a shell.
    Cli,
    /// On its way to a system.
    Bootloader,
    /// Either, as the caller wishes: a shell that a system may yet follow.
    Preboot,
    /// In a program that a shell has started.
    Program,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Language {
    Python,
}

/// The standard commands that boardhand's own scripts can rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CommandSet {
    Posix,
    Uboot,
    Barebox,
    MicroPython,
}

/// Commands of these names print a banner on most consoles.
static TELLS_VERSION: LazyLock<Patterns> =
    LazyLock::new(|| Patterns::new([r"(?i-u)\b(ver|version|about|info|help|banner|history)\b".to_owned()]));

impl Profile {
    /// Whether `line` is its prompt, with nothing typed.
    pub fn is_prompt(&self, line: &str) -> bool {
        matches_line(&self.prompt, line) || matches_line(&self.shared_prompt, line)
    }

    /// How long the prompt is that `line` starts with.
    pub fn prompt_length(&self, line: &[u8]) -> Option<usize> {
        [&self.prompt, &self.shared_prompt].iter().find_map(|prompts| prompts.prefix(None, line).longest)
    }

    /// The same profile for a console that has this prompt too.
    pub fn with_prompt(&self, pattern: &str) -> Self {
        Self { prompt: Patterns::join([&Patterns::new([pattern.to_owned()]), &self.prompt]), ..self.clone() }
    }

    /// Whether its answers end in a result, and not at a prompt.
    pub fn is_promptless(&self) -> bool {
        !self.results.is_empty()
    }

    pub fn is_before_system(&self) -> bool {
        self.dialect == ProfileDialect::Uboot || matches!(self.stage, Stage::Bootloader | Stage::Preboot)
    }

    pub fn may_overflow(&self) -> bool {
        self.overflows.unwrap_or(self.line_limit.is_none())
    }

    pub fn has_log_lines(&self) -> bool {
        !self.log_line.is_empty() || self.redraws_prompt
    }

    /// Whether lines in the log's form may be `command`'s own echo or output.
    pub fn shows_log(&self, command: &str) -> bool {
        let holds_form = |at| self.log_line.prefix(None, &command.as_bytes()[at..]).longest.is_some();
        self.log_commands.is_match(command) || (0..command.len()).any(holds_form)
    }

    /// Whether `command` is meant to reset the board.
    pub fn resets(&self, command: &str) -> bool {
        let words = |text| str::split_whitespace(text);
        self.reboot_command.as_deref().is_some_and(|reboot| words(reboot).eq(words(command)))
            || self.reset_commands.is_match(command)
    }

    /// Whether a banner after `command` may be only its output.
    pub(crate) fn may_print_banner(&self, command: &str) -> bool {
        let holds_banner = || command.char_indices().any(|(at, _)| self.banner.find_at_start(&command[at..]).is_some());
        !self.resets(command)
            && (TELLS_VERSION.is_match(command) || self.banner_commands.is_match(command) || holds_banner())
    }
}

/// A pattern may leave out the blank that ends its prompt.
pub(crate) fn matches_line(prompts: &Patterns, line: &str) -> bool {
    prompts.is_match(line) || line.strip_suffix(' ').is_some_and(|bare| !bare.ends_with(' ') && prompts.is_match(bare))
}
