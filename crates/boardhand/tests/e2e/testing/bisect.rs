//! A real `git bisect run` over a repository of Cortex-M firmware, with the script that the manual shows.

use std::fs;

use boardhand_testbed::{Firmware, RingVariant, require, ring_elf, ring_repository};

use super::firmware::ring_config;
use crate::rig::{BINARY, Home};

const TEST: &str = "
steps:
  - name: the new image runs
    board_flash: {image: ring.elf, wait_for: 'firmware \\w+\\n'}
    expect: {contains: 'firmware ${{commit}}', otherwise: error}
  - name: its tests pass
    console_wait: {}
    expect: {tests: 4}
";
const SCRIPT: &str =
    r#"./build || exit 125; "$0" test t.yaml --set commit="$(git rev-parse --short HEAD)" --bad-only test_fills_up"#;

#[test]
fn bisection_finds_the_commit_that_breaks_the_tests_and_skips_another_crash() {
    let Some(passing) = require(ring_elf(RingVariant::Passing)) else { return };
    let ring = Firmware::start_flashable(&passing).unwrap();
    let home = Home::new(&ring_config(&ring, "{image}"));
    let history = ring_repository(home.path()).unwrap();
    fs::write(home.path().join("t.yaml"), TEST).unwrap();
    let git = |arguments: &[&str]| {
        let output = home.command_of("git").args(arguments).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    git(&["bisect", "start", &history.last, &history.first]);
    let told = git(&["bisect", "run", "sh", "-c", SCRIPT, BINARY]);
    assert!(told.contains(&format!("{} is the first bad commit", history.breaking)), "{told}");
    assert!(git(&["bisect", "log"]).contains(&format!("git bisect skip {}", history.faulting)), "{told}");

    // A flasher that leaves the old image in place must stop the bisection, and not mislead it.
    fs::write(home.config(), ring_config(&ring, passing.to_str().unwrap())).unwrap();
    fs::write(home.path().join("t.yaml"), TEST.replace("image: ring.elf, ", "")).unwrap();
    let (code, told, _) = home.run(&["test", "t.yaml", "--set", "commit=1234567"]);
    assert!(code == 255 && told.contains("lacks `firmware 1234567`"), "{told}");
}
