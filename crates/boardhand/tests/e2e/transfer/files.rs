//! Paths at both ends, and the policy.

use std::{fs, os::unix::fs::symlink};

use boardhand_sim::Wire;
use serde_json::json;

use super::leftovers;
use crate::{
    host::mode,
    rig::{behind, shell},
};

#[test]
fn folders_are_entered_and_all_else_is_named() {
    let Some((sim, mut rig)) = shell("dash").map(|argv| behind(Wire::default(), argv)) else { return };
    let (way, home) = (json!({}), rig.home.path().to_owned());
    rig.has_file("app", b"new");
    rig.run("mkdir -p bin/app/app lib; mkfifo fifo; echo old >target; ln -s target link; cd lib").gives("", 0);
    rig.transfer(&way, "push", "app", ".").has(json!({"status": "done", "transfer": {"remote": "./app"}}));
    rig.transfer(&way, "push", "app", "../link").has(json!({"status": "done"}));
    rig.run("cat app ../link ../target; chmod 4755 app").gives("newnewnew", 0);
    rig.transfer(&way, "pull", "logs/today/", "app").has(json!({"status": "done"}));
    rig.transfer(&way, "push", "app", "new/parents/").has(json!({"transfer": {"remote": "new/parents/app"}}));
    assert_eq!(fs::read(sim.home().join("lib/new/parents/app")).unwrap(), b"new");
    assert_eq!(mode(home.join("logs/today/app")), 0o755);

    for (direction, local, remote, code) in [
        ("push", "absent", "f", "not_found"),
        ("push", "app", "app/f", "invalid_argument"),
        ("push", "app", "../fifo", "invalid_argument"),
        ("push", "app", "../bin", "invalid_argument"),
        ("push", "app", "/proc/f", "permission_denied"),
        ("push", "app", "a\nb", "invalid_argument"),
        ("push", "app", "", "invalid_argument"),
        ("pull", "app", "absent", "not_found"),
        ("pull", "app", "../bin", "invalid_argument"),
        ("pull", "app", "../bin/", "invalid_argument"),
    ] {
        rig.transfer(&way, direction, local, remote).fails(code);
    }
    rig.transfer(&json!({"method": "ymodem"}), "push", "app", "f").fails("unsupported");
    rig.transfer(&json!({"method": "sftp"}), "push", "app", "f").fails("unsupported");
    assert_eq!(fs::read(home.join("app")).unwrap(), b"new");
    assert_eq!([leftovers(&home), leftovers(sim.home())].concat(), [""; 0]);
}

#[test]
fn local_files_obey_the_policy() {
    let Some((sim, mut rig)) = shell("dash").map(|argv| behind(Wire::default(), argv)) else { return };
    let (way, home, outside) = (json!({}), rig.home.path().to_owned(), sim.home().join("f"));
    fs::write(&outside, "outside").unwrap();
    symlink(&outside, home.join("link")).unwrap();
    for folder in [".ssh", ".pio"] {
        fs::create_dir(home.join(folder)).unwrap();
        fs::write(home.join(folder).join("f"), folder).unwrap();
    }
    for local in [outside.to_str().unwrap(), "link", "../f", "lab.yaml", ".ssh/f"] {
        for direction in ["push", "pull"] {
            rig.transfer(&way, direction, local, "f").fails("not_allowed");
        }
    }
    for local in [".pio/f", "AGENTS.md"] {
        rig.transfer(&way, "pull", local, "f").fails("not_allowed");
    }
    rig.transfer(&way, "pull", ".", "boardhand.yaml").fails("not_allowed");
    assert_eq!(fs::read(&outside).unwrap(), b"outside");
    rig.transfer(&way, "push", ".pio/f", "f").has(json!({"status": "done"}));
}
