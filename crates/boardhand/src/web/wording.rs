//! Hints for a person at the web console, who can open a board, read its log and type.

use boardhand_api::{Hint, Note, Reader, Reason};

pub struct Page;

impl Reader for Page {
    fn advice(&self, hint: &Hint) -> Option<String> {
        let advice: &str = match hint {
            Hint::Text(text) => text,
            Hint::ListSessions => "Choose a session from the list, or open a board.",
            Hint::ListPorts => "Check the board's cable, and the name of its port in the config.",
            Hint::ListPlaces => "Check the place's name in the config.",
            Hint::ChoosePlace => "Wait until the place is free.",
            Hint::UseOrCloseSession => "Choose that session from the list.",
            Hint::CloseSomeSessions => "Have the agent close some.",
            Hint::Reopen => "Its log can still be read, and a lost link is reopened by itself.",
            Hint::FindBaud => "Check `baudRate` in the config.",
            Hint::SuspectBaud => &format!("{} {}", Note::Waiting(Reason::WrongBaud), self.hint(&Hint::FindBaud)),
            Hint::FollowOtherJob | Hint::OpenSecondShell(_) | Hint::UseOtherLink(_) => "Try again when it has ended.",
            // Nothing that the page asks for leads to these.
            _ => return None,
        };
        Some(advice.into())
    }
}
