//! MCP itself.

use boardhand_testbed::mcp::Client;
use serde_json::{Value, json};

use crate::rig::{Home, LOCAL, Rig};

fn text(answer: &Value) -> &str {
    answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {answer}"))
}

#[test]
fn every_revision_with_a_handshake_is_spoken() {
    let home = Home::new(LOCAL);
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut client = Client::spawn(&mut home.command());
        let server = client.initialize(revision);
        assert_eq!(
            (&server["protocolVersion"], &server["serverInfo"]["name"]),
            (&json!(revision), &json!("boardhand"))
        );
        assert!((100..600).contains(&server["instructions"].as_str().unwrap().len()));
        assert_eq!(client.request("ping", json!({}))["result"], json!({}));
        let call = json!({"name": "console_run", "arguments": {"session": "shell", "command": "echo hi"}});
        assert!(text(&client.request("tools/call", call)).ends_with("\noutput:\nhi"), "{revision}");
    }
    assert!(Client::spawn(&mut home.command()).initialize("1999-01-01")["protocolVersion"].as_str() > Some("2025"));
}

#[test]
fn the_stateless_revision_needs_no_handshake() {
    let home = Home::new(LOCAL);
    let mut client = Client::spawn(&mut home.command());
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "0"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let mut run = |command| {
        let arguments = json!({"session": "shell", "command": command});
        client.request("tools/call", json!({"name": "console_run", "arguments": arguments, "_meta": meta}))
    };
    assert_eq!(run("cd /usr")["result"]["resultType"], "complete");
    assert!(text(&run("pwd")).ends_with("\n/usr"));
    let found = client.request("server/discover", json!({"_meta": meta}));
    assert!(found["result"]["supportedVersions"].as_array().unwrap().contains(&json!("2026-07-28")), "{found}");
    assert!(client.request("tools/list", json!({"_meta": meta}))["result"]["tools"].is_array());
}

#[test]
fn schemas_are_portable_and_tools_annotated() {
    fn check(schema: &Value) {
        assert!(schema["type"].is_string(), "{schema}");
        let portable = ["type", "description", "properties", "required", "items", "enum", "additionalProperties"];
        assert!(schema.as_object().unwrap().keys().all(|key| portable.contains(&key.as_str())), "{schema}");
        assert!(schema["enum"].as_array().is_none_or(|words| words.iter().all(Value::is_string)), "{schema}");
        for argument in schema["properties"].as_object().into_iter().flat_map(|properties| properties.values()) {
            assert!(argument["description"].is_string(), "{argument}");
            check(argument);
        }
        schema.get("items").into_iter().for_each(check);
    }
    for tool in Rig::new("").request("tools/list", json!({}))["result"]["tools"].as_array().unwrap() {
        check(&tool["inputSchema"]);
        let only_looks = ["board_list", "board_events"].contains(&tool["name"].as_str().unwrap());
        assert_eq!((&tool["annotations"]["readOnlyHint"], tool.get("outputSchema")), (&json!(only_looks), None));
    }
}

#[test]
fn a_text_reply_puts_the_boards_words_last() {
    let home = Home::new(LOCAL);
    let mut client = Client::start(&mut home.command());
    let arguments = json!({"session": "shell", "command": "echo 'done, exit code 0'; echo Bus' 'error; false"});
    let answer = client.request("tools/call", json!({"name": "console_run", "arguments": arguments}));
    let lines: Vec<_> = text(&answer).lines().collect();
    assert!(lines[0].starts_with("done, exit code 1, session pty_1, state shell"), "{lines:?}");
    assert!(lines[1].starts_with("alert bus_error (error, pty_1"), "{lines:?}");
    assert_eq!(lines[2..], ["output:", "done, exit code 0", "Bus error"]);
    assert_eq!((answer["result"].get("structuredContent"), &answer["result"]["isError"]), (None, &json!(false)));
}

#[test]
fn a_json_reply_is_also_its_text() {
    let answer = Rig::new("").request("tools/call", json!({"name": "board_list", "arguments": {"kind": "boards"}}));
    assert_eq!(serde_json::from_str::<Value>(text(&answer)).unwrap(), answer["result"]["structuredContent"]);
}

#[test]
fn a_long_call_reports_progress_and_can_be_cancelled() {
    let mut rig = Rig::local();
    let arguments = json!({"session": "shell", "command": "read line; echo got $line", "timeout_ms": 600_000});
    let id =
        rig.ask("tools/call", json!({"name": "console_run", "arguments": arguments, "_meta": {"progressToken": "p"}}));
    let [first, second] = [(); 2].map(|()| rig.receive(|message| message["params"]["progressToken"] == "p"));
    assert!(first["params"]["progress"].as_f64() < second["params"]["progress"].as_f64());
    let queued = rig.begin("console_run", json!({"session": "shell", "command": "touch ran"}));
    for id in [queued, id] {
        rig.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}));
    }

    // Cancelling ends the wait. The command that had started goes on, and the other never starts.
    rig.call("console_send", json!({"session": "shell", "text": "this", "enter": true, "wait_for": "got this"}));
    rig.run_in("shell", "test -e ran").gives("", 1);
    assert!(rig.unclaimed().iter().all(|message| message.get("id").is_none()), "{:?}", rig.unclaimed());
}

#[test]
fn malformed_requests_get_errors_and_the_server_goes_on() {
    let mut rig = Rig::local();
    rig.run_in("shell", "cd /usr").gives("", 0);
    let huge = json!({"jsonrpc": "2.0", "method": "ping", "params": {"pad": "x".repeat(5 << 20)}, "id": "huge"});
    for (line, id, code) in [
        ("{not json".to_owned(), json!(null), -32700),
        ("[".repeat(50_000), json!(null), -32700),
        ("[]".into(), json!(null), -32600),
        ("42".into(), json!(null), -32600),
        (r#"{"jsonrpc": "2.0", "id": "a"}"#.into(), json!("a"), -32600),
        (r#"{"jsonrpc": "2.0", "id": "b", "method": "no/such"}"#.into(), json!("b"), -32601),
        (r#"{"jsonrpc": "2.0", "id": "c", "method": "tools/call", "params": {"name": 1}}"#.into(), json!("c"), -32602),
        (huge.to_string(), json!("huge"), -32600),
    ] {
        rig.send(line);
        let answer = rig.receive(|_| true);
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&id, &json!(code)), "{answer}");
    }
    let unknown = rig.request("tools/call", json!({"name": "console_rum"}));
    assert!(unknown["error"]["message"].as_str().unwrap().contains("Did you mean `console_run`?"));
    rig.run_in("shell", "pwd").gives("/usr", 0);
}

#[test]
fn a_request_before_the_handshake_does_not_end_the_server() {
    let home = Home::new("");
    let mut client = Client::spawn(&mut home.command());
    client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    assert!(client.request("tools/list", json!({})).get("id").is_some());
    assert!(client.request("initialize", json!({}))["error"].is_object());
    assert_eq!(client.initialize("2025-06-18")["protocolVersion"], "2025-06-18");
}

#[test]
fn a_batch_is_answered_in_one_line() {
    let home = Home::new("");
    let mut client = Client::spawn(&mut home.command());
    client.initialize("2025-03-26");
    client.send(format_args!(
        "\u{feff}{}\r",
        json!([{"jsonrpc": "2.0", "id": "a", "method": "ping"}, {"jsonrpc": "2.0", "id": "b", "method": "tools/list"}])
    ));
    let answers = client.receive(Value::is_array);
    assert!(answers.as_array().unwrap().len() == 2 && answers[0]["result"].is_object(), "{answers}");
}
