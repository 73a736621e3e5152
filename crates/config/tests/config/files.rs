use std::fs;
use std::path::Path;

use boardhand_config::Authority;

use crate::{Project, assert_has};

const CONFIG: &str = "sandboxDir: ../sandbox
allow: {paths: [.logs, ../home, ../state]}
devices: {cam: {ssh: {host: a.invalid, password: {file: pw}, privateKey: keys/id}}}";

/// Tries each path as an agent, and expects a new file or a refusal with this text.
fn check(project: &Project, cases: &[(&str, Option<&str>)]) {
    let config = project.named(CONFIG).current().unwrap();
    let agent = Authority::Agent(config.allow.clone());
    for &(path, refusal) in cases {
        match (agent.files(&project.path(""), &config).create(Path::new(path)), refusal) {
            (Ok((_, created)), None) => assert!(created.is_absolute() && created.is_file()),
            (Err(refused), Some(text)) => assert_has(&refused.message, text),
            (result, _) => panic!("{path}: {result:?}"),
        }
    }
}

const OUTSIDE: Option<&str> = Some("outside");
const PROTECTED: Option<&str> = Some("settings or secrets");

#[test]
fn an_agent_creates_only_new_plain_files_in_allowed_folders() {
    let project = Project::new();
    let old = project.write("old.log", "kept");
    let cases = [
        ("a.log", None),
        ("new/folder/a.log", None),
        ("new/../b.log", None),
        ("../sandbox/a.log", None),
        (".logs/a.log", None),
        ("old.log", Some("already exists")),
        ("", Some("")),
        ("../a.log", OUTSIDE),
        ("missing/../../a.log", OUTSIDE),
        ("boardhand.yaml", PROTECTED),
        ("configs/config.yaml/x", PROTECTED),
        ("named.yaml", PROTECTED),
        ("../home/config/boardhand/config.yaml", PROTECTED),
        ("../state/known_hosts", PROTECTED),
        ("PW", PROTECTED),
        ("keys/id", PROTECTED),
        ("password_input.txt", PROTECTED),
        (".mcp.json", PROTECTED),
        ("new/.git/hooks/pre-commit", PROTECTED),
        ("new/Claude.md", PROTECTED),
        ("opencode.json.", PROTECTED),
    ];
    check(&project, &cases);
    assert_eq!(fs::read_to_string(old).unwrap(), "kept");
}

#[cfg(unix)]
#[test]
fn links_lead_nowhere_else() {
    let project = Project::new();
    project.write(".git/config", "");
    project.write("logs/old", "");
    let links = [("up", ".."), ("git", ".git"), ("fine", "logs"), ("dangling", "../x"), ("pw", "real-pw")];
    for (link, target) in links {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    let cases = [
        ("fine/a.log", None),
        ("up/a.log", OUTSIDE),
        ("dangling", OUTSIDE),
        ("git/hook", PROTECTED),
        ("real-pw", PROTECTED),
    ];
    check(&project, &cases);
}

#[test]
fn a_person_writes_anywhere_but_never_over_a_file() {
    let project = Project::new();
    let path = Path::new("../.elsewhere/a.log");
    let create = || Authority::Person.files(&project.path(""), &Default::default()).create(path);
    assert!(create().is_ok());
    assert!(create().is_err());
}
