//! The folders that scripts, prompts and resources come from, and that logs go to.

use std::path::PathBuf;

/// Each is absolute.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dirs {
    /// The scripts' working directory.
    pub work: Option<PathBuf>,
    pub log: Option<PathBuf>,
    pub tools: Option<PathBuf>,
    pub prompts: Option<PathBuf>,
    pub resources: Option<PathBuf>,
}

impl Dirs {
    /// These, and `other`'s where these are unset.
    pub fn or(self, other: Self) -> Self {
        Self {
            work: self.work.or(other.work),
            log: self.log.or(other.log),
            tools: self.tools.or(other.tools),
            prompts: self.prompts.or(other.prompts),
            resources: self.resources.or(other.resources),
        }
    }

    /// The folders of scripts and prompts. Their files are run or followed, so no agent may write to them.
    pub fn read_only(&self) -> impl Iterator<Item = &PathBuf> {
        self.tools.iter().chain(&self.prompts)
    }
}
