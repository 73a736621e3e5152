//! What `init` or `uninstall` did with one file.

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// Below the folder, with `/` between its parts.
    pub path: String,
    pub outcome: Outcome,
    /// Why it was kept, what went wrong, or what else the user should know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Created,
    Updated,
    Unchanged,
    Removed,
    Trusted,
    /// It is the user's, by origin or by an edit.
    Kept,
    Failed,
}

/// Why a file was left as it is.
pub(crate) enum Skipped {
    Kept(&'static str),
    Failed(String),
}

impl From<String> for Skipped {
    fn from(cause: String) -> Self {
        Self::Failed(cause)
    }
}

impl Step {
    pub(crate) fn new(path: &str, result: Result<Outcome, Skipped>) -> Self {
        let (outcome, detail) = match result {
            Ok(outcome) => (outcome, None),
            Err(Skipped::Kept(why)) => (Outcome::Kept, Some(why.into())),
            Err(Skipped::Failed(cause)) => (Outcome::Failed, Some(cause)),
        };
        Self { path: path.into(), outcome, detail }
    }
}
