//! Bytes to lines, with the kernel's lines lifted out of whatever they interrupted.
//!
//! A line is decoded only as a whole, after the lifting. So it makes no difference where a read
//! ended or a kernel line landed: inside a word, a character or an escape sequence.

use std::sync::Arc;

use encoding_rs::Encoding;

use crate::{
    Cursor, Log, LogForm, Row, Stamp,
    kernel_line::KernelLines,
    log_line::{ErasedRow, find_log, find_wipe},
    row::{open_escape, row_jump},
    wrap::{AfterNewline, MAX_REDRAW_BYTES, MAX_ROW_BYTES, MIN_COLS},
};

/// A longer line comes in pieces, which bounds memory and the cost of looking at its unfinished end.
const MAX_LINE: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub start: Cursor,
    pub end: Cursor,
    pub text: String,
    pub kind: LineKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// Ended by a newline, or by a jump to the start of a row: that is how Windows passes blank lines.
    Whole,
    /// The next piece continues it.
    Piece,
    Kernel(Stamp),
    /// A firmware's log line.
    Log,
}

impl Line {
    /// Whether it is a kernel's or a firmware's log line, which was lifted out of the others.
    pub fn is_kernel(&self) -> bool {
        matches!(self.kind, LineKind::Kernel(_) | LineKind::Log)
    }

    /// What follows its text: nothing, if the line goes on.
    pub fn newline(&self) -> &'static str {
        if self.kind == LineKind::Piece { "" } else { "\n" }
    }
}

/// What follows the last complete line.
pub struct Rest {
    /// Its `end` is where a later reader should go on: before half a character or kernel line.
    pub line: Line,
    /// A kernel line that has begun and not ended.
    pub kernel: Option<String>,
}

/// What a line's text is, where the line has returns or escape sequences.
#[derive(Clone, Copy)]
enum Form {
    Shown,
    Verbatim,
    Parted,
}

/// Takes bytes with [`push`](Self::push), and yields the lines that they complete.
///
/// No line waits for what follows it. So if a push ends at a newline that turns out to be Windows'
/// way to wrap, the line comes again when it is complete, with the same `start`.
pub struct Transcript {
    encoding: &'static Encoding,
    form: Form,
    kernel: KernelLines,
    log_form: Option<Arc<dyn LogForm>>,
    erased: Option<ErasedRow>,
    /// Pushed bytes, of which the first `taken` have been looked at.
    input: Vec<u8>,
    taken: usize,
    /// The unfinished line, which starts at `start` and may have had kernel lines cut out of it.
    line: Vec<u8>,
    start: Cursor,
    /// How many bytes at the end of `line` follow the last such cut, and so end at `at`.
    unbroken: usize,
    at: Cursor,
    /// The bytes since the last newline are `lead`, which lies before the transcript's start, and then `line` from
    /// `row_start` on.
    lead: Vec<u8>,
    row_start: usize,
    /// Those fields as they were at the last newline, while that may still turn out to be a wrap.
    ended: Option<Ended>,
    min_wrap_cols: usize,
}

struct Ended {
    line: Vec<u8>,
    start: Cursor,
    row: Vec<u8>,
}

impl Transcript {
    /// `start` is the cursor of the first byte to be pushed.
    pub fn new(encoding: &'static Encoding, start: Cursor) -> Self {
        Self {
            encoding,
            form: Form::Shown,
            kernel: KernelLines::between(None, Stamp::MAX),
            log_form: None,
            erased: None,
            input: Vec::new(),
            taken: 0,
            line: Vec::new(),
            start,
            unbroken: 0,
            at: start,
            lead: Vec::new(),
            row_start: 0,
            ended: None,
            min_wrap_cols: MIN_COLS,
        }
    }

    /// For a screen that may be narrower than any usual one.
    pub fn on_screen_of(self, cols: u16) -> Self {
        Self { min_wrap_cols: self.min_wrap_cols.min(cols.into()), ..self }
    }

    /// For bytes that are known to be a program's own, and no console's rendering.
    pub fn without_wraps(self) -> Self {
        Self { min_wrap_cols: usize::MAX, ..self }
    }

    /// Looks at what `log` holds before the start, which may lie in a line that is being wrapped.
    pub fn within(self, log: &Log) -> Self {
        let (_, before) = log.read(self.start.saturating_sub(MAX_ROW_BYTES as Cursor)..self.start);
        let row_start = |end| memchr::memrchr(b'\n', &before[..end]).map_or(0, |newline| newline + 1);
        let lead = row_start(before.len());
        let ended = lead.checked_sub(1).filter(|_| matches!(AfterNewline::of(&before[lead..]), AfterNewline::Unknown));
        let ended =
            ended.map(|end| Ended { line: Vec::new(), start: self.start, row: before[row_start(end)..end].into() });
        Self { lead: before[lead..].into(), ended, ..self }
    }

    /// For a start that lies behind `prompt` on its row, where a firmware's log lines are told by that.
    pub fn behind(self, prompt: &str) -> Self {
        Self { line: prompt.into(), ..self }
    }

    /// Leaves returns and escape sequences in all lines but the kernel's, for a [`Page`](crate::Page).
    pub fn verbatim(self) -> Self {
        Self { form: Form::Verbatim, ..self }
    }

    /// Lets no return overwrite anything: a line's text has a newline in place of each.
    pub fn parted(self) -> Self {
        Self { form: Form::Parted, ..self }
    }

    /// From here on, a line stamped at or after `floor` is the kernel's. `None` lifts nothing.
    ///
    /// Above zero, a line that was lifted once is not lifted again: the kernel does not repeat itself.
    pub fn lift_kernel_lines(&mut self, floor: Option<Stamp>) {
        self.kernel.floor = floor;
    }

    /// A line stamped after `ceiling` is not the kernel's, whose clock has not come that far.
    pub fn lift_up_to(&mut self, ceiling: Stamp) {
        self.kernel.ceiling = ceiling;
    }

    /// From here on, lines of this form are lifted as the kernel's are.
    pub fn lift_log_lines(&mut self, form: Option<Arc<dyn LogForm>>) {
        self.erased.take_if(|_| form.is_none());
        self.log_form = form;
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.input.drain(..self.taken);
        self.taken = 0;
        self.input.extend_from_slice(bytes);
    }

    /// Goes on at `cursor`, after a gap.
    pub fn skip_to(&mut self, cursor: Cursor) {
        let (form, log_form, min_wrap_cols) = (self.form, self.log_form.take(), self.min_wrap_cols);
        let kernel = KernelLines::between(self.kernel.floor, self.kernel.ceiling);
        *self = Self { form, kernel, log_form, min_wrap_cols, ..Self::new(self.encoding, cursor) };
    }

    /// The cursor of the next byte to be pushed.
    pub fn end(&self) -> Cursor {
        self.at + (self.input.len() - self.taken) as Cursor
    }

    /// Where the unfinished line starts, and how many of its bytes are not the kernel's.
    pub fn unfinished_extent(&self) -> (Cursor, usize) {
        (self.start, self.own_bytes().len())
    }

    /// The unfinished line, such as a prompt, on a terminal `cols` wide.
    pub fn unfinished(&self, cols: usize) -> Row {
        Row::fold(&self.decode(self.own_bytes()), Some(cols))
    }

    /// The unfinished line with a `[` or `[12.` at its end taken as text, not as a kernel line's start.
    pub fn unfinished_verbatim(&self, cols: usize) -> Row {
        Row::fold(&self.decode(&self.line), Some(cols))
    }

    pub fn rest(&self) -> Rest {
        let own = self.own_length();
        let held = (self.line.len() - self.whole_length(own)).min(self.unbroken);
        let text =
            self.text(self.erased.as_ref().map_or(&self.line[..own.min(self.line.len() - held)], |row| &row.bytes));
        let line = Line { start: self.start, end: self.at - held as Cursor, text, kind: LineKind::Piece };
        let lifted_at = self.kernel.starts(&self.line).next().map(|(at, _)| at).or_else(|| self.log_line_at(false));
        let kernel = lifted_at.map(|at| Row::text(&self.decode(&self.line[at..])));
        Rest { line, kernel }
    }

    fn decode<'a>(&self, bytes: &'a [u8]) -> std::borrow::Cow<'a, str> {
        self.encoding.decode_without_bom_handling(bytes).0
    }

    fn text(&self, bytes: &[u8]) -> String {
        match self.form {
            Form::Shown => Row::text(&self.decode(bytes)),
            Form::Verbatim => self.decode(bytes).into_owned(),
            Form::Parted => Row::parts(&self.decode(bytes)),
        }
    }

    fn own_length(&self) -> usize {
        let length = self.kernel.length_before(&self.line);
        match self.log_form.as_deref() {
            None => length,
            Some(_) if self.erased.is_some() => 0,
            Some(form) => {
                let (log, wipe) = (find_log(form, &self.line, false), find_wipe(form, &self.line));
                log.map(|log| log.at).into_iter().chain(wipe.map(|wipe| wipe.start)).fold(length, usize::min)
            }
        }
    }

    fn own_bytes(&self) -> &[u8] {
        self.erased.as_ref().map_or_else(|| &self.line[..self.own_length()], |row| &row.bytes)
    }

    /// Where a firmware's log line has surely begun in the unfinished line.
    fn log_line_at(&self, has_ended: bool) -> Option<usize> {
        let found = find_log(self.log_form.as_deref()?, &self.line, has_ended).filter(|log| log.is_sure);
        // All that comes between the erasing of a prompt and its return is the log's, whatever its form.
        if self.erased.is_some() && has_ended { Some(0) } else { found.map(|log| log.at) }
    }

    /// Takes the erasing of a prompt's row out of the unfinished line, and notices its return.
    fn follow_redraw(&mut self, has_ended: bool) {
        let Some(form) = self.log_form.as_deref() else { return };
        while let Some((start, end)) = find_wipe(form, &self.line).and_then(|wipe| Some((wipe.start, wipe.end?))) {
            self.erased = Some(ErasedRow { bytes: self.line[..start].into(), lines_since: 0 });
            self.line.drain(..end);
            (self.unbroken, self.row_start) = (self.unbroken.min(self.line.len()), 0);
        }
        self.erased
            .take_if(|row| row.lines_since == ErasedRow::MAX_LINES || row.is_replaced_by(form, &self.line, has_ended));
    }

    /// How much of the line's first `length` bytes is left without half an escape or character.
    fn whole_length(&self, length: usize) -> usize {
        let length = open_escape(&self.line[..length]).unwrap_or(length);
        let ends_whole = |end: &usize| !self.decode(&self.line[..*end]).ends_with(char::REPLACEMENT_CHARACTER);
        (length.saturating_sub(3)..=length).rev().find(ends_whole).unwrap_or(length)
    }

    fn lift(&mut self) -> Option<Line> {
        let kernel = self.kernel.find_new(&self.line).map(|(at, stamp)| (at, LineKind::Kernel(stamp)));
        let log = self.log_line_at(true).map(|at| (at, LineKind::Log));
        let (at, kind) = log.into_iter().chain(kernel).min_by_key(|(at, _)| *at)?;
        if kind != LineKind::Log {
            self.kernel.remember(&self.line[at..]);
        }
        let start = self.at - 1 - (self.line.len() - at) as Cursor;
        let text = Row::text(&self.decode(&self.line[at..]));
        self.line.truncate(at);
        self.row_start = self.row_start.min(at);
        self.unbroken = 0;
        match &mut self.erased {
            Some(row) => row.lines_since += 1,
            None if self.line.is_empty() => self.start = self.at,
            None => {}
        }
        Some(Line { start, end: self.at, text, kind })
    }

    /// Whether the newline that was just taken is a wrap, in which case the line goes on.
    fn passes_wrap(&mut self) -> bool {
        let sequel = AfterNewline::of(&self.input[self.taken..]);
        if matches!(sequel, AfterNewline::Other) || self.kernel.starts(&self.line).next().is_some() {
            return false;
        }
        let row = [&self.lead, &self.line[self.row_start..]].concat();
        match sequel {
            AfterNewline::Redraw(redraw) if redraw.cols >= self.min_wrap_cols && redraw.repeats_end_of(&row) => {
                self.go_on_after(redraw.length);
                return true;
            }
            AfterNewline::Unknown => self.ended = Some(Ended { line: self.line.clone(), start: self.start, row }),
            _ => {}
        }
        false
    }

    /// Takes up the line that the last newline has ended, if that now turns out to have been a wrap.
    fn reopen_if_wrapped(&mut self) {
        let Some(ended) = self.ended.take() else { return };
        let input = &self.input[self.taken..];
        let sequel = [&self.lead, &self.line, &input[..input.len().min(MAX_REDRAW_BYTES)]].concat();
        match AfterNewline::of(&sequel) {
            AfterNewline::Redraw(redraw) if redraw.cols >= self.min_wrap_cols && redraw.repeats_end_of(&ended.row) => {
                let length = redraw.length.saturating_sub(self.lead.len() + self.line.len());
                (self.line, self.start) = (ended.line, ended.start);
                self.go_on_after(length);
            }
            AfterNewline::Unknown => self.ended = Some(ended),
            _ => {}
        }
    }

    /// Continues the line after `length` more bytes, which are the rest of a wrap.
    fn go_on_after(&mut self, length: usize) {
        self.line.pop_if(|byte| *byte == b'\r');
        self.lead.clear();
        (self.row_start, self.unbroken) = (self.line.len(), 0);
        self.taken += length;
        self.at += length as Cursor;
    }

    /// Gives the first `length` bytes of the unfinished line as a line.
    fn cut(&mut self, length: usize, kind: LineKind) -> Line {
        let text = self.text(&self.line[..length]);
        self.erased = None;
        // A row this long cannot be one that Windows has wrapped.
        if kind == LineKind::Whole || self.lead.len() > MAX_ROW_BYTES {
            self.lead.clear();
        }
        if kind == LineKind::Piece {
            self.lead.extend_from_slice(&self.line[self.row_start.min(length)..length]);
        }
        self.row_start = self.row_start.saturating_sub(length);
        self.line.drain(..length);
        self.unbroken = self.unbroken.min(self.line.len());
        let end = self.at - self.line.len() as Cursor;
        Line { start: std::mem::replace(&mut self.start, end), end, text, kind }
    }
}

impl Iterator for Transcript {
    type Item = Line;

    /// The next complete line. After `None`, more may come once more has been pushed.
    fn next(&mut self) -> Option<Line> {
        self.reopen_if_wrapped();
        let newline = loop {
            let input = &self.input[self.taken..];
            let input = &input[..input.len().min(MAX_LINE - self.line.len())];
            let newline = memchr::memchr(b'\n', input);
            let text = &input[..newline.unwrap_or(input.len())];
            let jump = row_jump(&self.line, text);
            let text = jump.map_or(text, |end| &text[..=end]);
            self.line.extend_from_slice(text);
            self.unbroken += text.len();
            let taken = text.len() + usize::from(newline.is_some() && jump.is_none());
            self.taken += taken;
            self.at += taken as Cursor;
            match (jump, newline) {
                (None, Some(_)) if self.passes_wrap() => continue,
                (None, _) => break newline,
                (Some(_), _) => {}
            }
            self.line.truncate(memchr::memrchr(0x1b, &self.line).unwrap_or_default());
            let line = self.cut(self.line.len(), LineKind::Whole);
            if !Row::text(&line.text).trim().is_empty() {
                return Some(line);
            }
        };
        self.follow_redraw(newline.is_some());
        if newline.is_some() {
            return Some(self.lift().unwrap_or_else(|| self.cut(self.line.len(), LineKind::Whole)));
        }
        (self.line.len() == MAX_LINE).then(|| {
            let whole = self.whole_length(self.own_length());
            self.cut(if whole < MAX_LINE / 2 { MAX_LINE } else { whole }, LineKind::Piece)
        })
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::{GBK, UTF_8};

    use super::*;

    const KERNEL: &str = "[   12.000500] usb 1-1: new device";

    fn lines<'a>(transcript: &mut Transcript, pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<Line> {
        let mut lines = Vec::new();
        for piece in pieces {
            transcript.push(piece);
            lines.extend(&mut *transcript);
        }
        lines
    }

    fn lifting(floor: Stamp) -> Transcript {
        let mut transcript = Transcript::new(UTF_8, 0);
        transcript.lift_kernel_lines(Some(floor));
        transcript
    }

    fn texts(lines: &[Line], kernel: bool) -> Vec<&str> {
        lines.iter().filter(|line| line.is_kernel() == kernel).map(|line| line.text.as_str()).collect()
    }

    #[test]
    fn a_kernel_line_is_lifted_from_any_byte_at_any_read_size() {
        let output = "\x1b[32m温度 [ok]\x1b[0m\r\nnext\r\n".as_bytes();
        for at in 0..=output.len() {
            let bytes = [&output[..at], KERNEL.as_bytes(), b"\r\n", &output[at..]].concat();
            for size in [1, 2, 3, 7, bytes.len()] {
                let lines = lines(&mut lifting(Stamp::ZERO), bytes.chunks(size));
                assert_eq!(texts(&lines, false), ["温度 [ok]", "next"], "at {at}, by {size}");
                assert_eq!(texts(&lines, true), [KERNEL]);
            }
        }
    }

    #[test]
    fn old_and_repeated_kernel_lines_are_output() {
        let old = "[    1.000000] old";
        let bytes = format!("{KERNEL}\r\n{old}\r\n{KERNEL}\r\n");
        let lines = lines(&mut lifting(Stamp::from_micros(10_000_000)), [bytes.as_bytes()]);
        assert_eq!((texts(&lines, true), texts(&lines, false)), (vec![KERNEL], vec![old, KERNEL]));
    }

    #[test]
    fn stamps_that_this_kernel_cannot_have_printed_are_output() {
        let own = ["[1767139200.123456] 64 bytes", "a [   99.000000] later", "b [12.000500] unpadded"];
        let mut transcript = lifting(Stamp::from_micros(10_000_000));
        transcript.lift_up_to(Stamp::from_micros(20_000_000));
        let lines = lines(&mut transcript, [format!("{}\r\n{KERNEL}\r\n", own.join("\r\n")).as_bytes()]);
        assert_eq!((texts(&lines, true), texts(&lines, false)), (vec![KERNEL], own.to_vec()));
    }

    #[test]
    fn a_marker_survives_a_line_that_seems_old() {
        let lines = lines(&mut lifting(Stamp::MAX), [format!("@b{KERNEL}\r\nh00ff00=0.\r\n").as_bytes()]);
        assert_eq!((texts(&lines, true), texts(&lines, false)), (vec![KERNEL], vec!["@bh00ff00=0."]));
    }

    #[test]
    fn a_prompt_survives_the_kernel_lines_after_it() {
        let mut transcript = lifting(Stamp::ZERO);
        lines(&mut transcript, [format!("board login: {KERNEL}\r\n[   12.1").as_bytes()]);
        assert_eq!(transcript.unfinished(80).left, "board login: ");
    }

    #[test]
    fn a_reader_that_stops_anywhere_and_resumes_misses_nothing() {
        let bytes = format!("a\x1b[1m温{KERNEL}\r\nb\r\n").into_bytes();
        for stop in 0..bytes.len() - 2 {
            let mut first = lifting(Stamp::ZERO);
            let mut all = lines(&mut first, [&bytes[..stop]]);
            all.push(first.rest().line);
            all.extend(lines(&mut lifting(Stamp::ZERO), [&bytes[first.rest().line.end as usize..]]));
            assert_eq!((texts(&all, false).concat(), texts(&all, true)), ("a温b".into(), vec![KERNEL]));
        }
    }

    #[test]
    fn a_jump_to_the_start_of_a_row_ends_a_line() {
        let bytes = b"\x1b[2J\x1b[HHi\x1b[4;1Hone\x1b[4;11Htwo\r\n\x1b[7;1H1;1H\x1b[9HC:\\>";
        for size in [1, 2, bytes.len()] {
            let mut transcript = lifting(Stamp::ZERO);
            assert_eq!(texts(&lines(&mut transcript, bytes.chunks(size)), false), ["Hi", "one two", "1;1H"]);
            assert_eq!(transcript.unfinished(80).left, r"C:\>");
        }
    }

    #[test]
    fn an_endless_line_comes_in_pieces_of_whole_characters() {
        let text = format!("x{}", "温度".repeat(20_000));
        for encoding in [UTF_8, GBK] {
            let bytes = encoding.encode(&text).0;
            let lines = lines(&mut Transcript::new(encoding, 0), [&bytes, &b"\n"[..]]);
            assert!(lines.len() > 4);
            assert!(texts(&lines, false).concat() == text, "{encoding:?}");
        }
    }
}
