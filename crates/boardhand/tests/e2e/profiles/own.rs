//! Profiles in the user's config.

use std::fs;

use boardhand_sim::{Firmware, FirmwareKind};
use serde_json::json;

use super::peers::{METER, Spec, meter_profile};
use crate::rig::{Home, LOCAL, Rig, config, firmware_at_prompt};

#[test]
fn a_named_profile_draws_a_prompt_that_only_enter_shows() {
    let sim = firmware_at_prompt(Firmware { prompt: "meter> ".into(), ..Firmware::new(FirmwareKind::Nsh) });
    sim.forget_output();
    let mut rig = Rig::new(&(meter_profile() + &config(&sim, "profile: Meter", "")));
    rig.run("echo hi").has(json!({"status": "done", "output": "hi", "profile": "meter", "exit_code": null}));
    let typed = sim.record().received;
    rig.run(&"x".repeat(65)).fails("line_too_long").has(json!({"executed": "no"}));
    assert_eq!(sim.record().received, typed);
}

#[test]
fn a_built_in_profile_takes_another_prompt_or_limit() {
    let renamed = Firmware { prompt: "cam:/> ".into(), line_buffer: 128, ..Firmware::new(FirmwareKind::Nsh) };
    for (profiles, link, name) in [
        ("cam: {base: nuttx, prompt: '^cam:/> $', lineLimit: '126'}", "", "cam"),
        ("nuttx: {lineLimit: 126}", "profile: nuttx, prompt: '^cam:/> $'", "nuttx"),
    ] {
        let sim = firmware_at_prompt(renamed.clone());
        let mut rig = Rig::new(&format!("profiles: {{{profiles}}}\n{}", config(&sim, link, "")));
        let text = "x".repeat(121);
        rig.run(&format!("echo {text}")).gives(&text, 0).has(json!({"profile": name}));
        rig.run(&format!("echo {text}x")).fails("line_too_long");
    }
}

#[test]
fn a_renamed_prompt_gets_the_profile_of_its_banner() {
    for (kind, prompt, name) in [(FirmwareKind::Zephyr, "cam:~$ ", "zephyr"), (FirmwareKind::Nsh, "cam> ", "nuttx")] {
        let sim = firmware_at_prompt(Firmware { prompt: prompt.into(), ..Firmware::new(kind) });
        let mut rig = Rig::watching(&sim, "");
        sim.reset();
        rig.await_event("reset");
        rig.enter("shell").has(json!({"status": "done", "profile": name}));
        rig.run("echo hi").gives("hi", 0);
    }
}

#[test]
fn a_profile_that_is_added_later_is_used_at_once() {
    let Some(peer) = METER.start() else { return };
    let mut rig = peer.rig(&Spec { profile: "", ..METER });
    rig.run("fail").has(json!({"status": "done", "profile": null, "failed": null}));
    fs::write(rig.home.config(), meter_profile() + &fs::read_to_string(rig.home.config()).unwrap()).unwrap();
    rig.run("fail").has(json!({"status": "done", "profile": "meter", "failed": true}));
}

#[test]
fn a_program_on_this_machine_gets_a_users_profile_only_by_name() {
    let mut rig = Rig::new(&format!("{LOCAL}\nprofiles: {{calc: {{prompt: '^calc> $', errors: '^0$'}}}}"));
    let repl = ["sh", "-c", r#"while printf 'calc> '; read sum; do echo $(($sum)); done"#];
    for (session, profile) in [("pty_1", None), ("pty_2", Some("calc"))] {
        rig.call("console_open", json!({"target": "pty", "command": repl, "profile": profile}));
        rig.run_in(session, "1 - 1").has(json!({"output": "0", "profile": profile, "failed": profile.map(|_| true)}));
    }
    rig.call("console_open", json!({"target": "pty", "command": repl, "profile": "clac"}))
        .fails("invalid_argument")
        .mentions("error", "calc, zephyr");
}

#[test]
fn a_wrong_profile_is_named_with_its_line() {
    for (config, words) in [
        ("profiles:\n  m:\n    prompt: '(>'", ":3: profiles.m.prompt is not a valid regular expression"),
        (
            "profiles:\n  m:\n    prompt: '^m> $'\n    errors: ['E', 'x*']",
            ":4: profiles.m.errors[1] matches an empty line",
        ),
        ("profiles:\n  m: {prompt: m, errors: \"^ERR\\b\"}", "put the pattern in single quotes"),
        ("profiles:\n  m: {prompt: '^m>\u{a0}$'}", "has a no-break space"),
        ("profiles:\n  m: {lineLimit: 64}", "profiles.m needs a `prompt`"),
        ("profiles:\n  m: {prompt: m, linelimit: 64}", "did you mean lineLimit?"),
        (
            "devices:\n  a: {serial: {port: /none, profile: zefir}}",
            ":2: devices.a.serial.profile must be one of zephyr",
        ),
    ] {
        let (_, stdout, stderr) = Home::new(config).run(&["config"]);
        assert!((stdout.clone() + &stderr).contains(words), "{stdout}{stderr}");
    }
}
