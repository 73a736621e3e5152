//! One finding of the doctor.

use std::fmt::Display;

use serde::Serialize;

#[derive(Serialize)]
pub struct Check {
    pub verdict: Verdict,
    /// Such as `config`, `cam/serial`, a setting's key or a file.
    pub subject: String,
    pub detail: String,
    /// There is one unless the verdict is `ok`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// It may be meant so.
    Warning,
    /// Something that the user has set up will fail.
    Fault,
}

impl Check {
    pub(super) fn ok(subject: impl Display, detail: impl Display) -> Self {
        Self { verdict: Verdict::Ok, subject: subject.to_string(), detail: detail.to_string(), fix: None }
    }

    pub(super) fn warning(subject: impl Display, detail: impl Display, fix: impl Display) -> Self {
        Self { verdict: Verdict::Warning, fix: Some(fix.to_string()), ..Self::ok(subject, detail) }
    }

    pub(super) fn fault(subject: impl Display, detail: impl Display, fix: impl Display) -> Self {
        Self { verdict: Verdict::Fault, ..Self::warning(subject, detail, fix) }
    }
}
