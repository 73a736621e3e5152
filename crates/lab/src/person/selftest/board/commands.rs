//! The commands for each dialect. They only print, set no variable, and need nothing but the shell itself.

use encoding_rs::Encoding;

const ALPHABET: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// Longer than a terminal's row, and than one line of what is typed at a shell.
const SHELL_LINE: usize = 1000;
/// Fits the line buffer of 256 bytes that many builds of U-Boot have.
const BOOTLOADER_LINE: usize = 200;
const LINES: usize = 200;
const ROUND_TRIPS: usize = 5;
/// Most encodings have one of these.
const NON_ASCII: [char; 4] = ['é', 'ж', '温', '度'];

/// What a shell says in place of failing, if a failure would end it.
pub(super) const FRAGILE: &str = "errexit";

pub(super) struct Trial {
    pub(super) name: &'static str,
    pub(super) command: String,
    pub(super) expects: Expects,
}

pub(super) enum Expects {
    Output(String),
    ExitCode(i32),
    /// This output, this many times, with the time that each takes.
    Timed(&'static str, usize),
    /// Output that is not known beforehand, and is the same a second time.
    Repeats,
    /// The command is not sent, for this reason.
    Nothing(&'static str),
}

impl Trial {
    fn new(name: &'static str, command: &str, expects: Expects) -> Self {
        Self { name, command: command.into(), expects }
    }

    fn echo(name: &'static str, text: String) -> Self {
        Self::new(name, &format!("echo {text}"), Expects::Output(text))
    }
}

pub(super) fn for_shell(encoding: &'static Encoding) -> Vec<Trial> {
    let quoted = r#"two  blanks "quotes" $HOME `true` * ; | & ! #"#;
    let held = String::from_iter(NON_ASCII.into_iter().filter(|char| !encoding.encode(&char.to_string()).2));
    let count = format!("(n=0; while [ $n -lt {LINES} ]; do echo $n {ALPHABET}; n=$((n+1)); done)");
    let counted = Vec::from_iter((0..LINES).map(|number| format!("{number} {ALPHABET}"))).join("\n");
    vec![
        Trial::new("quotes", &format!(r#"echo '{quoted}' "it's""#), Expects::Output(format!("{quoted} it's"))),
        if held.is_empty() {
            Trial::new("non-ASCII", "", Expects::Nothing("the console's encoding has none of the test's characters"))
        } else {
            Trial::echo("non-ASCII", held)
        },
        Trial::echo("long line", letters(SHELL_LINE)),
        Trial::new("exit code 0", "true", Expects::ExitCode(0)),
        Trial::new(
            "exit code 42",
            &format!("case $- in *e*) echo {FRAGILE};; *) (exit 42);; esac"),
            Expects::ExitCode(42),
        ),
        Trial::new("long output", &count, Expects::Output(counted)),
        Trial::new("round trip", "echo ok", Expects::Timed("ok", ROUND_TRIPS)),
    ]
}

pub(super) fn for_bootloader() -> Vec<Trial> {
    vec![
        Trial::new("quotes", "echo 'one;two' three", Expects::Output("one;two three".into())),
        Trial::new("non-ASCII", "", Expects::Nothing("a bootloader may take such bytes for keys")),
        Trial::echo("long line", letters(BOOTLOADER_LINE)),
        Trial::new("exit code 0", "echo ok", Expects::ExitCode(0)),
        // A build without this command fails in the same way.
        Trial::new("exit code 1", "false", Expects::ExitCode(1)),
        // A loop would leave its variable behind, since there is no subshell.
        Trial::new("long output", "help", Expects::Repeats),
        Trial::new("round trip", "echo ok", Expects::Timed("ok", ROUND_TRIPS)),
    ]
}

/// The lines of a plan.
pub(super) fn listed(trials: &[Trial]) -> impl Iterator<Item = String> {
    trials.iter().filter_map(|Trial { command, expects, .. }| match expects {
        Expects::Nothing(_) => None,
        Expects::Output(text) if command.len() > BOOTLOADER_LINE => {
            Some(format!("  {command:.25}... ({} letters and digits)", text.len()))
        }
        Expects::Timed(_, times) => Some(format!("  {command} ({times} times)")),
        Expects::Repeats => Some(format!("  {command} (twice)")),
        Expects::Output(_) | Expects::ExitCode(_) => Some(format!("  {command}")),
    })
}

fn letters(length: usize) -> String {
    ALPHABET.chars().cycle().take(length).collect()
}
