//! Following a console through resets, boots, logins and crashes.

use std::sync::{Arc, LazyLock};

use boardhand_console::{Cursor, Line};
use boardhand_profile::{Profile, ProfileDialect};
use memchr::memmem::Finder;
use regex::{Regex, RegexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Prompt, Prompts, buried::end_of_boot, forms::Forms};

/// How many proven prompts are remembered: a shell's changes with its folder.
const KNOWN_PROMPTS: usize = 8;

/// What is on a console, as replies name it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Unknown,
    Bootloader,
    Booting,
    Login,
    Locked,
    Shell,
    Application,
    Busy,
    Crashed,
    Disconnected,
    /// A debugger holds the board.
    Halted,
}

/// What the lines so far say, whatever the unfinished one may look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// On its way to a reset.
    Stopping,
    /// Between a reset and the kernel: input may stop the boot.
    Firmware,
    Kernel,
    Crashed,
    Settled(State),
}

/// The phase that each kind of line begins.
const PHASE_LINES: [(Phase, &str); 4] = [
    (Phase::Crashed, r"Kernel panic - not syncing"),
    (
        Phase::Stopping,
        r"^The system is going down NOW|^Requesting system reboot|^resetting \.\.\.|(^|[\]>)0-9|:][a-z-]? ?)(reboot: (Restarting system|Power down|System halted)|Rebooting in [0-9]+ seconds)",
    ),
    (Phase::Firmware, r"^U-Boot [ST]PL 20[0-9]{2}|^DRAM: +[0-9]|^NOTICE: +BL[12]"),
    (
        Phase::Kernel,
        r"^Starting kernel \.\.\.|^Booting Linux on physical|^(<[0-9]>)?\[ +0\.[0-9]+[^\]]*\]( *[-.I]?[\[(<][^\])>]*[\])>]| [cC][0-9]+|[a-z-] )* *(Booting Linux on physical|Linux version [0-9])",
    ),
];
/// A bootloader prints this when it starts, and also for its `version` command.
const BANNER: &str = r"^(U-Boot|barebox) (20[0-9]{2}\.[0-9]{2}|1\.[0-9]\.[0-9])";
/// ESP's ROM prints this, whatever firmware follows.
const RESTART: &str = r"^rst:0x[0-9a-f]+ \(|^[^0-9A-Za-z]*ets [A-Za-z]+ +[0-9]+ [0-9]+,rst cause:";

/// A pattern that starts its line with a small letter has one of these, which spares many lines the search.
const FIRST_SMALL_LETTERS: &str = "ber";
/// A pattern that need not start its line has one of these.
const MID_LINE: [&str; 2] = ["Kernel panic", "eboot"];

/// The index of the first that matches, among [`PHASE_LINES`], [`BANNER`] and [`RESTART`].
fn pattern_index(line: &str) -> Option<usize> {
    fn all() -> impl Iterator<Item = &'static str> {
        PHASE_LINES.iter().map(|(_, regex)| *regex).chain([BANNER, RESTART])
    }
    static MATCHER: LazyLock<RegexSet> = LazyLock::new(|| RegexSet::new(all()).expect("valid"));
    // It gives up on most lines after a byte or two.
    static AT_START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("^(?:{})", Vec::from_iter(all()).join("|"))).expect("valid"));
    let may_start = line.starts_with(|first: char| !first.is_ascii_lowercase() || FIRST_SMALL_LETTERS.contains(first));
    static WORDS: LazyLock<[Finder; 2]> = LazyLock::new(|| MID_LINE.map(Finder::new));
    let may_match =
        (may_start && AT_START.is_match(line)) || WORDS.iter().any(|words| words.find(line.as_bytes()).is_some());
    may_match.then(|| MATCHER.matches(line).iter().next()).flatten()
}

/// Whether `line` is from a system that goes down, or from a bootloader that starts.
pub(crate) fn is_restart_line(line: &str) -> bool {
    pattern_index(line).is_some_and(|at| {
        PHASE_LINES.get(at).is_none_or(|(phase, _)| matches!(phase, Phase::Stopping | Phase::Firmware))
    })
}

/// The same, or from a kernel that starts.
pub(crate) fn is_boot_line(line: &str) -> bool {
    pattern_index(line).is_some() && !is_panic(line)
}

pub fn is_banner(line: &str) -> bool {
    line.starts_with("U-Boot ") || line.starts_with("barebox ")
}

/// Whether this is a kernel panic's first line.
pub fn is_panic(line: &str) -> bool {
    line.contains(PHASE_LINES[0].1)
}

pub struct Tracker {
    prompts: Prompts,
    known: Vec<(String, Prompt)>,
    phase: Phase,
    /// The end of the line that began the phase.
    phase_at: Cursor,
    /// Where the last reset was seen, until `take_reset` reports it.
    untaken_reset: Option<Cursor>,
    resets: u64,
    countdown: Option<String>,
    /// Someone has entered a line, and its prompt has not come back: `dmesg` may be replaying a boot.
    answering: bool,
    /// That line went to a shell.
    asked_shell: bool,
    /// The last phase began with a crash that was not a kernel's.
    is_firmware_down: bool,
    crash_restarts: u64,
    /// A ROM has told of the last reset, so the firmware's banner tells of no other.
    is_after_rom: bool,
    /// What is starting has a prompt that its profile knows, and may start a kernel with no word.
    has_known_firmware: bool,
}

impl Tracker {
    pub fn new(prompts: Prompts) -> Self {
        Self {
            prompts,
            known: Vec::new(),
            phase: Phase::Settled(State::Unknown),
            phase_at: 0,
            untaken_reset: None,
            resets: 0,
            countdown: None,
            answering: false,
            asked_shell: false,
            is_firmware_down: false,
            crash_restarts: 0,
            is_after_rom: false,
            has_known_firmware: false,
        }
    }

    pub fn set_prompts(&mut self, prompts: Prompts) {
        self.prompts = prompts;
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn phase_at(&self) -> Cursor {
        self.phase_at
    }

    /// The board has been told to reset, whether or not it will print a shutdown message.
    pub fn expect_reset(&mut self, since: Cursor) {
        if self.phase_at <= since {
            self.phase = Phase::Stopping;
        }
    }

    /// The reset that was expected has not come, and the board is in `phase`.
    pub fn stop_expecting_reset(&mut self, phase: Phase) {
        if self.phase == Phase::Stopping {
            self.phase = phase;
        }
    }

    /// The link now leads to a new program.
    pub fn forget(&mut self) {
        self.phase = Phase::Settled(State::Unknown);
        self.answering = false;
    }

    /// Grows whenever the console shows the signs of a reset, even if they turn out to be mere text.
    pub fn resets(&self) -> u64 {
        self.resets
    }

    /// Whether the board has reset since this was last asked.
    pub fn take_reset(&mut self) -> bool {
        self.untaken_reset.take().is_some()
    }

    /// The text of this boot's countdown, which may name the key that stops it.
    pub fn countdown(&self) -> Option<&str> {
        self.countdown.as_deref()
    }

    pub fn is_answering(&self) -> bool {
        self.answering
    }

    pub fn line_entered(&mut self) {
        if !std::mem::replace(&mut self.answering, true) {
            self.asked_shell = self.phase == Phase::Settled(State::Shell);
        }
    }

    /// Whether what comes now may be the output of a shell's command that was typed raw.
    pub fn is_shell_answering(&self) -> bool {
        self.answering && self.asked_shell
    }

    /// Firmware has crashed. At a shell that is only a log, unless the firmware runs beneath the shell's kernel.
    pub fn firmware_crashed(&mut self, at: Cursor, is_beneath_kernel: bool) {
        let is_at_shell = self.phase == Phase::Settled(State::Shell);
        if is_beneath_kernel || !is_at_shell {
            self.begin(Phase::Crashed, at);
            self.is_firmware_down = !is_at_shell;
        }
    }

    fn is_in_firmware_crash(&self) -> bool {
        self.phase == Phase::Crashed && self.is_firmware_down
    }

    /// Something has shown the firmware that crashed to be starting again.
    pub fn firmware_restarted(&mut self, at: Cursor) {
        if self.is_in_firmware_crash() {
            self.restart(at, false);
        }
    }

    /// The firmware that seemed to have crashed has gone on.
    pub fn firmware_survived(&mut self, at: Cursor) {
        if self.is_in_firmware_crash() {
            self.begin(Phase::Settled(State::Unknown), at);
        }
    }

    /// Counts the times that a microcontroller has restarted after a crash, which takes it a moment.
    pub fn crash_restarts(&self) -> u64 {
        self.crash_restarts
    }

    /// The banner of `profile`, which ends at `at`, has begun a boot.
    pub fn banner(&mut self, profile: &Profile, at: Cursor) {
        let is_told = std::mem::take(&mut self.is_after_rom) || self.phase == Phase::Firmware;
        if profile.is_before_system() {
            self.begin(Phase::Firmware, at);
            self.has_known_firmware = profile.dialect != ProfileDialect::Uboot;
        } else {
            // A microcontroller has no phases worth telling apart: it is up a moment after this.
            self.restart(at, !is_told);
        }
    }

    /// `has_begun` unless the microcontroller has only said that it is about to.
    fn restart(&mut self, at: Cursor, has_begun: bool) {
        if self.phase != Phase::Settled(State::Shell) {
            self.crash_restarts += u64::from(self.is_in_firmware_crash());
            self.resets += u64::from(has_begun);
            self.untaken_reset = has_begun.then_some(at).or(self.untaken_reset);
            self.begin(Phase::Settled(State::Unknown), at);
            self.answering = false;
        }
    }

    pub fn line(&mut self, line: &Line) {
        let text = line.text.as_str();
        let matches_any = |patterns: &[Arc<Regex>]| patterns.iter().any(|pattern| pattern.is_match(text));
        let index = pattern_index(text);
        let phase = match (index.map(|index| PHASE_LINES.get(index).map(|(phase, _)| *phase)), self.phase) {
            _ if index == Some(PHASE_LINES.len() + 1) => {
                self.is_after_rom = true;
                return self.restart(line.end, true);
            }
            // Its start may be silent.
            (None, Phase::Crashed) if self.is_firmware_down && Forms::of(text).is_restart(text) => {
                return self.restart(line.end, false);
            }
            (Some(None), Phase::Settled(State::Bootloader)) => return,
            (Some(None), _) => Phase::Firmware,
            (Some(Some(Phase::Kernel)), Phase::Settled(State::Shell)) if self.answering => return,
            (Some(Some(phase)), _) => phase,
            (None, _) if line.is_kernel() => return,
            (None, Phase::Settled(State::Locked)) if matches_any(&self.prompts.unlocked) => {
                Phase::Settled(State::Shell)
            }
            (None, _) if matches_any(&self.prompts.locked) => Phase::Settled(State::Locked),
            (None, Phase::Kernel) if let Some(state) = end_of_boot(text) => Phase::Settled(state),
            (None, _) => return self.unfinished(text, line.end),
        };
        self.begin(phase, line.end);
    }

    /// Looks at a line that has not ended, as a countdown's does not until it is too late.
    pub fn unfinished(&mut self, text: &str, at: Cursor) {
        let may_count_down = self.phase == Phase::Firmware || text.contains("boot");
        if may_count_down && self.prompts.classify(text) == Some(Prompt::Countdown) {
            self.begin(Phase::Firmware, at.saturating_sub(1));
            let countdown = self.countdown.get_or_insert_default();
            // Some boards say when in one line, and which key in the next.
            if !countdown.contains(text) && countdown.len() < 1000 {
                *countdown = format!("{countdown}\n{text}");
            }
        }
    }

    fn begin(&mut self, phase: Phase, at: Cursor) {
        let is_reset = match (self.phase, phase) {
            (Phase::Firmware, _) | (Phase::Kernel | Phase::Settled(State::Bootloader), Phase::Kernel) => false,
            (_, phase) => matches!(phase, Phase::Firmware | Phase::Kernel),
        };
        if is_reset {
            self.resets += 1;
            self.untaken_reset = Some(at);
            self.countdown = None;
        }
        (self.phase, self.phase_at, self.is_firmware_down, self.has_known_firmware) = (phase, at, false, false);
    }

    /// What `line` asks for, in the light of what came before it.
    pub fn prompt(&self, line: &str) -> Option<Prompt> {
        let known = self.known_prompt(line);
        Some(match (known.or_else(|| self.prompts.classify(line))?, self.phase) {
            (Prompt::Shell | Prompt::Unsure, Phase::Settled(State::Locked)) => Prompt::Locked,
            // A bootloader begins its headings and its progress bars so.
            (_, Phase::Firmware | Phase::Settled(State::Bootloader))
                if line == "#" && known.is_none() && self.prompts.custom(line).is_none() =>
            {
                return None;
            }
            (Prompt::Shell | Prompt::Unsure, Phase::Firmware) if known.is_none() && !self.has_known_firmware => {
                Prompt::Bootloader
            }
            (prompt, _) => prompt,
        })
    }

    /// The same, whatever came before the line. The echo of a command can mislead about that.
    pub fn prompt_by_itself(&self, line: &str) -> Option<Prompt> {
        self.known_prompt(line).or_else(|| self.prompts.classify(line))
    }

    /// What `line` is, if an answer has proven it to be a prompt.
    pub fn known_prompt(&self, line: &str) -> Option<Prompt> {
        let learned = self.known.iter().find(|(text, _)| text == line).map(|(_, prompt)| *prompt);
        // A pattern that the user has added since counts for more than what was found out without it.
        learned.map(|learned| self.prompts.custom(line).unwrap_or(learned))
    }

    /// The state when the unfinished line is `prompt`.
    pub fn state(&self, prompt: Option<Prompt>) -> State {
        match (prompt, self.phase) {
            // A shell that is going down still prints a last prompt.
            (Some(Prompt::Shell), Phase::Stopping) => State::Booting,
            (Some(Prompt::Bootloader), _) => State::Bootloader,
            (Some(Prompt::Login | Prompt::Activate), _) => State::Login,
            (Some(Prompt::Locked), _) => State::Locked,
            (Some(Prompt::Shell), _) => State::Shell,
            (Some(Prompt::Application | Prompt::VendorCli), _) => State::Application,
            (_, Phase::Settled(state)) => state,
            (_, Phase::Crashed) => State::Crashed,
            (_, Phase::Stopping | Phase::Firmware | Phase::Kernel) => State::Booting,
        }
    }

    /// The console has come to rest at `prompt`.
    pub fn rest(&mut self, prompt: Option<Prompt>) {
        let state = self.state(prompt);
        if prompt.is_some() && !matches!(state, State::Booting | State::Crashed) {
            self.phase = Phase::Settled(state);
            (self.answering, self.is_after_rom) = (false, false);
        }
    }

    /// An answer has proven that the console was in `state` at `at`. So any signs of a reset or a
    /// crash from `since` until then were text that a command printed.
    pub fn confirm(&mut self, state: State, since: Cursor, at: Cursor) {
        self.untaken_reset.take_if(|seen| (since..=at).contains(seen));
        if self.phase_at <= at {
            // A line that turned out to be mere text began no phase, and must not stand in the way of `expect_reset`.
            (self.phase, self.phase_at) = (Phase::Settled(state), self.phase_at.min(since));
            self.answering = false;
        }
    }

    /// Remembers a prompt whose owner has been proven.
    pub fn learn(&mut self, line: &str, prompt: Prompt) {
        if !line.is_empty() {
            self.known.retain(|(text, _)| text != line);
            self.known.insert(0, (line.to_owned(), prompt));
            self.known.truncate(KNOWN_PROMPTS);
        }
    }
}

#[cfg(test)]
mod tests {
    use boardhand_console::{Transcript, UTF_8};

    use super::*;

    /// The state after each piece of output, with a rest in between.
    fn states(tracker: &mut Tracker, pieces: &[&str]) -> Vec<State> {
        let mut transcript = Transcript::new(UTF_8, 0);
        transcript.lift_kernel_lines(Some(boardhand_console::Stamp::ZERO));
        let state = |piece: &&str| {
            transcript.push(piece.as_bytes());
            transcript.by_ref().for_each(|line| tracker.line(&line));
            let line = transcript.unfinished(80).left;
            tracker.unfinished(&line, transcript.end());
            let prompt = tracker.prompt(&line);
            tracker.rest(prompt);
            tracker.state(prompt)
        };
        pieces.iter().map(state).collect()
    }

    #[test]
    fn a_board_passes_through_its_states() {
        use State::*;
        let mut tracker = Tracker::new(Prompts::default());
        let (pieces, expected): (Vec<&str>, Vec<State>) = [
            ("\r\nU-Boot 2023.01 (Jan 01 2023)\r\nDRAM:  256 MiB\r\n", Booting),
            ("Hit any key to stop autoboot:  2 ", Booting),
            ("\r\n#", Booting),
            ("\r\nVerdin AM62 # ", Bootloader),
            ("version\r\nU-Boot 2023.01 (Jan 01 2023)\r\n", Bootloader),
            ("#", Bootloader),
            ("# Booting kernel\r\n", Bootloader),
            ("Starting kernel ...\r\n[    0.000000] Linux version 6.1.0\r\n", Booting),
            ("board login: [    2.000000] random: crng init done\r\n", Login),
            ("root\r\nPassword: ", Login),
            ("\r\n~ # ", Shell),
            ("crash\r\n[    9.000000] Kernel panic - not syncing: test\r\n", Crashed),
            ("\r\nU-Boot 2023.01 (Jan 01 2023)\r\n", Booting),
        ]
        .into_iter()
        .unzip();
        assert_eq!(states(&mut tracker, &pieces), expected);
        assert_eq!(tracker.resets(), 2);
    }

    #[test]
    fn a_kernel_starts_and_goes_down_behind_a_vendors_prefix() {
        for prefix in
            ["[    0.000000@0]d ", "<5>[    0.000000]-(0)[0:swapper]", "[    0.000000] c0 ", "[    0.000000][    T0] "]
        {
            let [start, end] = ["Linux version 5.4.0", "reboot: Power down"].map(|text| format!("{prefix}{text}"));
            assert!(is_boot_line(&start) && !is_restart_line(&start) && is_restart_line(&end), "{prefix}");
        }
    }

    #[test]
    fn a_boot_log_that_a_command_printed_is_taken_back() {
        let mut tracker = Tracker::new(Prompts::default());
        let log = "U-Boot 2023.01 (Jan 01 2023)\r\nKernel panic - not syncing: old\r\n";
        assert_eq!(states(&mut tracker, &[log]), [State::Crashed]);
        tracker.confirm(State::Shell, 0, log.len() as Cursor);
        assert_eq!((tracker.state(None), tracker.take_reset()), (State::Shell, false));
    }

    #[test]
    fn a_reset_is_expected_though_its_farewell_was_taken_back() {
        let mut tracker = Tracker::new(Prompts::default());
        let log = "The system is going down NOW!\r\ndone\r\n";
        states(&mut tracker, &[log]);
        tracker.confirm(State::Shell, 0, log.len() as Cursor);
        tracker.expect_reset(0);
        assert_eq!(tracker.state(Some(Prompt::Shell)), State::Booting);
    }

    #[test]
    fn a_crash_after_the_proof_stands() {
        let mut tracker = Tracker::new(Prompts::default());
        states(&mut tracker, &["done\r\nKernel panic - not syncing: new\r\n"]);
        tracker.confirm(State::Shell, 0, 6);
        assert_eq!(tracker.state(None), State::Crashed);
    }
}
