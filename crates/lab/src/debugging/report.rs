//! A stop as one caller may see it.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use boardhand_api::{Error, Mask, Masked, Note, Reason, Reply};
use boardhand_config::Board;
use boardhand_debug::{
    News, Standing,
    report::{Detail, Frame, Stop},
};
use boardhand_triage::State;

use crate::{context::Context, debuggers::BoardDebugger, files, limits};

/// Gives `stop` the source line that matters and paths from the working directory, and cuts it to size. Returns it
/// with what is unsure about it.
pub(crate) fn present(cx: &Context<'_>, board: &Board, mut stop: Stop, detail: Detail) -> (Masked<Stop>, Vec<String>) {
    let (mut notes, focus, secrets) = (std::mem::take(&mut stop.notes), stop.focus(), cx.secrets());
    notes.extend(stop.frames.get_mut(focus).and_then(|frame| add_source(cx, board, frame).err()));
    let folders = [cx.caller.cwd.clone(), dunce::canonicalize(&cx.caller.cwd).unwrap_or_default()];
    for place in stop.frames.iter_mut().map(|frame| &mut frame.place) {
        for file in place.inlined_at.iter_mut().map(|call| &mut call.file).chain([&mut place.file]).flatten() {
            let below =
                folders.iter().filter(|it| it.parent().is_some()).find_map(|it| Path::new(file).strip_prefix(it).ok());
            *file = below.map_or(file.clone(), |path| path.display().to_string());
        }
    }
    // First, since a secret that is cut in two is found no more.
    stop.mask(&secrets);
    stop.fit(detail);
    (Masked::new(stop, &secrets), notes)
}

/// The file is named by the ELF file, which may have come from the board. An error is a note on it.
fn add_source(cx: &Context<'_>, board: &Board, frame: &mut Frame) -> Result<(), String> {
    let Some((path, line)) = frame.place.file.as_ref().map(PathBuf::from).zip(frame.place.line) else { return Ok(()) };
    let opened = cx.authority().files(&cx.caller.cwd, &cx.config).open_to_send(&path);
    let Ok((file, _)) = opened.map_err(|_| "The source is outside the allowed folders (`allow.paths`).")? else {
        return Ok(());
    };
    let mut bytes = Vec::new();
    let text = (&file).take(limits::FILE_BYTES as u64).read_to_end(&mut bytes).ok().map(|_| files::text(&bytes));
    frame.source = text.and_then(|text| Some(text.lines().nth(line.checked_sub(1)? as usize)?.trim().to_owned()));
    let modified = |metadata: std::io::Result<fs::Metadata>| metadata.ok()?.modified().ok();
    let built_at = board.elf.iter().filter_map(|elf| modified(fs::metadata(elf))).max();
    match built_at.is_some() && modified(file.metadata()) > built_at {
        true => Err("The source is newer than the ELF file, so the line's text may be another's.".into()),
        false => Ok(()),
    }
}

/// Puts `news` into the reply, and marks it as told. A loss is its error.
pub(super) fn tell<T>(cx: &Context<'_>, board: &Board, kept: &BoardDebugger, news: &News, reply: &mut Reply<T>) {
    kept.mark_told(cx.caller, news);
    match &news.standing {
        Standing::Stopped(stop) => {
            let stripped =
                stop.stripped.as_ref().map(|name| format!("{name} is stripped, so frames are only addresses."));
            let (stop, notes) = present(cx, board, Stop::clone(stop), cx.caller.stop_detail());
            reply.notes.extend(notes.into_iter().chain(stripped).map(Note::from));
            reply.state = reply.state.or(stop.is_live().then_some(State::Halted));
            reply.stop = Some(stop);
        }
        Standing::Lost(error) => reply.error = Some(Error::from(error.clone())),
        Standing::Idle | Standing::Running => {}
    }
}

/// Adds to any reply about `board` a stop that the caller has not heard of, or that the debugger could explain a silence.
pub(crate) fn tell_news(cx: &Context<'_>, board: &Board, reply: &mut Reply<()>) {
    let Some(settings) = &board.debug else { return };
    let kept = cx.lab.debuggers.of(&board.name);
    match kept.untold(cx.caller).filter(|_| reply.stop.is_none() && cx.caller.marks_read.job_end) {
        Some(ref news @ News { standing: Standing::Lost(ref error), .. }) => {
            kept.mark_told(cx.caller, news);
            reply.notes.push(Note::DebuggingEnded { why: error.message.clone() });
        }
        Some(news) => tell(cx, board, &kept, &news, reply),
        None => {}
    }
    let is_silence =
        |note: &Note| matches!(note, Note::Waiting(Reason::Silent | Reason::LockedUp) | Note::ConsoleSilent);
    let is_unanswered = reply.error.as_ref().is_some_and(|error| error.code.is_silence());
    if settings.connect.is_some() && reply.stop.is_none() && (is_unanswered || reply.notes.iter().any(is_silence)) {
        reply.notes.push(Note::HasDebugger);
    }
}
