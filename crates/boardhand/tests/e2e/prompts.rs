//! The built-in prompts, and the skill that `init` writes.

use std::fs;

use boardhand_testbed::mcp::Client;
use serde_json::{Value, json};

use crate::rig::Rig;

#[track_caller]
pub fn text(client: &mut Client, name: &str, arguments: Value) -> String {
    let answer = client.request("prompts/get", json!({"name": name, "arguments": arguments}));
    let message = &answer["result"]["messages"][0];
    assert_eq!(message["role"], "user", "{answer}");
    message["content"]["text"].as_str().unwrap().into()
}

#[test]
fn each_prompt_takes_its_arguments() {
    let mut rig = Rig::new("");
    let prompts = rig.request("prompts/list", json!({}))["result"]["prompts"].as_array().unwrap().clone();
    let names: Vec<_> = prompts.iter().map(|prompt| prompt["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["telnet-login", "serial-version-check", "try-web-service", "repl-debug", "triage-crash"]);
    for (name, prompt) in names.iter().zip(&prompts) {
        let blanks = prompt["arguments"].as_array().unwrap();
        let fill = |blank: &Value| (blank["name"].as_str().unwrap().to_owned(), format!("<{}>", blank["name"]));
        let whole = text(&mut rig, name, blanks.iter().map(fill).collect());
        assert!(blanks.iter().all(|blank| whole.contains(&fill(blank).1)), "{whole}");
        let least = text(&mut rig, name, blanks.iter().filter(|blank| blank["required"] == true).map(fill).collect());
        assert!(!least.contains('{'), "{least}");
    }
    let braces = text(&mut rig, "repl-debug", json!({"command": "{problem}", "problem": "f {command}"}));
    assert!(braces.starts_with("Use `{problem}` to find the cause of this: f {command}\n"), "{braces}");
    assert!(text(&mut rig, "serial-version-check", json!({"baud": ""})).contains("?baud=9600"));
    let refused = rig.request("prompts/get", json!({"name": "telnet-login", "arguments": {"host": " "}}));
    assert!(refused["error"]["message"].as_str().unwrap().contains("needs `host`"), "{refused}");
}

#[test]
fn the_tools_and_arguments_that_they_teach_exist() {
    // The debugger's tools are listed only if a board has one.
    let mut rig = Rig::new("devices: {a: {debug: {}}}");
    assert!(rig.home.command().args(["init", "--claude-only"]).output().unwrap().status.success());
    let mut taught = fs::read_to_string(rig.home.path().join(".claude/skills/boardhand/SKILL.md")).unwrap();
    for prompt in rig.request("prompts/list", json!({}))["result"]["prompts"].as_array().unwrap() {
        taught += &text(&mut rig, prompt["name"].as_str().unwrap(), json!({"host": "h", "problem": "p"}));
        taught += "\n";
    }
    let tools = rig.request("tools/list", json!({}))["result"]["tools"].to_string();
    // The keys of a test's steps are no tool's arguments.
    let tools = tools + &rig.home.run(&["test", "--schema"]).1;
    let replies = fs::read_to_string(boardhand_testbed::repository().join("docs/replies.md")).unwrap();
    for word in taught.split(|char: char| !char.is_alphanumeric() && char != '_').filter(|word| word.contains('_')) {
        assert!(tools.contains(&format!("\"{word}\"")) || replies.contains(&format!("`{word}`")), "{word}");
    }
}
