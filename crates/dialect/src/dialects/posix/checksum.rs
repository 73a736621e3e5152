//! Comparing a command's output with the copy that the shell has kept, and fetching that if they differ.
//!
//! The command is never run again. What is fetched goes into the log, so that every reader finds it there.

use boardhand_console::{Cursor, MARKER, Stamp, Transcript};
use boardhand_session::{Cause, Failure, Output, Tap};
use boardhand_triage::State;

use super::{FramedCommand, Posix, closing::Sum, delivery::try_silent, ending::hide_since, fetch::fetch};
use crate::{conversation::Conversation, debug, log::loggable, timing::HOST_APPEND};

/// A process that shares another's port hands it new bytes for the log in messages of this size.
const PIECE_BYTES: usize = 16 * 1024;

/// Leaves the job's output at a copy that has `sum`. What follows `since` in the log is our own.
pub(super) async fn check_output(
    c: &mut Conversation,
    framed: &FramedCommand<'_>,
    sum: &Sum,
    since: Cursor,
) -> Result<(), Failure> {
    let last_line = format!("\n{MARKER}{}-\n", framed.id);
    let is_whole = has_arrived_whole(c, sum, &last_line);
    debug!("the output {} the board's checksum", if is_whole { "matches" } else { "does not match" });
    let fetched = if is_whole { None } else { Some(fetch(c, sum).await) };
    // If the copy is not removed here, the next command removes it.
    if !matches!(fetched, Some(Err(_)))
        && let Err(failure) = try_silent(c, "_bk").await
    {
        debug!("could not remove the board's copy of the output: {:?}", loggable(&failure));
    }
    hide_since(c, since);
    if let Some(fetched) = fetched {
        c.job().update(|progress| progress.is_output_unchecked = true);
        let bytes = fetched.map_err(|failure| {
            let message = format!("the command has ended, but its output is not whole: {}", failure.message);
            Failure::new(Cause::DamagedOutput, message)
        })?;
        let end = memchr::memmem::rfind(&bytes, last_line.as_bytes()).unwrap_or(bytes.len());
        put_into_log(c, framed.command, &bytes[..end]).await?;
    }
    c.job().update(|progress| progress.is_output_unchecked = false);
    Ok(())
}

/// Stamped lines in it may be the kernel's or the command's. The sum tells which.
fn has_arrived_whole(c: &Conversation, sum: &Sum, last_line: &str) -> bool {
    let Some(output) = c.job().progress().output else { return false };
    let is_whole = |floor| {
        let mut transcript = Transcript::new(c.session().options().encoding, 0);
        transcript.lift_kernel_lines(floor);
        transcript.lift_up_to(output.kernel_ceiling);
        let arrived = c.bytes_without_kernel(output.range.clone(), transcript);
        let printed = if c.has_terminal() { without_returns(&arrived) } else { arrived };
        let printed = printed.strip_suffix(output.trailer.as_bytes()).unwrap_or(&printed);
        let kept = if printed.len() < sum.length { &[printed, last_line.as_bytes()].concat() } else { printed };
        digest(sum.length, 0, kept) == sum.digest
    };
    let floor = [output.kernel_floor, None].into_iter().find(|floor| is_whole(*floor));
    floor.inspect(|floor| c.job().update(|it| it.output.iter_mut().for_each(|it| it.kernel_floor = *floor))).is_some()
}

/// Adds `bytes` to the log as the terminal would have sent them, before the prompt, and makes that the output.
async fn put_into_log(c: &mut Conversation, command: &str, bytes: &[u8]) -> Result<(), Failure> {
    let text = Vec::from_iter(bytes.split(|byte| *byte == b'\n')).join(&b"\r\n"[..]);
    let (last, prompt, since) =
        (format!("{MARKER}{}-", c.new_id()), c.snapshot().line.clone(), c.snapshot().line_start);
    let prompt = c.session().options().encoding.encode(&prompt).0;
    // A panic or a boot log in it is only text, and a kernel's lines in it are old.
    c.session().expect_echo(command, &last);
    c.claim_output(true);
    let tap = Tap::open(c.session());
    let all = [b"\r\n", &text[..], b"\r\n", last.as_bytes(), b"\r\n", &prompt].concat();
    all.chunks(PIECE_BYTES).for_each(|piece| tap.pass_on(piece.to_vec()));
    drop(tap);
    let found = c.wait(HOST_APPEND, |c| {
        let line = std::iter::from_fn(|| c.next_line()).find(|line| line.text == last)?;
        c.now(line)
    });
    let line =
        found.await?.ok_or_else(|| Failure::new(Cause::DamagedOutput, "the port's host did not take the output"))?;
    let range = line.start.saturating_sub(text.len() as Cursor + 2)..line.start;
    c.session().annotate(since..range.start, Some("[boardhand: that output again, as its checksum has it]".into()));
    c.session().annotate(line.start..line.end, None);
    c.session().confirm(State::Shell, since..line.end);
    c.claim_output(false);
    c.job().update(|progress| {
        let first = progress.output.take();
        let (kernel_floor, kernel_ceiling) =
            first.as_ref().map_or((None, Stamp::ZERO), |it| (it.kernel_floor, it.kernel_ceiling));
        let first_copy = Some(first.map_or(range.start..range.start, |first| first.range));
        let (trailer, profile, prompt) = ("\n".into(), None, String::new());
        progress.output =
            Some(Output { range, kernel_floor, kernel_ceiling, profile, prompt, trailer, is_held: true, first_copy });
        progress.span.end = line.end;
    });
    c.await_prompt().await?;
    c.learn_prompt(&Posix);
    Ok(())
}

/// The checksum that `_bn` prints. It covers the block's position, so a damaged index is detected too.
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
