//! Telling a reset that a step has asked for from one that has befallen the board.

use std::sync::LazyLock;

use regex::Regex;

use crate::{file::Step, tools::Kind};

static RESTARTS: LazyLock<Regex> = LazyLock::new(|| {
    let words =
        r"(?i)\b(?:reboot|poweroff|shutdown|kexec|sysrq-trigger)\b|(?:^|[;&|.]|sudo )\s*(?:reset|restart|halt)\b";
    Regex::new(words).expect("valid")
});

/// Whether `command` may leave the board off.
pub(super) fn may_switch_off(command: &str) -> bool {
    command
        .split(|char: char| !char.is_alphanumeric())
        .any(|word| ["poweroff", "halt", "shutdown", "o"].contains(&word))
}

/// Whether a reset that a step has asked for is still to come.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum AwaitedReset {
    #[default]
    No,
    /// Until a command has run.
    Perhaps,
    Surely,
}

impl AwaitedReset {
    /// What `step` asks for. `is_reboot` tells the command by which the console's profile restarts.
    pub(super) fn by(step: &Step, is_reboot: impl Fn(&str) -> bool) -> Self {
        let typed = step.given("command").or(step.given("text"));
        match step.kind() {
            _ if step.expect.resets => Self::Surely,
            Kind::Run | Kind::Send if typed.is_some_and(|text| RESTARTS.is_match(text) || is_reboot(text)) => {
                Self::Surely
            }
            Kind::Power | Kind::Flash | Kind::Enter | Kind::DebugCommand => Self::Perhaps,
            Kind::Control if ["sysrq", "lines", "break"].iter().any(|it| step.is_given_as("action", it)) => {
                Self::Perhaps
            }
            Kind::DebugRun if step.is_given_as("action", "reset") => Self::Perhaps,
            Kind::Bus if ["set", "pulse"].iter().any(|it| step.is_given_as("action", it)) => Self::Perhaps,
            _ => Self::No,
        }
    }

    /// Before a step runs, since it may be interrupted.
    pub(super) fn announce(&mut self, asked: Self) {
        *self = asked.max(*self);
    }

    /// Takes in a step that has `asked` for so much, and in which so many resets were seen. Returns whether all
    /// of them were asked for.
    pub(super) fn account(&mut self, asked: Self, seen: u64, has_run_command: bool) -> bool {
        let is_explained = seen == 0 || asked != Self::No || (seen == 1 && *self != Self::No);
        *self = match (asked, *self) {
            _ if seen > 0 => Self::No,
            (Self::No, Self::Perhaps) if has_run_command => Self::No,
            // One command may still run on a system that is going down.
            (Self::No, Self::Surely) if has_run_command => Self::Perhaps,
            (asked, earlier) => asked.max(earlier),
        };
        is_explained
    }
}

#[test]
fn a_step_explains_one_later_reset() {
    use AwaitedReset::{No, Perhaps, Surely};
    let explained = |steps: &[(AwaitedReset, u64, bool)]| {
        let mut awaited = No;
        Vec::from_iter(steps.iter().map(|&(asked, seen, has_run)| awaited.account(asked, seen, has_run)))
    };
    assert_eq!(
        explained(&[(Surely, 0, true), (No, 0, true), (No, 1, false), (No, 1, false)]),
        [true, true, true, false]
    );
    assert_eq!(explained(&[(Perhaps, 0, false), (No, 0, true), (No, 1, false)]), [true, true, false]);
    assert_eq!(
        explained(&[(Surely, 0, true), (No, 0, true), (No, 0, true), (No, 1, false)]),
        [true, true, true, false]
    );
    assert_eq!(explained(&[(Perhaps, 1, false), (No, 1, false)]), [true, false]);
    assert_eq!(explained(&[(Surely, 0, true), (No, 2, false)]), [true, false]);
}
