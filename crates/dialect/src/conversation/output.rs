//! Telling the job where in the log its command's output is.

use std::ops::Range;

use boardhand_console::{Cursor, Stamp};
use boardhand_session::{Executed, Output, abridge};

use super::Conversation;

impl Conversation {
    /// While claimed, this job decides whether a panic or boot banner is real, and the session does not.
    pub(crate) fn claim_output(&self, is_claimed: bool) {
        self.lease.set_command_running(is_claimed);
    }

    /// Says that the command has lines of its own in the form of its profile's log, or with a kernel's stamp.
    pub(crate) fn keep_log_lines(&mut self, keeps: bool, keeps_stamps: bool) {
        self.session.profiles().keep_log_lines(keeps, keeps_stamps);
        if keeps_stamps {
            self.watch.transcript.lift_kernel_lines(None);
        }
    }

    /// Records that `command` is running, and has history show it in place of what we `typed`.
    pub(crate) fn begin_command(&mut self, command: &str, typed: Range<Cursor>, kernel_floor: Option<Stamp>) {
        self.job().update(|progress| progress.executed = Executed::Yes);
        self.begin_output(typed.end, kernel_floor);
        let prompt = self.memory.prompt.as_deref().unwrap_or_default();
        self.session.annotate(typed, Some(format!("{prompt}{}", abridge(command, 200))));
    }

    /// Says that the command's output starts at `start`. Until it ends, this job watches for crashes.
    pub(crate) fn begin_output(&mut self, start: Cursor, kernel_floor: Option<Stamp>) {
        self.watch.transcript.lift_kernel_lines(kernel_floor);
        // The ceiling rises with each line that is lifted, so a reply lifts no more than this job has.
        let (range, trailer) = (start..start, String::new());
        let profile = self.session.profiles().lifted().filter(|_| self.settings.separates_log_lines);
        let (kernel_ceiling, prompt) = (Stamp::ZERO, self.memory.prompt.clone().unwrap_or_default());
        let output =
            Output { range, kernel_floor, kernel_ceiling, profile, prompt, trailer, is_held: false, first_copy: None };
        self.job().update(|progress| progress.output = Some(output));
    }

    /// Says that the output ends at `end` with `trailer`, and the job at `job_end`.
    pub(crate) fn end_output(&mut self, end: Cursor, trailer: &str, job_end: Cursor) {
        self.watch.transcript.lift_kernel_lines(self.session.options().lifts_kernel_lines.then_some(Stamp::ZERO));
        self.watch.transcript.lift_up_to(Stamp::MAX);
        self.job().update(|progress| {
            progress.span.end = job_end;
            if let Some(output) = &mut progress.output {
                output.range.end = end.max(output.range.start);
                output.trailer = trailer.to_owned();
            }
        });
    }

    /// Ends the output before the unfinished line, which is a prompt.
    pub(crate) fn end_output_at_prompt(&mut self) {
        let (start, _) = self.watch.transcript.unfinished_extent();
        self.end_output(start, "", self.watch.transcript.rest().line.end);
    }

    /// The output of an unframed command starts at `answer`. If that follows an echoed Enter, it has run.
    pub(crate) fn begin_answer(&mut self, answer: Cursor) {
        if self.watch.transcript.unfinished_extent().0 >= answer {
            self.job().update(|progress| progress.executed = Executed::Yes);
        }
        self.begin_output(answer, self.session.kernel_floor(None));
    }
}
