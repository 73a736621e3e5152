//! What real firmware has printed, read whole and in pieces.

use std::{fs, path::Path, sync::Arc};

use boardhand_console::{Line, LineKind, Transcript, UTF_8};
use boardhand_profile::{BUILT_IN, Profiles, Recognizer};

fn capture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../testbed/captures/{name}.raw"))).unwrap()
}

fn lifting(profile: &str) -> Transcript {
    let mut transcript = Transcript::new(UTF_8, 0);
    transcript.lift_log_lines(Some(Arc::clone(Profiles::default().named(profile).unwrap()) as _));
    transcript
}

/// The log lines, and the others.
fn parted(profile: &str, bytes: &[u8], size: usize) -> [Vec<String>; 2] {
    let (mut transcript, mut lines) = (lifting(profile), Vec::<Line>::new());
    for piece in bytes.chunks(size) {
        transcript.push(piece);
        lines.extend(&mut transcript);
    }
    [true, false].map(|is_log| {
        lines.iter().filter(|line| (line.kind == LineKind::Log) == is_log).map(|line| line.text.clone()).collect()
    })
}

#[test]
fn each_capture_shows_its_profile_and_its_boots() {
    for (name, profile, boots) in [
        ("zephyr_shell", "zephyr", 2),
        ("zephyr_printk", "zephyr", 1),
        ("nuttx", "nuttx", 2),
        // Its `version` prints the banner too.
        ("rtthread_shell", "rt-thread", 1),
        ("micropython", "micropython", 1),
        ("uefi_shell", "uefi", 1),
        ("barebox_openquote", "barebox", 0),
    ] {
        let (mut transcript, mut recognizer) = (Transcript::new(UTF_8, 0), Recognizer::default());
        transcript.push(&capture(name));
        let count = transcript.filter_map(|line| recognizer.line(&line.text)).count();
        assert_eq!((recognizer.profile().unwrap().name.as_str(), count), (profile, boots), "{name}");
    }
}

#[test]
fn zephyrs_log_leaves_only_commands_and_their_output() {
    let bytes = capture("zephyr_logging");
    for size in [1, 2, 7, 64, bytes.len()] {
        let [log, others] = parted("zephyr", &bytes, size);
        assert_eq!(log.iter().filter(|line| line.contains("<inf> app: sample")).count(), 115, "by {size}");
        let commands = Vec::from_iter(others.iter().skip_while(|line| !line.contains("hello")).cloned());
        let expected =
            (0..12).flat_map(|n| [format!("uart:~$ args hello{n} world"), format!("[hello{n}]"), "[world]".into()]);
        assert_eq!(commands, Vec::from_iter(expected), "by {size}");
    }
}

#[test]
fn a_prompt_stands_still_at_every_byte_of_a_log_line() {
    for (profile, row, log) in [
        (
            "zephyr",
            "\x1b[1;32muart:~$ \x1b[mls",
            "\x1b[10D\x1b[J[00:00:05.010,000] \x1b[0m<inf> a: b\x1b[0m\r\n\x1b[1;32muart:~$ \x1b[mls",
        ),
        ("zephyr", "uart:~$ ", "\x1b[8D\x1b[Jno form\r\n  and more\r\nuart:~$ "),
        ("rt-thread", "msh >ls", "\x1b[32m[14153] I/app: tick\r\r\n\x1b[0m"),
        ("esp-idf", "esp> ls", "\x1b[0;32mI (12) wifi: up\x1b[0m\r\n"),
    ] {
        let mut transcript = lifting(profile);
        transcript.push(row.as_bytes());
        assert_eq!(transcript.next(), None);
        let before = (transcript.unfinished(80), transcript.unfinished_extent().0);
        for (at, byte) in log.bytes().enumerate() {
            transcript.push(&[byte]);
            assert!(transcript.all(|line| line.kind == LineKind::Log));
            assert_eq!((transcript.unfinished(80), transcript.unfinished_extent().0), before, "{profile} at {at}");
        }
    }
}

#[test]
fn a_log_line_is_lifted_from_any_byte_of_an_output() {
    let (output, log) = ("line [1]\r\nI/O 2\r\n", "[I/wifi] connected");
    for at in 0..=output.len() {
        let bytes = format!("{}{log}\r\n{}", &output[..at], &output[at..]);
        for size in [1, 3, bytes.len()] {
            assert_eq!(parted("rt-thread", bytes.as_bytes(), size), [vec![log], vec!["line [1]", "I/O 2"]], "at {at}");
        }
    }
    assert_eq!(parted("rt-thread", &capture("rtthread_async_line"), 5)[0], [log; 3]);
}

#[test]
fn a_pattern_with_a_caret_is_not_found_inside_output() {
    let lines = parted("rt-thread", b"see I/app: x\r\nI/app: y\r\nmsh >lsI/app: z\r\n\r\n", 1);
    assert_eq!(lines, [vec!["I/app: y", "I/app: z"], vec!["see I/app: x", "msh >ls"]]);
}

#[test]
fn every_file_is_built_in() {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/built_in")).unwrap();
    for name in files.filter_map(|file| Some(file.unwrap().file_name().to_str()?.strip_suffix(".yaml")?.to_owned())) {
        assert!(BUILT_IN.iter().any(|(listed, _)| *listed == name), "{name} is not in `BUILT_IN`");
    }
}
