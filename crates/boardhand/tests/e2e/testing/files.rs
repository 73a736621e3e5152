//! A test's file: as people save it, with its mistakes, and its schema.

use std::{env, fs};

use boardhand_sim::Start;
use boardhand_testbed::repository;
use serde_json::json;

use super::{ash, assert_ends, command_line, junit_cases, python, results};
use crate::rig::{AT_PROMPT, Home, board_at, config, sim};

const CLEAN: &str = "version: 1
board: sim
steps:
  - name: it reads 25
    console_run:
      command: |
        echo temp=25
        echo 007
      timeout_ms: 20000
      exact: false
    expect: {match: 'temp=(\\d+)$', between: [20, 30], exit_code: 0, contains: 007}
cleanup:
  - board_power: {action: 'off'}
";

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let sim = sim(board_at(Start::Shell));
    let home = Home::new(&config(&sim, AT_PROMPT, "power: {off: [sh, -c, 'echo >>offs']}"));
    let quoted = CLEAN.replace("n: 1", "n: '1'").replace("20000", "\"20_000\"").replace("[20, 30]", "['20', \"30\"]");
    let utf_16 = [0xfeff].into_iter().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 6] = [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        quoted.replace("code: 0", "code: '0'").into(),
        CLEAN.replace("'off'", "off").replace("false", "No").into(),
        CLEAN.replace("steps", "Steps").replace("timeout_ms", "timeoutMs").replace("'off'", "OFF").into(),
        utf_16,
    ];
    for variant in &variants {
        // The switch does nothing, but the board is taken for off until it is heard again.
        assert_ends(command_line(&home, variant, &[]), 0, &["pass  step 1 (line 4): it reads 25", "it reads 25: 25"]);
    }
    assert_eq!(fs::read_to_string(home.path().join("offs")).unwrap().len(), variants.len());
}

#[test]
fn a_mistake_anywhere_is_named_with_its_line_and_nothing_is_typed() {
    let Some((sim, rig)) = ash() else { return };
    for (mistake, line, words) in [
        ("- console_rnu: ls", 3, "Did you mean `console_run`?"),
        ("- console_run: {comand: ls}", 3, "Did you mean `command`?"),
        ("- console_run: {}", 3, "missing argument `command`"),
        ("- console_run:\n    command: ls\n    timeout_ms: soon", 5, "`timeout_ms`"),
        ("- console_run: {command: ls, expect: {}}", 3, "beside the tool's name"),
        ("- console_run: {command: echo a, b}", 3, "needs quotes"),
        ("- console_run: {command: [a]}", 3, "must be text"),
        ("- console_run: {command: ls, session: nobody}", 3, "nobody"),
        ("- console_run: {command: ls, session: sim/ssh}", 3, "no such link"),
        ("- console_run: ls\n  console_wait: {}", 4, "one tool"),
        ("- name: nothing", 3, "calls no tool"),
        ("- board_events: {}", 3, "none of the keys"),
        ("- console_wait: {pattern: '('}", 3, "regular expression"),
        ("- console_send: {keys: [hyper]}", 3, "no key `hyper`"),
        ("- console_close: {}", 3, "cannot close"),
        ("- board_power: {action: cycle}", 3, "no devices.sim.power.cycle"),
        ("- board_power: {action: of}", 3, "`action`"),
        ("- board_flash: {recipe: app}", 3, "no devices.sim.flash"),
        ("- debug_inspect", 3, "no devices.sim.debug"),
        ("- board_transfer: {direction: push, local: absent, remote: x}", 3, "absent"),
        ("- console_run: ls\n  expect: {contain: a}", 4, "Did you mean `contains`?"),
        ("- console_run: ls\n  expect: {contains: ''}", 4, "is empty"),
        ("- console_run: ls\n  expect: {match: '('}", 4, "regular expression"),
        ("- console_run: ls\n  expect: {between: [1, 2]}", 4, "needs a `match`"),
        ("- console_run: ls\n  expect: {match: (a), between: [2, 1]}", 4, "greater number first"),
        ("- console_run: ls\n  expect: {match: (a), between: ['1,5', 2]}", 4, "no number"),
        ("- console_run: ls\n  expect: {status: ok}", 4, "there is no `ok`"),
        ("- console_run: echo ${{late}}\n- console_run: ls\n  expect: {match: (?<late>.)}", 3, "`late` has no value"),
        ("- console_run: echo ${{secret.path}}", 3, "BOARDHAND_SECRET_PATH"),
        ("cleanup:\n- console_run: {}", 4, "cleanup step 1"),
        ("cleanpu: []", 3, "Did you mean `cleanup`?"),
        ("version: 2", 3, "newer boardhand"),
        ("- console_run: ]", 3, "not valid YAML"),
    ] {
        let ended = command_line(&rig.home, format!("steps:\n- console_run: touch ran\n{mistake}\n"), &[]);
        assert_ends(ended, 255, &[&format!("t.yaml:{line}: "), words]);
    }
    for empty in ["", "version: 1\n", "steps: []\n", "cleanup: [console_run: touch ran]\n"] {
        assert_ends(command_line(&rig.home, empty, &["--junit", "j.xml"]), 255, &["t.yaml:1: ", "no steps"]);
    }
    let good = "steps: [console_run: touch ran]";
    for (flags, words) in [
        (&["absent.yaml"][..], "cannot read the test absent.yaml"),
        (&["--repeat", "0"], "1 or more"),
        (&["--bad-only", "("], "regular expression"),
        (&["--set", "a=b"], "no step uses"),
        (&["--board", "sim", "--board", "sim/serial"], "twice"),
        (&["--junit", "t.yaml"], "write over"),
    ] {
        assert_ends(command_line(&rig.home, good, flags), 255, &[words]);
    }
    assert_ends(command_line(&rig.home, good, &["--check"]), 0, &["in order"]);
    assert!(!sim.home().join("ran").exists());
    let Some(cases) = junit_cases(&rig.home.path().join("j.xml")) else { return };
    assert_eq!(results(&cases), ["Error"]);
}

#[test]
fn inline_steps_name_a_mistake_by_its_step() {
    let Some((_sim, mut rig)) = ash() else { return };
    let steps =
        json!([{"console_run": {"command": "true"}}, {"console_run": {"command": "true"}, "expect": {"max_ms": -1}}]);
    rig.call("board_test", json!({"steps": steps})).fails("invalid_argument").mentions("error", "step 2: `max_ms`");
    rig.call("board_test", json!({"steps": []})).has(json!({"verdict": "error"})).mentions("error", "no steps");
    rig.call("board_test", json!({})).has(json!({"verdict": "error"})).fails("invalid_argument");
}

/// `cargo xtask docs` rewrites it.
#[test]
fn the_published_schema_is_current() {
    let (path, (_, schema, _)) = (repository().join("docs/test.schema.json"), Home::new("").run(&["test", "--schema"]));
    if env::var_os("BOARDHAND_BLESS").is_some() {
        fs::write(&path, &schema).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == schema,
        "docs/test.schema.json is out of date: run `cargo xtask docs`"
    );
}

#[test]
fn a_validator_and_boardhand_take_the_manuals_tests_and_refuse_a_mistake() {
    let board = "{serial: {port: ./none}, ssh: {host: localhost}, power: {off: ['true'], on: ['true']}, flash: {app: {command: [cat, '{image}']}}}";
    let home = Home::new(&format!("default: cam\ndevices: {{cam: {board}, mcu: {board}}}"));
    fs::create_dir(home.path().join("build")).unwrap();
    ["app.bin", "app.elf"].iter().for_each(|image| fs::write(home.path().join("build").join(image), "").unwrap());
    let manual = fs::read_to_string(repository().join("docs/testing.md")).unwrap();
    let blocks = manual.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
    let mut tests = Vec::from_iter(blocks.filter(|block| block.lines().any(|line| line == "steps:")));
    assert!(tests.len() >= 4, "{tests:?}");
    for test in &tests {
        fs::write(home.path().join("t.yaml"), test).unwrap();
        let checked =
            home.command().args(["test", "t.yaml", "--check"]).env("BOARDHAND_SECRET_WIFI", "x").output().unwrap();
        assert!(checked.status.success(), "{test}\n{checked:?}");
    }

    let bare_off = CLEAN.replace("'off'", "off");
    tests.extend([CLEAN, &bare_off]);
    let mistakes = [
        "steps: []",
        "steps: [console_run: {comand: a}]",
        "steps: [{console_run: a, expect: {status: ok}}]",
        "steps: [name: a]",
    ];
    let file = home.path().join("tests.json");
    fs::write(&file, json!([&tests[..], &mistakes[..]].concat()).to_string()).unwrap();
    let script = "import json, sys, jsonschema, yaml
schema, tests = (json.load(open(path)) for path in sys.argv[1:])
jsonschema.Draft7Validator.check_schema(schema)
print(json.dumps([jsonschema.Draft7Validator(schema).is_valid(yaml.safe_load(test)) for test in tests]))";
    let Some(valid) = python(script, &[&repository().join("docs/test.schema.json"), &file]) else { return };
    assert_eq!(valid, json!([vec![true; tests.len()], vec![false; mistakes.len()]].concat()));
}
