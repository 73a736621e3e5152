use boardhand_profile::{BUILT_IN, Profile, Profiles};

use crate::load;

/// So a user's profile has every key that a built-in one can use, with the same meaning.
#[test]
fn each_built_in_file_reads_the_same_from_a_config() {
    for (name, yaml) in BUILT_IN {
        let config = load(format!("profiles:\n  copy:\n    {}", yaml.replace('\n', "\n    "))).unwrap();
        assert_eq!(config.warnings, [""; 0], "{name}");
        let built_in = Profile { name: "copy".into(), ..Profile::clone(Profiles::default().named(name).unwrap()) };
        assert_eq!(**config.profiles.named("copy").unwrap(), built_in);
    }
}

#[test]
fn a_base_gives_the_keys_that_are_left_out_and_an_empty_one_clears_them() {
    let config = load("profiles: {cam: {base: RT_Thread, errors: [], rebootCommand: '', eraseKey: '\\b'}}").unwrap();
    let cam = config.profiles.named("cam").unwrap();
    assert_eq!((cam.line_limit, cam.errors.is_empty(), &cam.reboot_command), (Some(79), true, &None));
    assert_eq!(cam.erase_key.as_deref(), Some("\x08"));
}

#[test]
fn every_key_is_in_the_manual() {
    let (reader, manual) = (include_str!("../../src/read/profile.rs"), include_str!("../../../../docs/profiles.md"));
    let calls = ["get(\"", "patterns(\"", "text(\"", "key(\"", "count(\"", "switch(\""];
    let keys = Vec::from_iter(
        calls.iter().flat_map(|call| reader.split(call).skip(1)).filter_map(|rest| rest.split('"').next()),
    );
    assert!(keys.len() > 30);
    keys.iter().for_each(|key| assert!(manual.contains(&format!("`{key}`")), "{key}"));
}
