//! pty-mcp-server's lists, as decisions. No address here is ever dialed.

use boardhand_compat::config::rights;
use boardhand_config::{Allow, Authority};

use crate::{Project, assert_has, authority, load};

fn bound(config: &str) -> Authority {
    authority(&load(config).unwrap(), rights::pty_server)
}

fn reaches(authority: &Authority, address: &str) -> bool {
    authority.network().address(address, address.parse().unwrap(), false).is_ok()
}

#[test]
fn only_listed_networks_are_reached() {
    let unlisted = bound("allow: {local: true, hosts: [192.0.2.0/24]}");
    assert!(!["127.0.0.1", "10.0.0.1", "192.0.2.1"].iter().any(|address| reaches(&unlisted, address)));

    let listed = bound("sandboxNetworks: [192.0.2.0/24, 198.51.100.7]");
    assert!(["192.0.2.200", "::ffff:192.0.2.1", "198.51.100.7"].iter().all(|address| reaches(&listed, address)));
    assert!(!["192.0.3.1", "198.51.100.8", "0.0.0.0", "::1"].iter().any(|address| reaches(&listed, address)));
}

#[test]
fn a_wide_network_does_not_open_a_metadata_address() {
    let wide = bound("sandboxNetworks: [0.0.0.0/0]");
    assert!(reaches(&wide, "169.254.169.253") && !reaches(&wide, "169.254.169.254"));
    assert!(reaches(&bound("sandboxNetworks: [169.254.169.254/32]"), "169.254.169.254"));
}

#[test]
fn listening_beyond_loopback_needs_a_network_there() {
    let everywhere = "0.0.0.0".parse().unwrap();
    assert!(bound("sandboxNetworks: [127.0.0.0/8]").network().listen(everywhere).is_err());
    assert!(bound("sandboxNetworks: [192.0.2.0/24]").network().listen(everywhere).is_ok());
}

#[test]
fn the_lists_give_other_sets_nothing() {
    let config = load("sandboxNetworks: [0.0.0.0/0]\nagentAllowedCmds: [sh]").unwrap();
    let native = Authority::Agent(config.allow.clone());
    assert!(!reaches(&native, "127.0.0.1") && native.network().listen("0.0.0.0".parse().unwrap()).is_err());
    assert!(native.host().program("sh", &Default::default(), ".".as_ref()).is_err());
}

#[test]
fn each_list_and_folder_needs_trust_of_its_own() {
    let keys = ["agentAllowedCmds", "invalidPatterns", "invalidChars", "invalidCmds", "workDir", "logDir", "toolsDir"];
    let others = ["promptsDir: a", "resourcesDir: a", "sandboxNetworks: 127.0.0.1"].map(String::from);
    for line in keys.map(|key| format!("{key}: a")).into_iter().chain(others) {
        let project = Project::new();
        project.write("boardhand.yaml", "logLevel: Info");
        project.found().trust().unwrap();
        project.write("boardhand.yaml", &line);
        let config = project.found().current().unwrap();
        assert_eq!(config.allow, Allow::default(), "{line}");
        assert_has(&config.warnings[0], "boardhand trust");
        project.found().trust().unwrap();
        assert_ne!(project.found().current().unwrap().allow, Allow::default(), "{line}");
    }
}
