//! Whole logs in, findings out.

mod boots;
mod crashes;
mod samples;
mod slow_boots;
mod test_reports;

use boardhand_triage::{Findings, Rules, SavedLog};

fn triage(log: impl AsRef<[u8]>) -> Findings {
    SavedLog::new(Rules::default(), log.as_ref()).finish()
}
