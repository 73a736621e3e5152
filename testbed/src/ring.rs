//! Our Cortex-M3 firmware that tests itself, whose source is in `ring/`, and a history of it to bisect.
//!
//! It prints `ring firmware BUILD_ID`, runs four tests, reports them in Unity's format, and idles in silence.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::program::on_path;
use crate::{Missing, cache, debugger, meter, source};

const ELF: &str = "ring.elf";
const OWN_FILES: [&str; 4] = ["build", "ring.c", "ring.h", "test_ring.c"];
const METER_FILES: [&str; 7] = ["board.c", "board.h", "fault.c", "fault.h", "print.c", "print.h", "meter.ld"];

/// Replaces the first text by the second, in `ring.c`.
type Edit = (&'static str, &'static str);

const CLEAR: &str = "ring->read = ring->written;";
const BREAK: Edit = ("== RING_CAPACITY)", "== RING_CAPACITY - 1)");
const FAULT: Edit = (CLEAR, "ring->read = ring->written, ++*(volatile uint32_t *)0xdead0000;");
const HANG: Edit = (CLEAR, "while (ring_count(ring) > 0) {}");

/// The commits after the first. The fault is in the middle, which is where a bisection begins.
const HISTORY: [(&str, Edit); 8] = [
    ("Say what the file is", ("#include", "/* A queue of bytes in a fixed array. */\n#include")),
    ("Explain the count", ("uint32_t ring_count", "/* Right even after the counters wrap. */\nuint32_t ring_count")),
    ("Compare the counters in ring_get", ("ring_count(ring) == 0", "ring->read == ring->written")),
    ("Count the clears in backup RAM", FAULT),
    ("Stop counting the clears", (FAULT.1, FAULT.0)),
    ("Keep one slot free", BREAK),
    ("Reset both counters in ring_clear", (CLEAR, "ring->read = ring->written = 0;")),
    ("Say that ring_put never waits", ("bool ring_put", "/* It never waits. */\nbool ring_put")),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RingVariant {
    /// Its build id is `passing`.
    Passing,
    /// Its build id is `failing`. The last test, `test_fills_up`, has `FAIL: Expected 4 Was 3`.
    Failing,
    /// Its build id is `hanging`. It spins in silence after two tests have passed.
    Hanging,
    /// Its build id is `faulting`. After two tests it has a hard fault in `ring_clear`, prints the registers and halts.
    Faulting,
}

/// A variant's ELF, with debug information. It is built again when its source changes.
pub fn ring_elf(variant: RingVariant) -> Result<PathBuf, Missing> {
    let (id, edit) = match variant {
        RingVariant::Passing => ("passing", None),
        RingVariant::Failing => ("failing", Some(BREAK)),
        RingVariant::Hanging => ("hanging", Some(HANG)),
        RingVariant::Faulting => ("faulting", Some(FAULT)),
    };
    let compiler = compiler()?;
    let texts = String::from_iter(sources().map(|file| fs::read_to_string(file).expect("a source file")));
    let folder = cache::built(&format!("ring-{id}"), &format!("{texts}{edit:?}"), |folder| {
        copy_sources(folder, &compiler);
        edit.into_iter().for_each(|edit| apply(folder, edit));
        let mut build = Command::new(folder.join("build"));
        build.env("BUILD_ID", id);
        build
    });
    Ok(folder.join(ELF))
}

/// The full hashes of some of the nine commits that [`ring_repository`] makes.
#[derive(Clone, Debug)]
pub struct RingHistory {
    /// Its tests pass.
    pub first: String,
    /// The fifth, and the first that a bisection visits. It is like [`RingVariant::Faulting`]; the next one passes.
    pub faulting: String,
    /// The seventh. It and all later ones are like [`RingVariant::Failing`].
    pub breaking: String,
    /// The head of `main`, which is checked out.
    pub last: String,
}

/// Makes `folder` a git repository, in which `./build` makes `ring.elf` with the commit's short hash as its build id.
/// Files that the folder already has stay untracked.
pub fn ring_repository(folder: &Path) -> Result<RingHistory, Missing> {
    on_path("git").ok_or_else(|| Missing::new("git", "it is not on PATH"))?;
    copy_sources(folder, &compiler()?);
    fs::write(folder.join(".gitignore"), format!("/cc\n/{ELF}\n")).expect("the folder is writable");
    git(folder, &["init", "--initial-branch=main"]);
    git(folder, &[&["add", ".gitignore"][..], &OWN_FILES, &METER_FILES].concat());
    let commit = |subject| {
        git(folder, &["commit", "--all", "--message", subject]);
        git(folder, &["rev-parse", "HEAD"])
    };
    let first = commit("Add a ring buffer and its tests");
    let later = HISTORY.map(|(subject, edit)| {
        apply(folder, edit);
        commit(subject)
    });
    let [_, _, _, faulting, _, breaking, _, last] = later;
    Ok(RingHistory { first, faulting, breaking, last })
}

fn compiler() -> Result<PathBuf, Missing> {
    Ok(debugger::wrapper(&meter::toolchain()?, "arm-none-eabi-gcc", &[]))
}

fn sources() -> impl Iterator<Item = PathBuf> {
    let own = OWN_FILES.map(|file| source::path("ring").join(file));
    own.into_iter().chain(METER_FILES.map(|file| source::path("meter").join(file)))
}

/// Through a child, for the reason given at `write_program`.
fn copy_sources(folder: &Path, compiler: &Path) {
    fs::create_dir_all(folder).expect("the folder can be made");
    output(Command::new("cp").args(sources()).arg(folder));
    output(Command::new("ln").arg("-s").arg(compiler).arg(folder.join("cc")));
}

fn apply(folder: &Path, (old, new): Edit) {
    let file = folder.join("ring.c");
    let text = fs::read_to_string(&file).expect("it was copied");
    assert_eq!(text.matches(old).count(), 1, "ring.c must have {old:?} once");
    fs::write(file, text.replace(old, new)).expect("the folder is writable");
}

/// With none of the user's settings, nor the variables by which a hook would point it at another repository.
fn git(folder: &Path, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).env("GIT_CONFIG_NOSYSTEM", "1");
    output(git.current_dir(folder).args(["-c", "user.name=test", "-c", "user.email=test@localhost"]).args(arguments))
}

fn output(command: &mut Command) -> String {
    let output = command.output().expect("the program runs");
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).trim().into()
}
