//! Decisions only: nothing here starts a program or touches a bus.

use boardhand_compat::config::{SetName, rights};
use boardhand_config::ConfigSource;

use crate::{Project, authority, load};

/// Whether the toolkit may start PowerShell, and the terminal set a shell.
fn starts_shells(source: &ConfigSource) -> [bool; 2] {
    let config = source.current().unwrap();
    [
        authority(&config, rights::toolkit).host().allows_plain_powershell(),
        authority(&config, rights::terminal).host().program("sh", &Default::default(), ".".as_ref()).is_ok(),
    ]
}

#[test]
fn no_edit_gives_back_what_allow_local_took() {
    let project = Project::new();
    let source = project.named("");
    assert_eq!(starts_shells(&source), [true; 2]);
    for edit in ["allow: {local: []}", ""] {
        project.write("named.yaml", edit);
        assert_eq!(starts_shells(&source), [false; 2], "{edit}");
    }
}

#[test]
fn a_broken_toolkit_file_allows_no_shell() {
    let project = Project::serving(SetName::Toolkit, &[]);
    project.write("config.yaml", "allow: [");
    let source = project.found();
    assert_eq!(starts_shells(&source), [false; 2]);
    project.write("config.yaml", "");
    assert_eq!(starts_shells(&source), [true; 2]);
}

#[test]
fn the_hardware_set_has_buses_unless_the_user_says_otherwise() {
    for (text, is_allowed) in [("", true), ("allow: {buses: false}", false)] {
        assert_eq!(authority(&load(text).unwrap(), rights::hardware).buses().check_any().is_ok(), is_allowed);
    }
}
