//! Captured values and secrets in later steps.

use std::fs;

use boardhand_sim::Wire;
use serde_json::json;

use super::{ash, steps};
use crate::rig::{AT_PROMPT, Rig, behind_with, on_every_shell};

on_every_shell!(a_captured_value_stays_text);

fn a_captured_value_stays_text(argv: Vec<String>) {
    let (sim, mut rig) = behind_with(Wire::default(), argv, AT_PROMPT);
    let value = r#"a  b'; touch oops; '"$(touch oops)`touch oops`\ * !! (.+"#;
    fs::write(sim.home().join("value"), format!("<{value}>\n")).unwrap();
    let test = r#"
- console_run: cat value
  expect: {match: '<(?<v>.*)>'}
- console_run: printf '%s\n' ${{v}} "x${{v}}" 'y${{v}}' "$(printf %s ${{ v }})" '$${{v}}' >copy; cat copy
  expect: {match: '^x${{v}}$', contains: 'y${{v}}'}
"#;
    steps(&mut rig, test).has(json!({"verdict": "pass"}));
    let copy = fs::read_to_string(sim.home().join("copy")).unwrap();
    assert_eq!(copy, format!("{value}\nx{value}\ny{value}\n{value}\n${{{{v}}}}\n"));

    for step in [
        "console_run: eval echo ${{v}}",
        "console_run: sh -c 'echo ${{v}}'",
        "console_send: {text: '${{v}}', enter: true}",
    ] {
        let test = format!("- console_run: cat value\n  expect: {{match: '<(?<v>.*)>'}}\n- {step}");
        steps(&mut rig, &test).has(json!({"verdict": "error"})).mentions("failures", "would not stay text");
    }
    assert!(!sim.home().join("oops").exists());
}

#[test]
fn a_value_bounds_a_later_number_and_names_no_file_outside() {
    let Some((_sim, mut rig)) = ash() else { return };
    let counted = |second| {
        format!(
            "- console_run: echo n=5\n  expect: {{match: 'n=(?<first>\\d+)'}}
- console_run: echo n={second}\n  expect: {{match: 'n=(\\d+)', between: ['${{{{first}}}}', null]}}"
        )
    };
    steps(&mut rig, &counted(6)).has(json!({"verdict": "pass"}));
    steps(&mut rig, &counted(4)).has(json!({"verdict": "fail"})).mentions("failures", "less than 5");
    let pull =
        "- console_run: echo logs/../x\n  expect: {match: '(?<name>.+)'}\n- console_read: {save_to: '${{name}}'}";
    steps(&mut rig, pull).has(json!({"verdict": "error"})).mentions("failures", "would not stay text");
}

#[test]
fn a_secret_comes_by_name_and_shows_nowhere() {
    const SECRET: &str = "tr0ub4dor & 3";
    let Some((sim, mut rig)) = ash() else { return };
    rig.restart_with(|command| command.env("BOARDHAND_SECRET_WIFI", SECRET));
    let test = "- console_run: echo ${{secret.wifi}} | tee psk\n  expect: {contains: joined}";
    rig.run(&format!("echo '{SECRET}'")).gives("*************", 0);
    let vain = json!({"steps": test.replace("contains: joined", "not_contains: '${{secret.wifi}}'")});
    rig.call("board_test", vain).fails("invalid_argument").mentions("error", "cannot be looked for");
    let failed = steps(&mut rig, test).has(json!({"verdict": "fail"})).mentions("failures", "*************");
    assert_eq!(fs::read_to_string(sim.home().join("psk")).unwrap(), format!("{SECRET}\n"));
    let round = std::path::Path::new(failed["evidence"].as_str().unwrap()).join("round-1");
    let files = ["console.log", "failure.txt"].map(|name| fs::read_to_string(round.join(name)).unwrap());
    assert!(!format!("{}{files:?}", *failed).contains("tr0ub4dor"), "{failed} {files:?}");
}

#[test]
fn a_session_that_a_step_opens_is_closed_with_its_round() {
    let Some((sim, _)) = ash() else { return };
    let mut rig = Rig::new(&(crate::rig::config(&sim, AT_PROMPT, "") + crate::rig::LOCAL));
    let test = "
- console_open: {target: pipe, command: [echo, 'round ${{round}}']}
- console_wait: {session: '${{session}}'}
  expect: {contains: 'round ${{round}}'}";
    super::run(&mut rig, json!({"steps": test, "repeat": 3})).has(json!({"verdict": "pass"}));
    assert_eq!(rig.call("board_list", json!({"kind": "sessions"}))["sessions"].as_array().unwrap().len(), 1);
}
