//! Recordings of real consoles, replayed against the dialects on a paused clock.
//!
//! Each `recordings/NAME.jsonl` is a test, with its expected results in `recordings/NAME.json`. A
//! replay fails if a dialect sends other bytes than it did, or comes to another result.

mod case;

use std::{collections::BTreeSet, fs};

use boardhand_dialect::DialectName;
use boardhand_session::record::Splits;

use crate::case::Case;

async fn replay_all(splits: Splits) {
    let mut faults = Vec::new();
    for case in Case::all() {
        match case.replay(splits).await {
            Ok(results) if results == case.expected.results => {}
            Ok(results) => faults.push(format!("{} gives {}", case.name(), serde_json::to_string(&results).unwrap())),
            Err(mismatch) => faults.push(format!("{}: {mismatch}", case.name())),
        }
    }
    assert!(faults.is_empty(), "with {splits:?} splits:\n{}", faults.join("\n"));
}

#[tokio::test(start_paused = true)]
async fn whole() {
    replay_all(Splits::AsRecorded).await;
}

#[tokio::test(start_paused = true)]
async fn bytewise() {
    replay_all(Splits::Bytewise).await;
}

#[tokio::test(start_paused = true)]
async fn at_seeded_splits() {
    for seed in 1..=8 {
        replay_all(Splits::Seeded(seed)).await;
    }
}

#[test]
fn every_dialect_has_a_recording() {
    let recorded = BTreeSet::from_iter(Case::all().into_iter().filter_map(|case| case.expected.speaks));
    for (name, _) in DialectName::choices().into_iter().filter(|(_, name)| name.dialect().is_some()) {
        assert!(recorded.contains(name), "no recording speaks {name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_that_sends_something_else_shows_the_difference() {
    let mut case = Case::all().into_iter().find(|case| case.name() == "uboot").unwrap();
    let (recording, copy) = (fs::read_to_string(&case.recording).unwrap(), tempfile::NamedTempFile::new().unwrap());
    fs::write(&copy, recording.replace(r#""command":"echo one"#, r#""command":"echo two"#)).unwrap();
    case.recording = copy.path().into();
    let mismatch = case.replay(Splits::AsRecorded).await.unwrap_err().to_string();
    assert!(mismatch.contains("recorded: `one") && mismatch.contains("sent: `two"), "{mismatch}");
}
