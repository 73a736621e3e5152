//! Damaged crash reports and boot logs.

use std::{fs, path::Path};

use boardhand_console::{Transcript, UTF_8};
use boardhand_fuzz::{fuzz, reads};

use crate::*;

const BOOTS: [&str; 3] = [
    "U-Boot SPL 2023.01\nU-Boot 2023.01\nDRAM: 1 GiB\nHit any key to stop autoboot: 2\nStarting kernel ...\n\
     [    0.000000] Linux version 6.1\n[    1.500000] Run /sbin/init as init process\ncam login: root\n\
     # reboot\n[   99.000000] reboot: Restarting system\n",
    "[09:30:14.123] rst:0xc (RTCWDT_RTC_RESET),boot:0x13\n[23:59:59] entry 0x40080000\n[00:00:01] I (31) main: up\n",
    "*** Booting Zephyr OS build v3.5 ***\nuart:~$ \nsrc/main.c:12:5: error: no `x`\nmake[1]: *** [all] Error 2\n",
];

const TEST_REPORTS: [&str; 6] = [
    "[    1.000000] KTAP version 1\n[    1.000000] 1..1\n[    1.100000][    T1]     # Subtest: ring\n<6>    1..2\n\
     <3>    # wraps: EXPECTATION FAILED at ring.c:7\n<6>    not ok 1 wraps\n<6>    ok 2 fills # SKIP\n\
     <6># Totals: pass:0 fail:1 skip:1 total:2\n<6>not ok 1 ring\n",
    "TAP version 13\n# selftests: a: b\n# 1..2\n# ok 1 é\n# Bail out! no\nnot ok 1 - b\n  ---\n  location: 'a.js:1:2'\n  ...\n\
     not ok 2\n# Failed test at a.t line 3.\n1..2\n",
    "Running wraps...\nC:\\é\\a.c:5:wraps:FAIL: Expected 4 (1 ms)\n\n1 Tests 1 Failures 0 Ignored\nFAIL\n",
    "Unity test run 1 of 1\nTEST(a, b) PASS\nIGNORE_TEST(a, c)\nTEST(a, d)a.c:4::IGNORE\n3 Tests 0 Failures 2 Ignored\n",
    "Running TESTSUITE a\nSTART - b\n Assertion failed at a.c:3: b: no\n FAIL - b in 0.1 seconds\nTESTSUITE a failed.\n\
     SUITE FAIL - 0.00% [a]: pass = 0, fail = 1, skip = 0\n - FAIL - [a.b]\nPROJECT EXECUTION FAILED\n",
    "[==========] Running 1 test from 1 test suite.\n[ RUN      ] A.b\na.cc:1: Failure\né[  FAILED  ] A.b (0 ms)\n\
     [==========] 1 test from 1 test suite ran.\n[  PASSED  ] 0 tests.\n[  FAILED  ] 1 test, listed below:\n",
];

fn samples() -> Vec<&'static str> {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples")).unwrap();
    let mut files = Vec::from_iter(folder.map(|file| &*fs::read_to_string(file.unwrap().path()).unwrap().leak()));
    files.sort_unstable();
    files.into_iter().flat_map(|file| file.split("\n>> ")).chain(BOOTS).collect()
}

#[test]
fn a_saved_logs_findings_are_bounded_and_do_not_depend_on_where_reads_end() {
    fuzz(1000, &samples(), |input, random| {
        let (start, rest) = input.split_at(input.len().min(3));
        let mut log = SavedLog::new(Rules::default(), start);
        reads(rest, random).into_iter().for_each(|read| log.push(read));
        let Findings { alerts, boots, .. } = log.finish();
        let whole = SavedLog::new(Rules::default(), input).finish();
        assert_eq!(format!("{alerts:?} {boots:?}"), format!("{:?} {:?}", whole.alerts, whole.boots));
        for Finding { detail, crash, .. } in alerts {
            assert!(detail.chars().count() <= 300, "{detail}");
            for mut crash in crash.into_iter() {
                assert!(crash.frames.len() <= 8 && crash.texts().all(|text| text.chars().count() <= 300));
            }
        }
    });
}

#[test]
fn a_live_console_may_pause_anywhere() {
    fuzz(1000, &samples(), |input, random| {
        let (mut transcript, mut tracker) = (Transcript::new(UTF_8, 0), Tracker::new(Prompts::default()));
        let (mut analysis, mut now, mut reports) = (Analysis::new(Rules::default(), Boots::new(3, true)), 0, vec![]);
        transcript.lift_kernel_lines(Some(boardhand_console::Stamp::ZERO));
        for read in reads(input, random) {
            // The host's clock can be set back.
            now += random.i64(-100..3000);
            transcript.push(read);
            for line in &mut transcript {
                tracker.line(&line);
                reports.extend(analysis.line(&line, Some(now)));
            }
            let rest = transcript.rest().line;
            reports.extend(analysis.unfinished(&rest, Some(now)));
            tracker.rest(tracker.prompt(&rest.text));
        }
        assert!(reports.iter().all(|report| report.finding.cursor <= input.len() as u64));
        assert!(analysis.boots.take_changed(u64::MAX).len() <= 3);
    });
}

#[test]
fn test_results_are_bounded_and_agree_with_themselves() {
    fuzz(5000, &TEST_REPORTS, |input, random| {
        let (mut transcript, mut reader) = (Transcript::new(UTF_8, 0), TestReader::default());
        transcript.lift_kernel_lines(Some(boardhand_console::Stamp::ZERO));
        for read in reads(input, random) {
            transcript.push(read);
            transcript.by_ref().for_each(|line| reader.push(&line));
        }
        reader.push(&transcript.rest().line);
        assert_eq!(reader.start().is_some(), reader.results().is_some());
        let Some(mut results) = reader.results() else { return };
        let is_pass = results.passed > 0 && results.failed + results.missing == 0 && results.complete;
        assert_eq!(results.problem().is_none(), is_pass);
        assert!(results.failures.len() as u64 <= results.failed.min(100), "{results:?}");
        assert!(results.texts().all(|text| text.chars().count() <= 1000));
    });
}
