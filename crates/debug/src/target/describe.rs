//! From a halted target to its [`Stop`].

use super::{
    Subject, Target,
    doubts::{add_doubts, add_gaps},
    firmware,
};
use crate::{
    Error, Result,
    gdb::{Gdb, Value},
    read::{
        cortex_m::{self, CortexM},
        process_stack::{ProcessStack, hidden_entry},
        risc_v, signal,
        stack::{self, EXCEPTION, Stack},
    },
    report::{Change, Frame, Reason, Stop},
};

/// So many frames with lines get their variables, before an exception and after it.
const FRAMES_WITH_VARIABLES: usize = 6;
const NO_PROCESS_STACK: &str = "The code that the exception has interrupted is on the process stack, which this server or \
                                this gdb cannot find. Its frames are not known.";

/// Which frames are wanted.
#[derive(Clone, Copy, Default)]
pub struct View {
    /// gdb's number for it. `None` is the one that has stopped.
    pub thread: Option<u64>,
    /// The level of the first.
    pub frame: Option<u32>,
}

/// Whether a stop is only the answer to an interrupt of ours.
pub(super) fn is_interruption(event: &Value) -> bool {
    let fields = (event.text("reason"), event.text("signal-name"));
    matches!(fields, (None, _) | (Some("signal-received"), Some("SIGINT" | "SIGSTOP" | "0")))
}

/// `event` says why it has stopped, unless it was just halted.
pub(crate) async fn describe(target: &mut Target, event: Option<&Value>, view: View) -> Result<Stop> {
    let mut stop = event.map(of_event).unwrap_or_default();
    if let Subject::Program(process) = &mut target.subject {
        let has_changed = process.follow_exec(&mut target.gdb, &mut target.images).await;
        let watch = target.watch.take_if(|_| has_changed);
        stop.notes.extend(watch.map(|_| "The watch has ended as the process went on to another program.".into()));
        if stop.reason == Reason::Exited {
            add_gaps(target, &mut stop);
            return Ok(stop);
        }
    }
    if let Some((watch, event)) = target.watch.as_ref().zip(event) {
        watch.explain(&mut target.gdb, event, &mut stop).await;
    }
    firmware::locate(target).await?;
    let core = CortexM::read(&mut target.gdb).await?;
    let (threads, _) = stack::threads(&mut target.gdb).await?;
    let current = threads.iter().find(|thread| thread.current).filter(|_| threads.len() > 1);
    stop.thread = current.map(|thread| format!("{} ({})", thread.id, thread.name));

    cortex_m::forbid_peripherals(&mut target.gdb, core).await?;
    let frames = add_frames(target, core, view.frame.unwrap_or(0), &mut stop).await;
    cortex_m::allow_peripherals(&mut target.gdb, core).await?;
    frames?;
    if target.is_firmware() && core.is_none() {
        risc_v::add_trap(&mut target.gdb, &mut stop, view.frame.unwrap_or(0)).await?;
    }
    if view.frame.is_none_or(|level| level == 0) {
        add_cause(target, core, view.thread.is_none(), &mut stop).await?;
    }
    if core.is_some() {
        let entries = stop.frames.iter_mut().filter(|frame| is_exception(frame));
        entries.for_each(|frame| frame.place.function = Some("<exception>".into()));
    }
    for place in stop.frames.iter_mut().map(|frame| &mut frame.place).filter(|place| place.line.is_none()) {
        let own = target.images.iter().find_map(|image| image.elf.aliases.get(place.function.as_ref()?));
        place.function = own.cloned().or(place.function.take());
    }
    add_doubts(target, &mut stop).await?;
    add_gaps(target, &mut stop);
    Ok(stop)
}

fn of_event(event: &Value) -> Stop {
    let text = |name| event.text(name).map(String::from);
    let signal = text("signal-name").filter(|_| !is_interruption(event));
    let reason = match event.text("reason").unwrap_or_default() {
        "breakpoint-hit" | "location-reached" => Reason::Breakpoint,
        "end-stepping-range" => Reason::Stepped,
        "function-finished" => Reason::Finished,
        reason if reason.contains("watchpoint") => Reason::Watchpoint,
        reason if reason.starts_with("exited") => Reason::Exited,
        _ if signal.is_some() => Reason::Signal,
        _ => Reason::Halted,
    };
    let change = || {
        let expression = event.get("wpt").text("exp")?.trim_start_matches("-location ").into();
        Some(Change {
            expression,
            old: event.get("value").text("old")?.into(),
            new: event.get("value").text("new")?.into(),
            offset_bytes: None,
        })
    };
    // MI gives it in octal.
    let exit_code = event.text("exit-code").and_then(|code| i32::from_str_radix(code, 8).ok());
    let exit_code = exit_code.or((event.text("reason") == Some("exited-normally")).then_some(0));
    Stop { reason, signal, exit_code, watch: change(), returned: text("return-value"), ..Stop::default() }
}

fn is_exception(frame: &Frame) -> bool {
    frame.place.function.as_deref() == Some(EXCEPTION)
}

/// Shows gdb the frames beneath `entry`, if that can be done.
pub(super) async fn enter_process_stack(target: &mut Target, entry: &Frame) -> Result<Option<ProcessStack>> {
    match firmware::is_qemu(&mut target.gdb).await {
        true => ProcessStack::enter(&mut target.gdb, &target.images, entry).await,
        false => Ok(None),
    }
}

async fn add_frames(target: &mut Target, core: Option<CortexM>, first: u32, stop: &mut Stop) -> Result<()> {
    let entry = hidden_entry(&mut target.gdb, core).await?;
    let last_known = entry.as_ref().map_or(u32::MAX, |entry| entry.levels.start);
    if first <= last_known {
        let Stack { frames, next } = with_variables(&mut target.gdb, first, last_known).await?;
        (stop.frames, stop.next_frame) = (frames, next.filter(|_| entry.is_none()));
    }
    let Some(entry) = entry else { return Ok(()) };
    let Some(view) = enter_process_stack(target, &entry).await? else {
        stop.notes.push(NO_PROCESS_STACK.into());
        return Ok(());
    };
    let shift = view.shift;
    let beneath = with_variables(&mut target.gdb, first.max(last_known + 1) - shift, u32::MAX).await;
    view.leave(&mut target.gdb).await?;
    let Stack { frames, next } = beneath?;
    stop.frames.extend(frames.into_iter().map(|frame| Frame { level: frame.level.map(|it| it + shift), ..frame }));
    stop.next_frame = next.map(|level| level + shift);
    Ok(())
}

async fn with_variables(gdb: &mut Gdb, first: u32, last: u32) -> Result<Stack> {
    let missing =
        |error| if first > 0 { Error { message: format!("there is no frame {first}"), ..error } } else { error };
    let mut stack = stack::frames(gdb, first).await.map_err(missing)?;
    stack.frames.retain(|frame| frame.levels.start <= last);
    cortex_m::add_null_caller(gdb, &mut stack.frames).await?;
    for frame in &mut stack.frames {
        stack::add_offset(gdb, frame).await;
    }
    for part in stack.frames.split_mut(is_exception).take(2) {
        for frame in part.iter_mut().filter(|frame| frame.place.line.is_some()).take(FRAMES_WITH_VARIABLES) {
            stack::add_variables(gdb, frame).await?;
        }
    }
    Ok(stack)
}

/// Adds the fault, or for a watchpoint the line that has written.
async fn add_cause(target: &mut Target, core: Option<CortexM>, is_own_thread: bool, stop: &mut Stop) -> Result<()> {
    let gdb = &mut target.gdb;
    if let (Reason::Watchpoint, Some(first)) = (stop.reason, stop.frames.first_mut()) {
        // The target stops after the write, and the next instruction may be another line's.
        let writer = stack::place_of(gdb, first.address.saturating_sub(1)).await?.place;
        (first.place.file, first.place.line) = (writer.file, writer.line);
    }
    match (&target.subject, core) {
        (Subject::Firmware(_), Some(core)) => {
            stop.fault = core.fault(gdb).await;
            let beneath = stop.frames.iter().position(is_exception).map(|at| at + 1);
            stop.faulting_frame = beneath.filter(|at| stop.fault.is_some() && *at < stop.frames.len());
            if stop.fault.is_some() && stop.faulting_frame.is_none() && !stop.notes.contains(&NO_PROCESS_STACK.into()) {
                let sp = gdb.number("(unsigned)$sp").await.unwrap_or_default();
                stop.notes.push(format!(
                    "The handler's frames do not lead back to the code that has faulted, as after a stack overflow. \
                     The stack pointer is {sp:#010x}."
                ));
            }
            if let Some((name, is_unhandled)) = core.interrupt(gdb).await {
                stop.notes
                    .extend(is_unhandled.then(|| format!("{name} has no handler of its own, but the hard fault's.")));
                stop.interrupt = Some(name);
            }
        }
        (Subject::Core(core), _) => (stop.reason, stop.signal) = (Reason::Core, core.signal.clone()),
        _ => {}
    }
    stop.signal.take_if(|_| !is_own_thread);
    if let Some(name) = stop.signal.as_ref().filter(|_| stop.fault.is_none()) {
        stop.fault = signal::fault(gdb, name).await;
    }
    let is_firmware = matches!(target.subject, Subject::Firmware(_));
    if is_firmware
        && stop.fault.is_some()
        && matches!(stop.reason, Reason::Halted | Reason::Breakpoint | Reason::Signal)
    {
        stop.reason = Reason::Fault;
    }
    Ok(())
}
