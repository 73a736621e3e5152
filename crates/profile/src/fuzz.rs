//! Damaged output of firmware, under every built-in profile.

use std::sync::Arc;

use boardhand_console::{Cursor, Line, Transcript, UTF_8};
use boardhand_fuzz::{fuzz, reads};

use crate::{BUILT_IN, Profiles, Recognizer};

const OUTPUT: [&str; 6] = [
    "\x1b[1;32muart:~$ \x1b[mec\x1b[10D\x1b[J[00:00:01.250,000] <inf> app: 温\r\n\x1b[1;32muart:~$ \x1b[mecho\r\n",
    "*** Booting Zephyr OS build v3.7.0 ***\r\nNuttShell (NSH)\r\nnsh> \x1b[K[   12.004000] up\r\n\x08\x1b[K",
    "msh />li\x1b[32m[123] I/app: tick\r\n\x1b[0mnes\r\nline\r[I/app] x\r\n\n",
    "Router>sh\r\n*Mar  1 00:00:02.561: %LINK-3-UPDOWN: Interface\x08 \x08\r\nRouter>sh",
    "\x1b[06;01HShell> \x1b[06;08Ha\x1b[06;09H\x1b[07;01H\r\n\x1b[9;7Hgrub> \n\r",
    "rst:0xc (SW_CPU_RESET),boot:0x13\r\nesp> \x1b[6n\x1b[0;32mI (310) main: é\x1b[0m\r\n",
];

#[test]
fn lifted_lines_are_plain_text_from_within_the_log() {
    let profiles = Profiles::default();
    fuzz(3000, &OUTPUT, |input, random| {
        let profile = profiles.named(BUILT_IN[random.usize(..BUILT_IN.len())].0).unwrap();
        let (mut transcript, mut recognizer) = (Transcript::new(UTF_8, 0), Recognizer::default());
        transcript.lift_log_lines(Some(Arc::clone(profile) as _));
        for read in reads(input, random) {
            transcript.push(read);
            for Line { start, end, text, .. } in &mut transcript {
                assert!(start <= end && end <= input.len() as Cursor, "{start}..{end}");
                assert!(!text.contains(|char: char| char.is_control() && char != '\t'), "{text:?}");
                recognizer.line(&text);
            }
            assert!(transcript.rest().line.end <= transcript.end());
            assert!(!transcript.unfinished(20).left.contains('\x1b'));
        }
        assert_eq!(transcript.end(), input.len() as Cursor);
    });
}
