//! Project chores, run as `cargo xtask`.

mod board;
mod browser;
mod dist;
mod platforms;
mod startup;
mod structure;

use std::env;
use std::ffi::OsStr;
use std::process::{Command, ExitCode};
use std::time::SystemTime;

use boardhand_testbed as testbed;
use clap::Parser;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const SHELL_SCRIPTS: &[&str] = &[
    ".ci/run",
    "testbed/copy-modules",
    "testbed/cross",
    "testbed/faulty-board",
    "testbed/user-board",
    "testbed/private-network",
    "testbed/flash-guest",
    "testbed/loopback-ser2net",
    "testbed/reset-guest",
    "testbed/ring/build",
    "testbed/unpack-debs",
    "testbed/virtual-board",
    "testbed/virtual-firmware",
    "testbed/virtual-gauge",
    "testbed/virtual-pc",
    "testbed/virtual-sabre",
    "testbed/wine-prefix",
];

/// Project chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Start the QEMU board in the background and print a config that points at it
    Board {
        /// Stop the board instead
        #[arg(long)]
        stop: bool,
    },
    /// The background half of `board`
    #[command(hide = true)]
    KeepBoard,
    /// Run every test, fetching the test bed, and name those that were skipped
    Test {
        /// Passed on to `cargo test`
        #[arg(allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Check formatting and run the linters
    Check,
    /// Build for Windows, and test that build under Wine
    Windows {
        /// Run only the tests whose names hold this
        filter: Option<String>,
    },
    /// Check and lint the macOS build, which is neither linked nor run
    Macos,
    /// Test against a real labgrid coordinator and exporter, fetched from PyPI
    Labgrid,
    /// Lint the console's JavaScript, drive it in Chromium, and run MCP's conformance scenarios
    Browser,
    /// Make the archives, the .mcpb bundles and the npm package in target/dist
    Dist(dist::Options),
    /// Rewrite docs/tools.md and docs/test.schema.json from the tools' declarations
    Docs,
    /// Rewrite the linker script that keeps the code of a start together; needs valgrind
    Startup,
    /// Fuzz each parser for longer than the tests do, with overflow checks on
    Fuzz {
        /// How long each fuzzer runs
        #[arg(default_value_t = 60)]
        seconds: u64,
    },
    /// Put one server through floods, replugs, reboots and cancellations, and look for losses and leaks
    Soak {
        #[arg(default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..=1440))]
        minutes: u64,
    },
    /// Run the benchmarks, or with `--bench NAME` one of them
    Bench {
        /// Passed on to `cargo bench`
        #[arg(allow_hyphen_values = true)]
        args: Vec<String>,
    },
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Board { stop: false } => board::start(),
        Task::Board { stop: true } => board::stop(),
        Task::KeepBoard => board::keep(),
        Task::Test { .. } => test(passed_on()),
        Task::Check => check(),
        Task::Windows { filter } => platforms::windows(filter.as_deref()),
        Task::Macos => platforms::macos(),
        Task::Labgrid => test(["--test", "e2e", "--", "--ignored", "labgrid::"]),
        Task::Browser => browser::test(),
        Task::Dist(options) => dist::make(&options),
        Task::Docs => {
            run(cargo("test --release --workspace --bin boardhand --test e2e _is_current").env("BOARDHAND_BLESS", "1"))
        }
        Task::Startup => startup::write_script(),
        Task::Fuzz { seconds } => fuzz(seconds),
        Task::Soak { minutes } => run(cargo("test --workspace --release --test e2e -- --ignored --nocapture soak::")
            .env("BOARDHAND_SOAK_MINUTES", minutes.to_string())),
        Task::Bench { args } if args.is_empty() => run(&mut cargo("bench --workspace --no-fail-fast --bench *")),
        Task::Bench { .. } => run(cargo("bench --workspace").args(passed_on())),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn test(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result {
    // An earlier plain `cargo test` may have left some.
    testbed::take_skips();
    // The end-to-end tests drive the release binary, and one profile means one build.
    let outcome = run(cargo("test --workspace --release --locked --no-fail-fast").args(arguments));
    let skips = testbed::take_skips();
    if !skips.is_empty() {
        eprintln!("Skipped on this machine:\n  {}", skips.join("\n  "));
    }
    outcome
}

fn fuzz(seconds: u64) -> Result {
    let mut tests = cargo("test --workspace --release --lib --no-fail-fast");
    for parser in ["console", "profile", "triage", "config", "link", "transfer", "debug", "testing"] {
        tests.args(["--config", &format!("profile.release.package.boardhand-{parser}.overflow-checks=true")]);
    }
    let seed = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos().to_string();
    tests.env("BOARDHAND_SEED", env::var_os("BOARDHAND_SEED").unwrap_or(seed.into()));
    run(tests.args(["--", "--nocapture", "fuzz::"]).env("BOARDHAND_FUZZ_SECONDS", seconds.to_string()))
}

fn check() -> Result {
    structure::check()?;
    run(&mut cargo("fmt --all --check"))?;
    // The firmware's Rust is in no package. Clippy compiles it when the test bed is built.
    run(&mut build_tool("rustfmt", "--check --edition 2024 testbed/meter/gain.rs"))?;
    run(&mut cargo("clippy --workspace --all-targets --locked -- -D warnings"))?;
    if let Some(linters) = testbed::require(testbed::python::environment("lint")) {
        let lint_python =
            |program, arguments| run(build_tool(linters.join(program), arguments).arg("testbed/shell_driver.py"));
        lint_python("ruff", "check --no-cache --line-length 120 --select E,F,B,I,UP")?;
        // labgrid has no types.
        lint_python("mypy", "--strict --ignore-missing-imports --cache-dir target/mypy")?;
    }
    lint("shellcheck", SHELL_SCRIPTS)?;
    lint("actionlint", &[".github/workflows/release.yml"])
}

fn lint(linter: &str, files: &[&str]) -> Result {
    match testbed::require(testbed::program(linter)) {
        Some(argv) => run(Command::new(&argv[0]).args(&argv[1..]).args(files)),
        None => Ok(()),
    }
}

/// The task's arguments as they were typed. Clap would swallow a leading `--`, which cargo needs.
fn passed_on() -> impl Iterator<Item = String> {
    env::args().skip(2)
}

fn cargo(arguments: &str) -> Command {
    build_tool(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()), arguments)
}

fn build_tool(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut tool = Command::new(program);
    tool.args(arguments.split(' '));
    // Build scripts watch these, so the ones that describe xtask would cause needless rebuilds.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            tool.env_remove(&name);
        }
    }
    tool
}

fn run(command: &mut Command) -> Result {
    let status = command.current_dir(testbed::repository()).status()?;
    if status.success() {
        return Ok(());
    }
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    Err(format!("`{line}` failed ({status})").into())
}
