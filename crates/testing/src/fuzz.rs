//! Damaged tests.

use std::sync::Arc;

use boardhand_fuzz::fuzz;
use boardhand_lab::ops::{run::Run, send::Send};
use boardhand_toolset::schema::portable;

use crate::{
    StepTool, Test, Tools,
    values::{Usage, Values},
};

const TESTS: [&str; 2] = [
    "version: 1\nboard: cam\nvalues: {v: \"a 'b'\"}\nignore_alerts: [oom, 'mmc\\d']\nsteps:\n- name: n\n  \
     run: {command: 'echo \"$(cat ${{v}})\" $${{', timeout_ms: '1_000', exact: no, session: cam/ssh}\n  \
     expect: {match: '(?<t>\\d+)', between: {t: [-1.5, null]}, exit_code: [0, 1], status: done, tests: 3}\n",
    "steps: [run: ls, {send: {keys: [up, '${{v}}'], text: \"\\x03\"}, expect: {alert: oops, max_ms: 5}}]\ncleanup: [send]\n",
];

#[test]
fn a_test_is_read_or_refused_briefly() {
    let run = StepTool::new("run", "", portable::<Run>().into(), |run: Run| run);
    let send = StepTool::new("send", "", portable::<Send>().into(), |send: Send| send);
    let tools = Arc::new(Tools { all: [run, send].into_iter().flatten().map(Arc::new).collect(), ..Tools::none() });
    let read = |text: &str| Test::inline(vec![text.into()], Vec::new(), &tools);
    assert!(TESTS.iter().all(|test| read(test).is_ok()));
    fuzz(3000, &TESTS, |input, _| {
        let (text, mut values) = (String::from_utf8_lossy(input), Values::default());
        values.capture("v", &text);
        match read(&text) {
            Err(error) => assert!(error.message.len() < 1000, "{}", error.message),
            Ok(test) => test.all_steps().for_each(|step| {
                let target = step.target(&values, test.board.as_deref(), "hub/ssh").ok().flatten();
                drop(step.prepare(&values, target, Usage::PosixCommand));
            }),
        }
    });
}
