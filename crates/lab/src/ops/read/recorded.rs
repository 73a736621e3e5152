//! A link's lines from its recordings, across sessions and restarts.

use std::{collections::VecDeque, io};

use boardhand_config::{Board, LinkKind};
use boardhand_console::{Cursor, Line, LineKind, MARKER, Secrets, find_stamp, is_marker};
use boardhand_session::record::{self, Piece, Recorded};
use boardhand_triage::Boot;
use jiff::{SignedDuration, Timestamp};

use super::boot::Period;
use crate::{
    context::Context,
    report::{Lines, Pieces},
    sessions,
};

/// A recording's times are those of reads that were joined, and a file's own time is coarser than the clock.
const READ_STEP: SignedDuration = SignedDuration::from_millis(20);
const FILE_TIME_STEP: SignedDuration = SignedDuration::from_secs(2);

/// Those of one link of `board`, the oldest first.
pub(super) fn of_link(cx: &Context<'_>, board: &Board, link: LinkKind) -> io::Result<Vec<Recorded>> {
    // A session is named after its kind of link. A console has many kinds, and so takes what the others leave.
    let network = [LinkKind::Ssh, LinkKind::Telnet, LinkKind::Adb, LinkKind::Rtt];
    let link_of = |recording: &Recorded| {
        let is_kind = |link: &LinkKind| recording.name.contains(&format!("Z-{link}_"));
        board.links().filter(|link| network.contains(link)).find(is_kind).or(board.boot_link())
    };
    let mut recordings = record::recorded(&sessions::recordings_folder(cx.environment()))?;
    recordings.retain(|it| it.board.as_deref() == Some(&board.name) && link_of(it) == Some(link));
    recordings.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(recordings)
}

/// Gives `take` the lines of `period`, each with its time. Their cursors are those of the first session's log, and
/// count on through the later ones. Returns remarks about what could not be read.
pub(super) fn read(
    recordings: &[Recorded],
    period: &Period,
    secrets: &Secrets,
    mut take: impl FnMut(Line, Timestamp),
) -> Vec<String> {
    let from = period.start.as_ref().and_then(|boot| boot.timestamp);
    let is_recent = |it: &&Recorded| from.is_none_or(|from| it.last_written + FILE_TIME_STEP >= from);
    let mut opened = Vec::from_iter(recordings.iter().filter(is_recent).map(|it| (it.open(secrets), it)));
    opened.sort_by_key(|(opened, _)| opened.as_ref().ok().map(|it| it.started));
    let (mut remarks, mut heard_until) = (Vec::new(), Timestamp::MIN);
    let mut end = 0;
    for (opened, recording) in opened {
        let result = opened.and_then(|opened| {
            // Processes that share a port each record all of it.
            let (covered, base, mut title) = (heard_until, end, Some(opened.session.clone()));
            let has_begun = |boot: &Boot, line: &Line, at: Timestamp| match boot.timestamp {
                Some(time) if is_own(boot, time, &opened, recording) => line.end > boot.cursor,
                time => time.is_some_and(|time| at + READ_STEP >= time),
            };
            history(&opened, secrets, |line, at| {
                heard_until = heard_until.max(at);
                let is_within = period.start.as_ref().is_none_or(|boot| has_begun(boot, &line, at))
                    && !period.end.as_ref().is_some_and(|boot| has_begun(boot, &line, at));
                if is_within && (opened.started > covered || at > covered + READ_STEP) {
                    let (start, kind) = (line.start.saturating_add(base), LineKind::Whole);
                    end = end.max(line.end.saturating_add(base));
                    if let Some(session) = title.take() {
                        let text = format!("[boardhand: as {session} recorded it, from {at:.0}]");
                        take(Line { start, end, text, kind }, at);
                    }
                    take(Line { start, end, kind, ..line }, at);
                }
            })
        });
        remarks.extend(result.unwrap_or_else(|error| vec![error.to_string()]));
    }
    remarks
}

/// Whether `boot`, which began at `time`, has its cursor in this recording.
fn is_own(boot: &Boot, time: Timestamp, opened: &record::Opened, recording: &Recorded) -> bool {
    let is_meanwhile = opened.started <= time && time <= recording.last_written + FILE_TIME_STEP;
    opened.is_whole && is_meanwhile && boot.session.as_ref() == Some(&opened.session)
}

/// One session's lines as its log showed them: with each command as if it had been typed plainly.
fn history(
    opened: &record::Opened,
    secrets: &Secrets,
    mut take: impl FnMut(Line, Timestamp),
) -> io::Result<Vec<String>> {
    // What stands for our typing is known only after that, so it is gathered first.
    let (mut notes, mut end) = (Vec::new(), 0);
    opened.read(|_, piece| match piece {
        Piece::Received(bytes) => end += bytes.len() as Cursor,
        Piece::Lost(bytes) => end = end.saturating_add(bytes),
        Piece::Shown { back, bytes, text } => {
            notes.push((end.saturating_sub(back)..end.saturating_sub(back).saturating_add(bytes), text));
        }
        _ => {}
    })?;
    notes.sort_by_key(|(range, _)| range.start);
    let mut notes = VecDeque::from(notes);

    let mut lines = Lines::of_recording(opened.encoding, opened.size, secrets.clone());
    let (mut times, mut remarks, mut blank) = (VecDeque::new(), VecDeque::new(), None);
    let mut show = |line: Line, times: &mut VecDeque<(Cursor, Timestamp)>, remarks: &mut VecDeque<(Cursor, String)>| {
        while times.len() > 1 && times[0].0 < line.end {
            times.pop_front();
        }
        let at = times.front().map_or(opened.started, |(_, at)| *at);
        while let Some((_, text)) = remarks.pop_front_if(|(cursor, _)| *cursor < line.end) {
            take(Line { text, ..line }, at);
        }
        while notes.pop_front_if(|(range, _)| range.end < line.end).is_some() {}
        let held: Option<Line> = blank.take();
        let texts = match notes.front_mut().filter(|(range, _)| range.start < line.end) {
            Some((_, text)) => [text.take(), find_stamp(&line.text).map(|(at, _)| line.text[at.start..].into())],
            // An older recording has no notes.
            None if line.text.len() > MARKER.len() && is_marker(&line.text) => [None, None],
            // A closing marker brings a newline of its own.
            None if line.text.is_empty() => [held.map(|it| it.text), blank.replace(line.clone()).and(None)],
            None => [held.map(|it| it.text), Some(line.text.clone())],
        };
        texts.into_iter().flatten().for_each(|text| take(Line { text, ..line }, at));
    };
    let (mut end, mut pieces) = (0, Pieces::default());
    let skipped = opened.read(|at, piece| match piece {
        Piece::Received(bytes) => {
            times.push_back((end + bytes.len() as Cursor, at));
            lines.push(end, &bytes, &mut |line| _ = pieces.join(line).map(|line| show(line, &mut times, &mut remarks)));
            end += bytes.len() as Cursor;
        }
        Piece::Lost(bytes) => {
            remarks.push_back((end, format!("[boardhand: {bytes} bytes were not recorded]")));
            end = end.saturating_add(bytes);
        }
        Piece::Note(text) => remarks.push_back((end, text)),
        _ => {}
    })?;
    lines.finish(&mut |line| _ = pieces.join(line).map(|line| show(line, &mut times, &mut remarks)));
    pieces.rest().into_iter().for_each(|line| show(line, &mut times, &mut remarks));
    let at = times.back().map_or(opened.started, |(_, at)| *at);
    remarks
        .into_iter()
        .for_each(|(_, text)| take(Line { start: end, end: end.saturating_add(1), text, kind: LineKind::Whole }, at));
    Ok(skipped)
}
