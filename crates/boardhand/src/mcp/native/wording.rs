//! Hints for a model, which has our own tools.

use boardhand_api::{Hint, Note, Reader, Reason};

pub struct Model;

impl Reader for Model {
    fn advice(&self, hint: &Hint) -> Option<String> {
        let advice: &str = match hint {
            Hint::Text(text) => text,
            Hint::ListSessions => "board_list shows the boards, sessions and ports; console_open opens a session.",
            Hint::ListPorts => "Check the name and the cable; board_list shows the ports that exist.",
            Hint::ListPlaces => "board_list with kind places shows the places and their consoles.",
            Hint::ChoosePlace => "Wait for it, or choose a usable one from board_list with kind places.",
            Hint::ListBuses => "board_list with kind buses tells what each can do.",
            Hint::ListBoots { first, last } => {
                &format!("Boots from {first} to {last} are kept; board_boots lists them.")
            }
            Hint::TakeEvents => "board_events takes them.",
            Hint::UseOrCloseSession => "Use that session, or close it with console_close.",
            Hint::CloseSomeSessions => "Close some with console_close.",
            Hint::Reopen => {
                "The log can still be read. A lost link is reopened by itself, a released port by console_control reclaim, and an ended session by console_open."
            }
            Hint::Reclaim => "Once it is, take it with console_control reclaim.",
            Hint::WaitOrClose => "Wait with console_wait, or end the link with console_close.",
            Hint::FindBaud => "console_control baud auto finds it while the board prints.",
            Hint::SuspectBaud => &format!("{} {}", Note::Waiting(Reason::WrongBaud), self.hint(&Hint::FindBaud)),
            Hint::FollowOtherJob => {
                "Wait for it with console_wait, answer it with console_send, or stop it with console_control interrupt. If it has left a shell's prompt, board_enter takes that over."
            }
            Hint::OpenSecondShell(target) => &format!(
                "console_open {target} gives a second shell. Or follow this one with console_wait, answer it with console_send, or stop it with console_control interrupt."
            ),
            Hint::UseOtherLink(target) => {
                &format!("{} Meanwhile, session {target} takes commands.", self.hint(&Hint::FollowOtherJob))
            }
            Hint::ResetFromOutside { has_power: true } => "board_power resets it from outside.",
            Hint::ResetFromOutside { has_power: false } => {
                "In the board's config, `become` gives root, `rebootCommand` names another command, and `power` lets board_power reset it."
            }
            Hint::ReadInBoot => "console_read takes them with that `boot`.",
            Hint::ReadRecorded => "console_read has them with `boot`: latest, previous, a number or all.",
            Hint::FollowEarlierCommand => {
                "Try again later, answer it with console_send, or stop it with console_control interrupt (on the command line: boardhand interrupt)."
            }
            Hint::LeaveToPerson => {
                "Leave the console to them. board_events tells what they run, and when they return it."
            }
            Hint::KeepWaiting => "console_wait goes on waiting.",
            Hint::FollowTransfer => "console_wait follows the transfer, and console_control interrupt cancels it.",
            Hint::FollowPowerJob => "Follow it with console_wait.",
            Hint::FollowTest => "console_wait follows it, and console_control interrupt ends it after its cleanup.",
            Hint::AwaitPowerJob => {
                "Wait for it with console_wait. console_control interrupt ends it, which may leave the flash half written."
            }
            Hint::AwaitFirmware => "Read the output, or give `wait_for` a line that shows it.",
            Hint::AwaitShell => "board_enter waits for its shell.",
            Hint::AnswerOrInterrupt => "Answer it with console_send, or leave it with console_control interrupt.",
            Hint::AnswerOrRun => "console_send answers it; at a REPL's prompt, so does console_run.",
            Hint::LeavePager => "With console_send, a space shows more and q leaves.",
            Hint::SendKeys => "console_send gives it keys, and shows its screen.",
            Hint::AwaitPasswordPrompt => "Wait for the prompt with console_wait.",
            Hint::NoPrompt => {
                "Allow more time, or look with console_read. console_control interrupt (or boardhand interrupt) leaves a password prompt or stops a program; an unusual prompt needs `prompt` or `promptPattern`, and a socket with no terminal ?behind=pipe."
            }
            Hint::NoTerminal => {
                "Use console_send and console_wait; or open it with `dialect` posix if it is a shell, or with its `prompt`."
            }
            Hint::LogIn => "board_enter logs in with the configured user.",
            Hint::SetLogin => {
                "Set `loginUsername` and `loginPassword` in the board's config, or log in with console_send."
            }
            Hint::EnterShell => "board_enter brings a board to one of them.",
            Hint::BootToShell => "board_enter boots the board to its shell.",
            Hint::GoOnByHand => {
                "Go on by hand with console_send, or set `vendorCli`, `rebootCommand` or `uboot.bootCommand` in the board's config."
            }
            Hint::Recover => "Read the trace, then reset the board: board_enter with `recover` does that.",
            Hint::RecoverFromLockup => {
                "board_boots has the fault; board_enter with recover resets a board that stays hung."
            }
            Hint::Inspect => "debug_inspect says where it is stuck, and why.",
            Hint::Resume => "debug_run with continue or detach lets it run; debug_inspect looks at it.",
            Hint::FollowTarget => "console_wait waits for its stop, and debug_run halt stops it now.",
            Hint::GiveKey => "Get the key for the challenge from the user, and give it to board_enter. Never guess.",
            Hint::AwaitKeyFile => "Follow that with console_wait, or give board_enter the user's key. Never guess.",
            Hint::DrawNewChallenge => {
                "Do not guess. board_enter without a key draws a new challenge for the user to answer."
            }
            Hint::ReadFrom(cursor) => &format!("console_read has them from cursor {cursor}."),
            Hint::ReadHexFrom(cursor) => &format!("console_read with view hex has them from cursor {cursor}."),
            Hint::ReadMeanwhile => "console_read shows it meanwhile.",
            Hint::ReadWholeOutput => "console_read has all of it. A noisy line or another program may have damaged it.",
            Hint::AwaitRest => "console_wait gives that once more has come.",
            Hint::ReadLargerScreen => "console_read takes a larger `max_chars`.",
            Hint::CheckBoardPath => "Check the path, its rights and its mount on the board, with console_run.",
        };
        Some(advice.into())
    }
}
