//! Everything that a session knows, brought up to date as bytes arrive.

use std::{net::SocketAddr, ops::Range, sync::Arc};

use boardhand_console::{Cursor, EchoMask, Line, LineKind, Log, Screen};
use boardhand_link::{Controls, Endpoint, LineErrors, LinkFacts, Size, Uart};
use boardhand_triage::{Phase, Prompt, Report, Stalled, State, Tracker};
use jiff::Timestamp;
use tokio::time::Instant;
use tracing::{debug, trace};

use crate::{
    Binary, Board, EventKind, LinkState, Options, Snapshot, Writer,
    announcer::{Announcer, Sighting},
    clock::KernelClock,
    connections::Connections,
    line_health::{LineHealth, consequence},
    line_reader::LineReader,
    port_memory::PortFile,
    profile::learn_first_prompt,
    prompt_judge::{Evidence, PromptJudge},
    query::Queries,
    record::timeline::Timeline,
    scanner::{AlertScanner, split_last_part},
    share::Peers,
    stall_timer::{Pause, StallTimer},
};

pub(crate) struct Capture {
    pub(crate) announcer: Announcer,
    options: Options,
    pub(crate) facts: LinkFacts,
    pub(crate) log: Log,
    pub(crate) screen: Screen,
    pub(crate) queries: Queries,
    pub(crate) size: Size,
    pub(crate) link: LinkState,
    pub(crate) tracker: Tracker,
    pub(crate) scanner: AlertScanner,
    pub(crate) clock: KernelClock,
    pub(crate) mask: Option<EchoMask>,
    pub(crate) inputs: u64,
    pub(crate) last_input: Option<u8>,
    pub(crate) binary: Binary,
    reset_at: Cursor,
    /// When the last job ended. Raw input clears it.
    pub(crate) job_ended_at: Option<Instant>,
    has_printed_unasked: bool,
    /// A command is running. Its job decides whether a crash or reset was real or only printed.
    pub(crate) is_command_running: bool,
    /// Where the log ended when that command was entered.
    pub(crate) command_start: Cursor,
    /// The session is closed for good. One whose link has only ended can still be reclaimed.
    pub(crate) is_closed: bool,
    /// What has arrived for a [`Tap`](crate::Tap), while there is one.
    pub(crate) tapped: Option<Vec<u8>>,
    pub(crate) peers: Peers,
    pub(crate) port_file: PortFile,
    pub(crate) timeline: Timeline,
    pub(crate) health: LineHealth,
    /// How often the shell or REPL has turned out to be a different one, though no reset was seen.
    pub(crate) replacements: u64,
    pub(crate) lines: LineReader,
    pub(crate) judge: PromptJudge,
    pub(crate) stall: StallTimer,
    pub(crate) connections: Connections,
    pub(crate) heard_at: Instant,
    text_at: Instant,
}

impl Capture {
    pub(crate) fn new(session: &str, board: Arc<Board>, options: Options, endpoint: &dyn Endpoint) -> Self {
        let mut capture = Self {
            scanner: AlertScanner::new(options.alerts.clone(), board.clone(), endpoint.carries_kernel_lines()),
            announcer: Announcer::new(session, board),
            facts: LinkFacts::of(endpoint, None),
            log: Log::new(options.log_bytes),
            screen: Screen::new(options.encoding, options.size.cols, options.size.rows),
            queries: Queries::default(),
            size: options.size,
            link: LinkState::Released,
            tracker: Tracker::new(options.prompts.clone()),
            clock: KernelClock::default(),
            mask: None,
            inputs: 0,
            last_input: None,
            binary: Binary::default(),
            reset_at: 0,
            job_ended_at: None,
            has_printed_unasked: false,
            is_command_running: false,
            command_start: 0,
            is_closed: false,
            tapped: None,
            peers: Peers::default(),
            port_file: PortFile::default(),
            timeline: Timeline::default(),
            health: LineHealth::default(),
            replacements: 0,
            lines: LineReader::new(&options),
            judge: PromptJudge::default(),
            stall: StallTimer::default(),
            connections: Connections::default(),
            heard_at: Instant::now(),
            text_at: Instant::now(),
            options,
        };
        capture.scanner.analysis.recognizer.set_profiles(capture.options.prompts.profiles.clone());
        capture.read_again(0..0);
        capture
    }

    fn read_again(&mut self, scanned: Range<Cursor>) {
        self.lines.read_again(scanned, &self.log, &self.scanner.analysis.recognizer);
    }

    /// Call it when all lines have been scanned, and the profile may have changed.
    pub(crate) fn follow_profile(&mut self) {
        let recognizer = &mut self.scanner.analysis.recognizer;
        self.lines.profile_use.follow(&self.tracker, None, recognizer);
        self.lines.follow_profile(self.log.end()..self.log.end(), &self.log, recognizer);
    }

    /// Returns when the console last printed anything but kernel lines.
    pub(crate) fn receive(&mut self, bytes: &mut [u8]) -> Instant {
        self.mask.take_if(|mask| !mask.apply(bytes));
        self.follow_rate();
        let from = self.log.end();
        self.log.append(bytes, Timestamp::now().as_millisecond());
        trace!(session = self.announcer.session, "{} bytes have arrived at cursor {from}", bytes.len());
        self.health.receive(from..self.log.end());
        self.heard_at = Instant::now();
        self.timeline.read(from, self.heard_at);
        self.scanner.note_arrival();

        let (start, length) = self.lines.extent();
        let mut has_text = false;
        self.lines.push(bytes);
        while let Some(line) = self.lines.next_line() {
            has_text |= !line.is_kernel();
            let has_restarted = self.line(&line);
            if has_restarted && line.kind == LineKind::Log {
                // A prompt that was erased for it is gone for good.
                self.read_again(line.end..line.end);
            } else {
                // The line that has shown the profile may be its prompt and a log line.
                self.lines.follow_profile(line.start..line.end, &self.log, &self.scanner.analysis.recognizer);
            }
        }
        let extent = self.lines.extent();
        if has_text || extent.1 != length || (length > 0 && extent.0 != start) {
            self.text_at = self.heard_at;
            let unfinished = self.unfinished();
            self.tracker.unfinished(&unfinished, self.log.end());
            self.scanner.analysis.recognizer.unfinished(&unfinished);
            learn_first_prompt(&unfinished, &self.scanner.analysis.recognizer, &mut self.tracker);
            self.follow_profile();
        }
        self.announce_reset();
        self.screen.follow(&self.log, bytes);
        self.answer_firmware(from..self.log.end());
        self.note_queries();
        self.text_at
    }

    fn follow_rate(&mut self) {
        self.link.uart().into_iter().for_each(|uart| self.health.follow_rate(uart.baud(), self.log.end()));
    }

    pub(crate) fn take_line_errors(&mut self, errors: LineErrors) {
        self.follow_rate();
        if let Some(baud) = self.health.report(errors, self.log.end()) {
            self.port_file.note_errors(baud);
        }
        let (at, all) = self.health.mark(errors, self.log.end());
        self.log.mark(at, format!("[boardhand: the port reported {all} near here]"));
        let changed = consequence(all).filter(|detail| consequence(all - errors).as_ref() != Some(detail));
        changed.into_iter().for_each(|detail| self.post(EventKind::LineErrors, detail));
    }

    /// Returns whether it is a profile's banner that begins a boot.
    fn line(&mut self, line: &Line) -> bool {
        let is_at_shell = self.tracker.phase() == Phase::Settled(State::Shell);
        self.scanner.analysis.is_shell_answering = is_at_shell && self.sighting() == Sighting::InOutput;
        let mut scanned = self.scanner.line(line);
        // The crash comes first, and then the restart that has shown it to be one.
        let has_restarted = scanned.reports.iter().any(|report| report.is_past);
        scanned.reports.extract_if(.., |report| report.is_past).for_each(|report| self.raise(report, line.start));
        let banner = self.scanner.analysis.banner.take();
        if !scanned.is_only_text {
            let (phase, phase_at, resets) = (self.tracker.phase(), self.tracker.phase_at(), self.tracker.resets());
            match &banner {
                Some(profile) => self.tracker.banner(profile, line.end),
                None => self.track(line),
            }
            if has_restarted {
                self.tracker.firmware_restarted(line.end);
            } else if std::mem::take(&mut self.scanner.analysis.has_gone_on) {
                self.tracker.firmware_survived(line.end);
                self.announcer.board.set_crashed(self.tracker.phase() == Phase::Crashed);
            }
            self.lines.profile_use.follow(&self.tracker, Some(line), &mut self.scanner.analysis.recognizer);
            if self.tracker.phase() != phase {
                let (now, text) = (self.tracker.phase(), &line.text);
                debug!(
                    session = self.announcer.session,
                    "the board goes from {phase:?} to {now:?}, because it printed {text:?}"
                );
            }
            if self.tracker.phase_at() != phase_at {
                self.judge.outdate(self.lines.extent());
            }
            if self.tracker.resets() != resets {
                self.reset_at = line.start;
                self.binary.forget();
            }
            if self.tracker.resets() != resets && !self.is_command_running {
                self.clock = KernelClock::default();
            }
        }
        if let LineKind::Kernel(stamp) = line.kind
            && !(self.is_command_running || self.tracker.is_answering())
        {
            self.clock.heard(stamp);
        }
        scanned.reports.into_iter().for_each(|report| self.raise(report, line.end));
        banner.is_some()
    }

    /// Tracks the board's state by the text that the line shows last, after any bare CR.
    fn track(&mut self, line: &Line) {
        match split_last_part(&line.text) {
            Some((_, last)) => self.tracker.line(&Line { text: last.into(), ..*line }),
            None => self.tracker.line(line),
        }
    }

    /// Notes that raw input was sent. `enters` is true if it holds an Enter.
    pub(crate) fn input(&mut self, enters: bool) {
        let may_be_shell = matches!(self.tracker.phase(), Phase::Settled(State::Shell | State::Unknown));
        let is_free = !self.scanner.replays.is_answering() || self.prompt(&self.unfinished()) == Some(Prompt::Shell);
        self.scanner.input(enters && may_be_shell && is_free);
        if enters {
            self.tracker.line_entered();
        }
    }

    fn raise(&mut self, report: Report, line_end: Cursor) {
        self.raise_seen_at(report.finding.cursor, report, line_end);
    }

    fn raise_seen_at(&mut self, seen_at: Cursor, report: Report, line_end: Cursor) {
        if !report.is_update && !report.is_withdrawn && report.finding.is_firmware_crash() {
            self.tracker.firmware_crashed(line_end, report.finding.is_beneath_kernel());
            self.judge.outdate(self.lines.extent());
        }
        self.announcer.raise(report, seen_at, self.sighting());
    }

    fn unfinished(&self) -> String {
        self.lines.unfinished(self.size.cols)
    }

    fn evidence<'a>(&'a self, line: &'a str) -> Evidence<'a> {
        let (extent, is_binary) = (self.lines.extent(), self.binary.is_last(self.log.end()));
        Evidence { line, extent, tracker: &self.tracker, recognizer: &self.scanner.analysis.recognizer, is_binary }
    }

    fn prompt(&self, line: &str) -> Option<Prompt> {
        self.judge.prompt(&self.evidence(line))
    }

    /// Called when the console has paused. Its unfinished line may be a prompt, or the last thing that the board
    /// prints.
    pub(crate) fn rest(&mut self) {
        self.health.rest();
        let line = self.lines.last_line();
        for report in self.scanner.unfinished(&line) {
            self.raise(report, line.end);
            self.track(&line);
        }
        let unfinished = self.unfinished();
        let prompt = self.prompt(&unfinished);
        self.judge.explain(
            &self.announcer.session,
            &self.evidence(&unfinished),
            &self.options.prompts,
            self.is_command_running,
        );
        if prompt.is_some() && !self.is_command_running {
            self.port_file.rest_at(&unfinished);
        }
        if prompt.is_some() && self.tracker.phase() == Phase::Crashed {
            self.announcer.board.set_crashed(false);
        }
        if matches!(prompt, Some(Prompt::Login | Prompt::Activate | Prompt::Locked | Prompt::Shell | Prompt::VendorCli))
        {
            let (start, _) = self.lines.extent();
            self.scanner.prompt(start);
            self.announcer.prompt(start);
        }
        let is_asking =
            matches!(prompt, Some(Prompt::Pager | Prompt::Question | Prompt::Password | Prompt::Continuation));
        if prompt.is_some() && !is_asking && !self.is_command_running {
            self.scanner.answered();
        }
        self.tracker.rest(prompt);
        match prompt {
            // A handler may end by asking for a key, and so may a bootloader that has given up.
            None | Some(Prompt::Question) => self.time_stall(&line),
            Some(prompt) => self.answers(prompt == Prompt::Bootloader),
        }
        self.follow_profile();
        self.answer_at_rest();
        self.announce();
    }

    /// Starts to time the silence after `line`, which has not ended, if the last lines would give it a meaning.
    fn time_stall(&mut self, line: &Line) {
        let is_being_used =
            self.judge.is_typed_on(line.start) || self.screen.modes().is_full_screen || self.binary.is_expected();
        let stall = if is_being_used { None } else { self.scanner.analysis.stall(line) };
        let pause = Pause {
            heard_at: self.heard_at,
            line_at: if line.text.trim().is_empty() { self.scanner.line_at() } else { self.heard_at },
            is_board: self.facts.was_running || self.facts.carries_kernel_lines,
            is_command_running: self.is_command_running || self.tracker.is_answering(),
            is_system_up: matches!(self.tracker.phase(), Phase::Settled(State::Shell | State::Login | State::Locked))
                || !self.scanner.analysis.boots.may_fail(),
        };
        self.stall.start(stall, pause);
    }

    /// The console has stopped for good after those lines.
    pub(crate) fn stop(&mut self) {
        if std::mem::take(&mut self.stall).stalled().is_some() {
            let end = self.log.end();
            self.scanner
                .stop(&self.lines.last_line())
                .into_iter()
                .for_each(|report| self.raise_seen_at(end, report, end));
            self.announce();
        }
    }

    /// A board's own USB port goes when the board resets.
    pub(crate) fn lose_link(&mut self) {
        self.rest();
        let is_crash = matches!(self.stall.stalled(), Some(Stalled::Crash { .. })) && self.stall.due.is_some();
        if is_crash && self.facts.was_running { self.stop() } else { self.dismiss_stall() }
    }

    pub(crate) fn dismiss_stall(&mut self) {
        self.scanner.analysis.dismiss();
        self.stall = StallTimer::default();
    }

    fn answers(&mut self, is_bootloader: bool) {
        self.scanner.answers(is_bootloader).into_iter().for_each(|report| self.raise(report, self.log.end()));
        // The prompt itself has told the tracker.
        self.scanner.analysis.has_gone_on = false;
        self.stall = StallTimer::default();
    }

    pub(crate) fn expect_login(&mut self) {
        self.scanner.analysis.boots.expects_login = true;
    }

    pub(crate) fn note_write(&mut self, bytes: &[u8]) {
        self.binary.note_write(bytes);
        self.scanner.analysis.recognizer.input(bytes);
        self.judge.note_write(bytes, self.lines.extent().0);
    }

    pub(crate) fn announce(&mut self) {
        self.scanner.announce_boots();
        self.announce_reset();
        let is_crashed = self.tracker.phase() == Phase::Crashed && self.prompt(&self.unfinished()).is_none();
        if is_crashed && !self.is_command_running && self.announcer.board.set_crashed(true) {
            self.scanner.crashed().into_iter().for_each(|report| self.raise(report, self.log.end()));
            self.post(EventKind::Crashed, "the board has crashed");
        }
    }

    fn announce_reset(&mut self) {
        if !self.is_command_running && self.tracker.take_reset() {
            self.announcer.board.count_reset();
            self.port_file.take_reset(false);
            self.scanner.replays.forget_clock();
            // On other links a real reset ends the link, so there this is only a pager that shows a boot log.
            if self.facts.was_running {
                self.screen.reset_modes();
            }
            self.post(EventKind::Reset, "the board has started to boot");
        }
    }

    pub(crate) fn take_input(&mut self, enters: bool) {
        self.inputs += 1;
        self.port_file.take_input(enters);
        if let Some(job_ended_at) = self.job_ended_at.take() {
            self.has_printed_unasked = self.text_at > job_ended_at;
        }
    }

    /// Returns the phase until now.
    pub(crate) fn going_down(&mut self) -> Phase {
        let phase = self.tracker.phase();
        self.tracker.expect_reset(Cursor::MAX);
        self.dismiss_stall();
        self.binary.forget();
        self.judge.outdate(self.lines.extent());
        phase
    }

    pub(crate) fn went_down(&mut self, comes_back: bool) {
        self.announcer.board.count_reset();
        self.port_file.take_reset(true);
        self.scanner.answered();
        self.scanner.replays.forget_clock();
        if !comes_back {
            self.tracker.forget();
            self.scanner.analysis.recognizer.forget();
            self.read_again(self.log.end()..self.log.end());
        }
    }

    pub(crate) fn post(&self, kind: EventKind, detail: impl Into<String>) {
        self.announcer.post(kind, detail, self.sighting());
    }

    fn sighting(&self) -> Sighting {
        match self.peers.history_end {
            end @ 1.. if self.log.end() <= end => Sighting::InHistory,
            _ if self.is_command_running || self.tracker.is_shell_answering() => Sighting::InOutput,
            _ => Sighting::Live,
        }
    }

    pub(crate) fn confirm(&mut self, state: State, range: Range<Cursor>) {
        if self.tracker.phase() != Phase::Settled(state) {
            debug!(session = self.announcer.session, "an answer has proven the state {state:?}");
        }
        self.announcer.board.set_crashed(false);
        self.tracker.confirm(state, range.start, range.end);
        self.binary.forget();
        self.lines.profile_use.confirm(state, &mut self.scanner.analysis.recognizer);
        self.follow_profile();
        // A microcontroller shows the same prompt after a real crash or restart.
        if matches!(state, State::Shell | State::Bootloader) {
            self.announcer.board.set_locked_up(false);
            self.scanner.answered();
            self.scanner.analysis.boots.take_back(&range);
            self.announcer.board.feed.mark_printed(&self.announcer.session, &range, state == State::Bootloader);
        }
        if range.end >= self.lines.extent().0 || state == State::Bootloader {
            self.answers(state == State::Bootloader);
        }
        if state == State::Shell {
            self.screen.shows_shell();
        }
    }

    pub(crate) fn connect(&mut self, writer: Writer, controls: Arc<dyn Controls>, client: Option<SocketAddr>) {
        let end = self.log.end();
        if let Some((kind, detail)) = self.connections.open(client, &self.link, &mut self.log) {
            self.post(kind, detail);
        }
        if !self.facts.was_running {
            self.tracker.forget();
            self.scanner.analysis.recognizer.forget();
            self.screen.reset_modes();
            self.announcer.board.set_crashed(false);
        }
        self.health.restart(controls.uart().map(Uart::baud), end);
        self.link = LinkState::Up { writer, controls };
        self.read_again(end..end);
        self.scanner.answered();
        self.scanner.replays.forget_clock();
        self.timeline.connect();
        self.last_input = None;
        (self.heard_at, self.text_at) = (Instant::now(), Instant::now());
    }

    /// A guest's own link stays up while its host has released the port.
    pub(crate) fn usable_link(&self) -> &LinkState {
        let is_released = self.peers.guest.as_ref().is_some_and(|guest| guest.is_released());
        if is_released && self.link.why_down().is_none() { &LinkState::Released } else { &self.link }
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let line = self.unfinished();
        let prompt = self.prompt(&line);
        let state = match self.tracker.state(prompt) {
            _ if self.announcer.board.is_crashed()
                && self.tracker.phase() != Phase::Crashed
                && !self.facts.carries_kernel_lines =>
            {
                State::Crashed
            }
            _ if self.usable_link().why_down().is_some() => State::Disconnected,
            state => state,
        };
        let is_past_boot = matches!(self.tracker.phase(), Phase::Stopping | Phase::Settled(State::Shell));
        Snapshot {
            link: self.usable_link().clone(),
            state,
            phase: self.tracker.phase(),
            line,
            prompt,
            line_start: self.lines.extent().0,
            profile: self.lines.profile_use.current(&self.scanner.analysis.recognizer).cloned(),
            end: self.log.end(),
            heard_at: self.heard_at,
            text_at: self.text_at,
            countdown: self.tracker.countdown().map(str::to_owned),
            reset_signs: self.tracker.resets(),
            reset_at: self.reset_at,
            crash_restarts: self.tracker.crash_restarts(),
            boot_failure: self.scanner.analysis.boots.failure().filter(|_| !is_past_boot).cloned(),
            stalled: self.stall.stalled().cloned(),
            // A serial line leads back to the same shell; any other link starts a new one.
            epoch: self.announcer.board.resets()
                + self.replacements
                + if self.facts.was_running { 0 } else { self.connections.count },
            connections: self.connections.count,
            inputs: self.inputs,
            last_input: self.last_input,
            binary: self.binary,
            has_printed_unasked: self.has_printed_unasked,
            is_answering: self.tracker.is_answering(),
            modes: self.screen.modes(),
            answers: self.queries.answers,
        }
    }
}
