//! Damaged output, through every way of reading it.

use boardhand_fuzz::{fuzz, reads};
use encoding_rs::GBK;

use crate::*;

const OUTPUT: [&str; 8] = [
    "\x1b[1;32mroot@cam\x1b[0m:~# ls\r\n温度\tb\x08 \x08c\r\n",
    "Lin[   12.000500] usb 1-1: new\r\nux\r[    3.141592][    T1] eth0: up\r\n\n@bh00[ 1.000000] x\r\nff00=0.0.\r\n",
    "a  10%\r\nb  10%\r\n\x1b[2A\x1b[Ka  90%\r\n\x1b[1B\x1b[3Fc\x1b[2E\x1b[J\r\n",
    "\x1b7\x1b[24;1HProgress\x1b8text\x1b[5D\x1b[2P\x1b[9C\x1b[4G\x1b[2K\r\n",
    "\x1b[2J\x1b[HHi\x1b[4;1Hone\x1b[4;11Htwo\x1b[9HC:\\>",
    "\x1b]0;title\x07\x1bP1$r\x1b\\\x1b(B\x1b[?1049h\x1b[?1h\x1b[6n\x1b[c\x1b[2;5r\x1b[3b\x1b[?1049l",
    "\x1b[76Cabcd\r\n\x1b[3;80Hd\x1b[76Ce温f\r\n\x1b[m\x1b[3;80Hfg\r\n",
    "e\u{301}\u{1f600} [ 12.3 [0.000000",
];

#[test]
fn lines_do_not_depend_on_where_reads_end() {
    fuzz(3000, &OUTPUT, |input, random| {
        let encoding = if random.bool() { UTF_8 } else { GBK };
        let floor = [None, Some(0), Some(5_000_000)][random.usize(..3)].map(crate::Stamp::from_micros);
        let lines = |reads: Vec<&[u8]>| {
            let (mut transcript, mut lines) = (Transcript::new(encoding, 0), Vec::new());
            transcript.lift_kernel_lines(floor);
            for read in reads {
                transcript.push(read);
                lines.extend(&mut transcript);
            }
            assert_eq!(transcript.end(), input.len() as Cursor);
            lines.push(transcript.rest().line);
            // A line that has turned out to be wrapped comes again.
            let mut starts = std::collections::HashSet::new();
            lines.reverse();
            lines.retain(|line| line.is_kernel() || starts.insert(line.start));
            (lines, transcript.unfinished(20))
        };
        let whole = lines(vec![input]);
        assert_eq!(whole, lines(reads(input, random)));
        for Line { start, end, text, .. } in whole.0 {
            assert!(start <= end && end <= input.len() as Cursor, "{start}..{end}");
            assert!(!text.contains(|char: char| char.is_control() && char != '\t'), "{text:?}");
        }
    });
}

#[test]
fn a_reply_is_plain_text_within_its_budget() {
    fuzz(3000, &OUTPUT, |input, random| {
        let (mut transcript, budget) = (Transcript::new(UTF_8, 0).verbatim(), random.usize(4..400));
        let (mut page, mut excerpt) = (Page::new(random.u16(2..90), random.u16(2..30)), Excerpt::new(budget));
        transcript.lift_kernel_lines(random.bool().then_some(crate::Stamp::ZERO));
        transcript.push(input);
        transcript.by_ref().for_each(|line| page.push(line, |line| excerpt.push(line)));
        page.push(transcript.rest().line, |line| excerpt.push(line));
        page.finish(|line| excerpt.push(line));
        let Fitted { text, omitted } = excerpt.finish();
        assert!(!text.contains(|char: char| char.is_control() && !"\t\n".contains(char)), "{text:?}");
        // The line that says what was left out is not counted.
        assert!(text.chars().count() <= budget + omitted.map_or(0, |_| 100), "{budget}: {text:?}");
        assert!(!without_escapes(&String::from_utf8_lossy(input)).contains('\x1b'));
        assert!(text_chunk(input, budget, true) <= input.len());
    });
}

#[test]
fn a_screen_keeps_its_size_and_answers_with_numbers_only() {
    fuzz(1000, &OUTPUT, |input, random| {
        let (cols, rows) = (random.u16(2..90), random.u16(2..30));
        let (mut screen, mut log) = (Screen::new(UTF_8, 80, 24), Log::new(random.usize(400..5000)));
        screen.resize(&log, cols, rows);
        for read in reads(input, random) {
            log.append(read, 0);
            screen.follow(&log, read);
            let answers = screen.take_answers();
            assert!(answers.chars().all(|char| "\x1b[?>;$0123456789Rcnty".contains(char)), "{answers:?}");
        }
        assert!(screen.snapshot(&log).lines.len() <= usize::from(rows));
        assert_eq!(log.read(0..log.end()).1, input[log.start() as usize..]);
    });
}
