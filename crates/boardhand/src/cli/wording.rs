//! Hints for a person at the command line, whose session and log end with the command.

use boardhand_api::{Hint, Note, Reader, Reason};

pub struct Person;

impl Reader for Person {
    fn advice(&self, hint: &Hint) -> Option<String> {
        let advice: &str = match hint {
            Hint::Text(text) => text,
            Hint::ListSessions => "`boardhand list` shows the boards and ports.",
            Hint::ListPorts => "Check the name and the cable; `boardhand list` shows the ports that exist.",
            Hint::ListPlaces => "`boardhand list places` shows the places and their consoles.",
            Hint::ChoosePlace => "Wait for it, or choose a usable one from `boardhand list places`.",
            Hint::ListBuses => "`boardhand list buses` tells what each can do.",
            Hint::UseOrCloseSession => "Use that session's target.",
            Hint::Reopen => "Check the cable or the network, and try again.",
            Hint::Reclaim => "Check the board's cable and power.",
            Hint::WaitOrClose => "Wait for the program to end.",
            Hint::FindBaud => "Set `baudRate` in the config, or name the port as serial://PORT?baud=RATE.",
            Hint::SuspectBaud => &format!("{} {}", Note::Waiting(Reason::WrongBaud), self.hint(&Hint::FindBaud)),
            Hint::FollowOtherJob | Hint::OpenSecondShell(_) | Hint::UseOtherLink(_) => {
                "Try again when it has ended, or watch it with `boardhand attach`."
            }
            Hint::FollowEarlierCommand => {
                "Try again later, answer it in `boardhand attach`, or stop it with `boardhand interrupt`."
            }
            Hint::LeaveToPerson => "Try again when they have returned the console.",
            Hint::KeepWaiting => "`boardhand attach` shows what follows, and `boardhand interrupt` stops it.",
            Hint::AwaitPowerJob | Hint::FollowTest => "Try again when it has ended.",
            Hint::AwaitFirmware => "--wait-for waits for a line that shows it.",
            Hint::AwaitShell => "`boardhand enter` waits for its shell.",
            Hint::AnswerOrInterrupt => "Answer it in `boardhand attach`, or leave it with `boardhand interrupt`.",
            Hint::AnswerOrRun => "Answer it in `boardhand attach`.",
            Hint::LeavePager => "In `boardhand attach`, a space shows more and q leaves.",
            Hint::SendKeys => "`boardhand attach` shows it.",
            Hint::NoPrompt => {
                "Look with `boardhand attach`, or give `run` or `enter` a longer --timeout. `boardhand interrupt` leaves a password prompt or stops a program; an unusual prompt needs `prompt` or `promptPattern` in the config, and a socket with no terminal ?behind=pipe."
            }
            Hint::NoTerminal => {
                "Use `boardhand attach`; or set `dialect: posix` in the config if it is a shell, or its `prompt`."
            }
            Hint::LogIn => "`boardhand enter` logs in with the configured user.",
            Hint::SetLogin => {
                "Set `loginUsername` and `loginPassword` in the board's config, or log in with `boardhand attach`."
            }
            Hint::EnterShell => "`boardhand enter` brings a board to one of them.",
            Hint::GoOnByHand => {
                "Go on by hand with `boardhand attach`, or set `vendorCli`, `rebootCommand` or `uboot.bootCommand` in the board's config."
            }
            Hint::Recover => "Read the trace, then reset the board: `boardhand enter --recover` does that.",
            Hint::RecoverFromLockup => "`boardhand enter --recover` resets a board that stays hung.",
            Hint::ResetFromOutside { has_power: true } => "`boardhand power` resets it from outside.",
            Hint::ResetFromOutside { has_power: false } => {
                "In the board's config, `become` gives root, `rebootCommand` names another command, and `power` lets `boardhand power` reset it."
            }
            Hint::Inspect => "`boardhand debug` says where it is.",
            Hint::GiveKey => "Get the key for the challenge, and give it to `boardhand enter --key`. Never guess.",
            Hint::DrawNewChallenge => "Do not guess. `boardhand enter` without --key draws a new challenge.",
            Hint::CheckBoardPath => "Check the path, its rights and its mount on the board, with `boardhand run`.",
            // No command leads to these, or could act on them.
            _ => return None,
        };
        Some(advice.into())
    }

    fn note(&self, note: &Note) -> Option<String> {
        // Those lines are in a log that ends with the command.
        (!matches!(note, Note::EarlierLines { .. })).then(|| self.with_advice(note))
    }
}
