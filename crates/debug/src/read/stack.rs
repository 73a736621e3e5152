//! Frames and their variables.

use boardhand_triage::{self as triage, InlinedCall};

use crate::{
    Result,
    gdb::{Gdb, MAX_VALUE, Value},
    report::{Frame, Thread, Variable},
};

/// What gdb calls the frame that an exception or a signal has pushed.
pub(crate) const EXCEPTION: &str = "<signal handler called>";

/// Each frame takes a probe several reads.
const MAX_LEVELS: u32 = 64;
const MAX_THREADS: usize = 40;
const THREAD_LEVELS: u32 = 8;
const THREAD_FRAMES: usize = 5;

#[derive(Default)]
pub(crate) struct Stack {
    pub(crate) frames: Vec<Frame>,
    /// The first level that has not been read.
    pub(crate) next: Option<u32>,
}

/// The selected thread's frames from `first` on, without their variables.
pub(crate) async fn frames(gdb: &mut Gdb, first: u32) -> Result<Stack> {
    list(gdb, first, MAX_LEVELS).await
}

async fn list(gdb: &mut Gdb, first: u32, count: u32) -> Result<Stack> {
    let end = first.saturating_add(count);
    let listed = gdb.run(&format!("-stack-list-frames {first} {end}")).await?;
    let mut levels = Vec::from_iter(listed.get("stack").items().map(frame));
    let next = levels.pop_if(|last| last.level == Some(end)).map(|_| end);
    Ok(Stack { frames: fold_repeats(fold_inlined(levels)), next })
}

/// From a frame or a breakpoint.
fn frame(fields: &Value) -> Frame {
    let (address, level) = (fields.number("addr").unwrap_or_default(), fields.number("level").map(|it| it as u32));
    let mut place = triage::Frame::default();
    place.address = Some(format!("{address:#010x}"));
    place.function = fields.text("func").filter(|name| *name != "??").map(Into::into);
    place.module = fields.text("from").and_then(|path| path.rsplit(['/', '\\']).next()).map(Into::into);
    place.file = fields.text("fullname").or(fields.text("file")).map(Into::into);
    place.line = fields.number("line").map(|line| line as u32);
    Frame { level, place, address, levels: level.map_or(0..0, |level| level..level + 1), ..Frame::default() }
}

/// gdb gives an inlined call a frame with its caller's address. Recursion repeats an address too, but also a name.
fn fold_inlined(levels: Vec<Frame>) -> Vec<Frame> {
    let mut frames = Vec::<Frame>::new();
    for caller in levels {
        let is_inlined = |last: &&mut Frame| {
            let innermost = last.place.inlined.as_ref().or(last.place.function.as_ref());
            last.address == caller.address && last.place.line.is_some() && innermost != caller.place.function.as_ref()
        };
        let Some(Frame { place, levels, .. }) = frames.last_mut().filter(is_inlined) else {
            frames.push(caller);
            continue;
        };
        let triage::Frame { function, file, line, .. } = caller.place;
        let inner = std::mem::replace(&mut place.function, function.clone());
        place.inlined = place.inlined.take().or(inner);
        place.inlined_at.push(InlinedCall { function, file, line });
        levels.end = caller.levels.end;
    }
    frames
}

fn fold_repeats(mut frames: Vec<Frame>) -> Vec<Frame> {
    frames.dedup_by(|next, first| {
        let is_repeat = next.place == first.place;
        first.repeats = if is_repeat { Some(first.repeats.unwrap_or(1) + 1) } else { first.repeats };
        is_repeat
    });
    frames
}

/// The function and the line of any address, as a frame that gdb has no number for.
pub(crate) async fn place_of(gdb: &mut Gdb, address: u64) -> Result<Frame> {
    // A disabled breakpoint never reaches the target, and is the one thing that MI tells an address's place for.
    let made = gdb.run(&format!("-break-insert -d *{address:#x}")).await?;
    let fields = made.get("bkpt");
    gdb.run(&format!("-break-delete {}", fields.text("number").unwrap_or_default())).await?;
    let mut frame = frame(fields);
    let symbol = fields.text("at").and_then(|at| at.trim_matches(['<', '>']).split('+').next());
    frame.place.function = frame.place.function.or(symbol.map(Into::into));
    Ok(frame)
}

/// For code with no lines. gdb names any address after the symbol before it, and the offset shows how far that is.
pub(crate) async fn add_offset(gdb: &mut Gdb, frame: &mut Frame) {
    if frame.place.function.as_ref().is_some_and(|name| name != EXCEPTION) && frame.place.line.is_none() {
        let said = gdb.console(&format!("info symbol {:#x}", frame.address)).await.unwrap_or_default();
        frame.place.offset_bytes =
            said.split_once(" in section").and_then(|(symbol, _)| symbol.rsplit_once(" + ")?.1.parse().ok());
    }
}

/// Adds the variables of `frame`, and of the calls that are inlined into it.
pub(crate) async fn add_variables(gdb: &mut Gdb, frame: &mut Frame) -> Result<()> {
    gdb.prefer("max-value-size 1024").await;
    for level in frame.levels.clone() {
        gdb.run(&format!("-stack-select-frame {level}")).await?;
        let Ok(listed) = gdb.run("-stack-list-variables --all-values").await else { continue };
        for fields in listed.get("variables").items() {
            let [name, value] = ["name", "value"].map(|name| fields.text(name).unwrap_or_default());
            let is_argument = fields.text("arg").is_some() && level + 1 == frame.levels.end;
            let list = if is_argument { &mut frame.arguments } else { &mut frame.locals };
            list.push(Variable { name: name.into(), value: plain(value) });
        }
    }
    gdb.prefer(MAX_VALUE).await;
    gdb.run("-stack-select-frame 0").await.map(drop)
}

/// A register as a frame has it.
pub(super) async fn register_in(gdb: &mut Gdb, frame: &Frame, name: &str) -> Result<Option<u64>> {
    gdb.run(&format!("-stack-select-frame {}", frame.levels.start)).await?;
    let value = gdb.number(&format!("(unsigned long)${name}")).await;
    gdb.run("-stack-select-frame 0").await.map(|_| value)
}

/// The pc and the stack pointer after the return of the function that has `address` in its frame, if one has.
pub(crate) async fn return_of_owner(gdb: &mut Gdb, address: u64) -> Result<Option<(u64, u64)>> {
    for (index, frame) in frames(gdb, 0).await?.frames.iter().enumerate() {
        // Beneath an exception there may be another stack, and a recursion's frames are folded.
        let is_plain = frame.place.function.as_deref() != Some(EXCEPTION) && frame.repeats.is_none();
        let Some(sp) = register_in(gdb, frame, "sp").await?.filter(|_| is_plain) else { break };
        if address < sp {
            return Ok((index > 0).then_some((frame.address, sp)));
        }
    }
    Ok(None)
}

/// Shortens gdb's words for what it was told not to read.
fn plain(value: &str) -> String {
    let size =
        value.split_once("requires ").and_then(|(_, rest)| rest.split_once(", which is more than max-value-size"));
    match (size, value.split_once(" <error: Cannot access memory")) {
        (Some((size, _)), _) => format!("<{size}>"),
        (_, Some((pointer, rest))) if rest.ends_with('>') && !pointer.contains([' ', '{']) => pointer.into(),
        _ => value.into(),
    }
}

/// The threads with no frames yet, and how many more there are.
pub(crate) async fn threads(gdb: &mut Gdb) -> Result<(Vec<Thread>, usize)> {
    let listed = gdb.run("-thread-info").await?;
    let thread = |fields: &Value| {
        let names = [fields.text("name").or(fields.text("target-id")), fields.text("details")];
        let id = fields.number("id")?;
        let name = Vec::from_iter(names.into_iter().flatten()).join(", ");
        Some(Thread { id, name, current: listed.number("current-thread-id") == Some(id), frames: Vec::new() })
    };
    let mut threads = Vec::from_iter(listed.get("threads").items().filter_map(thread));
    let (total, mut others) = (threads.len(), 0..MAX_THREADS - 1);
    threads.retain(|thread| thread.current || others.next().is_some());
    let more = total - threads.len();
    Ok((threads, more))
}

/// Selects each thread in turn.
pub(crate) async fn add_innermost_frames(gdb: &mut Gdb, threads: &mut [Thread]) -> Result<()> {
    for thread in threads {
        gdb.run(&format!("-thread-select {}", thread.id)).await?;
        thread.frames = list(gdb, 0, THREAD_LEVELS).await.unwrap_or_default().frames;
        thread.frames.truncate(THREAD_FRAMES);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inlined_calls_fold_into_their_caller_and_recursion_into_a_count() {
        let level = |(level, (address, function)): (u32, (u64, &str))| {
            let mut frame = Frame { level: Some(level), levels: level..level + 1, address, ..Frame::default() };
            (frame.place.function, frame.place.line) = (Some(function.into()), Some(1));
            frame
        };
        let levels = [(8, "a"), (8, "b"), (8, "c"), (20, "in"), (20, "r"), (20, "in"), (20, "r"), (32, "s"), (32, "s")];
        let frames = fold_repeats(fold_inlined((0..).zip(levels).map(level).collect()));
        let summary =
            |it: &Frame| format!("{:?} {:?} {:?} {:?}", it.levels, it.place.function, it.place.inlined, it.repeats);
        let expected = [
            r#"0..3 Some("c") Some("a") None"#,
            r#"3..5 Some("r") Some("in") Some(2)"#,
            r#"7..8 Some("s") None Some(2)"#,
        ];
        assert_eq!(Vec::from_iter(frames.iter().map(summary)), expected);
    }
}
