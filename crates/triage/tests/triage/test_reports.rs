//! Unit-test reports, in the forms that each framework prints.

use boardhand_console::{Line, LineKind, Stamp, Transcript, UTF_8};
use boardhand_triage::{TestReader, TestResults};

const KUNIT: &str = "\
[    1.000000] KTAP version 1
[    1.000100] 1..2
[    1.000200]     KTAP version 1
[    1.000300]     # Subtest: ring
[    1.000400]     1..2
[    1.000500]     ok 1 fills
[    1.000600]         KTAP version 1
[    1.000700]         # Subtest: wraps
[    1.000800]         ok 1 small
[    1.000900]         ok 2 large # SKIP no memory
[    1.001000]     # wraps: pass:1 fail:0 skip:1 total:2
[    1.001100]     ok 2 wraps
[    1.001200] # ring: pass:2 fail:0 skip:0 total:2
[    1.001300] # Totals: pass:2 fail:0 skip:1 total:3
[    1.001400] ok 1 ring
[    1.001500] usb 1-1: new device
[    1.001600]     KTAP version 1
[    1.001700]     # Subtest: crc
[    1.001800]     1..1
[    1.001900]     ok 1 empty
[    1.002000] ok 2 crc
";

const KSELFTEST: &str = "\
TAP version 13
1..2
# timeout set to 45
# selftests: rtc: alarm
# TAP version 13
# 1..2
# ok 1 rings
# ok 2 wakes # XFAIL no wakeup
# # Totals: pass:1 fail:0 xfail:1 xpass:0 skip:0 error:0
ok 1 selftests: rtc: alarm
# selftests: rtc: drift.sh
# 3 ppm
ok 2 selftests: rtc: drift.sh
";

const PLAN_LAST: &str = "\
ok 1 - opens
# Subtest: ring
    # Subtest: wraps
        ok 1 - small
        ok 2 - large
        1..2
    ok 1 - wraps
    1..1
ok 2 - ring
not ok 3 - closes # TODO later
1..3
";

const UNITY: &str = "\
unit.c:8:test_crc:PASS
reading... unit.c:9:test_ring:PASS (3 ms)
unit.c:7:test_adc:IGNORE: no board

-----------------------
3 Tests 0 Failures 1 Ignored
";

const FIXTURE: &str = "\
Unity test run 1 of 1
TEST(ring, fills) PASS
TEST(ring, wraps)at 3
 PASS
IGNORE_TEST(ring, leaks)

-----------------------
3 Tests 0 Failures 1 Ignored
";

const ZTEST: &str = "\
*** Booting Zephyr OS build v3.7.0 ***
Running TESTSUITE ring
===================================================================
START - test_fills
 PASS - test_fills in 0.001 seconds
START - test_wraps
at 3 PASS - test_wraps in 0.002 seconds
START - test_leaks
 SKIP - test_leaks in 0.000 seconds
TESTSUITE ring succeeded
------ TESTSUITE SUMMARY START ------
SUITE PASS - 100.00% [ring]: pass = 2, fail = 0, skip = 1, total = 3 duration = 0.003 seconds
 - PASS - [ring.test_fills] duration = 0.001 seconds
------ TESTSUITE SUMMARY END ------
PROJECT EXECUTION SUCCESSFUL
";

const OLD_ZTEST: &str = "\
Running test suite ring
starting test - test_fills
PASS - test_fills
Test suite ring succeeded
PROJECT EXECUTION SUCCESSFUL
";

const GOOGLETEST: &str = "\
[==========] Running 3 tests from 1 test suite.
[----------] 3 tests from Ring
[ RUN      ] Ring.Fills
[       OK ] Ring.Fills (0 ms)
[ RUN      ] Ring.Wraps
at [3][       OK ] Ring.Wraps (1 ms)
[ RUN      ] Ring.Leaks
[  SKIPPED ] Ring.Leaks (0 ms)
[==========] 3 tests from 1 test suite ran. (1 ms total)
[  PASSED  ] 2 tests.
";

const PASSING: [(&str, &str); 9] = [
    (KUNIT, "ktap, 3 passed, 0 failed, 1 skipped"),
    (KSELFTEST, "tap, 2 passed, 0 failed, 1 skipped"),
    (PLAN_LAST, "tap, 3 passed, 0 failed, 1 skipped"),
    ("1..2\nok 1 boots\nok 2 mounts # skip no card\n", "tap, 1 passed, 0 failed, 1 skipped"),
    (UNITY, "unity, 2 passed, 0 failed, 1 skipped"),
    (FIXTURE, "unity, 2 passed, 0 failed, 1 skipped"),
    (ZTEST, "ztest, 2 passed, 0 failed, 1 skipped"),
    (OLD_ZTEST, "ztest, 1 passed, 0 failed, 0 skipped"),
    (GOOGLETEST, "googletest, 2 passed, 0 failed, 1 skipped"),
];

fn reader(output: &str) -> TestReader {
    let (mut transcript, mut reader) = (Transcript::new(UTF_8, 0), TestReader::default());
    transcript.lift_kernel_lines(Some(Stamp::ZERO));
    transcript.push(output.as_bytes());
    transcript.by_ref().for_each(|line| reader.push(&line));
    reader.push(&transcript.rest().line);
    reader
}

#[track_caller]
fn read(output: &str) -> TestResults {
    reader(output).results().unwrap_or_else(|| panic!("no report in:\n{output}"))
}

#[track_caller]
fn check(output: &str, summary: &str, failures: &[&str]) {
    let results = read(output);
    assert_eq!(results.to_string(), summary, "{output}");
    assert_eq!(Vec::from_iter(results.failures.iter().map(ToString::to_string)), failures, "{output}");
}

fn is_pass(output: &str) -> bool {
    reader(output).results().is_some_and(|results| results.problem().is_none())
}

#[test]
fn a_run_passes_only_with_its_last_line() {
    for (output, summary) in PASSING {
        check(output, summary, &[]);
        assert!(is_pass(output) && is_pass(&output.replace('\n', "\r\n")), "{output}");
        assert!(is_pass(&format!("ok\nok 200\n{output}ok\nok 200\n/ # ")), "{output}");
        for end in 0..output.len() {
            assert!(!is_pass(&output[..end]), "{}", &output[..end]);
        }
    }
}

#[test]
fn a_run_that_starts_again_stays_unfinished() {
    for (output, _) in PASSING {
        for (end, _) in output.trim_end().match_indices('\n') {
            let cut = &output[..=end];
            if reader(cut).results().is_some() {
                assert!(!is_pass(&format!("{cut}{output}")), "{cut}");
                assert!(!is_pass(&format!("{output}{cut}")), "{cut}");
            }
        }
    }
}

#[test]
fn no_lost_line_makes_a_failure_a_pass() {
    for output in [
        KUNIT.replace("ok 1 empty", "not ok 1 empty").replace("ok 2 crc", "not ok 2 crc"),
        KSELFTEST.replace("ok 1 rings", "not ok 1 rings").replace("pass:1 fail:0", "pass:0 fail:1"),
        PLAN_LAST.replace("ok 1 - small", "not ok 1 - small"),
        UNITY.replace("test_crc:PASS", "test_crc:FAIL").replace("0 Failures", "1 Failures"),
        OLD_ZTEST.replace("PASS", "FAIL"),
        GOOGLETEST.replace("[       OK ] Ring.Fills", "[  FAILED  ] Ring.Fills").replace("] 2 tests.", "] 1 test."),
    ] {
        let lines = Vec::from_iter(output.split_inclusive('\n'));
        for lost in 0..lines.len() {
            let damaged = lines[..lost].concat() + &lines[lost + 1..].concat();
            assert!(!is_pass(&damaged), "{damaged}");
        }
    }
}

#[test]
fn a_repeat_counts_once_and_other_reports_add_up() {
    for (output, summary) in PASSING {
        assert!(!reader(output).has_repeated() && reader(&output.repeat(2)).has_repeated(), "{output}");
        check(&output.repeat(3), summary, &[]);
    }
    let other = UNITY.replace("test_crc", "test_sum");
    check(&format!("{UNITY}{other}"), "unity, 4 passed, 0 failed, 2 skipped", &[]);
    let mixed = reader(&format!("hello\n{GOOGLETEST}{UNITY}{GOOGLETEST}"));
    let results = mixed.results().unwrap();
    assert_eq!(results.to_string(), "googletest, 6 passed, 0 failed, 3 skipped");
    assert_eq!((mixed.start(), mixed.has_repeated(), results.planned), (Some(6), false, Some(9)));
}

#[test]
fn ordinary_output_is_no_report() {
    for output in [
        "ok\nok\nnot ok\n",
        "ok 200\nok 201\n",
        "It prints:\n  TAP version 13\n  1..2\n  ok 1 - a\n  not ok 2 - b\n",
        "ok 1\nok 2\nok 3\n",
        "1..5\nok\nok 200\n",
        "PASS - x\nFAIL - y\nSTART - z\nFAIL\nOK\n",
        "0 Tests\nRunning test suite all\nRunning setup...\n",
        "log.txt:unit.c:8:test_crc:PASS\nlog.txt:4 Tests 0 Failures 0 Ignored\nlog.txt:ok 1 - a\nlog.txt:1..1\n",
        "log.txt:[       OK ] Ring.Fills (0 ms)\nlog.txt:PROJECT EXECUTION FAILED\nnotes.txt:3:adc:PASS\n",
        "main.c:12:    x = y ? OK:FAIL\nTEST(ring, fills)\n{\n}\nIGNORE_TEST(ring, leaks)\n",
        "# 1..2\n# ok 1 - a\n# ok 2 - b\necho \"TAP version 13\"\n",
        "[  OK  ] Started udev.\n[FAILED] Failed to mount /data.\n[    1.000000] ok 1 cpu\n",
    ] {
        assert_eq!((reader(output).results(), reader(output).start()), (None, None), "{output}");
    }
}

#[test]
fn a_problem_says_what_is_wrong() {
    for (output, problem) in [
        ("a.c:5:test_ring:FAIL\n4 Tests 1 Failures 0 Ignored\n", "1 of 4 tests failed: test_ring"),
        ("4 Tests 2 Failures 0 Ignored\n", "2 of 4 tests failed"),
        ("0 Tests 0 Failures 0 Ignored\nOK\n", "no test has run"),
        ("PROJECT EXECUTION SUCCESSFUL\n", "no test has run"),
        ("1..0 # SKIP no card\n", "no test has run"),
        ("1..1\nok 1 # SKIP\n", "no test has run; 1 skipped"),
        ("1..1\n    1..0\nok 1 empty\n", "no test has run; 1 skipped"),
        ("1..5\nok 1\nok 2\nok 3\n", "only 3 of 5 planned tests ran"),
        ("1..3\nok 1 a\nok 3 c\n", "only 2 of 3 planned tests ran"),
        ("ok 1\nok 2\n1..3\n", "only 2 of 3 planned tests ran"),
        ("1..1\n    1..3\n    ok 1\nok 1 ring\n", "no result for at least 2 planned tests"),
        ("1..1\nok 1\n1..4\n", "only 1 of 5 planned tests ran"),
        ("ok 1 - a\nok 2 - b\n", "the report has no end"),
        ("Running TESTSUITE a\nSTART - test_adc\n", "the report has no end; test_adc was running"),
        ("TEST(a, b) PASS\nTEST(a, c)", "the report has no end; TEST(a, c) was running"),
        ("Running a b...\na.c:1:a b:PASS\nRunning c d...\n", "the report has no end; c d was running"),
        ("[ RUN      ] Ring.Fills\n", "the report has no end; Ring.Fills was running"),
        ("TAP version 13\n1..1\n# selftests: a: b\n", "the report has no end; selftests: a: b was running"),
    ] {
        assert_eq!(read(output).problem().as_deref(), Some(problem), "{output}");
    }
}

#[test]
fn a_verdict_of_failure_needs_no_failed_test() {
    check(&format!("{UNITY}FAIL\n"), "unity, 2 passed, 1 failed, 1 skipped", &["FAIL"]);
    let ztest = OLD_ZTEST.replace("SUCCESSFUL", "FAILED");
    check(&ztest, "ztest, 1 passed, 1 failed, 0 skipped", &["PROJECT EXECUTION FAILED"]);
    assert!(reader("1..9\nok 1\nBail out! no card\n").results().unwrap().complete);
    check("1..1\nok 1\nBail out! no card\n", "tap, 1 passed, 1 failed, 0 skipped", &["Bail out!: no card"]);
    let excess = ["1..1: more tests ran than were planned"];
    check("1..1\nok 1 a\nok 2 b\n", "tap, 2 passed, 1 failed, 0 skipped", &excess);
    let kselftest = KSELFTEST.replace("ok 1 selftests: rtc: alarm", "not ok 1 selftests: rtc: alarm # exit=1");
    check(&kselftest, "tap, 2 passed, 1 failed, 1 skipped", &["selftests: rtc: alarm: exit=1"]);
    let googletest = GOOGLETEST.replace("from Ring\n", "from Ring\nring.cc:4: Failure\nno bus\n");
    check(&googletest, "googletest, 2 passed, 1 failed, 1 skipped", &["set-up or tear-down at ring.cc:4: no bus"]);
}

#[test]
fn a_summary_makes_up_for_lost_lines_and_hides_no_failure() {
    check("a.c:1:a:PASS\n5 Tests 1 Failures 1 Ignored\n", "unity, 3 passed, 1 failed, 1 skipped", &[]);
    check("a.c:1:a:FAIL\n2 Tests 0 Failures 0 Ignored\n", "unity, 1 passed, 1 failed, 0 skipped", &["a at a.c:1"]);
    check("# Totals: pass:3 fail:1 xfail:0 xpass:0 skip:0 error:0\n", "tap, 3 passed, 1 failed, 0 skipped", &[]);
    check(&KUNIT.replace("ok 1 fills", "o~ 1 fills"), "ktap, 3 passed, 0 failed, 1 skipped", &[]);
    check(&ZTEST[ZTEST.find("------").unwrap()..], "ztest, 2 passed, 0 failed, 1 skipped", &[]);
    let googletest = "[==========] 3 tests from 1 test suite ran.\n[  PASSED  ] 2 tests.\n";
    check(googletest, "googletest, 2 passed, 0 failed, 0 skipped, 1 missing, unfinished", &[]);
    let googletest = format!("{googletest}[  FAILED  ] 1 test, listed below:\n[  FAILED  ] Ring.Wraps\n");
    check(&googletest, "googletest, 2 passed, 1 failed, 0 skipped", &["Ring.Wraps"]);
}

#[test]
fn kunit_is_read_behind_any_prefix() {
    let output = "\
KTAP version 1
1..1
    # Subtest: ring
    1..2
    # wraps: EXPECTATION FAILED at lib/ring_test.c:31
    Expected n == 4, but
        n == 3 (0x3)
eth0: link up
    not ok 1 wraps
    ok 2 fills
not ok 1 ring
";
    let failure = "wraps at lib/ring_test.c:31: wraps: EXPECTATION FAILED at lib/ring_test.c:31\n\
                   Expected n == 4, but\nn == 3 (0x3)";
    for prefix in
        ["", "<6>", "[   12.345678] ", "<6>[   12.345678][  T123] ", "[    T1] ", "[Mon Jan  5 09:30:14 2026] "]
    {
        let output = String::from_iter(output.lines().map(|line| format!("{prefix}{line}\n")));
        check(&output, "ktap, 1 passed, 1 failed, 0 skipped", &[failure]);
    }
}

#[test]
fn kunit_modules_add_up() {
    let module = |name, number| {
        format!("<6>    # Subtest: {name}\n<6>    1..1\n<6>    ok 1 - {name}_a\n<6>ok {number} - {name}\n")
    };
    let with_header = |name, number| format!("<6>KTAP version 1\n<6>1..1\n{}", module(name, number));
    check(&(module("ring", 1) + &module("crc", 2)), "ktap, 2 passed, 0 failed, 0 skipped", &[]);
    check(&(with_header("ring", 1) + &with_header("crc", 2)), "ktap, 2 passed, 0 failed, 0 skipped", &[]);
    check(&module("crc", 3), "ktap, 1 passed, 0 failed, 0 skipped, 2 missing", &[]);
}

#[test]
fn the_kernel_and_a_program_may_report_at_once() {
    let lines = KUNIT.lines().zip(KSELFTEST.lines().chain([""; 20]));
    let output = String::from_iter(lines.map(|(kernel, own)| format!("{kernel}\n{own}\n")));
    check(&output, "ktap, 5 passed, 0 failed, 2 skipped", &[]);
}

#[test]
fn a_tap_failure_has_the_lines_around_it() {
    let summary = "tap, 1 passed, 1 failed, 0 skipped";
    for (lines, failure) in [
        ("not ok 2 b\n# (in test file a.bats, line 3)\n", "b at a.bats:3: (in test file a.bats, line 3)"),
        ("# noise\nnot ok 2 - b\n# Failed test 'b'\n# at a.t line 7.\n", "b at a.t:7: Failed test 'b'\nat a.t line 7."),
        ("# a.c:9:b:Expected 1\nnot ok 2 b\n# cleaning up\n", "b at a.c:9: a.c:9:b:Expected 1"),
        ("not ok 2 - b\n  ---\n  output: |\n    not ok 1 x\n  ...\n", "b: output: |\nnot ok 1 x"),
        ("# not ok to sleep\nnot ok 2 b \\# skip\n", "b \\# skip: not ok to sleep"),
        ("not ok 2\n", "test 2"),
    ] {
        check(&format!("1..2\nok 1 a\n{lines}"), summary, &[failure]);
    }
}

#[test]
fn a_unity_failure_has_its_place() {
    for (lines, failure) in [
        ("unit.c:5:test_ring:\x1b[41mFAIL\x1b[0m: Expected 4 Was 3 (2 ms)", "test_ring at unit.c:5: Expected 4 Was 3"),
        (r"at 3 C:\My Work\unit.c:5:test_ring:FAIL", r"test_ring at C:\My Work\unit.c:5"),
        (
            "Running ring wraps...\n./main/a.c:5:ring wraps:FAIL:a.c:1:b:PASS",
            "ring wraps at ./main/a.c:5: a.c:1:b:PASS",
        ),
        ("TEST(ring, wraps)unit.c:5::FAIL: full", "TEST(ring, wraps) at unit.c:5: full"),
        ("..!.unit.c:5:TEST(ring, wraps):FAIL: full", "TEST(ring, wraps) at unit.c:5: full"),
    ] {
        let output = format!("{lines}\n1 Tests 1 Failures 0 Ignored \nFAIL\n");
        check(&output, "unity, 0 passed, 1 failed, 0 skipped", &[failure]);
    }
}

#[test]
fn a_flaky_ztest_is_one_failure() {
    let pass = "Running TESTSUITE ring\nSTART - test_a\n PASS - test_a in 0.001 seconds\nTESTSUITE ring succeeded\n";
    let fail = "Running TESTSUITE ring\nSTART - test_a\n\n    Assertion failed at src/main.c:30: ring_test_a: (n is false)\n\
                too few\n FAIL - test_a in 0.001 seconds\nTESTSUITE ring failed.\n";
    let end = "SUITE FAIL -   0.00% [ring]: pass = 0, fail = 1, skip = 0, total = 1 duration = 0.001 seconds\n \
               - FLAKY - [ring.test_a] - (Failed 2 of 3 attempts) - duration = 0.001 seconds\nPROJECT EXECUTION FAILED\n";
    let failure = "test_a at src/main.c:30: ring_test_a: (n is false)\ntoo few";
    check(&[fail, pass, fail, end].concat(), "ztest, 0 passed, 1 failed, 0 skipped", &[failure]);
}

#[test]
fn a_googletest_failure_is_listed_once() {
    for check_lines in ["ring.cc:12: Failure\ntoo few", "ring.cc(12): error: too few"] {
        let output = GOOGLETEST.replace(
            "[  SKIPPED ] Ring.Leaks",
            &format!("{check_lines}\n[  FAILED  ] Ring.Leaks, where GetParam() = 2"),
        ) + "[  FAILED  ] 1 test, listed below:\n[  FAILED  ] Ring.Leaks, where GetParam() = 2\n";
        check(&output, "googletest, 2 passed, 1 failed, 0 skipped", &["Ring.Leaks at ring.cc:12: too few"]);
    }
}

#[test]
fn pieces_make_one_line() {
    let output = format!("{} unit.c:5:test_ring:FAIL\n1 Tests 1 Failures 0 Ignored\n", "x".repeat(2 * 16 * 1024 - 12));
    check(&output, "unity, 0 passed, 1 failed, 0 skipped", &["test_ring at unit.c:5"]);

    let mut reader = TestReader::default();
    for (start, text, kind) in [(0, "1..1", LineKind::Whole), (5, "ok", LineKind::Piece), (5, "ok 1", LineKind::Whole)]
    {
        reader.push(&Line { start, end: start + text.len() as u64, text: text.into(), kind });
    }
    assert_eq!(reader.results().unwrap().problem(), None);
}

#[test]
fn what_is_kept_is_bounded() {
    let failure = |number| format!("not ok {number} {}\n{}", "n".repeat(500), "# why\n".repeat(300));
    let mut results = read(&format!("1..150\n{}", String::from_iter((1..=150).map(failure))));
    assert_eq!((results.failed, results.failures.len(), results.failures[0].cursor), (150, 100, 7));
    assert!(results.texts().all(|text| text.len() < 1000));
    assert!(results.fit(2000) <= 2000);
    assert_eq!((results.failed, results.failures.len()), (150, 2));

    let nested = String::from_iter((0..200).map(|depth| format!("{}1..1\n", " ".repeat(depth))));
    assert_eq!(read(&format!("TAP version 14\n{nested}not ok 1 all\n")).failed, 1);
}
