//! Comparing a command's output with the copy that the shell has kept, and fetching that if they differ.
//!
//! The command is never run again. What is fetched goes into the log, so that every reader finds it there.

use boardhand_console::{Cursor, MARKER, Transcript};
use boardhand_session::{Cause, Failure, Output, Tap};
use boardhand_triage::State;

use super::{Framed, closing::Sum, new_id};
use crate::{Dialect::Posix, ms, talk::Conversation};

/// A guest hands the log's new bytes to its host in messages of this size.
const PIECE_BYTES: usize = 16 * 1024;

impl Conversation {
    /// Leaves the job's output at a copy that has `sum`. What follows `since` in the log is our own.
    pub(super) async fn check_output(&mut self, framed: &Framed<'_>, sum: &Sum, since: Cursor) -> Result<(), Failure> {
        let last_line = format!("\n{MARKER}{}-\n", framed.id);
        let fetched = if self.has_arrived_whole(sum, &last_line) { None } else { Some(self.fetch(sum).await) };
        if !matches!(fetched, Some(Err(_))) {
            // Otherwise the next command removes the copy.
            self.try_silent("_bk").await.ok();
        }
        self.hide_since(since);
        if let Some(fetched) = fetched {
            self.job().update(|progress| progress.is_output_unchecked = true);
            let bytes = fetched.map_err(|failure| {
                let message = format!("the command has ended, but its output is not whole: {}", failure.message);
                Failure::new(Cause::DamagedOutput, message)
            })?;
            let end = memchr::memmem::rfind(&bytes, last_line.as_bytes()).unwrap_or(bytes.len());
            self.put_into_log(framed.command, &bytes[..end]).await?;
        }
        self.job().update(|progress| progress.is_output_unchecked = false);
        Ok(())
    }

    /// Stamped lines in it may be the kernel's or the command's. The sum tells which.
    fn has_arrived_whole(&self, sum: &Sum, last_line: &str) -> bool {
        let Some(output) = self.job().progress().output else { return false };
        let is_whole = |floor| {
            let mut transcript = Transcript::new(self.session.options().encoding, 0);
            transcript.lift_kernel_lines(floor);
            transcript.lift_up_to(output.kernel_ceiling);
            let arrived = self.own_bytes(output.range.clone(), transcript);
            let printed = if self.has_terminal() { without_returns(&arrived) } else { arrived };
            let printed = printed.strip_suffix(output.trailer.as_bytes()).unwrap_or(&printed);
            let kept = if printed.len() < sum.length { &[printed, last_line.as_bytes()].concat() } else { printed };
            digest(sum.length, 0, kept) == sum.digest
        };
        let floor = [output.kernel_floor, None].into_iter().find(|floor| is_whole(*floor));
        floor
            .inspect(|floor| self.job().update(|it| it.output.iter_mut().for_each(|it| it.kernel_floor = *floor)))
            .is_some()
    }

    /// Adds `bytes` to the log as the terminal would have sent them, before the prompt, and makes that the output.
    async fn put_into_log(&mut self, command: &str, bytes: &[u8]) -> Result<(), Failure> {
        let text = Vec::from_iter(bytes.split(|byte| *byte == b'\n')).join(&b"\r\n"[..]);
        let (last, prompt, since) =
            (format!("{MARKER}{}-", new_id(&self.session)), self.snapshot().line.clone(), self.snapshot().line_start);
        let prompt = self.session.options().encoding.encode(&prompt).0;
        // A panic or a boot log in it is only text, and a kernel's lines in it are old.
        self.session.expect_echo(command, &last);
        self.lease.judge(true);
        let tap = Tap::open(&self.session);
        let all = [b"\r\n", &text[..], b"\r\n", last.as_bytes(), b"\r\n", &prompt].concat();
        all.chunks(PIECE_BYTES).for_each(|piece| tap.pass_on(piece.to_vec()));
        drop(tap);
        let found = self.wait(ms(10_000), |talk| {
            let line = talk.watch.transcript.find(|line| line.text == last)?;
            talk.now(line)
        });
        let line = found
            .await?
            .ok_or_else(|| Failure::new(Cause::DamagedOutput, "the port's host did not take the output"))?;
        let range = line.start.saturating_sub(text.len() as Cursor + 2)..line.start;
        self.session
            .annotate(since..range.start, Some("[boardhand: that output again, as its checksum has it]".into()));
        self.session.annotate(line.start..line.end, None);
        self.session.confirm(State::Shell, since..line.end);
        self.lease.judge(false);
        self.job().update(|progress| {
            let first = progress.output.take();
            let (kernel_floor, kernel_ceiling) = first
                .as_ref()
                .map_or((None, boardhand_console::Stamp::ZERO), |it| (it.kernel_floor, it.kernel_ceiling));
            let first_copy = Some(first.map_or(range.start..range.start, |first| first.range));
            let trailer = "\n".into();
            progress.output = Some(Output { range, kernel_floor, kernel_ceiling, trailer, is_held: true, first_copy });
            progress.span.end = line.end;
        });
        self.await_prompt().await?;
        self.learn_prompt(Posix);
        Ok(())
    }
}

/// As `_bn` gives it. The block's place is in the sum, so a damaged index spoils it too.
pub(super) fn digest(size: usize, index: usize, bytes: &[u8]) -> String {
    let mut context = md5::Context::new();
    context.consume(format!("{size} {index}\n"));
    context.consume(bytes);
    hex::encode(&context.finalize()[..4])
}

/// Undoes the tty's CR before each LF.
fn without_returns(bytes: &[u8]) -> Vec<u8> {
    let is_added = |at: usize| bytes[at..].starts_with(b"\r\n");
    (0..bytes.len()).filter(|at| !is_added(*at)).map(|at| bytes[at]).collect()
}
