//! Secrets are planted by every route, used, shown by the board, and then looked for everywhere.

use std::{fs, ops::Deref, path::Path};

use boardhand_sim::{Board, Login, Start};
use boardhand_testbed::{
    require,
    sshd::{Options, Sshd, USER},
};
use serde_json::{Value, json};

use crate::rig::{Rig, board_at, sim};

const FROM_VARIABLE: &str = "Qv7-zebra-Lk2";
const LITERAL: &str = "Wn3_otter_Jp8";
const SENT: &str = "Xc5+heron+Rt1";
const IN_TARGET: &str = "Yb9.lemur.Fd4";
/// Half a secret is a leak too.
const PIECE: usize = 7;

/// Each place that has been searched, and what it held.
#[derive(Default)]
struct Haystack(Vec<(String, String)>);

impl Haystack {
    fn add(&mut self, place: impl ToString, bytes: impl AsRef<[u8]>) {
        self.0.push((place.to_string(), String::from_utf8_lossy(bytes.as_ref()).into()));
    }

    fn add_files(&mut self, folder: &Path) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                self.add_files(&path);
            } else if path.is_file() {
                self.add(path.display(), fs::read(&path).unwrap());
            }
        }
    }

    fn add_processes(&mut self) {
        let arguments = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path().join("cmdline"));
        self.add("process arguments", arguments.filter_map(|path| fs::read(path).ok()).flatten().collect::<Vec<_>>());
    }

    fn places_of(&self, text: &str) -> Vec<&str> {
        let holds = |(_, held): &&(String, String)| held.contains(text) || held.contains(&hex::encode(text));
        self.0.iter().filter(holds).map(|(place, _)| place.as_str()).collect()
    }
}

#[test]
fn a_planted_secret_is_in_no_reply_log_recording_error_or_process() {
    let Some(sshd) = require(Sshd::start(Options::default())) else { return };
    let login = Login { password: Some(FROM_VARIABLE.into()), echoes_early_password: true, ..Login::default() };
    let sim = sim(Board { login: Some(login), ..board_at(Start::PowerOn) });
    let vault = tempfile::tempdir().unwrap();
    let (file, shown) = (vault.path().join("password"), sim.home().join("shown"));
    let secrets = [FROM_VARIABLE, LITERAL, SENT, sshd.password()];
    fs::write(&file, sshd.password()).unwrap();
    fs::write(&shown, secrets.join(" ")).unwrap();
    let ssh = |password| json!({"host": "127.0.0.1", "port": sshd.port(), "username": USER, "password": password});
    let serial = json!({"port": sim.port(), "loginUsername": "root", "loginPassword": {"env": "CAM_PASSWORD"}});
    let devices = json!({
        "cam": {"serial": serial, "ssh": ssh(json!({"file": file}))},
        "wrong": {"ssh": ssh(json!(LITERAL))},
    });
    let config = json!({"default": "cam", "devices": devices, "allow": {"local": true}}).to_string();
    let variables = [("CAM_PASSWORD", FROM_VARIABLE), ("LOG_SAVE", "true"), ("SAVE2FILE_PATH", "transcripts")];
    let mut rig = Rig::with(&config, |server| {
        let stderr = fs::File::create(server.get_current_dir().unwrap().join("stderr")).unwrap();
        server.envs(variables).args(["--tools", "native,toolkit"]).stderr(stderr)
    });

    let mut found = Haystack::default();
    let run = |command: &str| json!({"command": command, "timeout_ms": 120_000});
    let (done, masked) = (json!({"status": "done"}), Value::from(secrets.map(|it| "*".repeat(it.len())).join(" ")));
    let failed = |code: &str| json!({"error": {"code": code}});
    let target = |rest: &str| json!({"target": format!("ssh://{USER}:{IN_TARGET}@127.0.0.1:{rest}")});
    let crash = r#"s=$(cat shown); echo "[$(cut -d' ' -f1 /proc/uptime)0000] $s[7]: segfault at 0 ip 0 sp 0 error 6 in $s"; echo "a.c:1:1: error: $s""#;
    for (tool, arguments, expected) in [
        ("console_run", run("printf 'Password: '; read line"), json!({"status": "needs_input"})),
        ("console_send", json!({"secret": SENT}), json!({"error": null})),
        ("console_wait", json!({}), json!({"exit_code": 0})),
        ("console_run", run("cat shown"), json!({"output": masked})),
        ("console_run", run(crash), done.clone()),
        ("console_run", run(&format!("echo {LITERAL}")), done.clone()),
        ("console_run", json!({"session": "cam/ssh", "command": "true"}), done.clone()),
        ("console_run", json!({"session": "wrong", "command": "true"}), failed("login_refused")),
        ("console_run", json!({"session": "shell", "command": "env"}), done.clone()),
        ("console_run", json!({"session": LITERAL, "command": "true"}), failed("unknown_session")),
        ("console_open", target(&sshd.port().to_string()), failed("login_refused")),
        ("console_open", target("no-port"), failed("invalid_argument")),
        ("console_read", json!({"cursor": 0, "max_chars": 100_000}), done.clone()),
        ("console_read", json!({"cursor": 0, "max_chars": 100_000, "view": "hex"}), done.clone()),
        ("console_read", json!({"view": "screen"}), done.clone()),
        ("console_read", json!({"grep": "zebra|otter"}), json!({"output": ""})),
        ("console_read", json!({"save_to": "saved.txt"}), done.clone()),
        ("board_boots", json!({"boot": 1}), done.clone()),
        ("board_list", json!({}), done.clone()),
        ("board_events", json!({}), json!({"error": null})),
    ] {
        let reply = rig.call(tool, arguments.clone()).has(expected);
        found.add(format!("the reply to {tool} {arguments}"), reply.deref().to_string());
    }
    for (tool, arguments) in [
        ("device_info_tool", json!({"device": "cam"})),
        ("serial_exec", json!({"session_id": "serial_1", "command": format!("cat shown; : {LITERAL}")})),
    ] {
        let answer = rig.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert!(answer["result"]["content"][0]["text"].as_str().is_some_and(|it| it.contains("***")), "{answer}");
        found.add(format!("the reply to {tool}"), answer.to_string());
    }
    found.add_processes();
    assert!(rig.leave().success());
    // Another process cannot know what was sent in that one.
    fs::write(&shown, [FROM_VARIABLE, LITERAL, sshd.password()].join(" ")).unwrap();
    for arguments in [&["config"][..], &["list"], &["export", "cam"], &["run", "cam", "cat shown"]] {
        let output = rig.home.command().env("CAM_PASSWORD", FROM_VARIABLE).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        found.add(arguments[0], [output.stdout, output.stderr].concat());
    }
    fs::remove_file(rig.home.config()).unwrap();
    found.add_files(rig.home.path());

    let masked_places = found.places_of(&"*".repeat(LITERAL.len())).join("\n");
    for place in ["/recordings/cam/", "/transcripts/cam/", "/saved.txt", "/boots/cam/", "export"] {
        assert!(masked_places.contains(place), "no secret came near {place}, only:\n{masked_places}");
    }
    assert_eq!(found.places_of("[serial_exec] session_id").len(), 2, "the call is in the log and on stderr");
    assert!(found.places_of("--tools\0native,toolkit").contains(&"process arguments"));
    assert_eq!(sim.record().passwords, [FROM_VARIABLE]);
    for secret in secrets.into_iter().chain([IN_TARGET]) {
        for piece in (0..=secret.len() - PIECE).map(|at| &secret[at..at + PIECE]) {
            assert_eq!(found.places_of(piece), [""; 0], "{piece} of {secret}");
        }
    }
}
